"""Selection, crossover and mutation, on a whole `genes × individuals` matrix at once."""

from itertools import pairwise

import numpy as np

from simlearn.base.compiling import kernel
from simlearn.cases.kinds import Symbol
from simlearn.evolution import mutation
from simlearn.genome.genome import Genome

# The share of the offspring that each crossover makes.
_CROSSOVERS = {"one_point": 0.1, "uniform": 0.3, "rows": 0.2, "attributes": 0.3, "arithmetic": 0.1}
_FIRST_STEP, _LAST_STEP = 0.3, 0.03
_DIFFERENCE, _DRIFTING = 0.55, 0.6  # the length of a drift, and the share that takes one


class Operators:
    """The paper's operators for one genome. Mutation goes where the filters put the effort."""

    def __init__(self, genome: Genome, rng: np.random.Generator) -> None:
        self.rng, self.owner, self.n_weights = rng, genome.schema.owner, len(genome.schema)
        self.row = _rows(genome)
        constraints, bounds = genome.chain.constraints, genome.chain.projection
        effort = constraints.effort * (bounds.lower < bounds.upper) + 1e-12
        odds = np.cumsum(effort[: self.n_weights]), np.cumsum(effort[self.n_weights :])
        hints = constraints.target, constraints.leeway
        self._sites = mutation.Sites(*odds, self.row, bounds.lower, bounds.upper, *hints)

    def cross(self, population: np.ndarray, mothers: np.ndarray, fathers: np.ndarray) -> np.ndarray:
        """Each offspring is `mother + share × (father − mother)`, gene by gene."""
        n, shares = len(mothers), np.empty(population.shape, np.float32)
        counts = self.rng.multinomial(n, list(_CROSSOVERS.values()))
        for name, (start, stop) in zip(_CROSSOVERS, pairwise([0, *counts.cumsum()]), strict=True):
            shares[:, start:stop] = getattr(self, name)(stop - start)
        drift = _DIFFERENCE * (self.rng.random(n) < _DRIFTING)
        return _blend(
            population, mothers.astype(np.uint32), fathers.astype(np.uint32), shares, drift
        )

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
        genes = np.ascontiguousarray(genes)
        mutation.mutate(genes, self._sites, size, self.rng)
        return genes

    def _coins(self, rows: int, n: int) -> np.ndarray:
        bits = np.unpackbits(np.frombuffer(self.rng.bytes(rows * n // 8 + 1), np.uint8))
        return bits[: rows * n].reshape(rows, n)


@kernel
def _blend(
    population: np.ndarray,
    mothers: np.ndarray,
    fathers: np.ndarray,
    shares: np.ndarray,
    drift: np.ndarray,
) -> np.ndarray:
    """Offspring also drift along the difference of the next pair of parents.

    Such a step has the size and slant of the population's spread, so it suits a narrowing search.
    """
    offspring, gap = np.empty(shares.shape), np.empty(len(mothers) + 1)
    for g in range(len(population)):
        parents, row, share = population[g], offspring[g], shares[g]
        for i in range(len(row)):
            row[i] = parents[mothers[i]]
            gap[i] = parents[fathers[i]] - row[i]
        gap[-1] = gap[0]
        for i in range(len(row)):
            row[i] += share[i] * gap[i] + drift[i] * gap[i + 1]
    return offspring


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


@kernel
def gather(first: np.ndarray, second: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns of two matrices that stand side by side."""
    out, both = np.empty((len(first), len(columns))), np.empty(first.shape[1] + second.shape[1])
    for g in range(len(first)):
        for i in range(first.shape[1]):
            both[i] = first[g, i]
        for i in range(second.shape[1]):
            both[first.shape[1] + i] = second[g, i]
        for i in range(len(columns)):
            out[g, i] = both[np.uint64(columns[i])]
    return out
