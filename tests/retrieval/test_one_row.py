"""A row that is encoded by itself gets the digits that it would get in a table."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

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
