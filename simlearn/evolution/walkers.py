"""Walkers: individuals that wander over the plausible measures, by Hamiltonian Monte Carlo."""

from typing import NamedTuple, Self

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.genome.latent import Energy

_WANTED_ACCEPTANCE = 0.7
_FIRST_STEP, _LONGEST_STEP = 0.1, 0.5
_FAR_BEHIND = 8.0  # standard deviations


class Walkers(NamedTuple):
    """Eight walkers, which sample the density exp(−energy)."""

    latents: np.ndarray  # (latents, walkers)
    energy: np.ndarray
    gradient: np.ndarray
    step: np.ndarray  # (walkers,)
    mass: np.ndarray  # (latents, 1)

    @classmethod
    def at(cls, latents: np.ndarray, energy: Energy) -> Self:
        value, gradient = energy(latents)
        mass = 1 + np.mean(gradient**2, axis=1, keepdims=True)
        return cls(latents, value, gradient, np.full(NARROW, _FIRST_STEP), mass)

    def rallied(self) -> Self:
        """With the best walker in the place of any that is far behind, in a basin of its own."""
        # At equilibrium, the energy's variance is half the number of latents.
        behind = self.energy > self.energy.min() + _FAR_BEHIND * np.sqrt(len(self.latents) / 2)
        order = np.argsort(self.energy, kind="stable")
        source = np.arange(NARROW)
        source[behind] = np.resize(order[: NARROW - behind.sum()], behind.sum())
        own = ("latents", "energy", "gradient", "step")
        return self._replace(**{name: getattr(self, name).take(source, axis=-1) for name in own})

    def moved(self, energy: Energy, steps: int, rng: np.random.Generator, adapting: bool) -> Self:
        """After one trajectory of leapfrog `steps`. While `adapting`, the mass is revised too."""
        step = self.step * rng.uniform(0.7, 1.3, NARROW) / np.sqrt(self.mass)
        momentum = rng.standard_normal(step.shape)
        before = self.energy + 0.5 * (momentum**2).sum(axis=0)
        # The kernels work in single precision, so more would only cost time.
        latents, gradient, step, momentum = (
            part.astype(np.float32) for part in (self.latents, self.gradient, step, momentum)
        )
        with np.errstate(all="ignore"):  # a walker that flies off is rejected
            momentum -= 0.5 * step * gradient
            for _ in range(steps):
                latents += step * momentum
                value, gradient = energy(latents)
                momentum -= step * gradient
            momentum += 0.5 * step * gradient
            gained = before - value - 0.5 * (momentum**2).sum(axis=0, dtype=float)
        chance = np.exp(np.minimum(np.where(np.isfinite(gained), gained, -np.inf), 0))
        accepted = rng.random(NARROW) < chance
        gradient = np.where(accepted, gradient, self.gradient)
        surprise = 0.5 * (chance + chance.mean()) - _WANTED_ACCEPTANCE
        # At equilibrium the gradient's variance is the mean curvature, the ideal mass.
        curvature = gradient.var(axis=1, keepdims=True)
        return type(self)(
            latents=np.where(accepted, latents, self.latents),
            energy=np.where(accepted, value, self.energy),
            gradient=gradient,
            step=np.minimum(
                self.step * np.exp((1.0 if adapting else 0.2) * surprise), _LONGEST_STEP
            ),
            mass=np.maximum(0.75 * self.mass + 0.25 * curvature, 1) if adapting else self.mass,
        )
