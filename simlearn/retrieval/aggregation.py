"""The equations of `structure.py`, compiled for retrieval.

A query's weights are scaled so that the *distance* of a case, which combines its losses, is from 0
to 1. It never falls as a local drop rises, so the same equations turn bounds on drops into a bound
on the distance. They take floats, arrays, or lanes of 16 bits in which 2**16 stands for 1.
"""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from numba.extending import overload

from simlearn.base.compiling import SUBROUTINE_OPTIONS, subroutine
from simlearn.base.lanes import Lanes, if_less, share_of
from simlearn.retrieval.records import Scoring
from simlearn.structure.formula import DIGITS
from simlearn.structure.structure import Between

COMBINATIONS = get_args(Between)
_WEAKEST, _PRODUCT, _EUCLIDEAN = map(COMBINATIONS.index, ("weakest", "product", "euclidean"))
RESOLUTION = 10.0**DIGITS
_ROUNDING_ERROR = 1e-14


def _for_all(
    of_arrays: Callable[..., Any], of_floats: Callable[..., Any], of_lanes: Callable[..., Any]
) -> Callable[..., Any]:
    """A function for Python's arrays, and for the kernels' floats and lanes."""

    def function(a: Any, b: Any) -> Any:
        return of_arrays(a, b)

    choose = overload(function, jit_options=SUBROUTINE_OPTIONS, strict=False)
    choose(lambda a, b: of_lanes if isinstance(a, Lanes) else of_floats)
    return function


def _share_of_float(a: Any, b: Any) -> Any:
    return (1 - a) * b


lesser = _for_all(np.minimum, lambda a, b: a if a < b else b, lambda a, b: if_less(a, b, a, b))
_greater = _for_all(np.maximum, lambda a, b: b if a < b else a, lambda a, b: if_less(a, b, b, a))
_share_of_rest = _for_all(_share_of_float, _share_of_float, lambda a, b: share_of(2**16 - 1 - a, b))


@subroutine
def loss(combine: int, weight: Any, drop: Any) -> Any:
    return weight * (drop * (2 - drop) if combine == _EUCLIDEAN else drop)


@subroutine
def within(takes_best: bool, so_far: Any, more: Any) -> Any:
    """A group's loss with one more attribute's. It starts from the terms' `neutral`."""
    return lesser(so_far, more) if takes_best else so_far + more


@subroutine
def between(combine: int, so_far: Any, more: Any) -> Any:
    """The distance with one more group's loss. It starts from 0."""
    if combine == _WEAKEST:
        return _greater(so_far, more)
    return so_far + (_share_of_rest(so_far, more) if combine == _PRODUCT else more)


@subroutine
def similarity(combine: int, distance: float) -> float:
    kept = 1 - distance
    if kept < _ROUNDING_ERROR:  # which a root would magnify
        return 0.0
    return np.rint((np.sqrt(kept) if combine == _EUCLIDEAN else kept) * RESOLUTION) / RESOLUTION


@subroutine
def farthest(combine: int, score: Any) -> Any:
    """A distance that no case with at least this score exceeds."""
    return 1 - (score * score if combine == _EUCLIDEAN else score) + 4 / RESOLUTION


def aggregating(drop_of: Callable[..., float]) -> Callable[..., float]:
    """A subroutine that combines `drop_of(scoring, asked, term, a, subject)` into a distance.

    It returns early, with part of the distance, once that passes `limit`.
    """

    def distance(scoring: Scoring, asked: Any, q: int, subject: Any, limit: float) -> float:
        total = 0.0
        for group in scoring.groups:
            first = q * len(scoring.slots)
            part = asked.terms[first + group.start].neutral
            for a in range(group.start, group.stop):
                term = asked.terms[first + a]
                if term.weight > 0:
                    drop = drop_of(scoring, asked, term, np.int64(a), subject)
                    part = within(group.takes_best, part, loss(scoring.combine, term.weight, drop))
                    if not group.takes_best and between(scoring.combine, total, part) > limit:
                        break
            total = between(scoring.combine, total, part)
            if total > limit:
                break
        return total

    # Compiled code is told apart by its name.
    distance.__qualname__ += drop_of.__name__
    return subroutine(distance)


@subroutine
def normalise(groups: np.ndarray, combine: int, terms: np.ndarray) -> None:
    """Scale the weights of one query's terms, and give each its `neutral`."""
    scale = 0.0
    for group in groups:
        most = 0.0
        for a in range(group.start, group.stop):
            if terms[a].weight > 0:
                most = within(group.takes_best and most > 0, most, terms[a].weight)
        scale = _greater(scale, most) if combine in (_WEAKEST, _PRODUCT) else scale + most
        for a in range(group.start, group.stop):
            terms[a].neutral = most if group.takes_best else 0.0
    for term in terms:
        term.weight = term.weight / scale if scale > 0 else 0.0
        term.neutral /= scale if scale > 0 else 1.0
