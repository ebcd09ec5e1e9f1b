"""From queries and a snapshot of cases to the table of results."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from simlearn.cases.frames import as_frame, as_mapping
from simlearn.cases.kinds import Column
from simlearn.retrieval.batches import for_table
from simlearn.retrieval.constraints import open_to_all, open_to_one
from simlearn.retrieval.labels import flat_labels, repeated_label
from simlearn.retrieval.request import Request, Rows, best_for_one, best_hits
from simlearn.retrieval.segments import Snapshot

_COLUMNS = pd.Index(["query", "rank", "case", "similarity"])


def retrieve(snapshot: Snapshot, queries: Rows, request: Request) -> pd.DataFrame:
    """The best cases for each query."""
    if _is_single(queries) and request.is_quick_for(queries):
        cases, scores = _for_one(snapshot, queries, request)
        asking = repeated_label(queries, len(cases))
        ranks = np.arange(1, len(cases) + 1)
        return _table([asking, ranks, snapshot.labels_of_few(cases), np.array(scores, float)])
    queries = as_frame(queries, "queries")
    hits = for_table(snapshot, queries, request)
    asking = flat_labels(queries.index, hits.query)
    return _table([asking, hits.rank, snapshot.labels(hits.case), hits.similarity])


def nearest(
    snapshot: Snapshot, query: Mapping[Any, object] | pd.Series, request: Request
) -> list[tuple[Hashable, float]]:
    """The labels and the similarities of the best cases for one query."""
    if not isinstance(query, (dict, pd.Series, Mapping)):
        raise ValueError(f"nearest takes one query as a dict, not {type(query).__name__}")
    if request.is_quick_for(query):
        cases, scores = _for_one(snapshot, query, request)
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


def _is_single(queries: Rows) -> bool:
    if isinstance(queries, pd.DataFrame):
        return len(queries) == 1
    return isinstance(queries, (dict, pd.Series, Mapping))


def _table(columns: list[Any]) -> pd.DataFrame:
    """From arrays that nothing else holds. The usual constructor takes longer than a search."""
    blocks = []
    for place, column in enumerate(columns):
        values = column[None] if isinstance(column, np.ndarray) else column
        blocks.append((values, np.array([place])))
    index = pd.RangeIndex.from_range(range(len(columns[0])))
    return create_dataframe_from_blocks(blocks, index, _COLUMNS.view())


def _for_one(snapshot: Snapshot, row: Rows, request: Request) -> tuple[list[int], list[float]]:
    """The positions and the similarities of the best cases, for a query that needs no table."""
    search = snapshot.segments[0].search
    search.schema.check_units(row, "queries")
    encoder = search.encoder
    query = as_mapping(row)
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
