"""Finding each case's nearest other cases."""

from typing import NamedTuple

import numpy as np

from simlearn.cases.schema import Encoded
from simlearn.labels.cases import Merged, take
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

_LARGE_GROUP, _PAIRS_SAMPLED = 256, 500
_ARBITRARY_CASES = 60


class Neighbours(NamedTuple):
    """`(queries, k)`, nearest first. Where too few cases qualify, the rest are −1."""

    cases: np.ndarray
    drops: np.ndarray  # total weight × (1 − similarity)

    def nearest(self, k: int | None) -> "Neighbours":
        return Neighbours(self.cases[:, :k], self.drops[:, :k])

    def only(self, queries: np.ndarray | slice) -> "Neighbours":
        return Neighbours(self.cases[queries], self.drops[queries])

    def joined(self, others: "Neighbours") -> "Neighbours":
        return Neighbours(
            np.vstack([self.cases, others.cases]), np.vstack([self.drops, others.drops])
        )


def drops_of(similarity: np.ndarray, measure: Formula, queries: Encoded) -> np.ndarray:
    """Weight × (1 − similarity): as in a placement, what a query lacks costs nothing."""
    return (1 - similarity) * measure.structure.totals(measure.query_weights(queries))[:, None]


def usual_drop(measure: Formula, queries: Encoded, cases: Encoded) -> float:
    """Between any two cases, whose order must look random. It gives measures a common scale."""
    n = len(cases[0])
    one = np.arange(_PAIRS_SAMPLED) % n
    other = (one + 1 + np.arange(len(one)) // n) % n
    return float(_pair_drops(measure, take(queries, one), take(cases, other)).mean()) + 1e-12


def _pair_drops(measure: Formula, queries: Encoded, cases: Encoded) -> np.ndarray:
    return drops_of(measure.pair_similarities(queries, cases)[:, None], measure, queries)


def arbitrary_cases(
    measure: Formula, asked: Encoded, cases: Merged, queries: np.ndarray, rng: np.random.Generator
) -> Neighbours:
    """For the cases `queries`, others that are drawn at random from outside their groups."""
    n = len(cases.weight)
    steps = 1 + rng.permutation(max(n - 1, 1))[:_ARBITRARY_CASES]
    drawn = (queries[:, None] + steps) % n
    repeated = take(asked, queries.repeat(len(steps)))
    drops = _pair_drops(measure, repeated, take(cases.columns, drawn.ravel())).reshape(drawn.shape)
    is_own = cases.groups[drawn] == cases.groups[queries, None]
    return Neighbours(
        np.where(is_own, -1, drawn), drops / usual_drop(measure, asked, cases.columns)
    )


def find(
    search: Search, asked: Encoded, queries: np.ndarray, group: np.ndarray | None, k: int
) -> Neighbours:
    """The `k` nearest cases of the cases `queries`, other than themselves and their own groups."""
    if group is None:
        found, similarity = search.best(asked, k + 1, n_jobs=1)
        others = np.argsort(found == queries[:, None], axis=1, kind="stable")[:, :k]
        found = np.take_along_axis(found, others, axis=1)
        similarity = np.take_along_axis(similarity, others, axis=1)
        found[found == queries[:, None]] = -1
    else:
        found, similarity = _outside_groups(search, asked, group, group[queries], k)
    return Neighbours(found, drops_of(np.where(found < 0, 1, similarity), search.formula, asked))


def _outside_groups(
    search: Search, asked: Encoded, group: np.ndarray, own: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(group, kind="stable")
    sizes = np.bincount(group)
    ends = np.cumsum(sizes)
    found = np.empty((len(own), min(k, len(group))), int)
    similarity = np.empty(found.shape)
    # Small groups are listed for each query. The queries of a large one share a mask.
    batch = np.where(sizes[own] > _LARGE_GROUP, own, -1)
    for large in np.unique(batch):
        rows = np.flatnonzero(batch == large)
        listed = [order[ends[g] - sizes[g] : ends[g]] for g in own[rows] if large < 0]
        found[rows], similarity[rows] = search.best(
            take(asked, rows), k, allowed=group != large, excluded=listed, n_jobs=1
        )
    return found, similarity
