"""Which attributes a random forest needs, and the ways to select them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from simlearn.cases.kinds import Difference, Ordinal
from simlearn.cases.schema import Encoded, Schema
from simlearn.labels.basis import Basis
from simlearn.labels.relevance import binned, dependence

_TREES, _TREES_IN_A_TRIAL, _ROWS_FOR_A_TREE, _FOLDS = 100, 30, 5000, 3
_MOST_ROWS_JUDGED, _PERMUTATIONS = 3000, 3
_SIGNIFICANT = 1.645  # a standard normal passes it by chance 5% of the time


@dataclass(frozen=True)
class ForestTable:
    """Columns that trees can split. Each selection maps attributes to those that it keeps."""

    matrix: np.ndarray
    owner: np.ndarray  # each column's attribute
    y: np.ndarray
    has_classes: bool
    weight: np.ndarray
    rng: np.random.Generator
    permuting: bool = False
    threads: int = 1

    @classmethod
    def of(
        cls,
        schema: Schema,
        cases: Encoded,
        y: np.ndarray,
        has_classes: bool,
        weight: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """Ranks for what has an order, and indicators for symbols and items."""
        ordered = np.array([isinstance(a, Difference | Ordinal) for a in schema.attributes])
        ranks = [rankdata(cases[a].values, nan_policy="omit") for a in np.flatnonzero(ordered)]
        basis = Basis.of(schema, cases, np.flatnonzero(~ordered))
        basis = basis.most_relevant(cases, (y - y.mean())[None])
        matrix = np.column_stack([*ranks, basis.matrix(cases)]).astype(np.float32)
        owner = np.append(np.flatnonzero(ordered), basis.owner)
        return cls(matrix, owner, y, has_classes, weight, rng)

    def importances(self, attributes: np.ndarray, trees: int | None = None) -> np.ndarray:
        """One for each attribute, summed over its columns. They are equal if nothing matters."""
        table = self._only(attributes)
        trees = trees or _TREES
        if not table.owner.size:
            return np.ones(len(attributes))
        if self.permuting and len(self.y) >= 2 * _FOLDS:
            found = table._permuted(attributes, trees)
        else:
            found = table._summed(table._forest(trees), attributes)
        return found if found.any() else np.ones(len(attributes))

    def importance(self, attributes: np.ndarray, count: int | None) -> np.ndarray:
        found = self.importances(attributes)
        return _best(attributes, found, count or np.count_nonzero(found >= found.mean() - 1e-12))

    def chi2(self, attributes: np.ndarray, count: int | None) -> np.ndarray:
        """The `count` that are most surely related to the target, or all that probably are."""
        target = self.y if self.has_classes else binned(self.y)
        scores = np.full(len(attributes), -np.inf)
        for place, a in enumerate(attributes):
            columns = self.matrix[:, self.owner == a]
            patterns, codes = np.unique(np.nan_to_num(columns), axis=0, return_inverse=True)
            symbolic = len(patterns) <= columns.shape[1] + 1
            for values in [codes] if symbolic else map(binned, columns.T):
                scores[place] = max(scores[place], dependence(values, target))
        return _best(attributes, scores, count or np.count_nonzero(scores > _SIGNIFICANT))

    def rfe(self, attributes: np.ndarray, count: int) -> np.ndarray:
        return list(self._eliminating(attributes, count))[-1]

    def rfecv(self, attributes: np.ndarray, least: int | None) -> np.ndarray:
        """Eliminate within each fold to choose how many to keep, and then on all the rows."""
        if len(self.y) < 2 * _FOLDS:
            return attributes
        errors: dict[int, float] = {}
        for training, test in self._folds():
            for kept in training._eliminating(attributes, least or 1):
                forest = training._only(kept)._forest(_TREES_IN_A_TRIAL)
                errors[len(kept)] = errors.get(len(kept), 0) + test._only(kept)._error(forest)
        return self.rfe(attributes, min(sorted(errors), key=errors.__getitem__))

    def _eliminating(self, attributes: np.ndarray, count: int) -> Iterator[np.ndarray]:
        yield attributes
        while len(attributes) > count:
            fewer = max(count, len(attributes) - max(len(attributes) // 8, 1))
            attributes = _best(attributes, self.importances(attributes, _TREES_IN_A_TRIAL), fewer)
            yield attributes

    def _permuted(self, attributes: np.ndarray, trees: int) -> np.ndarray:
        """How much the held-out error grows when an attribute's columns are shuffled together."""
        training, test = next(self._folds())
        forest = training._forest(trees)
        growth = np.zeros(len(attributes))
        for place, a in enumerate(attributes):
            rows = np.tile(np.arange(len(test.y)), _PERMUTATIONS)
            shuffled, own = test._rows(rows), self.owner == a
            shuffled.matrix[:, own] = test.matrix[:, own][self.rng.permutation(rows)]
            growth[place] = shuffled._error(forest)
        growth -= test._error(forest)
        return np.where(growth > 1e-9 * growth.max(initial=0), growth, 0)

    def _folds(self) -> Iterator[tuple[Self, Self]]:
        """Stratified by dealing out the rows in the order of their targets."""
        fold = np.empty(len(self.y), int)
        fold[np.lexsort([self.rng.random(len(fold)), self.y])] = np.arange(len(fold)) % _FOLDS
        for number in range(_FOLDS):
            judged = self.rng.permutation(np.flatnonzero(fold == number))[:_MOST_ROWS_JUDGED]
            yield self._rows(np.flatnonzero(fold != number)), self._rows(judged)

    def _rows(self, rows: np.ndarray) -> Self:
        return replace(self, matrix=self.matrix[rows], y=self.y[rows], weight=self.weight[rows])

    def _only(self, attributes: np.ndarray) -> Self:
        columns = np.isin(self.owner, attributes)
        return replace(self, matrix=self.matrix[:, columns], owner=self.owner[columns])

    def _forest(self, trees: int) -> Any:
        kind = RandomForestClassifier if self.has_classes else RandomForestRegressor
        forest = kind(
            trees,
            max_features=0.4,
            min_samples_leaf=int(np.clip(len(self.y) // 50, 1, 5)),
            max_samples=min(len(self.y), _ROWS_FOR_A_TREE),
            n_jobs=self.threads,
            random_state=self.rng.integers(2**31),
        )
        # Threads would add up the trees' predictions in any order.
        return forest.fit(self._columns, self.y, self.weight).set_params(n_jobs=1)

    @property
    def _columns(self) -> np.ndarray:
        return self.matrix if self.owner.size else np.zeros((len(self.y), 1))

    def _summed(self, forest: Any, attributes: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.owner, forest.feature_importances_, attributes.max() + 1)
        return sums[attributes]

    def _error(self, forest: Any) -> float:
        """The squared error; for classes that of the probabilities, which a rare class moves."""
        if self.has_classes:
            misses = forest.predict_proba(self._columns) - (self.y[:, None] == forest.classes_)
        else:
            misses = (forest.predict(self._columns) - self.y)[:, None]
        return float(np.average((misses**2).sum(axis=1), weights=self.weight))


def _best(attributes: np.ndarray, scores: np.ndarray, count: Any) -> np.ndarray:
    return np.sort(attributes[np.argsort(-scores, kind="stable")[: max(count, 1)]])
