"""Cross-validation of the adaptation: what it chooses, and the error that it estimates."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import norm

from simlearn.labels.solutions import Classes, Numbers, Solutions
from simlearn.labels.trend import Covariance, Trend, coordinates, kriged, scales_of
from simlearn.labels.vote import NOTHING, Calibration
from simlearn.labels.voting import Voting

_UPDATES = (2, 4)  # of the adaptation
_ENOUGH = 700  # queries
_INDEPENDENCE = 0.5  # two neighbours predict each other, so one stroke of luck counts twice

_COVARIANCES = [
    Covariance(1, 0.001),
    Covariance(1, 0.01),
    Covariance(3, 0.01),
    Covariance(3, 0.1),
    Covariance(3, 1),
]
_ADAPTATIONS, _SHARES = (1.0, 0.75, 0.5), (0.3, 0.5, 0.7)
_PRICE_OF_A_TREND = 1.0  # nats

_BOOSTS = np.arange(8.0)  # logarithms
_CONFIDENCES = np.append(np.arange(0, 1.3, 0.05), np.arange(1.3, 3, 0.15))
_CHANCE_OF_FLATTERY = 0.3
_ODDS_OF_NOISE = 4  # and one more for each attribute, as each may fit even held-out rows by luck
_LEAST_CONFIDENCE = 0.01  # so that the neighbours still decide between classes that are level
_PRIORS_DRAWN = 32


class _Fold(NamedTuple):
    """Its rows, with sums of pull × (solutions, g, 1) as `(columns, rows)`."""

    voting: Voting  # of its queries, as fitted without them
    places: np.ndarray  # of each row's case among the queries
    rows: np.ndarray
    weight: np.ndarray
    others: np.ndarray  # over a row's neighbours
    equals: np.ndarray  # over the other rows of its own case


class HeldOutRows:
    """Rows of some folds, each predicted as by a model that was fitted without its fold.

    The `k` nearest of the voting's neighbours vote, and all of them give the trend.
    """

    def __init__(self, voting: Voting, k: int) -> None:
        training, cases = voting.training, voting.training.cases
        self._voting = voting
        self._solutions = voting.reuse.solutions
        self._left_out, separate = cases.observations(
            training.y, self._solutions.encode(training.y)
        )
        # The weight that a row's case has left without it.
        self._rest = np.maximum(cases.weight[cases.of_row] - self._left_out, 0)
        self._rest *= cases.group is None
        fold = training.fold[voting.queries.cases]
        numbers = np.unique(fold)
        enough = np.searchsorted(np.cumsum(np.bincount(fold)[numbers]), _ENOUGH) + 1
        self._folds = [self._fold(_fitted_without(voting, one, k), k) for one in numbers[:enough]]
        self._rows = rows = np.concatenate([fold.rows for fold in self._folds])
        self._weight = np.concatenate([fold.weight for fold in self._folds])
        self._y = training.y[rows]
        self._truth = self._solutions.encode(self._y)
        self._separate = separate[cases.of_row[rows]]
        self._count = (cases.row_weight / self._left_out)[rows]
        share = cases.row_weight[rows] / cases.weight[cases.of_row[rows]]
        self._observations = np.where(self._separate, self._count, share).sum()
        self._trends = np.zeros(len(rows))
        self.trend: Trend | None = None
        if isinstance(self._solutions, Numbers) and voting.reuse.basis.terms:
            self._choose_trend()

    def _fold(self, voting: Voting, k: int) -> _Fold:
        training, cases = voting.training, voting.training.cases
        places, rows, weight = training.rows_of(voting.queries)
        rest = self._rest[rows]
        means = voting.table[cases.of_row[rows]].T
        truth = self._solutions.encode(training.y[rows])
        equals = means * rest
        equals[: len(truth)] += (means[: len(truth)] - truth) * self._left_out[rows] * (rest > 0)
        others = voting.sums(k)[:, places]
        return _Fold(voting, places, rows, weight, others, equals / cases.weight.mean())

    def _scores(self, boost: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The scores where equal rows have this `boost`, and those rows' part of the pull."""
        ends = np.cumsum([len(fold.rows) for fold in self._folds])
        boosts = np.split(np.broadcast_to(boost, len(self._y)), ends[:-1])
        scores, parts = [], []
        for fold, own_boost in zip(self._folds, boosts, strict=True):
            sums = fold.others + own_boost * fold.equals
            scores.append(fold.voting.scores(sums, fold.places))
            parts.append(own_boost * fold.equals[-1] / (sums[-1] + NOTHING))
        equal = np.concatenate(parts)
        return np.hstack(scores) + (1 - equal) * self._trends, equal

    def _nats(self, scores: np.ndarray) -> float:
        """On the solutions' own scale, where wild values do not drown the rest."""
        losses = self._solutions.log_losses(scores, self._truth, self._weight)
        return _INDEPENDENCE * self._observations * np.average(losses, weights=self._weight)

    def _choose_trend(self) -> None:
        training = self._voting.training
        basis = training.basis(self._voting.weights, self._solutions)
        matrix = training.matrix(basis)
        scales = scales_of(basis, matrix, _by_column(self._voting))
        interpolated, own = [], []
        for voting, places, *_ in self._folds:
            points = coordinates(basis, scales_of(basis, matrix, _by_column(voting)), matrix)
            queries = points[voting.queries.cases]
            values = voting.table[:, :-1]
            found = kriged(queries, points, voting.found.cases, training.mass, values, _COVARIANCES)
            interpolated.append(found[..., places])
            own.append(voting.own[0, places])
        applies = basis.is_complete(training.asked)[training.cases.of_row[self._rows]]
        alone, _ = self._scores(0)
        scores, equal = self._scores(self._separate)
        least = self._nats(scores) - _PRICE_OF_A_TREND
        effects = np.concatenate(own)
        by_covariance = zip(_COVARIANCES, np.concatenate(interpolated, axis=-1), strict=True)
        for (covariance, values), adaptation, share in product(
            by_covariance, _ADAPTATIONS, _SHARES
        ):
            trend = Trend(scales, covariance, adaptation, share)
            corrections = applies * trend.correction(alone[0], values, effects)
            if (nats := self._nats(scores + (1 - equal) * corrections)) < least:
                least = nats
                self.trend = trend
                self._trends = corrections

    def calibration(self) -> Calibration:
        """Copies teach how far to trust a copy, and nothing else."""
        calibration = self._with_confidence(Calibration())
        count = self._count * (self._rest[self._rows] > 0)
        if not count.any():
            return calibration
        energies = _BOOSTS**2 / 8  # the prior's
        for place, boost in enumerate(np.exp(_BOOSTS)):
            scores = replace(calibration, boost=boost).applied(
                self._solutions, *self._scores(boost)
            )
            loss = self._solutions.mean_loss(scores, self._y, count)
            energies[place] += count.sum() * self._solutions.nats(loss)
        return self._with_confidence(Calibration(float(np.exp(_BOOSTS[energies.argmin()]))))

    def _with_confidence(self, calibration: Calibration) -> Calibration:
        """Its posterior mean, under a prior that expects pure noise too."""
        if not self._voting.reuse.vote.adapts:
            return calibration
        solutions = self._solutions
        scores, equal = self._scores(calibration.boost * self._separate)

        def applied(confidence: float) -> np.ndarray:
            return replace(calibration, confidence=confidence).applied(solutions, scores, equal)

        nats = np.array([self._nats(applied(confidence)) for confidence in _CONFIDENCES])
        widths = np.gradient(_CONFIDENCES)
        usual = norm.pdf(_CONFIDENCES, 1, solutions.spread_of_confidence) * widths
        prior = (1 - _CHANCE_OF_FLATTERY) * usual + NOTHING
        prior += _CHANCE_OF_FLATTERY * widths * (_CONFIDENCES < 1)
        prior[0] += _ODDS_OF_NOISE + len(self._voting.training.schema)
        confidence = max(float(softmax(np.log(prior) - nats) @ _CONFIDENCES), _LEAST_CONFIDENCE)
        offset = solutions.offset(applied(confidence), self._y, self._weight)
        return replace(calibration, confidence=confidence, offset=offset)

    def variance(self, calibration: Calibration) -> float:
        """Of the log odds between a row's two likeliest classes; 0 for numbers."""
        ranked = np.sort(calibration.applied(self._solutions, *self._scores(0)), axis=0)[-2:]
        return float(np.mean((ranked[-1] - ranked[0]) ** 2)) * self._voting.reuse.vote.adapts

    def errors(self, solutions: Solutions, calibration: Calibration) -> tuple[float, float]:
        """The error rate or mean absolute error, and the loss that is minimised."""
        scores = calibration.applied(solutions, *self._scores(calibration.boost * self._separate))
        errors = solutions.errors(scores, self._y)
        if isinstance(solutions, Classes) and calibration.confidence < 1:
            # The classes' shares now decide, and each row has had a part in them. It is taken out
            # of shares that are drawn afresh, or else every row would lose a near tie.
            counts = self._observations * np.array(solutions.prior)[:, None] + 1
            draws = np.random.default_rng(0).standard_normal((_PRIORS_DRAWN, *counts.shape))
            shifts = (draw / np.sqrt(counts) - self._truth / counts for draw in draws)
            shifted = (scores + (1 - calibration.confidence) * shift for shift in shifts)
            errors = np.mean([solutions.errors(one, self._y) for one in shifted], axis=0)
        error = float(np.average(errors, weights=self._weight))
        return error, solutions.mean_loss(scores, self._y, self._weight)


def _fitted_without(voting: Voting, fold: int, k: int) -> Voting:
    """For the queries of one fold, with an adaptation that has learned from the others."""
    training = voting.training
    held = training.fold[voting.queries.cases] == fold
    measures = [voting.measures[fold % len(voting.measures)]]
    others = voting.only(held if held.all() else ~held, k)  # one case has no neighbours anyway
    others = replace(others, training=training.without(training.fold == fold), measures=measures)
    reuse = others.adapted_afresh(_UPDATES).reuse.for_new_queries()
    return replace(voting.only(held), measures=measures, reuse=reuse)


def _by_column(voting: Voting) -> np.ndarray:
    """For each attribute, the weight of all those that read its column."""
    columns = pd.factorize(pd.Index([a.column for a in voting.training.schema.attributes]))[0]
    return np.bincount(columns, voting.weights)[columns]
