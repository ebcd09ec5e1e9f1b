"""One run through the stages of a fit: the search for structure, the genes, and the front."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pandas as pd

from simlearn.base.interrupts import plain_interrupts
from simlearn.cluster.evaluators import open_evaluator
from simlearn.evolution.front import Subsets, demanded
from simlearn.evolution.individual import Individual
from simlearn.evolution.run import Run
from simlearn.fitness.fitness import Fitness
from simlearn.genome.pool import GenePool, Mining
from simlearn.genome.resolution import segments_for
from simlearn.learning.last_stage import FrontRow, LastStage
from simlearn.learning.plan import Plan, Result
from simlearn.learning.problem import Problem
from simlearn.learning.search import Search
from simlearn.measure.measure import Measure

_PLACEMENTS_FOR_ONE_MACHINE = 50_000_000
_FEWEST_GENERATIONS_TO_SEARCH = 3
_ROUNDING = 1e-9


class Attempt:
    """It leaves a `result` even if it is interrupted, once a stage has begun."""

    def __init__(self, plan: Plan) -> None:
        self.plan, settings = plan, plan.settings
        self.run = self._new_run(plan.name, settings.verbose)
        # A user's filter is written for one comparison of each column.
        evolves = settings.structure == "auto" and not settings.has_own_filters
        has_time = (settings.generations or np.inf) >= _FEWEST_GENERATIONS_TO_SEARCH
        self._may_search, self._inherits = evolves and plan.refine and has_time, evolves
        self.pool = self._first_pool()
        self._search: Search | None = None
        self.result: Result | None = None
        self.list_errors = np.empty(0)  # on what is held back, or else on what was learned from

    def _first_pool(self) -> GenePool:
        """Refinement's priors tie rarely judged genes together. Selection needs fewer of them."""
        plan = self.plan
        segments = segments_for(plan.refine * plan.n_pairs / len(plan.problem.task.schema))
        return self._new_pool(Mining(segments, sparing=not plan.refine), self._may_search)

    def _new_pool(self, mining: Mining, searching: bool) -> GenePool:
        problem = self.plan.problem
        return GenePool(
            problem.task,
            self.plan.settings.filters,
            problem.judged,
            mining,
            searching=searching,
            inheriting=self._inherits,
        )

    def learn(self) -> None:
        last = None
        with ExitStack() as stack:
            try:
                with plain_interrupts():
                    if self.pool.rules.searching and self.pool.space.is_open:
                        self._search = self._new_search()
                        self._search.evolve(self.run)
                    last = stack.enter_context(self._last_stage(self._winner(), self.run))
                    last.carry_out()
                    self.result = last.result()
            except KeyboardInterrupt:
                if last is None and self._search:
                    last = stack.enter_context(self._last_stage(self._winner(), self.run))
                self.result = last.result() if last else None
                raise
            self.list_errors = last.list_errors()

    def _winner(self) -> Individual | None:
        return self._search.winner if self._search and self.run.generations else None

    def front(self) -> pd.DataFrame:
        """One row for each number of columns at which the error falls."""
        assert self.result is not None
        plan, measure = self.plan, self.result.measure
        search, winner = self._front_search()
        whole = self.pool.express(winner.blueprint)
        column = self.pool.space.column[whole.attributes]

        def allowed(on: np.ndarray) -> np.ndarray:
            weighed = demanded(whole.genome, measure.genes, on[column])
            return np.bincount(column, weighed, len(on)) > 0

        rows = []
        for number, one in enumerate(self._smaller(search, winner, allowed)):
            run = self._new_run(f"{plan.name}, front {number}")
            with self._last_stage(one, run, whole=False) as last:
                last.carry_out()
                rows.append(last.front_row(last.measure()))
        rows.append(self._whole_row(winner, measure))
        front = pd.DataFrame(rows, columns=["n_attributes", "attributes", "error", "measure"])
        front = front.sort_values(["n_attributes", "error"]).drop_duplicates("n_attributes")
        least_before = front["error"].cummin().shift(fill_value=np.inf)
        front = front[front["error"] < (1 - _ROUNDING) * least_before]
        return front.set_index("n_attributes", drop=False).rename_axis(None)

    def _front_search(self) -> tuple[Search, Individual]:
        search = self._search or self._new_search()
        return search, search.winner

    def _smaller(self, search: Search, winner: Individual, allowed: Subsets) -> list[Individual]:
        run = self._new_run(self.plan.name, self.plan.settings.verbose)
        return search.front(run, winner, allowed)

    def _whole_row(self, winner: Individual, measure: Measure) -> FrontRow:
        with self._last_stage(winner, self._new_run(f"{self.plan.name}, whole")) as last:
            return last.front_row(measure)

    def _new_run(self, name: str, verbose: int = 0) -> Run:
        return Run(name, self.plan.checkpoint, verbose)

    def _new_search(self) -> Search:
        plan = self.plan
        return Search(self.pool, plan.problem, plan.settings, plan.forest)

    @contextmanager
    def _last_stage(
        self, winner: Individual | None, run: Run, whole: bool = True
    ) -> Iterator[LastStage]:
        """For the winner's structure, or else for the first."""
        plan, settings, founder = self.plan, self.plan.settings, self.pool.space.founder
        expression = self.pool.express(winner.blueprint if winner else founder, whole)
        schema = expression.genome.schema
        # A walker's steps follow one another, and each is too short to be worth a round trip.
        is_local = plan.refine and plan.n_pairs * len(schema) <= _PLACEMENTS_FOR_ONE_MACHINE
        n_jobs = None if settings.cluster and is_local else settings.n_jobs
        with ExitStack() as stack:

            def placed(problem: Problem, cluster: str | None) -> Fitness:
                shards = problem.shards(schema, expression.asked, expression.offered)
                evaluator = stack.enter_context(open_evaluator(shards, n_jobs, cluster))
                return Fitness(schema, evaluator, problem.likelihood)

            fitness = placed(plan.problem, None if is_local else settings.cluster)
            judge = placed(plan.held, None) if plan.held else None
            # A search that found nothing leaves no trace: the result is that of no search.
            is_plain = founder.is_linear and not founder.contexts
            found = winner is not None and (winner.blueprint != founder or not is_plain)
            heirs = (
                partial(self._search.heirs, winner) if self._search and winner and found else None
            )
            yield LastStage(plan, expression, fitness, judge, run, heirs)
