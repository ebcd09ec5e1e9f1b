"""Filters that need no expert."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from simlearn_filters.constraints import AT_PRIOR, Constraints, Filter
from simlearn_filters.layout import Layout, Part

# A gene that takes at least each share of its attribute's consultations gets the next finer grid.
# Every grid contains the coarser ones.
_SHARES = [1e-4, 1e-3, 5e-3, 2e-2]
_LEVELS = np.array([5, 10, 20, 100, 200])


@dataclass(frozen=True)
class Reflexivity(Filter):
    """Equal values score 1. Every chain starts with it; naming it also rules out merits."""

    precedence = 0

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        for part in layout.parts:
            constraints.require_bound(part.equal, 1, 1, f"equal values of {part.name!r} score 1")


@dataclass(frozen=True)
class _Shape(Filter):
    attributes: Sequence[Hashable] | None = None

    def names(self, known: Iterable[Hashable]) -> Iterable[Hashable]:
        """The attributes that it applies to.

        Parameters
        ----------
        known : list of str
            All the attributes that there are.
        """
        if self.attributes is None:
            return known
        return [self.attributes] if isinstance(self.attributes, str) else self.attributes

    def _parts(self, layout: Layout) -> Sequence[Part]:
        if self.attributes is None:
            return layout.parts
        return [part for name in self.names(()) for part in layout.comparisons(name)]


class Monotony(_Shape):
    """Similarity never rises with distance.

    Parameters
    ----------
    attributes : list of str, optional
        Those that it applies to; all by default.
    """

    precedence = 2

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        for part in self._parts(layout):
            constraints.prefer_orders(part, part.slopes, "monotony")


class Symmetry(_Shape):
    """Query and case can swap places.

    Parameters
    ----------
    attributes : list of str, optional
        Those that it applies to; all by default.
    """

    precedence = 3

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        for part in self._parts(layout):
            both_ways = np.vstack([part.mirrors, part.mirrors[:, ::-1]])
            constraints.prefer_orders(part, both_ways, "symmetry")


@dataclass(frozen=True)
class ImportanceGrid(Filter):
    """Keep each gene on a grid as fine as the gene is important, and mutate it as often.

    Steps run from 0.005 to 0.2. A gene that is never consulted stays at its default.
    """

    precedence = 4

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        for part in layout.parts:
            share = layout.importance[part.core]
            levels = _LEVELS[np.searchsorted(_SHARES, share, side="right")]
            constraints.levels[part.core] = np.where(share > 0, levels, AT_PRIOR)
            attention = np.sqrt(layout.importance[part.genes])
            constraints.effort[part.genes] *= attention / max(attention.mean(), 1e-12)
