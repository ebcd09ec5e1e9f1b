"""Raising offspring that differ in structure, eight at a time. Each brood is one task."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import descend
from simlearn.evolution.individual import Individual
from simlearn.evolution.loop import Nursery
from simlearn.evolution.occam import occam_costs
from simlearn.evolution.posterior import Latents, Posterior
from simlearn.evolution.regrouping import regrouped
from simlearn.evolution.screening import promise_of
from simlearn.fitness.fitness import Fitness
from simlearn.genome.candidates import Context
from simlearn.genome.latent import Energy, Prior
from simlearn.genome.space import Space

_SHIFT_SCALE = 0.2  # of the contexts' latents, whose curvature is not inherited


class Brood(NamedTuple):
    """Up to eight offspring, and what they need to be raised."""

    offspring: list[Individual]
    steps: int
    to_beat: float = np.inf  # the best of them is screened if it costs less than this
    regrouping: int | None = None  # a random seed, to replace the first by its regroupings
    posterior: Posterior | None = None  # while they are being raised
    point: np.ndarray | None = None


@dataclass(frozen=True)
class StructureNursery(Nursery[Brood]):
    """All of it is on the gene pool's genome."""

    prior: Prior
    fitness: Fitness
    walls: Energy | None
    contexts: list[Context]
    space: Space

    def develop(self, offspring: Brood) -> Brood:
        if offspring.regrouping is not None:
            rng = np.random.default_rng(offspring.regrouping)
            posterior, _, point, _ = self._together(offspring.offspring)
            found = regrouped(offspring.offspring[0], posterior, point, self.prior, self.space, rng)
            offspring = offspring._replace(offspring=found)
        return super().develop(offspring) if offspring.offspring else offspring

    def refine(self, offspring: Brood) -> Brood:
        posterior, rows, point, scales = self._together(offspring.offspring)
        descent = descend(posterior, point, offspring.steps, scales)
        latents, scales = posterior.parts(descent.point), descent.scales[: len(rows)]
        refined = []
        for lane, one in enumerate(offspring.offspring):
            own_latents, own_scales = np.zeros_like(one.latents), one.scales.copy()
            own_latents[rows] = descent.point[: len(rows), lane]
            on = self._belong_to(one)[rows]
            own_scales[rows[on]] = scales[on, lane]
            shifts = {}
            for k, context in enumerate(posterior.shifts.contexts.tolist()):
                if context in one.blueprint.contexts:
                    n = len(self.contexts[context].levels) + 1
                    shifts[context] = np.zeros((n, self.prior.n_weights), np.float32)
                    shifts[context][:, posterior.shifts.attributes] = latents.shifts[k, :n, :, lane]
            energy = float(descent.energy[lane])
            refined.append(
                replace(one, latents=own_latents, scales=own_scales, shifts=shifts, energy=energy)
            )
        return offspring._replace(offspring=refined, posterior=posterior, point=descent.point)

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
        occam = occam_costs(posterior, point, [one.blueprint for one in brood])
        scored = []
        for lane, one in enumerate(brood):
            cost = one.energy + occam[lane] + self.space.price(one.blueprint)
            scored.append(replace(one, genes=None, error=float(errors[lane]), cost=float(cost)))
        best = min(range(len(scored)), key=lambda lane: scored[lane].cost)
        if scored[best].cost < offspring.to_beat:
            promise = promise_of(scored[best].blueprint, posterior, point, best, self.contexts)
            scored[best] = replace(scored[best], promise=promise)
        return Brood(scored, offspring.steps)

    def _belong_to(self, one: Individual) -> np.ndarray:
        """Which of its latents an individual uses."""
        owner = np.append(self.prior.latent_owner, np.full(self.fitness.likelihood.n_latents, -1))
        return np.isin(owner, [-1, *one.blueprint.attributes])

    def _together(
        self, brood: list[Individual]
    ) -> tuple[Posterior, np.ndarray, np.ndarray, np.ndarray]:
        """A brood's posterior, the rows of latents that it moves, and its point and scales."""
        blueprints = [one.blueprint for one in brood]
        prior, rows = self.prior.only(np.unique([a for one in blueprints for a in one.attributes]))
        posterior = Posterior(prior, self.fitness, blueprints, self.contexts, self.walls)
        rows = np.append(rows, np.arange(self.prior.n_latents, len(brood[0].latents)))
        lanes = [brood[min(lane, len(brood) - 1)] for lane in range(NARROW)]
        shifts = posterior.zeros().shifts
        for lane, one in enumerate(lanes):
            on = np.isin(posterior.shifts.attributes, one.blueprint.attributes)
            for k, context in enumerate(posterior.shifts.contexts.tolist()):
                if context in one.shifts and context in one.blueprint.contexts:
                    own = one.shifts[context][:, posterior.shifts.attributes] * on
                    shifts[k, : len(own), :, lane] = own
        latents = np.column_stack([(one.latents * self._belong_to(one))[rows] for one in lanes])
        scales = np.column_stack([one.scales[rows] for one in lanes])
        point, scales = (
            Latents(of_rows, of_rows[:0], of_shifts).point()
            for of_rows, of_shifts in (
                (latents, shifts),
                (scales, np.full_like(shifts, _SHIFT_SCALE)),
            )
        )
        posterior.centre_shifts(point)
        return posterior, rows, point, scales
