"""Vectors, compared by their angle or by their distance."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.cases.kinds import comparing
from simlearn.cases.kinds.attribute import Column, Placement
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.ruler import Ruler

_LARGEST = 1e150  # so that every squared distance is finite
_ROWS_AT_ONCE = 128  # so that they stay in the cache


class Spatial(Curve):
    """A curve over a function of the distance between two rows of the columns' stores."""

    takes_lists = True

    def _position(self, squared_distances: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked = query.rows[:, None]
        squared = comparing.squared_distances(query.store, asked, case.store, case.rows)
        return self._position(squared[0])

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        asked = queries.rows[None]
        squared = comparing.squared_distances(queries.store, asked, cases.store, cases.rows)
        return self._at(self._position(squared))

    def _spanning(self, column: Column) -> Self:
        """The attribute whose curve ends at the diagonal of the box around these values."""
        known = column.store[column.rows[~column.missing]]
        squared = (np.ptp(known, axis=0) ** 2).sum(keepdims=True) if len(known) else np.zeros(1)
        span = self._position(squared)
        return self.with_distances(span) if span[0] else self

    def _matrix(self, values: pd.Series, size: int) -> np.ndarray:
        """A row of `size` numbers for each cell, which is NaN where the cell is missing.

        It is in single precision if all the cells are.
        """
        cells = values.tolist()
        given = values.notna().to_numpy()
        for row in np.flatnonzero(~given):
            cells[row] = np.full(size, np.nan, np.float32)
        try:
            matrix = np.array(cells)
        except (TypeError, ValueError):
            matrix = np.empty(0)
        if matrix.shape != (len(cells), size) or matrix.dtype not in (np.float32, np.float64):
            matrix = self._cell_by_cell(values, cells, size)
        if (wrong := given & ~np.isfinite(matrix).all(axis=1)).any():
            self._refuse(values.map(_brief), wrong, "holds something other than finite numbers")
        return matrix

    def _cell_by_cell(self, values: pd.Series, cells: list[Any], size: int) -> np.ndarray:
        fits = np.array([is_list_like(cell) and len(cell) == size for cell in cells], bool)
        if not fits.all():
            self._refuse(values.map(_brief), ~fits, f"is not {size} numbers")
        matrix = np.empty((len(cells), size))
        for row, cell in enumerate(cells):
            try:
                matrix[row] = cell
            except (TypeError, ValueError):
                matrix[row] = np.nan
        return matrix


class Vector(Spatial):
    """A vector. A pair's position is one minus its cosine, or its Euclidean distance.

    A vector of zeros has no direction, so for the cosine it counts as missing.
    """

    kind = "vector"

    size: int
    distance: Literal["cosine", "euclidean"] = "cosine"

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        sizes = (len(value) for value in values if is_list_like(value))
        vector = cls(name=name, points=(0, 2), size=next(sizes, 0), **options)
        return vector if vector.bounded else vector._spanning(vector.encode(values))

    @property
    def axis(self) -> str:  # type: ignore[override]
        return "1 − cosine" if self.distance == "cosine" else "distance"

    @property
    def ruler(self) -> Ruler:
        if self.bounded:
            return Ruler("angle", "direction: 0 is the same, 2 the opposite", above="{} apart")
        return super().ruler

    @property
    def bounded(self) -> bool:
        return self.distance == "cosine"

    def encode(self, values: pd.Series) -> Column:
        matrix = self._matrix(values, self.size)
        rows = np.arange(len(matrix))
        if self.distance == "cosine":
            has_direction = _make_unit(matrix)
            return Column(np.where(has_direction, rows, np.nan), matrix.astype("f4", copy=False))
        matrix = matrix.astype(float, copy=False)
        given = values.notna().to_numpy()
        matrix[~given] = 0
        if (huge := np.abs(matrix).max(axis=1, initial=0) > _LARGEST).any():
            self._refuse(values.map(_brief), huge, "is too large")
        return Column(np.where(given, rows, np.nan), matrix)

    def _position(self, squared_distances: np.ndarray) -> np.ndarray:
        if self.distance == "cosine":  # of unit vectors
            return 0.5 * squared_distances
        return np.sqrt(squared_distances)


def _make_unit(matrix: np.ndarray) -> np.ndarray:
    """Scale rows to the length 1, in place. Returns which have a direction; the others become 0."""
    has_direction = np.empty(len(matrix), bool)
    for start in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = matrix[rows].astype(float)
        lengths = np.sqrt(np.einsum("ij,ij->i", part, part))
        if (extreme := ~((lengths > 1 / _LARGEST) & (lengths < _LARGEST))).any():
            # Their squares may have overflowed or vanished.
            scaled = np.nan_to_num(part[extreme])
            largest = np.abs(scaled).max(axis=1, keepdims=True, initial=0)
            part[extreme] = scaled / np.where(largest > 0, largest, 1)
            lengths[extreme] = np.linalg.norm(part[extreme], axis=1)
        has_direction[rows] = lengths > 0
        part *= 1 / np.where(lengths > 0, lengths, 1)[:, None]
        matrix[rows] = part
    return has_direction


def _brief(value: Any) -> str:
    return f"{value!s:.40}"
