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
_MOST_ROUNDS = 100
_PROBES = 128
# The order in which these give way to a user's filter.
_GRID = 1
_REACHING_ZERO = 2
_SHAPE = 3


class Chain:
    """Repairs gene matrices so that every filter holds, and a second repair changes nothing.

    A user's filter is a function `(genes, layout) -> genes`, or an object with such a `repair`
    method. It ranks with expert knowledge: on the attributes that it changes, the grid always
    gives way, and the default shape does where the two cannot both hold.

    Parameters
    ----------
    filters : list
        Built-in filters and a user's own. `Reflexivity` is always added.
    layout : Layout
        What each row of the genes means.
    """

    def __init__(self, filters: Iterable[Filter | UserFilter], layout: Layout) -> None:
        self.layout = layout
        filters = [Reflexivity(), *filters]
        built_in = [f for f in filters if isinstance(f, Filter)]
        self._built_in = sorted(built_in, key=attrgetter("precedence"))
        self.own = [_repair_function(f) for f in filters if not isinstance(f, Filter)]
        self._given_up = np.zeros(len(layout.parts), dtype=int)
        self._compile()
        if self.own:
            self._try_own_filters()

    def repair(self, genes: np.ndarray) -> np.ndarray:
        """Return a repaired copy of the genes.

        Parameters
        ----------
        genes : array (genes, individuals)
        """
        repaired, unsettled = self._alternate(genes)
        while unsettled.any():
            if (self._given_up[unsettled] == _SHAPE).all():
                names = ", ".join(getattr(f, "__qualname__", type(f).__name__) for f in self.own)
                parts = [self.layout.parts[a].name for a in np.flatnonzero(unsettled)[:5]]
                raise ValueError(
                    f"the filters ({names}) never settle on {parts}: they contradict each other, "
                    "the knowledge, or the rules that weights sum to 1 and equal values score 1"
                )
            self._given_up = np.minimum(self._given_up + unsettled, _SHAPE)
            self._compile()
            repaired, unsettled = self._alternate(genes)
        return repaired

    def _compile(self) -> None:
        constraints = Constraints(self.layout)
        constraints.overruled.update(np.flatnonzero(self._given_up >= _SHAPE).tolist())
        constraints.shaped.update(constraints.overruled)
        constraints.reaches_zero &= self._given_up < _REACHING_ZERO
        for part in self.layout.parts:
            if part.kind == "taxonomy":
                for deeper, shallower in part.slopes.tolist():
                    constraints.require_order(deeper, shallower, f"the tree of {part.name!r}")
        for built_in in self._built_in:
            built_in.constrain(self.layout, constraints)
        constraints.levels[self._given_up[self.layout.owner] >= _GRID] = NO_GRID
        self.constraints = constraints
        self.projection = Projection(constraints)

    def _try_own_filters(self) -> None:
        """Repair random genes, so that what must give way does so before learning starts."""
        rng = np.random.default_rng(0)
        probe = rng.normal(rng.random(_PROBES), rng.random(_PROBES), (self.layout.n_genes, _PROBES))
        valid = self.projection(probe)
        changed = self._apply_own(valid) != valid
        changed[self.layout.weights] = False
        self._given_up[self._attributes(changed)] = _GRID
        self._compile()
        self.repair(probe)

    def _alternate(self, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Repair in turns. Also return which attributes the user's filters would still change."""
        genes = self.projection(genes)
        if not self.own:
            return genes, np.zeros(len(self.layout.parts), dtype=bool)
        held = np.zeros(genes.shape, dtype=bool)
        n = len(self.layout.parts)
        for _ in range(_MOST_ROUNDS):
            wanted = self._apply_own(genes)
            changed = np.abs(wanted - genes) > _SETTLED
            moving = changed.any(axis=0)
            if not moving.any():
                break
            # A weight stays held, or two capped ones would pass their excess back and forth.
            held[n:] = False
            held |= wanted != genes
            moved = self.projection(self.projection.following(wanted[:, moving], held[:, moving]))
            if np.array_equal(moved, genes[:, moving]):
                break
            genes[:, moving] = moved
        return genes, self._attributes(changed)

    def _apply_own(self, genes: np.ndarray) -> np.ndarray:
        shape = genes.shape
        genes = genes.copy()
        for repair in self.own:
            result = repair(genes, self.layout)
            genes = np.asarray(genes if result is None else result, dtype=float)
            if genes.shape != shape or not np.isfinite(genes).all():
                raise ValueError(
                    f"the filter {repair!r} must return finite genes of shape {shape}, "
                    f"and returned shape {genes.shape}"
                )
        return genes

    def _attributes(self, marks: np.ndarray) -> np.ndarray:
        return np.bincount(self.layout.owner, marks.any(axis=1), len(self.layout.parts)) > 0


def _repair_function(own: object) -> UserFilter:
    repair = getattr(own, "repair", own)
    if not callable(repair) or isinstance(own, type):
        raise ValueError(
            f"{own!r} is not a filter: give a filter object, or a function of (genes, layout)"
        )
    return repair
