"""Feedback, placed on a genome once and cut into shards."""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from simlearn.base.limits import check_limit
from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.schema import Encoded, Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import rows_of_judged

# Shards depend on the data alone, so sums do not depend on who computes them.
_PLACEMENTS_IN_A_SHARD = 2**16
_PLACEMENTS_FOR_A_GENE = 16  # or clearing and summing gradients would cost more than filling them


class Shard(NamedTuple):
    """Some lists, each sorted best first. A *pair* is a list's query with one of its cases."""

    gene: np.ndarray  # (pairs, attributes) int32, with the blended attributes first
    fraction: np.ndarray  # (pairs, blended attributes) float32
    starts: np.ndarray  # (lists + 1,) into the pairs
    utility: np.ndarray  # (pairs,) as the teacher gave it
    gain: np.ndarray  # (pairs,) float32: utility scaled to [0, 1] in its list
    first_tied: np.ndarray  # (pairs,) int32: the first place in the list with this utility
    first_worse: np.ndarray  # (pairs,) int32: the first place with a lower one
    weight: np.ndarray  # (lists,)
    novelty: np.ndarray  # (lists,) the share of a list's evidence that others do not repeat
    given: np.ndarray  # (lists, attributes) bool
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

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self | None]:
        """The lists to learn from, and those of a `fraction` of the queries, if there are two."""
        queries = np.unique(self.query_rows)
        if not fraction or len(queries) < 2:
            return self, None
        count = np.clip(round(fraction * len(queries)), 1, len(queries) - 1)
        held = np.isin(self.query_rows, rng.permutation(queries)[:count])
        return copy(self)._keep(~held), copy(self)._keep(held)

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
        size = len(self.case_rows) * len(schema)
        check_limit("judged cases × attributes", size)
        count = shard_count(size, schema.n_genes)
        cuts = np.unique(np.searchsorted(self.starts, np.linspace(0, self.starts[-1], count + 1)))
        (query_rows, case_rows), novelty = self.pairs, self.novelty()
        for first, last in pairwise(cuts):
            pairs = slice(self.starts[first], self.starts[last])
            gene, fraction = schema.place(queries, cases, query_rows[pairs], case_rows[pairs])
            blended = fraction.any(axis=0)
            starts = self.starts[first : last + 1] - self.starts[first]
            shard = Shard(
                np.ascontiguousarray(gene[:, np.argsort(~blended, kind="stable")]),
                np.ascontiguousarray(fraction[:, blended]),
                starts,
                self.utility[pairs],
                *_standing(self.utility[pairs], starts),
                self.weight[first:last],
                novelty[first:last],
                schema.given([column[self.query_rows[first:last]] for column in queries]),
                int(np.diff(starts).max()),
            )
            for array in shard[:-1]:  # as on Ray, so that each kernel is compiled once for both
                array.flags.writeable = False
            yield shard


def shard_count(placements: float, n_genes: int = 0) -> int:
    """A power of two. Past 16 the shards grow too, as each sends back a gradient to be summed."""
    smallest = max(placements / max(_PLACEMENTS_IN_A_SHARD, _PLACEMENTS_FOR_A_GENE * n_genes), 1)
    return 2 ** int(np.log2(min(smallest, 4 * np.sqrt(smallest))))


def tables(cases: Any, queries: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Checked cases and queries. Without queries, the cases are the queries."""
    cases = as_frame(cases, "cases")
    queries = cases if queries is None else as_frame(queries, "queries")
    check_labels(cases.index, "cases")
    check_labels(queries.index, "queries")
    return cases, queries


def _standing(utility: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A shard's `gain`, `first_tied` and `first_worse`."""
    first, end = (np.repeat(edge, np.diff(starts)) for edge in (starts[:-1], starts[1:]))
    half = utility / 2  # so that no difference overflows
    gain = (half - half[end - 1]) / (half[first] - half[end - 1])
    opens = np.append(True, utility[1:] != utility[:-1]) | (np.arange(len(utility)) == first)
    edges, group = np.append(np.flatnonzero(opens), len(utility)), np.cumsum(opens) - 1
    tied, worse = ((edges[g] - first).astype(np.int32) for g in (group, group + 1))
    return gain.astype(np.float32), tied, worse
