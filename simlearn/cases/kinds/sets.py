"""Values that are sets of items, compared by their overlap."""

from abc import abstractmethod
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.cases.kinds import comparing
from simlearn.cases.kinds.attribute import Column, Placement
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.ruler import Ruler
from simlearn.cases.kinds.tokens import numbered
from simlearn.cases.kinds.vocabulary import caseless, symbol_text, text_hashes


class Overlapping(Curve):
    """Items are hashes, so columns need no common vocabulary."""

    @abstractmethod
    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """From the sizes of the query's set, of the case's, and of what they share."""

    @property
    def power(self) -> int:
        """An item adds its weight to this power to a size."""
        return 0

    def positions(self, query: Column, case: Column) -> np.ndarray:
        asked = runs_of(query)
        offered = runs_of(case)
        shared = comparing.shared_in_pairs(asked, offered, self.power)
        return self._position(self.total_weights(asked), self.total_weights(offered), shared)

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        asked = runs_of(queries)
        offered = runs_of(cases)
        shared = comparing.shared_in_all(asked, offered, self.power)
        return self._at(
            self._position(self.total_weights(asked)[:, None], self.total_weights(offered), shared)
        )

    def total_weights(self, runs: comparing.Runs) -> np.ndarray:
        return comparing.total_weights(runs, self.power) if self.power else runs.sizes


class Set(Overlapping):
    """A set of symbols, given as a collection or as text joined by `separator`.

    A pair's position is minus the share of the query's items that the case lacks or, when it lacks
    none, the share of its own items that are extra. With `overlap="jaccard"`, the size on either
    side is the share of all their items that only one has. Case and outer spaces are ignored.
    """

    kind = "set"
    takes_lists = True
    axis = "share lacking (−) or extra (+)"

    separator: str = ";"
    overlap: Literal["coverage", "jaccard"] = "coverage"

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        options.setdefault("separator", separator_of(values))
        return cls(name=name, points=(-1, 0, 1), **options)

    @property
    def ruler(self) -> Ruler:
        return Ruler(
            compares="the items in common",
            caption="the case lacks items (−) or has extra ones (+)",
            below="{} lacking",
            above="{} extra",
            sides=("lacking items", "extra items"),
            scale="share",
        )

    def encode(self, values: pd.Series) -> Column:
        rows, distinct = pd.factorize(np.array([self._items(v) for v in values.tolist()], object))
        sizes, numbers, items = numbered(distinct.tolist())
        return stored_runs(rows, sizes, text_hashes(items)[numbers])

    def _items(self, value: Any) -> frozenset[str] | None:
        items = items_of(value, self.separator)
        return None if items is None else frozenset(caseless(item).strip() for item in items)

    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        if self.overlap == "jaccard":
            unshared = 1 - shared / np.maximum(asked + offered - shared, 1)
            return np.where(shared < asked, -unshared, unshared * (offered > 0))
        whole = np.where(shared < asked, -asked, offered)  # negative where items are lacking
        return (np.abs(whole) - shared) / (whole + (whole == 0))


def separator_of(values: pd.Series) -> str:
    text = "".join(value for value in values.tolist() if isinstance(value, str))
    return next((mark for mark in ";|," if mark in text), ";")


def items_of(value: Any, separator: str) -> frozenset[str] | None:
    """The items of one cell, or None if it is missing."""
    if isinstance(value, str) and value.strip():
        value = value.split(separator)
    elif not is_list_like(value):
        if pd.isna(value) or isinstance(value, str):
            return None
        value = [value]
    items = (item for item in value if isinstance(item, str) or pd.isna(item) is not True)
    return frozenset(symbol_text(item).strip() for item in items) - {""}


def runs_of(column: Column) -> comparing.Runs:
    starts, items = column.store
    rows = column.rows
    return comparing.Runs(starts[rows], (starts[rows + 1] - starts[rows]) * (rows >= 0), items)


def stored_runs(rows: np.ndarray, sizes: np.ndarray, items: np.ndarray) -> Column:
    """Store each distinct value's items as a sorted run. Row −1 is a gap."""
    starts = np.append(0, np.cumsum(sizes))
    return Column.of_rows(rows, (starts, comparing.sort_runs(starts, items)))
