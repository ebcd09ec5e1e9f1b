"""Retrieval for a table of queries, in batches that keep memory and the result within limits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.limits import LIMITS, check_limit
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import check_labels
from simlearn.retrieval.constraints import (
    barred_rows,
    open_to_all,
    qualifying,
)
from simlearn.retrieval.request import Request, best_hits
from simlearn.retrieval.segments import Snapshot

_SIZE = "rows in the result of a retrieval"
_ADVICE = "lower k, raise min_similarity, or ask for fewer queries at once"
_CANDIDATES_AT_ONCE = 2**22
_SAMPLED_QUERIES = 32
_FIRST_K = 256  # under a least similarity, which often leaves far fewer than k cases
_K_GROWTH = 32
_GROUPS_THAT_PAY_FOR_BUILDING = 16


class Hits(NamedTuple):
    """Rows of the result, with queries and cases by position."""

    query: np.ndarray
    rank: np.ndarray
    case: np.ndarray
    similarity: np.ndarray


def for_table(snapshot: Snapshot, queries: pd.DataFrame, request: Request) -> Hits:
    check_labels(queries.index, "queries")
    n = len(queries)
    k = request.k
    if not request.needs_table and request.exclude is None and not request.least:
        check_limit(_SIZE, n * k, _ADVICE)
    retrieval = _Retrieval(snapshot, queries, request)
    if n * k > LIMITS[_SIZE] and n > _SAMPLED_QUERIES:
        # Only a search tells how many cases qualify, and a sample tells it quickly.
        sample = np.random.default_rng(0).choice(n, _SAMPLED_QUERIES, replace=False)
        sampled = sum(len(hits.query) for hits in retrieval.hits(sample, k))
        check_limit(_SIZE, sampled * n // _SAMPLED_QUERIES, f"that is an estimate; {_ADVICE}")
    return _gathered(retrieval.hits(np.arange(n), k))


def _gathered(batches: Iterator[Hits]) -> Hits:
    """In the order of the queries."""
    nothing = np.empty(0, dtype=int)
    parts = [Hits(nothing, nothing, nothing, np.empty(0))]
    size = 0
    for batch in batches:
        size += len(batch.query)
        check_limit(_SIZE, size, _ADVICE)
        parts.append(batch)
    order = np.argsort(np.concatenate([part.query for part in parts]), kind="stable")
    return Hits._make(np.concatenate(column)[order] for column in zip(*parts, strict=True))


class _Retrieval:
    """Searches every segment for the same queries, and merges what they find."""

    def __init__(self, snapshot: Snapshot, queries: pd.DataFrame, request: Request) -> None:
        self._snapshot = snapshot
        self._segments = snapshot.segments
        self._request = request
        where = request.where
        mentioned = where.query_columns if isinstance(where, Condition) else []
        for_condition = [name for name in queries.columns if str(name) in mentioned]
        schema = self._segments[0].search.schema
        self._encoded = schema.encode_queries(queries, [*snapshot.columns, *for_condition])
        exclude = request.exclude
        self._open_to_all = np.concatenate([open_to_all(s, exclude) for s in self._segments])
        self._barred = [barred_rows(segment, queries, exclude) for segment in self._segments]
        self._groups = qualifying(snapshot, queries, where)

    def hits(self, queries: np.ndarray, k: int) -> Iterator[Hits]:
        """In batches of bounded size, each with all the hits of its queries."""
        for number, (members, mask) in enumerate(self._groups(queries)):
            if number == _GROUPS_THAT_PAY_FOR_BUILDING:
                for segment in self._segments:
                    segment.search.prepare_for_single_queries()
            allowed = mask & self._open_to_all
            if most := min(k, int(np.count_nonzero(allowed))):
                first = min(most, _FIRST_K) if self._request.least else most
                yield from self._deepening(members, allowed, first, most)

    def _deepening(
        self, queries: np.ndarray, allowed: np.ndarray, k: int, most: int
    ) -> Iterator[Hits]:
        """Search for `k` cases, and again for up to `most` where a query found that many."""
        step = 1 + _CANDIDATES_AT_ONCE // (k * len(self._segments))
        for start in range(0, len(queries), step):
            batch = queries[start : start + step]
            found = self._best(batch, allowed, k)
            cases = found["case"]
            scores = found["score"]
            unfinished = (scores[:, -1] >= 0) & (k < most)
            query, rank = np.nonzero((scores >= 0) & ~unfinished[:, None])
            yield Hits(batch[query], rank + 1, cases[query, rank], scores[query, rank])
            if unfinished.any():
                deeper = min(k * _K_GROWTH, most)
                yield from self._deepening(batch[unfinished], allowed, deeper, most)

    def _best(self, queries: np.ndarray, allowed: np.ndarray, k: int) -> np.ndarray:
        asked = [column[queries] for column in self._encoded]
        masks = np.split(allowed, self._snapshot.starts[1:-1])
        excluded = [[rows[q] for q in queries] if rows else None for rows in self._barred]
        return best_hits(self._snapshot, asked, k, masks, excluded, self._request)
