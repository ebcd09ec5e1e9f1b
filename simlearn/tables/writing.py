"""Writing tables that spreadsheets open safely and `read_cases` reads back."""

import csv
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from simlearn.base.storage import PathLike, replacing
from simlearn.base.wording import listing
from simlearn.tables.reading.cells import by_distinct, is_text
from simlearn.tables.reading.delimited import FORMULA, SEPARATORS
from simlearn.tables.reading.layout import LABEL_COLUMN, distinct_names

_FORMULA = re.compile(FORMULA)
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def write_table(table: pd.DataFrame | pd.Series, target: PathLike | TextIO) -> None:
    """Write a table as CSV, TSV, xlsx, JSON or Parquet, whole or not at all.

    Text never becomes a formula: xlsx cells are marked as text, and in CSV an apostrophe goes
    before a leading ``=``, ``+``, ``-`` or ``@``. `read_cases` takes it off again.

    Parameters
    ----------
    table : DataFrame or Series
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
    table = _with_labels(pd.DataFrame(table))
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
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _guarded_column(column: pd.Series) -> pd.Series:
    if is_text(column):
        return by_distinct(column, lambda texts: texts.map(_guarded))
    cells = [_guarded(_flat(value)) for value in column]
    return pd.Series(cells, column.index, dtype=object)  # 7 beside a gap stays 7


def _print_delimited(table: pd.DataFrame, stream: Any, separator: str) -> None:
    names = [_guarded(str(name)) for name in table.columns]
    table = table.set_axis(range(table.shape[1]), axis="columns")
    texts = [pd.Series(names)]
    for position in table.columns:
        if table[position].dtype.kind == "O":
            table[position] = _guarded_column(table[position])
            texts.append(table[position])
    # Quotes keep another separator inside a text from being taken for the file's own, and
    # its further lines for rows.
    others = f"[{SEPARATORS.replace(separator, '')}\r\n]"
    doubtful = any(column.astype("str").str.contains(others).any() for column in texts)
    quoting = csv.QUOTE_NONNUMERIC if doubtful else csv.QUOTE_MINIMAL
    table.to_csv(
        stream, sep=separator, index=False, header=names, quoting=quoting, lineterminator="\n"
    )


def _write_delimited(table: pd.DataFrame, path: Path, separator: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        _print_delimited(table, stream, separator)


def _write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    from simlearn.tables.worksheets import write_worksheets  # openpyxl is slow to import

    def flat(column: pd.Series) -> pd.Series:
        return pd.Series(map(_flat, column), column.index, dtype=object)

    write_worksheets({title: table.apply(flat) for title, table in tables.items()}, path)


def _write_json(table: pd.DataFrame, path: Path) -> None:
    def plain(value: object) -> object:
        if isinstance(value, _COLLECTIONS):
            return _listed(value)
        return value.item() if isinstance(value, np.number | np.bool_) else str(value)

    names = distinct_names(map(str, table.columns))
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    encode = json.JSONEncoder(ensure_ascii=False, default=plain).encode
    lines = (encode(dict(zip(names, row, strict=True))) for row in rows)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    names = distinct_names(map(str, table.columns))
    table.set_axis(names, axis="columns").apply(_of_one_type).to_parquet(path, index=False)


def _of_one_type(column: pd.Series) -> pd.Series:
    """Parquet needs text for mixed values, such as the labels 7 and "A7"."""
    if column.dtype == object:
        try:
            pa.array(column)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            return column.map(_flat).astype("str")
    return column


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": lambda table, path: _write_workbook({"Sheet1": table}, path),
    ".json": _write_json,
    ".parquet": _write_parquet,
}
