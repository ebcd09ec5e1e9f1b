"""The last choices, made by leave-one-out once the measure is settled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.labels.solutions import Numbers
from simlearn.labels.training import Queries, Standing, Training
from simlearn.labels.vote import NOTHING, Neighbours

_COUNTS = (1, 3, 5, 10, 15, 20)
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
    found = found.nearest(k)
    error, solutions = training.error(standing, queries, found), standing.solutions
    # The absolute error is least at a median, and that of grades or counts is one of them.
    levels = np.unique(training.y)
    if isinstance(solutions, Numbers) and standing.basis.terms and len(levels) <= _MOST_LEVELS:
        rounding = standing._replace(solutions=replace(solutions, levels=tuple(levels.tolist())))
        rounded_error = training.error(rounding, queries, found)
        if rounded_error < (1 - _GAIN_OF_LEVELS) * error and len(training.mass) > 10 * len(levels):
            standing, error = rounding, rounded_error
    return Finish(standing, k, _boost(training, standing, queries, found), error)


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


def _boost(training: Training, standing: Standing, queries: Queries, found: Neighbours) -> float:
    """How far a row's exact copies are to be trusted, by leaving one of them out."""
    cases, (solutions, vote, _, adaptation) = training.cases, standing
    place, rows = cases.rows_of(queries.cases)
    weight = cases.row_weight[rows]
    one = np.ones(len(rows)) if (cases.row_weight % 1 == 0).all() else weight
    rest = cases.weight[queries.cases][place] - one
    if cases.group is not None or not (copied := rest > 1e-9 * weight).any():
        return 1.0
    place, rows, weight, one, rest = (x[copied] for x in (place, rows, weight, one, rest))
    values, truth = training.values(solutions), solutions.encode(training.y[rows])
    twin, (effects, own) = queries.cases[place], training.effects(standing, queries)
    twin_values = values[:, twin] + (values[:, twin] - truth) * one / rest
    pulls, others = vote.pulls(found, training.mass)[place], found.cases[place]
    pooled = [np.einsum("oqk,qk->oq", table[:, others], pulls) for table in (values, effects)]
    losses = []
    for boost in _BOOSTS:
        pull = np.exp(boost) * rest / cases.weight.mean()
        total = pulls.sum(axis=1) + pull + NOTHING
        share = vote.retrieved_share(total) / total
        corrections = own[:, place] - share * (pooled[1] + pull * effects[:, twin])
        scores = vote.scores(solutions, share * (pooled[0] + pull * twin_values), corrections)
        losses.append(solutions.loss(scores, truth, float(adaptation.noise))[0] @ (weight / one))
    return float(np.exp(_BOOSTS[np.argmin(losses + _BOOSTS**2 / 8)]))
