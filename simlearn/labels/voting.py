"""The queries' neighbours and the reuse of their solutions, which both follow the measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.placing import cut, place
from simlearn.labels.cases import take
from simlearn.labels.likelihood import Shard
from simlearn.labels.neighbours import Neighbours, drops_of, usual_drop
from simlearn.labels.solutions import Solutions
from simlearn.labels.training import Ballots, Queries, Reuse, Training
from simlearn.structure.formula import Formula

_FIRST_UPDATES, _UPDATES = (2, 2), 2  # of the adaptation, when the neighbours have changed
_STRANGERS = 60


@dataclass(frozen=True, eq=False)
class Electorate:
    """The cases before there is a measure. `frame` has a row for each."""

    training: Training
    frame: pd.DataFrame
    queries: Queries
    scales: Sequence[Solutions]  # those that the solutions may be taken on
    adapt: bool

    def under(self, measures: Sequence[Formula]) -> "Voting":
        """With one measure, or with one for each fold that has not learned from it."""
        training, schema, queries = self.training, measures[0].schema, self.queries
        if schema is not training.schema:
            asked = schema.encode_queries(self.frame, self.frame.columns)
            has_merits = any(attribute.form == "merit" for attribute in schema.attributes)
            offered = schema.encode_cases(self.frame) if has_merits else asked[: len(schema)]
            training = training.on(schema, asked, offered)
        found, weights = training.neighbours(measures, queries), mean_weights(measures)
        vote = training.first_vote(weights, found, self.adapt)
        scales = self.scales if self.adapt else self.scales[:1]
        reuse = training.adapted_afresh(scales, vote, weights, queries, found, _FIRST_UPDATES)
        reuse = training.calibrated(reuse, weights, queries, found)
        return Voting(training, measures, queries, found, reuse)


@dataclass(frozen=True, eq=False)
class Voting:
    """Each query's neighbours under the `measures`, with a vote and an adaptation to suit them."""

    training: Training
    measures: Sequence[Formula]
    queries: Queries
    found: Neighbours
    reuse: Reuse

    @cached_property
    def ballots(self) -> Ballots:
        return self.training.ballots(self.reuse, self.queries)

    @cached_property
    def losses(self) -> np.ndarray:
        """In nats, and weighted, for each query. They are 0 for perfect predictions."""
        training, (solutions, vote, *_) = self.training, self.reuse
        sums = training.pooled(vote, self.found, self.ballots.table)
        scores = vote.pooled_scores(solutions, sums, self.ballots.own)
        truth = training.values(solutions)[:, self.queries.cases]
        return self.queries.weight * solutions.surprise(scores, truth, self.queries.weight)

    def relevance(self) -> np.ndarray:
        """Each attribute's part in retrieval and in the adaptation, which may spare it weight."""
        basis, weights = self.reuse.basis, mean_weights(self.measures)
        matrix, effects = self.training.matrix(basis), np.zeros(len(weights))
        for a in np.unique(basis.owner):
            own = np.flatnonzero(basis.owner == a)
            effects[a] = np.linalg.norm(matrix[:, own] @ self.reuse.adaptation.coefficients[own])
        return np.maximum(weights - np.median(weights), 0.01 * weights) + effects / (
            effects.sum() or 1
        )

    def under(self, measures: Sequence[Formula]) -> Self:
        """Under other measures of the same schema."""
        training, queries, weights = self.training, self.queries, mean_weights(measures)
        found = training.neighbours(measures, queries)
        reuse = training.calibrated(self.reuse, weights, queries, found)
        reuse = training.adapted(reuse, queries, found, _UPDATES)
        return replace(self, measures=measures, found=found, reuse=reuse)

    def asking(self, queries: Queries) -> Self:
        """For other queries, with a vote for every case. The adaptation stays as it is."""
        training = self.training.with_all_votes()
        found = training.neighbours(self.measures, queries)
        reuse = self.reuse.for_strangers()
        return replace(self, training=training, queries=queries, found=found, reuse=reuse)

    def sample(self, rows: np.ndarray, k: int) -> Self:
        """Some of the queries, with their nearest neighbours."""
        adaptation = self.reuse.adaptation
        optimism = np.broadcast_to(adaptation.optimism, self.ballots.own.shape)[:, rows]
        return replace(
            self,
            queries=self.queries.only(rows),
            found=self.found.only(rows).nearest(k),
            reuse=self.reuse._replace(adaptation=adaptation._replace(optimism=optimism)),
        )

    def without_neighbours(self) -> Self:
        """The average case, with its corrections, takes every share."""
        nobody = Neighbours(np.full((len(self.queries.cases), 1), -1), self.found.drops[:, :1])
        reuse = self.training.adapted(self.reuse, self.queries, nobody, 2 * _UPDATES)
        return replace(self, found=nobody, reuse=reuse)

    def among_strangers(self, rng: np.random.Generator) -> Self:
        """A plain vote of arbitrary cases, which owes nothing to any attribute that is dropped."""
        training, queries, measure = self.training, self.queries, self.measures[0]
        n, own = len(training.mass), queries.cases[:, None]
        steps = 1 + rng.permutation(max(n - 1, 1))[:_STRANGERS]
        cases = (own + steps) % n
        asked = take(training.asked, own.repeat(len(steps)))
        similarity = measure.pair_similarities(asked, take(training.cases.columns, cases.ravel()))
        drops = drops_of(similarity[:, None], measure, asked).reshape(cases.shape)
        drops /= usual_drop(measure, training.asked, training.cases.columns)
        group = np.arange(n) if training.cases.group is None else training.cases.group
        found = Neighbours(np.where(group[cases] == group[own], -1, cases), drops)
        weights = mean_weights(self.measures)
        vote = training.first_vote(weights, found, adapt=False)
        reuse = training.adapted_afresh(
            [self.reuse.solutions], vote, weights, queries, found, _FIRST_UPDATES
        )
        return replace(self, found=found, reuse=training.calibrated(reuse, weights, queries, found))

    def shards(
        self, schema: Schema, asked: Encoded, offered: Encoded, by_fold: bool
    ) -> Iterator[Shard]:
        """The neighbours, placed on a genome."""
        (n, k), vote = self.found.cases.shape, self.reuse.vote
        for rows in cut(k * np.arange(n + 1), schema):
            queries, found = self.queries.only(rows), self.found.only(rows)
            starts = k * np.arange(len(queries.cases) + 1)
            ballots = self.ballots._replace(own=self.ballots.own[:, rows])
            yield Shard(
                placed=place(schema, asked, offered, queries.cases, found.cases.ravel(), starts),
                weight=queries.weight,
                poll=self.training.poll(self.reuse, ballots, queries, found.cases, by_fold),
                dials=np.array(vote.dials, np.float32)[:, None],
                mean_distance=vote.scale * found.drops.mean(),
            )


def mean_weights(measures: Sequence[Formula]) -> np.ndarray:
    return np.mean([measure.genes[: len(measure.schema)] for measure in measures], axis=0)
