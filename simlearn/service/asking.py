"""The workers' jobs for teaching: what to ask, and whether more answers still help."""

import pickle
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import scorable
from simlearn.learning.comparison import compare
from simlearn.learning.learner import MeasureLearner
from simlearn.service.evidence import HELD_SHARE, Evidence, lot_of
from simlearn.service.fields import readable
from simlearn.service.store import Store
from simlearn.service.values import Label, Values

_CASES_TO_CHOOSE_FROM = 3000
_QUERIES_TO_CHOOSE_FROM = 300
_FEWEST_QUERIES = 12  # to tell whether answers help
_FOLDS = 3
_WORTHWHILE = 0.01  # of the pairs

Question = dict[str, Any]


def suggest(
    store: Store,
    student: bytes | None,
    n: int,
    length: int,
    query: Values | None = None,
    exclude: Sequence[Label] = (),
) -> list[Question]:
    """Lists whose order would teach the most. `student` is what `study` has learned so far."""
    with store.reading() as tables:
        fields = tables.fields()
        live = tables.version(tables.live())
        offered = tables.some_cases(_CASES_TO_CHOOSE_FROM)
        asked = tables.some_queries(_QUERIES_TO_CHOOSE_FROM) if query is None else {0: query}
    offered = {label: values for label, values in offered.items() if label not in exclude}
    if query is not None:  # it may be one of the cases
        offered = {label: values for label, values in offered.items() if values != query}
    cases = fields.cases(offered, list(offered.values()))
    if student is None:
        learner = MeasureLearner(live.knowledge, structure="sum", seeds=[live.measure])
    else:
        learner = pickle.loads(student)  # from this server's own worker, and never stored
    queries = None
    if asked:
        queries = fields.queries(asked, list(asked.values()))
        queries = queries if student is None else readable(queries, learner.measure_)
    rng = np.random.default_rng()
    lists = learner.suggest(queries, cases, n, length=length, random_state=rng)
    questions = []
    for _, rows in lists.groupby("list"):
        values = (asked or offered)[rows["query"].tolist()[0]]
        labels = rows["case"].tolist()
        if query is None and lot_of(values) < HELD_SHARE:
            # This answer will be a test. Near-ties under the live measure would favour any other.
            others = [label for label in offered if asked or offered[label] is not values]
            labels = [others[row] for row in rng.choice(len(others), len(labels), replace=False)]
        shown = [{"case": label, "values": offered[label]} for label in labels]
        questions.append({"query": values, "cases": shown})
    return questions


def study(store: Store, n_jobs: int | None) -> tuple[bytes | None, dict[str, Any] | None]:
    """A learner that has had all the answers, and what their second half has gained."""
    with store.reading() as tables:
        knowledge = tables.version(tables.live()).knowledge
    evidence = Evidence(store)
    if evidence.feedback is None or not evidence.teaches:
        return None, None

    def fit(feedback: Feedback) -> MeasureLearner:
        with warnings.catch_warnings(action="ignore"):
            return evidence.fit(knowledge, feedback, structure="sum", n_jobs=n_jobs)

    student = pickle.dumps(fit(evidence.feedback))
    try:
        return student, _progress(evidence, evidence.feedback, fit)
    except ValueError:  # a part of the answers may have nothing to learn from or to test
        return student, None


def _progress(
    evidence: Evidence, feedback: Feedback, fit: Callable[[Feedback], MeasureLearner]
) -> dict[str, Any] | None:
    splitter = evidence.splitter(feedback)
    if splitter.n_groups < _FEWEST_QUERIES:
        return None
    halved = []
    whole = []
    for training, test in splitter.folds(_FOLDS, random_state=0):
        rows = training.to_frame()
        useful = rows["list"][scorable(rows)].unique()
        half = Feedback(rows[rows["list"].isin(useful[::2])])
        halved.append(evidence.errors(fit(half).measure_, test))
        whole.append(evidence.errors(fit(training).measure_, test))
    [found] = compare(pd.concat(halved), pd.concat(whole), ["wrong"])
    gain = found.gain
    helps = "yes" if gain.low > 0 else "no" if gain.high < _WORTHWHILE else "unclear"
    return {"with_half": found.baseline.mean, "with_all": found.learned.mean, "helps": helps}
