"""How well the cases predict each other from some of their attributes."""

import numpy as np

from simlearn.labels.cases import Merged, take
from simlearn.labels.predictor import Predictor
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.training import Training

_MOST_CASES, _QUERIES = 4000, 500


class SubsetErrors:
    """Each individual finds its own neighbours, and adapts by the attributes that it weighs."""

    def __init__(self, whole: Training, solutions: Solutions, adapt: bool) -> None:
        cases, first = whole.cases, slice(_MOST_CASES)  # their order looks random
        rows, group = cases.of_row < _MOST_CASES, cases.group
        sample = Merged(
            take(cases.columns, first),
            cases.weight[first],
            None if group is None else group[first],
            cases.of_row[rows],
            cases.row_weight[rows],
        )
        self.training = Training(whole.genome, sample, whole.y[rows], whole.k)
        self.solutions, self.adapt = solutions, adapt
        self.queries = self.training.queries(_QUERIES, solutions)

    def __call__(self, genes: np.ndarray) -> np.ndarray:
        return np.array([self._error(individual) for individual in genes.T.copy()])

    def promise(self, predictor: Predictor) -> np.ndarray:
        """Each attribute's part in the adaptation, which may spare it weight, and in retrieval."""
        basis, weights = predictor.rules.basis, predictor.measure.weights.to_numpy()
        matrix, effects = basis.matrix(self.training.cases.columns), np.zeros(len(weights))
        for a in np.unique(basis.owner):
            own = np.flatnonzero(basis.owner == a)
            effects[a] = np.linalg.norm(matrix[:, own] @ predictor.coefficients[own])
        return weights + effects / (effects.sum() or 1)

    def _error(self, genes: np.ndarray) -> float:
        training, queries, solutions = self.training, self.queries, self.solutions
        weighed = genes[training.genome.layout.weights] > 0
        standing, found = training.start(
            genes, queries, [solutions], weighed if self.adapt else None
        )
        if not isinstance(solutions, Classes):
            return training.error(standing, queries, found)
        # A count of mistakes is too coarse to tell subsets apart, so classes get the log loss.
        scores = training.scores(standing, queries, found)
        return training.loss(standing, queries, scores) / len(queries.cases)
