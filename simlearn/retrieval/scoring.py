"""A measure in the form that compiled retrieval reads, and its exact scores.

A case is a row of `values`: for a curve over differences its number, and for any other attribute
the index of its distinct value. A score is summed as a distance, Σ weight × (1 − similarity), in
one order everywhere, so that every search gives the same digits.
"""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.cases.kinds.interpolation import fraction_past, locate
from simlearn.structure.formula import DIGITS

_RESOLUTION = 10.0**DIGITS
_QUERIES_FOR_A_WALK = 16


class Scoring(NamedTuple):
    """The local measures. Drops include the weight. An attribute without points is looked up."""

    starts: np.ndarray  # (attributes + 1,) into the next three
    points: np.ndarray
    drops: np.ndarray
    least_beyond: np.ndarray  # the least drop at or outside each point
    missing: np.ndarray  # (attributes,) the drop for a value that the case lacks
    distinct: np.ndarray  # (attributes,) how many distinct values the cases have
    typical: np.ndarray  # (attributes,) the usual drop between two different values


class Asked(NamedTuple):
    """Queries. A looked-up attribute's value is where its row of drops starts in `rows`."""

    values: np.ndarray  # (queries, attributes), NaN where not given
    rows: np.ndarray
    weight: np.ndarray  # (queries,) the total that each gives


@subroutine
def is_looked_up(scoring: Scoring, a: int) -> bool:
    return bool(scoring.starts[a] == scoring.starts[a + 1])


@subroutine
def _blend(drops: np.ndarray, gene: int, fraction: float) -> float:
    low = drops[np.uint64(gene)]
    return low + fraction * (drops[np.uint64(gene + 1)] - low)


@subroutine
def on_curve(scoring: Scoring, drops: np.ndarray, a: int, difference: float) -> float:
    gene, fraction = locate(scoring.points, scoring.starts[a], scoring.starts[a + 1], difference)
    return _blend(drops, gene, fraction)


@subroutine
def drop(scoring: Scoring, rows: np.ndarray, a: int, query: float, case: float) -> float:
    if is_looked_up(scoring, a):
        return rows[int(query + case)]
    if np.isnan(case):
        return scoring.missing[a]
    return on_curve(scoring, scoring.drops, a, case - query)


@subroutine
def distance_within(
    scoring: Scoring, rows: np.ndarray, query: np.ndarray, case: np.ndarray, limit: float
) -> float:
    """One pair's distance, or as much of it as first passes `limit`."""
    distance = 0.0
    for a in range(len(query)):
        if not np.isnan(query[a]):
            distance += drop(scoring, rows, a, query[a], case[a])
            if distance > limit:
                break
    return distance


@subroutine
def similarity(distance: float, weight: float) -> float:
    share = distance / weight if weight > 0 else 0.0
    return max(np.rint((1 - share) * _RESOLUTION), 0.0) / _RESOLUTION


@subroutine
def farthest(score: float, weight: float) -> float:
    """A distance that no case with at least this score exceeds."""
    return (1 - score + 2 / _RESOLUTION) * weight


def score_all(scoring: Scoring, asked: Asked, values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (queries, cases)."""
    order = np.ascontiguousarray(np.argsort(-asked.values.T, axis=1), np.uint32)
    falling = np.ascontiguousarray(np.take_along_axis(asked.values.T, order, axis=1))
    n_given = np.count_nonzero(falling == falling, axis=1)
    _score_all(scoring, asked, order, falling, n_given, values, np.empty(len(out)), out)


@kernel(_nrt=False)
def _score_all(
    scoring: Scoring,
    asked: Asked,
    order: np.ndarray,
    falling: np.ndarray,
    n_given: np.ndarray,
    values: np.ndarray,
    distances: np.ndarray,
    out: np.ndarray,
) -> None:
    """As the queries' values fall, a case's differences walk along the curve, without a search."""
    points, drops = scoring.points, scoring.drops
    for c in range(len(values)):
        for q in range(len(distances)):
            distances[q] = 0.0
        for a in range(values.shape[1]):
            case, gene, stop = values[c, a], scoring.starts[a], scoring.starts[a + 1]
            if is_looked_up(scoring, a) or np.isnan(case) or n_given[a] < _QUERIES_FOR_A_WALK:
                for i in range(n_given[a]):
                    distances[order[a, i]] += drop(scoring, asked.rows, a, falling[a, i], case)
                continue
            for i in range(n_given[a]):
                difference = case - falling[a, i]
                while gene + 1 < stop and points[np.uint64(gene + 1)] <= difference:
                    gene += 1
                fraction = fraction_past(points, gene, stop, difference)
                distances[order[a, i]] += _blend(drops, gene, fraction)
        for q in range(len(distances)):
            out[q, c] = similarity(distances[q], asked.weight[q])
