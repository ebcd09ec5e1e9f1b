"""Learning a measure or a model: read, fit, save, and estimate the error."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from sklearn.base import clone

from simlearn.base.wording import listing
from simlearn.cluster import connected
from simlearn.feedback.parts import parts_of
from simlearn.labels.document import check_model_size
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import without_conflict_warnings
from simlearn.learning.review import Review
from simlearn.learning.sizes import attribute_columns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, Judged, load_judged, load_tables
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.workflows.destinations import check_front_folder, check_measure_outputs, front_file
from simlearn.workflows.held_back import HeldBackErrors, held_back_errors
from simlearn.workflows.learner_setup import LearnerSetup
from simlearn.workflows.model_files import Model
from simlearn.workflows.targets import TargetOptions, load_labelled, new_model, prediction_errors

if TYPE_CHECKING:
    from simlearn.studies.domain import Domain


class LearnedMeasure(NamedTuple):
    """The result of learning from feedback. `front` has the file of each smaller measure."""

    measure: Measure
    objective: str
    conflicts: pd.DataFrame
    held_back: HeldBackErrors | None
    front: pd.DataFrame | None
    review: Review


class LearnedModel(NamedTuple):
    """The result of learning a target. `errors` are those of leaving one case out."""

    measure: Measure
    target: str
    errors: pd.DataFrame
    front: pd.DataFrame | None


@dataclass(frozen=True)
class Learning:
    """Learns a measure or a model, and saves it.

    Parameters
    ----------
    setup : LearnerSetup
        The knowledge, the seeds and the settings.
    out : Path
        Where the result is saved; after Ctrl-C, the best so far.
    notices : Notices
        Receives what was read and saved.
    front : Path, optional
        A folder for the best measure with each number of attributes.
    held_share : float
        The share of the feedback's queries on which the error is estimated; 0 skips that.
    """

    setup: LearnerSetup
    out: Path
    notices: Notices
    front: Path | None = None
    held_share: float = 0.2

    def from_domain(
        self, domain: "Domain", rankings: int | None, options: TargetOptions
    ) -> LearnedMeasure | LearnedModel:
        """Learn the domain's target if it has one, or else from its teacher's `rankings`."""
        self._check_destinations()
        if domain.target is not None:
            options = options._replace(task=options.task or domain.task)
            return self._from_target(domain.cases, domain.target, options, groups=domain.groups)
        random_state = self._parameters.get("random_state")
        feedback = domain.draw_feedback(rankings, random_state=random_state)
        self.notices.add(
            f"Its feedback: {len(feedback):,} lists for {len(feedback.queries):,} queries"
        )
        return self._from_feedback(Judged(domain.cases, feedback, domain.queries))

    def from_feedback_files(
        self, cases: Path, feedback: FeedbackSource, queries: Path | None, reading: Reading
    ) -> LearnedMeasure:
        """Learn from feedback on the cases, whose queries are cases too unless they have a file."""
        self._check_destinations(cases, feedback.path, queries)
        judged = load_judged(cases, feedback, queries, reading, self.setup.known, self.notices)
        self.setup.add_kinds(reading, judged.cases)
        return self._from_feedback(judged)

    def from_knowledge(self, path: Path, queries_path: Path | None, reading: Reading) -> Measure:
        """What the knowledge states about these cases, with no feedback."""
        self._check_destinations(path, queries_path)
        cases, queries = load_tables(path, queries_path, reading, self.setup.known, self.notices)
        self.setup.add_kinds(reading, cases)
        measure = Measure.from_knowledge(self._parameters["knowledge"], cases, queries)
        measure.save(self.out)
        self.notices.add(f"Saved the measure that the knowledge states to {self.out}")
        return measure

    def from_labelled_file(
        self, path: Path, options: TargetOptions, reading: Reading
    ) -> LearnedModel:
        """Learn to predict one column of a table from the others."""
        self._check_destinations(path)
        cases, columns = load_labelled(path, options, reading, self.setup.known, self.notices)
        self.setup.add_kinds(reading, cases)
        return self._from_target(cases, columns.pop("target"), options, **columns)

    @property
    def _parameters(self) -> dict[str, Any]:
        return self.setup.parameters | {"front": self.front is not None}

    def _check_destinations(self, *tables: Path | None) -> None:
        sources = [*tables, *self.setup.files]
        checkpoint = self._parameters.get("checkpoint")
        check_measure_outputs(self.out, checkpoint, sources)
        if self.front is not None:
            check_front_folder(self.front, [self.out, checkpoint, *sources])

    def _from_feedback(self, judged: Judged) -> LearnedMeasure:
        learner = MeasureLearner(**self._parameters)
        front = held_back = None
        with connected(learner.cluster, learner.n_jobs):  # one start-up for all the fits
            self._fit_and_save(learner, *judged)
            if self.front is not None:
                front = self._save_front(self.front, learner.front_, learner.front_["measure"])
            if self.held_share:
                held_back = held_back_errors(learner, judged, self.held_share, self.notices)
        has_lists = parts_of(judged.feedback.to_frame()).lists.any()
        objective = str(learner.objective) if has_lists else "1 − average precision"
        review = Review(learner.judges_, learner.lists_, learner.positions_)
        return LearnedMeasure(
            learner.measure_, objective, learner.conflicts_, held_back, front, review
        )

    def _from_target(
        self,
        cases: pd.DataFrame,
        target: pd.Series,
        options: TargetOptions,
        **columns: pd.Series | None,
    ) -> LearnedModel:
        model = new_model(target, options, self._parameters)
        check_model_size(cases[attribute_columns(model, cases)])
        self._fit_and_save(model, cases, target, **columns)
        front = None
        if self.front is not None:
            smaller = clone(model).set_params(front=False, checkpoint=None, verbose=0)
            models = (
                smaller.fit(cases[measure.schema.case_columns], target, **columns, measure=measure)
                for measure in model.front_["measure"]
            )
            front = self._save_front(self.front, model.front_, models)
        return LearnedModel(model.measure_, target.name, prediction_errors(model, target), front)

    def _fit_and_save(self, learner: "MeasureLearner | Model", *data: Any, **columns: Any) -> None:
        def save() -> None:
            (learner.measure_ if isinstance(learner, MeasureLearner) else learner).save(self.out)

        try:
            with without_conflict_warnings():
                learner.fit(*data, **columns)
        except KeyboardInterrupt:
            if hasattr(learner, "measure_"):
                save()
                self.notices.add(
                    f"Saved the best measure so far, which is unfinished, to {self.out}"
                )
            raise
        save()
        self.notices.add(f"Saved the measure to {self.out}")

    def _save_front(
        self, folder: Path, front: pd.DataFrame, results: "Iterable[Measure | Model]"
    ) -> pd.DataFrame:
        """Save a result for each row of the front, which is returned with their files."""
        folder.mkdir(exist_ok=True)
        files = [front_file(folder, size) for size in front["n_attributes"]]
        for result, file in zip(results, files, strict=True):
            result.save(file)
        if earlier := sorted(set(folder.glob(front_file(folder, "*").name)) - set(files)):
            names = listing(map(str, earlier))
            self.notices.add(f"Left from an earlier front, and no part of this one: {names}")
        return front.assign(file=files)
