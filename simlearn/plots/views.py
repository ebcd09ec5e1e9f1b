"""Where each gene of a local measure is drawn. Plots and pages both start from here.

A view holds places and labels, never values, so that it serves similarities, ranges and evidence.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from simlearn.cases.kinds import Attribute, Curve, Merit, Symbol, Taxonomy
from simlearn.plots.axes import Axis, Tick, curve_axis, levels_axis
from simlearn.structure.phrases import brief, level_texts, query_level_texts

_MOST_LINES = 6


@dataclass(frozen=True)
class CurveView:
    """A line for each row of `genes`, over `x`, which runs from 0 to 1 across the picture."""

    form: ClassVar[str] = "curve"

    x: np.ndarray
    ticks: list[Tick]
    axis: str
    note: str
    squeezed: list[tuple[float, float]]
    genes: np.ndarray
    equal: float | None = None  # the place of equal values
    legend: list[str] = field(default_factory=list)
    legend_title: str = ""


@dataclass(frozen=True)
class TableView:
    """`genes[row, column]` scores the query `rows[row]` against the case `symbols[column]`."""

    form: ClassVar[str] = "table"

    rows: list[str]
    symbols: list[str]
    genes: np.ndarray
    note: str
    down: str = "query"
    across: str = "case"


@dataclass(frozen=True)
class TreeView:
    """Bars: inner nodes, each before its children, or the symbols of a merit."""

    form: ClassVar[str] = "tree"

    nodes: list[str]
    depths: list[int]
    genes: np.ndarray
    note: str
    axis: str = "similarity within a branch"


View = CurveView | TableView | TreeView


def view_of(
    attribute: Attribute,
    genes: np.ndarray,
    most: int,
    unit: str = "",
    evidence: np.ndarray | None = None,
) -> View:
    """The view of one local measure, with at `most` so many symbols or nodes."""
    if isinstance(attribute, Curve):
        axis = curve_axis(attribute, genes[: attribute.n_core], unit)
        return _lines(axis, np.arange(attribute.n_core)[None], equal=axis.x[attribute.equal])
    if isinstance(attribute, Merit):
        return _merit(attribute, genes, most, unit)
    if isinstance(attribute, Symbol):
        return _table(attribute, genes, most, evidence)
    assert isinstance(attribute, Taxonomy)
    return _tree(attribute, most)


def cell_text(similarity: float) -> str:
    """A similarity in at most three characters."""
    return {"1.00": "1", "0.00": "0"}.get(text := f"{similarity:.2f}", text[1:])


def _lines(axis: Axis, genes: np.ndarray, **others: Any) -> CurveView:
    return CurveView(axis.x, axis.ticks, axis.caption, axis.note, axis.squeezed, genes, **others)


def _merit(merit: Merit, genes: np.ndarray, most: int, unit: str) -> View:
    """Lines along whichever side is a scale, if they are few; otherwise bars or a table."""
    grid = merit.grid
    own = f"the case's {brief(merit.column)}"
    along = f"{own}, in {unit}" if unit else own
    values = level_texts(merit.of)
    columns = _least_usual(genes[grid].mean(axis=0), most)
    note = f"{len(columns)} of {len(values):,} values" if len(columns) < len(values) else ""
    if merit.by is None:
        if merit.of.blends:
            return _lines(levels_axis(merit.of, along), grid)
        if merit.of.scale == "symbol":
            columns = columns[np.argsort(-genes[grid[0, columns]], kind="stable")]
        shown = [values[column] for column in columns]
        return TreeView(shown, [0] * len(shown), grid[0, columns], note, f"the score for {own}")
    asker = f"the query's {brief(merit.by.column)}"
    selectors = query_level_texts(merit.by)
    if merit.of.blends and len(selectors) <= _MOST_LINES:
        return _lines(levels_axis(merit.of, along), grid, legend=selectors, legend_title=asker)
    if merit.by.blends and len(values) <= _MOST_LINES:
        return _lines(levels_axis(merit.by, asker), grid[:-1].T, legend=values, legend_title=own)
    rows = _least_usual(genes[grid].std(axis=1), most)
    if len(rows) < len(selectors):
        note = "; ".join(filter(None, [note, f"{len(rows)} of {len(selectors):,} rows"]))
    down = [selectors[row] for row in rows]
    across = [values[column] for column in columns]
    return TableView(down, across, grid[np.ix_(rows, columns)], note, asker, own)


def _least_usual(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of the `most` values that are the least usual, in their own order."""
    return np.sort(np.argsort(-np.abs(values - np.median(values)), kind="stable")[:most])


def _table(symbol: Symbol, genes: np.ndarray, most: int, evidence: np.ndarray | None) -> TableView:
    n = len(symbol.symbols)
    note = ""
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
    symbols = [symbols[i] for i in order]
    return TableView(symbols, symbols, rows[np.ix_(order, order)], note)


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
    waiting = [(0, 0)]
    codes = []
    depths = []
    while waiting:
        node, depth = waiting.pop()
        codes.append(node)
        depths.append(depth)
        waiting.extend((child, depth + 1) for child in reversed(children[node]))
    note = f"the top {kept} of {n:,} branches" if kept < n else ""
    return TreeView([taxonomy.nodes[code] for code in codes], depths, np.array(codes) + 1, note)
