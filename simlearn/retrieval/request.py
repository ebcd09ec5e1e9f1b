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


def best_for_one(
    snapshot: Snapshot, codes: Codes, allowed: Sequence[np.ndarray], request: Request
) -> list[tuple[float, float, int]]:
    """The same for one query of plain values, as tuples of a score, a gap and a position."""
    k = request.k
    least = request.least
    found: list[tuple[float, float, int, int]] = []
    for segment, start, mask in zip(snapshot.segments, snapshot.starts, allowed, strict=False):
        hits = segment.search.hits_for_one(codes, k, mask, least, request.factors).tolist()[0]
        if len(allowed) == 1:
            return hits
        place = segment.places.item
        found += [(-score, gap, place(row), start + row) for score, gap, row in hits if row >= 0]
        found = sorted(found)[:k]
        if found and len(found) == k:
            least = -found[-1][0]
    return [(-score, gap, position) for score, gap, _, position in found]
