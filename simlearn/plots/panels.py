"""A measure as one figure: its weights, and a panel for each local measure."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_list_like

from simlearn.base.limits import check_limit
from simlearn.plots import style
from simlearn.plots.style import new_figure, plain, shorten, style_axes
from simlearn.plots.views import CurveView, TableView, TreeView, cell_text, share_text, view_of
from simlearn.structure.formula import Formula

_PANEL_WIDTH, _PANEL_HEIGHT = 3.2, 2.7  # inches
_BARS_IN_A_PANEL = 13
_USUAL_PANELS = 18
_MOST_SYMBOLS, _MOST_SYMBOLS_WITH_NUMBERS = 12, 8


def plot_measure(measure: Formula, attributes: Iterable[Any] | None = None) -> Figure:
    """Draw the weights, the curves in the user's units, and the tables as heat maps.

    Parameters
    ----------
    attributes : list, optional
        The attributes that get a panel. By default the 18 heaviest do, heaviest first.

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"price": [400, 600, 800], "drive": ["ROM", "RW", "RW"]})
    >>> [axes.get_title("left") for axes in plot_measure(Measure.default(cases)).axes]
    ['Weights', 'price', 'drive']
    """
    weights = measure.weights.sort_values(ascending=False, kind="stable")
    if attributes is None:
        names = weights.index[:_USUAL_PANELS].tolist()
    else:
        names = list(attributes) if is_list_like(attributes) else [attributes]
    check_limit("attributes in one plot", len(names), "plot them in several figures")
    rows, columns, tall = _grid(len(names), 1 if len(weights) <= _BARS_IN_A_PANEL else 2)
    figure = new_figure(columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT)
    figure.set_layout_engine("constrained", w_pad=0.13, h_pad=0.11)
    grid = figure.add_gridspec(rows, columns)

    def panel(place: Any) -> Axes:
        # In a subfigure, one panel's long labels do not narrow its whole column.
        return figure.add_subfigure(grid[place]).add_subplot()

    draw_weights(panel(np.s_[:tall, 0]), weights, tall * _BARS_IN_A_PANEL)
    free = (place for place in np.ndindex(rows, columns) if place[1] or place[0] >= tall)
    for name, place in zip(names, free, strict=False):
        draw_local(panel(place), measure, name)
    if attributes is None and len(names) < len(weights):
        figure.supxlabel(
            f"The {len(names)} heaviest of {len(weights):,} attributes, with "
            f"{share_text(weights[names].sum())} of the weight. plot(attributes=[…]) draws others.",
            **plain(9, style.MUTED),
        )
    return figure


def draw_weights(axes: Axes, weights: pd.Series, most: int = 25) -> None:
    """Bars for at `most` so many weights, heaviest first. The label below sums up the others."""
    shown = weights.nlargest(most)
    others = weights.drop(shown.index)
    rest = f"{len(others):,} more share {share_text(others.sum())}" if len(others) else ""
    style_axes(axes, "Weights", rest, grid="")
    _draw_bars(axes, list(map(shorten, shown.index)), shown.to_numpy(), map(share_text, shown))


def draw_local(axes: Axes, measure: Formula, name: Any) -> None:
    """One attribute's curve, table or tree."""
    attribute, genes = measure.part(name)
    view = view_of(attribute, genes, _MOST_SYMBOLS)
    title = shorten(name, 22)
    if isinstance(view, CurveView):
        style_axes(axes, title, "\n".join(filter(None, [view.axis, view.note])), "similarity")
        _draw_curve(axes, view, genes[: attribute.n_core], attribute.equal)
    elif isinstance(view, TableView):
        style_axes(axes, title, f"case ({view.note})" if view.note else "case", "query", grid="")
        _draw_table(axes, view, genes[view.genes])
    else:
        label = "\n".join(filter(None, ["similarity within a group", view.note]))
        style_axes(axes, title, label, grid="")
        _draw_tree(axes, view, genes[view.genes])
    weight = share_text(measure.genes[measure.schema.position(name)])
    axes.set_title(weight, loc="right", **plain(10, style.MUTED))


def _grid(panels: int, tall: int) -> tuple[int, int, int]:
    """Rows, columns, and the rows that the weights take: at least `tall`, and a spare one."""
    cells = tall + panels
    widths = (
        [1 + panels] if panels < 3 else [3, 2] if cells <= 6 else [4, 3] if cells <= 12 else [4, 5]
    )
    columns = min(widths, key=lambda width: max(-cells % width - 1, 0) + 0.1 * (-cells % width))
    rows = max(tall, -(-cells // columns))
    spare = rows > tall == 1 and rows * columns > cells
    return rows, columns, tall + spare


def _draw_bars(axes: Axes, labels: list[str], values: np.ndarray, texts: Iterable[str]) -> None:
    places = np.arange(len(values))
    bars = axes.barh(places, values, height=0.68, color=style.BLUE)
    axes.bar_label(bars, list(texts), padding=3, **plain(8, style.MUTED))
    axes.set_yticks(places, labels, **plain(8.5))
    # A few bars keep a bar's usual thickness.
    axes.set(xticks=[], xlim=(0, 1.22 * values.max() or 1), ylim=(max(len(values), 4) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)


def _draw_curve(axes: Axes, view: CurveView, similarities: np.ndarray, equal: int) -> None:
    axes.axvline(view.x[equal], color=style.GREY, linewidth=0.8, linestyle=(0, (2, 3)))
    axes.fill_between(view.x, similarities, color=style.BLUE, alpha=0.1, linewidth=0)
    marker = "o" if len(view.x) <= 60 else ""
    axes.plot(view.x, similarities, color=style.BLUE, linewidth=1.9, marker=marker, markersize=2.6)
    axes.set_xticks([at for at, _ in view.ticks], [text for _, text in view.ticks], usetex=False)
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.05))
    axes.spines["bottom"].set_visible(False)


def _draw_table(axes: Axes, view: TableView, table: np.ndarray) -> None:
    n = len(table)
    axes.spines["bottom"].set_visible(False)
    labels = [shorten(symbol, 13) for symbol in view.symbols]
    size = 8.5 if n <= _MOST_SYMBOLS_WITH_NUMBERS else 7.5
    slanted = n * (1 + max(map(len, labels), default=0)) > 32
    font = plain(size, rotation=40, ha="right", rotation_mode="anchor") if slanted else plain(size)
    axes.set_xticks(np.arange(n) + 0.5, labels, **font)
    axes.set_yticks(np.arange(n) + 0.5, labels, **plain(size))
    if not n:
        return
    mesh = axes.pcolormesh(table, cmap=style.HEAT, vmin=0, vmax=1, edgecolor="white", linewidth=0.8)
    axes.set_ylim(n, 0)
    if n > _MOST_SYMBOLS_WITH_NUMBERS:
        bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1)), ticks=[0, 1])
        bar.ax.tick_params(length=0, labelsize=8, labelcolor=style.MUTED)
        bar.ax.spines[:].set_visible(False)
        return
    for (row, column), value in np.ndenumerate(table):
        colour = "white" if value >= style.DARK_FROM else style.INK
        font = plain(8.5 if n <= 5 else 7, colour, ha="center", va="center", in_layout=False)
        axes.text(column + 0.5, row + 0.5, cell_text(value), **font)


def _draw_tree(axes: Axes, view: TreeView, values: np.ndarray) -> None:
    labels = [shorten(node, 16) for node in view.nodes]
    _draw_bars(axes, labels, values, (f"{value:.2f}" for value in values))
    axes.set_xlim(0, 1.15)
    indents = 7 * np.minimum(view.depths, 6)
    width = max(indent + 5.6 * len(label) for indent, label in zip(indents, labels, strict=True))
    for tick, indent in zip(axes.yaxis.get_major_ticks(), indents, strict=True):
        tick.label1.set(ha="left", transform=axes.get_yaxis_text1_transform(width + 4 - indent)[0])
