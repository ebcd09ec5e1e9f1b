import pandas as pd
import pytest

from simlearn import Feedback
from simlearn.base.limits import LIMITS

CLICKS = pd.DataFrame(
    {"query": "q", "case": list("abc"), "chosen": [0, 1, 0], "position": [1, 2, 3]}
)
PAIRS = pd.DataFrame({"query": list("ppprs"), "case": list("aabcd"), "match": [1, 0, 1, 0, 1]})


def test_plain_feedback_has_no_further_columns():
    frame = Feedback.from_rankings({"q": ["a", "b"]}).to_frame()
    assert list(frame) == ["query", "list", "case", "utility", "weight"]


@pytest.mark.parametrize(
    ("build", "outcome"),
    [
        (Feedback.from_utilities, "utility"),
        (Feedback.from_choices, "chosen"),
        (Feedback.from_matches, "match"),
    ],
)
def test_the_lists_of_judges_stay_apart(build, outcome):
    rows = {"query": "q", "list": 1, "case": list("abcd"), "judge": [7, 7, 8, 8]}
    frame = build(pd.DataFrame(rows | {outcome: [1, 0, 1, 0]})).to_frame()
    assert frame[["list", "judge"]].values.tolist() == [[0, 7], [0, 7], [1, 8], [1, 8]]


def test_positions_follow_their_cases_and_unavailable_cases_are_no_losers():
    frame = Feedback.from_choices(CLICKS.assign(available=[False, True, True])).to_frame()
    assert frame[["case", "position"]].values.tolist() == [["b", 2], ["c", 3]]


def test_every_pair_is_kept():
    frame = Feedback.from_matches(PAIRS).to_frame()
    assert sorted(frame[list(PAIRS)].values.tolist()) == sorted(PAIRS.values.tolist())
    assert not frame.duplicated(["list", "case"]).any()
    many = pd.DataFrame({"query": 0, "case": range(LIMITS["cases in one list"] + 1), "match": True})
    assert len(Feedback.from_matches(many).to_frame()) == len(many)


def test_joining_and_selecting_keep_what_each_list_has():
    pair = pd.DataFrame({"query": ["t"], "better": "a", "worse": "b", "judge": 3})
    parts = [
        Feedback.from_choices(CLICKS),
        Feedback.from_matches(PAIRS),
        Feedback.from_preferences(pair),
        Feedback.from_rankings({"u": ["a", "b"]}, judge="ann"),
    ]
    joined = sum(parts)
    for part in parts:
        pd.testing.assert_frame_equal(joined.for_queries(part.queries).to_frame(), part.to_frame())
    again = Feedback.from_utilities(joined.to_frame())
    pd.testing.assert_frame_equal(again.to_frame(), joined.to_frame())
    sides = pd.concat(side.to_frame() for side in joined.split(random_state=0))
    assert sides[["judge", "position", "match"]].count().tolist() == [4, 3, 5]


def test_rows_about_cases_that_have_left_are_skipped_and_counted():
    with pytest.warns(UserWarning, match="skipped 1 of 3 judged cases.*'a'"):
        frame = Feedback.from_choices(CLICKS).for_cases(["b", "c"]).to_frame()
    assert frame["position"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"position": [0, 1, 2]}, "whole number from 1"),
        ({"position": [1, 1.5, "top"]}, "row 1, 2"),
        ({"available": [1, 0, 1]}, "row 1 is chosen but not available"),
        ({"available": [1, 1, None]}, "`available` must be true or false in row 2"),
    ],
)
def test_bad_choices_are_refused(column, message):
    with pytest.raises(ValueError, match=message):
        Feedback.from_choices(CLICKS.assign(**column))
