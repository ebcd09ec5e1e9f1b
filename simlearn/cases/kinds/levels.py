"""The values of one column on their own, as merits and contexts read them."""

from functools import cached_property
from itertools import pairwise
from math import isnan
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from simlearn.cases.kinds.attribute import Column, DirectEncoder
from simlearn.cases.kinds.scales import Date, Number
from simlearn.cases.kinds.vocabulary import Vocabulary, distinct_texts
from simlearn.cases.query_values import plain_values

Scale = Literal["symbol", "ordinal", "number", "date"]


class Levels(BaseModel):
    """The `symbols` of a column, or `points` along its numbers or dates.

    A value's *place* is the number of its level. It is fractional between two points, and that of
    the nearer end past them. A symbol that is not listed has the place `len(levels)`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    column: str | int
    scale: Scale
    symbols: tuple[str, ...] = ()
    points: tuple[float, ...] = ()  # dates count days from 1970

    @model_validator(mode="after")
    def _levels_fit_the_scale(self) -> Self:
        own, other = (self.points, self.symbols) if self.blends else (self.symbols, self.points)
        if not own or other:
            wanted = "points" if self.blends else "symbols"
            raise ValueError(f"the {self.scale} {self.column!r} needs {wanted}, and nothing else")
        if any(a >= b for a, b in pairwise(self.points)):
            raise ValueError(f"the points of {self.column!r} must rise")
        return self

    @classmethod
    def of(
        cls,
        values: pd.Series,
        scale: Scale,
        most: int,
        order: tuple[str, ...] = (),
    ) -> Self | None:
        """At most `most` levels that cover `values`, or None if those do not vary.

        Numbers get equally busy stretches, and symbols are the most frequent, or else the `order`.
        """
        values = plain_values(values)
        column: Any = values.name
        column = column if isinstance(column, str) else int(column)
        if scale in ("number", "date"):
            points = _busy_points(_read(column, scale, values), most)
            return cls(column=column, scale=scale, points=points) if len(points) > 1 else None
        rows, texts = distinct_texts(values)
        counts = pd.Series(np.bincount(rows[rows >= 0], minlength=len(texts)), texts)
        counts = counts[counts > 0].groupby(level=0).sum()
        if len(counts) + (rows < 0).any() < 2:
            return None
        symbols = order or tuple(sorted(counts.nlargest(most).index))
        return cls(column=column, scale=scale, symbols=symbols)

    def __len__(self) -> int:
        return len(self.points or self.symbols)

    @property
    def blends(self) -> bool:
        """Whether a value can lie between two levels."""
        return self.scale in ("number", "date")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.column, self.symbols)

    @property
    def values(self) -> list[Any]:
        """The levels as the user's table would hold them."""
        if self.scale == "date":
            return list(pd.to_datetime(self.points, unit="D").round("s"))
        return list(self.points or self.symbols)

    @property
    def labels(self) -> list[str]:
        if self.scale == "date":
            return [str(value).removesuffix(" 00:00:00") for value in self.values]
        return [f"{point:.6g}" for point in self.points] or list(self.symbols)

    def encode(self, values: pd.Series) -> Column:
        """Each value's place; NaN where it is missing."""
        if not self.blends:
            return Column(np.minimum(self.vocabulary.encode(values), len(self)))
        places = np.arange(len(self), dtype=float)
        return Column(np.interp(self.numbers(values), self.points, places))

    def numbers(self, values: pd.Series) -> np.ndarray:
        """Numbers or dates, in the units of `points`."""
        return _read(self.column, self.scale, values)

    def direct_encoder(self) -> DirectEncoder:
        """Gaps are left out, as queries and cases give them different places."""
        if not self.blends:
            return self.vocabulary.code_of_text
        number_of = _reader(self.column, self.scale).direct_encoder()
        points = np.array(self.points)
        places = np.arange(len(self), dtype=float)

        def place_of(value: Any) -> float | None:
            number = number_of(value)
            if number is None or isnan(number):
                return None
            return float(np.interp(number, points, places))

        return place_of

    def nearest(self, value: Any) -> int:
        """The level of one value, which must be known."""
        if not self.blends:
            return self.vocabulary.known(value)
        return round(self.encode(pd.Series([value])).values[0])

    def including(self, values: list[Any]) -> Self:
        """With a level at each of these values too."""
        stated = pd.Series(values, dtype=object).infer_objects()
        if self.blends:
            points = np.union1d(self.points, _read(self.column, self.scale, stated))
            return type(self)(column=self.column, scale=self.scale, points=tuple(points.tolist()))
        new = distinct_texts(self.vocabulary.unseen(stated))[1]
        return type(self)(column=self.column, scale=self.scale, symbols=(*self.symbols, *new))

    def encode_query(self, queries: pd.DataFrame) -> Column:
        """Each query's place. One that gives no known value has the place `len(levels)`."""
        if self.column not in queries.columns:
            return Column(np.full(len(queries), float(len(self))))
        return Column(np.nan_to_num(self.encode(queries[self.column]).values, nan=len(self)))


def _reader(column: str | int, scale: Scale) -> Date | Number:
    return (Date if scale == "date" else Number)(name=column, points=(0, 1))


def _read(column: str | int, scale: Scale, values: pd.Series) -> np.ndarray:
    return _reader(column, scale).encode(values).values


def _busy_points(numbers: np.ndarray, most: int) -> tuple[float, ...]:
    known = numbers[~np.isnan(numbers)]
    distinct = np.unique(known)
    if len(distinct) <= most:
        return tuple(distinct.tolist())
    points = np.quantile(known, np.linspace(0, 1, most), method="nearest")
    # Round numbers read better. The ends move outwards, so that they still cover every value.
    usual_gap = np.median(np.diff(np.unique(points)))
    digits = 1 - int(np.floor(np.log10(usual_gap)))
    unit = 10.0**-digits
    points[0] = np.floor(points[0] / unit) * unit
    points[-1] = np.ceil(points[-1] / unit) * unit
    return tuple(sorted({round(point, digits) for point in points.tolist()}))
