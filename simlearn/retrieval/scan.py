"""Exact retrieval for one query at a time, with a case in each SIMD lane.

A slot has no more bins than there are lanes, so its losses fit a register, and one shuffle looks up
a whole row of cases. Only the few cases whose bound is within reach are scored exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, of_one_signature, subroutine
from simlearn.base.lanes import (
    REGISTER_BITS,
    WIDE,
    aligned_zeros,
    at_most,
    full,
    load,
    look_up,
    store,
)
from simlearn.retrieval.aggregation import lesser
from simlearn.retrieval.bins import (
    NEVER,
    NO_BINS,
    Bins,
    binned,
    bounding,
    fill_losses,
    out_of_reach,
)
from simlearn.retrieval.heap import Wanted, is_perfect, offer, sort
from simlearn.retrieval.records import ANGLE, Asked, Scoring
from simlearn.retrieval.slots import Slots

_ROW = 4 * REGISTER_BITS // 16  # cases; several registers share the cost of the loop
_PARTS = _ROW // WIDE
_BITS = 5  # of a bin's number
_PACKED = 3  # rows whose bins share 16 bits, as reading them takes most of the time
_SLOTS_THAT_TELL_APART = 4
_NO_PLACES = np.empty((0, 0, _ROW), np.uint16)
_ANY_ANGLE = np.array([[0.0, 3.0]])  # one minus a cosine, with room for rounding errors


class Rows(NamedTuple):
    """The cases, in rows."""

    values: np.ndarray  # (cases, slots)
    bins: Bins
    places: np.ndarray  # (packed rows, slots, lanes) uint16: each case's among the slot's bins


def outruns_the_sweep(scoring: Scoring, n_given: float) -> bool:
    """For many queries: if a table fits one register, and its few bins tell the cases apart."""
    slots = scoring.slots
    is_tight = ANGLE not in slots["form"] and (slots["distinct"] <= WIDE).all()
    return bool(is_tight and n_given >= _SLOTS_THAT_TELL_APART and REGISTER_BITS >= 16 * WIDE)


def rows_of(slots: Slots) -> Rows:
    bins, of_case = binned(slots.scoring, slots.columns, WIDE, WIDE, _ANY_ANGLE)
    n_packed = -(-len(slots.values) // (_PACKED * _ROW))
    places = aligned_zeros((n_packed, len(of_case), _ROW), np.uint16)
    padded = np.zeros((n_packed, _PACKED, _ROW), np.uint16)
    shifts = _BITS * np.arange(_PACKED, dtype=np.uint16)[:, None]
    for slot, own in enumerate(of_case):
        padded.reshape(-1)[: len(own)] = own
        places[:, slot] = np.bitwise_or.reduce(padded << shifts, axis=1)
    return Rows(slots.values, bins, places)


def unbinned(slots: Slots) -> Rows:
    """Rows in which every case is scored. For a few queries or cases, bins are not worth it."""
    return Rows(slots.values, NO_BINS, _NO_PLACES)


def search(scoring: Scoring, asked: Asked, rows: Rows, wanted: Wanted, hits: np.ndarray) -> None:
    """As `blocks.search`, with the same result."""
    room = np.empty((WIDE + len(rows.bins.ranges) + 2 * (len(rows.values) + _ROW), 1), np.uint16)
    shares = np.empty(len(rows.bins.runs), np.uint16)
    _scan(scoring, asked, rows, wanted, hits, np.arange(asked.n), shares, np.empty(WIDE), room)


@subroutine
def _losses_of_row(source: tuple[np.ndarray, np.ndarray], row: int, slot: int) -> Any:
    table, places = source
    packed = load(places[np.uint64(row // _PACKED)], slot, _ROW)
    return look_up(load(table, slot, WIDE), packed >> _BITS * (row % _PACKED))


bound = bounding(_losses_of_row, _ROW)


@subroutine
def _promising(bounds: np.ndarray, n_rows: int, k: int, least: np.ndarray) -> np.uint16:
    """A limit that about `k` cases are below. Fills `least` with each row's, over its parts."""
    lowest = full(np.uint16(NEVER - 1), WIDE)
    for row in range(n_rows):
        own = load(bounds, row * _PARTS, WIDE)
        for part in range(1, _PARTS):
            own = lesser(own, load(bounds, row * _PARTS + part, WIDE))
        store(least, row, own)
        lowest = lesser(lowest, own)
    store(least, n_rows, lowest)
    limit = np.int64(NEVER - 1)
    for lane in range(WIDE):  # the k-th of the lanes' lowest
        candidate = least[n_rows * WIDE + lane, 0]
        within = at_most(lowest, full(candidate, WIDE))
        for _ in range(1, min(k, WIDE)):
            within &= within - 1
        if within and candidate < limit:
            limit = np.int64(candidate)
    return np.uint16(limit + 1)


@of_one_signature
@kernel(_nrt=False)
def _scan(
    scoring: Scoring,
    asked: Asked,
    rows: Rows,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    shares: np.ndarray,
    drops: np.ndarray,
    room: np.ndarray,
) -> None:
    n_rows = -(-len(rows.values) // _ROW)
    table = room[-np.int64(room.ctypes.data) % 64 // 2 :]  # starts on a cache line
    bounds = table[len(rows.bins.ranges) :]
    spare = bounds[n_rows * _ROW :]
    for q in queries:
        fill_losses(scoring, asked, rows.bins, queries[q : q + 1], table, shares, drops)
        bound(scoring, rows.bins.runs, shares, (table, rows.places), n_rows, bounds, spare)
        for case in range(len(rows.values) if len(rows.places) else 0, n_rows * _ROW):
            bounds[case, 0] = 0 if case < len(rows.values) else NEVER
        # At first nothing is out of reach, so about k promising cases are scored beforehand.
        low = full(np.uint16(0), WIDE)
        ceiling = full(_promising(bounds, n_rows, hits.shape[1], spare), WIDE)
        for _ in range(2):
            high = ceiling
            for row in range(n_rows):
                if at_most(high, load(spare, row, WIDE)) == 2**WIDE - 1:
                    continue
                if is_perfect(scoring, hits[q]):  # and every case from here on comes later
                    break
                limit = out_of_reach(scoring.combine, wanted.least_score, hits[q])
                high = lesser(high, full(limit, WIDE))
                for part in range(row * _PARTS, (row + 1) * _PARTS):
                    own = load(bounds, part, WIDE)
                    lanes = at_most(low, own) & ~at_most(high, own)
                    while lanes:
                        case = part * WIDE + trailing_zeros(lanes)
                        offer(scoring, asked, wanted, hits[q], q, case, rows.values[case])
                        lanes &= lanes - 1
            low = ceiling
            ceiling = full(np.uint16(NEVER), WIDE)
        sort(hits[q])
