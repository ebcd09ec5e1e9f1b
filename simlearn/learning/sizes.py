"""Refusing a fit that is past a limit, from the shape of its input alone."""

import pandas as pd
from sklearn.base import BaseEstimator

from simlearn.base.limits import check_limit
from simlearn.cases.frames import as_frame
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import scorable
from simlearn.genome.seeds import with_seed_kinds
from simlearn.learning.settings import is_auto
from simlearn.learning.task import seeds_of

_FEWEST_GENES = 3  # of an attribute: its weight, and its similarities when equal and when missing


def check_sizes(
    model: BaseEstimator, cases: pd.DataFrame, feedback: Feedback | None = None
) -> None:
    """Raise a `ValueError` before anything is encoded or mined."""
    n_attributes = len(attribute_columns(model, cases))
    check_limit("attributes", n_attributes)
    if isinstance(feedback, Feedback):
        n_judged = int(scorable(feedback.to_frame()).sum())
        check_limit("judged cases × attributes", n_judged * n_attributes)
    if not is_auto(model.population):
        size = _FEWEST_GENES * n_attributes * model.population
        check_limit("genes × population", size, "lower `population`, or ignore attributes")


def attribute_columns(model: BaseEstimator, cases: pd.DataFrame) -> list[str | int]:
    """The columns that neither the model's knowledge nor its seed ignores."""
    columns = as_frame(cases, "cases").columns
    seeds = seeds_of(model.seeds)
    measures = seeds.measures if seeds else []
    kinds = with_seed_kinds(read_knowledge(model.knowledge), measures, columns).kinds
    return [name for name in columns if kinds.get(str(name)) != "ignore"]
