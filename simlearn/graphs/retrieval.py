"""How alike a query's entity and the cases' entities are."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from simlearn.base.compiling import kernel
from simlearn.graphs.graph import NOTHING, Adjacency, Graph, Queries, pair_noise
from simlearn.measure.measure import Measure
from simlearn.retrieval.search import Search

Similarity = Callable[[Queries], np.ndarray]  # to an array [queries, cases]

ATTRIBUTES = {
    "relations": {"kind": "set", "overlap": "jaccard"},
    "neighbours": {"kind": "set", "overlap": "jaccard"},
    "two-step paths": {"kind": "vector"},
    "log degree": {"kind": "number"},
    "log answers": {"kind": "number"},
}
_MOST_NEIGHBOURS = 32
_VECTOR_SIZE = 64


def cosine_similarity(graph: Graph, cases: Queries) -> Similarity:
    """The paper's similarity: the cosine of binary vectors of steps."""
    return partial(_cosines, graph, graph.step_counts[cases.entities].sign())


def random_similarity(cases: Queries, seed: int) -> Similarity:
    """The control that any similarity has to beat."""
    return partial(_noise, cases, seed)


def learned_similarity(graph: Graph, cases: Queries, measure: Measure) -> Similarity:
    encoded = measure.schema.encode_cases(describe(graph, cases))
    return partial(_measured, graph, Search(measure, encoded))


def nearest_cases(similarity: Similarity, cases: Queries, queries: Queries, k: int) -> np.ndarray:
    """Positions `[queries, k]`, nearest first. An entity's own cases are `NOTHING`, and last."""
    distances = np.where(queries.entities[:, None] == cases.entities, np.inf, -similarity(queries))
    k = min(k, len(cases.entities))
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    distances = np.take_along_axis(distances, nearest, axis=1)
    nearest[np.isinf(distances)] = NOTHING
    return np.take_along_axis(nearest, np.argsort(distances, axis=1, kind="stable"), axis=1)


def describe(graph: Graph, queries: Queries) -> pd.DataFrame:
    """Each query's entity, without its hidden fact, as a row of `ATTRIBUTES`."""
    profiles = graph.profiles(queries)
    neighbours, paths = _surroundings(graph.adjacency, *queries)
    columns = [
        [steps.tolist() for steps in np.split(profiles.indices, profiles.indptr[1:-1])],
        [row[row != NOTHING].tolist() for row in neighbours],
        list(paths),
        np.log1p(profiles.sum(axis=1)),
        np.log1p(profiles[:, [queries.step]].toarray()[:, 0]),
    ]
    return pd.DataFrame(dict(zip(ATTRIBUTES, columns, strict=True)))


def _cosines(graph: Graph, case_steps: np.ndarray, queries: Queries) -> np.ndarray:
    steps = graph.profiles(queries).sign().toarray()
    sizes = np.outer(np.maximum(steps.sum(axis=1), 1), case_steps.sum(axis=1))
    return (case_steps @ steps.T).T / np.sqrt(sizes)


def _noise(cases: Queries, seed: int, queries: Queries) -> np.ndarray:
    return pair_noise(queries.entities[:, None], np.arange(len(cases.entities)), seed)


def _measured(graph: Graph, search: Search, queries: Queries) -> np.ndarray:
    return search.scores(search.schema.encode_queries(describe(graph, queries)), n_jobs=1)


@kernel
def _surroundings(
    graph: Adjacency, asked: int, entities: np.ndarray, hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An even sample of each entity's neighbours, and its two-step paths hashed into a vector."""
    neighbours = np.full((len(entities), _MOST_NEIGHBOURS), NOTHING, np.int32)
    paths = np.zeros((len(entities), _VECTOR_SIZE), np.float32)
    for query in range(len(entities)):
        first = graph.first_edge[graph.first_bundle[entities[query]]]
        stop = graph.first_edge[graph.first_bundle[entities[query] + 1]]
        skipped = stop
        for edge in range(first, stop):
            if graph.target[edge] == hidden[query] and graph.edge_step[edge] == asked:
                skipped = edge
        size = stop - first - (skipped < stop)
        taken = min(size, _MOST_NEIGHBOURS)
        for i in range(taken):
            edge = first + i * size // taken
            edge += edge >= skipped
            step, neighbour = graph.edge_step[edge], graph.target[edge]
            neighbours[query, i] = neighbour
            for bundle in range(graph.first_bundle[neighbour], graph.first_bundle[neighbour + 1]):
                onward = graph.bundle_step[bundle]
                count = graph.first_edge[bundle + 1] - graph.first_edge[bundle]
                count -= neighbour == hidden[query] and onward == asked ^ 1
                code = ((step * 1_000_003 + onward + 1) * 0x9E3779B1 >> 11) * 0x85EBCA6B >> 23
                paths[query, code % _VECTOR_SIZE] += np.log1p(count) * (1 if code & 1024 else -1)
    return neighbours, paths
