"""The work that an evaluator spreads out: finding neighbours, and scoring their votes."""

from typing import NamedTuple

import numpy as np

from simlearn.cases.kinds import Placement
from simlearn.cases.schema import Encoded, Schema, given
from simlearn.fitness.objectives import tiled
from simlearn.labels import kernels
from simlearn.labels.cases import Merged, take
from simlearn.labels.solutions import Solutions
from simlearn.labels.vote import NOTHING, Neighbours, Vote
from simlearn.lanes import NARROW
from simlearn.measure.search import Search

_LARGE_GROUP = 256


class Shard(NamedTuple):
    """Some queries with their neighbours. A *pair* is a query with one of them."""

    gene: np.ndarray  # (pairs, attributes)
    fraction: np.ndarray  # (pairs, attributes)
    cases: np.ndarray  # (queries, k) rows of `values`
    mass: np.ndarray  # (queries, k) float32; 0 where there is no neighbour
    values: np.ndarray  # (cases, 2 outputs + 1) float32: solutions, effects, and 1
    effects: np.ndarray  # (outputs, queries) the queries' own
    truth: np.ndarray  # (outputs, queries)
    weight: np.ndarray  # (queries,)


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


def find_and_place(
    queries: np.ndarray, search: Search, cases: Merged, weights: np.ndarray, k: int
) -> tuple[Neighbours, Placement]:
    neighbours, schema = find(queries, search, cases, weights, k), search.schema
    return neighbours, place(schema, cases.columns, queries, neighbours.cases)


def place(schema: Schema, columns: Encoded, queries: np.ndarray, cases: np.ndarray) -> Placement:
    return schema.place(columns, columns, np.repeat(queries, cases.shape[1]), cases.ravel())


class _Scored(NamedTuple):
    """Each is `(individuals, outputs or 1, queries)`."""

    scores: np.ndarray
    total: np.ndarray
    votes: np.ndarray  # the neighbours' mean solution
    effects: np.ndarray  # and their mean effects


def _score(shard: Shard, sums: np.ndarray, vote: Vote, solutions: Solutions) -> _Scored:
    sums = np.ascontiguousarray(sums.T, dtype=float)
    total, outputs = sums[:, -1:] + NOTHING, len(shard.truth)
    votes, effects = sums[:, :outputs] / total, sums[:, outputs:-1] / total
    share = vote.retrieved_share(total)
    scores = vote.scores(solutions, share * votes, shard.effects - share * effects)
    return _Scored(scores, total, votes, effects)


def losses(
    shard: Shard, theta: np.ndarray, vote: Vote, solutions: Solutions, noise: float
) -> np.ndarray:
    """The summed loss of each column of θ, which is in units of distance."""
    sums = np.dstack([kernels.pool(*shard[:5], tile)[0] for tile in tiled(theta, NARROW)])
    scores = _score(shard, sums[:, :, : theta.shape[1]], vote, solutions).scores
    return (solutions.loss(scores, shard.truth, noise)[0] * shard.weight).sum(axis=1)


def loss_and_gradient(
    shard: Shard, theta: np.ndarray, vote: Vote, solutions: Solutions, noise: float
) -> np.ndarray:
    """For one column of θ: the loss, then its gradient by the vote's dials and by θ."""
    sums, closeness = kernels.pool(*shard[:5], tiled(theta, NARROW)[0])
    scores, total, votes, effects = (x[0] for x in _score(shard, sums[:, :, :1], vote, solutions))
    loss, by_scores = solutions.loss(scores, shard.truth, noise)
    by_scores = by_scores * shard.weight
    share = vote.retrieved_share(total)
    support, slope, floor_slope = solutions.support(share * votes, vote.floor)
    by_votes = vote.trust * slope * by_scores
    by_share = (by_votes * votes - by_scores * effects).sum(axis=0, keepdims=True)
    by_trust, by_floor = (by_scores * support).sum(), vote.trust * (by_scores * floor_slope).sum()
    by_total, by_dials = vote.backward(
        total, by_share, by_trust * solutions.weighs_the_vote, by_floor
    )
    by_sums = np.vstack([by_votes, -by_scores, -by_share]) * (share / total)
    by_sums[-1:] += by_total
    by_theta = kernels.unpool(*shard[:5], closeness, np.ascontiguousarray(by_sums.T), len(theta))
    return np.concatenate([[(loss * shard.weight).sum()], by_dials, by_theta])
