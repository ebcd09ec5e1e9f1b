"""Retrieval beside FAISS's flat index and scikit-learn's searches. One thread, in CPU seconds.

Name parts to run only those: one_query, embeddings, structures, scikit_learn, compiling.
"""

import os
import subprocess
import sys
from functools import cache, partial
from tempfile import TemporaryDirectory
from time import process_time
from timeit import repeat

import faiss
import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from teachers import mixed_table, synthetic
from threadpoolctl import threadpool_limits

from simlearn import AnyOf, Between, Measure, MeasureLearner
from simlearn.cases.kinds import Levels, Merit
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors

CASES, QUERIES, K = 50_000, 2_000, 10
SHAPES = {
    "6 numbers, 5 symbols": {},
    "3 numbers, 2 symbols": {"n_numbers": 3, "symbol_counts": (4, 6)},
    "20 numbers, 10 symbols": {"n_numbers": 20, "symbol_counts": (3, 4, 5, 6, 8) * 2},
}


FIRST_RUN = """
import time, pandas as pd
from simlearn import Measure
cases = pd.DataFrame({"x": range(100), "s": list("ab") * 50})
measure = Measure.default(cases)
calls = {
    "one query": lambda: measure.retrieve(cases[:1], cases),
    "an index": lambda: measure.index(cases).nearest({"x": 1}),
    "many queries": lambda: measure.retrieve(cases, cases),
    "similarity": lambda: measure.similarity(cases, cases),
}
for name, call in calls.items():
    began = time.process_time()
    call()
    print(f"  then {name}: {time.process_time() - began:.1f} s")
"""


def seconds(function, repeats=3):
    return min(repeat(function, timer=process_time, repeat=repeats, number=1))


def split(table):
    return table[:CASES], table[CASES:]


def one_hot(table):
    """Scaled so that its Manhattan distance is the default measure's."""
    numbers = table[:CASES].select_dtypes("number")
    matrix = pd.get_dummies(table, dtype=float)
    matrix /= (numbers.max() - numbers.min()).reindex(matrix.columns, fill_value=2)
    return np.ascontiguousarray(matrix)


def flat_index(matrix, kind=faiss.IndexFlatL2):
    """FAISS's quickest exact search, over the cases; and the queries."""
    cases, queries = split(matrix.astype(np.float32))
    index = kind(matrix.shape[1])
    index.add(cases)
    return index, queries


@cache
def learned(shape):
    problem = synthetic(202, **SHAPES[shape])
    feedback = problem.training(100, np.random.default_rng(0))
    learner = MeasureLearner(random_state=0, n_jobs=1)
    return learner.fit(problem.cases, feedback, problem.queries).measure_


def structured(cases):
    """A learned sum, and measures of every structure with its curves and tables."""
    plain = learned(next(iter(SHAPES)))
    schema = plain.schema
    measures = {"default": Measure.default(cases), "learned sum": plain}
    thirds = [tuple(range(first, len(schema), 3)) for first in range(3)]
    for combine in ("weakest", "product", "euclidean"):
        structure = Structure(tuple(map(Group, thirds)), combine)
        measures[combine] = Measure(schema, plain.genes, structure)
    either = (Group((0, 1), "best"), Group((2, 6), "best"))
    measures["best of"] = Measure(schema, plain.genes, Structure(either))

    rng = np.random.default_rng(3)
    kind = Levels.of(cases["s1"], "symbol", 8)
    merits = [Merit.over(Levels.of(cases[name], "number", 12), by=kind) for name in ("x0", "x2")]
    larger = Schema([*schema.attributes, *merits], [kind, Levels.of(cases["x1"], "number", 4)])
    local = [np.append(1, rng.random(merit.n_genes - 1)) for merit in merits]
    genes = np.concatenate(
        [plain.genes[: len(schema)], [0.1, 0.1], plain.genes[len(schema) :], *local]
    )
    factors = tuple(
        as_factors(rng.lognormal(0, 0.7, (len(c), len(larger)))) for c in larger.contexts
    )
    measures["merits and contexts"] = Measure(larger, genes, Structure(factors=factors))
    measures["all at once"] = Measure(
        larger, genes, Structure((*either, Group((3, 7, 11))), "product", factors)
    )
    return measures


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).T.round(3).to_string()}", flush=True)


def one_query():
    table = mixed_table(CASES + QUERIES, np.random.default_rng(1))
    cases, queries = split(table)

    def milliseconds(search, asked):
        return seconds(lambda: [search(query, K) for query in asked]) / len(asked) * 1e3

    peer, vectors = flat_index(one_hot(table))
    theirs = milliseconds(peer.search, vectors[:500, None])
    records = queries[:500].to_dict("records")
    frames = [queries[row : row + 1] for row in range(500)]
    rows = {}
    for name, measure in structured(cases).items():
        index = measure.index(cases)
        rows[name] = {
            "FAISS": theirs,
            "nearest": milliseconds(index.nearest, records),
            "retrieve, dict": milliseconds(index.retrieve, records),
            "retrieve, DataFrame": milliseconds(index.retrieve, frames),
        }
    show(f"One query in {CASES:,} mixed cases, in ms", rows)


def embeddings():
    rng = np.random.default_rng(4)
    vectors = rng.normal(size=(CASES + QUERIES, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    prices = rng.lognormal(6, 0.5, len(vectors))
    cases, queries = split(pd.DataFrame({"look": list(vectors), "price": prices}))
    peer, asked = flat_index(vectors, faiss.IndexFlatIP)
    theirs = seconds(lambda: peer.search(asked, K))
    default = Measure.default(cases)
    look, price = default.schema.attributes
    narrow = Schema([look, price.with_distances(np.array([100.0]))])
    strict = Measure(narrow, narrow.default_genes())
    rows = {}
    for name, measure in (("default", default), ("price within 100", strict)):
        index = measure.index(cases)
        rows[name] = {
            "FAISS": theirs,
            "index": seconds(partial(index.retrieve, queries, K, n_jobs=1), 2),
            "building included": seconds(partial(measure.retrieve, queries, cases, K, n_jobs=1), 2),
        }
    alone = index.retrieve(queries[:64], K, weights={"price": 0})["case"].to_numpy()
    assert (alone == peer.search(asked[:64], K)[1].ravel()).mean() > 0.99
    show(f"{QUERIES:,} queries in {CASES:,} embeddings with a price; FAISS without it", rows)


def structures():
    table = mixed_table(CASES + QUERIES, np.random.default_rng(1))
    cases, queries = split(table)
    peer, asked = flat_index(one_hot(table))
    theirs = seconds(lambda: peer.search(asked, K))
    runs = {name: (measure, queries) for name, measure in structured(cases).items()}
    ranges = [Between(x - 10, x + 10) for x in queries["x0"]]
    choices = [AnyOf(symbol, "v0") for symbol in queries["s2"]]
    runs["ranges and choices"] = runs["learned sum"][0], queries.assign(x0=ranges, s2=choices)
    rows = {}
    for name, (measure, own) in runs.items():
        ours = seconds(partial(measure.retrieve, own, cases, K, n_jobs=1))
        rows[name] = {"FAISS": theirs, "building included": ours, "times": theirs / ours}
    show(f"{QUERIES:,} queries in {CASES:,} mixed cases", rows)


def beside_scikit_learn(shape):
    table = mixed_table(CASES + QUERIES, np.random.default_rng(1), **SHAPES[shape])
    cases, queries = split(table)
    offered, asked = split(one_hot(table))
    row = {}
    for algorithm in ("brute", "kd_tree"):
        peer = NearestNeighbors(n_neighbors=K, metric="manhattan", algorithm=algorithm, n_jobs=1)
        began = process_time()
        distances, _ = peer.fit(offered).kneighbors(asked)
        row[algorithm] = process_time() - began
    default = Measure.default(cases)
    found = default.retrieve(queries, cases, K)["similarity"].to_numpy().reshape(-1, K)
    # Our curves are flat past a column's range, so only queries within it must agree.
    numbers = cases.select_dtypes("number")
    given = queries[numbers.columns]
    within = ((given >= numbers.min()) & (given <= numbers.max())).all(axis=1)
    assert np.allclose((1 - distances / table.shape[1])[within], found[within])
    for name, measure in (("default", default), ("learned", learned(shape))):
        row[name] = seconds(partial(measure.retrieve, queries, cases, K, n_jobs=1))
    return row | {"times": min(row["brute"], row["kd_tree"]) / max(row["default"], row["learned"])}


def scikit_learn():
    show("Beside scikit-learn, building included", {s: beside_scikit_learn(s) for s in SHAPES})


def compiling():
    print("\nThe first calls, with nothing compiled", flush=True)
    with TemporaryDirectory() as folder:
        empty_cache = os.environ | {"NUMBA_CACHE_DIR": folder}
        subprocess.run([sys.executable, "-c", FIRST_RUN], env=empty_cache, check=True)


def main(names=()):
    parts = {f.__name__: f for f in (one_query, embeddings, structures, scikit_learn, compiling)}
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1):
        for name in names or parts:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
