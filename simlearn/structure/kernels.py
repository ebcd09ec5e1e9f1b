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
    full,
    if_less,
    load,
    multiply_add,
    row_of,
    store,
)

_ABSENT = 1e30  # the loss of a member that cannot be its group's best
_TINY = 1e-20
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


class _Work(NamedTuple):
    """Rows of lanes: for each attribute, and then for each group."""

    scale: np.ndarray  # the contexts' factor; 0 if the query does not give the attribute
    weight: np.ndarray
    unscaled: np.ndarray
    loss: np.ndarray
    by_value: np.ndarray
    by_scale: np.ndarray
    group_weight: np.ndarray
    group_loss: np.ndarray
    by_group: np.ndarray


def _work(wiring: Wiring) -> _Work:
    by_attribute = np.empty((6, len(wiring.attributes), NARROW), np.float32)
    by_group = np.empty((3, len(wiring.best), NARROW), np.float32)
    return _Work(*by_attribute, *by_group)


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
def _first_factor(placed: Placed, wiring: Wiring, query: int, k: int) -> tuple[int, Any]:
    """The first row of `factors` for the query's level, and the fraction to the next level."""
    place = placed.contexts[query, wiring.contexts[k]]
    level = int(place)
    return (k * wiring.factors.shape[1] + level) * len(wiring.attributes), np.float32(place - level)


@subroutine
def _combine_groups(wiring: Wiring, work: _Work, values: np.ndarray, out: np.ndarray) -> None:
    for group in range(len(wiring.best)):
        links = range(wiring.starts[group], wiring.starts[group + 1])
        if wiring.best[group]:
            least = full(_ABSENT, NARROW)
            for link in links:
                member = wiring.members[np.uint64(link)]
                counts = row_of(wiring.shares, link) * row_of(work.scale, member)
                value = if_less(0, counts, row_of(values, member), _ABSENT)
                least = if_less(value, least, value, least)
            store(out, group, if_less(least, _ABSENT, least, 0))
        else:
            total = full(0, NARROW)
            for link in links:
                value = row_of(values, wiring.members[np.uint64(link)])
                total = multiply_add(value, row_of(wiring.shares, link), total)
            store(out, group, total)


@subroutine
def _pull_members(
    wiring: Wiring, work: _Work, values: np.ndarray, combined: np.ndarray, by_shares: np.ndarray
) -> None:
    """The reverse of `_combine_groups`, from `work.by_group` to `work.by_value`."""
    for member in range(len(wiring.attributes)):
        store(work.by_value, member, full(0, NARROW))
    for group in range(len(wiring.best)):
        pull = row_of(work.by_group, group)
        for link in range(wiring.starts[group], wiring.starts[group + 1]):
            member = wiring.members[np.uint64(link)]
            own = pull * row_of(wiring.shares, link)
            if wiring.best[group]:
                own = if_less(row_of(combined, group), row_of(values, member), 0, own)
            elif len(by_shares):
                add_to(by_shares, link, pull * row_of(values, member))
            add_to(work.by_value, member, own)


@subroutine
def _largest(rows: np.ndarray) -> Any:
    largest = full(_TINY, NARROW)
    for row in range(len(rows)):
        largest = if_less(largest, row_of(rows, row), row_of(rows, row), largest)
    return largest


@subroutine
def _begin_list(placed: Placed, wiring: Wiring, theta: np.ndarray, query: int, work: _Work) -> Any:
    """Weigh the attributes and groups for one query. Return the largest group's weight."""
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
    for member in range(n):
        weight = row_of(theta, wiring.attributes[member]) * row_of(work.scale, member)
        store(work.weight, member, weight)
    _combine_groups(wiring, work, work.weight, work.group_weight)
    return _largest(work.group_weight)


@subroutine
def _kept(loss: Any, per_weight: Any) -> Any:
    kept = 1 - loss * per_weight
    return if_less(kept, _LEAST_KEPT, _LEAST_KEPT, kept)


@subroutine
def _score_groups(
    placed: Placed, wiring: Wiring, theta: np.ndarray, pair: int, per_weight: Any, work: _Work
) -> tuple[Any, Any, Any]:
    """The sum and the maximum of the groups' losses, and the product of what each keeps."""
    row = np.uint64(pair)
    for member in range(len(wiring.attributes)):
        column = placed.column[wiring.attributes[member]]
        gene = placed.gene[row, column]
        loss = row_of(theta, gene)
        if column < placed.fraction.shape[1]:
            loss = multiply_add(row_of(theta, gene + 1) - loss, placed.fraction[row, column], loss)
        store(work.unscaled, member, loss)
        store(work.loss, member, loss * row_of(work.scale, member))
    _combine_groups(wiring, work, work.loss, work.group_loss)
    total, product = full(0, NARROW), full(1, NARROW)
    for group in range(len(wiring.best)):
        total += row_of(work.group_loss, group)
        product *= _kept(row_of(work.group_loss, group), per_weight)
    return total, _largest(work.group_loss), product


@subroutine
def _by_top(wiring: Wiring, of_sum: Any, of_weakest: Any, of_product: Any) -> Any:
    other = if_less(0, row_of(wiring.tops, 1), of_product, of_sum)
    return if_less(0, row_of(wiring.tops, 0), of_weakest, other)


@kernel(_nrt=False)
def _wired_distances(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    work: _Work,
    out: np.ndarray,
    totals: np.ndarray,
) -> None:
    for query in range(len(placed.given)):
        heaviest = _begin_list(placed, wiring, theta, query, work)
        per_weight, summed = 1 / heaviest, full(0, NARROW)
        for group in range(len(wiring.best)):
            summed += row_of(work.group_weight, group)
        store(totals, query, _by_top(wiring, summed, heaviest, heaviest))
        for pair in range(placed.starts[query], placed.starts[query + 1]):
            total, worst, product = _score_groups(placed, wiring, theta, pair, per_weight, work)
            store(out, pair, _by_top(wiring, total, worst, heaviest * (1 - product)))


@subroutine
def _end_list(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    query: int,
    by_heaviest: Any,
    work: _Work,
    gradient: Gradient,
) -> None:
    """The reverse of `_begin_list`."""
    n, heaviest = len(wiring.attributes), _largest(work.group_weight)
    for group in range(len(wiring.best)):
        lighter = row_of(work.group_weight, group)
        store(work.by_group, group, if_less(lighter, heaviest, 0, by_heaviest))
    _pull_members(wiring, work, work.weight, work.group_weight, gradient.shares)
    for member in range(n):
        a, by_weight = wiring.attributes[member], row_of(work.by_value, member)
        add_to(gradient.theta, a, by_weight * row_of(work.scale, member))
        add_to(work.by_scale, member, by_weight * row_of(theta, a))
    for k in range(len(wiring.contexts)):
        first, fraction = _first_factor(placed, wiring, query, k)
        for member in range(n):
            low = row_of(wiring.factors, first + member) * (np.float32(1) - fraction)
            high = row_of(wiring.factors, first + n + member) * fraction
            pull = row_of(work.by_scale, member) * row_of(work.scale, member) / (low + high + _TINY)
            add_to(gradient.log_factors, first + member, pull * low)
            add_to(gradient.log_factors, first + n + member, pull * high)


@kernel(_nrt=False)
def _wired_gradient(
    placed: Placed,
    wiring: Wiring,
    theta: np.ndarray,
    slopes: np.ndarray,
    work: _Work,
    gradient: Gradient,
) -> None:
    for query in range(len(placed.given)):
        per_weight = 1 / _begin_list(placed, wiring, theta, query, work)
        by_heaviest = full(0, NARROW)
        for member in range(len(wiring.attributes)):
            store(work.by_scale, member, full(0, NARROW))
        for pair in range(placed.starts[query], placed.starts[query + 1]):
            _, worst, product = _score_groups(placed, wiring, theta, pair, per_weight, work)
            slope, in_product = row_of(slopes, pair), 1 - product
            for group in range(len(wiring.best)):
                loss = row_of(work.group_loss, group)
                others = product / _kept(loss, per_weight)
                in_product -= loss * per_weight * others
                pull = _by_top(wiring, full(1, NARROW), if_less(loss, worst, 0, 1), others)
                store(work.by_group, group, slope * pull)
            by_heaviest = multiply_add(slope * in_product, row_of(wiring.tops, 1), by_heaviest)
            _pull_members(wiring, work, work.loss, work.group_loss, gradient.shares)
            for member in range(len(wiring.attributes)):
                pull = row_of(work.by_value, member)
                add_to(work.by_scale, member, pull * row_of(work.unscaled, member))
                column = placed.column[wiring.attributes[member]]
                _pull_genes(placed, pair, column, pull * row_of(work.scale, member), gradient.theta)
        _end_list(placed, wiring, theta, query, by_heaviest, work, gradient)


def distances(
    placed: Placed, wiring: Wiring | None, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The distances `(pairs, lanes)` for a tile of θ and, with wiring, the totals `(lists, lanes)`.

    No wiring stands for the plain sum of all the attributes.
    """
    out = np.empty((len(placed.gene), NARROW), np.float32)
    if wiring is None:
        _summed_distances(placed, theta, out)
        return out, None
    totals = np.empty((len(placed.given), NARROW), np.float32)
    _wired_distances(placed, wiring, theta, _work(wiring), out, totals)
    return out, totals


def gradient_of(
    placed: Placed,
    wiring: Wiring | None,
    theta: np.ndarray,
    slopes: np.ndarray,
    by_shares: bool = False,
) -> Gradient:
    """From the `slopes` of some loss by the distances, to its gradient."""
    gradient = Gradient(
        theta=np.zeros(theta.shape, np.float32),
        shares=np.zeros((len(wiring.shares) if wiring and by_shares else 0, NARROW), np.float32),
        log_factors=np.zeros(wiring.factors.shape if wiring else 0, np.float32),
    )
    if wiring is None:
        _summed_gradient(placed, slopes, gradient.theta)
    else:
        _wired_gradient(placed, wiring, theta, slopes, _work(wiring), gradient)
    return gradient
