"""Why one case has its similarity to one query."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from simlearn.base.checks import check_choice
from simlearn.cases.must_haves import pairs_that_meet
from simlearn.structure.description import deciding_groups, group_name
from simlearn.structure.formula import DIGITS, Formula
from simlearn.structure.structure import Structure

Detail = Literal["column", "attribute", "group"]


def explain(formula: Formula, query: pd.DataFrame, case: pd.DataFrame, by: Detail) -> pd.DataFrame:
    """For tables of one row each. `Measure.explain` describes the result."""
    check_choice("by", by, get_args(Detail))
    if len(query) != 1 or len(case) != 1:
        raise ValueError("explain takes one query and one case")
    table = _contributions(formula, query, case, by)
    row = np.zeros(1, dtype=int)
    failed = [
        f"must have {condition.text}"
        for condition in formula.schema.must_haves
        if not pairs_that_meet(formula.schema, query, case, row, row, condition).item()
    ]
    if not failed:
        return table
    reasons = pd.DataFrame({"similarity": 0.0, "weight": 0.0}, failed).rename_axis(table.index.name)
    return pd.concat([table, reasons]).assign(contribution=0.0)


def _contributions(
    formula: Formula, query: pd.DataFrame, case: pd.DataFrame, by: Detail
) -> pd.DataFrame:
    schema = formula.schema
    asked = schema.encode_queries(query, case.columns)
    local, shares, contributions = formula.breakdown(asked, schema.encode_cases(case))
    groups = deciding_groups(formula)
    names = [group_name(formula, group) for group in groups]
    members = np.zeros((len(schema), len(groups) or 1), dtype=bool)
    members[:, 0] = not groups
    for number, group in enumerate(groups):
        members[list(group.attributes), number] = True

    if by == "group":
        structure = Structure(tuple(groups), formula.structure.combine)
        scores = structure.group_similarities(local, formula.query_weights(asked))
        parts = {
            "similarity": scores[0, : members.shape[1]].round(DIGITS),
            "weight": shares[0] @ members,
            "contribution": contributions[0] @ members,
        }
        return pd.DataFrame(parts, pd.Index(names or ["all attributes"], name="group"))

    columns = [attribute.column for attribute in schema.attributes]
    rows, labels = pd.factorize(pd.Index(columns if by == "column" else schema.names))
    shown = schema.columns if by == "column" else columns
    # A column with several attributes shows their mean, which a weight of 0 must not void.
    votes = schema.given(asked)[0] * (shares[0] + np.finfo(float).eps)
    with np.errstate(invalid="ignore"):
        similarity = np.bincount(rows, votes * local[0]) / np.bincount(rows, votes)
    table = pd.DataFrame(
        {
            "query": query.astype(object).iloc[0].reindex(shown).set_axis(labels),
            "case": case.astype(object).iloc[0].reindex(shown).set_axis(labels),
            "similarity": similarity.round(DIGITS),
            "weight": np.bincount(rows, shares[0]),
            "contribution": np.bincount(rows, contributions[0]),
        }
    )
    if groups:
        belongs = pd.DataFrame(members).groupby(rows).any().to_numpy()
        table["group"] = ["; ".join(np.compress(row, names)) for row in belongs]
    return table.rename_axis("attribute")
