"""Finding each case's nearest other cases."""

from typing import NamedTuple

import numpy as np

from simlearn.cases.schema import Encoded, given
from simlearn.labels.cases import Merged, take
from simlearn.retrieval.search import Search

_LARGE_GROUP = 256


class Neighbours(NamedTuple):
    """`(queries, k)`, nearest first. Where too few cases qualify, the rest are −1."""

    cases: np.ndarray
    drops: np.ndarray  # Σ weight × (1 − similarity)

    def nearest(self, k: int) -> "Neighbours":
        return Neighbours(self.cases[:, :k], self.drops[:, :k])


def drops_of(similarity: np.ndarray, queries: Encoded, weights: np.ndarray) -> np.ndarray:
    """Σ weight × (1 − similarity): as in a placement, what a query lacks costs nothing."""
    return (1 - similarity) * (given(queries) * weights).sum(axis=1, keepdims=True)


def find(
    queries: np.ndarray, search: Search, cases: Merged, weights: np.ndarray, k: int
) -> Neighbours:
    """The `k` nearest cases of some cases, other than themselves and their own groups."""
    asked = take(cases.columns, queries)
    if cases.group is None:
        found, similarity = search.best(asked, k + 1, n_jobs=1)
        others = np.argsort(found == queries[:, None], axis=1, kind="stable")[:, :k]
        found, similarity = (np.take_along_axis(x, others, axis=1) for x in (found, similarity))
        found[found == queries[:, None]] = -1
    else:
        found, similarity = _outside_groups(search, asked, cases.group, cases.group[queries], k)
    return Neighbours(found, drops_of(similarity, asked, weights))


def _outside_groups(
    search: Search, asked: Encoded, group: np.ndarray, own: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
    ends, found = np.cumsum(sizes), np.empty((len(own), min(k, len(group))), int)
    similarity = np.empty(found.shape)
    # Small groups are listed for each query. The queries of a large one share a mask.
    batch = np.where(sizes[own] > _LARGE_GROUP, own, -1)
    for large in np.unique(batch):
        rows = np.flatnonzero(batch == large)
        listed = [order[ends[g] - sizes[g] : ends[g]] for g in own[rows] if large < 0]
        limits = k, group != large, listed
        found[rows], similarity[rows] = search.best(take(asked, rows), *limits, n_jobs=1)
    return found, similarity
