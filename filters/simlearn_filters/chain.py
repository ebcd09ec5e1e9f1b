"""A chain of filters, built-in and a user's own, that all hold at once."""

from collections.abc import Callable, Iterable
from operator import attrgetter

import numpy as np

from simlearn_filters.constraints import NO_GRID, Constraints, Filter
from simlearn_filters.layout import Layout
from simlearn_filters.meta import Reflexivity
from simlearn_filters.projection import Projection

UserFilter = Callable[[np.ndarray, Layout], np.ndarray]

_SETTLED = 1e-9
_MOST_ROUNDS = 300
_PROBES = 256


class Chain:
    """Repairs gene matrices so that every filter holds, and a second repair changes nothing.

    A user's filter is a function `(genes, layout) -> genes`, or an object with such a `repair`
    method. It ranks with expert knowledge: on the attributes that it changes, the grid always
    gives way, and the default shape does where the two cannot both hold.
    """

    def __init__(self, filters: Iterable[Filter | UserFilter], layout: Layout) -> None:
        self.layout = layout
        filters = [Reflexivity(), *filters]
        built_in = [f for f in filters if isinstance(f, Filter)]
        self._built_in = sorted(built_in, key=attrgetter("precedence"))
        self.own = [_repair_function(f) for f in filters if not isinstance(f, Filter)]
        self._compile()
        if self.own:
            self._make_way_for_own_filters()

    def repair(self, genes: np.ndarray) -> np.ndarray:
        """Return a repaired copy of a `genes × individuals` matrix."""
        repaired, unsettled = self._alternate(genes)
        if unsettled.any():
            names = ", ".join(getattr(f, "__qualname__", type(f).__name__) for f in self.own)
            parts = [self.layout.parts[a].name for a in np.flatnonzero(unsettled)[:5]]
            raise ValueError(
                f"the filters ({names}) never settle on {parts}: they contradict the knowledge, "
                "each other, or the rules that weights sum to 1 and equal values score 1"
            )
        return repaired

    def _compile(
        self, off_grid: Iterable[int] = (), shallow: Iterable[int] = (), free: Iterable[int] = ()
    ) -> None:
        constraints = Constraints(self.layout)
        constraints.shaped.update(free)
        constraints.reaches_zero[list(shallow)] = False
        for part in self.layout.parts:
            if part.kind == "taxonomy":
                for deeper, shallower in part.slopes.tolist():
                    constraints.require_order(deeper, shallower, f"the tree of {part.name!r}")
        for built_in in self._built_in:
            built_in.constrain(self.layout, constraints)
        for attribute in off_grid:
            constraints.levels[self.layout.parts[attribute].genes] = NO_GRID
        self.constraints, self.projection = constraints, Projection(constraints)

    def _make_way_for_own_filters(self) -> None:
        """Try the user's filters on random genes, and drop what stands in their way."""
        rng = np.random.default_rng(0)
        probe = rng.random((self.layout.n_genes, _PROBES)) ** np.exp(rng.normal(size=_PROBES))
        valid = self.projection(probe)
        touched = np.flatnonzero(self._attributes(self._apply_own(valid) != valid, local=True))
        self._compile(touched)
        stuck = np.flatnonzero(self._alternate(probe)[1])
        if stuck.size:
            self._compile(touched, shallow=stuck)
            still_stuck = np.flatnonzero(self._alternate(probe)[1])
            if still_stuck.size:
                self._compile(touched, free=still_stuck, shallow=np.setdiff1d(stuck, still_stuck))
            if self._alternate(probe)[1].any():
                self._compile(touched, free=still_stuck, shallow=stuck)
        self.repair(probe)

    def _alternate(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Repair in turns. Also return which attributes the user's filters would still change."""
        genes = self.projection(genes)
        if not self.own:
            return genes, np.zeros(len(self.layout.parts), dtype=bool)
        for _ in range(_MOST_ROUNDS):
            wanted = self._apply_own(genes)
            changed = np.abs(wanted - genes) > _SETTLED
            moving = changed.any(axis=0)
            if not moving.any():
                break
            held = (wanted != genes)[:, moving]
            moved = self.projection(self.projection.following(wanted[:, moving], held))
            if np.array_equal(moved, genes[:, moving]):
                break
            genes[:, moving] = moved
        return genes, self._attributes(changed)

    def _apply_own(self, genes: np.ndarray) -> np.ndarray:
        shape, genes = genes.shape, genes.copy()
        for repair in self.own:
            result = repair(genes, self.layout)
            genes = np.asarray(genes if result is None else result, dtype=float)
            if genes.shape != shape or not np.isfinite(genes).all():
                raise ValueError(
                    f"the filter {repair!r} must return finite genes of shape {shape}, "
                    f"and returned shape {genes.shape}"
                )
        return genes

    def _attributes(self, marks: np.ndarray, local: bool = False) -> np.ndarray:
        rows = marks.any(axis=1)
        if local:
            rows[self.layout.weights] = False
        return np.bincount(self.layout.owner, rows, len(self.layout.parts)) > 0


def _repair_function(own: object) -> UserFilter:
    repair = getattr(own, "repair", own)
    if not callable(repair) or isinstance(own, type):
        raise ValueError(
            f"{own!r} is not a filter: give a filter object, or a function of (genes, layout)"
        )
    return repair
