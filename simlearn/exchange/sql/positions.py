"""The position of a pair on its curve, for each kind that SQL can compare."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from simlearn.cases.kinds import Attribute, Cyclic, Date, Number, Place
from simlearn.cases.kinds.place import EARTH_RADIUS
from simlearn.exchange.sql.dialects import Dialect, Sql
from simlearn.exchange.sql.rows import Row


class Position(NamedTuple):
    """`value` means nothing unless the query and the case both give theirs."""

    value: Sql
    asked: Sql
    offered: Sql


def position(attribute: Attribute, query: Row, case: Row) -> Position:
    return POSITIONS[attribute.kind](attribute, query, case)


def _of_numbers(attribute: Number, query: Row, case: Row) -> Position:
    asked = query.number(attribute.column, attribute.origin)
    offered = case.number(attribute.column, attribute.origin)
    if attribute.scale == "linear":
        return _difference(case.dialect, asked, offered)
    number = case.dialect.number

    def logarithm(value: Sql) -> Sql:
        value = f"({value} + {number(attribute.shift)})" if attribute.shift else value
        if (knee := attribute.linear_below) is None:
            return f"ln({value})"
        line = f"{case.dialect.least}({value} / {number(knee)} - 1, 0)"
        return f"(ln({case.dialect.greatest}({value}, {number(knee)})) + {line})"

    ratio = f"({logarithm(offered)} - {logarithm(asked)})"
    return _difference(case.dialect, asked, offered)._replace(value=ratio)


def _of_dates(attribute: Date, query: Row, case: Row) -> Position:
    asked = query.days(attribute.column, attribute.origin)
    return _difference(case.dialect, asked, case.days(attribute.column, attribute.origin))


def _round_a_cycle(attribute: Cyclic, query: Row, case: Row) -> Position:
    straight = _difference(
        case.dialect, query.number(attribute.column), case.number(attribute.column)
    )
    period = case.dialect.number(attribute.period)
    turns = f"floor({straight.value} / {period} + 0.5)"
    return straight._replace(value=f"({straight.value} - {period} * {turns})")


def _on_the_globe(attribute: Place, query: Row, case: Row) -> Position:
    """By the haversine formula."""
    asked_north, asked_east = _coordinates(attribute, query)
    north, east = _coordinates(attribute, case)
    degree = case.dialect.number(math.pi / 180)
    haversine = (
        f"power(sin(({east} - {asked_east}) * {degree} / 2), 2)"
        f" * cos({north} * {degree}) * cos({asked_north} * {degree})"
        f" + power(sin(({north} - {asked_north}) * {degree} / 2), 2)"
    )
    angle = f"asin(sqrt({case.dialect.least}({haversine}, 1)))"
    return Position(
        f"({angle} * {case.dialect.number(2 * EARTH_RADIUS)})",
        asked=case.dialect.is_number(f"({asked_north} + {asked_east})"),
        offered=case.dialect.is_number(f"({north} + {east})"),
    )


def _coordinates(place: Place, row: Row) -> tuple[Sql, Sql]:
    """The latitude and the longitude."""
    if place.longitude is not None:
        return row.number(place.column), row.number(place.longitude)
    first = row.dialect.as_coordinate(row.cell(place.column), 1)
    second = row.dialect.as_coordinate(row.cell(place.column), 2)
    return (first, second) if place.first == "latitude" else (second, first)


def _difference(dialect: Dialect, asked: Sql, offered: Sql) -> Position:
    return Position(f"({offered} - {asked})", dialect.is_number(asked), dialect.is_number(offered))


POSITIONS: dict[str, Callable[[Any, Row, Row], Position]] = {
    "number": _of_numbers,
    "date": _of_dates,
    "cyclic": _round_a_cycle,
    "place": _on_the_globe,
}
