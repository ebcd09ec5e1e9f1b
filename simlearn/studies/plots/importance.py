"""Importance maps: how often retrieval consults each part of a local measure."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from simlearn.base.storage import PathLike
from simlearn.cases.showing import shorten
from simlearn.learning.task import Task
from simlearn.plots import style
from simlearn.plots.style import plain, style_axes
from simlearn.plots.views import CurveView, TableView, view_of
from simlearn.studies.domain import Domain, load_domain
from simlearn.studies.panels import chosen, curve_axis, name_ticks, panels

_USUAL_PANELS = 12
_MOST_SYMBOLS = 8


def plot_importance(
    domain: Domain | PathLike, attributes: Hashable | list[Hashable] | None = None
) -> Figure:
    """How often each difference and each pair of values is consulted, mined from the cases.

    The dots are the m-filter's sampling points, which crowd where differences are frequent. What
    is rarely consulted is learned on a coarser grid. By default the first 12 attributes are drawn.

    Examples
    --------
    >>> [axes.get_title("left") for axes in plot_importance("pc", ["price", "drive"]).axes]
    ['price', 'drive']
    """
    domain = load_domain(domain)
    genome = Task(domain.cases, domain.queries, domain.knowledge, None).genome("m")
    schema = genome.schema
    positions = list(map(schema.position, chosen(attributes, schema.names[:_USUAL_PANELS])))
    figure, axes = panels(len(positions), 4 if len(positions) > 6 else 3, 3.2, 2.7)
    for a, panel in zip(positions, axes, strict=True):
        attribute = schema.attributes[a]
        share = genome.layout.importance[schema.rows(a)]
        view = view_of(attribute, np.ones(len(share)), _MOST_SYMBOLS, evidence=share)
        title = shorten(attribute.name, 22)
        if isinstance(view, CurveView):
            style_axes(panel, title, view.wrapped_axis, "how often consulted")
            _draw_density(panel, view, share[: attribute.n_core])
        elif isinstance(view, TableView):
            label = f"case; equal values take {share[attribute.equal]:.0%}"
            style_axes(panel, title, "\n".join(filter(None, [label, view.note])), "query", grid="")
            _draw_cells(panel, view, share[view.genes])
        else:
            style_axes(panel, title, "share of consultations, by common group", grid="x")
            panel.barh(np.arange(len(view.nodes)), share[view.genes], color=style.BLUE)
            name_ticks(panel.yaxis, np.arange(len(view.nodes)), view.nodes)
            panel.xaxis.set_major_formatter(PercentFormatter(1, 0))
            panel.invert_yaxis()
    return figure


def _draw_density(axes: Axes, view: CurveView, share: np.ndarray) -> None:
    """Each sampling point's share is spread over its own stretch of the axis."""
    density = share / np.gradient(view.x)
    axes.fill_between(view.x, density, color=style.BLUE, alpha=0.15, linewidth=0)
    axes.plot(view.x, density, "o-", color=style.BLUE, linewidth=1.2, markersize=3)
    curve_axis(axes, view)
    axes.set(ylim=(0, None), yticks=[])


def _draw_cells(axes: Axes, view: TableView, share: np.ndarray) -> None:
    """The diagonal stays empty: it is one gene, which is never learned."""
    n = len(share)
    axes.spines["bottom"].set_visible(False)
    places = np.arange(n) + 0.5
    name_ticks(axes.xaxis, places, view.symbols, slanted=sum(map(len, view.symbols)) > 18)
    name_ticks(axes.yaxis, places, view.symbols)
    if n < 2:
        return
    heat = np.where(np.eye(n), np.nan, share)
    heat /= np.nanmax(heat) or 1
    axes.pcolormesh(heat, cmap=style.HEAT, vmin=0, vmax=1, edgecolor="white", linewidth=0.8)
    axes.set_ylim(n, 0)
    for row, column in np.argwhere(~np.eye(n, dtype=bool)):
        colour = "white" if heat[row, column] >= style.DARK_FROM else style.INK
        font = plain(8 if n <= 5 else 6.5, colour, ha="center", va="center", in_layout=False)
        axes.text(column + 0.5, row + 0.5, f"{share[row, column]:.0%}", **font)
