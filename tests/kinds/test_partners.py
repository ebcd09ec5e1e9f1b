"""Several symbols in one cell, compared by best partner."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import Measure
from simlearn.genome.partners import partners_to_try, with_learned_partners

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


def judged(table, queries, cases):
    rng = np.random.default_rng(0)
    query_rows = np.arange(len(queries)).repeat(10)
    case_rows = np.concatenate([rng.choice(len(cases), 10, replace=False) for _ in queries.index])
    asked = queries.to_dict("records")
    offered = cases.to_dict("records")
    pairs = zip(query_rows, case_rows, strict=True)
    scores = pd.Series([teacher(table.to_dict(), asked[q], offered[c]) for q, c in pairs])
    return query_rows, case_rows, (scores.groupby(query_rows).rank().to_numpy() - 5.5) / 10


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


def test_a_table_is_recovered_from_rankings():
    queries = hotels(150, seed=0)
    cases = hotels(80, seed=1)
    schema = Measure.default(cases, {"attributes": {"extras": {"partners": "query"}}}).schema
    encoded = schema.encode_queries(queries), schema.encode_cases(cases)
    schema = with_learned_partners(schema, *encoded, judged(TABLE, queries, cases))
    local = Measure(schema, schema.default_genes()).local("extras")
    learned = [[local([query], [case]) for case in ITEMS] for query in ITEMS]
    np.testing.assert_allclose(learned, TABLE, atol=0.15)


@pytest.mark.parametrize("alike", [True, False])
def test_a_table_is_offered_only_where_items_are_alike(alike):
    queries = hotels(60, seed=0)
    cases = hotels(80, seed=1)
    schema = Measure.default(cases).schema
    encoded = schema.encode_queries(queries), schema.encode_cases(cases)
    evidence = judged(TABLE if alike else TABLE // 1, queries, cases)
    offered = partners_to_try(schema, (queries, cases), *encoded, evidence)
    assert [attribute.name for attribute in offered] == ["extras (best partner)"] * alike
