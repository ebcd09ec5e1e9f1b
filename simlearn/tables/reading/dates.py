"""Dates, times of day and durations in their usual spellings."""

import datetime
import re
from functools import cached_property

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simlearn.tables.reading.cells import (
    Cells,
    by_distinct,
    cast_or_fail_early,
    is_text,
    text_column,
)
from simlearn.tables.reading.numbers import ADVICE, is_marker

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NTH = r"(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
# `first` and `second` are the day and the month, in an order that has to be found out.
_DAY_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
    r"(?P<first>\d\d?)(?P<dot>\.) ?(?P<second>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<first>\d\d)(?P<dot>\.)(?P<second>\d\d)\.(?P<year>\d\d)",  # not 1.2.10, a version
    rf"{_WEEKDAY}(?P<day>\d\d?){_NTH}[ /-]?(?P<month>{_MONTH})\.?,?[ /-]?{_YEAR}",
    rf"{_WEEKDAY}(?P<month>{_MONTH})\.?[ -](?P<day>\d\d?){_NTH},?[ -]{_YEAR}",
    rf"(?P<year>\d{{4}})[ /-](?P<month>{_MONTH})[ /-](?P<day>\d\d?)",
)
# These are dates only in a column that is known to hold dates.
_VAGUE_SPELLINGS = (
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})(?:[-/](?P<month>\d\d?))?",
    rf"(?P<month>\d\d?|{_MONTH})[ /.-](?P<year>\d{{4}})",
)
_DAYS = [re.compile(spelling, re.IGNORECASE) for spelling in _DAY_SPELLINGS + _VAGUE_SPELLINGS]
_CLOCK = re.compile(
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?"
    r"(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>z|utc|gmt)?(?:(?P<east>[+-]\d\d):?(?P<rest>\d\d)?)?",
    re.IGNORECASE,
)
_DAY_AND_CLOCK = r"^(?P<day>.*?)(?:,?[T ]+(?P<clock>\d\d?:\d\d.*))?$"
_DURATION = r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?"  # as pandas writes one
_DAY_NUMBER = re.compile(r"\d{5}([.,]\d+)?")  # as a spreadsheet counts days
_CENTURY_TURNS = 69  # a two-digit year from here on is in the 1900s, as in POSIX


def _split(texts: pd.Series) -> tuple[pd.Series, pd.Series]:
    parts = pc.extract_regex(pa.array(texts), _DAY_AND_CLOCK)
    day, clock = (text_column(pc.struct_field(parts, [i]), texts.index) for i in range(2))
    return day.rename(texts.name), clock.where(clock != "").rename(texts.name)


def _fields(day: str, *, vague: bool = False) -> dict[str, str] | None:
    for spelling in _DAYS if vague else _DAYS[: len(_DAY_SPELLINGS)]:
        if found := spelling.fullmatch(day):
            return found.groupdict()
    return None


def is_date(text: str) -> bool:
    """Whether a cell is spelled like a date, with or without a time."""
    parts = re.match(_DAY_AND_CLOCK, text)
    return parts is not None and _fields(parts["day"]) is not None


def is_clock(text: str) -> bool:
    """Whether a cell is a time of day."""
    return _CLOCK.fullmatch(text) is not None


def is_duration(text: str) -> bool:
    """Whether a cell is spelled like `2 days 01:30:00`."""
    return re.fullmatch(_DURATION, text) is not None


def _orders(days: pd.Series) -> dict[bool, int]:
    """For day first (True) and month first (False), a row that can only be read that way."""
    rows: dict[bool, int] = {}
    for row, day in days.dropna().items():
        if (fields := _fields(day)) and "first" in fields:
            first = int(fields["first"])
            second = int(fields["second"])
            if (first > 12) != (second > 12):
                rows.setdefault(first > 12, row)
    return rows


class DateReader:
    """Reads the date and time columns of one file, and remembers their orders of day and month.

    `usual_order` is another table's, which decides where this file's own dates do not.
    """

    def __init__(
        self, cells: Cells, dayfirst: bool | None, usual_order: bool | None = None
    ) -> None:
        self.cells = cells
        self.usual_order = usual_order
        self.orders = set() if dayfirst is None else {dayfirst}
        self.dayfirst = cells.dayfirst if dayfirst is None else dayfirst

    def read(self, texts: pd.Series) -> pd.Series:
        """The column as timestamps: in UTC if any cell names a time zone."""
        try:
            stamps = cast_or_fail_early(pa.array(texts), pa.timestamp("us"))
            return stamps.to_pandas().set_axis(texts.index).rename(texts.name)
        except pa.ArrowInvalid:
            return by_distinct(texts, self._timestamps)

    def read_hours(self, texts: pd.Series) -> pd.Series:
        """Times of day as hours since midnight."""
        return by_distinct(texts.mask(is_marker(texts)), self._seconds) / 3600

    def read_durations(self, texts: pd.Series) -> pd.Series:
        """The column as spans of time."""
        texts = texts.mask(is_marker(texts))
        durations = pd.to_timedelta(texts.where(texts.str.fullmatch(_DURATION)), errors="coerce")
        if len(wrong := texts[durations.isna()].dropna()):
            problem = f"{wrong.iloc[0]!r:.60} is not a duration; {ADVICE}"
            raise self.cells.error(wrong.index[0], texts.name, problem)
        return durations.dt.as_unit("us")

    def _timestamps(self, distinct: pd.Series) -> pd.Series:
        days, clocks = _split(distinct[~is_marker(distinct)])
        stamps = by_distinct(days.fillna(distinct), self._days)
        micros = (by_distinct(clocks, self._seconds).fillna(0) * 1e6).round()
        stamps += micros.to_numpy("int64").astype("timedelta64[us]")
        zoned = clocks.str.contains(r"(?i)z|utc|gmt|[+-]").any()
        return (stamps.dt.tz_localize("UTC") if zoned else stamps).reindex(distinct.index)

    def _days(self, days: pd.Series) -> pd.Series:
        # Where both orders occur, the first sets the rule and a cell in the other is named.
        dayfirst = next(iter(_orders(days)), None) if self.dayfirst is None else self.dayfirst
        dates = [self._day(text, dayfirst, row, days.name) for row, text in days.items()]
        return pd.Series(dates, days.index, dtype="datetime64[us]")

    def _day(self, text: str, dayfirst: bool | None, row: int, column: object) -> datetime.date:
        if (fields := _fields(text, vague=True)) is None:
            advice = (
                "in the spreadsheet, format it as one" if _DAY_NUMBER.fullmatch(text) else ADVICE
            )
            raise self.cells.error(row, column, f"{text!r:.60} is not a date; {advice}")
        day = fields.get("day") or "1"
        month = fields.get("month") or "1"
        order = ""
        if "first" in fields:
            day = fields["first"]
            month = fields["second"]
            if dayfirst is None:
                dayfirst = self._likely_order(dotted="dot" in fields)
            if dayfirst is not None:
                self.orders.add(dayfirst)
            if dayfirst is None and int(day) != int(month) and max(int(day), int(month)) <= 12:
                problem = "may have the day or the month first; set the option dayfirst"
                raise self.cells.error(row, column, f"{text!r} {problem}")
            day, month = (day, month) if dayfirst else (month, day)
            order = f" with the {'day' if dayfirst else 'month'} first"
        year = int(fields["year"])
        if len(fields["year"]) == 2:
            year += 1900 if year >= _CENTURY_TURNS else 2000
        number = int(month) if month.isdigit() else _MONTH_NUMBERS[month[:3].lower()]
        try:
            return datetime.date(year, number, int(day))
        except ValueError:
            problem = f"{text!r} is not a date{order}; {ADVICE}"
            raise self.cells.error(row, column, problem) from None

    def _seconds(self, clocks: pd.Series) -> pd.Series:
        """Seconds since midnight, less any offset from UTC."""
        seconds = []
        for row, text in clocks.items():
            if not (found := _CLOCK.fullmatch(text)):
                raise self.cells.error(row, clocks.name, f"{text!r:.60} is not a time of day")
            hour = int(found["hour"])
            minute = int(found["minute"])
            if found["half"]:
                hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
            if east := found["east"]:
                hour -= int(east)
                minute -= int(east[0] + (found["rest"] or "0"))
            second = float((found["second"] or "0").replace(",", "."))
            seconds.append(3600 * hour + 60 * minute + second)
        return pd.Series(seconds, clocks.index, dtype=float)

    def _likely_order(self, *, dotted: bool) -> bool | None:
        clues = [self.usual_order, True] if dotted else [self._order_in_file, self.usual_order]
        return next((dayfirst for dayfirst in clues if dayfirst is not None), None)

    @cached_property
    def _order_in_file(self) -> bool | None:
        orders: set[bool] = set()
        for _, column in self.cells.frame.items():
            if is_text(column) and any(map(is_date, column.dropna().head(10))):
                orders.update(_orders(_split(column.dropna())[0].drop_duplicates()))
        return orders.pop() if len(orders) == 1 else None
