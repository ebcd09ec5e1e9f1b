"""Bars, curves, heat maps and trees on one pair of axes. A user's text is drawn as it is."""

import textwrap
from collections.abc import Callable, Iterable

import numpy as np
from matplotlib.axes import Axes

from simlearn.cases.showing import shorten
from simlearn.plots import style
from simlearn.plots.style import plain
from simlearn.plots.views import CurveView

_MOST_SYMBOLS_WITH_NUMBERS = 8
_LETTERS_IN_A_CAPTION = 40


def caption(*lines: str) -> str:
    """These lines, broken to fit under a panel."""
    return "\n".join(textwrap.fill(line, _LETTERS_IN_A_CAPTION) for line in lines if line)


def draw_curve_axis(axes: Axes, view: CurveView) -> None:
    """The horizontal axis, with its squeezed ends in grey."""
    for start, stop in view.squeezed:
        axes.axvspan(start, stop, color=style.FAINT, alpha=0.7, linewidth=0)
    axes.set_xticks([at for at, _ in view.ticks], [text for _, text in view.ticks], usetex=False)
    axes.set_xlim(-0.02, 1.02)


def draw_bars(axes: Axes, labels: list[str], values: np.ndarray, texts: Iterable[str]) -> None:
    places = np.arange(len(values))
    bars = axes.barh(places, values, height=0.68, color=style.BLUE)
    axes.bar_label(bars, list(texts), padding=3, **plain(8, style.MUTED))
    axes.set_yticks(places, labels, **plain(8.5))
    # A few bars keep a bar's usual thickness.
    axes.set(xticks=[], xlim=(0, 1.22 * values.max() or 1), ylim=(max(len(values), 4) - 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)


def draw_curve(axes: Axes, view: CurveView, lines: np.ndarray) -> None:
    draw_curve_axis(axes, view)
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
    axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes.set_ylim(-0.03, 1.05)
    axes.spines["bottom"].set_visible(False)


def draw_table(
    axes: Axes,
    rows: list[str],
    columns: list[str],
    table: np.ndarray,
    text_of: Callable[[float], str],
    darkest: float = 1,
) -> None:
    """A heat map, in which cells of NaN stay empty."""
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
    for (row, column), value in np.ma.ndenumerate(np.ma.masked_invalid(table)):
        colour = "white" if value >= style.DARK_FROM * darkest else style.INK
        size = 8.5 if len(columns) <= 5 else 7
        font = plain(size, colour, ha="center", va="center", in_layout=False)
        axes.text(column + 0.5, row + 0.5, text_of(value), **font)


def draw_tree(
    axes: Axes, nodes: list[str], depths: list[int], values: np.ndarray, texts: list[str]
) -> None:
    labels = [shorten(node, 16) for node in nodes]
    draw_bars(axes, labels, values, texts)
    indents = 7 * np.minimum(depths, 6)
    width = max(indent + 5.6 * len(label) for indent, label in zip(indents, labels, strict=True))
    for tick, indent in zip(axes.yaxis.get_major_ticks(), indents, strict=True):
        tick.label1.set(ha="left", transform=axes.get_yaxis_text1_transform(width + 4 - indent)[0])
