"""Lower bounds on distances, from bins of each slot's values.

For a tile of queries, a table holds the least loss in every bin, so a case's bound takes one look
at it for each slot. Bounds are whole numbers of 16 bits, rounded down, which doubles the lanes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, of_one_signature, subroutine
from simlearn.base.lanes import WIDE, full, load, share_of, store
from simlearn.retrieval.aggregation import between, lesser, loss, within
from simlearn.retrieval.heap import reach
from simlearn.retrieval.records import ANGLE, LOOKED_UP, Asked, Scoring
from simlearn.retrieval.scoring import least_on_curve

NEVER = 2**16 - 1  # above every bound
_ONE = NEVER - 1
_RUN = 32  # slots that are summed on a scale of their own, so that many lose no precision
_RUNS = np.dtype([("start", "i4"), ("stop", "i4"), ("group", "i4")])
_SAMPLED_FOR_EACH_BIN = 32
_SORTED_AT_ONCE = 1024
_STRIDE = 4  # among many edges, only every so many are counted at once


class Bins(NamedTuple):
    """A looked-up slot's bins share its distinct values evenly. A curve's last is for gaps."""

    starts: np.ndarray  # (slots,) into `ranges`, each a multiple of the lanes
    stops: np.ndarray
    ranges: np.ndarray  # (bins, 2): least and greatest value
    runs: np.ndarray  # _RUNS


NO_BINS = Bins(np.empty(0, int), np.empty(0, int), np.empty((0, 2)), np.empty(0, _RUNS))


def binned(
    scoring: Scoring,
    columns: list[np.ndarray],
    most: int,
    most_looked_up: int,
    of_angle: np.ndarray,
) -> tuple[Bins, list[np.ndarray]]:
    """At most so many bins for each slot, and for each slot the bin of each case.

    An angle gets the ranges `of_angle`, and every case that has one is put in the first.
    """
    of_case = []
    ranges = []
    for slot, column in zip(scoring.slots, columns, strict=True):
        if slot["form"] == LOOKED_UP:
            size = min(int(slot["distinct"]), most_looked_up)
            step = -(-int(slot["distinct"]) // size)
            of_case.append(column if step == 1 else column // step)
            ranges.append(np.zeros((size, 2)))
        elif slot["form"] == ANGLE:
            of_case.append(np.isnan(column) * len(of_angle))
            ranges.append(np.vstack([of_angle, [0, 0]]))
        else:
            of_case.append(np.empty(len(column), np.uint16))
            ranges.append(_by_quantiles(np.ascontiguousarray(column, float), most - 1, of_case[-1]))
    runs = [
        (start, min(start + _RUN, group["stop"]), number)
        for number, group in enumerate(scoring.groups)
        for start in range(group["start"], group["stop"], _RUN)
    ]
    padded = [np.vstack([own, np.zeros((-len(own) % WIDE, 2))]) for own in ranges]
    starts = np.cumsum([0, *map(len, padded)])[:-1]
    stops = starts + [len(own) for own in ranges]
    return Bins(starts, stops, np.vstack(padded), np.array(runs, _RUNS)), of_case


def _by_quantiles(column: np.ndarray, count: int, found: np.ndarray) -> np.ndarray:
    """Put numbers in at most `count` equally full bins, and return their ranges."""
    is_gap = np.isnan(column)
    known = column[~is_gap] if is_gap.any() else column
    sample = np.sort(known[:: 1 + len(known) // (count * _SAMPLED_FOR_EACH_BIN)])
    edges = np.unique(sample)
    tried = count
    while len(edges) > count:
        # A value that many cases share gets a bin to itself.
        quantiles = sample[:: -(-len(sample) // tried)]
        after = np.searchsorted(sample, quantiles, side="right")
        is_shared = after - np.searchsorted(sample, quantiles) > len(sample) / tried / 2
        edges = np.union1d(quantiles, sample[after[is_shared & (after < len(sample))]])
        tried = tried * 7 // 8
    ranges = np.full((len(edges) + 1, 2), [np.inf, -np.inf])
    _sort_into(column, edges, found, ranges)
    ranges[-1] = 0
    return ranges


@of_one_signature
@kernel(_nrt=False)
def _sort_into(
    column: np.ndarray, edges: np.ndarray, found: np.ndarray, ranges: np.ndarray
) -> None:
    for first in range(0, len(column), _SORTED_AT_ONCE):
        numbers = column[first : first + _SORTED_AT_ONCE]
        bins = found[first : first + _SORTED_AT_ONCE]
        # Counting edges for many numbers at once beats a search whose branches are unpredictable.
        stride = 1 if len(edges) <= WIDE else _STRIDE
        for c in range(len(numbers)):
            bins[c] = 0
        for e in range(stride, len(edges), stride):
            edge = edges[e]
            for c in range(len(numbers)):
                bins[c] += stride * (edge <= numbers[c])
        for c in range(len(numbers)):
            number = numbers[c]
            b = np.uint64(bins[c])
            for e in range(b + np.uint64(1), min(b + np.uint64(stride), np.uint64(len(edges)))):
                b += np.uint64(edges[e] <= number)
            bins[c] = len(edges) if np.isnan(number) else b
            if number < ranges[b, 0]:
                ranges[b, 0] = number
            if number > ranges[b, 1]:
                ranges[b, 1] = number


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
        step = -(-slot.distinct // max(len(ranges), 1))
        for b in range(len(ranges)):
            least = 1.0
            for code in range(b * step, min((b + 1) * step, slot.distinct)):
                least = min(least, asked.rows[np.uint64(term.row + code), 0])
            drops[b] = least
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


@subroutine
def fill_losses(
    scoring: Scoring,
    asked: Asked,
    bins: Bins,
    queries: np.ndarray,
    table: np.ndarray,
    shares: np.ndarray,
    drops: np.ndarray,
) -> None:
    """Fill `table` (bins, lanes), and `shares`: what 1 stands for in each run, in 2**-16."""
    n_slots = len(scoring.slots)
    for r in range(len(bins.runs)):
        run = bins.runs[r]
        takes_best = scoring.groups[run.group].takes_best
        most = 1.0 if takes_best else _most_lost(asked, n_slots, queries, run)
        shares[r] = min(most * 2**16, NEVER)
        scale = _ONE / most if shares[r] else 0.0
        for a in range(run.start, run.stop):
            ranges = bins.ranges[bins.starts[a] : bins.stops[a]]
            rows = table[bins.starts[a] : bins.stops[a]]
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


def bounding(losses_of: Callable[..., Any], width: int) -> Callable[..., None]:
    """A subroutine that combines the lanes `losses_of(source, row, slot)` into rows of `bounds`.

    `partial` is as large, and holds the part of a group that has several runs.
    """

    def bound(
        scoring: Scoring,
        runs: np.ndarray,
        shares: np.ndarray,
        source: Any,
        n_rows: int,
        bounds: np.ndarray,
        partial: np.ndarray,
    ) -> None:
        for r in range(len(runs)):
            group = scoring.groups[runs[r].group]
            start = np.uint64(runs[r].start)
            stop = np.uint64(runs[r].stop)
            takes_best = group.takes_best
            opens = runs[r].start == group.start
            closes = runs[r].stop == group.stop
            is_first = runs[r].group == 0
            share = full(shares[r], width)
            for row in range(n_rows):
                part = losses_of(source, row, start)
                others = range(start + np.uint64(1), stop)
                if takes_best:  # LLVM would ask this again for each slot
                    for a in others:
                        part = lesser(part, losses_of(source, row, a))
                else:
                    for a in others:
                        part += losses_of(source, row, a)
                part = share_of(part, share)
                if not opens:
                    part = within(takes_best, load(partial, row, width), part)
                if closes and not is_first:
                    part = between(scoring.combine, load(bounds, row, width), part)
                store(bounds if closes else partial, row, part)

    # Compiled code is told apart by its name.
    bound.__qualname__ += losses_of.__name__
    return subroutine(bound)


@subroutine
def out_of_reach(combine: int, least_score: float, hits: np.ndarray) -> np.uint16:
    """The least bound that rules a case out."""
    return np.uint16(min(reach(combine, least_score, hits) * 2**16 + 2, float(NEVER)))
