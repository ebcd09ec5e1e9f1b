"""Holding feedback back, so that what is learned from gives none of it away."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from sklearn.base import clone

from simlearn.feedback.feedback import Feedback

FEWEST_QUERIES = 4  # with fewer, none is held back


def _mirrored(feedback: Feedback, other: Feedback) -> pd.Series:
    """Which rows of `feedback` judge a pair that `other` judges the other way round.

    Where cases are each other's queries, (a, b) on one side of a split gives away (b, a).
    """
    rows, theirs = feedback.to_frame(), other.to_frame()[["case", "query"]]
    pairs = pd.MultiIndex.from_frame(rows[["query", "case"]])
    return pd.Series(pairs.isin(pd.MultiIndex.from_frame(theirs)), rows.index)


def apart_from(feedback: Feedback, other: Feedback, cases_ask: bool) -> Feedback | None:
    """`feedback` without the queries of `other`; None if no preference is then left.

    If the cases are the queries, the pairs that `other` judges the other way round also go.
    """
    rows = feedback.to_frame()
    shared = rows["query"].isin(other.queries)
    rows = rows[~(shared | _mirrored(feedback, other) if cases_ask else shared)]
    return Feedback(rows) if telling_queries(rows).size else None


def telling_queries(rows: pd.DataFrame) -> pd.Index:
    """The queries for which these rows of a `Feedback` prefer some case to another."""
    lists = rows.groupby("list")
    telling = (lists["utility"].transform("nunique") > 1) & (lists["weight"].transform("sum") > 0)
    return pd.Index(rows.loc[telling, "query"].unique())


@contextmanager
def without_conflict_warnings() -> Iterator[None]:
    """For a fit whose `conflicts_` are shown in another way."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the feedback pushes against")
        yield


def fit_quietly(learner: Any, *data: Any) -> Any:
    """Fit a copy of a learner once more, without the warnings that its `conflicts_` repeats."""
    with without_conflict_warnings():
        return clone(learner).fit(*data)
