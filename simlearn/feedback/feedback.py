"""Feedback: lists of cases, each with its utility for a query."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.base.limits import LIMITS, check_limit
from simlearn.base.randomness import generator
from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame, check_labels, find_rows, rows_of
from simlearn.feedback.splitting import Seed, Splitter

Teacher = Callable[[pd.Series, pd.DataFrame], Any]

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
        frame = pd.DataFrame(rows, columns=["query", "list", "case", "utility"])
        return cls.from_utilities(frame.assign(judge=[judge] * len(frame)))

    @classmethod
    def from_utilities(cls, frame: pd.DataFrame) -> Self:
        """From a number for each case. Higher is better; ties are allowed.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `case` and `utility`. What `to_frame` gives is read back whole.
        """
        frame = _available(as_frame(frame, "feedback rows"), "utility")
        rows = _checked(frame, "query", "case", "utility")
        rows["utility"] = _finite(rows["utility"])
        if "position" in frame and are_choices(rows["utility"], frame["position"]):
            rows["position"] = _positions(frame["position"])
        if "match" in frame and are_matches(rows["utility"], frame["match"]):
            rows["match"] = pd.to_numeric(frame["match"]).astype("boolean").array
        rows["list"] = _list_numbers(rows)
        if (twice := rows.duplicated(["list", "case"])).any():
            query, case = (rows.loc[twice, name].tolist()[0] for name in ("query", "case"))
            raise ValueError(
                f"duplicate case {case!r} in one list for the query {query!r}; "
                "a `list` column tells separate judgements apart"
            )
        return cls(rows)

    @classmethod
    def from_preferences(cls, frame: pd.DataFrame) -> Self:
        """From pairs of cases, of which one is the better. Contradictions count as noise.

        Parameters
        ----------
        frame : DataFrame
            The columns `query`, `better` and `worse`.
        """
        rows = _checked(frame, "query", "better", "worse")
        if (same := rows["better"].to_numpy(object) == rows["worse"].to_numpy(object)).any():
            raise ValueError(f"feedback row {listing(rows.index[same])} prefers a case to itself")
        rows["list"] = np.arange(len(rows))
        sides = [rows.assign(case=rows[s], utility=u) for s, u in (("better", 1.0), ("worse", 0.0))]
        return cls(pd.concat(sides))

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
        frame = _available(as_frame(frame, "feedback rows"), "chosen")
        chosen = _truths(_checked(frame, "query", "case", "chosen")["chosen"])
        choices = frame.drop(columns="match", errors="ignore")
        return cls.from_utilities(choices.assign(utility=chosen.to_numpy(float)))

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
        rows = _checked(frame, "query", "case", "match")
        rows["match"] = _truths(rows["match"])
        rows["utility"] = rows["match"].astype(float)
        # A query's pairs share a list. One that repeats, or finds the list full, opens another.
        rows["list"] = _list_numbers(rows)
        rows["repeat"] = rows.groupby(["list", "case"], sort=False, observed=True).cumcount()
        rows["part"] = rows.groupby(["list", "repeat"]).cumcount() // LIMITS["cases in one list"]
        rows["list"] = rows.groupby(["list", "repeat", "part"]).ngroup()
        return cls(rows)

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
        sizes = len(self), len(self.queries), len(self._rows)
        return "Feedback({:,} lists, {:,} queries, {:,} judged cases)".format(*sizes)


def skipped_rows(unknown: pd.Series, n_rows: int) -> str:
    """Count the rows that are skipped, given the unknown label of each."""
    return (
        f"skipped {len(unknown):,} of {n_rows:,} judged cases, since the case base lacks "
        f"{listing(unknown.unique())}"
    )


def are_choices(utility: pd.Series, position: pd.Series) -> bool:
    """Whether the rows that have a position were picked or not. Among grades, it is their rank."""
    return bool(utility[position.notna().to_numpy()].isin([0, 1]).all())


def are_matches(utility: pd.Series, match: pd.Series) -> bool:
    """Whether `match`, where it is given, says what the utility says."""
    given = match.notna().to_numpy()
    stated = pd.to_numeric(match[given], errors="coerce").to_numpy(float)
    return bool(np.isin(stated, [0, 1]).all() and (stated == utility[given].to_numpy()).all())


def _list_numbers(rows: pd.DataFrame) -> pd.Series:
    keys = [name for name in ("query", "list", "judge") if name in rows]
    return rows.groupby(keys, sort=False, observed=True, dropna=False).ngroup()


def _available(frame: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """The rows of the cases that could be picked."""
    if "available" not in frame:
        return frame
    available = _truths(frame["available"])
    if outcome == "chosen" and outcome in frame:
        picked = pd.to_numeric(frame[outcome], errors="coerce").astype(float) == 1
        if (wrong := picked & ~available).any():
            raise ValueError(
                f"feedback row {listing(frame.index[wrong])} is chosen but not available"
            )
    return frame[available].drop(columns="available")


def _truths(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (wrong := ~numbers.isin([0, 1])).any():
        raise ValueError(
            f"`{column.name}` must be true or false in row {listing(column.index[wrong])}"
        )
    return numbers == 1


def _positions(column: pd.Series) -> np.ndarray:
    places = pd.to_numeric(column, errors="coerce").astype(float)
    if (wrong := column.notna() & ~(places.between(1, 2**31) & (places % 1 == 0))).any():
        raise ValueError(
            f"`position` must be a whole number from 1, but in row {listing(column.index[wrong])} "
            f"it is {listing(column[wrong])}"
        )
    return places.to_numpy()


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
    if "judge" in frame.columns:
        rows["judge"] = frame["judge"].to_numpy(object)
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
