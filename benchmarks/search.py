"""Does evolution earn its place? Other searches for structure get the CPU time that it took.

All have the same fitness, refinement and final averaging, and all but the random one choose among
the same moves by the same score tests. Ratios above 1 mean more wrong pairs than evolution makes.
"""

import argparse
from dataclasses import replace
from time import process_time
from unittest.mock import patch

import numpy as np
import pandas as pd
from families import FAMILIES
from quality import measure_error
from scipy.stats import t as student
from structure import fitted, scenarios
from threadpoolctl import threadpool_limits

from simlearn.evolution.individual import Promise
from simlearn.evolution.nursery import Brood
from simlearn.evolution.structures import STEPS, StructureEvolution


class Timed(StructureEvolution):
    budget = None  # CPU seconds; without one it stops as it would
    last = None

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.began, self.seconds = process_time(), 0.0
        Timed.last = self

    def advance(self):
        super().advance()
        self.seconds = process_time() - self.began

    @property
    def finished(self):
        if self.budget is None:
            return super().finished
        # One more generation, unless that would end further from the budget.
        return self.seconds * (1 + 0.5 / max(self.generation, 1)) >= self.budget


class WithoutCrossover(Timed):
    def cross(self, mothers, fathers):
        return [Brood([self.population[mother] for mother in mothers], STEPS)]


class GreedyWithLeaps(Timed):
    """It keeps only the best so far."""

    def survive(self, offspring):
        return super().survive(offspring)[:1]


class Greedy(GreedyWithLeaps):
    def _leaps(self):
        return []


class Random(Greedy):
    """Each structure is some moves away from the first, and all moves are equally promising."""

    def select(self):
        self.first = getattr(self, "first", self.champion)
        return super().select()

    def cross(self, mothers, fathers):
        blank = Promise(*(p if p.ndim > 1 else 0 * p for p in self.first.promise))
        walks = []
        for _ in mothers:
            one = replace(self.first, promise=blank)
            for _ in range(self.rng.geometric(0.3)):
                one = next(self.variation.mutants(one), one)
            walks.append(one)
        return [Brood(walks, STEPS)]


RIVALS = {
    "without crossover": WithoutCrossover,
    "greedy, with leaps": GreedyWithLeaps,
    "greedy": Greedy,
    "random": Random,
}


def searched(search, budget, problem, train, test):
    """The test error, the winner's cost, and the search's CPU seconds."""
    with patch("simlearn.learning.search.StructureEvolution", search):
        Timed.budget = budget
        measure, _ = fitted(problem, train)
    return measure_error(measure, problem, test), Timed.last.champion.cost, Timed.last.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11])
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    parser.add_argument("--rivals", nargs="+", default=list(RIVALS), choices=RIVALS)
    options = parser.parse_args()
    fitted(*next(scenarios(["several"], [20], [0]))[1::2])  # loads the kernels
    rows = []
    for row, problem, _, train in scenarios(options.families, (50, 250), options.seeds):
        data = problem, train, problem.test()
        error, cost, seconds = searched(Timed, None, *data)
        for name in options.rivals:
            theirs = searched(RIVALS[name], seconds, *data)
            figures = np.log(theirs[0] / error), theirs[1] - cost, np.log(theirs[2] / seconds)
            rows.append([row["family"], name, *figures])
    table = pd.DataFrame(rows, columns=["family", "search", "error", "cost", "time"])
    print(np.exp(table.pivot_table("error", "family", "search", sort=False)).round(2).to_string())
    for name, own in table.groupby("search", sort=False):
        low, high = np.exp(student.interval(0.95, len(own) - 1, own.error.mean(), own.error.sem()))
        print(
            f"{name}: {np.exp(own.error.mean()):.3f} ({low:.3f} to {high:.3f}) of the errors, "
            f"in {np.exp(own.time.mean()):.2f} of the time; its cost is over a nat worse in "
            f"{(own.cost > 1).sum()} and better in {(own.cost < -1).sum()} of {len(own)}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
