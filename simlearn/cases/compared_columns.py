"""The columns that a condition compares with each other, which must be read in the same way."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

import pandas as pd

from simlearn.cases.condition_tree import COMPARISONS, Field, Node, Operation, fields
from simlearn.tables.reading.notation import DURATION, are_of_one_quantity, are_one_unit

_SCALING = ("*", "/", "//", "%", "**")
_UNITS_OF_TYPES = {"M": "day", "m": DURATION}  # in which dates and durations add up


def partners(tree: Operation) -> dict[str, str]:
    """For each column of the query that is compared with just one of the case, that one."""
    found = {}
    for comparison in _tests(tree, COMPARISONS):
        sides = {f.of_query: f.name for f in comparison.operands if isinstance(f, Field)}
        if len(sides) == 2:
            found[sides[True]] = sides[False]
    return found


def sets_of_queries(tree: Operation) -> set[str]:
    """The columns of the query that may hold several items."""
    return {f.name for test in _tests(tree, ["within"]) for f in fields(test) if f.of_query}


def unit_of(values: pd.Series, units: Mapping[str, str], name: str) -> str | None:
    """That of the column `name`, as a condition reckons with it."""
    return _UNITS_OF_TYPES.get(values.dtype.kind) or units.get(name)


def units_for_queries(
    tree: Operation, cases: pd.DataFrame, units: Mapping[str, str]
) -> dict[str, str]:
    """For each own column of the query that is set against one of the `cases`, its unit."""
    found = {}
    for comparison in _tests(tree, COMPARISONS):
        columns = [] if _scales(comparison) else list(fields(comparison))
        offered = (unit_of(cases[f.name], units, f.name) for f in columns if f.name in cases)
        if unit := next(filter(None, offered), None):
            found.update({f.name: unit for f in columns if f.of_query and f.name not in cases})
    return found


def check_comparable(tree: Operation, units: Mapping[Field, str | None]) -> None:
    """Refuse a comparison of numbers in two units."""
    for comparison in _tests(tree, COMPARISONS):
        known = [(f, unit) for f in fields(comparison) if (unit := units[f]) and unit != "%"]
        for (one, unit), (other, other_unit) in combinations(known, 2):
            # A factor may be meant to convert the cases' columns, but a query's unit can change.
            is_unsafe = one.of_query != other.of_query and are_of_one_quantity(unit, other_unit)
            if not are_one_unit(unit, other_unit) and (is_unsafe or not _scales(comparison)):
                raise ValueError(
                    f"{one} counts in {unit} and {other} in {other_unit}; give both in one unit"
                )


def _tests(node: Node, operators: Collection[str]) -> Iterator[Operation]:
    if isinstance(node, Operation) and node.operator in operators:
        yield node
    elif isinstance(node, Operation):
        for operand in node.operands:
            yield from _tests(operand, operators)


def _scales(node: Node) -> bool:
    if not isinstance(node, Operation):
        return False
    return node.operator in _SCALING or any(map(_scales, node.operands))
