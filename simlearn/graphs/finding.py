"""Finding the paths between two entities, with bounded work. Paths are as in `walking`."""

import numpy as np

from simlearn.base.compiling import kernel
from simlearn.graphs.graph import NOTHING, Adjacency, Graph, Queries
from simlearn.graphs.walking import EDGES_PER_STEP, edge_quota

WALKS_PER_CASE = 400


def find_paths(
    graph: Graph, cases: Queries, max_steps: int, revisit: bool = False
) -> tuple[np.ndarray, ...]:
    """The paths from each case's entity to its hidden answer, other than that edge itself.

    Returns the distinct paths, and for each walk found its case and its path.
    """
    walks, case, code = _find_walks(graph.adjacency, *cases, max_steps, revisit)
    _, first, path = np.unique(code, return_index=True, return_inverse=True)
    return walks[first], case, path


@kernel
def _find_walks(
    graph: Adjacency,
    asked: int,
    entities: np.ndarray,
    answers: np.ndarray,
    max_steps: int,
    revisit: bool,
) -> tuple:
    """Grow walks from both ends, always from the end with fewer edges, and join those that meet."""
    found = np.empty((len(entities) * WALKS_PER_CASE, max_steps), np.int32)
    cases, codes = np.empty(len(found), np.int32), np.empty(len(found), np.int64)
    # Records are walks from either end: side 0 starts at the entity, and side 1 at the answer.
    capacity = 2 + max_steps * EDGES_PER_STEP
    entity, previous = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    step, next_here = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    first_here = np.full(len(graph.step_bits), NOTHING, np.int32)
    sizes, totals = np.empty((2, EDGES_PER_STEP), np.int32), np.empty(2, np.int64)
    start, stop, depth = np.empty(2, np.int64), np.empty(2, np.int64), np.empty(2, np.int64)
    m = 0
    for case in range(len(entities)):
        entity[0], entity[1], previous[0], previous[1] = entities[case], answers[case], -1, -1
        for side in range(2):
            start[side], stop[side], depth[side] = side, side + 1, 0
        n, limit = 2, m + WALKS_PER_CASE
        for length in range(1, max_steps + 1):
            for side in range(2):
                totals[side] = 0
                for record in range(start[side], stop[side]):
                    first = graph.first_edge[graph.first_bundle[entity[record]]]
                    size = graph.first_edge[graph.first_bundle[entity[record] + 1]] - first
                    sizes[side, record - start[side]] = size
                    totals[side] += size
            side = int(totals[1] < totals[0])
            quota = edge_quota(sizes[side, : stop[side] - start[side]])
            grown = n
            for record in range(start[side], stop[side]):
                first = graph.first_edge[graph.first_bundle[entity[record]]]
                size = sizes[side, record - start[side]]
                # A walk that has reached the other end goes no further.
                arrived = entity[record] == entity[1 - side] and not revisit
                taken = 0 if arrived else min(size, quota)
                for j in range(taken):
                    edge = first + j * size // taken
                    there = graph.target[edge]
                    if revisit or not _visits(entity, previous, record, there):
                        entity[n], previous[n] = there, record
                        step[n] = graph.edge_step[edge] ^ side
                        n += 1
            start[side], stop[side], depth[side] = grown, n, depth[side] + 1

            # Chain side 1's newest walks by the entity they end at, and join side 0's to them.
            for back in range(start[1], stop[1]):
                next_here[back], first_here[entity[back]] = first_here[entity[back]], back
            for front in range(start[0], stop[0]):
                back = first_here[entity[front]]
                while back != NOTHING and m < limit:
                    record, simple = front, True
                    for position in range(depth[0] - 1, -1, -1):
                        found[m, position], record = step[record], previous[record]
                        simple &= not _visits(entity, previous, back, entity[record])
                    record = back
                    for position in range(depth[0], length):
                        found[m, position], record = step[record], previous[record]
                    if (simple or revisit) and (length > 1 or found[m, 0] != asked):
                        cases[m], codes[m] = case, 0
                        for position in range(max_steps):
                            if position >= length:
                                found[m, position] = NOTHING
                            codes[m] = codes[m] * 1_000_003 + found[m, position] + 1
                        m += 1
                    back = next_here[back]
            for back in range(start[1], stop[1]):
                first_here[entity[back]] = NOTHING
            if m == limit:
                break
    return found[:m], cases[:m], codes[:m]


@kernel
def _visits(entity: np.ndarray, previous: np.ndarray, record: int, wanted: int) -> bool:
    while record != NOTHING and entity[record] != wanted:
        record = previous[record]
    return record != NOTHING
