"""Evolution of the genes within one structure, by selection alone: the GA of Gabel and Stahl."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simlearn.evolution.checkpoint import State
from simlearn.evolution.loop import Evolution, Nursery
from simlearn.evolution.operators import Operators, gather
from simlearn.genome.genome import Genome

Errors = Callable[[np.ndarray], np.ndarray]  # from genes to a number for each individual

_AVERAGED = 0.3  # the last share of the generations, whose populations are averaged
_MOST_RENEWALS = 6


class Matrix(NamedTuple):
    genes: np.ndarray  # (genes, individuals)
    scores: np.ndarray = np.empty((2, 0))  # each individual's error, and its cost


@dataclass(frozen=True)
class GeneNursery(Nursery[Matrix]):
    """The cost is the sum of the `errors` and the priors' `penalty`."""

    genome: Genome
    errors: Errors
    penalty: Errors | None

    def repair(self, offspring: Matrix) -> Matrix:
        return Matrix(self.genome.repair(offspring.genes))

    def evaluate(self, offspring: Matrix) -> Matrix:
        errors = self.errors(offspring.genes)
        costs = errors + self.penalty(offspring.genes) if self.penalty else errors
        return Matrix(offspring.genes, np.array([errors, costs]))


class Selection(Evolution[Matrix, Matrix]):
    """Evolves the `first` population for some `generations`."""

    name = "selection"
    settled = True

    def __init__(
        self, nursery: GeneNursery, first: np.ndarray, generations: int, rng: np.random.Generator
    ) -> None:
        super().__init__(rng)
        self.nursery, self.genome = nursery, nursery.genome
        self.generations, self.size = generations, first.shape[1]
        self.operators = Operators(self.genome, rng)
        self.n_evaluations = 0
        self._summed = np.zeros(len(first) + 1)  # of the averaged θ, and then their count
        self.population = Matrix(first[:, :0])
        self.population = self.survive(self.develop(Matrix(first)))

    def select(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tournaments(self.size, self.size)

    def cross(self, mothers: np.ndarray, fathers: np.ndarray) -> Matrix:
        return Matrix(self.operators.cross(self.population.genes, mothers, fathers))

    def mutate(self, offspring: Matrix) -> Matrix:
        return Matrix(self.operators.mutate(offspring.genes, self.generation / self.generations))

    def develop(self, offspring: Matrix) -> Matrix:
        self.n_evaluations += self.size
        return self.nursery.develop(offspring)

    def survive(self, offspring: Matrix) -> Matrix:
        """Offspring win ties, to drift across plateaus. The champion keeps its title on one."""
        parents = self.population
        scores = np.hstack([offspring.scores, parents.scores])
        best = np.argsort(scores[1], kind="stable")[: self.size]
        genes = gather(offspring.genes, np.ascontiguousarray(parents.genes), best)
        if scores[1, best[0]] < parents.scores[1].min(initial=np.inf):
            self._champion = genes[:, 0]
        if self.nursery.penalty and self.generation > (1 - _AVERAGED) * self.generations:
            theta = self.genome.schema.drops(genes).mean(axis=1)
            self._summed = self._summed + np.append(theta, 1)
        return Matrix(genes, scores[:, best])

    @property
    def finished(self) -> bool:
        return self.generation >= self.generations

    @property
    def samples(self) -> np.ndarray:
        return self.population.genes

    def result(self) -> np.ndarray:
        """The genes so far: a mean where there are priors, and otherwise the best."""
        if self.nursery.penalty is None:
            return self._champion
        if self._summed[-1]:
            return self.genome.from_drops(self._summed[:-1] / self._summed[-1])
        return self.genome.mean(self.population.genes)

    def summary(self) -> dict[str, float]:
        errors, costs = self.population.scores
        return {"best_error": errors.min(), "mean_error": errors.mean(), "cost": costs[0]}

    def save(self) -> State:
        return {
            "population": self.population.genes,
            "scores": self.population.scores,
            "champion": self._champion,
            "summed": self._summed,
        }

    def load(self, state: State) -> None:
        self.population = Matrix(state["population"], state["scores"])
        self._champion = state["champion"]
        self._summed = state["summed"]


class RenewedSelection(Selection):
    """For errors that depend on the measure so far, of which `renew` is told now and then."""

    def __init__(
        self,
        nursery: GeneNursery,
        first: np.ndarray,
        generations: int,
        rng: np.random.Generator,
        renew: Callable[[np.ndarray], None],
    ) -> None:
        super().__init__(nursery, first, generations, rng)
        self._renew, self._renewed_at = renew, first[:, :0]

    def advance(self) -> None:
        if self.generation and not self.generation % -(-self.generations // _MOST_RENEWALS):
            self._renew(best := self.population.genes[:, :1])
            self._renewed_at = np.hstack([self._renewed_at, best])
            scored = self.nursery.evaluate(self.population)
            order = np.argsort(scored.scores[1], kind="stable")
            self.population = Matrix(scored.genes[:, order], scored.scores[:, order])
            self._champion = self.population.genes[:, 0]
        super().advance()

    def save(self) -> State:
        return super().save() | {"renewed_at": self._renewed_at}

    def load(self, state: State) -> None:
        super().load(state)
        self._renewed_at, self.size = state["renewed_at"], state["population"].shape[1]
        for genes in self._renewed_at.T:
            self._renew(genes[:, None])
