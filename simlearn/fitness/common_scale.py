"""The likelihood of matches and ratings, with its gradient, for eight individuals at once.

A pair that has reached one level passes to the next with the chance sigmoid(threshold − distance).
Matches have two levels, so for them this is logistic regression. Each threshold is set to its
likeliest value at every call. So, as in a list, adding a constant to all distances changes nothing,
and an offspring with a new attribute starts where its parent left off.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    NARROW,
    at_most,
    exp,
    full,
    if_less,
    load,
    log,
    multiply_add,
    store,
)
from simlearn.fitness.fitness import Likelihood
from simlearn.fitness.pairs import PairShard
from simlearn.structure.kernels import Scores

_ALL_LANES = 2**NARROW - 1
_MOST_STEPS, _FIRST_REACH, _SETTLED = 30, 8.0, 3e-3
_TINY = 1e-6
_PAIRS_IN_A_SUM = 64  # in single precision


@subroutine
def _weight(shard: PairShard, folds: np.ndarray, pair: int) -> Any:
    return load(folds, shard.fold[np.uint64(pair)], NARROW) * shard.pair_weight[np.uint64(pair)]


@subroutine
def _first_threshold(shard: PairShard, folds: np.ndarray, distances: np.ndarray, level: int) -> Any:
    """Halfway between the mean distances of the pairs that stop at the level and that pass it."""
    stopped, passed = full(0, NARROW), full(0, NARROW)
    n_stopped, n_passed = full(_TINY, NARROW), full(_TINY, NARROW)
    for pair in range(len(distances)):
        weight = _weight(shard, folds, pair)
        distance = load(distances, pair, NARROW)
        if shard.level[pair] == level:
            stopped = multiply_add(weight, distance, stopped)
            n_stopped += weight
        elif shard.level[pair] > level:
            passed = multiply_add(weight, distance, passed)
            n_passed += weight
    return 0.5 * (stopped / n_stopped + passed / n_passed)


@subroutine
def _threshold(shard: PairShard, folds: np.ndarray, distances: np.ndarray, level: int) -> Any:
    """The likeliest, at which as many pairs are expected to pass wrongly as to stop wrongly.

    Newton's method runs on the logarithm of that ratio, which is nearly straight.
    """
    threshold = _first_threshold(shard, folds, distances, level)
    reach, step = full(_FIRST_REACH, NARROW), full(0, NARROW)
    for _ in range(_MOST_STEPS):
        passing, stopping = full(_TINY, NARROW), full(_TINY, NARROW)
        by_passing, by_stopping = full(_TINY, NARROW), full(_TINY, NARROW)
        for pair in range(len(distances)):
            if shard.level[pair] < level:
                continue
            odds = exp(threshold - load(distances, pair, NARROW))
            weight = _weight(shard, folds, pair)
            stops = 1 / (1 + odds)
            if shard.level[pair] == level:
                passing = multiply_add(weight, odds * stops, passing)
                by_passing = multiply_add(weight * stops, odds * stops, by_passing)
            else:
                stopping = multiply_add(weight, stops, stopping)
                by_stopping = multiply_add(weight * stops, odds * stops, by_stopping)
        wanted = log(stopping / passing) / (by_passing / passing + by_stopping / stopping)
        reach = if_less(wanted * step, 0, 0.5 * reach, reach)
        step = if_less(reach, wanted, reach, if_less(wanted, 0 - reach, 0 - reach, wanted))
        threshold += step
        if at_most(step * step, full(_SETTLED**2, NARROW)) == _ALL_LANES:
            break
    return threshold


@kernel(_nrt=False)
def _add_levels(
    shard: PairShard,
    folds: np.ndarray,
    distances: np.ndarray,
    part: np.ndarray,
    total: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for level in range(shard.n_levels - 1):
        threshold = _threshold(shard, folds, distances, level)
        for start in range(0, len(distances), _PAIRS_IN_A_SUM):
            loss = full(0, NARROW)
            for pair in range(start, min(start + _PAIRS_IN_A_SUM, len(distances))):
                if shard.level[pair] < level:
                    continue
                sign = np.float32(1 if shard.level[pair] > level else -1)
                wrong = (load(distances, pair, NARROW) - threshold) * sign
                small = exp(if_less(wrong, 0, wrong, 0 - wrong))
                weight = _weight(shard, folds, pair)
                loss = multiply_add(weight, if_less(wrong, 0, 0, wrong) + log(1 + small), loss)
                slope = if_less(wrong, 0, small, 1) / (1 + small)
                store(slopes, pair, multiply_add(weight * sign, slope, load(slopes, pair, NARROW)))
            store(part, 0, loss)
            for lane in range(NARROW):
                total[lane] += part[0, lane]


@dataclass(frozen=True)
class CommonScaleLikelihood:
    """For shards of pairs. Any others are left to the likelihood of `lists`.

    The error is one minus the average precision, with each level in turn as the least to be found.
    If it is `folded`, each lane holds back the pairs of one fold.
    """

    lists: Likelihood | None = None
    folded: bool = False

    @property
    def n_latents(self) -> int:
        return self.lists.n_latents if self.lists else 0

    def loss(
        self, shard: Any, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.lists and not isinstance(shard, PairShard):
            return self.lists.loss(shard, distances, latents)
        folds = 1 - self.folded * np.eye(NARROW, dtype=np.float32)
        total = np.zeros(NARROW)
        slopes = np.zeros(distances.shape, np.float32)
        _add_levels(shard, folds, distances, np.empty((1, NARROW), np.float32), total, slopes)
        return total, slopes, np.zeros_like(latents)

    def errors(self, shard: Any, scores: Scores, latents: np.ndarray) -> np.ndarray:
        if self.lists and not isinstance(shard, PairShard):
            return self.lists.errors(shard, scores, latents)
        by_pair = [_imprecision(shard, lane) for lane in np.ascontiguousarray(scores.distances.T)]
        return len(shard.weight) * np.add.reduceat(by_pair, shard.placed.starts[:-1], axis=1).T

    def summed_errors(
        self, shard: Any, theta: np.ndarray, latents: np.ndarray
    ) -> np.ndarray | None:
        if self.lists and not isinstance(shard, PairShard):
            return self.lists.summed_errors(shard, theta, latents)
        return None


def _imprecision(shard: PairShard, distances: np.ndarray) -> np.ndarray:
    """Each pair's part of the shard's error."""
    order = np.argsort(distances)
    last_tied = np.searchsorted(distances[order], distances[order], side="right") - 1
    weight = shard.pair_weight[order].astype(float)
    wanted = weight * (shard.level[order] >= np.arange(1, shard.n_levels)[:, None])
    precision = (np.cumsum(wanted, axis=1) / np.cumsum(weight))[:, last_tied]
    shares = wanted / np.maximum(wanted.sum(axis=1, keepdims=True), _TINY)
    errors = np.empty(len(order))
    errors[order] = (shares * (1 - precision)).sum(axis=0) / max(len(wanted), 1)
    return errors
