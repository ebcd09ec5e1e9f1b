"""How much care went into a list: its judge's consistency, and the chance that it is careless.

A careless list is in random order. Its likelihood is mixed with that of a careful one, so a list
that is far from the measure stops pulling at it. The first latent sets the odds of carelessness for
everyone. Each judge who has a *seat* has two more: for consistency, and for their own odds.
"""

from typing import Any, NamedTuple

import numpy as np

from simlearn.base.compiling import subroutine
from simlearn.base.lanes import (
    NARROW,
    add_to,
    exp,
    full,
    if_less,
    load,
    log,
    multiply_add,
    store,
)
from simlearn.fitness.lists import Shard

# The common odds are a sigmoid, so that most lists are taken to be careful.
_USUAL_LOG_ODDS, _COMMON_SPREAD, _JUDGES_SPREAD = -4.5, 1.2, 2.0
_CONSISTENCY_SPREAD = 0.5  # of its logarithm
# A careless list's loss grows with the logarithm of a careful one's. Were it flat, a poor first
# measure would take every long list for careless, and have no gradient to improve by.
USUAL_PULL = 0.03
_DECISIVE = 30


class Tally(NamedTuple):
    """What the kernels add up over a shard's lists. Each array has lanes as its last axis."""

    loss: np.ndarray
    slopes: np.ndarray  # by each pair's distance
    by_latents: np.ndarray
    careless: np.ndarray  # the chance for each list


def n_care_latents(n_seats: int) -> int:
    return 1 + 2 * n_seats


def log_consistencies(latents: np.ndarray, n_seats: int) -> np.ndarray:
    """That of each seat."""
    return _CONSISTENCY_SPREAD * latents[1 : n_care_latents(n_seats) : 2]


def suspecting(n_latents: int, n_seats: int) -> np.ndarray:
    """Latents by which each judge is about as likely careless as not."""
    latents = np.zeros(n_latents, np.float32)
    latents[2 : n_care_latents(n_seats) : 2] = -_USUAL_LOG_ODDS / _JUDGES_SPREAD
    return latents


@subroutine
def common_odds(latents: np.ndarray) -> Any:
    return 1 / (1 + exp(multiply_add(load(latents, 0, NARROW), -_COMMON_SPREAD, -_USUAL_LOG_ODDS)))


@subroutine
def consistency(latents: np.ndarray, seat: int) -> Any:
    """The factor on the distances of this judge's lists."""
    if seat < 0:
        return full(1, NARROW)
    return exp(load(latents, 1 + 2 * seat, NARROW) * _CONSISTENCY_SPREAD)


@subroutine
def add_consistency_slope(tally: Tally, seat: int, by_its_logarithm: Any) -> None:
    if seat >= 0:
        add_to(tally.by_latents, 1 + 2 * seat, by_its_logarithm * _CONSISTENCY_SPREAD)


@subroutine
def add_list(
    shard: Shard, q: int, careful: Any, common: Any, latents: np.ndarray, pull: float, tally: Tally
) -> Any:
    """Add list `q`, whose loss is `careful` if it is so. Return the total's slope by that loss."""
    seat, chance = shard.seat[q], shard.chance[q]
    weight = shard.weight[q] * shard.novelty[q]
    odds = common
    if seat >= 0:
        odds = common * exp(load(latents, 2 + 2 * seat, NARROW) * _JUDGES_SPREAD)
    excess = 1 + careful / chance
    careless = multiply_add(log(excess), pull * chance, chance)
    least = if_less(careful, careless, careful, careless)
    behind = least - if_less(careful, careless, careless, careful)
    small = exp(if_less(behind, -_DECISIVE, -_DECISIVE, behind))
    of_careless = odds * if_less(careful, careless, small, 1)
    mass = of_careless + if_less(careful, careless, 1, small)
    share = of_careless / mass

    store(tally.careless, q, least - log(mass / (1 + odds)))  # on its way to double precision
    for lane in range(NARROW):
        tally.loss[lane] += weight * tally.careless[q, lane]
    store(tally.careless, q, share)
    by_log_odds = (odds / (1 + odds) - share) * weight
    add_to(tally.by_latents, 0, by_log_odds * (1 - common) * _COMMON_SPREAD)
    if seat >= 0:
        add_to(tally.by_latents, 2 + 2 * seat, by_log_odds * _JUDGES_SPREAD)
    return (1 - share + share * pull / excess) * weight
