"""The measure at work: retrievals before and after learning."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.learning.baseline import Baseline
from simlearn.measure.measure import Measure
from simlearn.structure.description import deciding_groups

_RETRIEVED = 3


class Retrieved(NamedTuple):
    label: object
    similarity: float
    values: list[Any]
    local: np.ndarray
    contributions: np.ndarray
    groups: dict[str, float]  # their similarities
    solution: object


class Example(NamedTuple):
    """The lists in a `Retrieved` follow `attributes`: those that count, heaviest first."""

    label: object
    attributes: list[Any]
    values: list[Any]
    circumstances: dict[Any, Any]  # the query's other columns that the measure reads
    before: list[Retrieved]
    after: list[Retrieved]
    solution: object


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

    def retrieved(by: Measure, position: int, similarity: float) -> Retrieved:
        case = cases.iloc[[position]]
        explained = by.explain(query, case).reindex(names)
        groups = {}
        if by is measure and deciding_groups(by):
            groups = by.explain(query, case, "group")["similarity"].to_dict()
        return Retrieved(
            label=cases.index[position],
            similarity=similarity,
            values=case[names].astype(object).iloc[0].tolist(),
            # A seed may do without an attribute, which then costs a case nothing.
            local=explained["similarity"].fillna(1).to_numpy(),
            contributions=explained["contribution"].fillna(0).to_numpy(),
            groups=groups,
            solution=None if solutions is None else solutions.iloc[position],
        )

    def best(by: Measure) -> list[Retrieved]:
        found = by.retrieve(query, cases, _RETRIEVED, exclude="self" if is_a_case else None)
        positions = cases.index.get_indexer(found["case"])
        return [retrieved(by, *pair) for pair in zip(positions, found["similarity"], strict=True)]

    own = None
    if is_a_case and solutions is not None:
        own = solutions.iloc[cases.index.get_loc(label)]
    wishes = list(row.reindex(names))
    before = [] if baseline.is_indifferent else best(baseline.measure)
    return Example(label, names, wishes, circumstances, before, best(measure), own)


def _is_given(value: object) -> bool:
    return pd.api.types.is_list_like(value) or not pd.isna(value)
