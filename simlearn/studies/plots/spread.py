"""How much a learned local measure changes from one training set to the next."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simlearn.cases.kinds import Curve, Symbol
from simlearn.cases.showing import shorten
from simlearn.measure.measure import Measure
from simlearn.plots import style
from simlearn.plots.drawing import caption, draw_curve_axis
from simlearn.plots.style import plain, style_axes
from simlearn.plots.views import CurveView, view_of
from simlearn.studies.overfitting import Study
from simlearn.studies.plots.panels import chosen, colours_of, label_of, learned, panels

_USUAL_ATTRIBUTES = 3
_MOST_CELLS = 12


def plot_spread(
    study: Study, attributes: Hashable | list[Hashable] | None = None, size: int | None = None
) -> Figure:
    """Every repeat's local measure, with a row for each attribute and a column for each filter.

    A curve is a thin line for each repeat, and their mean. A table or tree is a dot for each
    repeat, on the cells that vary the most. Where evolution has compared a column in several ways,
    as by difference and by ratio, only the commonest way is shown.

    Parameters
    ----------
    attributes : list, optional
        By default the three heaviest.
    size : int, optional
        The training size; by default the smallest.

    Examples
    --------
    >>> from simlearn.studies.overfitting import study_filters
    >>> study = study_filters("pc", 5, ["none", "me"], repeats=2, generations=5)
    >>> [axes.get_title("left") for axes in plot_spread(study, "price").axes]
    ['price, no filter', 'price, me-filters']
    """
    runs = learned(study.where(size=study.runs["size"].min() if size is None else size).runs)
    if runs.duplicated(["filters", "repeat"]).any():
        raise ValueError(
            "these runs have several domains or settings, such as structures: choose with `where`"
        )
    measures = pd.Series({run: study.measures[run] for run in runs.index})
    heaviest = pd.DataFrame([m.weights for m in measures]).mean().nlargest(_USUAL_ATTRIBUTES)
    names = chosen(attributes, heaviest.index)
    colours = colours_of(runs)
    figure, axes = panels(len(names) * len(colours), len(colours), 3.0, 2.5)
    for number, name in enumerate(names):
        row = axes[number * len(colours) :][: len(colours)]
        alike = _compared_alike(measures, name)
        attribute = alike.iloc[0].part(name)[0]
        is_curve = isinstance(attribute, Curve)
        of = ", query → case" if isinstance(attribute, Symbol) else ""
        view, values = _curves(alike, name) if is_curve else (None, _cells(alike, name))
        for panel, (filters, colour) in zip(row, colours.items(), strict=True):
            title = f"{shorten(name, 16)}, {label_of(filters)}"
            repeats = runs.index[runs["filters"] == filters]
            own = values[repeats.intersection(alike.index)]
            if (shown := own.shape[1]) < len(repeats):
                title += f" ({shown} of {len(repeats)})"
            if view is not None:
                style_axes(panel, title, caption(view.axis, view.note), "similarity")
                _draw_curves(panel, view, own, colour)
            else:
                style_axes(panel, title, f"similarity{of}", grid="x")
                _draw_cells(panel, own, colour, named=panel is row[0])
    return figure


def _compared_alike(measures: pd.Series, name: Hashable) -> pd.Series:
    attributes = (measure.part(name)[0] for measure in measures)
    ways = pd.Series([f"{a.name} {a.kind} {getattr(a, 'scale', '')}" for a in attributes])
    return measures[(ways == ways.mode()[0]).to_numpy()]


def _curves(measures: pd.Series, name: Hashable) -> tuple[CurveView, pd.DataFrame]:
    """A column for each measure, on one set of points: each has sampling points of its own."""
    parts = {run: measure.part(name) for run, measure in measures.items()}
    curves = [curve for curve, _ in parts.values()]
    common = curves[0].with_distances(np.abs(np.concatenate([curve.points for curve in curves])))
    values = {
        run: np.interp(common.points, curve.points, genes[: curve.n_core])
        for run, (curve, genes) in parts.items()
    }
    view = view_of(common, np.mean(list(values.values()), axis=0), 0)
    assert isinstance(view, CurveView)
    return view, pd.DataFrame(values, view.x)


def _cells(measures: pd.Series, name: Hashable) -> pd.DataFrame:
    """A column for each measure, and a row for each of the cells that vary the most."""
    cells = pd.DataFrame({run: _cells_of(measure, name) for run, measure in measures.items()})
    return cells[cells.index.isin(cells.std(axis=1).fillna(0).nlargest(_MOST_CELLS).index)]


def _cells_of(measure: Measure, name: Hashable) -> pd.Series:
    attribute, genes = measure.part(name)
    if isinstance(attribute, Symbol):
        symbols = attribute.symbols
        labels = [f"{symbols[query]} → {symbols[case]}" for query, case in attribute.cells]
    else:
        labels = attribute.core_labels()[1:]
    return pd.Series(genes[1 : 1 + len(labels)], labels)


def _draw_curves(axes: Axes, view: CurveView, curves: pd.DataFrame, colour: str) -> None:
    axes.plot(view.x, curves.to_numpy(), color=colour, alpha=0.35, linewidth=0.9)
    axes.plot(view.x, curves.mean(axis=1), color=style.INK, linewidth=1.7)
    draw_curve_axis(axes, view)
    axes.set(yticks=[0, 0.5, 1], ylim=(-0.03, 1.05))


def _draw_cells(axes: Axes, cells: pd.DataFrame, colour: str, *, named: bool) -> None:
    places = np.arange(len(cells))
    axes.hlines(places, cells.min(axis=1), cells.max(axis=1), colour, alpha=0.3, linewidth=1)
    axes.plot(cells.to_numpy(), places, "o", color=colour, alpha=0.5, markersize=4, mew=0)
    axes.plot(cells.mean(axis=1), places, "|", color=style.INK, markersize=8, mew=1.5)
    labels = [shorten(label, 28) if named else "" for label in cells.index]
    axes.set_yticks(places, labels, **plain(7.5))
    axes.set(xticks=[0, 0.5, 1], xlim=(-0.04, 1.04), ylim=(max(len(cells), 1) - 0.5, -0.5))
