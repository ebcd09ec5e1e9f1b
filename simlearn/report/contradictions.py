"""The feedback that a measure most firmly disagrees with, and why."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded
from simlearn.fitness.lists import Lists
from simlearn.measure.measure import Measure

_MOST_CONTRADICTIONS = 20
_MOST_REASONS = 3
_TIE = 1e-9
_PLACEMENTS_AT_ONCE = 2**21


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

    def pairs(judged: np.ndarray | list[int]) -> tuple[Encoded, Encoded]:
        asking = [column[query_rows[judged]] for column in asked]
        return asking, [column[case_rows[judged]] for column in offered]

    def described(better: int, worse: int) -> Contradiction:
        query = queries.iloc[[query_rows[better]]]
        pair = cases.iloc[case_rows[[better, worse]]]
        margins = _margins(measure, *pairs([better, worse]))
        margins = margins[margins > max(_TIE, 0.1 * margins.max())].nlargest(_MOST_REASONS)
        wishes = query.astype(object).iloc[0]
        reasons = [
            Reason(name, wishes.get(name), pair[name].iloc[0], pair[name].iloc[1], margin)
            for name, margin in margins.items()
        ]
        return Contradiction(
            query=query.index.tolist()[0],
            preferred=pair.index.tolist()[0],
            other=pair.index.tolist()[1],
            preferred_similarity=scores[better],
            other_similarity=scores[worse],
            reasons=reasons,
        )

    n_batches = 1 + len(case_rows) * len(measure.schema) // _PLACEMENTS_AT_ONCE
    batches = np.array_split(np.arange(len(case_rows)), n_batches)
    scores = np.concatenate([measure.pair_similarities(*pairs(batch)) for batch in batches])
    found = []
    for start, stop in pairwise(lists.starts):
        better, worse = start + np.array(_worst_pair(scores[start:stop], lists.utility[start:stop]))
        if scores[worse] - scores[better] > -_TIE:
            found.append((better, worse))
    found.sort(key=lambda pair: scores[pair[0]] - scores[pair[1]])
    worst = [described(*pair) for pair in found[:_MOST_CONTRADICTIONS]]
    return Contradictions(worst, len(found), len(lists))


def _margins(measure: Measure, asked: Encoded, offered: Encoded) -> pd.Series:
    """For two cases, how much the second gains on the first by each column.

    It is the mean change of their scores when they swap that column. Contributions would blame a
    case's weakest group, however well it does there against the other case.
    """
    schema = measure.schema
    local = measure.local_similarities(asked, offered)
    weights = np.broadcast_to(measure.query_weights(asked), local.shape)
    scores = measure.structure.similarity(local, weights)
    margins = {}
    for column in schema.columns:
        own = schema.positions(column)
        swapped = local.copy()
        swapped[:, own] = local[::-1, own]
        first, second = measure.structure.similarity(swapped, weights) - scores
        margins[column] = (first - second) / 2
    return pd.Series(margins)


def _worst_pair(scores: np.ndarray, utility: np.ndarray) -> tuple[int, int]:
    """In a list sorted best first: the places (better, worse) where the worse scores most above."""
    first_tied = np.searchsorted(-utility, -utility)
    lowest_better = np.append(np.inf, np.minimum.accumulate(scores))[first_tied]
    worse = int(np.argmax(scores - lowest_better))
    return int(np.argmin(scores[: first_tied[worse]])), worse
