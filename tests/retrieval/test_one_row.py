"""A row that is encoded by itself gets the digits that it would get in a table."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simlearn import AnyOf, Between, Measure
from simlearn.cases.kinds import Cyclic, Date, Levels, Merit, Number
from simlearn.cases.one_row import RowEncoder
from simlearn.cases.schema import Schema

POINTS = (-1, 0, 1)
AMOUNTS = Levels(column="x", scale="number", points=(0, 0.3, 70))
DAYS = Levels(column="day", scale="date", points=(0, 10_000.5, 30_000))
SCHEMA = Schema(
    [
        Number(name="x", points=POINTS),
        Number(name="ratio", reads="x", points=POINTS, scale="log", shift=1, linear_below=0.5),
        Number(name="far", reads="x", points=POINTS, origin=2**60),
        Cyclic(name="hour", reads="x", points=POINTS, period=24),
        Date(name="day", points=POINTS, origin="2020-03-01T12:00:01"),
        Merit.over(AMOUNTS),
        Merit.over(DAYS),
    ],
    [AMOUNTS, DAYS],
)
ENCODER = RowEncoder(SCHEMA)

NUMBERS = st.one_of(
    st.floats(-1e18, 1e18),
    st.integers(-(2**60), 2**60),
    st.floats(-99, 99).map(np.float32),
    st.sampled_from([None, np.nan, True, "3.5", np.int64(7)]),
)
ZONES = st.sampled_from([None, timezone(timedelta(hours=-3.5))])
TIMES = st.datetimes(datetime(1500, 1, 1), datetime(2500, 1, 1), timezones=ZONES)
DATES = st.one_of(
    TIMES,
    TIMES.map(pd.Timestamp),
    TIMES.map(datetime.date),
    TIMES.map(lambda time: time.isoformat(timespec="seconds")),
    TIMES.map(lambda time: time.date().isoformat()),
    st.sampled_from([None, pd.NaT, pd.Timestamp("2021-01-01 00:00:00.000000001")]),
)


@given(st.lists(st.fixed_dictionaries({"x": NUMBERS, "day": DATES}), min_size=3, max_size=3))
def test_numbers_and_dates_get_the_codes_of_a_table(rows):
    for row in rows:
        as_query = [column.values.item() for column in SCHEMA.encode_queries(row)]
        np.testing.assert_array_equal(ENCODER.query_codes(row, []), as_query)
        as_case = [column.values.item() for column in SCHEMA.encode_cases(row)]
        np.testing.assert_array_equal(ENCODER.case_codes(row), as_case)


TABLE = pd.DataFrame(
    {
        "price": [1.5, np.nan, 4, 9],
        "id": 2**60 + np.arange(4),
        "colour": ["red", None, "blue", "Red "],
        "size": pd.Categorical(["S", "L", None, "M"], ["S", "M", "L"], ordered=True),
        "count": pd.array([1, None, 3, 4], "Int64"),
        "day": pd.to_datetime(["2024-01-01", None, "2024-03-01", "2025-01-01"]),
        "new": [True, False, False, True],
    }
)


@pytest.mark.parametrize(
    "labels",
    [
        pd.RangeIndex(4),
        pd.Index(list("abcd")),
        pd.Index(list("abcd"), dtype="string"),
        pd.Index([0.5, 1.5, 2.5, 3.5]),
        pd.date_range("2024-01-01", periods=4),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    ],
)
def test_one_row_gets_the_result_that_it_gets_among_others(labels):
    cases = TABLE.set_axis(labels)
    index = Measure.default(cases).index(cases)
    together = index.retrieve(cases, 3)
    for row in range(len(cases)):
        expected = together[3 * row : 3 * row + 3].reset_index(drop=True)
        pd.testing.assert_frame_equal(index.retrieve(cases.iloc[[row]], 3), expected)
        of_series = index.retrieve(cases.iloc[row], 3)
        pd.testing.assert_frame_equal(of_series, expected, check_dtype=False)


@pytest.mark.parametrize(
    "query",
    [
        {"price": Between(2, 5)},
        {"price": Between(None, 2), "size": Between("M", None)},
        {"day": Between("2024-02-01", None), "colour": AnyOf("blue", "green")},
    ],
)
def test_one_row_with_options_finds_what_a_table_finds(query):
    index = Measure.default(TABLE).index(TABLE)
    expected = index.retrieve(pd.DataFrame([query, query]))[:4]
    pd.testing.assert_frame_equal(index.retrieve(query), expected)
