"""The best cases so far for one query, in a heap that has the worst of them on top."""

import numpy as np

from simlearn_filters.compiling import kernel, subroutine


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


@kernel
def sort_heap(scores: np.ndarray, cases: np.ndarray) -> None:
    """Put a heap in order, best first."""
    for size in range(len(scores) - 1, 0, -1):
        score, case = scores[size], cases[size]
        scores[size], cases[size] = scores[0], cases[0]
        _replace_worst(scores, cases, size, score, case)


@subroutine
def offer(
    scores: np.ndarray,
    cases: np.ndarray,
    score: float,
    case: int,
    allowed: np.ndarray,
    barred: np.ndarray,
) -> None:
    """Keep a case if it beats the worst, is `allowed`, and is not among the sorted `barred`."""
    if _worse(scores[0], cases[0], score, case) and allowed[case]:
        at = np.searchsorted(barred, case)
        if at == len(barred) or barred[at] != case:
            _replace_worst(scores, cases, len(scores), score, case)
