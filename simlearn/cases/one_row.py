"""Encoding one query or case without building a table, which takes far longer than a search."""

from collections.abc import Callable, Collection, Hashable, Mapping
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import Alternatives, Options, encode_attribute, encode_context
from simlearn.cases.frames import as_frame
from simlearn.cases.kinds import Attribute, Column, Difference, Levels, Merit
from simlearn.cases.kinds.attribute import never_directly
from simlearn.cases.query_values import Between, Several
from simlearn.cases.schema import Encoded, Schema

Values = Mapping[Any, Any]
Codes = list[float]  # what `Encoded` holds for one row, if each of its values is one number

_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 256  # characters
_ABSENT = object()
_UNCHANGING = int | float | date | np.generic | Several


class RowEncoder:
    """Gives what the schema gives for a table of one row. Threads may share it.

    Plain numbers, dates and symbols are converted directly. Others go through a table at first.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._accepted: set[tuple[Hashable, ...]] = set()

    def __reduce__(self) -> tuple[type, tuple[Schema]]:
        return RowEncoder, (self._schema,)

    def query_codes(self, query: Values, case_columns: Collection[Hashable]) -> Codes | None:
        """None if a value has several parts or options.

        The query's keys must be the measure's columns, or among `case_columns`.
        """
        if (keys := tuple(query)) not in self._accepted:
            self._schema.check_query_columns(keys, case_columns)
            if len(self._accepted) < _MOST_REMEMBERED:
                self._accepted.add(keys)
        try:
            return _codes(self._of_queries, query)
        except ValueError as error:
            raise ValueError(f"queries, {error}") from None

    def query_columns(self, query: Values) -> Encoded:
        """For a query that has no `query_codes`."""
        try:
            return [reader.column(query) for reader in self._of_queries]
        except ValueError as error:
            raise ValueError(f"queries, {error}") from None

    def case_codes(self, case: Values) -> Codes | None:
        """None if a value has several parts, or if `Schema.encode_cases` would refuse it."""
        if any(isinstance(value, Several) for value in case.values()):
            return None
        try:
            return _codes(self._of_cases, case)
        except ValueError:
            return None

    @cached_property
    def _of_queries(self) -> list["_Reader"]:
        schema = self._schema
        readers = []
        for attribute in schema.attributes:
            scale = attribute.by if isinstance(attribute, Merit) else attribute
            encode = partial(encode_attribute, attribute)
            readers.append(_Reader(attribute.query_columns, scale, encode))
        for context in schema.contexts:
            readers.append(_Reader((context.column,), context, partial(encode_context, context)))
        return readers

    @cached_property
    def _of_cases(self) -> list["_Reader"]:
        return [
            _Reader(a.case_columns, a.of if isinstance(a, Merit) else a, a.encode_cases)
            for a in self._schema.attributes
        ]


class _Reader:
    """Encodes the columns that one attribute or context reads."""

    def __init__(
        self,
        columns: tuple[Hashable, ...],
        scale: Attribute | Levels | None,
        encode_table: Callable[[pd.DataFrame], Column],
    ) -> None:
        self.name = columns[0] if columns else _ABSENT
        self.directly = never_directly if scale is None else scale.direct_encoder()
        self._takes_ranges = isinstance(scale, Difference)
        self._columns = columns
        self._encode_table = encode_table
        self._remembered: dict[Hashable, Column] = {}

    def column(self, row: Values) -> Column:
        value = row.get(self.name)
        if (code := self.directly(value)) is not None:
            return Column(np.array([code], float))
        if self._takes_ranges and isinstance(value, Between):
            low = -np.inf if value.low is None else self.directly(value.low)
            high = np.inf if value.high is None else self.directly(value.high)
            if low is not None and high is not None and low <= high:
                ends = np.array([[low], [high]], float)
                return Alternatives.of(Options(np.zeros(1, int), *ends), store=None)
        return self._through_a_table(row)

    def code(self, row: Values) -> float | None:
        """For what cannot be encoded `directly`."""
        if isinstance(row.get(self.name), Several):
            return None
        column = self._through_a_table(row)
        return column.values.item() if type(column) is Column and column.store is None else None

    def _through_a_table(self, row: Values) -> Column:
        key = tuple([_key(row.get(name, _ABSENT)) for name in self._columns])
        if (column := self._remembered.get(key)) is None:
            given = {name: row[name] for name in self._columns if name in row}
            column = self._encode_table(as_frame(given, "queries"))
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            if None not in key:
                self._remembered[key] = column
        return column


def _codes(readers: list[_Reader], row: Values) -> Codes | None:
    codes = []
    for reader in readers:
        code = reader.directly(row.get(reader.name))
        if code is None and (code := reader.code(row)) is None:
            return None
        codes.append(code)
    return codes


def _key(value: object) -> Hashable:
    """What a value is remembered by, or None if it is too large or could change."""
    if value is _ABSENT:
        return value
    if isinstance(value, str):
        return (str, value) if len(value) <= _LONGEST_REMEMBERED else None
    if value is None or value is pd.NA or isinstance(value, _UNCHANGING):
        kind: object = type(value)
        return (kind, text) if len(text := repr(value)) <= _LONGEST_REMEMBERED else None
    return None
