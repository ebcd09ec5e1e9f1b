"""A must-have as a test that is never NULL, with the rules for gaps of `cases.matching`."""

import pandas as pd

from simlearn.cases.condition_tree import Constant, Field, Node, Operation, fields
from simlearn.cases.conditions import Condition, refusal
from simlearn.cases.kinds import Merit
from simlearn.cases.kinds.vocabulary import Vocabulary, folded, symbol_text
from simlearn.cases.schema import Schema
from simlearn.exchange.sql.arithmetic import joined
from simlearn.exchange.sql.dialects import Sql
from simlearn.exchange.sql.rows import Row, spelling

_SIGNS = {"==": "=", "!=": "=", "in": "="}  # `!=` is `not ==`, which a gap in the case passes
_SCALES = {
    "number": "number",
    "cyclic": "number",
    "date": "date",
    "symbol": "symbol",
    "ordinal": "symbol",
    "taxonomy": "symbol",
}
_TICKS_IN_A_DAY = 86_400_000


def must_have_sql(condition: Condition, schema: Schema, query: Row, case: Row) -> Sql:
    try:
        return _Writer(schema, query, case).test(condition.tree, if_unasked=True)
    except ValueError as error:
        raise refusal(condition.text, error) from None


class _Writer:
    def __init__(self, schema: Schema, query: Row, case: Row) -> None:
        self._query = query
        self._case = case
        self._dialect = case.dialect
        merits = [a for a in schema.attributes if isinstance(a, Merit)]
        levels = [*schema.contexts, *(m.of for m in merits), *(m.by for m in merits if m.by)]
        self._kinds: dict[str, str] = {str(own.column): own.scale for own in levels}
        self._orders = {str(own.column): own.symbols for own in levels if own.scale == "ordinal"}
        self._told_apart_by_case = set()
        for attribute in schema.attributes:
            symbols = getattr(attribute, "symbols", ())
            if len(set(map(folded, symbols))) < len(symbols):
                self._told_apart_by_case.add(str(attribute.column))
            if attribute.form != "merit" and attribute.name == attribute.column:
                name = str(attribute.column)
                self._orders[name] = getattr(attribute, "order", ())
                self._kinds[name] = "ordinal" if self._orders[name] else attribute.kind

    def test(self, node: Node, *, if_unasked: bool) -> Sql:
        """`if_unasked` is the answer that rules no case out, at this place in the tree."""
        assert isinstance(node, Operation)
        if node.operator == "not":
            return f"(NOT {self.test(node.operands[0], if_unasked=not if_unasked)})"
        if node.operator in ("and", "or"):
            parts = [self.test(part, if_unasked=if_unasked) for part in node.operands]
            return joined(node.operator.upper(), parts)
        if node.operator == "missing":
            return f"(NOT {self._all_given(node)})"
        if node.operator == "within":
            raise ValueError("SQL cannot look into a set")
        asked = [field for field in fields(node) if field.of_query]
        if not self._query.has(*(field.name for field in asked)):
            return "TRUE" if if_unasked else "FALSE"
        holds = f"(({self._comparison(node)} AND {self._all_given(node)}) IS TRUE)"
        holds = f"(NOT {holds})" if node.operator == "!=" else holds
        if not asked:
            return holds
        given = joined("AND", list(map(self._given, asked)))
        return f"({holds} OR NOT {given})" if if_unasked else f"({holds} AND {given})"

    def _row(self, field: Field) -> Row:
        return self._query if field.of_query else self._case

    def _all_given(self, node: Node) -> Sql:
        return joined("AND", [*map(self._given, dict.fromkeys(fields(node)))] or ["TRUE"])

    def _given(self, field: Field) -> Sql:
        row = self._row(field)
        if not row.has(field.name):
            return "FALSE"
        if self._kinds.get(field.name) == "number":
            return self._dialect.is_number(row.number(field.name))
        if field.name in self._kinds:
            return row.has_symbol(field.name)
        return f"(({self._dialect.folded(row.text(field.name))} NOT IN ('', 'nan')) IS TRUE)"

    def _comparison(self, node: Operation) -> Sql:
        if node.operator == "true":
            node = Operation("==", (*node.operands, Constant(value=True)))
        sign = _SIGNS.get(node.operator, node.operator)
        left, *others = self._sides(node, is_equality=sign == "=")
        if node.operator == "in":
            return f"{left} IN ({', '.join(others)})" if others else "FALSE"
        return f"{left} {sign} {others[0]}"

    def _sides(self, node: Operation, *, is_equality: bool) -> list[Sql]:
        """All on one scale."""
        sides = node.operands
        named = {f.name: self._kinds[f.name] for f in fields(node) if f.name in self._kinds}
        if unfit := [name for name, kind in named.items() if kind not in _SCALES]:
            raise ValueError(f"SQL cannot test the {named[unfit[0]]} {unfit[0]!r}")
        scales = {_SCALES[kind] for kind in named.values()}
        values = [side.value for side in sides if isinstance(side, Constant)]
        has_text = any(isinstance(value, str) for value in values)
        has_truth = any(isinstance(value, bool) for value in values)
        calculates = any(isinstance(side, Operation) for side in sides)
        if "date" in scales:
            return [f"round({self._days(side)} * {_TICKS_IN_A_DAY})" for side in sides]
        if calculates or "number" in scales:
            return list(map(self._number, sides))
        if is_equality and (scales or has_text or has_truth):
            exact = self._told_apart_by_case & named.keys()
            return list(map(self._text if exact else self._spelling, sides))
        if orders := [self._orders[name] for name in named if self._orders.get(name)]:
            return [self._rank(side, orders[0]) for side in sides]
        if has_text or has_truth:
            raise ValueError("SQL can only order numbers, and the measure's dates and ordinals")
        if values or scales:
            return list(map(self._number, sides))
        # The measure knows neither column, so their own types decide.
        return [self._row(field).cell(field.name) for field in fields(node)]

    def _number(self, node: Node) -> Sql:
        if isinstance(node, Field):
            return self._row(node).number(node.name)
        if isinstance(node, Constant):
            return self._dialect.number(float(node.value or 0))
        return _calculated(node.operator, list(map(self._number, node.operands)))

    def _days(self, node: Node) -> Sql:
        """A column of no known kind that stands alone is a date too."""
        if isinstance(node, Operation):
            if unknown := [f.name for f in fields(node) if f.name not in self._kinds]:
                raise ValueError(f"SQL cannot tell whether {unknown[0]!r} is a date or a number")
            return _calculated(node.operator, list(map(self._days, node.operands)))
        if isinstance(node, Field) and self._kinds.get(node.name, "date") == "date":
            return self._row(node).days(node.name)
        if isinstance(node, Constant) and isinstance(node.value, str):
            return self._dialect.number(pd.Timestamp(node.value).timestamp() / 86_400)
        return self._number(node)

    def _text(self, node: Node) -> Sql:
        if isinstance(node, Constant):
            return self._dialect.text(symbol_text(node.value))
        assert isinstance(node, Field)
        return self._row(node).text(node.name)

    def _spelling(self, node: Node) -> Sql:
        spelled = spelling(self._dialect, self._text(node))
        return f"CASE {spelled} WHEN 'true' THEN '1.0' WHEN 'false' THEN '0.0' ELSE {spelled} END"

    def _rank(self, node: Node, order: tuple[str, ...]) -> Sql:
        if isinstance(node, Constant):
            return str(Vocabulary("the order", order).known(node.value))
        assert isinstance(node, Field)
        return self._row(node).code(node.name, order)


def _calculated(operator: str, operands: list[Sql]) -> Sql:
    if operator in ("+", "-", "*"):
        return joined(operator, operands)
    if operator == "/":
        return f"({operands[0]} / nullif({operands[1]}, 0))"
    if operator in ("abs", "negative"):
        return f"abs({operands[0]})" if operator == "abs" else f"(0 - {operands[0]})"
    raise ValueError(f"the engines differ on {operator!r}, so it has no SQL")
