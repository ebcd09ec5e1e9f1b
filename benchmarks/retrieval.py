"""Retrieval beside FAISS's flat index and scikit-learn's searches. One thread, in CPU seconds.

The contestants take turns, and each one's best turn counts. Name the parts to run:
one_query, changes, embeddings and structures, which run by default, or scikit_learn and compiling.
"""

import os
import resource
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit

import faiss
import numpy as np
import pandas as pd
from families import FAMILIES, teacher
from sklearn.neighbors import NearestNeighbors
from teachers import mixed_table, synthetic
from threadpoolctl import threadpool_limits

from simlearn import AnyOf, Between, Measure, MeasureLearner, write_feedback
from simlearn.cases.kinds import Levels, Merit
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors

CASES, QUERIES, K = 50_000, 2_000, 10
SHAPES = {
    "6 numbers, 5 symbols": {},
    "3 numbers, 2 symbols": {"n_numbers": 3, "symbol_counts": (4, 6)},
    "20 numbers, 10 symbols": {"n_numbers": 20, "symbol_counts": (3, 4, 5, 6, 8) * 2},
}

OTHER_SHAPES = {
    "40 numbers": {"n_numbers": 40, "symbol_counts": ()},
    "34 numbers, 6 symbols": {"n_numbers": 34, "symbol_counts": (3, 4, 5, 6, 6, 8)},
    "12 symbols": {"n_numbers": 0, "symbol_counts": (2, 5, 9, 20) * 3},
    "large vocabularies": {"n_numbers": 5, "symbol_counts": (6, 50, 400)},
}


def race(contestants, turns=5):
    """The least CPU seconds of each."""
    times = [
        {name: timeit(call, timer=process_time, number=1) for name, call in contestants.items()}
        for _ in range(turns)
    ]
    return pd.DataFrame(times).min().to_dict()


def split(table):
    return table[:CASES], table[CASES:]


def one_hot(table):
    """Scaled so that its Manhattan distance is the default measure's."""
    numbers = table[:CASES].select_dtypes("number")
    matrix = pd.get_dummies(table, dtype=float).fillna(numbers.mean())
    matrix /= (numbers.max() - numbers.min()).reindex(matrix.columns, fill_value=2)
    return np.ascontiguousarray(matrix)


def flat_index(matrix, kind=faiss.IndexFlatL2):
    """FAISS's quickest exact search, over the cases; and the queries."""
    cases, queries = split(matrix.astype(np.float32))
    index = kind(matrix.shape[1])
    index.add(cases)
    return index, queries


def fitted(problem):
    feedback = problem.training(100, np.random.default_rng(0))
    learner = MeasureLearner(random_state=0, n_jobs=1)
    return learner.fit(problem.cases, feedback, problem.queries).measure_


@cache
def learned(shape):
    return fitted(synthetic(202, **SHAPES[shape]))


def enlarged(table, rng):
    """Each column drawn anew from its own values, with fractions moved so that they differ."""
    larger = pd.DataFrame(
        {name: rng.choice(column, CASES + QUERIES) for name, column in table.items()}
    )
    for name in table.select_dtypes(float):
        larger[name] *= rng.lognormal(0, 0.01, len(larger))
    return larger


@cache
def workloads():
    """By name: a measure, the table of its cases and then its queries, and the cases' columns."""
    rng = np.random.default_rng(1)
    table = mixed_table(CASES + QUERIES, rng)
    found = {name: (one, table, table.columns) for name, one in structured(table[:CASES]).items()}
    for family in FAMILIES:
        problem, _ = teacher(family, seed=0)
        own = enlarged(problem.queries, rng)
        found[f"learned: {family}"] = fitted(problem), own, problem.cases.columns
    for name, shape in (SHAPES | OTHER_SHAPES).items():
        if shape:
            own = mixed_table(CASES + QUERIES, rng, **shape)
            found[name] = Measure.default(own[:CASES]), own, own.columns
    for name in ("learned sum", "all at once", "3 numbers, 2 symbols", "20 numbers, 10 symbols"):
        measure, own, columns = found[name]
        gappy = own.mask(rng.random(own.shape) < 0.1).rename(index="case {}".format)
        found[f"{name}; gaps, text labels"] = measure, gappy, columns
    wide = found["20 numbers, 10 symbols"]
    thirds = tuple(Group(tuple(range(first, 30, 3))) for first in range(3))
    for combine in ("weakest", "product"):
        measure = Measure(wide[0].schema, wide[0].genes, Structure(thirds, combine))
        found[f"{combine} of 30"] = measure, *wide[1:]
    return found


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
    def each(search, asked):
        return lambda: [search(query, K) for query in asked]

    n = 100
    rows = {}
    for name, (measure, table, columns) in workloads().items():
        peer, vectors = flat_index(one_hot(table[columns]))
        cases, queries = split(table)
        index = measure.index(cases[columns])
        records = queries[:n].to_dict("records")
        contestants = {
            "FAISS": each(peer.search, vectors[:n, None]),
            "nearest": each(index.nearest, records),
            "retrieve, dict": each(index.retrieve, records),
            "retrieve, Series": each(index.retrieve, [queries.iloc[q] for q in range(n)]),
            "retrieve, DataFrame": each(index.retrieve, [queries.iloc[[q]] for q in range(n)]),
        }
        row = {who: seconds / n * 1e3 for who, seconds in race(contestants).items()}
        slowest = max(seconds for who, seconds in row.items() if who.startswith("retrieve"))
        rows[name] = row | {
            "times": row["FAISS"] / row["nearest"],
            "times, retrieve": row["FAISS"] / slowest,
        }
    show(f"One query in {CASES:,} mixed cases, in ms", rows)


def changes():
    table = mixed_table(2 * CASES + QUERIES, np.random.default_rng(2))
    index = Measure.default(table).index(table[QUERIES:])
    records = table[:QUERIES].to_dict("records")
    calls = {
        "put, a new case": lambda n: index.put(n, records[n]),
        "put, in place of one": lambda n: index.put(QUERIES + 7 * n, records[n]),
        "nearest, after those": lambda n: index.nearest(records[n], K),
        "remove": index.remove,
    }
    rows = {}
    for name, call in calls.items():
        times = [timeit(partial(call, n), timer=process_time, number=1) for n in range(QUERIES)]
        rows[name] = (pd.Series(times) * 1e3).describe([0.5, 0.99])[["mean", "50%", "99%", "max"]]
    show(f"One call on an index of {2 * CASES:,} mixed cases, in ms", rows)


def three_ways(peer, vectors, measure, index, queries, cases):
    return {
        "FAISS": partial(peer.search, vectors, K),
        "index": partial(index.retrieve, queries, K, n_jobs=1),
        "building included": partial(measure.retrieve, queries, cases, K, n_jobs=1),
    }


def embeddings():
    rng = np.random.default_rng(4)
    vectors = rng.normal(size=(CASES + QUERIES, 384)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    prices = rng.lognormal(6, 0.5, len(vectors))
    cases, queries = split(pd.DataFrame({"look": list(vectors), "price": prices}))
    peer, asked = flat_index(vectors, faiss.IndexFlatIP)
    default = Measure.default(cases)
    look, price = default.schema.attributes
    narrow = Schema([look, price.with_distances(np.array([100.0]))])
    strict = Measure(narrow, narrow.default_genes())
    rows = {}
    for name, measure in (("default", default), ("price within 100", strict)):
        index = measure.index(cases)
        rows[name] = race(three_ways(peer, asked, measure, index, queries, cases), turns=2)
    alone = index.retrieve(queries[:64], K, weights={"price": 0})["case"].to_numpy()
    assert (alone == peer.search(asked[:64], K)[1].ravel()).mean() > 0.99
    show(f"{QUERIES:,} queries in {CASES:,} embeddings with a price; FAISS without it", rows)


def structures():
    runs = dict(workloads())
    runs["ranges and choices"] = runs["learned sum"]
    rows = {}
    for name, (measure, table, columns) in runs.items():
        peer = flat_index(one_hot(table[columns]))
        cases = table[:CASES][columns]
        queries = table[CASES:]
        if name == "ranges and choices":
            ranges = [Between(x - 10, x + 10) for x in queries["x0"]]
            queries = queries.assign(x0=ranges, s2=[AnyOf(s, "v0") for s in queries["s2"]])
        row = race(three_ways(*peer, measure, measure.index(cases), queries, cases), turns=3)
        rows[name] = row | {
            "times": row["FAISS"] / row["index"],
            "times, building included": row["FAISS"] / row["building included"],
        }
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
    measures = {"default": default, "learned": learned(shape)}
    row |= race({n: partial(m.retrieve, queries, cases, K, n_jobs=1) for n, m in measures.items()})
    return row | {"times": min(row["brute"], row["kd_tree"]) / max(row["default"], row["learned"])}


def scikit_learn():
    show("Beside scikit-learn, building included", {s: beside_scikit_learn(s) for s in SHAPES})


def command_seconds(command, folder, cache):
    began = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "simlearn", *command.split()],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        check=True,
        capture_output=True,
    )
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime - began.ru_utime - began.ru_stime


def compiling():
    problem = synthetic(202)
    commands = {
        "learn": "learn cases.csv --feedback lists.csv --queries all.csv --out m.json --jobs 1",
        "retrieve, one query": "retrieve m.json cases.csv --query x0=50",
        "retrieve, 1,000 queries": "retrieve m.json cases.csv --queries all.csv --out found.csv",
    }
    rows = {}
    with TemporaryDirectory() as folder:
        problem.cases.to_csv(Path(folder, "cases.csv"), index_label="id")
        problem.queries.to_csv(Path(folder, "all.csv"), index_label="id")
        write_feedback(problem.training(100, np.random.default_rng(0)), Path(folder, "lists.csv"))
        for name, command in commands.items():
            with TemporaryDirectory() as empty:
                first, second = (command_seconds(command, folder, empty) for _ in range(2))
            rows[name] = {"first run": first, "second run": second, "compiling": first - second}
    show("Commands, each with nothing compiled at first", rows)


def main(names=()):
    usual = {f.__name__: f for f in (one_query, changes, embeddings, structures)}
    parts = usual | {f.__name__: f for f in (scikit_learn, compiling)}
    faiss.omp_set_num_threads(1)
    with threadpool_limits(1):
        for name in names or usual:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
