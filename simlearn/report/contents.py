"""Gathering what the report shows, from whatever came with the measure."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from simlearn.cases.frames import as_frame
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import Parts, parts_of
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.pairs import Pairs
from simlearn.learning.baseline import Baseline, baselines
from simlearn.learning.conflicts import conflicts_of
from simlearn.learning.must_haves import qualified
from simlearn.learning.quiet import fit_quietly
from simlearn.learning.review import ABOUT_CLICKS, Review, review_of
from simlearn.learning.task import seeds_of
from simlearn.learning.validation import Validation
from simlearn.plots.annotations import Annotations
from simlearn.plots.cards import cards, render
from simlearn.plots.overview import overview
from simlearn.report import predictions
from simlearn.report.assessment import ERROR_NAMES, Assessment, by_relearning, on_held_back
from simlearn.report.contradictions import Contradictions, contradictions
from simlearn.report.evidence import judged_evidence, mined_evidence
from simlearn.report.examples import Example, example
from simlearn.report.matches import Matches, matches
from simlearn.report.plausible import plausible_range, with_structure_of
from simlearn.report.predictions import Model
from simlearn.report.relearning import Relearning
from simlearn.report.statements import add_knowledge, with_stated_places
from simlearn.structure.phrases import in_plain_words
from simlearn.tables.reading.notation import units_of
from simlearn_filters import Knowledge

_MOST_SYMBOLS = 32
_MOST_ROWS = 1100


@dataclass
class _Sections:
    """The template leaves out whatever is None."""

    own_error: float | None = None
    contradictions: Contradictions | None = None
    conflicts: list[Any] | None = None
    examples: list[Example] | None = None
    review: Review | None = None
    matches: Matches | None = None
    solution: Hashable | None = None  # the name of a model's target
    as_shares: bool = True  # whether errors are written in per cent


class Contents:
    """What the template shows. Add the cases or a model, then any feedback, then the examples."""

    def __init__(self, relearning: Relearning) -> None:
        self.relearning = relearning
        self.measure = relearning.measure
        self.knowledge = relearning.knowledge
        self.drawn = with_stated_places(self.measure, self.knowledge)
        self.baseline = Baseline("default", self.measure.untrained())
        self.sizes = {"attribute": len(self.measure.weights)}
        self.units: dict[Any, str] = {}
        self.solutions: pd.Series | None = None
        self.assessment = Assessment(
            ["No feedback came with this report, so the measure is not judged."]
        )
        self.sections = _Sections()
        self.annotations = Annotations()
        self.broken: set[str] = set()
        if self.knowledge != Knowledge():
            self.broken = add_knowledge(self.annotations, self.drawn, self._claims)
        if relearning.original is not None:
            self.annotations.plausible = plausible_range(self.drawn, relearning.original)

    def add_cases(self, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        """Check and encode the tables."""
        cases, askers = tables(cases, queries)
        schema = self.measure.schema
        if cases.empty:
            raise ValueError("there are no cases")
        self.offered = schema.encode_cases(cases)
        self.asked = schema.encode_queries(askers, cases.columns)
        self.units = units_of(cases)
        self.sizes["case"] = len(cases)
        read = schema.known_columns
        self.cases = cases.loc[:, cases.columns.isin(read)]
        self.askers = self.cases if queries is None else askers.loc[:, askers.columns.isin(read)]
        self.queries = None if queries is None else self.askers

    def add_model(
        self,
        model: Model,
        cases: pd.DataFrame | None,
        queries: pd.DataFrame | None,
        held_back: pd.DataFrame | None,
    ) -> None:
        """A classifier's or regressor's cases, and its errors on the solved cases `held_back`."""
        self.solutions = predictions.solutions_of(model)
        if cases is None:
            cases = model.cases_
            cases = cases if cases.index.is_unique else cases.reset_index(drop=True)
        else:
            self.solutions = as_frame(cases, "cases").get(self.solutions.name)
        self.add_cases(cases, queries)
        found = None
        if held_back is not None:
            self._choose_baseline(model.cases_, queries=None)
            found = predictions.on_unseen_cases(model, self.baseline, held_back)
        self.sections.solution = getattr(self.solutions, "name", None)
        self.sections.as_shares = not is_regressor(model)
        self.assessment = Assessment(predictions.about(model, found), found)

    def add_feedback(self, feedback: Feedback, held_back: Feedback | None) -> None:
        """The evidence, the errors on held-back queries, and what the measure contradicts."""
        parts = _parts(feedback)
        lists = self._lists(feedback)
        self._add_evidence(feedback, parts, lists)
        errors = self.measure.evaluate(self.cases, feedback, self.queries)
        if lists is not None:
            self.sections.own_error = errors["wrong_pairs"]
            self._add_conflicts(lists)
        review = review_of(self.measure, self.cases, feedback, self.queries)
        if len(review.judges) > 1 or len(review.doubtful) or len(review.positions):
            self.sections.review = review
        self._choose_baseline(self.cases, self.queries)
        if held_back is None:
            own_error = self.sections.own_error
            self.assessment = by_relearning(
                self.relearning, self.baseline, self.cases, feedback, self.queries, own_error
            )
        else:
            self.measure.evaluate(self.cases, held_back, self.queries)  # refuses other feedback
            lists = self._lists(feedback + held_back)
            validation = Validation(self.measure, self.baseline, self.cases, self.queries)
            self.assessment = on_held_back(validation, feedback, held_back)
        if self.annotations.plausible is None and self.relearning.folds:
            self._fit_for_plausible_ranges(feedback)
        if lists is not None:
            self.sections.contradictions = contradictions(
                self.measure, lists, self.askers, self.cases, self.asked, self.offered
            )
        if parts.matches.any():
            self._add_matches(feedback if held_back is None else feedback + held_back)

    def add_examples(self, count: int) -> None:
        """Retrieve for a few queries."""
        self.sections.examples = [
            example(
                self.measure,
                self.baseline,
                self.askers.iloc[[row]],
                self.cases,
                is_a_case=self.queries is None,
                solutions=self.solutions,
            )
            for row in self.relearning.rng.permutation(len(self.askers))[:count]
        ]

    def html(self, title: str) -> str:
        if self.annotations.evidence is None and "case" in self.sizes:
            self.annotations.counted = False
            self.annotations.evidence = mined_evidence(self.drawn.schema, self.asked, self.offered)
        return render(
            "report.html",
            "simlearn.report",
            title=title,
            sizes=self.sizes,
            annotations=self.annotations,
            baseline=self.baseline,
            overview=overview(self.measure),
            cards=cards(self.drawn, self.annotations, _MOST_SYMBOLS, self.units),
            most_rows=_MOST_ROWS,
            error_names=ERROR_NAMES,
            about_clicks=ABOUT_CLICKS,
            **self.assessment._asdict(),
            **vars(self.sections),
        )

    @property
    def _claims(self) -> Knowledge:
        """The knowledge without its bare kinds, as those columns need not be attributes."""
        attributes = self.knowledge.attributes
        claims = {name: known for name, known in attributes.items() if known.has_claims}
        return self.knowledge.model_copy(update={"attributes": claims})

    def _add_evidence(self, feedback: Feedback, parts: Parts, lists: Lists | None) -> None:
        judged = []
        if lists is not None:
            self.sizes["feedback list"] = len(lists if parts.has_pairs else feedback)
            judged.append(lists.pairs)
        for noun, rows in {"marked pair": parts.matches, "rated pair": parts.ratings}.items():
            if rows.any():
                pairs = Pairs.of(feedback.to_frame()[rows], self.cases, self.askers)
                self.sizes[noun] = len(pairs)
                judged.append((pairs.query_rows, pairs.case_rows))
        query_rows, case_rows = np.hstack(judged)
        self.annotations.evidence = judged_evidence(
            self.drawn.schema, self.asked, self.offered, (query_rows, case_rows)
        )

    def _add_matches(self, feedback: Feedback) -> None:
        measure = self.measure
        if measure.calibration is None:
            measure = measure.calibrated(self.cases, feedback, self.queries)
        quality = self.assessment.quality
        held_back = None if quality is None else quality.matches
        self.sections.matches = matches(measure, self.cases, feedback, self.queries, held_back)

    def _lists(self, feedback: Feedback) -> Lists | None:
        """None if the feedback only has pairs."""
        if (parts := _parts(feedback)).has_pairs and not parts.lists.any():
            return None
        learnable, _ = qualified(
            feedback.only_lists(), self.measure.schema, self.cases, self.askers
        )
        return Lists(learnable, self.cases, self.askers)

    def _choose_baseline(self, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        seeds = seeds_of(self.relearning.seeds)
        self.baseline = baselines(self.measure, cases, queries, self.knowledge, seeds)[-1]

    def _add_conflicts(self, lists: Lists) -> None:
        """An entry that the measure breaks holds nothing back, so it is in no conflict."""
        if self.annotations.statements:
            found = conflicts_of(self.drawn, self._claims, lists, self.asked, self.offered)
            found = found[~found["entry"].isin(self.broken)]
            self.sections.conflicts = list(in_plain_words(found, self.drawn).itertuples())

    def _fit_for_plausible_ranges(self, feedback: Feedback) -> None:
        learner = self.relearning.learner(self.cases)
        knowledge = with_structure_of(read_knowledge(learner.knowledge), self.measure)
        learner.set_params(knowledge=knowledge)
        try:
            fitted = fit_quietly(learner, self.cases, feedback, self.queries)
        except ValueError as error:  # as when these queries lack a context that was added by hand
            self.assessment.method.append(
                f"There are no plausible ranges, as the fit for them failed: {error}"
            )
        else:
            self.annotations.plausible = plausible_range(self.drawn, fitted)


def _parts(feedback: Feedback) -> Parts:
    if not isinstance(feedback, Feedback):
        raise ValueError(f"expected a Feedback, not {type(feedback).__name__}")
    return parts_of(feedback.to_frame())
