"""One run of a study: learn on one split, and score the result beside the default measure."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.wording import near_names
from simlearn.cases.statements import is_learned_ratio
from simlearn.fitness.evaluation import mean_errors
from simlearn.learning.estimators import estimator_for
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import without_conflict_warnings
from simlearn.learning.settings import check_settings
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure
from simlearn.structure.description import deciding_groups
from simlearn.studies.domain import Domain
from simlearn.studies.splits import Sampling, schema_of, split
from simlearn_filters import Filter
from simlearn_filters.chain import UserFilter

Filters = str | Sequence[str | Filter | UserFilter] | Filter | UserFilter | None

DEFAULT = "default"  # in the place of filters: the default measure, without learning
KNOWLEDGE = "knowledge"  # likewise, the measure that the knowledge states
BASELINES = (DEFAULT, KNOWLEDGE)
_PURE_GA = {"refine": False, "seeds": None, "shrinkage": None, "validation_fraction": 0}
_SAMPLING = [field.name for field in fields(Sampling)]
_METRICS = {"classification": "error_rate", "regression": "mean_absolute_error"}


class Run(NamedTuple):
    """What one run gives. `row` is flat, and holds only text and numbers."""

    row: dict[str, Any]
    measure: Measure
    history: pd.DataFrame


class _Outcome(NamedTuple):
    measure: Measure
    train_error: float
    test_error: float
    history: pd.DataFrame


def run_once(
    domain: Domain,
    filters: Filters,
    size: int,
    settings: Mapping[str, Any] | None = None,
    repeat: int = 0,
) -> Run:
    """Learn from `size` lists or rows of a domain, and test on data that was held back.

    Parameters
    ----------
    filters : "default", "knowledge", "none", "m", "e", "me" or a list
        As for the learner. "default" and "knowledge" learn nothing.
    settings : mapping, optional
        The learner's parameters; `pure_ga`, which turns off refinement, seeds, priors and
        adaptation; and `test_size`, `test_lists`, `list_length`, `noise` and `random_state`.
    repeat : int
        With those last five settings it decides the split, so runs of one repeat are paired.

    Examples
    --------
    >>> from simlearn import load_domain
    >>> row = run_once(load_domain("pc"), "me", 10, {"generations": 10}).row
    >>> row["test_error"] < row["default_test_error"]
    True
    """
    trial = Trial(domain, size, settings, repeat)
    trial.check(filters)
    return trial.run(filters)


def sampling_of(settings: Mapping[str, Any]) -> Sampling:
    return Sampling(**{name: settings[name] for name in _SAMPLING if name in settings})


class Trial:
    """One split of a domain, on which any filters can be run."""

    def __init__(
        self, domain: Domain, size: int, settings: Mapping[str, Any] | None, repeat: int
    ) -> None:
        self.domain = domain
        self.size = size
        self.repeat = repeat
        self.structure = (settings or {}).get("structure")
        sampling = sampling_of(settings or {})
        self.learner = _learner(domain, settings or {})
        self.train, self.test = split(domain, size, repeat, sampling)
        seed = int(sampling.generators(repeat)[-1].integers(2**31))
        self.learner.set_params(knowledge=self.train.knowledge, random_state=seed)
        self.default = self._outcome(_default_measure(self.train))

    def check(self, filters: Filters) -> None:
        """On the whole domain, as a split drops knowledge of values that it lacks, typos too."""
        domain = self.domain
        learner = self.learner
        check_settings(learner)
        if filters != DEFAULT:
            task = Task(domain.cases, domain.queries, domain.knowledge, learner.seeds)
            task.genome("e" if filters == KNOWLEDGE else filters)

    def run(self, filters: Filters) -> Run:
        began = perf_counter()
        outcome = self.default
        if filters == KNOWLEDGE:
            train = self.train
            stated = Measure.from_knowledge(train.knowledge, train.cases, train.queries)
            outcome = self._outcome(stated)
        elif filters != DEFAULT:
            self.learner.set_params(filters=filters)
            # Over many runs, the errors say what disputed knowledge costs.
            with without_conflict_warnings():
                outcome = self._outcome(None)
        row = {
            "domain": self.domain.name,
            "filters": name_of(filters),
            "size": int(self.size),
            "repeat": int(self.repeat),
            "metric": _METRICS.get(self.domain.task or "") or name_of(self.learner.objective),
            "train_error": outcome.train_error,
            "test_error": outcome.test_error,
            "default_train_error": self.default.train_error,
            "default_test_error": self.default.test_error,
            "evaluations": 0 if filters in BASELINES else int(self.learner.n_evaluations_),
            "seconds": perf_counter() - began,
        }
        if self.structure is not None:
            row |= {"structure": self.structure, "parts": count_parts(outcome.measure)}
        return Run(row, outcome.measure, outcome.history)

    def _outcome(self, given: Measure | None) -> _Outcome:
        """The errors of a given measure, or else of a learned one."""
        train = self.train
        test = self.test
        learner = self.learner
        if train.target is not None:
            learner.fit(train.cases, train.target, groups=train.groups, measure=given)
            predicted = learner.predict(test.cases)
            true = test.target.to_numpy()
            misses = predicted != true if test.task == "classification" else abs(predicted - true)
            measure = learner.measure_
            errors = [learner.validation_error_, np.mean(misses)]
        else:
            measure = given or learner.fit(train.cases, train.feedback, train.queries).measure_
            objective = {"error": learner.objective}
            assert train.feedback is not None and test.feedback is not None
            errors = [
                mean_errors(measure, part.cases, said, _queries_to_score(part), objective).iloc[0]
                for part, said in ((train, train.feedback), (test, test.feedback))
            ]
        history = pd.DataFrame() if given else learner.history_
        return _Outcome(measure, float(errors[0]), float(errors[1]), history)


def _default_measure(domain: Domain) -> Measure:
    if set(domain.askers.columns) <= set(domain.cases.columns):
        return Measure.default(domain.cases, domain.knowledge)
    schema = schema_of(domain)
    return Measure(schema, schema.default_genes())


def _queries_to_score(domain: Domain) -> pd.DataFrame | None:
    """Queries that share no column with the cases leave them all open, so that a sum ties."""
    if domain.queries is None or domain.queries.columns.isin(domain.cases.columns).any():
        return domain.queries
    return domain.queries.reindex(columns=[*domain.queries.columns, *domain.cases.columns])


def _learner(domain: Domain, settings: Mapping[str, Any]) -> Any:
    ranking = domain.target is None
    learner = MeasureLearner() if ranking else estimator_for(domain.target, domain.task)
    learner.set_params(n_jobs=1)
    # A study sets these itself, and one checkpoint cannot serve many runs.
    known = learner.get_params().keys() - {"filters", "knowledge", "checkpoint"}
    if unknown := sorted(settings.keys() - known - {"pure_ga", *_SAMPLING}):
        hint = near_names(unknown[0], [*known, "pure_ga", *_SAMPLING])
        raise ValueError(f"{unknown[0]!r} is not a setting for a run of {domain.name!r}{hint}")
    if not isinstance(pure := settings.get("pure_ga", False), bool):
        raise ValueError(f"pure_ga must be true or false, not {pure!r}")
    chosen = {**_PURE_GA, "adapt": False, **settings} if pure else settings
    return learner.set_params(**{name: chosen[name] for name in known & chosen.keys()})


def count_parts(measure: Measure) -> int:
    """What a plain sum lacks: ratios, merits, further comparisons, contexts and groups."""
    schema = measure.schema
    groups = deciding_groups(measure)
    weighed = compress(schema.attributes, measure.genes[: len(schema)] > 0)
    further = sum(one.name != one.column or is_learned_ratio(one) for one in weighed)
    return further + len(schema.contexts) + max(len(groups) - 1, 0)


def name_of(setting: object) -> str:
    """A short name for filters or an objective."""
    if isinstance(setting, list | tuple):
        return "+".join(map(name_of, setting)) or "e"
    if setting is None or isinstance(setting, str):
        return setting or "none"
    return getattr(setting, "__name__", type(setting).__name__)
