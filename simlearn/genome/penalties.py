"""Smooth costs on genes: the knowledge for refinement, and the priors for selection."""

import numpy as np
from scipy import sparse

from simlearn.genome.genome import Genome
from simlearn.genome.latent import Prior

_SOFTNESS = 0.02  # how far past a bound a similarity goes for a cost of ½
_PRIOR_DRAWS = 256


def _differences(pairs: np.ndarray, n_genes: int) -> sparse.csr_array:
    """The matrix that subtracts each pair's second gene from its first."""
    rows, signs = np.repeat(np.arange(len(pairs)), 2), np.tile([1.0, -1.0], len(pairs))
    return sparse.csr_array((signs, (rows, pairs.ravel())), shape=(len(pairs), n_genes))


class KnowledgeCost:
    """Soft walls at the bounds and orders that the priors do not already keep, and pulls to hints.

    With them the other genes adjust to the knowledge, and the final repair has little to move.
    """

    def __init__(self, prior: Prior) -> None:
        constraints, mixture, n = prior.genome.chain.constraints, prior.mixture, prior.n_weights
        lower, upper, n_genes = constraints.lower, constraints.upper, len(mixture.constant)
        moving = np.zeros(n_genes, dtype=bool)
        moving[np.concatenate([mixture.cells, mixture.runs[mixture.runs >= 0]])] = True
        moving[:n] = upper[:n] > 0
        softness = np.full(n_genes, _SOFTNESS)
        softness[:n] = 0.003 + 0.05 * np.clip(1 / n, lower[:n], upper[:n])
        bounded = np.flatnonzero(moving & ((lower > 0) | (upper < 1)))
        hinted = np.flatnonzero(moving & np.isfinite(constraints.leeway))
        in_runs = set(zip(mixture.runs[:, :-1].ravel(), mixture.runs[:, 1:].ravel(), strict=True))
        orders = [order[:2] for order in constraints.orders if order[:2] not in in_runs]
        pairs = np.array([p for p in orders if moving[p[0]] and moving[p[1]]], int).reshape(-1, 2)

        each = sparse.eye_array(n_genes, format="csr")
        self._rows = sparse.vstack(
            [each[bounded], each[hinted], _differences(pairs, n_genes)]
        ).tocsr()
        self._transposed, target = self._rows.T.tocsr(), constraints.target[hinted]
        self._least = np.concatenate([lower[bounded], target, np.zeros(len(pairs))])[:, None]
        self._most = np.concatenate([upper[bounded], target, np.ones(len(pairs))])[:, None]
        widths = [softness[bounded], constraints.leeway[hinted], softness[pairs[:, 0]]]
        self._stiffness = np.concatenate(widths)[:, None] ** -2.0

    def __bool__(self) -> bool:
        return len(self._least) > 0

    def __call__(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self._rows @ genes
        excess = values - np.minimum(np.maximum(values, self._least), self._most)
        force = excess * self._stiffness
        return 0.5 * (force * excess).sum(axis=0), self._transposed @ force


class PriorCost:
    """How unusual individuals are under the priors, for selection to add to their error.

    It compares log weights, genes, and the steps between neighbouring or mirrored genes, with
    their mean and spread among individuals drawn from the priors.
    """

    def __init__(self, prior: Prior, rng: np.random.Generator, strength: float) -> None:
        genome: Genome = prior.genome
        self._n_weights, n_genes = prior.n_weights, genome.schema.n_genes
        pairs = np.vstack([pairs for p in genome.layout.parts for pairs in (p.slopes, p.mirrors)])
        rows = [sparse.eye_array(n_genes), _differences(pairs, n_genes)]
        self._rows = sparse.vstack(rows, format="csr")
        usual = self._features(genome.repair(prior.draw(rng, _PRIOR_DRAWS)))
        self._mean = usual.mean(axis=1, keepdims=True)
        self._stiffness = 0.5 * strength / (usual.var(axis=1) + 0.03**2)
        self._stiffness[: self._n_weights] *= 4  # one weight matters as much as several genes

    def __call__(self, genes: np.ndarray) -> np.ndarray:
        return np.einsum("f,fi->i", self._stiffness, (self._features(genes) - self._mean) ** 2)

    def _features(self, genes: np.ndarray) -> np.ndarray:
        features, n = self._rows @ genes, self._n_weights
        features[:n] = np.log(features[:n] + 0.05 / n)
        return features
