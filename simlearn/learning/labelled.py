"""From labelled rows and an estimator's parameters to a predictor."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from simlearn.base.limits import check_limit
from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.objectives import objective_of
from simlearn.labels.cases import Merged, take
from simlearn.labels.finishing import Finish, finish
from simlearn.labels.neighbours import usual_drop
from simlearn.labels.predictor import Predictor, Rules
from simlearn.labels.rows import Labelled, without_counters
from simlearn.labels.solutions import Classes, Numbers, Solutions
from simlearn.labels.training import Training
from simlearn.labels.voting import Electorate, Voting
from simlearn.learning.fit import fit
from simlearn.learning.last_stage import Result
from simlearn.learning.settings import Settings
from simlearn.learning.task import Task
from simlearn.learning.votes import VotingProblem
from simlearn.measure.measure import Measure
from simlearn_filters import Knowledge

_NEIGHBOURS = 30
_MOST_QUERIES, _LEAST_QUERIES, _MOST_PLACEMENTS = 4000, 300, 12_000_000


class Outcome(NamedTuple):
    predictor: Predictor
    last: Finish
    result: Result | None  # a measure that is given has none


class LabelledFit:
    """`model` holds the settings: it is a `CaseClassifier` or a `CaseRegressor`."""

    def __init__(self, model: Any, rows: Labelled, measure: Measure | None) -> None:
        self.model, self.rows, self.given = model, rows, measure
        self.k = None if model.n_neighbors == "auto" else int(model.n_neighbors)
        numbered = rows.X.reset_index(drop=True) if rows.X.index.has_duplicates else rows.X
        if measure is None:
            knowledge = _without_merits(without_counters(model.knowledge, rows.X))
            self.task = Task(numbered, None, knowledge, model.seeds)
            schema, asked, offered = self.task.schema, self.task.asked, self.task.offered
        else:
            schema, offered = measure.schema, measure.schema.encode_cases(numbered)
            asked = schema.encode_queries(numbered, numbered.columns)
        if schema.requirement:
            raise ValueError(
                f"every case may vote, so a model cannot keep the must-have "
                f"{schema.requirement.text!r}; leave it out of the knowledge and the measures"
            )
        cases = Merged.of(offered, rows.weight, rows.groups)
        self.classes, self.y = rows.coded(cases.of_row)
        self.electorate = self._electorate(schema, cases, take(asked, cases.first_rows), numbered)

    def _electorate(self, schema: Schema, cases: Merged, asked: Encoded, X: Any) -> Electorate:
        model, weight = self.model, self.rows.weight
        scales: list[Solutions]
        if self.classes is None:
            scales = [*Numbers.scales(self.y, weight, squared=model.loss == "squared_error")]
        else:
            size = len(self.y) * len(self.classes)
            check_limit("cases × classes", size, "is the target a number, or an identifier?")
            prior = np.bincount(self.y, weight)
            scales = [Classes(tuple((prior / prior.sum()).tolist()))]
        k, n_jobs = max(self.k or 0, _NEIGHBOURS), None if model.cluster else model.n_jobs
        training = Training.of(schema, cases, asked, self.y, k, n_jobs)
        count = np.clip(_MOST_PLACEMENTS // (k * len(schema)), _LEAST_QUERIES, _MOST_QUERIES)
        queries = training.queries(int(count), scales[0])
        return Electorate(training, X.iloc[cases.first_rows], queries, scales, model.adapt)

    def run(self, keep: Callable[[Outcome], None]) -> None:
        """Hand the outcome to `keep`; after Ctrl-C that is the best so far."""
        if self.given is not None:
            with threadpool_limits(1, user_api="blas"):
                return keep(self._outcome(self.given, self.electorate.under([self.given]), None))
        model, task = self.model, self.task.only(self.electorate.training.cases.first_rows)
        settings = Settings.of(model, task.knowledge, usual_objective="prediction")
        objective = None if model.objective == "prediction" else objective_of(model.objective)
        if objective:  # the vote's gradient knows nothing of it
            settings = replace(settings, refine=False)

        def finished(result: Result) -> None:
            assert isinstance(result.problem, VotingProblem) and result.problem.voting
            keep(self._outcome(result.measure, result.problem.voting, result))

        fit(VotingProblem(task, self.rows, self.electorate, objective), settings, finished)

    def _outcome(self, measure: Measure, voting: Voting, result: Result | None) -> Outcome:
        rows, training = self.rows, voting.training
        if result and result.interrupted:
            last = Finish(voting.reuse, self.k or _NEIGHBOURS)
        else:
            last = finish(voting, self.k)
        solutions, vote, basis, adaptation = last.reuse
        unit = usual_drop(measure, training.asked, training.cases.columns)
        rules = Rules(
            solutions=solutions,
            vote=replace(vote, scale=vote.scale / unit),
            basis=basis,
            coefficients=tuple(map(tuple, adaptation.coefficients.tolist())),
            k=last.k,
            k_with_gaps=self.k or _NEIGHBOURS,
            unit_weight=float(training.cases.weight.mean()),
            variance=last.variance,
            **vars(last.sureness),
        )
        X = rows.X[measure.schema.case_columns]
        return Outcome(Predictor(measure, rules, X, self.y, rows.weight), last, result)


def _without_merits(knowledge: Knowledge) -> Knowledge:
    """What a case's own values say of its solution is the adaptation's to learn."""
    forbid = [*knowledge.structure.forbid, "merits"]
    structure = knowledge.structure.model_copy(update={"forbid": forbid})
    return knowledge.model_copy(update={"structure": structure})
