"""What the engines write differently: literals, reading a cell, look-ups and naming a value."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import ClassVar

from simlearn.base.wording import listing

Sql = str  # an expression that needs no brackets around it

_COLUMNS_IN_A_ROW = 1_000
_ZONE = r"[T ][0-9][0-9:.]* ?(Z|[+-][0-9:]+)$"
_DEGREES = r"([-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE]-[0-9]+)?)"
_PAIR = rf"^[^-+0-9]*{_DEGREES}[ ,;|]+{_DEGREES}[^0-9]*$"


class Dialect(ABC):
    """Each reader of a cell gives NULL for a gap, or passes on a NaN."""

    greatest: ClassVar[str] = "greatest"
    least: ClassVar[str] = "least"
    ignores_case_of_names: ClassVar[bool] = True
    shares_calls: ClassVar[bool] = False  # whether a repeated call outside a CASE is made once
    longest_repetition: ClassVar[int] = 2_000  # in characters; past it, a value gets a name

    def __init__(self) -> None:
        self._names = (f"value_{number}" for number in count(1))

    def name(self, name: str | int) -> Sql:
        return _quoted(str(name), '"')

    def text(self, text: str) -> Sql:
        return _quoted(text, "'")

    def number(self, value: float) -> Sql:
        digits = self._double(repr(abs(float(value))))
        return f"(-{digits})" if value < 0 else digits

    def is_number(self, value: Sql) -> Sql:
        """False for NULL and NaN."""
        return f"(({value} <> 'NaN') IS TRUE)"

    def reusing(self, value: Sql, body: Callable[[Sql], Sql]) -> Sql:
        """`body` of a value that it may mention many times."""
        name = next(self._names)
        mention = f"\0{name}\0"  # no name or text holds a NUL
        written = body(mention)
        if (written.count(mention) - 1) * len(value) <= self.longest_repetition:
            return written.replace(mention, value)
        return self._named(name, value, written.replace(mention, self._mention(name)))

    def apart(self, values: Sequence[Sql], body: Callable[[Sequence[Sql]], Sql]) -> Sql:
        """`body` of values, where it and they may each be deeply nested."""
        return body(values)

    def item(self, index: Sql, values: Sequence[float]) -> Sql:
        """`values[index]`, for an index that is in range or NULL."""
        return self.value_for(index, dict(enumerate(values)))

    def value_for(self, key: Sql, values: Mapping[int, float]) -> Sql:
        """NULL for a key that is not listed."""
        return choice(key, {str(own): self.number(value) for own, value in values.items()})

    @abstractmethod
    def code_for(self, text: Sql, codes: Mapping[str, int]) -> Sql:
        """NULL for a text that is not listed."""

    @abstractmethod
    def as_number(self, cell: Sql, origin: int = 0) -> Sql:
        """A double. Integers are measured from `origin` before they can lose digits."""

    @abstractmethod
    def as_seconds(self, cell: Sql, origin: int) -> Sql:
        """A date or a time, from `origin` seconds after 1970. One without a zone is in UTC."""

    @abstractmethod
    def as_coordinate(self, cell: Sql, which: int) -> Sql:
        """Number 1 or 2 of a pair."""

    @abstractmethod
    def as_text(self, cell: Sql) -> Sql: ...

    @abstractmethod
    def folded(self, text: Sql) -> Sql:
        """Without spaces, and in lower case at least from A to Z."""

    def _double(self, digits: str) -> Sql:
        return digits

    def _mention(self, name: str) -> Sql:
        return f"{name}.x"

    def _named(self, name: str, value: Sql, body: Sql) -> Sql:
        # The OFFSET keeps a planner from writing the value out again at each mention.
        return f"(SELECT {body} FROM (SELECT {value} AS x LIMIT 1 OFFSET 0) AS {name})"


class SQLite(Dialect):
    """Any cell may hold text, and dates always do."""

    greatest = "max"
    least = "min"

    def is_number(self, value: Sql) -> Sql:
        return f"({value} IS NOT NULL)"

    def apart(self, values: Sequence[Sql], body: Callable[[Sequence[Sql]], Sql]) -> Sql:
        """Side by side, as the parser's stack has room for only 100 open tokens."""
        names = [next(self._names) for _ in values]
        named = [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]
        rows = [
            f"(SELECT {', '.join(named[start : start + _COLUMNS_IN_A_ROW])})"
            for start in range(0, len(named), _COLUMNS_IN_A_ROW)
        ]
        return f"(SELECT {body(names)} FROM {', '.join(rows)})"

    def code_for(self, text: Sql, codes: Mapping[str, int]) -> Sql:
        return choice(text, {self.text(own): str(code) for own, code in codes.items()})

    def as_number(self, cell: Sql, origin: int = 0) -> Sql:
        return f"(nullif({cell}, '') - {origin} + 0.0)" if origin else f"(nullif({cell}, '') + 0.0)"

    def as_seconds(self, cell: Sql, origin: int) -> Sql:
        # The date functions would round to milliseconds, so the fraction is read apart.
        rest = f"substr({cell}, 20)"
        whole = f"unixepoch(substr({cell}, 1, 19) || ltrim({rest}, '.0123456789'))"
        return f"({whole} - ({origin}) + ({rest} GLOB '.*') * CAST({rest} AS REAL))"

    def as_coordinate(self, cell: Sql, which: int) -> Sql:
        decimal_mark = f"iif({cell} GLOB '*[0-9],[0-9]*[ ;|]*[0-9]*', ',', '.')"
        pair = f"replace(ltrim({cell}, 'POINTpoint[( '), {decimal_mark}, '.')"
        if which == 2:
            pair = f"ltrim(ltrim({pair}, '+-.0123456789eE'), ' ,;|')"
        return f"(CAST({pair} AS REAL) * nullif({cell} GLOB '*[0-9]*', 0))"

    def as_text(self, cell: Sql) -> Sql:
        return f"({cell} || '')"  # a cast would keep the column's collation

    def folded(self, text: Sql) -> Sql:
        # Only common spaces go from the middle, as the parser allows few calls within calls.
        ends = f"trim({text}, char(9, 10, 11, 12, 13, 32, 160, 8201, 8239, 12288))"
        return f"lower(replace(replace(replace({ends}, ' ', ''), char(160), ''), char(9), ''))"


class DuckDB(Dialect):
    shares_calls = True
    longest_repetition = 50_000  # as a name is slower than a shared call

    def item(self, index: Sql, values: Sequence[float]) -> Sql:
        return f"list_extract({self._list(values, 'DOUBLE')}, {index} + 1)"

    def value_for(self, key: Sql, values: Mapping[int, float]) -> Sql:
        place = f"list_position({self._list(list(values), 'BIGINT')}, {key})"
        return f"list_extract({self._list(list(values.values()), 'DOUBLE')}, {place})"

    def code_for(self, text: Sql, codes: Mapping[str, int]) -> Sql:
        # The cast to an ENUM is a look-up in a hash table.
        place = f"enum_code(TRY_CAST({text} AS ENUM({', '.join(map(self.text, codes))})))"
        place = f"CAST({place} AS BIGINT)"
        if list(codes.values()) == list(range(len(codes))):
            return place
        return f"list_extract({self._list(list(codes.values()), 'BIGINT')}, {place} + 1)"

    def as_number(self, cell: Sql, origin: int = 0) -> Sql:
        cell = f"{cell} - CAST({origin} AS HUGEINT)" if origin else cell
        return f"CAST({cell} AS DOUBLE)"

    def as_seconds(self, cell: Sql, origin: int) -> Sql:
        zoned = f"epoch_us(CAST({cell} AS TIMESTAMPTZ))"
        plain = f"epoch_us(CAST({cell} AS TIMESTAMP))"
        text = self.as_text(cell)
        microseconds = first_of(
            {
                f"typeof({cell}) = 'TIMESTAMP WITH TIME ZONE'": zoned,
                f"typeof({cell}) <> 'VARCHAR'": plain,
                f"regexp_matches({text}, '{_ZONE}')": zoned,
                f"{text} <> ''": plain,
            }
        )
        return f"(({microseconds} - ({origin * 10**6})) / 1e6)"

    def as_coordinate(self, cell: Sql, which: int) -> Sql:
        digits = f"regexp_extract({self.as_text(cell)}, '{_PAIR}', {which})"
        return first_of(
            {f"suffix(typeof({cell}), ']')": f"list_extract(CAST({cell} AS DOUBLE[]), {which})"},
            otherwise=f"TRY_CAST(replace({digits}, ',', '.') AS DOUBLE)",
        )

    def as_text(self, cell: Sql) -> Sql:
        return f"CAST({cell} AS VARCHAR)"

    def folded(self, text: Sql) -> Sql:
        return rf"lower(nfc_normalize(regexp_replace({text}, '[\s\v\pZ]', '', 'g')))"

    def _double(self, digits: str) -> Sql:
        return digits if "e" in digits else f"{digits}e0"  # or it would be a DECIMAL

    def _list(self, values: Sequence[float], of: str) -> Sql:
        """From one text, which is parsed much faster than a literal for each value."""
        return f"CAST('[{', '.join(map(str, values))}]' AS {of}[])"

    def _mention(self, name: str) -> Sql:
        return name

    def _named(self, name: str, value: Sql, body: Sql) -> Sql:
        return f"list_extract(list_transform([{value}], lambda {name}: {body}), 1)"


class PostgreSQL(Dialect):
    ignores_case_of_names = False

    def text(self, text: str) -> Sql:
        if "\\" not in text:
            return super().text(text)
        # An escape string reads the same under any `standard_conforming_strings`.
        return "E" + super().text(text.replace("\\", "\\\\"))

    def item(self, index: Sql, values: Sequence[float]) -> Sql:
        return f"('{{{', '.join(map(str, values))}}}'::float8[])[{index} + 1]"

    def code_for(self, text: Sql, codes: Mapping[str, int]) -> Sql:
        for symbol in codes:
            _check_text(symbol)
        return f"({self.text(json.dumps(codes, ensure_ascii=False))}::jsonb -> {text})::bigint"

    def as_number(self, cell: Sql, origin: int = 0) -> Sql:
        cell = f"({cell}::numeric - {origin})" if origin else cell
        return f"{cell}::float8"

    def as_seconds(self, cell: Sql, origin: int) -> Sql:
        zoned = f"extract(epoch FROM {cell}::timestamptz)"
        plain = f"extract(epoch FROM {cell}::timestamp)"
        seconds = first_of(
            {
                f"pg_typeof({cell}) = 'timestamptz'::regtype": zoned,
                f"pg_typeof({cell}) IN ('date'::regtype, 'timestamp'::regtype)": plain,
                f"{cell}::text ~ '{_ZONE}'": zoned,
                f"{cell}::text <> ''": plain,
            }
        )
        return f"({seconds} - ({origin}))::float8"

    def as_coordinate(self, cell: Sql, which: int) -> Sql:
        return f"replace((regexp_match({cell}::text, '{_PAIR}'))[{which}], ',', '.')::float8"

    def as_text(self, cell: Sql) -> Sql:
        return f"{cell}::text"

    def folded(self, text: Sql) -> Sql:
        spaces = self.text(r"[\s\u00a0\u2000-\u200a\u202f\u3000]")
        return f"lower(regexp_replace(normalize({text}, NFKC), {spaces}, '', 'g'))"

    def _double(self, digits: str) -> Sql:
        return f"{digits}::float8"


_DIALECTS: dict[str, type[Dialect]] = {"duckdb": DuckDB, "postgresql": PostgreSQL, "sqlite": SQLite}


def dialect_named(name: str) -> Dialect:
    known = str(name).lower()
    known = "postgresql" if known == "postgres" else known
    if known not in _DIALECTS:
        raise ValueError(f"the dialect must be one of {listing(_DIALECTS)}, not {name!r}")
    return _DIALECTS[known]()


def first_of(branches: Mapping[Sql, Sql], otherwise: Sql = "NULL") -> Sql:
    """The value of the first test that is true."""
    return choice("", branches, otherwise)


def choice(key: Sql, branches: Mapping[Sql, Sql], otherwise: Sql = "NULL") -> Sql:
    """The value that is listed for `key`."""
    if not branches:
        return otherwise
    words = ["CASE", key, *(f"WHEN {test} THEN {value}" for test, value in branches.items())]
    words += ["END"] if otherwise == "NULL" else ["ELSE", otherwise, "END"]
    return " ".join(filter(None, words))


def _quoted(text: str, quote: str) -> Sql:
    _check_text(text)
    return quote + text.replace(quote, 2 * quote) + quote


def _check_text(text: str) -> None:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character, which SQL cannot write")
