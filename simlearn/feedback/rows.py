"""Each form of feedback that a program may give, checked and turned into rows of utilities."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.base.limits import LIMITS, check_limit
from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame, check_labels

Teacher = Callable[[pd.Series, pd.DataFrame], Any]


def ranked_rows(rankings: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> pd.DataFrame:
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
                raise ValueError(f"the ranking for {query!r} holds {case!r:.60}; a tie is a set")
            tied = sorted(case, key=str) if isinstance(case, set | frozenset) else [case]
            rows += [(query, number, one, -rank) for one in tied]
    return pd.DataFrame(rows, columns=["query", "list", "case", "utility"])


def utility_rows(frame: pd.DataFrame) -> pd.DataFrame:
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
    return rows


def preference_rows(frame: pd.DataFrame) -> pd.DataFrame:
    rows = _checked(frame, "query", "better", "worse")
    if (same := rows["better"].to_numpy(object) == rows["worse"].to_numpy(object)).any():
        raise ValueError(f"feedback row {listing(rows.index[same])} prefers a case to itself")
    rows["list"] = np.arange(len(rows))
    better = rows.assign(case=rows["better"], utility=1.0)
    worse = rows.assign(case=rows["worse"], utility=0.0)
    return pd.concat([better, worse])


def choice_rows(frame: pd.DataFrame) -> pd.DataFrame:
    frame = _available(as_frame(frame, "feedback rows"), "chosen")
    chosen = _truths(_checked(frame, "query", "case", "chosen")["chosen"])
    choices = frame.drop(columns="match", errors="ignore")
    return choices.assign(utility=chosen.to_numpy(float))


def match_rows(frame: pd.DataFrame) -> pd.DataFrame:
    rows = _checked(frame, "query", "case", "match")
    rows["match"] = _truths(rows["match"])
    rows["utility"] = rows["match"].astype(float)
    # A query's pairs share a list. One that repeats, or finds the list full, opens another.
    rows["list"] = _list_numbers(rows)
    rows["repeat"] = rows.groupby(["list", "case"], sort=False, observed=True).cumcount()
    rows["part"] = rows.groupby(["list", "repeat"]).cumcount() // LIMITS["cases in one list"]
    rows["list"] = rows.groupby(["list", "repeat", "part"]).ngroup()
    return rows


def taught_rows(
    teacher: Teacher,
    queries: pd.DataFrame,
    cases: pd.DataFrame,
    n_cases: int | None,
    n_lists: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    queries = as_frame(queries, "queries")
    cases = as_frame(cases, "cases")
    check_labels(queries.index, "queries")
    check_labels(cases.index, "cases")
    size = len(cases) if n_cases is None else min(n_cases, len(cases))
    if not all(isinstance(count, Integral) and count > 0 for count in (size, n_lists)):
        raise ValueError(f"cannot draw {n_lists!r} lists of {size!r} cases for each query")
    check_limit("cases in one list", size)
    shown = []
    utilities = []
    for label, query in queries.iterrows():
        for _ in range(n_lists):
            shown.append(rng.choice(len(cases), size, replace=False))
            asked = cases.iloc[shown[-1]]
            answer = teacher(query, asked)
            if isinstance(answer, pd.Series) and set(answer.index) == set(asked.index):
                answer = answer.loc[asked.index]
            answer = np.asarray(answer, dtype=float)
            if answer.shape != (size,) or not np.isfinite(answer).all():
                raise ValueError(f"the teacher must give {size} finite utilities for {label!r}")
            utilities.append(answer)
    return pd.DataFrame(
        {
            "query": queries.index.repeat(n_lists * size).to_flat_index(),
            "list": np.repeat(np.arange(len(shown)), size),
            "case": cases.index[np.ravel(shown).astype(int)].to_flat_index(),
            "utility": np.ravel(utilities),
        }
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
