"""Every search against brute force, under every structure."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import shop
from brute_force import SEEDS, reference, with_options
from hypothesis import given, settings
from hypothesis import strategies as st
from structured_measures import COMBINATIONS, slow_similarity, structured_measure

from simlearn import AnyOf, Measure
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure


def check_every_search(measure, queries, cases, k, **options):
    """Many queries, a few, one and a changed index give the head of the whole ranking."""
    scores = measure.similarity(queries, cases, weights=options.get("weights"))
    ranking = measure.retrieve(queries, cases, len(cases), **options)
    in_order = -np.sort(-scores, axis=1)
    np.testing.assert_array_equal(ranking["similarity"], in_order.ravel())
    rows = cases.index.get_indexer(ranking["case"]).reshape(scores.shape)
    np.testing.assert_array_equal(np.take_along_axis(scores, rows, axis=1), in_order)
    expected = ranking[ranking["rank"] <= k].reset_index(drop=True)
    index = measure.index(cases[:-20]).add(cases[-20:-3]).add(cases[-3:])
    pd.testing.assert_frame_equal(measure.retrieve(queries, cases, k, **options), expected)
    pd.testing.assert_frame_equal(index.retrieve(queries, k, **options), expected)
    scanned = measure.retrieve(queries[:8], cases, k, **options)
    pd.testing.assert_frame_equal(scanned, expected[: len(scanned)])
    for label, query in queries.to_dict("index").items():
        own = expected[expected["query"] == label]
        pairs = list(zip(own["case"], own["similarity"], strict=True))
        assert index.nearest(query, k, **options) == pairs
    return scores


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_similarity_is_what_the_file_says(combine):
    measure, cases, queries = structured_measure(3, combine, n_cases=30)
    document = measure.to_dict()
    expected = [
        [slow_similarity(document, query, case) for case in cases.to_dict("records")]
        for query in queries.to_dict("records")
    ]
    np.testing.assert_allclose(measure.similarity(queries, cases), expected, atol=1e-12)


@settings(max_examples=16)
@given(
    SEEDS, st.booleans(), st.sampled_from([1, 6]), st.sampled_from([None, {"days": 0, "price": 3}])
)
def test_every_search_is_exact_under_every_structure(seed, several, k, weights):
    measure, cases, queries = structured_measure(seed, n_cases=400, n_queries=36)
    queries = with_options(queries, seed) if several else queries
    scores = check_every_search(measure, queries, cases, k, weights=weights)
    genes = measure.genes.copy()
    genes[: len(measure.schema)] *= [
        (weights or {}).get(a.column, 1) for a in measure.schema.attributes
    ]
    by_hand = Measure(measure.schema, genes, measure.structure)
    np.testing.assert_allclose(scores, reference(by_hand, queries, cases), atol=1e-12)


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_large_groups_and_several_stretches_of_cases(combine):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4220, 110)).round(1))
    queries = table[:20].mask(rng.random((20, 110)) < 0.3)
    default = Measure.default(table)
    genes = default.genes.copy()
    genes[:110] = rng.lognormal(0, 1, 110)
    groups = (Group(tuple(range(40)), "best"), Group(tuple(range(40, 75))))
    measure = Measure(default.schema, genes, Structure(groups, combine))
    found = measure.retrieve(queries, table[20:], 5)
    best = -np.sort(-measure.similarity(queries, table[20:]))[:, :5]
    np.testing.assert_array_equal(found["similarity"], best.ravel())


@pytest.mark.parametrize(("size", "price_weight", "seed"), [(7, 1, 0), (48, 0.1, 1), (48, 30, 2)])
def test_embeddings_beside_a_price(size, price_weight, seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(30, size))
    vectors = centres[rng.integers(30, size=4340)] + rng.normal(size=(4340, size)) * 0.02
    table = pd.DataFrame({"look": list(vectors), "price": rng.uniform(0, 100, 4340).round()})
    table = table.mask(rng.random(table.shape) < 0.05)
    look, price = Measure.default(table).schema.attributes
    schema = Schema([look.with_distances(np.array([0.001, 0.3, 1, 2])), price])
    genes = schema.default_genes()
    genes[:2] = 1, price_weight
    genes[3:8] = rng.random(5)
    measure = Measure(schema, genes, Structure((Group((0,)),), COMBINATIONS[seed]))
    queries = table[:40].copy()
    queries.loc[3, "look"] = AnyOf(vectors[50], vectors[60])
    scores = check_every_search(measure, queries, table[20:], 5)
    np.testing.assert_allclose(scores, reference(measure, queries, table[20:]), atol=1e-12)


@pytest.mark.parametrize("seed", range(2))
def test_every_kind_is_read_alike_from_a_dict_and_from_a_table(seed):
    cases = shop.cases(200, gaps=0.1)
    queries = shop.cases(18, seed + 1, gaps=0.3)
    measure = shop.random_measure(cases, seed)
    scores = check_every_search(measure, queries, cases, 4)
    np.testing.assert_allclose(scores, reference(measure, queries, cases), atol=1e-12)
    expected = measure.retrieve(queries, cases, 4)[4:8].reset_index(drop=True)
    for one in (queries[1:2], queries.iloc[1]):
        pd.testing.assert_frame_equal(measure.index(cases).retrieve(one, 4), expected)


def test_nearest_takes_the_limits_of_retrieve():
    cases = shop.cases(200)[shop.PLAIN]
    index = Measure.default(cases).index(cases[:150]).add(cases[150:160]).remove("c3")
    query = {"price": 400, "colour": "RED "}
    limits = [
        {"where": "price > query.price"},
        {"exclude": ["c155", "c7"]},
        {"min_similarity": 0.9},
    ]
    for options in limits:
        found = index.retrieve(pd.DataFrame([query, query]), 30, **options).query("query == 0")
        pairs = list(zip(found["case"], found["similarity"], strict=True))
        assert index.nearest(query, 30, **options) == pairs
    assert pickle.loads(pickle.dumps(index)).nearest(query) == index.nearest(pd.Series(query))
    assert index.remove(index.cases.index).nearest(query) == []


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ({"prize": 3}, {}, "'prize'.*'price'"),
        ({}, {}, "none of the attributes"),
        ({"price": "cheap"}, {}, "queries, column 'price'.*not a number"),
        ({"price": np.inf}, {}, "infinite"),
        ({"size": 0}, {}, "no logarithm"),
        ([3], {}, "one query as a dict"),
        ({"price": 3}, {"k": 0}, "k must be"),
        ({"price": 3}, {"weights": {"prize": 2}}, "weights: .*'prize'.*'price'"),
        ({"price": 3}, {"weights": {"price": -1}}, "0 or more"),
        ({"price": 3}, {"weights": {"price": np.nan}}, "0 or more"),
        ({"price": 3}, {"weights": {"price": 0, "size": 0}}, "no attribute"),
        ({"price": 3}, {"weights": [1, 2]}, "factors by column"),
    ],
)
def test_nearest_refuses_bad_input(query, options, message):
    cases = shop.cases(30)[["price", "size"]]
    index = Measure.default(cases, {"attributes": {"size": {"scale": "log"}}}).index(cases)
    with pytest.raises(ValueError, match=message):
        index.nearest(query, **options)


def test_threads_share_nearest():
    measure, cases, queries = structured_measure(5, n_cases=2000, n_queries=200)
    asked = queries.to_dict("records")
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(measure.index(cases).nearest, asked))
    expected = measure.retrieve(queries, cases)
    assert [pair for pairs in found for pair in pairs] == list(
        zip(expected["case"], expected["similarity"], strict=True)
    )


def test_an_explanation_follows_the_weights_of_the_call():
    measure, cases, queries = structured_measure(2, n_cases=5, n_queries=5)
    weights = {"stars": 0, "region": 4}
    scores = measure.similarity(queries, cases, weights=weights)
    explanation = measure.explain(queries.iloc[0], cases.iloc[0], weights=weights)
    assert explanation["contribution"].sum() == pytest.approx(scores[0, 0])
    assert explanation.loc["stars", "weight"] == 0
    parts = measure.contributions(queries, cases, weights=weights)
    np.testing.assert_allclose(parts.sum(axis=1), scores.diagonal(), atol=1e-12)
