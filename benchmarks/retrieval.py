"""Retrieval against scikit-learn's searches on the one-hot table, building included. One thread."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from teachers import mixed_table, synthetic
from threadpoolctl import threadpool_limits
from timing import seconds

from simlearn import Measure, MeasureLearner

CASES, QUERIES, K = 50_000, 2_000, 10
SHAPES = {
    "6 numbers, 5 symbols": {},
    "3 numbers, 2 symbols": {"n_numbers": 3, "symbol_counts": (4, 6)},
    "20 numbers, 10 symbols": {"n_numbers": 20, "symbol_counts": (3, 4, 5, 6, 8) * 2},
}


def scikit_learn(cases, queries, algorithm):
    """Scaled so that its Manhattan distance is the default measure's."""
    numbers = cases.select_dtypes("number")
    table = pd.get_dummies(pd.concat([cases, queries]), dtype=float)
    table /= (numbers.max() - numbers.min()).reindex(table.columns, fill_value=2)
    table = np.ascontiguousarray(table)
    search = NearestNeighbors(n_neighbors=K, metric="manhattan", algorithm=algorithm, n_jobs=1)
    return lambda: search.fit(table[:CASES]).kneighbors(table[CASES:])[0]


def learned(shape):
    problem = synthetic(202, **shape)
    feedback = problem.training(100, np.random.default_rng(0))
    return MeasureLearner(random_state=0).fit(problem.cases, feedback, problem.queries).measure_


def compare(shape):
    table = mixed_table(CASES + QUERIES, np.random.default_rng(1), **shape)
    cases, queries = table[:CASES], table[CASES:]
    default = Measure.default(cases)
    peers = {name: scikit_learn(cases, queries, name) for name in ("brute", "kd_tree")}
    found = default.retrieve(queries, cases, K)["similarity"].to_numpy().reshape(-1, K)
    distances = {}
    row = {n: seconds(lambda n=n: distances.update({n: peers[n]()}), 1) for n in peers}
    # Our curves are flat past a column's range, so only queries within it must agree.
    numbers = cases.select_dtypes("number")
    asked = queries[numbers.columns]
    within = ((asked >= numbers.min()) & (asked <= numbers.max())).all(axis=1)
    assert np.allclose((1 - distances["kd_tree"] / table.shape[1])[within], found[within])
    for name, measure in (("default", default), ("learned", learned(shape))):
        row[name] = seconds(lambda m=measure: m.retrieve(queries, cases, K, n_jobs=1))
    return row | {"times": min(row["brute"], row["kd_tree"]) / max(row["default"], row["learned"])}


def main():
    print(pd.DataFrame({name: compare(shape) for name, shape in SHAPES.items()}).T.round(3))
    table = mixed_table(100_200, np.random.default_rng(2))
    index = learned({}).index(table[:100_000])
    queries = [table[row : row + 1] for row in range(100_000, 100_200)]
    times = [1e3 * seconds(lambda q=query: index.retrieve(q, K), 1) for query in queries]
    print(
        f"One query in an index of 100,000: median {np.median(times):.2f} ms, "
        f"95th percentile {np.percentile(times, 95):.2f} ms (target 5)"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
