"""The columns that the adaptation is linear in: the attributes' terms, and their products."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from simlearn.cases.kinds import Difference
from simlearn.cases.schema import Encoded, Schema, given
from simlearn.labels.parts import map_parts, parts_of
from simlearn.labels.terms import Term, terms_of

_RAMPS, _RAMPS_IN_ALL = 8, 400
_INTERACTING, _MOST_INTERACTING, _ROWS_FOR_ONE_MORE = 8, 14, 400
_FACTOR_LIMIT = 2.5  # in standard deviations; a product of two outliers would be wild
_FLAT = 0.05  # a factor that spreads less is left out
_MOST_COLUMNS, _MOST_CELLS = 2200, 100_000_000
_SAMPLE, _ROWS_AT_ONCE = 4000, 4096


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
        terms: list[Term] = []
        for a in firsts.values():
            terms += terms_of(a, schema.attributes[a], columns[a], ramps)
        return cls(tuple(terms))

    def most_relevant(self, columns: Encoded, truth: np.ndarray) -> Self:
        """Of too many terms, those that explain most of the `truth`."""
        room = min(_MOST_COLUMNS, _MOST_CELLS // truth.shape[1])
        if len(self.owner) <= room:
            return self
        sizes = np.array([len(term.means) for term in self.terms])
        order = np.argsort([-term.relevance(columns[term.attribute], truth) for term in self.terms])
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

    def is_complete(self, queries: Encoded) -> np.ndarray:
        """Whether each query gives all the attributes that have terms."""
        return np.asarray(given(queries)[:, np.unique(self.owner)].all(axis=1))

    def known(self, stated: np.ndarray) -> np.ndarray:
        """`(queries, columns)`: whether a column is about given attributes, or about a gap."""
        one = [subject[0] for subject in self.subjects]
        other = [subject[-1] for subject in self.subjects]
        return stated[:, one] & stated[:, other] | (np.array(self.forms, str) == "gap")

    @cached_property
    def families(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each column's term or pair of attributes, and one for its form."""
        terms = [str(term) for term in zip(self.forms, self.subjects, strict=True)]
        term = np.unique(terms, return_inverse=True)[1]
        return term, np.unique(self.forms, return_inverse=True)[1]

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

        map_parts(fill, parts_of(len(matrix), _ROWS_AT_ONCE), n_jobs)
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
        sample = plain[:_SAMPLE].astype(float)
        sizes = {
            a: np.linalg.norm(sample[:, self.owner == a] @ coefficients[self.owner == a])
            for a in np.unique(self.owner).tolist()
        }
        total = sum(sizes.values()) or 1
        in_measure = in_measure / (in_measure.sum() or 1)
        ranked = sorted(sizes, key=lambda a: -sizes[a] / total - in_measure[a])
        factors: list[Factor] = []
        count = min(_INTERACTING + len(plain) // _ROWS_FOR_ONE_MORE, _MOST_INTERACTING)
        for a in sorted(ranked[: min(count, int(np.sqrt(len(plain) / 2)))]):
            own = self.owner == a
            factors += self._factors(a, sample[:, own], coefficients[own])
        basis = replace(self, factors=tuple(factors))
        if not basis.products:
            return self
        return replace(basis, product_means=tuple(basis._multiplied(sample).mean(axis=0).tolist()))

    def _factors(self, a: int, columns: np.ndarray, coefficients: np.ndarray) -> list[Factor]:
        """An attribute's main effect; or for a number, its line and how that effect bends."""
        *_, directions = np.linalg.svd(columns @ coefficients, full_matrices=False)
        effect = coefficients @ directions[0]
        effect /= np.std(columns @ effect) or 1
        mixes = [effect]
        if any(term.attribute == a and term.form == "line" for term in self.terms):
            line = np.eye(len(effect))[0]
            slope = (columns @ effect @ columns[:, 0]) / (columns[:, 0] @ columns[:, 0] or 1)
            mixes = [line, effect - slope * line]
        return [Factor(a, tuple(mix.tolist())) for mix in mixes if np.std(columns @ mix) > _FLAT]
