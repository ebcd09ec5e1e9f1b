"""Feedback: lists of cases, each with its utility for a query."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.randomness import generator
from simlearn.base.wording import listing
from simlearn.cases.frames import find_rows, rows_of
from simlearn.feedback.rows import (
    Teacher,
    choice_rows,
    match_rows,
    preference_rows,
    ranked_rows,
    taught_rows,
    utility_rows,
)
from simlearn.feedback.splitting import Seed, Splitter

_COLUMNS = ["query", "list", "case", "utility", "weight"]
# Types that can hold a gap, since joined feedback may have these in only some of its lists.
_OPTIONAL_COLUMNS = {"judge": object, "position": "Int64", "match": "boolean"}


class Feedback:
    """What a teacher said about the usefulness of cases. Only cases of one list are compared.

    Build it with one of the `from_…` constructors. Queries and cases are named by their index
    labels. Frames may add the columns `list`, `weight` and `judge`. A list weighs the mean of its
    rows, and rows of different judges are never in one list.

    Parameters
    ----------
    rows : DataFrame
        The columns of `to_frame`, with any sortable numbers as `list`.

    Attributes
    ----------
    column_roles : dict
        From `read_feedback`, the role that each column of the file played. Otherwise empty.

    Examples
    --------
    >>> ranked = Feedback.from_rankings({"q1": ["pc7", "pc2", "pc9"]})
    >>> pair = pd.DataFrame({"query": ["q2"], "better": ["pc2"], "worse": ["pc7"]})
    >>> ranked + Feedback.from_preferences(pair)
    Feedback(2 lists, 2 queries, 5 judged cases)
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        if rows.empty:
            raise ValueError("the feedback is empty")
        order = np.lexsort((-rows["utility"].to_numpy(), rows["list"].to_numpy()))
        rows = rows.iloc[order].reset_index(drop=True)
        rows["list"] = pd.factorize(rows["list"])[0]
        present = {n: t for n, t in _OPTIONAL_COLUMNS.items() if n in rows and rows[n].count()}
        self._rows = rows[[*_COLUMNS, *present]].astype(present)
        if "judge" in present:
            self._rows["judge"] = self._rows["judge"].where(rows["judge"].notna(), None)
        self.column_roles: dict[str, str] = {}
        self.starts = np.searchsorted(rows["list"], np.arange(rows["list"].iloc[-1] + 2))
        check_limit("cases in one list", int(np.diff(self.starts).max()), "split it with `list`")

    @classmethod
    def from_rankings(
        cls, rankings: Mapping[Any, Any] | Iterable[tuple[Any, Any]], *, judge: Hashable = None
    ) -> Self:
        """From cases in order, best first.

        Parameters
        ----------
        rankings : mapping, or sequence of pairs
            Each query with its cases. A set among them holds cases that are tied.
        judge : label, optional
            Who gave these rankings.
        """
        frame = ranked_rows(rankings)
        return cls.from_utilities(frame.assign(judge=[judge] * len(frame)))

    @classmethod
    def from_utilities(cls, frame: pd.DataFrame) -> Self:
        """From a number for each case. Higher is better; ties are allowed.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `case` and `utility`. What `to_frame` gives is read back whole.
        """
        return cls(utility_rows(frame))

    @classmethod
    def from_preferences(cls, frame: pd.DataFrame) -> Self:
        """From pairs of cases, of which one is the better. Contradictions count as noise.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `better` and `worse`.
        """
        return cls(preference_rows(frame))

    @classmethod
    def from_choices(cls, frame: pd.DataFrame) -> Self:
        """From what was shown, and what was picked.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `case` and `chosen`. It may add `position`, the place at which
            the case was shown, from 1; and `available`, false for a case that could not be
            picked, which is then left out.
        """
        return cls.from_utilities(choice_rows(frame))

    @classmethod
    def from_matches(cls, frame: pd.DataFrame) -> Self:
        """From pairs that are marked as the same or as different. Every pair is kept.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `case` and `match`, which is true or false. Pairs need share no
            record, and may repeat or contradict each other.

        Examples
        --------
        >>> pairs = pd.DataFrame({"query": "a", "case": ["x", "y"], "match": [True, False]})
        >>> Feedback.from_matches(pairs).to_frame()["match"].tolist()
        [True, False]
        """
        return cls(match_rows(frame))

    @classmethod
    def from_teacher(
        cls,
        teacher: Teacher,
        queries: pd.DataFrame,
        cases: pd.DataFrame,
        n_cases: int | None = 10,
        *,
        n_lists: int = 1,
        ranks_only: bool = False,
        random_state: Any = None,
    ) -> Self:
        """Ask `teacher(query, cases)` for the utilities of cases drawn at random.

        Parameters
        ----------
        teacher : function
            `(query: Series, cases: DataFrame) -> utilities`, where higher is better.
        queries, cases : DataFrame
        n_cases : int or None
            The length of each list; None takes every case.
        n_lists : int
            How many lists each query gets.
        ranks_only : bool
            Keep only the order, as from a person who ranks.
        random_state : int or Generator, optional
        """
        frame = taught_rows(teacher, queries, cases, n_cases, n_lists, generator(random_state))
        if ranks_only:
            frame["utility"] = frame.groupby("list")["utility"].rank()
        return cls.from_utilities(frame)

    @property
    def queries(self) -> pd.Index:
        """The distinct queries, in order of appearance."""
        return pd.Index(self._rows["query"].unique(), name="query")

    def to_frame(self) -> pd.DataFrame:
        """The columns `query`, `list`, `case`, `utility` and `weight`, by list and best first.

        `judge`, `position` and `match` follow if any list has them, and are missing in the others.
        """
        return self._rows.copy(deep=False)

    def only_lists(self) -> Self:
        """With no weight on the pairs that are marked as matches or not. Lists keep their order."""
        if "match" not in self._rows:
            return self
        weight = self._rows["weight"].where(self._rows["match"].isna(), 0.0)
        return type(self)(self._rows.assign(weight=weight))

    def for_queries(self, queries: Iterable[Any]) -> Self:
        """The lists of these queries.

        Parameters
        ----------
        queries : labels
        """
        wanted = self.queries[rows_of(list(queries), self.queries, "query")]
        return type(self)(self._rows[self._rows["query"].isin(wanted)])

    def for_cases(self, cases: Iterable[Hashable] | pd.DataFrame) -> Self:
        """Without the rows about other cases. A warning says how many those are.

        Parameters
        ----------
        cases : DataFrame, or labels
            The cases that are still in the case base.
        """
        labels = cases.index if isinstance(cases, pd.DataFrame) else pd.Index(list(cases))
        known = find_rows(pd.Index(self._rows["case"]), labels.unique()) >= 0
        if not known.any():
            raise ValueError("none of the feedback's cases is among these cases")
        if not known.all():
            warnings.warn(skipped_rows(self._rows["case"][~known], len(known)), stacklevel=2)
        return type(self)(self._rows[known])

    def split(
        self,
        test_fraction: float = 0.25,
        random_state: Seed = None,
        *,
        cases: pd.DataFrame | None = None,
        queries: pd.DataFrame | None = None,
    ) -> tuple[Self, Self]:
        """Divide by query into (training, test), so that no query is on both sides.

        Nor is a pair (a, b) learned from while (b, a) is tested.

        Parameters
        ----------
        test_fraction : float
            The share of the queries to hold back, of those whose lists can be scored.
        random_state : int or Generator, optional
        cases, queries : DataFrame, optional
            As for `fit`. With them, equal queries stay together whatever their labels.
        """
        return Splitter(self, cases, queries).split(test_fraction, random_state)

    def __add__(self, other: "Feedback") -> Self:
        if not isinstance(other, Feedback):
            return NotImplemented
        later = other._rows.assign(list=other._rows["list"] + len(self))
        return type(self)(pd.concat([self._rows, later]))

    def __radd__(self, other: Any) -> Self:
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __len__(self) -> int:
        """The number of lists."""
        return len(self.starts) - 1

    def __repr__(self) -> str:
        return (
            f"Feedback({len(self):,} lists, {len(self.queries):,} queries, "
            f"{len(self._rows):,} judged cases)"
        )


def skipped_rows(unknown: pd.Series, n_rows: int) -> str:
    """Count the rows that are skipped, given the unknown label of each."""
    return (
        f"skipped {len(unknown):,} of {n_rows:,} judged cases, since the case base lacks "
        f"{listing(unknown.unique())}"
    )
