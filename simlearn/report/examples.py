"""The measure at work: retrievals before and after learning."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.learning.baseline import Baseline
from simlearn.measure.measure import Measure
from simlearn.structure.description import deciding_groups

_RETRIEVED = 3


class Retrieved(NamedTuple):
    label: Any
    similarity: float
    values: list[Any]
    local: np.ndarray
    contributions: np.ndarray
    groups: dict[str, float]  # their similarities
    solution: Any


class Example(NamedTuple):
    """The lists in a `Retrieved` follow `attributes`: those that count, heaviest first."""

    label: Any
    attributes: list[Any]
    values: list[Any]
    circumstances: dict[Any, Any]  # the query's other columns that the measure reads
    before: list[Retrieved]
    after: list[Retrieved]
    solution: Any


def example(
    measure: Measure,
    baseline: Baseline,
    query: pd.DataFrame,
    cases: pd.DataFrame,
    *,
    is_a_case: bool,
    solutions: pd.Series | None = None,
) -> Example:
    """The best cases for a table of one query, under the baseline and under this one."""
    row = query.astype(object).iloc[0]
    label = query.index[0]
    cases = baseline.widened(cases)
    weights = measure.weights.sort_values(ascending=False, kind="stable")
    given = [name for name in row.index if _is_given(row[name])]
    with_merits = [a.column for a in measure.schema.attributes if a.form == "merit"]
    names = [name for name in weights.index if name in given or name in with_merits]
    read = [*measure.schema.query_columns, *measure.schema.tested_query_columns]
    circumstances = {name: row[name] for name in given if name in read and name not in names}

    def best(one: Measure) -> list[Retrieved]:
        found = one.retrieve(query, cases, _RETRIEVED, exclude="self" if is_a_case else None)
        retrieved = []
        has_groups = one is measure and deciding_groups(one)
        for position, score in zip(
            cases.index.get_indexer(found["case"]), found["similarity"], strict=True
        ):
            parts = one.explain(query, cases.iloc[[position]]).reindex(names)
            # A seed may do without an attribute, which then costs a case nothing.
            local = parts["similarity"].fillna(1).to_numpy()
            shares = parts["contribution"].fillna(0).to_numpy()
            values = cases[names].iloc[[position]].astype(object).iloc[0].tolist()
            solution = None if solutions is None else solutions.iloc[position]
            case = cases.index[position]
            groups = {}
            if has_groups:
                groups = one.explain(query, cases.iloc[[position]], "group")["similarity"].to_dict()
            retrieved.append(Retrieved(case, score, values, local, shares, groups, solution))
        return retrieved

    own = (
        solutions.iloc[cases.index.get_loc(label)] if is_a_case and solutions is not None else None
    )
    wishes = list(row.reindex(names))
    before = [] if baseline.is_indifferent else best(baseline.measure)
    return Example(label, names, wishes, circumstances, before, best(measure), own)


def _is_given(value: Any) -> bool:
    return pd.api.types.is_list_like(value) or not pd.isna(value)
