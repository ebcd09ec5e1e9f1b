"""Default against learned errors, only ever on queries that the judged measure never saw."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from tqdm.auto import tqdm

from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import FEWEST_GROUPS, Splitter
from simlearn.fitness.evaluation import errors_by_list
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import fit_quietly
from simlearn.measure.measure import Measure

RANKING_ERRORS = {
    "wrong_pairs": "Pairs of cases in the wrong order",
    "index_error": "The same, counting most where it matters (index error)",
    "top_k": "The teacher's best three, missing from the top three",
    "ndcg": "Usefulness lost down the list (1 − nDCG)",
}


class Estimate(NamedTuple):
    """A mean, with its 95% confidence interval; the ends are NaN with only one query."""

    mean: float
    low: float
    high: float


class Comparison(NamedTuple):
    """One kind of error under both measures, and the default's minus the learned one's."""

    name: str
    default: Estimate
    learned: Estimate
    gain: Estimate


class Quality(NamedTuple):
    """`method` is "own" where the measure itself is judged, and "folds" for relearned ones."""

    method: str
    comparisons: list[Comparison]
    n_queries: int
    n_left_out: int = 0
    as_shares: bool = True


def estimate(values: np.ndarray, weights: np.ndarray, queries: np.ndarray) -> Estimate:
    """A weighted mean. The rows of one query are not independent, so queries are the sample."""
    mean = float(np.average(values, weights=weights))
    strays = np.bincount(pd.factorize(queries)[0], weights * (values - mean)) / weights.sum()
    if (n := len(strays)) < 2:
        return Estimate(mean, np.nan, np.nan)
    margin = float(stats.t.ppf(0.975, n - 1) * np.sqrt(n / (n - 1) * (strays**2).sum()))
    return Estimate(mean, mean - margin, mean + margin)


def compare(
    default: pd.DataFrame, learned: pd.DataFrame, names: Mapping[str, str]
) -> list[Comparison]:
    """From two tables with the same rows, and the columns `query`, `weight` and `names`."""
    sample = default["weight"].to_numpy(), default["query"].to_numpy()
    found = []
    for column, name in names.items():
        before, after = default[column].to_numpy(), learned[column].to_numpy()
        found.append(
            Comparison(name, *(estimate(v, *sample) for v in (before, after, before - after)))
        )
    return found


def on_unseen_feedback(
    measure: Measure, cases: pd.DataFrame, feedback: Feedback, held: Feedback, queries: Any
) -> Quality:
    """Judge the measure itself on `held`, less what that shares with its own `feedback`."""
    unseen = Splitter(feedback + held, cases, queries, measure.schema).apart_from(
        np.arange(len(feedback))
    )
    if unseen is None:
        raise ValueError(
            "nothing is held back: the measure's own feedback has every one of those queries"
        )
    default, learned = _both_errors(measure, cases, unseen, queries)
    left_out = len(held.queries) - len(unseen.queries)
    comparisons = compare(default, learned, RANKING_ERRORS)
    return Quality("own", comparisons, learned["query"].nunique(), left_out)


def by_relearning(
    learner: MeasureLearner,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: Any,
    folds: int,
    rng: np.random.Generator,
    verbose: Any = 0,
) -> Quality | None:
    """Cross-validate by query. None if there is too little feedback to divide."""
    splitter = Splitter(feedback, cases, queries)
    if splitter.n_groups < FEWEST_GROUPS:
        return None
    tables = []
    parts = splitter.folds(folds, rng)
    for training, held, _ in tqdm(parts, "Holding queries back", unit="fold", disable=not verbose):
        measure = fit_quietly(learner, cases, training, queries).measure_
        tables.append(_both_errors(measure, cases, held, queries))
    if not tables:
        return None
    default, learned = map(pd.concat, zip(*tables, strict=True))
    return Quality("folds", compare(default, learned, RANKING_ERRORS), learned["query"].nunique())


def _both_errors(
    measure: Measure, cases: pd.DataFrame, feedback: Feedback, queries: Any
) -> list[pd.DataFrame]:
    """Each list's errors under the default and under the measure."""
    weights = feedback.to_frame().groupby("list")["weight"].mean()  # unscaled, so folds compare
    both = measure.untrained(), measure
    tables = (errors_by_list(one, cases, feedback, queries) for one in both)
    return [table.assign(weight=weights) for table in tables]
