from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from simlearn import Feedback, Measure

CASES = pd.DataFrame({"price": [1.0, 2, 3, 4, 5, 6]}, index=range(10, 16))
MEASURE = Measure.default(CASES)
CENTURIES = pd.to_datetime(["1700-01-01", "2200-01-01"]).as_unit("ns")


@pytest.mark.parametrize(
    ("column", "query", "expected"),
    [
        ([True, False], 1, [1, 0]),
        (pd.Categorical([1, 0]), False, [0, 1]),
        (["-1", "2"], "-1.0", [1, 0]),
        (pd.Series([2**60, 2**60 + 1, 2**60 + 2, None], dtype=object), 2**60, [1, 0.5, 0, 0]),
        (CENTURIES, CENTURIES[0], [1, 0]),
        (pd.Series([timedelta(hours=h) for h in (1, 2, 3)], dtype=object), 3600, [1, 0.5, 0]),
        ([[1e200, 0.0], [1e-200, 0.0], [0.0, 1.0], [0.0, 0.0]], [1.0, 0.0], [1, 1, 0.5, 0]),
        ([[1, 0], [0.0, 0.5]], [2, 0], [1, 0.5]),
        ([["café", None], ["tea"]], ["cafe\u0301"], [1, 0]),
    ],
)
def test_awkward_columns(column, query, expected):
    cases = pd.DataFrame({"x": column})
    vectors = isinstance(query, list) and not isinstance(query[0], str)
    measure = Measure.default(cases, {"attributes": {"x": {"kind": "vector"} if vectors else {}}})
    assert measure.similarity({"x": query}, cases)[0] == pytest.approx(expected)


@pytest.mark.parametrize("exclude", [["10"], {"10": 10}, {10: ["10", 99]}, "self"])
def test_excluded_labels_match_as_they_do_in_feedback(exclude):
    assert MEASURE.retrieve(CASES[:1], CASES, 1, exclude=exclude)["case"].tolist() == [11]


def test_a_tuple_is_one_label_of_a_multi_index():
    cases = CASES.set_index(pd.MultiIndex.from_product([[1, 2], list("xyz")]))
    assert MEASURE.retrieve(cases[:1], cases, 1, exclude=(1, "x"))["case"][0] == (1, "y")
    assert len(MEASURE.index(cases).remove((1, "x"))) == 5


def test_where_sees_the_cases_that_an_index_holds_now():
    index = MEASURE.index(CASES).remove(10).add(pd.DataFrame({"price": [1.5]}, index=[99]))
    dear = index.cases["price"] >= index.cases["price"].median()
    by_query = lambda query, cases: cases["price"] >= cases["price"].median()  # noqa: E731
    for where in (dear, dear.to_numpy(), "price >= 3.5", by_query):
        assert index.retrieve(CASES[:2], 9, where=where)["case"].tolist() == [13, 14, 15] * 2


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"exclude": CASES["price"] < 3}, "give a mask as `where`"),
        ({"where": "price = 1"}, "True or False"),
        ({"where": "price.typo > 1"}, "typo"),
        ({"where": np.ones((6, 2), bool)}, "True or False"),
    ],
)
def test_mistaken_limits_are_refused(limit, message):
    with pytest.raises(ValueError, match=message):
        MEASURE.retrieve(CASES, CASES, **limit)


def test_mistaken_feedback_is_refused():
    with pytest.raises(ValueError, match="a tie is a set"):
        Feedback.from_rankings({10: [11, [12, 13]]})
    with pytest.raises(ValueError, match="must map queries"):
        Feedback.from_rankings(None)
    with pytest.raises(ValueError, match="cannot draw"):
        Feedback.from_teacher(lambda query, cases: cases["price"], CASES, CASES, 2.5)
