"""A parsed condition: operations on columns and constants."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    """A column of the case, or of the query."""

    name: str
    of_query: bool = False

    def __str__(self) -> str:
        return f"query.{self.name}" if self.of_query else self.name


@dataclass(frozen=True)
class Constant:
    """A date is text until it meets a column of dates. `None` is only seen while parsing."""

    value: str | float | bool | None


@dataclass(frozen=True)
class Operation:
    """An operator with its operands.

    These give True or False:

    - `and`, `or` and `not`, of other tests;
    - `COMPARISONS`, of two values;
    - `in`, of a value and then constants;
    - `within`, of a value and a field that holds sets;
    - `missing`, of a value, and `true`, of a field or a constant.

    `+ - * / // % **`, of two values, and `negative` and `abs`, of one, give a value.
    """

    operator: str
    operands: tuple["Node", ...]


Node = Field | Constant | Operation

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def fields(node: Node) -> Iterator[Field]:
    """Every mention of a column."""
    if isinstance(node, Field):
        yield node
    elif isinstance(node, Operation):
        for operand in node.operands:
            yield from fields(operand)
