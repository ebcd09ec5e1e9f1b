"""Feedback under must-haves. A case that fails one tells nothing about the weights or curves."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.must_haves import pairs_that_meet
from simlearn.cases.schema import Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import judged_pairs, scorable


class Qualified(NamedTuple):
    """The rows that meet the must-haves, and how many lists prefer a case that does not."""

    feedback: Feedback
    n_objecting: int = 0


def qualified(
    feedback: Feedback, schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame
) -> Qualified:
    """For checked tables."""
    if schema.requirement is None or not isinstance(feedback, Feedback):
        return Qualified(feedback)
    rows = feedback.to_frame()
    met = pairs_that_meet(schema, queries, cases, *judged_pairs(rows, cases, queries))
    if not scorable(rows[met]).any():
        raise ValueError(
            f"among the cases that meet the must-have {schema.requirement.text!r}, the feedback "
            "prefers none to another"
        )
    best_unmet = rows["utility"].where(~met).groupby(rows["list"]).max()
    best_met = rows["utility"].where(met).groupby(rows["list"]).max()
    return Qualified(Feedback(rows[met]), int(np.sum(best_unmet > best_met)))
