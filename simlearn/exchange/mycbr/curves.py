"""myCBR's numeric functions as curves."""

from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from scipy.special import expit

from simlearn.cases.kinds import Number
from simlearn.tables.reading.mycbr.archive import number, similarity, text

TOLERANCE = 1e-6  # of a bent shape that is sampled
END_MARGIN = 1e-6  # myCBR drops a point at the full range, so exports end this share short of it
_ROUNDING = 1e-12
_BENT = f"its bent curve is followed to within {TOLERANCE:g} by sampling points"
_PROBES = np.arange(1, 8) / 8


class Shape(NamedTuple):
    """A similarity as a function of position, which is smooth between the `knots`."""

    at: Callable[[np.ndarray], np.ndarray]
    knots: np.ndarray
    notes: tuple[str, ...] = ()


def read_curve(
    attribute: Element, function: Element, power: int
) -> tuple[Number, np.ndarray, list[str]]:
    """The attribute, its similarities to the `power`, and where they depart from myCBR's."""
    name = text(attribute, "name")
    least = number(attribute, "min")
    most = number(attribute, "max")
    if not 0 <= (span := most - least) < np.inf:
        raise ValueError(f"its range, {least:g} to {most:g}, is empty or too wide")
    if span == 0:
        return Number(name=name, points=(-1, 0, 1)), np.ones(3), []
    kind = text(function, "type")
    mode = function.get("mode", "DIFFERENCE")
    whole = attribute.get("type") == "Integer" and mode == "DIFFERENCE"
    finest = 1.0 if whole else _ROUNDING * min(span, 1)
    if kind.startswith("Advanced") and mode == "QUOTIENT":
        shape = _quotient(function, least, most)
    elif kind.startswith("Advanced") and mode == "DIFFERENCE":
        shape = _drawn(function, span, whole)
    elif kind in ("Integer", "Float", "Double") and mode == "DIFFERENCE":
        shape = _simple(function, span, whole, finest)
    else:
        raise ValueError(f"its function is of type {kind} in {mode} mode")
    if shape.at(np.zeros(1))[0] != 1:
        raise ValueError("it scores equal values below 1")
    points, notes = _sampled(lambda x: shape.at(x) ** power, shape.knots, finest, whole=whole)
    points, values = _without_flat_ends(points, shape.at(points) ** power)
    curve = Number(
        name=name, points=points.tolist(), scale="log" if mode == "QUOTIENT" else "linear"
    )
    return curve, values, [*shape.notes, *notes]


def falling_line(power: int) -> tuple[tuple[float, ...], np.ndarray, list[str]]:
    """The points, similarities and notes of 1 − position, to the `power`."""
    points, notes = _sampled(lambda x: (1 - x) ** power, np.arange(2.0), _ROUNDING, whole=False)
    return tuple(points.tolist()), (1 - points) ** power, notes


def _points(function: Element, implicit: dict[float, float]) -> tuple[np.ndarray, np.ndarray]:
    written = {number(p, "x") + 0.0: similarity(p, "y") for p in function.iterfind("point")}
    x, y = np.array(sorted((implicit | written).items())).T
    return x, np.where(y > 1 - _ROUNDING, 1.0, y)  # exports stay just below 1


def _drawn(function: Element, span: float, whole: bool) -> Shape:
    x, y = _points(function, {-span: 0, 0: 1, span: 0} if whole else {0: 1})
    notes = []
    reach = span * (1 - 2 * END_MARGIN)
    if not whole and (np.abs(x) >= span).any():
        notes.append(
            f"myCBR drops its points at ±{span:g} and beyond, and then scores −1 past the last one "
            "left; here they are kept"
        )
    if x[0] > -reach or x[-1] < reach:
        notes.append(
            f"myCBR scores −1 outside its points, {x[0]:g} to {x[-1]:g}; here the curve goes on "
            f"to 0 at ±{span:g}"
        )
    if x[0] > -reach:
        x = np.append(-span, x)
        y = np.append(0, y)
    if x[-1] < reach:
        x = np.append(x, span)
        y = np.append(y, 0)
    return Shape(lambda d: np.interp(d, x, y), np.clip(x, -span, span), tuple(notes))


def _quotient(function: Element, least: float, most: float) -> Shape:
    """Straight lines over case / query, which bend on a log scale."""
    if least <= 0:
        raise ValueError("it compares by QUOTIENT, and its range includes 0 or less")
    x, y = _points(function, {1: 1})
    low = least / most
    high = most / least
    if (x[0] > low and y[0]) or (x[-1] < high and y[-1]):
        raise ValueError(f"its QUOTIENT curve leaves ratios outside {x[0]:g} to {x[-1]:g} open")
    knots = np.log(np.clip([low, *x, high], low, high))
    return Shape(lambda d: np.interp(np.exp(d), x, y), knots)


def _simple(function: Element, span: float, whole: bool, finest: float) -> Shape:
    left, right = (_side(function, side, span, whole) for side in "lr")

    def at(d: np.ndarray) -> np.ndarray:
        return np.where(d == 0, 1.0, np.where(d < 0, left.at(np.abs(d)), right.at(np.abs(d))))

    def knots(side: Shape) -> np.ndarray:
        after_jump = [finest] if side.at(np.zeros(1))[0] != 1 else []
        return np.clip([*side.knots, *after_jump, span], finest, span)

    return Shape(at, np.concatenate([-knots(left), [0], knots(right)]))


def _side(function: Element, side: str, span: float, whole: bool) -> Shape:
    """One side of a simple function, over the distance from the query."""
    kind = text(function, f"{side}type")
    key = f"{side}param"
    none = np.empty(0)
    parameter = number(function, key)
    if kind == "CONSTANT":
        level = similarity(function, key)
        return Shape(lambda d: np.full(d.shape, level), none)
    if kind == "POLYNOMIAL_WITH" and parameter >= 0:
        return Shape(lambda d: np.maximum(1 - d / span, 0) ** parameter, none)
    edge = abs(parameter)
    if kind == "SMOOTH_STEP_AT":
        return Shape(lambda d: expit((edge - d) / span * 100), none)
    if kind == "STEP_AT":
        knots = np.floor([edge, edge + 1]) if whole else [edge, np.nextafter(edge, np.inf)]
        return Shape(lambda d: np.where(d <= edge, 1.0, 0.0), np.array(knots))
    raise ValueError(f"its shape is {kind} {parameter:g}")


def _sampled(
    at: Callable[[np.ndarray], np.ndarray], knots: np.ndarray, finest: float, *, whole: bool
) -> tuple[np.ndarray, list[str]]:
    """Halve each segment until it is straight to within the tolerance, and note if any bent."""
    points = np.unique(knots)
    while True:
        low = points[:-1, None]
        high = points[1:, None]
        probes = low + (high - low) * _PROBES
        probes = np.round(probes) if whole else probes
        inside = (probes > low) & (probes < high) & (high - low > finest)
        errors = np.abs(at(probes) - np.interp(probes, points, at(points))) * inside
        if not (bent := errors.max(axis=1) > 0.8 * TOLERANCE).any():
            return points, [_BENT] if errors.max() > _ROUNDING else []
        # Between whole numbers, the middle may round to an end.
        split = np.where(inside, np.abs(_PROBES - 0.5), np.inf).argmin(axis=1)
        points = np.union1d(points, probes[bent, split[bent]])


def _without_flat_ends(points: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A curve is flat past its ends anyway. Each side keeps a point."""
    zero = int(np.searchsorted(points, 0))
    changes = np.flatnonzero(np.diff(values))
    kept = slice(min([zero - 1, *changes[:1]]), max([zero, *changes[-1:]]) + 2)
    return points[kept], values[kept]
