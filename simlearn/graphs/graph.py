"""A knowledge base as arrays: every fact is an edge in both directions."""

from collections.abc import Iterable
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from scipy import sparse

from simlearn.base.wording import listing, near_names
from simlearn.graphs.triples import name_of

NOTHING = -1
# In a kernel, `array[at(i)]` saves the check for an index that counts from the end.
at = numba.uint64


class Adjacency(NamedTuple):
    """Edges sorted by entity, step and target. A bundle is one entity's edges of one step.

    Step `2 r` follows relation `r` from head to tail and step `2 r + 1` goes back, so `step ^ 1`
    is a step's inverse.
    """

    first_bundle: np.ndarray  # [entities + 1]
    bundle_step: np.ndarray  # [bundles]
    first_edge: np.ndarray  # [bundles + 1]
    edge_step: np.ndarray  # [edges]
    target: np.ndarray  # [edges]
    fan_in: np.ndarray  # [edges] how many edges of this step arrive at the target
    step_bits: np.ndarray  # [entities] bit `step % 64` is set if the entity has the step


class Queries(NamedTuple):
    """Questions (entity, step, ?), each blind to its fact (entity, step, hidden), if it has one."""

    step: int
    entities: np.ndarray
    hidden: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(self.step, self.entities[rows], self.hidden[rows])

    def batches(self, size: int = 64) -> Iterable[tuple[slice, "Queries"]]:
        for start in range(0, len(self.entities), size):
            rows = slice(start, start + size)
            yield rows, self.take(rows)


class Graph:
    """Named entities and relations, and the distinct facts `[head, relation, tail]` among them."""

    def __init__(self, entities: pd.Index, relations: pd.Index, facts: np.ndarray) -> None:
        self.entities, self.relations = entities, relations
        self.facts = np.unique(facts.astype(np.int32), axis=0)
        self.n_steps = 2 * len(relations)
        # A self-loop leads nowhere, so it is a fact but not an edge.
        head, relation, tail = self.facts[self.facts[:, 0] != self.facts[:, 2]].T
        source, target = np.r_[head, tail], np.r_[tail, head]
        step = np.r_[2 * relation, 2 * relation + 1]
        order = np.lexsort((target, step, source))
        self.source, step, target = source[order], step[order], target[order]

        keys, first_edge, sizes = np.unique(
            self._keys(self.source, step), return_index=True, return_counts=True
        )
        first_bundle = np.searchsorted(keys, np.arange(len(entities) + 1) * self.n_steps)
        step_bits = np.zeros(len(entities), np.int64)
        np.bitwise_or.at(step_bits, self.source, np.int64(1) << (step % 64))
        self.adjacency = Adjacency(
            first_bundle.astype(np.int32),
            step[first_edge],
            np.r_[first_edge, len(step)].astype(np.int32),
            step,
            target,
            sizes[np.searchsorted(keys, self._keys(target, step ^ 1))].astype(np.int32),
            step_bits,
        )
        self.step_counts = sparse.csr_array(
            (sizes.astype(np.float32), step[first_edge], first_bundle),
            shape=(len(entities), self.n_steps),
        )
        self.degree = np.bincount(self.source, minlength=len(entities))
        self.step_sizes = np.bincount(step, minlength=self.n_steps)
        # For each step, the share of edges that end at an entity which has that step.
        self.step_prevalence = (self.step_counts.sign().T @ self.degree + 1) / (len(step) + 1)

    @classmethod
    def empty(cls) -> "Graph":
        return cls(pd.Index([], dtype=str), pd.Index([], dtype=str), np.empty((0, 3)))

    def extended(self, triples: pd.DataFrame) -> "Graph":
        """This graph with more facts. Names that it already has keep their numbers."""
        entities = _appended(self.entities, pd.concat([triples["head"], triples["tail"]]))
        relations = _appended(self.relations, triples["relation"])
        return Graph(entities, relations, np.r_[self.facts, _encode(triples, entities, relations)])

    def encode(self, triples: pd.DataFrame) -> np.ndarray:
        """Rows `[head, relation, tail]`, with `NOTHING` for each unknown name."""
        return _encode(triples, self.entities, self.relations)

    def edges(self, step: int) -> Queries:
        """Every edge of a step, as a query that is blind to it."""
        chosen = self.adjacency.edge_step == step
        return Queries(step, self.source[chosen], self.adjacency.target[chosen])

    def shuffled_edges(self, step: int, seed: int) -> Queries:
        """`edges` in a random order, which new facts slot into without upsetting it."""
        edges = self.edges(step)
        return edges.take(np.argsort(pair_noise(edges.entities, edges.hidden, seed + step)))

    def answers(self, entity: int, step: int) -> np.ndarray:
        """The entities that one step leads to."""
        edges = self.adjacency
        start, stop = edges.first_edge[edges.first_bundle[entity : entity + 2]]
        return edges.target[start:stop][edges.edge_step[start:stop] == step]

    def profiles(self, queries: Queries) -> sparse.csr_array:
        """How many edges of each step every query's entity has, without the hidden one."""
        rows = np.flatnonzero(queries.hidden != NOTHING)
        hidden = sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, np.full(len(rows), queries.step))),
            shape=(len(queries.entities), self.n_steps),
        )
        return self.step_counts[queries.entities] - hidden

    def _keys(self, entities: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return entities.astype(np.int64) * self.n_steps + steps


def pair_noise(first: np.ndarray, second: np.ndarray, seed: int) -> np.ndarray:
    """A number in [0, 1) for each pair of entities, that depends only on them and `seed`."""
    pairs = (first.astype(np.int64) << 32 | second) ^ (seed * 0x9E3779B1 % 2**63)
    return pd.util.hash_array(pairs.ravel()).reshape(pairs.shape) / 2.0**64


def look_up(known: pd.Index, names: Iterable[object], what: str) -> np.ndarray:
    """The positions of `names` in `known`; an unknown one is refused, with near names."""
    wanted = [name_of(name) for name in names]
    positions = known.get_indexer(pd.Index(wanted, dtype=str))
    if (positions == NOTHING).any():
        name = wanted[positions.argmin()]
        raise ValueError(f"unknown {what} {name!r}{_suggestion(name, known)}")
    return positions.astype(np.int32)


def _suggestion(name: str, known: pd.Index) -> str:
    folded, name = known.str.casefold(), name.casefold()
    # People leave out a prefix, such as a namespace or leading zeros.
    if len(endings := known[folded.str.endswith(name)]) and len(name) > 2:
        return f" (did you mean {listing(sorted(endings, key=len)[:3])}?)"
    # A close comparison is slow, so it sees the names that share the most pairs of letters.
    pairs = {name[i : i + 2] for i in range(min(len(name), 60))}
    shared = sum((folded.str.contains(pair, regex=False) for pair in pairs), np.zeros(len(known)))
    return near_names(name, known[np.argsort(-shared, kind="stable")[:2000]])


def _appended(known: pd.Index, names: pd.Series) -> pd.Index:
    # Sorting makes the result independent of the order of the rows.
    return known.append(pd.Index(names.unique(), dtype=str).difference(known).sort_values())


def _encode(triples: pd.DataFrame, entities: pd.Index, relations: pd.Index) -> np.ndarray:
    indexes = {"head": entities, "relation": relations, "tail": entities}
    return np.column_stack([known.get_indexer(triples[part]) for part, known in indexes.items()])
