"""Which cases meet a condition, for each query."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import reduce

import numpy as np
import pandas as pd
from pandas.api import types

from simlearn.base.wording import near_names
from simlearn.cases.compared_columns import check_comparable, unit_of
from simlearn.cases.condition_tree import Constant, Field, Node, Operation, fields
from simlearn.cases.conditions import Condition, refusal
from simlearn.cases.kinds import Column, Merit, Set
from simlearn.cases.kinds.vocabulary import Vocabulary, distinct_texts, symbol_text
from simlearn.cases.operands import (
    TICKS_IN_A_DAY,
    Encoder,
    as_days,
    as_floats,
    as_gaps,
    as_numbers,
    as_seconds,
    as_ticks,
    as_truths,
    days_to_ticks,
    encode_constant,
    in_zone,
    rank_encoder,
)
from simlearn.cases.query_values import corners_of, has_several
from simlearn.cases.schema import Schema, kind_of
from simlearn.tables.reading.notation import units_of
from simlearn.tables.reading.numbers import is_number

# From a query's position to one value for each case, or to a single value for all of them.
Term = Callable[[int], np.ndarray]

_LEADING_NUMBER = re.compile(r"(?:\W|[A-Z]{3} )*\d")
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "and": operator.and_,
    "or": operator.or_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "negative": operator.neg,
    "abs": operator.abs,
}


class Matcher:
    """A condition on these cases and queries, whose values are read as `schema` reads them.

    Columns are encoded once, and what does not mention the query is evaluated once. A comparison
    with a gap in the case is false, and `!=` is true. One with a gap in the query rules no case
    out, also under `not`. A column that the queries lack is all gaps.
    """

    def __init__(
        self, condition: Condition, schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame
    ) -> None:
        self._attributes = {str(a.column): a for a in schema.attributes if a.form != "merit"}
        self._merits = {str(a.column): a.of for a in schema.attributes if isinstance(a, Merit)}
        self._n_cases = len(cases)
        self._columns: dict[Field, pd.Series] = {}
        self._encoded: dict[tuple[Field, Encoder], np.ndarray] = {}
        self._vocabularies: dict[Field, Vocabulary] = {}
        self._sets: dict[Field, tuple[Set, Column]] = {}
        self._query_inputs = [np.zeros(len(queries))]
        try:
            for field in dict.fromkeys(fields(condition.tree)):
                self._columns[field] = _column(field, queries if field.of_query else cases)
            self._kinds = {field: self._kind(field) for field in self._columns}
            with np.errstate(all="ignore"):
                self._meets = self._test(condition.tree, if_unasked=True)
            of_cases = schema.units | units_of(cases)
            of_queries = of_cases | units_of(queries)
            units = {
                field: unit_of(values, of_queries if field.of_query else of_cases, field.name)
                for field, values in self._columns.items()
            }
            check_comparable(condition.tree, units)
        except ValueError as error:
            raise refusal(condition.text, error) from None

    def groups(self, queries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions of those `queries` that ask the same, with the mask of cases that they get."""
        group = np.zeros(len(queries), dtype=int)
        for values in self._query_inputs:
            codes, distinct = pd.factorize(values[queries], use_na_sentinel=False)
            group = pd.factorize(group * len(distinct) + codes)[0]
        order = np.argsort(group, kind="stable")
        for members in np.split(queries[order], np.flatnonzero(np.diff(group[order])) + 1):
            with np.errstate(all="ignore"):
                mask = self._meets(members[0])
            yield members, np.broadcast_to(mask, self._n_cases)

    def _test(self, node: Node, if_unasked: bool) -> Term:
        """`if_unasked` is the answer that rules no case out, at this place in the tree."""
        assert isinstance(node, Operation)
        if node.operator == "not":
            term = _applied(operator.invert, [self._test(node.operands[0], not if_unasked)])
        elif node.operator in ("and", "or"):
            parts = [self._test(part, if_unasked) for part in node.operands]
            term = _folded(_FUNCTIONS[node.operator], parts)
        elif node.operator == "missing":
            term = self._missing(node.operands[0])
        elif several := [f for f in fields(node) if f.of_query and has_several(self._columns[f])]:
            term = self._for_any_value(node, list(dict.fromkeys(several)), if_unasked)
        else:
            term = self._unless_unasked(node, if_unasked)
        if any(field.of_query for field in fields(node)):
            return term
        return _fixed(term(0))

    def _for_any_value(self, node: Operation, several: list[Field], if_unasked: bool) -> Term:
        """A comparison with an `AnyOf` or a `Between` holds if it does for one of its values."""
        if node.operator == "!=":
            equal = Operation("==", node.operands)
            return _applied(operator.invert, [self._for_any_value(equal, several, not if_unasked)])
        columns = {field: self._columns[field] for field in several}
        self._query_inputs += [values.map(repr).to_numpy() for values in columns.values()]
        orders = {field: self._order(field) for field in several}
        corners, owners, choices = corners_of(columns, orders)
        inner = copy(self)
        inner._encoded = {key: value for key, value in self._encoded.items() if not key[0].of_query}
        inner._vocabularies = {}
        inner._query_inputs = []
        asked = {f: values.iloc[owners] for f, values in self._columns.items() if f.of_query}
        inner._columns = self._columns | asked | corners
        for field in (field for field in fields(node) if field.of_query and field not in several):
            self._query_inputs.append(self._columns[field].map(repr).to_numpy())
        exact = inner._unless_unasked(node, if_unasked)
        sides = [exact]
        if node.operator == "==" and any(len(rows) > 1 for own in choices for rows in own):
            bounds = (Operation(sign, node.operands) for sign in ("<=", ">="))
            sides = [inner._unless_unasked(bound, if_unasked) for bound in bounds]

        def holds(rows: range) -> np.ndarray:
            tests = sides if len(rows) > 1 else [exact]
            return reduce(operator.and_, (reduce(operator.or_, map(test, rows)) for test in tests))

        return lambda q: reduce(operator.or_, map(holds, choices[q]))

    def _missing(self, node: Node) -> Term:
        if isinstance(node, Operation):
            return _applied(np.isnan, [self._quantity(node, self._is_date(node))])
        return self._leaf(node, as_gaps)

    def _unless_unasked(self, node: Operation, answer: bool) -> Term:
        test = self._comparison(node)
        gaps = [self._leaf(field, as_gaps) for field in fields(node) if field.of_query]
        return lambda q: np.array([answer]) if any(gap(q)[0] for gap in gaps) else test(q)

    def _comparison(self, node: Operation) -> Term:
        for field in fields(node):
            if isinstance(dtype := self._columns[field].dtype, pd.DatetimeTZDtype):
                node = in_zone(node, dtype.tz)
                break
        left, *others = node.operands
        if node.operator == "true":
            return self._leaf(left, as_truths)
        if node.operator == "within":
            return self._within(left, others[0])
        encode = self._encoder(node)
        first = self._side(left, encode)
        if node.operator == "in":
            items = [item.value for item in others if isinstance(item, Constant)]
            listed = encode(pd.Series(items, dtype=object, name="a listed value"))
            listed = listed[~pd.isna(listed)]
            return lambda q: pd.Index(first(q)).isin(listed)
        return _applied(_FUNCTIONS[node.operator], [first, self._side(others[0], encode)])

    def _side(self, node: Node, encode: Encoder) -> Term:
        if not isinstance(node, Operation):
            return self._leaf(node, encode)
        if encode is as_ticks:
            return _applied(days_to_ticks, [self._quantity(node, date=True)])
        return self._quantity(node, date=False)

    def _encoder(self, comparison: Operation) -> Encoder:
        """The scale on which all sides of a comparison are read."""
        sides = comparison.operands
        kinds = {self._kinds[field] for field in fields(comparison)}
        if {"date", "duration"} <= kinds:
            raise ValueError("durations cannot be mixed with dates; add days as a number")
        if any(map(self._is_date, sides)):
            return as_ticks
        if "duration" in kinds:
            return as_seconds
        if any(isinstance(side, Operation) for side in sides):
            return as_numbers
        columns = sorted(fields(comparison), key=lambda field: field.of_query)
        equality = comparison.operator in ("==", "!=", "in")
        if columns and self._kinds[columns[0]] == "number":
            return as_numbers
        if equality and "set" in kinds:
            raise ValueError("test a set for its items, like: 'pool' in facilities")
        if equality:
            return (self._vocabulary(columns[0]) if columns else Vocabulary("", ())).encode
        values = [self._values(side) for side in sides]
        for column in columns:
            if order := self._order(column):
                return rank_encoder(Vocabulary(column.name, order), sides)
        if any(kind_of(side.dropna()) == "number" and side.notna().any() for side in values):
            return as_numbers
        texts = {text for side in values for text in distinct_texts(side)[1]}
        filled = [text for text in texts if text.strip()]
        if not np.isnan(pd.to_numeric(filled, errors="coerce")).any():
            return as_numbers
        # As text, 12 kg would be less than 9 kg.
        if columns and all(map(_LEADING_NUMBER.match, filled)) and any(map(is_number, filled)):
            raise ValueError(f"{columns[0]} holds numbers as text; read it with the kind 'number'")
        return Vocabulary("", sorted(texts)).encode

    def _kind(self, field: Field) -> str:
        values = self._columns[field]
        attribute = self._attributes.get(field.name)
        if attribute is None and values.isna().all():
            return "symbol"  # which can be compared with anything
        if types.infer_dtype(values) in ("timedelta", "timedelta64"):
            return "duration"
        if attribute is None:
            merit = self._merits.get(field.name)
            return kind_of(values) if merit is None else merit.scale
        numeric_cycle = attribute.kind == "cyclic" and not getattr(attribute, "order", ())
        return "number" if numeric_cycle else attribute.kind

    def _order(self, field: Field) -> Sequence[str]:
        """The order of a column's symbols. Numbers keep their own."""
        values = self._columns[field]
        if types.is_numeric_dtype(values) and values.notna().any():
            return ()
        if order := getattr(self._attributes.get(field.name), "order", ()):
            return order
        merit = self._merits.get(field.name)
        if merit is not None and merit.scale == "ordinal":
            return merit.symbols
        ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
        return list(map(symbol_text, values.cat.categories)) if ordered else ()

    def _vocabulary(self, field: Field) -> Vocabulary:
        if field not in self._vocabularies:
            known = getattr(self._attributes.get(field.name), "vocabulary", None)
            self._vocabularies[field] = known or Vocabulary.of(self._columns[field])
        return self._vocabularies[field]

    def _is_date(self, node: Node) -> bool:
        if not isinstance(node, Operation):
            return isinstance(node, Field) and self._kinds[node] == "date"
        dates = [self._is_date(operand) for operand in node.operands]
        if node.operator == "-":
            return dates[0] and not dates[1] and not _is_text(node.operands[1])
        return node.operator == "+" and any(dates)

    def _quantity(self, node: Node, date: bool) -> Term:
        """Floats: a number, or a date in days. Dates differ by days, and move by days."""
        if not isinstance(node, Operation):
            return self._leaf(node, as_days if date else as_floats)
        dates = [self._is_date(operand) or _is_text(operand) for operand in node.operands]
        if not date:
            difference = node.operator == "-" and any(map(self._is_date, node.operands))
            dates = [difference] * len(dates)
        elif node.operator == "-" or (node.operator == "+" and dates != [False, True]):
            dates = [True, False]
        elif node.operator != "+":
            raise ValueError("a date is compared with a number; write dates like '2024-02-01'")
        parts = list(map(self._quantity, node.operands, dates))
        term = _applied(_FUNCTIONS[node.operator], parts)
        if any(dates) and not date:
            return lambda q: days_to_ticks(term(q)) / TICKS_IN_A_DAY
        return term

    def _within(self, items: Node, container: Node) -> Term:
        assert isinstance(container, Field)
        offered = self._columns[container]
        if isinstance(items, Operation):
            raise ValueError("only a value or a column can be looked for in a set")
        if not container.of_query and self._kinds[container] != "set" and offered.notna().any():
            raise ValueError(
                f"{container.name!r} holds no sets; use '==', or give it the kind 'set'"
            )
        if container not in self._sets:
            known = self._attributes.get(container.name)
            sets = known if isinstance(known, Set) else Set.from_column(container.name, offered)
            self._sets[container] = sets, sets.encode(offered)
        sets, held = self._sets[container]
        wanted = sets.encode(self._values(items))

        def has_all(wanted_rows: np.ndarray, held_rows: np.ndarray) -> np.ndarray:
            wanted_rows, held_rows = np.broadcast_arrays(wanted_rows, held_rows)
            given = ~np.isnan(wanted_rows + held_rows)
            asked = Column(wanted_rows[given], wanted.store)
            given[given] = sets.positions(asked, Column(held_rows[given], held.store)) >= 0
            return given

        sides = [self._term(items, wanted.values), self._term(container, held.values)]
        return _applied(has_all, sides)

    def _values(self, leaf: Node) -> pd.Series:
        if isinstance(leaf, Constant):
            return pd.Series([leaf.value], name="a value")
        assert isinstance(leaf, Field)
        return self._columns[leaf]

    def _leaf(self, leaf: Node, encode: Encoder) -> Term:
        if not isinstance(leaf, Field):
            return _fixed(encode_constant(leaf, self._values(leaf), encode))
        if (leaf, encode) not in self._encoded:
            self._encoded[leaf, encode] = encode(self._columns[leaf])
        return self._term(leaf, self._encoded[leaf, encode])

    def _term(self, leaf: Node, values: np.ndarray) -> Term:
        if isinstance(leaf, Field) and leaf.of_query:
            self._query_inputs.append(values)
            return lambda q: values[q : q + 1]
        return _fixed(values)


def _column(field: Field, table: pd.DataFrame) -> pd.Series:
    """The labels are a column too, under their own name or as `index`."""
    names = {str(name): name for name in table.columns}
    shown = str(field)
    if field.name in names:
        return table[names[field.name]].rename(shown)
    if field.name in table.index.names:
        return table.index.get_level_values(field.name).to_series(name=shown)
    if field.name == "index":
        return table.index.to_flat_index().to_series(name=shown)
    if field.of_query:
        return pd.Series(None, index=table.index, dtype=object, name=shown)
    hint = near_names(field.name, names) or "; text goes in 'quotes'"
    raise ValueError(f"the cases have no column {field.name!r}{hint}")


def _fixed(values: np.ndarray) -> Term:
    return lambda _: values


def _applied(function: Callable[..., np.ndarray], terms: list[Term]) -> Term:
    return lambda q: function(*(term(q) for term in terms))


def _folded(function: Callable[..., np.ndarray], terms: list[Term]) -> Term:
    return lambda q: reduce(function, (term(q) for term in terms))


def _is_text(node: Node) -> bool:
    return isinstance(node, Constant) and isinstance(node.value, str)
