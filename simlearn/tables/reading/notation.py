"""How a table wrote its values, so that another can be read in the same way."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd
from scipy import constants

CLOCK = "hours since midnight"
DURATION = "seconds"  # of a column of durations, as a measure compares them
# The size of each unit, among those that it converts to. Currencies have no fixed rate.
_SIZES: tuple[dict[str, float], ...] = (
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3}
    | {"in": constants.inch, "ft": constants.foot, "mi": constants.mile, "miles": constants.mile},
    {"mg": 1e-6, "g": 1e-3, "kg": 1, "t": 1e3, "lb": constants.pound, "lbs": constants.pound},
    {"ml": 1e-3, "cc": 1e-3, "l": 1, "L": 1, "m3": 1e3, "m³": 1e3},
    {"m2": 1, "m²": 1},
    {"ms": 1e-3, "s": 1, DURATION: 1, "min": 60, "day": constants.day, "days": constants.day}
    | dict.fromkeys(["h", "hour", "hours", CLOCK], constants.hour),
    {"month": 1, "months": 1, "year": 12, "years": 12},
    {"m/s": 1, "km/h": constants.kmh, "mph": constants.mph},
    {"W": 1, "kW": 1e3, "MW": 1e6, "hp": constants.hp, "PS": 75 * constants.g},
    {"Wh": 1, "kWh": 1e3, "MWh": 1e6},
    {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    {"kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
    {"€": 1, "EUR": 1},
    {"$": 1, "USD": 1},
    {"£": 1, "GBP": 1},
)
CURRENCY_SIGNS = ("$", "€", "£", "¥", "₹", "₩")
CURRENCY_CODES = ("USD", "EUR", "GBP", "CHF")
_TEMPERATURES = {"°C": "Celsius", "°F": "Fahrenheit"}
_DIGITS = 12  # of a converted number, so that 1100 g is exactly 1.1 kg


@dataclass(frozen=True)
class Notation:
    """Each column's unit, the decimal marks in use, and whether dates have the day first."""

    units: dict[str, str] = field(default_factory=dict)
    decimal: str = ""
    dayfirst: bool | None = None

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """What reading the table left in its `attrs`."""
        durations = {str(name): DURATION for name, t in table.dtypes.items() if t.kind == "m"}
        units = durations | units_of(table)
        return cls(units, table.attrs.get("decimal", ""), table.attrs.get("dayfirst"))

    @property
    def attrs(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if value or value is False}


def units_of(table: object) -> dict[str, str]:
    """Those that reading left with a table, or with one of its rows."""
    return getattr(table, "attrs", {}).get("units", {})


def are_one_unit(one: str, other: str) -> bool:
    """Whether these are two spellings of a unit, such as € and EUR."""
    return one == other or any(one in sizes and sizes[one] == sizes.get(other) for sizes in _SIZES)


def converts(one: str, other: str) -> bool:
    families: list[Collection[str]] = [*_SIZES, _TEMPERATURES]
    return any(one in family and other in family for family in families)


def are_of_one_quantity(one: str, other: str) -> bool:
    """Whether both are lengths, say, or both money."""
    return converts(one, other) or {one, other} <= {*CURRENCY_SIGNS, *CURRENCY_CODES}


def check_units(units: Mapping[str, str], wanted: Mapping[str, str], what: str) -> None:
    """Refuse a table that has other `units` than are `wanted`."""
    for name, given in units.items():
        if not are_one_unit(given, wanted.get(name, given)):
            raise ValueError(
                f"the {what} give {name!r} in {given}, but the measure takes it in {wanted[name]}; "
                "read_cases(..., like=cases) converts a table to the cases' units"
            )


def in_units(
    table: pd.DataFrame, units: dict[str, str], cases: pd.DataFrame, stored: Collection[str] = ()
) -> pd.DataFrame:
    """The table's numbers in the `units` of the cases. A bare number is in those already.

    The `stored` columns had numbers in the file, where the others had text.
    """
    given = Notation.of(table).units
    table = table.copy(deep=False)
    for name, column in table.items():
        own = given.get(str(name))
        wanted = units.get(str(name))
        if own == wanted or column.dtype.kind not in "iufm" or not column.count():
            continue
        known = pd.to_numeric(cases.get(name, column[:0]), errors="coerce").abs()
        if own and wanted:
            table[name] = converted(column, own, wanted)
        elif wanted == "%" and _are_percentages(column, known, stored=name in stored):
            table[name] = column / 100
        elif own == "%" and known.median() > 1:  # the cases leave out the sign
            table[name] = _rounded(column * 100)
    if shown := {name: units.get(name, unit) for name, unit in given.items()}:
        table.attrs["units"] = shown
    return table


def converted(column: pd.Series, own: str, wanted: str) -> pd.Series:
    numbers = column.dt.total_seconds() if column.dtype.kind == "m" else column.astype(float)
    if own in _TEMPERATURES and wanted in _TEMPERATURES:
        degrees = constants.convert_temperature(numbers, _TEMPERATURES[own], _TEMPERATURES[wanted])
        return pd.Series(degrees, column.index).round(_DIGITS)
    for sizes in _SIZES:
        if own in sizes and wanted in sizes:
            return _rounded(numbers * sizes[own] / sizes[wanted])
    raise ValueError(f"gives {column.name!r} in {own}, which cannot be converted to {wanted}")


def _rounded(numbers: pd.Series) -> pd.Series:
    return numbers.map(lambda number: float(f"{number:.{_DIGITS}g}"))


def _are_percentages(bare: pd.Series, fractions: pd.Series, *, stored: bool) -> bool:
    """Whether bare numbers are like 30 for 30%, or else like the 0.3 that a spreadsheet stores."""
    largest = bare.abs().max()
    if largest > max(fractions.max(), min(1, 3 * fractions.max())):
        return True
    if not stored and largest / 100 >= fractions[fractions > 0].min():
        raise ValueError(
            f"gives {bare.name!r} as {largest:g}, which may be {largest:g}% or {100 * largest:g}%; "
            "write it with the % sign, as the cases do"
        )
    return False
