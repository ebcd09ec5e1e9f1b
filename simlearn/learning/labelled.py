"""From labelled rows and an estimator's parameters to a predictor."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from simlearn.base.limits import check_limit
from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.objectives import Objective, objective_of
from simlearn.labels.cases import Merged, take
from simlearn.labels.counters import without_counters
from simlearn.labels.finishing import Finish, finish, finish_guarded
from simlearn.labels.neighbours import usual_drop
from simlearn.labels.predictor import Predictor, Rules
from simlearn.labels.rows import Labelled
from simlearn.labels.solutions import Classes, Numbers, Solutions
from simlearn.labels.training import Training
from simlearn.labels.voting import Voting, VotingSetup
from simlearn.learning.fit import fit
from simlearn.learning.plan import Result
from simlearn.learning.settings import Settings
from simlearn.learning.task import Task, seeds_of
from simlearn.learning.votes import VotingProblem
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula
from simlearn_filters import Knowledge

_NEIGHBOURS = 30
_MOST_QUERIES, _LEAST_QUERIES, _MOST_PLACEMENTS = 4000, 300, 12_000_000
_HARMLESS = 0.005  # given genes for each case, which cannot flatter noticeably


class Outcome(NamedTuple):
    predictor: Predictor
    last: Finish
    result: Result | None  # a measure that is given has none


class LabelledFit:
    """`model` holds the settings: it is a `CaseClassifier` or a `CaseRegressor`."""

    def __init__(self, model: Any, rows: Labelled, measure: Measure | None) -> None:
        self.model = model
        self.rows = rows
        self.given = measure
        self.k = None if model.n_neighbors == "auto" else int(model.n_neighbors)
        self._X = X = rows.X.reset_index(drop=True) if rows.X.index.has_duplicates else rows.X
        if measure is None:
            self.task = Task(X, None, without_counters(model.knowledge, rows.X), model.seeds)
            # What a case's own values say of its solution is the adaptation's to learn.
            self.task.forbid("merits")
            schema, asked, offered = self.task.schema, self.task.asked, self.task.offered
        else:
            schema = measure.schema
            offered = schema.encode_cases(X)
            asked = schema.encode_queries(X, X.columns)
        if schema.requirement:
            raise ValueError(
                f"every case may vote, so a model cannot keep the must-have "
                f"{schema.requirement.text!r}; leave it out of the knowledge and the measures"
            )
        cases = Merged.of(offered, rows.weight, rows.groups)
        self.classes, self.y = rows.coded(cases.of_row)
        self.setup = self._setup(schema, cases, take(asked, cases.first_rows))

    def _setup(self, schema: Schema, cases: Merged, asked: Encoded) -> VotingSetup:
        model = self.model
        scales = self._scales()
        k = max(self.k or 0, _NEIGHBOURS)
        n_jobs = None if model.cluster else model.n_jobs
        training = Training.of(schema, cases, asked, self.y, k, n_jobs)
        count = np.clip(_MOST_PLACEMENTS // (k * len(schema)), _LEAST_QUERIES, _MOST_QUERIES)
        queries = training.queries(int(count), scales[0])
        return VotingSetup(training, self._X.iloc[cases.first_rows], queries, scales, model.adapt)

    def _scales(self) -> list[Solutions]:
        weight = self.rows.weight
        if self.classes is None:
            return [*Numbers.scales(self.y, weight, squared=self.model.loss == "squared_error")]
        size = len(self.y) * len(self.classes)
        check_limit("cases × classes", size, "is the target a number, or an identifier?")
        prior = np.bincount(self.y, weight)
        return [Classes(tuple((prior / prior.sum()).tolist()))]

    def run(self, keep: Callable[[Outcome], None]) -> None:
        """Hand the outcome to `keep`; after Ctrl-C that is the best so far."""
        if self.given is not None:
            with threadpool_limits(1, user_api="blas"):
                return keep(self._outcome(self.given, self.setup.under([self.given]), None))
        model = self.model
        settings = Settings.of(model, self.task.knowledge, usual_objective="prediction")
        objective = None if model.objective == "prediction" else objective_of(model.objective)
        if objective:  # the vote's gradient knows nothing of it
            settings = replace(settings, refine=False)
        fit(
            self._problem(self.task, objective),
            settings,
            lambda result: keep(self._outcome(result.measure, _voting_of(result), result)),
        )

    def _problem(self, task: Task, objective: Objective | None) -> VotingProblem:
        distinct = task.only(self.setup.training.cases.first_rows)
        return VotingProblem(distinct, self.rows, self.setup, objective)

    def _outcome(self, measure: Measure, voting: Voting, result: Result | None) -> Outcome:
        training = voting.training
        if result and result.interrupted:
            last = Finish(voting.reuse, self.k or _NEIGHBOURS)
        elif (n_genes := self._n_given_genes()) > _HARMLESS * len(training.mass):
            last = finish_guarded(voting, self._unseeded(), n_genes, self.k)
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
            trend=last.trend,
            **vars(last.calibration),
        )
        X = self.rows.X[measure.schema.case_columns]
        return Outcome(Predictor(measure, rules, X, self.y, self.rows.weight), last, result)

    def _n_given_genes(self) -> int:
        """In the user's measure or seeds, which may have learned from these very rows."""
        if self.given is not None:
            return _n_moved(self.given)
        seeds = self.task.seeds
        return sum(map(_n_moved, seeds.measures)) + sum(map(len, seeds.weights)) if seeds else 0

    def _unseeded(self) -> Voting:
        """Cross-fitted as by default, from nothing but the kinds of the user's measure or seeds."""
        if self.given is None:
            task = copy(self.task)
        else:
            task = Task(self._X[self.given.schema.case_columns], None, Knowledge(), [self.given])
        task.seeds = seeds_of("auto")
        task.seed_formulas = []
        default = type(self.model)(n_jobs=self.setup.training.n_jobs, random_state=0)
        settings = Settings.of(default, task.knowledge, usual_objective="prediction")
        results: list[Result] = []
        fit(self._problem(task, None), replace(settings, structure="sum"), results.append)
        return _voting_of(results[0])


def _n_moved(measure: Formula) -> int:
    """How many of its genes and contexts' factors are not the default's."""
    moved = ~np.isclose(measure.genes, measure.schema.default_genes())
    return int(moved.sum()) + sum(np.size(table) for table in measure.structure.factors)


def _voting_of(result: Result) -> Voting:
    assert isinstance(result.problem, VotingProblem) and result.problem.voting
    return result.problem.voting
