"""Following paths from an entity, with bounded work.

A path is a row of steps, padded with `NOTHING`. No walk visits an entity twice, unless
`revisit` allows it.
"""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel
from simlearn.graphs.graph import NOTHING, Adjacency, Graph, Queries, at

# Past this many edges in one step, the entities with the most edges get an even sample of them.
EDGES_PER_STEP = 1000
EDGES_PER_QUERY = 20_000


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


class Bundles(NamedTuple):
    """The edges `first[i]` to `first[i] + size[i]` lead on from `record[i]`."""

    record: np.ndarray
    first: np.ndarray
    size: np.ndarray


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


@kernel
def _bundles(graph: Adjacency, entity: np.ndarray, records: range, step: int, out: Bundles) -> int:
    """Fill `out` with the edges of one step from the entities of `records`; return its length."""
    first_bundle, bundle_step, first_edge = graph.first_bundle, graph.bundle_step, graph.first_edge
    count = 0
    for record in records:
        here = entity[at(record)]
        if not (graph.step_bits[at(here)] >> (step & 63)) & 1:
            continue
        low, high = first_bundle[at(here)], first_bundle[at(here + 1)] - 1
        while low < high:
            middle = (low + high) >> 1
            if bundle_step[at(middle)] < step:
                low = middle + 1
            else:
                high = middle
        if bundle_step[at(low)] == step:
            out.record[at(count)], out.first[at(count)] = record, first_edge[at(low)]
            out.size[at(count)] = first_edge[at(low + 1)] - first_edge[at(low)]
            count += 1
    return count


@kernel
def edge_quota(sizes: np.ndarray) -> int:
    """The most edges that each entity may follow, so that all stay within `EDGES_PER_STEP`."""
    if sizes.sum() <= EDGES_PER_STEP:
        return EDGES_PER_STEP
    low, high = max(EDGES_PER_STEP // len(sizes), 1), EDGES_PER_STEP - len(sizes) + 1
    while low < high:
        middle = (low + high + 1) >> 1
        total = 0
        for i in range(len(sizes)):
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
    """The records of `Reach`, and `offsets[query, node]`, where those of each node begin."""
    offsets = np.empty((len(entities), len(nodes) + 1), np.int32)
    # The allocator keeps one large block for the next batch; five would be paged in afresh.
    block = np.empty((5, len(entities) * (EDGES_PER_QUERY + EDGES_PER_STEP + 1)), np.int32)
    entity, previous, numbers = block[0], block[1], block[2:].view(np.float32)
    walks, forward, backward = numbers[0], numbers[1], numbers[2]
    known = np.empty(len(entity), np.bool_)
    # For each entity: its latest record, a record whose walk passes it, and a query it answers.
    marks = np.full((3, len(graph.step_bits)), NOTHING, np.int32)
    latest, on_walk_to, answer_of = marks[0], marks[1], marks[2]
    scratch = np.empty((3, EDGES_PER_STEP), np.int32)
    bundles = Bundles(scratch[0], scratch[1], scratch[2])
    n = 0
    for query in range(len(entities)):
        origin, secret = entities[query], hidden[query]
        entity[n], previous[n], known[n] = origin, NOTHING, False
        walks[n] = forward[n] = backward[n] = 1.0
        if _bundles(graph, entity, range(n, n + 1), asked, bundles):
            for answer in graph.target[bundles.first[0] :][: bundles.size[0]]:
                if answer != secret:
                    answer_of[answer] = query
        offsets[query, 0], offsets[query, 1] = n, n + 1
        n, work = n + 1, 0
        for node in range(1, len(nodes)):
            parent, step = nodes[node, 0], nodes[node, 1]
            sources = range(offsets[query, parent], offsets[query, parent + 1])
            if work >= EDGES_PER_QUERY or not len(sources):
                offsets[query, node + 1] = n
                continue
            hidden_from = hidden_to = NOTHING
            if secret != NOTHING and step >> 1 == asked >> 1:
                hidden_from, hidden_to = (origin, secret) if step == asked else (secret, origin)
            count = _bundles(graph, entity, sources, step, bundles)
            quota, first_end = edge_quota(bundles.size[:count]), n
            for i in range(count):
                record, first, size = bundles.record[i], bundles.first[i], bundles.size[i]
                taken = min(size, quota)
                work += taken
                leaves_by_hidden = entity[at(record)] == hidden_from
                chance = forward[at(record)] / (size - leaves_by_hidden)
                n_walks, back = walks[at(record)], backward[at(record)]
                passed = NOTHING if revisit else record
                while passed != NOTHING:
                    on_walk_to[at(entity[at(passed)])], passed = record, previous[at(passed)]
                for j in range(taken):
                    edge = at(first) + (at(j) if taken == size else at(j * size) // at(taken))
                    there = graph.target[edge]
                    arrives_by_hidden = there == hidden_to
                    if on_walk_to[at(there)] == record or (leaves_by_hidden and arrives_by_hidden):
                        continue
                    chance_back = back / (graph.fan_in[edge] - arrives_by_hidden)
                    if latest[at(there)] < first_end:
                        end, latest[at(there)], n = at(n), n, n + 1
                        entity[end], previous[end] = there, record
                        known[end] = answer_of[at(there)] == query
                        walks[end], forward[end], backward[end] = n_walks, chance, chance_back
                    else:
                        end = at(latest[at(there)])
                        if chance > forward[end]:
                            previous[end] = record
                        walks[end] += n_walks
                        forward[end] += chance
                        backward[end] += chance_back
            offsets[query, node + 1] = n
    return offsets, entity[:n], previous[:n], walks[:n], forward[:n], backward[:n], known[:n]
