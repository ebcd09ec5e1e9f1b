"""Several symbols in one cell, compared by best partner."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import AnyOf, Feedback, Measure, MeasureLearner, Symmetry
from simlearn.report.relearning import Relearning
from simlearn_filters import Knowledge

ITEMS = ["pool", "beach", "lake", "sauna", "spa", "gym", "golf", "bar"]
TREE = {"water": ["pool", "beach", "lake"], "rest": ["sauna", "spa"], "any": ["water", "rest"]}
TABLE = pd.DataFrame(np.eye(8), ITEMS, ITEMS)
for one, other, score in [("pool", "beach", 0.8), ("sauna", "spa", 0.9), ("gym", "golf", 0.5)]:
    TABLE.loc[one, other] = TABLE.loc[other, one] = score
SETS = st.lists(st.sampled_from(ITEMS[:5]), max_size=4)


def by_partners(table, asked, offered):
    return np.mean([max(table[theirs][item] for theirs in offered) for item in asked])


def hotels(n, seed):
    rng = np.random.default_rng(seed)
    extras = [list(rng.choice(ITEMS, rng.integers(1, 4), replace=False)) for _ in range(n)]
    return pd.DataFrame({"extras": extras, "price": rng.uniform(0, 1, n)})


def teacher(table, query, case):
    extras = by_partners(table, query["extras"], case["extras"])
    return extras - 0.5 * abs(query["price"] - case["price"])


def learned(table, n_queries, **settings):
    queries, cases = hotels(n_queries, seed=0), hotels(80, seed=1)
    scores = table.to_dict()

    def judge(query, shown):
        return [teacher(scores, query, case) for case in shown.to_dict("records")]

    feedback = Feedback.from_teacher(judge, queries, cases, random_state=0)
    learner = MeasureLearner(generations=12, random_state=0, **settings)
    return learner.fit(cases, feedback, queries).measure_


def table_of(measure, name="extras"):
    local = measure.local(name)
    return np.array([[local([query], [case]) for case in ITEMS] for query in ITEMS])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(SETS, min_size=1, max_size=6))
def test_a_taxonomy_scores_each_item_by_its_best_partner(cells):
    cases = pd.DataFrame({"extras": [*cells, ["lake"]]})
    single = Measure.default(pd.DataFrame({"x": ["lake"]}), {"attributes": {"x": {"tree": TREE}}})
    table = {c: {q: single.local("x")(q, c) for q in ITEMS[:5]} for c in ITEMS[:5]}
    expected = [
        [by_partners(table, set(q), c) if q and c else not q for c in cases["extras"]]
        for q in cases["extras"]
    ]
    measure = Measure.default(cases, {"attributes": {"extras": {"tree": TREE}}})
    np.testing.assert_allclose(measure.similarity(cases, cases), expected, atol=1e-12)
    best = measure.retrieve(cases, cases, k=1)["similarity"]
    np.testing.assert_allclose(best, np.max(expected, axis=1))
    assert Measure.from_dict(measure.to_dict()) == measure


def test_stated_pairs_of_items_hold():
    cases = pd.DataFrame({"extras": ["pool; gym", "Beach", "bar", None]})
    estimates = [{"query": "pool", "case": "beach", "similarity": 0.8}]
    closer = [{"query": "gym", "case": "bar", "than": "beach"}]
    known = {"partners": "query", "estimates": estimates, "closer": closer}
    measure = Measure.from_knowledge({"attributes": {"extras": known}}, cases)
    scores = measure.similarity({"extras": "pool;sky"}, cases)[0]
    np.testing.assert_allclose(scores, [0.5, 0.4, 0, 0])
    assert measure.local("extras")(["gym"], ["bar"]) > measure.local("extras")(["gym"], ["beach"])
    found = measure.retrieve({"extras": "bar"}, cases, where="'gym' in extras")
    assert found["case"].tolist() == [0]


def test_a_table_is_learned_from_rankings():
    measure = learned(TABLE, 150, knowledge={"attributes": {"extras": {"partners": "query"}}})
    np.testing.assert_allclose(table_of(measure), TABLE, atol=0.15)
    assert Measure.from_dict(measure.to_dict()) == measure


def test_the_symmetry_filter_holds_for_a_learned_table():
    knowledge = {"attributes": {"extras": {"partners": "all"}}}
    table = table_of(learned(TABLE, 15, knowledge=knowledge, filters=["me", Symmetry()]))
    np.testing.assert_allclose(table, table.T)
    assert table[0, 1:].any()


@pytest.mark.parametrize("alike", [True, False])
def test_a_plain_set_gets_a_table_only_where_items_are_alike(alike):
    measure = learned(TABLE if alike else TABLE // 1, 60)
    assert ("extras (best partner)" in measure.describe()) == alike


@pytest.mark.parametrize(
    "known",
    [
        {"tree": TREE | {"other": ["gym", "golf", "bar"]}},
        {"partners": "query", "estimates": [{"query": "pool", "case": "bar", "similarity": 0.7}]},
    ],
)
def test_a_seed_brings_its_items_and_their_similarities(known):
    seed = Measure.from_knowledge({"attributes": {"extras": known}}, hotels(80, seed=1))
    cases = pd.DataFrame({"extras": [["pool"], ["bar"], ["zoo"], ["spa"]], "price": [1, 2, 3, 4]})
    feedback = Feedback.from_rankings({0: [1, 2]})
    learner = MeasureLearner(seeds=seed, generations=1, random_state=0).fit(cases, feedback)
    np.testing.assert_allclose(table_of(learner.measure_), table_of(seed), atol=0.1)


def test_a_report_learns_again_with_the_tree_of_a_set():
    cases = hotels(80, seed=1)
    tree = TREE | {"other": ["gym", "golf", "bar"]}
    measure = Measure.from_knowledge({"attributes": {"extras": {"tree": tree}}}, cases)
    again = Relearning(measure, None, Knowledge(), None, 3, np.random.default_rng(0), 1, 0)
    alike = Measure.from_knowledge(again.learner(cases).knowledge, cases)
    np.testing.assert_array_equal(table_of(alike), table_of(measure))


def test_queries_may_ask_for_any_of_several_sets():
    queries, cases = hotels(20, seed=0), hotels(30, seed=1)
    queries.at[0, "extras"] = AnyOf(["pool", "spa"], ["golf"])
    feedback = Feedback.from_rankings({query: range(query, query + 5) for query in range(20)})
    for known in ({}, {"partners": "query"}):
        learner = MeasureLearner({"attributes": {"extras": known}}, generations=3, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # the rankings are arbitrary
            scores = learner.fit(cases, feedback, queries).measure_.similarity(queries, cases)
        assert np.isfinite(scores).all()
