"""Exact retrieval through a tree of blocks of cases, with a bound on each block."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, subroutine
from simlearn.retrieval.heap import Best, Wanted, offer, reach
from simlearn.retrieval.scoring import Asked, Scoring, distance_within, is_looked_up, on_curve

BUCKETS = 64
_SAMPLED_PAIRS = 12


class Tree(NamedTuple):
    order: np.ndarray  # each sorted case's position in the user's table
    values: np.ndarray  # (cases, attributes), sorted by block
    nodes: np.ndarray  # (nodes, 3): first case, end, and first child or −1
    ranges: np.ndarray  # (nodes, attributes, 2): least and greatest number
    marks: np.ndarray  # (nodes, attributes): a bit for each bucket of values, or 1 for a gap


@subroutine
def _bucket(code: float, distinct: int) -> int:
    return int(code) * BUCKETS // max(distinct, BUCKETS)


@kernel
def _widest(scoring: Scoring, values: np.ndarray, cases: np.ndarray) -> tuple[int, float]:
    """The attribute on which a sample of the cases differs most, and its median."""
    sample = cases[(np.arange(2 * _SAMPLED_PAIRS) * len(cases)) // (2 * _SAMPLED_PAIRS)]
    widest, most = 0, -1.0
    for a in range(values.shape[1]):
        spread = 0.0
        for s in range(_SAMPLED_PAIRS):
            one, other = values[sample[s], a], values[sample[s + _SAMPLED_PAIRS], a]
            if is_looked_up(scoring, a):
                spread += 2 * scoring.typical[a] * (one != other)
            elif np.isnan(one) or np.isnan(other):
                spread += 2 * scoring.typical[a] * (np.isnan(one) != np.isnan(other))
            else:
                spread += on_curve(scoring, scoring.drops, a, one - other)
                spread += on_curve(scoring, scoring.drops, a, other - one)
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
                    if is_looked_up(scoring, a):
                        mark |= 1 << _bucket(values[c, a], scoring.distinct[a])
                    elif np.isnan(values[c, a]):
                        mark = 1
                    else:
                        least, greatest = min(least, values[c, a]), max(greatest, values[c, a])
            ranges[node, a, 0], ranges[node, a, 1], marks[node, a] = least, greatest, mark
    return ranges, marks


@subroutine
def _least_drop(
    scoring: Scoring, tree: Tree, node: int, a: int, query: float, buckets: np.ndarray
) -> float:
    """A bound that no case of the node can beat on this attribute."""
    mark = tree.marks[node, a]
    if is_looked_up(scoring, a):
        least = np.inf
        while mark:
            least = min(least, buckets[a, trailing_zeros(mark)])
            mark &= mark - 1
        return least
    nearest = min(max(query, tree.ranges[node, a, 0]), tree.ranges[node, a, 1])
    least = on_curve(scoring, scoring.least_beyond, a, nearest - query)
    return min(least, scoring.missing[a]) if mark else least


@subroutine
def _least_distance(
    scoring: Scoring, tree: Tree, node: int, query: np.ndarray, buckets: np.ndarray
) -> float:
    total = 0.0
    for a in range(len(query)):
        if not np.isnan(query[a]):
            total += _least_drop(scoring, tree, node, a, query[a], buckets)
    return total


@subroutine
def _fill_buckets(
    scoring: Scoring, rows: np.ndarray, query: np.ndarray, buckets: np.ndarray
) -> None:
    """The least drop in each bucket of each looked-up attribute."""
    for a in range(len(query)):
        if is_looked_up(scoring, a) and not np.isnan(query[a]):
            for bucket in range(BUCKETS):
                buckets[a, bucket] = np.inf
            for code in range(scoring.distinct[a]):
                bucket = _bucket(code, scoring.distinct[a])
                buckets[a, bucket] = min(buckets[a, bucket], rows[int(query[a]) + code])


@subroutine
def _offer_block(
    scoring: Scoring,
    asked: Asked,
    values: np.ndarray,
    cases: np.ndarray,
    wanted: Wanted,
    best: Best,
    q: int,
) -> None:
    limit = reach(asked, wanted, best, q)
    for c in range(len(cases)):
        distance = distance_within(scoring, asked.rows, asked.values[q], values[c], limit)
        if distance <= limit:
            offer(asked, wanted, best, q, cases[c], distance)
            limit = reach(asked, wanted, best, q)


@kernel
def scan(scoring: Scoring, asked: Asked, values: np.ndarray, wanted: Wanted, best: Best) -> None:
    """Offer each query every case, as one block. For a few queries, nothing is worth building."""
    cases = np.arange(len(values))
    for q in range(len(asked.values)):
        _offer_block(scoring, asked, values, cases, wanted, best, q)


def search(scoring: Scoring, asked: Asked, tree: Tree, wanted: Wanted, best: Best) -> None:
    """Offer each query the cases of the blocks within its reach, nearest first."""
    buckets, depth = np.empty((tree.values.shape[1], BUCKETS)), len(tree.nodes) + 1
    _descend(scoring, asked, tree, wanted, best, buckets, np.empty(depth, int), np.empty(depth))


@kernel(_nrt=False)
def _descend(
    scoring: Scoring,
    asked: Asked,
    tree: Tree,
    wanted: Wanted,
    best: Best,
    buckets: np.ndarray,
    pending: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for q in range(len(asked.values)):
        query, limit = asked.values[q], reach(asked, wanted, best, q)
        _fill_buckets(scoring, asked.rows, query, buckets)
        pending[0], bounds[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            if bounds[depth] > limit:
                continue
            node = pending[depth]
            child = tree.nodes[node, 2]
            if child >= 0:
                left = _least_distance(scoring, tree, child, query, buckets)
                right = _least_distance(scoring, tree, child + 1, query, buckets)
                pending[depth], bounds[depth] = child + (left <= right), max(left, right)
                pending[depth + 1], bounds[depth + 1] = child + (left > right), min(left, right)
                depth += 2
                continue
            start, stop = tree.nodes[node, 0], tree.nodes[node, 1]
            _offer_block(
                scoring, asked, tree.values[start:stop], tree.order[start:stop], wanted, best, q
            )
            limit = reach(asked, wanted, best, q)
