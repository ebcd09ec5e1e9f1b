"""What every kind of attribute provides."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

NO_PAIRS = np.empty((0, 2), dtype=np.int64)

# Gives a plain value the number that `encode` would, and None to any other.
DirectEncoder = Callable[[Any], float | None]


def never_directly(value: Any) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Column:
    """Encoded values: a float each, NaN where missing.

    Values with several parts are rows of a `store`: a matrix, an array of texts, or sets as a tuple
    of where each one starts and of their items.
    """

    values: np.ndarray
    store: Any = None

    def __getitem__(self, rows: Any) -> "Column":
        return Column(self.values[rows], self.store)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def missing(self) -> np.ndarray:
        return np.isnan(self.values)

    def place_on(self, attribute: "Attribute", case: "Column") -> "Placement":
        """Place these queries against the cases beside them."""
        return attribute._with_gaps(attribute._place(self, case), self.missing, case.missing)

    @classmethod
    def of_rows(cls, rows: np.ndarray, store: Any) -> "Column":
        return cls(np.where(rows < 0, np.nan, rows), store)

    @property
    def rows(self) -> np.ndarray:
        """Each value's row in the store, or −1."""
        return np.where(self.missing, -1, self.values).astype(np.int64)

    def keys(self) -> np.ndarray:
        """What stands for each value, also between columns that have stores of their own."""
        if self.store is None:
            return self.values
        rows = self.rows[~self.missing]
        if isinstance(self.store, tuple):
            starts, items = self.store
            found = [items[starts[row] : starts[row + 1]].tobytes() for row in rows]
        elif self.store.dtype == object:
            found = self.store[rows]
        else:
            found = [(self.store[row] + 0).tobytes() for row in rows]  # −0 becomes 0
        keys = np.full(len(self), None)
        keys[~self.missing] = np.array(found, dtype=object)
        return keys


class Placement(NamedTuple):
    """A similarity is `genes[gene]`, blended by `fraction` with `genes[gene + 1]`."""

    gene: np.ndarray
    fraction: np.ndarray

    def read(self, genes: np.ndarray) -> np.ndarray:
        values = np.diff(genes, append=genes[-1]).take(self.gene)
        values *= self.fraction
        values += genes.take(self.gene)
        return values


class Attribute(BaseModel):
    """How the values of one column are compared. It holds no similarities, only their places.

    Its genes are the *core*, which compares known values, and then the *fallbacks*. Priors, plots
    and exports go by its `form`. A column may have several attributes; those that are not named
    after it say which one they `read`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    kind: ClassVar[str]
    form: ClassVar[Literal["curve", "table", "tree", "merit"]]
    takes_lists: ClassVar[bool] = False  # whether one value may be a list

    name: str | int
    reads: str | int | None = None

    @property
    def column(self) -> str | int:
        """The column that it speaks for, in `Measure.weights` and in explanations."""
        return self.name if self.reads is None else self.reads

    @property
    def case_columns(self) -> tuple[str | int, ...]:
        """The columns that the cases must have."""
        return (self.column,)

    @property
    def query_columns(self) -> tuple[str | int, ...]:
        """The columns that it reads from queries that have them."""
        return self.case_columns

    @property
    def encoding(self) -> Hashable:
        """Attributes for which this is equal encode a table alike, so one does it for all."""
        return self.name

    @classmethod
    @abstractmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        """The attribute of the default measure for these values."""

    @abstractmethod
    def encode(self, values: pd.Series) -> Column:
        """Check a column and turn it into numbers."""

    @abstractmethod
    def _place(self, query: Column, case: Column) -> Placement:
        """Place pairs of values. The result does not matter where either is missing."""

    @abstractmethod
    def default_core(self) -> np.ndarray: ...

    @abstractmethod
    def core_labels(self) -> list[str]:
        """What each core gene stands for, in the user's own terms."""

    @property
    @abstractmethod
    def equal(self) -> int:
        """The gene that scores equal values."""

    @property
    @abstractmethod
    def n_core(self) -> int: ...

    @property
    def fallbacks(self) -> tuple[str, ...]:
        return ("missing",)

    @property
    def n_genes(self) -> int:
        return self.n_core + len(self.fallbacks)

    def slopes(self) -> np.ndarray:
        """Pairs of genes (nearer, farther), from equality outwards."""
        return NO_PAIRS

    def mirrors(self) -> np.ndarray:
        """Pairs of genes that swap when query and case do."""
        return NO_PAIRS

    def default_genes(self) -> np.ndarray:
        return np.concatenate([self.default_core(), np.zeros(len(self.fallbacks))])

    def gene_labels(self) -> list[str]:
        return [*self.core_labels(), *self.fallbacks]

    def place(self, query: Column, case: Column) -> Placement:
        """Place pairs of values. One that the query lacks counts as equal, so it costs nothing."""
        return query.place_on(self, case)

    def place_all(self, queries: Column, cases: Column) -> Placement:
        """Place every query against every case, in matrices `(queries, cases)`."""
        shape = len(queries), len(cases)
        placement = Placement(*(part.reshape(shape) for part in self._place_all(queries, cases)))
        return self._with_gaps(placement, queries.missing, (..., cases.missing))

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        """Place every pair, query by query."""
        return self._place(
            Column(np.repeat(queries.values, len(cases)), queries.store),
            Column(np.tile(cases.values, len(queries)), cases.store),
        )

    def _with_gaps(self, placement: Placement, not_asked: Any, not_offered: Any) -> Placement:
        for absent, instead in ((not_offered, self.n_genes - 1), (not_asked, self.equal)):
            placement.gene[absent] = instead
            placement.fraction[absent] = 0.0
        return placement

    def direct_encoder(self) -> DirectEncoder:
        """For single values, as a table of one row takes far longer than a search."""
        return never_directly

    def encode_cases(self, cases: pd.DataFrame) -> Column:
        return self.encode(cases[self.column])

    def encode_queries(self, queries: pd.DataFrame) -> Column:
        if self.column in queries.columns:
            return self.encode(queries[self.column])
        return self.encode_values(None)[np.zeros(len(queries), dtype=int)]

    def encode_values(self, *values: Any) -> Column:
        return self.encode(pd.Series(list(values), dtype=object).infer_objects())

    def gene(self, query: Any, case: Any) -> int:
        """The core gene that scores this pair of values, or the nearest one."""
        gene, fraction = self.place(self.encode_known(query), self.encode_known(case))
        return int(gene[0] + (fraction[0] > 0.5))

    def encode_known(self, value: Any) -> Column:
        """Encode one value that the attribute must know."""
        column = self.encode_values(value)
        if column.missing[0]:
            raise ValueError(f"{value!r} is not a value of {self.name!r}")
        return column

    def to_record(self, core: np.ndarray) -> dict[str, Any]:
        """The settings and core genes, as the measure file holds them."""
        return {**self.model_dump(mode="json", exclude_none=True), "similarities": core.tolist()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> tuple[Self, list[float]]:
        core = record.pop("similarities")
        return cls(**record), core

    def _refuse(self, values: pd.Series, wrong: np.ndarray, why: str) -> None:
        if wrong.any():
            first = values.iloc[[int(np.argmax(wrong))]]
            row = first.index.tolist()[0]
            value = first.tolist()[0]
            more = f" (and {wrong.sum() - 1:,} more rows)" if wrong.sum() > 1 else ""
            raise ValueError(f"column {self.column!r}, row {row!r}: {value!r} {why}{more}")
