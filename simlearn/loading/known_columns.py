"""What a measure, or the knowledge and the seeds, say of columns before any table is read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import pandas as pd

from simlearn.cases.compared_columns import partners, units_for_queries
from simlearn.cases.conditions import Condition
from simlearn.cases.kinds import Levels, Merit, Taxonomy
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.cases.schema import must_haves_of
from simlearn.measure.measure import Measure
from simlearn.tables.reading.notation import Notation
from simlearn_filters import Knowledge

Kinds: TypeAlias = Mapping[Any, str | None]  # None where the kind is still to be found


@dataclass(frozen=True)
class KnownColumns:
    """How to read the columns that are known by name.

    Parameters
    ----------
    kinds : mapping
        Of the cases' columns.
    query_kinds : mapping
        Of further columns that queries may have.
    values : mapping
        The values that a tree or an order declares, which no case need have.
    learning : bool
        Whether other columns may become attributes too. A finished measure does not use them.
    units : mapping
        Those to which the columns are converted.
    conditions : Conditions
        The columns that they test are typed, even if no attribute reads them.
    """

    kinds: Kinds = field(default_factory=dict)
    query_kinds: Kinds = field(default_factory=dict)
    values: Mapping[Any, Sequence[str]] = field(default_factory=dict)
    learning: bool = True
    units: Mapping[str, str] = field(default_factory=dict)
    conditions: Sequence[Condition] = ()

    @property
    def tested(self) -> set[str]:
        return {name for one in self.conditions for name in one.case_columns + one.query_columns}

    @property
    def partners(self) -> dict[str, str]:
        """For a column of the queries, the cases' column that a condition compares it with."""
        return {own: name for one in self.conditions for own, name in partners(one.tree).items()}

    def query_notation(self, cases: pd.DataFrame) -> Notation:
        """That of the cases, with the units of the columns that only queries have."""
        notation = Notation.of(cases)
        units: dict[str, str] = {}
        for condition in self.conditions:
            units |= units_for_queries(condition.tree, cases, notation.units)
        return replace(notation, units={**units, **self.units, **notation.units})

    @classmethod
    def of_measure(cls, measure: Measure) -> Self:
        schema = measure.schema
        merits = [attribute for attribute in schema.attributes if isinstance(attribute, Merit)]
        selectors: list[Levels] = [*schema.contexts, *(m.by for m in merits if m.by)]
        compared = {name: kind for name, kind in measure.kinds.items() if kind != Merit.kind}
        scales = {merit.column: merit.of.scale for merit in merits}
        kinds = {name: compared.get(name) or scales[name] for name in measure.kinds}
        query_kinds: dict[Any, str | None] = dict.fromkeys(schema.unused, "ignore")
        query_kinds |= dict.fromkeys(schema.tested_query_columns)
        query_kinds |= {levels.column: levels.scale for levels in selectors}
        values = {
            a.column: a.nodes if isinstance(a, Taxonomy) else getattr(a, "order", ())
            for a in schema.attributes
            if not isinstance(a, Merit)
        }
        return cls(kinds, query_kinds, values, False, schema.units, schema.must_haves)

    @classmethod
    def for_learning(cls, knowledge: Knowledge, seeds: Sequence[Measure]) -> Self:
        """The knowledge outranks the seeds, and an earlier seed a later one."""
        ordered = (name for names in knowledge.weights.order for name in names)
        named: dict[Hashable, str | None] = dict.fromkeys([*knowledge.attributes, *ordered])
        kinds = dict(named)
        query_kinds: dict[Hashable, str | None] = {}
        values: dict[Hashable, Sequence[str]] = {}
        units: dict[str, str] = {}
        for seed in map(cls.of_measure, reversed(seeds)):
            units |= seed.units
            kinds |= seed.kinds
            query_kinds |= {n: kind for n, kind in seed.query_kinds.items() if kind != "ignore"}
            values |= seed.values
        if seeds:
            kinds |= {name: "ignore" for name in seeds[0].schema.ignored if name not in named}
        for name, stated in knowledge.attributes.items():
            tree = stated.tree or {}
            children = (child for below in tree.values() for child in below)
            if declared := [*(stated.order or ()), *tree, *children]:
                values[name] = list(map(symbol_text, declared))
        inherited = seeds[0].schema.must_haves if seeds else ()
        conditions = must_haves_of(knowledge) or inherited
        kinds.update(knowledge.kinds.items())
        return cls(kinds, query_kinds, values, True, units | knowledge.units, conditions)
