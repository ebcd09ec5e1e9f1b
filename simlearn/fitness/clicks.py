"""The compiled likelihood of clicks on cases that were shown in some order.

A user goes down the list, looks at each place with a chance of its own, clicks on a case that
attracts them, and may stop after any click. Users who never stop follow the position-based model,
and those who always do the cascade (Craswell et al. 2008). Where little attracts, the one click is
a conditional logit's choice. The latents settle which of these the log is like.

The likelihood is that of a list given that it has a click, so it does not matter whether the log
keeps the sessions without one.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    NARROW,
    add_to,
    exp,
    full,
    if_less,
    log,
    multiply_add,
    row_of,
    store,
)
from simlearn.fitness import care
from simlearn.fitness.care import Tally
from simlearn.fitness.lists import Shard

# The rows of the habits. Two for each place follow: the logits of a look, and of attraction.
_STOPPING, _RELATIVE, _PLACES = range(3)


class Habits(NamedTuple):
    """The priors on how users click: their habits are `mean + loadings @ latents`."""

    mean: np.ndarray
    loadings: np.ndarray

    @classmethod
    def at(cls, positions: np.ndarray) -> Self:
        """For places at these positions, in rising order. A last one may be unknown, as NaN."""
        n = len(positions)
        depth = np.log(positions / positions[0])
        depth = np.nan_to_num(depth, nan=np.nanmean(depth))
        mean = np.zeros((_PLACES + 2 * n, 1), np.float32)
        loadings = np.zeros((len(mean), 6 + n), np.float32)
        looks = slice(_PLACES, None, 2)
        attraction = slice(_PLACES + 1, None, 2)
        loadings[_STOPPING, 0] = 2.5
        mean[_RELATIVE], loadings[_RELATIVE, 1] = 0.5, 0.5
        mean[looks, 0] = 1.5 - 0.7 * depth
        loadings[looks, 2] = 1.5
        loadings[looks, 3] = depth - depth.mean()
        loadings[looks, 6:] = np.diag(0.4 + 0.8 * np.exp(-2 * depth))  # the top is a case apart
        loadings[attraction, 4] = 2.5
        loadings[attraction, 5] = 0.5 * (depth - depth.mean())  # trust in what comes first
        return cls(mean, loadings)


@subroutine
def _chances(logit: Any) -> tuple[Any, Any]:
    """For and against, each with all its digits."""
    against = exp(0 - if_less(logit, -40, -40, if_less(40, logit, 40, logit)))
    chance = 1 / (1 + against)
    return chance, chance * against


@subroutine
def _nearest(distance: np.ndarray, shares: np.ndarray) -> Any:
    """A soft minimum, which leaves its slopes in `shares`."""
    least = row_of(distance, 0)
    mass = full(0, NARROW)
    for i in range(1, len(distance)):
        least = if_less(row_of(distance, i), least, row_of(distance, i), least)
    for i in range(len(distance)):
        behind = least - row_of(distance, i)
        store(shares, i, exp(if_less(behind, -30, -30, behind)))
        mass += row_of(shares, i)
    for i in range(len(distance)):
        store(shares, i, row_of(shares, i) / mass)
    return least - log(mass)


@subroutine
def _session_loss(
    shard: Shard, q: int, habits: np.ndarray, looks: np.ndarray, gaps: np.ndarray, by: np.ndarray
) -> tuple[Any, Any]:
    """The loss, and its slope by the logit of stopping.

    Leaves the slopes by each case's logits of a look and of attraction in two rows of `by`.
    """
    start = shard.placed.starts[q]
    n, n_clicks = shard.placed.starts[q + 1] - start, shard.first_worse[start]
    loss, none_below, any_click = full(0, NARROW), full(0, NARROW), full(0, NARROW)
    for i in range(n):
        place = 2 * shard.place[start + i]
        attracted, unmoved = _chances(row_of(habits, _PLACES + place + 1) - row_of(gaps, i))
        look = row_of(looks, place)
        overlooked = row_of(looks, place + 1)
        click = look * attracted
        no_click = multiply_add(look, unmoved, overlooked)
        any_click = multiply_add(1 - any_click, click, any_click)
        store(by, 2 * i, click / no_click)
        store(by, 2 * i + 1, unmoved)
        log_chance = log(click if i < n_clicks else no_click)
        if shard.below_clicks[start + i]:
            none_below += log_chance
        else:
            loss -= log_chance
    stops, goes_on = _chances(row_of(habits, _STOPPING))
    went_on = goes_on * exp(none_below)
    ending = stops + went_on
    went_on /= ending
    loss += log(any_click / ending) - log(goes_on) * (n_clicks - 1)
    for i in range(n):
        unclicked = (1 - any_click) / any_click
        if i >= n_clicks:
            unclicked += went_on if shard.below_clicks[start + i] else full(1, NARROW)
        by_log_click = unclicked * row_of(by, 2 * i) - (1 if i < n_clicks else 0)
        store(by, 2 * i, by_log_click * row_of(looks, 2 * shard.place[start + i] + 1))
        store(by, 2 * i + 1, by_log_click * row_of(by, 2 * i + 1))
    return loss, stops * n_clicks + went_on - 1


@kernel
def add_clicks(
    shard: Shard,
    distances: np.ndarray,
    latents: np.ndarray,
    pull: float,
    habits: np.ndarray,
    tally: Tally,
) -> np.ndarray:
    """Add the lists that have positions to the `tally`, and return the slopes by the habits.

    What attracts is a distance's gap to a standard. That lies between the nearest case of the list,
    for users who judge relatively, and the nearest of a usual list.
    """
    starts, slopes = shard.placed.starts, tally.slopes
    sessions = [q for q in range(len(shard.weight)) if shard.place[starts[q]] >= 0]
    by_habits = np.zeros_like(habits)
    looks = np.empty_like(habits)
    shares = np.empty_like(distances)
    nearest = np.empty_like(tally.careless)
    gaps = np.empty((shard.longest, NARROW), np.float32)
    by = np.empty((2 * shard.longest, NARROW), np.float32)
    for place in range(0, len(habits) - _PLACES, 2):
        look, overlooked = _chances(row_of(habits, _PLACES + place))
        store(looks, place, look)
        store(looks, place + 1, overlooked)
    usual, by_usual = full(0, NARROW), full(0, NARROW)
    for q in sessions:
        pairs = slice(starts[q], starts[q + 1])
        store(nearest, q, _nearest(distances[pairs], shares[pairs]))
        usual += row_of(nearest, q) / len(sessions)
    common = care.common_odds(latents)
    relative = row_of(habits, _RELATIVE)
    for q in sessions:
        start, n = starts[q], starts[q + 1] - starts[q]
        factor = care.consistency(latents, shard.seat[q])
        lead = row_of(nearest, q) - usual
        standard = multiply_add(relative, lead, usual)
        for i in range(n):
            store(gaps, i, (row_of(distances, start + i) - standard) * factor)
        loss, by_stopping = _session_loss(shard, q, habits, looks, gaps, by)
        weight = care.add_list(shard, q, loss, common, latents, pull, tally)
        by_standard, by_log_factor = full(0, NARROW), full(0, NARROW)
        for i in range(n):
            place = _PLACES + 2 * shard.place[start + i]
            by_attraction = row_of(by, 2 * i + 1) * weight
            add_to(by_habits, place, row_of(by, 2 * i) * weight)
            add_to(by_habits, place + 1, by_attraction)
            store(slopes, start + i, 0 - by_attraction * factor)
            by_standard += by_attraction * factor
            by_log_factor -= by_attraction * row_of(gaps, i)
        care.add_consistency_slope(tally, shard.seat[q], by_log_factor)
        add_to(by_habits, _STOPPING, by_stopping * weight)
        add_to(by_habits, _RELATIVE, by_standard * lead)
        by_usual += by_standard * (1 - relative) / len(sessions)
        store(nearest, q, by_standard * relative)  # from here on, the slope by it
    for q in sessions:
        for pair in range(starts[q], starts[q + 1]):
            add_to(slopes, pair, (row_of(nearest, q) + by_usual) * row_of(shares, pair))
    return by_habits
