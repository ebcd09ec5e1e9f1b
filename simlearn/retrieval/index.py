"""An encoded copy of a case base, for many retrievals."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.wording import listing, near_names
from simlearn.cases.frames import as_frame, as_labels, check_labels, typed_like
from simlearn.retrieval.constraints import Exclude, Where
from simlearn.retrieval.request import Request, Rows
from simlearn.retrieval.results import nearest, nearest_each, retrieve
from simlearn.retrieval.reweighting import Weights
from simlearn.retrieval.segments import Case, SearchOf, Segment, Snapshot


class CaseIndex:
    """Cases that are kept ready for many retrievals, and can be added, changed and removed.

    Get one from `Measure.index`. Later changes to the user's table do not reach it.

    Threads may share an index. Changes take turns, and each happens whole or not at all. A reader
    takes no lock, and sees the cases as they were when its call began. `copy.copy(index)` keeps
    that state for several calls, and copies no cases.

    Parameters
    ----------
    search_of : function
        Prepares a table of cases for search; `Measure.index` supplies it.
    cases : DataFrame

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"price": [100, 200, 500]}, index=["a", "b", "c"])
    >>> index = Measure.default(cases).index(cases)
    >>> index = index.remove("b").add(pd.DataFrame({"price": [240]}, index=["d"]))
    >>> index.retrieve({"price": 210}, k=2)["case"].tolist()
    ['d', 'a']
    >>> index.nearest({"price": 200}, k=1)
    [('d', 0.9)]
    >>> index.update(pd.Series({"price": 220}, name="c")).case("c")["price"]
    220
    """

    def __init__(self, search_of: SearchOf, cases: pd.DataFrame) -> None:
        cases = _checked(cases)
        self._search_of = search_of
        places = np.arange(len(cases))
        self._snapshot = Snapshot((Segment.indexed(search_of, cases, places, len(cases)),))
        self._writing = Lock()

    def __getstate__(self) -> tuple[SearchOf, Snapshot]:
        return self._search_of, self._snapshot

    def __setstate__(self, state: tuple[SearchOf, Snapshot]) -> None:
        self._search_of, self._snapshot = state
        self._writing = Lock()

    def __len__(self) -> int:
        return len(self._snapshot)

    def __contains__(self, label: Hashable) -> bool:
        return label in self._snapshot

    @property
    def cases(self) -> pd.DataFrame:
        """The cases that the index holds now, in the order that breaks ties."""
        return self._snapshot.table().copy()

    def case(self, label: Hashable) -> pd.Series:
        """One case's values, in a time that does not depend on the number of cases.

        Parameters
        ----------
        label : hashable
            The label of a case that the index holds.
        """
        snapshot = self._snapshot
        _check_present(snapshot, [label])
        return snapshot.find([label]).astype(object).iloc[0]

    def retrieve(
        self,
        queries: Rows,
        k: int = 10,
        *,
        where: Where | None = None,
        exclude: Exclude | None = None,
        min_similarity: float | None = None,
        weights: Weights | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """The best `k` cases for each query.

        Parameters
        ----------
        queries, k, where, exclude, min_similarity, weights, n_jobs
            As for `Measure.retrieve`.
        """
        snapshot = self._snapshot
        request = Request.of(
            snapshot,
            k,
            where=where,
            exclude=exclude,
            min_similarity=min_similarity,
            weights=weights,
            n_jobs=n_jobs,
        )
        return retrieve(snapshot, queries, request)

    def nearest(
        self,
        query: Mapping[Any, object] | pd.Series,
        k: int = 10,
        *,
        where: Where | None = None,
        exclude: Exclude | None = None,
        min_similarity: float | None = None,
        weights: Weights | None = None,
    ) -> list[tuple[Hashable, float]]:
        """The best `k` cases for one query, as pairs of a label and a similarity.

        It finds what `retrieve` finds, and sooner. Any number of threads may call it.

        Parameters
        ----------
        query : dict or Series
            Values by column.
        k, where, exclude, min_similarity, weights
            As for `Measure.retrieve`.
        """
        snapshot = self._snapshot
        request = Request.of(
            snapshot,
            k,
            where=where,
            exclude=exclude,
            min_similarity=min_similarity,
            weights=weights,
        )
        return nearest(snapshot, query, request)

    def nearest_each(
        self, queries: Sequence[Mapping[Any, object]], k: int = 10
    ) -> list[list[tuple[Hashable, float]]]:
        """`nearest` for each of a few queries, such as those that reach a server at once.

        Parameters
        ----------
        queries : list of dict
        k : int
        """
        snapshot = self._snapshot
        return nearest_each(snapshot, queries, Request.of(snapshot, k))

    def add(self, cases: Rows) -> Self:
        """Add cases, after those that are here in the order of ties.

        Parameters
        ----------
        cases : DataFrame, or a Series whose name is its label
            Their labels must be new.
        """
        cases = self._checked_changes(cases)
        with self._writing:
            snapshot = self._snapshot
            if taken := [label for label in cases.index if label in snapshot]:
                raise ValueError(f"the index already has the cases {listing(taken)}")
            if len(cases):
                self._put(cases, snapshot.next_place + np.arange(len(cases)))
        return self

    def update(self, cases: pd.DataFrame | pd.Series) -> Self:
        """Change cases in place. They keep their places in the order of ties.

        Parameters
        ----------
        cases : DataFrame, or a Series whose name is its label
            New values for cases that the index holds. A column that is left out keeps its values,
            and a gap clears one.
        """
        if isinstance(cases, Mapping) or (isinstance(cases, pd.Series) and cases.name is None):
            raise ValueError("update needs the case's label: give pd.Series(values, name=label)")
        changes = self._checked_changes(cases)
        labels = changes.index.tolist()
        with self._writing:
            snapshot = self._snapshot
            _check_present(snapshot, labels)
            _check_columns(snapshot, changes.columns)
            if not labels:
                return self
            # Whole cases need nothing of the old ones, unless 7.0 would replace the label 7.
            if changes.columns.tolist() != snapshot.columns or changes.index.dtype.kind == "f":
                updated = snapshot.find(labels)
                for name, values in changes.items():
                    updated[name] = values.set_axis(updated.index)
                changes = updated
            self._put(changes, snapshot.places_of(labels))
        return self

    def put(self, label: Hashable, values: Mapping[Any, object]) -> Self:
        """Add one case, or replace the whole case that has this label. It is the quickest change.

        Parameters
        ----------
        label : hashable
            A case that is replaced keeps its place in the order of ties.
        values : dict
            By column. A column that is left out is a gap.
        """
        if not isinstance(values, Mapping):
            raise ValueError(f"put takes a case's values as a dict, not {type(values).__name__}")
        with self._writing:
            snapshot = self._snapshot
            _check_columns(snapshot, values)
            case = {name: values.get(name, np.nan) for name in snapshot.columns}
            codes = snapshot.segments[0].search.encoder.case_codes(case)
            if codes is not None:
                self._snapshot = snapshot.with_case(self._search_of, Case(label, case, codes))
            elif label in snapshot:
                labels = snapshot.find([label]).index
                self._put(pd.DataFrame([case], index=labels), snapshot.places_of([label]))
            else:
                labels = pd.Index([label])
                self._put(pd.DataFrame([case], index=labels), np.array([snapshot.next_place]))
        return self

    def remove(self, labels: Hashable | Iterable[Hashable]) -> Self:
        """Remove cases.

        Parameters
        ----------
        labels : a label, or several
            Of cases that the index holds.
        """
        removed = as_labels(labels, self._snapshot.segments[0].cases.index)
        with self._writing:
            _check_present(self._snapshot, removed)
            self._snapshot = self._snapshot.without(self._search_of, removed)
        return self

    def _checked_changes(self, cases: Rows) -> pd.DataFrame:
        self._snapshot.segments[0].search.schema.check_units(cases, "cases")
        return _checked(cases)

    def _put(self, cases: pd.DataFrame, places: np.ndarray) -> None:
        """Publish `cases`, instead of any with their labels. The caller holds the lock."""
        cases = typed_like(cases, self._snapshot.segments[0].cases)
        self._snapshot = self._snapshot.including(self._search_of, cases, places)


def _checked(cases: Rows) -> pd.DataFrame:
    table = as_frame(cases, "cases")
    check_labels(table.index, "cases")
    return table


def _check_columns(snapshot: Snapshot, names: Iterable[Hashable]) -> None:
    columns = set(snapshot.columns)
    if unknown := [name for name in names if name not in columns]:
        hint = near_names(unknown[0], snapshot.columns)
        raise ValueError(f"the index has no column {listing(unknown)}{hint}")


def _check_present(snapshot: Snapshot, labels: Sequence[Hashable]) -> None:
    if unknown := [label for label in labels if label not in snapshot]:
        raise ValueError(f"the index has no case {listing(unknown)}")
