"""A learned measure beside its baseline, on held-back matches and ratings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.fitness.pair_evaluation import (
    match_figures,
    scored_matches,
    scored_ratings,
    search_precision,
)
from simlearn.learning.comparison import Comparison, Estimate, MatchQuality, compare, estimate
from simlearn.measure.measure import Measure

_RIVALS = 256  # the other ratings that each one is compared with


class Trial(NamedTuple):
    """Feedback to `test` two measures on. `groups` has the group of each of its lists."""

    baseline: Measure
    learned: Measure
    training: Feedback
    test: Feedback
    groups: np.ndarray


def has_both_answers(feedback: Feedback) -> bool:
    """Whether a probability of a match can be learned from it."""
    rows = feedback.to_frame()
    return rows["utility"][parts_of(rows).matches].nunique() == 2


def on_matches(
    trials: Sequence[Trial], cases: pd.DataFrame, queries: pd.DataFrame | None
) -> tuple[list[Comparison], MatchQuality | None]:
    """A measure without a probability gets the best one for the training pairs."""
    trials = [one for one in trials if parts_of(one.test.to_frame()).matches.any()]
    if not (trials := [one for one in trials if has_both_answers(one.training)]):
        return [], None

    before, baseline = _held_back([one.baseline for one in trials], trials, cases, queries)
    after, learned = _held_back([one.learned for one in trials], trials, cases, queries)
    comparisons = compare(before, after, ["wrong_decisions", "brier_score"])
    return comparisons, MatchQuality(baseline, learned, after)


def _held_back(
    measures: Sequence[Measure],
    trials: Sequence[Trial],
    cases: pd.DataFrame,
    queries: pd.DataFrame | None,
) -> tuple[pd.DataFrame, dict[str, Estimate]]:
    """The trials' test pairs, each scored by its trial's measure, and their figures."""
    parts, precisions = [], []
    for measure, trial in zip(measures, trials, strict=True):
        if measure.calibration is None:
            measure = measure.calibrated(cases, trial.training, queries)
        rows = scored_matches(measure, cases, trial.test, queries)
        parts.append(rows.assign(group=trial.groups[rows["list"]]))
        precisions.append(search_precision(measure, cases, trial.test, queries))
    scored = pd.concat(parts)
    scored["wrong_decisions"] = (scored["taken"] != scored["match"]).astype(float)
    scored["brier_score"] = (scored["probability"] - scored["match"]) ** 2
    in_search = Estimate(pd.Series(precisions).mean(), np.nan, np.nan)
    return scored, _figures(scored) | {"search_precision": in_search}


def _figures(scored: pd.DataFrame) -> dict[str, Estimate]:
    """Precision, recall and F1 are each the share of right answers among some of the pairs."""
    found = {name: Estimate(value, np.nan, np.nan) for name, value in match_figures(scored).items()}
    taken, same = (scored[name].to_numpy(float) for name in ("taken", "match"))
    for name, counts in {"precision": taken, "recall": same, "f1": taken + same}.items():
        if (among := counts > 0).any():
            weights = counts * scored["weight"].to_numpy()
            parts = taken * same, weights, scored["group"].to_numpy()
            found[name] = estimate(*(part[among] for part in parts))
    return found


def on_ratings(
    trials: Sequence[Trial], cases: pd.DataFrame, queries: pd.DataFrame | None
) -> list[Comparison]:
    """Each trial's ratings are compared among themselves."""
    if not (trials := [one for one in trials if parts_of(one.test.to_frame()).ratings.any()]):
        return []

    def scored(measure: Measure, trial: Trial) -> pd.DataFrame:
        rows = scored_ratings(measure, cases, trial.test, queries)
        ordered = rows.sort_values("utility", kind="stable")
        rivals = ordered.iloc[np.linspace(0, len(rows) - 1, min(len(rows), _RIVALS)).round()]
        rated, scores = (
            np.sign(np.subtract.outer(rows[name].to_numpy(), rivals[name].to_numpy()))
            for name in ("utility", "agreement")
        )
        n_unlike = np.abs(rated).sum(axis=1)
        wrong = (1 - (rated * scores).sum(axis=1) / n_unlike) / 2
        # A rating also takes part in the others' shares, which doubles its pull on their mean.
        wrong = 2 * wrong - np.average(wrong, weights=n_unlike)
        weight = n_unlike / len(rivals)
        return rows.assign(group=trial.groups[rows["list"]], weight=weight, wrong_rated_pairs=wrong)

    before = pd.concat(scored(trial.baseline, trial) for trial in trials)
    after = pd.concat(scored(trial.learned, trial) for trial in trials)
    return compare(before, after, ["wrong_rated_pairs"])
