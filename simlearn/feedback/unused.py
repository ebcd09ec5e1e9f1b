"""The columns of a feedback file that play no role, but may carry meaning."""

import warnings

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.feedback.roles import KNOWN_NAMES, Roles, spaced
from simlearn.tables.reading.labelling import TELLING_ROWS
from simlearn.tables.reading.labels import label_texts

_TRUE = ("1", "1.0", "true", "t", "yes", "y", "x", "✓", "✔", "match", "same")
_FALSE = ("0", "0.0", "false", "f", "no", "n", "-", "no match", "non-match", "different")
TRUTHS = dict.fromkeys(_TRUE, 1.0) | dict.fromkeys(_FALSE, 0.0)
_OUR_SCORES = ("similarity", "probability")  # which `retrieve` and `match` print
_BY_CHANCE = 0.01
_SENTENCE = r"\S+ \S+ \S"


def question_unused(roles: Roles, rows: pd.DataFrame) -> None:
    """Refuse an unused column that makes the file ambiguous, and name any other that may matter.

    `rows` are the judged cases, indexed by their records in the file.
    """
    source = roles.cells.source
    doubtful = []
    for name in roles.unused():
        values = label_texts(roles.cells.frame[name]).loc[rows.index]
        labels_rows = name == roles.cells.labelled_by and roles.cells.frame[name].is_unique
        if labels_rows or spaced(name) in _OUR_SCORES or _says_nothing(values, rows):
            continue
        advice = f"or that it does not matter, with ignore={name}"
        if _separates_lists(values, rows):
            raise ValueError(
                f"{source}: the column {name!r} divides a query's rows as if into lists; say so "
                f"with the option column, as in list={name} or judge={name}, {advice}"
            )
        if rival := _rival_outcome(roles, values, rows):
            role = "chosen" if _is_flag(values) else "utility"
            raise ValueError(
                f"{source}: the column {name!r} may be the outcome, and {rival!r} only what was "
                f"shown; say so with the option column, as in {role}={name}, {advice}"
            )
        if _limits_choices(roles, values, rows):
            raise ValueError(
                f"{source}: no case is chosen where the column {name!r} has one of its values; if "
                "1 means that a case could be picked, say so with the option column, as in "
                f"available={name}, {advice}"
            )
        doubtful.append(name)
    if doubtful:
        warnings.warn(
            f"{source}: no use is made of the column {listing(doubtful, 20)}; if it holds the "
            "outcome, a list, a judge or what was available, say so with the option column, as "
            f"in judge={doubtful[0]}, or else with ignore={doubtful[0]}",
            stacklevel=2,
        )


def _is_flag(values: pd.Series) -> bool:
    return all(value.lower() in TRUTHS for value in values.dropna().unique())


def _varies(values: pd.Series, key: pd.Series) -> bool:
    """Whether the values differ anywhere among the rows that have one key."""
    return bool(values.groupby(key.to_numpy()).nunique(dropna=False).max() > 1)


def _describes_cases(values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether a case has the same value wherever it recurs, too often for chance."""
    usual = values.value_counts(dropna=False).index[0]
    unusual = (values.notna() if pd.isna(usual) else values != usual).to_numpy()
    repeats = rows["case"][unusual].duplicated().sum()
    return repeats >= TELLING_ROWS and not _varies(values, rows["case"])


def _says_nothing(values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether a column is constant, prose, an identifier of rows, or a repeat of what is known."""
    if values.nunique(dropna=False) < 2:
        return True
    if _is_flag(values):
        return False
    filled = values.dropna()
    if filled.is_unique and filled.str.contains(_SENTENCE).mean() > 0.5:
        return True
    numbers = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    distinct = len(values) >= TELLING_ROWS and values.is_unique and not values.hasnans
    if distinct and (numbers.isna().all() or (numbers.diff().iloc[1:] == 1).all()):
        return True
    return _describes_cases(values, rows) or _repeats_outcome(numbers, rows)


def _repeats_outcome(numbers: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether the numbers are the ranks that the outcome gives, under a name that says so."""
    if spaced(str(numbers.name)) not in ("rank", "position", "place"):
        return False
    lists = rows["list"].to_numpy()
    return np.array_equal(
        numbers.groupby(lists).rank(), rows["utility"].groupby(lists).rank(ascending=False)
    )


def _separates_lists(values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether a column cuts lists into runs of rows, each with its own better and worse cases."""
    if values.hasnans or not rows.index.is_unique:
        return False
    table = rows[["list", "utility"]].assign(value=values)
    parts = table.groupby(["list", "value"])["utility"].agg(["min", "max", "size"])
    runs = (values != values.groupby(table["list"]).shift()).sum()
    by_list = parts.groupby("list")
    overlap = (by_list.size() > 1) & (by_list["max"].min() > by_list["min"].max())
    return runs == len(parts) and (parts["size"] > 1).mean() > 0.5 and bool(overlap.any())


def _rival_outcome(roles: Roles, values: pd.Series, rows: pd.DataFrame) -> str | None:
    """The column taken as the outcome, if it may as well be a search engine's order or score."""
    outcome = roles.outcome()
    if outcome is None or outcome in roles.mapped or roles.played.get(roles[outcome]) != outcome:
        return None
    name = roles[outcome]
    if spaced(name) in ("position", "place"):
        rivalled = True
    else:
        by_engine = spaced(name) in ("rank", "score", "similarity", "distance")
        is_verdict = _is_flag(values) or _holds_grades(values)
        rivalled = by_engine and is_verdict and not _describes_cases(values, rows)
    return name if rivalled and _varies(values, rows["list"]) else None


def _holds_grades(values: pd.Series) -> bool:
    """Whether it has whole numbers up to 10, under a name that is not another role's."""
    numbers = pd.to_numeric(values.dropna(), errors="coerce")
    return numbers.isin(range(11)).all() and spaced(str(values.name)) not in KNOWN_NAMES


def _limits_choices(roles: Roles, values: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether a flag is the same for all the chosen cases, as it hardly would be by chance."""
    if roles.outcome() != "chosen" or "available" in roles or not _is_flag(values):
        return False
    flags = values.str.lower().map(TRUTHS).fillna(0).to_numpy()
    is_chosen = rows["utility"].to_numpy() == 1
    if len(np.unique(flags[is_chosen])) != 1:
        return False
    is_alike = flags == flags[is_chosen][0]
    return is_alike[~is_chosen].any() and is_alike.mean() ** is_chosen.sum() < _BY_CHANCE
