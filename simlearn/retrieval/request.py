"""The options of a retrieval, and its search through the segments of a snapshot."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from simlearn.base.checks import check_count
from simlearn.cases.conditions import Condition
from simlearn.cases.one_row import Codes
from simlearn.cases.schema import Encoded
from simlearn.retrieval.constraints import Exclude, Where, depends_on_query
from simlearn.retrieval.reweighting import Weights, factors_of
from simlearn.retrieval.search import Forms
from simlearn.retrieval.segments import Snapshot

Rows: TypeAlias = pd.DataFrame | pd.Series | Mapping[Any, object]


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
        where: Where | None = None,
        exclude: Exclude | None = None,
        min_similarity: float | None = None,
        weights: Weights | None = None,
        n_jobs: int | None = 1,
    ) -> Self:
        check_count("k", k)
        least = 0.0 if min_similarity is None else min_similarity
        if not isinstance(least, (float, Real)) or not 0 <= float(least) <= 1:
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
        if self.where is not None or depends_on_query(self.exclude):
            return False
        return not self.has_must_haves or isinstance(query, Mapping)


def best_hits(
    snapshot: Snapshot,
    queries: Encoded,
    k: int,
    allowed: Sequence[np.ndarray],
    excluded: Sequence[list[np.ndarray] | None],
    request: Request,
) -> np.ndarray:
    """As `Search.hits`, over all segments and by position. The limits are for each segment."""
    forms: Forms = {}
    least = np.full(len(queries[0]), request.least)
    found = []
    for segment, mask, rows in zip(snapshot.segments, allowed, excluded, strict=True):
        hits = segment.search.hits(
            queries,
            k,
            allowed=mask,
            excluded=rows,
            least_score=least,
            factors=request.factors,
            n_jobs=request.n_jobs,
            forms=forms,
        )
        if len(allowed) == 1:
            return hits
        if hits.shape[1] == k > 0:  # a later segment's cases must be as good as these
            least = np.maximum(least, hits["score"][:, -1])
        found.append(hits)
    return _merged(snapshot, found, k)


def _merged(snapshot: Snapshot, found: list[np.ndarray], k: int) -> np.ndarray:
    """The best `k` of the segments' hits."""
    places = []
    columns = []
    for segment, start, hits in zip(snapshot.segments, snapshot.starts, found, strict=False):
        if start:  # most of a later segment's columns are empty
            hits = hits[:, : np.count_nonzero((hits["case"] >= 0).any(axis=0))]
        places.append(segment.places[hits["case"]])
        hits["case"] += start * (hits["case"] >= 0)
        columns.append(hits)
    merged = np.concatenate(columns, axis=1)
    order = np.lexsort((np.concatenate(places, axis=1), merged["gap"], -merged["score"]))
    return np.take_along_axis(merged, order[:, :k], axis=1)


def best_for_one(
    snapshot: Snapshot, codes: Codes, allowed: Sequence[np.ndarray], request: Request
) -> list[tuple[float, float, int]]:
    """The same for one query of plain values, as tuples of a score, a gap and a position."""
    k = request.k
    forms: Forms = {}
    best: list[tuple[float, float, int]] = []
    for segment, start, mask in zip(snapshot.segments, snapshot.starts, allowed, strict=False):
        least = max(request.least, best[-1][0]) if len(best) == k > 0 else request.least
        hits = segment.search.hits_for_one(codes, k, mask, least, request.factors, forms)
        if not start:
            best = hits.tolist()[0]
        elif hits.size and hits.item(0)[2] >= 0:
            best = [hit for hit in best if hit[2] >= 0]
            best += [(score, gap, start + row) for score, gap, row in hits.tolist()[0] if row >= 0]
            best.sort(key=lambda hit: (-hit[0], hit[1], snapshot.place_at(hit[2])))
            del best[k:]
    return best
