"""From queries and a snapshot of cases to the table of results."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from simlearn.cases.frames import as_frame
from simlearn.cases.kinds import Column
from simlearn.retrieval.batches import Hits, for_table
from simlearn.retrieval.constraints import open_to_all, open_to_one
from simlearn.retrieval.request import Request, Rows, best_for_one, best_hits
from simlearn.retrieval.segments import Snapshot, flat_labels

_COLUMNS = pd.Index(["query", "rank", "case", "similarity"])
_FIRST_LABEL = pd.Index([0])


def retrieve(snapshot: Snapshot, queries: Rows, request: Request) -> pd.DataFrame:
    """The best cases for each query."""
    if not request.is_quick_for(queries) or not (one := _single(queries)):
        queries = as_frame(queries, "queries")
        labels = queries.index
        hits = for_table(snapshot, queries, request)
    else:
        query, labels = one
        cases, scores = _for_one(snapshot, query, request)
        ranks = np.arange(1, len(cases) + 1)
        hits = Hits(np.zeros(len(cases), int), ranks, np.array(cases, int), np.array(scores, float))
    columns = [flat_labels(labels, hits.query), hits.rank, snapshot.labels(hits.case)]
    return _table([*columns, hits.similarity])


def nearest(
    snapshot: Snapshot, query: Mapping[Any, object] | pd.Series, request: Request
) -> list[tuple[Hashable, float]]:
    """The labels and the similarities of the best cases for one query."""
    if not isinstance(query, (dict, pd.Series, Mapping)):
        raise ValueError(f"nearest takes one query as a dict, not {type(query).__name__}")
    if request.is_quick_for(query):
        cases, scores = _for_one(snapshot, _as_mapping(query), request)
    else:
        hits = for_table(snapshot, as_frame(query, "queries"), request)
        cases = hits.case.tolist()
        scores = hits.similarity.tolist()
    return list(zip(snapshot.label_list(cases), scores, strict=True))


def nearest_each(
    snapshot: Snapshot, queries: Sequence[Mapping[Any, object]], request: Request
) -> list[list[tuple[Hashable, float]]]:
    """`nearest` for each query. Those of plain values share the overhead of a search."""
    codes = []
    if len(queries) > 1 and not request.needs_table:
        encoder = snapshot.segments[0].search.encoder
        codes = [encoder.query_codes(query, snapshot.columns) for query in queries]
    if not codes or None in codes:
        return [nearest(snapshot, query, request) for query in queries]
    encoded = list(map(Column, np.array(codes, float).T))
    allowed = [open_to_all(segment, request.exclude) for segment in snapshot.segments]
    hits = best_hits(snapshot, encoded, request.k, allowed, [None] * len(allowed), request)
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
    # Every public way to a row takes longer than the search, or changes the values' types.
    columns = table._iter_column_arrays()
    values = [own.item(0) if isinstance(own, np.ndarray) else own[0] for own in columns]
    return dict(zip(table.columns.tolist(), values, strict=True)), table.index


def _as_mapping(query: Mapping[Any, object] | pd.Series) -> Mapping[Any, object]:
    if not isinstance(query, pd.Series):
        return query
    values = dict(zip(query.index.tolist(), query.tolist(), strict=True))
    if len(values) < len(query):
        as_frame(query, "queries")  # which names the repeated column
    return values


def _table(columns: list[Any]) -> pd.DataFrame:
    """From arrays that nothing else holds. The usual constructor takes longer than a search."""
    blocks = []
    for place, column in enumerate(columns):
        values = column[None] if isinstance(column, np.ndarray) else column
        blocks.append((values, np.array([place])))
    index = pd.RangeIndex(len(columns[0]))
    return create_dataframe_from_blocks(blocks, index, _COLUMNS.view())


def _for_one(
    snapshot: Snapshot, query: Mapping[Any, object], request: Request
) -> tuple[list[int], list[float]]:
    """The positions and the similarities of the best cases, for a query that needs no table."""
    encoder = snapshot.segments[0].search.encoder
    codes = encoder.query_codes(query, snapshot.columns)
    allowed = open_to_one(snapshot, query, request.exclude)
    if codes is None:
        encoded = encoder.query_columns(query)
        found = best_hits(snapshot, encoded, request.k, allowed, [None] * len(allowed), request)
        hits = found[0].tolist()
    else:
        hits = best_for_one(snapshot, codes, allowed, request)
    cases = [case for _, _, case in hits if case >= 0]
    return cases, [score for score, _, _ in hits[: len(cases)]]
