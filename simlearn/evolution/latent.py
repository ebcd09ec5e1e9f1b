"""From latents to genes and back: the priors as a differentiable map."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from simlearn.evolution.genome import Genome
from simlearn.evolution.priors import MixtureBuilder, Spreads

# A seed is trusted to about this share of the priors' spread; the data may revise that.
_TRUST_MEAN, _TRUST_SPREAD = -0.7, 0.5

Backward = Callable[[np.ndarray], np.ndarray]
Energy = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Drawn(NamedTuple):
    """`(genes, individuals)`: raw weights in the weights' rows, and drops in all the others."""

    values: np.ndarray
    backward: Backward  # from a gradient by `values` to one by the latents


class Prior:
    """The priors of a genome.

    Parameters
    ----------
    strength : float
        Divides every variance.
    centre : array, optional
        A measure's genes. They take the place of the priors' means, which are also drawn tighter.
    weights : array, optional
        Weights that take the place of equal ones as the mean.
    """

    def __init__(
        self,
        genome: Genome,
        spreads: Spreads | None = None,
        strength: float = 1.0,
        centre: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.genome, self.spreads, self.centred = genome, spreads or Spreads(), centre is not None
        self.n_weights = n = len(genome.schema)
        weights = centre[:n] if centre is not None else np.ones(n) if weights is None else weights
        self.mixture = MixtureBuilder(genome, self.spreads, centre).build(weights)
        self._matrix = self.mixture.matrix / np.sqrt(strength)
        self._transposed = self._matrix.T.tocsr()
        self.n_latents = self._matrix.shape[1]
        runs, cells = self.mixture.runs, self.mixture.cells
        self._cuts = np.cumsum([n, len(runs), runs.size, len(cells)]).tolist()
        self._real = np.flatnonzero(runs.ravel() >= 0)
        self._run_genes = runs.ravel()[self._real]
        self._below = np.tri(runs.shape[1])  # a product with it is a running sum
        projection = genome.chain.projection
        self._anchors = (projection.anchors & projection.reaches_zero[genome.schema.owner])[:, None]

    def draw(self, rng: np.random.Generator, n: int, spread: float = 1.0) -> np.ndarray:
        """The genes of `n` individuals, not yet repaired."""
        return self.genes(spread * rng.standard_normal((self.n_latents, n)))

    def genes(self, latents: np.ndarray) -> np.ndarray:
        return self.readable(self.forward(latents).values).values

    def forward(self, latents: np.ndarray) -> Drawn:
        mixture, spreads, width = self.mixture, self.spreads, latents.shape[1]
        (n, a, b, c), mapped = self._cuts, mixture.n_mapped
        mixed = self._matrix @ latents
        trust = np.exp(_TRUST_MEAN + _TRUST_SPREAD * latents[1]) if self.centred else 1.0
        z = mixed * trust + mixture.mean[:, None]
        values = np.repeat(mixture.constant[:, None], width, axis=1)
        weights = values[:n] = np.exp(z[:n] + spreads.scale_mean + spreads.scale * latents[0])

        depth = expit(z[n:a])[:, None]
        steps = np.exp(z[a:b]).reshape(*mixture.runs.shape, width)
        climbed = self._below @ steps
        scale = depth / climbed[:, -1:]
        runs = climbed * scale
        values[self._run_genes] = runs.reshape(-1, width)[self._real]

        offsets = z[c:].reshape(mapped, 2, width)
        apart = offsets[:, 0] ** 2 + offsets[:, 1] ** 2 + 0.1
        z[b : b + mapped] += spreads.map * np.log(apart / 3)
        cells = values[mixture.cells] = 1 / (1 + np.exp(-z[b:c]))

        def backward(by_values: np.ndarray) -> np.ndarray:
            by_z, by_runs = np.empty_like(z), np.zeros_like(runs)
            by_z[:n] = by_values[:n] * weights
            by_runs.reshape(-1, width)[self._real] = by_values[self._run_genes]
            along = np.einsum("rpi,rpi->ri", by_runs, runs)[:, None]
            by_z[n:a] = (along * (1 - depth))[:, 0]
            by_steps = (self._below.T @ by_runs) * scale - along / climbed[:, -1:]
            by_z[a:b] = (by_steps * steps).reshape(-1, width)
            by_z[b:c] = by_values[mixture.cells] * cells * (1 - cells)
            pull = 2 * spreads.map * by_z[b : b + mapped] / apart
            by_z[c:] = (offsets * pull[:, None]).reshape(-1, width)
            by_latents = self._transposed @ by_z
            if self.centred:
                by_latents *= trust
                by_latents[1] = _TRUST_SPREAD * trust * (by_z * mixed).sum(axis=0)
            by_latents[0] = spreads.scale * by_z[:n].sum(axis=0)
            return by_latents

        return Drawn(values, backward)

    def theta(self, values: np.ndarray) -> Drawn:
        """θ = weight × drop, with the weights in their own rows."""
        n, weight = self.n_weights, values[self.genome.schema.owner]
        theta = weight * values
        theta[:n] = values[:n]

        def backward(by_theta: np.ndarray) -> np.ndarray:
            by_values = by_theta * weight
            by_values[:n] = by_theta[:n] + self._per_attribute(by_theta * values)
            return by_values

        return Drawn(theta, backward)

    def readable(self, values: np.ndarray) -> Drawn:
        """Genes in the form that is reported: local measures reach 0, and weights sum to 1."""
        n, schema = self.n_weights, self.genome.schema
        anchored = values * self._anchors
        depth = np.maximum.reduceat(anchored, schema.starts[:-1])
        depth = np.where(depth > 1e-9, depth, 1.0)
        own_depth = depth[schema.owner]
        genes, heights = 1 - values / own_depth, values[:n] * depth
        genes[:n] = heights / heights.sum(axis=0)

        def backward(by_genes: np.ndarray) -> np.ndarray:
            by_heights = (by_genes[:n] - (by_genes[:n] * genes[:n]).sum(axis=0)) / heights.sum(
                axis=0
            )
            by_depth = self._per_attribute(by_genes * values) / depth**2 + by_heights * values[:n]
            deepest = anchored == own_depth
            by_depth /= np.maximum(self._per_attribute(deepest.astype(float)), 1)
            by_values = deepest * by_depth[schema.owner] - by_genes / own_depth
            by_values[:n] = by_heights * depth
            return by_values

        return Drawn(genes, backward)

    def _per_attribute(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.genome.schema.starts[:-1])

    def energy(self, on_theta: Energy | None, on_genes: Energy | None) -> Energy:
        """Minus the log posterior of each column of latents, with its gradient."""

        def evaluate(latents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            total = 0.5 * np.einsum("li,li->i", latents, latents)
            values, backward = self.forward(latents)
            by_values: np.ndarray | float = 0.0
            for term, form in ((on_theta, self.theta), (on_genes, self.readable)):
                if term is not None:
                    drawn = form(values)
                    cost, gradient = term(drawn.values)
                    total, by_values = total + cost, by_values + drawn.backward(gradient)
            return total, latents + backward(np.asarray(by_values))

        return evaluate
