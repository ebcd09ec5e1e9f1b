"""Single values in JSON: checking those of requests, and making them from a table's cells."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from pydantic_core import to_json

from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.cases.query_values import AnyOf, Between

Values = dict[str, Any]  # one case or query, as JSON holds it
Label = int | str
Type = Literal["number", "boolean", "date", "list", "text"]

TRUTHS = {"true": True, "false": False}
_LARGEST = 1e300
_LARGEST_WHOLE = 2**63


class FreeText(ValueError):
    """A number or a date such as "1,5 kg" or "24.12.2024", which must be read as a file's cell."""


def as_json(value: Any) -> Any:
    """A cell of a table, in JSON's types. Durations are seconds, and times of day are hours."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, AnyOf):
        return {"any_of": list(map(as_json, value.options))}
    if isinstance(value, Between):
        return {"between": [as_json(value.low), as_json(value.high)]}
    if is_list_like(value):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return list(map(as_json, items))
    if pd.isna(value):
        return None
    if isinstance(value, date | np.datetime64):
        return _date_text(pd.Timestamp(value))
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, time):
        return value.hour + value.minute / 60 + value.second / 3600
    return as_json(value.item()) if isinstance(value, np.generic) else str(value)


def as_values(row: Mapping[Any, Any] | pd.Series) -> Values:
    return {str(name): as_json(value) for name, value in row.items()}


def canonical(values: Values) -> str:
    """JSON text that equal rows share."""
    return to_json(dict(sorted(values.items()))).decode()


def as_stored(type_: Type, column: pd.Series) -> list[Any]:
    """A table's cells, as a request would have stated them."""
    if type_ == "text" and column.dtype == "str":
        return column.to_numpy(object, na_value=None).tolist()
    if type_ == "number" and column.dtype in (np.int64, np.float64):
        return [_number(cell) if math.isfinite(cell) else None for cell in column.tolist()]
    return [_stored(type_, cell) for cell in column.tolist()]


def _stored(type_: Type, cell: Any) -> Any:
    value = as_json(cell)
    if value is None or not is_single(value):
        return value
    if type_ == "number":
        return _number(float(value) if isinstance(value, str | bool) else value)
    if type_ == "boolean" and isinstance(value, str):
        return _boolean(TRUTHS.get(value.lower(), value))
    return symbol_text(value) if type_ == "text" else value


def is_single(value: Any) -> bool:
    """Whether it is neither a choice nor a range."""
    return type(value) is not dict


def singles(value: Any) -> Iterator[Any]:
    """The values within a choice or a range, however it is nested."""
    if is_single(value):
        yield value
        return
    for inner in value.values():
        for one in inner if type(inner) is list else ():
            yield from singles(one)


def is_free_text(type_: Type, value: Any) -> bool:
    if type_ in ("number", "date") and type(value) is str and value:
        try:
            READERS[type_](value)
        except FreeText:
            return True
    return False


def _number(value: Any) -> float:
    """Whole numbers are integers, so that 7 and 7.0 make one query."""
    if type(value) is str:
        raise FreeText
    if type(value) not in (int, float) or not -_LARGEST < value < _LARGEST:
        raise ValueError(f"expected a finite number, not {value!r:.60}")
    return int(value) if value % 1 == 0 and abs(value) < _LARGEST_WHOLE else float(value)


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError(f"expected true or false, not {value!r:.60}")
    return value


def _date(value: Any) -> str:
    if type(value) is not str:
        raise ValueError(f"expected a date such as 2024-02-01, not {value!r:.60}")
    if ".." in value:  # Python would take 2024-02-01..12 for noon
        raise FreeText
    try:
        return _date_text(datetime.fromisoformat(value))
    except (ValueError, OverflowError):
        raise FreeText from None


def _date_text(moment: datetime) -> str:
    moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return moment.isoformat().removesuffix("T00:00:00")


def _list(value: Any) -> Any:
    items = value if type(value) is list else [value]
    if type(value) not in (list, str) or not set(map(type, items)) <= {str, int, float}:
        raise ValueError(f"expected a list of texts or of numbers, not {value!r:.60}")
    if any(type(item) is not str and not -_LARGEST < item < _LARGEST for item in items):
        raise ValueError("the list's numbers must be finite")
    return value


def _text(value: Any) -> str:
    if type(value) not in (str, int, float, bool):
        raise ValueError(f"expected text, not {value!r:.60}")
    return value if type(value) is str else symbol_text(value)


READERS: dict[Type, Callable[[Any], Any]] = {
    "number": _number,
    "boolean": _boolean,
    "date": _date,
    "list": _list,
    "text": _text,
}
