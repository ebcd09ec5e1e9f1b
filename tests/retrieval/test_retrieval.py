from functools import partial

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st

from simlearn import Measure

CASES = shop.cases(600, gaps=0.05)
COLUMNS = st.lists(st.sampled_from(list(CASES)), min_size=1, max_size=5, unique=True)


def by_sorting(measure, queries, cases, k, allowed=True):
    """Equal scores stay as they are in the ranking of all cases, which `test_ties` checks."""
    scores = np.where(allowed, measure.similarity(queries, cases), -1)
    ranking = measure.retrieve(queries, cases, len(cases))["case"]
    tie_order = cases.index.get_indexer(ranking).reshape(scores.shape).argsort(axis=1)
    best = np.lexsort((tie_order, -scores))[:, :k]
    labels = cases.index.tolist()
    return [
        [query, rank, labels[case], row[case]]
        for query, row, found in zip(queries.index, scores, best, strict=True)
        for rank, case in enumerate(found, 1)
        if row[case] >= 0
    ]


@given(COLUMNS, st.integers(0, 99), st.sampled_from([None, "m"]), st.sampled_from([1, 7, 700]))
def test_skipping_blocks_changes_nothing(columns, seed, filters, k):
    cases, queries = CASES[columns], shop.cases(20, seed + 1, gaps=0.2)[columns]
    measure = shop.random_measure(cases, seed, filters)
    expected = by_sorting(measure, queries, cases, k)
    swept = measure.retrieve(queries, cases, k)
    assert swept.to_numpy().tolist() == expected
    for few in (partial(measure.retrieve, cases=cases), measure.index(cases).retrieve):
        halves = [few(queries[:10], k=k), few(queries[10:], k=k)]  # unprepared, and indexed
        assert pd.concat(halves).to_numpy().tolist() == expected


def test_many_distinct_symbols_and_threads():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"s": rng.integers(300, size=1500).astype(str), "x": rng.random(1500)})
    measure = shop.random_measure(cases)
    assert len(measure.genes) < 1100
    found = measure.retrieve(cases[:1100], cases, 3, n_jobs=2)[-300:]
    assert found.to_numpy().tolist() == by_sorting(measure, cases[1000:1100], cases, 3)


def test_hard_limits():
    cases = shop.cases(200)[shop.PLAIN]
    measure, queries = Measure.default(cases), cases[:20]
    cheap, price = (cases["price"] < 400).to_numpy(), cases["price"].to_numpy()
    limits = [
        ({"where": "price < 400"}, cheap),
        ({"where": cheap}, cheap),
        ({"where": (cases["price"] < 400)[::-1]}, cheap),
        ({"where": lambda cases: cases["price"] < 400}, cheap),
        ({"where": {"colour": ["red", "pink"]}}, cases["colour"].isin(["red", "pink"])),
        ({"where": lambda q, c: c["price"] < q["price"]}, price < price[:20, None]),
        ({"exclude": cases.index[~cheap]}, cheap),
        ({"exclude": "self"}, ~np.eye(20, 200, dtype=bool)),
        ({"exclude": {label: [label] for label in queries.index}}, ~np.eye(20, 200, dtype=bool)),
        ({"min_similarity": 0.97}, measure.similarity(queries, cases) >= 0.97),
    ]
    for options, allowed in limits:
        found = measure.retrieve(queries, cases, 5, **options)
        assert found.to_numpy().tolist() == by_sorting(measure, queries, cases, 5, allowed)
    assert measure.retrieve(queries, cases, where="price < 0").empty
    assert measure.retrieve(queries[:0], cases).empty
    assert measure.retrieve(queries, cases[:0]).empty


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 40)), max_size=6))
def test_an_index_follows_additions_and_removals(changes):
    pool = CASES[["doors", "colour", "title"]]
    measure, held, taken = shop.random_measure(pool), pool[:100], 100
    index = measure.index(held)
    for adding, count in changes:
        if adding:
            new, taken = pool[taken : taken + count], taken + count
            index.add(new)
            held = pd.concat([held, new])
        else:
            index.remove(held.index[::count][:5])
            held = held.drop(held.index[::count][:5])
    assert len(index) == len(held)
    pd.testing.assert_frame_equal(
        index.retrieve(pool[:5], 30), measure.retrieve(pool[:5], held, 30)
    )


def test_retrieve_sees_changes_and_an_index_does_not():
    cases = pd.DataFrame({"x": [0.0, 5.0, 10.0]})
    measure = Measure.default(cases)
    index = measure.index(cases)
    cases.loc[2, "x"] = 4.0
    assert measure.retrieve({"x": 4}, cases, 1)["case"].item() == 2
    assert index.retrieve({"x": 4}, 1)["case"].item() == 1
    with pytest.raises(ValueError, match="already has the cases 0"):
        index.add(cases)
    with pytest.raises(ValueError, match="no case 9"):
        index.remove([1, 9])
    assert len(index) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"where": [True]}, "True or False for each of the 600"),
        ({"where": "cost < 3"}, "cost"),
        ({"min_similarity": 2}, "between 0 and 1"),
        ({"cases": CASES.drop(columns="price")}, "lack the column 'price'"),
        ({"cases": CASES.iloc[[0, 0]]}, "duplicate labels: 'c0'"),
    ],
)
def test_bad_retrievals_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Measure.default(CASES).retrieve(CASES[:1], **{"cases": CASES} | options)


@pytest.mark.parametrize(("n_attributes", "k"), [(8, 5), (70, 5), (70, 5000)])
def test_sweeping_many_cases_with_uneven_weights_changes_nothing(n_attributes, k):
    rng = np.random.default_rng(n_attributes)
    values = rng.normal(size=(4340, n_attributes)).round(2)
    table = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values))
    queries, cases = table[:40], table[40:]
    default = Measure.default(cases)
    genes = default.genes.copy()
    genes[:n_attributes] = rng.lognormal(0, 3, n_attributes)
    measure = Measure(default.schema, genes)
    found = measure.retrieve(queries, cases, k)
    scores = measure.similarity(queries, cases)
    best = found["case"].to_numpy().reshape(40, -1) - 40
    np.testing.assert_array_equal(found["similarity"], -np.sort(-scores)[:, :k].ravel())
    assert not found.duplicated(["query", "case"]).any()
    np.testing.assert_array_equal(found["similarity"], np.take_along_axis(scores, best, 1).ravel())
