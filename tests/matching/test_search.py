"""The search for all matches, against scoring every pair."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from records import catalogue, retyped

from simlearn import AnyOf, Knowledge, Measure
from simlearn.base.limits import LIMITS
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.kinds import Levels, Merit, Text
from simlearn.cases.schema import Schema
from simlearn.retrieval import screens, sieve
from simlearn.structure.calibration import Calibration
from simlearn.structure.structure import Group, Structure, as_factors

CASES = catalogue(60)
CASES["tags"] = [set(title.split()[:3]) for title in CASES["title"]]
QUERIES = retyped(CASES)[:25]
CASES = CASES.mask(np.random.default_rng(5).random(CASES.shape) < 0.1)
OWN = Schema.infer(CASES, Knowledge(), QUERIES)
COLOURS = Levels.of(CASES["colour"], "symbol", 9)
ATTRIBUTES = [
    *OWN.attributes,
    *other_comparisons(OWN, CASES, QUERIES),
    Text.from_column("dice", CASES["title"], reads="title"),
    Text.from_column("jaccard", CASES["model"], reads="model", ngram=2),
    Merit.over(COLOURS),
]
CALIBRATION = Calibration(intercept=-8, slope=12, threshold=0.5, enough=0.3)


def random_measure(rng, combine):
    attributes = [ATTRIBUTES[a] for a in rng.choice(len(ATTRIBUTES), 5, replace=False)]
    attributes = [
        one.with_distances(one.span * np.append(rng.random(3), 1)) if one.form == "curve" else one
        for one in attributes
    ]
    schema = Schema(attributes, [COLOURS][: rng.integers(2)], unused=CASES.columns)
    genes = rng.random(schema.n_genes) ** 0.7  # curves need not fall
    genes[schema.starts[:-1] + [one.equal for one in attributes]] = 1
    groups = (Group((0, 1), rng.choice(["sum", "best"])), Group((2,)))[: rng.integers(3)]
    factors = tuple(as_factors(2 * rng.random((len(COLOURS), 5))) for _ in schema.contexts)
    return Measure(schema, genes, Structure(groups, combine, factors), CALIBRATION)


def every_pair(queries, cases):
    pairs = pd.MultiIndex.from_product([queries.index, cases.index], names=["query", "case"])
    return pairs.to_frame(index=False)


def assert_same_pairs(found, expected):
    ordered = (one.sort_values(["query", "case"], ignore_index=True) for one in (found, expected))
    pd.testing.assert_frame_equal(*ordered)


@pytest.mark.parametrize("attribute", ATTRIBUTES, ids=lambda attribute: attribute.name)
def test_no_screen_overstates_a_drop_or_is_idle(attribute):
    queries, cases = attribute.encode_queries(QUERIES), attribute.encode_cases(CASES)
    genes = attribute.default_genes()
    exact = 1 - attribute.place_all(queries, cases).read(genes)
    bound = screens.screen_of(attribute, genes, queries, cases, {}).drops(np.arange(25), {})
    exact, bound = exact[~queries.missing], bound[~queries.missing]
    assert (bound <= exact + 1e-6).all()
    assert bound.mean() >= 0.5 * exact.mean()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["sum", "weakest", "product", "euclidean"]))
def test_the_search_finds_just_the_pairs_that_reach_the_threshold(seed, combine):
    rng = np.random.default_rng(seed)
    measure = random_measure(rng, combine)
    scored = measure.match(QUERIES, CASES, every_pair(QUERIES, CASES))
    # A threshold that some pair has exactly shows any rounding in the bounds.
    threshold = scored["probability"].quantile(rng.uniform(0.9, 1), interpolation="nearest") or 0.5
    expected = scored[scored["probability"] >= threshold].assign(match=True)
    assert_same_pairs(measure.match(QUERIES, CASES, threshold=threshold), expected)


@pytest.fixture
def measure():
    default = Measure.default(CASES)
    return Measure(default.schema, default.genes, calibration=CALIBRATION).with_threshold(0.1)


def test_within_one_table_each_pair_comes_once(measure):
    table = pd.concat([CASES, QUERIES], ignore_index=True)
    scored = measure.match(table, pairs=every_pair(table, table))
    matrix = scored["probability"].to_numpy().reshape(len(table), -1)
    np.testing.assert_allclose(matrix, matrix.T)
    expected = scored[scored["match"] & (scored["query"] < scored["case"])]
    assert len(expected) > 20
    assert_same_pairs(measure.match(table), expected)


def test_threads_and_batches_change_nothing(measure, monkeypatch):
    whole = measure.match(QUERIES, CASES, n_jobs=1)
    monkeypatch.setattr(sieve, "_PAIRS_AT_ONCE", 1)
    many = pd.concat([QUERIES] * 3, ignore_index=True)
    found = measure.match(many, CASES, n_jobs=2)
    assert len(found) == 3 * len(whole)
    np.testing.assert_array_equal(found["probability"][: len(whole)], whole["probability"])
    assert (whole.groupby("query")["probability"].diff().dropna() <= 0).all()


def test_must_haves_and_choices_hold_in_the_search(measure):
    strict = measure.with_must_haves("price <= query.price")
    queries = QUERIES.astype({"colour": object})
    queries.loc[queries.index[::2], "colour"] = AnyOf("red", "blue")
    scored = strict.match(queries, CASES, every_pair(queries, CASES))
    np.testing.assert_allclose(scored["similarity"], strict.similarity(queries, CASES).ravel())
    assert 0 < scored["match"].sum() < len(measure.match(queries, CASES))
    assert_same_pairs(strict.match(queries, CASES), scored[scored["match"]])


def test_empty_tables_have_no_matches(measure):
    columns = ["query", "case", "similarity", "probability", "match"]
    no_pairs = every_pair(QUERIES, CASES)[:0]
    for arguments in [(QUERIES[:0], CASES), (QUERIES, CASES[:0]), (QUERIES, CASES, no_pairs)]:
        found = measure.match(*arguments)
        assert found.empty and list(found) == columns


def test_what_cannot_be_matched_is_refused(measure, monkeypatch):
    with pytest.raises(ValueError, match="has not learned from any"):
        Measure.default(CASES).match(QUERIES, CASES)
    with pytest.raises(ValueError, match="lack the column 'case'"):
        measure.match(QUERIES, CASES, pd.DataFrame({"query": ["q0"]}))
    with pytest.raises(ValueError, match="unknown case in the pairs: 'nobody'"):
        measure.match(QUERIES, CASES, pd.DataFrame({"query": ["q0"], "case": ["nobody"]}))
    with pytest.raises(ValueError, match="above 0"):
        measure.match(QUERIES, CASES, threshold=0)
    monkeypatch.setitem(LIMITS, "matching pairs", 3)
    with pytest.raises(ValueError, match="raise the threshold"):
        measure.match(QUERIES, CASES)
