"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from simlearn.tables.reading.cells import Cells, Reading, check_size, fold
from simlearn.tables.reading.layout import HEAD_ROWS, cell_texts, find_header, lay_out
from simlearn.tables.reading.numbers import NUMBER
from simlearn.tables.reading.quotes import QUOTES_ADVICE, quotes_enclose
from simlearn.tables.reading.text import read_text_and_utf8, tidy_column

SEPARATORS = "\t;,|"  # the earlier wins a tie: a comma is the likeliest to be part of a value
# Text that a spreadsheet would run. Written cells get an apostrophe before it, which reading drops.
FORMULA = r"['\s]*[=+\-@]"
_ONE_COLUMN = "\x1f"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_END = "\x1eend"


@dataclass(frozen=True)
class _Delimited:
    """A file's text, with the way in which it is cut into cells."""

    source: str
    text: str
    separator: str
    quotes: bool

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the line on which it starts."""

        def lines() -> Iterator[str]:
            yield from (line[0] for line in _LINE.finditer(self.text))
            yield _END  # is swallowed by a quote that never closes

        reader = csv.reader(
            lines(),
            delimiter=self.separator,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
        )
        line = 1
        try:
            for row in reader:
                if row == [_END]:
                    return
                if row and row[-1].endswith(_END):
                    problem = f"a quote opens here and never closes; {QUOTES_ADVICE}"
                    raise ValueError(f"{self.source}, line {line}: {problem}")
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            problem = f"{error}; is a quote left open?"
            raise ValueError(f"{self.source}, line {line}: {problem}") from error


def read_delimited(path: Path, reading: Reading) -> Cells:
    """The cells of a delimited text file."""
    source = str(path)
    text, content = read_text_and_utf8(path, reading.encoding)
    hint = re.match(r'"?sep=(.)"?[^\w\r\n]*[\r\n]', text, re.IGNORECASE)
    separator = reading.separator or (hint[1] if hint else _find_separator(source, text, reading))
    quotes = quotes_enclose(source, text, separator) if reading.quotes is None else reading.quotes
    file = _Delimited(source, text, separator, quotes)

    def place(row: int) -> str:
        # Found again on demand, since a record may span lines.
        return f"line {next(islice(file.records(), row, None))[0]}"

    head = list(islice(file.records(), HEAD_ROWS + (reading.header or 0)))
    if not head:
        raise ValueError(f"{source} is empty")
    if reading.header is None:
        skipped = 1 if hint else 0
        start = skipped + find_header([row for _, row in head[skipped:]], reading) + 1
    else:
        start = sum(line <= reading.header for line, _ in head)
    header = head[start - 1][1] if start and start <= len(head) else None
    check_size(source, 0, max(len(row) for _, row in head))

    named = max((i + 1 for i, name in enumerate(cell_texts(header or [])) if name), default=0)
    columns = _read_regular(file, content, head[start:], named)
    if not columns:
        fewest = 0 if reading.role == "feedback" else named  # rankings differ in length
        columns = _read_irregular(file, start, fewest)
    body = pd.DataFrame(dict(enumerate(map(tidy_column, columns))))
    body.index = pd.RangeIndex(start, start + len(body))
    if "'" in text:
        body = body.apply(_without_formula_guard)
        header = header and list(_without_formula_guard(pd.Series(header, dtype="str")))
    return lay_out(source, header, body, place, reading, separator)


def _without_formula_guard(column: pd.Series) -> pd.Series:
    if not column.str.startswith("'").any():
        return column
    return column.str.replace(f"^'({FORMULA})", r"\1", regex=True)


def _find_separator(source: str, text: str, reading: Reading) -> str:
    """The separator that splits the most rows, and splits them most evenly."""
    scores = {}
    for separator in SEPARATORS:
        file = _Delimited(source, text, separator, quotes=reading.quotes is not False)
        rows = []
        try:
            for _, row in islice(file.records(), HEAD_ROWS):
                if any(cell.strip() for cell in row):
                    rows.append(row)
        except ValueError:
            pass  # A wrong separator can leave a quote open; the rows before it still count.
        if not rows and separator == "\t":  # a stray quote in the very first line
            rows = [line[0].split(separator) for line in islice(_LINE.finditer(text), HEAD_ROWS)]
        split = [row for row in rows if len(row) > 1]
        if split and not _is_one_column(rows, separator, reading):
            stray_quotes = sum('"' in cell for row in rows for cell in row)
            even = max(Counter(map(len, split)).values())
            scores[separator] = (len(split) / len(rows), even, -stray_quotes)
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _is_one_column(rows: list[list[str]], separator: str, reading: Reading) -> bool:
    """Whether an unsplit first row is the only column's name, and not a title."""
    if len(rows[0]) > 1:
        return False
    table = rows[next(i for i, row in enumerate(rows) if len(row) > 1) :]
    return (
        fold(rows[0][0]) in reading.expected_names
        or len(table) == 1
        or sum(len(row) == len(table[0]) for row in table) < 0.6 * len(table)
        or all(re.fullmatch(NUMBER, separator.join(row)) for row in table)
    ) and not {fold(cell) for cell in table[0]} & reading.expected_names


def _read_regular(
    file: _Delimited, content: bytes, head: list[tuple[int, list[str]]], named: int
) -> list[pa.ChunkedArray] | None:
    """The columns from Arrow's fast parser, if the rows are alike enough for it."""
    text = file.text
    separator = file.separator
    width = max((len(row) for _, row in head), default=0)
    odd_quotes = file.quotes and '"' in text and (text.count('"') % 2 or f'{separator} "' in text)
    if width < max(named, 1) or odd_quotes or separator == " " or not separator.isascii():
        return None
    n_lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    check_size(file.source, n_lines, width)
    start = next(islice(_LINE.finditer(text), head[0][0] - 1, None)).start()
    names = [str(position) for position in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(content).slice(len(text[:start].encode())),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if file.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
                column_types=dict.fromkeys(names, pa.large_string()),
            ),
        ).columns
    except pa.ArrowInvalid:
        return None


def _read_irregular(file: _Delimited, start: int, named: int) -> list[pa.Array]:
    """The columns, from rows of any length. A row with too few cells may have lost any of them."""
    rows = []
    short = None
    after_blank = False
    for line, row in islice(file.records(), start, None):
        rows.append(row)
        if len(row) >= named and not short:
            after_blank = False
        elif not any(cell.strip() for cell in row):
            after_blank = True
        elif short or not (after_blank and len(row) == 1):
            line, count = short or (line, len(row))
            if len(row) > 1 or not short:
                cells = "1 cell" if count == 1 else f"{count} cells"
                raise ValueError(
                    f"{file.source}, line {line}: there are {named} column names, but this line "
                    f"has {cells}; an empty cell still needs its separator"
                )
        else:
            short = (line, 1)  # a note below the table, unless more of the table follows
    check_size(file.source, len(rows), max(map(len, rows), default=0))
    return [pa.array(column, pa.large_string()) for column in zip_longest(*rows)]
