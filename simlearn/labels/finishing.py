"""The last choices, made by leave-one-out once the measure is settled."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simlearn.labels.neighbours import Neighbours
from simlearn.labels.solutions import Numbers, Solutions
from simlearn.labels.training import Ballots, Queries, Standing, Training

_COUNTS = (3, 5, 10, 15, 20)
_GAIN_OF_LEVELS, _MOST_LEVELS = 0.01, 200
_BOOSTS = np.arange(8.0)  # logarithms


class Finish(NamedTuple):
    standing: Standing
    k: int
    boost: float = 1.0  # how much harder a case pulls that equals the query in every attribute
    error: float | None = None  # a fit that was cut short has none


def finish(
    training: Training, standing: Standing, queries: Queries, found: Neighbours, k: int | None
) -> Finish:
    """Choose the number of neighbours if `k` is None, the trust in copies, and any rounding."""
    solutions, ballots = standing.solutions, training.ballots(standing, queries)
    k = k or _fewest_neighbours(training, standing, queries, found, ballots)
    rows = _RowsLeftOut(training, standing, queries, found.nearest(k), ballots)
    boost = rows.best_boost()
    error, levels = rows.error(solutions, boost), np.unique(training.y)
    # The absolute error is least at a median, and that of grades or counts is one of them.
    few_levels = len(levels) <= min(_MOST_LEVELS, len(training.mass) / 10)
    if isinstance(solutions, Numbers) and standing.basis.terms and few_levels:
        rounding = replace(solutions, levels=tuple(levels.tolist()))
        if (rounded_error := rows.error(rounding, boost)) < (1 - _GAIN_OF_LEVELS) * error:
            standing, error = standing._replace(solutions=rounding), rounded_error
    return Finish(standing, k, boost, error)


def _fewest_neighbours(
    training: Training, standing: Standing, queries: Queries, found: Neighbours, ballots: Ballots
) -> int:
    """The fewest neighbours that predict as well as any number of them."""
    counts = [k for k in _COUNTS if k < found.cases.shape[1]] + [found.cases.shape[1]]
    sums, losses = np.zeros(()), []
    for fewer, k in pairwise([0, *counts]):
        further = Neighbours(found.cases[:, fewer:k], found.drops[:, fewer:k])
        sums = sums + training.pooled(standing.vote, further, ballots.table)
        scores = standing.vote.pooled_scores(standing.solutions, sums, ballots.own)
        losses.append(training.loss(standing, queries, scores))
    return counts[int(np.argmax(np.array(losses) <= 1.001 * min(losses)))]


class _RowsLeftOut:
    """Each of the queries' rows, predicted by its neighbours and by its exact copies."""

    def __init__(
        self,
        training: Training,
        standing: Standing,
        queries: Queries,
        found: Neighbours,
        ballots: Ballots,
    ) -> None:
        cases, self.standing = training.cases, standing
        place, rows, self.weight = training.rows_of(queries)
        self.y, self.truth = training.y[rows], standing.solutions.encode(training.y[rows])
        # A whole weight is that many copies, of which one is left out. Otherwise the whole row is.
        weight, case = cases.row_weight[rows], queries.cases[place]
        left_out = np.ones(len(rows)) if (cases.row_weight % 1 == 0).all() else weight
        rest = np.maximum(cases.weight[case] - left_out, 0) * (cases.group is None)
        self.copies = weight / left_out * (rest > 0)
        # Sums of pull × (solutions, effects, 1), for the neighbours and for the copies.
        self.others = training.pooled(standing.vote, found, ballots.table)[:, place]
        mean, outputs = ballots.table[case].T, len(self.truth)
        self.twins = mean * rest
        self.twins[:outputs] += (mean[:outputs] - self.truth) * left_out * (rest > 0)
        self.twins /= cases.weight.mean()
        # `own` forgets a whole case, but a row's copies would still have taught the adaptation.
        self.own = ballots.own[:, place]
        self.taught = standing.adaptation.optimism[:, place] * rest / cases.weight[case]

    def _scores(self, boost: float) -> np.ndarray:
        solutions, vote = self.standing[:2]
        return vote.pooled_scores(solutions, self.others + boost * self.twins, self.own)

    def best_boost(self) -> float:
        if not self.copies.any():
            return 1.0
        loss, noise = self.standing.solutions.loss, float(self.standing.adaptation.noise)
        losses = [
            loss(self._scores(b), self.truth, noise)[0] @ self.copies for b in np.exp(_BOOSTS)
        ]
        return float(np.exp(_BOOSTS[np.argmin(losses + _BOOSTS**2 / 8)]))

    def error(self, solutions: Solutions, boost: float) -> float:
        errors = solutions.errors(self._scores(boost) + self.taught, self.y)
        return float(np.average(errors, weights=self.weight))
