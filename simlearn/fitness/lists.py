"""Feedback, placed on a genome once and cut into shards."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.schema import Encoded, Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import rows_of_judged
from simlearn.fitness.placing import cut, freeze, place
from simlearn.structure.kernels import Placed


class Shard(NamedTuple):
    """Some lists, each sorted best first."""

    placed: Placed
    utility: np.ndarray  # (pairs,) as the teacher gave it
    gain: np.ndarray  # (pairs,) float32: utility scaled to [0, 1] in its list
    first_tied: np.ndarray  # (pairs,) int32: the first place in the list with this utility
    first_worse: np.ndarray  # (pairs,) int32: the first place with a lower one
    weight: np.ndarray  # (lists,)
    novelty: np.ndarray  # (lists,) the share of a list's evidence that others do not repeat
    longest: int  # the cases in the longest list


class Lists:
    """The lists that state some preference, with their labels resolved to rows."""

    def __init__(self, feedback: Feedback, cases: pd.DataFrame, queries: pd.DataFrame) -> None:
        if not isinstance(feedback, Feedback):
            raise ValueError(f"expected a Feedback, not {type(feedback).__name__}")
        rows, starts = feedback.to_frame(), feedback.starts
        asked = (
            "query (a row of the cases, as no queries were given)" if queries is cases else "query"
        )
        self.case_rows = rows_of_judged(rows["case"], cases)
        self.query_rows = rows_of(
            rows["query"].iloc[starts[:-1]], queries.index, f"{asked} in the feedback:"
        )
        self.numbers = np.arange(len(feedback))  # each list's number in the feedback
        self.utility, self.starts = rows["utility"].to_numpy(), starts
        weight = rows["weight"].to_numpy()
        self.weight = np.add.reduceat(weight / (weight.max() or 1), starts[:-1]) / np.diff(starts)
        telling = (self.utility[starts[:-1]] > self.utility[starts[1:] - 1]) & (self.weight > 0)
        if not telling.any():
            raise ValueError("the feedback prefers no case to another: it is all tied, or weighs 0")
        self._keep(telling)

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def information(self) -> float:
        """About how many rankings of ten these lists are worth."""
        sizes = np.diff(self.starts)
        return float(np.sum(self.novelty() * sizes * np.log(sizes)) / (10 * np.log(10)))

    def novelty(self) -> np.ndarray:
        """1 for each list, and less for one that repeats what other lists say.

        A ranking given twice, or split into all its pairs, would make its noise look certain. Only
        where a query's lists contradict each other are they evidently separate judgements.
        """
        query_rows, case_rows = self.pairs
        pair = pd.factorize(query_rows * (case_rows.max() + 1) + case_rows)[0]
        uses, sizes = np.bincount(pair), np.diff(self.starts)
        repeats = np.add.reduceat(uses[pair] - 1, self.starts[:-1]) / sizes
        if not repeats.any():
            return np.ones(len(self))
        beats = np.append(self.utility[:-1] > self.utility[1:], False)
        beats[self.starts[1:] - 1] = False
        edges = pair[beats], pair[np.roll(beats, 1)]
        graph = coo_array((np.ones(beats.sum()), edges), shape=(len(uses), len(uses)))
        circle = connected_components(graph, connection="strong")[1]
        contradicted = np.isin(self.query_rows, query_rows[np.bincount(circle)[circle[pair]] > 1])
        # Pairs that share a case still differ in the other one; long lists have little else.
        # So the power runs from −0.4 for a pair towards −1, at which repeats add nothing.
        return np.where(contradicted, 1, (1 + repeats) ** (1.2 / sizes - 1))

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        """Lists drawn at random, with about this many pairs at most."""
        order = rng.permutation(len(self))
        pairs_before = np.cumsum(np.diff(self.starts)[order]) - np.diff(self.starts)[order]
        return copy(self)._keep(np.isin(np.arange(len(self)), order[pairs_before < most_pairs]))

    def _keep(self, lists: np.ndarray) -> Self:
        sizes = np.diff(self.starts)
        pairs = np.repeat(lists, sizes)
        self.numbers, self.query_rows = self.numbers[lists], self.query_rows[lists]
        self.case_rows, self.utility = self.case_rows[pairs], self.utility[pairs]
        self.starts = np.cumsum(np.append(0, sizes[lists]))
        self.weight = self.weight[lists] / self.weight[lists].mean()
        return self

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The query's row and the case's row of every pair."""
        return np.repeat(self.query_rows, np.diff(self.starts)), self.case_rows

    def shards(self, schema: Schema, queries: Encoded, cases: Encoded) -> Iterator[Shard]:
        """Place the pairs, one shard at a time."""
        novelty = self.novelty()
        for lists in cut(self.starts, schema):
            edges = self.starts[lists.start : lists.stop + 1]
            pairs = slice(edges[0], edges[-1])
            starts = edges - edges[0]
            gain, first_tied, first_worse = _places(self.utility[pairs], starts)
            shard = Shard(
                place(
                    schema, queries, cases, self.query_rows[lists], self.case_rows[pairs], starts
                ),
                utility=self.utility[pairs],
                gain=gain,
                first_tied=first_tied,
                first_worse=first_worse,
                weight=self.weight[lists],
                novelty=novelty[lists],
                longest=int(np.diff(starts).max()),
            )
            freeze(*shard[1:-1])
            yield shard


def tables(cases: Any, queries: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Checked cases and queries. Without queries, the cases are the queries."""
    cases = as_frame(cases, "cases")
    queries = cases if queries is None else as_frame(queries, "queries")
    check_labels(cases.index, "cases")
    check_labels(queries.index, "queries")
    return cases, queries


def _places(utility: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A shard's `gain`, `first_tied` and `first_worse`."""
    first, end = (np.repeat(edge, np.diff(starts)) for edge in (starts[:-1], starts[1:]))
    half = utility / 2  # so that no difference overflows
    gain = (half - half[end - 1]) / (half[first] - half[end - 1])
    opens = np.append(True, utility[1:] != utility[:-1]) | (np.arange(len(utility)) == first)
    edges, group = np.append(np.flatnonzero(opens), len(utility)), np.cumsum(opens) - 1
    tied, worse = ((edges[g] - first).astype(np.int32) for g in (group, group + 1))
    return gain.astype(np.float32), tied, worse
