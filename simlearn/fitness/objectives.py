"""Objectives: the error of each individual on each list of a shard."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from simlearn.base.lanes import WIDE, aligned_zeros
from simlearn.base.limits import LIMITS
from simlearn.fitness import kernels
from simlearn.fitness.lists import Shard

_WHOLE_LIST = LIMITS["cases in one list"]
NAMED = {
    "index_error": (kernels.INDEX_ERROR, 0),
    "wrong_pairs": (kernels.WRONG_PAIRS, 0),
    "top_k": (kernels.TOP_K, 3),
    "ndcg": (kernels.NDCG, _WHOLE_LIST),
}


def tiled(theta: np.ndarray, width: int = WIDE) -> np.ndarray:
    """`(genes, individuals)` as `(tiles, genes + 1, width)`. The spare row ends the last blend."""
    tiles = aligned_zeros((-(-theta.shape[1] // width), len(theta) + 1, width))
    for tile, start in zip(tiles, range(0, theta.shape[1], width), strict=True):
        columns = theta[:, start : start + width]
        tile[:-1, : columns.shape[1]] = columns
    return tiles


@dataclass(frozen=True)
class Compiled:
    code: int
    k: int

    def __call__(self, shard: Shard, tiles: np.ndarray, n: int) -> np.ndarray:
        """Errors `(tiles, lists, lanes)`, of which the first `n` lanes in all are individuals."""
        return kernels.list_errors(shard, tiles, self.code, self.k)

    def of_similarities(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        """Each list's error for one measure. Single precision keeps the order of ranks exactly."""
        ranks = np.unique(-similarity, return_inverse=True)[1].astype(np.int32)[:, None]
        no_blends = np.empty((len(ranks), 0), np.float32)
        ranks.flags.writeable = no_blends.flags.writeable = False  # as in any shard
        theta = np.arange(ranks.max() + 1)[:, None]
        return self(shard._replace(gene=ranks, fraction=no_blends), tiled(theta), 1)[0, :, 0]


@dataclass(frozen=True)
class UsersOwn:
    """Calls `function(similarity[cases, individuals], utility[cases])` for each list."""

    function: Callable[[np.ndarray, np.ndarray], Any]

    def __call__(self, shard: Shard, tiles: np.ndarray, n: int) -> np.ndarray:
        distance = np.hstack([kernels.distances(shard, tile) for tile in tiles])[:, :n]
        weights = np.hstack(list(tiles[:, : shard.given.shape[1]]))[:, :n].astype(float)
        totals = np.maximum(shard.given @ weights, np.finfo(float).tiny)
        similarity = 1 - distance / np.repeat(totals, np.diff(shard.starts), axis=0)
        errors = np.zeros((len(totals), len(tiles) * WIDE))
        errors[:, :n] = self._errors(shard, np.maximum(similarity, 0))
        return errors.reshape(len(errors), len(tiles), WIDE).transpose(1, 0, 2)

    def of_similarities(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        return self._errors(shard, similarity[:, None])[:, 0]

    def _errors(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        # Lists are stored best first. Shuffled, a sort that keeps ties in place gains nothing.
        of_pair = np.repeat(np.arange(len(shard.weight)), np.diff(shard.starts))
        pairs = np.argsort(of_pair + 0.5 * np.random.default_rng(0).random(len(of_pair)))
        similarity, utility, n = similarity[pairs], shard.utility[pairs], similarity.shape[1]
        errors = np.empty((len(shard.weight), n))
        for q, (start, stop) in enumerate(pairwise(shard.starts.tolist())):
            error = self.function(similarity[start:stop], utility[start:stop])
            if np.shape(error) != (n,):
                raise ValueError(
                    f"the objective must return {n} errors, one for each individual; "
                    f"it returned the shape {np.shape(error)}"
                )
            errors[q] = error
        if not np.isfinite(errors).all():
            raise ValueError("the objective must return finite errors, not NaN or infinity")
        return errors


Objective = Compiled | UsersOwn


def objective_of(objective: Any) -> Objective:
    """From a function or a name. `"top_5"` and `"ndcg@10"` set how many places count."""
    if callable(objective):
        return UsersOwn(objective)
    if isinstance(objective, str):
        if objective in NAMED:
            return Compiled(*NAMED[objective])
        if cut := re.fullmatch(r"(top_|ndcg@)([1-9]\d{0,5})", objective):
            return Compiled(kernels.TOP_K if cut[1] == "top_" else kernels.NDCG, int(cut[2]))
    raise ValueError(
        f"unknown objective {objective!r}: give {', '.join(NAMED)}, top_5, ndcg@10 or a function"
    )
