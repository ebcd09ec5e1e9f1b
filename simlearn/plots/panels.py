"""A measure as one figure: its weights, and a panel for each local measure."""

import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory
from pandas.api.types import is_list_like

from simlearn.base.limits import check_limit
from simlearn.base.wording import share_text
from simlearn.cases.showing import shorten
from simlearn.plots import style
from simlearn.plots.overview import ContextView, Overview, drawing_order, overview
from simlearn.plots.style import new_figure, plain, style_axes
from simlearn.plots.views import CurveView, TableView, cell_text, view_of
from simlearn.structure.formula import Formula

_PANEL_WIDTH, _PANEL_HEIGHT = 3.2, 2.7  # inches
_BARS_IN_A_PANEL = 13
_USUAL_PANELS = 18
_MOST_CONTEXTS = 4
_MOST_SYMBOLS, _MOST_SYMBOLS_WITH_NUMBERS = 12, 8


def plot_measure(measure: Formula, attributes: Iterable[Any] | None = None) -> Figure:
    """Draw the weights, any groups and contexts, and the curves and tables.

    Parameters
    ----------
    attributes : list, optional
        The columns or attributes that get a panel. By default the 18 heaviest do, heaviest first.

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"price": [400, 600, 800], "drive": ["ROM", "RW", "RW"]})
    >>> [axes.get_title("left") for axes in plot_measure(Measure.default(cases)).axes]
    ['Weights', 'price', 'drive']
    """
    weights = measure.weights.sort_values(ascending=False, kind="stable")
    schema = measure.schema
    if attributes is None:
        drawn = drawing_order(measure)[:_USUAL_PANELS]
    else:
        names = list(attributes) if is_list_like(attributes) else [attributes]
        check_limit("attributes in one plot", len(names), "plot them in several figures")
        drawn = [a for name in names for a in schema.positions(name)]
    structure = overview(measure)
    drawings: list[Callable[[Axes], None]] = []
    if structure.groups:
        drawings.append(partial(_draw_groups, structure=structure))
    drawings += [partial(_draw_context, view=view) for view in structure.contexts[:_MOST_CONTEXTS]]
    drawings += [partial(draw_local, measure=measure, name=schema.names[a]) for a in drawn]
    rows, columns, tall = _grid(len(drawings), 1 if len(weights) <= _BARS_IN_A_PANEL else 2)
    figure = new_figure(columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT)
    figure.set_layout_engine("constrained", w_pad=0.13, h_pad=0.11)
    grid = figure.add_gridspec(rows, columns)

    def panel(place: Any) -> Axes:
        # In a subfigure, one panel's long labels do not narrow its whole column.
        return figure.add_subfigure(grid[place]).add_subplot()

    draw_weights(panel(np.s_[:tall, 0]), weights, tall * _BARS_IN_A_PANEL)
    free = (place for place in np.ndindex(rows, columns) if place[1] or place[0] >= tall)
    for draw, place in zip(drawings, free, strict=False):
        draw(panel(place))
    if attributes is None and len(drawn) < len(schema):
        share = share_text(measure.genes[drawn].sum())
        figure.supxlabel(
            f"The {len(drawn)} heaviest of {len(schema):,} attributes, with {share} of the weight. "
            "plot(attributes=[…]) draws others.",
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
    title = shorten(name, 24)
    if isinstance(view, CurveView):
        style_axes(axes, title, view.wrapped_axis, "similarity")
        _draw_curve(axes, view, genes[view.genes])
    elif isinstance(view, TableView):
        style_axes(axes, title, _caption(view.across, view.note), view.down, grid="")
        _draw_table(axes, view.rows, view.symbols, genes[view.genes], cell_text)
    else:
        style_axes(axes, title, _caption(view.axis, view.note), grid="")
        values = genes[view.genes]
        _draw_tree(axes, view.nodes, view.depths, values, [f"{value:.2f}" for value in values])
        axes.set_xlim(0, 1.15)
    if len(title) > 18:  # it would run into the weight
        axes.set_title(title, loc="left", **plain(9, fontweight="bold"))
    weight = share_text(measure.genes[measure.schema.position(name)])
    axes.set_title(weight, loc="right", **plain(10, style.MUTED))


def _caption(*lines: str) -> str:
    return "\n".join(textwrap.fill(line, 36) for line in lines if line)


def _draw_groups(axes: Axes, structure: Overview) -> None:
    """Each group's title, and under it a bar for the weight of each of its heaviest members."""
    groups = structure.groups[: _BARS_IN_A_PANEL // 3]
    each = 2
    while each < _BARS_IN_A_PANEL and (
        sum(1 + min(len(group.members), each + 1) for group in groups) <= _BARS_IN_A_PANEL
    ):
        each += 1
    rows: list[tuple[str, float]] = []
    titles = {}
    for group in groups:
        members = group.members
        if len(members) > each:
            rest = members[each - 1 :]
            members = [*members[: each - 1], (f"{len(rest):,} more", sum(w for _, w in rest))]
        titles[len(rows)] = group.title
        rows += [("", 0.0), *members]
    hidden = len(structure.groups) - len(groups)
    style_axes(axes, "", f"and {hidden:,} more groups" * bool(hidden), grid="")
    axes.figure.suptitle(structure.between, x=0.06, ha="left", **plain(11, fontweight="bold"))
    weights = np.array([weight for _, weight in rows])
    texts = [share_text(weight) if weight else "" for weight in weights]
    _draw_bars(axes, [shorten(name) for name, _ in rows], weights, texts)
    for row, title in titles.items():
        font = plain(8.5, va="center", fontweight="bold", in_layout=False)
        across = blended_transform_factory(axes.figure.transSubfigure, axes.transData)
        axes.text(0.06, row, title, transform=across, **font)


def _draw_context(axes: Axes, view: ContextView) -> None:
    caption = _caption(f"the query's {view.column}", view.note)
    style_axes(axes, shorten(f"Weights by {view.column}", 26), caption, grid="")
    _draw_table(axes, view.rows, view.levels, view.shares, "{:.0%}".format, view.shares.max() or 1)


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


def _draw_curve(axes: Axes, view: CurveView, lines: np.ndarray) -> None:
    for start, stop in view.squeezed:
        axes.axvspan(start, stop, color=style.FAINT, alpha=0.7, linewidth=0)
    if view.equal is not None:
        axes.axvline(view.equal, color=style.GREY, linewidth=0.8, linestyle=(0, (2, 3)))
    marker = "o" if len(view.x) <= 60 else ""
    drawn = []
    for line, colour in zip(lines, style.PALETTE, strict=False):
        drawn += axes.plot(view.x, line, color=colour, linewidth=1.9, marker=marker, markersize=2.6)
    if view.legend:
        labels = [shorten(label, 12) for label in view.legend]
        legend = axes.figure.legend(
            drawn,
            labels,
            title=view.legend_title,
            loc="outside lower center",
            ncols=3,
            frameon=False,
            handlelength=1,
            columnspacing=1,
            borderpad=0,
        )
        legend.get_title().set(**plain(8.5, style.MUTED))
        for text in legend.get_texts():
            text.set(**plain(8))
    else:
        axes.fill_between(view.x, lines[0], color=style.BLUE, alpha=0.1, linewidth=0)
    axes.set_xticks([at for at, _ in view.ticks], [text for _, text in view.ticks], usetex=False)
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.03, 1.05))
    axes.spines["bottom"].set_visible(False)


def _draw_table(
    axes: Axes,
    rows: list[str],
    columns: list[str],
    table: np.ndarray,
    text_of: Callable[[float], str],
    darkest: float = 1,
) -> None:
    n = max(table.shape)
    axes.spines["bottom"].set_visible(False)
    labels = [shorten(column, 13) for column in columns]
    size = 8.5 if n <= _MOST_SYMBOLS_WITH_NUMBERS else 7.5
    slanted = len(labels) * (1 + max(map(len, labels), default=0)) > 32
    font = plain(size, rotation=40, ha="right", rotation_mode="anchor") if slanted else plain(size)
    axes.set_xticks(np.arange(len(labels)) + 0.5, labels, **font)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [shorten(row, 13) for row in rows], **plain(size))
    if not n:
        return
    mesh = axes.pcolormesh(
        table, cmap=style.HEAT, vmin=0, vmax=darkest, edgecolor="white", linewidth=0.8
    )
    axes.set_ylim(len(rows), 0)
    if n > _MOST_SYMBOLS_WITH_NUMBERS:
        bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1)), ticks=[0, 1])
        bar.ax.tick_params(length=0, labelsize=8, labelcolor=style.MUTED)
        bar.ax.spines[:].set_visible(False)
        return
    for (row, column), value in np.ndenumerate(table):
        colour = "white" if value >= style.DARK_FROM * darkest else style.INK
        size = 8.5 if len(columns) <= 5 else 7
        font = plain(size, colour, ha="center", va="center", in_layout=False)
        axes.text(column + 0.5, row + 0.5, text_of(value), **font)


def _draw_tree(
    axes: Axes, nodes: list[str], depths: list[int], values: np.ndarray, texts: list[str]
) -> None:
    labels = [shorten(node, 16) for node in nodes]
    _draw_bars(axes, labels, values, texts)
    indents = 7 * np.minimum(depths, 6)
    width = max(indent + 5.6 * len(label) for indent, label in zip(indents, labels, strict=True))
    for tick, indent in zip(axes.yaxis.get_major_ticks(), indents, strict=True):
        tick.label1.set(ha="left", transform=axes.get_yaxis_text1_transform(width + 4 - indent)[0])
