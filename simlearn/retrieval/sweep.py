"""Exact retrieval where too many attributes matter for a tree to rule blocks of cases out.

Each slot's values are put in bins. For a tile of queries, one in each SIMD lane, a table holds the
least loss in every bin, so a case's lower bounds for the whole tile cost one vector operation for
each slot. Only the few cases whose bound is within reach are scored exactly. Bounds are whole
numbers of 16 bits, rounded down, which halves the memory that a sweep reads.

The bins of an angle are levels of the cosine. They depend on the query, so they are found during
the sweep, and only for the cases that the other slots leave in reach.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import WIDE, aligned_zeros, at_most, full, if_less, load, share_of, store
from simlearn.cases.kinds.interpolation import place_on_curve
from simlearn.retrieval import angles
from simlearn.retrieval.aggregation import between, loss, within
from simlearn.retrieval.angles import CASES_TOGETHER, LEVELS, find_levels
from simlearn.retrieval.heap import Wanted, offer, reach, sort
from simlearn.retrieval.records import ANGLE, LOOKED_UP, Asked, Scoring
from simlearn.retrieval.scoring import least_on_curve

_CASES_AT_ONCE = 4096
_ONE = 2**16 - 2  # as a bound, so that a limit can lie above it
_RUN = 32  # slots that are summed on a scale of their own, so that many lose no precision
_RUNS = np.dtype([("start", "i4"), ("stop", "i4"), ("group", "i4")])
_LOW, _HIGH = range(2)


class Bins(NamedTuple):
    """A looked-up slot has a bin for each distinct value; a curve's gaps have the last."""

    values: np.ndarray  # (cases, slots)
    of_case: np.ndarray  # (cases, slots) uint32, into the table
    starts: np.ndarray  # (slots + 1,) into `ranges`
    ranges: np.ndarray  # (bins, 2): least and greatest value
    runs: np.ndarray  # _RUNS
    angle: int  # the slot that is one, or −1
    coarse: np.ndarray  # its vectors


def bins_of(scoring: Scoring, values: np.ndarray) -> Bins:
    """Narrower bins give tighter bounds, and cost more for each query."""
    count = int(np.clip(0.4 * np.sqrt(values.size), 8, 256))
    of_case = np.empty(values.shape, np.uint32)
    starts = [0]
    ranges = []
    angle = -1
    for a, column in enumerate(np.ascontiguousarray(values.T)):
        if scoring.slots[a]["form"] == LOOKED_UP:
            of_case[:, a] = starts[-1] + column
            ranges.append(np.zeros((scoring.slots[a]["distinct"], 2)))
        elif scoring.slots[a]["form"] == ANGLE:
            angle = a
            ranges.append(np.vstack([angles.level_ranges(scoring.vectors.shape[1]), [0, 0]]))
        else:
            own = _busy_ranges(column, count)
            found, _ = place_on_curve(own[:, 0].copy(), column)
            of_case[:, a] = starts[-1] + np.where(np.isnan(column), len(own), found)
            ranges.append(np.vstack([own, [0, 0]]))
        starts.append(starts[-1] + len(ranges[-1]))
    if angle >= 0:  # after the bins, the table has a row for each case that is being swept
        of_case[:, angle] = starts[-1] + np.arange(len(values)) % _CASES_AT_ONCE
    runs = [
        (start, min(start + _RUN, group["stop"]), number)
        for number, group in enumerate(scoring.groups)
        for start in range(group["start"], group["stop"], _RUN)
    ]
    coarse = angles.coarse(scoring.vectors)
    return Bins(
        values, of_case, np.array(starts), np.vstack(ranges), np.array(runs, _RUNS), angle, coarse
    )


def _busy_ranges(column: np.ndarray, count: int) -> np.ndarray:
    """The least and the greatest value in each of about `count` equally full bins."""
    known = np.nan_to_num(np.sort(column)[: max(np.count_nonzero(column == column), 1)])
    # Each quantile gets a bin to itself too, as a value that many cases share should.
    firsts = np.searchsorted(known, known[:: -(-len(known) // count)])
    after = np.searchsorted(known, known[firsts], side="right")
    firsts = np.union1d(firsts, after[(after - firsts > 1) & (after < len(known))])
    lasts = np.append(firsts[1:], len(known)) - 1
    return np.column_stack([known[firsts], known[lasts]])


class _Work(NamedTuple):
    table: np.ndarray  # (bins, lanes)
    shares: np.ndarray  # (runs,): what 1 stands for in each run, in 2**-16
    bounds: np.ndarray  # (cases at once, lanes)
    partial: np.ndarray  # the same, for a group that has several runs
    least: np.ndarray  # (2 k, lanes)
    limits: np.ndarray  # (2, lanes)
    picked: np.ndarray  # (lanes, cases at once)
    counts: np.ndarray  # (lanes,)


def search(scoring: Scoring, asked: Asked, bins: Bins, wanted: Wanted, hits: np.ndarray) -> None:
    """As `blocks.search`, with the same result."""
    work = _work(bins, k=hits.shape[1])
    order = _tile_order(scoring, asked, bins)
    for tile in range(0, asked.n, WIDE):
        queries = order[tile : tile + WIDE]
        _fill_table(scoring, asked, bins, queries, work)
        if bins.angle < 0:
            _sweep(scoring, asked, bins, wanted, hits, queries, work, 0, len(bins.values))
            continue
        terms = asked.terms[queries * len(scoring.slots) + bins.angle]
        vectors = angles.tiles(asked.vectors[terms["vector"]])[0]
        for first in range(0, len(bins.values), _CASES_AT_ONCE):
            stop = min(first + _CASES_AT_ONCE, len(bins.values))
            _bound_angles(scoring, bins, wanted, hits, queries, work, vectors, terms, first, stop)
            _sweep(scoring, asked, bins, wanted, hits, queries, work, first, stop)


def _work(bins: Bins, k: int) -> _Work:
    def lanes(rows: int) -> np.ndarray:
        return aligned_zeros((rows, WIDE), np.uint16)

    return _Work(
        table=lanes(len(bins.ranges) + _CASES_AT_ONCE * (bins.angle >= 0)),
        shares=np.empty(len(bins.runs), np.uint16),
        bounds=lanes(_CASES_AT_ONCE),
        partial=lanes(_CASES_AT_ONCE),
        least=lanes(min(2 * k, _CASES_AT_ONCE)),
        limits=lanes(2),
        picked=np.empty((WIDE, _CASES_AT_ONCE), np.uint32),
        counts=np.empty(WIDE, np.uint32),
    )


def _tile_order(scoring: Scoring, asked: Asked, bins: Bins) -> np.ndarray:
    """Like queries share a tile, so that they have the same cases in reach."""
    if bins.angle < 0:
        return np.arange(asked.n)
    terms = asked.terms[: asked.n * len(scoring.slots)].reshape(asked.n, -1)
    weights = np.where(scoring.slots["form"] == ANGLE, -1, scoring.slots["weight"])
    heaviest = terms[:, weights.argmax()]
    return np.lexsort((heaviest["low"], heaviest["row"]))


@subroutine
def _fill_curve(
    scoring: Scoring, slot: Any, option: Any, ranges: np.ndarray, drops: np.ndarray
) -> None:
    """Lower `drops` to the least that one option gives each bin, walking along the curve."""
    points = scoring.points
    curve = scoring.drops
    gene = slot.start - 1
    point = 0.0
    end = points[slot.start]
    height = curve[slot.start + option.row]
    slope = 0.0
    for b in range(len(ranges)):
        left = ranges[b, 0] - option.high
        right = ranges[b, 1] - option.low
        while left >= end and gene + 1 < slot.stop:
            gene += 1
            point = points[gene]
            height = curve[gene + option.row]
            end = points[gene + 1] if gene + 1 < slot.stop else np.inf
            slope = (curve[gene + 1 + option.row] - height) / (end - point)
        if right > end or np.isinf(slope):
            drop = least_on_curve(points, curve, slot, option.row, left, right)
        else:
            drop = height + ((left if slope > 0 else right) - point) * slope if slope else height
        drops[b] = min(drops[b], drop)


@subroutine
def _fill_drops(
    scoring: Scoring, asked: Asked, slot: Any, term: Any, ranges: np.ndarray, drops: np.ndarray
) -> None:
    """Fill `drops` with one that no value in the bin can beat."""
    if slot.form == LOOKED_UP:
        for b in range(len(ranges)):
            drops[b] = asked.rows[np.uint64(term.row + b), 0]
        return
    # Levels are found for one vector, so a choice among several has no bound.
    start = 0.0 if slot.form == ANGLE and term.other else 1.0
    for b in range(len(ranges) - 1):
        drops[b] = start
    drops[len(ranges) - 1] = slot.missing
    while True:
        _fill_curve(scoring, slot, term, ranges[:-1], drops)
        if not term.other:
            return
        term = asked.terms[term.other]


@subroutine
def _most_lost(asked: Asked, n_slots: int, queries: np.ndarray, run: Any) -> float:
    most = 0.0
    for q in queries:
        total = 0.0
        for a in range(run.start, run.stop):
            total += asked.terms[q * n_slots + a].weight
        most = max(most, total)
    return most


def _fill_table(
    scoring: Scoring, asked: Asked, bins: Bins, queries: np.ndarray, work: _Work
) -> None:
    drops = np.empty(len(bins.ranges))
    _fill_losses(scoring, asked, bins, queries, work.table, work.shares, drops)


@kernel(_nrt=False)
def _fill_losses(
    scoring: Scoring,
    asked: Asked,
    bins: Bins,
    queries: np.ndarray,
    table: np.ndarray,
    shares: np.ndarray,
    drops: np.ndarray,
) -> None:
    n_slots = len(scoring.slots)
    for r in range(len(bins.runs)):
        run = bins.runs[r]
        takes_best = scoring.groups[run.group].takes_best
        most = 1.0 if takes_best else _most_lost(asked, n_slots, queries, run)
        shares[r] = min(most * 2**16, 2**16 - 1)
        scale = _ONE / most if shares[r] else 0.0
        for a in range(run.start, run.stop):
            first = bins.starts[a]
            ranges = bins.ranges[first : bins.starts[a + 1]]
            rows = table[first : bins.starts[a + 1]]
            for lane in range(len(queries)):
                term = asked.terms[queries[lane] * n_slots + a]
                weight = scale * term.weight
                cap = scale * term.neutral if takes_best else weight
                if term.weight > 0:
                    _fill_drops(scoring, asked, scoring.slots[a], term, ranges, drops)
                    for b in range(len(rows)):
                        rows[b, lane] = np.int32(min(loss(scoring.combine, weight, drops[b]), cap))
                else:
                    for b in range(len(rows)):
                        rows[b, lane] = np.int32(cap)


@kernel(_nrt=False)
def _bound(
    groups: np.ndarray, combine: int, runs: np.ndarray, of_case: np.ndarray, work: _Work
) -> None:
    """Fill `work.bounds` for these cases."""
    table = work.table
    for r in range(len(runs)):
        group = groups[runs[r].group]
        start = np.uint64(runs[r].start)
        stop = np.uint64(runs[r].stop)
        takes_best = group.takes_best
        opens = runs[r].start == group.start
        closes = runs[r].stop == group.stop
        is_first = runs[r].group == 0
        share = full(work.shares[r], WIDE)
        for c in range(len(of_case)):
            part = load(table, of_case[c, start], WIDE)
            for a in range(start + np.uint64(1), stop):
                part = within(takes_best, part, load(table, of_case[c, a], WIDE))
            part = share_of(part, share)
            if not opens:
                part = within(takes_best, load(work.partial, c, WIDE), part)
            if closes and not is_first:
                part = between(combine, load(work.bounds, c, WIDE), part)
            store(work.bounds if closes else work.partial, c, part)


@subroutine
def _limit_to_reach(
    combine: int, wanted: Wanted, hits: np.ndarray, queries: np.ndarray, limits: np.ndarray
) -> None:
    for lane in range(WIDE):
        limits[_HIGH, lane] = 0
    for lane in range(len(queries)):
        distance = reach(combine, wanted.least_score, hits[queries[lane]])
        limits[_HIGH, lane] = min(distance * 2**16 + 2, 2**16 - 1)


def _bound_angles(
    scoring: Scoring,
    bins: Bins,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    work: _Work,
    vectors: np.ndarray,
    terms: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Fill the table's rows for these cases' angles."""
    levels = work.table[bins.starts[bins.angle] : bins.starts[bins.angle + 1]]
    rows = work.table[len(bins.ranges) :]
    rows[:] = levels[0]  # that of equal vectors, which lose least
    if not terms["weight"].any():
        return
    _bound(scoring.groups, scoring.combine, bins.runs, bins.of_case[first:stop], work)
    cases = bins.values[first:stop, bins.angle].copy()
    pending = np.zeros((2, CASES_TOGETHER), np.int64)
    found = np.empty((CASES_TOGETHER, WIDE), np.int32)
    _read_levels(
        scoring.combine,
        wanted,
        hits,
        queries,
        work,
        vectors,
        bins.coarse,
        cases,
        levels,
        rows,
        pending,
        found,
    )


@kernel(_nrt=False)
def _read_levels(
    combine: int,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    work: _Work,
    vectors: np.ndarray,
    coarse: np.ndarray,
    cases: np.ndarray,
    levels: np.ndarray,
    rows: np.ndarray,
    pending: np.ndarray,
    found: np.ndarray,
) -> None:
    _limit_to_reach(combine, wanted, hits, queries, work.limits)
    limit = load(work.limits, _HIGH, WIDE)
    n_pending = 0
    for c in range(len(cases)):
        if np.isnan(cases[c]):
            store(rows, c, load(levels, LEVELS, WIDE))
        elif at_most(limit, load(work.bounds, c, WIDE)) != 2**WIDE - 1:
            pending[0, n_pending] = cases[c]
            pending[1, n_pending] = c
            n_pending += 1
        if n_pending == CASES_TOGETHER or (n_pending and c == len(cases) - 1):
            find_levels(vectors, coarse, pending[0], found)
            for i in range(n_pending):
                row = rows[pending[1, i]]
                for lane in range(WIDE):
                    row[lane] = levels[np.uint64(min(max(found[i, lane], 0), LEVELS - 1)), lane]
            n_pending = 0


@subroutine
def _promising(bounds: np.ndarray, k: int, least: np.ndarray) -> Any:
    """A bound that about `k` cases are within: the k-th of the `least` in interleaved groups."""
    n_groups = min(len(least), len(bounds))
    for group in range(n_groups):
        lowest = load(bounds, group, WIDE)
        for c in range(group + n_groups, len(bounds), n_groups):
            lowest = if_less(load(bounds, c, WIDE), lowest, load(bounds, c, WIDE), lowest)
        store(least, group, lowest)
    limit = full(np.uint16(0), WIDE)
    for bit in range(15, -1, -1):
        tried = limit + (1 << bit)
        count = full(np.uint16(0), WIDE)
        for group in range(n_groups):
            count += if_less(load(least, group, WIDE), tried, 1, 0)
        limit = if_less(count, min(k, n_groups), tried, limit)
    return limit


@subroutine
def _pick(bounds: np.ndarray, limits: np.ndarray, picked: np.ndarray, counts: np.ndarray) -> None:
    """List for each lane the cases whose bound is at least the low limit, and below the high."""
    for lane in range(WIDE):
        counts[lane] = 0
    low = load(limits, _LOW, WIDE)
    high = load(limits, _HIGH, WIDE)
    for c in range(len(bounds)):
        bound = load(bounds, c, WIDE)
        lanes = at_most(low, bound) & ~at_most(high, bound)
        while lanes:
            lane = trailing_zeros(lanes)
            picked[lane, counts[lane]] = c
            counts[lane] += 1
            lanes &= lanes - 1


@kernel(_nrt=False)
def _sweep(
    scoring: Scoring,
    asked: Asked,
    bins: Bins,
    wanted: Wanted,
    hits: np.ndarray,
    queries: np.ndarray,
    work: _Work,
    start: int,
    stop: int,
) -> None:
    limits = work.limits
    for first in range(start, stop, _CASES_AT_ONCE):
        of_case = bins.of_case[first : first + _CASES_AT_ONCE]
        _bound(scoring.groups, scoring.combine, bins.runs, of_case, work)
        bounds = work.bounds[: len(of_case)]
        store(limits, _HIGH, full(np.uint16(0), WIDE))
        # At first nothing is out of reach, so about k promising cases are scored beforehand.
        for stage in range(1 if first else 0, 2):
            store(limits, _LOW, load(limits, _HIGH, WIDE))
            if stage == 0:
                store(limits, _HIGH, _promising(bounds, hits.shape[1], work.least) + 1)
            else:
                _limit_to_reach(scoring.combine, wanted, hits, queries, limits)
            _pick(bounds, limits, work.picked, work.counts)
            for lane in range(len(queries)):
                q = queries[lane]
                for c in work.picked[lane, : work.counts[lane]]:
                    offer(scoring, asked, wanted, hits[q], q, first + c, bins.values[first + c])
    if stop == len(bins.values):
        for q in queries:
            sort(hits[q])
