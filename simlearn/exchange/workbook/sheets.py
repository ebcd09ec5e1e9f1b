"""The cells of an edited workbook. Each knows where it stands, so that a fault can be named."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from openpyxl.utils import get_column_letter

from simlearn.base.errors import blaming
from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.tables.reading.cells import fold
from simlearn.tables.reading.workbook import read_sheets

# "1,500" is left out: it is a thousand times as much in one country as in another.
_TYPED_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|0,\d+|\d+,(\d\d?|\d{4,}))")


class Cell(NamedTuple):
    sheet: str
    row: int
    column: int
    value: Any

    def __str__(self) -> str:
        return f"{self.sheet}, cell {get_column_letter(self.column + 1)}{self.row + 1}"

    @property
    def text(self) -> str:
        return "" if self.value is None else symbol_text(self.value)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    def number(self) -> float:
        """Also one that was typed as text, with a decimal comma or in per cent."""
        if type(self.value) in (int, float):
            return float(self.value)
        typed = self.text.replace("−", "-").strip()
        digits = typed.removesuffix("%").strip()
        if not _TYPED_NUMBER.fullmatch(digits):
            raise self.fault(f"{typed!r:.60} is not a number" if typed else "it needs a number")
        return float(digits.replace(",", ".")) / (1 if digits == typed else 100)

    def fault(self, why: object) -> ValueError:
        return ValueError(f"{self}: {why}")

    def blamed(self) -> AbstractContextManager[None]:
        """Name this cell in an error."""
        return blaming(self)

    def check_is_one(self) -> None:
        if self.number() != 1:
            raise self.fault("equal values always score 1")

    def check_unchanged(self, old: object, what: str) -> None:
        if self.text.strip() != (old.strip() if isinstance(old, str) else ""):
            raise self.fault(f"the {what} cannot be changed in a workbook")


Record = dict[str, Cell]  # a row's cells by their headings
_Line = TypeVar("_Line", bound=Record | Cell)  # a row, or a label of a matrix


class Sheet:
    def __init__(self, name: str, rows: list[list[object]]) -> None:
        self.name = name
        self._rows = rows

    def cell(self, row: int, column: int) -> Cell:
        values = self._rows[row]
        return Cell(self.name, row, column, values[column] if column < len(values) else None)

    def records(self, names: Sequence[str], optional: Sequence[str] = ()) -> list[Record]:
        """The rows under these column names. Empty rows and other columns are passed over."""
        top, columns = self._header(names)
        wanted = {
            name: columns[fold(name)] for name in [*names, *optional] if fold(name) in columns
        }
        rows = (
            {name: self.cell(row, column) for name, column in wanted.items()}
            for row in range(top + 1, len(self._rows))
        )
        return [row for row in rows if not all(row[name].is_blank for name in names)]

    def matrix(self, corner: str) -> tuple[list[Cell], list[Cell]]:
        """The labels below the cell that says `corner`, and those to its right."""
        top, columns = self._header([corner])
        left = columns[fold(corner)]
        down = (self.cell(row, left) for row in range(top + 1, len(self._rows)))
        across = (self.cell(top, column) for column in range(left + 1, len(self._rows[top])))
        return [c for c in down if not c.is_blank], [c for c in across if not c.is_blank]

    def each_once(
        self,
        keyed: Iterable[tuple[Any, _Line]],
        needed: Iterable[Any],
        called: Mapping[Any, str] | None = None,
    ) -> list[tuple[Any, _Line]]:
        """Lines by their keys: one for each that is `needed`, and then any others."""
        found: dict[Any, _Line] = {}
        for key, line in keyed:
            if key in found:
                first = line if isinstance(line, Cell) else next(iter(line.values()))
                raise first.fault("this stands twice on the sheet")
            found[key] = line
        ordered = []
        for key in needed:
            if key not in found:
                raise ValueError(f"{self.name} has lost {called[key] if called else key!r}")
            ordered.append((key, found.pop(key)))
        return [*ordered, *found.items()]

    def _header(self, names: Sequence[str]) -> tuple[int, dict[str, int]]:
        for row, values in enumerate(self._rows):
            columns = {fold(str(value)): n for n, value in reversed(list(enumerate(values)))}
            if all(fold(name) in columns for name in names):
                return row, columns
        raise ValueError(f"{self.name} has no row with the headings {listing(names)}")


class Book:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._rows = {title.casefold(): rows for title, rows in read_sheets(Path(path)).items()}

    def __contains__(self, title: str) -> bool:
        return title.casefold() in self._rows

    def __getitem__(self, title: str) -> Sheet:
        if title not in self:
            raise ValueError(f"{self.path} has lost its sheet {title!r}")
        return Sheet(f"{self.path}, sheet {title!r}", self._rows[title.casefold()])
