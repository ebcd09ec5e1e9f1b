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
    prefetch,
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
_SLOTS_THAT_BLUR = 80  # the widths of so many coarse bins add up to more than the cases differ
_CACHED_BYTES = 2**19  # about what the processor's second cache keeps of the bins
_QUERIES_TOGETHER = 8  # which share each reading of bins that it does not keep
_ROWS_AT_ONCE = 16 * _PACKED
_PICKED_AT_ONCE = 32
_FLOATS_IN_A_CACHE_LINE = 8
_STAGES = 3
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
    tells_apart = _SLOTS_THAT_TELL_APART <= n_given < _SLOTS_THAT_BLUR
    return bool(is_tight and tells_apart and REGISTER_BITS >= 16 * WIDE)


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
    """Rows in which every case is scored. For a few cases, bins are not worth building."""
    return Rows(slots.values, NO_BINS, _NO_PLACES)


def search(scoring: Scoring, asked: Asked, rows: Rows, wanted: Wanted, hits: np.ndarray) -> None:
    """As `blocks.search`, with the same result."""
    together = min(asked.n, _QUERIES_TOGETHER) if rows.places.nbytes > _CACHED_BYTES else 1
    n_rows = -(-len(rows.values) // _ROW)
    for_each = len(rows.bins.ranges) + n_rows * (_ROW + WIDE) + WIDE
    room = np.empty((WIDE + _ROWS_AT_ONCE * _ROW + together * for_each, 1), np.uint16)
    shares = np.empty((together, len(rows.bins.runs)), np.uint16)
    picked = np.empty(_PICKED_AT_ONCE + _ROW, np.int64)
    _scan(scoring, asked, rows, wanted, hits, room, shares, np.empty(WIDE), picked)


class _Work(NamedTuple):
    """One query's part of the room. Each is a matrix of one column."""

    table: np.ndarray
    bounds: np.ndarray  # of each case
    least: np.ndarray  # the least bound in each lane of each row, and then of all rows


@subroutine
def _work_of(rows: Rows, n_rows: int, room: np.ndarray, member: int) -> _Work:
    n_bins = len(rows.bins.ranges)
    table = room[member * (n_bins + n_rows * (_ROW + WIDE) + WIDE) :]
    return _Work(table, table[n_bins:], table[n_bins + n_rows * _ROW :])


@subroutine
def _losses_of_row(source: tuple[np.ndarray, np.ndarray], row: int, slot: int) -> Any:
    table, places = source
    packed = load(places[np.uint64(row // _PACKED)], slot, _ROW)
    return look_up(load(table, slot, WIDE), packed >> _BITS * (row % _PACKED))


bound = bounding(_losses_of_row, _ROW)


@subroutine
def _fill_bounds(
    scoring: Scoring, rows: Rows, shares: np.ndarray, first: int, work: _Work, spare: np.ndarray
) -> None:
    """For some rows from the `first` on."""
    n_cases = len(rows.values) - first * _ROW
    n_rows = min(-(-n_cases // _ROW), _ROWS_AT_ONCE)
    bounds = work.bounds[first * _ROW :]
    source = work.table, rows.places[first // _PACKED :]
    bound(scoring, rows.bins.runs, shares, source, n_rows, bounds, spare)
    for case in range(n_cases if len(rows.places) else 0, n_rows * _ROW):
        bounds[case, 0] = 0 if case < n_cases else NEVER
    for row in range(n_rows):
        least = load(bounds, row * _PARTS, WIDE)
        for part in range(1, _PARTS):
            least = lesser(least, load(bounds, row * _PARTS + part, WIDE))
        store(work.least, first + row, least)


@subroutine
def _promising(least: np.ndarray, n_rows: int, k: int) -> int:
    """A limit that about `k` cases are below: the k-th of the lanes' lowest bounds."""
    lowest = full(np.uint16(NEVER - 1), WIDE)
    for row in range(n_rows):
        lowest = lesser(lowest, load(least, row, WIDE))
    store(least, n_rows, lowest)
    limit = NEVER - 1
    for candidate in least[n_rows * WIDE : (n_rows + 1) * WIDE, 0]:
        within = at_most(lowest, full(candidate, WIDE))
        for _ in range(1, min(k, WIDE)):
            within &= within - 1
        if within and candidate < limit:
            limit = candidate
    return limit + 1


@subroutine
def _pick(
    work: _Work, row: int, n_rows: int, least: int, limit: int, picked: np.ndarray
) -> tuple[int, int]:
    """List cases whose bound is from `least` to below `limit`. Returns the next row and a count."""
    low = full(np.uint16(least), WIDE)
    high = full(np.uint16(limit), WIDE)
    count = 0
    while row < n_rows and count < _PICKED_AT_ONCE:
        if at_most(high, load(work.least, row, WIDE)) != 2**WIDE - 1:
            for part in range(row * _PARTS, (row + 1) * _PARTS):
                own = load(work.bounds, part, WIDE)
                lanes = at_most(low, own) & ~at_most(high, own)
                while lanes:
                    picked[count] = part * WIDE + trailing_zeros(lanes)
                    count += 1
                    lanes &= lanes - 1
        row += 1
    return row, count


@of_one_signature
@kernel(_nrt=False)
def _scan(
    scoring: Scoring,
    asked: Asked,
    rows: Rows,
    wanted: Wanted,
    hits: np.ndarray,
    room: np.ndarray,
    shares: np.ndarray,
    drops: np.ndarray,
    picked: np.ndarray,
) -> None:
    n_rows = -(-len(rows.values) // _ROW)
    spare = room[-np.int64(room.ctypes.data) % 64 // 2 :]  # starts on a cache line
    room = spare[_ROWS_AT_ONCE * _ROW :]
    for first in range(0, asked.n, len(shares)):
        members = range(min(len(shares), asked.n - first))
        for member in members:
            picked[0] = first + member
            table = _work_of(rows, n_rows, room, member).table
            fill_losses(scoring, asked, rows.bins, picked[:1], table, shares[member], drops)
        for row in range(0, n_rows, _ROWS_AT_ONCE):
            for member in members:
                work = _work_of(rows, n_rows, room, member)
                _fill_bounds(scoring, rows, shares[member], row, work, spare)
        for member in members:
            work = _work_of(rows, n_rows, room, member)
            q = first + member
            own = hits[q]
            least_score = wanted.least_scores[q]
            # The cases with the lowest bounds come first, as they put most others out of reach.
            floor = 0
            ceiling = _promising(work.least, n_rows, len(own))
            limit = np.int64(out_of_reach(scoring.combine, least_score, own))
            for stage in range(1, _STAGES + 1):
                row = 0
                # Once the hits are perfect, every further case loses by coming later.
                while row < n_rows and floor < limit and not is_perfect(scoring, own):
                    row, count = _pick(work, row, n_rows, floor, min(ceiling, limit), picked)
                    for case in picked[:count]:
                        for slot in range(0, rows.values.shape[1], _FLOATS_IN_A_CACHE_LINE):
                            prefetch(rows.values[case], slot)
                    for case in picked[:count]:
                        if work.bounds[case, 0] < limit:
                            offer(scoring, asked, wanted, own, q, case, rows.values[case])
                            limit = np.int64(out_of_reach(scoring.combine, least_score, own))
                floor = ceiling
                ceiling = (ceiling + max(ceiling, limit)) // 2 if stage < _STAGES - 1 else NEVER
            sort(own)
