import numpy as np
import pandas as pd
import pytest
import shop

from simlearn import Feedback, Measure, MeasureLearner

CASES = pd.DataFrame({"x": [0, 1, 2, 4]}, index=list("abcd"))


def wrong(feedback):
    return Measure.default(CASES).evaluate(CASES, feedback)["wrong_pairs"]


def test_every_form_says_the_same():
    shown = {"query": "a", "case": ["b", "d"]}
    forms = [
        Feedback.from_rankings({"a": ["d", "b"]}),
        Feedback.from_rankings([("a", ("d", "b"))]),
        Feedback.from_utilities(pd.DataFrame(shown | {"utility": [-3, 0.5]})),
        Feedback.from_choices(pd.DataFrame(shown | {"chosen": [False, True]})),
        Feedback.from_preferences(pd.DataFrame({"query": ["a"], "better": "d", "worse": "b"})),
        Feedback.from_teacher(lambda q, c: c["x"].sort_index(), CASES[:1], CASES.loc[["b", "d"]]),
    ]
    for feedback in forms:
        assert feedback.to_frame()["case"].tolist() == ["d", "b"]
        assert wrong(feedback) == 1


def test_only_cases_of_one_list_are_compared_and_lists_have_weights():
    rows = {"query": "a", "case": list("cdba"), "utility": [9, 8, 2, 1], "list": list("ppqq")}
    assert wrong(Feedback.from_utilities(pd.DataFrame(rows))) == 0.5
    assert wrong(Feedback.from_utilities(pd.DataFrame(rows | {"weight": [3, 3, 1, 1]}))) == 0.25


def test_ties_count_nothing_and_contradictions_are_noise():
    assert wrong(Feedback.from_rankings({"a": [{"c", "b"}, "d"]})) == 0
    both = Feedback.from_rankings([("a", ["b", "c"]), ("a", ["c", "b"])])
    assert wrong(both) == 0.5
    assert MeasureLearner(**shop.QUICK).fit(CASES, both).measure_.weights["x"] == 1


def test_joining_and_splitting_by_query():
    one = shop.feedback(shop.cases(), slice(20))
    joined = sum([one, one])
    train, test = joined.split(0.25, random_state=0)
    assert (len(joined), len(train), len(test)) == (40, 30, 10)
    assert not set(train.queries) & set(test.queries)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Feedback.from_rankings({}), "empty"),
        (lambda: Feedback.from_rankings({"a": ["b", "z"]}), "unknown case in the feedback: 'z'"),
        (lambda: Feedback.from_rankings({"z": ["b", "c"]}), "unknown query.*'z'"),
        (lambda: Feedback.from_rankings({"a": ["b", "b"]}), "duplicate case 'b'"),
        (lambda: Feedback.from_rankings({"a": "bc"}), "must be a list"),
        (lambda: Feedback.from_rankings({"a": [{"b", "c"}]}), "all tied"),
        (
            lambda: Feedback.from_utilities(pd.DataFrame({"query": ["a"]})),
            "lacks the column 'case'",
        ),
        (
            lambda: Feedback.from_utilities(
                pd.DataFrame({"query": "a", "case": ["b", "c"], "utility": [1, np.inf]})
            ),
            "utility is not a finite number in row 1",
        ),
        (
            lambda: Feedback.from_preferences(
                pd.DataFrame({"query": ["a"], "better": "b", "worse": "b"})
            ),
            "row 0 prefers a case to itself",
        ),
        (lambda: Feedback.from_rankings({"a": list(range(10_001))}), "past the limit"),
    ],
)
def test_bad_feedback_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        MeasureLearner().fit(CASES, make())
