"""Ranking problems for the benchmarks: random synthetic teachers, and the used cars."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from simlearn import Feedback


@dataclass
class Problem:
    name: str
    cases: pd.DataFrame
    queries: pd.DataFrame
    utility: np.ndarray  # (queries, cases), without noise
    n_test: int  # the last queries, which no training list uses

    def rankings(self, rows, rng, length=10, noise=0.0):
        """Random lists for the queries at `rows`. `noise` is in standard deviations of utility."""
        shown = np.array([rng.choice(len(self.cases), length, replace=False) for _ in rows])
        return self.judge(np.asarray(rows), shown, rng, noise)

    def judge(self, rows, shown, rng, noise=0.0):
        """The teacher's order of the cases at `shown` (lists, length) for the queries at `rows`."""
        utility = self.utility[rows[:, None], shown]
        utility = utility + noise * self.utility.std(axis=1).mean() * rng.normal(size=shown.shape)
        frame = pd.DataFrame(
            {
                "query": self.queries.index[rows].repeat(shown.shape[1]),
                "list": np.arange(len(rows)).repeat(shown.shape[1]),
                "case": self.cases.index[shown.ravel()],
                "utility": pd.DataFrame(utility).rank(axis=1).to_numpy().ravel(),
            }
        )
        return Feedback.from_utilities(frame)

    def training(self, n, rng, length=10, noise=0.0):
        pool = len(self.queries) - self.n_test
        return self.rankings(rng.choice(pool, n, replace=n > pool), rng, length, noise)

    def test(self, lists=600):
        """Lists for unseen queries, without noise."""
        rows = len(self.queries) - 1 - np.arange(lists) % self.n_test
        return self.rankings(rows, np.random.default_rng(12345))


def mixed_table(n, rng, n_numbers=6, symbol_counts=(3, 4, 5, 6, 8)):
    """Even, bell-shaped, skewed and whole numbers, and unevenly frequent symbols."""
    draws = [
        lambda: rng.uniform(0, 100, n),
        lambda: rng.normal(50, 10, n),
        lambda: rng.lognormal(6, 0.5, n),
        lambda: rng.integers(1, 11, n),
    ]
    columns = {f"x{i}": draws[i % len(draws)]() for i in range(n_numbers)}
    for i, count in enumerate(symbol_counts):
        odds = rng.dirichlet(np.full(count, 5.0))
        columns[f"s{i}"] = np.char.add("v", rng.choice(count, n, p=odds).astype(str))
    return pd.DataFrame(columns)


def random_side(rng):
    """How similarity falls with distance, in ranges, on one side of a curve."""
    reach, power = rng.uniform(0.1, 0.7), rng.uniform(0.5, 2.5)
    floor = rng.choice([0, rng.uniform(0, 0.8), 1], p=[0.55, 0.3, 0.15])
    shape = rng.choice(
        [
            lambda d: np.exp(-d / (0.6 * reach)),
            lambda d: np.maximum(1 - d / (1.4 * reach), 0),
            lambda d: np.exp(-((d / reach) ** power)),
            lambda d: (1 + np.exp(-8)) / (1 + np.exp(np.minimum(8 * (d / reach - 1), 50))),
        ]
    )
    return lambda d: floor + (1 - floor) * shape(d)


def random_table(n, rng):
    """Either independent cells, or nearness on a hidden map with some asymmetry."""
    if rng.random() < 0.4:
        table = rng.uniform(0, 0.9, (n, n))
    else:
        places = rng.normal(size=(n, 2))
        apart = np.linalg.norm(places[:, None] - places, axis=2)
        table = np.clip(np.exp(-apart / rng.uniform(0.7, 2)) + rng.normal(0, 0.1, (n, n)), 0, 1)
    np.fill_diagonal(table, 1)
    return table


def synthetic(seed, n_cases=1000, n_queries=1000, **shape):
    """A teacher with random weights, asymmetric curves and tables, on 11 attributes by default."""
    rng = np.random.default_rng(seed)
    table = mixed_table(n_cases + n_queries, rng, **shape)
    utility = np.zeros((n_queries, n_cases))
    for weight, (_, column) in zip(
        rng.dirichlet(np.full(table.shape[1], 1.5)), table.items(), strict=True
    ):
        if column.dtype.kind in "if":
            values = column.to_numpy(float)
            d = (values[:n_cases] - values[n_cases:, None]) / np.ptp(values)
            utility += weight * np.where(
                d < 0, random_side(rng)(np.abs(d)), random_side(rng)(np.abs(d))
            )
        else:
            codes, symbols = pd.factorize(column)
            utility += (
                weight * random_table(len(symbols), rng)[codes[n_cases:, None], codes[:n_cases]]
            )
    return Problem(
        f"synthetic {seed}", table[:n_cases], table[n_cases:], utility, n_queries * 3 // 10
    )


def used_cars(data):
    """The example model of myCBR's authors, as myCBR scores it."""
    cases = pd.read_csv(Path(data, "mycbr/used_cars.csv"), index_col="case")
    scores = pd.read_csv(Path(data, "mycbr/used_cars_scores.csv.gz"))
    utility = scores.pivot(index="query", columns="case", values="utility")[cases.index]
    utility = utility.sample(frac=1, random_state=0)
    return Problem("used cars", cases, cases.loc[utility.index], utility.to_numpy(), 60)
