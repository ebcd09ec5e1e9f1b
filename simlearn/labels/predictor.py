"""Predicting from cases: retrieve, adapt, and vote."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Symbol
from simlearn.cases.schema import Encoded, given
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged, take
from simlearn.labels.neighbours import Neighbours, drops_of
from simlearn.labels.parts import parts_of
from simlearn.labels.solutions import Classes, Solutions, moderation
from simlearn.labels.trend import NEIGHBOURS, Trend, coordinates, kriged
from simlearn.labels.vote import NOTHING, Calibration, Vote, by_case
from simlearn.measure.measure import Measure
from simlearn.retrieval.search import Search

_ROWS_AT_ONCE, _SAMPLE = 8192, 500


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
    k_with_gaps: int  # more, since cases that are alike in less agree less
    confidence: float = 1.0
    offset: float = 0.0
    variance: float = 0.0  # of the classes' scores, from query to query
    trend: Trend | None = None  # of a number

    @property
    def k_of_trend(self) -> int:
        return min(self.k_with_gaps, NEIGHBOURS) if self.trend else self.k

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.boost, self.confidence, self.offset)


class Retrieved(NamedTuple):
    """`(queries, k)`. What a query's shares leave of 1 belongs to the average case."""

    cases: np.ndarray
    similarity: np.ndarray
    shares: np.ndarray
    cited: np.ndarray  # False pads the queries that cite fewer cases than others
    equal: np.ndarray  # (queries,) the part of the shares that cases equal to the query have

    def only(self, queries: np.ndarray) -> "Retrieved":
        return Retrieved(*(array[queries] for array in self))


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
        return Search(self.measure, self.cases.columns)

    @cached_property
    def _row_search(self) -> Search:
        return Search(self.measure, self.rows)

    @cached_property
    def _values_and_effects(self) -> np.ndarray:
        values = self.cases.mean(self.rules.solutions.encode(self.y))
        return np.hstack([values.T, self._through_basis(self._effects, self.cases.columns)])

    @cached_property
    def _points(self) -> np.ndarray:
        return self._through_basis(self._coordinates, self.cases.columns)

    def _through_basis(
        self, function: Callable[[np.ndarray], np.ndarray], columns: Encoded
    ) -> np.ndarray:
        parts = parts_of(len(columns[0]), _ROWS_AT_ONCE)
        return np.vstack([function(self.rules.basis.matrix(take(columns, rows))) for rows in parts])

    def _coordinates(self, matrix: np.ndarray) -> np.ndarray:
        assert self.rules.trend is not None
        return coordinates(self.rules.basis, self.rules.trend.scales, matrix)

    def _effects(self, matrix: np.ndarray) -> np.ndarray:
        """g `(rows, outputs)`."""
        # einsum adds in one order, whatever the number of rows.
        return np.einsum("rc,oc->ro", matrix.astype(float), self.coefficients[:-1].T.copy())

    def nearest_rows(
        self, queries: Encoded | None, k: int, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and similarities. Without `queries`, each row is one, against the others."""
        selves = list(np.arange(len(self.y))[:, None]) if queries is None else None
        queries = queries or self.measure.schema.encode_queries(self.X)
        return self._row_search.best(queries, k, excluded=selves, n_jobs=n_jobs)

    def retrieve(self, queries: Encoded, n_jobs: int | None) -> Retrieved:
        rules, schema = self.rules, self.measure.schema
        compared = np.array([attribute.form != "merit" for attribute in schema.attributes])
        stated = schema.given(queries)[:, compared & (self.measure.genes[: len(schema)] > 0)]
        counts = np.where(stated.all(axis=1), rules.k, rules.k_with_gaps)
        most = counts.max(initial=rules.k_of_trend)
        cases, similarity = self._search.best(queries, most, n_jobs=n_jobs)
        neighbours = Neighbours(cases, drops_of(similarity, self.measure, queries))
        pulls = rules.vote.pulls(neighbours, self.cases.weight / rules.unit_weight)
        copies = self._copies(queries, cases, similarity)
        pulls[copies] *= rules.boost
        if rules.vote.adapts:  # an empty query is left to the average case
            pulls[~stated.any(axis=1)] = 0
        shares = np.zeros_like(pulls)
        for k in np.unique(counts):
            shares[counts == k, :k] = rules.vote.shares(pulls[counts == k, :k])
        if not isinstance(rules.solutions, Classes):
            novel = self._share_a_new_symbol(queries, cases[:, 0])
            shares[novel] /= shares[novel].sum(axis=1, keepdims=True) + NOTHING
        cited = np.arange(cases.shape[1]) < counts[:, None]
        equal = np.bincount(copies[0], shares[copies], len(cases)) / (shares.sum(axis=1) + NOTHING)
        return Retrieved(cases, similarity, shares, cited, equal)

    def _share_a_new_symbol(self, queries: Encoded, nearest: np.ndarray) -> np.ndarray:
        """With their nearest case. Nothing corrects the average case for it, so that has no say."""
        shared = np.zeros(len(nearest), bool)
        columns = zip(self.measure.schema.attributes, queries, self.cases.columns, strict=False)
        for attribute, asked, offered in columns:
            if isinstance(attribute, Symbol):
                is_new = asked.values >= len(attribute.symbols)
                shared |= is_new & (asked.values == offered.values[nearest])
        return shared

    def _copies(
        self, queries: Encoded, cases: np.ndarray, similarity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The query and rank of each retrieved case that equals its query in every attribute."""
        query, rank = np.nonzero(similarity == 1)
        for asked, offered in zip(queries, self.cases.columns, strict=False):
            if asked.store is None and len(query):
                one, other = asked.values[query], offered.values[cases[query, rank]]
                equal = (one == other) | (np.isnan(one) & np.isnan(other))
                query, rank = query[equal], rank[equal]
        return query, rank

    def scores(self, queries: Encoded, retrieved: Retrieved) -> np.ndarray:
        """`(outputs, queries)`."""
        rules = self.rules
        scores, trends = self.votes_and_trends(queries, retrieved)
        completeness = self.completeness(queries)
        return rules.calibration.applied(
            rules.solutions, scores + trends, retrieved.equal, completeness
        )

    def votes_and_trends(
        self, queries: Encoded, retrieved: Retrieved
    ) -> tuple[np.ndarray, np.ndarray]:
        """The vote's scores, and what the trend adds to those of each query without gaps."""
        rules = self.rules
        is_complete = rules.basis.is_complete(queries)
        effects = self._through_basis(self._effects, queries)
        partial = np.flatnonzero(~is_complete)
        at_once = max(_ROWS_AT_ONCE // retrieved.cases.shape[1], 1)
        for start in range(0, len(partial), at_once):
            rows = partial[start : start + at_once]
            effects[rows] = self._effects(self.completed(take(queries, rows), retrieved.only(rows)))
        own = (effects + self.coefficients[-1]).T
        shares = by_case(retrieved.shares, retrieved.cases, len(self.cases.weight))
        means = (shares @ self._values_and_effects).T
        scores = rules.vote.scores(rules.solutions, means, own, self.completeness(queries))
        if rules.trend is None:
            return scores, np.zeros(len(is_complete))
        [values] = kriged(
            queries=self._through_basis(self._coordinates, queries),
            cases=self._points,
            neighbours=retrieved.cases[:, : rules.k_of_trend],
            mass=self.cases.weight / rules.unit_weight,
            values=self._values_and_effects,
            covariances=[rules.trend.covariance],
        )
        corrections = rules.trend.correction(scores[0], values, own[0])
        return scores, is_complete * (1 - retrieved.equal) * corrections

    def completed(self, queries: Encoded, retrieved: Retrieved) -> np.ndarray:
        """The queries' columns of the basis. What one lacks is its neighbours' mean."""
        basis = self.rules.basis
        used, places = np.unique(retrieved.cases, return_inverse=True)
        shares = retrieved.shares / (retrieved.shares.sum(axis=1, keepdims=True) + NOTHING)
        means = by_case(shares, places, len(used)) @ basis.matrix(take(self.cases.columns, used))
        return np.where(basis.known(given(queries)), basis.matrix(queries), means)

    def completeness(self, queries: Encoded) -> np.ndarray:
        """What each query's corrections are multiplied by; 1 for numbers, and without gaps.

        Log odds were fitted with the attributes known. They shrink as they would if averaged over
        the effects, and the votes, that the query lacks (MacKay 1992).
        """
        stated = self.measure.schema.given(queries)
        if stated.all() or not isinstance(self.rules.solutions, Classes):
            return np.ones(len(stated))
        of_effects = np.einsum("qc,c->q", ~self.rules.basis.known(stated), self._variances)
        lacking = np.einsum("qa,a->q", ~stated, self.measure.genes[: stated.shape[1]])
        return moderation(of_effects + lacking**2 * self.rules.variance)

    @cached_property
    def _variances(self) -> np.ndarray:
        """Each column's part in the variance of its term's effect over the cases."""
        basis = self.rules.basis
        sample = basis.matrix(take(self.cases.columns, slice(_SAMPLE)))
        terms, _ = basis.families
        sizes = np.bincount(terms)
        variances = [
            (sample[:, terms == term] @ self.coefficients[:-1][terms == term]).var(axis=0).mean()
            for term in range(len(sizes))
        ]
        return (variances / sizes)[terms]

    def with_rows(self, X: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> Self:
        """With more rows. A code past the known ones is a new class, which gets no corrections."""
        rules = self.rules
        y = np.append(self.y, y)
        weight = np.append(self.weight, weight)
        if isinstance(rules.solutions, Classes):
            known = rules.solutions.prior
            shares = np.bincount(y, weight) / weight.sum()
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
