"""The positions on a curve, in words."""

import math
from dataclasses import dataclass
from typing import Literal

from simlearn.base.wording import number_text

Unit = tuple[str, float]  # its name in the plural, and its length in positions
TIME_UNITS = (
    ("years", 365.25),
    ("days", 1.0),
    ("hours", 1 / 24),
    ("minutes", 1 / 1440),
    ("seconds", 1 / 86400),
)


@dataclass(frozen=True)
class Ruler:
    """All that a picture or a sentence needs to know of a curve's kind.

    Parameters
    ----------
    compares : str
        Completes "It is judged by …".
    caption : str
        What stands under the axis.
    below, above : str
        A position on either side of 0, with `{}` for its size.
    sides : pair of str
        Any position on either side.
    scale : {"amount", "steps", "share", "ratio"}
        Steps are whole, a share is shown in per cent, and a ratio's position is its logarithm.
    units : tuple
        From the longest down.

    Examples
    --------
    >>> Ruler().words(-1500), Ruler(scale="ratio").words(math.log(1.2))
    ('1,500 less', '20% more')
    """

    compares: str = "difference"
    caption: str = "less (−) or more (+) than asked"
    below: str = "{} less"
    above: str = "{} more"
    sides: tuple[str, str] = ("less", "more")
    scale: Literal["amount", "steps", "share", "ratio"] = "amount"
    units: tuple[Unit, ...] = ()
    note: str = ""

    def unit(self, distance: float) -> Unit:
        """The longest unit that goes into `distance` three times, or else the shortest."""
        units = self.units or (("", 1.0),)
        return next((unit for unit in units if distance >= 3 * unit[1]), units[-1])

    def words(self, position: float, digits: int = 4) -> str:
        """How a case at this position differs from the query."""
        if position == 0:
            return "as asked"
        if self.scale == "ratio":
            factor = number_text(math.exp(min(abs(position), 700)), digits)
            if factor == "2":
                return "twice as much" if position > 0 else "half as much"
            if position > math.log(2):
                return f"{factor} times as much"
            if position < math.log(0.1):
                return f"1/{factor} as much"
        return (self.below if position < 0 else self.above).format(self._size(position, digits))

    def _size(self, position: float, digits: int) -> str:
        if self.scale in ("ratio", "share"):
            share = math.expm1(position) if self.scale == "ratio" else position
            return number_text(100 * abs(share), min(digits, 3)) + "%"
        name, length = self.unit(abs(position))
        size = number_text(abs(position) / length, digits)
        return f"{size} {name.removesuffix('s') if size == '1' else name}".strip()
