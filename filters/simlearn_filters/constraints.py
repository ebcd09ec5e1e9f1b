"""What the filters ask of the genes, gathered in order of precedence."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import ClassVar, NamedTuple

import numpy as np

from simlearn_filters.layout import Layout, Part

ROUNDING = 1e-12
NO_GRID = 0
AT_PRIOR = -1


class Bound(NamedTuple):
    gene: int
    lower: float
    upper: float
    source: str


class Order(NamedTuple):
    """Gene `higher` is at least gene `lower`. A strict one may not be part of a circle."""

    higher: int
    lower: int
    source: str
    strict: bool = False


class Constraints:
    """Bounds, orders, grids and search hints for every gene.

    What is *required* must hold, and a contradiction is an error that names its sources. What is
    *preferred* gives way to everything that was asked before it.

    Parameters
    ----------
    layout : Layout
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        n = layout.n_genes
        self.lower = np.zeros(n)
        self.upper = np.ones(n)
        self.levels = np.full(n, NO_GRID)  # the number of grid steps between 0 and 1
        self.effort = np.ones(n)  # relative chance of being mutated
        self.target = np.zeros(n)  # where to search first
        self.leeway = np.full(n, np.inf)  # and how far from there
        self.reaches_zero = np.ones(len(layout.parts), dtype=bool)
        self.shaped: set[int] = set()  # attributes that default shapes leave alone
        self.overruled: set[int] = set()  # those of them that a user's filter shapes
        self.bounds: list[Bound] = []  # required ones, like `orders`
        self.orders: list[Order] = []
        self.below: dict[int, dict[int, str]] = defaultdict(dict)  # higher → lower → source
        self._above: dict[int, dict[int, str]] = defaultdict(dict)
        self._lower_source: dict[int, str] = {}
        self._upper_source: dict[int, str] = {}
        self._contested: set[int] = set()

    def require_bound(self, gene: int, lower: float, upper: float, source: str) -> None:
        """Keep a gene within bounds.

        Parameters
        ----------
        gene : int
            Its row.
        lower, upper : float
        source : str
            Who asks for it, to be named in a contradiction.
        """
        self.bounds.append(Bound(gene, max(lower, 0.0), min(upper, 1.0), source))
        if lower > self.lower[gene]:
            self.lower[gene] = lower
            self._lower_source[gene] = source
        if upper < self.upper[gene]:
            self.upper[gene] = upper
            self._upper_source[gene] = source
        attribute = self.layout.owner[gene]
        if gene != self.layout.parts[attribute].equal:
            self._contested.add(attribute)
        self._refuse(self._conflict(gene, gene))

    def require_order(self, higher: int, lower: int, source: str, strict: bool = False) -> None:
        """Keep one gene at least as high as another.

        Parameters
        ----------
        higher, lower : int
            The two genes' rows.
        source : str
            Who asks for it, to be named in a contradiction.
        strict : bool
            Refuse a circle of orders that would force the two to be equal.
        """
        self.orders.append(Order(higher, lower, source, strict))
        self._contested.add(self.layout.owner[higher])
        self._refuse(self._conflict(higher, lower), source)
        self._link(higher, lower, source)

    def prefer_orders(self, part: Part, pairs: np.ndarray, source: str) -> None:
        """Keep these orders, except those that contradict what was asked before.

        Parameters
        ----------
        part : Part
            The attribute that the genes belong to.
        pairs : array (n, 2)
            Rows of genes: (higher, lower).
        source : str
            Who asks for it, to be named in a contradiction.
        """
        if part.weight in self.shaped:
            return
        for higher, lower in pairs.tolist():
            if part.weight not in self._contested or not self._conflict(higher, lower):
                self._link(higher, lower, source)

    def holds(self, pairs: np.ndarray) -> bool:
        """Whether all these orders are in force.

        Parameters
        ----------
        pairs : array (n, 2)
            Rows of genes: (higher, lower).
        """
        return all(lower in self.below.get(higher, ()) for higher, lower in pairs.tolist())

    def check_weights(self, lower: np.ndarray, upper: np.ndarray) -> None:
        """Refuse bounds, already carried along the orders, that no weights summing to 1 obey.

        Parameters
        ----------
        lower, upper : array
            A bound for each gene.
        """
        n = len(self.layout.parts)
        if lower[:n].sum() > 1 + ROUNDING:
            fault = f"at least {lower[:n].sum():.3g}"
            sources = self._lower_source
        elif upper[:n].sum() < 1 - ROUNDING:
            fault = f"at most {upper[:n].sum():.3g}"
            sources = self._upper_source
        else:
            return
        named = [source for gene, source in sources.items() if gene < n]
        named += [order.source for order in self.orders if order.higher < n]
        self._refuse([*named, f"weights sum to 1, and these make {fault}"])

    def _link(self, higher: int, lower: int, source: str) -> None:
        if higher != lower:
            self.below[higher][lower] = self._above[lower][higher] = source

    def _conflict(self, higher: int, lower: int) -> list[str]:
        """The sources that would contradict `higher ≥ lower`; none when it can hold."""
        above = _paths(higher, self._above)
        below = _paths(lower, self.below)
        ceiling = min(above, key=self.upper.__getitem__)
        floor = max(below, key=self.lower.__getitem__)
        if self.lower[floor] > self.upper[ceiling] + ROUNDING:
            ends = self._upper_source.get(ceiling), self._lower_source.get(floor)
            return [*filter(None, ends), *above[ceiling], *below[floor]]
        if higher in below:
            for order in self.orders:
                if order.strict and order.higher in below and order.lower in above:
                    return [order.source, *below[higher]]
        return []

    @staticmethod
    def _refuse(sources: list[str], *also: str) -> None:
        if sources:
            named = "; ".join(dict.fromkeys([*sources, *also]))
            raise ValueError(f"the knowledge contradicts itself: {named}")


def _paths(start: int, edges: dict[int, dict[int, str]]) -> dict[int, tuple[str, ...]]:
    """Each gene that `start` leads to, with the sources of the orders on the way."""
    paths: dict[int, tuple[str, ...]] = {start: ()}
    queue = [start]
    for gene in queue:
        for neighbour, source in edges.get(gene, {}).items():
            if neighbour not in paths:
                paths[neighbour] = (*paths[gene], source)
                queue.append(neighbour)
    return paths


class Filter(ABC):
    """A built-in filter. It states constraints, so that one repair satisfies a whole chain."""

    precedence: ClassVar[int]  # a lower number wins a conflict

    @abstractmethod
    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        """Add what this filter asks of the genes.

        Parameters
        ----------
        layout : Layout
            What each row of the genes means.
        constraints : Constraints
            Those of the filters before it. It is changed in place.
        """
