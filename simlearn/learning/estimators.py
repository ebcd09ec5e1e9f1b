"""scikit-learn estimators that predict from cases, with a measure learned from their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from simlearn.base.storage import PathLike
from simlearn.labels.document import read_model
from simlearn.labels.rows import has_classes
from simlearn.learning.case_estimator import CaseEstimator

_ROWS_TO_TELL_AN_IDENTIFIER = 20


@dataclass(kw_only=True, repr=False, eq=False)
class CaseRegressor(RegressorMixin, CaseEstimator):
    """Predict a number from the most similar cases, adapted for the differences that remain.

    `X` is an array, or a DataFrame of any kinds with gaps.

    Parameters
    ----------
    loss : "squared_error" or "absolute_error"
        The first predicts the mean, and the second the median, which wild values move less.
    adapt : bool
        False gives the plain vote: the cases' solutions, weighted by their similarity.
    n_neighbors : "auto" or int
        "auto" chooses at most 30, on held-out rows.
    objective : "prediction", or one of `MeasureLearner`'s
        The latter order each case's neighbours by how well their solutions fit its own.
    knowledge, structure, filters, seeds, refine, shrinkage, validation_fraction
        What is learned, as for `MeasureLearner`.
    population, generations, patience, front, n_jobs, cluster, checkpoint, random_state, verbose
        How the search runs, as for `MeasureLearner`.

    Attributes
    ----------
    measure_ : Measure
    n_neighbors_ : int
    validation_error_ : float
        The mean absolute error to expect on new rows, by cross-validation.
    validation_loss_ : float
        The same for the `loss`: with "squared_error", the root mean squared error.
    history_, n_evaluations_, interrupted_, front_
        As for `MeasureLearner`.

    Examples
    --------
    >>> flats = pd.DataFrame({"area": np.arange(30, 90), "floor": np.arange(60) % 4})
    >>> model = CaseRegressor(random_state=0).fit(flats, 10 * flats["area"])
    >>> model.predict(pd.DataFrame({"area": [55.5], "floor": [2]})).round()
    array([555.])
    """

    loss: str = "squared_error"

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` saw. Values may be missing.
        """
        return self._predicted(X)

    def explain(self, X: Any) -> pd.DataFrame:
        """The cases behind each prediction.

        Parameters
        ----------
        X : DataFrame or array, or a Series or dict for one row

        Returns
        -------
        DataFrame
            A line for each cited case: its `similarity`, `share`, `solution`, `correction` and
            `adapted` solution, then each attribute's part of the similarity and of the correction.
        """
        labels, predictions, explanation = self._explained(X)
        return explanation.of_numbers(labels, predictions)


@dataclass(kw_only=True, repr=False, eq=False)
class CaseClassifier(ClassifierMixin, CaseEstimator):
    """Predict a class by the vote of the most similar cases, corrected for their differences.

    `X` is an array, or a DataFrame of any kinds with gaps.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Multiplies each class's probability. "balanced" makes all classes equally likely at first.
    adapt, n_neighbors, objective
        As for `CaseRegressor`.
    knowledge, structure, filters, seeds, refine, shrinkage, validation_fraction
        What is learned, as for `MeasureLearner`.
    population, generations, patience, front, n_jobs, cluster, checkpoint, random_state, verbose
        How the search runs, as for `MeasureLearner`.

    Attributes
    ----------
    classes_ : array
    measure_, n_neighbors_, history_, n_evaluations_, interrupted_, front_
        As for `CaseRegressor`.
    validation_error_, validation_loss_ : float
        The error rate and the log loss to expect on new rows, without class weights.

    Examples
    --------
    >>> fruit = pd.DataFrame({"grams": [5, 7, 6, 150, 170, None], "colour": list("rrgggr")})
    >>> model = CaseClassifier(random_state=0).fit(fruit, ["berry"] * 3 + ["apple"] * 3)
    >>> model.predict(pd.DataFrame({"grams": [160], "colour": ["r"]})).tolist()
    ['apple']
    """

    class_weight: Any = None

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted."""
        return np.sort(self.coded_classes_)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class for each row. A tie never depends on what the classes are called.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` saw. Values may be missing.
        """
        chances = self._predicted(X)
        return self.coded_classes_[chances.argmax(axis=0)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities `(rows, classes)`, in the order of `classes_`.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` saw. Values may be missing.
        """
        return self._predicted(X)[np.argsort(self.coded_classes_)].T

    def explain(self, X: Any) -> pd.DataFrame:
        """The cases behind each prediction.

        Parameters
        ----------
        X : DataFrame or array, or a Series or dict for one row

        Returns
        -------
        DataFrame
            A line for each cited case: its `similarity`, `share`, `solution` and `correction`,
            then each attribute's part of the similarity and of the correction. A correction is in
            log odds, for the `prediction` against the `runner_up`.
        """
        labels, chances, explanation = self._explained(X)
        return explanation.of_classes(labels, self.coded_classes_, chances)


def estimator_for(
    y: Any, task: str | None = None, **parameters: Any
) -> CaseClassifier | CaseRegressor:
    """The estimator for this target, not yet fitted."""
    if has_classes(y, task):
        if task is None and len(y) >= _ROWS_TO_TELL_AN_IDENTIFIER and pd.Series(y).is_unique:
            raise ValueError(
                "the target differs in every row, as an identifier does; if each row is a class "
                "of its own, state the task as classification"
            )
        if "loss" in parameters:
            raise ValueError("a loss can be chosen for numbers, but the target holds classes")
        return CaseClassifier(**parameters)
    if parameters.pop("class_weight", None) is not None:
        raise ValueError("classes can be balanced, but the target holds numbers")
    return CaseRegressor(**parameters)


def load_estimator(path: PathLike) -> CaseClassifier | CaseRegressor:
    """A saved classifier or regressor, whichever the file holds."""
    predictor, about = read_model(path)
    if about.classes is None:
        return CaseRegressor._restored(predictor, about)
    return CaseClassifier._restored(predictor, about)
