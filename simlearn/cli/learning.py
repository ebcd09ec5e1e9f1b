"""What `simlearn learn` does: read, fit, save, and then report."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.base import clone

from simlearn.base.wording import listing
from simlearn.cases.showing import counted
from simlearn.cli import findings
from simlearn.cli.inputs import FeedbackSource, Judged, load_cases, load_judged
from simlearn.cli.outputs import front_file, tell
from simlearn.cli.premises import Premises
from simlearn.cluster import connected
from simlearn.feedback.splitting import FEWEST_GROUPS
from simlearn.learning.estimators import estimator_for
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import without_conflict_warnings
from simlearn.tables.reading import Reading
from simlearn.tables.reading.cells import fold

if TYPE_CHECKING:
    from simlearn.studies.domain import Domain


@dataclass(frozen=True)
class Run:
    """One run of the command. `held_share` is for feedback, and `labels` for a target."""

    premises: Premises
    out: Path
    front: Path | None
    held_share: float
    labels: Mapping[str, Any]

    def from_domain(self, domain: "Domain", rankings: int | None) -> None:
        if domain.target is not None:
            task = self.labels["task"] or domain.task
            self._from_labels(domain.cases, domain.target, task, groups=domain.groups)
            return
        feedback = domain.draw_feedback(rankings, random_state=self._parameters["random_state"])
        tell(f"Its feedback: {len(feedback):,} lists for {len(feedback.queries):,} queries")
        self._from_feedback(Judged(domain.cases, feedback, domain.queries))

    def from_feedback_files(
        self, cases: Path, feedback: FeedbackSource, queries: Path | None, reading: Reading
    ) -> None:
        judged = load_judged(cases, feedback, queries, reading, self.premises.kinds, learning=True)
        self.premises.add_kinds(reading, judged.cases)
        self._from_feedback(judged)

    def from_labelled_file(self, path: Path, reading: Reading) -> None:
        labels = self.labels
        target_kind = "number" if labels["task"] == "regression" else None
        roles = {"target": target_kind, "groups": "label", "sample_weight": "number"}
        kinds = {labels[role]: kind for role, kind in roles.items() if labels[role]}
        stated = replace(reading, kinds=kinds | dict(reading.kinds))
        cases = load_cases(path, stated, self.premises.kinds, learning=True)
        columns = {role: _pop(cases, labels[role]) for role in roles if labels[role]}
        self.premises.add_kinds(reading, cases)
        self._from_labels(cases, columns.pop("target"), labels["task"], **columns)

    @property
    def _parameters(self) -> dict[str, Any]:
        return self.premises.parameters | {"front": self.front is not None}

    def _from_feedback(self, judged: Judged) -> None:
        learner = MeasureLearner(**self._parameters)
        with connected(learner.cluster, learner.n_jobs):  # one start-up for both fits
            self._fit_and_save(learner, *judged)
            front = self.front and _save_front(self.front, learner, learner.front_["measure"])
            if self.held_share:
                self._estimate_errors(learner, judged)
        findings.show_weights(learner.measure_)
        findings.show_conflicts(learner.conflicts_)
        if front is not None:
            findings.show_front(front, f"{learner.objective} on the feedback that was learned from")

    def _from_labels(
        self, cases: pd.DataFrame, target: pd.Series, task: str | None, **columns: Any
    ) -> None:
        parameters = self._parameters | {"adapt": not self.labels["no_adapt"]}
        if self.labels["balanced"]:
            parameters["class_weight"] = "balanced"
        model = estimator_for(target, task, **parameters)
        self._fit_and_save(model, cases, target, **columns)
        findings.show_prediction_errors(model, target)
        findings.show_weights(model.measure_)
        if self.front is not None:
            smaller = clone(model).set_params(front=False, checkpoint=None, verbose=0)
            models = (
                smaller.fit(cases[measure.schema.names], target, **columns, measure=measure)
                for measure in model.front_["measure"]
            )
            findings.show_front(_save_front(self.front, model, models), "the error is as above")

    def _fit_and_save(self, learner: Any, *data: Any, **columns: Any) -> None:
        def save() -> None:
            (learner.measure_ if isinstance(learner, MeasureLearner) else learner).save(self.out)

        try:
            with without_conflict_warnings():
                learner.fit(*data, **columns)
        except KeyboardInterrupt:
            if hasattr(learner, "measure_"):
                save()
                tell(f"Saved the best measure so far, which is unfinished, to {self.out}")
            raise
        save()
        tell(f"Saved the measure to {self.out}")

    def _estimate_errors(self, learner: MeasureLearner, judged: Judged) -> None:
        """Learn again without some of the queries, and score that measure on them."""
        if len(judged.feedback.queries) < FEWEST_GROUPS:
            tell("There are too few queries to hold some back, so the error is not estimated")
            return
        checkpoint = learner.checkpoint and f"{learner.checkpoint}.held-back"
        again = clone(learner).set_params(checkpoint=checkpoint, front=False)
        seeds = self.premises.seeds
        seed_fits = seeds and seeds[0].kinds.keys() <= set(judged.cases.columns)
        seed = {"seed": seeds[0]} if seed_fits else {}
        try:
            training, held = hold_back(judged, self.held_share, learner.random_state)
            tell(f"Learning again with {counted(len(held.feedback.queries), 'query')} held back")
            with warnings.catch_warnings(action="ignore"):  # the first fit has said it all
                learned = again.fit(*training).measure_
            measures = {"default": learned.untrained(), **seed, "learned": learned}
            errors = pd.DataFrame({name: m.evaluate(*held) for name, m in measures.items()})
        except ValueError as error:
            tell(f"The error could not be estimated on held-back queries: {error}")
            return
        findings.show_held_back_errors(errors, held.feedback, judged.feedback)


def hold_back(judged: Judged, share: float, random_state: int) -> tuple[Judged, Judged]:
    """Divide by query into (training, held back), with no judged pair on both sides."""
    training, held = judged.feedback.split(
        share, random_state, cases=judged.cases, queries=judged.queries
    )
    return judged._replace(feedback=training), judged._replace(feedback=held)


def _save_front(folder: Path, learner: Any, results: Iterable[Any]) -> pd.DataFrame:
    """Save a measure or a model for each row of the front, which is returned with their files."""
    folder.mkdir(exist_ok=True)
    files = [front_file(folder, size) for size in learner.front_["n_attributes"]]
    for result, file in zip(results, files, strict=True):
        result.save(file)
    if earlier := sorted(set(folder.glob(front_file(folder, "*").name)) - set(files)):
        tell(f"Left from an earlier front, and no part of this one: {listing(map(str, earlier))}")
    return learner.front_.assign(file=files)


def _pop(cases: pd.DataFrame, name: str) -> pd.Series:
    found = name if name in cases else next((c for c in cases if fold(c) == fold(name)), None)
    if found is None:
        raise ValueError(f"the column {name!r} cannot serve twice; the others are {listing(cases)}")
    return cases.pop(found)
