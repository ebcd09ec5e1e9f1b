"""The first stage of a fit: the search for structure, on a sample of the evidence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.cluster.evaluators import Serial
from simlearn.cluster.workers import workers_for
from simlearn.evolution.averaging import latents_like
from simlearn.evolution.front import FrontEvolution, Subsets
from simlearn.evolution.individual import Individual
from simlearn.evolution.nursery import Brood, StructureNursery
from simlearn.evolution.posterior import Latents, Posterior
from simlearn.evolution.run import Run
from simlearn.evolution.structures import FOUNDER_STEPS, Raise, StructureEvolution
from simlearn.evolution.variation import Variation
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.genome.penalties import KnowledgeCost
from simlearn.genome.pool import Expression, GenePool
from simlearn.genome.start import prior_and_population
from simlearn.learning.problem import Problem
from simlearn.learning.settings import Settings

_MOST_PAIRS, _LEAST_PAIRS, _MOST_PLACEMENTS = 20_000, 2_500, 400_000
_OFFSPRING, _MOST_GENERATIONS, _PATIENCE = 32, 40, 3
_FIRST_SCALE = 0.1  # one over a latent's curvature
# Almost any structure can fit a few lists without error, and then the best of many wins by luck.
_DEPARTURE, _MOST_DEPARTURE = 250.0, 25.0  # nats × rankings, and nats
_KEPT, _SCATTER = 0.95, 0.15  # of the winner's latents, in the walkers that start from it


class Search:
    """Evolves the structures that a gene pool allows. It draws random numbers of its own."""

    def __init__(
        self,
        pool: GenePool,
        problem: Problem,
        settings: Settings,
        forest: Callable[[], pd.Series],
    ) -> None:
        self.pool, self.settings = pool, settings
        self._rng = rng = np.random.default_rng([settings.seed, 1])
        seeds = problem.task.seeds
        n_seeds = (
            len(seeds.measures) + len(seeds.weights) + seeds.names.count("forest") if seeds else 0
        )
        self.prior, first = prior_and_population(
            pool.genome, seeds, forest, NARROW, settings.shrinkage, rng, problem.spreads
        )
        self._seeds = first[:, :n_seeds] if seeds else first
        room = np.clip(_MOST_PLACEMENTS // pool.n_plain, _LEAST_PAIRS, _MOST_PAIRS)
        shards = problem.sample(int(room), rng).shards(pool.schema, pool.asked, pool.offered)
        fitness = Fitness(pool.schema, Serial(list(shards)), problem.likelihood)
        walls = KnowledgeCost(self.prior) or None
        space = pool.space
        if not problem.judged.one_scale:
            space = replace(space, departure=min(_DEPARTURE / problem.information, _MOST_DEPARTURE))
        self.nursery = StructureNursery(self.prior, fitness, walls, pool.contexts, space)
        weights = self._seeds[: len(pool.schema)]
        interest = weights.mean(axis=1) / weights.mean() if n_seeds else np.ones(len(weights))
        self.variation = Variation(pool.space, self.prior, interest.clip(0.2, 5), rng)
        self.evolution: StructureEvolution | None = None

    @cached_property
    def _by_chance(self) -> float:
        """The loss of the lists if they were in random order. Other evidence has no such test."""
        fitness = self.nursery.fitness
        if not isinstance(fitness.likelihood, RankingLikelihood):
            return np.inf
        indifferent = np.zeros((self.pool.schema.n_genes, 1))
        return float(fitness.losses(indifferent, None, fitness.usual_latents())[0])

    @property
    def winner(self) -> Individual:
        """The fittest so far; or the founder, if chance explains the lists as well as any."""
        if self.evolution is None or self.evolution.least_surprise > self._by_chance:
            return self.nursery.develop(Brood(self.founders()[:1], FOUNDER_STEPS)).offspring[0]
        return self.evolution.champion

    def founders(self) -> list[Individual]:
        """The first structure, with the priors' own genes and with each seed's."""
        latents = np.zeros((self.prior.n_latents, NARROW), np.float32)
        if n_seeds := min(self._seeds.shape[1], NARROW - 1):
            wanted = self._seeds[:, np.arange(NARROW) % n_seeds]
            latents[:, 1:] = latents_like(self.prior, wanted, latents)[:, :-1]
        latents = np.pad(latents, ((0, self.nursery.fitness.likelihood.n_latents), (0, 0)))
        scales = np.full(len(latents), _FIRST_SCALE * self.prior.moderation**2, np.float32)
        return [
            Individual(self.pool.space.founder, own, scales) for own in latents.T[: 1 + n_seeds]
        ]

    def evolve(self, run: Run) -> None:
        """With a stated number of generations, it takes a third of them at most."""
        settings = self.settings
        with self.workers() as raise_broods:
            self.evolution = StructureEvolution(
                self.variation,
                raise_broods,
                self.founders(),
                size=settings.population or _OFFSPRING,
                generations=settings.generations // 3
                if settings.generations
                else _MOST_GENERATIONS,
                patience=settings.patience or _PATIENCE,
            )
            run.carry_out(self.evolution)

    def front(self, run: Run, winner: Individual, allowed: Subsets) -> list[Individual]:
        """The best individual for each smaller number of columns."""
        with self.workers() as raise_broods:
            evolution = FrontEvolution(self.variation, raise_broods, winner, allowed)
            run.carry_out(evolution)
        return evolution.best_of_each_size()

    @contextmanager
    def workers(self) -> Iterator[Raise]:
        with workers_for(
            self.nursery.develop, self.settings.n_jobs, self.settings.cluster
        ) as mapping:
            yield mapping

    def heirs(
        self,
        one: Individual,
        expression: Expression,
        posterior: Posterior,
        rng: np.random.Generator,
    ) -> Latents:
        """Eight walkers near an individual, on the genome that expresses it."""
        start, prior = posterior.zeros(), posterior.prior
        for new, old in [(-1, -1), *enumerate(expression.attributes)]:
            rows, latents = prior.latent_owner == new, one.latents[: self.prior.n_latents]
            inherited = latents[self.prior.latent_owner == old]
            if rows.sum() == len(inherited):
                start.genes[rows] = inherited[:, None]
        start.likelihood[:] = one.latents[self.prior.n_latents :, None]
        shifted = np.array(expression.attributes)[posterior.shifts.attributes]
        for own, context in zip(start.shifts, one.blueprint.contexts, strict=True):
            if (latents := one.shifts.get(context)) is not None:  # type: ignore[assignment]
                own[: len(latents)] = latents[:, shifted, None]
        for part in start:
            part[:] = _KEPT * part + _SCATTER * prior.moderation * rng.standard_normal(part.shape)
        return start
