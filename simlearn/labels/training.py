"""Labelled cases as a measure sees them: every case is a query, which the others must predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.placing import freeze
from simlearn.labels import adaptation
from simlearn.labels.adaptation import Adaptation, Differences
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged, take
from simlearn.labels.kernels import Poll
from simlearn.labels.likelihood import calibrated
from simlearn.labels.neighbours import Neighbours, find, usual_drop
from simlearn.labels.parts import parts_of, spread
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.vote import NOTHING, Vote, by_case
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

_QUERIES_AT_ONCE = 1024
_USUAL_DISTANCE = 5.0  # between any two cases, times the root of the number of attributes
_MOST_CALIBRATING = 2000


class Reuse(NamedTuple):
    """How retrieved solutions are reused: all that is learned beside the measure."""

    solutions: Solutions
    vote: Vote
    basis: Basis
    adaptation: Adaptation

    def for_strangers(self) -> "Reuse":
        """For queries that the adaptation has not learned from."""
        return self._replace(adaptation=self.adaptation._replace(optimism=np.zeros(1)))


class Queries(NamedTuple):
    cases: np.ndarray
    weight: np.ndarray

    def only(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(self.cases[rows], self.weight[rows])


class Ballots(NamedTuple):
    """What the cases bring to a vote, and the queries that they vote on."""

    table: np.ndarray  # (cases, 2 outputs + 1): solutions, g(case), and 1
    own: np.ndarray  # (outputs, queries): g(query), as if the query's label had not been seen


@dataclass(frozen=True, eq=False)
class Training:
    """The cases on one schema, and the steps that learning takes on them."""

    schema: Schema
    cases: Merged
    asked: Encoded  # the cases as queries
    y: np.ndarray  # each row's number, or the code of its class
    mass: np.ndarray  # (cases,) in a vote; 0 for one that is held back
    fold: np.ndarray  # (cases,) the lane that does not learn from each
    k: int
    n_jobs: int | None
    _values: dict[Solutions, np.ndarray] = field(default_factory=dict)
    _bases: dict[tuple[int, ...], Basis] = field(default_factory=dict)
    _matrices: list[tuple[Basis, np.ndarray]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        schema: Schema,
        cases: Merged,
        asked: Encoded,
        y: np.ndarray,
        k: int,
        n_jobs: int | None,
    ) -> "Training":
        """Groups stay in one fold. Without them, cases are dealt out in their solutions' order."""
        if cases.group is None:
            turn = np.argsort(np.argsort(cases.mean(y[None])[0], kind="stable"))
        else:
            turn = np.argsort(np.argsort(np.unique(cases.group, return_index=True)[1]))[cases.group]
        mass = cases.weight / cases.weight.mean()
        return cls(schema, cases, asked, y, mass, turn % NARROW, k, n_jobs)

    def with_all_votes(self) -> "Training":
        return replace(self, mass=self.cases.weight / self.cases.weight.mean())

    def on(self, schema: Schema, asked: Encoded, offered: Encoded) -> "Training":
        cases = self.cases._replace(columns=offered)
        return replace(self, schema=schema, cases=cases, asked=asked, _bases={}, _matrices=[])

    def without(self, held: np.ndarray) -> "Training":
        """The cases that `held` marks have no vote."""
        return replace(self, mass=self.mass * ~held)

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
        weight = self.cases.weight[cases] * sizes[strata[cases]] / taken[strata[cases]]
        return Queries(cases, weight / weight.mean())

    def values(self, solutions: Solutions) -> np.ndarray:
        """Each case's encoded solution, `(outputs, cases)`."""
        if solutions not in self._values:
            self._values[solutions] = self.cases.mean(solutions.encode(self.y))
        return self._values[solutions]

    def matrix(self, basis: Basis) -> np.ndarray:
        """The last basis without products is kept, and so is the last with them."""
        kept = self._matrices
        if not (kept and kept[0][0].terms is basis.terms):
            plain = Basis(basis.terms)
            kept[:] = [(plain, plain.matrix(self.cases.columns, self.n_jobs))]
        if basis.products and kept[-1][0] is not basis:
            kept[1:] = [(basis, np.hstack([kept[0][1], basis.product_columns(kept[0][1])]))]
        return kept[-1 if basis.products else 0][1]

    def neighbours(self, measures: Sequence[Formula], queries: Queries) -> Neighbours:
        """By the one measure, or by that of each query's fold. Any two cases drop 1 on average."""
        shape = len(queries.cases), min(self.k, len(self.mass))
        found = Neighbours(np.empty(shape, int), np.empty(shape))
        turn = self.fold[queries.cases] % len(measures)
        unit = usual_drop(measures[0], self.asked, self.cases.columns)  # the others' are alike

        def fill(number: int) -> None:
            measure, own = measures[number], np.flatnonzero(turn == number)
            search = Search(measure, self.cases.columns)
            for part in parts_of(len(own), _QUERIES_AT_ONCE):
                cases = queries.cases[own[part]]
                near = find(search, take(self.asked, cases), cases, self.cases.group, self.k)
                found.cases[own[part]], found.drops[own[part]] = near.cases, near.drops / unit

        spread(fill, np.unique(turn).tolist(), self.n_jobs)
        return found

    def first_vote(self, weights: np.ndarray, found: Neighbours, adapt: bool) -> Vote:
        vote = Vote(usual_scale(weights), (0.0, 0.0, 0.0, 0.0), None)
        totals = vote.pulls(found, self.mass).sum(axis=1)
        pull = np.log(totals[totals > NOTHING]).mean() if totals.max() > NOTHING else 0.0
        return replace(vote, usual_pull=float(pull)) if adapt else vote

    def first_reuse(self, solutions: Solutions, vote: Vote, weights: np.ndarray) -> Reuse:
        """Nothing is adapted yet. The basis has the attributes with some weight."""
        basis = Basis()
        if vote.usual_pull is not None:
            used = tuple(np.flatnonzero(weights > 0).tolist())
            if used not in self._bases:
                self._bases[used] = Basis.of(self.schema, self.cases.columns, used)
            truth = self.values(solutions) * (self.mass > 0)
            basis = self._bases[used].most_relevant(self.cases.columns, truth)
        nothing = adaptation.no_adaptation(len(solutions.baseline))
        return Reuse(solutions, vote, basis, nothing.extended(basis, solutions))

    def adapted(self, reuse: Reuse, queries: Queries, found: Neighbours, updates: int) -> Reuse:
        solutions, vote, basis, start = reuse
        shares = by_case(vote.shares(vote.pulls(found, self.mass)), found.cases, len(self.mass))
        differences = Differences(shares, *queries, self.values(solutions), solutions, self.n_jobs)
        fitted, vote = adaptation.fit(differences, basis, self.matrix(basis), vote, start, updates)
        return Reuse(solutions, vote, basis, fitted)

    def adapted_afresh(
        self,
        scales: Sequence[Solutions],
        vote: Vote,
        weights: np.ndarray,
        queries: Queries,
        found: Neighbours,
        updates: tuple[int, int],
    ) -> Reuse:
        """Adapt on the best of the `scales`, and then with interactions, with `updates` of each."""
        firsts = [self.first_reuse(solutions, vote, weights) for solutions in scales]
        rivals = [self.adapted(first, queries, found, updates[0]) for first in firsts]
        if len(rivals) > 1:
            rivals.sort(key=lambda reuse: self._error(reuse, queries, found))
        solutions, vote, basis, fitted = rivals[0]
        if not basis.terms:
            return rivals[0]
        basis = basis.with_interactions(self.matrix(basis), fitted.coefficients[:-1], weights)
        extended = Reuse(solutions, vote, basis, fitted.extended(basis, solutions))
        return self.adapted(extended, queries, found, updates[1])

    def calibrated(
        self, reuse: Reuse, weights: np.ndarray, queries: Queries, found: Neighbours
    ) -> Reuse:
        """With the vote that suits these neighbours."""
        some, ballots = slice(_MOST_CALIBRATING), self.ballots(reuse, queries)
        ballots = ballots._replace(own=ballots.own[:, some])
        poll = self.poll(reuse, ballots, queries.only(some), found.cases[some], by_fold=False)
        vote = calibrated(reuse.vote, poll, found.drops[some], usual_scale(weights))
        return reuse._replace(vote=vote)

    def ballots(self, reuse: Reuse, queries: Queries) -> Ballots:
        coefficients, optimism = reuse.adaptation.coefficients, reuse.adaptation.optimism
        effects = self.matrix(reuse.basis) @ coefficients[:-1].astype(np.float32)
        table = np.column_stack([self.values(reuse.solutions).T, effects, np.ones(len(effects))])
        own = (effects[queries.cases] + coefficients[-1]).T - optimism
        return Ballots(np.ascontiguousarray(table), own)

    def poll(
        self, reuse: Reuse, ballots: Ballots, queries: Queries, cases: np.ndarray, by_fold: bool
    ) -> Poll:
        """`by_fold`, each lane does without one fold, both as queries and as their neighbours."""
        solutions, usual_pull = reuse.solutions, reuse.vote.usual_pull
        taught = (self.fold[:, None] != np.arange(NARROW)) | (not by_fold)
        mass = np.where(cases >= 0, self.mass[cases], 0).astype(np.float32)
        used, places = np.unique(cases, return_inverse=True)
        reals = (
            mass.reshape(-1, 1) * taught[cases.ravel()],
            ballots.table[used, :-1],
            (solutions.baseline + ballots.own).T,
            self.values(solutions)[:, queries.cases].T,
            queries.weight[:, None] * taught[queries.cases],
            solutions.prior if isinstance(solutions, Classes) else (),
            () if isinstance(solutions, Classes) else (reuse.adaptation.noise, *solutions.shape),
        )
        arrays: list[np.ndarray] = [
            places,
            *(np.array(real, np.float32, order="C") for real in reals),
        ]
        freeze(*arrays)
        return Poll._make([*arrays, np.nan if usual_pull is None else usual_pull])

    def pooled(self, vote: Vote, found: Neighbours, table: np.ndarray) -> np.ndarray:
        """Σ pull × the rows of a ballots' `table`, as `(columns, queries)`."""
        return (by_case(vote.pulls(found, self.mass), found.cases, len(table)) @ table).T.copy()

    def scores(self, reuse: Reuse, queries: Queries, found: Neighbours) -> np.ndarray:
        """The queries' leave-one-out scores."""
        vote, (table, own) = reuse.vote, self.ballots(reuse, queries)
        return vote.pooled_scores(reuse.solutions, self.pooled(vote, found, table), own)

    def _error(self, reuse: Reuse, queries: Queries, found: Neighbours) -> float:
        """In the user's units, so that scales can be compared."""
        place, rows, weight = self.rows_of(queries)
        scores, y = self.scores(reuse, queries, found)[:, place], self.y[rows]
        scores = scores + reuse.solutions.offset(scores, y, weight)
        return reuse.solutions.mean_loss(scores, y, weight)

    def rows_of(self, queries: Queries) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row of the queries: its query's place among them, the row, and its weight."""
        place, rows = self.cases.rows_of(queries.cases)
        sampled = queries.weight / self.cases.weight[queries.cases]
        return place, rows, self.cases.row_weight[rows] * sampled[place]


def usual_scale(weights: np.ndarray) -> float:
    return float(_USUAL_DISTANCE / np.linalg.norm(weights))
