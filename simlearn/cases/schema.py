"""The attributes of a measure together: their kinds, their encoding and their rows of genes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.wording import listing, near_names
from simlearn.cases.alternatives import encode_attribute, encode_context
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import as_frame
from simlearn.cases.inference import infer_attributes
from simlearn.cases.inference import kind_of as kind_of
from simlearn.cases.kinds import Attribute, Column, Levels, Placement
from simlearn.cases.query_values import has_several
from simlearn.tables.reading.notation import Notation, check_units, units_of
from simlearn_filters import Knowledge
from simlearn_filters.expert import naming

Encoded = list[Column]  # one for each attribute and then, in queries, one for each context


class Schema:
    """Attributes in order. A genome has a row for each one's weight, and then each one's genes.

    Parameters
    ----------
    contexts : Levels
        The columns of the query that shift the weights.
    unused : column names
        Further columns that queries are known to have. Any others are taken for slips.
    ignored : column names
        The cases' columns that were left out on purpose, as they are when this seeds another fit.
    must_haves : conditions
        A case that fails one of them scores 0, and is never retrieved.
    units : mapping
        Of the columns that have one. A table that was read in another unit is refused.
    """

    def __init__(
        self,
        attributes: Iterable[Attribute],
        contexts: Iterable[Levels] = (),
        unused: Iterable[str | int] = (),
        ignored: Iterable[str] = (),
        must_haves: Iterable[Condition] = (),
        units: Mapping[str, str] | None = None,
    ) -> None:
        self.attributes = tuple(attributes)
        self.contexts = tuple(contexts)
        self.ignored = list(ignored)
        self.must_haves = tuple(must_haves)
        self.requirement = Condition.all_of(self.must_haves) if self.must_haves else None
        self.names = [attribute.name for attribute in self.attributes]
        if not self.names or len(set(map(str, self.names))) < len(self.names):
            raise ValueError("a measure needs at least one attribute, and distinct names")
        check_limit("attributes", len(self))
        self.columns = list(dict.fromkeys(attribute.column for attribute in self.attributes))
        self.case_columns = list(dict.fromkeys(c for a in self.attributes for c in a.case_columns))
        read = [column for attribute in self.attributes for column in attribute.query_columns]
        self.query_columns = list(dict.fromkeys([*read, *(c.column for c in self.contexts)]))
        self.unused = [name for name in dict.fromkeys(unused) if name not in self.query_columns]
        self.all_units = dict(units or {})  # also for the columns that another structure may read
        used = set(map(str, self.known_columns - {*self.unused})) | {*self.tested_query_columns}
        self.units = {name: unit for name, unit in self.all_units.items() if name in used}
        sizes = [attribute.n_genes for attribute in self.attributes]
        self.starts = len(self) + np.concatenate([[0], np.cumsum(sizes)])
        self.n_genes = int(self.starts[-1])
        self.owner = np.concatenate([np.arange(len(self)), np.repeat(np.arange(len(self)), sizes)])

    def __len__(self) -> int:
        return len(self.attributes)

    @classmethod
    def infer(
        cls,
        cases: pd.DataFrame,
        knowledge: Knowledge,
        queries: pd.DataFrame | None = None,
        units: Mapping[str, str] | None = None,
    ) -> Self:
        """The default measure's attributes. `queries` add the symbols that only they have.

        The `units` are those that columns are known to have, beside the knowledge's.
        """
        attributes = infer_attributes(cases, knowledge, queries)
        kinds = knowledge.kinds
        ignored = [name for name in map(str, cases.columns) if kinds.get(name) == "ignore"]
        must_haves = must_haves_of(knowledge)
        stated = {**(units or {}), **knowledge.units}
        of_cases = Notation.of(cases).units
        of_queries = {} if queries is None else Notation.of(queries).units
        check_units(of_cases, stated, "cases")
        check_units(of_queries, stated, "queries")
        units = of_queries | of_cases | stated
        return cls(attributes, ignored=ignored, must_haves=must_haves, units=units)

    @property
    def tested_case_columns(self) -> list[str]:
        """Those that the must-haves read."""
        return self.requirement.case_columns if self.requirement else []

    @property
    def tested_query_columns(self) -> list[str]:
        return self.requirement.query_columns if self.requirement else []

    @property
    def own_query_columns(self) -> list[str | int]:
        """Those that queries are known to have, and that it reads from no case."""
        offered = {*self.case_columns, *self.tested_case_columns}
        known = [*self.query_columns, *self.unused, *self.tested_query_columns]
        return [name for name in known if name not in offered]

    @property
    def known_columns(self) -> set[str | int]:
        """All that it reads from cases or queries, and those that queries are known to have."""
        tested = [*self.tested_case_columns, *self.tested_query_columns]
        return {*self.case_columns, *self.query_columns, *self.unused, *tested}

    def with_attributes(
        self, attributes: Iterable[Attribute], contexts: Iterable[Levels] = ()
    ) -> "Schema":
        """Other attributes for the same tables. What else it knows of them is kept."""
        attributes = list(attributes)
        read = {column for attribute in attributes for column in attribute.case_columns}
        known = [*self.unused, *(c for c in self.query_columns if c not in self.case_columns)]
        unused = [column for column in known if column not in read]
        return Schema(attributes, contexts, unused, self.ignored, self.must_haves, self.all_units)

    def requiring(self, must_haves: Iterable[Condition]) -> "Schema":
        """The same, with other must-haves."""
        unused = [*self.unused, *(c for c in self.tested_query_columns if c not in self.ignored)]
        units = self.all_units
        return Schema(self.attributes, self.contexts, unused, self.ignored, must_haves, units)

    def knowing(self, query_columns: Iterable[str | int]) -> "Schema":
        """The same, with more columns that queries may have."""
        schema = self.with_attributes(self.attributes, self.contexts)
        schema.unused += [
            name for name in query_columns if name not in [*schema.unused, *schema.query_columns]
        ]
        return schema

    def rows(self, attribute: int) -> slice:
        """The rows of one attribute's local measure."""
        return slice(int(self.starts[attribute]), int(self.starts[attribute + 1]))

    def rows_of(self, attributes: Sequence[int]) -> np.ndarray:
        """The rows that a schema of just these attributes would have, in its order."""
        local = [np.arange(self.starts[a], self.starts[a + 1]) for a in attributes]
        return np.concatenate([attributes, *local]).astype(int)

    def position(self, name: Any) -> int:
        """Of the attribute with this name, or else of the first one of this column."""
        if name in self.names:
            return self.names.index(name)
        if name not in self.columns:
            raise ValueError(f"unknown attribute {name!r}{near_names(name, self.names)}")
        return [attribute.column for attribute in self.attributes].index(name)

    def positions(self, name: Any) -> list[int]:
        """Of all the attributes of this column, or else of the one with this name."""
        own = [a for a, attribute in enumerate(self.attributes) if attribute.column == name]
        return own or [self.position(name)]

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Sum a matrix `(rows, attributes)` over the attributes of each of `columns`."""
        place = {column: number for number, column in enumerate(self.columns)}
        summed = np.zeros((len(self.columns), len(values)))
        np.add.at(summed, [place[attribute.column] for attribute in self.attributes], values.T)
        return summed.T

    def given(self, queries: Encoded) -> np.ndarray:
        """Which attributes count for each query, as a matrix `(queries, attributes)`."""
        return given(queries[: len(self)])

    def default_genes(self) -> np.ndarray:
        weights = np.full(len(self), 1 / len(self))
        return np.concatenate([weights, *(a.default_genes() for a in self.attributes)])

    def drops(self, genes: np.ndarray) -> np.ndarray:
        """θ = weight × (1 − gene), what a gene takes from a score. Weights stay as they are."""
        theta = genes[self.owner] * (1 - genes)
        theta[: len(self)] = genes[: len(self)]
        return theta

    def encode_cases(self, cases: Any) -> Encoded:
        cases = as_frame(cases, "cases")
        self.check_units(cases, "cases")
        if absent := [name for name in self.case_columns if name not in cases.columns]:
            hint = near_names(absent[0], cases.columns)
            raise ValueError(f"the cases lack the column {listing(absent)}{hint}")
        if vague := [name for name in self.case_columns if has_several(cases[name])]:
            raise ValueError(f"cases, column {vague[0]!r}: only a query can hold AnyOf or Between")
        with _naming("cases"):
            return encode_each(self.attributes, lambda attribute: attribute.encode_cases(cases))

    def encode_queries(self, queries: Any, case_columns: Iterable[Any] = ()) -> Encoded:
        """Queries may lack attributes. Any other column of theirs must be in `case_columns`."""
        queries = as_frame(queries, "queries")
        self.check_query_columns(queries.columns, case_columns)
        self.check_units(queries, "queries")
        with _naming("queries"):
            asked = encode_each(self.attributes, lambda one: encode_attribute(one, queries))
            return asked + [encode_context(context, queries) for context in self.contexts]

    def check_units(self, table: object, what: str) -> None:
        """Refuse numbers that were read in other units than those of the first cases."""
        check_units(units_of(table), self.units, what)

    def check_query_columns(self, columns: Collection[Any], case_columns: Iterable[Any]) -> None:
        """Refuse queries with a column that nobody knows, or with none that is compared."""
        known = {*self.query_columns, *self.unused, *self.tested_query_columns, *case_columns}
        if unknown := [name for name in columns if name not in known]:
            raise ValueError(
                f"neither the measure nor the cases have the queries' column {listing(unknown)}"
                + near_names(unknown[0], known)
            )
        has_merits = any(attribute.form == "merit" for attribute in self.attributes)
        if not has_merits and not any(name in columns for name in self.case_columns):
            raise ValueError(f"the queries give none of the attributes {listing(self.columns)}")

    def place(
        self, queries: Encoded, cases: Encoded, query_rows: np.ndarray, case_rows: np.ndarray
    ) -> Placement:
        """Place pairs of rows on the genome, in matrices `(pairs, attributes)`."""
        shape = len(self), len(query_rows)
        gene = np.empty(shape, np.int32)
        fraction = np.empty(shape, np.float32)
        for a, attribute in enumerate(self.attributes):
            local = attribute.place(queries[a][query_rows], cases[a][case_rows])
            gene[a] = local.gene + self.starts[a]
            fraction[a] = local.fraction
        return Placement(np.ascontiguousarray(gene.T), np.ascontiguousarray(fraction.T))


def must_haves_of(knowledge: Knowledge) -> list[Condition]:
    must_haves = []
    for number, text in enumerate(knowledge.must_have):
        with naming(f"must_have[{number}]"):
            must_haves.append(Condition.parse(text))
    return must_haves


def encode_each(attributes: Sequence[Attribute], encode: Callable[[Attribute], Column]) -> Encoded:
    """A column for each attribute. Those that encode a table alike, as by its words, share one."""
    one_of_each = {attribute.encoding: attribute for attribute in attributes}
    columns = {encoding: encode(attribute) for encoding, attribute in one_of_each.items()}
    return [columns[attribute.encoding] for attribute in attributes]


@contextmanager
def _naming(table: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{table}, {error}") from None


def given(queries: Sequence[Column]) -> np.ndarray:
    """Which attributes each query gives, as a matrix `(queries, attributes)`."""
    return ~np.isnan(np.column_stack([column.values for column in queries]))
