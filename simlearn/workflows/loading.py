"""Files as cases, queries and feedback that fit each other."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import pandas as pd

from simlearn.base.wording import listing, near_names
from simlearn.cases.schema import kind_of
from simlearn.cases.showing import counted
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.files import FeedbackFile
from simlearn.feedback.forms import Grid
from simlearn.structure.document import read_document
from simlearn.tables.reading import Cells, Reading, read_cells, type_columns
from simlearn.tables.reading.cells import fold
from simlearn.tables.reading.json_tables import json_cells
from simlearn.tables.reading.labelling import (
    TELLING_ROWS,
    column_beside,
    column_for_feedback,
)
from simlearn.workflows.notices import Kinds, Notices, describe_table, doubtful_columns, odd_queries

if TYPE_CHECKING:
    from simlearn.learning.estimators import CaseClassifier, CaseRegressor

QuerySource: TypeAlias = Path | Mapping[str, str]  # a file, or one query as it was typed
Model: TypeAlias = "CaseClassifier | CaseRegressor"


class FeedbackSource(NamedTuple):
    """A feedback file, with the names of its columns by role where the user has given them."""

    path: Path
    columns: Mapping[str, list[str]] | None = None
    favourite_as_query: bool = False
    grid: Grid | None = None
    first_rank: int | None = None
    skip_unknown_cases: bool = False

    def read(self, reading: Reading) -> FeedbackFile:
        options = replace(reading, header=None)  # --header is about the cases
        return FeedbackFile.read(
            self.path,
            options,
            self.columns,
            self.favourite_as_query,
            grid=self.grid,
            first_rank=self.first_rank,
            skip_unknown_cases=self.skip_unknown_cases,
        )


class Judged(NamedTuple):
    """Feedback with its tables, in the order in which `fit` and `evaluate` take them."""

    cases: pd.DataFrame
    feedback: Feedback
    queries: pd.DataFrame | None


def load_cases(
    path: Path, reading: Reading, kinds: Kinds | None, notices: Notices, *, learning: bool = False
) -> pd.DataFrame:
    """The cases. `kinds` are a measure's or, when `learning`, those that are known so far."""
    cells, reading = _case_cells(path, reading, kinds)
    measured = bool(kinds) and not learning
    # In a few rows, an attribute's values may be distinct by chance.
    by_name_only = not measured and len(cells.frame) < TELLING_ROWS
    labels = reading.index or column_beside(
        cells, reading.kinds, by_name_only=by_name_only, spare=measured
    )
    return _typed(cells, replace(reading, index=labels), None if learning else kinds, notices)


def load_queries(
    source: QuerySource,
    reading: Reading,
    kinds: Kinds,
    cases: pd.DataFrame,
    notices: Notices,
    feedback: FeedbackFile | None = None,
) -> pd.DataFrame:
    """Queries from a file, or one from the command line, read as the attributes are typed."""
    others = dict.fromkeys(map(str, cases.columns), "ignore")
    reading = replace(_with_kinds(reading, {**others, **kinds}), role="queries", header=None)
    if isinstance(source, Mapping):
        cells = json_cells("--query", [dict(source)], reading)
        cells = replace(cells, place=lambda _: "as typed")
    else:
        cells = read_cells(source, reading)
    case_labels = cells.find(reading.index or cases.index.name)
    labels = _query_labels(cells, reading, case_labels, feedback)
    cells = cells.spelled_as(reading.kinds)
    _check_columns(cells, reading.kinds, [labels, cells.labelled_by, case_labels])
    queries = _typed(cells, replace(reading, index=labels), kinds, notices)
    _check_units(cells.source, queries, cases)
    notices.add_all(odd_queries(queries, cases, kinds))
    ignored = [
        name for name in queries if reading.kinds.get(name) == "ignore" and name not in others
    ]
    return queries.drop(columns=[*ignored, case_labels], errors="ignore")


def load_judged(
    path: Path,
    source: FeedbackSource,
    queries_path: Path | None,
    reading: Reading,
    kinds: Kinds | None,
    notices: Notices,
    *,
    learning: bool = False,
) -> Judged:
    """Cases, feedback and queries, labelled by the columns whose labels the feedback uses."""
    file = source.read(reading)
    cells, case_reading = _case_cells(path, reading, kinds)
    labels = reading.index or _label_column(cells, file, "case")
    cases = _typed(cells, replace(case_reading, index=labels), None if learning else kinds, notices)
    queries = None
    if queries_path is not None:
        found = kinds_for_queries(cases, case_reading.kinds)
        query_kinds = found if learning or not kinds else kinds
        queries = load_queries(queries_path, reading, query_kinds, cases, notices, file)
    feedback = file.resolve(cases, queries)
    notices.add(
        f"{file.cells.source}: {file.form}; {counted(len(feedback), 'list')} for "
        f"{counted(len(feedback.queries), 'query')}, "
        f"{counted(len(feedback.to_frame()), 'judged case')}"
    )
    notices.add(f"  {file.describe_columns()}")
    return Judged(cases, feedback, queries)


def load_model(path: Path) -> "Model | None":
    """The classifier or regressor that a measure's file holds, if it holds one."""
    if path.suffix.lower() == ".prj" or "predictor" not in read_document(path):
        return None
    from simlearn.learning.estimators import load_estimator  # scikit-learn is slow to import

    return load_estimator(path)


def load_solved_cases(path: Path, reading: Reading, model: Model, notices: Notices) -> pd.DataFrame:
    """Cases with their solutions, typed as the model's own are."""
    target = model.about_.target or "solution"
    kind = "symbol" if hasattr(model, "classes_") else "number"
    return load_cases(path, reading, model.measure_.kinds | {target: kind}, notices)


def load_unsolved_cases(
    path: Path, reading: Reading, model: Model, notices: Notices
) -> pd.DataFrame:
    """Cases whose solutions the model is to predict. They may have any other columns."""
    kinds = model.measure_.kinds
    target = model.about_.target
    # The target is never read, even if the file has it, and must not become the labels.
    unused = {} if target is None or target in kinds else {target: "ignore"}
    reading = replace(reading, role="cases" if reading.sheet else "queries")
    queries = load_cases(path, reading, kinds | unused, notices)
    if absent := [name for name in kinds if name not in queries]:
        raise ValueError(
            f"{path} lacks the column {listing(absent)}{near_names(absent[0], queries)}; "
            "where a value is unknown, leave it empty"
        )
    notices.add_all(odd_queries(queries, model.cases_, kinds))
    return queries


def kinds_for_queries(cases: pd.DataFrame, stated: Kinds) -> Kinds:
    """Each column's kind while learning. One without values leaves its kind to the queries."""
    return {
        name: stated.get(name) or (kind_of(column) if column.count() else None)
        for name, column in cases.items()
    }


def _with_kinds(reading: Reading, kinds: Kinds | None) -> Reading:
    """The options' kinds outrank the others, whose spelling of a name is kept."""
    merged = {str(name): kind for name, kind in (kinds or {}).items()}
    spelling = {fold(name): name for name in merged}
    for name, kind in reading.kinds.items():
        merged[name if name in merged else spelling.get(fold(name), name)] = kind
    return replace(reading, kinds=merged)


def _case_cells(path: Path, reading: Reading, kinds: Kinds | None) -> tuple[Cells, Reading]:
    merged = _with_kinds(reading, kinds)
    cells = read_cells(path, merged)
    # The file's own spelling, and not the option's, becomes the attribute's name.
    stated = {
        cells.find(name) or name if kind == "ignore" else cells.require(name): kind
        for name, kind in reading.kinds.items()
    }
    return cells, _with_kinds(replace(reading, kinds=stated), kinds)


def _label_column(cells: Cells, feedback: FeedbackFile, side: str) -> str | None:
    if cells.frame.empty:
        return None
    return column_for_feedback(cells, feedback.rows[side], feedback.rows[f"{side}_from"].unique())


def _typed(
    cells: Cells, reading: Reading, attributes: Kinds | None, notices: Notices
) -> pd.DataFrame:
    """Type the columns, and describe them. With `attributes`, the other columns are not used."""
    unused = [] if not attributes else [n for n in cells.frame if not _is_among(n, reading.kinds)]
    table = type_columns(cells, reading, lenient=unused)
    kinds = {**reading.kinds, **dict.fromkeys(unused, "ignore")}
    noun = "query" if reading.role == "queries" else "case"
    notices.add_all(describe_table(cells.source, table, kinds, noun))
    if not attributes:
        notices.add_all(doubtful_columns(table, kinds))
    # A measure that was learned from an array names its attributes by number.
    return table.rename(columns={str(name): name for name in attributes or {}})


def _is_among(name: str, names: Kinds) -> bool:
    return name in names or fold(name) in map(fold, names)


def _query_labels(
    cells: Cells, reading: Reading, case_labels: str | None, feedback: FeedbackFile | None
) -> str | None:
    """The column that labels the queries. `case_labels` is one that is named as the cases' is."""
    if reading.index and case_labels:
        return case_labels
    if feedback is not None:
        return _label_column(cells, feedback, "query")
    attributes = [name for name, kind in reading.kinds.items() if kind != "ignore"]
    return case_labels or column_beside(cells, attributes, by_name_only=False)


def _check_columns(cells: Cells, kinds: Kinds, labels: list[str | None]) -> None:
    for name in (name for name in cells.frame if name not in kinds and name not in labels):
        advice = near_names(name, kinds) or (
            f"; leave it out with --kind '{name}=ignore', or call it 'id' if it holds labels"
        )
        raise ValueError(
            f"{cells.source} has the column {name!r}, which the cases do not have{advice}"
        )


def _check_units(source: str, queries: pd.DataFrame, cases: pd.DataFrame) -> None:
    for name, unit in cases.attrs.get("units", {}).items():
        given = queries.attrs.get("units", {}).get(name)
        if given not in (None, unit):
            raise ValueError(f"{source} gives {name!r} in {given}, but the cases give it in {unit}")
        bare_percent = unit == "%" and given is None and name in queries.select_dtypes("number")
        if bare_percent and queries[name].abs().max() > max(1, cases[name].abs().max()):
            raise ValueError(f"{source} gives {name!r} without the % sign that the cases have")
