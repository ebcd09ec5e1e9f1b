"""What is particular to learning a column of a table from the others."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simlearn.base.wording import listing
from simlearn.learning.estimators import estimator_for
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_cases
from simlearn.tables.reading import Reading
from simlearn.tables.reading.cells import fold
from simlearn.workflows.model_files import Model


class TargetOptions(NamedTuple):
    """How to learn from a labelled table. `target`, `groups` and `sample_weight` name columns."""

    target: str | None = None
    task: str | None = None
    groups: str | None = None
    sample_weight: str | None = None
    balanced: bool = False
    loss: str | None = None
    no_adapt: bool = False


def load_labelled(
    path: Path, options: TargetOptions, reading: Reading, known: KnownColumns, notices: Notices
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """The cases; and apart from them, by role, the columns that the options name."""
    target_kind = "number" if options.task == "regression" else None
    roles = {"target": target_kind, "groups": "label", "sample_weight": "number"}
    names = {role: name for role in roles if (name := getattr(options, role))}
    kinds = {name: roles[role] for role, name in names.items()}
    stated = replace(reading, kinds=kinds | dict(reading.kinds))
    cases = load_cases(path, stated, known, notices)
    columns = {role: _pop(cases, name) for role, name in names.items()}
    return cases, columns


def new_model(target: pd.Series, options: TargetOptions, parameters: dict[str, Any]) -> Model:
    """A classifier or a regressor, with these parameters beside the options'."""
    parameters = parameters | {"adapt": not options.no_adapt}
    if options.loss:
        parameters["loss"] = options.loss
    if options.balanced:
        parameters["class_weight"] = "balanced"
    return estimator_for(target, options.task, **parameters)


def prediction_errors(model: Model, target: pd.Series) -> pd.DataFrame:
    """The model's cross-validated errors, beside those of always giving one answer."""
    if hasattr(model, "classes_"):
        constant = 1 - target.value_counts(normalize=True).max()
        errors = {"commonest class": constant, "learned": model.validation_error_}
        return pd.DataFrame(errors, ["error rate"])
    if model.loss == "absolute_error":
        constant = (target - target.median()).abs().mean()
        errors = {"median": constant, "learned": model.validation_error_}
        return pd.DataFrame(errors, ["mean absolute error"])
    errors = {
        "mean": [target.std(ddof=0), (target - target.mean()).abs().mean()],
        "learned": [model.validation_loss_, model.validation_error_],
    }
    return pd.DataFrame(errors, ["root mean squared error", "mean absolute error"])


def _pop(cases: pd.DataFrame, name: str) -> pd.Series:
    found = name if name in cases else next((c for c in cases if fold(c) == fold(name)), None)
    if found is None:
        raise ValueError(f"the column {name!r} cannot serve twice; the others are {listing(cases)}")
    return cases.pop(found)
