"""Columns of sets and vectors."""

import ast
import re
import warnings

import numpy as np
import pandas as pd

from simlearn.tables.reading.cells import Cells
from simlearn.tables.reading.text import as_text, tidy


def parse_list(cell: object) -> list[object] | None:
    """A list, or the one that text spells as JSON, Python or NumPy print it."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else None
    if cell[0] + cell[-1] not in ("[]", "{}"):
        return None
    try:
        return [float(item) if "." in item else int(item) for item in _items(cell[1:-1])]
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            items = ast.literal_eval(f"[{cell[1:-1]}]")
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    return items if isinstance(items, list) else None


def _items(text: str) -> list[str]:
    return [item for item in re.split(r"[\s,;|]+", text) if item]


def are_vectors(lists: list[list[object]]) -> bool:
    """Whether lists are vectors: of one length, and of numbers that are not all whole."""
    types = {type(item) for items in lists for item in items}
    return float in types and types <= {int, float, type(None)} and len(set(map(len, lists))) == 1


def read_sets(cells: Cells, column: pd.Series) -> pd.Series:
    """Lists of symbols. Plain text stays, since the measure knows the separator of its sets."""

    def symbols(row: int, cell: object) -> object:
        if (items := parse_list(cell)) is None:
            return as_text(cell)
        if any(isinstance(item, list | dict) for item in items):
            raise cells.error(row, column.name, "a set holds symbols, not lists or objects")
        return [symbol for item in items if (symbol := tidy(as_text(item) or ""))]

    sets = pd.Series(
        {row: symbols(row, cell) for row, cell in column.dropna().items()}, dtype=object
    )
    return sets.reindex(column.index) if list in map(type, sets) else column


def read_vectors(cells: Cells, column: pd.Series, decimal: str | None) -> pd.Series:
    """Arrays of one length, from lists or from text such as `0.1 0.2` and `[0.1, 0.2]`."""
    vectors = np.full(len(column), None, dtype=object)
    length = None
    for position in np.flatnonzero(column.notna()):
        row = column.index[position]
        cell = column.iloc[position]
        if isinstance(cell, str):
            text = cell.strip("[]()")
            # Between spaces or semicolons, a comma between digits is a decimal mark.
            if decimal == "," or re.search(r"\d,\d+[\s;|]+-?\d", text):
                text = re.sub(r"(?<=\d),(?=\d)", ".", text)
            cell = _items(text)
        try:
            vector = np.array(cell, dtype=float, ndmin=1)
        except (ValueError, TypeError) as error:
            raise cells.error(row, column.name, f"not a vector of numbers ({error})") from error
        if not vector.size:
            continue
        length = length or len(vector)
        if vector.shape != (length,) or not np.isfinite(vector).all():
            raise cells.error(row, column.name, f"expected a vector of {length} finite numbers")
        vectors[position] = vector
    return pd.Series(vectors, column.index)
