"""Attributes whose pairs have a position on a curve of sampling points."""

from abc import abstractmethod
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import field_validator

from simlearn.base.limits import check_limit
from simlearn.cases.kinds.attribute import NO_PAIRS, Attribute, Column, Placement
from simlearn.cases.kinds.interpolation import place_on_curve
from simlearn.cases.kinds.ruler import Ruler


class Curve(Attribute):
    """Linear between its sampling `points`, and flat past the ends. Equal values are at 0."""

    form = "curve"
    axis: ClassVar[str] = "case − query"

    points: tuple[float, ...]

    @abstractmethod
    def positions(self, query: Column, case: Column) -> np.ndarray: ...

    @field_validator("points")
    @classmethod
    def _rising_through_zero(cls, points: tuple[float, ...]) -> tuple[float, ...]:
        check_limit("sampling points in one curve", len(points))
        if len(points) < 2 or 0 not in points or any(a >= b for a, b in pairwise(points)):
            raise ValueError("the sampling points must rise, and include 0")
        return points

    @cached_property
    def equal(self) -> int:
        return self.points.index(0)

    @property
    def n_core(self) -> int:
        return len(self.points)

    @property
    def span(self) -> float:
        """The largest distance that the curve covers."""
        return max(-self.points[0], self.points[-1])

    @property
    def bounded(self) -> bool:
        """Whether no position can lie past the ends."""
        return True

    @property
    def ruler(self) -> Ruler:
        """How its positions are put into words."""
        return Ruler("distance", self.axis, above="{} apart")

    @property
    def subtracts(self) -> bool:
        """Whether a position is just the case's number less the query's."""
        return False

    def with_distances(self, distances: np.ndarray) -> Self:
        """The same attribute with sampling points at these distances, on each side that it has."""
        right = np.unique(distances[distances > 0])
        left = -right[::-1] if self.points[0] < 0 else np.empty(0)
        return type(self)(**{**self.model_dump(), "points": (*left, 0.0, *right)})

    def shown(self, positions: Any) -> np.ndarray:
        """Positions in the units of `axis`."""
        return np.asarray(positions)

    def _place(self, query: Column, case: Column) -> Placement:
        return self._at(self.positions(query, case))

    def _at(self, positions: np.ndarray) -> Placement:
        return Placement(*place_on_curve(np.array(self.points), positions.ravel()))

    def default_core(self) -> np.ndarray:
        return 1 - np.abs(self.points) / self.span

    def core_labels(self) -> list[str]:
        return [f"{self.axis} = {point:.6g}" for point in self.shown(self.points)]

    def slopes(self) -> np.ndarray:
        left = np.arange(self.equal, 0, -1)
        right = np.arange(self.equal, self.n_core - 1)
        return np.vstack([np.column_stack([left, left - 1]), np.column_stack([right, right + 1])])

    def mirrors(self) -> np.ndarray:
        genes = {point: gene for gene, point in enumerate(self.points)}
        pairs = [(genes[-p], gene) for p, gene in genes.items() if p > 0 and -p in genes]
        return np.array(pairs) if pairs else NO_PAIRS
