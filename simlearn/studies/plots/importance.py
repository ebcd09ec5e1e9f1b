"""Importance maps: how often retrieval consults each part of a local measure."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simlearn.base.storage import PathLike
from simlearn.base.wording import share_text
from simlearn.cases.kinds import Curve
from simlearn.cases.showing import shorten
from simlearn.learning.task import Task
from simlearn.plots import style
from simlearn.plots.drawing import caption, draw_curve_axis, draw_table, draw_tree
from simlearn.plots.style import style_axes
from simlearn.plots.views import CurveView, TableView, view_of
from simlearn.studies.domain import Domain, load_domain
from simlearn.studies.plots.panels import chosen, panels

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
            assert isinstance(attribute, Curve)
            style_axes(panel, title, caption(view.axis, view.note), "how often consulted")
            _draw_density(panel, view, share[: attribute.n_core] / np.gradient(attribute.points))
        elif isinstance(view, TableView):
            label = f"case; equal values take {share[attribute.equal]:.0%}"
            style_axes(panel, title, caption(label, view.note), "query", grid="")
            _draw_cells(panel, view, share[view.genes])
        else:
            style_axes(panel, title, "share of consultations, by common group", grid="")
            shares = share[view.genes]
            draw_tree(panel, view.nodes, view.depths, shares, list(map(share_text, shares)))
    return figure


def _draw_density(axes: Axes, view: CurveView, density: np.ndarray) -> None:
    """`density` is by the unit of the attribute, so that a squeezed end does not tower."""
    axes.fill_between(view.x, density, color=style.BLUE, alpha=0.15, linewidth=0)
    axes.plot(view.x, density, "o-", color=style.BLUE, linewidth=1.2, markersize=3)
    draw_curve_axis(axes, view)
    axes.set(ylim=(0, None), yticks=[])


def _draw_cells(axes: Axes, view: TableView, share: np.ndarray) -> None:
    """The diagonal stays empty: it is one gene, which is never learned."""
    share = np.where(np.eye(len(share)), np.nan, share)
    darkest = np.nanmax(share, initial=0) or 1
    draw_table(axes, view.rows, view.symbols, share, "{:.0%}".format, darkest)
