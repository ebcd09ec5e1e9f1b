"""Feedback in files."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.base.wording import near_names
from simlearn.feedback.feedback import Feedback, skipped_rows
from simlearn.feedback.forms import FormOptions, FormReader, Grid
from simlearn.feedback.roles import KNOWN_NAMES, Mapped, Roles
from simlearn.feedback.unused import question_unused
from simlearn.tables.reading import Cells, Reading, read_cells
from simlearn.tables.reading.formats import JSON_ENDINGS, ending
from simlearn.tables.reading.json_tables import json_cells, load_json
from simlearn.tables.reading.labels import label_positions, typed_labels
from simlearn.tables.writing import write_table

_SKIP = "skip_unknown_cases (--skip-unknown-cases)"


def read_feedback(
    path: PathLike,
    cases: pd.DataFrame | None = None,
    queries: pd.DataFrame | None = None,
    *,
    columns: Mapped | None = None,
    favourite_as_query: bool = False,
    grid: Grid | None = None,
    first_rank: int | None = None,
    skip_unknown_cases: bool = False,
    **options: Any,
) -> Feedback:
    """Read rankings, utilities, preferences, choices, matches or judged pairs from a file.

    The columns tell the form: ``query, case`` with ``rank``, ``utility``, ``chosen`` or ``match``;
    ``query, better, worse``; ``query`` with ``ranking`` or with ``1, 2, 3, …``; or
    ``case1, case2, dissimilarity``. Any may add ``list``, ``judge`` and ``weight``, and choices
    ``position`` and ``available``. A JSON file may also map each query to its cases, best first.
    The result's ``column_roles`` says which column played which role.

    Parameters
    ----------
    path : path
        In any format that `read_cases` reads.
    cases, queries : DataFrame, optional
        The tables whose labels the feedback uses. With them, an unknown label is refused with
        its line. With `cases` alone, the queries are cases too.
    columns : mapping, optional
        Role → the file's name for that column, such as ``{"case": "product"}``. ``"list"`` takes
        several columns, and so does ``"ignore"``, for those that do not matter.
    favourite_as_query : bool
        For lists without a query: the best case of each is the query for the rest.
    grid : {"cases", "ranks", "utilities"}, optional
        What the cells hold in a file with one list a row. With ranks or utilities, each column
        is a case.
    first_rank : {0, 1}, optional
        The best rank. A lower number means that the case is not ranked, and puts it last.
    skip_unknown_cases : bool
        Leave out the rows about cases that `cases` lacks. A warning counts them.
    **options
        `separator`, `decimal`, `encoding`, `sheet`, `header` and `quotes`, as for `read_cases`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rankings.csv")
    ...     _ = path.write_text("query,ranking\\nq1,pc7 > pc2 > pc9\\nq2,pc2 > pc7\\n")
    ...     read_feedback(path)
    Feedback(2 lists, 2 queries, 5 judged cases)
    """
    if skip_unknown_cases and cases is None:
        raise ValueError("skip_unknown_cases needs the cases")
    file = FeedbackFile.read(
        path,
        Reading(**options),
        columns,
        favourite_as_query,
        grid=grid,
        first_rank=first_rank,
        skip_unknown_cases=skip_unknown_cases,
    )
    return file.resolve(cases, queries)


def write_feedback(feedback: Feedback, path: PathLike) -> None:
    """Write feedback as utilities, which can stand for every form, for `read_feedback` to read.

    Parameters
    ----------
    feedback : Feedback
    path : path
        It ends in .csv, .tsv, .xlsx, .json or .parquet.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "feedback.xlsx")
    ...     write_feedback(Feedback.from_rankings({"q1": ["007", "=A1"]}), path)
    ...     read_feedback(path).to_frame()["case"].tolist()
    ['007', '=A1']
    """
    write_table(feedback.to_frame(), path)


@dataclass(frozen=True)
class FeedbackFile:
    """A file's feedback while its labels are still text, so that they can be looked for."""

    cells: Cells
    form: str
    rows: pd.DataFrame
    column_roles: dict[str, str]  # every column, in order; "ignored" or "unused" if it has none
    skip_unknown_cases: bool = False

    @classmethod
    def read(
        cls,
        path: PathLike,
        reading: Reading,
        columns: Mapped | None = None,
        favourite_as_query: bool = False,
        *,
        grid: Grid | None = None,
        first_rank: int | None = None,
        skip_unknown_cases: bool = False,
    ) -> Self:
        """See `read_feedback`."""
        options = FormOptions(favourite_as_query, grid, first_rank)
        columns = dict(columns or {})
        cells, reading = _cells_of(path, reading, columns)
        if reading.header == 0 and not columns and not favourite_as_query:
            columns = {"query": cells.frame.columns[0]}
        roles = Roles(cells, columns)
        form, rows = FormReader(roles, reading, options).read()
        question_unused(roles, rows)
        played = {name: roles.played.get(name, "unused") for name in cells.frame.columns}
        rows = _with_favourites(rows) if favourite_as_query else rows
        return cls(cells, form, rows, played, skip_unknown_cases)

    @classmethod
    def of_pairs(cls, path: PathLike, reading: Reading, columns: Mapped) -> Self:
        """Pairs that are yet to be judged, in their order. Other columns do not matter."""
        cells, reading = _cells_of(path, reading, columns)
        roles = Roles(cells, columns)
        return cls(cells, "pairs", FormReader(roles, reading, FormOptions()).pairs(), roles.played)

    def describe_columns(self) -> str:
        """Which column played which role, as in ``query: qid; case: item; unused: day, note``."""
        names: dict[str, list[str]] = {}
        for name, role in self.column_roles.items():
            names.setdefault(role, []).append(name)
        return "; ".join(
            f"{role}: {', '.join(found if len(found) < 6 else [found[0], '…', found[-1]])}"
            for role, found in names.items()
        )

    def labelled(self, cases: pd.DataFrame | None, queries: pd.DataFrame | None) -> pd.DataFrame:
        """The rows, in the very labels that these tables have."""
        texts = self.rows
        if cases is not None and self.form.startswith("a grid"):
            # `Item 3` is case 3, unless the cases are called as the columns are.
            named = label_positions(texts["case_from"], cases.index.to_series()) >= 0
            texts = texts.assign(case=np.where(named, texts["case_from"], texts["case"]))
        if cases is not None and self.skip_unknown_cases:
            sides = ["case", "query"] if queries is None else ["case"]
            texts = self._about_known_cases(texts, cases, sides)
        advice = "; to leave out rows about cases that have left, set the option " + _SKIP
        advice = "" if self.form == "pairs" else advice
        if queries is None:
            what = "cases, which serve as the queries when none are given"
            asking = self._labels(texts, "query", cases, what, advice)
        else:
            asking = self._labels(texts, "query", queries, "queries", advice="")
        return texts.assign(query=asking, case=self._labels(texts, "case", cases, "cases", advice))

    def resolve(self, cases: pd.DataFrame | None, queries: pd.DataFrame | None) -> Feedback:
        """The feedback about these tables."""
        rows = self.labelled(cases, queries)
        if self.form != "matches" and (twice := rows.duplicated(["list", "case"]).to_numpy()).any():
            row = rows.astype({"query": str, "case": str}).iloc[twice.argmax()]
            problem = f"{row['case']!r} is judged twice in one list for {row['query']!r}"
            if self.form != "preferences":
                problem += "; a column 'list' tells lists apart, or one named as in list=NAME"
            raise self.cells.error(row.name, row["case_from"], problem)
        build = Feedback.from_matches if self.form == "matches" else Feedback.from_utilities
        try:
            feedback = build(rows.reset_index(drop=True))
        except ValueError as error:
            raise ValueError(f"{self.cells.source}: {error}") from None
        feedback.column_roles = dict(self.column_roles)
        return feedback

    def _about_known_cases(
        self, texts: pd.DataFrame, cases: pd.DataFrame, sides: list[str]
    ) -> pd.DataFrame:
        kept = texts
        unknown = []
        for side in sides:
            known = label_positions(kept[side], cases.index.to_series()) >= 0
            unknown.append(kept[side][~known])
            kept = kept[known]
        if len(kept) < len(texts):
            message = f"{self.cells.source}: {skipped_rows(pd.concat(unknown), len(texts))}"
            if kept.empty:
                raise ValueError(f"{message}; nothing is left")
            warnings.warn(message, stacklevel=2)
        return kept

    def _labels(
        self, rows: pd.DataFrame, side: str, table: pd.DataFrame | None, what: str, advice: str
    ) -> Any:
        texts = rows[side]
        if table is None:
            return typed_labels(texts).array
        positions = label_positions(texts, table.index.to_series())
        if (unknown := positions < 0).any():
            row = rows.iloc[unknown.argmax()]
            others = texts[unknown].nunique() - 1
            problem = f"{row[side]!r} is not among the {what}{near_names(row[side], table.index)}"
            problem += f"; nor are {others:,} more of this file's labels" if others else ""
            problem += "" if unknown.all() and side == "query" else advice
            raise self.cells.error(row.name, row[f"{side}_from"], problem)
        return table.index[positions]


def _cells_of(path: PathLike, reading: Reading, columns: Mapped) -> tuple[Cells, Reading]:
    path = Path(path).expanduser()
    mapped = [n for ns in columns.values() for n in ([ns] if isinstance(ns, str) else ns)]
    names = dict.fromkeys([*KNOWN_NAMES, *mapped], "label")
    reading = replace(reading, index=None, kinds=names, missing=(), role="feedback")
    if ending(path) in JSON_ENDINGS:
        document = _as_table(load_json(path, reading.encoding), reading)
        cells = json_cells(str(path), document, reading)
    else:
        cells = read_cells(path, reading)
    if cells.frame.empty:
        raise ValueError(f"{cells.source} has no rows")
    return cells, reading


def _with_favourites(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.sort_values(["list", "utility"], ascending=[True, False], kind="stable")
    best = rows.groupby("list")[["case", "case_from"]].transform("first")
    rows = rows.assign(query=best["case"].array, query_from=best["case_from"].array)
    return rows[rows["list"].duplicated().to_numpy()]


def _as_table(document: Any, reading: Reading) -> Any:
    """JSON that is keyed by query, as records. A table stays as it is."""
    if isinstance(document, dict) and document.keys() in ({"rankings"}, {"feedback"}):
        (document,) = document.values()
    if isinstance(document, dict):
        names = {key.casefold() for key in document} & reading.expected_names
        if len(names) > 1 or {"columns", "data"} <= document.keys():
            return document
        pairs = list(document.items())
    elif isinstance(document, list) and all(isinstance(p, list) and len(p) == 2 for p in document):
        pairs = document
    else:
        return document
    if all(isinstance(cases, dict) for _, cases in pairs):
        return [
            {"query": query, "case": case, "utility": utility}
            for query, utilities in pairs
            for case, utility in utilities.items()
        ]
    if all(isinstance(cases, list) and dict not in map(type, cases) for _, cases in pairs):
        return [{"query": query, "ranking": cases} for query, cases in pairs]
    return document
