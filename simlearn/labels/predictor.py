"""Predicting from cases: retrieve, adapt, and vote."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged, take
from simlearn.labels.neighbours import Neighbours, drops_of
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.vote import Vote, by_case
from simlearn.measure.measure import Measure
from simlearn.measure.search import Search

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Rules:
    """How retrieved cases become a prediction."""

    solutions: Solutions
    vote: Vote
    basis: Basis
    coefficients: tuple[tuple[float, ...], ...]  # (columns + 1, outputs)
    k: int
    boost: float
    unit_weight: float  # the weight of a case whose mass is 1


class Retrieved(NamedTuple):
    """`(queries, k)`. What a query's shares leave of 1 belongs to the average case."""

    cases: np.ndarray
    similarity: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Predictor:
    """A measure, its rules, and the rows to retrieve from. `y` holds numbers or classes' codes."""

    measure: Measure
    rules: Rules
    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def rows(self) -> Encoded:
        return self.measure.schema.encode_cases(self.X)

    @cached_property
    def cases(self) -> Merged:
        return Merged.of(self.rows, self.weight)

    @cached_property
    def coefficients(self) -> np.ndarray:
        return np.array(self.rules.coefficients)

    @cached_property
    def _search(self) -> Search:
        return Search(self.measure.schema, self.measure.genes, self.cases.columns)

    @cached_property
    def _row_search(self) -> Search:
        return Search(self.measure.schema, self.measure.genes, self.rows)

    @cached_property
    def _values_and_effects(self) -> np.ndarray:
        values = self.cases.mean(self.rules.solutions.encode(self.y))
        return np.hstack([values.T, self._effects(self.cases.columns)])

    def _effects(self, columns: Encoded) -> np.ndarray:
        """g `(rows, outputs)`. einsum adds in one order, whatever the number of rows."""
        starts, weights = range(0, len(columns[0]), _ROWS_AT_ONCE), self.coefficients[:-1]
        parts = (
            self.rules.basis.matrix(take(columns, slice(s, s + _ROWS_AT_ONCE))) for s in starts
        )
        effects = [np.einsum("rc,oc->ro", part.astype(float), weights.T.copy()) for part in parts]
        return np.vstack([weights[:0], *effects])

    def nearest_rows(
        self, queries: Encoded | None, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and similarities. Without `queries`, each row is one, against the others."""
        selves = list(np.arange(len(self.y))[:, None]) if queries is None else None
        return self._row_search.best(queries or self.rows, k, excluded=selves, n_jobs=n_jobs)

    def retrieve(self, queries: Encoded, n_jobs: int | None) -> Retrieved:
        rules, weights = self.rules, self.measure.genes[: len(queries)]
        cases, similarity = self._search.best(queries, rules.k, n_jobs=n_jobs)
        neighbours = Neighbours(cases, drops_of(similarity, queries, weights))
        pulls = rules.vote.pulls(neighbours, self.cases.weight / rules.unit_weight)
        query, rank = np.nonzero(similarity == 1)
        for asked, offered in zip(queries, self.cases.columns, strict=True):
            if asked.store is None and len(query):
                one, other = asked.values[query], offered.values[cases[query, rank]]
                equal = (one == other) | (np.isnan(one) & np.isnan(other))
                query, rank = query[equal], rank[equal]
        pulls[query, rank] *= rules.boost
        return Retrieved(cases, similarity, rules.vote.shares(pulls))

    def scores(self, queries: Encoded, retrieved: Retrieved) -> np.ndarray:
        """`(outputs, queries)`."""
        shares = by_case(retrieved.shares, retrieved.cases, len(self.cases.weight))
        votes, effects = np.vsplit((shares @ self._values_and_effects).T, 2)
        own = (self._effects(queries) + self.coefficients[-1]).T
        return self.rules.vote.scores(self.rules.solutions, votes, own - effects)

    def with_rows(self, X: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> Self:
        """With more rows. A code past the known ones is a new class, which gets no corrections."""
        rules, y, weight = self.rules, np.append(self.y, y), np.append(self.weight, weight)
        if isinstance(rules.solutions, Classes):
            known, shares = rules.solutions.prior, np.bincount(y, weight) / weight.sum()
            prior = Classes((*known, *shares[len(known) :].tolist()))
            more = (0.0,) * (len(shares) - len(known))
            coefficients = tuple(row + more for row in rules.coefficients)
            rules = replace(rules, solutions=prior, coefficients=coefficients)
        else:
            rules = replace(rules, solutions=rules.solutions.admitting(y))
        self.measure.schema.encode_cases(X)  # a fault is reported by its row in X
        return replace(
            self, rules=rules, X=pd.concat([self.X, X[self.X.columns]]), y=y, weight=weight
        )
