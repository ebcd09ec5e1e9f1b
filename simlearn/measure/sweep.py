"""Exact retrieval where too many attributes matter for a tree to rule blocks of cases out.

Each attribute's values are put in bins. For a tile of queries, one in each SIMD lane, a table
holds the least drop in every bin, so a case's lower bounds for the whole tile cost one vector
addition for each attribute. Only the few cases whose bound is within reach are scored exactly.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.fitness.lanes import WIDE, at_most, full, if_less, load, store
from simlearn.measure import blocks
from simlearn.measure.blocks import Asked, Scoring
from simlearn_filters.compiling import kernel

_CASES_AT_ONCE = 4096
_ROUNDING = 1.2e-7  # what one float32 addition can add to a sum, as a share of it


class Bins(NamedTuple):
    """A looked-up attribute has a bin for each distinct value; a curve's gaps have the last."""

    values: np.ndarray  # (cases, attributes)
    of_case: np.ndarray  # (cases, attributes) uint32, into `ranges`
    starts: np.ndarray  # (attributes + 1,) into `ranges`
    ranges: np.ndarray  # (bins, 2): least and greatest value


def bins_of(scoring: Scoring, values: np.ndarray) -> Bins:
    """Narrower bins give tighter bounds, and cost more for each query."""
    count = int(np.clip(0.4 * np.sqrt(values.size), 8, 256))
    of_case, starts, ranges = np.empty(values.shape, np.uint32), [0], []
    for a, column in enumerate(values.T):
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
    return Bins(values, of_case, np.array(starts), np.vstack(ranges))


@kernel
def _least_drops(
    scoring: Scoring, asked: Asked, bins: Bins, queries: np.ndarray, table: np.ndarray
) -> None:
    """Fill `table` (bins, lanes) with a drop that no value in the bin can beat."""
    points, least, ranges, rows = scoring.points, scoring.least_beyond, bins.ranges, asked.rows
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
                for b in range(first, end - 1):
                    nearest = min(max(query, ranges[b, 0]), ranges[b, 1]) - query
                    while gene < last - 1 and points[gene + 1] <= nearest:
                        gene += 1
                    share = (nearest - points[gene]) / (points[gene + 1] - points[gene])
                    share = min(max(share, 0.0), 1.0)
                    table[b, lane] = least[gene] + share * (least[gene + 1] - least[gene])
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


@kernel
def _distances(
    scoring: Scoring, rows: np.ndarray, query: np.ndarray, values: np.ndarray, cases: np.ndarray
) -> np.ndarray:
    distances = np.zeros(len(cases))
    points, drops = scoring.points, scoring.drops
    for a in range(len(query)):
        start, stop, asked = scoring.starts[a], scoring.starts[a + 1], query[a]
        if np.isnan(asked):
            continue
        if start == stop:
            for c in range(len(cases)):
                distances[c] += rows[int(asked + values[cases[c], a])]
            continue
        for c in range(len(cases)):
            difference = values[cases[c], a] - asked
            gene, fraction = blocks.locate(points, start, stop, difference)
            drop = drops[gene] + fraction * (drops[gene + 1] - drops[gene])
            distances[c] += scoring.missing[a] if np.isnan(difference) else drop
    return distances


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
    k, n = found.shape[1], len(bins.values)
    table = np.zeros((len(bins.ranges), WIDE), np.float32)
    bounds, least = (
        np.empty((_CASES_AT_ONCE, WIDE), np.float32),
        np.empty((2 * k, WIDE), np.float32),
    )
    limits, picked = np.empty((2, WIDE), np.float32), np.empty((WIDE, _CASES_AT_ONCE), np.int32)
    margin = 1 + _ROUNDING * (bins.values.shape[1] + 2)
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
                    reach = (1 - worst + blocks.SLACK) * asked.weight[tile + lane] * margin
                    limits[1, lane] = reach if stage else _kth_least(least[:, lane], k)
                counts = _between(bounds[: len(of_case)], limits, picked)
                for q in range(tile, tile + len(queries)):
                    cases = picked[q - tile, : counts[q - tile]]
                    values, best, kept = bins.values[first:], scores[q], found[q]
                    distances = _distances(scoring, asked.rows, asked.values[q], values, cases)
                    barred = excluded[excluded_starts[q] : excluded_starts[q + 1]]
                    for c in range(len(cases)):
                        score = blocks.similarity(distances[c], asked.weight[q])
                        case = first + cases[c]
                        if score >= least_score and blocks.worse(best[0], kept[0], score, case):
                            at = np.searchsorted(barred, case)
                            if allowed[case] and (at == len(barred) or barred[at] != case):
                                blocks.replace_worst(best, kept, k, score, case)
    for q in range(len(found)):
        blocks.sort_heap(scores[q], found[q])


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
