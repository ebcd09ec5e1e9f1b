"""The measure at work: retrievals before and after learning."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.measure.measure import Measure

_RETRIEVED = 3


class Retrieved(NamedTuple):
    label: Any
    similarity: float
    values: list[Any]
    local: np.ndarray
    contributions: np.ndarray
    solution: Any


class Example(NamedTuple):
    """The lists in a `Retrieved` follow `attributes`: those the query gives, heaviest first."""

    label: Any
    attributes: list[Any]
    values: list[Any]
    before: list[Retrieved]
    after: list[Retrieved]
    solution: Any


def example(
    measure: Measure,
    query: pd.DataFrame,
    cases: pd.DataFrame,
    is_a_case: bool,
    solutions: pd.Series | None = None,
) -> Example:
    """The best cases for a table of one query, under the default measure and under this one."""
    row, label = query.astype(object).iloc[0], query.index[0]
    weights = measure.weights.sort_values(ascending=False, kind="stable")
    names = [name for name in weights.index if name in row and _is_given(row[name])]

    def best(one: Measure) -> list[Retrieved]:
        found = one.retrieve(query, cases, _RETRIEVED, exclude="self" if is_a_case else None)
        retrieved = []
        for position, score in zip(
            cases.index.get_indexer(found["case"]), found["similarity"], strict=True
        ):
            parts = one.explain(query, cases.iloc[[position]]).loc[names]
            local, shares = parts[["similarity", "contribution"]].to_numpy().T
            solution = None if solutions is None else solutions.iloc[position]
            case = cases.index[position]
            retrieved.append(Retrieved(case, score, list(parts["case"]), local, shares, solution))
        return retrieved

    own = (
        solutions.iloc[cases.index.get_loc(label)] if is_a_case and solutions is not None else None
    )
    return Example(label, names, list(row[names]), best(measure.untrained()), best(measure), own)


def _is_given(value: Any) -> bool:
    return pd.api.types.is_list_like(value) or not pd.isna(value)
