"""The horizontal axis of a curve: where its points stand, and which round numbers label it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from simlearn.base.wording import number_text
from simlearn.cases.kinds import Curve, Levels
from simlearn.cases.kinds.ruler import Ruler
from simlearn.structure.phrases import level_texts

Tick = tuple[float, str]

_LETTERS = 28  # that fit side by side under a curve
_TAIL = 0.11  # the width of an end that is squeezed
_WORTH_SQUEEZING = 2.5  # how much farther than the part that matters the ends must lie
_SETTLED = 0.1  # of a curve's height: what may be left to happen in a squeezed end
_FAR = 6  # times the distance at which half of the fall is done
_FAR_RATIO = 1.5  # the same on a log scale, where six times as far is ×64 in place of ×2
_NEAR_RATIO, _REMOTE_RATIO = np.log([3, 16])
_WORTH_SQUEEZING_RATIOS = 1.4
_GAINS = (1.001, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, *10.0 ** np.arange(1, 300))
_LOSSES = (0.999, 0.99, 0.98, 0.95, 0.9, 0.8, 0.7, 0.5, 1 / 3, 0.2, *0.1 ** np.arange(1, 300))


class Axis(NamedTuple):
    """Places run from 0 to 1 across the picture."""

    x: np.ndarray
    ticks: list[Tick]
    caption: str
    note: str
    squeezed: list[tuple[float, float]]


def curve_axis(curve: Curve, similarities: np.ndarray, unit: str = "") -> Axis:
    """The part in which the curve changes gets the width, and far ends are squeezed."""
    ruler = curve.ruler
    points = np.array(curve.points)
    by_ratio = ruler.scale == "ratio"
    reach = _reach(points, similarities, by_ratio=by_ratio)
    worth = _WORTH_SQUEEZING_RATIOS if by_ratio else _WORTH_SQUEEZING
    low = -_edge(-points, reach, worth)
    high = _edge(points, reach, worth)
    left = _TAIL * (low > points[0])
    right = 1 - _TAIL * (high < points[-1])
    knots = {points[0]: 0.0, low: left, high: right, points[-1]: 1.0}
    name, length = ruler.unit(max(-low, high))

    def tick(position: float) -> Tick:
        place = np.interp(position, list(knots), list(knots.values()))
        return float(place), _label(ruler, position / length, signed=points[0] < 0)

    ends = [end for end, edge in ((points[0], low), (points[-1], high)) if end != edge]
    rounds = _round_positions(ruler, low / length, high / length) * length
    ticks = _spaced(map(tick, [0, *ends, *rounds]))
    squeezed = [span for span in ((0.0, left), (right, 1.0)) if span[0] < span[1]]
    caption = ruler.caption
    if unit := name or (unit if ruler.scale == "amount" else ""):
        caption += f", in {unit}"
    note = "; ".join(filter(None, [ruler.note, "grey ends are squeezed" if squeezed else ""]))
    x = np.interp(points, list(knots), list(knots.values()))
    return Axis(x, ticks, caption, note, squeezed)


def levels_axis(levels: Levels, caption: str) -> Axis:
    """To scale, unless one gap between the levels would take most of the width."""
    places = np.array(levels.points or range(len(levels)), dtype=float)
    note = ""
    if len(places) > 3 and np.diff(places).max() > 0.75 * np.ptp(places):
        places = np.arange(len(places), dtype=float)
        note = "not to scale"
    x = (places - places[0]) / (np.ptp(places) or 1)
    ticks = list(zip(x.tolist(), level_texts(levels), strict=True))
    return Axis(x, _spaced([ticks[0], ticks[-1], *ticks[1:-1]]), caption, note, [])


def _reach(points: np.ndarray, values: np.ndarray, *, by_ratio: bool) -> float:
    """The distance from equality within which most of the curve's change lies."""
    height = np.ptp(values)
    if height == 0:
        return float(np.quantile(np.abs(points[points != 0]), 0.6, method="higher"))
    zero = int(np.flatnonzero(points == 0)[0])
    reaches = [0.0]
    for side in (np.s_[zero::-1], np.s_[zero:]):
        distances = np.abs(points[side])
        inwards = values[side][::-1]
        to_come = (np.maximum.accumulate(inwards) - np.minimum.accumulate(inwards))[::-1]
        settled = distances[np.argmax(to_come <= _SETTLED * height)]
        half_done = distances[np.argmax(to_come <= to_come[0] / 2)]
        far = _farthest_ratio_to_scale(distances, half_done) if by_ratio else np.inf
        reaches.append(min(settled, _FAR * half_done, far))
    return float(max(reaches))


def _farthest_ratio_to_scale(distances: np.ndarray, half_done: float) -> float:
    """A point a little past half of the fall, and no remote one unless it is the first."""
    near = distances[distances <= max(_FAR_RATIO * half_done, _NEAR_RATIO)]
    return float(near[near <= _REMOTE_RATIO].max() or distances[1:].min(initial=np.inf))


def _edge(points: np.ndarray, reach: float, worth: float) -> float:
    """Where the positive side stops being to scale: at a point if possible, as lines join those."""
    end = points.max()
    if end <= worth * reach:
        return float(end)
    beyond = points[points >= reach].min()
    return float(beyond if beyond <= 2 * reach else reach)


def _round_positions(ruler: Ruler, low: float, high: float) -> np.ndarray:
    """Those that are worth a label, the most wanted first."""
    if ruler.scale == "ratio":
        rounds = np.log([*_GAINS, *_LOSSES])
        rounds = rounds[(rounds >= 1.001 * low) & (rounds <= 1.001 * high)]
        outer = [rounds.min(initial=0), rounds.max(initial=0)]
        halfway = [rounds[np.abs(rounds - end / 2).argmin()] for end in outer if end]
        return np.array([*outer, *halfway])
    locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=ruler.scale == "steps")
    rounds = np.array(locator.tick_values(low, high))
    slack = 1e-3 * (high - low)
    steps = np.round(rounds / (rounds[1] - rounds[0]))
    order = np.lexsort([np.abs(steps), steps % 2])  # every second one, if not all fit
    return np.array([at for at in rounds[order] if low - slack <= at <= high + slack])


def _label(ruler: Ruler, position: float, *, signed: bool) -> str:
    if position == 0:
        return "same" if ruler.scale == "ratio" else "0"
    if ruler.scale == "ratio" and abs(position) > np.log(2.01):
        return ("×" if position > 0 else "÷") + number_text(np.exp(min(abs(position), 700)), 2)
    if ruler.scale in ("ratio", "share"):
        share = np.expm1(position) if ruler.scale == "ratio" else position
        return number_text(100 * share, 3, signed=signed) + "%"
    return number_text(position, 3, signed=signed)


def _spaced(ticks: Iterable[Tick]) -> list[Tick]:
    """Each tick that does not touch an earlier one."""
    kept: list[Tick] = []
    for place, text in ticks:
        if all(
            _LETTERS * abs(place - at) >= (len(text) + len(other)) / 2 + 0.6 and text != other
            for at, other in kept
        ):
            kept.append((place, text))
    return sorted(kept)
