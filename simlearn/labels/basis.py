"""The shapes that an attribute's effect on the solution can take."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from simlearn.cases.kinds import Attribute, Column, Cyclic, Difference, Ordinal, Spatial
from simlearn.cases.schema import Encoded, Schema
from simlearn.labels.parts import parts_of, spread
from simlearn.labels.solutions import fences_of

Form = Literal["line", "ramps", "levels", "items", "components", "gap"]

_RAMPS, _RAMPS_IN_ALL, _MOST_LEVELS = 8, 400, 128
_REACH = 0.25  # how far a line continues past the known values, as a share of their range
_SHARED_BY = 25
_WILD = 3  # one value far beyond the rest would otherwise flatten the line
_INTERACTING, _MOST_INTERACTING, _ROWS_FOR_ONE_MORE = 8, 14, 400
_FACTOR_LIMIT = 2.5  # in standard deviations; a product of two outliers would be wild
_MOST_COLUMNS, _MOST_CELLS = 2200, 100_000_000
_SAMPLE, _ROWS_AT_ONCE = 4000, 4096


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

    def _raw(self, column: Column) -> np.ndarray:
        values = column.values[:, None]
        if self.form == "line":
            least, greatest, unit = self.points
            beyond = _REACH * (greatest - least)
            return (np.clip(values, least - beyond, greatest + beyond) - least) / unit
        if self.form == "ramps":
            return np.clip((values - self.points[:-1]) / np.diff(self.points), 0, 1)
        if self.form in ("levels", "gap"):
            return np.isnan(values) if self.form == "gap" else values == np.array(self.points)
        rows = np.nan_to_num(column.values).astype(int)
        if self.form == "components":
            return column.store[rows] / self.points[0]
        starts, hashes = column.store
        items = np.array(self.points, np.uint64)
        place = np.searchsorted(items, hashes).clip(max=len(items) - 1)
        held = (items[place] == hashes), place, np.append(starts, starts[-1])
        return sparse.csr_array(held, shape=(len(starts), len(items)))[rows].toarray()


@dataclass(frozen=True)
class Factor:
    """One number for an attribute, as a mix of its columns. Interactions multiply two of them."""

    attribute: int
    mix: tuple[float, ...]


@dataclass(frozen=True)
class Basis:
    """The terms' columns, and then a product for each two factors of different attributes."""

    terms: tuple[Term, ...] = ()
    factors: tuple[Factor, ...] = ()
    product_means: tuple[float, ...] = ()

    @classmethod
    def of(cls, schema: Schema, columns: Encoded, used: Iterable[int]) -> Self:
        """Terms for the `used` attributes: of several that read one column, for the first."""
        scales = sum(isinstance(attribute, Difference) for attribute in schema.attributes)
        ramps = min(_RAMPS, _RAMPS_IN_ALL // max(scales, 1))
        firsts: dict[Any, int] = {}
        for a in used:
            if schema.attributes[a].form != "merit":
                firsts.setdefault(schema.attributes[a].column, int(a))
        terms = [
            Term(a, form, tuple(np.asarray(points).tolist())).centred(columns[a])
            for a in firsts.values()
            for form, points in _forms(schema.attributes[a], columns[a], ramps)
        ]
        return cls(tuple(terms))

    def most_relevant(self, columns: Encoded, truth: np.ndarray) -> Self:
        """Of too many terms, those that explain most of the `truth`."""
        room = min(_MOST_COLUMNS, _MOST_CELLS // truth.shape[1])
        if len(self.owner) <= room:
            return self
        sizes = np.array([len(term.means) for term in self.terms])
        order = np.argsort([-_relevance(t, columns[t.attribute], truth) for t in self.terms])
        kept = np.sort(order[np.cumsum(sizes[order]) <= room])
        return replace(self, terms=tuple(self.terms[t] for t in kept))

    @cached_property
    def owner(self) -> np.ndarray:
        """The attribute of each of the terms' columns."""
        return np.array([term.attribute for term in self.terms for _ in term.means], int)

    @cached_property
    def products(self) -> list[tuple[int, int]]:
        pairs = combinations(enumerate(self.factors), 2)
        return [(i, j) for (i, one), (j, other) in pairs if one.attribute != other.attribute]

    @cached_property
    def forms(self) -> list[str]:
        forms: list[str] = [term.form for term in self.terms for _ in term.means]
        return forms + ["product"] * len(self.products)

    @cached_property
    def subjects(self) -> list[tuple[int, ...]]:
        """The one or two attributes that each column describes."""
        owners = [factor.attribute for factor in self.factors]
        pairs = [(owners[i], owners[j]) for i, j in self.products]
        return [*zip(self.owner.tolist()), *pairs]

    def known(self, given: np.ndarray) -> np.ndarray:
        """`(queries, columns)`: whether a column is about given attributes, or about a gap."""
        one, other = ([subject[end] for subject in self.subjects] for end in (0, -1))
        return given[:, one] & given[:, other] | (np.array(self.forms, str) == "gap")

    @cached_property
    def families(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each column's term or pair of attributes, and one for its form."""
        terms = [str(term) for term in zip(self.forms, self.subjects, strict=True)]
        term, form = (np.unique(names, return_inverse=True)[1] for names in (terms, self.forms))
        return term, form

    def matrix(self, columns: Encoded, n_jobs: int | None = 1) -> np.ndarray:
        """`(rows, columns)` float32."""
        matrix = np.empty((len(columns[0]), len(self.owner) + len(self.products)), np.float32)

        def fill(rows: slice) -> None:
            start = 0
            for term in self.terms:
                stop = start + len(term.means)
                matrix[rows, start:stop] = term.columns(columns[term.attribute][rows])
                start = stop
            if self.products:
                matrix[rows, start:] = self.product_columns(matrix[rows, :start])

        spread(fill, parts_of(len(matrix), _ROWS_AT_ONCE), n_jobs)
        return matrix

    def product_columns(self, plain: np.ndarray) -> np.ndarray:
        """From the terms' columns."""
        return (self._multiplied(plain) - self.product_means).astype(np.float32)

    def _multiplied(self, plain: np.ndarray) -> np.ndarray:
        # einsum adds in one order, whatever the number of rows.
        values = np.array(
            [np.einsum("rc,c->r", plain[:, self.owner == f.attribute], f.mix) for f in self.factors]
        ).clip(-_FACTOR_LIMIT, _FACTOR_LIMIT)
        one, other = np.transpose(self.products)
        return (values[one] * values[other]).T

    def with_interactions(
        self, plain: np.ndarray, coefficients: np.ndarray, in_measure: np.ndarray
    ) -> Self:
        """Add the factors of the attributes that matter most: a number itself, and its effect.

        `in_measure` says how much each attribute matters to the measure.
        """
        sample, effects = plain[:_SAMPLE].astype(float), {}
        for a in np.unique(self.owner).tolist():
            effects[a] = sample[:, self.owner == a] @ coefficients[self.owner == a]
        sizes = {a: np.linalg.norm(effect) for a, effect in effects.items()}
        total, in_measure = sum(sizes.values()) or 1, in_measure / (in_measure.sum() or 1)
        ranked = sorted(sizes, key=lambda a: -sizes[a] / total - in_measure[a])
        factors = []
        count = min(_INTERACTING + len(plain) // _ROWS_FOR_ONE_MORE, _MOST_INTERACTING)
        for a in sorted(ranked[: min(count, int(np.sqrt(len(plain) / 2)))]):
            own = sample[:, self.owner == a]
            mix = coefficients[self.owner == a] @ np.linalg.svd(effects[a], False)[2][0]
            mixes = [mix / (np.std(own @ mix) or 1)]
            if any(term.attribute == a and term.form == "line" for term in self.terms):
                line = np.eye(len(mix))[0]
                bend = mixes[0] - line * (own @ mixes[0] @ own[:, 0]) / (own[:, 0] @ own[:, 0] or 1)
                mixes = [line, bend]
            factors += [Factor(a, tuple(m.tolist())) for m in mixes if np.std(own @ m) > 0.05]
        basis = replace(self, factors=tuple(factors))
        if not basis.products:
            return self
        return replace(basis, product_means=tuple(basis._multiplied(sample).mean(axis=0).tolist()))


def _forms(attribute: Attribute, column: Column, ramps: int) -> list[tuple[Form, object]]:
    known = column.values[~column.missing]
    forms: list[tuple[Form, object]] = []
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
    forms = [(form, points) for form, points in forms if np.size(points)]  # type: ignore[arg-type]
    return forms + [("gap", [])] * (len(known) < len(column))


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


def _relevance(term: Term, column: Column, truth: np.ndarray) -> float:
    columns = term.columns(column)
    return float(((truth @ columns) ** 2).sum() / ((columns**2).sum() or 1))
