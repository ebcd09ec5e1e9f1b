"""The evolution loop. `structures.py` runs it on structures, and `selection.py` on genes alone."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

Population = TypeVar("Population")
Offspring = TypeVar("Offspring")


class Nursery(ABC, Generic[Offspring]):
    """Raises offspring. It keeps no state, so any thread or worker may hold a copy."""

    def develop(self, offspring: Offspring) -> Offspring:
        offspring = self.refine(offspring)
        offspring = self.repair(offspring)
        return self.evaluate(offspring)

    def refine(self, offspring: Offspring) -> Offspring:
        """Improve the genes by a few gradient steps. The paper's GA leaves them as they are."""
        return offspring

    @abstractmethod
    def repair(self, offspring: Offspring) -> Offspring:
        """Make the genes obey the filters."""

    @abstractmethod
    def evaluate(self, offspring: Offspring) -> Offspring:
        """Give each its error and its cost, which selection minimises."""


class Evolution(ABC, Generic[Population, Offspring]):
    """A population, kept sorted best first."""

    population: Population

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.generation = 0

    def advance(self) -> None:
        """One generation."""
        self.generation += 1
        mothers, fathers = self.select()
        offspring = self.cross(mothers, fathers)
        offspring = self.mutate(offspring)
        offspring = self.develop(offspring)  # refine, repair and evaluate, in a `Nursery`
        self.population = self.survive(offspring)

    def tournaments(self, size: int, n: int) -> tuple[np.ndarray, np.ndarray]:
        """`n` mothers and `n` fathers, each the better of two in a population of this `size`."""
        mothers, fathers = self.rng.integers(size, size=(2, 2, n)).min(axis=1)
        return mothers, fathers

    @abstractmethod
    def select(self) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def cross(self, mothers: np.ndarray, fathers: np.ndarray) -> Offspring: ...

    @abstractmethod
    def mutate(self, offspring: Offspring) -> Offspring: ...

    @abstractmethod
    def develop(self, offspring: Offspring) -> Offspring: ...

    @abstractmethod
    def survive(self, offspring: Offspring) -> Population:
        """The best of the population and the offspring."""
