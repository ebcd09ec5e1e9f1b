"""Kinds whose values lie on a scale: numbers, dates, ranks and circles."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property, partial
from math import nan
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import PositiveFloat, field_validator

from simlearn.base.wording import number_text
from simlearn.cases.kinds.attribute import Column, DirectEncoder, Placement
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.ruler import TIME_UNITS, Ruler
from simlearn.cases.kinds.vocabulary import Vocabulary, distinct_texts, symbol_text

_EXACT_IN_A_FLOAT = 2**53
_LARGEST = 1e300  # so that every difference is finite
_LARGEST_PLAIN = float(_EXACT_IN_A_FLOAT)  # floats compare sooner with a float
_NUMPY_NUMBERS = {np.float64, np.float32, np.int64, np.int32}
_DAY = pd.Timedelta(days=1)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_IN_A_DAY = 86_400e6
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d:\d\d(Z|\+00:00)?)?", re.ASCII)
_IN_TIME = Ruler(
    caption="earlier (−) or later (+) than asked",
    below="{} earlier",
    above="{} later",
    sides=("earlier", "later"),
)
_STEPS = (("steps", 1.0),)


def _hours(clock: time) -> float:
    return clock.hour + clock.minute / 60 + (clock.second + clock.microsecond / 1e6) / 3600


def _plain_number(value: Any) -> float | None:
    """NaN for a gap, and None for all but a number that a float holds exactly."""
    if type(value) is float or type(value) is int:
        return value if -_LARGEST_PLAIN < value < _LARGEST_PLAIN or value != value else None
    if type(value) in _NUMPY_NUMBERS:
        return _plain_number(value.item())
    return nan if value is None else None


def _plain_days(origin: datetime, value: Any) -> float | None:
    """The days since `origin`; None for all but a date or a time in whole microseconds."""
    if type(value) is str and _PLAIN_DATE.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    elif type(value) is date:
        value = datetime.combine(value, time())
    elif type(value) is pd.Timestamp and not value.nanosecond and 1 < value.year < 9999:
        value = value.to_pydatetime()
    if type(value) is not datetime:
        return None
    moment = value if value.tzinfo else value.replace(tzinfo=UTC)
    return (moment - origin) // _MICROSECOND / _MICROSECONDS_IN_A_DAY


class _Numeric(Curve):
    def _numbers(self, values: pd.Series, origin: int = 0) -> np.ndarray:
        """Finite floats. Integers are measured from `origin` before they can lose digits."""
        if values.dtype.kind in "Mc":
            self._refuse(values, values.notna().to_numpy(), "is not a real number")
            return np.full(len(values), np.nan)
        inferred = None if values.dtype.kind in "iufb" else types.infer_dtype(values)
        if inferred == "time":  # in hours, as times of day are read from files
            values = values.astype(object).map(_hours, na_action="ignore")
        elif inferred == "timedelta":
            values = pd.to_timedelta(values)
        if values.dtype.kind == "m":
            values = values / pd.Timedelta(seconds=1)
        elif not types.is_numeric_dtype(values):
            plain = values.astype(object)
            huge = [isinstance(value, int) and abs(value) > _LARGEST for value in plain]
            self._refuse(values, np.array(huge, dtype=bool), "is infinite or too large")
            numbers = pd.to_numeric(plain, errors="coerce", dtype_backend="numpy_nullable")
            given = plain.notna() & (plain != "")
            self._refuse(values, (numbers.isna() & given).to_numpy(), "is not a number")
            values = numbers
        if origin:
            values = values.astype(object).map(lambda value: value - origin, na_action="ignore")
        floats = values.to_numpy(dtype=float, na_value=np.nan)
        self._refuse(values, np.abs(floats) > _LARGEST, "is infinite or too large")
        return floats


class Difference(Curve):
    """A curve over `case − query` of the encoded values, which retrieval can bound by ranges."""

    @property
    def bounded(self) -> bool:
        return False

    def positions(self, query: Column, case: Column) -> np.ndarray:
        return case.values - query.values

    def _spanning(self, values: pd.Series) -> Self:
        known = self.encode(values).values
        known = known[~np.isnan(known)]
        return self.with_distances(np.array([(np.ptp(known) if known.size else 0) or 1.0]))


class Number(Difference, _Numeric):
    """A number. On a log scale, a pair's position is log((case + shift) / (query + shift)).

    With `linear_below`, the logarithm goes on as a straight line below that value, so that a ratio
    which was learned from positive numbers does not refuse others.
    """

    kind = "number"

    scale: Literal["linear", "log"] = "linear"
    shift: float = 0.0
    origin: int = 0
    linear_below: PositiveFloat | None = None

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        known = values.dropna()
        whole = len(known) and types.infer_dtype(known) == "integer"
        if whole and options.get("scale") != "log":
            least = int(known.min())
            most = int(known.max())
            options["origin"] = least if max(-least, most) > _EXACT_IN_A_FLOAT else 0
        return cls(name=name, points=(-1, 0, 1), **options)._spanning(values)

    @property
    def axis(self) -> str:  # type: ignore[override]
        return "case / query" if self.scale == "log" else "case − query"

    @property
    def ruler(self) -> Ruler:
        if self.scale == "linear":
            return Ruler()
        note = f"after adding {number_text(self.shift)} to both" if self.shift else ""
        return Ruler("ratio", "less or more than asked", scale="ratio", note=note)

    @property
    def subtracts(self) -> bool:
        return self.scale == "linear" and not self.origin

    def shown(self, positions: Any) -> np.ndarray:
        return np.exp(positions) if self.scale == "log" else np.asarray(positions)

    def encode(self, values: pd.Series) -> Column:
        numbers = self._numbers(values, self.origin)
        if self._needs_positive:
            wrong = numbers + self.shift <= 0
            self._refuse(values, wrong, "has no logarithm: give the attribute a `shift`")
        return Column(self._on_scale(numbers))

    def direct_encoder(self) -> DirectEncoder:
        return _plain_number if self.subtracts else self._encode_one

    def _encode_one(self, value: Any) -> float | None:
        if (number := _plain_number(value)) is None:
            return None
        number = float(number - self.origin)
        if self.scale == "log" and number + self.shift > (self.linear_below or 0):
            return float(np.log(number + self.shift))
        return None if self._needs_positive and number + self.shift <= 0 else self._on_scale(number)

    @property
    def _needs_positive(self) -> bool:
        return self.scale == "log" and self.linear_below is None

    def _on_scale(self, numbers: Any) -> Any:
        if self.scale == "linear":
            return numbers
        numbers = numbers + self.shift
        if (knee := self.linear_below) is None:
            return np.log(numbers)
        return np.log(np.maximum(numbers, knee)) + np.minimum(numbers / knee - 1, 0)


class Date(Difference):
    """A date or a time, in days from `origin`. Times without a zone count as UTC."""

    kind = "date"
    axis = "case − query, days"

    origin: str = "1970-01-01T00:00:00+00:00"

    @property
    def ruler(self) -> Ruler:
        return replace(_IN_TIME, compares="the time between", units=TIME_UNITS)

    @field_validator("origin")
    @classmethod
    def _with_zone(cls, origin: str) -> str:
        return pd.to_datetime(origin, utc=True, format="ISO8601").isoformat()

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        plain = cls(name=name, points=(-1, 0, 1))
        first = plain._times(values).min()
        origin = plain.origin if pd.isna(first) else first.floor("s").isoformat()
        return cls(name=name, points=plain.points, origin=origin)._spanning(values)

    def encode(self, values: pd.Series) -> Column:
        times = self._times(values)
        coarse = times.dt.as_unit("us")  # a difference in nanoseconds overflows at 292 years
        days = (coarse - pd.Timestamp(self.origin)) / _DAY + (times - coarse) / _DAY
        return Column(days.to_numpy(dtype=float, na_value=np.nan))

    def direct_encoder(self) -> DirectEncoder:
        origin = pd.Timestamp(self.origin)
        if origin.nanosecond:
            return super().direct_encoder()
        return partial(_plain_days, origin.to_pydatetime())

    def _times(self, values: pd.Series) -> pd.Series:
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        given = values.notna().to_numpy()
        if types.is_numeric_dtype(values):
            self._refuse(values, given, "is a number, not a date")
        times = pd.to_datetime(values, utc=True, format="ISO8601", errors="coerce")
        unread = times.isna().to_numpy() & given
        unread[unread] = values[unread] != ""
        self._refuse(values, unread, "is not a date such as 2024-02-01")
        return times.astype(f"datetime64[{getattr(times.dtype, 'unit', 'us')}, UTC]")


class _Ranked(Curve):
    """A curve over steps along an `order` of symbols."""

    order: tuple[str, ...] = ()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.name, self.order)

    @property
    def fallbacks(self) -> tuple[str, ...]:
        return ("unseen", "missing") if self.order else ("missing",)

    def encode(self, values: pd.Series) -> Column:
        return Column(self.vocabulary.encode(values))

    def direct_encoder(self) -> DirectEncoder:
        return self.vocabulary.code_of_text

    def encode_known(self, value: Any) -> Column:
        if self.order:
            self.vocabulary.known(value)
        return super().encode_known(value)

    def positions(self, query: Column, case: Column) -> np.ndarray:
        steps = case.values - query.values
        steps[self._unseen(query, case)] = np.nan
        return steps

    def _unseen(self, query: Column, case: Column) -> np.ndarray:
        if not self.order:
            return np.empty(0, dtype=int)
        unknown = np.maximum(query.values, case.values) >= len(self.order)
        return np.flatnonzero(unknown & (query.values != case.values))

    def _place(self, query: Column, case: Column) -> Placement:
        placement = super()._place(query, case)
        placement.gene[self._unseen(query, case)] = self.n_core
        return placement

    @property
    def _brief_order(self) -> str:
        order = self.order if len(self.order) <= 4 else [*self.order[:2], "…", self.order[-1]]
        return " → ".join(symbol if len(symbol) <= 12 else f"{symbol[:11]}…" for symbol in order)

    def _covering(self, values: pd.Series) -> Self:
        if self.order:
            unlisted = self.encode(values).values >= len(self.order)
            self._refuse(values, unlisted, "is not in the attribute's `order`")
        return self


def _order_of(values: pd.Series, stated: list[Any] | None) -> tuple[str, ...]:
    if stated is None and isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
        stated = values.cat.categories.tolist()
    return tuple(symbol_text(symbol) for symbol in stated or ())


class Ordinal(_Ranked):
    """Symbols in an order, compared by the number of steps between them."""

    kind = "ordinal"
    axis = "case − query, steps"

    @property
    def ruler(self) -> Ruler:
        return Ruler(
            compares="steps",
            caption="lower (−) or higher (+) than asked",
            below="{} lower",
            above="{} higher",
            sides=("lower", "higher"),
            scale="steps",
            units=_STEPS,
            note=self._brief_order,
        )

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        order = _order_of(values, options.get("order"))
        if not order:
            texts = distinct_texts(values)[1]
            ranks = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce")
            if ranks.isna().any() or ranks.empty:
                raise ValueError(f"the ordinal {name!r} needs an `order` of its values")
            order = tuple(texts[number] for number in np.argsort(ranks.to_numpy()))
        steps = max(len(order) - 1, 1)
        return cls(name=name, order=order, points=(-steps, 0, steps))._covering(values)


class Cyclic(_Ranked, _Numeric):
    """Numbers or ordered symbols on a circle, compared the shorter way round.

    The opposite value counts as half a period behind.
    """

    kind = "cyclic"
    axis = "case − query, the shorter way"

    period: PositiveFloat

    @property
    def ruler(self) -> Ruler:
        cycle = replace(_IN_TIME, compares="the shorter way round a cycle")
        if self.order:
            return replace(cycle, scale="steps", units=_STEPS, note=self._brief_order)
        period = number_text(self.period)  # its unit is not known, so the whole gives the scale
        earlier, later = (f"{{}} of {period} {side}" for side in cycle.sides)
        return replace(cycle, below=earlier, above=later, note=f"it repeats after {period}")

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        order = () if "period" in options else _order_of(values, None)
        order = _order_of(values, options["order"]) if "order" in options else order
        if not (period := options.get("period", len(order))):
            raise ValueError(f"the cyclic {name!r} needs a `period`, or an `order` of its values")
        if period < len(order):
            raise ValueError(f"the `order` of {name!r} is longer than its `period` of {period:g}")
        points = (-period / 2, 0, period / 2)
        return cls(name=name, order=order, period=period, points=points)._covering(values)

    def encode(self, values: pd.Series) -> Column:
        return super().encode(values) if self.order else Column(self._numbers(values))

    def direct_encoder(self) -> DirectEncoder:
        return super().direct_encoder() if self.order else _plain_number

    def positions(self, query: Column, case: Column) -> np.ndarray:
        steps = super().positions(query, case)
        return steps - self.period * np.floor(steps / self.period + 0.5)
