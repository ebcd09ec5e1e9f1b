"""Trading fit against the number of columns: the search for structure, under NSGA-II.

An offspring has a subset of the winner's columns. Like any other, it inherits its genes and is
refined, so that a column can take over the work of one that is gone.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from deap import base, tools

from simlearn.evolution.individual import Individual
from simlearn.evolution.nursery import Brood
from simlearn.evolution.structures import STEPS, Raise, StructureEvolution, broods_of
from simlearn.evolution.variation import Variation
from simlearn.genome.genome import Genome

Subsets = Callable[[np.ndarray], np.ndarray]  # columns that are on, with those that they demand

_POPULATION, _GENERATIONS, _PATIENCE = 24, 10, 2
_SIZES = 12  # at most so many are averaged
_OFF, _RESCALINGS = 1e-6, 150


class _Tradeoff(base.Fitness):
    weights = (-1.0, -1.0)

    def __init__(self, individual: Individual, size: int) -> None:
        super().__init__((individual.energy, size))
        self.individual = individual

    @property
    def fitness(self) -> "_Tradeoff":  # where DEAP looks for it
        return self


class FrontEvolution(StructureEvolution):
    """Evolves subsets of the `winner`'s columns. `allowed` adds what the filters demand."""

    name = "front"

    def __init__(
        self, variation: Variation, raise_broods: Raise, winner: Individual, allowed: Subsets
    ) -> None:
        super().__init__(
            variation,
            raise_broods,
            [winner],
            size=_POPULATION,
            generations=_GENERATIONS,
            patience=_PATIENCE,
        )
        self._winner, self._allowed = winner, allowed
        self._columns = np.flatnonzero(self.columns_of(winner))
        assert winner.promise is not None
        self._use = np.bincount(self.space.column, winner.promise.losses)[self._columns] + 0.05

    def columns_of(self, one: Individual) -> np.ndarray:
        column = self.space.column
        return np.bincount(column[one.blueprint.attributes], minlength=column.max() + 1) > 0

    def select(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tournaments(len(self.population), self.size)

    def cross(self, mothers: np.ndarray, fathers: np.ndarray) -> list[Brood]:
        """Each column comes from either parent. The first subsets are the most used columns."""
        offspring = []
        sizes = np.geomspace(1, len(self._columns), self.size).round().astype(int)
        for mother, father, size in zip(mothers, fathers, sizes, strict=True):
            hers, his = (self.columns_of(self.population[one]) for one in (mother, father))
            on = np.where(self.rng.random(len(hers)) < 0.5, hers, his)
            if self.generation == 1:
                on[self._columns[np.argsort(-self._use, kind="stable")[size:]]] = False
            offspring.append(self._with(self.population[mother], on))
        return [Brood(offspring, STEPS)]

    def mutate(self, offspring: Iterable[Brood]) -> list[Brood]:
        """One that is not new loses a column, gains one, or both."""
        children = []
        (crossed,) = offspring
        for child in crossed.offspring:
            if child.blueprint in self._tried:
                on, move = self.columns_of(child), self.rng.integers(3)
                spare = ~on[self._columns]
                if move != 0:
                    on[self.rng.choice(np.flatnonzero(on))] = False
                if move != 1 and spare.any():
                    odds = self._use[spare] / self._use[spare].sum()
                    on[self.rng.choice(self._columns[spare], p=odds)] = True
                child = self._with(child, on)
            if child.blueprint not in self._tried:
                self._tried.add(child.blueprint)
                children.append(child)
        return broods_of(children, STEPS, to_beat=-np.inf)

    def survive(self, offspring: Iterable[Brood]) -> list[Individual]:
        before = {one.blueprint for one in self.best_of_each_size()}
        rivals = self.population + [one for brood in offspring for one in brood.offspring]
        tradeoffs = [_Tradeoff(one, int(self.columns_of(one).sum())) for one in rivals]
        self.population = [t.individual for t in tools.selNSGA2(tradeoffs, self.size, nd="log")]
        improved = {one.blueprint for one in self.best_of_each_size()} != before
        self._stalled = 0 if improved else self._stalled + 1
        return self.population

    @property
    def finished(self) -> bool:
        return self.generation >= self.generations or self._stalled >= self.patience

    def best_of_each_size(self) -> list[Individual]:
        """Smallest first, and each better than those before it; the winner itself is left out."""
        best: list[Individual] = []
        sizes = {one: int(self.columns_of(one).sum()) for one in self.population}
        for one in sorted(self.population, key=lambda one: (sizes[one], one.energy)):
            if sizes[one] < len(self._columns) and (not best or one.energy < best[-1].energy):
                best.append(one)
        while len(best) >= _SIZES:  # drop the one that adds least to the size before it
            del best[1 + int(np.argmax(np.diff([one.energy for one in best])))]
        return best

    def _with(self, mother: Individual, on: np.ndarray) -> Individual:
        """The winner's structure on these columns, with the mother's genes where she has any."""
        if not on.any():
            return mother
        off = np.flatnonzero(~self._allowed(on)[self.space.column]).tolist()
        if not (blueprint := self.space.tidy(self._winner.blueprint.without(off))).groups:
            return mother
        latents = np.where(mother.latents != 0, mother.latents, self._winner.latents)
        return replace(mother, blueprint=blueprint, latents=latents)


def demanded(genome: Genome, genes: np.ndarray, on: np.ndarray) -> np.ndarray:
    """The attributes that have weight once all but those `on` lose it, and the filters repair."""
    n, projection = len(genome.schema), genome.chain.projection
    weights = (genes[:n] + 1 / n) * on
    # Repair would spill what a bounded weight cannot take onto the attributes that are off.
    for _ in range(_RESCALINGS):
        weights = (weights / (weights.sum() or 1)).clip(projection.lower[:n], projection.upper[:n])
        if abs(weights.sum() - 1) < _OFF:
            break
    return genome.repair(np.append(weights, genes[n:])[:, None])[:n, 0] > _OFF
