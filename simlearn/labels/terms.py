"""The shapes that one attribute's effect on the solution can take."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from simlearn.cases.kinds import Attribute, Column, Cyclic, Difference, Ordinal, Spatial
from simlearn.labels.solutions import fences_of

Form = Literal["line", "ramps", "levels", "items", "components", "gap"]

_MOST_LEVELS = 128
_REACH = 0.25  # how far a line continues past the known values, as a share of their range
_SHARED_BY = 25  # cases, for a value of a number to get an effect of its own
_WILD = 3  # one value far beyond the rest would otherwise flatten the line


@dataclass(frozen=True)
class Term:
    """Some columns that describe one attribute, and whose coefficients share a variance.

    `points` are a line's least value, greatest value and unit; the knots of ramps; the codes of
    levels; the hashes of items, which floats cannot hold; or the unit of a vector's components.
    """

    attribute: int
    form: Form
    points: tuple[int | float, ...]
    means: tuple[float, ...] = ()

    def columns(self, column: Column) -> np.ndarray:
        """`(rows, columns)`, centred. A missing value has the mean effect."""
        raw = self._raw(column) - np.array(self.means)
        return raw if self.form == "gap" else np.where(column.missing[:, None], 0, raw)

    def centred(self, column: Column) -> Self:
        known = column if self.form == "gap" else column[~column.missing]
        return replace(self, means=tuple(self._raw(known).mean(axis=0).tolist()))

    def relevance(self, column: Column, truth: np.ndarray) -> float:
        """How much of the `truth` `(outputs, rows)` it explains on its own."""
        columns = self.columns(column)
        return float(((truth @ columns) ** 2).sum() / ((columns**2).sum() or 1))

    def _raw(self, column: Column) -> np.ndarray:
        values = column.values[:, None]
        if self.form == "line":
            least, greatest, unit = self.points
            beyond = _REACH * (greatest - least)
            return (np.clip(values, least - beyond, greatest + beyond) - least) / unit
        if self.form == "ramps":
            return np.clip((values - self.points[:-1]) / np.diff(self.points), 0, 1)
        if self.form == "levels":
            return values == np.array(self.points)
        if self.form == "gap":
            return np.isnan(values)
        rows = np.nan_to_num(column.values).astype(int)
        if self.form == "components":
            return column.store[rows] / self.points[0]
        starts, hashes = column.store
        items = np.array(self.points, np.uint64)
        place = np.searchsorted(items, hashes).clip(max=len(items) - 1)
        held = (items[place] == hashes), place, np.append(starts, starts[-1])
        return sparse.csr_array(held, shape=(len(starts), len(items)))[rows].toarray()


def terms_of(position: int, attribute: Attribute, column: Column, ramps: int) -> list[Term]:
    """For the attribute at this `position` of its schema."""
    return [
        Term(position, form, tuple(np.asarray(points).tolist())).centred(column)
        for form, points in _forms(attribute, column, ramps)
        if np.size(points) or form == "gap"
    ]


def _forms(attribute: Attribute, column: Column, ramps: int) -> list[tuple[Form, Any]]:
    known = column.values[~column.missing]
    forms: list[tuple[Form, Any]] = []
    if not len(known):
        return forms
    if isinstance(attribute, Spatial):
        forms.append(("components", [column.store[known.astype(int)].std(axis=0).mean() or 1.0]))
    elif isinstance(column.store, tuple):
        starts, hashes = column.store
        uses = np.bincount(known.astype(int), minlength=len(starts) - 1)
        forms.append(("items", _frequent(hashes, np.repeat(uses, np.diff(starts)))))
    elif isinstance(attribute, Difference | Ordinal) or (
        isinstance(attribute, Cyclic) and not attribute.order
    ):
        tame = known.clip(*fences_of(known, _WILD))
        if span := np.ptp(tame):
            unit = span * np.std((tame - tame.min()) / span)
            forms += [("line", [tame.min(), tame.max(), unit]), ("ramps", _knots(tame, ramps))]
        # A value that many cases share, such as an hour or a tariff, may have an effect of its own.
        if len(np.unique(known)) > ramps + 1:
            forms.append(("levels", _frequent(known, np.ones(len(known)), _SHARED_BY, 4 * ramps)))
    elif column.store is None:
        forms.append(("levels", _frequent(known, np.ones(len(known)))))
    if len(known) < len(column):
        forms.append(("gap", []))
    return forms


def _frequent(
    values: np.ndarray, uses: np.ndarray, least: int = 2, count: int = _MOST_LEVELS
) -> np.ndarray:
    distinct, which = np.unique(values, return_inverse=True)
    counts = np.bincount(which, uses)
    most = np.argsort(-counts, kind="stable")[:count]
    return np.sort(distinct[most[counts[most] >= least]])


def _knots(known: np.ndarray, ramps: int) -> np.ndarray:
    """Quantiles. Where many cases share a value, quantiles of the distinct values fill up."""
    if ramps < 2:
        return known[:0]
    knots = distinct = np.unique(known)
    if len(distinct) > ramps + 1:
        knots = np.unique(np.quantile(known, np.linspace(0, 1, ramps + 1)))
        knots = np.union1d(knots, np.quantile(distinct, np.linspace(0, 1, ramps + 3 - len(knots))))
    return knots if len(knots) > 2 else knots[:0]
