"""The compiled fitness: score one list's cases for a tile of individuals, then judge their order.

θ comes in tiles `(tiles, genes, lanes)`. A pair's *distance* is the sum of its θ, so a smaller
distance is a higher similarity. Nothing the size of pairs × individuals is ever stored.
"""

import numpy as np

from simlearn.fitness.lists import Shard
from simlearn.lanes import NARROW, WIDE, Lanes, full, if_less, load, multiply_add, store
from simlearn.limits import LIMITS
from simlearn_filters.compiling import kernel

INDEX_ERROR, WRONG_PAIRS, TOP_K, NDCG = range(4)
_MAGNIFICATION = 2.0**80  # a power of two, so no digit changes
_DISCOUNTS = 1 / np.log2(2 + np.arange(LIMITS["cases in one list"]))


@kernel(inline="always")
def _longest(shard: Shard) -> int:
    longest = 0
    for q in range(len(shard.weight)):
        longest = max(longest, shard.starts[q + 1] - shard.starts[q])
    return longest


@kernel(inline="always")
def _distance(
    gene: np.ndarray, fraction: np.ndarray, pair: int, theta: np.ndarray, width: int
) -> Lanes:
    low, high = full(0, width), full(0, width)
    for a in range(fraction.shape[1]):
        share = fraction[pair, a]
        low = multiply_add(load(theta, gene[pair, a], width), np.float32(1) - share, low)
        high = multiply_add(load(theta, gene[pair, a] + 1, width), share, high)
    for a in range(fraction.shape[1], gene.shape[1]):
        low += load(theta, gene[pair, a], width)
    return low + high


@kernel
def distances(shard: Shard, tile: np.ndarray) -> np.ndarray:
    """Every pair's distance, `(pairs, lanes)`, for objectives that are not compiled."""
    out = np.empty((len(shard.gene), WIDE), np.float32)
    for pair in range(len(out)):
        store(out, pair, _distance(shard.gene, shard.fraction, pair, tile, WIDE))
    return out


@kernel(inline="always")
def _misordered(
    distance: np.ndarray, gain: np.ndarray, tied: np.ndarray, worse: np.ndarray, weighted: bool
) -> Lanes:
    """The share of pairs in the wrong order, where a tie is half wrong.

    Weighted, a pair counts its gap in utility over log2(1 + the better case's rank).
    """
    error, total = full(0, WIDE), np.float64(0)
    for i in range(len(gain)):
        if worse[i] == len(gain):
            break
        own, lead, gaps = load(distance, i, WIDE), full(0, WIDE), np.float32(0)
        for j in range(np.uint64(worse[i]), np.uint64(len(gain))):
            gap = gain[i] - gain[j] if weighted else np.float32(1)
            # Magnified distances differ by more than any gap: this is −gap, 0 or gap.
            behind = own - load(distance, j, WIDE)
            behind = if_less(behind, gap, behind, gap)
            lead += if_less(-gap, behind, behind, -gap)
            gaps += gap
        nearness = _DISCOUNTS[tied[i]] if weighted else 1.0
        error = multiply_add(gaps + lead, nearness, error)
        total += 2 * gaps * nearness
    return error / total


@kernel(inline="always")
def _gain_missed(distance: np.ndarray, gain: np.ndarray, summed: np.ndarray) -> Lanes:
    """One minus the discounted gain, as a share of the best possible.

    `summed[r]` is the total discount of the first r places. Cases that tie share their places.
    """
    reached, best = np.zeros((1, WIDE), np.float32), 0.0
    places = np.empty((2, WIDE), np.float32)
    for i in range(len(gain)):
        if gain[i] == 0:
            break
        own, nearer, farther = load(distance, i, WIDE), full(0, WIDE), full(0, WIDE)
        for j in range(len(gain)):
            nearer += if_less(load(distance, j, WIDE), own, 1, 0)
            farther += if_less(own, load(distance, j, WIDE), 1, 0)
        store(places, 0, nearer)
        store(places, 1, len(gain) - farther)
        for lane in range(WIDE):
            first, end = int(places[0, lane]), int(places[1, lane])
            reached[0, lane] += gain[i] * (summed[end] - summed[first]) / (end - first)
        best += gain[i] * (summed[i + 1] - summed[i])
    missed = 1 - load(reached, 0, WIDE) / best
    return if_less(missed, 0, 0, missed)


@kernel(inline="always")
def _top_relevance(tied: np.ndarray, worse: np.ndarray, k: int, out: np.ndarray) -> np.ndarray:
    """1 for the teacher's best k cases, and for those tied with one, but 0 for the very worst."""
    for i in range(len(tied)):
        out[i] = tied[i] < k and worse[i] < len(tied)
    return out[: len(tied)]


@kernel
def list_errors(shard: Shard, tiles: np.ndarray, objective: int, k: int) -> np.ndarray:
    """Each list's error for each individual, `(tiles, lists, lanes)`."""
    errors = np.empty((len(tiles), len(shard.weight), WIDE), np.float32)
    longest = _longest(shard)
    distance, relevance = np.empty((longest, WIDE), np.float32), np.empty(longest, np.float32)
    summed = np.zeros(longest + 1)
    for place in range(longest):
        summed[place + 1] = summed[place] + _DISCOUNTS[place] * (place < k)
    gene, fraction = shard.gene, shard.fraction
    for t in range(len(tiles)):
        theta, out = tiles[t], errors[t]
        for q in range(len(shard.weight)):
            start, stop = shard.starts[q], shard.starts[q + 1]
            for pair in range(start, stop):
                magnified = _distance(gene, fraction, pair, theta, WIDE) * _MAGNIFICATION
                store(distance, pair - start, magnified)
            gain = shard.gain[start:stop]
            tied, worse = shard.first_tied[start:stop], shard.first_worse[start:stop]
            if objective == INDEX_ERROR:
                store(out, q, _misordered(distance, gain, tied, worse, True))
            elif objective == WRONG_PAIRS:
                store(out, q, _misordered(distance, gain, tied, worse, False))
            else:
                if objective == TOP_K:
                    top = min(k, (stop - start) // 2)
                    gain = _top_relevance(tied, worse, top, relevance)
                    for place in range(stop - start + 1):
                        summed[place] = min(place, top)
                store(out, q, _gain_missed(distance, gain, summed))
    return errors


@kernel(inline="always")
def _softplus(x: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 + exp(x)) and its slope, to about 1e-6, by series that use only lane arithmetic."""
    size = if_less(x, 0, 0 - x, x)
    y = if_less(size, 32, size, 32) * (1 / 16)
    e = multiply_add(multiply_add(multiply_add(y, 1 / 720, 1 / 120), y, 1 / 24), y, 1 / 6)
    e = multiply_add(multiply_add(multiply_add(e, y, 1 / 2), y, 1), y, 1)
    e = e * e
    e = e * e
    e = e * e
    e = e * e  # exp(|x|)
    t = 1 / multiply_add(e, 2, 1)  # log(1 + 1/e) = 2 atanh(t)
    u = t * t
    series = multiply_add(multiply_add(multiply_add(u, 2 / 9, 2 / 7), u, 2 / 5), u, 2 / 3)
    small = 1 / (1 + e)
    value = multiply_add(multiply_add(series, u, 2), t, if_less(x, 0, 0, x))
    return value, if_less(x, 0, small, 1 - small)


@kernel(inline="always")
def _picking_loss(
    distance: np.ndarray,
    tied: np.ndarray,
    worse: np.ndarray,
    best_first: bool,
    slope: np.ndarray,
    work: np.ndarray,
) -> Lanes:
    """Plackett-Luce: minus the log chance of picking each case before all that come later.

    Adds the derivative by each distance to `slope`. Step s visits the case picked s-th from last,
    and `pool` is the log-sum-exp of the scores visited so far.
    """
    n, sign = len(tied), -1 if best_first else 1
    loss = full(0, NARROW)
    rivals = pool = load(distance, n - 1 if best_first else 0, NARROW) * sign
    for s in range(1, n):
        i = n - 1 - s if best_first else s
        n_rivals = n - worse[i] if best_first else tied[i]
        score = load(distance, i, NARROW) * sign
        step, share = _softplus(pool - score)
        store(work, 2 * s, share)
        if n_rivals == s:
            rivals = pool
        pool = score + step
        if n_rivals == 0:
            step = share = full(0, NARROW)
        elif n_rivals < s:
            step, share = _softplus(rivals - score)
        loss += step
        store(work, 2 * s + 1, share)
    by_pool, by_rivals = full(0, NARROW), full(0, NARROW)
    for s in range(n - 1, 0, -1):
        i = n - 1 - s if best_first else s
        share, lost = load(work, 2 * s, NARROW), load(work, 2 * s + 1, NARROW)
        store(slope, i, multiply_add(by_pool * (1 - share) - lost, sign, load(slope, i, NARROW)))
        by_pool *= share
        by_rivals += lost
        if (n - worse[i] if best_first else tied[i]) == s:
            by_pool += by_rivals
            by_rivals = full(0, NARROW)
    i = n - 1 if best_first else 0
    store(slope, i, multiply_add(by_pool, sign, load(slope, i, NARROW)))
    return loss


@kernel
def loss_and_gradient(shard: Shard, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The negative log likelihood of the lists for θ `(genes, lanes)`, and its gradient.

    It is the mean of picking the best first and of picking the worst first, so that both ends of a
    list count alike. The cost is linear in a list's length.
    """
    longest = _longest(shard)
    distance, slope = (
        np.empty((longest, NARROW), np.float32),
        np.empty((longest, NARROW), np.float32),
    )
    work, one = np.empty((2 * longest, NARROW), np.float32), np.empty((1, NARROW), np.float32)
    total, gradient = np.zeros(NARROW), np.zeros(theta.shape, np.float32)
    gene, fraction = shard.gene, shard.fraction
    for q in range(len(shard.weight)):
        start, stop = shard.starts[q], shard.starts[q + 1]
        weight = 0.5 * shard.weight[q] * shard.novelty[q]
        for pair in range(start, stop):
            store(distance, pair - start, _distance(gene, fraction, pair, theta, NARROW))
            store(slope, pair - start, full(0, NARROW))
        tied, worse = shard.first_tied[start:stop], shard.first_worse[start:stop]
        loss = _picking_loss(distance, tied, worse, True, slope, work)
        store(one, 0, loss + _picking_loss(distance, tied, worse, False, slope, work))
        for lane in range(NARROW):
            total[lane] += weight * one[0, lane]
        for pair in range(start, stop):
            pull = load(slope, pair - start, NARROW) * weight
            for a in range(fraction.shape[1]):
                g, high = gene[pair, a], pull * fraction[pair, a]
                store(gradient, g, load(gradient, g, NARROW) + (pull - high))
                store(gradient, g + 1, load(gradient, g + 1, NARROW) + high)
            for a in range(fraction.shape[1], gene.shape[1]):
                store(gradient, gene[pair, a], load(gradient, gene[pair, a], NARROW) + pull)
    return total, gradient


@kernel
def weighted_sum(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From `(tiles, lists, lanes)` to `(tiles, lanes)`, adding in the order of the lists."""
    total = np.zeros((len(errors), WIDE))
    for t in range(len(errors)):
        for q in range(len(weight)):
            for lane in range(WIDE):
                total[t, lane] += weight[q] * errors[t, q, lane]
    return total
