"""Telling classes from numbers."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from pandas.api import types

if TYPE_CHECKING:
    from simlearn.estimators import CaseClassifier, CaseRegressor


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


def estimator_for(
    y: Any, task: str | None = None, **parameters: Any
) -> "CaseClassifier | CaseRegressor":
    """The estimator for this target, not yet fitted."""
    from simlearn.estimators import CaseClassifier, CaseRegressor

    if has_classes(y, task):
        return CaseClassifier(**parameters)
    if parameters.pop("class_weight", None) is not None:
        raise ValueError("classes can be balanced, but the target holds numbers")
    return CaseRegressor(**parameters)
