"""The error to expect of a measure that has learned from all of the feedback."""

from functools import reduce
from operator import add
from typing import NamedTuple

import pandas as pd
from sklearn.base import clone

from simlearn.cases.showing import counted
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.splitting import FEWEST_GROUPS, scorable
from simlearn.learning.baseline import baselines
from simlearn.learning.comparison import Quality
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.task import seeds_of
from simlearn.learning.validation import USUAL_FOLDS, Validation
from simlearn.loading.notices import Notices
from simlearn.loading.tables import Judged


class HeldBackErrors(NamedTuple):
    """Each measure's errors on some of the feedback's `n_queries`, and whether there is a gain."""

    errors: pd.DataFrame
    quality: Quality
    n_queries: int


def held_back_errors(
    learner: MeasureLearner, judged: Judged, share: float, notices: Notices
) -> HeldBackErrors | None:
    """Learn again without a `share` of the queries, and score that measure on them."""
    measure = learner.measure_
    cases, feedback, queries = judged
    knowledge = read_knowledge(learner.knowledge)
    *others, baseline = baselines(measure, cases, queries, knowledge, seeds_of(learner.seeds))
    validation = Validation(measure, baseline, cases, queries)
    splitter = validation.splitter(feedback)
    if splitter.n_groups < FEWEST_GROUPS:
        notices.add(
            "There are too few queries to hold some back, so the error is not estimated; "
            "equal queries count as one"
        )
        return None
    try:
        # A figure from two or three queries is mostly luck, so then each takes its turn.
        if round(share * splitter.n_groups) < FEWEST_GROUPS:
            splits = splitter.folds(USUAL_FOLDS, learner.random_state)
            checkpoint = None
            held = f"each of {len(splits)} parts of the queries"
        else:
            splits = [splitter.split(share, learner.random_state)]
            checkpoint = learner.checkpoint and f"{learner.checkpoint}.held-back"
            held = counted(len(splits[0][1].queries), "query")
        notices.add(f"Learning again with {held} held back")
        again = clone(learner).set_params(checkpoint=checkpoint)
        quality = validation.by_relearning(again, splitter, splits)
    except ValueError as error:
        notices.add(f"The error could not be estimated on held-back queries: {error}")
        return None
    test = reduce(add, (test for _, test in splits))
    errors = pd.DataFrame(
        {one.name: one.measure.evaluate(cases, test, queries) for one in others}
        | {
            baseline.name: {one.error: one.baseline.mean for one in quality.comparisons},
            "learned": {one.error: one.learned.mean for one in quality.comparisons},
        }
    )
    errors = errors.loc[[one.error for one in quality.comparisons]].dropna(axis=1)
    rows = feedback.to_frame()
    return HeldBackErrors(errors, quality, rows.loc[scorable(rows), "query"].nunique())
