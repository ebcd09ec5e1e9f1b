"""What a measure is made from: the user's tables, knowledge and seeds, checked and encoded once."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.wording import near_names
from simlearn.cases.alternatives import encode_attribute
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.kinds import Attribute, Column, Text
from simlearn.cases.matching import Matcher
from simlearn.cases.schema import Schema, must_haves_of
from simlearn.fitness.lists import tables
from simlearn.genome.seeds import Seeds, with_seed_kinds, with_seed_symbols
from simlearn.structure.formula import Formula
from simlearn.tables.reading.notation import are_one_unit
from simlearn_filters import AttributeKnowledge, Knowledge
from simlearn_filters.expert import naming

_DECISIVE_PAIRS = 20_000
_SLIP = 0.85  # how alike two names are when one is the other mistyped


class Judged(NamedTuple):
    """The pairs of a query and a case that the evidence is about."""

    query_rows: np.ndarray
    case_rows: np.ndarray
    gains: np.ndarray  # how much better each case was found than the others for its query
    one_scale: bool = False  # whether pairs of different queries are compared, gaps and all

    def decisive(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of as many pairs above the middle as below it, however rare the matches are."""
        reached = np.cumsum(np.abs(self.gains) + 1e-9)
        some = np.searchsorted(reached, np.linspace(0, reached[-1], _DECISIVE_PAIRS))
        return self.query_rows[some], self.case_rows[some]


class Material:
    """Cases and queries, ready for any evidence about them.

    Attributes
    ----------
    schema : Schema
        One comparison for each column of the cases.
    asked, offered : Encoded
        The queries and the cases on that schema. They are one object if the cases are the queries.
    knowledge : Knowledge
        Without its entries on columns that are never compared, which are in `query_knowledge`.
    """

    def __init__(
        self,
        cases: pd.DataFrame,
        queries: pd.DataFrame | None,
        knowledge: Knowledge,
        seeds: Seeds | None = None,
    ) -> None:
        self.cases, self.queries = tables(cases, queries)
        self.seeds = seeds
        self.seed_formulas = seeds.measures if seeds else []
        own = [name for name in self.queries.columns if name not in self.cases.columns]
        named = {context.column for context in knowledge.structure.contexts}
        named |= {merit.by for merit in knowledge.structure.merits if merit.by}
        named |= {name for one in must_haves_of(knowledge) for name in one.query_columns}
        for seed in self.seed_formulas:
            named |= set(map(str, seed.schema.own_query_columns))
        named |= set(map(str, own))
        self.knowledge = knowledge
        self.query_knowledge: dict[str, AttributeKnowledge] = {}
        self._set_aside(
            named - set(map(str, self.cases.columns)),
            "only the queries have this column, so it has a kind, and no weight or similarities",
        )
        # A set takes its seed's tree below, where items that the tree lacks are no fault.
        kinds = with_seed_kinds(
            self.knowledge, self.seed_formulas, self.cases.columns, item_trees=False
        )
        units = _units(knowledge, self.seed_formulas)
        schema = Schema.infer(self.cases, kinds, None if queries is None else self.queries, units)
        self._check_own_columns(own, schema)
        self.schema = with_seed_symbols(schema, self.seed_formulas, self.knowledge).knowing(own)
        self.offered = self.asked = self.schema.encode_cases(self.cases)
        self.shares_columns = any(name in self.queries.columns for name in schema.case_columns)
        if not self.shares_columns:
            self._set_aside(
                set(knowledge.attributes),
                "the queries share no column with the cases, so nothing is compared; state what "
                "this column is worth under [[structure.merits]]",
            )
        if queries is not None:
            # Without shared columns every comparison is left out, and only merits can be learned.
            asking = (
                self.queries if self.shares_columns else self.queries.reindex(columns=cases.columns)
            )
            self.asked = self.schema.encode_queries(asking, self.cases.columns)
        self._check_statements()
        self.forget_texts()

    def forget_texts(self) -> None:
        """Finding tokens is slow, so the attempts of a fit share them while the tables stay."""
        self._other_comparisons: list[Attribute] | None = None
        self._texts: dict[Hashable, tuple[Column, Column]] = {}

    def other_comparisons(self) -> list[Attribute]:
        if self._other_comparisons is None:
            self._other_comparisons = other_comparisons(self.schema, self.cases, self.queries)
        return list(self._other_comparisons)

    def encoded(self, attribute: Attribute) -> tuple[Column, Column]:
        """The queries and the cases, for an attribute that the schema lacks."""
        if attribute.encoding in self._texts:
            return self._texts[attribute.encoding]
        asked = offered = attribute.encode_cases(self.cases)
        if self.queries is not self.cases or attribute.form == "merit":
            asked = encode_attribute(attribute, self.queries)
        if isinstance(attribute, Text):
            self._texts[attribute.encoding] = asked, offered
        return asked, offered

    def _set_aside(self, names: set[str], why_no_claims: str) -> None:
        """Move the entries on columns that are never compared to `query_knowledge`."""
        compared = dict(self.knowledge.attributes)
        for name in sorted(names & compared.keys()):
            self.query_knowledge[name] = compared.pop(name)
            if self.query_knowledge[name].has_claims:
                raise ValueError(f"knowledge, attributes.{name}: {why_no_claims}")
        self.knowledge = self.knowledge.model_copy(update={"attributes": compared})

    def _check_statements(self) -> None:
        for number, condition in enumerate(self.schema.must_haves):
            with naming(f"must_have[{number}]"):
                Matcher(condition, self.schema, self.cases, self.queries)
                self._refuse_slips(condition.query_columns)
        for number, context in enumerate(self.knowledge.structure.contexts):
            with naming(f"structure.contexts[{number}]"):
                self._refuse_slips([context.column])

    def _refuse_slips(self, query_columns: list[str]) -> None:
        """Later queries may bring a column that these lack, but a slip would void the statement."""
        known = set(map(str, [*self.queries.columns, *self.cases.columns]))
        own = [name for name in self.queries.columns if name not in self.cases.columns]
        for name in query_columns:
            if name not in known and (hint := near_names(name, own, _SLIP)):
                raise ValueError(f"the queries have no column {name!r}{hint}")

    def _check_own_columns(self, own: list[str | int], schema: Schema) -> None:
        unasked = [name for name in self.cases.columns if name not in self.queries.columns]
        for name in own:
            if not isinstance(name, str | int | np.integer):
                raise ValueError(f"column names must be text or whole numbers, not {name!r}")
            is_known = str(name) in [*self.query_knowledge, *schema.tested_query_columns]
            if not is_known and (hint := near_names(name, unasked, _SLIP)):
                raise ValueError(
                    f"the cases lack the queries' column {name!r}{hint}; if it is the queries' "
                    "own, state its kind in the knowledge"
                )


def _units(knowledge: Knowledge, seeds: list[Formula]) -> dict[str, str]:
    """Those that the knowledge and the seeds give to columns, on which all must agree."""
    units = knowledge.units
    for seed in seeds:
        for name, unit in seed.schema.units.items():
            if not are_one_unit(unit, other := units.setdefault(name, unit)):
                raise ValueError(
                    f"a seed takes {name!r} in {unit}, but the knowledge or another seed in {other}"
                )
    return units
