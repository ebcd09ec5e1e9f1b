"""Compiled errors: score one list's cases for a tile of individuals, then judge their order.

θ comes in tiles `(tiles, genes, lanes)`. A pair's *distance* is the sum of its θ, so a smaller
distance is a higher similarity. Nothing the size of pairs × individuals is ever stored.
"""

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import WIDE, Lanes, aligned_zeros, full, if_less, load, multiply_add, store
from simlearn.base.limits import LIMITS
from simlearn.fitness.lists import Shard
from simlearn.structure.kernels import summed_loss

INDEX_ERROR, WRONG_PAIRS, TOP_K, NDCG = range(4)
_MAGNIFICATION = 2.0**80  # a power of two, so no digit changes
_DISCOUNTS = 1 / np.log2(2 + np.arange(LIMITS["cases in one list"]))


@subroutine
def _fill_distances(
    shard: Shard, start: int, stop: int, theta: np.ndarray, factor: float, out: np.ndarray
) -> None:
    for pair in range(start, stop):
        store(out, pair - start, summed_loss(shard.placed, pair, theta, WIDE) * factor)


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


@kernel(_nrt=False)
def _pair_errors(
    shard: Shard, theta: np.ndarray, weighted: bool, distance: np.ndarray, out: np.ndarray
) -> None:
    for q in range(len(shard.weight)):
        start, stop = shard.placed.starts[q], shard.placed.starts[q + 1]
        _fill_distances(shard, start, stop, theta, _MAGNIFICATION, distance)
        tied, worse = shard.first_tied[start:stop], shard.first_worse[start:stop]
        if weighted:  # as a constant, it leaves the innermost loop
            store(out, q, _misordered(distance, shard.gain[start:stop], tied, worse, True))
        else:
            store(out, q, _misordered(distance, shard.gain[start:stop], tied, worse, False))


def _gain_errors(shard: Shard, theta: np.ndarray, k: int, top_k: bool, out: np.ndarray) -> None:
    distance, work = np.empty((shard.longest, WIDE), np.float32), np.empty((2, WIDE), np.float32)
    relevance, summed = np.empty(shard.longest, np.float32), np.zeros(shard.longest + 1)
    _fill_gain_errors(shard, theta, k, top_k, distance, work, relevance, summed, out)


@kernel(_nrt=False)
def _fill_gain_errors(
    shard: Shard,
    theta: np.ndarray,
    k: int,
    top_k: bool,
    distance: np.ndarray,
    work: np.ndarray,
    relevance: np.ndarray,
    summed: np.ndarray,
    out: np.ndarray,
) -> None:
    for q in range(len(shard.weight)):
        start, stop = shard.placed.starts[q], shard.placed.starts[q + 1]
        _fill_distances(shard, start, stop, theta, 1.0, distance)
        size = stop - start
        counted = min(k, size // 2) if top_k else k
        for place in range(size):
            # The teacher's best k count, and those tied with one, but never the very worst.
            pair = start + place
            wanted = shard.first_tied[pair] < counted and shard.first_worse[pair] < size
            relevance[place] = wanted if top_k else shard.gain[pair]
            discount = 1.0 if top_k else _DISCOUNTS[place]
            summed[place + 1] = summed[place] + discount * (place < counted)
        store(out, q, _gain_missed(distance, relevance[:size], summed, work))


def list_errors(shard: Shard, tiles: np.ndarray, objective: int, k: int) -> np.ndarray:
    """Each list's error for each individual, `(tiles, lists, lanes)`."""
    errors = np.empty((len(tiles), len(shard.weight), WIDE), np.float32)
    distance = aligned_zeros((shard.longest, WIDE))
    for theta, out in zip(tiles, errors, strict=True):
        if objective in (INDEX_ERROR, WRONG_PAIRS):
            _pair_errors(shard, theta, objective == INDEX_ERROR, distance, out)
        else:
            _gain_errors(shard, theta, k, objective == TOP_K, out)
    return errors
