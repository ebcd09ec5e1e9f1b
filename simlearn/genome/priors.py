"""The priors: which measures are plausible before any feedback.

Standard normal *latents* ξ are mixed linearly into log weights and logits. From those come each
gene's drop, 1 − similarity: along one side of a monotone curve, a *run*, as
sigmoid(depth) · cumsum(softmax(steps)); anywhere else, a *cell*, as sigmoid(logit).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from simlearn.cases.kinds import Attribute, Levels, Merit, Symbol, Taxonomy
from simlearn.genome.genome import Genome
from simlearn_filters import Part

_WAVES = np.arange(1, 5)
_FEW_SYMBOLS = 12
_OUTLYING = 10  # times the median distance
_FARTHEST_LEVEL = 3.0  # in half the range of the usual values
NEVER = -60.0  # a logarithm for what is to be 0; the least that `lanes.exp` takes


@dataclass(frozen=True)
class Spreads:
    """The means and standard deviations of the priors."""

    scale_mean: float = 2.0  # log of a typical weight; its size says how sure the teacher is
    scale: float = 1.5
    weight: float = 1.0
    depth_mean: float = 1.4
    depth: float = 2.2
    decay: float = 2.0  # how much steeper a curve is near equality
    step: float = 0.55
    shape_of_all: float = 0.5
    shape_of_attribute: float = 0.55
    shape_of_side: float = 0.7
    cell_mean: float = 0.9
    table: float = 1.2
    pair: float = 0.3
    cell: float = 0.5
    symbol: float = 0.2
    role: float = 0.15  # a symbol as the query against the same symbol in the case
    map: float = 0.7  # symbols that lie near each other on a latent map are similar
    fallback: float = 1.2
    merit: float = 1.0  # of its logits
    bend: float = 0.2  # of a merit along numbers, beside its trend; a heavier weight bends it more
    selection: float = 0.7  # how far a merit's rows differ, as a share of that


class Mixture(NamedTuple):
    """`mean + matrix @ ξ` holds: log weights, run depths, run steps, cells, then map offsets."""

    mean: np.ndarray
    matrix: sparse.csr_array
    runs: np.ndarray  # (runs, longest): rows of genes from equality outwards, padded with −1
    cells: np.ndarray  # rows of genes; the first `n_mapped` have two map offsets each
    n_mapped: int
    constant: np.ndarray  # the drops of all other genes
    latent_owner: np.ndarray  # the attribute of each latent, or −1 if all share it


class _Rows:
    """Rows of a mixture, gathered as (row, latent, coefficient)."""

    def __init__(self) -> None:
        self.means: list[np.ndarray] = []
        self.terms: list[list[np.ndarray]] = [[np.empty(0, int), np.empty(0, int), np.empty(0)]]
        self.size = 0

    def add(self, mean: np.ndarray, *terms: tuple[np.ndarray, np.ndarray | float]) -> None:
        """Each term is (latents, coefficients), broadcast against a column of the new rows."""
        rows = self.size + np.arange(len(mean))[:, None]
        for term in terms:
            self.terms.append([part.ravel() for part in np.broadcast_arrays(rows, *term)])
        self.means.append(mean)
        self.size += len(mean)

    def matrix(self, n_latents: int) -> sparse.coo_array:
        rows, latents, values = map(np.concatenate, zip(*self.terms, strict=True))
        return sparse.coo_array((values, (rows, latents)), shape=(self.size, n_latents))


def _usual_range(distance: np.ndarray, share: np.ndarray) -> float:
    """Three mean distances, which is the range of an even spread. Outliers do not stretch it."""
    order = np.argsort(distance)
    below = np.cumsum((share * (distance > 0))[order])
    median = distance[order][np.searchsorted(below, below[-1] / 2)]
    mean = share @ np.minimum(distance, _OUTLYING * median) / (share.sum() or 1)
    return float(min(3 * mean or np.inf, distance.max()))


def log_weights(weights: np.ndarray, used: np.ndarray) -> np.ndarray:
    """As the priors' means: 0 for the mean weight, and not far below for none."""
    return np.log(weights / (weights[used].mean(axis=0) + 1e-300) + 0.03) - np.log(1.03)


def shapes_over(levels: Levels, detail: float = 1.0) -> np.ndarray:
    """`(levels, latents)`: what each latent adds at each level. Ordered levels vary smoothly."""
    if levels.scale == "symbol":
        return np.eye(len(levels))
    rank = np.linspace(-1, 1, len(levels))
    points = np.array(levels.points) if levels.blends else rank
    along = (points - np.median(points)) / (np.ptp(np.quantile(points, [0.1, 0.9])) / 2 or 1)
    waves = np.cos(np.pi * np.outer((rank + 1) / 2, _WAVES)) / _WAVES
    trend = np.clip(along, -_FARTHEST_LEVEL, _FARTHEST_LEVEL)
    return np.column_stack([0.8 * trend, 0.7 * detail * waves, 0.15 * detail * np.eye(len(levels))])


class MixtureBuilder:
    """Hands out the latents, after the first two: `SCALE` and `TRUST`."""

    def __init__(self, genome: Genome, spreads: Spreads, centre: np.ndarray | None) -> None:
        self.genome, self.spreads, self.centre = genome, spreads, centre
        self.constraints, self.n_latents = genome.chain.constraints, 2
        self.lower, self.upper = genome.chain.projection.lower, genome.chain.projection.upper
        self.weights, self.depths, self.steps = _Rows(), _Rows(), _Rows()
        self.mapped, self.plain, self.offsets = _Rows(), _Rows(), _Rows()
        self.runs: list[np.ndarray] = []
        self.mapped_genes: list[int] = []
        self.plain_genes: list[int] = []
        self.common_shape = self._latents(len(_WAVES))

    def build(self, weights: np.ndarray) -> Mixture:
        """The priors on the weights are centred on `weights`."""
        layout, n = self.genome.layout, len(weights)
        used = self.upper[:n] > 0
        centred = log_weights(weights, used)
        owner = [-1] * self.n_latents + list(range(n))
        self.weights.add(np.where(used, centred, NEVER), (self._column(n), self.spreads.weight))
        for part, attribute in zip(layout.parts, self.genome.schema.attributes, strict=True):
            if used[part.weight]:
                self._local_measure(part, attribute)
            owner += [part.weight] * (self.n_latents - len(owner))
        runs = np.full((len(self.runs), max(map(len, self.runs), default=1)), -1)
        for row, run in zip(runs, self.runs, strict=True):
            row[: len(run)] = run
        real = np.flatnonzero(runs.ravel() >= 0)
        padding = sparse.coo_array(
            (np.ones(len(real)), (real, np.arange(len(real)))), shape=(runs.size, len(real))
        )
        blocks = [self.weights, self.depths, self.steps, self.mapped, self.plain, self.offsets]
        means = [np.concatenate([np.empty(0), *block.means]) for block in blocks]
        matrices = [block.matrix(self.n_latents) for block in blocks]
        means[2] = np.where(runs.ravel() >= 0, padding @ means[2], NEVER)
        matrices[2] = padding @ matrices[2]
        matrix = sparse.vstack(matrices, format="csr")
        matrix.eliminate_zeros()
        cells = np.array(self.mapped_genes + self.plain_genes, dtype=int)
        constant = 1 - np.clip(layout.default, self.lower, self.upper)
        mean = np.concatenate(means)
        return Mixture(mean, matrix, runs, cells, self.mapped.size, constant, np.array(owner))

    def _latents(self, n: int) -> np.ndarray:
        self.n_latents += n
        return np.arange(self.n_latents - n, self.n_latents)

    def _column(self, n: int) -> np.ndarray:
        return self._latents(n)[:, None]

    def _local_measure(self, part: Part, attribute: Attribute) -> None:
        for row in range(part.core.stop, part.genes.stop):
            if self.genome.layout.importance[row] > 0:
                self._cells(np.array([row]), np.zeros(1), (self._latents(1), self.spreads.fallback))
        if (self.lower[part.core] == self.upper[part.core]).all():
            return
        mirrored = len(part.mirrors) > 0 and all(
            self.constraints.holds(pairs) for pairs in (part.mirrors, part.mirrors[:, ::-1])
        )
        if isinstance(attribute, Symbol):
            self._table(part, attribute, mirrored)
        elif isinstance(attribute, Taxonomy):
            self._taxonomy(part, attribute)
        elif isinstance(attribute, Merit):
            self._merit(part, attribute)
        else:
            self._curve(part, mirrored)

    def _cells(
        self, rows: np.ndarray, mean: np.ndarray, *terms: tuple, mapped: bool = False
    ) -> None:
        if self.centre is not None:
            mean = logit(np.clip(1 - self.centre[rows], 0.03, 0.97))
        mean = np.where(self.lower[rows] == 1, NEVER, mean)
        (self.mapped if mapped else self.plain).add(mean, *terms)
        (self.mapped_genes if mapped else self.plain_genes).extend(rows)

    def _curve(self, part: Part, mirrored: bool) -> None:
        assert part.differences is not None
        spreads, rows = self.spreads, np.arange(part.core.start, part.core.stop)
        distance, share = np.abs(part.differences), self.genome.layout.importance[part.core]
        reach = _usual_range(distance, share)
        own_shape, first_latent = self._latents(len(_WAVES)), self.n_latents
        for side in (rows[part.differences > 0], rows[part.differences < 0][::-1]):
            edges = np.append(0, distance[side - part.core.start])[(self.lower[side] == 1).sum() :]
            side = side[self.lower[side] < 1]
            if not side.size:
                continue
            if mirrored:  # the second side takes the latents of the first
                self.n_latents = first_latent
            steps = np.log(-np.diff(np.exp(-spreads.decay * edges / reach)) + 1e-4)
            waves = np.cos(np.pi * np.outer(np.arange(0.5, len(side)) / len(side), _WAVES)) / _WAVES
            depth = self._latents(1), spreads.depth
            terms = [
                (self.common_shape, spreads.shape_of_all * waves),
                (own_shape, spreads.shape_of_attribute * waves),
                (self._latents(len(_WAVES)), spreads.shape_of_side * waves),
                (self._column(len(side)), spreads.step),
            ]
            if not self.constraints.holds(np.column_stack([side[:-1], side[1:]])):
                usual = 0.85 * np.cumsum(np.exp(steps)) / np.exp(steps).sum()
                self._cells(side, logit(usual), (depth[0], 0.5 * spreads.depth), *terms[1:])
                continue
            depth_mean = spreads.depth_mean
            if self.centre is not None:
                drops = np.maximum.accumulate(1 - self.centre[side])
                steps = np.log(np.diff(drops, prepend=0) + 0.03 * np.exp(steps))
                depth_mean = logit(np.clip(drops[-1], 0.02, 0.97))
            self.runs.append(side)
            self.depths.add(np.array([depth_mean]), depth)
            self.steps.add(steps, *terms)

    def _table(self, part: Part, symbol: Symbol, mirrored: bool) -> None:
        # The more symbols there are, the likelier it is that unequal ones have nothing in common.
        spreads, many = self.spreads, np.log(max(len(symbol.symbols) / _FEW_SYMBOLS, 1))
        cell_mean = spreads.cell_mean + 1.5 * many
        level = self._latents(1), spreads.table + 0.5 * many
        if symbol.has_other_pairs:
            mean = np.array([cell_mean])
            self._cells(
                np.array([part.core.stop - 1]), mean, level, (self._latents(1), spreads.pair)
            )
        if not symbol.cells:
            return
        cells = np.unique(symbol.cells, return_inverse=True)[1].reshape(-1, 2)
        n = cells.max() + 1
        pair = np.unique(cells.min(axis=1) * n + cells.max(axis=1), return_inverse=True)[1]
        terms = [
            level,
            (self._column(pair.max() + 1)[pair], spreads.pair),
            (self._latents(n)[cells], spreads.symbol),
        ]
        if not mirrored:
            terms.append((self._column(len(cells)), spreads.cell))
            terms.append((self._latents(n)[cells], spreads.role * np.array([-1.0, 1.0])))
        rows, mapped = part.core.start + 1 + np.arange(len(cells)), self.centre is None
        self._cells(rows, np.full(len(cells), cell_mean), *terms, mapped=mapped)
        if mapped:
            places = self._latents(2 * n).reshape(n, 2)[cells]  # (cells, ends, axes)
            ends = places.transpose(0, 2, 1).reshape(-1, 2)
            self.offsets.add(np.zeros(len(ends)), (ends, np.array([1.0, -1.0])))

    def _merit(self, part: Part, merit: Merit) -> None:
        """Every row has a common shape. Those that a query selects add shapes of their own."""
        shapes = sparse.csr_array(self.spreads.merit * shapes_over(merit.of, self.spreads.bend))
        rows = np.ones((len(merit.grid), 1))
        if merit.by:
            selected = self.spreads.selection * shapes_over(merit.by, self.spreads.bend / 2)
            rows = np.hstack([rows, np.pad(selected, ((0, 1), (0, 0)))])
        loadings = sparse.kron(rows, shapes, format="coo")
        latents, first = self._latents(loadings.shape[1]), self.plain.size
        self._cells(part.core.start + merit.grid.ravel(), np.zeros(merit.grid.size))
        self.plain.terms.append([first + loadings.row, latents[loadings.col], loadings.data])

    def _taxonomy(self, part: Part, taxonomy: Taxonomy) -> None:
        rows = np.arange(part.core.start + 1, part.core.stop)
        mean = logit(0.9 * (1 - self.genome.layout.default[rows]))
        own, above = self._column(len(rows)), np.maximum(taxonomy.parents[: len(rows)], 0)
        self._cells(rows, mean, (own, 0.8), (own[above], 0.5), (self._latents(1), 0.5))
