"""Errors and likelihoods of individuals, summed over shards of placed pairs in a fixed order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Schema
from simlearn.cluster.evaluators import Evaluator
from simlearn.fitness import placing
from simlearn.fitness.objectives import tiled
from simlearn.structure import kernels
from simlearn.structure.kernels import Scores, Wiring


class Likelihood(Protocol):
    """How the teacher's answers come about, given the distances.

    It may have latents of its own, which are standard normal beforehand, and are learned with the
    measure. Its shards have the fields `placed` and `weight`, which has an entry for each list.
    """

    @property
    def n_latents(self) -> int: ...

    def loss(
        self, shard: Any, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Minus the log likelihood of each lane, its slopes by distance, and by the latents."""

    def errors(self, shard: Any, scores: Scores, latents: np.ndarray) -> np.ndarray:
        """The error that users are shown, `(lists, lanes)`."""

    def summed_errors(
        self, shard: Any, theta: np.ndarray, latents: np.ndarray
    ) -> np.ndarray | None:
        """The same for a plain sum and any number of columns of θ, if there is a quicker way."""


class Loss(NamedTuple):
    """Minus the log likelihood of each lane, and its gradients."""

    value: np.ndarray
    by_latents: np.ndarray
    by_theta: np.ndarray
    by_shares: np.ndarray
    by_log_factors: np.ndarray


@dataclass(frozen=True)
class Fitness:
    """The evidence, placed on one schema. No wiring stands for the plain sum."""

    schema: Schema
    evaluator: Evaluator
    likelihood: Likelihood

    def loss(
        self, theta: np.ndarray, wiring: Wiring | None, latents: np.ndarray, by_shares: bool = False
    ) -> Loss:
        """For eight columns of θ and of the likelihood's latents."""
        tile = tiled(theta, NARROW)[0]
        parts = self.evaluator.map(_loss, self.likelihood, tile, wiring, latents, by_shares)
        total = reduce(lambda one, other: Loss(*map(np.add, one, other)), parts)
        return total._replace(by_theta=total.by_theta[:-1])

    def losses(self, theta: np.ndarray, wiring: Wiring | None, latents: np.ndarray) -> np.ndarray:
        """Minus the log likelihood of any number of columns of θ."""
        parts = self.evaluator.map(_losses, self.likelihood, theta, wiring, latents)
        return np.sum(parts, axis=0)

    def curvature(
        self, theta: np.ndarray, wiring: Wiring | None, latents: np.ndarray
    ) -> np.ndarray:
        """The second derivative of the loss by each pair's distance, summed by gene."""
        tile = tiled(theta, NARROW)[0]
        parts = self.evaluator.map(_curvature, self.likelihood, tile, wiring, latents)
        return np.maximum(np.sum(parts, axis=0)[:-1], 0)

    def errors(self, theta: np.ndarray, wiring: Wiring | None, latents: np.ndarray) -> np.ndarray:
        """The weighted mean error of any number of columns of θ."""
        parts = self.evaluator.map(_weighted_errors, self.likelihood, theta, wiring, latents)
        errors, weights = zip(*parts, strict=True)
        return np.sum(errors, axis=0) / sum(weights)

    def list_errors(
        self, theta: np.ndarray, wiring: Wiring | None, latents: np.ndarray
    ) -> np.ndarray:
        """The errors as a matrix `(lists, columns of θ)`."""
        return np.vstack(self.evaluator.map(_errors, self.likelihood, theta, wiring, latents))

    def usual_latents(self) -> np.ndarray:
        """The likelihood's, before any evidence."""
        return np.zeros((self.likelihood.n_latents, NARROW), np.float32)

    def consulted(self) -> np.ndarray:
        """How often the evidence consults each gene."""
        return np.sum(self.evaluator.map(_consulted, self.schema.n_genes), axis=0)


def _loss(
    shard: Any,
    likelihood: Likelihood,
    tile: np.ndarray,
    wiring: Wiring | None,
    latents: np.ndarray,
    by_shares: bool,
) -> Loss:
    scores = kernels.scores_of(shard.placed, wiring, tile)
    value, slopes, by_latents = likelihood.loss(shard, scores.distances, latents)
    gradient = kernels.gradient_of(shard.placed, wiring, tile, scores, slopes, by_shares)
    return Loss(value, by_latents, *gradient)


def _curvature(
    shard: Any, likelihood: Likelihood, tile: np.ndarray, wiring: Wiring | None, latents: Any
) -> np.ndarray:
    """By Hutchinson's estimate: with random signs, all but the Hessian's diagonal cancels out."""
    scores = kernels.scores_of(shard.placed, wiring, tile)
    distances = scores.distances
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(distances), 1))
    above = likelihood.loss(shard, distances + signs / 2, latents)[1]
    below = likelihood.loss(shard, distances - signs / 2, latents)[1]
    return kernels.gradient_of(shard.placed, wiring, tile, scores, signs * (above - below)).theta


def _by_tile(judge: Callable[[np.ndarray], np.ndarray], theta: np.ndarray) -> np.ndarray:
    judged = [judge(tile) for tile in tiled(theta, NARROW)]
    return np.concatenate(judged, axis=-1)[..., : theta.shape[1]]


def _losses(
    shard: Any, likelihood: Likelihood, theta: np.ndarray, wiring: Wiring | None, latents: Any
) -> np.ndarray:
    def judge(tile: np.ndarray) -> np.ndarray:
        distances = kernels.scores_of(shard.placed, wiring, tile).distances
        return likelihood.loss(shard, distances, latents)[0]

    return _by_tile(judge, theta)


def _errors(
    shard: Any, likelihood: Likelihood, theta: np.ndarray, wiring: Wiring | None, latents: Any
) -> np.ndarray:
    def judge(tile: np.ndarray) -> np.ndarray:
        given = shard.placed.given
        scores = kernels.scores_of(shard.placed, wiring, tile)
        if wiring is None:
            scores = scores._replace(totals=given @ tile[: given.shape[1]])
        return likelihood.errors(shard, scores, latents)

    quick = likelihood.summed_errors(shard, theta, latents) if wiring is None else None
    return _by_tile(judge, theta) if quick is None else quick


def _weighted_errors(shard: Any, *arguments: Any) -> tuple[np.ndarray, float]:
    return np.einsum("qi,q->i", _errors(shard, *arguments), shard.weight), shard.weight.sum()


def _consulted(shard: Any, n_genes: int) -> np.ndarray:
    return placing.consulted(shard.placed, n_genes)
