"""Exact retrieval where too many attributes matter for a tree to rule blocks of cases out.

Each attribute's values are put in bins. For a tile of queries, one in each SIMD lane, a table
holds the least drop in every bin, so a case's lower bounds for the whole tile cost one vector
addition for each attribute. Only the few cases whose bound is within reach are scored exactly.
Bounds are whole numbers of 16 bits, rounded down, which halves the memory that a sweep reads.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import WIDE, aligned_zeros, at_most, full, if_less, load, share_of, store
from simlearn.cases.kinds.interpolation import place_on_curve
from simlearn.retrieval.heap import Best, Wanted, offer, reach
from simlearn.retrieval.scoring import Asked, Scoring, distance_within, is_looked_up

_CASES_AT_ONCE = 4096
_PROMISING, _IN_REACH = range(2)  # the stages in which cases are picked for exact scoring
_FULL_WEIGHT = 65_000  # as a bound, with room to spare in 16 bits
_GROUP = 32  # attributes that are summed on a scale of their own, so that many lose no precision


class Bins(NamedTuple):
    """A looked-up attribute has a bin for each distinct value; a curve's gaps have the last."""

    values: np.ndarray  # (cases, attributes)
    of_case: np.ndarray  # (cases, attributes) uint32, into `ranges`
    starts: np.ndarray  # (attributes + 1,) into `ranges`
    ranges: np.ndarray  # (bins, 2): least and greatest value
    shares: np.ndarray  # (groups,) uint16: each group's share of the weight, in 2**-16
    scales: np.ndarray  # (groups,) from a drop to its bound in the group


def bins_of(scoring: Scoring, values: np.ndarray, weights: np.ndarray) -> Bins:
    """Narrower bins give tighter bounds, and cost more for each query."""
    count = int(np.clip(0.4 * np.sqrt(values.size), 8, 256))
    of_case, starts, ranges = np.empty(values.shape, np.uint32), [0], []
    columns = np.ascontiguousarray(values.T)
    for a, column in enumerate(columns):
        if is_looked_up(scoring, a):
            of_case[:, a] = starts[-1] + column
            ranges.append(np.zeros((scoring.distinct[a], 2)))
        else:
            known = np.sort(column)[: max(np.count_nonzero(column == column), 1)]
            # Each quantile gets a bin to itself too, as a value that many cases share should.
            firsts = np.searchsorted(known, known[:: -(-len(known) // count)])
            after = np.searchsorted(known, known[firsts], side="right")
            firsts = np.union1d(firsts, after[(after - firsts > 1) & (after < len(known))])
            lasts = np.append(firsts[1:], len(known)) - 1
            found, _ = place_on_curve(known[firsts], column)
            of_case[:, a] = starts[-1] + np.where(np.isnan(column), len(firsts), found)
            ranges.append(np.vstack([np.column_stack([known[firsts], known[lasts]]), [0, 0]]))
        starts.append(starts[-1] + len(ranges[-1]))
    totals = np.add.reduceat(weights, np.arange(0, len(weights), _GROUP))
    shares = np.minimum(totals * 2**16, 2**16 - 1).astype(np.uint16)
    return Bins(values, of_case, np.array(starts), np.vstack(ranges), shares, _FULL_WEIGHT / totals)


@subroutine
def _least_drops(
    scoring: Scoring, asked: Asked, bins: Bins, queries: np.ndarray, table: np.ndarray
) -> None:
    """Fill `table` (bins, lanes) with a drop that no value in the bin can beat."""
    points, least, ranges, rows = scoring.points, scoring.least_beyond, bins.ranges, asked.rows
    for a in range(queries.shape[1]):
        first, end, scale = bins.starts[a], bins.starts[a + 1], bins.scales[a // _GROUP]
        start, last = scoring.starts[a], scoring.starts[a + 1] - 1
        for lane in range(len(queries)):
            query, gene = queries[lane, a], start - 1
            if np.isnan(query):
                for b in range(first, end):
                    table[b, lane] = 0
            elif is_looked_up(scoring, a):
                row = rows[int(query) :]
                for b in range(end - first):
                    table[np.uint64(first + b), lane] = np.int32(scale * row[b])
            else:
                lowest, highest = points[start], points[last]
                point, end_of_segment, height, slope = 0.0, -np.inf, 0.0, 0.0
                for b in range(np.uint64(first), np.uint64(end - 1)):
                    nearest = min(max(query, ranges[b, 0]), ranges[b, 1]) - query
                    nearest = min(max(nearest, lowest), highest)
                    while nearest > end_of_segment:
                        gene += 1
                        point, end_of_segment, height = points[gene], points[gene + 1], least[gene]
                        slope = (least[gene + 1] - height) / (end_of_segment - point)
                    table[b, lane] = np.int32(scale * (height + (nearest - point) * slope))
                table[end - 1, lane] = np.int32(scale * scoring.missing[a])


@subroutine
def _bound(of_case: np.ndarray, shares: np.ndarray, table: np.ndarray, bounds: np.ndarray) -> None:
    for group in range(len(shares)):
        attributes = range(group * _GROUP, min((group + 1) * _GROUP, of_case.shape[1]))
        for c in range(len(of_case)):
            total = full(np.uint16(0), WIDE)
            for a in attributes:
                total += load(table, of_case[c, np.uint64(a)], WIDE)
            total = share_of(total, shares[group])
            store(bounds, c, total + load(bounds, c, WIDE) if group else total)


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
        tried, count = limit + (1 << bit), full(np.uint16(0), WIDE)
        for group in range(n_groups):
            count += if_less(load(least, group, WIDE), tried, 1, 0)
        limit = if_less(count, min(k, n_groups), tried, limit)
    return limit


@subroutine
def _between(
    bounds: np.ndarray, limits: np.ndarray, picked: np.ndarray, counts: np.ndarray
) -> None:
    """List for each lane the cases whose bound is at least `limits[0]` and below `limits[1]`."""
    for lane in range(WIDE):
        counts[lane] = 0
    low, high = load(limits, 0, WIDE), load(limits, 1, WIDE)
    for c in range(len(bounds)):
        bound = load(bounds, c, WIDE)
        lanes = at_most(low, bound) & ~at_most(high, bound)
        while lanes:
            lane = trailing_zeros(lanes)
            picked[lane, counts[lane]] = c
            counts[lane] += 1
            lanes &= lanes - 1


class _Work(NamedTuple):
    table: np.ndarray  # (bins, lanes)
    bounds: np.ndarray  # (cases at once, lanes)
    least: np.ndarray  # (2 k, lanes)
    limits: np.ndarray  # (2, lanes)
    picked: np.ndarray  # (lanes, cases at once)
    counts: np.ndarray  # (lanes,)


def search(scoring: Scoring, asked: Asked, bins: Bins, wanted: Wanted, best: Best) -> None:
    """As `blocks.search`, with the same result."""
    sizes = len(bins.ranges), _CASES_AT_ONCE, min(2 * best.cases.shape[1], _CASES_AT_ONCE), 2
    table, bounds, least, limits = (aligned_zeros((size, WIDE), np.uint16) for size in sizes)
    picked, counts = np.empty((WIDE, _CASES_AT_ONCE), np.uint32), np.empty(WIDE, np.uint32)
    _sweep(scoring, asked, bins, wanted, best, _Work(table, bounds, least, limits, picked, counts))


@kernel(_nrt=False)
def _sweep(
    scoring: Scoring, asked: Asked, bins: Bins, wanted: Wanted, best: Best, work: _Work
) -> None:
    limits, k = work.limits, best.cases.shape[1]
    for tile in range(0, len(asked.values), WIDE):
        queries = asked.values[tile : tile + WIDE]
        _least_drops(scoring, asked, bins, queries, work.table)
        for first in range(0, len(bins.of_case), _CASES_AT_ONCE):
            of_case = bins.of_case[first : first + _CASES_AT_ONCE]
            bounds = work.bounds[: len(of_case)]
            _bound(of_case, bins.shares, work.table, bounds)
            store(limits, 1, full(np.uint16(0), WIDE))
            # At first nothing is out of reach, so about k promising cases are scored beforehand.
            for stage in range(_IN_REACH if first else _PROMISING, _IN_REACH + 1):
                store(limits, 0, load(limits, 1, WIDE))
                if stage == _PROMISING:
                    store(limits, 1, _promising(bounds, k, work.least) + 1)
                else:
                    for lane in range(len(queries)):
                        q = tile + lane
                        limits[1, lane] = reach(asked, wanted, best, q) * _FULL_WEIGHT + 2
                _between(bounds, limits, work.picked, work.counts)
                for lane in range(len(queries)):
                    q, query = tile + lane, queries[lane]
                    for c in work.picked[lane, : work.counts[lane]]:
                        case = bins.values[first + c]
                        distance = distance_within(scoring, asked.rows, query, case, np.inf)
                        offer(asked, wanted, best, q, first + c, distance)
