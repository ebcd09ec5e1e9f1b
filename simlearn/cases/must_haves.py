"""Which pairs of a query and a case meet a measure's must-haves."""

import numpy as np
import pandas as pd

from simlearn.cases.conditions import Condition
from simlearn.cases.matching import Matcher
from simlearn.cases.schema import Schema

_PAIRS_AT_ONCE = 20_000  # each of a block's queries is tested against all of its cases


def pairs_that_meet(
    schema: Schema,
    queries: pd.DataFrame,
    cases: pd.DataFrame,
    query_rows: np.ndarray,
    case_rows: np.ndarray,
    condition: Condition | None = None,
) -> np.ndarray:
    """A mask over the pairs, for one `condition` or else for all the must-haves."""
    met = np.ones(len(query_rows), dtype=bool)
    condition = condition or schema.requirement
    if condition is None:
        return met
    by_query = np.argsort(query_rows, kind="stable")
    for start in range(0, len(by_query), _PAIRS_AT_ONCE):
        pairs = by_query[start : start + _PAIRS_AT_ONCE]
        asking, query_of = np.unique(query_rows[pairs], return_inverse=True)
        offered, case_of = np.unique(case_rows[pairs], return_inverse=True)
        pairs_of = np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(query_of)) + 1)
        matcher = Matcher(condition, schema, cases.iloc[offered], queries.iloc[asking])
        for members, mask in matcher.groups(np.arange(len(asking))):
            own = np.concatenate([pairs_of[query] for query in members])
            met[pairs[own]] = mask[case_of[own]]
    return met


def zero_where_unmet(
    scores: np.ndarray, schema: Schema, queries: pd.DataFrame, cases: pd.DataFrame
) -> None:
    """Change a matrix `(queries, cases)` in place."""
    if schema.requirement is not None and scores.size:
        matcher = Matcher(schema.requirement, schema, cases, queries)
        for members, mask in matcher.groups(np.arange(len(queries))):
            scores[members] *= mask
