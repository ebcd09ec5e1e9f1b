"""Encoding one query or case without building a table, which takes far longer than a search."""

from collections.abc import Callable, Collection, Hashable, Mapping
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import encode_attribute, encode_context
from simlearn.cases.frames import as_frame
from simlearn.cases.kinds import Attribute, Column, Levels, Merit
from simlearn.cases.query_values import Several
from simlearn.cases.schema import Encoded, Schema

Values = Mapping[Any, Any]
Codes = list[float]  # what `Encoded` holds for one row, if each of its values is one number

_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 256  # characters
_ABSENT = object()
_UNCHANGING = int | float | date | np.generic | Several


class RowEncoder:
    """Gives what the schema gives for a table of one row. Threads may share it.

    Plain numbers and dates are converted directly. Other values go through a table the first time.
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
        direct = None if scale is None else scale.direct_encoder()
        self.directly = direct or self._by_its_text
        self._columns = columns
        self._encode_table = encode_table
        self._remembered: dict[Hashable, Column] = {}
        self._of_texts: dict[str, float] = {}

    def column(self, row: Values) -> Column:
        code = self.directly(row.get(self.name))
        return self._through_a_table(row) if code is None else Column(np.array([code], float))

    def code(self, row: Values) -> float | None:
        """For what cannot be encoded `directly`."""
        column = self._through_a_table(row)
        if type(column) is not Column or column.store is not None:
            return None
        code = column.values.item()
        text = row.get(self.name)
        if len(self._columns) == 1 and type(text) is str and len(text) <= _LONGEST_REMEMBERED:
            _remember(self._of_texts, text, code)
        return code

    def _by_its_text(self, value: object) -> float | None:
        return self._of_texts.get(value) if type(value) is str else None

    def _through_a_table(self, row: Values) -> Column:
        key = tuple([_key(row.get(name, _ABSENT)) for name in self._columns])
        if (column := self._remembered.get(key)) is None:
            given = {name: row[name] for name in self._columns if name in row}
            column = self._encode_table(as_frame(given, "queries"))
            if None not in key:
                _remember(self._remembered, key, column)
        return column


def _codes(readers: list[_Reader], row: Values) -> Codes | None:
    codes = []
    for reader in readers:
        code = reader.directly(row.get(reader.name))
        if code is None and (code := reader.code(row)) is None:
            return None
        codes.append(code)
    return codes


def _remember(memory: dict[Any, Any], key: Hashable, value: object) -> None:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value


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
