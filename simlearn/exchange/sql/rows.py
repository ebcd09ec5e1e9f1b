"""The query's and the case's row, and how their cells are read."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from simlearn.base.wording import listing, near_names
from simlearn.cases.kinds.vocabulary import folded
from simlearn.cases.schema import Schema
from simlearn.exchange.sql.dialects import Dialect, Sql, dialect_named, first_of

Name = str | int


@dataclass(frozen=True)
class Row:
    """A table's name or alias. If its `columns` are given, any other is a gap."""

    dialect: Dialect
    alias: str
    columns: Collection[str] | None = None

    def has(self, *columns: Name) -> bool:
        return self.columns is None or all(str(column) in self.columns for column in columns)

    def cell(self, column: Name) -> Sql:
        return f"{self.dialect.name(self.alias)}.{self.dialect.name(column)}"

    def number(self, column: Name, origin: int = 0) -> Sql:
        return self.dialect.as_number(self.cell(column), origin)

    def days(self, column: Name, origin: str = "1970-01-01") -> Sql:
        seconds = self.dialect.as_seconds(self.cell(column), int(pd.Timestamp(origin).timestamp()))
        return f"({seconds} / 86400)"

    def text(self, column: Name) -> Sql:
        return self.dialect.as_text(self.cell(column))

    def has_symbol(self, column: Name) -> Sql:
        return f"(({self.dialect.folded(self.text(column))} <> '') IS TRUE)"

    def code(self, column: Name, symbols: Sequence[str]) -> Sql:
        """The symbol's place among `symbols`, however it is spelt. NULL for a gap or another."""
        if not symbols:
            return "CAST(NULL AS INTEGER)"
        text = self.text(column)
        exact = self.dialect.code_for(text, {symbol: code for code, symbol in enumerate(symbols)})
        if not (spellings := _spellings(symbols)):
            return exact
        return f"coalesce({exact}, {self.dialect.code_for(self.dialect.folded(text), spellings)})"


def pair_of_rows(
    schema: Schema, query: str, case: str, dialect: str, query_columns: Iterable[Name] | None
) -> tuple[Row, Row]:
    """The query's row and the case's, from what a user says of them."""
    engine = dialect_named(dialect)
    for alias in (query, case):
        if not isinstance(alias, str) or not alias:
            raise ValueError(f"query and case must each name a table, not {alias!r}")
    if query.lower() == case.lower():
        raise ValueError(f"query and case must name two tables, not both {case!r}")
    readable = pd.Index([*schema.query_columns, *schema.case_columns]).map(str).unique()
    if engine.ignores_case_of_names:
        alike = readable[readable.map(lambda name: name.encode().lower()).duplicated(keep=False)]
        if len(alike):
            raise ValueError(f"{dialect} cannot tell the columns {listing(alike)} apart")
    if query_columns is None:
        return Row(engine, query), Row(engine, case)
    given = [query_columns] if isinstance(query_columns, str) else list(map(str, query_columns))
    known = {*readable, *map(str, schema.unused), *schema.ignored, *schema.tested_query_columns}
    if unknown := [name for name in given if name not in known]:
        hint = near_names(unknown[0], known)
        raise ValueError(f"the measure knows no column {listing(unknown)} of queries{hint}")
    return Row(engine, query, set(given)), Row(engine, case)


def spelling(dialect: Dialect, text: Sql) -> Sql:
    """What is equal for two spellings of a symbol that no list holds."""
    plain = dialect.folded(text)
    whole = {f"ltrim({text}, ' -0123456789') = ''": "'.0'"}
    return f"({plain} || {first_of(whole, otherwise=dialect.text(''))})"


def _spellings(symbols: Sequence[str]) -> dict[str, int]:
    """The code for each text that an engine may fold a spelling of one of the symbols to."""
    meanings: dict[str, list[int]] = {}
    for code, symbol in enumerate(symbols):
        meanings.setdefault(folded(symbol), []).append(code)
    return {
        text: codes[0]
        for meaning, codes in meanings.items()
        if len(codes) == 1
        for text in _folded_variants(symbols[codes[0]])
        if text and folded(text) == meaning
    }


def _folded_variants(symbol: str) -> Iterator[str]:
    """SQLite, and PostgreSQL in the C locale, know only the case of A to Z, so list the rest."""
    meaning = folded(symbol)
    yield from (meaning, f"{meaning}.0", {"1": "true", "0": "false"}.get(meaning, meaning))
    if symbol.isascii():
        return
    for cased in (symbol, symbol.lower(), symbol.upper(), symbol.title(), symbol.capitalize()):
        for form in ("NFC", "NFD"):
            variant = "".join(unicodedata.normalize(form, cased).split())
            yield variant.lower()
            yield "".join(map(str.lower, variant))  # a last sigma is like any other
            yield re.sub("[A-Z]+", lambda letters: letters[0].lower(), variant)
