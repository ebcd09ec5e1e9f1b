"""What `simlearn learn` does: read, fit, save, and then report."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from simlearn.cases.reading import Reading
from simlearn.cases.reading.cells import fold
from simlearn.cli import findings
from simlearn.cli.inputs import (
    FeedbackSource,
    Task,
    counted,
    load_cases,
    load_feedback_task,
    load_measure,
    show_table,
    tell,
)
from simlearn.cluster import connected
from simlearn.estimators import estimator_for
from simlearn.feedback.holding import apart_from
from simlearn.learner import MeasureLearner
from simlearn.measure.measure import Measure
from simlearn_filters import Knowledge
from simlearn_filters.wording import listing

_FEWEST_QUERIES_TO_SPLIT = 4


class Lesson:
    """One run of the command: where its result goes, and what is known before it starts."""

    def __init__(
        self, out: Path, knowledge: Path | None, seeds: Sequence[Path], settings: Mapping[str, Any]
    ) -> None:
        self.out, self.has_knowledge = out, knowledge is not None
        self.knowledge = Knowledge.of(knowledge)
        self.seeds = [load_measure(path) for path in seeds]
        self.settings = {**settings, "seeds": self.seeds} if seeds else dict(settings)

    def open_domain(self, name: str) -> Any:
        from simlearn.studies.domain import load_domain

        domain = load_domain(name)
        if not self.has_knowledge:
            self.knowledge = domain.knowledge
        show_table(f"Domain {domain.name}", domain.cases, self.knowledge.kinds)
        return domain

    def from_domain(
        self, domain: Any, rankings: int | None, hold_back: float, labels: Mapping[str, Any]
    ) -> None:
        if domain.target is not None:
            labels = {**labels, "task": labels["task"] or domain.task}
            self._from_labels(domain.cases, domain.target, labels, groups=domain.groups)
            return
        feedback = domain.draw_feedback(rankings, random_state=self.settings["random_state"])
        tell(f"Its feedback: {len(feedback):,} lists for {len(feedback.queries):,} queries")
        self._from_feedback(Task(domain.cases, feedback, domain.queries), hold_back)

    def from_feedback_files(
        self,
        cases: Path,
        feedback: FeedbackSource,
        queries: Path | None,
        reading: Reading,
        hold_back: float,
    ) -> None:
        task = load_feedback_task(cases, feedback, queries, reading, self.kinds(), learning=True)
        self.add_kinds(reading, task.cases)
        self._from_feedback(task, hold_back)

    def from_labelled_file(self, path: Path, reading: Reading, labels: Mapping[str, Any]) -> None:
        target_kind = "number" if labels["task"] == "regression" else None
        roles = {"target": target_kind, "groups": "label", "sample_weight": "number"}
        kinds = {labels[role]: kind for role, kind in roles.items() if labels[role]}
        stated = replace(reading, kinds=kinds | dict(reading.kinds))
        cases = load_cases(path, stated, self.kinds(), learning=True)
        columns = {role: _pop(cases, labels[role]) for role in roles if labels[role]}
        self.add_kinds(reading, cases)
        self._from_labels(cases, columns.pop("target"), labels, **columns)

    def kinds(self) -> dict[str, str | None]:
        """The attributes that the seeds and the knowledge name, with their kinds where known."""
        ordered = (name for names in self.knowledge.weights.order for name in names)
        kinds: dict[str, str | None] = dict.fromkeys([*self.knowledge.attributes, *ordered])
        for seed in reversed(self.seeds):
            kinds |= seed.kinds
        return kinds | self.knowledge.kinds

    def add_kinds(self, reading: Reading, cases: pd.DataFrame) -> None:
        """What --kind says becomes part of the knowledge."""
        content = self.knowledge.model_dump(exclude_unset=True)
        stated = {fold(name): kind for name, kind in reading.kinds.items()}
        for name in (name for name in cases.columns if fold(name) in stated):
            content.setdefault("attributes", {}).setdefault(name, {})["kind"] = stated[fold(name)]
        self.knowledge = Knowledge.of(content, "--kind")

    def _from_feedback(self, task: Task, hold_back: float) -> None:
        learner = MeasureLearner(self.knowledge, **self.settings)
        with connected(learner.cluster, learner.n_jobs):  # one start-up for both fits
            self._fit_and_save(learner, lambda: learner.measure_, *task)
            if hold_back:
                self._estimate_errors(task, hold_back)
        findings.show_weights(learner.measure_)
        findings.show_conflicts(learner.conflicts_)

    def _from_labels(
        self, cases: pd.DataFrame, target: pd.Series, labels: Mapping[str, Any], **columns: Any
    ) -> None:
        settings = {**self.settings, "knowledge": self.knowledge, "adapt": not labels["no_adapt"]}
        if labels["balanced"]:
            settings["class_weight"] = "balanced"
        model = estimator_for(target, labels["task"], **settings)
        self._fit_and_save(model, lambda: model, cases, target, **columns)
        findings.show_prediction_errors(model, target)
        findings.show_weights(model.measure_)

    def _fit_and_save(self, learner: Any, result: Any, *data: Any, **columns: Any) -> None:
        try:
            _fit(learner, *data, **columns)
        except KeyboardInterrupt:
            if hasattr(learner, "measure_"):
                result().save(self.out)
                tell(f"Saved the best measure so far, which is unfinished, to {self.out}")
            raise
        result().save(self.out)
        tell(f"Saved the measure to {self.out}")

    def _estimate_errors(self, task: Task, share: float) -> None:
        """Learn again without some of the queries, and score that measure on them."""
        if len(task.feedback.queries) < _FEWEST_QUERIES_TO_SPLIT:
            tell("There are too few queries to hold some back, so the error is not estimated")
            return
        settings = dict(self.settings)
        if "checkpoint" in settings:
            settings["checkpoint"] = f"{settings['checkpoint']}.held-back"
        try:
            training, held = hold_back(task, share, settings["random_state"])
            tell(f"Learning again with {counted(len(held.feedback.queries), 'query')} held back")
            with warnings.catch_warnings(action="ignore"):  # the first fit has said it all
                learned = _fit(MeasureLearner(self.knowledge, **settings), *training).measure_
            default = Measure(learned.schema, learned.schema.default_genes())
            seed = {"seed": self.seeds[0]} if self._seed_fits(task) else {}
            measures = {"default": default, **seed, "learned": learned}
            errors = pd.DataFrame({name: m.evaluate(*held) for name, m in measures.items()})
        except ValueError as error:
            tell(f"The error could not be estimated on held-back queries: {error}")
            return
        findings.show_held_back_errors(errors, held.feedback, task.feedback)

    def _seed_fits(self, task: Task) -> bool:
        return bool(self.seeds) and self.seeds[0].kinds.keys() <= set(task.cases.columns)


def hold_back(task: Task, share: float, random_state: int) -> tuple[Task, Task]:
    """Divide by query into (training, held back), with no judged pair on both sides."""
    others, held = task.feedback.split(share, random_state)
    if (training := apart_from(others, held, cases_ask=task.queries is None)) is None:
        raise ValueError("the other queries' feedback prefers no case to another")
    return task._replace(feedback=training), task._replace(feedback=held)


def _fit(learner: Any, *data: Any, **columns: Any) -> Any:
    with warnings.catch_warnings():
        if isinstance(learner, MeasureLearner):  # its conflicts are shown with the results
            warnings.filterwarnings("ignore", "the feedback pushes against")
        return learner.fit(*data, **columns)


def _pop(cases: pd.DataFrame, name: str) -> pd.Series:
    found = name if name in cases else next((c for c in cases if fold(c) == fold(name)), None)
    if found is None:
        raise ValueError(f"the column {name!r} cannot serve twice; the others are {listing(cases)}")
    return cases.pop(found)
