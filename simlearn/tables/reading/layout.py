"""Finding the table in a grid: its header, and the rows and columns that are no part of it."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from simlearn.tables.reading.cells import Cells, Reading, fold, is_text
from simlearn.tables.reading.numbers import NUMBER, parse_leniently
from simlearn.tables.reading.text import as_text, tidy

HEAD_ROWS = 200  # the header is sought among these
_HEAD_COLUMNS = 100
LABEL_COLUMN = "label"  # the name for labels that come without one
_DASHES = ("-", "–", "—")
_TOTAL = re.compile(r"(grand )?(totals?|totaal|totale|sum|summe|somme|gesamt)\W*", re.IGNORECASE)

Row = Sequence[object]


def cell_texts(row: Row) -> list[str]:
    """A row's cells as tidy text, empty where they are blank."""
    return [tidy(as_text(cell) or "") for cell in row]


def find_header(head: Sequence[Row], reading: Reading) -> int:
    """The position of the header among the first rows, below any titles and export details."""
    rows = [cell_texts(row[:_HEAD_COLUMNS]) for row in head]
    filled = [sum(map(bool, row)) for row in rows]
    counts = sorted(filter(None, filled), reverse=True) or [0]
    # Not the very fullest row, which may be a broken one.
    typical = counts[min(len(counts) - 1, max(1, len(counts) // 10))]

    def above_fuller_block(position: int) -> bool:
        rest = filled[position:]
        if 0 not in rest:
            return False
        following = next(filter(None, rest[rest.index(0) :]), 0)
        return max(rest[: rest.index(0)]) < following and rest.index(0) <= 10

    expected = reading.expected_names
    known = [len(expected.intersection(map(fold, row))) for row in rows]
    if max(known, default=0) > (typical > 1):  # one name could be a title
        return known.index(max(known))
    for position, (row, count) in enumerate(zip(rows, filled, strict=True)):
        if not count:
            continue
        lacks_only_first = count == typical - 1 and not row[0] and all(row[1:typical])
        if count >= typical or lacks_only_first:
            return position
        if not (2 * count <= typical or row[0].startswith("#") or above_fuller_block(position)):
            return position
    return 0


def _looks_like_data(names: Sequence[str]) -> str | None:
    """A number among the names, unless they count up evenly as years and positions do."""
    numbers = [name for name in names if re.fullmatch(NUMBER, name)]
    values = parse_leniently(pd.Series(numbers, dtype="str"))
    steps = {round(b - a, 9) for a, b in pairwise(values)}
    counts_up = steps == {1} or (len(numbers) > 2 and len(steps) == 1 and min(steps) > 0)
    return numbers[0] if numbers and not counts_up else None


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names in which a repeat of `W` becomes `W.1`, then `W.2`."""
    names = list(names)
    taken = set(names)
    seen = set()
    result = []
    for name in names:
        unique = name
        repeat = 0
        while unique in seen or (repeat and unique in taken):
            repeat += 1
            unique = f"{name}.{repeat}"
        seen.add(unique)
        result.append(unique)
    return result


def lay_out(
    source: str,
    header: Row | None,
    body: pd.DataFrame,
    place: Callable[[int], str],
    reading: Reading,
    separator: str | None = None,
) -> Cells:
    """Name the body's columns and drop what is not a case. The header is the record before it."""
    header_row = body.index.start - 1
    names = cell_texts(header or [])
    if reading.header is None and (number := _looks_like_data(names)):
        raise ValueError(
            f"{source}, {place(header_row)}: the column names should be here, but {number!r} looks "
            "like data; set the option header to the line of the names, or to 0 if there are none"
        )
    names += [""] * (body.shape[1] - len(names))
    body = body.reindex(columns=range(len(names)))
    used = [i for i, name in enumerate(names) if name or body[i].count()]
    if not used:
        raise ValueError(f"{source} is empty")
    labelled = False
    for i in (i for i in used if not names[i]):
        if header is None or (reading.role == "feedback" and not any(names[i:])):
            names[i] = f"column {i + 1}"
        elif i == used[0]:  # as pandas and R write row labels
            names[i] = LABEL_COLUMN
            labelled = True
        else:
            row = body[i].first_valid_index()
            raise ValueError(
                f"{source}, {place(row)}: {as_text(body.at[row, i])!r} is in column {i + 1}, which "
                f"has no name in {place(header_row)}; name the column, put quotes around a value "
                "that holds the separator, or set the option header to the line of the names"
            )
    names = [names[i] for i in used]
    frame = body[used].set_axis(distinct_names(names), axis="columns")
    if all(column.hasnans for _, column in frame.items()):
        frame = frame.dropna(how="all")
    for what, find in _NOT_CASES.items():
        if len(frame) > 1 and len(names) > 1 and len(found := find(frame, names)):
            warnings.warn(f"{source}, {place(found[0])}: left out {what}", stacklevel=2)
            frame = frame.drop(found)
    return Cells(source, frame, place, separator, frame.columns[0] if labelled else None)


def _repeated_headers(frame: pd.DataFrame, names: Sequence[str]) -> pd.Index:
    rows = frame.index
    for position, name in list(enumerate(names))[::-1]:
        if name != LABEL_COLUMN and len(rows):
            rows = rows.intersection(frame.index[frame.iloc[:, position] == name])
    return rows


def _rules(frame: pd.DataFrame, names: Sequence[str]) -> pd.Index:
    """Rows of nothing but dashes and empty cells, unless the table is one of signs: + and -."""
    rows = frame.index
    for _, column in frame.items():
        cells = column if len(rows) == len(frame) else column[rows]
        rows = rows[cells.isna() | _are_dashes(cells)]
        if rows.empty:
            return rows
    others = (column.drop(rows).astype("str") for _, column in frame.items())
    return rows[:0] if all(cells.str.fullmatch("[-+]+").any() for cells in others) else rows


def _are_dashes(cells: pd.Series) -> pd.Series | bool:
    if not is_text(cells) or not cells.str.endswith(_DASHES).any():  # far quicker than a pattern
        return False
    return cells.str.strip("".join(_DASHES)) == ""


def _footnotes(frame: pd.DataFrame, names: Sequence[str]) -> pd.Index:
    """The last rows, if a blank row sets them off and they hold only words in the first column."""
    tail = frame.tail(HEAD_ROWS)
    gaps = np.flatnonzero(np.diff(tail.index) > 1)
    if len(gaps) and is_text(tail.iloc[:, 0]):
        notes = tail.iloc[gaps[-1] + 1 :]
        if notes.iloc[:, 1:].isna().all(axis=None) and notes.iloc[:, 0].str.contains(" ").all():
            return notes.index
    return frame.index[:0]


def _totals(frame: pd.DataFrame, names: Sequence[str]) -> pd.Index:
    """The last row, if it is called a total and is one."""
    last = cell_texts(frame.iloc[-1])
    if _TOTAL.fullmatch(next(filter(None, last), "")):
        for name in frame.columns[[bool(re.search(r"\d", cell)) for cell in last]]:
            values = parse_leniently(frame[name].astype("str"))
            if np.isclose(values.iloc[:-1].sum(), values.iloc[-1], rtol=1e-3):
                return frame.index[-1:]
    return frame.index[:0]


_NOT_CASES = {
    "a repeat of the column names": _repeated_headers,
    "a row of dashes": _rules,
    "the notes below the table": _footnotes,
    "a row of totals": _totals,
}
