"""From latents to genes and back: the priors as a differentiable map."""

from collections.abc import Callable
from copy import copy

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.genome.genome import Genome
from simlearn.genome.latent_kernels import Mapped, Recipe, Sparse, backward, forward
from simlearn.genome.priors import MixtureBuilder, Spreads, log_weights

# A seed is trusted to about this share of the priors' spread; the data may revise that.
_TRUST_MEAN, _TRUST_SPREAD = -0.7, 0.5

Energy = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # a value and a gradient by lane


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
        self.genome, spreads = genome, spreads or Spreads()
        self.n_weights = n = len(genome.schema)
        weights = centre[:n] if centre is not None else np.ones(n) if weights is None else weights
        self.mixture = mixture = MixtureBuilder(genome, spreads, centre).build(weights)
        matrix = mixture.matrix / np.sqrt(strength)
        self.latent_owner = mixture.latent_owner
        self.moderation = min(np.sqrt(strength), 1)  # keeps first draws from weak priors sensible
        self._mixing = self._whole_mixing = matrix
        self._of_logits: dict[int, np.ndarray] = {}
        self._recipe = Recipe(
            Sparse.of(matrix),
            Sparse.of(matrix.T),
            mixture.mean,
            mixture.runs,
            mixture.cells,
            mixture.n_mapped,
            mixture.constant,
            genome.schema.starts,
            float(spreads.map),
            float(spreads.scale_mean),
            float(spreads.scale),
            *((0.0, 0.0) if centre is None else (_TRUST_MEAN, _TRUST_SPREAD)),
        )
        projection = genome.chain.projection
        self._anchors = (projection.anchors & projection.reaches_zero[genome.schema.owner])[:, None]

    @property
    def n_latents(self) -> int:
        return len(self.latent_owner)

    @property
    def weight_latents(self) -> np.ndarray:
        """The first latent of each attribute, which is that of its weight."""
        return np.count_nonzero(self.latent_owner < 0) + np.arange(self.n_weights)

    def latents_of_weights(self, weights: np.ndarray) -> np.ndarray:
        """The `weight_latents` that bring the weights to each column of these."""
        n, mean = self.n_weights, self.mixture.mean[: self.n_weights, None]
        used = self.genome.chain.projection.upper[:n] > 0
        spreads = self._mixing[np.arange(n), self.weight_latents][:, None]
        return np.where(used[:, None], log_weights(weights, used) - mean, 0) / spreads

    def only(self, attributes: np.ndarray) -> tuple["Prior", np.ndarray]:
        """A quicker prior that moves only these attributes, and which latents it has kept."""
        recipe, owner = self._recipe, self.genome.schema.owner
        latents = np.isin(self.latent_owner, np.append(attributes, -1))
        runs = np.isin(owner[recipe.runs[:, 0]], attributes)
        cells = np.isin(owner[recipe.cells], attributes)
        mapped = cells[: recipe.n_mapped]
        steps = runs.repeat(recipe.runs.shape[1])
        rows = np.concatenate([np.ones(self.n_weights, bool), runs, steps, cells, mapped.repeat(2)])
        prior = copy(self)
        prior.latent_owner = self.latent_owner[latents]
        prior._mixing = self._mixing[rows][:, latents]
        prior._recipe = recipe._replace(
            matrix=Sparse.of(prior._mixing),
            transposed=Sparse.of(prior._mixing.T),
            mean=recipe.mean[rows],
            runs=recipe.runs[runs],
            cells=recipe.cells[cells],
            n_mapped=int(mapped.sum()),
        )
        return prior, np.flatnonzero(latents)

    def draw(self, rng: np.random.Generator, n: int, spread: float = 1.0) -> np.ndarray:
        """The genes of `n` individuals, not yet repaired."""
        return self.genes(spread * rng.standard_normal((self.n_latents, n)))

    def genes(self, latents: np.ndarray) -> np.ndarray:
        tiles = np.split(latents, range(NARROW, latents.shape[1], NARROW), axis=1)
        drops = np.hstack([self._mapped(tile).drops for tile in tiles], dtype=float)
        return self._readable(drops[:, : latents.shape[1]])[0]

    def theta(self, latents: np.ndarray) -> np.ndarray:
        """θ = weight × drop of up to eight columns, with raw weights in their own rows."""
        return self._mapped(latents).theta[:, : latents.shape[1]].astype(float)

    def covariance(self, cells: np.ndarray, theta: np.ndarray) -> np.ndarray:
        """Of θ in some `cells` of one merit, to first order around one individual's `theta`."""
        first = int(cells[0])
        if first not in self._of_logits:
            recipe = self.mixture
            of_cells = self.n_weights + len(recipe.runs) + recipe.runs.size
            places = pd.Index(recipe.cells).get_indexer(cells)
            loadings = self._whole_mixing[of_cells + places].multiply(places[:, None] >= 0)
            self._of_logits[first] = (loadings @ loadings.T).toarray()
        weight = theta[self.genome.schema.owner[first]]
        slope = theta[cells] * (1 - theta[cells] / weight)
        return slope[:, None] * self._of_logits[first] * slope

    def energy(
        self, latents: np.ndarray, on_theta: Energy | None, on_genes: Energy | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Minus the log posterior of eight columns of latents under two costs, and its gradient."""
        latents = np.ascontiguousarray(latents, np.float32)
        mapped = forward(self._recipe, latents)
        by_drops = np.zeros(mapped.drops.shape, np.float32)
        cost, by_theta = on_theta(mapped.theta) if on_theta else (0.0, by_drops.copy())
        if on_genes:
            genes, to_drops = self._readable(mapped.drops.astype(float))
            further, by_genes = on_genes(genes)
            cost = cost + further
            by_drops[:] = to_drops(by_genes)
        own, gradient = backward(self._recipe, latents, mapped, by_theta, by_drops)
        return own + cost, gradient

    def _mapped(self, columns: np.ndarray) -> Mapped:
        lanes = np.zeros((len(columns), NARROW), np.float32)
        lanes[:, : columns.shape[1]] = columns
        return forward(self._recipe, lanes)

    def _readable(self, drops: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Genes as they are reported: local measures reach 0, and weights sum to 1.

        The function that comes with them turns a gradient by these genes into one by `drops`.
        """
        n, schema = self.n_weights, self.genome.schema
        anchored = drops * self._anchors
        depth = np.maximum.reduceat(anchored, schema.starts[:-1])
        depth = np.where(depth > 1e-9, depth, 1.0)
        own_depth = depth[schema.owner]
        genes, heights = 1 - drops / own_depth, drops[:n] * depth
        total = heights.sum(axis=0)
        genes[:n] = heights / total

        def to_drops(by_genes: np.ndarray) -> np.ndarray:
            by_heights = (by_genes[:n] - (by_genes[:n] * genes[:n]).sum(axis=0)) / total
            by_depth = self._per_attribute(by_genes * drops) / depth**2 + by_heights * drops[:n]
            deepest = anchored == own_depth
            by_depth /= np.maximum(self._per_attribute(deepest.astype(float)), 1)
            by_drops = deepest * by_depth[schema.owner] - by_genes / own_depth
            by_drops[:n] = by_heights * depth
            return by_drops

        return genes, to_drops

    def _per_attribute(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.genome.schema.starts[:-1])
