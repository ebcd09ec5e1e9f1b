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
        """A row of `size` numbers for each cell, which is NaN where the cell is missing."""
        cells = values.tolist()
        given = values.notna().to_numpy()
        fits = np.array([is_list_like(cell) and len(cell) == size for cell in cells], bool)
        if (wrong := given & ~fits).any():
            self._refuse(values.map(_brief), wrong, f"is not {size} numbers")
        matrix = np.full((len(cells), size), np.nan)
        for row in np.flatnonzero(given):
            try:
                matrix[row] = cells[row]
            except (TypeError, ValueError):
                matrix[row] = np.nan
        if (wrong := given & ~np.isfinite(matrix).all(axis=1)).any():
            self._refuse(values.map(_brief), wrong, "holds something other than finite numbers")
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
        matrix = np.nan_to_num(self._matrix(values, self.size))
        largest = np.abs(matrix).max(axis=1, initial=0)
        rows = np.arange(len(matrix))
        if self.distance == "euclidean":
            if (huge := largest > _LARGEST).any():
                self._refuse(values.map(_brief), huge, "is too large")
            return Column(np.where(values.notna(), rows, np.nan), matrix)
        given = largest > 0
        matrix /= np.where(given, largest, 1)[:, None]  # so that no square overflows or vanishes
        matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1)
        return Column(np.where(given, rows, np.nan), matrix.astype(np.float32))

    def _position(self, squared_distances: np.ndarray) -> np.ndarray:
        if self.distance == "cosine":  # of unit vectors
            return 0.5 * squared_distances
        return np.sqrt(squared_distances)


def _brief(value: Any) -> str:
    return f"{value!s:.40}"
