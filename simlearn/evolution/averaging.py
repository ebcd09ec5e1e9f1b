"""The last stage of a refined fit: the mean of many plausible measures of one structure.

Selecting hard on the training error overfits, and this mean does not.
"""

from functools import cached_property

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.checkpoint import State
from simlearn.evolution.descent import descend
from simlearn.evolution.posterior import Latents, Posterior
from simlearn.evolution.walkers import Walkers
from simlearn.genome.latent import Prior
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.pool import Expression
from simlearn.genome.tidying import raise_merits, readable_factors
from simlearn.structure.structure import Structure
from simlearn.structure.wiring import wiring_of

# A few long moves climb a narrow ridge that many short ones only diffuse along.
_STEPS_IN_ALL, _SHORTEST_MOVE, _LONGEST_MOVE = 2000, 25, 75
_BURN_IN = 0.37  # the share of the moves that do not count
_DESCENT_STEPS = 12  # many more would overfit before the walk has begun
_DESCENT_STEPS_IF_SURE = 50  # from a winner that explains a teacher with little noise
FIRST_SCALE, _MOST_FIRST_SCALE = -0.3, 0.8
_PIECES = 3
_WIDENING = 0.9  # the share of the prior's precision that is given up
_ASTRAY = 1.1  # a mean with this many times the walkers' errors lies between their modes
_LIKENESS = 0.2  # how closely latents follow the genes that they are to be like
_MOST_KEPT_GENES = 20_000_000


def latents_like(prior: Prior, wanted: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Move eight columns of `latents` towards the `wanted` genes, as far as is plausible."""
    stiffness = np.full((len(wanted), 1), _LIKENESS**-2)
    stiffness[: prior.n_weights] *= prior.n_weights

    def unlikeness(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 0.5 * (stiffness * (genes - wanted) ** 2).sum(axis=0), stiffness * (genes - wanted)

    return descend(lambda point: prior.energy(point, None, unlikeness), latents, steps=5).point


class Averaging:
    """Walkers make one move in each generation, from a `start` that need not be plausible yet.

    Without `priors`, the result is the walker that has had the least error, and not the mean.
    """

    name = "averaging"

    def __init__(
        self,
        expression: Expression,
        posterior: Posterior,
        start: Latents,
        generations: int,
        rng: np.random.Generator,
        priors: bool = True,
    ) -> None:
        self.expression, self.genome, self.posterior = expression, expression.genome, posterior
        self.generations, self.rng, self._priors = generations, rng, priors
        self.generation = self.n_evaluations = 0
        self._steps = int(np.clip(_STEPS_IN_ALL // generations, _SHORTEST_MOVE, _LONGEST_MOVE))
        start.genes[SCALE] = start.genes[SCALE].clip(FIRST_SCALE, _MOST_FIRST_SCALE)
        self._start = start.point()
        posterior.centre_shifts(self._start)
        self.walkers: Walkers | None = None
        self.samples: np.ndarray = np.empty((self.genome.schema.n_genes, 0))
        n_others = len(self._start) - posterior.prior.n_latents
        self._others: np.ndarray = np.empty((n_others, 0), np.float32)
        self._sample_errors: np.ndarray = np.empty(0)
        self._keep(self._start)

    def advance(self) -> None:
        adapting = not self.settled
        walkers = self.walkers or self._first_walkers()
        # Step and mass are revised after each trajectory, so short ones find them sooner.
        pieces = _PIECES if adapting else 1
        for _ in range(pieces):
            walkers = walkers.moved(self._energy, self._steps // pieces, self.rng, adapting)
        self.walkers = walkers.rallied() if adapting and self.generation >= 2 else walkers
        self._keep(self.walkers.latents, adding=not adapting)
        self.generation += 1
        self.n_evaluations += NARROW

    def _first_walkers(self) -> Walkers:
        is_sure = (self._start[SCALE] > FIRST_SCALE).any()
        steps = _DESCENT_STEPS_IF_SURE if is_sure else _DESCENT_STEPS
        unit = self.posterior.prior.moderation  # under weak priors, a latent of 1 is a wild gene
        slopes = np.abs(self._energy_no_less_sure(self._start)[1])
        near = descend(self._energy_no_less_sure, self._start, steps, unit**2 / (1 + unit * slopes))
        return Walkers.at(near.point, self._energy)

    def _energy(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a wider prior on the scale.

        A narrow one takes a sure teacher as evidence of a large weight on whatever decides the
        close calls, and so lets that outweigh an attribute which has decided all the others.
        """
        energy, gradient = self.posterior(point)
        gradient[SCALE] -= _WIDENING * point[SCALE]
        return energy - 0.5 * _WIDENING * point[SCALE] ** 2, gradient

    def _energy_no_less_sure(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Free to fall, the scale would explain near-ties by a random teacher, and stay there."""
        energy, gradient = self.posterior(point)
        gradient[SCALE] *= (gradient[SCALE] < 0) | (point[SCALE] > self._start[SCALE])
        return energy, gradient

    def _keep(self, point: np.ndarray, adding: bool = False) -> None:
        vars(self).pop("_averaged", None)
        posterior, n = self.posterior, self.posterior.prior.n_latents
        genes = self.genome.repair(raise_merits(self.expression, posterior.prior.genes(point[:n])))
        theta, own = self.genome.schema.drops(genes), posterior.parts(point).likelihood
        errors = posterior.fitness.errors(theta, posterior.wiring(point), own)
        kept = max(_MOST_KEPT_GENES // len(genes) // NARROW, 1) * NARROW if adding else NARROW
        self.samples, self._others, self._sample_errors = (
            np.concatenate([old, new], axis=-1)[..., -kept:]
            for old, new in (
                (self.samples, genes),
                (self._others, point[n:]),
                (self._sample_errors, errors),
            )
        )

    @property
    def settled(self) -> bool:
        return self.generation > _BURN_IN * self.generations

    @property
    def finished(self) -> bool:
        return self.generation >= self.generations

    def result(self) -> np.ndarray:
        if not self._priors:
            return self.samples[:, self._sample_errors.argmin()]
        return self._mean(self._averaged)

    @cached_property
    def _averaged(self) -> np.ndarray:
        """The samples that the result is the mean of.

        A sum's mean scores as its samples do on average. With groups or contexts, walkers may
        explain the evidence in ways whose mean does not, and then one walker's samples are taken.
        """
        every = np.arange(self.samples.shape[1])
        blueprint = self.expression.blueprint
        if not self.finished or (blueprint.is_linear and not blueprint.contexts):
            return every
        if self._error(every) <= _ASTRAY * self._sample_errors.mean():
            return every
        own = (every[lane::NARROW].repeat(NARROW) for lane in range(NARROW))
        return min([every, *own], key=self._error)

    def _mean(self, samples: np.ndarray) -> np.ndarray:
        mean = self.genome.mean(self.samples[:, samples])
        return raise_merits(self.expression, mean[:, None])[:, 0]

    def _error(self, samples: np.ndarray, genes: np.ndarray | None = None) -> float:
        """Of these samples' mean, or of other `genes` in its structure."""
        genes = self.genome.repair((self._mean(samples) if genes is None else genes)[:, None])
        schema = self.genome.schema
        wiring = wiring_of(self._structure(samples), schema, genes[:, 0] > 0)
        errors = self.posterior.fitness.errors
        return errors(schema.drops(genes), wiring, self.likelihood_latents())[0]

    def likelihood_latents(self) -> np.ndarray:
        """The mean of the likelihood's own latents, in every lane."""
        own = self._others[: self.posterior.fitness.likelihood.n_latents]
        return own.mean(axis=1, keepdims=True).repeat(NARROW, axis=1)

    def structure(self) -> Structure:
        """With the mean of the contexts' factors."""
        return self._structure(self._averaged)

    def _structure(self, samples: np.ndarray) -> Structure:
        shifts = self.posterior.shifts
        if not shifts.contexts.size:
            return self.expression.structure
        latents = self._others[self.posterior.fitness.likelihood.n_latents :, samples]
        tiles = np.split(latents, latents.shape[1] // NARROW, axis=1)
        logs = np.concatenate([shifts.log_shifts(tile.reshape(shifts.shape)) for tile in tiles], -1)
        weights = self.samples[: len(self.genome.schema), samples]
        return readable_factors(self.expression, logs, shifts.attributes, weights)

    def summary(self) -> dict[str, float]:
        """The error of the result so far, that of the walkers, and their energy."""
        assert self.walkers is not None
        return {
            "best_error": self._error(self._averaged, self.result()),
            "mean_error": self._sample_errors[-NARROW:].mean(),
            "cost": self.walkers.energy.mean(),
        }

    def save(self) -> State:
        walkers = self.walkers._asdict() if self.walkers else {}
        kept = {"samples": self.samples, "others": self._others, "errors": self._sample_errors}
        return kept | {f"walkers.{name}": value for name, value in walkers.items()}

    def load(self, state: State) -> None:
        if "walkers.latents" in state:
            vars(self).pop("_averaged", None)
            self.walkers = Walkers(*(state[f"walkers.{name}"] for name in Walkers._fields))
            self.samples = state["samples"]
            self._others = state["others"]
            self._sample_errors = state["errors"]
