"""The best cases so far for each query, in a heap that has the worst of them on top."""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.retrieval.scoring import Asked, farthest, similarity


class Wanted(NamedTuple):
    """Which cases qualify."""

    allowed: np.ndarray  # (cases,) bool, for all queries
    starts: np.ndarray  # (queries + 1,) into `barred`
    barred: np.ndarray  # sorted for each query
    least_score: float


class Best(NamedTuple):
    """A heap in each row of `(queries, k)`. An empty place has the case and the score −1."""

    cases: np.ndarray
    scores: np.ndarray


@subroutine
def _worse(score: float, case: int, other_score: float, other_case: int) -> bool:
    return score < other_score or (score == other_score and case > other_case)


@subroutine
def _replace_worst(
    scores: np.ndarray, cases: np.ndarray, size: int, score: float, case: int
) -> None:
    """Put a case in place of the root."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _worse(scores[child + 1], cases[child + 1], scores[child], cases[child])
        if not _worse(scores[child], cases[child], score, case):
            break
        scores[at], cases[at], at = scores[child], cases[child], child
    scores[at], cases[at] = score, case


@subroutine
def _is_barred(wanted: Wanted, q: int, case: int) -> bool:
    low, high = wanted.starts[q], wanted.starts[q + 1]
    while low < high:
        middle = (low + high) // 2
        if wanted.barred[middle] == case:
            return True
        low, high = (middle + 1, high) if wanted.barred[middle] < case else (low, middle)
    return False


@subroutine
def offer(asked: Asked, wanted: Wanted, best: Best, q: int, case: int, distance: float) -> None:
    """Keep a case for query `q`, if it qualifies and beats the worst so far."""
    score = similarity(distance, asked.weight[q])
    better = score >= wanted.least_score and _worse(
        best.scores[q, 0], best.cases[q, 0], score, case
    )
    if better and wanted.allowed[case] and not _is_barred(wanted, q, case):
        _replace_worst(best.scores[q], best.cases[q], best.cases.shape[1], score, case)


@subroutine
def reach(asked: Asked, wanted: Wanted, best: Best, q: int) -> float:
    """The distance past which `offer` would refuse any case."""
    return farthest(max(best.scores[q, 0], wanted.least_score), asked.weight[q])


@kernel(_nrt=False)
def sort(best: Best) -> None:
    """Put each heap in order, best first."""
    for q in range(len(best.cases)):
        scores, cases = best.scores[q], best.cases[q]
        for size in range(len(scores) - 1, 0, -1):
            score, case = scores[size], cases[size]
            scores[size], cases[size] = scores[0], cases[0]
            _replace_worst(scores, cases, size, score, case)
