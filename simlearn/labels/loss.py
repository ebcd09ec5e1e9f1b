"""The loss of the leave-one-out predictions as a function of the measure, and its gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cluster.evaluators import Evaluator, open_evaluator
from simlearn.fitness.objectives import tiled
from simlearn.labels import kernels
from simlearn.labels.neighbours import Neighbours
from simlearn.labels.parts import spread
from simlearn.labels.solutions import Solutions
from simlearn.labels.training import Queries, Standing, Training
from simlearn.labels.vote import N_DIALS, NOTHING, Vote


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


class VotingProblem(NamedTuple):
    """Losses of the leave-one-out predictions, summed over the shards in a fixed order."""

    evaluator: Evaluator
    standing: Standing
    n_queries: int

    def mean_losses(self, theta: np.ndarray, vote: Vote) -> np.ndarray:
        return self._sum(losses, theta, vote) / self.n_queries

    def loss(self, theta: np.ndarray, vote: Vote) -> list[np.ndarray]:
        """For one column of θ: the loss, its gradient by the dials, and its gradient by θ."""
        return np.split(self._sum(loss_and_gradient, theta, vote)[:, None], [1, 1 + N_DIALS])

    def _sum(self, task: Any, theta: np.ndarray, vote: Vote) -> Any:
        solutions, noise = self.standing.solutions, float(self.standing.adaptation.noise)
        return sum(self.evaluator.map(task, theta, vote, solutions, noise))


@contextmanager
def voting_problem(
    training: Training, standing: Standing, queries: Queries, found: Neighbours
) -> Iterator[VotingProblem]:
    """The queries' neighbours, placed on the genome and held by an evaluator."""
    columns, (table, own) = training.cases.columns, training.ballots(standing, queries)
    truth = training.truth(standing.solutions, queries)

    def shard(rows: slice) -> Shard:
        cases = found.cases[rows]
        pairs = np.repeat(queries.cases[rows], cases.shape[1]), cases.ravel()
        used, places = np.unique(cases, return_inverse=True)
        made = Shard(
            *training.genome.schema.place(columns, columns, *pairs),
            cases=places,
            mass=np.where(cases >= 0, training.mass[cases], 0).astype(np.float32),
            values=table[used].astype(np.float32),
            effects=own[:, rows].copy(),
            truth=truth[:, rows].copy(),
            weight=queries.weight[rows].copy(),
        )
        for array in made:  # as Ray delivers them, so that each kernel is compiled once
            array.flags.writeable = False
        return made

    shards = spread(shard, training.shards(queries), training.n_jobs)
    with open_evaluator(shards, training.n_jobs, training.cluster) as evaluator:
        yield VotingProblem(evaluator, standing, len(queries.cases))


def losses(
    shard: Shard, theta: np.ndarray, vote: Vote, solutions: Solutions, noise: float
) -> np.ndarray:
    """The summed loss of each column of θ, which is in units of distance."""
    sums = np.dstack([kernels.pool(*shard[:5], tile) for tile in tiled(theta, NARROW)])
    sums = np.ascontiguousarray(sums[:, :, : theta.shape[1]].T, dtype=float)
    scores = vote.pooled_scores(solutions, sums, shard.effects)
    return (solutions.loss(scores, shard.truth, noise)[0] * shard.weight).sum(axis=1)


def loss_and_gradient(
    shard: Shard, theta: np.ndarray, vote: Vote, solutions: Solutions, noise: float
) -> np.ndarray:
    """For one column of θ: the loss, then its gradient by the vote's dials and by θ."""
    sums, closeness = kernels.pool_one(*shard[:5], theta[:, 0].astype(np.float32))
    sums = np.ascontiguousarray(sums.T)
    scores = vote.pooled_scores(solutions, sums, shard.effects)
    loss, by_scores = solutions.loss(scores, shard.truth, noise)
    total = sums[-1:] + NOTHING
    votes, effects = np.vsplit(sums[:-1] / total, 2)  # the neighbours' means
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
