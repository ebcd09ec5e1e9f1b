"""A measure as one figure: its weights, and a panel for each local measure."""

import math
from collections.abc import Callable, Hashable, Iterable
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
from simlearn.plots.drawing import caption, draw_bars, draw_curve, draw_table, draw_tree
from simlearn.plots.overview import ContextView, Overview, drawing_order, overview
from simlearn.plots.style import new_figure, plain, style_axes
from simlearn.plots.views import CurveView, TableView, cell_text, view_of
from simlearn.structure.formula import Formula

_PANEL_WIDTH = 3.2  # inches
_PANEL_HEIGHT = 2.7
_BARS_IN_A_PANEL = 13
_USUAL_PANELS = 18
_MOST_CONTEXTS = 4
_MOST_SYMBOLS = 12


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
    drawings += [partial(_draw_local, measure=measure, name=schema.names[a]) for a in drawn]
    rows, columns, tall = _grid(len(drawings), 1 if len(weights) <= _BARS_IN_A_PANEL else 2)
    figure = new_figure(columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT)
    figure.set_layout_engine("constrained", w_pad=0.13, h_pad=0.11)
    grid = figure.add_gridspec(rows, columns)

    def panel(place: Any) -> Axes:
        # In a subfigure, one panel's long labels do not narrow its whole column.
        return figure.add_subfigure(grid[place]).add_subplot()

    _draw_weights(panel(np.s_[:tall, 0]), weights, tall * _BARS_IN_A_PANEL)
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


def _draw_weights(axes: Axes, weights: pd.Series, most: int) -> None:
    """Bars for at `most` so many weights, heaviest first. The label below sums up the others."""
    shown = weights.nlargest(most)
    others = weights.drop(shown.index)
    rest = f"{len(others):,} more share {share_text(others.sum())}" if len(others) else ""
    style_axes(axes, "Weights", rest, grid="")
    draw_bars(axes, list(map(shorten, shown.index)), shown.to_numpy(), map(share_text, shown))


def _draw_local(axes: Axes, measure: Formula, name: Hashable) -> None:
    """One attribute's curve, table or tree."""
    attribute, genes = measure.part(name)
    view = view_of(attribute, genes, _MOST_SYMBOLS)
    title = shorten(name, 24)
    if isinstance(view, CurveView):
        style_axes(axes, title, caption(view.axis, view.note), "similarity")
        draw_curve(axes, view, genes[view.genes])
    elif isinstance(view, TableView):
        style_axes(axes, title, caption(view.across, view.note), view.down, grid="")
        draw_table(axes, view.rows, view.symbols, genes[view.genes], cell_text)
    else:
        style_axes(axes, title, caption(view.axis, view.note), grid="")
        values = genes[view.genes]
        draw_tree(axes, view.nodes, view.depths, values, [f"{value:.2f}" for value in values])
        axes.set_xlim(0, 1.15)
    if len(title) > 18:  # it would run into the weight
        axes.set_title(title, loc="left", **plain(9, fontweight="bold"))
    weight = share_text(measure.genes[measure.schema.position(name)])
    axes.set_title(weight, loc="right", **plain(10, style.MUTED))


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
    style_axes(axes, "", f"and {hidden:,} more groups" if hidden else "", grid="")
    axes.figure.suptitle(structure.between, x=0.06, ha="left", **plain(11, fontweight="bold"))
    weights = np.array([weight for _, weight in rows])
    texts = [share_text(weight) if weight else "" for weight in weights]
    draw_bars(axes, [shorten(name) for name, _ in rows], weights, texts)
    for row, title in titles.items():
        font = plain(8.5, va="center", fontweight="bold", in_layout=False)
        across = blended_transform_factory(axes.figure.transSubfigure, axes.transData)
        axes.text(0.06, row, title, transform=across, **font)


def _draw_context(axes: Axes, view: ContextView) -> None:
    below = caption(f"the query's {view.column}", view.note)
    style_axes(axes, shorten(f"Weights by {view.column}", 26), below, grid="")
    draw_table(axes, view.rows, view.levels, view.shares, "{:.0%}".format, view.shares.max() or 1)


def _grid(panels: int, tall: int) -> tuple[int, int, int]:
    """Rows, columns, and the rows that the weights take: at least `tall`, and a spare one."""
    cells = tall + panels
    if panels < 3:
        widths = [1 + panels]
    elif cells <= 6:
        widths = [3, 2]
    else:
        widths = [4, 3] if cells <= 12 else [4, 5]
    columns = min(widths, key=lambda width: -cells % width)  # the fewest empty cells
    rows = max(tall, math.ceil(cells / columns))
    spare = rows > tall == 1 and rows * columns > cells
    return rows, columns, tall + spare
