"""Exact drops, gaps and similarities.

Losses are combined in one order everywhere, so that every search gives the same digits.
"""

from typing import Any

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.cases.kinds.comparing import squared_distance
from simlearn.cases.kinds.interpolation import fraction_past, locate
from simlearn.retrieval.aggregation import aggregating, between, loss, similarity, within
from simlearn.retrieval.records import ANGLE, LOOKED_UP, MERIT, UNKNOWN_GAP, Asked, Scoring

_QUERIES_FOR_A_WALK = 16
_GAP_RESOLUTION = 1e11  # so that gaps which differ only by rounding errors tie
_LARGEST_GAP = 1e100


@subroutine
def _blend(drops: np.ndarray, gene: int, fraction: float) -> float:
    low = drops[np.uint64(gene)]
    return low + fraction * (drops[np.uint64(gene + 1)] - low)


@subroutine
def least_on_curve(
    points: np.ndarray, drops: np.ndarray, slot: Any, row: int, left: float, right: float
) -> float:
    """The least drop from one position to another."""
    gene, fraction = locate(points, np.int64(slot.start), np.int64(slot.stop), left)
    least = _blend(drops, gene + row, fraction)
    if right > left:
        while gene + 1 < slot.stop and points[np.uint64(gene + 1)] <= right:
            gene += 1
            least = min(least, drops[np.uint64(gene + row)])
        fraction = fraction_past(points, gene, np.int64(slot.stop), right)
        least = min(least, _blend(drops, gene + row, fraction))
    return least


@subroutine
def _compared(scoring: Scoring, asked: Asked, term: Any, slot: Any, value: float) -> float:
    """The case's number for one option of the query."""
    if slot.form == ANGLE:
        return 0.5 * squared_distance(asked.vectors[term.vector], scoring.vectors[int(value)])
    return value


@subroutine
def _drop(scoring: Scoring, asked: Asked, term: Any, a: int, case: np.ndarray) -> float:
    slot = scoring.slots[a]
    if slot.form == LOOKED_UP:
        return asked.rows[np.uint64(term.row + int(case[a])), 0]
    if np.isnan(case[a]):
        return slot.missing
    least = np.inf
    while True:
        number = _compared(scoring, asked, term, slot, case[a])
        left = number - term.high
        right = number - term.low
        least = min(
            least, least_on_curve(scoring.points, scoring.drops, slot, term.row, left, right)
        )
        if not term.other:
            return least
        term = asked.terms[term.other]


distance_within = aggregating(_drop)


@subroutine
def _gap(scoring: Scoring, asked: Asked, term: Any, slot: Any, value: float) -> float:
    if slot.form == LOOKED_UP:
        return asked.rows[np.uint64(term.row + int(value)), 1]
    if np.isnan(value):
        return UNKNOWN_GAP
    if slot.better:
        return slot.better * ((term.high if np.isinf(term.low) else term.low) - value) / slot.span
    least = np.inf
    while True:
        number = _compared(scoring, asked, term, slot, value)
        least = min(least, max(number - term.high, term.low - number, 0.0))
        if not term.other:
            return least / slot.span
        term = asked.terms[term.other]


@subroutine
def total_gap(scoring: Scoring, asked: Asked, q: int, case: np.ndarray) -> float:
    """The weighted sum of the gaps. A merit has no distance, so its drop stands in."""
    total = 0.0
    for a in range(len(case)):
        term = asked.terms[q * len(case) + a]
        if term.weight > 0 and scoring.slots[a].form == MERIT:
            total += term.weight * _drop(scoring, asked, term, a, case)
        elif term.weight > 0:
            gap = _gap(scoring, asked, term, scoring.slots[a], case[a])
            total += term.weight * min(max(gap, -_LARGEST_GAP), _LARGEST_GAP)
    return np.rint(total * _GAP_RESOLUTION)


def score_all(scoring: Scoring, asked: Asked, values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (queries, cases)."""
    terms = asked.terms[: asked.n * len(scoring.slots)].reshape(asked.n, -1).T
    idle = terms["weight"] == 0
    order = np.ascontiguousarray(np.lexsort((-terms["low"], idle)), np.uint32)
    falling = np.ascontiguousarray(np.take_along_axis(terms, order, axis=1))
    n_given = np.count_nonzero(~idle, axis=1)
    plain = ((terms["low"] == terms["high"]) & (terms["other"] == 0) | idle).all(axis=1)
    walks = plain & (scoring.slots["form"] < ANGLE) & (n_given >= _QUERIES_FOR_A_WALK)
    neutral = np.ascontiguousarray(terms["neutral"])
    work = np.empty((2, asked.n))
    _score_all(scoring, asked, order, falling, n_given, walks, neutral, values, work, out)


@kernel(_nrt=False)
def _score_all(
    scoring: Scoring,
    asked: Asked,
    order: np.ndarray,
    falling: np.ndarray,
    n_given: np.ndarray,
    walks: np.ndarray,
    neutral: np.ndarray,
    values: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """As the queries' values fall, a case's differences walk along the curve, without a search."""
    points = scoring.points
    combine = scoring.combine
    totals = work[0]
    parts = work[1]
    for c in range(len(values)):
        case = values[c]
        for q in range(asked.n):
            totals[q] = 0.0
        for group in scoring.groups:
            takes_best = group.takes_best
            for q in range(asked.n):
                parts[q] = neutral[group.start, q]
            for a in range(group.start, group.stop):
                value = case[a]
                gene = np.int64(scoring.slots[a].start)
                stop = np.int64(scoring.slots[a].stop)
                looked_up = scoring.slots[a].form == LOOKED_UP
                walking = walks[a] and not np.isnan(value)
                for i in range(n_given[a]):
                    term = falling[a, i]
                    if looked_up:
                        drop = asked.rows[np.uint64(term.row + int(value)), 0]
                    elif walking:
                        position = value - term.low
                        while gene + 1 < stop and points[np.uint64(gene + 1)] <= position:
                            gene += 1
                        fraction = fraction_past(points, gene, stop, position)
                        drop = _blend(scoring.drops, gene + term.row, fraction)
                    else:
                        drop = _drop(scoring, asked, term, a, case)
                    more = loss(combine, term.weight, drop)
                    parts[order[a, i]] = within(takes_best, parts[order[a, i]], more)
            for q in range(asked.n):
                totals[q] = between(combine, totals[q], parts[q])
        for q in range(asked.n):
            out[q, c] = similarity(combine, totals[q])
