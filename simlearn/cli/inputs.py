"""Reading a command's files, and showing what was read. Commands import this when they run."""

import sys
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
import pandas as pd

from simlearn.cases.kinds.vocabulary import Vocabulary
from simlearn.cases.reading import Cells, Reading, read_cells, type_columns
from simlearn.cases.reading.cells import fold, is_text
from simlearn.cases.reading.json_tables import json_cells
from simlearn.cases.reading.labelling import (
    TELLING_ROWS,
    column_beside,
    column_for_feedback,
    looks_like_identifier,
)
from simlearn.cases.schema import kind_of
from simlearn.cases.writing import write_table, writer_for
from simlearn.cli.options import check_output
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.files import FeedbackFile
from simlearn_filters.wording import listing, near_names

if TYPE_CHECKING:
    from simlearn.measure.measure import Measure

Kinds = Mapping[Any, str | None]  # None for an attribute whose kind is still to be found
_MOST_NAMES_SHOWN = 40


class FeedbackSource(NamedTuple):
    """What `feedback_options` gives a command."""

    path: Path
    columns: Mapping[str, list[str]]
    favourite_as_query: bool


class Task(NamedTuple):
    """In the order in which `fit` and `evaluate` take them."""

    cases: pd.DataFrame
    feedback: Feedback
    queries: pd.DataFrame | None


def tell(message: str) -> None:
    """Say something that is not a result."""
    click.echo(message, err=True)


def load_measure(path: Path) -> "Measure":
    """A saved measure, or the measure of a saved classifier or regressor."""
    from simlearn.measure.measure import Measure

    return Measure.load(path)


def load_cases(
    path: Path, reading: Reading, kinds: Kinds | None = None, *, learning: bool = False
) -> pd.DataFrame:
    """The cases. `kinds` are a measure's or, when `learning`, those that are known so far."""
    cells, reading = _case_cells(path, reading, kinds)
    measured = bool(kinds) and not learning
    # In a few rows, an attribute's values may be distinct by chance.
    by_name_only = not measured and len(cells.frame) < TELLING_ROWS
    labels = reading.index or column_beside(cells, reading.kinds, by_name_only, spare=measured)
    return _typed(cells, replace(reading, index=labels), None if learning else kinds)


def load_queries(
    source: Path | Mapping[str, str],
    reading: Reading,
    kinds: Kinds,
    cases: pd.DataFrame | None = None,
    feedback: FeedbackFile | None = None,
) -> pd.DataFrame:
    """Queries from a file, or one from the command line, read as the attributes are typed."""
    others = {} if cases is None else dict.fromkeys(map(str, cases.columns), "ignore")
    reading = replace(_with_kinds(reading, {**others, **kinds}), role="queries", header=None)
    if isinstance(source, Mapping):
        cells = json_cells("--query", [dict(source)], reading)
        cells = replace(cells, place=lambda _: "as typed")
    else:
        cells = read_cells(source, reading)
    case_labels = reading.index or (None if cases is None else cases.index.name)
    labels = cells.find(reading.index) if reading.index else None
    if labels is None and feedback is not None:
        labels = _label_column(cells, feedback, "query")
    elif labels is None:
        attributes = [name for name, kind in reading.kinds.items() if kind != "ignore"]
        labels = cells.find(case_labels) or column_beside(cells, attributes, by_name_only=False)
    cells = cells.spelled_as(reading.kinds)
    known = [*reading.kinds, labels, cells.labelled_by, cells.find(case_labels)]
    if cases is not None and (unknown := [name for name in cells.frame if name not in known]):
        advice = near_names(unknown[0], reading.kinds) or (
            f"; leave it out with --kind '{unknown[0]}=ignore', or call it 'id' if it holds labels"
        )
        raise ValueError(
            f"{cells.source} has the column {unknown[0]!r}, which the cases do not have{advice}"
        )
    queries = _typed(cells, replace(reading, index=labels), kinds)
    if cases is not None:
        _check_units(cells.source, queries, cases)
        _show_unseen(queries, cases, kinds)
    ignored = [
        name for name in queries if reading.kinds.get(name) == "ignore" and name not in others
    ]
    return queries.drop(columns=[*ignored, cells.find(case_labels)], errors="ignore")


def load_feedback_task(
    path: Path,
    source: FeedbackSource,
    queries_path: Path | None,
    reading: Reading,
    kinds: Kinds | None = None,
    *,
    learning: bool = False,
) -> Task:
    """Cases, feedback and queries, labelled by the columns whose labels the feedback uses."""
    options = replace(reading, header=None)
    file = FeedbackFile.read(source.path, options, source.columns, source.favourite_as_query)
    cells, case_reading = _case_cells(path, reading, kinds)
    labels = reading.index or _label_column(cells, file, "case")
    cases = _typed(cells, replace(case_reading, index=labels), None if learning else kinds)
    queries = None
    if queries_path is not None:
        found = kinds_for_queries(cases, case_reading.kinds)
        query_kinds = found if learning or not kinds else kinds
        queries = load_queries(queries_path, reading, query_kinds, cases, file)
    feedback = file.resolve(cases, queries)
    tell(
        f"{file.cells.source}: {file.form}; {counted(len(feedback), 'list')} for "
        f"{counted(len(feedback.queries), 'query')}, {counted(len(file.rows), 'judged case')}"
    )
    return Task(cases, feedback, queries)


def kinds_for_queries(cases: pd.DataFrame, stated: Kinds) -> Kinds:
    """Each column's kind while learning. One without values leaves its kind to the queries."""
    return {
        name: stated.get(name) or (kind_of(column) if column.count() else None)
        for name, column in cases.items()
    }


def check_table_output(out: Path | None, *inputs: Path | None) -> None:
    """`check_output`, for a file that `print_table` will write."""
    check_output(out, *inputs)
    if out is not None:
        writer_for(out)


def print_table(table: pd.DataFrame, out: Path | None = None) -> None:
    """Write a result to `out`, or else print it: aligned on a terminal, as CSV into a pipe."""
    if out is not None:
        write_table(table, out)
        tell(f"Wrote {counted(len(table), 'row')} to {out}")
    elif sys.stdout.isatty() and len(table):
        named = any(table.index.names)
        click.echo(table.to_string(index=named, float_format="{:.4f}".format, na_rep=""))
    else:
        write_table(table, sys.stdout)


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


def _typed(cells: Cells, reading: Reading, attributes: Kinds | None) -> pd.DataFrame:
    """Type the columns, and show them. With `attributes`, the other columns are not used."""
    unused = [] if not attributes else [n for n in cells.frame if not _is_among(n, reading.kinds)]
    table = type_columns(cells, reading, lenient=unused)
    kinds = {**reading.kinds, **dict.fromkeys(unused, "ignore")}
    show_table(cells.source, table, kinds, "query" if reading.role == "queries" else "case")
    if not attributes:
        _show_doubts(table, kinds)
    # A measure that was learned from an array names its attributes by number.
    return table.rename(columns={str(name): name for name in attributes or {}})


def _is_among(name: str, names: Kinds) -> bool:
    return name in names or fold(name) in map(fold, names)


def show_table(source: str, table: pd.DataFrame, known: Kinds, noun: str = "case") -> None:
    """Say how many rows a table has, what labels them, and each column's kind."""
    if isinstance(table.index, pd.RangeIndex) and not table.index.name:
        tell(f"{source}: {counted(len(table), noun)}, numbered from 0")
    else:
        labelled = f", labelled by {table.index.name!r}" if table.index.name else ""
        tell(f"{source}: {counted(len(table), noun)}{labelled}")
    kinds = {name: known.get(name) or kind_of(column) for name, column in table.items()}
    units = table.attrs.get("units", {})
    for kind in dict.fromkeys(kinds.values()):
        names = [f"{n} ({units[n]})" if n in units else str(n) for n in kinds if kinds[n] == kind]
        shown = ", ".join(names[:_MOST_NAMES_SHOWN])
        if len(names) > _MOST_NAMES_SHOWN:
            shown += f" and {len(names) - _MOST_NAMES_SHOWN:,} more"
        label = f"  {'not used' if kind == 'ignore' else kind}: "
        tell(textwrap.fill(shown, 100, initial_indent=label, subsequent_indent="    "))


def _show_doubts(table: pd.DataFrame, known: Kinds) -> None:
    """Point out identifiers, and symbols that may be one: only the user can tell MB from Mb."""
    for name, column in table.items():
        if name not in known and looks_like_identifier(name, column):
            tell(
                f"  {name!r} looks like an identifier, as no two rows share a value; "
                f"--kind '{name}=ignore' leaves it out"
            )
        elif is_text(column) and known.get(name) in (None, "symbol"):
            symbols = column.dropna().drop_duplicates()
            folded = (
                symbols.str.normalize("NFKC").str.lower().str.replace(r"\s|\.$", "", regex=True)
            )
            if (repeated := folded[folded.duplicated()]).size:
                one, other = symbols[folded == repeated.iloc[0]].iloc[:2]
                tell(f"  {name!r} has both {one!r} and {other!r}, which count as different symbols")


def _show_unseen(queries: pd.DataFrame, cases: pd.DataFrame, kinds: Kinds) -> None:
    """Point out symbols that no case has, since they may be slips."""
    for name in (name for name in queries if kinds.get(name) == "symbol" and name in cases):
        vocabulary = Vocabulary.of(cases[name])
        if len(unseen := vocabulary.unseen(queries[name]).unique()):
            hint = near_names(unseen[0], vocabulary.symbols)
            tell(f"  no case has the {name} {listing(unseen)}{hint}")


def _check_units(source: str, queries: pd.DataFrame, cases: pd.DataFrame) -> None:
    for name, unit in cases.attrs.get("units", {}).items():
        given = queries.attrs.get("units", {}).get(name)
        if given not in (None, unit):
            raise ValueError(f"{source} gives {name!r} in {given}, but the cases give it in {unit}")
        bare_percent = unit == "%" and given is None and name in queries.select_dtypes("number")
        if bare_percent and queries[name].abs().max() > max(1, cases[name].abs().max()):
            raise ValueError(f"{source} gives {name!r} without the % sign that the cases have")


def counted(number: int, noun: str) -> str:
    """Such as "1 query" or "2 queries"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"
