"""From queries and a snapshot of cases to the table of results."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from simlearn.base.checks import check_count
from simlearn.base.limits import LIMITS, check_limit
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.one_query import joined
from simlearn.cases.schema import Encoded
from simlearn.retrieval.constraints import (
    Exclude,
    Where,
    barred_rows,
    depends_on_query,
    open_to_all,
    open_to_one,
    qualifying,
)
from simlearn.retrieval.reweighting import Weights, factors_of
from simlearn.retrieval.segments import Snapshot

Rows: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, object]

_COLUMNS = pd.Index(["query", "rank", "case", "similarity"])
_FIRST_LABEL = pd.Index([0])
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


class Request(NamedTuple):
    """The checked options of a retrieval."""

    k: int
    where: Where | None
    exclude: Exclude | None
    least: float
    factors: np.ndarray | None
    n_jobs: int | None
    has_must_haves: bool

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        k: int,
        *,
        where: Where | None,
        exclude: Exclude | None,
        min_similarity: float | None,
        weights: Weights | None,
        n_jobs: int | None,
    ) -> Self:
        check_count("k", k)
        least = 0.0 if min_similarity is None else min_similarity
        if not isinstance(least, Real) or not 0 <= float(least) <= 1:
            raise ValueError(f"min_similarity must be between 0 and 1, not {min_similarity!r}")
        where = Condition.parse(where) if isinstance(where, str) else where
        formula = snapshot.segments[0].search.formula
        return cls(
            k=min(int(k), snapshot.size),
            where=where,
            exclude=exclude,
            least=float(least),
            factors=factors_of(formula, weights),
            n_jobs=n_jobs,
            has_must_haves=bool(formula.schema.must_haves),
        )

    @property
    def needs_table(self) -> bool:
        """Whether its limits read the queries, which they do from a DataFrame."""
        return self.has_must_haves or self.where is not None or depends_on_query(self.exclude)

    def is_quick_for(self, query: Rows) -> bool:
        """Whether one query can do without. A mapping has no label that a must-have could read."""
        request = self._replace(has_must_haves=False) if isinstance(query, Mapping) else self
        return not request.needs_table


def retrieve(snapshot: Snapshot, queries: Rows, request: Request) -> pd.DataFrame:
    """The best cases for each query."""
    if not request.is_quick_for(queries) or not (one := _single(queries)):
        queries = as_frame(queries, "queries")
        labels = queries.index
        hits = _for_table(snapshot, queries, request)
    else:
        query, labels = one
        found = _for_one(snapshot, query, request)
        ranks = np.arange(1, len(found) + 1)
        hits = _Hits(np.zeros_like(ranks), ranks, found["case"], found["score"])
    columns = [labels.take(hits.query).to_flat_index(), hits.rank, snapshot.labels(hits.case)]
    return _table([*columns, hits.similarity.copy()])


def nearest(
    snapshot: Snapshot, query: Mapping[Any, object] | pd.Series, request: Request
) -> list[tuple[Hashable, float]]:
    """The labels and the similarities of the best cases for one query."""
    if not isinstance(query, Mapping | pd.Series):
        raise ValueError(f"nearest takes one query as a dict, not {type(query).__name__}")
    if not request.is_quick_for(query):
        hits = _for_table(snapshot, as_frame(query, "queries"), request)
        cases = hits.case
        scores = hits.similarity
    else:
        found = _for_one(snapshot, _as_mapping(query), request)
        cases = found["case"]
        scores = found["score"]
    return list(zip(snapshot.label_list(cases.tolist()), scores.tolist(), strict=True))


def nearest_each(
    snapshot: Snapshot, queries: Sequence[Mapping[Any, object]], request: Request
) -> list[list[tuple[Hashable, float]]]:
    """`nearest` for each query. Those of plain values share the overhead of a search."""
    encoded = None
    if len(queries) > 1 and not request.needs_table:
        encode = snapshot.segments[0].search.encoder.encode
        encoded = joined([encode(query, snapshot.columns) for query in queries])
    if encoded is None:
        return [nearest(snapshot, query, request) for query in queries]
    allowed = [open_to_all(segment, request.exclude) for segment in snapshot.segments]
    hits = _best(snapshot, encoded, request.k, allowed, [None] * len(allowed), request)
    found = hits["case"] >= 0
    labels = snapshot.label_list(hits["case"][found].tolist())
    pairs = zip(labels, hits["score"][found].tolist(), strict=True)
    return [list(islice(pairs, count)) for count in found.sum(axis=1).tolist()]


def _single(queries: Rows) -> tuple[Mapping[Any, object], pd.Index] | None:
    """The values and the label of the only query, unless there are several."""
    if isinstance(queries, Mapping):
        return queries, _FIRST_LABEL
    if isinstance(queries, pd.Series):
        labels = _FIRST_LABEL if queries.name is None else pd.Index([queries.name])
        return _as_mapping(queries), labels
    table = as_frame(queries, "queries")
    if len(table) != 1:
        return None
    values = table.to_numpy(dtype=object)[0].tolist()
    return dict(zip(table.columns.tolist(), values, strict=True)), table.index


def _as_mapping(query: Mapping[Any, object] | pd.Series) -> Mapping[Any, object]:
    if isinstance(query, Mapping):
        return query
    values = dict(zip(query.index.tolist(), query.tolist(), strict=True))
    if len(values) < len(query):
        as_frame(query, "queries")  # which names the repeated column
    return values


def _table(columns: list[Any]) -> pd.DataFrame:
    """From arrays that nothing else holds. The usual constructor takes longer than a search."""
    blocks = []
    for place, column in enumerate(columns):
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
        values = np.require(column, requirements=["W", "E"])[None] if plain else column.array
        blocks.append((values, np.array([place])))
    index = pd.RangeIndex(len(columns[0]))
    return create_dataframe_from_blocks(blocks, index, _COLUMNS.view())


def _for_one(snapshot: Snapshot, query: Mapping[Any, object], request: Request) -> np.ndarray:
    """The hits for one query that needs no table."""
    encoded = snapshot.segments[0].search.encoder.encode(query, snapshot.columns)
    allowed = open_to_one(snapshot, query, request.exclude)
    hits = _best(snapshot, encoded, request.k, allowed, [None] * len(allowed), request)[0]
    return hits if len(hits) and hits["case"][-1] >= 0 else hits[hits["case"] >= 0]


def _best(
    snapshot: Snapshot,
    queries: Encoded,
    k: int,
    allowed: Sequence[np.ndarray],
    excluded: Sequence[list[np.ndarray] | None],
    request: Request,
) -> np.ndarray:
    """As `Search.hits`, over all segments and by position. The limits are for each segment."""
    found = [
        segment.search.hits(
            queries,
            k,
            allowed=mask,
            excluded=rows,
            least_score=request.least,
            factors=request.factors,
            n_jobs=request.n_jobs,
        )
        for segment, mask, rows in zip(snapshot.segments, allowed, excluded, strict=True)
    ]
    if len(found) == 1:
        return found[0]
    places = []
    for segment, start, hits in zip(snapshot.segments, snapshot.starts, found, strict=False):
        places.append(segment.places[hits["case"]])
        hits["case"] += start * (hits["case"] >= 0)
    merged = np.concatenate(found, axis=1)
    order = np.lexsort((np.concatenate(places, axis=1), merged["gap"], -merged["score"]))
    return np.take_along_axis(merged, order[:, :k], axis=1)


def _for_table(snapshot: Snapshot, queries: pd.DataFrame, request: Request) -> _Hits:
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

    def hits(self, queries: np.ndarray, k: int) -> Iterator[_Hits]:
        """In batches of bounded size, each with all the hits of its queries."""
        for number, (members, mask) in enumerate(self._groups(queries)):
            if number == _GROUPS_THAT_PAY_FOR_A_TREE:
                for segment in self._segments:
                    segment.search.build_tree()
            allowed = mask & self._open_to_all
            if most := min(k, int(np.count_nonzero(allowed))):
                first = min(most, _FIRST_K) if self._request.least else most
                yield from self._deepening(members, allowed, first, most)

    def _deepening(
        self, queries: np.ndarray, allowed: np.ndarray, k: int, most: int
    ) -> Iterator[_Hits]:
        """Search for `k` cases, and again for up to `most` where a query found that many."""
        step = 1 + _CANDIDATES_AT_ONCE // (k * len(self._segments))
        for start in range(0, len(queries), step):
            batch = queries[start : start + step]
            found = self._best(batch, allowed, k)
            cases = found["case"]
            scores = found["score"]
            unfinished = (scores[:, -1] >= 0) & (k < most)
            query, rank = np.nonzero((scores >= 0) & ~unfinished[:, None])
            yield _Hits(batch[query], rank + 1, cases[query, rank], scores[query, rank])
            if unfinished.any():
                deeper = min(k * _K_GROWTH, most)
                yield from self._deepening(batch[unfinished], allowed, deeper, most)

    def _best(self, queries: np.ndarray, allowed: np.ndarray, k: int) -> np.ndarray:
        asked = [column[queries] for column in self._encoded]
        masks = np.split(allowed, self._snapshot.starts[1:-1])
        excluded = [[rows[q] for q in queries] if rows else None for rows in self._barred]
        return _best(self._snapshot, asked, k, masks, excluded, self._request)
