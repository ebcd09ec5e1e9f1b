"""Checking what an estimator is given to learn from."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame


class Labelled(NamedTuple):
    """Rows of positive weight."""

    X: pd.DataFrame
    y: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None  # codes
    has_classes: bool

    def coded(self, of_row: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """The classes and each row's code; or None and the numbers.

        Classes are ordered by weight and then by their first case, so names never settle a tie.
        """
        if not self.has_classes:
            return None, self.y
        order = np.argsort(of_row, kind="stable")
        codes, classes = pd.factorize(self.y)
        first = np.unique(codes[order], return_index=True)[1]
        ranked = np.lexsort([first, -np.bincount(codes, self.weight)])
        return np.asarray(classes)[ranked], np.argsort(ranked)[codes]


def has_classes(y: Any, task: str | None = None) -> bool:
    """Follow `task`. Without one, numbers are quantities unless they are two whole values."""
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification', 'regression' or None, not {task!r}")
    if task is not None:
        return task == "classification"
    values = pd.DataFrame(y).iloc[:, 0].dropna().infer_objects()
    if types.is_bool_dtype(values) or not types.is_numeric_dtype(values):
        return True
    return values.nunique() <= 2 and not (values % 1).any()


def frame_of(X: Any) -> pd.DataFrame:
    """A DataFrame as it is; anything else with its columns numbered."""
    if isinstance(X, pd.DataFrame):
        return as_frame(X, "cases")
    first_row = np.ravel(np.array(X[:1], object)) if isinstance(X, list | tuple) else ()
    if any(isinstance(value, str) for value in first_row):
        X = np.array(X, dtype=object)  # numpy would turn the numbers beside text into text
    return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False)).infer_objects()


def labelled(X: Any, y: Any, weight: Any, groups: Any, *, classes: bool) -> Labelled:
    """Check the inputs of `fit`, which pair up by position, and drop the rows of weight 0."""
    X = frame_of(X)
    if y is None:
        raise ValueError("learning from labels requires y to be passed, but the target y is None")
    y = _target(_beside(X, y, "y"), X.index, classes)
    if X.empty:
        raise ValueError(f"the cases have {len(X)} rows and {X.shape[1]} columns")
    weight = np.ones(len(X)) if weight is None else _weights(weight, X)
    kept = weight > 0
    if groups is not None:
        groups = _beside(X, groups, "groups")
        _refuse_rows(pd.isna(groups), X.index, "groups is missing")
        groups = pd.factorize(groups[kept], sort=False)[0]
    X = X.copy() if kept.all() else X[kept]
    return Labelled(X, y[kept], weight[kept], groups, classes)


def _beside(X: pd.DataFrame, values: Any, name: str) -> np.ndarray:
    if isinstance(values, pd.Series | pd.DataFrame):
        labels = values.index
        numbered = isinstance(X.index, pd.RangeIndex) or isinstance(labels, pd.RangeIndex)
        if not (numbered or labels.equals(X.index)) and set(labels) == set(X.index):
            raise ValueError(
                f"{name} has the row labels of X in another order; use {name}.loc[X.index]"
            )
        values = values.to_numpy()
    elif isinstance(values, list | tuple) and pd.isna(np.array(values, object)).any():
        values = np.array(values, object)  # numpy would turn a NaN beside text into "nan"
    values = column_or_1d(np.asarray(values), warn=True)
    if len(values) != len(X):
        raise ValueError(f"X has {len(X):,} rows, and {name} has {len(values):,}")
    return values


def _target(y: np.ndarray, labels: pd.Index, classes: bool) -> np.ndarray:
    blank = pd.Series(y).str.strip().eq("") if types.infer_dtype(y) == "string" else False
    _refuse_rows(pd.isna(y) | np.asarray(blank), labels, "the target is missing (NaN)")
    if types.infer_dtype(y).startswith(("date", "time", "period")):
        raise ValueError("the target holds dates or durations; give it as numbers, such as days")
    if y.dtype == object and types.infer_dtype(y) != "string" and classes:
        inferred = pd.Series(y).infer_objects().to_numpy()
        if inferred.dtype == object and len(y):
            raise ValueError(f"Unknown label type: the classes mix types: {listing(pd.unique(y))}")
        y = inferred
    if classes:
        if y.dtype.kind == "f":
            _refuse_rows(np.isinf(y), labels, "the target is infinite")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # tiny classes work
            check_classification_targets(pd.unique(y) if y.dtype == object else y)
        return y
    numbers = np.asarray(pd.to_numeric(y, errors="coerce"), dtype=float)
    _refuse_rows(~(np.abs(numbers) < 1e300), labels, "the target is not a finite number")
    return numbers


def _weights(weight: Any, X: pd.DataFrame) -> np.ndarray:
    weight = np.full(len(X), weight) if np.isscalar(weight) else weight
    weight = _beside(X, weight, "sample_weight").astype(float)
    wrong = ~((weight >= 0) & np.isfinite(weight))
    _refuse_rows(wrong, X.index, "sample_weight is negative or not finite")
    if not weight.any():
        raise ValueError("sample_weight is zero for every row")
    return weight


def class_weights(
    class_weight: Any, classes: np.ndarray | None, codes: np.ndarray, weight: np.ndarray
) -> np.ndarray | None:
    """A weight for each of the `classes`, as scikit-learn reads `class_weight`."""
    if classes is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weight.sum() / len(classes) / np.bincount(codes, weight)
    if not isinstance(class_weight, Mapping | None):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    stated, known = class_weight or {}, classes.tolist()
    # A fold may lack a class, but then all of its own classes are named.
    if (unknown := [name for name in stated if name not in known]) and set(known) - set(stated):
        raise ValueError(f"class_weight names {listing(unknown)}; the classes are {listing(known)}")
    weights = np.array([stated.get(name, 1) for name in known], dtype=float)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("class weights must be finite, not negative, and not all 0")
    return weights


def _refuse_rows(wrong: np.ndarray, labels: pd.Index, what: str) -> None:
    if wrong.any():
        rows = "rows" if wrong.sum() > 1 else "row"
        raise ValueError(f"{what} in the {rows} {listing(labels[wrong], 10)}")
