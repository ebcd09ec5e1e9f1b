"""Gathering what the report shows, from whatever came with the measure."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from simlearn.base.storage import PathLike
from simlearn.cases.frames import as_frame
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import Parts, parts_of
from simlearn.feedback.splitting import FEWEST_GROUPS
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.pair_evaluation import scored_matches
from simlearn.fitness.pairs import Pairs
from simlearn.genome.seeds import is_learned_ratio, with_seed_kinds
from simlearn.learning.baseline import Baseline, about_attributes, baselines
from simlearn.learning.comparison import Quality
from simlearn.learning.conflicts import conflicts_of
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.must_haves import qualified
from simlearn.learning.quiet import fit_quietly
from simlearn.learning.review import ABOUT_CLICKS, review_of
from simlearn.learning.task import seeds_of
from simlearn.learning.validation import Validation
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations
from simlearn.plots.cards import cards, render
from simlearn.plots.overview import overview
from simlearn.report import annotations, examples, predictions
from simlearn.report.contradictions import contradictions
from simlearn.report.matches import matches
from simlearn.report.predictions import Model
from simlearn.structure.phrases import in_plain_words
from simlearn_filters import Knowledge

_MOST_SYMBOLS = 32
_MOST_ROWS = 1100
_OPTIONAL_PARTS = (
    "quality", "relearned", "own_error", "unlike_relearned", "contradictions", "conflicts",
    "examples", "solution", "review", "matches", "wrong_marks",
)  # fmt: skip
_ERROR_NAMES = {
    "wrong_pairs": "Pairs of cases in the wrong order",
    "index_error": "The same, counting most where it matters (index error)",
    "top_k": "The teacher's best three, missing from the top three",
    "ndcg": "Usefulness lost down the list (1 − nDCG)",
    "wrong_decisions": "Pairs wrongly taken for matches, or for none",
    "brier_score": "The squared error of the probability (Brier score)",
    "wrong_rated_pairs": "Two rated pairs in the wrong order",
}


class Contents:
    """What the template shows. Add the cases or a model, then any feedback, then the examples."""

    def __init__(
        self,
        source: Measure | MeasureLearner | Model,
        knowledge: Knowledge | Mapping[str, Any] | PathLike | None,
        seeds: object,
        *,
        columns: Iterable[Hashable],
        folds: int,
        rng: np.random.Generator,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        self.source = source
        if isinstance(source, Measure):
            self.measure = source
        elif hasattr(source, "fit"):
            check_is_fitted(source, "measure_")
            self.measure = source.measure_
            knowledge = source.knowledge if knowledge is None else knowledge
            seeds = source.seeds if seeds is None else seeds
        else:
            raise ValueError(f"expected a Measure or a fitted learner, not {type(source).__name__}")
        self.knowledge = about_attributes(read_knowledge(knowledge), self.measure, columns)
        self.seeds = seeds
        self.folds = folds
        self.rng = rng
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.baseline = Baseline("default", self.measure.untrained())
        self.drawn = annotations.with_stated_places(self.measure, self.knowledge)
        self.annotations = Annotations()
        self.units: dict[Hashable, str] = {}
        self.solutions: pd.Series | None = None
        self.broken: set[str] = set()
        if self.knowledge != Knowledge():
            self.broken = annotations.add_knowledge(self.annotations, self.drawn, self._claims)
        self.sizes = {"attribute": len(self.measure.weights)}
        self.content: dict[str, Any] = dict.fromkeys(_OPTIONAL_PARTS)
        self.content["as_shares"] = True
        self.method = ["No feedback came with this report, so the measure is not judged."]
        if isinstance(source, MeasureLearner):
            self._add_uncertainty(source)

    def add_cases(self, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        """Check and encode the tables."""
        cases, askers = tables(cases, queries)
        schema = self.measure.schema
        if cases.empty:
            raise ValueError("there are no cases")
        self.offered = schema.encode_cases(cases)
        self.asked = schema.encode_queries(askers, cases.columns)
        self.units = cases.attrs.get("units", {})
        self.sizes["case"] = len(cases)
        read = {*schema.case_columns, *schema.query_columns, *schema.unused}
        read |= {*schema.tested_case_columns, *schema.tested_query_columns}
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
        self.content["quality"] = found
        self.content["solution"] = getattr(self.solutions, "name", None)
        self.content["as_shares"] = not is_regressor(model)
        self.method = predictions.about(model, found)

    def add_feedback(self, feedback: Feedback, held_back: Feedback | None) -> None:
        """The evidence, the errors on held-back queries, and what the measure contradicts."""
        parts = _parts(feedback)
        lists = self._lists(feedback)
        self._add_evidence(feedback, parts, lists)
        errors = self.measure.evaluate(self.cases, feedback, self.queries)
        if lists is not None:
            self.content["own_error"] = errors["wrong_pairs"]
            self._add_conflicts(lists)
        review = review_of(self.measure, self.cases, feedback, self.queries)
        if len(review.judges) > 1 or len(review.doubtful) or len(review.positions):
            self.content["review"] = review
        self._choose_baseline(self.cases, self.queries)
        validation = Validation(self.measure, self.baseline, self.cases, self.queries)
        if held_back is not None:
            self.measure.evaluate(self.cases, held_back, self.queries)  # refuses other feedback
            lists = self._lists(feedback + held_back)
            self.content["quality"] = validation.on_unseen(feedback, held_back)
            self.method = [_about_unseen(self.content["quality"])]
        elif self.folds:
            self._cross_validate(validation, feedback)
        else:
            self.method = ["No queries were held back, so there is no fair figure."]
        if self.annotations.plausible is None and self.folds:
            self._fit_for_uncertainty(feedback)
        if lists is not None:
            self.content["contradictions"] = contradictions(
                self.measure, lists, self.askers, self.cases, self.asked, self.offered
            )
        if parts.matches.any():
            self._add_matches(feedback if held_back is None else feedback + held_back)

    def add_examples(self, count: int) -> None:
        """Retrieve for a few queries."""
        self.content["examples"] = [
            examples.example(
                self.measure,
                self.baseline,
                self.askers.iloc[[row]],
                self.cases,
                is_a_case=self.queries is None,
                solutions=self.solutions,
            )
            for row in self.rng.permutation(len(self.askers))[:count]
        ]

    def html(self, title: str) -> str:
        if self.annotations.evidence is None and "case" in self.sizes:
            self.annotations.counted = False
            self.annotations.evidence = annotations.mined_evidence(
                self.drawn.schema, self.asked, self.offered
            )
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
            error_names=_ERROR_NAMES,
            about_clicks=ABOUT_CLICKS,
            method=self.method,
            **self.content,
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
        self.annotations.evidence = annotations.judged_evidence(
            self.drawn.schema, self.asked, self.offered, (query_rows, case_rows)
        )

    def _add_matches(self, feedback: Feedback) -> None:
        measure, quality = self.measure, self.content["quality"]
        if measure.calibration is None:
            measure = measure.calibrated(self.cases, feedback, self.queries)
        held_back = quality and quality.matches
        self.content["matches"] = matches(measure, self.cases, feedback, self.queries, held_back)

    def _lists(self, feedback: Feedback) -> Lists | None:
        """None if the feedback only has pairs."""
        if (parts := _parts(feedback)).has_pairs and not parts.lists.any():
            return None
        learnable, _ = qualified(
            feedback.only_lists(), self.measure.schema, self.cases, self.askers
        )
        return Lists(learnable, self.cases, self.askers)

    def _choose_baseline(self, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        seeds = seeds_of(self.seeds)
        self.baseline = baselines(self.measure, cases, queries, self.knowledge, seeds)[-1]

    def _add_conflicts(self, lists: Lists) -> None:
        """An entry that the measure breaks holds nothing back, so it is in no conflict."""
        if self.annotations.statements:
            found = conflicts_of(self.drawn, self._claims, lists, self.asked, self.offered)
            found = found[~found["entry"].isin(self.broken)]
            self.content["conflicts"] = list(in_plain_words(found, self.drawn).itertuples())

    def _cross_validate(self, validation: Validation, feedback: Feedback) -> None:
        splitter = validation.splitter(feedback)
        folds = splitter.folds(self.folds, self.rng) if splitter.n_groups >= FEWEST_GROUPS else []
        if not folds:
            self.method = [
                f"It takes feedback about at least {FEWEST_GROUPS} distinct queries to hold some "
                "back, so there is no fair figure yet."
            ]
            return
        progress = tqdm(folds, "Holding queries back", unit="fold", disable=not self.verbose)
        quality = validation.by_relearning(self._learner(), splitter, progress)
        relearned = quality.comparisons[0]
        self.content["quality"] = quality
        self.content["relearned"] = True
        if relearned.error == "wrong_pairs":
            self.content["unlike_relearned"] = self.content["own_error"] > relearned.learned.high
        elif relearned.error == "wrong_decisions" and self.measure.calibration:
            own = scored_matches(self.measure, self.cases, feedback, self.queries)
            wrong = np.average(own["taken"] != own["match"], weights=own["weight"])
            self.content["wrong_marks"] = wrong if wrong > relearned.learned.high else None
        self.method = [_about_folds(len(folds), self._settings())]

    def _fit_for_uncertainty(self, feedback: Feedback) -> None:
        learner = self._learner()
        knowledge = annotations.holding_structure(Knowledge.of(learner.knowledge), self.measure)
        learner.set_params(knowledge=knowledge)
        try:
            fitted = fit_quietly(learner, self.cases, feedback, self.queries)
        except ValueError as error:  # as when these queries lack a context that was added by hand
            self.method.append(
                f"There are no plausible ranges, as the fit for them failed: {error}"
            )
        else:
            self._add_uncertainty(fitted)

    def _add_uncertainty(self, learner: MeasureLearner) -> None:
        if learner.refined_:  # a population under selection alone is no sample of what is plausible
            self.annotations.plausible = annotations.plausible_range(
                self.drawn, learner.measure_, learner.uncertainty_
            )

    def _learner(self) -> MeasureLearner:
        """A learner like the one that made the measure, as far as that is known."""
        if isinstance(self.source, MeasureLearner):
            learner = clone(self.source)
        else:
            learner = MeasureLearner(
                structure="sum" if self._is_a_sum else "auto",
                random_state=int(self.rng.integers(2**31)),
            )
        return learner.set_params(
            knowledge=with_seed_kinds(self.knowledge, [self.measure], self.cases.columns),
            seeds=learner.seeds if self.seeds is None else self.seeds,
            front=False,
            checkpoint=None,
            verbose=0,
            n_jobs=self.n_jobs or learner.n_jobs,
        )

    @property
    def _is_a_sum(self) -> bool:
        """If so, a search for structure would report a quality that this measure lacks."""
        has_ratios = any(map(is_learned_ratio, self.measure.schema.attributes))
        return self.measure.is_plain_sum and not has_ratios and self.knowledge.structure.is_plain

    def _settings(self) -> str:
        if isinstance(self.source, MeasureLearner):
            return "the same settings"
        known = "no knowledge" if self.knowledge == Knowledge() else "the knowledge"
        seeded = ", from the seed" if self.baseline.name == "seed" else ""
        form = " for a weighted sum" if self._is_a_sum else ""
        return f"the default settings{form} and {known}{seeded}"


def _parts(feedback: Feedback) -> Parts:
    if not isinstance(feedback, Feedback):
        raise ValueError(f"expected a Feedback, not {type(feedback).__name__}")
    return parts_of(feedback.to_frame())


def _about_folds(folds: int, settings: str) -> str:
    return (
        "The measure on this page may have learned from all the feedback, so none of it can test "
        f"the measure fairly. Instead the queries were divided into {folds} parts, and each in "
        f"turn was put to a measure learned afresh from the others, with {settings}. Those "
        "measures had less to learn from, so one that is learned the same way from everything "
        "tends to do a little better."
    )


def _about_unseen(found: Quality) -> str:
    left_out = f" Left out for being in both: {found.n_left_out:,}." if found.n_left_out else ""
    return (
        "This very measure was judged on separate feedback, about queries that are not in the "
        f"feedback that it learned from.{left_out}"
    )
