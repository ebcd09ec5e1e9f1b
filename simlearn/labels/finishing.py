"""The last choices, made by leave-one-out once the measure is settled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.labels.adaptation import share_matrix
from simlearn.labels.solutions import Numbers, Solutions
from simlearn.labels.training import Queries, Standing, Training
from simlearn.labels.vote import NOTHING, Neighbours

_COUNTS = (3, 5, 10, 15, 20)
_GAIN_OF_LEVELS, _MOST_LEVELS = 0.01, 200
_BOOSTS = np.arange(8.0)  # logarithms


class Finish(NamedTuple):
    standing: Standing
    k: int
    boost: float = 1.0  # how much harder a case pulls that equals the query in every attribute
    error: float | None = None  # a fit that was cut short has none


def finish(
    training: Training, standing: Standing, genes: np.ndarray, queries: Queries, k: int | None
) -> Finish:
    """Adapt to the final neighbours, and choose their number if `k` is None."""
    found = training.neighbours(genes, queries).nearest(k or training.k)
    standing = training.adapted(training.with_interactions(standing, genes), queries, found)
    k = k or _fewest_neighbours(training, standing, queries, found)
    rows, solutions = (
        _RowsLeftOut(training, standing, queries, found.nearest(k)),
        standing.solutions,
    )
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
    training: Training, standing: Standing, queries: Queries, found: Neighbours
) -> int:
    """The fewest neighbours that predict as well as any number of them."""
    counts = [k for k in _COUNTS if k < found.cases.shape[1]] + [found.cases.shape[1]]
    truth = training.values(standing.solutions)[:, queries.cases]
    noise, losses = float(standing.adaptation.noise), []
    for k in counts:
        scores = training.scores(standing, queries, found.nearest(k))
        losses.append(standing.solutions.loss(scores, truth, noise)[0] @ queries.weight)
    return counts[int(np.argmax(np.array(losses) <= 1.001 * min(losses)))]


class _RowsLeftOut:
    """Each of the queries' rows, predicted by its neighbours and by its exact copies."""

    def __init__(
        self, training: Training, standing: Standing, queries: Queries, found: Neighbours
    ) -> None:
        cases, self.standing = training.cases, standing
        place, rows = cases.rows_of(queries.cases)
        weight, twin = cases.row_weight[rows], queries.cases[place]
        one = np.ones(len(rows)) if (cases.row_weight % 1 == 0).all() else weight
        rest = np.maximum(cases.weight[twin] - one, 0) * (cases.group is None)
        self.y, self.truth = training.y[rows], standing.solutions.encode(training.y[rows])
        self.weight = weight * (queries.weight / training.mass[queries.cases])[place]
        self.copies = weight / one * (rest > 0)
        values, (effects, own) = (
            training.values(standing.solutions),
            training.effects(standing, queries),
        )
        pulls = standing.vote.pulls(found, training.mass)
        # Sums of pull × (solutions, effects, 1), for the neighbours and for the copies.
        table = np.vstack([values, effects, np.ones(len(training.mass))])
        self.others = (share_matrix(pulls, found.cases, len(training.mass)) @ table.T).T[:, place]
        self.own, self.twins = own[:, place], table[:, twin] * rest
        self.twins[: len(values)] += (values[:, twin] - self.truth) * one * (rest > 0)
        self.twins /= cases.weight.mean()
        # `own` forgets a whole case, but a row's copies would still have taught the adaptation.
        self.taught = standing.adaptation.optimism[:, place] * rest / cases.weight[twin]

    def _scores(self, boost: float) -> np.ndarray:
        (solutions, vote), sums = self.standing[:2], self.others + boost * self.twins
        total = sums[-1] + NOTHING
        votes, effects = np.vsplit(sums[:-1] * (vote.retrieved_share(total) / total), 2)
        return vote.scores(solutions, votes, self.own - effects)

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
