"""What each row of a gene matrix means."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simlearn.base.wording import near_names


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of one attribute.

    Parameters
    ----------
    name, kind : str
        The attribute's.
    weight : int
        The row of its weight.
    genes, core : slice
        The rows of its local measure. `core` compares two known values; the rest are the
        constants for unseen and missing values.
    equal : int
        The row that scores equal values.
    slopes, mirrors : arrays (n, 2)
        Pairs of rows: (nearer, farther), and the same comparison seen from either side.
    differences : array or None
        For a curve, the position of the sampling point in each row of `core`.
    gene : function
        The row that scores (query value, case value).
    closed : bool
        Whether the curve's two ends are one place: the far side of a circle.
    column : str, optional
        The column that it reads, if it is not named after it.
    grid : array or None
        For a merit, its rows: `(levels of the query's column, levels of the case's)`.
    """

    name: Hashable
    kind: str
    weight: int
    genes: slice
    core: slice
    equal: int
    slopes: np.ndarray
    mirrors: np.ndarray
    differences: np.ndarray | None
    gene: Callable[[Any, Any], int]
    closed: bool = False
    column: Hashable | None = None
    grid: np.ndarray | None = None

    @property
    def missing(self) -> int:
        """The row that scores a value which the case lacks."""
        return self.genes.stop - 1

    def point(self, difference: float) -> int:
        """The row of the sampling point nearest to `difference`.

        Parameters
        ----------
        difference : float
            A position on the curve, as in `differences`.
        """
        if self.differences is None:
            raise ValueError(f"{self.name!r} is a {self.kind}, which has no differences")
        return self.core.start + int(np.argmin(np.abs(self.differences - difference)))


@dataclass(frozen=True, eq=False)
class Layout:
    """The rows of a `genes × individuals` matrix: the weights, then each local measure.

    Parameters
    ----------
    parts : tuple of Part
        One for each attribute. `layout["price"]` finds one by its name.
    default : array
        The default measure's genes.
    importance : array
        Each gene's share of the times that its attribute is consulted.
    """

    parts: tuple[Part, ...]
    default: np.ndarray
    importance: np.ndarray

    def __getitem__(self, name: Hashable) -> Part:
        if str(name) not in self._by_name:
            raise ValueError(f"unknown attribute {name!r}{near_names(name, self._by_name)}")
        return self._by_name[str(name)]

    def comparisons(self, name: Hashable) -> list[Part]:
        """The part with this name, and any others that compare the same column.

        Parameters
        ----------
        name : str or int
        """
        others = [part for part in self._aliases if str(part.column) == str(name)]
        return [self[name], *others]

    @cached_property
    def _aliases(self) -> list[Part]:
        return [part for part in self.parts if part.column is not None and part.grid is None]

    @property
    def n_genes(self) -> int:
        """The number of rows."""
        return len(self.default)

    @property
    def weights(self) -> slice:
        """The rows of all the weights."""
        return slice(0, len(self.parts))

    @cached_property
    def owner(self) -> np.ndarray:
        """The attribute that each row belongs to, which is also the row of its weight."""
        attributes = np.arange(len(self.parts))
        sizes = [part.genes.stop - part.genes.start for part in self.parts]
        return np.concatenate([attributes, np.repeat(attributes, sizes)])

    @cached_property
    def _by_name(self) -> dict[str, Part]:
        return {str(part.name): part for part in self.parts}
