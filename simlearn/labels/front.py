"""Trading error against the number of attributes, with NSGA-II (Deb et al. 2002).

An individual is the learned measure with some weights at 0. The filters repair it, which switches
on again whatever the knowledge demands. The best subset of each size is then learned afresh.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from deap import base, tools
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from simlearn.cases.schema import Schema
from simlearn.evolution.operators import Operators
from simlearn.genome.genome import Genome
from simlearn.labels.loop import Errors
from simlearn.measure.measure import Measure
from simlearn_filters import Constraints, Filter, Knowledge, Layout

_POPULATION, _GENERATIONS = 24, 10
_SIZES = 12  # at most so many are learned afresh
_WORTHWHILE = 0.002  # the share of the error that a larger subset must save
_LEAST_WEIGHT = 0.2  # of the mean: an attribute of no use beside its twin may stand in for it
_OFF, _RESCALINGS, _ROUNDING = 1e-6, 150, 1e-9


class Tradeoff(base.Fitness):
    """The error and the size of the attributes that are `on`."""

    weights = (-1.0, -1.0)

    def __init__(self, error: float, on: np.ndarray) -> None:
        super().__init__((error, on.sum()))
        self.error, self.on, self.size = error, on, int(on.sum())

    @property
    def fitness(self) -> "Tradeoff":  # where DEAP looks for it
        return self


@dataclass(frozen=True)
class SwitchedOff(Filter):
    """No weight for these attributes."""

    attributes: tuple[int, ...]
    precedence = 5

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        constraints.upper[list(self.attributes)] = 0.0


class SubsetSearch:
    """Searches the subsets of a learned measure's attributes. No subset is scored twice.

    `promise` says which attributes to try first; by default, the heaviest.
    """

    def __init__(
        self,
        genome: Genome,
        genes: np.ndarray,
        errors: Errors,
        rng: np.random.Generator,
        promise: np.ndarray | None = None,
    ) -> None:
        self.genome, self.errors, self.rng = genome, errors, rng
        self.operators, self.n = Operators(genome, rng), len(genome.schema)
        self.usable = np.flatnonzero(genome.chain.projection.upper[: self.n] > 0)
        self.genes = genes.copy()
        self.genes[self.usable] += _LEAST_WEIGHT / len(self.usable)
        self.promise = np.zeros(self.n)
        self.promise[self.usable] = (genes if promise is None else promise)[self.usable] + _OFF
        self.scored: dict[bytes, Tradeoff] = {}

    def run(self) -> list[Tradeoff]:
        """The best subsets, smallest first. The last has every usable attribute."""
        rank = np.argsort(np.argsort(-self.promise, kind="stable"))
        sizes = np.geomspace(1, len(self.usable), _POPULATION).round()
        with threadpool_limits(1, user_api="blas"):
            population = self._newcomers(rank[:, None] < sizes)
            for _ in range(_GENERATIONS):
                rivals = population + self._newcomers(self._offspring(population))
                population = tools.selNSGA2(rivals, _POPULATION, nd="log")
        scored = sorted(self.scored.values(), key=lambda one: (one.size, one.error))
        best: list[Tradeoff] = []
        for one in scored:
            larger = not best or one.size > best[-1].size
            if not best or (larger and one.error < (1 - _WORTHWHILE) * best[-1].error):
                best.append(one)
        if best[-1].size < scored[-1].size:  # many small gains may hide in the search's noise
            best.append(scored[-1])
        while len(best) > _SIZES:  # drop the one that adds least to the size before it
            gains = -np.diff([one.error for one in best[:-1]])
            del best[1 + int(gains.argmin())]
        return best

    def _offspring(self, population: list[Tradeoff]) -> np.ndarray:
        """Cross whole attributes; then switch one off, one on, or both."""
        parents = np.column_stack([one.on for one in population])
        parents = np.repeat(parents, -(-_POPULATION // len(population)), axis=1)[:, :_POPULATION]
        mothers, fathers = (
            parents[:, chosen]
            for chosen in self.rng.integers(_POPULATION, size=(2, 2, _POPULATION)).min(axis=1)
        )
        offspring = np.where(self.operators.attributes(_POPULATION)[: self.n], fathers, mothers)
        for on, move in zip(offspring.T, self.rng.integers(3, size=_POPULATION), strict=True):
            if move != 0 and on.any():
                on[self.rng.choice(np.flatnonzero(on))] = False
            spare = self.usable[~on[self.usable]]
            if len(spare) and (move != 1 or not on.any()):
                odds = self.promise[spare]
                on[self.rng.choice(spare, p=odds / odds.sum())] = True
        return offspring

    def _newcomers(self, switches: np.ndarray) -> list[Tradeoff]:
        genes = np.repeat(self.genes[:, None], switches.shape[1], axis=1)
        weights, projection = genes[: self.n] * switches, self.genome.chain.projection
        lower, upper = projection.lower[: self.n, None], projection.upper[: self.n, None]
        # Repair would spill what a bounded weight cannot take onto the attributes that are off.
        for _ in range(_RESCALINGS):
            weights = (weights / weights.sum(axis=0)).clip(lower, upper)
        genes[: self.n] = weights
        genes = self.genome.repair(genes)
        on = genes[: self.n] > _OFF
        genes[: self.n] *= on
        keys = {column.tobytes(): i for i, column in enumerate(on.T)}
        new = {key: i for key, i in keys.items() if key not in self.scored}
        errors = self.errors(genes[:, list(new.values())]) if new else np.empty(0)
        for (key, i), error in zip(new.items(), errors, strict=True):
            self.scored[key] = Tradeoff(float(error), on[:, i])
        return [self.scored[key] for key in new]


def front_of(
    model: Any,
    knowledge: Knowledge,
    search: SubsetSearch,
    fit: Callable[[Any], Any],
    error: Callable[[Any, Measure], float],
) -> pd.DataFrame:
    """One row for each size at which the error falls.

    Parameters
    ----------
    fit : function of an estimator
        Fits a copy of `model` to the same data.
    error : function of that copy, and its measure without the attributes that are off
    """
    # The genome's filters already hold all the knowledge that applies.
    settings = model.get_params(deep=False) | {"knowledge": knowledge.kinds_only(), "front": False}
    settings |= {"checkpoint": None, "cluster": None, "verbose": 0}
    rows: list[tuple[int, tuple[Any, ...], float, Measure]] = []
    for subset in tqdm(search.run(), desc="Front", unit="size", disable=not model.verbose):
        off = SwitchedOff(tuple(np.flatnonzero(~subset.on).tolist()))
        copy = type(model)(**settings | {"filters": [*search.genome.filters, off]})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the first fit has given them
            measure = _only(fit(copy).measure_, subset.on)
            row = subset.size, tuple(measure.schema.names), error(copy, measure), measure
        if not rows or row[2] < (1 - _ROUNDING) * rows[-1][2]:
            rows.append(row)
    columns = ["n_attributes", "attributes", "error", "measure"]
    return (
        pd.DataFrame(rows, columns=columns).set_index("n_attributes", drop=False).rename_axis(None)
    )


def _only(measure: Measure, on: np.ndarray) -> Measure:
    schema = measure.schema
    kept = Schema((schema.attributes[a] for a in np.flatnonzero(on)), ignored=schema.ignored)
    return Measure(kept, measure.genes[on[schema.owner]])
