"""Finding each case's nearest other cases."""

from typing import NamedTuple

import numpy as np

from simlearn.cases.schema import Encoded
from simlearn.labels.cases import take
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

_LARGE_GROUP, _PAIRS_SAMPLED = 256, 500


class Neighbours(NamedTuple):
    """`(queries, k)`, nearest first. Where too few cases qualify, the rest are −1."""

    cases: np.ndarray
    drops: np.ndarray  # total weight × (1 − similarity)

    def nearest(self, k: int) -> "Neighbours":
        return Neighbours(self.cases[:, :k], self.drops[:, :k])

    def only(self, queries: np.ndarray | slice) -> "Neighbours":
        return Neighbours(self.cases[queries], self.drops[queries])


def drops_of(similarity: np.ndarray, measure: Formula, queries: Encoded) -> np.ndarray:
    """Weight × (1 − similarity): as in a placement, what a query lacks costs nothing."""
    return (1 - similarity) * measure.structure.totals(measure.query_weights(queries))[:, None]


def usual_drop(measure: Formula, queries: Encoded, cases: Encoded) -> float:
    """Between any two cases, whose order must look random. It gives measures a common scale."""
    n = len(cases[0])
    one = np.arange(_PAIRS_SAMPLED) % n
    asked, offered = take(queries, one), take(cases, (one + 1 + np.arange(len(one)) // n) % n)
    similarity = measure.pair_similarities(asked, offered)[:, None]
    return float(drops_of(similarity, measure, asked).mean()) + 1e-12


def find(
    search: Search, asked: Encoded, queries: np.ndarray, group: np.ndarray | None, k: int
) -> Neighbours:
    """The `k` nearest cases of the cases `queries`, other than themselves and their own groups."""
    if group is None:
        found, similarity = search.best(asked, k + 1, n_jobs=1)
        others = np.argsort(found == queries[:, None], axis=1, kind="stable")[:, :k]
        found, similarity = (np.take_along_axis(x, others, axis=1) for x in (found, similarity))
        found[found == queries[:, None]] = -1
    else:
        found, similarity = _outside_groups(search, asked, group, group[queries], k)
    return Neighbours(found, drops_of(np.where(found < 0, 1, similarity), search.formula, asked))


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
