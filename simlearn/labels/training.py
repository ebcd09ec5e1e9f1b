"""Labelled cases as a measure sees them: every case is a query, which the others must predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Encoded, Schema
from simlearn.labels.basis import Basis
from simlearn.labels.cases import Merged, take
from simlearn.labels.neighbours import Neighbours, find, usual_drop
from simlearn.labels.parts import map_parts, parts_of
from simlearn.labels.solutions import Classes, Solutions
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

_QUERIES_AT_ONCE = 1024


class Queries(NamedTuple):
    cases: np.ndarray
    weight: np.ndarray

    def only(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(self.cases[rows], self.weight[rows])


@dataclass(frozen=True, eq=False)
class Training:
    """The cases on one schema, in eight folds. What is derived from them is cached."""

    schema: Schema
    cases: Merged
    asked: Encoded  # the cases as queries
    y: np.ndarray  # each row's number, or the code of its class
    mass: np.ndarray  # (cases,) in a vote; 0 for one that is held back
    fold: np.ndarray  # (cases,) the lane that does not learn from each
    k: int
    n_jobs: int | None
    _values: dict[Solutions, np.ndarray] = field(default_factory=dict)
    _bases: dict[tuple[int, ...], Basis] = field(default_factory=dict)
    _matrices: list[tuple[Basis, np.ndarray]] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        schema: Schema,
        cases: Merged,
        asked: Encoded,
        y: np.ndarray,
        k: int,
        n_jobs: int | None,
    ) -> "Training":
        """Groups stay in one fold. Without them, cases are dealt out in their solutions' order."""
        if cases.group is None:
            turn = np.argsort(np.argsort(cases.mean(y[None])[0], kind="stable"))
        else:
            turn = np.argsort(np.argsort(np.unique(cases.group, return_index=True)[1]))[cases.group]
        mass = cases.weight / cases.weight.mean()
        return cls(schema, cases, asked, y, mass, turn % NARROW, k, n_jobs)

    def with_all_votes(self) -> "Training":
        return replace(self, mass=self.cases.weight / self.cases.weight.mean())

    def on(self, schema: Schema, asked: Encoded, offered: Encoded) -> "Training":
        cases = self.cases._replace(columns=offered)
        return replace(self, schema=schema, cases=cases, asked=asked, _bases={}, _matrices=[])

    def without(self, held: np.ndarray) -> "Training":
        """The cases that `held` marks have no vote."""
        return replace(self, mass=self.mass * ~held)

    def queries(self, most: int, solutions: Solutions) -> Queries:
        """At most about `most` cases. Small classes are taken whole, and the weights undo that."""
        n = len(self.mass)
        strata = np.zeros(n, int)
        if isinstance(solutions, Classes):
            strata = self.values(solutions).argmax(axis=0)
        sizes = np.bincount(strata)
        taken = np.minimum(sizes, np.ceil(most * (0.75 * sizes / n + 0.25 / len(sizes))))
        taken = sizes if n <= most else taken
        order = np.argsort(strata, kind="stable")
        place = np.arange(n) - np.searchsorted(strata[order], strata[order])
        cases = np.sort(order[place < taken[strata[order]]])
        weight = self.cases.weight[cases] * sizes[strata[cases]] / taken[strata[cases]]
        return Queries(cases, weight / weight.mean())

    def values(self, solutions: Solutions) -> np.ndarray:
        """Each case's encoded solution, `(outputs, cases)`."""
        if solutions not in self._values:
            self._values[solutions] = self.cases.mean(solutions.encode(self.y))
        return self._values[solutions]

    def basis(self, weights: np.ndarray, solutions: Solutions) -> Basis:
        """Without products, for the attributes that have some weight."""
        used = tuple(np.flatnonzero(weights > 0).tolist())
        if used not in self._bases:
            self._bases[used] = Basis.of(self.schema, self.cases.columns, used)
        truth = self.values(solutions) * (self.mass > 0)
        return self._bases[used].most_relevant(self.cases.columns, truth)

    def matrix(self, basis: Basis) -> np.ndarray:
        """The last basis without products is kept, and so is the last with them."""
        kept = self._matrices
        if not (kept and kept[0][0].terms is basis.terms):
            plain = Basis(basis.terms)
            kept[:] = [(plain, plain.matrix(self.cases.columns, self.n_jobs))]
        if basis.products and kept[-1][0] is not basis:
            kept[1:] = [(basis, np.hstack([kept[0][1], basis.product_columns(kept[0][1])]))]
        return kept[-1 if basis.products else 0][1]

    def neighbours(self, measures: Sequence[Formula], queries: Queries) -> Neighbours:
        """By the one measure, or by that of each query's fold. Any two cases drop 1 on average."""
        shape = len(queries.cases), min(self.k, len(self.mass))
        found = Neighbours(np.empty(shape, int), np.empty(shape))
        turn = self.fold[queries.cases] % len(measures)
        unit = usual_drop(measures[0], self.asked, self.cases.columns)  # the others' are alike

        def fill(number: int) -> None:
            own = np.flatnonzero(turn == number)
            search = Search(measures[number], self.cases.columns)
            for part in parts_of(len(own), _QUERIES_AT_ONCE):
                cases = queries.cases[own[part]]
                near = find(search, take(self.asked, cases), cases, self.cases.group, self.k)
                found.cases[own[part]] = near.cases
                found.drops[own[part]] = near.drops / unit

        map_parts(fill, np.unique(turn).tolist(), self.n_jobs)
        return found

    def rows_of(self, queries: Queries) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every row of the queries: its query's place among them, the row, and its weight."""
        place, rows = self.cases.rows_of(queries.cases)
        sampled = queries.weight / self.cases.weight[queries.cases]
        return place, rows, self.cases.row_weight[rows] * sampled[place]
