"""The tree, the scan and the sweep, each by itself, whichever this machine would choose."""

import numpy as np
import pandas as pd
import pytest
import shop
from brute_force import SEEDS, reference, with_options
from hypothesis import given, settings
from hypothesis import strategies as st
from structured_measures import COMBINATIONS, structured_measure

from simlearn import Measure
from simlearn.base import lanes
from simlearn.base.compiling import kernel
from simlearn.base.lanes import WIDE, load, look_up, store
from simlearn.retrieval import blocks, scan, sweep
from simlearn.retrieval.heap import Wanted, empty_heaps
from simlearn.retrieval.slots import Slots

SEARCHES = [
    (blocks, blocks.tree_of),
    (scan, scan.rows_of),
    (scan, scan.unbinned),
    (sweep, sweep.swept_of),
]


def compiled(measure, queries, cases):
    slots = Slots(measure, measure.schema.encode_cases(cases))
    asked = slots.asked(measure.schema.encode_queries(queries, cases.columns), None)
    return slots.scoring, asked, slots


def check_each_search(measure, queries, cases, k, allowed=None, least=0.0):
    """Each query is barred from the case in its own row."""
    scoring, asked, slots = compiled(measure, queries, cases)
    allowed = np.ones(len(cases), bool) if allowed is None else allowed
    wanted = Wanted(allowed, np.arange(asked.n + 1), np.arange(asked.n), np.full(asked.n, least))
    scores = reference(measure, queries, cases)
    scores[(scores < least) | ~allowed | np.eye(*scores.shape, dtype=bool)] = -1
    plain = empty_heaps(asked.n, k)
    blocks.search(scoring, asked, blocks.one_block(slots), wanted, plain)
    np.testing.assert_allclose(plain["score"], -np.sort(-scores)[:, :k], atol=1e-12)
    for method, prepared in SEARCHES:
        hits = empty_heaps(asked.n, k)
        method.search(scoring, asked, prepared(slots), wanted, hits)
        np.testing.assert_array_equal(hits, plain, err_msg=prepared.__name__)


@pytest.mark.parametrize("combine", COMBINATIONS)
@settings(max_examples=6)
@given(SEEDS, st.sampled_from([1, 7, 50]), st.sampled_from([1, 0.1]), st.sampled_from([0, 0.6123]))
def test_each_search_finds_what_brute_force_finds(combine, seed, k, share_allowed, least):
    measure, cases, queries = structured_measure(seed, combine, n_cases=500, n_queries=35)
    allowed = np.random.default_rng(seed).random(len(cases)) < share_allowed
    check_each_search(measure, with_options(queries, seed), cases, k, allowed, float(least))


@pytest.mark.parametrize("seed", range(3))
def test_each_search_reads_every_kind(seed):
    cases = shop.cases(300, gaps=0.1)
    queries = shop.cases(9, seed + 1, gaps=0.3)
    check_each_search(shop.random_measure(cases, seed), queries, cases, k=4)


@pytest.mark.parametrize("n_cases", [1, 33, 128, 4200])
def test_each_search_with_awkward_columns(n_cases):
    rng = np.random.default_rng(n_cases)
    size = 4200
    table = pd.DataFrame(
        {
            "sorted": np.arange(size),
            "mostly zero": rng.normal(size=size) * (rng.random(size) < 0.2),
            "outliers": rng.standard_cauchy(size) ** 3,
            "many symbols": rng.integers(75, size=size).astype(str),
            "lacking": rng.random(size),
        }
    )
    measure = Measure.default(table)
    queries = table.sample(9, random_state=0).mask(rng.random((9, 5)) < 0.3)
    check_each_search(measure, queries, table[:n_cases].assign(lacking=np.nan), min(5, n_cases))


@pytest.mark.parametrize("columns", [["symbol"], ["symbol", "price"], ["stars"]])
@pytest.mark.parametrize(
    "knowledge", [None, {"attributes": {"price": {"shape": "less_is_better"}}}]
)
def test_each_search_among_many_perfect_cases(columns, knowledge):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.integers(6, size=(2000, 3)), columns=["symbol", "price", "stars"])
    cases = cases.astype({"symbol": str})
    measure = Measure.from_knowledge(knowledge, cases) if knowledge else Measure.default(cases)
    check_each_search(measure, cases[:12][columns], cases, k=4)


@kernel(_nrt=False)
def tree_bounds(scoring, asked, tree, buckets, out):
    for q in range(asked.n):
        blocks._fill_buckets(scoring.slots, asked, q, buckets)
        for node in range(len(tree.nodes)):
            summary = blocks._Node(tree.ranges[node], tree.marks[node], buckets)
            out[q, node] = blocks.least_distance(scoring, asked, q, summary, np.inf)


@kernel(_nrt=False)
def sweep_bounds(scoring, swept, work):
    sweep.fill_bounds(scoring, swept, 0, work)


@kernel(_nrt=False)
def scan_bounds(scoring, rows, shares, table, out, partial):
    n_rows = len(rows.values) // scan._ROW
    scan.bound(scoring, rows.bins.runs, shares, (table, rows.places), n_rows, out, partial)


@pytest.mark.parametrize("combine", COMBINATIONS)
@settings(max_examples=8)
@given(SEEDS, st.booleans())
def test_no_bound_exceeds_a_distance_that_it_covers(combine, seed, several):
    measure, cases, queries = structured_measure(seed, combine, n_cases=256, n_queries=WIDE)
    queries = with_options(queries, seed) if several else queries
    scores = reference(measure, queries, cases)
    distances = 1 - (scores**2 if combine == "euclidean" else scores)
    scoring, asked, slots = compiled(measure, queries, cases)

    tree = blocks.tree_of(slots)
    of_nodes = np.empty((WIDE, len(tree.nodes)))
    tree_bounds(scoring, asked, tree, np.empty((len(scoring.slots), blocks.BUCKETS)), of_nodes)
    least = [distances[:, tree.order[start:stop]].min(axis=1) for start, stop, _ in tree.nodes]
    assert (of_nodes <= np.transpose(least) + 1e-12).all()

    swept = sweep.swept_of(slots)
    work = sweep._work(swept, k=1)
    drops = np.empty(len(cases))
    sweep.fill_table(scoring, asked, swept.bins, np.arange(WIDE), work.table, work.shares, drops)
    sweep_bounds(scoring, swept, work)

    rows = scan.rows_of(slots)
    table = np.zeros((len(rows.bins.ranges) + WIDE, 1), np.uint16)
    scanned = np.empty((WIDE, len(cases) // WIDE, WIDE), np.uint16)
    for q, out in enumerate(scanned):
        sweep.fill_table(scoring, asked, rows.bins, np.array([q]), table, work.shares, drops)
        scan_bounds(scoring, rows, work.shares, table, out, np.empty_like(out))

    for bounds in (work.bounds[: len(cases)].T, scanned.reshape(WIDE, -1)):
        slack = distances - bounds / 2**16
        assert slack.min() > -1e-12
        assert slack.mean() < 0.06


@pytest.mark.parametrize("bits", [256, 512])
def test_looking_up_with_registers_of_either_size(bits, monkeypatch):
    monkeypatch.setattr(lanes, "REGISTER_BITS", bits)
    size = bits // 4

    @kernel
    def looked_up(table, places, out):
        store(out, 0, look_up(load(table, 0, WIDE), load(places, 0, size)))

    rng = np.random.default_rng(bits)
    table = rng.integers(2**16, size=WIDE, dtype=np.uint16)
    places = rng.integers(2**16, size=size, dtype=np.uint16)
    out = np.empty(size, np.uint16)
    looked_up(table, places, out)
    np.testing.assert_array_equal(out, table[places % WIDE])


def test_a_scan_of_more_bins_than_the_cache_keeps():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_011, 42)).round(1))
    measure = Measure.default(table)
    assert scan.rows_of(compiled(measure, table[:1], table)[2]).places.nbytes > scan._CACHED_BYTES
    check_each_search(measure, table[:11].mask(rng.random((11, 42)) < 0.3), table[11:], k=40)
