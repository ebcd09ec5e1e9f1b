"""The problem of learning from labels: every case is a query, which the others must predict.

The problem changes as the measure moves. A *refresh* finds each query's neighbours under the
measure so far, and fits the adaptation to them. Until the next one, individuals are scored on
those neighbours.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simlearn.cases.kinds import Placement
from simlearn.evolution.genome import Genome
from simlearn.fitness.evaluators import Evaluator, open_evaluator
from simlearn.labels import adaptation, shards
from simlearn.labels.adaptation import Adaptation, Problem, share_matrix
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.vote import N_DIALS, NOTHING, Neighbours, Vote
from simlearn.measure.search import Search

_QUERIES_IN_A_SHARD = 1024


class Standing(NamedTuple):
    """All that is learned beside the measure."""

    solutions: Solutions
    vote: Vote
    basis: Basis
    adaptation: Adaptation


class Queries(NamedTuple):
    cases: np.ndarray
    weight: np.ndarray


class Training:
    """Labelled cases, and the steps that learning takes on them.

    Parameters
    ----------
    y : array
        Each row's number, or the code of its class.
    evaluation : tuple
        `(n_jobs, cluster)`.
    """

    def __init__(
        self, genome: Genome, cases: Merged, y: np.ndarray, k: int, evaluation: tuple[Any, Any]
    ) -> None:
        self.genome, self.cases, self.y, self.k, self.evaluation = genome, cases, y, k, evaluation
        self.mass = cases.weight / cases.weight.mean()
        self.importance = genome.layout.importance.copy()
        self.importance[genome.layout.weights] = 0
        self._matrix = Basis(), np.empty((len(self.mass), 0), np.float32)

    def queries(self, most: int, solutions: Solutions) -> Queries:
        """At most about `most` cases. Small classes are taken whole, and the weights undo that."""
        n, strata = len(self.mass), np.zeros(len(self.mass), int)
        if isinstance(solutions, Classes):
            strata = self.values(solutions).argmax(axis=0)
        sizes = np.bincount(strata)
        taken = np.minimum(sizes, np.ceil(most * (0.75 * sizes / n + 0.25 / len(sizes))))
        taken = sizes if n <= most else taken
        order = np.argsort(strata, kind="stable")
        place = np.arange(n) - np.searchsorted(strata[order], strata[order])
        cases = np.sort(order[place < taken[strata[order]]])
        weight = self.mass[cases] * sizes[strata[cases]] / taken[strata[cases]]
        return Queries(cases, weight / weight.mean())

    def values(self, solutions: Solutions) -> np.ndarray:
        return self.cases.mean(solutions.encode(self.y))

    def matrix(self, basis: Basis) -> np.ndarray:
        if self._matrix[0] is not basis:
            self._matrix = basis, basis.matrix(self.cases.columns)
        return self._matrix[1]

    def usual_drop(self, theta: np.ndarray) -> np.ndarray:
        """The mean of Σ θ between any two cases. It gives every individual a common scale."""
        return self.importance @ theta + 1e-12

    def neighbours(self, genes: np.ndarray, queries: Queries) -> Neighbours:
        found = self._map(shards.find, genes, queries)
        return Neighbours(*map(np.vstack, zip(*found, strict=True)))

    def placed(self, genes: np.ndarray, queries: Queries) -> tuple[Neighbours, list[Placement]]:
        """The neighbours, and each shard's pairs on the genome."""
        found, placements = zip(*self._map(shards.find_and_place, genes, queries), strict=True)
        return Neighbours(*map(np.vstack, zip(*found, strict=True))), list(placements)

    def _map(self, task: Any, genes: np.ndarray, queries: Queries) -> list[Any]:
        schema = self.genome.schema
        search = Search(schema, genes, self.cases.columns)
        search.prepare()
        with open_evaluator(_split(queries.cases), *self.evaluation) as evaluator:
            return evaluator.map(task, search, self.cases, genes[: len(schema)], self.k)

    def first_standing(
        self,
        scales: list[Any],
        scale: float,
        queries: Queries,
        found: Neighbours,
        adapt: bool,
        used: np.ndarray | None = None,
    ) -> Standing:
        """Adapt on each of the solutions' `scales`, and keep the one that predicts best.

        The attributes that are `used` default to all that may have weight.
        """
        vote, basis = Vote(scale, (0.0, 0.0, 0.0, 0.0), None), Basis()
        if adapt:
            totals = vote.pulls(found, self.mass).sum(axis=1)
            pull = np.log(totals[totals > NOTHING]).mean() if totals.max() > NOTHING else 0.0
            vote, values = replace(vote, usual_pull=float(pull)), self.values(scales[0])
            if used is None:
                used = self.genome.chain.projection.upper[self.genome.layout.weights] > 0
            basis = Basis.of(self.genome.schema, self.cases.columns, used, values)
        standings = []
        for solutions in scales if adapt else scales[:1]:
            start = adaptation.no_adaptation(len(solutions.baseline)).extended(basis, solutions)
            standings.append(self.adapted(Standing(solutions, vote, basis, start), queries, found))
        return min(standings, key=lambda standing: self.error(standing, queries, found))

    def adapted(self, standing: Standing, queries: Queries, found: Neighbours) -> Standing:
        solutions, vote, basis, start = standing
        problem = Problem(self._shares(vote, found), *queries, self.values(solutions), solutions)
        fitted, vote = adaptation.fit(problem, basis, self.matrix(basis), vote, start)
        return Standing(solutions, vote, basis, fitted)

    def with_interactions(self, standing: Standing, genes: np.ndarray) -> Standing:
        solutions, vote, basis, fitted = standing
        if basis.factors or not basis.terms:
            return standing
        schema = self.genome.schema
        spread = np.bincount(schema.owner, self.importance * schema.drops(genes))
        basis = basis.with_interactions(self.matrix(basis), fitted.coefficients[:-1], spread)
        return Standing(solutions, vote, basis, fitted.extended(basis, solutions))

    def _shares(self, vote: Vote, found: Neighbours) -> Any:
        return share_matrix(vote.shares(vote.pulls(found, self.mass)), found.cases, len(self.mass))

    def effects(self, standing: Standing, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        """g for every case, and for the queries as if their own labels had not been seen."""
        coefficients, optimism = standing.adaptation.coefficients, standing.adaptation.optimism
        effects = (self.matrix(standing.basis) @ coefficients[:-1].astype(np.float32)).T
        return effects, effects[:, queries.cases] + coefficients[-1][:, None] - optimism

    def scores(self, standing: Standing, queries: Queries, found: Neighbours) -> np.ndarray:
        """The queries' leave-one-out scores."""
        solutions, vote = standing[:2]
        shares, (effects, own) = self._shares(vote, found), self.effects(standing, queries)
        votes = (shares @ self.values(solutions).T).T
        return vote.scores(solutions, votes, own - (shares @ effects.T).T)

    def error(self, standing: Standing, queries: Queries, found: Neighbours) -> float:
        """The leave-one-out error rate, or mean absolute error, over the queries' rows."""
        place, rows = self.cases.rows_of(queries.cases)
        scores = self.scores(standing, queries, found)[:, place]
        weight = self.cases.row_weight[rows] * (queries.weight / self.mass[queries.cases])[place]
        return float(np.average(standing.solutions.errors(scores, self.y[rows]), weights=weight))

    @contextmanager
    def problem(
        self, standing: Standing, queries: Queries, found: Neighbours, placements: list[Placement]
    ) -> Iterator["VotingProblem"]:
        """The placed neighbours, held by an evaluator."""
        values, (effects, own) = self.values(standing.solutions), self.effects(standing, queries)
        table = np.vstack([values, effects, np.ones(len(self.mass))]).T.astype(np.float32)
        mass = np.where(found.cases >= 0, self.mass[found.cases], 0).astype(np.float32)

        def shard(rows: np.ndarray, placement: Placement) -> shards.Shard:
            used, cases = np.unique(found.cases[rows], return_inverse=True)
            own_rows = own[:, rows], values[:, queries.cases[rows]], queries.weight[rows]
            made = shards.Shard(*placement, cases, mass[rows], table[used], *own_rows)
            for array in made:  # as Ray delivers them, so that each kernel is compiled once
                array.flags.writeable = False
            return made

        parts = map(shard, _split(np.arange(len(queries.cases))), placements)
        with ExitStack() as stack:
            evaluator = stack.enter_context(open_evaluator(parts, *self.evaluation))
            yield VotingProblem(evaluator, standing, len(queries.cases))


class VotingProblem(NamedTuple):
    """Losses of the leave-one-out predictions, summed over the shards in a fixed order."""

    evaluator: Evaluator
    standing: Standing
    n_queries: int

    def mean_losses(self, theta: np.ndarray, vote: Vote) -> np.ndarray:
        return self._sum(shards.losses, theta, vote) / self.n_queries

    def loss(self, theta: np.ndarray, vote: Vote) -> list[np.ndarray]:
        """For one column of θ: the loss, its gradient by the dials, and its gradient by θ."""
        return np.split(self._sum(shards.loss_and_gradient, theta, vote)[:, None], [1, 1 + N_DIALS])

    def _sum(self, task: Any, theta: np.ndarray, vote: Vote) -> Any:
        solutions, noise = self.standing.solutions, float(self.standing.adaptation.noise)
        return sum(self.evaluator.map(task, theta, vote, solutions, noise))


def _split(queries: np.ndarray) -> list[np.ndarray]:
    """A power of two of shards, which depend on the data alone."""
    count = 2 ** int(np.ceil(np.log2(max(len(queries) / _QUERIES_IN_A_SHARD, 1))))
    return np.array_split(queries, count)
