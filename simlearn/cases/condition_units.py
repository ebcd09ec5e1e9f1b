"""The units of the columns that a condition compares with each other."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from simlearn.cases.condition_tree import COMPARISONS, Node, Operation, fields
from simlearn.tables.reading.notation import CLOCK, are_one_unit, converts

_SCALING = ("*", "/", "//", "%", "**")
_MIXING = ("%", CLOCK)  # these go with other units: a time of day with hours, for example


def units_for_queries(tree: Operation, of_cases: Mapping[str, str]) -> dict[str, str]:
    """For each column of the query that is set against one of the case, the unit of that one."""
    units: dict[str, str] = {}
    for comparison in _comparisons(tree):
        columns = [] if _scales(comparison) else list(fields(comparison))
        offered = [of_cases.get(field.name) for field in columns if not field.of_query]
        if unit := next((unit for unit in offered if unit and unit not in _MIXING), None):
            units |= {field.name: unit for field in columns if field.of_query}
    return units


def check_comparable(
    tree: Operation, of_cases: Mapping[str, str], of_queries: Mapping[str, str]
) -> None:
    """Refuse a comparison of numbers in two units."""
    for comparison in _comparisons(tree):
        columns = fields(comparison)
        units = {f: (of_queries if f.of_query else of_cases).get(f.name) for f in columns}
        known = [(field, unit) for field, unit in units.items() if unit and unit not in _MIXING]
        for (one, unit), (other, other_unit) in combinations(known, 2):
            # A factor may be meant to convert the cases' columns, but a query's unit can change.
            is_unsafe = one.of_query != other.of_query and converts(unit, other_unit)
            if not are_one_unit(unit, other_unit) and (is_unsafe or not _scales(comparison)):
                raise ValueError(
                    f"{one} is in {unit} and {other} is in {other_unit}; give both in one unit"
                )


def _comparisons(node: Node) -> Iterator[Operation]:
    if isinstance(node, Operation) and node.operator in COMPARISONS:
        yield node
    elif isinstance(node, Operation):
        for operand in node.operands:
            yield from _comparisons(operand)


def _scales(node: Node) -> bool:
    if not isinstance(node, Operation):
        return False
    return node.operator in _SCALING or any(map(_scales, node.operands))
