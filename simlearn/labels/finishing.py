"""The last choices, made on rows that neither the measure nor the adaptation has learned from."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from simlearn.base.lanes import NARROW
from simlearn.labels.neighbours import Neighbours
from simlearn.labels.solutions import Classes, Numbers, Solutions
from simlearn.labels.training import Queries, Reuse, Training
from simlearn.labels.vote import NOTHING, Sureness
from simlearn.labels.voting import Voting

_COUNTS = (3, 5, 10, 15, 20)
_MOST_QUERIES, _MOST_COMPARISONS = 20_000, 2e10
_COST_OF_PARTS = 200  # comparing two sets, texts or vectors, as against two numbers
_GAIN_OF_LEVELS, _MOST_LEVELS = 0.01, 200
_BOOSTS = np.arange(8.0)  # logarithms
_UPDATES, _UPDATES_IN_A_FOLD = (3, 5), (2, 4)  # of the adaptation
_ENOUGH_HELD_OUT = 700  # queries
_CONFIDENCES = np.append(np.arange(0, 1.3, 0.05), np.arange(1.3, 3, 0.15))
_CHANCE_OF_FLATTERY = 0.3
_ODDS_OF_NOISE = 4  # and one more for each attribute, as each may fit even held-out rows by luck
_INDEPENDENCE = 0.5  # two neighbours predict each other, so one stroke of luck counts twice
_PRIORS_DRAWN = 32
_LEAST_CONFIDENCE = 0.01  # so that the neighbours still decide between classes that are level


class Finish(NamedTuple):
    reuse: Reuse
    k: int
    sureness: Sureness = Sureness()
    error: float | None = None  # a fit that was cut short has none
    loss: float | None = None
    variance: float = 0.0


def finish(voting: Voting, k: int | None) -> Finish:
    """Choose the number of neighbours if `k` is None, how sure to be, and any rounding."""
    k = k or _fewest_neighbours(voting)
    voting = _with_more_queries(voting)
    training, queries, found = voting.training, voting.queries, voting.found.nearest(k)
    solutions, vote = voting.reuse.solutions, voting.reuse.vote
    weights = [measure.genes[: len(measure.schema)] for measure in voting.measures]
    rows = _HeldOutRows(training, voting.reuse, weights, queries, found)
    reuse = training.adapted_afresh(
        [solutions], vote, np.mean(weights, axis=0), queries, found, _UPDATES
    )
    sureness = rows.sureness()
    error, loss = rows.errors(solutions, sureness)
    levels = np.unique(training.y)
    # The absolute error is least at a median, and that of grades or counts is one of them.
    few_levels = len(levels) <= min(_MOST_LEVELS, len(training.mass) / 10)
    if isinstance(solutions, Numbers) and not solutions.squared and rows.adapts and few_levels:
        rounding = replace(solutions, levels=tuple(levels.tolist()))
        if (rounded := rows.errors(rounding, sureness))[0] < (1 - _GAIN_OF_LEVELS) * error:
            reuse, (error, loss) = reuse._replace(solutions=rounding), rounded
    return Finish(reuse, k, sureness, error, loss, rows.variance(sureness))


def _with_more_queries(voting: Voting) -> Voting:
    """The adaptation can afford more of them than the measure could."""
    training = voting.training
    costs = [1 if column.store is None else _COST_OF_PARTS for column in training.cases.columns]
    room = min(_MOST_COMPARISONS / (len(training.mass) * sum(costs)), _MOST_QUERIES)
    queries = training.queries(int(max(room, len(voting.queries.cases))), voting.reuse.solutions)
    return voting.asking(queries) if len(queries.cases) > len(voting.queries.cases) else voting


def _fewest_neighbours(voting: Voting) -> int:
    """The fewest neighbours that predict as well as any number of them."""
    training, reuse, queries, found = voting.training, voting.reuse, voting.queries, voting.found
    counts = [k for k in _COUNTS if k < found.cases.shape[1]] + [found.cases.shape[1]]
    ballots, sums, losses = voting.ballots, np.zeros(()), []
    truth = training.values(reuse.solutions)[:, queries.cases]
    for fewer, k in pairwise([0, *counts]):
        further = Neighbours(found.cases[:, fewer:k], found.drops[:, fewer:k])
        sums = sums + training.pooled(reuse.vote, further, ballots.table)
        scores = reuse.vote.pooled_scores(reuse.solutions, sums, ballots.own)
        loss = reuse.solutions.loss(scores, truth, float(reuse.adaptation.noise))[0]
        losses.append(loss @ queries.weight)
    return counts[int(np.argmax(np.array(losses) <= 1.001 * min(losses)))]


class _Fold(NamedTuple):
    """Sums of pull × (solutions, g, 1) over a row's neighbours, and over the rows equal to it."""

    reuse: Reuse
    own: np.ndarray
    others: np.ndarray
    twins: np.ndarray


class _HeldOutRows:
    """Rows of some folds, each predicted as by a model that was fitted without its fold."""

    def __init__(
        self,
        training: Training,
        reuse: Reuse,
        weights: list[np.ndarray],
        queries: Queries,
        found: Neighbours,
    ) -> None:
        cases, self.solutions = training.cases, reuse.solutions
        self._odds_of_noise = _ODDS_OF_NOISE + len(training.schema)
        self.adapts = reuse.vote.usual_pull is not None
        left_out, separate = cases.observations(training.y, self.solutions.encode(training.y))
        rest = np.maximum(cases.weight[cases.of_row] - left_out, 0) * (cases.group is None)
        self._folds, chosen = [], []
        for number in range(NARROW):
            held = training.fold[queries.cases] == number
            if not held.any():
                continue
            taught = ~held if not held.all() else held  # a single case has no neighbours anyway
            without = training.without(training.fold == number).adapted_afresh(
                [self.solutions],
                reuse.vote,
                weights[number % len(weights)],
                queries.only(taught),
                found.only(taught),
                _UPDATES_IN_A_FOLD,
            )
            place, rows, weight = training.rows_of(queries.only(held))
            ballots = training.ballots(without.for_strangers(), queries.only(held))
            truth = self.solutions.encode(training.y[rows])
            mean = ballots.table[cases.of_row[rows]].T
            twins = mean * rest[rows]
            twins[: len(truth)] += (mean[: len(truth)] - truth) * (left_out * (rest > 0))[rows]
            others = training.pooled(without.vote, found.only(held), ballots.table)
            own = ballots.own[:, place]
            self._folds.append(_Fold(without, own, others[:, place], twins / cases.weight.mean()))
            chosen.append((rows, weight))
            if np.count_nonzero(training.fold[queries.cases] <= number) >= _ENOUGH_HELD_OUT:
                break
        rows, self.weight = map(np.concatenate, zip(*chosen, strict=True))
        self.y, case = training.y[rows], cases.of_row[rows]
        self._has_twins = rest[rows] > 0
        self._separate, self._count = separate[case], (cases.row_weight / left_out)[rows]
        share = cases.row_weight[rows] / cases.weight[case]
        self._observations = np.where(self._separate, self._count, share).sum()

    def _scores(self, boost: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The scores where each row's twins have this `boost`, and the twins' part of the pull."""
        sizes = np.cumsum([fold.own.shape[1] for fold in self._folds])
        boosts = np.split(np.broadcast_to(boost, len(self.y)), sizes[:-1])
        scores, parts = [], []
        for (reuse, own, others, twins), of_twins in zip(self._folds, boosts, strict=True):
            sums = others + of_twins * twins
            scores.append(reuse.vote.pooled_scores(self.solutions, sums, own))
            parts.append(of_twins * twins[-1] / (sums[-1] + NOTHING))
        return np.hstack(scores), np.concatenate(parts)

    def sureness(self) -> Sureness:
        """Copies teach how far to trust a copy, and nothing else."""
        sureness = self._confident(Sureness())
        if not self._has_twins.any():
            return sureness
        count, losses = self._count * self._has_twins, []
        for boost in np.exp(_BOOSTS):
            scores = replace(sureness, boost=boost).applied(self.solutions, *self._scores(boost))
            loss = self.solutions.mean_loss(scores, self.y, count)
            losses.append(count.sum() * self.solutions.nats(loss))
        return self._confident(Sureness(float(np.exp(_BOOSTS[np.argmin(losses + _BOOSTS**2 / 8)]))))

    def _confident(self, sureness: Sureness) -> Sureness:
        """With the posterior mean of the confidence, under a prior that expects pure noise too."""
        if not self.adapts:
            return sureness
        solutions, (scores, twins) = self.solutions, self._scores(sureness.boost * self._separate)

        truth, weight = solutions.encode(self.y), self.weight

        def applied(confidence: float) -> np.ndarray:
            return replace(sureness, confidence=confidence).applied(solutions, scores, twins)

        # On the solutions' own scale, where wild values do not drown the rest.
        surprises = [solutions.surprise(applied(one), truth, weight) for one in _CONFIDENCES]
        nats = np.average(surprises, axis=1, weights=weight)
        widths = np.gradient(_CONFIDENCES)
        usual = norm.pdf(_CONFIDENCES, 1, solutions.doubt_of_confidence) * widths
        prior = (1 - _CHANCE_OF_FLATTERY) * usual + 1e-300
        prior += _CHANCE_OF_FLATTERY * widths * (_CONFIDENCES < 1)
        prior[0] += self._odds_of_noise
        posterior = softmax(np.log(prior) - _INDEPENDENCE * self._observations * nats)
        confidence = max(float(posterior @ _CONFIDENCES), _LEAST_CONFIDENCE)
        offset = solutions.offset(applied(confidence), self.y, weight)
        return replace(sureness, confidence=confidence, offset=offset)

    def variance(self, sureness: Sureness) -> float:
        """Of the log odds between a row's two likeliest classes; 0 for numbers."""
        ranked = np.sort(sureness.applied(self.solutions, *self._scores(0)), axis=0)[-2:]
        return float(np.mean((ranked[-1] - ranked[0]) ** 2)) * self.adapts

    def errors(self, solutions: Solutions, sureness: Sureness) -> tuple[float, float]:
        """The error rate or mean absolute error, and the loss that is minimised."""
        scores = sureness.applied(solutions, *self._scores(sureness.boost * self._separate))
        errors = solutions.errors(scores, self.y)
        if isinstance(solutions, Classes) and self.adapts and sureness.confidence < 1:
            # The classes' shares now decide, and each row has had a part in them. It is taken out
            # of shares that are drawn afresh, or else every row would lose a near tie.
            counts = self._observations * np.array(solutions.prior)[:, None] + 1
            draws = np.random.default_rng(0).standard_normal((_PRIORS_DRAWN, *counts.shape))
            shifts = (d / np.sqrt(counts) - solutions.encode(self.y) / counts for d in draws)
            doubt = 1 - sureness.confidence
            errors = np.mean([solutions.errors(scores + doubt * s, self.y) for s in shifts], axis=0)
        error = float(np.average(errors, weights=self.weight))
        return error, solutions.mean_loss(scores, self.y, self.weight)
