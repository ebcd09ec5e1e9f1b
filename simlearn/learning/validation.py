"""Judging a measure, or a way of learning one, only on queries that it never saw."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.base import clone

from simlearn.cases.schema import Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.feedback.splitting import Splitter, scorable
from simlearn.fitness.evaluation import errors_by_list
from simlearn.genome.mining import is_identifier
from simlearn.learning.baseline import Baseline
from simlearn.learning.comparison import Comparison, Quality, compare
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.pair_quality import Trial, has_both_answers, on_matches, on_ratings
from simlearn.measure.measure import Measure

USUAL_FOLDS = 3
_DECISIVE_ERROR = "wrong_pairs"


class Validation:
    """Compares with a baseline on held-back feedback, for the commands and the report alike.

    Parameters
    ----------
    measure : Measure
        What was learned from all the feedback.
    baseline : Baseline
    cases, queries : DataFrame
        As for `fit`.
    """

    def __init__(
        self,
        measure: Measure,
        baseline: Baseline,
        cases: pd.DataFrame,
        queries: pd.DataFrame | None,
    ) -> None:
        self._measure = measure
        self._baseline = baseline
        self._cases = cases
        self._queries = queries

    def splitter(self, feedback: Feedback) -> Splitter[Feedback]:
        """Queries that differ only in an identifier, or in what was given no weight, are equal."""
        schema = self._measure.schema
        stated = self._baseline.measure.weights
        counting = [
            attribute
            for attribute, weight in zip(schema.attributes, self._measure.genes, strict=False)
            if weight > 0
            or (
                stated.get(attribute.column, 1) > 0
                and not is_identifier(attribute, attribute.encode_cases(self._cases))
            )
        ]
        return Splitter(feedback, self._cases, self._queries, Schema(counting))

    def by_relearning(
        self,
        learner: MeasureLearner,
        splitter: Splitter[Feedback],
        splits: Iterable[tuple[Feedback, Feedback]],
    ) -> Quality:
        """Fit a copy of the learner to each training part, and judge it on the test part."""
        judged = []
        for training, test in splits:
            if parts_of(training.to_frame()).matches.any() and not has_both_answers(training):
                continue
            with warnings.catch_warnings(action="ignore"):  # they are about a measure nobody keeps
                again = clone(learner).set_params(front=False)
                again.fit(self._cases, training, self._queries)
            judged.append((again.measure_, training, test))
        if not judged:
            raise ValueError(
                "the other queries' feedback only mirrors what is held back, or has one answer"
            )
        return self._quality(judged, splitter)

    def on_unseen(self, learned_from: Feedback, held_back: Feedback) -> Quality:
        """Judge the measure itself, leaving out what `held_back` shares with its own feedback."""
        splitter = self.splitter(learned_from + held_back)
        unseen = splitter.apart_from(np.arange(len(learned_from)))
        if unseen is None:
            raise ValueError(
                "nothing is held back: the measure's own feedback has every one of those queries"
            )
        quality = self._quality([(self._measure, learned_from, unseen)], splitter)
        return quality._replace(n_left_out=len(held_back.queries) - len(unseen.queries))

    def _quality(
        self, judged: list[tuple[Measure, Feedback, Feedback]], splitter: Splitter[Feedback]
    ) -> Quality:
        """From each measure, with what it has learned from and what it is tested on."""
        cases = self._baseline.widened(self._cases)
        trials = [
            Trial(self._baseline.measure, measure, training, test, splitter.groups_of(test))
            for measure, training, test in judged
        ]
        of_matches, matches = on_matches(trials, cases, self._queries)
        of_ratings = on_ratings(trials, cases, self._queries)
        if not (comparisons := [*self._on_lists(trials, cases), *of_matches, *of_ratings]):
            raise ValueError("too little is held back for a measure to get anything wrong")
        tests = [trial.test.to_frame() for trial in trials]
        n_queries = pd.concat(rows["query"][scorable(rows)] for rows in tests).nunique()
        return Quality(self._baseline, comparisons, n_queries, matches=matches)

    def _on_lists(self, trials: list[Trial], cases: pd.DataFrame) -> list[Comparison]:
        if not (trials := [one for one in trials if parts_of(one.test.to_frame()).lists.any()]):
            return []

        def errors(measure: Measure, trial: Trial) -> pd.DataFrame:
            table = errors_by_list(measure, cases, trial.test.only_lists(), self._queries)
            stated = trial.test.to_frame().groupby("list")["weight"].mean()[table.index]
            weights = table["weight"] * stated.mean()  # unscaled, so tests compare
            return table.assign(weight=weights, group=trial.groups[table.index])

        before = pd.concat(errors(trial.baseline, trial) for trial in trials)
        after = pd.concat(errors(trial.learned, trial) for trial in trials)
        names = after.columns.drop(["query", "weight", "group"])
        return compare(before, after, sorted(names, key=lambda name: name != _DECISIVE_ERROR))
