"""What a user should be warned of after a fit to feedback."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlearn.cases.showing import counted
from simlearn.fitness.evaluation import errors_by_list
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.settings import Settings
from simlearn.measure.measure import Measure

_MOST_LISTS, _FEWEST_LISTS = 2000, 8
_LIKE_A_COIN, _WORSE_THAN_A_COIN = 0.45, 0.58  # shares of wrongly ordered pairs
_REVERSED = "if a low number means a good case, give it as a rank, or negate it"


def doubts_about(
    measure: Measure, conflicts: pd.DataFrame, problem: RankingProblem, settings: Settings
) -> Iterator[str]:
    for conflict in conflicts.itertuples():
        yield (
            f"the feedback pushes against {conflict.entry}: {conflict.attribute}, "
            f"{conflict.part} is held at {conflict.value:.2f}, and the feedback prefers about "
            f"{conflict.feedback_prefers:.2f}"
        )
    if problem.n_objecting:
        yield (
            f"in {counted(problem.n_objecting, 'list')} the best case fails a must-have; such "
            "cases are not learned from, and are never retrieved"
        )
    if len(problem.lists) < _FEWEST_LISTS:
        return
    # Merits can explain part of reversed feedback, so the plain measure is asked too.
    task = problem.task
    plain, margin = _wrong_pairs(Measure(task.schema, task.schema.default_genes()), problem)
    learned, _ = _wrong_pairs(measure, problem)
    if learned > _LIKE_A_COIN and settings.trusts_likelihood:
        yield (
            f"the measure orders its own feedback no better than a coin ({learned:.0%} of the "
            f"pairs are wrong): the feedback may be random, about other columns, or reversed; "
            + _REVERSED
        )
    elif plain - 2 * margin > 0.5 and plain > _WORSE_THAN_A_COIN:
        yield (
            f"the feedback prefers the case that is less like its query in {plain:.0%} of the "
            f"pairs, so it may be reversed: {_REVERSED}"
        )


def _wrong_pairs(measure: Measure, problem: RankingProblem) -> tuple[float, float]:
    """Their share, and its standard error."""
    task, feedback = problem.task, problem.feedback
    if len(feedback) > _MOST_LISTS:
        rows = feedback.to_frame()
        kept = problem.lists.numbers[:: 1 + len(problem.lists) // _MOST_LISTS]
        feedback = type(feedback)(rows[rows["list"].isin(kept)])
    queries = (
        task.queries
        if task.shares_columns
        else task.queries.reindex(columns=[*task.queries, *task.cases])
    )
    errors = errors_by_list(measure, task.cases, feedback, queries, {"wrong": "wrong_pairs"})
    mean = float(np.average(errors["wrong"], weights=errors["weight"]))
    return mean, float(errors["wrong"].std() / np.sqrt(len(errors)))
