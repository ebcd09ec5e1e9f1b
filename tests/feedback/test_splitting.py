import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import Feedback, Knowledge
from simlearn.cases.schema import Schema
from simlearn.feedback.splitting import Splitter

CASES = pd.DataFrame({"x": np.arange(30.0)}, index=[f"c{i}" for i in range(30)])


def pairs(feedback):
    return set(feedback.to_frame()[["query", "case"]].itertuples(index=False, name=None))


def test_queries_that_are_equal_in_the_attributes_that_count_are_one_group():
    cases = pd.DataFrame(
        {
            "city": ["Oslo", "Rome"],
            "tags": [{"a"}, {"b"}],
            "title": ["red car", "blue van"],
            "look": [[1.0, 0.0], [0.0, 1.0]],
            "price": [1.0, 2.0],
            "note": ["m", "n"],
        }
    )
    first = ["Oslo", {"a", "b"}, "Red  car", [1.0, 1.0], np.nan, "by Ann"]
    respelled = [" oslo", "b;A", "red car", [2.0, 2.0], None, "by Bob"]
    changes = ["Rome", {"a"}, "red cab", [1.0, 2.0], 0.0]
    others = [[*first[:i], new, *first[i + 1 :]] for i, new in enumerate(changes)]
    queries = pd.DataFrame([first, respelled, *others], list("abcdefg"), cases.columns)
    kinds = {"note": {"kind": "ignore"}, "title": {"kind": "text"}}
    kinds["look"] = {"kind": "vector"}
    schema = Schema.infer(cases, Knowledge.of({"attributes": kinds}))
    feedback = Feedback.from_rankings({label: [0, 1] for label in queries.index})
    assert Splitter(feedback, cases, queries, schema).groups.tolist() == [0, 0, 1, 2, 3, 4, 5]


def test_only_lists_that_can_be_scored_count():
    tied = {f"t{i}": [{"c0", "c1"}] for i in range(20)}
    feedback = Feedback.from_rankings(tied | {f"q{i}": ["c0", "c1"] for i in range(4)})
    assert Splitter(feedback).n_groups == 4
    for seed in range(5):
        training, test = feedback.split(0.25, seed)
        assert len(training) == 23 and [query[0] for query in test.queries] == ["q"]
    with pytest.raises(ValueError, match="one query"):
        Feedback.from_rankings(tied | {"q": ["c0", "c1"]}).split()


def test_queries_that_judge_each_other_stay_together_and_nothing_is_lost():
    feedback = Feedback.from_rankings({f"c{i}": [f"c{i ^ 1}", "c29"] for i in range(20)})
    training, test = feedback.split(0.3, 0)
    assert pairs(training) | pairs(test) == pairs(feedback)
    assert {case for _, case in pairs(test)} == {*test.queries, "c29"}


def test_row_numbers_of_two_tables_are_not_taken_for_mirrors():
    feedback = Feedback.from_rankings({query: list(range(8)) for query in range(8)})
    training, test = feedback.split(0.25, 0)
    assert len(pairs(training)) == 48 and len(pairs(test)) == 16


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 12), st.booleans())
def test_no_fold_learns_a_tested_query_or_pair_under_any_label(seed, length, own_table):
    rng = np.random.default_rng(seed)
    cases = CASES.assign(x=rng.integers(0, 20, 30))
    queries = cases.rename(index=str.upper) if own_table else cases
    feedback = Feedback.from_rankings(
        {label: list(rng.choice(cases.index, length, replace=False)) for label in queries.index}
    )
    splitter = Splitter(feedback, cases, queries if own_table else None)
    tested = []
    for training, test in splitter.folds(3, seed):
        learned, held = (
            {(queries.x[query], cases.x[case]) for query, case in pairs(part)}
            for part in (training, test)
        )
        assert not {query for query, _ in learned} & {query for query, _ in held}
        assert not learned & {pair[::-1] for pair in held}
        assert not set(splitter.groups_of(test)) & set(splitter.groups_of(training))
        tested += list(test.queries)
    assert sorted(tested) == sorted(queries.index)


def test_what_mirrors_leave_of_a_list_is_not_taken_for_a_rating():
    others = [f"c{i}" for i in range(1, 9)]
    pairs = {query: ["c0", "c20"][:: 1 if i % 2 else -1] for i, query in enumerate(others)}
    feedback = Feedback.from_rankings({"c0": others, **pairs, "c10": ["c11", "c12"]})
    rest = Splitter(feedback, CASES).apart_from(np.array([0]))
    assert rest.to_frame()["case"].tolist() == ["c11", "c12"]
