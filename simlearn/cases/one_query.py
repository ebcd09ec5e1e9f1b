"""Encoding a single query without building a table, which takes far longer than a search."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import encode_attribute, encode_context
from simlearn.cases.frames import as_frame
from simlearn.cases.kinds import Attribute, Column, Levels, Merit, Number
from simlearn.cases.query_values import Several
from simlearn.cases.schema import Encoded, Schema

_NUMBERS = {float, int, np.float64}
_EXACT_IN_A_FLOAT = 2**53
_MOST_REMEMBERED = 4096
_LONGEST_REMEMBERED = 256  # characters
_ABSENT = "absent"  # a key that no value has, as theirs are tuples


class QueryEncoder:
    """Gives what `Schema.encode_queries` gives for a table of one row. Threads may share it.

    Plain numbers are converted directly. Other values go through a table the first time.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._accepted: set[tuple[Hashable, ...]] = set()

    def encode(self, query: Mapping[Any, Any], case_columns: Collection[Hashable]) -> Encoded:
        """The query's keys must be the measure's columns, or among `case_columns`."""
        self._check(query, case_columns)
        try:
            return [reader.encode(query) for reader in self._readers]
        except ValueError as error:
            raise ValueError(f"queries, {error}") from None

    def encode_several(
        self, queries: Sequence[Mapping[Any, Any]], case_columns: Collection[Hashable]
    ) -> Encoded | None:
        """As one table of them, unless a value has several parts or options."""
        for query in queries:
            self._check(query, case_columns)
        try:
            columns = [[reader.code(query) for query in queries] for reader in self._readers]
        except ValueError as error:
            raise ValueError(f"queries, {error}") from None
        if any(None in codes for codes in columns):
            return None
        return [Column(np.array(codes)) for codes in columns]

    def _check(self, query: Mapping[Any, Any], case_columns: Collection[Hashable]) -> None:
        if (keys := tuple(query)) not in self._accepted:
            self._schema.check_query_columns(keys, case_columns)
            if len(self._accepted) < _MOST_REMEMBERED:
                self._accepted.add(keys)

    @cached_property
    def _readers(self) -> list["_Reader"]:
        parts: list[Attribute | Levels] = [*self._schema.attributes, *self._schema.contexts]
        return list(map(_Reader, parts))


class _Reader:
    """Encodes what one attribute or context reads of a query."""

    def __init__(self, part: Attribute | Levels) -> None:
        self._encode_table: Callable[[pd.DataFrame], Column]
        if isinstance(part, Levels):
            self._columns: tuple[Hashable, ...] = (part.column,)
            self._encode_table = partial(encode_context, part)
        else:
            self._columns = part.query_columns
            self._encode_table = partial(encode_attribute, part)
        scale = part.by if isinstance(part, Merit) else part
        numeric = isinstance(scale, Number) or (
            isinstance(scale, Levels) and scale.scale == "number"
        )
        self._scale: Any = scale if numeric else None
        self._remembered: dict[Hashable, Column] = {}

    def encode(self, query: Mapping[Any, Any]) -> Column:
        number = self._number(query)
        return self._through_a_table(query) if number is None else Column(np.array([number]))

    def code(self, query: Mapping[Any, Any]) -> float | None:
        """The encoded value, if that is one number."""
        if (number := self._number(query)) is not None:
            return number
        column = self._through_a_table(query)
        return column.values.item() if type(column) is Column and column.store is None else None

    def _number(self, query: Mapping[Any, Any]) -> float | None:
        if self._scale is None:
            return None
        value: Any = query.get(self._columns[0])
        plain = type(value) in _NUMBERS and abs(value) < _EXACT_IN_A_FLOAT
        return self._scale.encode_number(value) if plain else None

    def _through_a_table(self, query: Mapping[Any, Any]) -> Column:
        key = tuple([_key(query[name]) if name in query else _ABSENT for name in self._columns])
        if (column := self._remembered.get(key)) is None:
            given = {name: query[name] for name in self._columns if name in query}
            column = self._encode_table(as_frame(given, "queries"))
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            if None not in key:
                self._remembered[key] = column
        return column


def _key(value: object) -> Hashable:
    """What a value is remembered by, or None if it is too large or could change."""
    if isinstance(value, str):
        return (str, value) if len(value) <= _LONGEST_REMEMBERED else None
    if value is None or isinstance(value, int | float | date | np.generic | Several):
        kind: object = type(value)
        return (kind, text) if len(text := repr(value)) <= _LONGEST_REMEMBERED else None
    return None
