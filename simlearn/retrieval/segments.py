"""A case base that never changes: a changed one is a new snapshot, which shares its segments."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from simlearn.cases.frames import typed_like
from simlearn.cases.one_row import Codes
from simlearn.retrieval.labels import flat_labels, is_usual, label_array
from simlearn.retrieval.search import Search

SearchOf = Callable[[pd.DataFrame], Search]

_GROWTH = 16  # the least ratio between the sizes of two neighbouring segments
_LEAST_SHARE_PRESENT = 0.75
_SMALL = 256  # so many cases are rebuilt about as quickly as one, and each segment slows a search
_MOST_PUT = 64  # in a segment without bins, where every query scores every case


class Case(NamedTuple):
    label: Hashable
    values: dict[Hashable, Any]  # with every column of the index
    codes: Codes


@dataclass(frozen=True, eq=False)
class _Records:
    """Cases that were put one by one. They become a table only when something reads one."""

    values: list[dict[Hashable, Any]]
    labels: list[Hashable]
    like: pd.DataFrame  # whose types they take

    @cached_property
    def table(self) -> pd.DataFrame:
        cases = pd.DataFrame(self.values, index=pd.Index(self.labels))
        return _for_threads(typed_like(cases, self.like))


@dataclass(frozen=True, eq=False)
class Segment:
    """Cases that are searched together."""

    source: pd.DataFrame | _Records
    columns: list[Hashable]
    search: Search
    places: np.ndarray  # each case's place in the order of ties, rising
    present: np.ndarray  # False for a case that was removed or replaced
    size: int  # how many are present
    # These are empty unless the segment belongs to an index.
    labels: list[Hashable] = field(default_factory=list)
    rows: dict[Hashable, int] = field(default_factory=dict)  # by label

    @classmethod
    def of(cls, cases: pd.DataFrame, search: Search, places: np.ndarray) -> Self:
        present = np.ones(len(cases), dtype=bool)
        return cls(cases, cases.columns.tolist(), search, places, present, len(cases))

    @classmethod
    def indexed(
        cls, search_of: SearchOf, cases: pd.DataFrame, places: np.ndarray, n_in_all: int
    ) -> Self:
        """A segment that threads can share, with a copy of `cases`."""
        order = np.argsort(places, kind="stable")
        cases = _for_threads(cases.take(order).copy())
        search = search_of(cases)
        search.prepare_for_single_queries(n_in_all)
        labels = cases.index.tolist()
        return replace(cls.of(cases, search, places[order]), labels=labels, rows=_rows(labels))

    def __len__(self) -> int:
        return self.size

    @property
    def cases(self) -> pd.DataFrame:
        """Also those that are no longer present."""
        return self.source.table if isinstance(self.source, _Records) else self.source

    @property
    def has_room(self) -> bool:
        """Whether it can take a case without being built anew."""
        return isinstance(self.source, _Records) and self.size < _MOST_PUT

    def with_case(self, case: Case, place: int, *, alone: bool) -> "Segment":
        """With one more case, for which it has room; or a segment of that case `alone`."""
        source = self.source
        kept = None
        records = []
        labels = []
        places = self.places[:0]
        if isinstance(source, _Records) and not alone:
            kept = self.present
            records = list(compress(source.values, kept.tolist()))
            labels = list(compress(self.labels, kept.tolist()))
            places = self.places[kept]
        row = int(places.searchsorted(place))
        records.insert(row, case.values)
        labels.insert(row, case.label)
        like = source.like if isinstance(source, _Records) else source
        return Segment(
            source=_Records(records, labels, like),
            columns=list(case.values),
            search=self.search.with_case(case.codes, kept, row),
            places=np.concatenate([places[:row], [place], places[row:]]),
            present=np.ones(len(labels), dtype=bool),
            size=len(labels),
            labels=labels,
            rows=_rows(labels),
        )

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
        return cls((Segment.of(cases, search, np.arange(len(cases))),))

    def __len__(self) -> int:
        return self.size

    def __contains__(self, label: Hashable) -> bool:
        return any(segment.row_of(label) >= 0 for segment in self.segments)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.segments))

    @cached_property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(name for s in self.segments for name in s.columns))

    @cached_property
    def starts(self) -> list[int]:
        """The position of each segment's first row, and then the number of all rows."""
        return list(accumulate((len(segment.places) for segment in self.segments), initial=0))

    @cached_property
    def masks(self) -> dict[Hashable, list[np.ndarray]]:
        """What the must-haves have left of each segment, by the query's values that they read."""
        return {}

    @property
    def next_place(self) -> int:
        return 1 + max((s.places.item(-1) for s in self.segments if len(s.places)), default=-1)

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

    def labels_of_few(self, positions: list[int]) -> Any:
        """The same, in less time for an index."""
        if self.segments[0].labels and self._label_type is not None:
            return label_array(self.label_list(positions), self._label_type)
        return self.labels(np.array(positions, int))

    @cached_property
    def _label_type(self) -> Any:
        first, *others = (segment.cases.index.dtype for segment in self.segments)
        return first if is_usual(first) and all(first == other for other in others) else None

    def label_list(self, positions: list[int]) -> list[Hashable]:
        """As a list, for a few positions in an index."""
        first = self.segments[0].labels
        if len(self.segments) == 1:
            return list(map(first.__getitem__, positions))
        return [first[at] if at < len(first) else self._label_at(at) for at in positions]

    def _label_at(self, position: int) -> Hashable:
        segment, row = self._located(position)
        return segment.labels[row]

    def place_at(self, position: int) -> int:
        """In the order of ties."""
        segment, row = self._located(position)
        return segment.places.item(row)

    def _located(self, position: int) -> tuple[Segment, int]:
        owner = bisect_right(self.starts, position) - 1
        return self.segments[owner], position - self.starts[owner]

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

    def with_case(self, search_of: SearchOf, case: Case) -> "Snapshot":
        """As `including`, for one case and without pandas."""
        place = self.next_place
        for segment in self.segments:
            if (row := segment.row_of(case.label)) >= 0:
                case = case._replace(label=segment.labels[row])  # so that 7.0 does not replace 7
                place = segment.places.item(row)
        segments = [_without(segment, [case.label]) for segment in self.segments]
        if segments[-1].has_room:
            segments[-1] = segments[-1].with_case(case, place, alone=False)
        else:
            segments.append(segments[0].with_case(case, place, alone=True))
        return _tidied(search_of, segments)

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
    n_in_all = sum(map(len, segments))
    segments = list(filter(len, segments)) or segments[:1]
    growing = [segments.pop()] if len(segments) > 1 and segments[-1].has_room else []
    runs: list[list[Segment]] = []
    for segment in segments:
        runs.append([segment])
        while len(runs) > 1 and _GROWTH * sum(map(len, runs[-1])) > sum(map(len, runs[-2])):
            runs[-2:] = [runs[-2] + runs[-1]]
    return Snapshot((*(_merged(search_of, run, n_in_all) for run in runs), *growing))


def _for_threads(cases: pd.DataFrame) -> pd.DataFrame:
    """pandas fills its hash tables on first use, and not safely under threads."""
    for axis in (cases.index, cases.columns):
        axis.get_indexer(axis[:1])
    return cases


def _rows(labels: list[Hashable]) -> dict[Hashable, int]:
    return dict(zip(labels, range(len(labels)), strict=True))


def _without(segment: Segment, labels: Sequence[Hashable]) -> Segment:
    if not (rows := segment.rows_of(labels)):
        return segment
    present = segment.present.copy()
    present[rows] = False
    return replace(segment, present=present, size=segment.size - len(set(rows)))


def _merged(search_of: SearchOf, segments: list[Segment], n_in_all: int) -> Segment:
    first, *more = segments
    if not more and len(first) >= _LEAST_SHARE_PRESENT * len(first.places):
        return first
    cases = _stacked([segment.cases[segment.present] for segment in segments])
    places = np.concatenate([segment.places[segment.present] for segment in segments])
    return Segment.indexed(search_of, cases, places, n_in_all)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables) if len(tables) > 1 else tables[0]
