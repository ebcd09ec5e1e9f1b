"""The problem of learning from feedback: how well individuals order the teacher's lists."""

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Schema
from simlearn.cluster.evaluators import Evaluator
from simlearn.fitness.likelihood import loss_and_gradient
from simlearn.fitness.lists import Shard
from simlearn.fitness.objectives import Objective, tiled


class RankingProblem:
    """Errors and likelihoods, summed over the evaluator's shards in a fixed order."""

    def __init__(self, schema: Schema, evaluator: Evaluator, objective: Objective) -> None:
        self.schema, self.evaluator, self.objective = schema, evaluator, objective

    def errors(self, genes: np.ndarray) -> np.ndarray:
        """The weighted mean error of each column of `genes`."""
        tiles, n = tiled(self.schema.drops(genes.astype(np.float32))), genes.shape[1]
        errors, weights = zip(*self.evaluator.map(_errors, self.objective, tiles, n), strict=True)
        return np.sum(errors, axis=0) / sum(weights)

    def error_matrix(self, genes: np.ndarray) -> np.ndarray:
        """The errors of each column of `genes`, as a matrix `(lists, individuals)`."""
        tiles, n = tiled(self.schema.drops(genes)), genes.shape[1]
        shards = self.evaluator.map(self.objective, tiles, n)
        return np.vstack([np.hstack(list(errors))[:, :n] for errors in shards])

    def loss(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The negative log likelihood of each column of θ, and its gradient."""
        results = self.evaluator.map(_loss, tiled(theta, NARROW))
        losses, gradients = zip(*results, strict=True)
        n = theta.shape[1]
        return sum(losses[1:], losses[0])[:n], sum(gradients[1:], gradients[0])[:-1, :n]

    def consulted(self) -> np.ndarray:
        """How often the feedback consults each gene."""
        return np.sum(self.evaluator.map(_consulted, self.schema.n_genes), axis=0)


def _errors(
    shard: Shard, objective: Objective, tiles: np.ndarray, n: int
) -> tuple[np.ndarray, float]:
    errors = np.einsum("tql,q->tl", objective(shard, tiles, n), shard.weight)
    return errors.ravel()[:n], shard.weight.sum()


def _loss(shard: Shard, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(tiles) == 1:
        return loss_and_gradient(shard, tiles[0])
    losses, gradients = zip(*(loss_and_gradient(shard, t) for t in tiles), strict=True)
    return np.concatenate(losses), np.hstack(gradients)


def _consulted(shard: Shard, n_genes: int) -> np.ndarray:
    blended, fraction = shard.gene[:, : shard.fraction.shape[1]].ravel(), shard.fraction.ravel()
    moved = np.bincount(blended, fraction, n_genes)
    return np.bincount(shard.gene.ravel(), minlength=n_genes) - moved + np.roll(moved, 1)
