"""Judging a measure, or a way of learning one, only on queries that it never saw."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.base import clone

from simlearn.cases.schema import Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import Splitter
from simlearn.fitness.evaluation import errors_by_list
from simlearn.genome.mining import is_identifier
from simlearn.learning.baseline import Baseline
from simlearn.learning.comparison import Quality, compare
from simlearn.learning.learner import MeasureLearner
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
            with warnings.catch_warnings(action="ignore"):  # they are about a measure nobody keeps
                again = clone(learner).set_params(front=False)
                again.fit(self._cases, training, self._queries)
            judged.append((again.measure_, test))
        if not judged:
            raise ValueError("the other queries' feedback only mirrors what is held back")
        return self._quality(judged, splitter)

    def on_unseen(self, learned_from: Feedback, held_back: Feedback) -> Quality:
        """Judge the measure itself, leaving out what `held_back` shares with its own feedback."""
        splitter = self.splitter(learned_from + held_back)
        unseen = splitter.apart_from(np.arange(len(learned_from)))
        if unseen is None:
            raise ValueError(
                "nothing is held back: the measure's own feedback has every one of those queries"
            )
        quality = self._quality([(self._measure, unseen)], splitter)
        return quality._replace(n_left_out=len(held_back.queries) - len(unseen.queries))

    def _quality(
        self, judged: list[tuple[Measure, Feedback]], splitter: Splitter[Feedback]
    ) -> Quality:
        cases = self._baseline.widened(self._cases)

        def errors(measure: Measure, test: Feedback) -> pd.DataFrame:
            table = errors_by_list(measure, cases, test, self._queries)
            stated = test.to_frame().groupby("list")["weight"].mean()[table.index]
            weights = table["weight"] * stated.mean()  # unscaled, so tests compare
            return table.assign(weight=weights, group=splitter.groups_of(test)[table.index])

        before = pd.concat(errors(self._baseline.measure, test) for _, test in judged)
        after = pd.concat(errors(measure, test) for measure, test in judged)
        names = after.columns.drop(["query", "weight", "group"])
        names = sorted(names, key=lambda name: name != _DECISIVE_ERROR)
        return Quality(self._baseline, compare(before, after, names), after["query"].nunique())
