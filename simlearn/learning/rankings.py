"""The problem of ordering cases as a teacher does."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, Schema
from simlearn.evolution.checkpoint import digest
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import Splitter
from simlearn.fitness.attention import Fair, fair_lists
from simlearn.fitness.evaluation import ScoredLists
from simlearn.fitness.lists import Lists, Shard
from simlearn.fitness.objectives import Objective
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.genome.material import Judged
from simlearn.genome.priors import Spreads
from simlearn.labels.forest import feedback_forest_weights
from simlearn.learning.must_haves import qualified
from simlearn.learning.task import Task
from simlearn.structure.formula import Formula


class RankingProblem:
    """A `Problem` whose evidence is lists of cases, each in the teacher's order for a query.

    Parameters
    ----------
    by_errors : bool
        Whether errors may decide the result, and not only the likelihood. They know nothing of
        positions, so the `lists` then make up for those by their weights.
    """

    spreads = Spreads()

    def __init__(
        self, task: Task, feedback: Feedback, objective: Objective, by_errors: bool = False
    ) -> None:
        self.task, self._by_errors = task, by_errors
        self.feedback, self.n_objecting = qualified(feedback, task.schema, task.cases, task.queries)
        self.lists = self.as_shown = Lists(self.feedback, task.cases, task.queries)
        if by_errors:
            self.lists = self._fair.lists
        self.likelihood = RankingLikelihood.of(self.lists, objective)

    @cached_property
    def _fair(self) -> Fair:
        task = self.task
        plain = Formula(task.schema, task.schema.default_genes())
        return fair_lists(self.as_shown, plain, task.asked, task.offered)

    @property
    def has_positions(self) -> bool:
        return len(self.as_shown.places) > 0

    def fair_error(self, formula: Formula) -> float:
        """The objective's error, in which following the positions earns nothing."""
        scored = ScoredLists(formula, self.task.cases, self.feedback, self.task.queries, self._fair)
        table = scored.errors({"error": self.likelihood.objective})
        return float(np.average(table["error"], weights=table["weight"]))

    @cached_property
    def judged(self) -> Judged:
        sizes = np.diff(self.lists.starts)
        by_list = pd.Series(self.lists.utility).groupby(np.arange(len(sizes)).repeat(sizes))
        gains = (by_list.rank().to_numpy() - 0.5) / sizes.repeat(sizes) - 0.5
        return Judged(*self.lists.pairs, gains)

    @property
    def information(self) -> float:
        return self.lists.information

    @property
    def n_groups(self) -> int:
        return self._splitter.n_groups

    @cached_property
    def _splitter(self) -> Splitter[Feedback]:
        return self.task.splitter(self.feedback)

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        training, held = (
            type(self)(self.task, part, self.likelihood.objective, self._by_errors)
            for part in self._splitter.split(fraction, rng)
        )
        return training, held

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        part = copy(self)
        part.lists = self.lists.sample(most_pairs, rng)
        vars(part).pop("judged", None)
        return part

    def shards(self, schema: Schema, asked: Encoded, offered: Encoded) -> Iterator[Shard]:
        return self.lists.shards(schema, asked, offered)

    def forest_weights(self, rng: np.random.Generator) -> pd.Series:
        task = self.task
        return feedback_forest_weights(task.schema, task.asked, task.offered, self.lists, rng)

    def identity(self) -> dict[str, str]:
        lists = self.as_shown
        return {
            "feedback": digest((lists.pairs, lists.starts, lists.utility, lists.weight)),
            "judges": digest(lists.judge),
            "positions": digest(np.nan_to_num(lists.position)),
        }
