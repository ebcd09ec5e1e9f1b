"""The structure's equations, compiled for learning: distances and their gradient, in eight lanes.

With θ = weight × (1 − gene), an attribute's loss is a blend of two rows of θ. A pair's *distance*
is `total × (1 − similarity)`, where the total is the sum or the maximum of the groups' weights.
Each lane may have a structure of its own. `structure.py` is the reference.
"""

from typing import Any, NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    NARROW,
    Lanes,
    add_to,
    aligned_zeros,
    full,
    if_less,
    load,
    multiply_add,
    row_of,
    store,
)

_ABSENT = 1e30  # the loss of a member that cannot be its group's best
_TINY = 1e-20
_WEIGHTS = -1  # in the place of a pair: weights combine within a group as losses do
_LEAST_KEPT = 1e-4  # of a group's factor in a product, so that it can be divided out


class Placed(NamedTuple):
    """Lists of pairs, placed on a genome. A *pair* is a list's query with one of its cases."""

    gene: np.ndarray  # (pairs, attributes) int32, with the blended attributes first
    fraction: np.ndarray  # (pairs, blended attributes) float32
    column: np.ndarray  # (attributes,) where each one stands in those two
    starts: np.ndarray  # (lists + 1,) into the pairs
    given: np.ndarray  # (lists, attributes) bool
    contexts: np.ndarray  # (lists, contexts) float32: the query's places


class Wiring(NamedTuple):
    """Eight structures side by side. A *link* joins an attribute to a group."""

    attributes: np.ndarray  # those that some lane uses
    starts: np.ndarray  # (groups + 1,) into the links
    best: np.ndarray  # (groups,) whether the least loss counts, and not the sum
    members: np.ndarray  # (links,) positions in `attributes`
    shares: np.ndarray  # (links, lanes): 1 where the lane has the link, and 0 where not
    tops: np.ndarray  # (2, lanes): 1 in the first row for weakest, and in the second for product
    contexts: np.ndarray  # those that some lane uses
    factors: np.ndarray  # (contexts, levels + 2, attributes, lanes), padded with ones


class Gradient(NamedTuple):
    theta: np.ndarray
    shares: np.ndarray
    log_factors: np.ndarray


class Scores(NamedTuple):
    """What a tile of individuals makes of some lists: similarity is 1 − distance / total."""

    distances: np.ndarray  # (pairs, lanes)
    totals: np.ndarray  # (lists, lanes); none without wiring
    group_losses: np.ndarray  # (pairs, groups, lanes), which the gradient needs


class _Work(NamedTuple):
    """What holds for a run of queries that weigh alike. All but `column` are rows of lanes."""

    column: np.ndarray  # where each link's attribute is placed
    scale: np.ndarray  # for each attribute: the contexts' factor, or 0 if it is not given
    by_scale: np.ndarray
    factor: np.ndarray  # for each link: its share times that scale
    by_factor: np.ndarray
    group_weight: np.ndarray


def _work(placed: Placed, wiring: Wiring) -> _Work:
    n, n_links = len(wiring.attributes), len(wiring.members)
    rows = aligned_zeros((2 * n + 2 * n_links + len(wiring.best), NARROW))
    return _Work(
        column=placed.column[wiring.attributes[wiring.members]],
        scale=rows[:n],
        by_scale=rows[n : 2 * n],
        factor=rows[2 * n : 2 * n + n_links],
        by_factor=rows[2 * n + n_links : 2 * n + 2 * n_links],
        group_weight=rows[2 * n + 2 * n_links :],
    )


@kernel(inline="always")
def summed_loss(placed: Placed, pair: int, theta: np.ndarray, width: int) -> Lanes:
    """A pair's distance under the plain sum, which needs no wiring."""
    gene, fraction, row = placed.gene, placed.fraction, np.uint64(pair)
    low, high = full(0, width), full(0, width)
    for a in range(fraction.shape[1]):
        share = fraction[row, a]
        low = multiply_add(load(theta, gene[row, a], width), np.float32(1) - share, low)
        high = multiply_add(load(theta, gene[row, a] + 1, width), share, high)
    for a in range(fraction.shape[1], gene.shape[1]):
        low += load(theta, gene[row, a], width)
    return low + high


@subroutine
def _pull_genes(placed: Placed, pair: int, column: int, pull: Any, by_theta: np.ndarray) -> None:
    gene = placed.gene[np.uint64(pair), np.uint64(column)]
    if column < placed.fraction.shape[1]:
        high = pull * placed.fraction[np.uint64(pair), np.uint64(column)]
        add_to(by_theta, gene + 1, high)
        pull = pull - high
    add_to(by_theta, gene, pull)


@kernel(_nrt=False)
def _summed_distances(placed: Placed, theta: np.ndarray, out: np.ndarray) -> None:
    for pair in range(len(placed.gene)):
        store(out, pair, summed_loss(placed, pair, theta, NARROW))


@kernel(_nrt=False)
def _summed_gradient(placed: Placed, slopes: np.ndarray, by_theta: np.ndarray) -> None:
    for pair in range(len(placed.gene)):
        pull = row_of(slopes, pair)
        for column in range(placed.fraction.shape[1]):
            _pull_genes(placed, pair, column, pull, by_theta)
        for column in range(placed.fraction.shape[1], placed.gene.shape[1]):
            add_to(by_theta, placed.gene[np.uint64(pair), np.uint64(column)], pull)


@subroutine
def _end_of_run(placed: Placed, wiring: Wiring, first: int) -> int:
    """The next query that weighs otherwise than the `first`: by its gaps, or by its contexts."""
    for query in range(first + 1, len(placed.given)):
        for context in wiring.contexts:
            if placed.contexts[query, context] != placed.contexts[first, context]:
                return query
        for a in wiring.attributes:
            if placed.given[query, a] != placed.given[first, a]:
                return query
    return len(placed.given)


@subroutine
def _first_factor(placed: Placed, wiring: Wiring, query: int, k: int) -> tuple[int, Any]:
    """The first row of `factors` for the query's level, and the fraction to the next level."""
    place = placed.contexts[query, wiring.contexts[k]]
    level = int(place)
    return (k * wiring.factors.shape[1] + level) * len(wiring.attributes), np.float32(place - level)


@subroutine
def _linked(
    placed: Placed, wiring: Wiring, theta: np.ndarray, pair: int, link: int, work: _Work
) -> Any:
    """A pair's loss on the attribute of a link; or, for `_WEIGHTS`, that attribute's weight."""
    if pair == _WEIGHTS:
        return row_of(theta, wiring.attributes[wiring.members[link]])
    row, column = np.uint64(pair), work.column[link]
    gene = placed.gene[row, column]
    loss = row_of(theta, gene)
    if column < placed.fraction.shape[1]:
        return multiply_add(row_of(theta, gene + 1) - loss, placed.fraction[row, column], loss)
    return loss


@subroutine
def _group_loss(
    placed: Placed, wiring: Wiring, theta: np.ndarray, pair: int, group: int, work: _Work
) -> Any:
    links = range(np.uint64(wiring.starts[group]), np.uint64(wiring.starts[group + 1]))
    if wiring.best[group]:
        least = full(_ABSENT, NARROW)
        for link in links:
            factor = row_of(work.factor, link)
            loss = _linked(placed, wiring, theta, pair, link, work) * factor
            least = if_less(0, factor, if_less(loss, least, loss, least), least)
        return if_less(least, _ABSENT, least, 0)
    total = full(0, NARROW)
    for link in links:
        loss = _linked(placed, wiring, theta, pair, link, work)
        total = multiply_add(loss, row_of(work.factor, link), total)
    return total


@subroutine
def _pull_group(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    pair: int,
    group: int,
    group_loss: Any,
    by_group: Any,
    work: _Work,
    gradient: Gradient,
) -> None:
    """The reverse of `_group_loss`."""
    is_best, learns_factors = wiring.best[group], len(wiring.contexts) + len(gradient.shares) > 0
    for link in range(np.uint64(wiring.starts[group]), np.uint64(wiring.starts[group + 1])):
        pull, factor = by_group, row_of(work.factor, link)
        if is_best or learns_factors:
            loss = _linked(placed, wiring, theta, pair, link, work)
            if is_best:
                pull = if_less(group_loss, loss * factor, 0, pull)
            add_to(work.by_factor, link, pull * loss)
        if pair == _WEIGHTS:
            add_to(gradient.theta, wiring.attributes[wiring.members[link]], pull * factor)
        else:
            _pull_genes(placed, pair, work.column[link], pull * factor, gradient.theta)


@subroutine
def _largest(rows: np.ndarray) -> Any:
    largest = full(_TINY, NARROW)
    for row in range(len(rows)):
        largest = if_less(largest, row_of(rows, row), row_of(rows, row), largest)
    return largest


@subroutine
def _begin_run(placed: Placed, wiring: Wiring, theta: np.ndarray, query: int, work: _Work) -> Any:
    """Weigh the links and groups for one query. Return the largest group's weight."""
    n = len(wiring.attributes)
    for member in range(n):
        given = np.float32(placed.given[query, wiring.attributes[member]])
        store(work.scale, member, full(given, NARROW))
    for k in range(len(wiring.contexts)):
        first, fraction = _first_factor(placed, wiring, query, k)
        for member in range(n):
            low = row_of(wiring.factors, first + member)
            factor = multiply_add(row_of(wiring.factors, first + n + member) - low, fraction, low)
            store(work.scale, member, row_of(work.scale, member) * factor)
    for link in range(len(wiring.members)):
        scale = row_of(work.scale, wiring.members[link])
        store(work.factor, link, row_of(wiring.shares, link) * scale)
    for group in range(len(wiring.best)):
        store(work.group_weight, group, _group_loss(placed, wiring, theta, _WEIGHTS, group, work))
    return _largest(work.group_weight)


@subroutine
def _end_run(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    query: int,
    by_heaviest: Any,
    work: _Work,
    gradient: Gradient,
) -> None:
    """The reverse of `_begin_run`. It clears the work's gradients for the next run."""
    n, heaviest = len(wiring.attributes), _largest(work.group_weight)
    for group in range(len(wiring.best)):
        weight = row_of(work.group_weight, group)
        pull = if_less(weight, heaviest, 0, by_heaviest)
        _pull_group(placed, wiring, theta, _WEIGHTS, group, weight, pull, work, gradient)
    for member in range(n):
        store(work.by_scale, member, full(0, NARROW))
    for link in range(len(wiring.members)):
        member, by_factor = wiring.members[link], row_of(work.by_factor, link)
        add_to(work.by_scale, member, by_factor * row_of(wiring.shares, link))
        if len(gradient.shares):
            add_to(gradient.shares, link, by_factor * row_of(work.scale, member))
        store(work.by_factor, link, full(0, NARROW))
    for k in range(len(wiring.contexts)):
        first, fraction = _first_factor(placed, wiring, query, k)
        for member in range(n):
            low = row_of(wiring.factors, first + member) * (np.float32(1) - fraction)
            high = row_of(wiring.factors, first + n + member) * fraction
            pull = row_of(work.by_scale, member) * row_of(work.scale, member) / (low + high + _TINY)
            add_to(gradient.log_factors, first + member, pull * low)
            add_to(gradient.log_factors, first + n + member, pull * high)


@subroutine
def _kept(loss: Any, per_weight: Any) -> Any:
    kept = 1 - loss * per_weight
    return if_less(kept, _LEAST_KEPT, _LEAST_KEPT, kept)


@subroutine
def _between_groups(losses: np.ndarray, per_weight: Any) -> tuple[Any, Any, Any]:
    """The sum and the maximum of the groups' losses, and the product of what each keeps."""
    total, product = full(0, NARROW), full(1, NARROW)
    for group in range(len(losses)):
        total += row_of(losses, group)
        product *= _kept(row_of(losses, group), per_weight)
    return total, _largest(losses), product


@subroutine
def _by_top(wiring: Wiring, of_sum: Any, of_weakest: Any, of_product: Any) -> Any:
    other = if_less(0, row_of(wiring.tops, 1), of_product, of_sum)
    return if_less(0, row_of(wiring.tops, 0), of_weakest, other)


@kernel(_nrt=False)
def _wired_scores(
    placed: Placed, wiring: Wiring, theta: np.ndarray, work: _Work, scores: Scores
) -> None:
    first = 0
    while first < len(placed.given):
        end = _end_of_run(placed, wiring, first)
        heaviest = _begin_run(placed, wiring, theta, first, work)
        per_weight = 1 / heaviest
        summed, _, _ = _between_groups(work.group_weight, per_weight)
        for query in range(first, end):
            store(scores.totals, query, _by_top(wiring, summed, heaviest, heaviest))
        for pair in range(placed.starts[first], placed.starts[end]):
            losses = scores.group_losses[pair]
            for group in range(len(wiring.best)):
                store(losses, group, _group_loss(placed, wiring, theta, pair, group, work))
            total, worst, product = _between_groups(losses, per_weight)
            store(scores.distances, pair, _by_top(wiring, total, worst, heaviest * (1 - product)))
        first = end


@kernel(_nrt=False)
def _wired_gradient(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    group_losses: np.ndarray,
    slopes: np.ndarray,
    work: _Work,
    gradient: Gradient,
) -> None:
    first = 0
    while first < len(placed.given):
        end = _end_of_run(placed, wiring, first)
        per_weight = 1 / _begin_run(placed, wiring, theta, first, work)
        by_heaviest = full(0, NARROW)
        for pair in range(placed.starts[first], placed.starts[end]):
            losses, slope = group_losses[pair], row_of(slopes, pair)
            _, worst, product = _between_groups(losses, per_weight)
            in_product = 1 - product
            for group in range(len(wiring.best)):
                loss = row_of(losses, group)
                others = product / _kept(loss, per_weight)
                in_product -= loss * per_weight * others
                pull = slope * _by_top(wiring, full(1, NARROW), if_less(loss, worst, 0, 1), others)
                _pull_group(placed, wiring, theta, pair, group, loss, pull, work, gradient)
            by_heaviest = multiply_add(slope * in_product, row_of(wiring.tops, 1), by_heaviest)
        _end_run(placed, wiring, theta, first, by_heaviest, work, gradient)
        first = end


def scores_of(placed: Placed, wiring: Wiring | None, theta: np.ndarray) -> Scores:
    """For a tile of θ. No wiring stands for the plain sum of all the attributes."""
    n_pairs = len(placed.gene)
    scores = Scores(
        distances=np.empty((n_pairs, NARROW), np.float32),
        totals=np.empty((len(placed.given) if wiring else 0, NARROW), np.float32),
        group_losses=np.empty((n_pairs, len(wiring.best) if wiring else 0, NARROW), np.float32),
    )
    if wiring is None:
        _summed_distances(placed, theta, scores.distances)
    else:
        _wired_scores(placed, wiring, theta, _work(placed, wiring), scores)
    return scores


def gradient_of(
    placed: Placed,
    wiring: Wiring | None,
    theta: np.ndarray,
    scores: Scores,
    slopes: np.ndarray,
    by_shares: bool = False,
) -> Gradient:
    """From the `slopes` of some loss by the distances in `scores`, to its gradient."""
    gradient = Gradient(
        theta=aligned_zeros(theta.shape),
        shares=np.zeros((len(wiring.shares) if wiring and by_shares else 0, NARROW), np.float32),
        log_factors=np.zeros(wiring.factors.shape if wiring else 0, np.float32),
    )
    if wiring is None:
        _summed_gradient(placed, slopes, gradient.theta)
    else:
        work = _work(placed, wiring)
        _wired_gradient(placed, wiring, theta, scores.group_losses, slopes, work, gradient)
    return gradient
