"""Kinds whose values have several parts: sets, short texts and vectors."""

from collections.abc import Collection
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.cases.kinds.attribute import Column
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.vocabulary import caseless, distinct_texts, symbol_text, text_hashes
from simlearn_filters.compiling import kernel


class Set(Curve):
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
        return _stored(rows, distinct.tolist())

    def _items(self, value: Any) -> frozenset[str] | None:
        if isinstance(value, str) and value.strip():
            value = value.split(self.separator)
        elif not is_list_like(value):
            if pd.isna(value) or isinstance(value, str):
                return None
            value = [value]
        items = (item for item in value if isinstance(item, str) or pd.isna(item) is not True)
        return frozenset(caseless(symbol_text(item)).strip() for item in items) - {""}

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked, offered, shared = _overlaps(query.values, *query.store, case.values, *case.store)
        if self.overlap == "jaccard":
            lacking = extra = 1 - shared / np.maximum(asked + offered - shared, 1)
            extra = np.where(offered > 0, extra, 0)
        else:
            lacking = (asked - shared) / np.maximum(asked, 1)
            extra = (offered - shared) / np.maximum(offered, 1)
        return np.where(shared < asked, -lacking, extra)


class Text(Curve):
    """A short text. A pair's position is one minus the Dice overlap of its character trigrams."""

    kind = "text"
    axis = "share of trigrams that differ"

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        return cls(name=name, points=(0, 1))

    def encode(self, values: pd.Series) -> Column:
        rows, texts = distinct_texts(values)
        padded = (f" {' '.join(caseless(text).split())} " for text in texts)
        return _stored(rows, [{t[i : i + 3] for i in range(len(t) - 2)} for t in padded])

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked, offered, shared = _overlaps(query.values, *query.store, case.values, *case.store)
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
        gaps = np.isnan(query.values + case.values)
        rows = (np.where(gaps, -1, column.values).astype(np.int64) for column in (query, case))
        return _cosine_distances(query.store, case.store, *rows)


def _brief(value: Any) -> str:
    return f"{value!s:.40}"


def _stored(rows: np.ndarray, sets: list[Collection[str]]) -> Column:
    """Store each set as a sorted run of hashes, so that columns need no common vocabulary."""
    sizes = np.array([len(items) for items in sets], dtype=np.int64)
    tokens, distinct = pd.factorize(np.array(list(chain.from_iterable(sets)), dtype=object))
    hashes = text_hashes(distinct)[tokens]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    _sort_runs(starts, hashes)
    return Column(np.where(rows < 0, np.nan, rows), (starts, hashes))


@kernel
def _sort_runs(starts: np.ndarray, hashes: np.ndarray) -> None:
    for run in range(len(starts) - 1):
        hashes[starts[run] : starts[run + 1]].sort()


@kernel
def _overlaps(
    queries: np.ndarray,
    query_starts: np.ndarray,
    query_items: np.ndarray,
    cases: np.ndarray,
    case_starts: np.ndarray,
    case_items: np.ndarray,
) -> np.ndarray:
    """For each pair: the size of the query's set, of the case's, and of what they share."""
    sizes = np.zeros((3, len(queries)))
    for pair in range(len(queries)):
        if np.isnan(queries[pair] + cases[pair]):
            continue
        q, q_stop = query_starts[int(queries[pair])], query_starts[int(queries[pair]) + 1]
        c, c_stop = case_starts[int(cases[pair])], case_starts[int(cases[pair]) + 1]
        sizes[0, pair], sizes[1, pair] = q_stop - q, c_stop - c
        shared = 0
        while q < q_stop and c < c_stop:
            one, other = query_items[q], case_items[c]
            shared += one == other
            q += one <= other
            c += other <= one
        sizes[2, pair] = shared
    return sizes


@kernel(fastmath={"reassoc", "contract"})
def _cosine_distances(
    queries: np.ndarray, cases: np.ndarray, query_rows: np.ndarray, case_rows: np.ndarray
) -> np.ndarray:
    """Half the squared distance of unit vectors: 1 − cosine, and exactly 0 for equal ones."""
    distances = np.zeros(len(query_rows))
    for pair in range(len(query_rows)):
        if query_rows[pair] >= 0:
            one, other = queries[query_rows[pair]], cases[case_rows[pair]]
            total = np.float32(0)
            for d in range(len(one)):
                total += (one[d] - other[d]) * (one[d] - other[d])
            distances[pair] = 0.5 * total
    return distances
