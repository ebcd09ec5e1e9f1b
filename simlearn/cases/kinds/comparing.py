"""Compiled comparisons of sets and of vectors."""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel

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
        start, starts[run] = starts[run], kept
    return items[:kept]


@kernel
def shared_in_pairs(queries: Runs, cases: Runs) -> np.ndarray:
    """How many items each query shares with the case beside it."""
    shared = np.empty(len(queries.starts), np.int32)
    for pair in range(len(shared)):
        q, c, count = queries.starts[pair], cases.starts[pair], 0
        q_stop, c_stop = q + queries.sizes[pair], c + cases.sizes[pair]
        while q < q_stop and c < c_stop:
            one, other = queries.items[np.uint64(q)], cases.items[np.uint64(c)]
            count += one == other
            q += one <= other
            c += other <= one
        shared[pair] = count
    return shared


@kernel
def shared_in_all(queries: Runs, cases: Runs) -> np.ndarray:
    """How many items each query shares with each case, by a hash table of the queries' items."""
    n_items, n_slots = queries.sizes.sum(), 1
    while n_slots < _SLOTS_FOR_AN_ITEM * n_items:
        n_slots *= 2
    mask, newest = np.uint64(n_slots - 1), np.zeros(n_slots, np.uint32)
    items, owners = np.empty(n_items + 1, np.uint64), np.empty(n_items + 1, np.uint32)
    older, entry = np.empty(n_items + 1, np.uint32), 0  # entry 0 ends a slot's chain
    for q in range(len(queries.starts)):
        for item in queries.items[queries.starts[q] : queries.starts[q] + queries.sizes[q]]:
            entry += 1
            items[entry], owners[entry], older[entry] = item, q, newest[item & mask]
            newest[item & mask] = entry
    shared = np.zeros((len(queries.starts), len(cases.starts)), np.int32)
    for c in range(len(cases.starts)):
        for at in range(np.uint64(cases.starts[c]), np.uint64(cases.starts[c] + cases.sizes[c])):
            item = cases.items[at]
            found = newest[item & mask]
            while found:
                shared[owners[found], c] += items[found] == item
                found = older[found]
    return shared


@kernel(fastmath={"reassoc", "contract"})
def cosine_distances(
    queries: np.ndarray, query_rows: np.ndarray, cases: np.ndarray, case_rows: np.ndarray
) -> np.ndarray:
    """Half the squared distance of unit vectors: 1 − cosine, and exactly 0 for equal ones.

    `query_rows` has a row of queries for each case, or one row for all. The result has a column
    for each case, which is read once however many queries it meets. Row −1 is a gap.
    """
    distances = np.zeros((query_rows.shape[1], len(case_rows)))
    for c in range(len(case_rows)):
        for q in range(query_rows.shape[1]):
            one, other = query_rows[min(c, len(query_rows) - 1), q], case_rows[c]
            if one >= 0 and other >= 0:
                total = np.float32(0)
                for d in range(cases.shape[1]):
                    gap = queries[np.uint64(one), d] - cases[np.uint64(other), d]
                    total += gap * gap
                distances[q, c] = 0.5 * total
    return distances
