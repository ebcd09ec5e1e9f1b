from datetime import time

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st

from simlearn import Measure


def trigrams(text):
    return {f" {text} "[i : i + 3] for i in range(len(text))}


def ancestors(node):
    parent = next((p for p, children in shop.TREE.items() if node in children), None)
    return [node] + (ancestors(parent) if parent else [])


POSITIONS = {
    "price": lambda q, c: c - q,
    "doors": lambda q, c: c - q,
    "size": lambda q, c: np.log(c / q),
    "grade": lambda q, c: np.diff([["low", "mid", "high", "top"].index(v) for v in (q, c)])[0],
    "hour": lambda q, c: (c - q + 12) % 24 - 12,
    "made": lambda q, c: (c - q).days,
    "tags": lambda q, c: -len(q - c) / len(q) if q - c else len(c - q) / len(c),
    "title": lambda q, c: (
        1 - 2 * len(trigrams(q) & trigrams(c)) / (len(trigrams(q)) + len(trigrams(c)))
    ),
    "look": lambda q, c: 1 - q @ c / np.linalg.norm(q) / np.linalg.norm(c),
}


def by_the_file(document, query, case):
    """The similarity, from the saved numbers and the manual's rules alone."""
    total = weight = 0
    for record in document["attributes"]:
        q, c = query[record["name"]], case[record["name"]]
        if pd.isna(q) is True:
            continue
        if pd.isna(c) is True:
            local = record["missing"]
        elif record["kind"] == "symbol":
            local = 1 if q == c else record["table"][q][c]
        elif record["kind"] == "taxonomy":
            common = next(node for node in ancestors(q) if node in ancestors(c))
            local = 1 if q == c else record["similarities"][common]
        else:
            local = np.interp(
                POSITIONS[record["name"]](q, c), record["points"], record["similarities"]
            )
        total, weight = total + record["weight"] * local, weight + record["weight"]
    return total / weight


@given(st.integers(0, 999))
def test_every_kind_scores_as_the_file_says(seed):
    cases, queries = shop.cases(30, seed, gaps=0.1), shop.cases(4, seed + 1, gaps=0.2)
    measure = shop.random_measure(pd.concat([cases, queries], ignore_index=True), seed)
    document = measure.to_dict()
    expected = [
        [by_the_file(document, q, c) for _, c in cases.iterrows()] for _, q in queries.iterrows()
    ]
    scores = measure.similarity(queries, cases)
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    explained = measure.explain(queries.iloc[1], cases.iloc[2])
    assert explained["contribution"].sum() == pytest.approx(scores[1, 2], abs=1e-12)
    assert np.array_equal(measure.similarity(queries.iloc[2], cases)[0], scores[2])


def test_the_default_measure_is_gowers():
    cases = shop.cases(40)[shop.PLAIN]
    numbers = cases[["price", "doors"]].to_numpy()
    colours = cases["colour"].to_numpy()
    near = (1 - np.abs(numbers[:, None] - numbers) / np.ptp(numbers, axis=0)).sum(axis=2)
    expected = (near + (colours[:, None] == colours)) / 3
    np.testing.assert_allclose(
        Measure.default(cases).similarity(cases, cases), expected, atol=1e-12
    )


def test_local_measures_take_the_users_values():
    cases = shop.cases()
    measure = Measure.default(cases, {"attributes": shop.KINDS})
    np.testing.assert_allclose(measure.local("hour")(23, [23, 1, 11]), [1, 10 / 12, 0])
    assert measure.local("hour")(np.arange(3)[:, None], np.arange(2)).shape == (3, 2)
    assert measure.local("tags")({"a", "b"}, "a") == 0.5
    assert measure.local("food")("lemon", "lime") > measure.local("food")("lemon", "apple") > 0
    assert np.isnan(measure.local("price")(None, 3))
    with pytest.raises(ValueError, match="did you mean 'price'"):
        measure.local("prise")


def test_unseen_and_respelled_symbols():
    colour = shop.random_measure(shop.cases()[shop.PLAIN]).local("colour")
    assert colour("teal", "teal") == colour(" RED", "red") == 1
    assert colour("teal", "red") == colour("teal", "plum") == colour("blue", "plum") < 1
    with pytest.raises(ValueError, match="'aB' could be any of"):
        Measure.default(pd.DataFrame({"s": ["ab", "AB"]})).local("s")("aB", "ab")


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, 2, 5], dtype="Int8"),
        np.array([1, 2, 5], dtype="uint64"),
        np.array([-128, -65, 124], dtype="int8"),
        np.array([1, 2, 5]) + 2**62,
        np.array([1, 2, 5], dtype="uint64") + np.uint64(2**63),
        pd.array([-9, -8, -5], dtype="Float32"),
        pd.array([1, 2, 5], dtype="int64[pyarrow]"),
        np.array([1, 2, 5], dtype=object),
        pd.to_datetime(np.array([1, 2, 5]) + 1_700_000_000 * 10**9),
        pd.to_datetime([1, 2, 5], unit="s", utc=True).tz_convert("Asia/Tokyo"),
        pd.to_datetime([1, 2, 5], unit="D").date,
        pd.to_datetime([1, 2, 5], unit="D").to_period("D"),
        pd.to_timedelta([1, 2, 5], unit="h"),
        pd.Categorical(["a", "b", "e"], list("abcde"), ordered=True),
    ],
    ids=lambda column: str(column.dtype),
)
def test_every_ordered_dtype_keeps_its_differences(column):
    cases = pd.DataFrame({"x": column})
    measure = Measure.from_dict(Measure.default(cases).to_dict())
    np.testing.assert_allclose(measure.similarity(cases[:1], cases), [[1, 0.75, 0]])
    assert measure.explain(cases.iloc[0], cases.iloc[1])["contribution"].sum() == pytest.approx(
        0.75
    )


@pytest.mark.parametrize("dtype", ["str", "object", "category", "string[python]", "boolean"])
def test_every_unordered_dtype_is_a_table(dtype):
    values = [True, False, None] if dtype == "boolean" else ["NA", "None", None]
    cases = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
    assert Measure.default(cases).similarity(cases[:1], cases).tolist() == [[1, 0, 0]]


def test_constant_and_empty_columns_and_values_beyond_the_range():
    cases = pd.DataFrame({"same": [3, 3], "gap": [np.nan] * 2, "none": [None] * 2, "x": [0, 10]})
    queries = pd.DataFrame({"x": [1e9, 0], "same": [3, 3]})
    assert Measure.default(cases).similarity(queries, cases).tolist() == [[0.5, 0.5], [1, 0.5]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"price": np.inf}, "queries, column 'price', row 0: inf is infinite"),
        ({"price": 10**400}, "column 'price', row 0: .* too large"),
        ({"price": "cheap"}, "'cheap' is not a number"),
        ({"prize": 3}, "neither the measure nor the cases have .*'prize'.*did you mean 'price'"),
        ({"size": 0}, "has no logarithm"),
        ({"made": "03/04/2020"}, "is not a date"),
        ({"look": [1.0, 2.0]}, "is not 3 numbers"),
    ],
)
def test_a_bad_query_is_named(query, message):
    cases = shop.cases(10)
    with pytest.raises(ValueError, match=message):
        Measure.default(cases, {"attributes": shop.KINDS}).retrieve(query, cases)


def test_a_stray_word_does_not_turn_numbers_into_symbols():
    cases = pd.DataFrame({"x": [*range(9), "n/a?"]})
    with pytest.raises(ValueError, match="row 9: 'n/a\\?' is not a number"):
        Measure.default(cases)


def test_too_many_attributes_are_refused():
    with pytest.raises(ValueError, match="10,001 attributes is past the limit"):
        Measure.default(pd.DataFrame(np.zeros((1, 10_001))))


def test_times_of_day_are_hours():
    cases = pd.DataFrame({"at": [time(8), time(9, 30), None, time(14)]})
    similarity = Measure.default(cases).similarity({"at": time(8)}, cases)
    np.testing.assert_allclose(similarity, [[1, 0.75, 0, 0]])


def test_contributions_sum_to_the_similarity_of_each_row():
    cases = shop.cases(40, gaps=0.3)
    measure, queries = Measure.default(cases, {"attributes": shop.KINDS}), cases[::-1]
    parts = measure.contributions(queries, cases)
    np.testing.assert_allclose(parts.sum(axis=1), measure.similarity(queries, cases).diagonal())
    with pytest.raises(ValueError, match="a case for each of 40 queries"):
        measure.contributions(queries, cases[:3])
