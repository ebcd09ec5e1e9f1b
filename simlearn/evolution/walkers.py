"""Refinement: survivors take gradient-guided steps, by Hamiltonian Monte Carlo."""

import numpy as np
from scipy.optimize import minimize

from simlearn.base.lanes import NARROW
from simlearn.genome.latent import Energy, Prior
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.penalties import KnowledgeCost

_LEAPFROG_STEPS = 25  # for each generation
_DESCENT_STEPS = 12  # many more would overfit before the walk has begun
_MOST_MOVES, _LONGEST_MOVE = 40, 3  # the length is in generations
_SELECTION_FIRST, _BURN_IN = 0.08, 0.35  # shares of the generations
_WANTED_ACCEPTANCE = 0.7
_FIRST_SCALE = -0.3
_LIKENESS = 0.2  # how closely a walker starts to its survivor's genes


def descend(energy: Energy, latents: np.ndarray, steps: int, level: float = 1e-5) -> np.ndarray:
    """Lower the energy of every column by a few L-BFGS steps, or until no slope exceeds `level`."""

    def total(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):
            value, gradient = energy(flat.reshape(latents.shape))
        if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
            return 1e30, flat  # too far: the line search then turns back
        return value.sum(), gradient.ravel()

    found = minimize(
        total,
        latents.ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "gtol": level},
    )
    return found.x.reshape(latents.shape)


def latents_like(prior: Prior, wanted: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Move `latents` towards the `wanted` genes, as far as the priors find plausible."""
    stiffness = np.full((len(wanted), 1), _LIKENESS**-2)
    stiffness[: prior.n_weights] *= prior.n_weights

    def unlikeness(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 0.5 * (stiffness * (genes - wanted) ** 2).sum(axis=0), stiffness * (genes - wanted)

    return descend(prior.energy(None, unlikeness), latents, 4)


class Walkers:
    """The best survivors, wandering over the measures that explain the feedback.

    They sample the posterior and do not climb to its top: selecting hard on training error
    overfits, and the mean of many plausible measures does not.
    """

    changes_problem = False

    def __init__(self, prior: Prior, loss: Energy, generations: int) -> None:
        self.prior, self.energy = prior, prior.energy(loss, KnowledgeCost(prior) or None)
        self._first = 1 + int(_SELECTION_FIRST * generations)
        # A few long moves climb a narrow ridge that many short ones only diffuse along.
        length = min(max(generations // 20, 1), _LONGEST_MOVE)
        self._steps = length * _LEAPFROG_STEPS
        self._stride = max(length, -(-generations // _MOST_MOVES))
        self.settled_from = self._first + int(_BURN_IN * generations)
        self.state: dict[str, np.ndarray] = {}

    def step(
        self, survivors: np.ndarray, generation: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """The genes of the walkers after this generation's move, if they made one."""
        if generation < self._first or (generation - self._first) % self._stride:
            return None
        if not self.state:
            self._start(survivors, rng)
        with np.errstate(all="ignore"):  # a walker that flies off is rejected
            self._move(rng, adapting=generation < self.settled_from)
        return self.prior.genes(self.state["latents"])

    def _start(self, survivors: np.ndarray, rng: np.random.Generator) -> None:
        best = survivors[:, np.arange(NARROW) % survivors.shape[1]]
        latents = 0.5 * self.prior.moderation * rng.standard_normal((self.prior.n_latents, NARROW))
        latents = latents_like(self.prior, best, latents)
        latents[SCALE] = _FIRST_SCALE
        latents = descend(self._energy_at_one_scale, latents, _DESCENT_STEPS)
        energy, gradient = self.energy(latents)
        self.state = {
            "latents": latents,
            "energy": energy,
            "gradient": gradient,
            "step": np.full(NARROW, 0.1),
            "mass": 1 + np.mean(gradient**2, axis=1, keepdims=True),
        }

    def _energy_at_one_scale(self, latents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Left free, the scale would explain near-ties by a random teacher, and stay there."""
        energy, gradient = self.energy(latents)
        gradient[SCALE] = 0.0
        return energy, gradient

    def _move(self, rng: np.random.Generator, adapting: bool) -> None:
        old = self.state
        step = old["step"] * rng.uniform(0.7, 1.3, NARROW) / np.sqrt(old["mass"])
        momentum = rng.standard_normal(step.shape)
        before = old["energy"] + 0.5 * (momentum**2).sum(axis=0)
        # The kernels work in single precision, so more would only cost time.
        latents, gradient, step, momentum = (
            part.astype(np.float32) for part in (old["latents"], old["gradient"], step, momentum)
        )
        momentum -= 0.5 * step * gradient
        for _ in range(self._steps):
            latents += step * momentum
            energy, gradient = self.energy(latents)
            momentum -= step * gradient
        momentum += 0.5 * step * gradient
        gained = before - energy - 0.5 * (momentum**2).sum(axis=0, dtype=float)
        chance = np.exp(np.minimum(np.where(np.isfinite(gained), gained, -np.inf), 0))
        accepted = rng.random(NARROW) < chance
        moved = {"latents": latents, "energy": energy, "gradient": gradient}
        new = old | {key: np.where(accepted, value, old[key]) for key, value in moved.items()}
        surprise = 0.5 * (chance + chance.mean()) - _WANTED_ACCEPTANCE
        new["step"] = np.minimum(old["step"] * np.exp((1.0 if adapting else 0.2) * surprise), 0.5)
        if adapting:
            # At equilibrium the gradient's variance is the mean curvature, the ideal mass.
            curvature = new["gradient"].var(axis=1, keepdims=True)
            new["mass"] = np.maximum(0.75 * old["mass"] + 0.25 * curvature, 1)
        self.state = new
