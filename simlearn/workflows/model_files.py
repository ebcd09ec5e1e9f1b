"""A saved classifier or regressor, and files of cases that are read as its own were."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from simlearn.base.wording import listing, near_names
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices, odd_queries
from simlearn.loading.tables import QuerySource, load_cases, load_queries_like
from simlearn.structure.document import read_document
from simlearn.tables.reading import Reading
from simlearn.tables.reading.alike import Like
from simlearn.tables.reading.notation import Notation

if TYPE_CHECKING:
    from simlearn.learning.estimators import CaseClassifier, CaseRegressor

Model: TypeAlias = "CaseClassifier | CaseRegressor"


def load_model(path: Path) -> "Model | None":
    """The classifier or regressor that a measure's file holds, if it holds one."""
    if path.suffix.lower() in (".prj", ".xlsx") or "predictor" not in read_document(path):
        return None
    from simlearn.learning.estimators import load_estimator  # scikit-learn is slow to import

    return load_estimator(path)


def target_of(model: Model) -> str:
    """The name of the column that holds the solutions."""
    return model.about_.target or "solution"


def load_solved_cases(path: Path, reading: Reading, model: Model, notices: Notices) -> pd.DataFrame:
    """Cases with their solutions, read as the model's own were."""
    known = KnownColumns.of_measure(model.measure_)
    target = target_of(model)
    classes = model.coded_classes_ if hasattr(model, "classes_") else None
    has_unit = target in (model.about_.notation or Notation()).units
    kind = "number" if classes is None or has_unit or classes.dtype.kind == "f" else "symbol"
    known = replace(known, kinds={**known.kinds, target: kind})
    cases = model.cases_
    if kind == "number":
        cases = cases.copy(deep=False)
        cases[target] = model.predictor_.y if classes is None else classes[model.predictor_.y]
    return load_cases(path, reading, known, notices, Like(cases, model.about_.notation))


def load_unsolved_cases(
    source: QuerySource, reading: Reading, model: Model, notices: Notices
) -> pd.DataFrame:
    """Cases whose solutions the model is to predict. A file may have any other columns."""
    known = KnownColumns.of_measure(model.measure_)
    names = list(known.kinds)
    like = Like(model.cases_, model.about_.notation)
    if not isinstance(source, Path):
        return load_queries_like(source, reading, known, like, notices).reindex(columns=names)
    if (target := model.about_.target) is not None:
        # The target is never read, even if the file has it, and must not become the labels.
        known = replace(known, kinds={target: "ignore", **known.kinds})
    reading = replace(reading, role="cases" if reading.sheet else "queries")
    queries = load_cases(source, reading, known, notices, like)
    if absent := [name for name in names if name not in queries]:
        raise ValueError(
            f"{source} lacks the column {listing(absent)}{near_names(absent[0], queries)}; "
            "where a value is unknown, leave it empty"
        )
    notices.add_all(odd_queries(queries, model.cases_, known))
    return queries
