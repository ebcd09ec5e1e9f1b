"""The cases behind a prediction, why each is similar, and how its solution was corrected."""

from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.cases.schema import Encoded
from simlearn.labels.cases import take
from simlearn.labels.predictor import Predictor, Retrieved
from simlearn.labels.solutions import Numbers

AVERAGE_CASE = "(average case)"


def check_citations(n_cited: int, n_attributes: int) -> None:
    size = n_cited * n_attributes
    check_limit("cited cases × attributes", size, "explain fewer queries at a time")


class Explanation:
    """One line for each cited row, and then one for each query's average case."""

    def __init__(self, predictor: Predictor, queries: Encoded, retrieved: Retrieved) -> None:
        self.predictor, self.queries, self.retrieved = predictor, queries, retrieved
        cases = predictor.cases
        cited = retrieved.cited
        n = len(cited)
        check_citations(int(np.bincount(cases.of_row)[retrieved.cases[cited]].sum()), len(queries))
        pair, self.rows = cases.rows_of(retrieved.cases[cited])
        self.query = np.nonzero(cited)[0][pair]
        self.similarity = retrieved.similarity[cited][pair]
        part = predictor.weight[self.rows] / cases.weight[cases.of_row[self.rows]]
        self.share = retrieved.shares[cited][pair] * part
        self.n_average = n if predictor.rules.vote.adapts else 0
        if self.n_average:
            self.query = np.append(self.query, np.arange(n))
            self.share = np.append(self.share, 1 - retrieved.shares.sum(axis=1))

    def of_numbers(self, labels: pd.Index, predictions: np.ndarray) -> pd.DataFrame:
        numbers = self.predictor.rules.solutions
        assert isinstance(numbers, Numbers)
        y = self.predictor.y[self.rows]
        solution = np.append(y, numbers.in_units(np.zeros(self.n_average)))
        parts = self._corrections(np.ones((len(self.query), 1)))
        if self.predictor.rules.trend:
            _, trends = self.predictor.votes_and_trends(self.queries, self.retrieved)
            parts["(local trend)"] = trends[self.query]
        scores = numbers.encode(solution)
        calibration = self.predictor.rules.calibration
        if self.n_average:
            scores = scores + parts.sum(axis=1).to_numpy()
            sure = calibration.applied(numbers, scores, self.retrieved.equal[self.query])
            parts["(constant)"] += calibration.offset
            parts["(shrinkage)"] = (sure - scores)[0] - calibration.offset
            scores = sure
        total = parts.sum(axis=1).to_numpy()
        adapted = numbers.in_units(scores[0])
        tamed = numbers.tamed(solution)
        # On a log scale corrections multiply. Each then gets its part of the change in units.
        rate = np.divide(adapted - tamed, total, out=np.zeros_like(total), where=total != 0)
        parts = parts.mul(rate, axis=0)
        if numbers.fences:
            parts["(wild value)"] = tamed - solution
        correction = parts.sum(axis=1)
        columns = {
            "solution": solution,
            "correction": correction,
            "adapted": solution + correction,
            "prediction": predictions[self.query],
        }
        return self._table(labels, columns, parts)

    def of_classes(
        self, labels: pd.Index, classes: np.ndarray, chances: np.ndarray
    ) -> pd.DataFrame:
        """`chances` are `(classes, queries)`. Corrections are log odds against the runner-up."""
        order = np.argsort(-chances, axis=0, kind="stable")[:, self.query]
        best, second = order[0], order[min(1, len(order) - 1)]
        each = np.eye(len(classes))
        completeness = self.predictor.completeness(self.queries)
        confidence = self.predictor.rules.calibration.factors(self.retrieved.equal, completeness)
        parts = self._corrections((each[best] - each[second]) * confidence[self.query, None])
        solutions = [*classes[self.predictor.y[self.rows]], *[None] * self.n_average]
        columns = {
            "solution": pd.Series(solutions, dtype=object),
            "correction": parts.sum(axis=1),
            "prediction": classes[best],
            "probability": chances[best, self.query],
            "runner_up": classes[second],
        }
        return self._table(labels, columns, parts)

    def _corrections(self, contrast: np.ndarray) -> pd.DataFrame:
        """g(query) − g(case) by attribute, for each line's `contrast` of the outputs."""
        predictor, basis = self.predictor, self.predictor.rules.basis
        if not self.n_average:
            return pd.DataFrame(index=range(len(self.query)))
        differences = predictor.completed(self.queries, self.retrieved)[self.query]
        differences[: len(self.rows)] -= basis.matrix(take(predictor.rows, self.rows))
        completeness = predictor.completeness(self.queries)[self.query, None]
        slopes = (contrast @ predictor.coefficients.T) * completeness
        names = [attribute.column for attribute in predictor.measure.schema.attributes]
        subjects = [" × ".join(str(names[a]) for a in subject) for subject in basis.subjects]
        by_column = pd.DataFrame((differences * slopes[:, :-1]).T)
        parts = by_column.groupby(np.array(subjects), sort=False).sum().T
        return parts.assign(**{"(constant)": slopes[:, -1]})

    def _contributions(self) -> pd.DataFrame:
        """Each column's part of each similarity, as `Measure.explain` gives it."""
        measure, query = self.predictor.measure, self.query[: len(self.rows)]
        pairs = take(self.queries, query), take(self.predictor.rows, self.rows)
        contributions = measure.schema.by_column(measure.breakdown(*pairs).contributions)
        return pd.DataFrame(contributions, columns=measure.schema.columns)

    def _table(
        self, labels: pd.Index, columns: dict[str, Any], parts: pd.DataFrame
    ) -> pd.DataFrame:
        cited = self.predictor.X.index[self.rows].to_flat_index()
        lines = {
            "query": labels.to_flat_index()[self.query],
            "rank": pd.Series(self.query).groupby(self.query).cumcount() + 1,
            "case": pd.Series([*cited, *[AVERAGE_CASE] * self.n_average], dtype=object),
            "similarity": np.append(self.similarity, np.full(self.n_average, np.nan)),
            "share": self.share,
        }
        why = self._contributions().add_prefix("similarity: "), parts.add_prefix("correction: ")
        table = pd.concat([pd.DataFrame(lines | columns), *why], axis=1)
        return table.iloc[np.argsort(self.query, kind="stable")].reset_index(drop=True)
