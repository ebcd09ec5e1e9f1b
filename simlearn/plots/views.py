"""Where each gene of a local measure is drawn. Plots and pages both start from here.

A view holds places and labels, never values, so that it serves similarities, ranges and evidence.
"""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.cluster import hierarchy

from simlearn.cases.kinds import Attribute, Curve, Cyclic, Number, Ordinal, Symbol, Taxonomy
from simlearn.plots.style import shorten

_TIME_UNITS = {"years": 365.25, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
_SECOND = 1 / 86400
_SHARES = {
    "set": "items the case lacks (−) or adds (+)",
    "text": "share of the text that differs",
}
_AXIS_LETTERS = 32  # that fit side by side under a curve
_CROWDED = 25  # an axis is compressed if its ends are this many times as far out as most points


@dataclass(frozen=True)
class CurveView:
    """`x` runs from 0 to 1 across the picture, with an entry for each core gene."""

    form: ClassVar[str] = "curve"

    x: np.ndarray
    labels: list[str]
    ticks: list[tuple[float, str]]
    axis: str
    note: str


@dataclass(frozen=True)
class TableView:
    """`genes[row, column]` scores the query `symbols[row]` against the case `symbols[column]`."""

    form: ClassVar[str] = "table"

    symbols: list[str]
    genes: np.ndarray
    note: str


@dataclass(frozen=True)
class TreeView:
    """Inner nodes, each before its children."""

    form: ClassVar[str] = "tree"

    nodes: list[str]
    depths: list[int]
    genes: np.ndarray
    note: str


View = CurveView | TableView | TreeView


def view_of(
    attribute: Attribute,
    genes: np.ndarray,
    most: int,
    unit: str = "",
    evidence: np.ndarray | None = None,
) -> View:
    """The view of one local measure, with at `most` so many symbols or nodes."""
    if isinstance(attribute, Symbol):
        return _table(attribute, genes, most, evidence)
    if isinstance(attribute, Taxonomy):
        return _tree(attribute, most)
    assert isinstance(attribute, Curve)
    return _curve(attribute, unit)


def number_text(value: float, signed: bool = False) -> str:
    """A number for people: thousands marked, four digits or so, and a true minus."""
    sign = "+" if signed and value else ""
    style = ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g"
    return f"{value + 0.0:{sign}{style}}".replace("-", "−")


def share_text(share: float) -> str:
    """A share in per cent, with a decimal only where it is small."""
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def cell_text(similarity: float) -> str:
    """A similarity in at most three characters."""
    return {"1.00": "1", "0.00": "0"}.get(text := f"{similarity:.2f}", text[1:])


def _curve(curve: Curve, unit: str) -> CurveView:
    points, axis, note = np.array(curve.points), curve.axis, ""
    if curve.kind == "date":
        fitting = (pair for pair in _TIME_UNITS.items() if curve.span >= 3 * pair[1])
        unit, days = next(fitting, ("seconds", _SECOND))
        points, axis = points / days, Curve.axis
    if isinstance(curve, Ordinal | Cyclic):
        order = [shorten(symbol, 12) for symbol in curve.order]
        order = order if len(order) <= 4 else [*order[:2], "…", order[-1]]
        note = " → ".join(order) or f"period {number_text(getattr(curve, 'period', 0))}"

    def label(position: float) -> str:
        if curve.kind in _SHARES:
            return number_text(round(100 * position), signed=points[0] < 0) + "%"
        return number_text(position, signed=points[0] < 0)

    span, typical = np.abs(points).max(), np.median(np.abs(points[points != 0]))
    if isinstance(curve, Number) and curve.scale == "log":
        x, ticks = points, _ratio_ticks(span)
        labels = [f"×{number_text(ratio)}" for ratio in curve.shown(points)]
        if curve.shift:
            axis += f", both shifted by {number_text(curve.shift)}"
    else:
        labels, axis = list(map(label, points)), _SHARES.get(curve.kind, axis)
        axis += f", {unit}" if unit else ""
        if span > _CROWDED * typical:
            x, note = np.arcsinh(points / typical), note or "ends compressed"
            powers = 10.0 ** np.arange(np.floor(np.log10(span)), np.log10(typical), -1)
            powers = powers[:: -(-len(powers) // 2)]
            places = np.array([0, *powers, *-powers])
            ticks = list(zip(np.arcsinh(places / typical), map(label, places), strict=True))
        else:
            whole = bool(getattr(curve, "order", ()))
            locator = MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole)
            x, places = points, np.array(locator.tick_values(points[0], points[-1]))
            ticks = [(place, label(place)) for place in places]
    ticks = sorted(((at - x[0]) / np.ptp(x), text) for at, text in ticks)
    ticks = [tick for tick in ticks if -0.001 <= tick[0] <= 1.001]
    if any(
        (len(a) + len(b)) / 2 + 1 > _AXIS_LETTERS * (j - i) for (i, a), (j, b) in pairwise(ticks)
    ):
        zero = np.abs([at + x[0] / np.ptp(x) for at, _ in ticks]).argmin()
        ticks = ticks[zero % 2 :: 2]
    return CurveView((x - x[0]) / np.ptp(x), labels, ticks, axis, note)


def _ratio_ticks(span: float) -> list[tuple[float, str]]:
    """Round factors up to e^span, and their inverses."""
    rounds = [1.001, 1.01, 1.02, 1.05, 1.1, 1.2, 1.5, 2, 3, 5, 10, 30, *10.0 ** np.arange(2, 300)]
    logs = np.log(rounds)
    outer = np.searchsorted(logs, span * 1.001) - 1
    inner = np.abs(logs - logs[outer] / 2).argmin()
    ticks = [(0.0, "×1")]
    for i in {inner, outer} if outer >= 0 else ():
        ticks += [(logs[i], f"×{number_text(rounds[i])}"), (-logs[i], f"÷{number_text(rounds[i])}")]
    return ticks


def _table(symbol: Symbol, genes: np.ndarray, most: int, evidence: np.ndarray | None) -> TableView:
    n, note = len(symbol.symbols), ""
    codes = np.arange(n)
    if n > most:
        cells = np.array(symbol.cells, dtype=int).reshape(-1, 2)
        # The symbols that resemble others say the most, and then those that are often judged.
        own = slice(1, 1 + len(cells))
        use = (genes[own] ** 2 + 1e-3) * (1 if evidence is None else np.sqrt(evidence[own] + 1e-3))
        busy = np.bincount(cells.ravel(), np.repeat(use, 2), n)
        codes = np.sort(np.argsort(-busy, kind="stable")[: most if len(cells) else min(most, 6)])
        note = f"{len(codes)} of {n:,} values"
    rows = symbol.genes_of(np.repeat(codes, len(codes)), np.tile(codes, len(codes)))
    rows = rows.reshape(len(codes), len(codes))
    symbols = [symbol.symbols[code] for code in codes]
    order = _reading_order(symbols, genes[rows])
    return TableView([symbols[i] for i in order], rows[np.ix_(order, order)], note)


def _reading_order(symbols: list[str], table: np.ndarray) -> np.ndarray:
    """Numbers by size; other symbols beside those that they resemble, so that groups show."""
    numbers = pd.to_numeric(pd.Series(symbols, dtype=object), errors="coerce")
    if numbers.notna().all():
        return np.argsort(numbers.to_numpy(), kind="stable")
    apart = (2 - table - table.T)[np.triu_indices(len(table), 1)]
    if len(table) < 3 or np.ptp(apart) < 1e-6:
        return np.arange(len(table))
    return hierarchy.leaves_list(hierarchy.linkage(apart, "average", optimal_ordering=True))


def _tree(taxonomy: Taxonomy, most: int) -> TreeView:
    n = len(taxonomy.tree)
    kept = min(n, most)  # parents have the smaller codes, so these are the top of the tree
    children: list[list[int]] = [[] for _ in range(kept)]
    for node in range(1, kept):
        children[taxonomy.parents[node]].append(node)
    waiting, codes, depths = deque([(0, 0)]), [], []
    while waiting:
        node, depth = waiting.popleft()
        codes.append(node)
        depths.append(depth)
        waiting.extendleft((child, depth + 1) for child in reversed(children[node]))
    note = f"the top {kept} of {n:,} groups" if kept < n else ""
    return TreeView([taxonomy.nodes[code] for code in codes], depths, np.array(codes) + 1, note)
