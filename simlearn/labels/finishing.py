"""The last choices, made on rows that neither the measure nor the adaptation has learned from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.labels.held_out import HeldOutRows
from simlearn.labels.solutions import Numbers
from simlearn.labels.trend import Trend
from simlearn.labels.vote import Calibration
from simlearn.labels.voting import Reuse, Voting

_COUNTS = (3, 5, 10, 15, 20)  # of neighbours
_AS_WELL = 1.002  # times the least loss
_MOST_QUERIES, _MOST_COMPARISONS = 20_000, 2e10
_COST_OF_PARTS = 200  # comparing two sets, texts or vectors, as against two numbers
_GAIN_OF_LEVELS, _MOST_LEVELS = 0.01, 200
_UPDATES = (3, 5)  # of the adaptation


class Finish(NamedTuple):
    reuse: Reuse
    k: int
    calibration: Calibration = Calibration()
    trend: Trend | None = None
    error: float | None = None  # a fit that was cut short has none
    loss: float | None = None
    variance: float = 0.0


def finish(voting: Voting, k: int | None) -> Finish:
    """Choose the number of neighbours if `k` is None, the trend, the confidence and rounding."""
    fewest = k or _fewest_neighbours(voting)
    voting = _with_more_queries(voting).only(slice(None), k)
    rows = HeldOutRows(voting, fewest)
    reuse = voting.only(slice(None), fewest).adapted_afresh(_UPDATES).reuse
    calibration = rows.calibration()
    error, loss = rows.errors(reuse.solutions, calibration)
    if rounding := _rounding(voting):
        rounded_error, rounded_loss = rows.errors(rounding, calibration)
        if rounded_error < (1 - _GAIN_OF_LEVELS) * error:
            reuse = reuse._replace(solutions=rounding)
            error, loss = rounded_error, rounded_loss
    return Finish(reuse, fewest, calibration, rows.trend, error, loss, rows.variance(calibration))


def finish_guarded(voting: Voting, unseeded: Voting, n_genes: int, k: int | None) -> Finish:
    """For measures that began at `n_genes` genes which may have learned from every fold.

    A gene flatters by about one nat (Akaike 1974). A lead over the `unseeded` measures that this
    could explain is not believed: the vote is then fitted to their neighbours, is no surer than
    theirs, and has their errors.
    """
    unseeded = _with_more_queries(unseeded)
    own, plain = finish(voting, k), finish(unseeded, k)
    solutions, vote, *_ = own.reuse
    assert own.loss is not None and plain.loss is not None
    lead = len(voting.training.mass) * (solutions.nats(plain.loss) - solutions.nats(own.loss))
    if not 0 < lead < n_genes:
        return own
    modest = Voting.fitted(
        voting.training,
        voting.measures,
        unseeded.queries,
        unseeded.found,
        [unseeded.reuse.solutions],
        adapt=vote.adapts,
    )
    last = finish(modest, k)
    if last.calibration.confidence > plain.calibration.confidence:
        last = last._replace(calibration=plain.calibration)
    return last._replace(error=plain.error, loss=plain.loss)


def _with_more_queries(voting: Voting) -> Voting:
    """The adaptation can afford more of them than the measure could."""
    training = voting.training
    costs = [1 if column.store is None else _COST_OF_PARTS for column in training.cases.columns]
    room = min(_MOST_COMPARISONS / (len(training.mass) * sum(costs)), _MOST_QUERIES)
    queries = training.queries(int(max(room, len(voting.queries.cases))), voting.reuse.solutions)
    return voting.asking(queries) if len(queries.cases) > len(voting.queries.cases) else voting


def _fewest_neighbours(voting: Voting) -> int:
    """The fewest neighbours that predict as well as any number of them."""
    solutions, _, _, adaptation = voting.reuse
    most = voting.found.cases.shape[1]
    counts = [k for k in _COUNTS if k < most] + [most]
    losses = np.empty((len(counts), len(voting.queries.cases)))
    for place, k in enumerate(counts):
        loss, _ = solutions.loss(voting.scores(voting.sums(k)), voting.truth, adaptation.noise)
        losses[place] = loss * voting.queries.weight
    # Few neighbours may gain by luck, so a standard error counts against them.
    bounds = losses.sum(axis=1) + (losses - losses[-1]).std(axis=1) * np.sqrt(losses.shape[1])
    return counts[np.argmax(bounds <= _AS_WELL * bounds.min())]


def _rounding(voting: Voting) -> Numbers | None:
    """The absolute error is least at a median, and that of grades or counts is one of them."""
    solutions, vote, *_ = voting.reuse
    if not isinstance(solutions, Numbers) or solutions.squared or not vote.adapts:
        return None
    levels = np.unique(voting.training.y)
    are_few = len(levels) <= min(_MOST_LEVELS, len(voting.training.mass) / 10)
    return replace(solutions, levels=tuple(levels.tolist())) if are_few else None
