"""Up to eight individuals side by side in the kernels' lanes, and taken apart again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import Descent
from simlearn.evolution.individual import Individual
from simlearn.evolution.posterior import Latents, Posterior
from simlearn.fitness.fitness import Fitness
from simlearn.genome.candidates import Context
from simlearn.genome.latent import Energy, Prior
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.space import Space

_SHIFT_SCALE = 0.2  # of the contexts' latents, whose curvature is not inherited
_COOLINGS, _COOLING, _LOOSENING = 8, 0.4, 1.8
_DRAWS, _TINY = 48, 1e-12


@dataclass(frozen=True)
class Habitat:
    """What all individuals share. All of it is on the gene pool's genome."""

    prior: Prior
    fitness: Fitness
    walls: Energy | None
    contexts: list[Context]
    space: Space

    @cached_property
    def owner(self) -> np.ndarray:
        """The attribute of each of an individual's latents, or −1."""
        return np.append(self.prior.latent_owner, np.full(self.fitness.likelihood.n_latents, -1))

    @cached_property
    def spectra(self) -> np.ndarray:
        """The priors' variance along each way in which a local measure can vary, for its size.

        The shape is `(attributes, ways)`, and the first way is that of the weight.
        """
        schema, importance = self.prior.genome.schema, self.prior.genome.layout.importance
        drawn = self.prior.draw(np.random.default_rng(0), _DRAWS)
        spectra = np.ones((len(schema), 1 + _DRAWS))
        for a in range(len(schema)):
            genes, share = drawn[schema.rows(a)], importance[schema.rows(a)]
            shapes = np.sqrt(share)[:, None] * (genes - share @ genes / (share.sum() + _TINY))
            shapes /= np.linalg.norm(shapes, axis=0) + _TINY
            shapes -= shapes.mean(axis=1, keepdims=True)
            spectra[a, 1:] = np.linalg.eigvalsh(shapes.T @ shapes / _DRAWS).clip(0)
        return spectra

    def latents_of(self, one: Individual) -> np.ndarray:
        """Which of its latents an individual uses."""
        used = np.zeros(self.prior.n_weights + 1, bool)
        used[[-1, *one.blueprint.attributes]] = True
        return used[self.owner]


class Litter:
    """The `posterior` of some individuals, with the `point` and `scales` to descend from.

    It moves only the latents that one of them uses. The last individual fills the spare lanes.
    """

    def __init__(self, habitat: Habitat, individuals: list[Individual]) -> None:
        self._habitat, self._individuals = habitat, individuals
        blueprints = [one.blueprint for one in individuals]
        used = np.unique([a for one in blueprints for a in one.attributes])
        prior, rows = habitat.prior.only(used)
        self.posterior = Posterior(
            prior, habitat.fitness, blueprints, habitat.contexts, habitat.walls
        )
        self._rows = rows = np.append(rows, np.arange(habitat.prior.n_latents, len(habitat.owner)))
        lanes = [individuals[min(lane, len(individuals) - 1)] for lane in range(NARROW)]
        latents = np.column_stack([(one.latents * habitat.latents_of(one))[rows] for one in lanes])
        scales = np.column_stack([one.scales[rows] for one in lanes])
        shifts = self._shifts_of(lanes)
        self.point = Latents(latents, latents[:0], shifts).point()
        self.scales = Latents(scales, scales[:0], np.full_like(shifts, _SHIFT_SCALE)).point()
        self.posterior.centre_shifts(self.point)
        self._cool()

    def _cool(self) -> None:
        """Make each lane less sure while that helps: a change upsets what its parent knew."""
        least = self.posterior(self.point)[0]
        for _ in range(_COOLINGS):
            trial = self.point.copy()
            trial[SCALE] -= _COOLING
            value = self.posterior(trial)[0]
            cooler = value < least
            if not cooler.any():
                return
            least = np.minimum(value, least)
            self.point[:, cooler] = trial[:, cooler]
            self.scales[:, cooler] = np.minimum(self.scales[:, cooler] * _LOOSENING, 1)

    def after(self, descent: Descent) -> list[Individual]:
        """The individuals, where a descent has left them."""
        habitat, rows, shifting = self._habitat, self._rows, self.posterior.shifts
        of_shifts = self.posterior.parts(descent.point).shifts
        moved = []
        for lane, one in enumerate(self._individuals):
            latents = np.zeros_like(one.latents)
            latents[rows] = descent.point[: len(rows), lane]
            scales = one.scales.copy()
            on = habitat.latents_of(one)[rows]
            scales[rows[on]] = descent.scales[: len(rows)][on, lane]
            shifts = {}
            for k, context in enumerate(shifting.contexts.tolist()):
                if context in one.blueprint.contexts:
                    n = len(habitat.contexts[context].levels) + 1
                    shifts[context] = np.zeros((n, habitat.prior.n_weights), np.float32)
                    shifts[context][:, shifting.attributes] = of_shifts[k, :n, :, lane]
            energy, decline = float(descent.energy[lane]), float(descent.decline[lane])
            genes = replace(one, latents=latents, scales=scales, shifts=shifts)
            moved.append(replace(genes, energy=energy, decline=decline))
        return moved

    def _shifts_of(self, lanes: list[Individual]) -> np.ndarray:
        shifting, shifts = self.posterior.shifts, self.posterior.zeros().shifts
        for lane, one in enumerate(lanes):
            on = np.isin(shifting.attributes, one.blueprint.attributes)
            for k, context in enumerate(shifting.contexts.tolist()):
                if context in one.shifts and context in one.blueprint.contexts:
                    own = one.shifts[context][:, shifting.attributes] * on
                    shifts[k, : len(own), :, lane] = own
        return shifts
