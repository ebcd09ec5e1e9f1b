"""The queries' neighbours and the reuse of their solutions, which both follow the measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.placing import cut, freeze, place
from simlearn.labels import adaptation
from simlearn.labels.adaptation import Adaptation, Differences, no_adaptation
from simlearn.labels.basis import Basis
from simlearn.labels.kernels import Neighbourhoods
from simlearn.labels.likelihood import Shard, calibrated
from simlearn.labels.neighbours import Neighbours, arbitrary_cases
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.training import Queries, Training
from simlearn.labels.vote import Vote, by_case
from simlearn.structure.formula import Formula

_FIRST_UPDATES, _UPDATES = (2, 2), 2  # of the adaptation, when the neighbours have changed
_USUAL_DISTANCE = 5.0  # between any two cases, times the root of the number of attributes
_MOST_CALIBRATING = 2000


class Reuse(NamedTuple):
    """How retrieved solutions are reused: all that is learned beside the measure."""

    solutions: Solutions
    vote: Vote
    basis: Basis
    adaptation: Adaptation

    def with_optimism(self, optimism: np.ndarray) -> "Reuse":
        return self._replace(adaptation=self.adaptation._replace(optimism=optimism))

    def for_new_queries(self) -> "Reuse":
        """Those that the adaptation has not learned from."""
        return self.with_optimism(np.zeros(1))


@dataclass(frozen=True, eq=False)
class Voting:
    """Each query's neighbours under the `measures`, with a vote and an adaptation to suit them.

    There is one measure, or one for each fold that has not learned from it.
    """

    training: Training
    measures: Sequence[Formula]
    queries: Queries
    found: Neighbours
    reuse: Reuse

    @classmethod
    def fitted(
        cls,
        training: Training,
        measures: Sequence[Formula],
        queries: Queries,
        found: Neighbours,
        scales: Sequence[Solutions],
        *,
        adapt: bool,
    ) -> Self:
        """From the priors' centre, on the best of the `scales` of the solutions."""
        vote = Vote.first(_usual_scale(measures), found, training.mass, adapt=adapt)
        reuse = Reuse(scales[0], vote, Basis(), no_adaptation(Basis(), scales[0]))
        first = cls(training, measures, queries, found, reuse)
        return first.adapted_afresh(_FIRST_UPDATES, scales if adapt else ()).calibrated()

    @property
    def weights(self) -> np.ndarray:
        return _mean_weights(self.measures)

    @cached_property
    def table(self) -> np.ndarray:
        """`(cases, 2 outputs + 1)`: the solutions, g(case), and 1."""
        solutions, _, basis, fitted = self.reuse
        effects = self.training.matrix(basis) @ fitted.coefficients[:-1].astype(np.float32)
        columns = [self.training.values(solutions).T, effects, np.ones(len(effects))]
        return np.ascontiguousarray(np.column_stack(columns))

    @cached_property
    def own(self) -> np.ndarray:
        """g(query) `(outputs, queries)`, as if each query's label had not been seen."""
        fitted = self.reuse.adaptation
        effects = self.table[self.queries.cases, len(self.reuse.solutions.baseline) : -1]
        return (effects + fitted.coefficients[-1]).T - fitted.optimism

    @property
    def truth(self) -> np.ndarray:
        return self.training.values(self.reuse.solutions)[:, self.queries.cases]

    def sums(self, k: int | None = None) -> np.ndarray:
        """Σ pull × the `table`'s rows, over the `k` nearest cases, as `(columns, queries)`."""
        found = self.found.nearest(k)
        pulls = self.reuse.vote.pulls(found, self.training.mass)
        return (by_case(pulls, found.cases, len(self.table)) @ self.table).T.copy()

    def scores(self, sums: np.ndarray, queries: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Leave-one-out scores, from these queries' `sums`."""
        solutions, vote, *_ = self.reuse
        means = sums[:-1] * vote.share_of_a_pull(sums[-1])
        return vote.scores(solutions, means, self.own[:, queries])

    @cached_property
    def losses(self) -> np.ndarray:
        """In nats, and weighted, for each query. They are 0 for perfect predictions."""
        weight = self.queries.weight
        return weight * self.reuse.solutions.log_losses(
            self.scores(self.sums()), self.truth, weight
        )

    def relevance(self) -> np.ndarray:
        """Each attribute's part in retrieval and in the adaptation, which may spare it weight."""
        _, _, basis, fitted = self.reuse
        weights = self.weights
        matrix = self.training.matrix(basis)
        effects = np.zeros(len(weights))
        for a in np.unique(basis.owner):
            own = np.flatnonzero(basis.owner == a)
            effects[a] = np.linalg.norm(matrix[:, own] @ fitted.coefficients[own])
        in_retrieval = np.maximum(weights - np.median(weights), 0.01 * weights)
        return in_retrieval + effects / (effects.sum() or 1)

    def adapted(self, updates: int) -> Self:
        training = self.training
        solutions, vote, basis, start = self.reuse
        shares = vote.shares(vote.pulls(self.found, training.mass))
        differences = Differences(
            shares=by_case(shares, self.found.cases, len(training.mass)),
            queries=self.queries.cases,
            weight=self.queries.weight,
            values=training.values(solutions),
            solutions=solutions,
            n_jobs=training.n_jobs,
        )
        matrix = training.matrix(basis)
        fitted, vote = adaptation.fit(differences, basis, matrix, vote, start, updates)
        return replace(self, reuse=Reuse(solutions, vote, basis, fitted))

    def adapted_afresh(self, updates: tuple[int, int], scales: Sequence[Solutions] = ()) -> Self:
        """Adapt on the best of the `scales`, and then with interactions, with `updates` of each."""
        scales = scales or [self.reuse.solutions]
        rivals = [self._unadapted(solutions).adapted(updates[0]) for solutions in scales]
        best = min(rivals, key=Voting._error) if len(rivals) > 1 else rivals[0]
        solutions, vote, basis, fitted = best.reuse
        if not basis.terms:
            return best
        matrix = self.training.matrix(basis)
        basis = basis.with_interactions(matrix, fitted.coefficients[:-1], self.weights)
        extended = Reuse(solutions, vote, basis, fitted.extended(basis, solutions))
        return replace(self, reuse=extended).adapted(updates[1])

    def _unadapted(self, solutions: Solutions) -> Self:
        vote = self.reuse.vote
        basis = self.training.basis(self.weights, solutions) if vote.adapts else Basis()
        return replace(self, reuse=Reuse(solutions, vote, basis, no_adaptation(basis, solutions)))

    def _error(self) -> float:
        """In the user's units, so that scales can be compared."""
        solutions = self.reuse.solutions
        places, rows, weight = self.training.rows_of(self.queries)
        y = self.training.y[rows]
        scores = self.scores(self.sums())[:, places]
        return solutions.mean_loss(scores + solutions.offset(scores, y, weight), y, weight)

    def calibrated(self) -> Self:
        """With the vote that suits these neighbours."""
        some = slice(_MOST_CALIBRATING)
        batch = self._batch(some, by_fold=False)
        usual = _usual_scale(self.measures)
        vote = calibrated(self.reuse.vote, batch, self.found.drops[some], usual)
        return replace(self, reuse=self.reuse._replace(vote=vote))

    def under(self, measures: Sequence[Formula]) -> Self:
        """Under other measures of the same schema."""
        found = self.training.neighbours(measures, self.queries)
        return replace(self, measures=measures, found=found).calibrated().adapted(_UPDATES)

    def asking(self, queries: Queries) -> Self:
        """For other queries, with a vote for every case. The adaptation stays as it is."""
        training = self.training.with_all_votes()
        is_new = ~np.isin(queries.cases, self.queries.cases)
        cases = np.append(self.queries.cases, queries.cases[is_new])
        found = self.found.joined(training.neighbours(self.measures, queries.only(is_new)))
        found = found.only(pd.Index(cases).get_indexer(pd.Index(queries.cases)))
        reuse = self.reuse.for_new_queries()
        return replace(self, training=training, queries=queries, found=found, reuse=reuse)

    def only(self, rows: np.ndarray | slice, k: int | None = None) -> Self:
        """Some of the queries, with their `k` nearest neighbours."""
        shape = len(self.reuse.solutions.baseline), len(self.queries.cases)
        optimism = np.broadcast_to(self.reuse.adaptation.optimism, shape)[:, rows]
        return replace(
            self,
            queries=self.queries.only(rows),
            found=self.found.only(rows).nearest(k),
            reuse=self.reuse.with_optimism(optimism),
        )

    def without_neighbours(self) -> Self:
        """The average case, with its corrections, takes every share."""
        nobody = Neighbours(np.full((len(self.queries.cases), 1), -1), self.found.drops[:, :1])
        return replace(self, found=nobody).adapted(2 * _UPDATES)

    def among_arbitrary_cases(self, rng: np.random.Generator) -> Self:
        """A plain vote, which owes nothing to any attribute that is dropped."""
        training, measures, queries = self.training, self.measures, self.queries
        found = arbitrary_cases(measures[0], training.asked, training.cases, queries.cases, rng)
        return self.fitted(training, measures, queries, found, [self.reuse.solutions], adapt=False)

    def shards(
        self, schema: Schema, asked: Encoded, offered: Encoded, *, by_fold: bool
    ) -> Iterator[Shard]:
        """The neighbours, placed on a genome."""
        n, k = self.found.cases.shape
        vote = self.reuse.vote
        for rows in cut(k * np.arange(n + 1), schema):
            queries, found = self.queries.only(rows), self.found.only(rows)
            starts = k * np.arange(len(queries.cases) + 1)
            yield Shard(
                placed=place(schema, asked, offered, queries.cases, found.cases.ravel(), starts),
                weight=queries.weight,
                batch=self._batch(rows, by_fold=by_fold),
                latents=np.array(vote.latents, np.float32)[:, None],
                mean_distance=vote.scale * found.drops.mean(),
            )

    def _batch(self, rows: slice, *, by_fold: bool) -> Neighbourhoods:
        """`by_fold`, each lane does without one fold, both as queries and as their neighbours."""
        training, queries, cases = self.training, self.queries.only(rows), self.found.cases[rows]
        solutions, vote, _, fitted = self.reuse

        def in_lanes(some: np.ndarray, amounts: np.ndarray) -> np.ndarray:
            takes_part = (training.fold[some, None] != np.arange(NARROW)) | (not by_fold)
            return _single(amounts.astype(np.float32)[:, None] * takes_part)

        used, places = np.unique(cases, return_inverse=True)
        freeze(places)
        return Neighbourhoods(
            cases=places,
            mass=in_lanes(cases.ravel(), np.where(cases >= 0, training.mass[cases], 0).ravel()),
            table=_single(self.table[used, :-1]),
            own=_single((solutions.baseline + self.own[:, rows]).T),
            truth=_single(training.values(solutions)[:, queries.cases].T),
            counts=in_lanes(queries.cases, queries.weight),
            prior=_single(solutions.prior if isinstance(solutions, Classes) else ()),
            shape=_single(
                () if isinstance(solutions, Classes) else (fitted.noise, *solutions.shape)
            ),
            usual_pull=np.nan if vote.usual_pull is None else vote.usual_pull,
        )


@dataclass(frozen=True, eq=False)
class VotingSetup:
    """The cases before there is a measure. `frame` has a row for each."""

    training: Training
    frame: pd.DataFrame
    queries: Queries
    scales: Sequence[Solutions]  # those that the solutions may be taken on
    adapt: bool

    def under(self, measures: Sequence[Formula]) -> Voting:
        training, schema = self.training, measures[0].schema
        if schema is not training.schema:
            asked = schema.encode_queries(self.frame, self.frame.columns)
            has_merits = any(attribute.form == "merit" for attribute in schema.attributes)
            offered = schema.encode_cases(self.frame) if has_merits else asked[: len(schema)]
            training = training.on(schema, asked, offered)
        found = training.neighbours(measures, self.queries)
        return Voting.fitted(training, measures, self.queries, found, self.scales, adapt=self.adapt)


def _mean_weights(measures: Sequence[Formula]) -> np.ndarray:
    return np.mean([measure.genes[: len(measure.schema)] for measure in measures], axis=0)


def _usual_scale(measures: Sequence[Formula]) -> float:
    return float(_USUAL_DISTANCE / np.linalg.norm(_mean_weights(measures)))


def _single(values: ArrayLike) -> np.ndarray:
    """As the kernels take them."""
    array = np.array(values, np.float32, order="C")
    freeze(array)
    return array
