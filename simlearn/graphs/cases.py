"""A relation's case base: solved problems, the paths that solve them, and how well each does."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from simlearn.base.compiling import kernel
from simlearn.graphs.finding import find_paths
from simlearn.graphs.graph import Graph, Queries
from simlearn.graphs.walking import PathTree, Reach

# Trials added to every path's record, so that one lucky hit is not a precision of 1.
DOUBT = 5.0
# Paths below this reach the most entities and say the least.
LEAST_PRECISION = 4e-4


class Record(NamedTuple):
    """What paths did for cases, each with its own fact hidden. Arrays are `[..., paths]`."""

    applied: np.ndarray  # cases from which the path reaches anything new
    reached: np.ndarray  # new entities reached
    hits: np.ndarray  # cases whose answer is among them
    share: np.ndarray  # the answers' share of the random walks

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.reached + DOUBT)


class CaseBase:
    """The cases of one step. A case is a fact: an entity, and the answer that is hidden from it."""

    def __init__(self, graph: Graph, cases: Queries, max_steps: int, max_rules: int) -> None:
        self.graph, self.cases = graph, cases
        tree = PathTree(_best_supported_paths(graph, cases, max_steps, max_rules))
        shape = (0, len(Record._fields) * len(tree.paths))
        blocks = [sparse.csr_array(shape, dtype=np.float32)]
        for _, batch in cases.batches():
            parts = _outcomes(tree.follow(graph, batch), batch.hidden)
            blocks.append(sparse.csr_array(parts, shape=(len(batch.entities), shape[1])))
        outcomes = sparse.vstack(blocks, format="csr")
        record = self._split(outcomes.sum(axis=0))
        useful = record.hits > LEAST_PRECISION * record.reached
        self.tree = PathTree(tree.paths[useful])
        self._outcomes = outcomes[:, np.tile(useful, len(Record._fields))]
        self._totals = self._outcomes.sum(axis=0)
        self.record = self._split(self._totals)
        backwards = Queries(cases.step ^ 1, cases.hidden, cases.entities)
        self.answer_steps = graph.profiles(backwards).sign()

    def own_cases(self, queries: Queries) -> sparse.csr_array:
        """`[queries, cases]`: 1 where the case is about the query's own entity."""
        return sparse.csr_array(queries.entities[:, None] == self.cases.entities, dtype=np.float32)

    def record_without(self, cases: sparse.csr_array) -> Record:
        """For each row of `cases`, the record of all the others."""
        return self._split(np.maximum(self._totals - (cases @ self._outcomes).toarray(), 0))

    def record_of(self, weights: sparse.csr_array) -> Record:
        """For each row of `weights`, the weighted sum of the cases' records."""
        return self._split((weights @ self._outcomes).toarray())

    def records(self, cases: np.ndarray) -> Record:
        return self._split(self._outcomes[cases].toarray())

    def solved_by(self, path: int) -> np.ndarray:
        """The cases that a path leads to their answers."""
        column = Record._fields.index("hits") * len(self.tree.paths) + path
        return self._outcomes[:, [column]].nonzero()[0]

    @staticmethod
    def _split(columns: np.ndarray) -> Record:
        return Record(*np.split(columns, len(Record._fields), axis=-1))


def usable_facts(graph: Graph, step: int, seed: int) -> Queries:
    """A step's edges in random order, but for those that leave their entity nothing to go on."""
    edges = graph.shuffled_edges(step, seed)
    return edges.take(np.flatnonzero(graph.degree[edges.entities] > 1))


def _best_supported_paths(
    graph: Graph, cases: Queries, max_steps: int, max_rules: int
) -> np.ndarray:
    paths, case, path = find_paths(graph, cases, max_steps)
    solves = sparse.csr_array(
        (np.ones(len(case)), (case, path)), shape=(len(cases.entities), len(paths))
    ).sign()
    # Each case has one vote, and gives most of it to its shortest paths.
    votes = solves * 0.25 ** (paths >= 0).sum(axis=1)
    support = votes.T @ (1 / np.maximum(votes.sum(axis=1), 1e-12) ** 0.5)
    if len(paths) > max_rules:
        support *= np.where(solves.sum(axis=0) > 1, 1, 1e-3)
    return paths[np.argsort(-support, kind="stable")[:max_rules]]


@kernel
def _outcomes(reach: Reach, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of a sparse matrix `[cases, fields of Record × paths]`."""
    n_cases, n_paths = reach.start.shape
    values = np.empty(4 * n_cases * n_paths, np.float32)
    columns, row_starts = np.empty(len(values), np.int32), np.zeros(n_cases + 1, np.int32)
    n = 0
    for case in range(n_cases):
        for path in range(n_paths):
            reached, total, found = 0, 0.0, 0.0
            for record in range(reach.start[case, path], reach.stop[case, path]):
                if not reach.known[record]:
                    reached += 1
                    total += reach.forward[record]
                    if reach.entity[record] == answers[case]:
                        found = reach.forward[record]
            if reached:
                outcome = (1.0, float(reached), 1.0, found / total)
                for field in range(4 if found else 2):
                    values[n], columns[n] = outcome[field], field * n_paths + path
                    n += 1
        row_starts[case + 1] = n
    return values[:n].copy(), columns[:n].copy(), row_starts
