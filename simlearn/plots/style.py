"""The look that all plots and pages share."""

from functools import cache
from typing import TYPE_CHECKING, Any

from matplotlib.colors import LinearSegmentedColormap

if TYPE_CHECKING:  # pages need only the colours, and these are slow to import
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#1c2733"
MUTED = "#66727f"
FAINT = "#e4e8ec"
BLUE = "#1f6fb2"
ORANGE = "#d9730d"
GREY = "#a3adb8"
PALETTE = (BLUE, ORANGE, "#1d9272", "#9a56b8", "#c73e5a", "#7a6a1f")
HEAT = LinearSegmentedColormap.from_list(
    "similarity", ["#f6f9fc", "#c6dff0", "#7db6dd", "#2f7fbe", "#123f73"]
)
DARK_FROM = 0.68  # the heat from which white text is the more legible

# Matplotlib's own font has no Chinese, Japanese or Korean.
_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Arial Unicode MS")


def new_figure(width: float, height: float) -> "Figure":
    """A figure of this many inches that lays itself out, and that pyplot knows nothing of."""
    from simlearn.plots.figure import NotebookFigure

    return NotebookFigure((width, height), dpi=110, facecolor="white", layout="constrained")


def plain(size: float = 9, color: str = INK, **others: Any) -> dict[str, Any]:
    """Text properties under which a user's `$`, `_` or `%` is drawn as it is."""
    literal = {"parse_math": False, "usetex": False, "fontfamily": _fonts()}
    return {"fontsize": size, "color": color, **literal, **others}


def style_axes(
    axes: "Axes", title: str = "", xlabel: str = "", ylabel: str = "", grid: str = "y"
) -> None:
    """Quiet axes with plain labels. `grid` names the axes that get lines: "x", "y", "xy" or ""."""
    axes.set_facecolor("white")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(which="both", length=0, labelsize=8.5, labelcolor=MUTED)
    axes.grid(False)
    axes.set_axisbelow(True)
    for name in grid:
        getattr(axes, f"{name}axis").grid(True, color=FAINT, linewidth=0.8)
    axes.set_title(title, loc="left", **plain(11, fontweight="bold"))
    axes.set_xlabel(xlabel, **plain(8.5, MUTED))
    axes.set_ylabel(ylabel, **plain(8.5, MUTED))


@cache
def _fonts() -> list[str]:
    from matplotlib import font_manager

    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
