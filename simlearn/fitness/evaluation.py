"""How well one measure agrees with feedback."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.must_haves import pairs_that_meet
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.objectives import NAMED, objective_of
from simlearn.structure.formula import Formula


def errors_by_list(
    formula: Formula,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: pd.DataFrame | None = None,
    objectives: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """By list that states a preference: its `query`, its `weight` and each objective's error."""
    cases, queries = tables(cases, queries)
    schema = formula.schema
    lists = Lists(feedback, cases, queries)
    asked, offered = schema.encode_queries(queries, cases.columns), schema.encode_cases(cases)
    judges = {name: objective_of(o) for name, o in (objectives or {n: n for n in NAMED}).items()}
    (query_rows, case_rows), errors, start = lists.pairs, [], 0
    met = pairs_that_meet(schema, queries, cases, query_rows, case_rows)
    for shard in lists.shards(schema, asked, offered):
        pairs = slice(start, start := start + len(shard.utility))
        # The shard's own placements have too few digits to tie where retrieval does.
        similarity = met[pairs] * formula.pair_similarities(
            [column[query_rows[pairs]] for column in asked],
            [column[case_rows[pairs]] for column in offered],
        )
        errors.append(
            np.column_stack([j.of_similarities(shard, similarity) for j in judges.values()])
        )
    table = pd.DataFrame(
        np.vstack(errors), pd.Index(lists.numbers, name="list"), list(judges), float
    )
    table.insert(0, "weight", lists.weight)
    table.insert(0, "query", queries.index[lists.query_rows].to_flat_index())
    return table


def mean_errors(*arguments: Any) -> pd.Series:
    """The weighted mean of `errors_by_list(*arguments)` for each objective."""
    table = errors_by_list(*arguments).drop(columns="query")
    weight = table.pop("weight")
    return (table.mul(weight, axis=0).sum() / weight.sum()).rename("error")
