"""Feedback: lists of cases, each with its utility for a query."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.base.limits import check_limit
from simlearn.base.randomness import generator
from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.feedback.splitting import Seed, Splitter

Teacher = Callable[[pd.Series, pd.DataFrame], Any]


class Feedback:
    """What a teacher said about the usefulness of cases. Only cases of one list are compared.

    Build it with one of the `from_…` constructors. Queries and cases are named by their index
    labels. Frames may add the columns `list` and `weight`; a list weighs the mean of its rows.

    Examples
    --------
    >>> ranked = Feedback.from_rankings({"q1": ["pc7", "pc2", "pc9"]})
    >>> pair = pd.DataFrame({"query": ["q2"], "better": ["pc2"], "worse": ["pc7"]})
    >>> ranked + Feedback.from_preferences(pair)
    Feedback(2 lists, 2 queries, 5 judged cases)
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        """`rows` has the columns of `to_frame`, with any sortable numbers as `list`."""
        if rows.empty:
            raise ValueError("the feedback is empty")
        order = np.lexsort((-rows["utility"].to_numpy(), rows["list"].to_numpy()))
        rows = rows.iloc[order].reset_index(drop=True)
        rows["list"] = pd.factorize(rows["list"])[0]
        self._rows = rows[["query", "list", "case", "utility", "weight"]]
        self.starts = np.searchsorted(rows["list"], np.arange(rows["list"].iloc[-1] + 2))
        check_limit("cases in one list", int(np.diff(self.starts).max()), "split it with `list`")

    @classmethod
    def from_rankings(cls, rankings: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> Self:
        """From a mapping query → cases, best first, or from a sequence of such pairs.

        A set among a ranking's cases holds cases that are tied.
        """
        if not is_list_like(rankings):
            raise ValueError(f"rankings must map queries to cases, not {type(rankings).__name__}")
        rows = []
        pairs = rankings.items() if isinstance(rankings, Mapping | pd.Series) else rankings
        for number, pair in enumerate(pairs):
            if not is_list_like(pair) or len(pair) != 2:
                raise ValueError(f"ranking {number} is {pair!r:.60}, not a pair (query, cases)")
            query, cases = pair
            if not is_list_like(cases, allow_sets=False) or isinstance(cases, Mapping):
                raise ValueError(f"the ranking for {query!r} must be a list of cases, best first")
            for rank, case in enumerate(cases):
                if not isinstance(case, Hashable | set):
                    raise ValueError(
                        f"the ranking for {query!r} holds {case!r:.60}; a tie is a set"
                    )
                tied = sorted(case, key=str) if isinstance(case, set | frozenset) else [case]
                rows += [(query, number, one, -rank) for one in tied]
        return cls.from_utilities(pd.DataFrame(rows, columns=["query", "list", "case", "utility"]))

    @classmethod
    def from_utilities(cls, frame: pd.DataFrame) -> Self:
        """From the columns `query`, `case` and `utility`. Higher is better; ties are allowed."""
        rows = _checked(frame, "query", "case", "utility")
        rows["utility"] = _finite(rows["utility"])
        keys = ["query", "list"] if "list" in rows else ["query"]
        rows["list"] = rows.groupby(keys, sort=False, observed=True).ngroup()
        if (twice := rows.duplicated(["list", "case"])).any():
            query, case = (rows.loc[twice, name].tolist()[0] for name in ("query", "case"))
            raise ValueError(
                f"duplicate case {case!r} in one list for the query {query!r}; "
                "a `list` column tells separate judgements apart"
            )
        return cls(rows)

    @classmethod
    def from_preferences(cls, frame: pd.DataFrame) -> Self:
        """From the columns `query`, `better` and `worse`. Contradictions count as noise."""
        rows = _checked(frame, "query", "better", "worse")
        if (same := rows["better"].to_numpy(object) == rows["worse"].to_numpy(object)).any():
            raise ValueError(f"feedback row {listing(rows.index[same])} prefers a case to itself")
        rows["list"] = np.arange(len(rows))
        sides = [rows.assign(case=rows[s], utility=u) for s, u in (("better", 1.0), ("worse", 0.0))]
        return cls(pd.concat(sides))

    @classmethod
    def from_choices(cls, frame: pd.DataFrame) -> Self:
        """From the columns `query`, `case` and `chosen`: what was shown, and what was picked."""
        rows = _checked(frame, "query", "case", "chosen")
        if (wrong := ~_finite(rows["chosen"]).isin([0, 1])).any():
            raise ValueError(f"`chosen` must be true or false in row {listing(rows.index[wrong])}")
        return cls.from_utilities(rows.assign(utility=rows["chosen"]))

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
        n_cases : int or None
            The length of each list; None takes every case.
        n_lists : int
            How many lists each query gets.
        ranks_only : bool
            Keep only the order, as from a person who ranks.
        """
        queries, cases = as_frame(queries, "queries"), as_frame(cases, "cases")
        check_labels(queries.index, "queries")
        check_labels(cases.index, "cases")
        size = len(cases) if n_cases is None else min(n_cases, len(cases))
        if not all(isinstance(count, Integral) and count > 0 for count in (size, n_lists)):
            raise ValueError(f"cannot draw {n_lists!r} lists of {size!r} cases for each query")
        check_limit("cases in one list", size)
        rng, shown, utilities = generator(random_state), [], []
        for label, query in queries.iterrows():
            for _ in range(n_lists):
                shown.append(rng.choice(len(cases), size, replace=False))
                answer = teacher(query, asked := cases.iloc[shown[-1]])
                if isinstance(answer, pd.Series) and set(answer.index) == set(asked.index):
                    answer = answer.loc[asked.index]
                answer = np.asarray(answer, dtype=float)
                if answer.shape != (size,) or not np.isfinite(answer).all():
                    raise ValueError(f"the teacher must give {size} finite utilities for {label!r}")
                utilities.append(answer)
        frame = pd.DataFrame(
            {
                "query": queries.index.repeat(n_lists * size).to_flat_index(),
                "list": np.repeat(np.arange(len(shown)), size),
                "case": cases.index[np.ravel(shown).astype(int)].to_flat_index(),
                "utility": np.ravel(utilities),
            }
        )
        if ranks_only:
            frame["utility"] = frame.groupby("list")["utility"].rank()
        return cls.from_utilities(frame)

    @property
    def queries(self) -> pd.Index:
        """The distinct queries, in order of appearance."""
        return pd.Index(self._rows["query"].unique(), name="query")

    def to_frame(self) -> pd.DataFrame:
        """The columns `query`, `list`, `case`, `utility` and `weight`, by list and best first."""
        return self._rows.copy(deep=False)

    def for_queries(self, queries: Iterable[Any]) -> Self:
        """The lists of these queries."""
        wanted = self.queries[rows_of(list(queries), self.queries, "query")]
        return type(self)(self._rows[self._rows["query"].isin(wanted)])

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
        sizes = len(self), len(self.queries), len(self._rows)
        return "Feedback({:,} lists, {:,} queries, {:,} judged cases)".format(*sizes)


def _checked(frame: Any, *required: str) -> pd.DataFrame:
    frame = as_frame(frame, "feedback rows")
    if absent := [name for name in required if name not in frame.columns]:
        raise ValueError(
            f"the feedback lacks the column {listing(absent)}; it has {listing(frame)}"
        )
    rows = frame[[*required, *(name for name in ("list", "weight") if name in frame.columns)]]
    for name, column in rows.items():
        if (gaps := column.isna()).any():
            raise ValueError(f"the feedback has no {name} in row {listing(rows.index[gaps])}")
    rows = rows.assign(weight=_finite(rows["weight"]) if "weight" in rows else 1.0)
    if (negative := rows["weight"] < 0).any():
        raise ValueError(
            f"the feedback's weight is negative in row {listing(rows.index[negative])}"
        )
    return rows.rename_axis(index=[None] * rows.index.nlevels)


def _finite(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (wrong := ~np.isfinite(numbers)).any():
        raise ValueError(
            f"the feedback's {column.name} is not a finite number in row "
            f"{listing(column.index[wrong])}: {listing(column[wrong])}"
        )
    return numbers
