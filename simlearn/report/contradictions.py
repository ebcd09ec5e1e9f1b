"""The feedback that a measure most firmly disagrees with, and why."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, given
from simlearn.fitness.lists import Lists
from simlearn.measure.measure import Measure

_MOST_CONTRADICTIONS, _MOST_REASONS = 20, 3
_TIE = 1e-9


class Reason(NamedTuple):
    """An attribute that favours the case which the teacher liked less, by `margin`."""

    attribute: Any
    query: Any
    preferred: Any
    other: Any
    margin: float


class Contradiction(NamedTuple):
    query: Any
    preferred: Any
    other: Any
    preferred_similarity: float
    other_similarity: float
    reasons: list[Reason]


class Contradictions(NamedTuple):
    worst: list[Contradiction]
    n_contradicted: int
    n_lists: int


def contradictions(
    measure: Measure,
    lists: Lists,
    queries: pd.DataFrame,
    cases: pd.DataFrame,
    asked: Encoded,
    offered: Encoded,
) -> Contradictions:
    """Of each list, the pair that the measure most firmly fails to put in the teacher's order."""
    query_rows, case_rows = lists.pairs
    scores = np.concatenate(
        [
            _contributions(measure, asked, offered, query_rows[some], case_rows[some]).sum(axis=1)
            for some in np.array_split(
                np.arange(len(case_rows)), 1 + len(case_rows) * len(measure.schema) // 2**21
            )
        ]
    )
    found = []
    for start, stop in pairwise(lists.starts):
        better, worse = start + np.array(_worst_pair(scores[start:stop], lists.utility[start:stop]))
        if (margin := scores[worse] - scores[better]) > -_TIE:
            found.append((margin, better, worse))
    worst = []
    for _, *pair in sorted(found, key=lambda one: -one[0])[:_MOST_CONTRADICTIONS]:
        shares = _contributions(measure, asked, offered, query_rows[pair], case_rows[pair])
        margins = pd.Series(shares[1] - shares[0], measure.schema.names).nlargest(_MOST_REASONS)
        query, both = queries.iloc[query_rows[pair[:1]]], cases.iloc[case_rows[pair]]
        reasons = [
            Reason(name, *query[name], *both[name], margin)  # type: ignore[call-arg]
            for name, margin in margins[margins > max(_TIE, 0.1 * margins.max())].items()
        ]
        worst.append(Contradiction(*query.index, *both.index, *scores[pair], reasons))  # type: ignore[call-arg]
    return Contradictions(worst, len(found), len(lists))


def _contributions(
    measure: Measure, asked: Encoded, offered: Encoded, query_rows: Any, case_rows: Any
) -> np.ndarray:
    """`(pairs, attributes)`; a row sums to the pair's similarity."""
    local = measure.schema.place(asked, offered, query_rows, case_rows).read(measure.genes)
    weights = given([column[query_rows] for column in asked]) * measure.weights.to_numpy()
    return local * weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)


def _worst_pair(scores: np.ndarray, utility: np.ndarray) -> tuple[int, int]:
    """In a list sorted best first: the places (better, worse) where the worse scores most above."""
    first_tied = np.searchsorted(-utility, -utility)
    lowest_better = np.append(np.inf, np.minimum.accumulate(scores))[first_tied]
    worse = int(np.argmax(scores - lowest_better))
    return int(np.argmin(scores[: first_tied[worse]])), worse
