"""Choosing the labels and kinds of each table, and reading queries in the way of their cases."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from simlearn.base.wording import near_names
from simlearn.cases.inference import kind_of
from simlearn.cases.showing import counted
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.files import FeedbackFile
from simlearn.feedback.forms import Grid
from simlearn.feedback.parts import parts_of
from simlearn.loading.known_columns import Kinds, KnownColumns
from simlearn.loading.notices import Notices, describe_table, doubtful_columns, odd_queries
from simlearn.loading.query_cells import QueryCells
from simlearn.tables.reading import Cells, Reading, read_cells
from simlearn.tables.reading.alike import Like, type_columns_in, type_columns_like
from simlearn.tables.reading.cells import fold
from simlearn.tables.reading.json_tables import json_cells
from simlearn.tables.reading.labelling import (
    TELLING_ROWS,
    column_beside,
    column_for_feedback,
)

QuerySource: TypeAlias = Path | Mapping[str, str]  # a file, or one query as it was typed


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
    path: Path, reading: Reading, known: KnownColumns, notices: Notices, like: Like | None = None
) -> pd.DataFrame:
    """The cases, with their labels as the index."""
    cells, reading = _case_cells(path, reading, known.kinds)
    # In a few rows, an attribute's values may be distinct by chance.
    by_name_only = known.learning and len(cells.frame) < TELLING_ROWS
    labels = reading.index or column_beside(
        cells, reading.kinds, by_name_only=by_name_only, spare=not known.learning
    )
    return _typed(cells, replace(reading, index=labels), known, notices, like)


def load_queries(
    source: QuerySource,
    reading: Reading,
    known: KnownColumns,
    cases: pd.DataFrame,
    notices: Notices,
    feedback: FeedbackFile | None = None,
    labelled_by: str | None = None,
) -> pd.DataFrame:
    """Queries, read as the cases were: with their kinds, units, decimal mark and date order."""
    like = Like(cases, known.query_notation(cases))
    return load_queries_like(source, reading, known, like, notices, feedback, labelled_by)


def load_judged(
    path: Path,
    source: FeedbackSource,
    queries_path: Path | None,
    reading: Reading,
    known: KnownColumns,
    notices: Notices,
) -> Judged:
    """Cases, feedback and queries, labelled by the columns whose labels the feedback uses."""
    file = source.read(reading)
    cases, queries = load_tables(path, queries_path, reading, known, notices, file)
    feedback = file.resolve(cases, queries)
    rows = feedback.to_frame()
    queried = counted(len(feedback.queries), "query")
    size = f"{counted(len(feedback), 'list')} for {queried}, {counted(len(rows), 'judged case')}"
    if file.form == "matches":
        size = f"{counted(len(rows), 'pair')} for {queried}, {rows['match'].sum():,} matching"
    elif n_ratings := int(parts_of(rows).ratings.sum()):
        size += f"; {n_ratings:,} of those count as ratings on one scale for all queries"
    notices.add(f"{file.cells.source}: {file.form}; {size}")
    notices.add(f"  {file.describe_columns()}")
    return Judged(cases, feedback, queries)


def load_tables(
    path: Path,
    queries_path: Path | None,
    reading: Reading,
    known: KnownColumns,
    notices: Notices,
    file: FeedbackFile | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The cases and any queries. With a `file` of feedback, its labels tell which are theirs."""
    if file is None:
        cases = load_cases(path, reading, known, notices)
    else:
        cells, case_reading = _case_cells(path, reading, known.kinds)
        labels = reading.index or _label_column(cells, file, "case")
        cases = _typed(cells, replace(case_reading, index=labels), known, notices)
    if queries_path is None:
        return cases, None
    return cases, load_queries(queries_path, reading, known, cases, notices, file)


def load_queries_like(
    source: QuerySource,
    reading: Reading,
    known: KnownColumns,
    like: Like,
    notices: Notices,
    feedback: FeedbackFile | None = None,
    labelled_by: str | None = None,
) -> pd.DataFrame:
    cases = like.cases
    partners = {own: name for own, name in known.partners.items() if name in cases}
    kinds = _with_partners(_query_kinds(cases, reading, known), partners, cases)
    known = replace(known, kinds=kinds)
    # A partner's values tell 30% from 0.3.
    aliases = {own: cases[name] for own, name in partners.items() if own not in cases}
    like = like._replace(cases=cases.assign(**aliases))
    reading = replace(_with_kinds(reading, known.kinds), role="queries", header=None)
    cells = read_cells(source, reading) if isinstance(source, Path) else _as_cells(source, reading)
    case_labels = cells.find(reading.index or cases.index.name)
    if labelled_by is None:
        labels = _query_labels(cells, reading, case_labels, feedback)
    else:
        labels = cells.require(labelled_by)
    cells = cells.spelled_as(reading.kinds)
    asking = cells.frame.columns.drop([labels, cells.labelled_by, case_labels], errors="ignore")
    for name in asking:
        if name not in reading.kinds:
            _check_own_column(cells.source, name, known, notices)
    several = QueryCells(cells, {name: reading.kinds.get(name) for name in asking}, like.cases)
    queries = _typed(several.first_values(), replace(reading, index=labels), known, notices, like)
    said = list(odd_queries(queries, cases, known))
    if several:
        values = _typed(several.all_values(), replace(reading, index=None), known, Notices(), like)
        said += odd_queries(values[len(queries) :], cases, known)
        queries = several.joined(queries, values)
    notices.add_all(dict.fromkeys(said))
    ignored = [n for n in queries if reading.kinds.get(n) == "ignore" and n not in cases]
    return queries.drop(columns=[*ignored, case_labels], errors="ignore")


def _query_kinds(cases: pd.DataFrame, reading: Reading, known: KnownColumns) -> Kinds:
    if not known.learning:
        return {**dict.fromkeys(cases.columns, "ignore"), **known.query_kinds, **known.kinds}
    stated = {fold(name): kind for name, kind in _with_kinds(reading, known.kinds).kinds.items()}
    # A column without values leaves its kind to the queries.
    found = {
        name: stated.get(fold(name)) or (kind_of(column) if column.count() else None)
        for name, column in cases.items()
    }
    return {**known.kinds, **known.query_kinds, **found}


def _with_partners(kinds: Kinds, partners: Mapping[str, str], cases: pd.DataFrame) -> Kinds:
    """A query's column of no stated kind takes that of the cases' column it is compared with."""
    kinds = dict(kinds)
    for own, name in partners.items():
        is_open = kinds.get(own) is None or (own == name and kinds[own] == "ignore")
        if is_open and cases[name].count():
            stated = kinds.get(name)
            kinds[own] = kind_of(cases[name]) if stated in (None, "ignore") else stated
    return kinds


def _as_cells(query: Mapping[str, str], reading: Reading) -> Cells:
    cells = json_cells("--query", [dict(query)], reading)
    return replace(cells, place=lambda _: "as typed", separator="=")  # text, as in a CSV file


def _with_kinds(reading: Reading, kinds: Kinds) -> Reading:
    """The options' kinds outrank the others, whose spelling of a name is kept."""
    merged = {str(name): kind for name, kind in kinds.items()}
    spelling = {fold(name): name for name in merged}
    for name, kind in reading.kinds.items():
        merged[name if name in merged else spelling.get(fold(name), name)] = kind
    return replace(reading, kinds=merged)


def _case_cells(path: Path, reading: Reading, kinds: Kinds) -> tuple[Cells, Reading]:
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
    cells: Cells, reading: Reading, known: KnownColumns, notices: Notices, like: Like | None = None
) -> pd.DataFrame:
    """Type the columns, in the way of the cases `like` if there are any, and describe them."""
    cells = cells.spelled_as([name for name in known.tested if not _is_among(name, reading.kinds)])
    unused = [] if known.learning else [n for n in cells.frame if not _is_among(n, reading.kinds)]
    ignored = [name for name, kind in reading.kinds.items() if kind == "ignore"]
    only_tested = known.tested & {*unused, *ignored}
    if like is None:
        table = type_columns_in(known.units, cells, reading, [*unused, *only_tested])
    else:
        table = type_columns_like(cells, reading, like, unused, only_tested)
    # A measure that was learned from an array names its attributes by number.
    table = table.rename(columns={str(name): name for name in known.kinds})
    kinds = {**reading.kinds, **dict.fromkeys(unused, "ignore")}
    noun = "query" if reading.role == "queries" else "case"
    notices.add_all(describe_table(cells.source, table, kinds, noun))
    if known.learning and like is None:
        notices.add_all(doubtful_columns(table, kinds))
    return table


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


def _check_own_column(source: str, name: str, known: KnownColumns, notices: Notices) -> None:
    """A column that only the queries have may be learned from, but a measure cannot use it."""
    fact = f"{source} has the column {name!r}, which the cases do not have"
    slip = near_names(name, known.kinds)
    if not known.learning:
        advice = f"; leave it out with --kind '{name}=ignore', or call it 'id' if it holds labels"
        raise ValueError(fact + (slip or advice))
    if slip:
        notices.add(fact + slip)
