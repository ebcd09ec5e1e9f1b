"""Excel workbooks."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import to_excel

from simlearn.base.wording import listing
from simlearn.tables.reading.cells import Cells, Reading, check_size, fold
from simlearn.tables.reading.layout import HEAD_ROWS, cell_texts, find_header, lay_out
from simlearn.tables.reading.numbers import MISSING_MARKERS
from simlearn.tables.reading.text import column_of, read_bytes

_NOTES = re.compile(r"notes?|read ?me|info|about|legend|instructions|cover")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_DAMAGED = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError, OSError)


def read_workbook(path: Path, reading: Reading) -> Cells:
    """The cells of a workbook's sheet."""
    with _opened(path) as (book, content):
        sheet = _choose_sheet(path, book, reading)
        source = f"{path}, sheet {sheet.title!r}"
        rows = _read_rows(source, sheet, content)
        with sheet._get_source() as xml:  # openpyxl's streaming reader passes over merges
            merged = [found.decode() for found in _MERGED.findall(xml.read())]

    start = find_header(rows[:HEAD_ROWS], reading) + 1 if reading.header is None else reading.header
    _fill_merged(rows, merged, start)
    columns = (
        _column(source, values, start, reading.decimal) for values in zip_longest(*rows[start:])
    )
    body = pd.DataFrame(dict(enumerate(columns)))
    body.index = pd.RangeIndex(start, start + len(body))
    header = rows[start - 1] if 0 < start <= len(rows) else None
    return lay_out(source, header, body, lambda row: f"row {row + 1}", reading)


def read_sheets(path: Path) -> dict[str, list[list[object]]]:
    """The rows of every sheet, by its title."""
    with _opened(path) as (book, content):
        return {
            sheet.title: _read_rows(f"{path}, sheet {sheet.title!r}", sheet, content)
            for sheet in book.worksheets
        }


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, io.BytesIO]]:
    content = io.BytesIO(read_bytes(path))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            check_size(
                str(path), n_bytes=sum(f.file_size for f in zipfile.ZipFile(content).infolist())
            )
            book = openpyxl.load_workbook(content, read_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # the stated size is often wrong, and at times enormous
            yield book, content
    except _DAMAGED as error:
        raise ValueError(
            f"{path} is not an Excel workbook, or is damaged or locked with a password ({error})"
        ) from error


def _fill_merged(rows: list[list[object]], merged: list[str], start: int) -> None:
    """Repeat a merged cell's value in each of its rows, but no name in the rows below the names."""
    for cells in merged:
        left, top, _, bottom = range_boundaries(cells)
        if top > len(rows) or left > len(rows[top - 1]):
            continue
        end = min(bottom, start) if top <= start else bottom
        # A row with nothing of its own only makes the one above it taller.
        for row in filter(None, rows[top:end]):
            row += [None] * (left - len(row))
            row[left - 1] = rows[top - 1][left - 1]


def _column(source: str, values: Sequence[object], start: int, decimal: str | None) -> pd.Series:
    """One column, of durations if any cell is one."""
    if datetime.timedelta not in set(map(type, values)):
        return column_of(values, decimal)
    durations: list[datetime.timedelta | None] = []
    for row, (value, text) in enumerate(zip(values, cell_texts(values), strict=True), start + 1):
        if isinstance(value, datetime.timedelta | datetime.time):
            durations.append(_duration(value))
        elif not text or text.lower() in MISSING_MARKERS:
            durations.append(None)
        else:
            raise ValueError(
                f"{source}, row {row}: {text!r:.60} stands among durations, but is none"
            )
    return pd.Series(durations, dtype="timedelta64[us]")


def _duration(value: datetime.timedelta | datetime.time | datetime.datetime) -> datetime.timedelta:
    return datetime.timedelta(milliseconds=round(to_excel(value) * 86_400_000))


def _choose_sheet(path: Path, book: Any, reading: Reading) -> Any:
    """The sheet asked for, or the one named after the file's role, or the only table."""
    sheets = {fold(sheet.title): sheet for sheet in book.worksheets}
    if reading.sheet is not None and reading.role == "cases":
        if fold(reading.sheet) not in sheets:
            raise ValueError(
                f"{path} has no sheet {reading.sheet!r}; it has {listing(book.sheetnames)}"
            )
        return sheets[fold(reading.sheet)]
    for name in filter(None, (reading.role, reading.sheet)):
        if fold(name) in sheets:
            return sheets[fold(name)]
    if len(sheets) == 1:
        return book.worksheets[0]

    def looks_like_a_table(sheet: Any) -> tuple[bool, ...]:
        head = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
        filled = [sum(map(bool, cell_texts(row))) for row in head]
        return (
            any(filled),
            sheet.sheet_state == "visible",
            not _NOTES.fullmatch(fold(sheet.title)),
            sum(count > 1 for count in filled) > 1,
        )

    ratings = {sheet.title: looks_like_a_table(sheet) for sheet in sheets.values()}
    best = [title for title in ratings if ratings[title] == max(ratings.values())]
    if len(best) > 1 and ratings[best[0]][0]:
        raise ValueError(
            f"{path} has tables on the sheets {listing(best)}; choose one with the option sheet, "
            f"or call it {reading.role!r}"
        )
    return book[best[0]]


def _read_rows(source: str, sheet: Any, content: io.BytesIO) -> list[list[object]]:
    rows: list[list[object]] = []
    formulas = []
    width = 0
    for cells in sheet.iter_rows():
        row = [_shown(cell) for cell in cells]
        while row and row[-1] is None:
            row.pop()
        formulas += [(len(rows), i) for i, cell in enumerate(cells) if cell.data_type == "f"]
        rows.append(row)
        width = max(width, len(row))
        check_size(source, len(rows) if row else 0, width)
    if formulas:
        results = openpyxl.load_workbook(content, read_only=True, data_only=True)[sheet.title]
        results.reset_dimensions()
        saved = list(results.iter_rows(max_row=formulas[-1][0] + 1))
        for row_number, column in formulas:
            cell = saved[row_number][column]
            if cell.value is None and cell.data_type == "n":
                raise ValueError(
                    f"{source}, cell {cell.coordinate}: the formula's result was never saved; "
                    "open the workbook in a spreadsheet program and save it"
                )
            rows[row_number][column] = _shown(cell)
    return rows


def _shown(cell: Any) -> object:
    """The cell's value, with the leading zeros that its format gives to a label such as 007."""
    value = cell.value
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.time | datetime.datetime) and _is_elapsed(value, cell):
        return _duration(value)
    return value


def _is_elapsed(value: datetime.time | datetime.datetime, cell: Any) -> bool:
    """Whether a time is shown as `[h]:mm` or `mm:ss`, or has run past 24 hours under `h:mm`."""
    shown = re.sub(r'"[^"]*"|\[\$.*?\]', "", cell.number_format.lower())
    if "d" in shown or "y" in shown or not re.search("[hs]", shown):
        return False
    past_a_day = isinstance(value, datetime.datetime) and value.year == 1900
    return past_a_day or bool(re.search(r"\[[hms]+\]", shown)) or "h" not in shown
