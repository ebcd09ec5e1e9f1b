"""The columns of cases and queries, and their values between JSON and pandas."""

import json
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

from simlearn.base.wording import near_names
from simlearn.cases.inference import kind_of
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.cases.query_values import AnyOf, Between, Several, plain_values
from simlearn.measure.measure import Measure
from simlearn.service.refusals import MOST_OPTIONS, MOST_TEXTS, Refusal, check_size
from simlearn.tables.reading import Reading
from simlearn.tables.reading.notation import Notation
from simlearn.workflows.known_columns import KnownColumns
from simlearn.workflows.loading import load_queries
from simlearn.workflows.notices import Notices

Values = dict[str, Any]  # one case or query, as JSON holds it
Label = int | str
Type = Literal["number", "boolean", "date", "list", "text"]

_LARGEST = 1e300
_LARGEST_WHOLE = 2**63
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "timedelta", "timedelta64"}
_JSON_TYPES: dict[Type, dict[str, Any]] = {
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "anyOf": [{"format": "date"}, {"format": "date-time"}]},
    "list": {"type": ["array", "string"], "items": {"type": ["string", "number"]}},
    "text": {"type": "string"},
}


@dataclass(frozen=True)
class Field:
    """One column. A store's fields never change, whichever measure is live."""

    column: str | int
    kind: str  # "ignore" if no measure is to read it
    type: Type
    in_cases: bool

    @property
    def name(self) -> str:
        return str(self.column)


def fields_of(measure: Measure, cases: pd.DataFrame, queries: pd.DataFrame | None) -> list[Field]:
    """The cases' columns, and then those that only queries have."""
    known = KnownColumns.of_measure(measure)
    fields = [
        _field(values, known.kinds.get(name), in_cases=True) for name, values in cases.items()
    ]
    asked = pd.DataFrame() if queries is None else queries
    for name in dict.fromkeys([*asked, *known.query_kinds]):
        if name not in cases:
            values = plain_values(asked[name]) if name in asked else pd.Series(name=name)
            kind = known.query_kinds.get(name)
            if kind in (None, "ignore") and values.count():
                kind = kind_of(values)
            fields.append(_field(values, kind, in_cases=False))
    return fields


def _field(values: pd.Series, kind: str | None, *, in_cases: bool) -> Field:
    held = infer_dtype(values)
    as_read = kind or kind_of(values)
    found: Type = "text"
    if held == "boolean":
        found = "boolean"
    elif as_read == "number" or (values.count() and held in {*_NUMERIC, "time"}):
        found = "number"
    elif as_read == "date":
        found = "date"
    elif as_read in ("set", "vector", "place"):
        found = "list"
    column: Any = values.name
    column = column if isinstance(column, str) else int(column)
    return Field(column, kind or "ignore", found, in_cases)


class Fields:
    """Checks the values in requests, and turns stored ones into tables.

    Parameters
    ----------
    fields : list of Field
    notation : Notation
        Of the cases' file. A number or a date that comes as text is read in this way.
    examples : list of dict
        Some cases, whose sizes tell 30% from 0.3.
    """

    def __init__(
        self, fields: Sequence[Field], notation: Notation, examples: Sequence[Values] = ()
    ) -> None:
        self.by_name = {field.name: field for field in fields}
        self.of_cases = {field.name: field for field in fields if field.in_cases}
        self.of_queries = [field for field in fields if not field.in_cases]
        self.notation = notation
        self._examples = self.cases(range(len(examples)), examples)
        self._examples.attrs = dict(notation.attrs)

    def read_query(self, values: Values, place: str) -> dict[Hashable, Any]:
        """By column, without gaps. An error names the value's `place` in the request."""
        return self._read(values, place, self.by_name, several=True)

    def read_case(self, values: Values, place: str) -> Values:
        """As it is stored."""
        return as_values(self._read(values, place, self.of_cases, several=False))

    def is_quick(self, values: Values) -> bool:
        """Whether it has only single values, none of which must be read as in a file."""
        return not any(
            type(value) is dict or (type(value) is str and self._is_as_in_a_file(name, value))
            for name, value in values.items()
        )

    def check_effort(self, rows: Iterable[Values], place: str) -> None:
        """Refuse a batch that would take long to read."""
        cells = ((name, value) for row in rows for name, value in row.items())
        texts = sum(
            self._is_as_in_a_file(name, one) for name, value in cells for one in _named(value)
        )
        check_size(texts, MOST_TEXTS, "numbers and dates as text", place)

    def _is_as_in_a_file(self, name: str, value: Any) -> bool:
        field = self.by_name.get(name)
        if field is None or field.type == "text" or type(value) is not str or not value:
            return False
        return field.type == "number" or (field.type == "date" and _date(value) is _AS_IN_A_FILE)

    def whole(self, case: Values) -> Values:
        """A stored case with every column, in their order."""
        return {name: case.get(name) for name in self.of_cases}

    def cases(self, labels: Iterable[Hashable], rows: Sequence[Values]) -> pd.DataFrame:
        """Stored cases as a table."""
        return _table(self.of_cases.values(), labels, rows)

    def queries(self, labels: Iterable[Hashable], rows: Sequence[Values]) -> pd.DataFrame:
        """Stored queries as a table, with the columns that any of them gives."""
        read = [{str(c): v for c, v in self.read_query(row, "query").items()} for row in rows]
        given = set().union(*read)
        return _table((f for f in self.by_name.values() if f.name in given), labels, read)

    def rows(self, table: pd.DataFrame) -> list[Values]:
        """A table's rows as they are stored."""
        names = [str(name) for name in table if str(name) in self.by_name]
        columns = []
        for name in names:
            field = self.by_name[name]
            cells = table[field.column].tolist()
            columns.append([_stored(field, as_json(cell)) for cell in cells])
        return [
            {name: value for name, value in zip(names, row, strict=True) if value is not None}
            for row in zip(*columns, strict=True)
        ]

    def json_schema(self, *, of_queries: bool) -> dict[str, Any]:
        """For OpenAPI."""
        properties = {}
        for name, field in (self.by_name if of_queries else self.of_cases).items():
            one = _JSON_TYPES[field.type]
            forms = [one, {"type": "null"}]
            if of_queries:
                ends = {"type": "array", "items": {"anyOf": forms[:]}, "minItems": 2, "maxItems": 2}
                forms.append(_object("any_of", {"type": "array", "items": one, "minItems": 1}))
                if field.type in ("number", "date") or field.kind in ("ordinal", "cyclic"):
                    forms.append(_object("between", ends))
            about = "not compared" if field.kind == "ignore" else field.kind
            unit = self.notation.units.get(name)
            properties[name] = {"anyOf": forms, "description": about + f", in {unit}" * bool(unit)}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    def _read(
        self, values: Values, place: str, fields: Mapping[str, Field], *, several: bool
    ) -> dict[Hashable, Any]:
        read: dict[Hashable, Any] = {}
        for name, value in values.items():
            try:
                if (field := fields.get(name)) is None:
                    raise ValueError(f"there is no such attribute{near_names(name[:99], fields)}")
                if value is None or value == "":
                    continue
                value = _READERS[field.type](value) if _is_plain(value) else self._any(field, value)
                if value is _AS_IN_A_FILE:
                    value = self._as_in_a_file(field, values[name])
                if not several and isinstance(value, Several):
                    raise ValueError("only a query can have a choice or a range")
                if value is not None:
                    read[field.column] = value
            except ValueError as error:
                raise Refusal(str(error), f"{place}.{name[:99]}".removeprefix(".")) from None
        return read

    def _any(self, field: Field, value: Any) -> Any:
        """One value, a choice or a range."""
        if _is_plain(value):
            read = _READERS[field.type](value)
            return self._as_in_a_file(field, value) if read is _AS_IN_A_FILE else read
        match value:
            case {"any_of": [*options]} if len(value) == 1:
                if len(list(_named(value))) > MOST_OPTIONS:
                    raise ValueError(f"any_of takes at most {MOST_OPTIONS} values")
                return AnyOf(*(self._any(field, option) for option in options))
            case {"between": [low, high]} if len(value) == 1 and _is_plain(low) and _is_plain(high):
                return Between(
                    *(end if end is None else self._any(field, end) for end in (low, high))
                )
        raise ValueError('expected a value, {"any_of": [...]} or {"between": [low, high]}')

    def _as_in_a_file(self, field: Field, text: str) -> Any:
        """Such as "1,5 kg", "24.12.2024" or "7..10"."""
        if not text.strip():
            return None
        known = KnownColumns({field.column: field.type}, learning=False)
        cases = self._examples.filter([field.column])
        try:
            table = load_queries({field.name: text}, Reading(), known, cases, Notices())
        except ValueError as error:
            cause = str(error).rpartition(f"{field.name!r}: ")[2].removeprefix("--query ")
            cause = cause.partition("; ")[0]  # what follows is advice on a command's options
            raise ValueError(cause) from None
        value = as_json(table[field.column].iloc[0])
        if isinstance(value, str) and _READERS[field.type](value) is _AS_IN_A_FILE:
            raise ValueError(f"expected a {field.type}, not {text!r:.60}")
        return value if value is None else self._any(field, value)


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


def readable(queries: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """With just the columns that this measure reads, which another of the store may not."""
    schema = measure.schema
    read = [*schema.query_columns, *schema.case_columns, *schema.tested_query_columns]
    return queries.reindex(columns=list(dict.fromkeys(read)))


def canonical(values: Values) -> str:
    """JSON text that equal rows share."""
    return json.dumps(values, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def _table(
    fields: Iterable[Field], labels: Iterable[Hashable], rows: Sequence[Values]
) -> pd.DataFrame:
    columns = {}
    for field in fields:
        name = field.name
        cells = [row.get(name) for row in rows]
        columns[field.column] = _column(field, cells)
    return pd.DataFrame(columns, pd.Index(list(labels)), copy=False)


def _column(field: Field, cells: list[Any]) -> Any:
    types = set(map(type, cells))
    if field.type == "list" or types & {AnyOf, Between}:
        return np.fromiter(cells, object, len(cells))
    if field.type == "text":
        return pd.array(cells, dtype="str")
    if field.type == "date":
        return pd.to_datetime(cells, format="ISO8601").array
    if field.type == "boolean":
        return pd.array(cells, dtype="boolean")
    if types == {int}:
        return np.array(cells)
    return np.array(cells, dtype=float)


def _stored(field: Field, value: Any) -> Any:
    if value is None or not _is_plain(value):
        return value
    if field.type == "number":
        return _number(float(value) if isinstance(value, str | bool) else value)
    return symbol_text(value) if field.type == "text" else value


def _object(key: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": {key: schema}, "required": [key]}


def _named(value: Any) -> Iterator[Any]:
    """The single values within a choice or a range, however it is nested."""
    if _is_plain(value):
        yield value
    for inner in () if _is_plain(value) else value.values():
        for one in inner if type(inner) is list else ():
            yield from _named(one)


def _is_plain(value: Any) -> bool:
    return type(value) is not dict


_AS_IN_A_FILE = object()


def _number(value: Any) -> Any:
    """Whole numbers are integers, so that 7 and 7.0 make one query."""
    if type(value) is str:
        return _AS_IN_A_FILE
    if type(value) not in (int, float) or not -_LARGEST < value < _LARGEST:
        raise ValueError(f"expected a finite number, not {value!r:.60}")
    return int(value) if value % 1 == 0 and abs(value) < _LARGEST_WHOLE else float(value)


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise ValueError(f"expected true or false, not {value!r:.60}")
    return value


def _date(value: Any) -> Any:
    if type(value) is not str:
        raise ValueError(f"expected a date such as 2024-02-01, not {value!r:.60}")
    try:
        # Python would also take 2024-02-01..12 for noon.
        return _AS_IN_A_FILE if ".." in value else _date_text(datetime.fromisoformat(value))
    except (ValueError, OverflowError):
        return _AS_IN_A_FILE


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


_READERS: dict[Type, Callable[[Any], Any]] = {
    "number": _number,
    "boolean": _boolean,
    "date": _date,
    "list": _list,
    "text": _text,
}
