"""Typing a table in the way of the cases: with their decimal mark, date order and units."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from simlearn.tables.reading.cells import Cells, Reading, is_text
from simlearn.tables.reading.columns import type_columns
from simlearn.tables.reading.notation import Notation, in_units


class Like(NamedTuple):
    """The cases in whose way another table is read. A model of version 1 has no `notation`."""

    cases: pd.DataFrame
    notation: Notation | None


def type_columns_like(
    cells: Cells, reading: Reading, like: Like | None, unused: Collection[str] = ()
) -> pd.DataFrame:
    """As `type_columns`. The `unused` columns need have no type, and keep their own units."""
    if like is None or like.notation is None:
        return type_columns(cells, reading, lenient=unused)
    table = type_columns(cells, reading, lenient=unused, usual=like.notation)
    spelled = cells.spelled_as(reading.kinds).frame
    stored = [name for name, column in spelled.items() if not is_text(column)]
    used = [name for name in table if name not in unused and reading.kinds.get(name) != "ignore"]
    units = {name: unit for name in used if (unit := like.notation.units.get(name))}
    try:
        return in_units(table, units, like.cases, stored)
    except ValueError as error:
        raise ValueError(f"{cells.source} {error}") from None
