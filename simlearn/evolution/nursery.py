"""Raising offspring that differ in structure, eight at a time. Each brood is one task."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.evolution.descent import descend
from simlearn.evolution.individual import Individual
from simlearn.evolution.litter import Habitat, Litter
from simlearn.evolution.loop import Nursery
from simlearn.evolution.occam import occam_costs
from simlearn.evolution.posterior import Posterior
from simlearn.evolution.screening import promise_of

Leap = Callable[[Individual, Habitat], list[Individual]]


class Brood(NamedTuple):
    """Up to eight offspring, and what they need to be raised."""

    offspring: list[Individual]
    steps: int
    to_beat: float = np.inf  # the best of them is screened if it costs less than this
    leap: Leap | None = None  # a costly mutation, whose offspring replace the first
    posterior: Posterior | None = None  # while they are being raised
    point: np.ndarray | None = None


class StructureNursery(Habitat, Nursery[Brood]):
    def develop(self, offspring: Brood) -> Brood:
        if offspring.leap:
            offspring = offspring._replace(offspring=offspring.leap(offspring.offspring[0], self))
        return super().develop(offspring) if offspring.offspring else Brood([], offspring.steps)

    def refine(self, offspring: Brood) -> Brood:
        litter = Litter(self, offspring.offspring)
        descent = descend(litter.posterior, litter.point, offspring.steps, litter.scales)
        return offspring._replace(
            offspring=litter.after(descent), posterior=litter.posterior, point=descent.point
        )

    def repair(self, offspring: Brood) -> Brood:
        """Refinement has kept to the shapes, and near the bounds. Now they hold exactly."""
        posterior, point = offspring.posterior, offspring.point
        assert posterior is not None and point is not None
        genes = self.prior.genome.repair(posterior.prior.genes(posterior.parts(point).genes))
        repaired = [replace(one, genes=genes[:, i]) for i, one in enumerate(offspring.offspring)]
        return offspring._replace(offspring=repaired)

    def evaluate(self, offspring: Brood) -> Brood:
        posterior, point, brood = offspring.posterior, offspring.point, offspring.offspring
        assert posterior is not None and point is not None
        theta = self.fitness.schema.drops(np.array([one.genes for one in brood]).T)
        errors = self.fitness.errors(
            theta, posterior.wiring(point), posterior.parts(point).likelihood
        )
        occam = occam_costs(self, posterior, point, [one.blueprint for one in brood])
        scored = []
        for lane, one in enumerate(brood):
            cost = one.energy + occam.of_parts[lane] + self.space.price(one.blueprint)
            one = replace(one, genes=None, error=float(errors[lane]), cost=float(cost))
            scored.append(replace(one, occam=float(occam.of_comparisons[lane])))
        best = min(range(len(scored)), key=lambda lane: scored[lane].cost)
        if scored[best].cost < offspring.to_beat:
            promise = promise_of(scored[best].blueprint, posterior, point, best, self.contexts)
            scored[best] = replace(scored[best], promise=promise)
        return Brood(scored, offspring.steps)
