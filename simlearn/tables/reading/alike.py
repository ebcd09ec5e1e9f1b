"""Typing a table in the way of the cases: with their decimal mark, date order and units."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from simlearn.tables.reading.cells import Cells, Reading, is_text
from simlearn.tables.reading.columns import type_columns
from simlearn.tables.reading.notation import Notation, in_units, units_of

_GROUPED = r"\D*[1-9]\d{0,2}\.\d{3}\D*"
_FAR = 100  # times the greatest case


class Like(NamedTuple):
    """The cases in whose way another table is read. A model of version 1 has no `notation`."""

    cases: pd.DataFrame
    notation: Notation | None


def type_columns_like(
    cells: Cells,
    reading: Reading,
    like: Like | None,
    unused: Collection[str] = (),
    lenient: Collection[str] = (),
) -> pd.DataFrame:
    """As `type_columns`. The `unused` columns are lenient too, and keep their own units."""
    if like is None or like.notation is None:
        return type_columns(cells, reading, lenient=[*unused, *lenient])
    table = type_columns(cells, reading, lenient=[*unused, *lenient], usual=like.notation)
    cells = cells.spelled_as(reading.kinds)
    stored = [name for name, column in cells.frame.items() if not is_text(column)]
    read = [name for name in table if name not in unused and reading.kinds.get(name) != "ignore"]
    units = {name: unit for name in [*read, *lenient] if (unit := like.notation.units.get(name))}
    table = _in_units(cells, table, units, like.cases, stored)
    if reading.decimal is None and (cells.separator, like.notation.decimal) == (",", ","):
        for name in like.cases.columns.intersection(read):
            _check_thousands(cells, table[name], like.cases[name])
    return table


def type_columns_in(
    units: Mapping[str, str], cells: Cells, reading: Reading, lenient: Collection[str]
) -> pd.DataFrame:
    """As `type_columns`, for cases whose numbers are needed in these `units`."""
    table = type_columns(cells, reading, lenient=lenient)
    # Only other cases could tell whether a bare number is a share or a percentage.
    wanted = {name: unit for name, unit in units.items() if name in table and unit != "%"}
    wanted = {name: unit for name, unit in wanted.items() if table[name].dtype.kind in "iufm"}
    if not wanted:
        return table
    table = _in_units(cells, table, wanted, pd.DataFrame(), ())
    table.attrs["units"] = units_of(table) | wanted
    return table


def _in_units(
    cells: Cells,
    table: pd.DataFrame,
    units: dict[str, str],
    cases: pd.DataFrame,
    stored: Collection[str],
) -> pd.DataFrame:
    try:
        return in_units(table, units, cases, stored)
    except ValueError as error:
        raise ValueError(f"{cells.source} {error}") from None


def _check_thousands(cells: Cells, numbers: pd.Series, of_cases: pd.Series) -> None:
    """Between commas 1.250 is usually a fraction, so as 1250 it must be of the cases' size."""
    if numbers.dtype.kind not in "iuf" or of_cases.dtype.kind not in "iuf" or not of_cases.count():
        return
    is_far = (numbers.abs() > _FAR * of_cases.abs().max()).to_numpy(bool, na_value=False)
    texts = cells.frame[numbers.name]
    if is_far.any() and is_text(texts):
        is_grouped = texts.str.fullmatch(_GROUPED)
        doubtful = texts[is_grouped & is_far]
        if len(doubtful) and is_grouped[texts.str.contains("[.,]")].all():
            raise cells.error(
                doubtful.index[0],
                numbers.name,
                f"{doubtful.iloc[0]!r} is far above every case if its point groups thousands, as "
                "theirs does; set the option decimal to this file's decimal mark, '.' or ','",
            )
