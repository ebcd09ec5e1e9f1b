"""Gathering what the report shows, from whatever came with the measure."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from simlearn.cases.frames import as_frame
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import FEWEST_GROUPS
from simlearn.fitness.lists import Lists, tables
from simlearn.genome.seeds import seeds_of, with_seed_kinds
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import fit_quietly
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations
from simlearn.plots.cards import cards, render
from simlearn.report import backing, examples, predictions, quality
from simlearn.report.contradictions import contradictions
from simlearn_filters import Knowledge

_MOST_SYMBOLS, _MOST_ROWS = 32, 1100
_OPTIONAL_PARTS = (
    "quality", "own_error", "unlike_relearned", "contradictions", "conflicts", "examples",
    "solution",
)  # fmt: skip


class Contents:
    """What the template shows. Add the cases or a model first, and then any feedback."""

    def __init__(
        self,
        source: Any,
        knowledge: Any,
        columns: Iterable[Any],
        folds: int,
        rng: np.random.Generator,
        n_jobs: int | None,
        verbose: int,
    ) -> None:
        if isinstance(source, Measure):
            self.fitted, self.measure = None, source
        elif hasattr(source, "fit"):
            check_is_fitted(source, "measure_")
            self.fitted, self.measure = source, source.measure_
            knowledge = source.knowledge if knowledge is None else knowledge
        else:
            raise ValueError(f"expected a Measure or a fitted learner, not {type(source).__name__}")
        self.knowledge = backing.about_attributes(Knowledge.of(knowledge), self.measure, columns)
        self.folds, self.rng, self.n_jobs, self.verbose = folds, rng, n_jobs, verbose
        self.drawn = backing.with_stated_places(self.measure, self.knowledge)
        self.backing = Annotations()
        self.units: dict[Any, str] = {}
        if self.knowledge != Knowledge():
            backing.add_knowledge(self.backing, self.drawn, self.knowledge)
        self.sizes = {"attribute": len(self.measure.schema)}
        self.content: dict[str, Any] = dict.fromkeys(_OPTIONAL_PARTS)
        self.method = ["No feedback came with this report, so the measure is not judged."]
        if isinstance(source, MeasureLearner):
            self._add_uncertainty(source)

    def add_cases(
        self, cases: Any, queries: Any, n_examples: int, solutions: pd.Series | None = None
    ) -> None:
        """Encode the tables, and retrieve for a few queries."""
        cases, askers = tables(cases, queries)
        schema = self.measure.schema
        if cases.empty:
            raise ValueError("there are no cases")
        self.offered = schema.encode_cases(cases)
        self.asked = (
            self.offered if queries is None else schema.encode_queries(askers, cases.columns)
        )
        self.units, self.sizes["case"] = cases.attrs.get("units", {}), len(cases)
        self.cases = cases[schema.names]
        self.askers = (
            self.cases if queries is None else askers.loc[:, askers.columns.isin(schema.names)]
        )
        self.queries = None if queries is None else self.askers
        self.content["examples"] = [
            examples.example(
                self.measure, self.askers.iloc[[row]], self.cases, queries is None, solutions
            )
            for row in self.rng.permutation(len(askers))[:n_examples]
        ]

    def add_model(self, model: Any, cases: Any, queries: Any, held: Any, n_examples: int) -> None:
        """A classifier's or regressor's cases, and its errors on the solved cases `held`."""
        solutions = predictions.solutions_of(model)
        if cases is None:
            cases = model.cases_
            cases = cases if cases.index.is_unique else cases.reset_index(drop=True)
        else:
            solutions = as_frame(cases, "cases").get(solutions.name)
        self.add_cases(cases, queries, n_examples, solutions)
        found = None if held is None else predictions.on_unseen_cases(model, held)
        self.content |= {"quality": found, "solution": getattr(solutions, "name", None)}
        self.method = predictions.about(model, found)

    def add_feedback(self, feedback: Feedback, held_back: Any) -> None:
        """The evidence, the errors on held-back queries, and what the measure contradicts."""
        lists = Lists(feedback, self.cases, self.askers)
        task = self.cases, feedback, self.queries
        self.sizes["feedback list"] = len(feedback)
        self.backing.evidence = backing.judged_evidence(
            self.drawn.schema, self.asked, self.offered, lists.pairs
        )
        self.content["own_error"] = own_error = self.measure.evaluate(*task)["wrong_pairs"]
        learner, settings = self._learner()
        if held_back is not None:
            Lists(held_back, self.cases, self.askers)  # refuses what is not feedback about these
            lists = Lists(feedback + held_back, self.cases, self.askers)
            found = quality.on_unseen_feedback(self.measure, *task[:2], held_back, self.queries)
            self.content["quality"], self.method = found, [_about_unseen(found)]
        elif not self.folds:
            self.method = ["No queries were held back, so there is no fair figure."]
        elif relearned := quality.by_relearning(learner, *task, self.folds, self.rng, self.verbose):
            self.content["quality"] = relearned
            self.content["unlike_relearned"] = own_error > relearned.comparisons[0].learned.high
            self.method = [_about_folds(min(self.folds, relearned.n_queries), settings)]
        else:
            self.method = [
                f"It takes feedback about at least {FEWEST_GROUPS} queries to hold some "
                "back, so there is no fair figure yet."
            ]
        if self.backing.plausible is None and self.folds:
            self._add_uncertainty(fit_quietly(learner, *task))
        self.content["contradictions"] = contradictions(
            self.measure, lists, self.askers, self.cases, self.asked, self.offered
        )

    def html(self, title: str) -> str:
        if self.backing.evidence is None and "case" in self.sizes:
            self.backing.counted = False
            self.backing.evidence = backing.mined_evidence(
                self.drawn.schema, self.asked, self.offered
            )
        return render(
            "report.html",
            "simlearn.report",
            title=title,
            sizes=self.sizes,
            backing=self.backing,
            cards=cards(self.drawn, self.backing, _MOST_SYMBOLS, self.units),
            most_rows=_MOST_ROWS,
            method=self.method,
            **self.content,
        )

    def _add_uncertainty(self, learner: MeasureLearner) -> None:
        if learner.refined_:  # a population under selection alone is no sample of what is plausible
            self.backing.plausible = backing.plausible_range(
                self.drawn.schema, learner.measure_, learner.uncertainty_
            )
        if hasattr(learner, "conflicts_"):
            self.content["conflicts"] = list(learner.conflicts_.itertuples())

    def _learner(self) -> tuple[MeasureLearner, str]:
        """A learner that knows nothing of the feedback, and its settings in words."""
        if isinstance(self.fitted, MeasureLearner):
            learner, settings = clone(self.fitted), "the same settings"
            seeds = seeds_of(learner.seeds)
            if seeds and (seeds.measures or seeds.weights):
                learner.set_params(seeds=seeds.names)
                settings += ", but without the seeds, which may have learned from those queries"
        else:
            learner = MeasureLearner(random_state=int(self.rng.integers(2**31)))
            known = "no knowledge" if self.knowledge == Knowledge() else "the knowledge"
            settings = f"the default settings and {known}"
        knowledge = with_seed_kinds(self.knowledge, [self.measure], self.cases.columns)
        jobs = self.n_jobs or learner.n_jobs
        learner.set_params(knowledge=knowledge, checkpoint=None, verbose=0, n_jobs=jobs)
        return learner, settings


def _about_folds(folds: int, settings: str) -> str:
    return (
        "The measure on this page may have learned from all the feedback, so none of it can test "
        f"the measure fairly. Instead the queries were divided into {folds} parts, and each in "
        f"turn was put to a measure learned afresh from the others, with {settings}. Those "
        "measures had less to learn from, so one that is learned the same way from everything "
        "tends to do a little better."
    )


def _about_unseen(found: quality.Quality) -> str:
    left_out = f" Left out for being in both: {found.n_left_out:,}." if found.n_left_out else ""
    return (
        "This very measure was judged on separate feedback, about queries that are not in the "
        f"feedback that it learned from.{left_out}"
    )
