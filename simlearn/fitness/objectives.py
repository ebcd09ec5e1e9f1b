"""Objectives: the error of each individual on each list of a shard."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from simlearn.base.lanes import NARROW, WIDE, aligned_zeros
from simlearn.base.limits import LIMITS
from simlearn.fitness import order_errors
from simlearn.fitness.lists import Shard
from simlearn.fitness.placing import freeze
from simlearn.structure import kernels

_WHOLE_LIST = LIMITS["cases in one list"]
NAMED = {
    "index_error": (order_errors.INDEX_ERROR, 0),
    "wrong_pairs": (order_errors.WRONG_PAIRS, 0),
    "top_k": (order_errors.TOP_K, 3),
    "ndcg": (order_errors.NDCG, _WHOLE_LIST),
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

    def of_sums(self, shard: Shard, theta: np.ndarray) -> np.ndarray:
        """Errors `(lists, individuals)` of plain sums, scored and judged in one pass."""
        errors = order_errors.list_errors(shard, tiled(theta), self.code, self.k)
        return np.hstack(list(errors))[:, : theta.shape[1]]

    def of_distances(self, shard: Shard, distances: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Errors `(lists, individuals)`, as of sums in which each pair has one gene of its own."""
        own_gene = np.arange(len(distances), dtype=np.int32)[:, None]
        no_blends = np.empty((len(distances), 0), np.float32)
        freeze(own_gene, no_blends)
        placed = shard.placed._replace(gene=own_gene, fraction=no_blends)
        return self.of_sums(shard._replace(placed=placed), distances)

    def of_similarities(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        """Each list's error for one measure. Single precision keeps the order of ranks exactly."""
        ranks = np.unique(-similarity, return_inverse=True)[1][:, None]
        return self.of_distances(shard, ranks, totals=np.empty(0))[:, 0]


@dataclass(frozen=True)
class UsersOwn:
    """Calls `function(similarity[cases, individuals], utility[cases])` for each list."""

    function: Callable[[np.ndarray, np.ndarray], Any]

    def of_sums(self, shard: Shard, theta: np.ndarray) -> np.ndarray:
        placed = shard.placed
        tiles = [kernels.scores_of(placed, None, tile).distances for tile in tiled(theta, NARROW)]
        totals = placed.given @ theta[: placed.given.shape[1]].astype(float)
        return self.of_distances(shard, np.hstack(tiles)[:, : theta.shape[1]], totals)

    def of_distances(self, shard: Shard, distances: np.ndarray, totals: np.ndarray) -> np.ndarray:
        totals = np.maximum(totals.astype(float), np.finfo(float).tiny)
        similarity = 1 - distances / np.repeat(totals, np.diff(shard.placed.starts), axis=0)
        return self._errors(shard, np.maximum(similarity, 0))

    def of_similarities(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        return self._errors(shard, similarity[:, None])[:, 0]

    def _errors(self, shard: Shard, similarity: np.ndarray) -> np.ndarray:
        # Lists are stored best first. Shuffled, a sort that keeps ties in place gains nothing.
        of_pair = np.repeat(np.arange(len(shard.weight)), np.diff(shard.placed.starts))
        pairs = np.argsort(of_pair + 0.5 * np.random.default_rng(0).random(len(of_pair)))
        similarity, utility, n = similarity[pairs], shard.utility[pairs], similarity.shape[1]
        errors = np.empty((len(shard.weight), n))
        for q, (start, stop) in enumerate(pairwise(shard.placed.starts.tolist())):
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
    if isinstance(objective, Compiled | UsersOwn):
        return objective
    if callable(objective):
        return UsersOwn(objective)
    if isinstance(objective, str):
        if objective in NAMED:
            return Compiled(*NAMED[objective])
        if cut := re.fullmatch(r"(top_|ndcg@)([1-9]\d{0,5})", objective):
            return Compiled(
                order_errors.TOP_K if cut[1] == "top_" else order_errors.NDCG, int(cut[2])
            )
    raise ValueError(
        f"unknown objective {objective!r}: give {', '.join(NAMED)}, top_5, ndcg@10 or a function"
    )
