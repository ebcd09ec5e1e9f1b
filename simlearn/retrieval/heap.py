"""The best cases so far for each query, in a heap that has the worst of them on top."""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import subroutine
from simlearn.retrieval.aggregation import farthest, similarity
from simlearn.retrieval.records import Asked, Scoring
from simlearn.retrieval.scoring import distance_within, total_gap

# Of equal scores the smaller gap wins, and then the earlier case.
HIT = np.dtype([("score", "f8"), ("gap", "f8"), ("case", "i8")])
_EMPTY = np.array([(-1.0, 0.0, -1)], HIT)


class Wanted(NamedTuple):
    """Which cases qualify."""

    allowed: np.ndarray  # (cases,) bool, for all queries
    starts: np.ndarray  # (queries + 1,) into `barred`
    barred: np.ndarray  # sorted for each query
    least_scores: np.ndarray  # (queries,)


def empty_heaps(n_queries: int, k: int) -> np.ndarray:
    """Hits `(queries, k)`. An empty place has the case and the score −1."""
    return _EMPTY.repeat(n_queries * k).reshape(n_queries, k)


@subroutine
def _is_worse(hits: np.ndarray, at: int, score: float, gap: float, case: int) -> bool:
    hit = hits[at]
    if hit.score != score:
        return hit.score < score
    return hit.gap > gap or (hit.gap == gap and hit.case > case)


@subroutine
def _replace_worst(hits: np.ndarray, score: float, gap: float, case: int) -> None:
    at = 0
    while 2 * at + 1 < len(hits):
        child = 2 * at + 1
        if child + 1 < len(hits):
            left = hits[child]
            child += _is_worse(hits, child + 1, left.score, left.gap, left.case)
        if not _is_worse(hits, child, score, gap, case):
            break
        hits[at] = hits[child]
        at = child
    hits[at].score = score
    hits[at].gap = gap
    hits[at].case = case


@subroutine
def _is_barred(wanted: Wanted, q: int, case: int) -> bool:
    low = wanted.starts[q]
    high = wanted.starts[q + 1]
    while low < high:
        middle = (low + high) // 2
        if wanted.barred[middle] == case:
            return True
        if wanted.barred[middle] < case:
            low = middle + 1
        else:
            high = middle
    return False


@subroutine
def reach(combine: int, least_score: float, hits: np.ndarray) -> float:
    """The distance past which no case would be kept."""
    return farthest(combine, max(hits[0].score, least_score))


@subroutine
def is_perfect(scoring: Scoring, hits: np.ndarray) -> bool:
    """Whether only an earlier case could still be kept. A better value has a gap below 0."""
    if hits[0].score < 1 or hits[0].gap > 0:
        return False
    for slot in scoring.slots:  # noqa: SIM110 (numba has no generators)
        if slot.better:
            return False
    return True


@subroutine
def offer(
    scoring: Scoring,
    asked: Asked,
    wanted: Wanted,
    hits: np.ndarray,
    q: int,
    case: int,
    values: np.ndarray,
) -> None:
    """Score a case for query `q`, and keep it if it qualifies and beats the worst so far."""
    if not wanted.allowed[case]:
        return
    least_score = wanted.least_scores[q]
    limit = reach(scoring.combine, least_score, hits)
    distance = distance_within(scoring, asked, q, values, limit)
    if distance > limit:
        return
    score = similarity(scoring.combine, distance)
    if score >= max(hits[0].score, least_score) and not _is_barred(wanted, q, case):
        gap = total_gap(scoring, asked, q, values)
        if _is_worse(hits, np.int64(0), score, gap, case):
            _replace_worst(hits, score, gap, case)


@subroutine
def sort(hits: np.ndarray) -> None:
    """Put a heap in order, best first."""
    for size in range(len(hits) - 1, 0, -1):
        score = hits[size].score
        gap = hits[size].gap
        case = hits[size].case
        hits[size] = hits[0]
        _replace_worst(hits[:size], score, gap, case)
