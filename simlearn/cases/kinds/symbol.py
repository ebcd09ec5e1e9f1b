"""Symbols, compared by a table."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from simlearn.cases.kinds.attribute import NO_PAIRS, Attribute, Column, DirectEncoder, Placement
from simlearn.cases.kinds.vocabulary import Vocabulary, distinct_texts

_MOST_SYMBOLS_IN_A_MATRIX = 256


class Symbolic(Attribute):
    """Gene 0 scores equal symbols, and an unseen symbol scores a constant against any other."""

    @property
    def vocabulary(self) -> Vocabulary:
        raise NotImplementedError

    def genes_of(self, query: np.ndarray, case: np.ndarray) -> np.ndarray:
        """The genes for pairs of known codes."""
        raise NotImplementedError

    @property
    def equal(self) -> int:
        return 0

    @property
    def fallbacks(self) -> tuple[str, ...]:
        return ("unseen", "missing")

    def encode(self, values: pd.Series) -> Column:
        return Column(self.vocabulary.encode(values))

    def direct_encoder(self) -> DirectEncoder:
        return self.vocabulary.code_of_text

    def encode_known(self, value: Any) -> Column:
        return Column(np.array([float(self.vocabulary.known(value))]))

    def _place(self, query: Column, case: Column) -> Placement:
        known = np.maximum(query.values, case.values) < len(self.vocabulary.symbols)
        if known.all():
            gene = self.genes_of(query.values.astype(np.int64), case.values.astype(np.int64))
        else:
            gene = np.where(query.values == case.values, self.equal, self.n_core)
            pairs = (column.values[known].astype(np.int64) for column in (query, case))
            gene[known] = self.genes_of(*pairs)
        return Placement(gene, np.zeros(len(gene)))


class Symbol(Symbolic):
    """A table in which the `cells` (query code, case code) have genes; other pairs share one."""

    kind = "symbol"
    form = "table"

    symbols: tuple[str, ...]
    cells: tuple[tuple[int, int], ...] = ()

    @model_validator(mode="after")
    def _valid_cells(self) -> Self:
        codes = range(len(self.vocabulary.symbols))
        if list(self.cells) != sorted(set(self.cells)):
            raise ValueError("the cells must be sorted and distinct")
        if not all(query in codes and case in codes for query, case in self.cells):
            raise ValueError("a cell names a symbol that is not listed")
        return self

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        texts = {text for text in distinct_texts(values)[1] if text.strip()}
        return cls(name=name, symbols=tuple(sorted(texts)))

    def with_cells(self, cells: np.ndarray) -> Self:
        pairs = sorted(set(map(tuple, cells.tolist())))
        return type(self)(name=self.name, symbols=self.symbols, cells=tuple(pairs))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.name, self.symbols)

    @cached_property
    def has_other_pairs(self) -> bool:
        """Whether some pairs have no cell, and share the last core gene."""
        n = len(self.symbols)
        return sum(query != case for query, case in self.cells) < n * (n - 1)

    @property
    def n_core(self) -> int:
        return 1 + len(self.cells) + self.has_other_pairs

    def genes_of(self, query: np.ndarray, case: np.ndarray) -> np.ndarray:
        n = len(self.symbols)
        if n <= _MOST_SYMBOLS_IN_A_MATRIX and len(query) > n * n:
            every_pair = np.divmod(np.arange(n * n), n)
            return self.genes_of(*every_pair)[query * n + case]
        keys = np.frombuffer(self._keys, dtype=np.int64)
        wanted = query * n + case
        found = np.searchsorted(keys, wanted)
        without_cell = np.where(query == case, self.equal, self.n_core - 1)
        return np.where(keys[found] == wanted, found + 1, without_cell)

    @cached_property
    def _keys(self) -> bytes:
        # Bytes, because models are compared with everything that they have cached.
        n = len(self.symbols)
        return np.array([*(q * n + c for q, c in self.cells), n * n], dtype=np.int64).tobytes()

    def default_core(self) -> np.ndarray:
        return np.array([1, *(q == c for q, c in self.cells), *[0] * self.has_other_pairs], float)

    def core_labels(self) -> list[str]:
        cells = [f"query {self.symbols[q]}, case {self.symbols[c]}" for q, c in self.cells]
        return ["equal", *cells, *["other pairs"] * self.has_other_pairs]

    def mirrors(self) -> np.ndarray:
        genes = {cell: gene for gene, cell in enumerate(self.cells, 1)}
        pairs = [(gene, genes[c, q]) for (q, c), gene in genes.items() if q < c and (c, q) in genes]
        return np.array(pairs) if pairs else NO_PAIRS

    def to_record(self, core: np.ndarray) -> dict[str, Any]:
        table: dict[str, dict[str, float]] = {}
        for (query, case), similarity in zip(self.cells, core[1:].tolist(), strict=False):
            table.setdefault(self.symbols[query], {})[self.symbols[case]] = similarity
        other = {"other_pairs": float(core[-1])} if self.has_other_pairs else {}
        return {"name": self.name, "symbols": list(self.symbols), "table": table, **other}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> tuple[Self, list[float]]:
        table = record.pop("table")
        other = record.pop("other_pairs", 0.0)
        bare = cls(**record)
        code = bare.vocabulary.known
        cells = {(code(q), code(c)): s for q, row in table.items() for c, s in row.items()}
        symbol = bare.with_cells(np.array(list(cells)))
        return symbol, [
            1.0,
            *map(cells.__getitem__, symbol.cells),
            *[other] * symbol.has_other_pairs,
        ]
