"""A case base that never changes: a changed one is a new snapshot, which shares its segments."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.retrieval.search import Search

SearchOf = Callable[[pd.DataFrame], Search]

_GROWTH = 4  # the least ratio between the sizes of two neighbouring segments
_LEAST_SHARE_PRESENT = 0.75
_SMALL = 256  # so many cases are rebuilt about as quickly as one, and each segment slows a search


@dataclass(frozen=True, eq=False)
class Segment:
    """Cases that are searched together."""

    cases: pd.DataFrame
    search: Search
    places: np.ndarray  # each case's place in the order of ties, rising
    present: np.ndarray  # False for a case that was removed or replaced
    # These two are empty unless the segment belongs to an index.
    labels: list[Hashable]
    rows: dict[Hashable, int]  # by label

    @classmethod
    def indexed(
        cls, search_of: SearchOf, cases: pd.DataFrame, places: np.ndarray, n_in_all: int
    ) -> Self:
        """A segment that threads can share, with a copy of `cases`."""
        order = np.argsort(places, kind="stable")
        cases = cases.take(order).copy()
        search = search_of(cases)
        search.prepare_for_single_queries(n_in_all)
        for axis in (cases.index, cases.columns):
            # pandas fills its hash tables on first use, and not safely under threads.
            axis.get_indexer(axis[:1])
        labels = cases.index.tolist()
        rows = {label: row for row, label in enumerate(labels)}
        return cls(cases, search, places[order], np.ones(len(cases), dtype=bool), labels, rows)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.present))

    def row_of(self, label: Hashable) -> int:
        """The row of a case that is present, or −1."""
        row = self.rows.get(label, -1)
        return row if row >= 0 and self.present[row] else -1

    def rows_of(self, labels: Iterable[Hashable]) -> list[int]:
        """The rows of those labels that are present."""
        return [row for row in map(self.row_of, labels) if row >= 0]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """At least one segment, the largest first. A case's *position* counts through all of them."""

    segments: tuple[Segment, ...]

    @classmethod
    def of(cls, cases: pd.DataFrame, search: Search) -> Self:
        """For one retrieval, so nothing is copied or built."""
        everything = np.ones(len(cases), dtype=bool)
        return cls((Segment(cases, search, np.arange(len(cases)), everything, labels=[], rows={}),))

    def __len__(self) -> int:
        return self.size

    def __contains__(self, label: Hashable) -> bool:
        return any(segment.row_of(label) >= 0 for segment in self.segments)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.segments))

    @cached_property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(name for s in self.segments for name in s.cases.columns))

    @cached_property
    def starts(self) -> list[int]:
        """The position of each segment's first row, and then the number of all rows."""
        return list(accumulate((len(segment.cases) for segment in self.segments), initial=0))

    @cached_property
    def masks(self) -> dict[Hashable, list[np.ndarray]]:
        """What the must-haves have left of each segment, by the query's values that they read."""
        return {}

    @property
    def next_place(self) -> int:
        return 1 + max(int(segment.places[-1:].max(initial=-1)) for segment in self.segments)

    def positions(self) -> np.ndarray:
        """Of the cases that are present, in the order of ties."""
        present = np.flatnonzero(np.concatenate([s.present for s in self.segments]))
        places = np.concatenate([segment.places for segment in self.segments])
        return present[np.argsort(places[present], kind="stable")]

    def table(self, columns: Collection[Hashable] | None = None) -> pd.DataFrame:
        """The cases that are present, in the order of ties, with all columns or with these."""
        tables = [segment.cases for segment in self.segments]
        if columns is not None:
            tables = [t.loc[:, [name in columns for name in t.columns]] for t in tables]
        return _stacked(tables).take(self.positions())

    def labels(self, positions: np.ndarray) -> Any:
        """As `flat_labels` gives them, in a new array."""
        if len(self.segments) == 1:
            return flat_labels(self.segments[0].cases.index, positions)
        starts = self.starts
        owners = np.searchsorted(starts, positions, side="right") - 1
        picked = [np.flatnonzero(owners == number) for number in range(len(self.segments))]
        first, *more = (
            segment.cases.index[positions[own] - start].to_flat_index()
            for segment, own, start in zip(self.segments, picked, starts, strict=False)
        )
        return flat_labels(first.append(more), np.argsort(np.concatenate(picked)))

    def label_list(self, positions: list[int]) -> list[Hashable]:
        """The same without pandas, for a few positions in an index."""
        if len(self.segments) == 1:
            return list(map(self.segments[0].labels.__getitem__, positions))
        owners = [bisect_right(self.starts, position) - 1 for position in positions]
        return [
            self.segments[owner].labels[position - self.starts[owner]]
            for owner, position in zip(owners, positions, strict=True)
        ]

    def places_of(self, labels: Iterable[Hashable]) -> np.ndarray:
        """Of cases that are present."""
        found = ((s, s.row_of(label)) for label in labels for s in self.segments)
        return np.array([segment.places[row] for segment, row in found if row >= 0])

    def find(self, labels: Sequence[Hashable]) -> pd.DataFrame:
        """The cases with these labels, which must be present, in their order."""
        found = [(s, rows) for s in self.segments if (rows := s.rows_of(labels))]
        cases = _stacked([segment.cases.take(rows) for segment, rows in found])
        row_of = {label: row for row, label in enumerate(cases.index.tolist())}
        return cases.take([row_of[label] for label in labels])

    def without(self, search_of: SearchOf, labels: Sequence[Hashable]) -> "Snapshot":
        return _tidied(search_of, [_without(segment, labels) for segment in self.segments])

    def including(self, search_of: SearchOf, cases: pd.DataFrame, places: np.ndarray) -> "Snapshot":
        """With `cases`, instead of any that have their labels."""
        labels = cases.index.tolist()
        segments = [_without(segment, labels) for segment in self.segments]
        last = segments[-1]
        if 0 < len(last) < _SMALL and cases.columns.equals(last.cases.columns):
            kept = last.cases if last.present.all() else last.cases[last.present]
            cases = pd.concat([kept, cases])
            places = np.concatenate([last.places[last.present], places])
            segments.pop()
        added = Segment.indexed(search_of, cases, places, self.size)
        return _tidied(search_of, [*segments, added])


def _tidied(search_of: SearchOf, segments: list[Segment]) -> Snapshot:
    """Segments of like size merge, and one with many dead rows is rebuilt.

    So there are few segments, and a change rebuilds only a few cases on average.
    """
    runs: list[list[Segment]] = []
    for segment in list(filter(len, segments)) or segments[:1]:
        runs.append([segment])
        while len(runs) > 1 and _GROWTH * sum(map(len, runs[-1])) > sum(map(len, runs[-2])):
            runs[-2:] = [runs[-2] + runs[-1]]
    n_in_all = sum(map(len, segments))
    return Snapshot(tuple(_merged(search_of, run, n_in_all) for run in runs))


def flat_labels(index: pd.Index, rows: np.ndarray) -> Any:
    """A new array of these labels, as a DataFrame holds a column. Several levels make tuples."""
    if isinstance(index, pd.MultiIndex):
        return index.take(rows).to_numpy()
    is_plain = isinstance(index.dtype, np.dtype) and index.dtype.kind not in "mM"
    return (index.to_numpy() if is_plain else index.array).take(rows)


def _without(segment: Segment, labels: Sequence[Hashable]) -> Segment:
    if not (rows := segment.rows_of(labels)):
        return segment
    present = segment.present.copy()
    present[rows] = False
    return replace(segment, present=present)


def _merged(search_of: SearchOf, segments: list[Segment], n_in_all: int) -> Segment:
    first, *more = segments
    if not more and len(first) >= _LEAST_SHARE_PRESENT * len(first.cases):
        return first
    cases = _stacked([segment.cases[segment.present] for segment in segments])
    places = np.concatenate([segment.places[segment.present] for segment in segments])
    return Segment.indexed(search_of, cases, places, n_in_all)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables) if len(tables) > 1 else tables[0]
