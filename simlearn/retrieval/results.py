"""From queries and a snapshot of cases to the table of results."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.checks import check_count
from simlearn.base.limits import LIMITS, check_limit
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import as_frame, check_labels
from simlearn.retrieval.constraints import Exclude, Where, exclusions, qualifying
from simlearn.retrieval.segments import Snapshot

Rows = pd.DataFrame | pd.Series | Mapping[Any, object]

_SIZE = "rows in the result of a retrieval"
_ADVICE = "lower k, raise min_similarity, or ask for fewer queries at once"
_CANDIDATES_AT_ONCE = 2**22
_SAMPLED_QUERIES = 32
_FIRST_K = 256  # under a least similarity, which often leaves far fewer than k cases
_K_GROWTH = 32
_GROUPS_THAT_PAY_FOR_A_TREE = 16


class _Hits(NamedTuple):
    """Rows of the result, with queries and cases by position."""

    query: np.ndarray
    rank: np.ndarray
    case: np.ndarray
    similarity: np.ndarray


def retrieve(
    snapshot: Snapshot,
    queries: Rows,
    k: int,
    *,
    where: Where | None,
    exclude: Exclude | None,
    min_similarity: float | None,
    n_jobs: int | None,
) -> pd.DataFrame:
    """The best `k` cases for each query."""
    check_count("k", k)
    least = 0.0 if min_similarity is None else min_similarity
    if not isinstance(least, Real) or not 0 <= float(least) <= 1:
        raise ValueError(f"min_similarity must be between 0 and 1, not {min_similarity!r}")
    where = Condition.parse(where) if isinstance(where, str) else where
    queries = as_frame(queries, "queries")
    check_labels(queries.index, "queries")
    n = len(queries)
    k = min(int(k), len(snapshot))
    if where is None and exclude is None and not least:
        check_limit(_SIZE, n * k, _ADVICE)
    retrieval = _Retrieval(snapshot, queries, where, exclude, float(least), n_jobs)
    if n * k > LIMITS[_SIZE] and n > _SAMPLED_QUERIES:
        # Only a search tells how many cases qualify, and a sample tells it quickly.
        sample = np.random.default_rng(0).choice(n, _SAMPLED_QUERIES, replace=False)
        sampled = sum(len(hits.query) for hits in retrieval.hits(sample, k))
        check_limit(_SIZE, sampled * n // _SAMPLED_QUERIES, f"that is an estimate; {_ADVICE}")
    hits = _gathered(retrieval.hits(np.arange(n), k))
    return pd.DataFrame(
        {
            "query": queries.index[hits.query].to_flat_index(),
            "rank": hits.rank,
            "case": snapshot.labels(hits.case),
            "similarity": hits.similarity,
        }
    )


def _gathered(batches: Iterator[_Hits]) -> _Hits:
    """In the order of the queries."""
    nothing = np.empty(0, dtype=int)
    parts = [_Hits(nothing, nothing, nothing, np.empty(0))]
    size = 0
    for batch in batches:
        size += len(batch.query)
        check_limit(_SIZE, size, _ADVICE)
        parts.append(batch)
    order = np.argsort(np.concatenate([part.query for part in parts]), kind="stable")
    return _Hits._make(np.concatenate(column)[order] for column in zip(*parts, strict=True))


class _Retrieval:
    """Searches every segment for the same queries, and merges what they find."""

    def __init__(
        self,
        snapshot: Snapshot,
        queries: pd.DataFrame,
        where: Where | None,
        exclude: Exclude | None,
        least: float,
        n_jobs: int | None,
    ) -> None:
        self._segments = snapshot.segments
        self._starts = snapshot.starts
        self._least = least
        self._n_jobs = n_jobs
        mentioned = where.query_columns if isinstance(where, Condition) else []
        for_condition = [name for name in queries.columns if str(name) in mentioned]
        schema = self._segments[0].search.schema
        self._encoded = schema.encode_queries(queries, [*snapshot.columns, *for_condition])
        limits = [exclusions(segment, queries, exclude) for segment in self._segments]
        self._open_to_all = np.concatenate([allowed for allowed, _ in limits])
        self._barred = [barred for _, barred in limits]
        self._groups = qualifying(snapshot, queries, where)

    def hits(self, queries: np.ndarray, k: int) -> Iterator[_Hits]:
        """In batches of bounded size, each with all the hits of its queries."""
        for number, (members, mask) in enumerate(self._groups(queries)):
            if number == _GROUPS_THAT_PAY_FOR_A_TREE:
                for segment in self._segments:
                    segment.search.build_tree()
            allowed = mask & self._open_to_all
            if most := min(k, int(np.count_nonzero(allowed))):
                first = min(most, _FIRST_K) if self._least else most
                yield from self._deepening(members, allowed, first, most)

    def _deepening(
        self, queries: np.ndarray, allowed: np.ndarray, k: int, most: int
    ) -> Iterator[_Hits]:
        """Search for `k` cases, and again for up to `most` where a query found that many."""
        step = 1 + _CANDIDATES_AT_ONCE // (k * len(self._segments))
        for start in range(0, len(queries), step):
            batch = queries[start : start + step]
            cases, scores = self._best(batch, allowed, k)
            unfinished = (scores[:, -1] >= 0) & (k < most)
            query, rank = np.nonzero((scores >= 0) & ~unfinished[:, None])
            yield _Hits(batch[query], rank + 1, cases[query, rank], scores[query, rank])
            if unfinished.any():
                deeper = min(k * _K_GROWTH, most)
                yield from self._deepening(batch[unfinished], allowed, deeper, most)

    def _best(
        self, queries: np.ndarray, allowed: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and similarities `(queries, k)`. An empty place has the similarity −1."""
        asked = [column[queries] for column in self._encoded]
        positions, scores, places = [], [], []
        for segment, start, barred in zip(self._segments, self._starts, self._barred, strict=False):
            rows, similarities = segment.search.best(
                asked,
                k,
                allowed=allowed[start : start + len(segment.cases)],
                excluded=[barred[query] for query in queries] if barred else None,
                least_score=self._least,
                n_jobs=self._n_jobs,
            )
            if len(self._segments) == 1:
                return rows, similarities
            positions.append(rows + start)
            scores.append(similarities)
            places.append(segment.places[rows])
        merged = np.hstack(scores)
        best = np.lexsort((np.hstack(places), -merged))[:, :k]
        cases = np.take_along_axis(np.hstack(positions), best, axis=1)
        return cases, np.take_along_axis(merged, best, axis=1)
