"""A file's table before its columns are typed, and the choices that steer the reading."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from simlearn.base.wording import listing

LIMITS = {"bytes": 2_000_000_000, "columns": 10_000, "cells": 500_000_000}  # bytes when unpacked
SAMPLE = 1000  # cells that decide what a column holds


@dataclass(frozen=True)
class Reading:
    """How to read a file; `read_cases` describes the options."""

    index: str | None = None
    kinds: Mapping[str, str | None] = field(default_factory=dict)  # None: known by name only
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Collection[object] = ()
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    role: str = "cases"  # or queries, or feedback: picks a workbook's sheet
    quotes: bool | None = None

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
        return alike[0] if len(alike) == 1 and name is not None else None

    def require(self, name: Hashable) -> str:
        """Like `find`, but refuses a name that no column has."""
        if (column := self.find(name)) is None:
            raise ValueError(
                f"{self.source} has no column {name!r}; it has {listing(self.frame, 20)}"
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


def check_size(source: str, rows: int = 0, columns: int = 0, n_bytes: int = 0) -> None:
    """Refuse a file past the limits, before its table is laid out in memory."""
    sizes = {"columns": columns, "cells": rows * columns, "bytes": n_bytes}
    for what, size in sizes.items():
        if size > LIMITS[what]:
            raise ValueError(f"{source} has more than the limit of {LIMITS[what]:,} {what}")


def is_text(column: pd.Series) -> bool:
    """Whether the column holds text that may still need typing."""
    return isinstance(column.dtype, pd.StringDtype)


def text_column(values: pa.Array | pa.ChunkedArray, index: pd.Index | None = None) -> pd.Series:
    """Arrow text as a pandas column."""
    return pd.Series(pd.array(values, dtype="str"), index=index)


def cast_or_fail_early(values: pa.Array | pa.ChunkedArray, type_: pa.DataType) -> pa.Array:
    """Arrow words an error for every cell that it cannot cast, so the first cells go first."""
    for size in (size for size in (8, SAMPLE) if size < len(values)):
        values[:size].cast(type_)
    return values.cast(type_)


def by_distinct(column: pd.Series, convert: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Convert each distinct value once. `convert` sees each at the row where it first stands."""
    codes, distinct = pd.factorize(column)
    present = np.flatnonzero(codes >= 0)[::-1]
    first = np.empty(len(distinct), dtype=np.intp)
    first[codes[present]] = present
    converted = convert(pd.Series(distinct, index=column.index[first], name=column.name))
    values = converted.array.take(codes, allow_fill=True)
    return pd.Series(values, index=column.index, name=column.name, dtype=values.dtype)
