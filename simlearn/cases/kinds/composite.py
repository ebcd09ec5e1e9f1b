"""Kinds whose values have several parts: sets, short texts and vectors."""

from abc import abstractmethod
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.cases.kinds import comparing
from simlearn.cases.kinds.attribute import Column, Placement
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.vocabulary import caseless, distinct_texts, symbol_text, text_hashes


class _Overlapping(Curve):
    """Values that are sets of items. Items are hashes, so columns need no common vocabulary."""

    @abstractmethod
    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """From the sizes of the query's set, of the case's, and of what they share."""

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked, offered = _runs(query), _runs(case)
        return self._position(asked.sizes, offered.sizes, comparing.shared_in_pairs(asked, offered))

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        asked, offered = _runs(queries), _runs(cases)
        shared = comparing.shared_in_all(asked, offered)
        return self._at(self._position(asked.sizes[:, None], offered.sizes, shared))


class Set(_Overlapping):
    """A set of symbols, given as a collection or as text joined by `separator`.

    A pair's position is minus the share of the query's items that the case lacks or, when it lacks
    none, the share of its own items that are extra. With `overlap="jaccard"`, the size on either
    side is the share of all their items that only one has. Case and outer spaces are ignored.
    """

    kind = "set"
    axis = "share lacking (−) or extra (+)"

    separator: str = ";"
    overlap: Literal["coverage", "jaccard"] = "coverage"

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        text = "".join(value for value in values.tolist() if isinstance(value, str))
        options.setdefault("separator", next((mark for mark in ";|," if mark in text), ";"))
        return cls(name=name, points=(-1, 0, 1), **options)

    def encode(self, values: pd.Series) -> Column:
        rows, distinct = pd.factorize(np.array([self._items(v) for v in values.tolist()], object))
        items, texts = pd.factorize(np.array(list(chain.from_iterable(distinct)), dtype=object))
        return _stored(rows, np.array([len(s) for s in distinct], int), text_hashes(texts)[items])

    def _items(self, value: Any) -> frozenset[str] | None:
        if isinstance(value, str) and value.strip():
            value = value.split(self.separator)
        elif not is_list_like(value):
            if pd.isna(value) or isinstance(value, str):
                return None
            value = [value]
        items = (item for item in value if isinstance(item, str) or pd.isna(item) is not True)
        return frozenset(caseless(symbol_text(item)).strip() for item in items) - {""}

    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        if self.overlap == "jaccard":
            unshared = 1 - shared / np.maximum(asked + offered - shared, 1)
            return np.where(shared < asked, -unshared, unshared * (offered > 0))
        whole = np.where(shared < asked, -asked, offered)  # negative where items are lacking
        return (np.abs(whole) - shared) / (whole + (whole == 0))


class Text(_Overlapping):
    """A short text. A pair's position is one minus the Dice overlap of its character trigrams."""

    kind = "text"
    axis = "share of trigrams that differ"

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        return cls(name=name, points=(0, 1))

    def encode(self, values: pd.Series) -> Column:
        rows, texts = distinct_texts(values)
        padded = [f" {' '.join(caseless(text).split())} " for text in texts]
        lengths = np.array([len(text) for text in padded], int)
        letters = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.uint32)
        # A letter has 21 bits, so three make one number. None begins at a text's last two.
        first = np.delete(np.arange(len(letters)), (np.cumsum(lengths)[:, None] - [1, 2]).ravel())
        trigrams = sum(letters[first + i].astype(np.uint64) << 21 * i for i in range(3))
        return _stored(rows, lengths - 2, pd.util.hash_array(np.asarray(trigrams)))

    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        return 1 - 2 * shared / np.maximum(asked + offered, 1)


class Vector(Curve):
    """A vector, such as an embedding. A pair's position is one minus its cosine.

    A vector of zeros has no direction, and counts as missing.
    """

    kind = "vector"
    axis = "1 − cosine"

    size: int

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        sizes = (len(value) for value in values if is_list_like(value))
        return cls(name=name, points=(0, 2), size=next(sizes, 0))

    def encode(self, values: pd.Series) -> Column:
        cells, given = values.tolist(), values.notna().to_numpy()
        fits = np.array([is_list_like(cell) and len(cell) == self.size for cell in cells], bool)
        if (wrong := given & ~fits).any():
            self._refuse(values.map(_brief), wrong, f"is not {self.size} numbers")
        matrix = np.zeros((len(cells), self.size))
        for row in np.flatnonzero(given):
            try:
                matrix[row] = cells[row]
            except (TypeError, ValueError):
                matrix[row] = np.nan
        if not (finite := np.asarray(np.isfinite(matrix).all(axis=1))).all():
            self._refuse(values.map(_brief), ~finite, "holds something other than finite numbers")
        largest = np.abs(matrix).max(axis=1, initial=0)
        given = largest > 0
        matrix /= np.where(given, largest, 1)[:, None]  # so that no square overflows or vanishes
        matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1)
        return Column(np.where(given, np.arange(len(cells)), np.nan), matrix.astype(np.float32))

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked = _rows(query)[:, None]
        return comparing.cosine_distances(query.store, asked, case.store, _rows(case))[0]

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        asked = _rows(queries)[None]
        return self._at(comparing.cosine_distances(queries.store, asked, cases.store, _rows(cases)))


def _brief(value: Any) -> str:
    return f"{value!s:.40}"


def _rows(column: Column) -> np.ndarray:
    """Each value's row in the store, or −1."""
    return np.where(column.missing, -1, column.values).astype(np.int64)


def _runs(column: Column) -> comparing.Runs:
    (starts, items), rows = column.store, _rows(column)
    return comparing.Runs(starts[rows], (starts[rows + 1] - starts[rows]) * (rows >= 0), items)


def _stored(rows: np.ndarray, sizes: np.ndarray, items: np.ndarray) -> Column:
    """Store each distinct value's items as a sorted run."""
    starts = np.append(0, np.cumsum(sizes))
    return Column(np.where(rows < 0, np.nan, rows), (starts, comparing.sort_runs(starts, items)))
