"""Compiled retrieval: a tree of blocks of cases, searched with a bound on each block.

A case is a row of `values`: for a curve over differences its number, and for any other attribute
the index of its distinct value. A score is summed as a distance, Σ weight × (1 − similarity).
Kernels marked `_nrt=False` allocate nothing; counting references would take most of their time.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.cases.kinds.interpolation import locate
from simlearn_filters.compiling import kernel

# Scores are rounded to this many parts, so that sums which differ only by rounding errors tie.
_RESOLUTION = 1e13
SLACK = 2 / _RESOLUTION
BUCKETS = 64
_SAMPLED_PAIRS = 12


class Scoring(NamedTuple):
    """The local measures, as drops. An attribute with an empty range of points is looked up."""

    starts: np.ndarray  # (attributes + 1,) into the next three
    points: np.ndarray
    drops: np.ndarray
    least_beyond: np.ndarray  # the least drop at or outside each point
    missing: np.ndarray  # (attributes,) the drop for a value that the case lacks
    distinct: np.ndarray  # (attributes,) how many distinct values the cases have
    typical: np.ndarray  # (attributes,) the usual drop between two different values


class Asked(NamedTuple):
    """Queries. A looked-up attribute's value is where its row of drops starts in `rows`."""

    values: np.ndarray  # (queries, attributes), NaN where not given
    rows: np.ndarray
    weight: np.ndarray  # (queries,) the total that each gives


class Tree(NamedTuple):
    order: np.ndarray  # each sorted case's position in the user's table
    values: np.ndarray  # (cases, attributes), sorted by block
    nodes: np.ndarray  # (nodes, 3): first case, end, and first child or −1
    ranges: np.ndarray  # (nodes, attributes, 2): least and greatest number
    marks: np.ndarray  # (nodes, attributes): a bit for each bucket of values, or 1 for a gap


@kernel(inline="always")
def _on_curve(scoring: Scoring, drops: np.ndarray, a: int, difference: float) -> float:
    gene, fraction = locate(scoring.points, scoring.starts[a], scoring.starts[a + 1], difference)
    return drops[gene] + fraction * (drops[gene + 1] - drops[gene])


@kernel(inline="always")
def _drop(scoring: Scoring, rows: np.ndarray, a: int, query: float, case: float) -> float:
    if scoring.starts[a] == scoring.starts[a + 1]:
        return rows[int(query + case)]
    if np.isnan(case):
        return scoring.missing[a]
    return _on_curve(scoring, scoring.drops, a, case - query)


@kernel(inline="always")
def similarity(distance: float, weight: float) -> float:
    share = distance / weight if weight > 0 else 0.0
    return max(np.rint((1 - share) * _RESOLUTION), 0.0) / _RESOLUTION


@kernel(inline="always")
def _bucket(code: float, distinct: int) -> int:
    return int(code) * BUCKETS // max(distinct, BUCKETS)


@kernel(_nrt=False)
def score_all(scoring: Scoring, asked: Asked, values: np.ndarray, out: np.ndarray) -> None:
    for q in range(len(asked.values)):
        for c in range(len(values)):
            distance = 0.0
            for a in range(values.shape[1]):
                if not np.isnan(asked.values[q, a]):
                    distance += _drop(scoring, asked.rows, a, asked.values[q, a], values[c, a])
            out[q, c] = similarity(distance, asked.weight[q])


@kernel
def _widest(scoring: Scoring, values: np.ndarray, cases: np.ndarray) -> tuple[int, float]:
    """The attribute on which a sample of the cases differs most, and its median."""
    sample = cases[(np.arange(2 * _SAMPLED_PAIRS) * len(cases)) // (2 * _SAMPLED_PAIRS)]
    widest, most = 0, -1.0
    for a in range(values.shape[1]):
        spread = 0.0
        for s in range(_SAMPLED_PAIRS):
            one, other = values[sample[s], a], values[sample[s + _SAMPLED_PAIRS], a]
            if scoring.starts[a] == scoring.starts[a + 1]:
                spread += 2 * scoring.typical[a] * (one != other)
            elif np.isnan(one) or np.isnan(other):
                spread += 2 * scoring.typical[a] * (np.isnan(one) != np.isnan(other))
            else:
                spread += _on_curve(scoring, scoring.drops, a, one - other)
                spread += _on_curve(scoring, scoring.drops, a, other - one)
        if spread > most:
            widest, most = a, spread
    # The sampled value that comes nearest to halving the sample; gaps count as greatest.
    pivot, imbalance = 0.0, len(sample) + 1
    for candidate in sample:
        below = 0
        for case in sample:
            below += values[case, widest] <= values[candidate, widest]
        if below > 0 and abs(2 * below - len(sample)) < imbalance:
            pivot, imbalance = values[candidate, widest], abs(2 * below - len(sample))
    return widest, pivot


@kernel
def split(scoring: Scoring, values: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """Halve the cases until no block has more than `block`. Returns a `Tree`'s order and nodes."""
    order, spare = np.arange(len(values)), np.empty(len(values), np.int64)
    nodes = np.empty((2 * len(values) + 1, 3), np.int64)
    nodes[0, 0], nodes[0, 1], count, node = 0, len(values), 1, 0
    while node < count:
        start, stop = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = -1
        if stop - start > block:
            a, pivot = _widest(scoring, values, order[start:stop])
            middle, n_above = start, 0
            for c in range(start, stop):
                case = order[c]
                below = values[case, a] <= pivot
                order[middle] = spare[n_above] = case
                middle += below
                n_above += not below
            for c in range(n_above):
                order[middle + c] = spare[c]
            if middle in (start, stop):
                middle = (start + stop) // 2
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1] = start, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
            count += 2
        node += 1
    return order, nodes[:count].copy()


@kernel
def summarise(
    scoring: Scoring, values: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A `Tree`'s ranges and marks, from the leaves up."""
    ranges = np.empty((len(nodes), values.shape[1], 2))
    marks = np.zeros((len(nodes), values.shape[1]), np.int64)
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node, 2]
        for a in range(values.shape[1]):
            least, greatest, mark = np.inf, -np.inf, 0
            if child >= 0:
                least = min(ranges[child, a, 0], ranges[child + 1, a, 0])
                greatest = max(ranges[child, a, 1], ranges[child + 1, a, 1])
                mark = marks[child, a] | marks[child + 1, a]
            else:
                for c in range(nodes[node, 0], nodes[node, 1]):
                    if scoring.starts[a] == scoring.starts[a + 1]:
                        mark |= 1 << _bucket(values[c, a], scoring.distinct[a])
                    elif np.isnan(values[c, a]):
                        mark = 1
                    else:
                        least, greatest = min(least, values[c, a]), max(greatest, values[c, a])
            ranges[node, a, 0], ranges[node, a, 1], marks[node, a] = least, greatest, mark
    return ranges, marks


@kernel(inline="always")
def _least_drop(
    scoring: Scoring, tree: Tree, node: int, a: int, query: float, buckets: np.ndarray
) -> float:
    """A bound that no case of the node can beat on this attribute."""
    mark = tree.marks[node, a]
    if scoring.starts[a] == scoring.starts[a + 1]:
        least = np.inf
        while mark:
            least = min(least, buckets[a, trailing_zeros(mark)])
            mark &= mark - 1
        return least
    nearest = min(max(query, tree.ranges[node, a, 0]), tree.ranges[node, a, 1])
    least = _on_curve(scoring, scoring.least_beyond, a, nearest - query)
    return min(least, scoring.missing[a]) if mark else least


@kernel(inline="always")
def worse(score: float, case: int, other_score: float, other_case: int) -> bool:
    return score < other_score or (score == other_score and case > other_case)


@kernel
def replace_worst(
    scores: np.ndarray, cases: np.ndarray, size: int, score: float, case: int
) -> None:
    """Put a case in place of the root of a heap that has its worst case on top."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += worse(scores[child + 1], cases[child + 1], scores[child], cases[child])
        if not worse(scores[child], cases[child], score, case):
            break
        scores[at], cases[at], at = scores[child], cases[child], child
    scores[at], cases[at] = score, case


@kernel
def sort_heap(scores: np.ndarray, cases: np.ndarray) -> None:
    """Put a heap that `replace_worst` filled in order, best first."""
    for size in range(len(scores) - 1, 0, -1):
        score, case = scores[size], cases[size]
        scores[size], cases[size] = scores[0], cases[0]
        replace_worst(scores, cases, size, score, case)


@kernel(_nrt=False)
def _descend(
    scoring: Scoring,
    rows: np.ndarray,
    tree: Tree,
    query: np.ndarray,
    weight: float,
    attributes: np.ndarray,
    buckets: np.ndarray,
    allowed: np.ndarray,
    barred: np.ndarray,
    least_score: float,
    pending: np.ndarray,
    bounds: np.ndarray,
    best: np.ndarray,
    cases: np.ndarray,
) -> None:
    """Visit the blocks within one query's reach, nearest first, keeping a heap of the best."""
    k = len(best)
    reach = (1 - least_score + SLACK) * weight  # no case farther than this can be returned
    pending[0], bounds[0], depth = 0, 0.0, 1
    while depth:
        depth -= 1
        if bounds[depth] > reach:
            continue
        node = pending[depth]
        child = tree.nodes[node, 2]
        if child >= 0:
            left = right = 0.0
            for a in attributes:
                left += _least_drop(scoring, tree, child, a, query[a], buckets)
                right += _least_drop(scoring, tree, child + 1, a, query[a], buckets)
            pending[depth], bounds[depth] = child + (left <= right), max(left, right)
            pending[depth + 1], bounds[depth + 1] = child + (left > right), min(left, right)
            depth += 2
            continue
        for c in range(tree.nodes[node, 0], tree.nodes[node, 1]):
            distance = 0.0
            for a in attributes:
                distance += _drop(scoring, rows, a, query[a], tree.values[c, a])
                if distance > reach:
                    break
            if distance > reach:
                continue
            score, case = similarity(distance, weight), tree.order[c]
            if score < least_score or not allowed[case]:
                continue
            if not worse(best[0], cases[0], score, case):
                continue
            at = np.searchsorted(barred, case)
            if at == len(barred) or barred[at] != case:
                replace_worst(best, cases, k, score, case)
                reach = (1 - max(best[0], least_score) + SLACK) * weight


@kernel
def search(
    scoring: Scoring,
    asked: Asked,
    tree: Tree,
    allowed: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    least_score: float,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `found` and `scores` (queries, k) with the best cases, best first; −1 pads."""
    buckets = np.empty((tree.values.shape[1], BUCKETS))
    pending, bounds = np.empty(len(tree.nodes) + 1, np.int64), np.empty(len(tree.nodes) + 1)
    for q in range(len(asked.values)):
        query, weight = asked.values[q], asked.weight[q]
        attributes = np.flatnonzero(~np.isnan(query))
        barred = excluded[excluded_starts[q] : excluded_starts[q + 1]]
        for a in attributes:
            if scoring.starts[a] == scoring.starts[a + 1]:
                buckets[a] = np.inf
                for code in range(scoring.distinct[a]):
                    bucket = _bucket(code, scoring.distinct[a])
                    buckets[a, bucket] = min(buckets[a, bucket], asked.rows[int(query[a]) + code])
        best, cases = scores[q], found[q]
        best[:], cases[:] = -1.0, -1
        _descend(
            scoring,
            asked.rows,
            tree,
            query,
            weight,
            attributes,
            buckets,
            allowed,
            barred,
            least_score,
            pending,
            bounds,
            best,
            cases,
        )
        sort_heap(best, cases)
