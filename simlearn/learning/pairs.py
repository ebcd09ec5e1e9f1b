"""The problem of pairs that are judged on one scale: matches and ratings, with any lists beside."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, Schema
from simlearn.evolution.checkpoint import digest
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.feedback.splitting import Splitter
from simlearn.fitness.calibrating import calibration_of, check_both_answers
from simlearn.fitness.common_scale import CommonScaleLikelihood
from simlearn.fitness.look_alikes import LookAlikes
from simlearn.fitness.objectives import Objective
from simlearn.fitness.pairs import Pairs, matches_of
from simlearn.genome.material import Judged
from simlearn.genome.priors import Spreads
from simlearn.labels.importance import ForestTable
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.settings import Settings
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula

_PAIRS_FOR_A_FOREST = 5_000
_HELD_WITHOUT_WALKERS = 0.2  # the share of the queries on which the calibration is then chosen
_PAIRS_IN_A_RANKING = 15  # of the rarer answer, that tell as much as a ranking of ten


class PairProblem:
    """A `Problem` in which every pair counts, whether or not it shares a query with another.

    Look-alikes that were `mined` from the tables are learned from as non-matches.
    """

    # Sameness ends more abruptly than usefulness does, and often at the first difference.
    spreads = Spreads(decay=3.0, step=1.0, shape_of_side=1.2)

    def __init__(
        self,
        task: Task,
        feedback: Feedback,
        objective: Objective,
        by_errors: bool = False,
        mined: Pairs | None = None,
    ) -> None:
        self._by_errors, self._mined = by_errors, mined
        self._is_hard_enough = False  # until a calibration has found no look-alikes
        self.task, self.feedback, self.objective = task, feedback, objective
        rows = feedback.to_frame()
        parts = parts_of(rows)
        self.scales: dict[str, Pairs] = {}
        self._marked = marked = matches_of(feedback, task.schema, task.cases, task.queries)
        if marked and mined:
            self.scales["matches"] = marked + mined[np.isin(mined.query_rows, marked.query_rows)]
        elif marked:
            self.scales["matches"] = marked
        if parts.ratings.any():
            ratings = Pairs.of(rows[parts.ratings], task.cases, task.queries)
            self.scales["ratings"] = ratings.meeting(task.schema, task.cases, task.queries)
        self.rankings = None
        if parts.lists.any() or not self.scales:
            self.rankings = RankingProblem(task, feedback.only_lists(), objective, by_errors)
        self.likelihood = CommonScaleLikelihood(self.rankings.likelihood if self.rankings else None)
        self.folded_likelihood = replace(self.likelihood, folded="matches" in self.scales)

    def prepared(self, settings: Settings, objective: Any) -> Settings:
        """Refuse what cannot be learned, and return the settings for a fit to it."""
        if not self.rankings:
            if objective != "index_error":
                raise ValueError("an objective is for lists, and this feedback has none")
            self.task.forbid("contexts")  # they would put each query on a scale of its own
        if "matches" not in self.scales:
            return settings
        check_both_answers(self.scales["matches"])
        has_walkers = settings.refine and settings.trusts_likelihood
        if has_walkers or settings.validation_fraction is not None:
            return settings
        return replace(settings, validation_fraction=_HELD_WITHOUT_WALKERS)

    @cached_property
    def judged(self) -> Judged:
        parts = [self.rankings.judged[:3]] if self.rankings else []
        for pairs in self.scales.values():
            gains = (pd.Series(pairs.utility).rank().to_numpy() - 0.5) / len(pairs) - 0.5
            parts.append((pairs.query_rows, pairs.case_rows, gains))
        query_rows, case_rows, gains = map(np.concatenate, zip(*parts, strict=True))
        return Judged(query_rows, case_rows, gains, one_scale=True)

    @property
    def information(self) -> float:
        counts = [np.bincount(pairs.levels(), pairs.weight) for pairs in self.scales.values()]
        rarer = sum(2 * (count.sum() - count.max()) for count in counts)
        of_lists = self.rankings.information if self.rankings else 0
        return max(rarer / _PAIRS_IN_A_RANKING + of_lists, 0.1)

    @property
    def n_groups(self) -> int:
        return self._splitter.n_groups

    @cached_property
    def _splitter(self) -> Splitter[Feedback]:
        return self.task.splitter(self.feedback)

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        training, held = (
            type(self)(self.task, part, self.objective, self._by_errors, self._mined)
            for part in self._splitter.split(fraction, rng)
        )
        return training, held

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        part = copy(self)
        share = most_pairs / len(self.judged.gains)
        part.scales = {
            name: pairs.sample(int(np.ceil(share * len(pairs))) + 1, rng)
            for name, pairs in self.scales.items()
        }
        if self.rankings:
            n_listed = len(self.rankings.judged.gains)
            part.rankings = self.rankings.sample(int(np.ceil(share * n_listed)), rng)
        del part.judged
        return part

    def shards(self, schema: Schema, asked: Encoded, offered: Encoded) -> Iterator[Any]:
        if self.rankings:
            yield from self.rankings.shards(schema, asked, offered)
        for pairs in self.scales.values():
            yield from pairs.shards(schema, asked, offered)

    def forest_weights(self, rng: np.random.Generator) -> pd.Series:
        """From a forest that predicts each pair's level from its local similarities."""
        schema = self.task.schema
        attributes = np.arange(len(self.task.schema))
        found = [self.rankings.forest_weights(rng).to_numpy()] if self.rankings else []
        for pairs in self.scales.values():
            pairs = pairs.sample(_PAIRS_FOR_A_FOREST, rng)
            rows = pairs.query_rows, pairs.case_rows
            local = schema.place(self.task.asked, self.task.offered, *rows)
            inputs = local.read(schema.default_genes()), attributes, pairs.levels()
            weights = ForestTable(*inputs, False, pairs.weight, rng).importances(attributes)
            found.append(weights / weights.sum())
        return pd.Series(np.mean(found, axis=0), pd.Index(schema.names, name="attribute"))

    def identity(self) -> dict[str, str]:
        lists = self.rankings and self.rankings.identity()
        return {"feedback": digest(lists, [(n, astuple(p)) for n, p in self.scales.items()])}

    def calibrated(
        self, measure: Measure, by_fold: Sequence[Formula], held: Self | None
    ) -> Measure:
        """On the pairs that are `held` back if they have both answers, or else fold by fold."""
        marked = self._marked
        if held and held._marked and np.ptp(held._marked.utility):
            marked, by_fold = held._marked, ()
        if marked is None or not np.ptp(marked.utility):
            return measure
        task = self.task
        seed = next(iter(task.seed_formulas), None)
        if seed and not set(seed.schema.case_columns) <= set(task.cases.columns):
            seed = None  # its probabilities were of other records
        tables = task.cases, task.queries
        calibration, alike = calibration_of(measure, marked, *tables, by_fold, seed)
        self._is_hard_enough = not alike
        return Measure(measure.schema, measure.genes, measure.structure, calibration)

    def harder_for(self, measure: Measure) -> Self | None:
        """With the look-alikes that mislead the measure, if there are enough to learn again."""
        if self._is_hard_enough or not (self._marked and measure.calibration):
            return None
        mined = LookAlikes(
            measure, self._marked, self.task.cases, self.task.queries
        ).hard_negatives()
        if not mined:
            return None
        if self._mined:
            mined = self._mined + mined[~self._mined.holds(mined.query_rows, mined.case_rows)]
        return type(self)(self.task, self.feedback, self.objective, self._by_errors, mined)
