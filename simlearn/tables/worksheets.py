"""Tables as the sheets of a workbook, in which text stays text."""

import io
import re
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.utils import get_column_letter

from simlearn.tables.reading.delimited import FORMULA

_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_ROWS_MEASURED = 100  # for the width of a column
_EXACT_IN_SHEETS = 10**15  # a spreadsheet keeps 15 digits


def write_worksheets(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write tables of single values, without their indexes."""
    contents = {title: _sheet_rows(table) for title, table in tables.items()}
    book = openpyxl.Workbook(write_only=True)
    for title, rows in contents.items():
        sheet = book.create_sheet(title)
        # Unless the sheet states its size, a reader parses all of it once more to find that.
        size = f"A1:{get_column_letter(len(rows[0]) or 1)}{len(rows)}"
        sheet.calculate_dimension = lambda size=size: size
        for number, column in enumerate(zip(*rows[:_ROWS_MEASURED], strict=True), 1):
            letters = max((len(value) for value in column if isinstance(value, str)), default=0)
            sheet.column_dimensions[get_column_letter(number)].width = min(max(letters + 2, 11), 40)
        with closing(sheet):
            for row in rows:
                sheet.append([_text_cell(sheet, v) if isinstance(v, str) else v for v in row])
    packed = io.BytesIO()  # after a failed write, openpyxl would leave its archive open
    book.save(packed)
    path.write_bytes(packed.getbuffer())


def _sheet_value(value: Any) -> object:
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


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    if re.match(FORMULA, text):
        cell.quotePrefix = True  # stays text when someone edits the cell
    return cell
