"""Exact retrieval for one query at a time, with a case in each SIMD lane.

A slot has no more bins than there are lanes, so its losses fit a register, and one shuffle looks up
a whole row of cases. Only the few cases whose bound is within reach are scored exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    REGISTER_BITS,
    WIDE,
    aligned_zeros,
    at_most,
    full,
    if_less,
    load,
    look_up,
    store,
)
from simlearn.retrieval.bins import NEVER, Bins, binned, bounding, fill_losses, out_of_reach
from simlearn.retrieval.heap import Wanted, offer, sort
from simlearn.retrieval.records import ANGLE, Asked, Scoring

_ROW = 4 * REGISTER_BITS // 16  # cases; several registers share the cost of the loop
_ANY_ANGLE = np.array([[0.0, 3.0]])  # one minus a cosine, with room for rounding errors


class Rows(NamedTuple):
    """The cases, in rows."""

    values: np.ndarray  # (cases, slots)
    bins: Bins
    places: np.ndarray  # (rows, slots, lanes) uint8: each case's among the slot's bins


def outruns_the_sweep(scoring: Scoring) -> bool:
    """Even for many queries: if a table fits one register, and no looked-up values share a bin."""
    slots = scoring.slots
    is_tight = ANGLE not in slots["form"] and (slots["distinct"] <= WIDE).all()
    return bool(is_tight and REGISTER_BITS >= 16 * WIDE)


def rows_of(scoring: Scoring, values: np.ndarray) -> Rows:
    bins, of_case = binned(scoring, values, WIDE, WIDE, _ANY_ANGLE)
    padded = np.pad(of_case.astype(np.uint8), ((0, 0), (0, -len(values) % _ROW)))
    by_slot = padded.reshape(len(padded), -1, _ROW)
    places = aligned_zeros((by_slot.shape[1], len(padded), _ROW), np.uint8)
    places[:] = by_slot.transpose(1, 0, 2)
    return Rows(values, bins, places)


def search(scoring: Scoring, asked: Asked, rows: Rows, wanted: Wanted, hits: np.ndarray) -> None:
    """As `blocks.search`, with the same result."""
    bins = rows.bins
    table = np.empty((len(bins.ranges), WIDE), np.uint16)
    shares = np.empty(len(bins.runs), np.uint16)
    drops = np.empty(WIDE)
    work = np.empty((2 * len(rows.places) * _ROW // WIDE + len(scoring.slots) + 1, WIDE), np.uint16)
    for first in range(0, asked.n, WIDE):
        queries = np.arange(first, min(first + WIDE, asked.n))
        fill_losses(scoring, asked, bins, queries, table, shares, drops)
        _scan(scoring, asked, rows, wanted, hits, queries, table, shares, work)


@subroutine
def _losses_of_row(source: tuple[np.ndarray, np.ndarray], row: int, slot: int) -> Any:
    losses, places = source
    return look_up(load(losses, slot, WIDE), load(places[row], slot, _ROW))


bound = bounding(_losses_of_row, _ROW)


@subroutine
def _promising(bounds: np.ndarray, k: int, least: np.ndarray) -> np.uint16:
    """A limit that about `k` cases are below: it is past the k-th of the lanes' `least` bounds."""
    lowest = full(np.uint16(NEVER - 1), WIDE)
    for row in range(len(bounds)):
        lowest = if_less(load(bounds, row, WIDE), lowest, load(bounds, row, WIDE), lowest)
    store(least, 0, lowest)
    limit = NEVER - 1
    for lane in range(WIDE):
        within = at_most(lowest, full(least[0, lane], WIDE))
        for _ in range(1, min(k, WIDE)):
            within &= within - 1
        if within and least[0, lane] < limit:
            limit = np.int64(least[0, lane])
    return np.uint16(limit + 1)


@kernel(_nrt=False)
def _scan(
    scoring: Scoring,
    asked: Asked,
    rows: Rows,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    table: np.ndarray,
    shares: np.ndarray,
    work: np.ndarray,
) -> None:
    n_rows = len(rows.places) * _ROW // WIDE  # of bounds
    starts = rows.bins.starts
    bounds = work[:n_rows]
    partial = work[n_rows:]
    losses = work[2 * n_rows :]
    for number in range(len(queries)):
        q = queries[number]
        for a in range(len(scoring.slots)):
            for b in range(starts[a], starts[a + 1]):
                losses[a, b - starts[a]] = table[b, number]
        source = losses, rows.places
        bound(scoring, rows.bins.runs, shares, source, len(rows.places), bounds, partial)
        for case in range(len(rows.values), n_rows * WIDE):
            bounds[case // WIDE, case % WIDE] = NEVER
        # At first nothing is out of reach, so about k promising cases are scored beforehand.
        low = full(np.uint16(0), WIDE)
        ceiling = full(_promising(bounds, hits.shape[1], losses), WIDE)
        for _ in range(2):
            limit = full(out_of_reach(scoring.combine, wanted.least_score, hits[q]), WIDE)
            for row in range(n_rows):
                own = load(bounds, row, WIDE)
                high = if_less(limit, ceiling, limit, ceiling)
                lanes = at_most(low, own) & ~at_most(high, own)
                while lanes:
                    case = row * WIDE + trailing_zeros(lanes)
                    offer(scoring, asked, wanted, hits[q], q, case, rows.values[case])
                    limit = full(out_of_reach(scoring.combine, wanted.least_score, hits[q]), WIDE)
                    lanes &= lanes - 1
            low = ceiling
            ceiling = full(np.uint16(NEVER), WIDE)
        sort(hits[q])
