"""A file's table before its columns are typed, and the choices that steer the reading."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

MAX_BYTES = 2_000_000_000  # of a file's content, after unpacking
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class Reading:
    """How to read a file; `read_cases` describes the options."""

    index: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Collection[object] = ()
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    role: str = "cases"  # or queries, or feedback: picks a workbook's sheet

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, not {self.separator!r}")
        if self.header is not None and self.header < 0:
            raise ValueError(f"header must be a line number, or 0 for none, not {self.header}")

    @property
    def expected_names(self) -> set[str]:
        """The folded names of the columns that the caller knows of."""
        return {fold(name) for name in [*self.kinds, self.index] if name is not None}


@dataclass(frozen=True)
class Cells:
    """Named columns of trimmed text, or of values that the file itself has typed.

    The frame's index numbers the file's records, and `place` words such a number for a message.
    """

    source: str
    frame: pd.DataFrame
    place: Callable[[int], str] = "row {}".format
    separator: str | None = None  # of a delimited file: a hint at how its numbers are written
    labelled_by: str | None = None  # a column that the file marks as its row labels
    declared_text: frozenset[str] = frozenset()
    dayfirst: bool | None = None  # where the file declares it

    def error(self, row: int, column: Hashable, problem: str) -> ValueError:
        """The error for one cell."""
        return ValueError(f"{self.source}, {self.place(row)}, column {column!r}: {problem}")

    def find(self, name: Hashable) -> str | None:
        """The column of that name, or else the only one that has it in another letter case."""
        if name in self.frame.columns:
            return str(name)
        alike = [column for column in self.frame.columns if fold(column) == fold(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: Hashable) -> str:
        """Like `find`, but refuses a name that no column has."""
        if (column := self.find(name)) is None:
            raise ValueError(
                f"{self.source} has no column {name!r}; it has {listing(self.frame.columns)}"
            )
        return column

    def spelled_as(self, names: Collection[str]) -> Self:
        """The same cells, with the columns that match `names` spelled as those are."""
        found = ((self.find(name), name) for name in names if name not in self.frame.columns)
        spelling = {column: name for column, name in found if column and column not in names}
        return replace(
            self,
            frame=self.frame.rename(columns=spelling),
            labelled_by=spelling.get(self.labelled_by or "", self.labelled_by),
            declared_text=frozenset(spelling.get(name, name) for name in self.declared_text),
        )


def fold(name: object) -> str:
    """A name without its letter case and padding."""
    return " ".join(str(name).split()).casefold()


def listing(names: Collection[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    shown = ", ".join(repr(name) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a table past the limits, before it is laid out in memory."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} has {rows:,} rows of {columns:,} columns; the limit is {MAX_CELLS:,} cells"
        )


def check_bytes(source: str, size: int) -> None:
    """Refuse content past the limit."""
    if size > MAX_BYTES:
        raise ValueError(f"{source} holds more than the limit of {MAX_BYTES:,} bytes")


def is_text(column: pd.Series) -> bool:
    """Whether the column holds text that may still need typing."""
    return isinstance(column.dtype, pd.StringDtype)


def text_column(values: pa.Array | pa.ChunkedArray, index: pd.Index | None = None) -> pd.Series:
    """Arrow text as a pandas column."""
    return pd.Series(pd.array(values, dtype="str"), index=index)


def by_distinct(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each distinct value once. `convert` sees each at the row where it first stands."""
    codes, distinct = pd.factorize(column)
    present = np.flatnonzero(codes >= 0)[::-1]
    first = np.empty(len(distinct), dtype=np.intp)
    first[codes[present]] = present
    converted = convert(pd.Series(distinct, index=column.index[first], name=column.name))
    values = converted.array.take(codes, allow_fill=True)
    return pd.Series(values, index=column.index, name=column.name, dtype=values.dtype)
