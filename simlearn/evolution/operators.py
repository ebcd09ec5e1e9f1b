"""Selection, crossover and mutation, on a whole `genes × individuals` matrix at once."""

from itertools import pairwise

import numpy as np

from simlearn.cases.kinds import Symbol
from simlearn.evolution.genome import Genome

# The share of the offspring that each crossover makes.
_CROSSOVERS = {"one_point": 0.1, "uniform": 0.3, "rows": 0.2, "attributes": 0.3, "arithmetic": 0.1}
# Mutations of each offspring, for a genome of the usual size.
_MUTATIONS_EACH = {"redraw": 0.7, "step": 4.0, "neighbourhood": 2.5, "weight": 2.0}
_USUAL_GENES = 300
_FIRST_STEP, _LAST_STEP = 0.3, 0.03
_REACH = np.arange(-3, 4)  # the sampling points of a neighbourhood
_DIFFERENCE, _DRIFTING = 0.55, 0.6  # the length of a drift, and the share that takes one


class Operators:
    """The paper's operators for one genome. Mutation goes where the filters put the effort."""

    def __init__(self, genome: Genome, rng: np.random.Generator) -> None:
        self.rng, self.owner, self.n_weights = rng, genome.schema.owner, len(genome.schema)
        self.constraints, projection = genome.chain.constraints, genome.chain.projection
        self.lower, self.upper = projection.lower, projection.upper
        effort = self.constraints.effort * (self.lower < self.upper) + 1e-12
        self._weight_odds = np.cumsum(effort[: self.n_weights])
        self._gene_odds = np.cumsum(effort[self.n_weights :])
        self.row = _rows(genome)

    def select(self, population: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two parents for each offspring, by tournaments in a population sorted best first."""
        n = population.shape[1]
        mothers, fathers = self.rng.integers(n, size=(2, 2, n)).min(axis=1)
        return population.take(mothers, axis=1), population.take(fathers, axis=1)

    def cross(self, mothers: np.ndarray, fathers: np.ndarray) -> np.ndarray:
        """Each offspring is `mother + share × (father − mother)`, gene by gene."""
        n, shares = mothers.shape[1], np.empty(mothers.shape, np.float32)
        counts = self.rng.multinomial(n, list(_CROSSOVERS.values()))
        for name, (start, stop) in zip(_CROSSOVERS, pairwise([0, *counts.cumsum()]), strict=True):
            shares[:, start:stop] = getattr(self, name)(stop - start)
        offspring = fathers - mothers
        # A step along the difference of two other parents has the size and the slant of the
        # population's own spread, so it keeps up with a narrowing search.
        drift = np.roll(offspring, 1, axis=1)
        drift *= _DIFFERENCE * (self.rng.random(n) < _DRIFTING)
        offspring *= shares
        offspring += mothers
        offspring += drift
        return offspring

    def one_point(self, n: int) -> np.ndarray:
        rows = np.arange(len(self.owner))[:, None]
        return rows >= self.rng.integers(1, len(self.owner), size=n)

    def uniform(self, n: int) -> np.ndarray:
        return self._coins(len(self.owner), n)

    def arithmetic(self, n: int) -> np.ndarray:
        return self.rng.uniform(0, 1, n)

    def rows(self, n: int) -> np.ndarray:
        """Whole rows of a table, and whole sides of a curve."""
        return self._coins(self.row[-1] + 1, n)[self.row]

    def attributes(self, n: int) -> np.ndarray:
        """Whole local measures, with their weights."""
        return self._coins(self.n_weights, n)[self.owner]

    def mutate(self, genes: np.ndarray, progress: float) -> np.ndarray:
        """Change a few genes of each individual in place. `progress` runs from 0 to 1."""
        size = _FIRST_STEP * (1 - progress) ** 1.5 + _LAST_STEP
        chances = genes.shape[1] * np.sqrt(len(genes) / _USUAL_GENES)
        for name, each in _MUTATIONS_EACH.items():
            columns = self.rng.integers(genes.shape[1], size=1 + int(each * chances))
            getattr(self, name)(genes, columns, size)
        return genes

    def redraw(self, genes: np.ndarray, columns: np.ndarray, size: float) -> None:
        """A new value: near its hint where a gene has one, and otherwise anywhere allowed."""
        rows = self._local_genes(len(columns))
        genes[rows, columns] = self.rng.uniform(self.lower[rows], self.upper[rows])
        self.follow_hints(genes, rows, columns)

    def step(self, genes: np.ndarray, columns: np.ndarray, size: float) -> None:
        """A non-uniform step, which shrinks with time."""
        genes[self._local_genes(len(columns)), columns] += self.rng.normal(0, size, len(columns))

    def neighbourhood(self, genes: np.ndarray, columns: np.ndarray, size: float) -> None:
        """Raise or lower neighbouring sampling points, or cells of one row, together."""
        centres = self._local_genes(len(columns))[:, None]
        rows = np.minimum(np.maximum(centres + _REACH, 0), len(genes) - 1)
        bump = (self.row[rows] == self.row[centres]) * (1 - np.abs(_REACH) / 4)
        genes[rows, columns[:, None]] += bump * self.rng.normal(0, size, centres.shape)

    def weight(self, genes: np.ndarray, columns: np.ndarray, size: float) -> None:
        """Scale a weight. The small constant lets one come back from 0."""
        rows, small = self._pick(self._weight_odds, len(columns)), 0.1 / self.n_weights
        factors = np.exp(self.rng.normal(0, 2 * size, len(columns)))
        genes[rows, columns] = (genes[rows, columns] + small) * factors - small

    def follow_hints(self, genes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """Redraw these genes near their hints, where they have any."""
        hinted = np.isfinite(self.constraints.leeway[rows])
        rows, columns = rows[hinted], columns[hinted]
        noise = 0.5 * self.constraints.leeway[rows] * self.rng.standard_normal(len(rows))
        genes[rows, columns] = self.constraints.target[rows] + noise

    def _coins(self, rows: int, n: int) -> np.ndarray:
        return self.rng.integers(2, size=(rows, n), dtype=bool)

    def _local_genes(self, n: int) -> np.ndarray:
        return self.n_weights + self._pick(self._gene_odds, n)

    def _pick(self, odds: np.ndarray, n: int) -> np.ndarray:
        return odds[:-1].searchsorted(self.rng.random(n) * odds[-1])


def _rows(genome: Genome) -> np.ndarray:
    """A number for each gene that is shared along one row of a table, or one side of a curve."""
    opens = np.ones(genome.schema.n_genes, dtype=bool)
    for part, attribute in zip(genome.layout.parts, genome.schema.attributes, strict=True):
        if part.differences is not None:
            opens[part.core] = np.diff(np.sign(part.differences), prepend=2) != 0
        elif isinstance(attribute, Symbol):
            queries = [query for query, _ in attribute.cells]
            opens[part.core][1 : 1 + len(queries)] = np.diff(queries, prepend=-1) != 0
    return np.cumsum(opens) - 1
