"""What a study's pictures share: a grid of panels, the filters' colours, and a legend."""

import math
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_list_like

from simlearn.base.limits import check_limit
from simlearn.cases.showing import shorten
from simlearn.plots import style
from simlearn.plots.style import new_figure, plain
from simlearn.studies.runs import BASELINES, DEFAULT, KNOWLEDGE

_BLUE, _ORANGE, _GREEN, _PURPLE, *_OTHER_COLOURS = style.PALETTE
_COLOURS = {DEFAULT: style.MUTED, "none": _ORANGE, "m": _GREEN, "e": _PURPLE, "me": _BLUE}
_NAMES = {DEFAULT: "default measure", KNOWLEDGE: "knowledge alone", "none": "no filter"}
_NAMES |= {name: f"{name}-filters" for name in ("m", "e", "me")}


def panels(n: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """A figure with `n` panels of this many inches, in rows of at most `columns`."""
    check_limit("attributes in one plot", n, "plot them in several figures")
    columns = min(n, columns)
    rows = math.ceil(n / columns)
    figure = new_figure(max(columns * width, 5.5), rows * height + 0.3)
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(n)]


def add_legend(figure: Figure) -> None:
    """One legend below all the panels."""
    lines = [line for axes in figure.axes for line in axes.lines]
    named = {label: line for line in lines if not (label := str(line.get_label())).startswith("_")}
    columns = min(len(named), int(figure.get_figwidth() / 1.5))
    legend = figure.legend(
        named.values(), list(named), loc="outside lower center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set(**plain())


def learned(rows: pd.DataFrame) -> pd.DataFrame:
    if (learned := rows[~rows["filters"].isin(BASELINES)]).empty:
        raise ValueError(
            "no run has learned a measure: they all have the default one, or the knowledge's"
        )
    return learned


def label_of(filters: str) -> str:
    return _NAMES.get(filters, shorten(filters))


def colours_of(rows: pd.DataFrame) -> dict[str, str]:
    """A colour for each of the runs' filters. The usual ones have the same in every picture."""
    present = rows["filters"].unique().tolist()
    usual = {name: colour for name, colour in _COLOURS.items() if name in present}
    spare = [colour for colour in (*_OTHER_COLOURS, *style.PALETTE) if colour not in usual.values()]
    return usual | dict(zip((name for name in present if name not in usual), cycle(spare)))


def chosen(attributes: Any, usual: Iterable[Any]) -> list[Any]:
    """The attributes that the user names, or else the usual ones."""
    if attributes is None:
        return list(usual)
    if not (names := list(attributes) if is_list_like(attributes) else [attributes]):
        raise ValueError("name at least one attribute to plot")
    return names
