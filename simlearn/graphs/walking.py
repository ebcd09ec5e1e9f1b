"""Finding the paths between two entities, and following paths from one, with bounded work.

A path is a row of steps, padded with `NOTHING`. No walk visits an entity twice, unless
`revisit` allows it.
"""

from typing import NamedTuple

import numpy as np

from simlearn.graphs.graph import NOTHING, Adjacency, Graph, Queries
from simlearn_filters.compiling import kernel

# Past this many edges in one step, the entities with the most edges get an even sample of them.
EDGES_PER_STEP = 1000
EDGES_PER_QUERY = 20_000
WALKS_PER_CASE = 400


class Reach(NamedTuple):
    """Where paths lead: records `start[q, p]` to `stop[q, p]` are path p's ends for query q."""

    start: np.ndarray
    stop: np.ndarray
    entity: np.ndarray
    previous: np.ndarray  # the record that the likeliest walk came from
    walks: np.ndarray  # how many walks arrive
    forward: np.ndarray  # the chance that a random walk along the path arrives
    backward: np.ndarray  # the chance that a random walk back arrives at the query's entity
    known: np.ndarray  # whether the entity is already an answer to the query

    def records(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        """Every end of a path for one query: the paths, and the records."""
        sizes = self.stop[query] - self.start[query]
        paths = np.repeat(np.arange(len(sizes)), sizes)
        return paths, np.arange(len(paths)) + (self.stop[query] - sizes.cumsum())[paths]

    def walk(self, record: int) -> list[int]:
        """The entities from the query's own to that of a record."""
        entities = []
        while record != NOTHING:
            entities.append(int(self.entity[record]))
            record = self.previous[record]
        return entities[::-1]


class PathTree:
    """Paths, most important first, arranged so that a shared beginning is followed once."""

    def __init__(self, paths: np.ndarray) -> None:
        self.paths = paths
        self.lengths = (paths != NOTHING).sum(axis=1)
        nodes = {(NOTHING, NOTHING): 0}
        ends = []
        for path, length in zip(paths.tolist(), self.lengths, strict=True):
            node = 0
            for step in path[:length]:
                node = nodes.setdefault((node, step), len(nodes))
            ends.append(node)
        self._nodes = np.array(list(nodes), np.int32)
        self._ends = np.array(ends, np.intp)

    def follow(self, graph: Graph, queries: Queries, revisit: bool = False) -> Reach:
        offsets, *records = _follow(graph.adjacency, self._nodes, *queries, revisit)
        return Reach(offsets.take(self._ends, 1), offsets.take(self._ends + 1, 1), *records)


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
def _bundle(graph: Adjacency, entity: int, step: int) -> tuple[int, int]:
    low, end = graph.first_bundle[entity], graph.first_bundle[entity + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        if graph.bundle_step[middle] < step:
            low = middle + 1
        else:
            high = middle
    if low < end and graph.bundle_step[low] == step:
        return graph.first_edge[low], graph.first_edge[low + 1]
    return 0, 0


@kernel
def _quota(sizes: np.ndarray, count: int) -> int:
    """The most edges that each entity may follow, so that all stay within `EDGES_PER_STEP`."""
    low, high = 1, EDGES_PER_STEP
    while low < high:
        middle = (low + high + 1) >> 1
        total = 0
        for i in range(count):
            total += min(sizes[i], middle)
        if total <= EDGES_PER_STEP:
            low = middle
        else:
            high = middle - 1
    return low


@kernel
def _follow(
    graph: Adjacency,
    nodes: np.ndarray,
    asked: int,
    entities: np.ndarray,
    hidden: np.ndarray,
    revisit: bool,
) -> tuple:
    capacity = len(entities) * (EDGES_PER_QUERY + EDGES_PER_STEP + 1)
    offsets = np.empty((len(entities), len(nodes) + 1), np.int32)
    entity, previous = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    walks, forward = np.empty(capacity, np.float32), np.empty(capacity, np.float32)
    backward, known = np.empty(capacity, np.float32), np.empty(capacity, np.bool_)
    latest = np.full(len(graph.step_bits), NOTHING, np.int32)  # each entity's latest record
    answer_of = np.full(len(graph.step_bits), NOTHING, np.int32)
    sources, firsts = np.empty(EDGES_PER_STEP, np.int32), np.empty(EDGES_PER_STEP, np.int32)
    sizes = np.empty(EDGES_PER_STEP, np.int32)
    n = 0
    for query in range(len(entities)):
        origin, secret = entities[query], hidden[query]
        first, stop = _bundle(graph, origin, asked)
        for edge in range(first, stop):
            if graph.target[edge] != secret:
                answer_of[graph.target[edge]] = query
        offsets[query, 0] = n
        entity[n], previous[n], known[n] = origin, NOTHING, False
        walks[n] = forward[n] = backward[n] = 1.0
        n += 1
        offsets[query, 1] = n
        work = 0
        for node in range(1, len(nodes)):
            parent, step = nodes[node, 0], nodes[node, 1]
            hidden_from = hidden_to = NOTHING
            if step == asked:
                hidden_from, hidden_to = origin, secret
            elif step == asked ^ 1:
                hidden_from, hidden_to = secret, origin
            count = total = 0
            if work < EDGES_PER_QUERY:
                for record in range(offsets[query, parent], offsets[query, parent + 1]):
                    if (graph.step_bits[entity[record]] >> (step & 63)) & 1:
                        first, stop = _bundle(graph, entity[record], step)
                        sources[count], firsts[count], sizes[count] = record, first, stop - first
                        total += stop - first
                        count += 1
            quota = total if total <= EDGES_PER_STEP else _quota(sizes, count)
            for i in range(count):
                record, size = sources[i], sizes[i]
                here, taken = entity[record], min(size, quota)
                leaves_by_hidden = secret != NOTHING and here == hidden_from
                chance = forward[record] / (size - leaves_by_hidden)
                work += taken
                for j in range(taken):
                    edge = firsts[i] + (j if taken == size else j * size // taken)
                    there = graph.target[edge]
                    visited = NOTHING if revisit else record
                    while visited != NOTHING and entity[visited] != there:
                        visited = previous[visited]
                    arrives_by_hidden = secret != NOTHING and there == hidden_to
                    if visited != NOTHING or (leaves_by_hidden and arrives_by_hidden):
                        continue
                    end = latest[there]
                    if end < offsets[query, node]:
                        end = latest[there] = n
                        entity[n], previous[n], known[n] = there, record, answer_of[there] == query
                        walks[n] = forward[n] = backward[n] = 0.0
                        n += 1
                    elif chance > forward[end]:
                        previous[end] = record
                    walks[end] += walks[record]
                    forward[end] += chance
                    backward[end] += backward[record] / (graph.fan_in[edge] - arrives_by_hidden)
            offsets[query, node + 1] = n
    return offsets, entity[:n], previous[:n], walks[:n], forward[:n], backward[:n], known[:n]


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
            quota = _quota(sizes[side], stop[side] - start[side])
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
