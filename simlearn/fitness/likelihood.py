"""The compiled likelihood of a teacher's lists, with its gradient, for eight individuals at once.

A sum of exponentials is held as `mass × exp(top)`, where `top` is the greatest exponent. Nothing
overflows, and each exponential depends only on a running maximum, so the processor overlaps them.
"""

from typing import Any

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    NARROW,
    exp,
    full,
    if_less,
    load,
    log,
    multiply_add,
    store,
)
from simlearn.fitness import care
from simlearn.fitness.care import Tally
from simlearn.fitness.lists import Shard

_FACTORS_IN_A_LOGARITHM = 8  # a mass is at most the length of a list, so their product is finite
_DECISIVE = 30  # past this lead, a case is as good as certain to be picked


@subroutine
def _joined(top: Any, mass: Any, score: Any) -> tuple[Any, Any, Any]:
    """The top and the mass once `score` is added, and the earlier scores' share of it."""
    higher = if_less(top, score, score, top)
    behind = if_less(score, top, score, top) - higher
    small = exp(if_less(behind, -_DECISIVE, -_DECISIVE, behind))
    earlier = mass * if_less(top, score, small, 1)
    mass = earlier + if_less(top, score, 1, small)
    return higher, mass, earlier / mass


@subroutine
def _picking_loss(
    distance: np.ndarray,
    tied: np.ndarray,
    worse: np.ndarray,
    best_first: bool,
    slope: np.ndarray,
    shares: np.ndarray,
) -> Any:
    """Plackett-Luce: minus the log chance of picking each case before all that come later.

    Adds the derivative by each distance to `slope`. Step s visits the case picked s-th from last.
    The *pool* is all the cases visited so far, and a case's *rivals* are those not tied with it.
    """
    n, sign = len(tied), -1 if best_first else 1
    loss, masses = full(0, NARROW), full(1, NARROW)
    rivals_top = pool_top = load(distance, n - 1 if best_first else 0, NARROW) * sign
    rivals_mass = pool_mass = full(1, NARROW)
    for s in range(1, n):
        i = n - 1 - s if best_first else s
        n_rivals = n - worse[np.uint64(i)] if best_first else tied[np.uint64(i)]
        score = load(distance, i, NARROW) * sign
        if n_rivals == s:
            rivals_top, rivals_mass = pool_top, pool_mass
        top, mass, share = _joined(pool_top, pool_mass, score)
        pool_top, pool_mass = top, mass
        store(shares, 2 * s, share)
        if n_rivals == 0:
            top, mass, share = score, full(1, NARROW), full(0, NARROW)
        elif n_rivals < s:
            top, mass, share = _joined(rivals_top, rivals_mass, score)
        store(shares, 2 * s + 1, share)
        loss += top - score
        masses *= mass
        if s % _FACTORS_IN_A_LOGARITHM == 0 or s == n - 1:
            loss += log(masses)
            masses = full(1, NARROW)
    by_pool, by_rivals = full(0, NARROW), full(0, NARROW)
    for s in range(n - 1, 0, -1):
        i = n - 1 - s if best_first else s
        share, lost = load(shares, 2 * s, NARROW), load(shares, 2 * s + 1, NARROW)
        store(slope, i, multiply_add(by_pool * (1 - share) - lost, sign, load(slope, i, NARROW)))
        by_pool *= share
        by_rivals += lost
        if (n - worse[np.uint64(i)] if best_first else tied[np.uint64(i)]) == s:
            by_pool += by_rivals
            by_rivals = full(0, NARROW)
    i = n - 1 if best_first else 0
    store(slope, i, multiply_add(by_pool, sign, load(slope, i, NARROW)))
    return loss


@kernel(_nrt=False)
def add_rankings(
    shard: Shard,
    distances: np.ndarray,
    latents: np.ndarray,
    pull: float,
    work: np.ndarray,
    tally: Tally,
) -> None:
    """Add the lists that have no positions to the `tally`, in time linear in their length.

    A list's loss is the mean of picking the best first and of picking the worst first, so that both
    ends count alike, unless only one end is in order. `work` has three rows for each case.
    """
    common, shares = care.common_odds(latents), work[shard.longest :]
    for q in range(len(shard.weight)):
        start, stop = shard.placed.starts[q], shard.placed.starts[q + 1]
        if shard.place[start] >= 0:
            continue
        distance, slope = work[: stop - start], tally.slopes[start:stop]
        tied, worse = shard.first_tied[start:stop], shard.first_worse[start:stop]
        factor = care.consistency(latents, shard.seat[q])
        for i in range(stop - start):
            store(distance, i, load(distances, start + i, NARROW) * factor)
        loss, from_best = full(0, NARROW), shard.from_best[q]
        if from_best > 0:
            loss += _picking_loss(distance, tied, worse, True, slope, shares)
        if from_best < 1:
            loss += _picking_loss(distance, tied, worse, False, slope, shares)
        share = max(from_best, 1 - from_best)
        weight = care.add_list(shard, q, loss * share, common, latents, pull, tally) * share
        by_log_factor = full(0, NARROW)
        for i in range(stop - start):
            weighted = load(slope, i, NARROW) * weight
            by_log_factor = multiply_add(weighted, load(distance, i, NARROW), by_log_factor)
            store(slope, i, weighted * factor)
        care.add_consistency_slope(tally, shard.seat[q], by_log_factor)
