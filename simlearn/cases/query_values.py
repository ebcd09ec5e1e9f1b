"""Values of a query that stand for several: `AnyOf` and `Between`, and their forms as text."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from math import prod
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from simlearn.base.limits import check_limit

Key = TypeVar("Key")

_CALL = re.compile(r"(AnyOf|Between)\(.*\)", re.DOTALL)
_RANGE = re.compile(r"(.*?)(?<!\.)\.\.(?!\.)(.*)")


@dataclass(frozen=True, repr=False)
class Between:
    """A range in a query. A case scores as against the value in it that suits the case best.

    Parameters
    ----------
    low, high : number, date or ordered symbol
        Both belong to the range. None leaves an end open. On a cyclic attribute the range runs
        upwards from `low`, so `Between(22, 2)` is the four hours around midnight.

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"days": [4, 8, 14]})
    >>> Measure.default(cases).similarity({"days": Between(7, 10)}, cases)
    array([[0.7, 1. , 0.6]])
    """

    low: object = None
    high: object = None

    def __post_init__(self) -> None:
        for name, unbounded in (("low", -np.inf), ("high", np.inf)):
            end: Any = getattr(self, name)
            if is_list_like(end) or isinstance(end, Several):
                raise ValueError(f"each end of Between is one value, not {end!r}")
            if _is_gap(end) or (isinstance(end, Real) and end == unbounded):
                object.__setattr__(self, name, None)
        if self.low is None and self.high is None:
            raise ValueError("Between needs at least one end")

    @property
    def options(self) -> tuple["Between"]:
        """The range itself, as its only option."""
        return (self,)

    def map(self, convert: Callable[[Any], object]) -> "Between":
        """The same with each value converted.

        Parameters
        ----------
        convert : function of one value
        """
        low, high = (None if end is None else convert(end) for end in (self.low, self.high))
        return Between(low, high)

    def __repr__(self) -> str:
        return f"Between({_literal(self.low)}, {_literal(self.high)})"


class AnyOf:
    """A choice in a query. A case scores as against the value that suits it best.

    Parameters
    ----------
    *values
        Values of the attribute, or ranges made by `Between`.

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"region": ["Alps", "Crete", "Rhodes"]})
    >>> Measure.default(cases).similarity({"region": AnyOf("Crete", "Rhodes")}, cases)
    array([[0., 1., 1.]])
    """

    def __init__(self, *values: object) -> None:
        if not values or any(map(_is_gap, values)):
            raise ValueError("AnyOf needs at least one value, and none of them may be missing")
        self._options = tuple(option for value in values for option in options_of(value))
        check_limit("values in one AnyOf", len(self._options))

    @property
    def options(self) -> tuple[object, ...]:
        """The values and ranges."""
        return self._options

    def map(self, convert: Callable[[Any], object]) -> "AnyOf":
        """The same with each value converted.

        Parameters
        ----------
        convert : function of one value
        """
        return AnyOf(
            *(o.map(convert) if isinstance(o, Between) else convert(o) for o in self.options)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnyOf) and self._texts() == other._texts()

    def __hash__(self) -> int:
        return hash(self._texts())

    def __repr__(self) -> str:
        return f"AnyOf({', '.join(map(_literal, self.options))})"

    def _texts(self) -> frozenset[str]:
        return frozenset(map(_literal, self.options))


Several = AnyOf | Between


def options_of(value: object) -> tuple[object, ...]:
    """The values and ranges that one cell allows."""
    return value.options if isinstance(value, Several) else (value,)


def choices_among(cells: Iterable[object]) -> list[tuple[object, ...]]:
    """Each way to take one option from every cell."""
    options = list(map(options_of, cells))
    check_limit("values in one AnyOf", prod(map(len, options)))
    return list(product(*options))


def values_of(value: object) -> list[object]:
    """The values that one cell names, the ends of its ranges included."""
    if isinstance(value, Between):
        return [end for end in (value.low, value.high) if end is not None]
    if isinstance(value, AnyOf):
        return [named for option in value.options for named in values_of(option)]
    return [value]


def has_several(values: pd.Series) -> bool:
    """Whether any cell is an `AnyOf` or a `Between`."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.categories.to_series()
    if values.dtype != object or not infer_dtype(values).startswith("mixed"):
        return False
    return any(issubclass(kind, Several) for kind in set(map(type, values.tolist())))


def plain_values(values: pd.Series) -> pd.Series:
    """Every value that a column of queries names. A row's label repeats for each of its own."""
    if not has_several(values):
        return values
    named = [values_of(value) for value in values.tolist()]
    labels = values.index.repeat([len(some) for some in named])
    flat = [value for some in named for value in some]
    return pd.Series(flat, labels, dtype=object, name=values.name).infer_objects()


def corners_of(
    columns: Mapping[Key, pd.Series], orders: Mapping[Key, Sequence[str]]
) -> tuple[dict[Key, pd.Series], list[int], list[list[range]]]:
    """Plain columns with a row for each choice of options, and for each end of their ranges.

    Also returns each row's query, and for each query the rows of each of its choices. An open end
    becomes the end of the column's order, or a value that no case passes.
    """
    rows: list[tuple[object, ...]] = []
    owners: list[int] = []
    choices: list[list[range]] = []
    for query, cells in enumerate(zip(*columns.values(), strict=True)):
        choices.append([])
        for choice in choices_among(cells):
            corners = list(product(*map(_closed_ends, choice, orders.values())))
            choices[-1].append(range(len(rows), len(rows) + len(corners)))
            rows += corners
            owners += [query] * len(corners)
    plain = {
        key: pd.Series(list(own), values.index[owners], object, values.name).infer_objects()
        for (key, values), own in zip(columns.items(), zip(*rows, strict=True), strict=True)
    }
    return plain, owners, choices


def _closed_ends(option: object, order: Sequence[str]) -> list[object]:
    if not isinstance(option, Between):
        return [option]
    known = values_of(option)[0]
    limits: Sequence[object] = order or ("1700-01-01", "2250-01-01")
    if isinstance(known, timedelta):
        limits = timedelta(days=-100_000), timedelta(days=100_000)
    elif isinstance(known, Real) and not order:
        limits = -1e100, 1e100
    low = limits[0] if option.low is None else option.low
    return [low, limits[-1] if option.high is None else option.high]


def parse(text: str, *, bars: bool = True, ranges: bool = True) -> Several | None:
    """What `text` states, or None if it is a plain value.

    The call as Python prints it is always read. `Crete|Rhodes` is read with `bars`, and `7..10`,
    `7..` and `..10` with `ranges`. Their values stay text.
    """
    text = text.strip()
    if ranges and text == "..":  # as statistical tables mark a gap
        return None
    if _CALL.fullmatch(text):
        try:
            return _called(ast.parse(text, mode="eval").body)
        except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
            raise ValueError(
                f"{text:.60} cannot be read; write it like AnyOf('a', 'b') or Between(7, 10)"
            ) from None
    if bars and "|" in text:
        parts = [part.strip() for part in text.split("|")]
        return AnyOf(*(parse(part, ranges=ranges) or part for part in parts))
    if ranges and (ends := _RANGE.fullmatch(text)):
        return Between(ends[1].strip(), ends[2].strip())
    return None


def _called(node: ast.expr) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    name = ast.unparse(node.func)
    if name not in ("AnyOf", "Between") or node.keywords:
        raise ValueError(name)
    return (AnyOf if name == "AnyOf" else Between)(*map(_called, node.args))


def _is_gap(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def _literal(value: Any) -> str:
    """As `parse` reads it back."""
    if isinstance(value, date | np.datetime64):
        return repr(pd.Timestamp(value).isoformat().removesuffix("T00:00:00"))
    if isinstance(value, set | frozenset):
        return repr(sorted(value, key=str))
    return repr(value.tolist() if isinstance(value, np.generic | np.ndarray) else value)
