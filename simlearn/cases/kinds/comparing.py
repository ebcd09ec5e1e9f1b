"""Compiled comparisons of sets and of vectors."""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine

WEIGHT_BITS = 16
HEAVIEST = -1  # in place of a power: of the shared items, only the heaviest counts
_SLOTS_FOR_AN_ITEM = 8  # so that most items of the cases find an empty slot at once


class Runs(NamedTuple):
    """Sets, each a sorted run of `items`."""

    starts: np.ndarray
    sizes: np.ndarray
    items: np.ndarray  # uint64 hashes


@kernel
def sort_runs(starts: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Sort each run and drop its repeats, in place. `starts` moves along."""
    start = kept = 0
    for run in range(1, len(starts)):
        items[start : starts[run]].sort()
        for at in range(start, starts[run]):
            if at == start or items[at] != items[kept - 1]:
                items[kept] = items[at]
                kept += 1
        start = starts[run]
        starts[run] = kept
    return items[:kept]


@subroutine
def _weight(item: np.uint64, power: int) -> np.int64 | int:
    """The weight in an item's top bits, to the `power` 0, 1 or 2; as it is for `HEAVIEST`."""
    weight = np.int64(item >> np.uint64(64 - WEIGHT_BITS))
    return (weight if power != 0 else 1) * (weight if power > 1 else 1)


@subroutine
def with_shared(so_far: float, weight: float, power: int) -> float:
    return max(so_far, weight) if power == HEAVIEST else so_far + weight


@kernel
def fingerprints(runs: Runs) -> np.ndarray:
    """A number for each set, which another has only if it is equal."""
    sums = np.zeros(len(runs.starts), np.uint64)
    for run in range(len(sums)):
        sums[run] = runs.items[runs.starts[run] : runs.starts[run] + runs.sizes[run]].sum()
    return sums


@kernel
def total_weights(runs: Runs, power: int) -> np.ndarray:
    totals = np.zeros(len(runs.starts))
    for run in range(len(totals)):
        total = 0
        for at in range(np.uint64(runs.starts[run]), np.uint64(runs.starts[run] + runs.sizes[run])):
            total += _weight(runs.items[at], power)
        totals[run] = total
    return totals


@kernel
def shared_in_pairs(queries: Runs, cases: Runs, power: int) -> np.ndarray:
    """The weight of the items that each query shares with the case beside it."""
    shared = np.empty(len(queries.starts))
    for pair in range(len(shared)):
        q = queries.starts[pair]
        c = cases.starts[pair]
        q_stop = q + queries.sizes[pair]
        c_stop = c + cases.sizes[pair]
        total = 0
        while q < q_stop and c < c_stop:
            one = queries.items[np.uint64(q)]
            other = cases.items[np.uint64(c)]
            total = with_shared(total, (one == other) * _weight(one, power), power)
            q += one <= other
            c += other <= one
        shared[pair] = total
    return shared


@kernel
def shared_in_all(queries: Runs, cases: Runs, power: int) -> np.ndarray:
    """The weight that each query shares with each case, by a hash table of the queries' items."""
    n_items = queries.sizes.sum()
    n_slots = 1
    while n_slots < _SLOTS_FOR_AN_ITEM * n_items:
        n_slots *= 2
    mask = np.uint64(n_slots - 1)
    newest = np.zeros(n_slots, np.uint32)
    items = np.empty(n_items + 1, np.uint64)
    owners = np.empty(n_items + 1, np.uint32)
    older = np.empty(n_items + 1, np.uint32)
    entry = 0  # which ends a slot's chain
    for q in range(len(queries.starts)):
        for item in queries.items[queries.starts[q] : queries.starts[q] + queries.sizes[q]]:
            entry += 1
            items[entry] = item
            owners[entry] = q
            older[entry] = newest[item & mask]
            newest[item & mask] = entry
    shared = np.zeros((len(queries.starts), len(cases.starts)))
    for c in range(len(cases.starts)):
        for at in range(np.uint64(cases.starts[c]), np.uint64(cases.starts[c] + cases.sizes[c])):
            item = cases.items[at]
            found = newest[item & mask]
            while found:
                weight = (items[found] == item) * _weight(item, power)
                shared[owners[found], c] = with_shared(shared[owners[found], c], weight, power)
                found = older[found]
    return shared


@kernel(fastmath={"reassoc", "contract"}, _nrt=False)
def squared_distance(one: np.ndarray, other: np.ndarray) -> float:
    """Compiled on its own, so that every caller gets the same digits."""
    total = other.dtype.type(0)
    for d in range(len(other)):
        gap = one[d] - other[d]
        total += gap * gap
    return total


@kernel
def squared_distances(
    queries: np.ndarray, query_rows: np.ndarray, cases: np.ndarray, case_rows: np.ndarray
) -> np.ndarray:
    """The squared Euclidean distance, which is exactly 0 for equal vectors.

    `query_rows` has a row of queries for each case, or one row for all. The result has a column
    for each case, which is read once however many queries it meets. Row −1 is a gap.
    """
    distances = np.zeros((query_rows.shape[1], len(case_rows)))
    for c in range(len(case_rows)):
        for q in range(query_rows.shape[1]):
            one = query_rows[min(c, len(query_rows) - 1), q]
            other = case_rows[c]
            if one >= 0 and other >= 0:
                distances[q, c] = squared_distance(queries[one], cases[other])
    return distances
