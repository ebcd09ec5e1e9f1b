"""What the classifier and the regressor share."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from simlearn.base.checks import check_choice
from simlearn.base.storage import PathLike
from simlearn.base.wording import listing, near_names
from simlearn.cases.frames import as_frame
from simlearn.cases.schema import Encoded
from simlearn.fitness.objectives import objective_of
from simlearn.labels.document import About, read_model, write_model
from simlearn.labels.explanation import Explanation, check_citations
from simlearn.labels.predictor import Predictor, Retrieved
from simlearn.labels.rows import class_weights, frame_of, labelled
from simlearn.labels.solutions import Numbers
from simlearn.learning.labelled import LabelledFit, Outcome
from simlearn.learning.settings import check_settings, forget_fit
from simlearn.learning.sizes import check_sizes
from simlearn.measure.measure import Measure
from simlearn.tables.reading.notation import Notation, check_units, units_of

LOSSES = ("squared_error", "absolute_error")
_MOST_NEIGHBOURS = 1000
_OF_THIS_MACHINE = ("n_jobs", "cluster", "checkpoint", "verbose")


@dataclass(repr=False, eq=False)
class CaseEstimator(BaseEstimator):
    """See `CaseRegressor` for the parameters. scikit-learn reads them from the made `__init__`."""

    knowledge: Any = None
    _: KW_ONLY
    adapt: bool = True
    n_neighbors: Any = "auto"
    structure: str = "auto"
    filters: Any = "me"
    seeds: Any = "auto"
    refine: bool = True
    shrinkage: Any = "auto"
    validation_fraction: Any = "auto"
    objective: Any = "prediction"
    population: Any = "auto"
    generations: Any = "auto"
    patience: int | None = None
    front: bool = False
    n_jobs: int | None = None
    cluster: str | None = None
    checkpoint: Any = None
    random_state: Any = None
    verbose: int = 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        measure: Measure | None = None,
    ) -> Self:
        """Learn a measure under which each case's neighbours predict its solution.

        After Ctrl-C the model is the best so far, and the interruption goes on.

        Parameters
        ----------
        X : DataFrame or array
            The cases, of any kinds and with gaps.
        y : array
            Each case's solution: its class or number.
        sample_weight : array, optional
            How much each row counts, as a query and in votes. A whole number is that many copies.
        groups : array, optional
            Cases of one group are never each other's neighbours in training.
        measure : Measure, optional
            Keep this measure, and fit only the vote and the adaptation.
        """
        self._check_settings()
        forget_fit(self)
        rows = labelled(X, y, sample_weight, groups, classes=is_classifier(self))
        if rows.groups is not None and not rows.groups.any():
            raise ValueError("all the rows are in one group, so none can predict another")
        if measure is None:
            check_sizes(self, rows.X)
        learning = LabelledFit(self, rows, measure)
        balance = getattr(self, "class_weight", None)
        weights = class_weights(balance, learning.classes, learning.y, rows.weight)

        def keep(outcome: Outcome) -> None:
            name, result = getattr(y, "name", None), outcome.result
            about = About(
                parameters={},
                columns=rows.X.columns.tolist(),
                named=isinstance(X, pd.DataFrame),
                target=None if name is None else str(name),
                validation_error=outcome.last.error,
                validation_loss=outcome.last.loss,
                interrupted=bool(result and result.interrupted),
                notation=Notation.of(rows.X),
            )
            self._become(outcome.predictor, about, learning.classes, weights)
            self.history_ = result.history if result else pd.DataFrame()
            self.n_evaluations_ = result.n_evaluations if result else 0
            if result and result.front is not None:
                self.front_ = result.front

        learning.run(keep)
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The most similar rows, as in scikit-learn: distances (1 − similarity), and positions.

        Parameters
        ----------
        X : DataFrame or array, optional
            The queries. Without them, each case is a query for the others.
        n_neighbors : int, optional
            By default `n_neighbors_`.
        return_distance : bool
            False gives only the positions.
        """
        check_is_fitted(self, "predictor_")
        most = len(self.predictor_.y) - (X is None)
        k = min(self.n_neighbors_, most) if n_neighbors is None else n_neighbors
        if not (isinstance(k, Integral) and 1 <= int(k) <= most):
            raise ValueError(f"n_neighbors must be a whole number from 1 to {most:,}, not {k!r}")
        queries = None if X is None else self._queries(X)[1]
        rows, similarity = self.predictor_.nearest_rows(queries, k, self.n_jobs)
        return (1 - similarity, rows) if return_distance else rows

    def add_cases(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Retain more solved cases; a classifier also takes new classes. Nothing is learned again.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        numbered = not isinstance(X, pd.DataFrame) or X.index.equals(pd.RangeIndex(len(X)))
        frame, known = self._matched(X), self.cases_.index
        if numbered and known.dtype.kind in "iu":  # so that explanations can tell them apart
            frame = frame.set_axis(known.max() + 1 + np.arange(len(frame)))
        rows = labelled(frame, y, sample_weight, None, classes=is_classifier(self))
        if unit := (self.about_.notation or Notation()).units.get(str(self.about_.target)):
            check_units(units_of(y), {str(getattr(y, "name", None)): unit}, "solutions")
        classes, weights, codes = None, None, rows.y
        if rows.has_classes:
            known = pd.Index(self.coded_classes_)
            if is_string_dtype(known) != is_string_dtype(pd.Index(rows.y)):
                raise ValueError(f"the classes are {listing(known)}, unlike {listing(rows.y[:1])}")
            every = known.append(pd.Index(rows.y).difference(known, sort=False))
            classes, codes = every.to_numpy(), every.get_indexer(pd.Index(rows.y))
            weights = np.append(self.class_weights_, np.ones(len(every) - len(known)))
        predictor = self.predictor_.with_rows(rows.X, codes, rows.weight)
        self._become(predictor, self.about_, classes, weights)
        return self

    def save(self, path: PathLike) -> None:
        """Write the measure, cases and adaptation as JSON, which `Measure.load` reads too.

        Parameters
        ----------
        path : path
        """
        check_is_fitted(self, "predictor_")
        parameters = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if isinstance(value, bool | int | float | str | None) and name not in _OF_THIS_MACHINE
        }
        about = replace(self.about_, parameters=parameters)
        if is_classifier(self):
            classes, weights = self.coded_classes_.tolist(), self.class_weights_.tolist()
            about = replace(about, classes=classes, class_weights=weights)
        write_model(self.predictor_, about, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote. Parameters that were objects get their defaults.

        Parameters
        ----------
        path : path
        """
        predictor, about = read_model(path)
        if is_classifier(cls()) != (about.classes is not None):
            held = "CaseRegressor" if about.classes is None else "CaseClassifier"
            raise ValueError(f"{path} holds a {held}, not a {cls.__name__}")
        return cls._restored(predictor, about)

    @classmethod
    def _restored(cls, predictor: Predictor, about: About) -> Self:
        model = cls().set_params(**about.parameters)
        if isinstance(numbers := predictor.rules.solutions, Numbers):
            model.set_params(loss=LOSSES[not numbers.squared])
        model._become(predictor, about, about.classes, about.class_weights)
        return model

    def _become(self, predictor: Predictor, about: About, classes: Any, weights: Any) -> None:
        self.predictor_ = predictor
        self.about_ = about
        self.measure_ = predictor.measure
        self.cases_ = predictor.X
        self.n_neighbors_ = predictor.rules.k
        self.interrupted_ = about.interrupted
        self.n_features_in_ = len(about.columns)
        figures = np.array([about.validation_error, about.validation_loss], dtype=float)
        self.validation_error_, self.validation_loss_ = figures.tolist()
        if about.named and all(isinstance(name, str) for name in about.columns):
            self.feature_names_in_ = np.array(about.columns, dtype=object)
        if classes is not None:
            self.coded_classes_ = np.asarray(classes)
            self.class_weights_ = np.asarray(weights)

    def _matched(self, X: Any) -> pd.DataFrame:
        """Named columns are matched by name, and any others by position."""
        check_is_fitted(self, "predictor_")
        frame, columns = frame_of(X), self.about_.columns
        absent = [name for name in self.measure_.schema.case_columns if name not in frame.columns]
        if self.about_.named and isinstance(X, pd.DataFrame):
            if not absent:
                return frame
            if not X.columns.equals(pd.RangeIndex(len(columns))):
                raise ValueError(
                    f"X lacks the column {listing(absent)}{near_names(absent[0], frame.columns)}; "
                    "where a value is unknown, leave it empty"
                )
        if frame.shape[1] != len(columns):
            raise ValueError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input"
            )
        return frame.set_axis(columns, axis="columns")

    def _queries(self, X: Any) -> tuple[pd.Index, Encoded]:
        frame = self._matched(X)
        return frame.index, self.measure_.schema.encode_queries(frame, frame.columns)

    def _predicted(self, X: Any) -> np.ndarray:
        _, queries = self._queries(X)
        return self._outputs(queries)[0]

    def _outputs(self, queries: Encoded) -> tuple[np.ndarray, Retrieved]:
        """Numbers, or probabilities `(classes, queries)`; and the cases behind them."""
        retrieved = self.predictor_.retrieve(queries, self.n_jobs)
        scores = self.predictor_.scores(queries, retrieved)
        if is_classifier(self):
            with np.errstate(divide="ignore"):
                scores = scores + np.log(self.class_weights_)[:, None]
        return self.predictor_.rules.solutions.decode(scores), retrieved

    def _explained(self, X: Any) -> tuple[pd.Index, np.ndarray, Explanation]:
        one_row = isinstance(X, pd.Series | dict)
        labels, queries = self._queries(as_frame(X, "queries") if one_row else X)
        rules = self.predictor_.rules
        fewest = min(rules.k, rules.k_with_gaps, len(self.predictor_.cases.weight))
        check_citations(fewest * len(labels), len(self.measure_.schema))
        outputs, retrieved = self._outputs(queries)
        return labels, outputs, Explanation(self.predictor_, queries, retrieved)

    def _check_settings(self) -> None:
        check_settings(self)
        if not is_classifier(self):
            check_choice("loss", self.loss, LOSSES)
        if self.objective != "prediction":
            objective_of(self.objective)
        k = self.n_neighbors
        if k != "auto" and not (isinstance(k, Integral) and 1 <= int(k) <= _MOST_NEIGHBOURS):
            raise ValueError(f"n_neighbors must be 'auto' or from 1 to {_MOST_NEIGHBOURS}: {k!r}")
        if not isinstance(self.adapt, bool | np.bool_):
            raise ValueError(f"adapt must be True or False, not {self.adapt!r}")
