"""The errors of a study's runs, by training size and by generation."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simlearn.cases.showing import shorten
from simlearn.plots import style
from simlearn.plots.style import style_axes
from simlearn.studies.overfitting import Study
from simlearn.studies.plots.panels import add_legend, colours_of, label_of, learned, panels
from simlearn.studies.runs import DEFAULT
from simlearn.studies.summary import finished, summarise

_MARKERS = "osD^v"  # so that filters differ without colour too
_STRUCTURES = {"sum": ("weighted sum", style.ORANGE), "auto": ("evolved", style.PALETTE[0])}
_TITLES = {"structure": "structure={}".format, "filters": label_of, "size": "size {:,}".format}


def plot_learning_curves(results: Study | pd.DataFrame) -> Figure:
    """Test and training error against the training size, with their confidence intervals.

    `results` is a `Study`, the rows of runs, or the table that `compare_filters` returns.

    Examples
    --------
    >>> from simlearn import compare_filters
    >>> table = compare_filters("pc", [5, 10], ["default"], repeats=2)
    >>> [axes.get_title("left") for axes in plot_learning_curves(table).axes]
    ['pc: test', 'pc: training']
    """
    summarised = isinstance(results, pd.DataFrame) and "repeats" in results
    table = pd.DataFrame(results) if summarised else summarise(finished(results))
    looks = _looks(table)
    groups = list(_studies(table))
    figure, axes = panels(2 * len(groups), 2, 4.3, 3.3)
    for (title, group), test, training in zip(groups, axes[::2], axes[1::2], strict=True):
        training.sharey(test)
        for panel, name, column in ((test, "test", "test"), (training, "training", "train")):
            sizes = _by_size(panel, f"{title}: {name}", group)
            for place, (filters, line) in enumerate(group.groupby("filters", sort=False)):
                # A small shift keeps the intervals of different filters apart.
                shift = (place - (len(looks) - 1) / 2) * 0.012 * np.log(sizes[-1] / sizes[0] + 0.5)
                line = line.sort_values("size")
                error = f"{column}_error"
                x = line["size"] * np.exp(shift)
                look = looks[filters]
                panel.vlines(x, line[f"{error}_low"], line[f"{error}_high"], look["color"], lw=1)
                panel.plot(x, line[error], linewidth=1.8, markersize=4, **look)
        test.set_ylim(bottom=0)
    add_legend(figure)
    return figure


def plot_structure(results: Study | pd.DataFrame) -> Figure:
    """The errors of a sum and of an evolved structure, and how many parts the structures have.

    `results` is a `Study` or the rows of runs, which name their `structure`.

    Examples
    --------
    >>> from simlearn.studies.overfitting import study_filters
    >>> study = study_filters("pc_uses", 5, "m", 1, structure=["sum", "auto"], generations=3)
    >>> [axes.get_title("left") for axes in plot_structure(study).axes]
    ['pc_uses, m-filters: error', 'pc_uses, m-filters: structure']
    """
    rows = learned(finished(results))
    if "structure" not in rows:
        raise ValueError('these runs name no structure; study with structure=["sum", "auto"]')
    table = summarise(rows.dropna(subset="structure"))
    groups = list(_studies(table.drop(columns="structure"), "filters"))
    figure, axes = panels(2 * len(groups), 2, 4.3, 3.3)
    for (title, group), errors, parts in zip(groups, axes[::2], axes[1::2], strict=True):
        _by_size(errors, f"{title}: error", group)
        _by_size(parts, f"{title}: structure", group, "parts beyond a sum")
        for structure, line in group.sort_values("size").groupby(table["structure"]):
            name, colour = _STRUCTURES[str(structure)]
            x = line["size"]
            look: dict[str, Any] = {"color": colour, "marker": "o", "markersize": 4}
            errors.vlines(x, line["test_error_low"], line["test_error_high"], colour, lw=1)
            errors.plot(x, line["test_error"], label=f"{name}, test", **look)
            errors.plot(x, line["train_error"], ":", label=f"{name}, training", color=colour)
            parts.plot(x, line["parts"], **look)
        errors.set_ylim(bottom=0)
        parts.set_ylim(-0.1, max(group["parts"].max(), 1) + 0.3)
    add_legend(figure)
    return figure


def plot_overfitting(results: Study | pd.DataFrame) -> Figure:
    """The paper's scatter: each run's error relative to the default measure's, by training size.

    Training is on x and test on y. A point's height above the diagonal is its overfitting, and in
    the shaded part learning did harm. `results` is a `Study` or the rows of runs.

    Examples
    --------
    >>> from simlearn.studies.overfitting import study_filters
    >>> study = study_filters("pc", 5, ["none", "me"], repeats=1, generations=5)
    >>> plot_overfitting(study).axes[0].get_title("left")
    'pc, size 5'
    """
    rows = learned(finished(results))
    looks = _looks(rows)
    groups = list(_studies(rows, "size"))
    figure, axes = panels(len(groups), _columns(rows), 3.3, 3.4)
    sides = ["train_error", "test_error"]
    ratios = rows[sides] / rows[[f"default_{side}" for side in sides]].replace(0, np.nan).to_numpy()
    right, top = 1.08 * np.fmax(ratios.max(), 1.05)
    for (title, group), panel in zip(groups, axes, strict=True):
        shown = ratios.loc[group.index].dropna()
        label = "training error, learned / default"
        if undefined := len(group) - len(shown):
            label += f"\nnot shown: {undefined} runs where the default never errs"
        style_axes(panel, title, label, "test error, learned / default", grid="xy")
        panel.axhspan(1, top, color=style.ORANGE, alpha=0.08, linewidth=0)
        panel.axline((0, 0), slope=1, color=style.GREY, linewidth=1)
        panel.plot(1, 1, "+", color=style.INK, markersize=9, label=label_of(DEFAULT))
        for filters, points in shown.groupby(group["filters"], sort=False):
            [dots] = panel.plot(points["train_error"], points["test_error"], **looks[filters])
            dots.set(linestyle="", markersize=5, markeredgewidth=0, alpha=0.75)
        panel.set(xlim=(-0.04 * right, right), ylim=(-0.02 * top, top))
    add_legend(figure)
    return figure


def plot_convergence(study: Study) -> Figure:
    """The best individual's training error by generation: the median and range over repeats.

    Examples
    --------
    >>> from simlearn.studies.overfitting import study_filters
    >>> study = study_filters("pc", 5, ["none", "me"], repeats=1, generations=5)
    >>> plot_convergence(study).axes[0].lines[0].get_xdata().tolist()
    [1, 2, 3, 4, 5]
    """
    rows = learned(finished(study))
    looks = _looks(rows)
    groups = list(_studies(rows, "size"))
    figure, axes = panels(len(groups), _columns(rows), 3.5, 3.1)
    for (title, group), panel in zip(groups, axes, strict=True):
        style_axes(panel, title, "generation", "best error in training")
        for filters, runs in group.groupby("filters", sort=False):
            histories = (study.histories[run].set_index("generation") for run in runs.index)
            # A run that ran out of patience keeps its last error.
            errors = pd.concat([history["best_error"] for history in histories], axis=1).ffill()
            x = errors.index.to_numpy()
            look = looks[filters]
            low = errors.min(axis=1)
            high = errors.max(axis=1)
            panel.fill_between(x, low, high, color=look["color"], alpha=0.13, linewidth=0)
            panel.plot(x, errors.median(axis=1), color=look["color"], label=look["label"])
        panel.set_ylim(bottom=0)
    add_legend(figure)
    return figure


def _by_size(panel: Axes, title: str, rows: pd.DataFrame, label: str = "") -> np.ndarray:
    """Put the training sizes along x, and return them. By default y is the metric."""
    sizes = np.unique(rows["size"])
    metric = rows["metric"].iloc[0]
    unit = "rows" if metric in ("error_rate", "mean_absolute_error") else "lists"
    style_axes(panel, title, f"training {unit}", label or metric.replace("_", " "))
    panel.set_xscale("log")
    panel.set_xticks(sizes, [f"{size:,}" for size in sizes])
    panel.minorticks_off()
    return sizes


def _columns(rows: pd.DataFrame) -> int:
    """So that each row of panels is one domain with one setting."""
    return sizes if 1 < (sizes := rows["size"].nunique()) <= 5 else 3


def _studies(rows: pd.DataFrame, *more: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each domain, setting and structure, with a title for them."""
    more = ("structure", *more) if "structure" in rows else more
    keys = [name for name in ("domain", "settings", *more) if name in rows]
    several = "settings" in rows and rows["settings"].nunique() > 1
    for _, group in rows.groupby(keys, dropna=False):
        first = group.iloc[0]
        parts = [shorten(first["domain"]), *(_TITLES[name](first[name]) for name in more)]
        yield (f"{shorten(first['settings'], 34)}\n" if several else "") + ", ".join(parts), group


def _looks(rows: pd.DataFrame) -> dict[Any, dict[str, Any]]:
    """A line's label, colour and marker for each of the filters."""
    markers = cycle(_MARKERS)
    return {
        name: {
            "label": label_of(name),
            "color": colour,
            "marker": "." if name == DEFAULT else next(markers),
            "linestyle": "--" if name == DEFAULT else "-",
        }
        for name, colour in colours_of(rows).items()
    }
