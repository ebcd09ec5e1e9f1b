"""Figures: retrieved images, whole trees, and one image's path."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from simlearn.base.limits import check_limit
from simlearn.base.wording import listing
from simlearn.vision.explanation import BOX, MARK, Parts
from simlearn.vision.images import Source
from simlearn.vision.tree import Tree

_PRESENT, _ABSENT = "#0072b2", "#8c8c8c"
_PANEL = 1.7  # inches
_THUMBNAIL = 256  # pixels
_LEVEL, _ROW, _PATCH = 1.75, 0.62, 0.9  # of a tree, in inches


def plot_retrieved(
    retrieved: pd.DataFrame, queries: Any, cases: Any, labels: Any = None, query_labels: Any = None
) -> Figure:
    """Draw each query beside the images that were retrieved for it.

    Parameters
    ----------
    retrieved : DataFrame
        From `Measure.retrieve`: columns query, rank, case and similarity.
    queries, cases : Series or list of images
        Indexed as the tables of attributes were.
    labels, query_labels : Series or list, optional
        Captions for the cases and for the queries.

    Examples
    --------
    >>> grey = [np.full((8, 8), shade, np.uint8) for shade in (10, 20, 200)]
    >>> found = pd.DataFrame({"query": 0, "rank": [1, 2], "case": [1, 2], "similarity": [0.9, 0.2]})
    >>> len(plot_retrieved(found, grey, grey).axes)
    3
    """
    if absent := {"query", "case", "similarity"} - set(retrieved.columns):
        raise ValueError(f"expected the result of Measure.retrieve, with {listing(sorted(absent))}")
    if retrieved.empty:
        raise ValueError("nothing was retrieved")
    lists = retrieved.groupby("query", sort=False)
    columns = 1 + lists.size().max()
    check_limit("images in one figure", len(lists) * columns, "draw fewer queries")
    figure = Figure(figsize=(_PANEL * columns, 1.15 * _PANEL * len(lists)), layout="constrained")
    panels = figure.subplots(len(lists), columns, squeeze=False)
    for row, (query, found) in zip(panels, lists, strict=True):
        _show_image(row[0], queries, query, query_labels, "query")
        for panel, case in zip(row[1:], found.itertuples(), strict=False):
            _show_image(panel, cases, case.case, labels, f"similarity {case.similarity:.2f}")
        for panel in row:
            panel.set_axis_off()
    return figure


def plot_tree(tree: Tree, parts: Parts, classes: np.ndarray) -> Figure:
    """The root on the left, and a row for each leaf. The upper branch is "present"."""
    paths = tree.paths()
    order = sorted(range(len(paths)), key=lambda leaf: [not turn.present for turn in paths[leaf]])
    # A node stands between its two subtrees, so no two nodes share a height and no lines cross.
    heights: dict[tuple[int, bool], list[int]] = {}
    for row, leaf in enumerate(order):
        for turn in paths[leaf]:
            heights.setdefault(turn, []).append(row)
    depths = parts.table["depth"].tolist()
    places = [(depths[n] * _LEVEL, (max(heights[n, True]) + 0.5) * _ROW) for n in range(len(tree))]
    width, height = (max(depths) + 1) * _LEVEL + 3, (len(paths) + 1.4) * _ROW
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1))
    drawn = set()
    for row, leaf in enumerate(order):
        end = (len(paths[leaf]) * _LEVEL - _PATCH / 2, row * _ROW)
        targets = [places[turn.node] for turn in paths[leaf][1:]] + [end]
        for turn, target in zip(paths[leaf], targets, strict=True):
            if turn not in drawn:
                drawn.add(turn)
                _branch(axes, places[turn.node], target, turn.present)
        probability, verdict = tree.tempered()[leaf].max(0)
        frame = {"boxstyle": "round", "facecolor": "#f2f2f2", "edgecolor": "none"}
        text = f"{_wrapped(classes[int(verdict)], 30)}  {probability:.0%}"
        axes.text(*end, text, va="center", fontsize=8, bbox=frame, parse_math=False)
    for node, ((x, y), picture) in enumerate(zip(places, parts.pictures, strict=True)):
        half = _PATCH / 2
        axes.imshow(picture, extent=(x - half, x + half, y + half, y - half), zorder=3)
        number = parts.table.index[node].split("_")[1]
        axes.text(x - half, y - half - 0.03, f"part {number}", fontsize=7)
    axes.plot([], color=_PRESENT, linewidth=2, label="present")
    axes.plot([], color=_ABSENT, linestyle="--", label="absent")
    axes.legend(loc="upper left", frameon=False, fontsize=8)
    axes.set(xlim=(-0.7, width - 0.7), ylim=(height - 1.2 * _ROW, -1.2 * _ROW))
    axes.set_axis_off()
    return figure


def plot_path(steps: pd.DataFrame, picture: Image.Image, parts: Parts) -> Figure:
    """A column for each question: the prototype above, and the image with its nearest region."""
    figure = Figure(figsize=(max(2 * len(steps), 4), 4.4), layout="constrained")
    panels = figure.subplots(2, len(steps), squeeze=False)
    extent = (0, picture.width, picture.height, 0)
    small = picture.copy()
    small.thumbnail((2 * _THUMBNAIL, 2 * _THUMBNAIL))
    for (above, below), (_, step) in zip(panels.T, steps.iterrows(), strict=True):
        part = parts.pictures[parts.table.index.get_loc(step["prototype"])]
        _, number, label = step["prototype"].split("_", 2)
        _show(above, part, f"part {number}\n{_wrapped(label)}")
        answer = "present" if step["present"] else "absent"
        _show(below, small, f"{answer} ({step['presence']:.2f})", extent=extent)
        left, top, right, bottom = step[BOX]
        colour, line = (MARK, "-") if step["present"] else ("white", "--")
        below.add_patch(
            Rectangle(
                (left, top), right - left, bottom - top, fill=False, lw=2, color=colour, ls=line
            )
        )
    figure.suptitle(f"{steps.attrs['label']} ({steps.attrs['probability']:.0%})", parse_math=False)
    return figure


def _branch(
    axes: Axes, start: tuple[float, float], end: tuple[float, float], present: bool
) -> None:
    bend = start[0] + _PATCH / 2 + 0.3
    leaving = start[1] + (-0.12 if present else 0.12)
    xs, ys = [start[0], bend, bend, end[0]], [leaving, leaving, end[1], end[1]]
    axes.plot(
        xs, ys, "-" if present else "--", color=_PRESENT if present else _ABSENT, lw=1 + present
    )


def _show_image(panel: Axes, images: Any, name: Any, labels: Any, note: str) -> None:
    try:
        image, caption = images[name], name if labels is None else labels[name]
    except (KeyError, IndexError, TypeError):
        raise ValueError(f"there is no image or label for {name!r}") from None
    picture = Source(image).picture(_THUMBNAIL).copy()
    picture.thumbnail((_THUMBNAIL, _THUMBNAIL))
    _show(panel, picture, f"{_wrapped(caption)}\n{note}")


def _show(panel: Axes, picture: Any, title: str, **options: Any) -> None:
    panel.imshow(picture, **options)
    panel.set_title(title, fontsize=8, parse_math=False)
    panel.set_axis_off()


def _wrapped(label: Any, width: int = 26) -> str:
    return textwrap.fill(str(label), width, max_lines=2, placeholder="…")
