"""Exact retrieval for many queries, with a query in each SIMD lane.

A case's bounds for a whole tile of queries cost one vector operation for each slot. Only the few
cases whose bound is within reach are scored exactly.

The bins of an angle are levels of the cosine. They depend on the query, so they are found during
the sweep, and only for the cases that the other slots leave in reach.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import WIDE, aligned_zeros, at_most, full, if_less, load, store
from simlearn.retrieval import angles
from simlearn.retrieval.angles import CASES_TOGETHER, LEVELS, find_levels
from simlearn.retrieval.bins import Bins, binned, bounding, fill_losses, out_of_reach
from simlearn.retrieval.heap import Wanted, offer, sort
from simlearn.retrieval.records import ANGLE, Asked, Scoring
from simlearn.retrieval.slots import Slots

_CASES_AT_ONCE = 4096
_LOW, _HIGH = range(2)
_NO_TILE = np.empty((0, WIDE), np.int32)


class Swept(NamedTuple):
    """The cases. Each distinct value of a looked-up slot has a bin to itself."""

    values: np.ndarray  # (cases, slots)
    bins: Bins
    of_case: np.ndarray  # (cases, slots) uint32, into the table
    angle: int  # the slot that is one, or −1
    coarse: np.ndarray  # its vectors


def swept_of(slots: Slots) -> Swept:
    """Narrower bins give tighter bounds, and cost more for each query."""
    scoring = slots.scoring
    values = slots.values
    count = int(np.clip(0.4 * np.sqrt(values.size), 8, 256))
    levels = angles.level_ranges(scoring.vectors.shape[1])
    bins, by_slot = binned(scoring, slots.columns, count, len(values), levels)
    of_case = np.stack(by_slot, axis=1, dtype=np.uint32, casting="unsafe")
    of_case += bins.starts.astype(np.uint32)
    angle = int(np.flatnonzero(scoring.slots["form"] == ANGLE).max(initial=-1))
    if angle >= 0:  # after the bins, the table has a row for each case that is being swept
        of_case[:, angle] = len(bins.ranges) + np.arange(len(values)) % _CASES_AT_ONCE
    return Swept(values, bins, of_case, angle, angles.coarse(scoring.vectors))


class _Work(NamedTuple):
    table: np.ndarray  # (bins, lanes)
    shares: np.ndarray  # (runs,): what 1 stands for in each run, in 2**-16
    bounds: np.ndarray  # (cases at once, lanes)
    partial: np.ndarray  # the same, for a group that has several runs
    least: np.ndarray  # (2 k, lanes)
    limits: np.ndarray  # (2, lanes)
    picked: np.ndarray  # (lanes, cases at once)
    counts: np.ndarray  # (lanes,)
    pending: np.ndarray  # (2, cases together): their vectors, and their rows of the table
    levels: np.ndarray  # (cases together, lanes)


def search(scoring: Scoring, asked: Asked, swept: Swept, wanted: Wanted, hits: np.ndarray) -> None:
    """As `blocks.search`, with the same result."""
    work = _work(swept, k=hits.shape[1])
    drops = np.empty(len(swept.bins.ranges))
    order = _tile_order(scoring, asked, swept)
    for tile in range(0, asked.n, WIDE):
        queries = order[tile : tile + WIDE]
        fill_table(scoring, asked, swept.bins, queries, work.table, work.shares, drops)
        if swept.angle < 0:
            _sweep(scoring, asked, swept, wanted, hits, queries, work, 0, len(swept.values))
            continue
        terms = asked.terms[queries * len(scoring.slots) + swept.angle]
        vectors = angles.tile(asked.vectors[terms["vector"]]) if terms["weight"].any() else _NO_TILE
        for first in range(0, len(swept.values), _CASES_AT_ONCE):
            stop = min(first + _CASES_AT_ONCE, len(swept.values))
            _bound_angles(scoring, swept, wanted, hits, queries, work, vectors, first)
            _sweep(scoring, asked, swept, wanted, hits, queries, work, first, stop)


def _work(swept: Swept, k: int) -> _Work:
    def lanes(rows: int) -> np.ndarray:
        return aligned_zeros((rows, WIDE), np.uint16)

    return _Work(
        table=lanes(len(swept.bins.ranges) + _CASES_AT_ONCE * (swept.angle >= 0)),
        shares=np.empty(len(swept.bins.runs), np.uint16),
        bounds=lanes(_CASES_AT_ONCE),
        partial=lanes(_CASES_AT_ONCE),
        least=lanes(min(2 * k, _CASES_AT_ONCE)),
        limits=lanes(2),
        picked=np.empty((WIDE, _CASES_AT_ONCE), np.uint32),
        counts=np.empty(WIDE, np.uint32),
        pending=np.zeros((2, CASES_TOGETHER), np.int64),
        levels=aligned_zeros((CASES_TOGETHER, WIDE), np.int32),
    )


def _tile_order(scoring: Scoring, asked: Asked, swept: Swept) -> np.ndarray:
    """Like queries share a tile, so that they have the same cases in reach."""
    if swept.angle < 0:
        return np.arange(asked.n)
    terms = asked.terms[: asked.n * len(scoring.slots)].reshape(asked.n, -1)
    weights = np.where(scoring.slots["form"] == ANGLE, -1, scoring.slots["weight"])
    heaviest = terms[:, weights.argmax()]
    return np.lexsort((heaviest["low"], heaviest["row"]))


fill_table = kernel(fill_losses, _nrt=False)


@subroutine
def _losses_of_case(source: tuple[np.ndarray, np.ndarray], case: int, slot: int) -> Any:
    table, of_case = source
    return load(table, of_case[case, slot], WIDE)


_bound = bounding(_losses_of_case, WIDE)


@subroutine
def fill_bounds(scoring: Scoring, swept: Swept, first: int, work: _Work) -> int:
    """Fill `work.bounds` for as many cases from `first` on as fit, and return how many."""
    of_case = swept.of_case[first : first + _CASES_AT_ONCE]
    source = work.table, of_case
    _bound(scoring, swept.bins.runs, work.shares, source, len(of_case), work.bounds, work.partial)
    return len(of_case)


@subroutine
def _limit_to_reach(
    combine: int, wanted: Wanted, hits: np.ndarray, queries: np.ndarray, limits: np.ndarray
) -> None:
    for lane in range(WIDE):
        limits[_HIGH, lane] = 0
    for lane in range(len(queries)):
        q = queries[lane]
        limits[_HIGH, lane] = out_of_reach(combine, wanted.least_scores[q], hits[q])


@kernel(_nrt=False)
def _bound_angles(
    scoring: Scoring,
    swept: Swept,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    work: _Work,
    vectors: np.ndarray,
    first: int,
) -> None:
    """Fill the table's rows for the angles of the cases from `first` on."""
    levels = work.table[swept.bins.starts[swept.angle] :]
    rows = work.table[len(swept.bins.ranges) :]
    for c in range(min(len(swept.values) - first, _CASES_AT_ONCE)):
        store(rows, c, load(levels, 0, WIDE))  # that of equal vectors, which lose least
    if not len(vectors):
        return
    bounds = work.bounds[: fill_bounds(scoring, swept, first, work)]
    _limit_to_reach(scoring.combine, wanted, hits, queries, work.limits)
    limit = load(work.limits, _HIGH, WIDE)
    pending = work.pending
    n_pending = 0
    for c in range(len(bounds)):
        vector = swept.values[first + c, swept.angle]
        if np.isnan(vector):
            store(rows, c, load(levels, LEVELS, WIDE))
        elif at_most(limit, load(bounds, c, WIDE)) != 2**WIDE - 1:
            pending[0, n_pending] = vector
            pending[1, n_pending] = c
            n_pending += 1
        if n_pending == CASES_TOGETHER or (n_pending and c == len(bounds) - 1):
            find_levels(vectors, swept.coarse, pending[0], work.levels)
            for i in range(n_pending):
                row = rows[pending[1, i]]
                for lane in range(WIDE):
                    level = min(max(work.levels[i, lane], 0), LEVELS - 1)
                    row[lane] = levels[np.uint64(level), lane]
            n_pending = 0


@subroutine
def _promising(bounds: np.ndarray, k: int, least: np.ndarray) -> Any:
    """A bound that about `k` cases are within: the k-th of the `least` in interleaved groups."""
    n_groups = min(len(least), len(bounds))
    for group in range(n_groups):
        lowest = load(bounds, group, WIDE)
        for c in range(group + n_groups, len(bounds), n_groups):
            lowest = if_less(load(bounds, c, WIDE), lowest, load(bounds, c, WIDE), lowest)
        store(least, group, lowest)
    limit = full(np.uint16(0), WIDE)
    for bit in range(15, -1, -1):
        tried = limit + (1 << bit)
        count = full(np.uint16(0), WIDE)
        for group in range(n_groups):
            count += if_less(load(least, group, WIDE), tried, 1, 0)
        limit = if_less(count, min(k, n_groups), tried, limit)
    return limit


@subroutine
def _pick(bounds: np.ndarray, limits: np.ndarray, picked: np.ndarray, counts: np.ndarray) -> None:
    """List for each lane the cases whose bound is at least the low limit, and below the high."""
    for lane in range(WIDE):
        counts[lane] = 0
    low = load(limits, _LOW, WIDE)
    high = load(limits, _HIGH, WIDE)
    for c in range(len(bounds)):
        own = load(bounds, c, WIDE)
        lanes = at_most(low, own) & ~at_most(high, own)
        while lanes:
            lane = trailing_zeros(lanes)
            picked[lane, counts[lane]] = c
            counts[lane] += 1
            lanes &= lanes - 1


@kernel(_nrt=False)
def _sweep(
    scoring: Scoring,
    asked: Asked,
    swept: Swept,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    work: _Work,
    start: int,
    stop: int,
) -> None:
    limits = work.limits
    for first in range(start, stop, _CASES_AT_ONCE):
        bounds = work.bounds[: fill_bounds(scoring, swept, first, work)]
        store(limits, _HIGH, full(np.uint16(0), WIDE))
        # At first nothing is out of reach, so about k promising cases are scored beforehand.
        for stage in range(1 if first else 0, 2):
            store(limits, _LOW, load(limits, _HIGH, WIDE))
            if stage == 0:
                store(limits, _HIGH, _promising(bounds, hits.shape[1], work.least) + 1)
            else:
                _limit_to_reach(scoring.combine, wanted, hits, queries, limits)
            _pick(bounds, limits, work.picked, work.counts)
            for lane in range(len(queries)):
                q = queries[lane]
                for c in work.picked[lane, : work.counts[lane]]:
                    offer(scoring, asked, wanted, hits[q], q, first + c, swept.values[first + c])
    if stop == len(swept.values):
        for q in queries:
            sort(hits[q])
