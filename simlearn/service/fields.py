"""The columns of cases and queries: reading rows of them, and making tables."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from simlearn.base.wording import near_names
from simlearn.cases.compared_columns import sets_of_queries
from simlearn.cases.inference import kind_of
from simlearn.cases.query_values import AnyOf, Between, Several, plain_values
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_queries
from simlearn.measure.measure import Measure
from simlearn.service.refusals import MOST_OPTIONS, MOST_TEXTS, Refusal, check_size
from simlearn.service.values import (
    READERS,
    TRUTHS,
    FreeText,
    Type,
    Values,
    as_json,
    as_stored,
    as_values,
    is_free_text,
    is_single,
    singles,
)
from simlearn.tables.reading import Reading
from simlearn.tables.reading.notation import Notation, units_of

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "timedelta", "timedelta64"}


@dataclass(frozen=True)
class Field:
    """One column. A store's fields never change, whichever measure is live."""

    column: str | int
    kind: str  # "ignore" if no measure is to read it
    type: Type
    in_cases: bool
    partner: str | None = None  # the cases' column that a must-have compares it with

    @property
    def name(self) -> str:
        return str(self.column)


def notation_of(measure: Measure, cases: pd.DataFrame, queries: pd.DataFrame | None) -> Notation:
    """That of the cases, with the units of the columns that only queries have."""
    known = KnownColumns.of_measure(measure)
    dated = cases.select_dtypes(["datetime", "datetimetz"])  # nothing tells a date from days here
    notation = known.query_notation(cases.drop(columns=dated.columns))
    return replace(notation, units=units_of(queries) | notation.units)


def fields_of(measure: Measure, cases: pd.DataFrame, queries: pd.DataFrame | None) -> list[Field]:
    """The cases' columns, and then those that only queries have."""
    known = KnownColumns.of_measure(measure)
    fields = [
        _field(values, known.kinds.get(name), in_cases=True) for name, values in cases.items()
    ]
    # For the columns that no query gives as yet.
    types: dict[Any, Type] = dict.fromkeys(notation_of(measure, cases, queries).units, "number")
    types |= {field.name: field.type for field in fields}
    types |= {own: types[name] for own, name in known.partners.items() if name in types}
    types |= {name: "list" for one in known.conditions for name in sets_of_queries(one.tree)}
    asked = pd.DataFrame() if queries is None else queries
    for name in dict.fromkeys([*asked, *known.query_kinds]):
        if name not in cases:
            values = plain_values(asked[name]) if name in asked else pd.Series(name=name)
            kind = known.query_kinds.get(name)
            if kind in (None, "ignore") and values.count():
                kind = kind_of(values)
            field = replace(_field(values, kind, in_cases=False), partner=known.partners.get(name))
            is_open = kind in (None, "ignore")
            fields.append(replace(field, type=types.get(name, field.type)) if is_open else field)
    return fields


def _field(values: pd.Series, kind: str | None, *, in_cases: bool) -> Field:
    held = infer_dtype(values)
    as_read = kind or kind_of(values)
    found: Type = "text"
    if held == "boolean" or (as_read == "symbol" and _holds_truths(values)):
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


def _holds_truths(values: pd.Series) -> bool:
    """A file's "true" and "false" stay text when they are read as a measure's symbols."""
    texts = {str(value).lower() for value in values.dropna().unique()}
    return bool(texts) and texts <= TRUTHS.keys()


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

    def read_plain_query(self, values: Values) -> dict[Hashable, Any]:
        """As `read_query`, sooner. What is not plain raises a `KeyError` or a `ValueError`."""
        read: dict[Hashable, Any] = {}
        for name, value in values.items():
            field = self.by_name[name]
            if value is not None and value != "":
                read[field.column] = READERS[field.type](value)
        return read

    def check_effort(self, rows: Iterable[Values], place: str) -> None:
        """Refuse a batch that would take long to read."""
        n_texts = sum(
            is_free_text(self.by_name[name].type, one)
            for row in rows
            for name in row.keys() & self.by_name
            for one in singles(row[name])
        )
        check_size(n_texts, MOST_TEXTS, "numbers and dates as text", place)

    def whole(self, case: Values) -> Values:
        """A stored case with every column, in their order."""
        return {name: case.get(name) for name in self.of_cases}

    def by_column(self, case: Values) -> dict[Hashable, Any]:
        """A stored case as a row of `cases` would have it."""
        row: dict[Hashable, Any] = {}
        for name, value in case.items():
            field = self.of_cases[name]
            row[field.column] = pd.Timestamp(value) if field.type == "date" else value
        return row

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
        fields = map(self.by_name.__getitem__, names)
        columns = [as_stored(field.type, table[field.column]) for field in fields]
        return [
            {name: value for name, value in zip(names, row, strict=True) if value is not None}
            for row in zip(*columns, strict=True)
        ]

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
                value = self._any(field, value)
                if not several and isinstance(value, Several):
                    raise ValueError("only a query can have a choice or a range")
                if value is not None:
                    read[field.column] = value
            except ValueError as error:
                raise Refusal(str(error), f"{place}.{name[:99]}".removeprefix(".")) from None
        return read

    def _any(self, field: Field, value: Any) -> Any:
        """One value, a choice or a range."""
        if is_single(value):
            try:
                return READERS[field.type](value)
            except FreeText:
                return self._as_in_a_file(field, value)
        match value:
            case {"any_of": [*options]} if len(value) == 1:
                if len(list(singles(value))) > MOST_OPTIONS:
                    raise ValueError(f"any_of takes at most {MOST_OPTIONS} values")
                return AnyOf(*(self._any(field, option) for option in options))
            case {"between": [low, high]} if len(value) == 1 and is_single(low) and is_single(high):
                return Between(
                    *(end if end is None else self._any(field, end) for end in (low, high))
                )
        raise ValueError('expected a value, {"any_of": [...]} or {"between": [low, high]}')

    def _as_in_a_file(self, field: Field, text: str) -> Any:
        """Such as "1,5 kg", "24.12.2024" or "7..10"."""
        if not text.strip():
            return None
        known = KnownColumns({field.column: field.type}, learning=False)
        like = field.partner or field.column
        cases = self._examples.filter([like]).rename(columns={like: field.column})
        try:
            table = load_queries({field.name: text}, Reading(), known, cases, Notices())
        except ValueError as error:
            cause = str(error).rpartition(f"{field.name!r}: ")[2].removeprefix("--query ")
            cause = cause.partition("; ")[0]  # what follows is advice on a command's options
            raise ValueError(cause) from None
        value = as_json(table[field.column].iloc[0])
        if is_free_text(field.type, value):
            raise ValueError(f"expected a {field.type}, not {text!r:.60}")
        return value if value is None else self._any(field, value)


def readable(queries: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """With just the columns that this measure reads, which another of the store may not."""
    schema = measure.schema
    read = [*schema.query_columns, *schema.case_columns, *schema.tested_query_columns]
    return queries.reindex(columns=list(dict.fromkeys(read)))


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
