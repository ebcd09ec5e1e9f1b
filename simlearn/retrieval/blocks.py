"""Exact retrieval through a tree of blocks of cases, with a bound on each block."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, of_one_signature, subroutine
from simlearn.retrieval.aggregation import aggregating
from simlearn.retrieval.heap import Wanted, offer, reach, sort
from simlearn.retrieval.records import ANGLE, DIFFERENCE, LOOKED_UP, Asked, Scoring
from simlearn.retrieval.scoring import least_on_curve
from simlearn.retrieval.slots import Slots

BUCKETS = 64
_SAMPLED_PAIRS = 12
_BLOCK = 24
_LEAST_SHARE = 16  # a split leaves at least one case in so many on each side
_DEPTH = 512  # which such splits never reach


class Tree(NamedTuple):
    order: np.ndarray  # each sorted case's position in the user's table
    values: np.ndarray  # (cases, slots), sorted by block
    nodes: np.ndarray  # (nodes, 3): first case, end, and first child or −1
    ranges: np.ndarray  # (nodes, slots, 2): least and greatest number
    marks: np.ndarray  # (nodes, slots): a bit for each bucket of values, or 1 for a gap


def one_block(slots: Slots) -> Tree:
    """A tree with nothing to descend. For a few queries or cases, no other is worth building."""
    values = slots.values
    nodes = np.array([[0, len(values), -1]])
    return Tree(np.arange(len(values)), values, nodes, np.empty((0, 0, 2)), np.empty((0, 0), int))


def tree_of(slots: Slots) -> Tree:
    scoring = slots.scoring
    values = slots.values
    order = np.arange(len(values))
    nodes = np.empty((2 * len(values) + 1, 3), np.int64)
    n_nodes = _split(scoring, values, order, np.empty_like(order), nodes)
    ranges = np.empty((n_nodes, values.shape[1], 2))
    marks = np.empty(ranges.shape[:2], np.int64)
    tree = Tree(order, values.take(order, axis=0), nodes[:n_nodes].copy(), ranges, marks)
    _summarise(scoring.slots, tree)
    return tree


@subroutine
def _bucket(code: int, distinct: int) -> int:
    return code * BUCKETS // max(distinct, BUCKETS)


@subroutine
def _spread(scoring: Scoring, slot: Any, one: float, other: float) -> float:
    """How much telling two values apart is worth."""
    if slot.form == ANGLE:
        return 0.0
    if slot.form == LOOKED_UP:
        return slot.typical * (one != other)
    if np.isnan(one) or np.isnan(other):
        return slot.typical * (np.isnan(one) != np.isnan(other))
    total = 0.0
    for side in range(2):
        at = (other if side else one) - (one if side else other) * (slot.form == DIFFERENCE)
        drop = least_on_curve(scoring.points, scoring.drops, slot, np.int64(0), at, at)
        total = total + drop / 2 if slot.form == DIFFERENCE else abs(total - drop)
    return slot.weight * total


@subroutine
def _widest(scoring: Scoring, values: np.ndarray, cases: np.ndarray) -> tuple[int, float]:
    """The slot in which a sample of the cases differs most, and the sample's median there."""
    size = 2 * _SAMPLED_PAIRS
    step = len(cases) // size
    widest = 0
    most = -1.0
    for a in range(values.shape[1]):
        spread = 0.0
        for s in range(_SAMPLED_PAIRS):
            one = values[cases[s * step], a]
            other = values[cases[(s + _SAMPLED_PAIRS) * step], a]
            spread += _spread(scoring, scoring.slots[a], one, other)
        if spread > most:
            widest = a
            most = spread
    pivot = 0.0
    imbalance = size + 1
    for candidate in range(size):
        value = values[cases[candidate * step], widest]
        below = 0  # gaps count as greatest
        for s in range(size):
            below += values[cases[s * step], widest] <= value
        if below > 0 and abs(2 * below - size) < imbalance:
            pivot = value
            imbalance = abs(2 * below - size)
    return widest, pivot


@kernel(_nrt=False)
def _split(
    scoring: Scoring, values: np.ndarray, order: np.ndarray, spare: np.ndarray, nodes: np.ndarray
) -> int:
    """Halve the cases until every block is small. Returns the number of nodes."""
    nodes[0, 0] = 0
    nodes[0, 1] = len(values)
    count = 1
    node = 0
    while node < count:
        start = nodes[node, 0]
        stop = nodes[node, 1]
        nodes[node, 2] = -1
        if stop - start > _BLOCK:
            a, pivot = _widest(scoring, values, order[start:stop])
            middle = start
            n_above = 0
            for c in range(start, stop):
                case = order[c]
                below = values[case, a] <= pivot
                order[middle] = spare[n_above] = case
                middle += below
                n_above += not below
            for c in range(n_above):
                order[middle + c] = spare[c]
            if _LEAST_SHARE * min(middle - start, n_above) < stop - start:
                middle = (start + stop) // 2
            nodes[node, 2] = count
            nodes[count, 0] = start
            nodes[count, 1] = nodes[count + 1, 0] = middle
            nodes[count + 1, 1] = stop
            count += 2
        node += 1
    return count


@kernel(_nrt=False)
def _summarise(slots: np.ndarray, tree: Tree) -> None:
    """Fill the ranges and marks, from the leaves up."""
    ranges = tree.ranges
    for node in range(len(tree.nodes) - 1, -1, -1):
        child = tree.nodes[node, 2]
        for a in range(len(slots)):
            least = np.inf
            greatest = -np.inf
            mark = 0
            if child >= 0:
                least = min(ranges[child, a, 0], ranges[child + 1, a, 0])
                greatest = max(ranges[child, a, 1], ranges[child + 1, a, 1])
                mark = tree.marks[child, a] | tree.marks[child + 1, a]
            else:
                for c in range(tree.nodes[node, 0], tree.nodes[node, 1]):
                    value = tree.values[c, a]
                    if slots[a].form == LOOKED_UP:
                        mark |= 1 << _bucket(int(value), slots[a].distinct)
                    elif np.isnan(value):
                        mark = 1
                    else:
                        least = min(least, value)
                        greatest = max(greatest, value)
            ranges[node, a, 0] = least
            ranges[node, a, 1] = greatest
            tree.marks[node, a] = mark


class _Node(NamedTuple):
    ranges: np.ndarray
    marks: np.ndarray
    buckets: np.ndarray  # (slots, BUCKETS): the least drop in each, for the query


@subroutine
def _least_drop(scoring: Scoring, asked: Asked, term: Any, a: int, node: _Node) -> float:
    """A bound that no case of the node can beat in this slot."""
    slot = scoring.slots[a]
    mark = node.marks[a]
    least = np.inf
    if slot.form == LOOKED_UP:
        while mark:
            least = min(least, node.buckets[a, trailing_zeros(mark)])
            mark &= mark - 1
        return least
    if slot.form == ANGLE:
        return 0.0
    if mark:
        least = slot.missing
    while node.ranges[a, 0] <= node.ranges[a, 1]:
        left = node.ranges[a, 0] - term.high
        right = node.ranges[a, 1] - term.low
        if slot.form == DIFFERENCE and left <= 0 <= right:
            return 0.0
        least = min(
            least, least_on_curve(scoring.points, scoring.drops, slot, term.row, left, right)
        )
        if not term.other:
            break
        term = asked.terms[term.other]
    return least


least_distance = aggregating(_least_drop)


@subroutine
def _fill_buckets(slots: np.ndarray, asked: Asked, q: int, buckets: np.ndarray) -> None:
    for a in range(len(slots)):
        term = asked.terms[q * len(slots) + a]
        if slots[a].form == LOOKED_UP and term.weight > 0:
            for bucket in range(BUCKETS):
                buckets[a, bucket] = np.inf
            for code in range(slots[a].distinct):
                bucket = _bucket(code, slots[a].distinct)
                buckets[a, bucket] = min(buckets[a, bucket], asked.rows[term.row + code, 0])


def search(scoring: Scoring, asked: Asked, tree: Tree, wanted: Wanted, hits: np.ndarray) -> None:
    """Offer each query the cases of the blocks within its reach, nearest first."""
    buckets = np.empty((len(scoring.slots), BUCKETS))
    _descend(scoring, asked, tree, wanted, hits, buckets, np.empty(_DEPTH, int), np.empty(_DEPTH))


@of_one_signature
@kernel(_nrt=False)
def _descend(
    scoring: Scoring,
    asked: Asked,
    tree: Tree,
    wanted: Wanted,
    hits: np.ndarray,
    buckets: np.ndarray,
    pending: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for q in range(asked.n):
        _fill_buckets(scoring.slots, asked, q, buckets)
        pending[0] = 0
        bounds[0] = 0.0
        depth = 1
        while depth:
            depth -= 1
            limit = reach(scoring.combine, wanted.least_scores[q], hits[q])
            if bounds[depth] > limit:
                continue
            node = pending[depth]
            child = tree.nodes[node, 2]
            if child < 0:
                for c in range(tree.nodes[node, 0], tree.nodes[node, 1]):
                    offer(scoring, asked, wanted, hits[q], q, tree.order[c], tree.values[c])
                continue
            for side in range(2):
                summary = _Node(tree.ranges[child + side], tree.marks[child + side], buckets)
                bounds[depth + side] = least_distance(scoring, asked, q, summary, limit)
            left = bounds[depth]
            right = bounds[depth + 1]
            pending[depth] = child + (left <= right)
            pending[depth + 1] = child + (left > right)
            bounds[depth] = max(left, right)
            bounds[depth + 1] = min(left, right)
            depth += 2
        sort(hits[q])
