"""Exact retrieval where too many attributes matter for a tree to rule blocks of cases out.

Each attribute's values are put in bins. For a tile of queries, one in each SIMD lane, a table
holds the least drop in every bin, so a case's lower bounds for the whole tile cost one vector
addition for each attribute. Only the few cases whose bound is within reach are scored exactly.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.lanes import WIDE, at_most, full, if_less, load, store
from simlearn.measure.heap import offer, sort_heap
from simlearn.measure.scoring import Asked, Scoring, farthest, on_curve, similarity
from simlearn_filters.compiling import kernel

_CASES_AT_ONCE = 4096
_ROUNDING = 1.2e-7  # what one float32 addition can add to a sum, as a share of it


class Bins(NamedTuple):
    """A looked-up attribute has a bin for each distinct value; a curve's gaps have the last."""

    columns: np.ndarray  # (attributes, cases)
    of_case: np.ndarray  # (cases, attributes) uint32, into `ranges`
    starts: np.ndarray  # (attributes + 1,) into `ranges`
    ranges: np.ndarray  # (bins, 2): least and greatest value


def bins_of(scoring: Scoring, values: np.ndarray) -> Bins:
    """Narrower bins give tighter bounds, and cost more for each query."""
    count = int(np.clip(0.4 * np.sqrt(values.size), 8, 256))
    of_case, starts, ranges = np.empty(values.shape, np.uint32), [0], []
    columns = np.ascontiguousarray(values.T)
    for a, column in enumerate(columns):
        if scoring.starts[a] == scoring.starts[a + 1]:
            of_case[:, a] = starts[-1] + column
            ranges.append(np.zeros((scoring.distinct[a], 2)))
        else:
            known = np.sort(column)[: max(np.count_nonzero(column == column), 1)]
            # Each quantile gets a bin to itself too, as a value that many cases share should.
            firsts = np.searchsorted(known, known[:: -(-len(known) // count)])
            after = np.searchsorted(known, known[firsts], side="right")
            firsts = np.union1d(firsts, after[(after - firsts > 1) & (after < len(known))])
            lasts = np.append(firsts[1:], len(known)) - 1
            found = np.searchsorted(known[firsts], column, side="right") - 1
            of_case[:, a] = starts[-1] + np.where(np.isnan(column), len(firsts), found)
            ranges.append(np.vstack([np.column_stack([known[firsts], known[lasts]]), [0, 0]]))
        starts.append(starts[-1] + len(ranges[-1]))
    return Bins(columns, of_case, np.array(starts), np.vstack(ranges))


@kernel
def _least_drops(
    scoring: Scoring, asked: Asked, bins: Bins, queries: np.ndarray, table: np.ndarray
) -> None:
    """Fill `table` (bins, lanes) with a drop that no value in the bin can beat."""
    points, least, ranges, rows = scoring.points, scoring.least_beyond, bins.ranges, asked.rows
    slopes = np.diff(least[:-1]) / np.diff(points)
    for a in range(queries.shape[1]):
        first, end = bins.starts[a], bins.starts[a + 1]
        start, last = scoring.starts[a], scoring.starts[a + 1] - 1
        for lane in range(len(queries)):
            query, gene = queries[lane, a], start
            if np.isnan(query):
                table[first:end, lane] = 0
            elif last < start:
                for b in range(first, end):
                    table[b, lane] = rows[int(query) + b - first]
            else:
                lowest, highest, end_of_segment = points[start], points[last], points[start + 1]
                point, height, slope = lowest, least[start], slopes[start]
                for b in range(np.uint64(first), np.uint64(end - 1)):
                    nearest = min(max(query, ranges[b, 0]), ranges[b, 1]) - query
                    nearest = min(max(nearest, lowest), highest)
                    while nearest > end_of_segment:
                        gene += 1
                        point, end_of_segment = end_of_segment, points[gene + 1]
                        height, slope = least[gene], slopes[gene]
                    table[b, lane] = max(height + (nearest - point) * slope, 0.0)
                table[end - 1, lane] = scoring.missing[a]


@kernel
def _bound(of_case: np.ndarray, table: np.ndarray, bounds: np.ndarray, least: np.ndarray) -> None:
    """Each case's `bounds`, and the `least` of them in each of some interleaved groups."""
    least[:], group = np.inf, 0
    for c in range(len(of_case)):
        total = full(0, WIDE)
        for a in range(of_case.shape[1]):
            total += load(table, of_case[c, a], WIDE)
        store(bounds, c, total)
        so_far = load(least, group, WIDE)
        store(least, group, if_less(total, so_far, total, so_far))
        group = group + 1 if group + 1 < len(least) else 0


@kernel
def _between(bounds: np.ndarray, limits: np.ndarray, picked: np.ndarray) -> np.ndarray:
    """List for each lane the cases whose bound is past `limits[0]` and within `limits[1]`."""
    counts = np.zeros(WIDE, np.int64)
    past, within = load(limits, 0, WIDE), load(limits, 1, WIDE)
    for c in range(len(bounds)):
        bound = load(bounds, c, WIDE)
        lanes = at_most(bound, within) & ~at_most(bound, past)
        while lanes:
            lane = trailing_zeros(lanes)
            picked[lane, counts[lane]] = c
            counts[lane] += 1
            lanes &= lanes - 1
    return counts


@kernel(_nrt=False)
def _distances(
    scoring: Scoring,
    rows: np.ndarray,
    query: np.ndarray,
    columns: np.ndarray,
    cases: np.ndarray,
    distances: np.ndarray,
) -> None:
    for c in range(len(cases)):
        distances[c] = 0.0
    for a in range(len(query)):
        start, stop, asked = scoring.starts[a], scoring.starts[a + 1], query[a]
        if np.isnan(asked):
            continue
        if start == stop:
            for c in range(len(cases)):
                distances[c] += rows[int(asked + columns[a, cases[c]])]
            continue
        for c in range(len(cases)):
            difference = columns[a, cases[c]] - asked
            drop = on_curve(scoring, scoring.drops, a, difference)
            distances[c] += scoring.missing[a] if np.isnan(difference) else drop


@kernel
def search(
    scoring: Scoring,
    asked: Asked,
    bins: Bins,
    allowed: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    least_score: float,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    """As `blocks.search`, with the same result."""
    k, n = found.shape[1], len(bins.of_case)
    table = np.zeros((len(bins.ranges), WIDE), np.float32)
    bounds, least = (
        np.empty((_CASES_AT_ONCE, WIDE), np.float32),
        np.empty((2 * k, WIDE), np.float32),
    )
    limits, picked = np.empty((2, WIDE), np.float32), np.empty((WIDE, _CASES_AT_ONCE), np.int32)
    distances = np.empty(_CASES_AT_ONCE)
    margin = 1 + _ROUNDING * (len(bins.columns) + 2)
    scores[:], found[:] = -1.0, -1
    for tile in range(0, len(asked.values), WIDE):
        queries = asked.values[tile : tile + WIDE]
        _least_drops(scoring, asked, bins, queries, table)
        for first in range(0, n, _CASES_AT_ONCE):
            of_case = bins.of_case[first : first + _CASES_AT_ONCE]
            _bound(of_case, table, bounds, least)
            limits[1] = -1
            # At first nothing is out of reach, so about k promising cases are scored beforehand.
            for stage in range(first > 0, 2):
                limits[0] = limits[1]
                for lane in range(len(queries)):
                    worst = max(scores[tile + lane, 0], least_score)
                    reach = farthest(worst, asked.weight[tile + lane]) * margin
                    limits[1, lane] = reach if stage else _kth_least(least[:, lane], k)
                counts = _between(bounds[: len(of_case)], limits, picked)
                for q in range(tile, tile + len(queries)):
                    cases = first + picked[q - tile, : counts[q - tile]]
                    query, best, kept = asked.values[q], scores[q], found[q]
                    _distances(scoring, asked.rows, query, bins.columns, cases, distances)
                    barred = excluded[excluded_starts[q] : excluded_starts[q + 1]]
                    for c in range(len(cases)):
                        score = similarity(distances[c], asked.weight[q])
                        if score >= least_score:
                            offer(best, kept, score, cases[c], allowed, barred)
    for q in range(len(found)):
        sort_heap(scores[q], found[q])


@kernel
def _kth_least(values: np.ndarray, k: int) -> float:
    """A value that about `k` of the values do not exceed, by bisection."""
    low, high = values.min(), values.max()
    for _ in range(6):
        middle, count = (low + high) / 2, 0
        for value in values:
            count += value <= middle
        low, high = (low, middle) if count >= k else (middle, high)
    return high
