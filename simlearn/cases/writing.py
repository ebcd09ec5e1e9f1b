"""Writing tables that spreadsheets open safely and `read_cases` reads back."""

import csv
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from simlearn.cases.reading.delimited import FORMULA, SEPARATORS
from simlearn.cases.reading.layout import LABEL_COLUMN
from simlearn.storage import PathLike, replacing
from simlearn_filters.wording import listing

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXACT_IN_SHEETS = 10**15  # a spreadsheet keeps 15 digits
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def write_table(table: pd.DataFrame, target: PathLike | TextIO) -> None:
    """Write a table as CSV, TSV, xlsx, JSON or Parquet, whole or not at all.

    Text never becomes a formula: xlsx cells are marked as text, and in CSV an apostrophe goes
    before a leading ``=``, ``+``, ``-`` or ``@``. `read_cases` takes it off again.

    Parameters
    ----------
    table : DataFrame
        Its index is written as the first column if it has a name or is not made of integers.
    target : path or text stream
        A path's ending gives the format. A stream gets CSV.

    Examples
    --------
    >>> import sys
    >>> write_table(pd.DataFrame({"note": ["=1+1"], "change": [-2]}), sys.stdout)
    note,change
    '=1+1,-2
    """
    table = _with_labels(table)
    if not isinstance(target, str | Path) and hasattr(target, "write"):
        _print_delimited(table, target, ",")
        return
    write = writer_for(target)
    with replacing(target) as scratch:
        write(table, scratch)


def write_sheets(tables: Mapping[str, pd.DataFrame], path: PathLike) -> None:
    """Write a workbook with one sheet for each table, as `write_table` writes a single one."""
    with replacing(path) as scratch:
        _write_workbook({title: _with_labels(table) for title, table in tables.items()}, scratch)


def _with_labels(table: pd.DataFrame) -> pd.DataFrame:
    if not any(table.index.names) and table.index.dtype.kind in "iu":
        return table
    names = [name or LABEL_COLUMN for name in table.index.names]
    return table.reset_index(names=names, allow_duplicates=True)


def writer_for(path: Any) -> Callable[[pd.DataFrame, Path], None]:
    """The writer for a path's ending; asking early refuses a wrong ending before any work."""
    if (write := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise ValueError(f"cannot write {path}: its name must end in one of {listing(_WRITERS)}")
    return write


def _listed(value: Any) -> list[Any]:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray) else list(value)


def _flat(value: object) -> object:
    """A set or vector as JSON text, for formats whose cells hold one value."""
    if isinstance(value, _COLLECTIONS):
        return json.dumps(_listed(value), ensure_ascii=False, default=str)
    return value


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value


def _print_delimited(table: pd.DataFrame, stream: Any, separator: str) -> None:
    names = [_guarded(str(name)) for name in table.columns]
    table = table.set_axis(range(table.shape[1]), axis="columns")
    texts = [" ".join(map(str, names))]
    for position in table.columns:
        if table[position].dtype.kind == "O":
            table[position] = table[position].astype(object).map(_flat).map(_guarded)
            texts.append(" ".join(map(str, table[position])))
    # Quotes keep another separator inside a text from being taken for the file's own.
    others = set(SEPARATORS + "\r") - {separator}
    doubtful = any(other in text for text in texts for other in others)
    quoting = csv.QUOTE_NONNUMERIC if doubtful else csv.QUOTE_MINIMAL
    table.to_csv(
        stream, sep=separator, index=False, header=names, quoting=quoting, lineterminator="\n"
    )


def _write_delimited(table: pd.DataFrame, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        _print_delimited(table, stream, separator)


def _sheet_value(value: Any) -> object:
    value = _flat(value)
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp) and value.tzinfo:
        return value.isoformat()
    if isinstance(value, int) and abs(value) >= _EXACT_IN_SHEETS:
        return str(value)
    if isinstance(value, str) and (
        len(value) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value)
    ):
        raise ValueError(
            f"a worksheet cannot hold {value!r:.40}, which is too long or has a control "
            "character; write CSV or Parquet instead"
        )
    return value


def _sheet_rows(table: pd.DataFrame) -> list[list[object]]:
    if len(table) >= _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise ValueError(
            f"{len(table):,} rows of {table.shape[1]:,} columns do not fit a worksheet; "
            "write CSV or Parquet instead"
        )
    rows = [list(map(str, table.columns)), *table.astype(object).itertuples(index=False)]
    return [[_sheet_value(value) for value in row] for row in rows]


def _write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    contents = {title: _sheet_rows(table) for title, table in tables.items()}
    book = openpyxl.Workbook(write_only=True)
    for title, rows in contents.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([_text_cell(sheet, v) if isinstance(v, str) else v for v in row])
    book.save(path)


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    if re.match(FORMULA, text):
        cell.quotePrefix = True  # stays text when someone edits the cell
    return cell


def _write_json(table: pd.DataFrame, path: Path) -> None:
    def plain(value: object) -> object:
        return _listed(value) if isinstance(value, _COLLECTIONS) else str(value)

    records = table.astype(object).where(table.notna(), None).to_dict("records")
    lines = (json.dumps(record, ensure_ascii=False, default=plain) for record in records)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    def one_type(column: pd.Series) -> pd.Series:
        mixed = pd.api.types.infer_dtype(column) == "mixed-integer"  # labels such as 7 and "A7"
        return column.astype("str") if mixed else column

    table.apply(one_type).to_parquet(path, index=False)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": lambda table, path: _write_workbook({"Sheet1": table}, path),
    ".json": _write_json,
    ".parquet": _write_parquet,
}
