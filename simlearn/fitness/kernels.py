"""The compiled fitness: score one list's cases for a tile of individuals, then judge their order.

θ comes in tiles `(tiles, genes, lanes)`. A pair's *distance* is the sum of its θ, so a smaller
distance is a higher similarity. Nothing the size of pairs × individuals is ever stored.
"""

import numpy as np

from simlearn.fitness.lists import Shard
from simlearn.lanes import WIDE, Lanes, full, if_less, load, multiply_add, store
from simlearn.limits import LIMITS
from simlearn_filters.compiling import kernel, subroutine

INDEX_ERROR, WRONG_PAIRS, TOP_K, NDCG = range(4)
_MAGNIFICATION = 2.0**80  # a power of two, so no digit changes
_DISCOUNTS = 1 / np.log2(2 + np.arange(LIMITS["cases in one list"]))


@subroutine
def longest_list(shard: Shard) -> int:
    longest = 0
    for q in range(len(shard.weight)):
        longest = max(longest, shard.starts[q + 1] - shard.starts[q])
    return longest


@kernel(inline="always")
def pair_distance(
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
        store(out, pair, pair_distance(shard.gene, shard.fraction, pair, tile, WIDE))
    return out


@subroutine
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


@subroutine
def _gain_missed(
    distance: np.ndarray, gain: np.ndarray, summed: np.ndarray, work: np.ndarray
) -> Lanes:
    """One minus the discounted gain, as a share of the best possible.

    `summed[r]` is the total discount of the first r places. Cases that tie share their places.
    """
    reached, best = full(0, WIDE), 0.0
    for i in range(len(gain)):
        if gain[i] == 0:
            break
        own, nearer, farther = load(distance, i, WIDE), full(0, WIDE), full(0, WIDE)
        for j in range(len(gain)):
            nearer += if_less(load(distance, j, WIDE), own, 1, 0)
            farther += if_less(own, load(distance, j, WIDE), 1, 0)
        store(work, 0, nearer)
        store(work, 1, len(gain) - farther)
        for lane in range(WIDE):
            first, end = np.uint32(work[0, lane]), np.uint32(work[1, lane])
            work[0, lane] = summed[end] - summed[first]
        reached += gain[i] * load(work, 0, WIDE) / (len(gain) - farther - nearer)
        best += gain[i] * (summed[i + 1] - summed[i])
    missed = 1 - reached / best
    return if_less(missed, 0, 0, missed)


@subroutine
def _top_relevance(tied: np.ndarray, worse: np.ndarray, k: int, out: np.ndarray) -> None:
    """1 for the teacher's best k cases, and for those tied with one, but 0 for the very worst."""
    for i in range(len(tied)):
        out[i] = tied[i] < k and worse[i] < len(tied)


@kernel
def list_errors(shard: Shard, tiles: np.ndarray, objective: int, k: int) -> np.ndarray:
    """Each list's error for each individual, `(tiles, lists, lanes)`."""
    errors = np.empty((len(tiles), len(shard.weight), WIDE), np.float32)
    longest = longest_list(shard)
    distance, relevance = np.empty((longest, WIDE), np.float32), np.empty(longest, np.float32)
    summed, work = np.zeros(longest + 1), np.empty((2, WIDE), np.float32)
    for place in range(longest):
        summed[place + 1] = summed[place] + _DISCOUNTS[place] * (place < k)
    gene, fraction = shard.gene, shard.fraction
    for t in range(len(tiles)):
        theta, out = tiles[t], errors[t]
        for q in range(len(shard.weight)):
            start, stop = shard.starts[q], shard.starts[q + 1]
            for pair in range(start, stop):
                magnified = pair_distance(gene, fraction, pair, theta, WIDE) * _MAGNIFICATION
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
                    _top_relevance(tied, worse, top, relevance)
                    gain = relevance[: stop - start]
                    for place in range(stop - start + 1):
                        summed[place] = min(place, top)
                store(out, q, _gain_missed(distance, gain, summed, work))
    return errors


@kernel
def weighted_sum(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From `(tiles, lists, lanes)` to `(tiles, lanes)`, adding in the order of the lists."""
    total = np.zeros((len(errors), WIDE))
    for t in range(len(errors)):
        for q in range(len(weight)):
            for lane in range(WIDE):
                total[t, lane] += weight[q] * errors[t, q, lane]
    return total
