"""The problem of learning from labels: every case is a query, which the others must predict.

The problem changes as the measure moves. A *refresh* finds each query's neighbours under the
measure so far, and fits the adaptation to them. Until the next one, individuals are scored on
those neighbours.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simlearn.cluster.evaluators import open_evaluator
from simlearn.genome.genome import Genome
from simlearn.labels import adaptation
from simlearn.labels.adaptation import Adaptation, Problem
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged
from simlearn.labels.neighbours import Neighbours, find
from simlearn.labels.parts import parts_of
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.vote import NOTHING, Vote, by_case
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

_QUERIES_IN_A_SHARD, _PLACEMENTS_IN_A_SHARD = 1024, 4_000_000
_USUAL_DISTANCE = 5.0  # between any two cases, times the root of the number of attributes


class Standing(NamedTuple):
    """All that is learned beside the measure."""

    solutions: Solutions
    vote: Vote
    basis: Basis
    adaptation: Adaptation


class Queries(NamedTuple):
    cases: np.ndarray
    weight: np.ndarray

    def only(self, rows: np.ndarray) -> "Queries":
        return Queries(self.cases[rows], self.weight[rows])


class Ballots(NamedTuple):
    """What the cases bring to a vote, and the queries that they vote on."""

    table: np.ndarray  # (cases, 2 outputs + 1): solutions, g(case), and 1
    own: np.ndarray  # (outputs, queries): g(query), as if the query's label had not been seen


class Training:
    """Labelled cases, and the steps that learning takes on them.

    `y` holds each row's number or the code of its class, and a query has `k` neighbours.
    """

    def __init__(
        self,
        genome: Genome,
        cases: Merged,
        y: np.ndarray,
        k: int,
        n_jobs: int | None = 1,
        cluster: str | None = None,
    ) -> None:
        self.genome, self.cases, self.y, self.k = genome, cases, y, k
        self.n_jobs, self.cluster = n_jobs, cluster
        self.mass = cases.weight / cases.weight.mean()
        self.importance = genome.layout.importance.copy()
        self.importance[genome.layout.weights] = 0
        self._values: dict[Solutions, np.ndarray] = {}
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

    def shards(self, queries: Queries) -> list[slice]:
        room = _PLACEMENTS_IN_A_SHARD / (self.k * len(self.genome.schema))
        return parts_of(
            len(queries.cases), np.clip(room, _QUERIES_IN_A_SHARD / 16, _QUERIES_IN_A_SHARD)
        )

    def values(self, solutions: Solutions) -> np.ndarray:
        """Each case's encoded solution, `(outputs, cases)`."""
        if solutions not in self._values:
            self._values[solutions] = self.cases.mean(solutions.encode(self.y))
        return self._values[solutions]

    def truth(self, solutions: Solutions, queries: Queries) -> np.ndarray:
        return self.values(solutions)[:, queries.cases]

    def matrix(self, basis: Basis) -> np.ndarray:
        if self._matrix[0] is not basis:
            self._matrix = basis, basis.matrix(self.cases.columns, self.n_jobs)
        return self._matrix[1]

    def usual_drop(self, theta: np.ndarray) -> np.ndarray:
        """The mean of Σ θ between any two cases. It gives every individual a common scale."""
        return self.importance @ theta + 1e-12

    def neighbours(self, genes: np.ndarray, queries: Queries) -> Neighbours:
        schema = self.genome.schema
        search = Search(Formula(schema, genes), self.cases.columns)
        search.prepare()
        shards = [queries.cases[rows] for rows in self.shards(queries)]
        with open_evaluator(shards, self.n_jobs, self.cluster) as evaluator:
            found = evaluator.map(find, search, self.cases, genes[: len(schema)], self.k)
        return Neighbours(*map(np.vstack, zip(*found, strict=True)))

    def start(
        self, genes: np.ndarray, queries: Queries, scales: list[Any], adapted: np.ndarray | None
    ) -> tuple[Standing, Neighbours]:
        """Find neighbours, adapt on each of the solutions' `scales`, and keep the best.

        `adapted` marks the attributes to adapt for. With None, the vote is plain.
        """
        schema, found = self.genome.schema, self.neighbours(genes, queries)
        distance = _USUAL_DISTANCE / np.linalg.norm(genes[: len(schema)])
        scale = float(distance / self.usual_drop(schema.drops(genes)))
        vote, basis = Vote(scale, (0.0, 0.0, 0.0, 0.0), None), Basis()
        if adapted is not None:
            totals = vote.pulls(found, self.mass).sum(axis=1)
            pull = np.log(totals[totals > NOTHING]).mean() if totals.max() > NOTHING else 0.0
            vote = replace(vote, usual_pull=float(pull))
            basis = Basis.of(schema, self.cases.columns, adapted, self.values(scales[0]))
        standings = []
        for solutions in scales[:1] if adapted is None else scales:
            first = adaptation.no_adaptation(len(solutions.baseline)).extended(basis, solutions)
            standings.append(self.adapted(Standing(solutions, vote, basis, first), queries, found))
        if len(standings) > 1:
            standings.sort(key=lambda standing: self.error(standing, queries, found))
        return standings[0], found

    def adapted(self, standing: Standing, queries: Queries, found: Neighbours) -> Standing:
        solutions, vote, basis, start = standing
        shares = by_case(vote.shares(vote.pulls(found, self.mass)), found.cases, len(self.mass))
        problem = Problem(shares, *queries, self.values(solutions), solutions, self.n_jobs)
        fitted, vote = adaptation.fit(problem, basis, self.matrix(basis), vote, start)
        return Standing(solutions, vote, basis, fitted)

    def with_interactions(self, standing: Standing, genes: np.ndarray) -> Standing:
        solutions, vote, basis, fitted = standing
        if basis.factors or not basis.terms:
            return standing
        schema = self.genome.schema
        in_measure = np.bincount(schema.owner, self.importance * schema.drops(genes))
        basis = basis.with_interactions(self.matrix(basis), fitted.coefficients[:-1], in_measure)
        return Standing(solutions, vote, basis, fitted.extended(basis, solutions))

    def ballots(self, standing: Standing, queries: Queries) -> Ballots:
        coefficients, optimism = standing.adaptation.coefficients, standing.adaptation.optimism
        effects = self.matrix(standing.basis) @ coefficients[:-1].astype(np.float32)
        table = np.column_stack([self.values(standing.solutions).T, effects, np.ones(len(effects))])
        own = (effects[queries.cases] + coefficients[-1]).T - optimism
        return Ballots(np.ascontiguousarray(table), own)

    def pooled(self, vote: Vote, found: Neighbours, table: np.ndarray) -> np.ndarray:
        """Σ pull × the rows of a ballots' `table`, as `(columns, queries)`."""
        return (by_case(vote.pulls(found, self.mass), found.cases, len(table)) @ table).T.copy()

    def scores(self, standing: Standing, queries: Queries, found: Neighbours) -> np.ndarray:
        """The queries' leave-one-out scores."""
        vote, (table, own) = standing.vote, self.ballots(standing, queries)
        return vote.pooled_scores(standing.solutions, self.pooled(vote, found, table), own)

    def loss(self, standing: Standing, queries: Queries, scores: np.ndarray) -> float:
        """The queries' summed negative log likelihood."""
        solutions, noise = standing.solutions, float(standing.adaptation.noise)
        losses = solutions.loss(scores, self.truth(solutions, queries), noise)[0]
        return float(losses @ queries.weight)

    def error(self, standing: Standing, queries: Queries, found: Neighbours) -> float:
        """The leave-one-out error rate, or mean absolute error, over the queries' rows."""
        place, rows, weight = self.rows_of(queries)
        scores = self.scores(standing, queries, found)[:, place]
        return float(np.average(standing.solutions.errors(scores, self.y[rows]), weights=weight))

    def rows_of(self, queries: Queries) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row of the queries: its query's place among them, the row, and its weight."""
        place, rows = self.cases.rows_of(queries.cases)
        sampled = queries.weight / self.mass[queries.cases]
        return place, rows, self.cases.row_weight[rows] * sampled[place]
