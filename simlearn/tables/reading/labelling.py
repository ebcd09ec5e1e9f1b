"""Choosing the column of labels, when the user has not named one."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from simlearn.tables.reading.cells import Cells, fold, is_text
from simlearn.tables.reading.labels import is_identifier_name, label_positions, label_texts
from simlearn.tables.reading.numbers import head_has

TELLING_ROWS = 10  # with fewer, distinct values say little


class _Fit(NamedTuple):
    """How well a column serves as the labels, with what counts most first."""

    named_and_used: bool
    share: float  # of the labels in use that it holds
    distinct: bool
    named: bool


def _is_distinct(column: pd.Series) -> bool:
    return column.dtype != object and not column.hasnans and column.is_unique


def looks_like_identifier(name: object, column: pd.Series) -> bool:
    """Whether a typed column tells rows apart instead of describing them."""
    if not _is_distinct(column):
        return False
    if is_identifier_name(name):
        return True
    counts_rows = column.dtype.kind in "iu" and (column.diff().dropna() == 1).all()
    return len(column) >= TELLING_ROWS and (is_text(column) or counts_rows)


def column_for_feedback(cells: Cells, used: pd.Series, used_as: Collection[str]) -> str | None:
    """The column that holds most of the labels `used`; None if they are row numbers."""
    used = used.drop_duplicates()
    used_as = {fold(name) for name in used_as}
    if used_as & {"query_row", "case_row"}:
        return None
    fits = {}
    for name, column in cells.frame.items():
        named = name == cells.labelled_by or fold(name) in used_as or is_identifier_name(name)
        distinct = _is_distinct(column)
        # A column that is named like labels is chosen even with a repeat, which is then reported.
        if distinct or (named and column.dtype != object and column.nunique() > len(column) / 2):
            share = (label_positions(used, label_texts(column).dropna()) >= 0).mean()
            fits[name] = _Fit(named and share > 0.5, share, distinct, named)
    best = max(fits, key=fits.__getitem__, default=None)
    if best is not None and fits[best].share > 0.5:
        return best
    rows = pd.Series(range(len(cells.frame)))
    if (label_positions(used, rows) >= 0).all() and (used == "0").any():
        return None
    if best is not None and (fits[best].share or fits[best].named):
        return best  # so that the unknown label is reported with its line
    raise ValueError(
        f"{cells.source} has no column of distinct labels with those that the feedback uses, such "
        f"as {used.iloc[0]!r}; add one, or name it with the option index"
    )


def column_beside(
    cells: Cells, attributes: Collection[str], *, by_name_only: bool, spare: bool = False
) -> str | None:
    """The likeliest labels among the columns that are not `attributes`.

    With `spare`, those columns have no other use, so any distinct text will do.
    """
    if cells.labelled_by is not None:
        return cells.labelled_by
    taken = {fold(name) for name in attributes}
    free = [name for name in cells.frame.columns if fold(name) not in taken]
    likely = list(filter(is_identifier_name, free))
    if not by_name_only:
        likely += [name for name in free if _holds_codes(cells.frame[name])]
        likely += [name for name in free if fold(name) in ("name", "title", "customer")]
    if spare:
        likely += [name for name in free[:1] if name == cells.frame.columns[0]]
        likely += [name for name in free if _holds_words(cells.frame[name])]
    return next((name for name in likely if _could_label(cells.frame[name])), None)


def _could_label(column: pd.Series) -> bool:
    """Whether the values are distinct, and are not fractions as measurements are."""
    return _is_distinct(column) and not head_has(label_texts(column), r"^-?\d*[.,]\d*[1-9]\d*$")


def _holds_codes(column: pd.Series) -> bool:
    """Whether the values run like q1, q2 or CAR-007."""
    head = column.head(TELLING_ROWS)
    if not is_text(head) or not head.str.fullmatch(r"[^\d.,+-]\D*\d+").all():
        return False
    return head.str.rstrip("0123456789").nunique() == 1


def _holds_words(column: pd.Series) -> bool:
    if not is_text(column) or len(column) <= 2:  # in two rows, even true and false are distinct
        return False
    return column.head(TELLING_ROWS).str.contains(r"^0\d|[^\d.,+-]").all()
