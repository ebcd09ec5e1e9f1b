"""The energy, minus the log posterior, of eight individuals that may differ in structure."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.fitness.fitness import Fitness
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context
from simlearn.genome.latent import Energy, Prior
from simlearn.genome.shifts import Shifts
from simlearn.structure.kernels import Wiring
from simlearn.structure.wiring import wire


class Latents(NamedTuple):
    """The parts of a point, each with lanes as its last axis."""

    genes: np.ndarray  # the prior's
    likelihood: np.ndarray
    shifts: np.ndarray  # (contexts, levels + 1, attributes, lanes)

    def point(self) -> np.ndarray:
        return np.vstack([self.genes, self.likelihood, self.shifts.reshape(-1, NARROW)])


class Posterior:
    """A function from a point `(latents, lanes)` to each lane's energy, and its gradient.

    Parameters
    ----------
    blueprints : list of Blueprint
        One for each lane; the last fills the rest.
    contexts : list of Context
        Those that the blueprints refer to.
    walls : function, optional
        A cost on the genes, from the knowledge.
    may_sum_all : bool
        Whether attributes outside the blueprints change nothing, which allows a quicker kernel.
    """

    def __init__(
        self,
        prior: Prior,
        fitness: Fitness,
        blueprints: Sequence[Blueprint],
        contexts: Sequence[Context],
        walls: Energy | None = None,
        may_sum_all: bool = False,
    ) -> None:
        self.prior, self.fitness = prior, fitness
        wiring = wire([(blueprint.groups, blueprint.combine) for blueprint in blueprints])
        self.shifts = Shifts(contexts, blueprints, wiring.attributes)
        plain = may_sum_all and all(one.is_linear and not one.contexts for one in blueprints)
        self._wiring = None if plain else wiring._replace(contexts=self.shifts.contexts)
        self._walls = walls

    def zeros(self) -> Latents:
        n_own = self.fitness.likelihood.n_latents
        shapes = (self.prior.n_latents, NARROW), (n_own, NARROW), self.shifts.shape
        return Latents(*(np.zeros(shape, np.float32) for shape in shapes))

    def parts(self, point: np.ndarray) -> Latents:
        genes = self.prior.n_latents
        own = genes + self.fitness.likelihood.n_latents
        return Latents(point[:genes], point[genes:own], point[own:].reshape(self.shifts.shape))

    def centre_shifts(self, point: np.ndarray) -> None:
        """Take the weights at this point as those that the contexts shift against each other."""
        if self.shifts.contexts.size:
            self.shifts.centre_on(self.prior.theta(self.parts(point).genes))

    def wiring(self, point: np.ndarray) -> Wiring | None:
        if self._wiring is None or not self.shifts.contexts.size:
            return self._wiring
        return self._wiring._replace(factors=self.shifts.factors(self.parts(point).shifts))

    def rewired(self, wiring: Wiring) -> Self:
        """With other groups of the same attributes."""
        other = copy(self)
        other._wiring = wiring._replace(contexts=self.shifts.contexts)
        return other

    def __call__(
        self, point: np.ndarray, by_shares: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`by_shares`, if it is given, receives the gradient by the wiring's shares."""
        latents, wiring = self.parts(point), self.wiring(point)
        gradient = point.copy()  # of the priors, which are standard normal
        by = self.parts(gradient)

        def on_theta(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            loss = self.fitness.loss(theta, wiring, latents.likelihood, by_shares is not None)
            if by_shares is not None:
                by_shares[:] = loss.by_shares
            by.likelihood[:] += loss.by_latents
            if latents.shifts.size:
                by.shifts[:] += self.shifts.backward(latents.shifts, loss.by_log_factors)
            return loss.value, loss.by_theta

        energy, by.genes[:] = self.prior.energy(latents.genes, on_theta, self._walls)
        if len(others := point[self.prior.n_latents :]):
            energy += 0.5 * np.einsum("nl,nl->l", others, others)
        return energy, gradient
