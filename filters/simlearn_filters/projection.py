"""Moving a gene matrix to a nearby one that obeys a set of constraints."""

from graphlib import TopologicalSorter

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn_filters.constraints import AT_PRIOR, NO_GRID, ROUNDING, Constraints


class Projection:
    """Constraints, compiled into flat arrays.

    Genes that a circle of orders ties together follow one *leader*. The orders between leaders
    are sorted from the top down, so one pass carries a value along all of them.
    """

    def __init__(self, constraints: Constraints) -> None:
        layout = constraints.layout
        self.n_weights, self.default = len(layout.parts), layout.default
        pairs = [(high, low) for high, lows in constraints.below.items() for low in lows]
        self.ties, self.edges, leader = _condense(
            np.array(pairs, int).reshape(-1, 2), layout.n_genes
        )
        self.lower = self.raised(constraints.lower[:, None])[:, 0]
        self.upper = self.lowered(constraints.upper[:, None])[:, 0]
        constraints.check_weights(self.lower, self.upper)
        self.lower = np.minimum(self.lower, self.upper)  # they may cross by a rounding error

        # A gene's grid is as fine as those below it, or rounding it down would drag them along.
        fineness = np.where(constraints.levels == NO_GRID, np.inf, constraints.levels)
        fineness = self.raised(fineness[:, None])[:, 0]
        self.levels = np.where(np.isinf(fineness), NO_GRID, fineness).astype(float)

        self.anchors = layout.importance > 0  # the genes among which one is to reach 0
        self.anchors[layout.weights] = False
        able = np.bincount(layout.owner, self.anchors & (self.lower == 0), self.n_weights) > 0
        self.reaches_zero = constraints.reaches_zero & able
        spans = [(p.weight, p.genes.start, p.genes.stop) for p in layout.parts]
        self._spans = np.array(spans)[self.reaches_zero]
        self._leader = leader
        has_parent = np.zeros(layout.n_genes, dtype=bool)
        has_parent[self.edges[:, 1]] = True
        self._tops = np.flatnonzero(~has_parent & (leader == np.arange(layout.n_genes)))

    def raised(self, genes: np.ndarray) -> np.ndarray:
        """The lowest matrix that obeys the orders and is nowhere below `genes`."""
        genes = np.array(genes, dtype=float, order="C")
        _raise(genes, self.ties, self.edges)
        return genes

    def lowered(self, genes: np.ndarray) -> np.ndarray:
        """The highest matrix that obeys the orders and is nowhere above `genes`."""
        genes = np.array(genes, dtype=float, order="C")
        _lower(genes, self.ties, self.edges)
        return genes

    def following(self, genes: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Make the other genes give way, along the orders, to those that are `held`."""
        floor = self.raised(np.where(held, genes, 0.0))
        moved = np.clip(genes, floor, self.lowered(np.where(held, genes, 1.0)))
        weights, held = moved[: self.n_weights], held[: self.n_weights]
        # The small addition lets weights of 0 take up what the held ones leave.
        others = (weights + ROUNDING) * ~held * (self.upper[: self.n_weights, None] > 0)
        rest, room = others.sum(axis=0), 1 - (weights * held).sum(axis=0)
        fits = held.any(axis=0) & (rest > 0) & (room > 0)
        np.copyto(weights, others * room / np.where(fits, rest, 1), where=~held & fits)
        return moved

    def __call__(self, genes: np.ndarray) -> np.ndarray:
        """Repair a copy of `genes`. A matrix that already obeys is returned unchanged."""
        genes = np.array(genes, dtype=float, order="C")
        n, lower, upper = self.n_weights, self.lower, self.upper
        # Weights keep their proportions: they are bounded only once they are shares.
        weights = np.maximum(genes[:n], 0.0)
        _order(genes, lower, upper, self.ties, self.edges)
        genes[:n] = weights
        work = np.empty(genes.shape[1])
        _reach_zero(genes, self._spans, self.anchors, lower, upper, self._leader, work)
        weights = genes[:n].copy()
        _snap(
            genes, self.levels, self.default, lower, upper, self._tops, self.ties, self.edges, work
        )
        genes[:n] = self._shares(weights)
        return genes

    def _shares(self, weights: np.ndarray) -> np.ndarray:
        n = self.n_weights
        ties, edges = (pairs[pairs[:, 0] < n] for pairs in (self.ties, self.edges))
        lower, upper = self.lower[:n], self.upper[:n]
        _normalise(weights)
        _order(weights, lower, upper, ties, edges)
        _fill_to_one(weights, lower, upper)
        return weights


def _condense(pairs: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ties (leader, follower), edges (higher, lower) from the top down, and each gene's leader."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and retrieval never repairs

    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n, n))
    _, circle = csgraph.connected_components(graph, connection="strong")
    leader = np.unique(circle, return_index=True)[1][circle]
    followers = np.flatnonzero(leader != np.arange(n))
    parents: dict[int, list[int]] = {}
    for higher, lower in leader[pairs].tolist():
        if higher != lower:
            parents.setdefault(lower, []).append(higher)
    top_down = TopologicalSorter(parents).static_order()
    edges = [(higher, lower) for lower in top_down for higher in parents.get(lower, ())]
    ties = np.column_stack([leader[followers], followers])
    return ties, np.array(edges, dtype=np.int64).reshape(-1, 2), leader


@subroutine
def _copy_to_followers(genes: np.ndarray, ties: np.ndarray) -> None:
    for tie in range(len(ties)):
        for i in range(genes.shape[1]):
            genes[ties[tie, 1], i] = genes[ties[tie, 0], i]


@kernel(_nrt=False)
def _raise(genes: np.ndarray, ties: np.ndarray, edges: np.ndarray) -> None:
    for pairs in (ties, edges):
        for e in range(len(pairs) - 1, -1, -1):
            high, low = genes[pairs[e, 0]], genes[pairs[e, 1]]
            for i in range(len(high)):
                high[i] = max(high[i], low[i])
    _copy_to_followers(genes, ties)


@kernel(_nrt=False)
def _lower(genes: np.ndarray, ties: np.ndarray, edges: np.ndarray) -> None:
    for pairs, moved in ((ties, 0), (edges, 1)):
        for e in range(len(pairs)):
            low, high = genes[pairs[e, moved]], genes[pairs[e, 1 - moved]]
            for i in range(len(low)):
                low[i] = min(low[i], high[i])
    _copy_to_followers(genes, ties)


def _order(
    genes: np.ndarray, lower: np.ndarray, upper: np.ndarray, ties: np.ndarray, edges: np.ndarray
) -> None:
    """Meet halfway between the nearest ordered matrices above and below, within the bounds."""
    above = genes.copy()
    _raise(above, ties, edges)
    _lower(genes, ties, edges)
    _meet(genes, above, lower, upper)


@kernel(_nrt=False)
def _meet(genes: np.ndarray, above: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    for g in range(len(genes)):
        row, other, low, high = genes[g], above[g], lower[g], upper[g]
        for i in range(len(row)):
            row[i] = min(max(0.5 * (row[i] + other[i]), low), high)


@kernel(_nrt=False)
def _reach_zero(
    genes: np.ndarray,
    spans: np.ndarray,
    anchors: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    leader: np.ndarray,
    least: np.ndarray,
) -> None:
    """Deepen each local measure until it reaches 0, and lighten its weight to rank the same."""
    for weight, start, stop in spans:
        least[:] = 1.0
        for g in range(start, stop):
            if anchors[g]:
                row = genes[g]
                for i in range(len(row)):
                    least[i] = min(least[i], row[i])
        for i in range(len(least)):
            if least[i] == 0:
                continue
            depth = 1 - least[i]
            genes[weight, i] *= depth
            deepest, value = start, np.inf
            for g in range(start, stop):
                deepened = 1 - (1 - genes[g, i]) / max(depth, ROUNDING)
                genes[g, i] = min(max(deepened, lower[g]), upper[g])
                if anchors[g] and lower[g] == 0 and genes[g, i] <= value:
                    deepest, value = g, genes[g, i]
            genes[leader[deepest], i] = 0.0


@subroutine
def _snap_row(row: np.ndarray, levels: float, prior: float, floor: float, top: np.ndarray) -> None:
    """Move to the nearest grid value from `floor` to `top`; if there is none, just inside."""
    if levels <= max(NO_GRID, AT_PRIOR):
        for i in range(len(row)):
            row[i] = min(max(prior if levels == AT_PRIOR else row[i], floor), top[i])
        return
    first = np.ceil(floor * levels - 1e-9)
    for i in range(len(row)):
        last = np.floor(top[i] * levels + 1e-9)
        on_grid = min(max(np.rint(row[i] * levels), first), last) / levels
        row[i] = min(max(on_grid if first <= last else row[i], floor), top[i])


@kernel(_nrt=False)
def _snap(
    genes: np.ndarray,
    levels: np.ndarray,
    prior: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tops: np.ndarray,
    ties: np.ndarray,
    edges: np.ndarray,
    top: np.ndarray,
) -> None:
    """Put each gene on its grid, from the top down, under the genes above it."""
    for g in tops:
        top[:] = upper[g]
        _snap_row(genes[g], levels[g], prior[g], lower[g], top)
    for e in range(len(edges)):
        parent, g = genes[edges[e, 0]], edges[e, 1]
        if e == 0 or edges[e - 1, 1] != g:
            top[:] = upper[g]
        for i in range(len(top)):
            top[i] = min(top[i], parent[i])
        if e + 1 == len(edges) or edges[e + 1, 1] != g:
            _snap_row(genes[g], levels[g], prior[g], lower[g], top)
    _copy_to_followers(genes, ties)


@subroutine
def _total(values: np.ndarray) -> float:
    """It compiles far sooner than numba's `sum`."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@kernel(_nrt=False)
def _normalise(weights: np.ndarray) -> None:
    for i in range(weights.shape[1]):
        total = _total(weights[:, i])
        if abs(total - 1) > 2 * ROUNDING:
            for a in range(len(weights)):
                weights[a, i] = weights[a, i] / total if total > 0 else 1 / len(weights)


@kernel(_nrt=False)
def _fill_to_one(weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    """Make bounded, ordered weights sum to 1. Scaling, clipping and blending all keep the order."""
    for i in range(weights.shape[1]):
        column = weights[:, i]
        for attempt in range(9):
            total = _total(column)
            if abs(total - 1) <= 2 * ROUNDING:
                break
            bound = lower if total > 1 else upper
            reach = (1 - total) / (_total(bound) - total)
            for a in range(len(column)):
                if attempt < 8 and total > 0:
                    moved = column[a] / total
                else:
                    moved = (1 - reach) * column[a] + reach * bound[a]
                column[a] = min(max(moved, lower[a]), upper[a])
