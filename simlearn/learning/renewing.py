"""The order of the stages for a `Retrieving` problem: learn, search, and learn the winner."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from simlearn.base.interrupts import plain_interrupts
from simlearn.base.lanes import NARROW
from simlearn.evolution.front import Subsets
from simlearn.evolution.individual import Individual
from simlearn.evolution.nursery import Brood
from simlearn.evolution.run import Run
from simlearn.evolution.structures import FOUNDER_STEPS
from simlearn.genome.pool import GenePool, Mining
from simlearn.learning.attempt import Attempt
from simlearn.learning.last_stage import FrontRow, front_row
from simlearn.learning.plan import Plan
from simlearn.learning.problem import Retrieving
from simlearn.learning.promise import shows_promise
from simlearn.learning.renewed import Renewed
from simlearn.learning.renewing_stage import RenewingStage
from simlearn.learning.search import Search
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula

_MINING = Mining(segments=7, follows_evidence=False)
_OFFSPRING, _SEARCHING_GENERATIONS, _PATIENCE = 8, 2, 1
# What a structure must gain on held-out folds, which had a part in choosing it.
_SUPPORT, _DOUBT = 3.0, 1.5  # in nats, and in standard errors
_REFITS, _NESTED_SIZES = 4, 10


class RenewingAttempt(Attempt):
    """The first structure is learned before the search, which then has its neighbours to go on.

    The search's winner is learned in the same way, and kept if the held-out folds support it.
    """

    def __init__(self, plan: Plan) -> None:
        checkpoint, settings = plan.checkpoint, plan.settings
        self._refits_refine = plan.refine
        if checkpoint and (checkpoint.version == 1 or checkpoint.part(f"{plan.name}.selection")):
            # Version 1 held a population, which selection takes up.
            generations = settings.generations or (2 if plan.refine else None)
            plan = plan._replace(refine=False, settings=replace(settings, generations=generations))
        super().__init__(plan)
        self._kept: Individual | None = None

    def _first_pool(self) -> GenePool:
        return self._new_pool(_MINING, searching=False)

    def learn(self) -> None:
        with plain_interrupts():
            first = self._learned(None)
            if self._may_search and first.is_worth_a_search():
                self.pool = self._new_pool(_MINING, searching=True)
            if not (self.pool.rules.searching and self.pool.space.is_open):
                return
            assert self.result is not None
            plain, search = self.result, self._search_on(first)
            if not shows_promise(search, first, self.plan.settings):
                return
            try:
                search.evolve(self.run)
                if search.winner.blueprint != self.pool.space.founder:
                    self.run.name += ", structured"
                    gains = first.held_out_losses() - self._learned(search.winner).held_out_losses()
                    if gains.sum() > _SUPPORT + _DOUBT * gains.std() * np.sqrt(len(gains)):
                        self._kept = search.winner
            finally:
                logged = {"history": self.run.history(), "n_evaluations": self.run.n_evaluations}
                self.result = replace(self.result if self._kept else plain, **logged)

    def _learned(self, winner: Individual | None) -> Retrieving:
        with self._last_stage(winner, self.run) as last:
            try:
                last.carry_out()
            finally:
                self.result = last.result()
            if not self.plan.settings.trusts_likelihood:
                self.list_errors = last.list_errors()
            return last.renewed.best

    def cross_validate(self) -> None:
        """Selection has learned from every fold, so it is repeated without each of them."""
        problem = self.plan.problem
        assert self.result is not None and isinstance(problem, Retrieving)
        if self.plan.refine:
            return
        unseen = []
        for number in range(_REFITS):
            plan = self.plan._replace(
                name=f"{self.plan.name}, without {number}",
                problem=problem.without(np.arange(number, NARROW, _REFITS)),
                held=None,
                settings=replace(self.plan.settings, structure="sum", verbose=0),
                refine=self._refits_refine,
                rng=np.random.default_rng([self.plan.settings.seed, 2, number]),
            )
            plan = plan._replace(forest=partial(plan.problem.forest_weights, plan.rng))
            expression = self.pool.express(self.pool.space.founder)
            with Renewed(plan, expression) as renewed:
                run = self._new_run(plan.name)
                (last := RenewingStage(plan, expression, renewed, run)).carry_out()
                measure = last.measure()
            unseen.append(Formula(self.result.measure.schema, measure.genes, measure.structure))
        self.result = replace(self.result, problem=problem.renewed(unseen * (NARROW // _REFITS)))

    def _search_on(self, problem: Retrieving) -> Search:
        settings = self.plan.settings
        settings = replace(
            settings,
            population=settings.population or _OFFSPRING,
            generations=settings.generations or 3 * _SEARCHING_GENERATIONS,
            patience=settings.patience or _PATIENCE,
        )
        return Search(self.pool, problem, settings, self.plan.forest)

    def _front_search(self) -> tuple[Search, Individual]:
        assert self.result is not None and isinstance(self.result.problem, Retrieving)
        search = self._search_on(self.result.problem.for_subsets(self.plan.rng))
        if self._kept is None:
            return search, search.winner
        return search, search.nursery.develop(Brood([self._kept], FOUNDER_STEPS)).offspring[0]

    def _smaller(self, search: Search, winner: Individual, allowed: Subsets) -> list[Individual]:
        """Beside evolution's subsets, the columns that the whole model leans on most."""
        assert self.result is not None and isinstance(self.result.problem, Retrieving)
        found = {one.blueprint: one for one in super()._smaller(search, winner, allowed)}
        space, relevance = self.pool.space, self.result.problem.relevance()
        rank = relevance.reindex(self.pool.schema.columns).fillna(0).rank(method="first")
        for size in np.unique(np.geomspace(1, len(rank), _NESTED_SIZES).round())[:-1]:
            off = ~allowed((rank > len(rank) - size).to_numpy())[space.column]
            blueprint = space.tidy(winner.blueprint.without(np.flatnonzero(off).tolist()))
            if blueprint.groups and blueprint != winner.blueprint:
                found.setdefault(blueprint, replace(winner, blueprint=blueprint))
        return list(found.values())

    def _whole_row(self, winner: Individual, measure: Measure) -> FrontRow:
        assert self.result is not None and isinstance(self.result.problem, Retrieving)
        return front_row(measure, self.result.problem.held_out_error())

    @contextmanager
    def _last_stage(
        self, winner: Individual | None, run: Run, whole: bool = True
    ) -> Iterator[RenewingStage]:
        blueprint = winner.blueprint if winner else self.pool.space.founder
        expression = self.pool.express(blueprint, whole)
        # A row of the front is judged on held-out folds, which only cross-fitting has.
        plan = self.plan if run is self.run else self.plan._replace(refine=True)
        with Renewed(plan, expression) as renewed:
            yield RenewingStage(plan, expression, renewed, run)
