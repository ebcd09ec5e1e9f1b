"""What a user should be warned of after a fit to feedback."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from simlearn.base.wording import listing
from simlearn.cases.showing import counted
from simlearn.fitness.evaluation import errors_by_list
from simlearn.learning.pairs import PairProblem
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.review import Review
from simlearn.learning.settings import Settings
from simlearn.measure.measure import Measure
from simlearn.structure.agreement import agreements
from simlearn.structure.phrases import in_plain_words

_MOST_LISTS, _FEWEST_LISTS = 2000, 8
_LIKE_A_COIN, _WORSE_THAN_A_COIN = 0.45, 0.58  # shares of wrongly ordered pairs
_HARDLY_LIKELIER = 0.5
_FALSE_ALARMS = 0.05
_REVERSED = "if a low number means a good case, give it as a rank, or negate it"


def _conflicts(conflicts: pd.DataFrame, measure: Measure) -> Iterator[str]:
    for conflict in in_plain_words(conflicts, measure).itertuples():
        yield (
            f"the feedback pushes against {conflict.entry}: {conflict.attribute}, "
            f"{conflict.part}, is held at {conflict.value:.2f}, and the feedback prefers about "
            f"{conflict.feedback_prefers:.2f}"
        )


def doubts_about_pairs(
    measure: Measure, conflicts: pd.DataFrame, problem: PairProblem, settings: Settings
) -> Iterator[str]:
    if problem.rankings:
        yield from doubts_about(measure, conflicts, problem.rankings, settings)
    else:
        yield from _conflicts(conflicts, measure)
    task = problem.task
    plain = Measure(task.schema, task.schema.default_genes())
    compared = problem.scales if task.shares_columns else {}
    for name, pairs in compared.items():
        agreement = agreements(plain, *pairs.encoded(task.schema, task.cases, task.queries))
        if np.ptp(agreement) and spearmanr(agreement, pairs.utility, alternative="less")[1] < 1e-3:
            yield f"the {name} favour the pairs that are less alike, so they may be reversed"
    if measure.calibration and (matches := problem.scales.get("matches")):
        usual = np.average(matches.utility, weights=matches.weight)
        best = measure.calibration.probabilities(np.array(1.0), np.array(1.0))
        if best - usual < _HARDLY_LIKELIER * min(usual, 1 - usual):
            yield (
                f"the measure hardly tells the matches from the other pairs: {usual:.0%} of them "
                f"match, and it gives equal records {best:.0%}"
            )


def doubts_about(
    measure: Measure, conflicts: pd.DataFrame, problem: RankingProblem, settings: Settings
) -> Iterator[str]:
    yield from _conflicts(conflicts, measure)
    if problem.n_objecting:
        yield (
            f"in {counted(problem.n_objecting, 'list')} the best case fails a must-have; such "
            "cases are not learned from, and are never retrieved"
        )
    if len(problem.as_shown) < _FEWEST_LISTS:
        return
    task = problem.task
    # Merits can explain part of reversed feedback, so the plain measure is asked too.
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


def doubts_in(review: Review) -> Iterator[str]:
    yield from review.confounding
    # By Hoeffding's bound, chance makes none of so many judges worse than this.
    judges = review.judges.astype(float)
    by_chance = np.sqrt(np.log(len(judges) / _FALSE_ALARMS + 1) / (2 * judges["lists"]))
    if len(contrary := judges.index[judges["wrong_pairs"] > 0.5 + by_chance]):
        yield (
            f"the lists of the judge {listing(contrary)} run against the measure, and so are "
            f"hardly learned from; they may be reversed: {_REVERSED}"
        )


def _wrong_pairs(measure: Measure, problem: RankingProblem) -> tuple[float, float]:
    """Their share, and its standard error."""
    task, feedback = problem.task, problem.feedback
    if len(feedback) > _MOST_LISTS:
        rows = feedback.to_frame()
        kept = problem.as_shown.numbers[:: 1 + len(problem.as_shown) // _MOST_LISTS]
        feedback = type(feedback)(rows[rows["list"].isin(kept)])
    queries = (
        task.queries
        if task.shares_columns
        else task.queries.reindex(columns=[*task.queries, *task.cases])
    )
    errors = errors_by_list(measure, task.cases, feedback, queries, {"wrong": "wrong_pairs"})
    mean = float(np.average(errors["wrong"], weights=errors["weight"]))
    return mean, float(errors["wrong"].std() / np.sqrt(len(errors)))
