"""Evaluators for a `Retrieving` problem, whose pairs change as the measure moves."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from simlearn.cluster.evaluators import Evaluator, ShardTask, open_evaluator
from simlearn.genome.pool import Expression
from simlearn.learning.plan import Plan
from simlearn.learning.problem import Retrieving
from simlearn.structure.formula import Formula


class Renewed(ExitStack):
    """An evaluator for the problem as the latest measures left it, and for what is held back."""

    def __init__(self, plan: Plan, expression: Expression) -> None:
        super().__init__()
        assert isinstance(plan.problem, Retrieving)
        self.plan, self._expression = plan, expression
        self.problem = self.best = plan.problem
        self._evaluator: Evaluator | None = None

    def renew(self, measures: Sequence[Formula]) -> np.ndarray:
        self.close()
        is_first = self.problem is self.plan.problem
        self._evaluator, self.problem = None, self.problem.renewed(measures)
        if is_first or self.problem.held_out_losses().sum() < self.best.held_out_losses().sum():
            self.best = self.problem
        return self.problem.held_out_losses()

    def map(self, task: ShardTask, *arguments: Any) -> list[Any]:
        if self._evaluator is None:
            settings = self.plan.settings
            # A descent's steps follow one another, and each is too short to be worth a round trip.
            cluster = None if self.plan.refine else settings.cluster
            n_jobs = None if settings.cluster and not cluster else settings.n_jobs
            shards = self.shards(self.problem)
            self._evaluator = self.enter_context(open_evaluator(shards, n_jobs, cluster))
        return self._evaluator.map(task, *arguments)

    def shards(self, problem: Retrieving) -> Iterator[Any]:
        expression = self._expression
        return problem.shards(expression.genome.schema, expression.asked, expression.offered)


class HeldBack:
    """An evaluator for what is held back, under the latest measures."""

    def __init__(self, renewed: Renewed) -> None:
        self._renewed = renewed
        self._placed: tuple[Retrieving | None, list[Any]] = None, []

    def map(self, task: ShardTask, *arguments: Any) -> list[Any]:
        problem = self._renewed.problem
        if self._placed[0] is not problem:
            held = problem.judging(self._renewed.plan.held)
            self._placed = problem, list(self._renewed.shards(held))
        return [task(shard, *arguments) for shard in self._placed[1]]
