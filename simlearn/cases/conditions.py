"""Conditions on cases, such as `beds >= query.persons`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from simlearn.base.limits import check_limit
from simlearn.cases.condition_parser import Parser
from simlearn.cases.condition_tree import Operation, fields


@dataclass(frozen=True)
class Condition:
    """A condition as it was written, and as a tree.

    Examples
    --------
    >>> condition = Condition.parse("beds >= query.persons and `sea view`")
    >>> condition.case_columns, condition.query_columns
    (['beds', 'sea view'], ['persons'])
    """

    text: str
    tree: Operation

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raise a `ValueError` with the reason if `text` is outside the grammar."""
        check_limit("characters in a condition", len(text))
        try:
            return cls(text, Parser(text).condition())
        except ValueError as error:
            raise refusal(text, error) from None

    @classmethod
    def all_of(cls, conditions: Sequence[Self]) -> Self:
        """The one that holds where each of them does."""
        if len(conditions) == 1:
            return conditions[0]
        text = " and ".join(f"({condition.text})" for condition in conditions)
        return cls(text, Operation("and", tuple(condition.tree for condition in conditions)))

    @property
    def case_columns(self) -> list[str]:
        return list(dict.fromkeys(f.name for f in fields(self.tree) if not f.of_query))

    @property
    def query_columns(self) -> list[str]:
        return list(dict.fromkeys(f.name for f in fields(self.tree) if f.of_query))


def refusal(text: str, reason: Exception) -> ValueError:
    shown = text if len(text) <= 80 else text[:77] + "..."
    return ValueError(f"the condition {shown!r}: {reason}")
