"""The report: one self-contained HTML file, written for a domain expert."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from simlearn.base.checks import check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike, replacing
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import Seed
from simlearn.learning.baseline import about_attributes
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.validation import USUAL_FOLDS
from simlearn.measure.measure import Measure
from simlearn.report.contents import Contents
from simlearn.report.predictions import Model
from simlearn.report.relearning import Relearning
from simlearn_filters import Knowledge


def write_report(
    measure: Measure | MeasureLearner | Model,
    path: PathLike,
    cases: pd.DataFrame | None = None,
    feedback: Feedback | None = None,
    queries: pd.DataFrame | None = None,
    *,
    held_back: Feedback | pd.DataFrame | None = None,
    knowledge: Knowledge | dict[str, Any] | PathLike | None = None,
    seeds: Measure | PathLike | Sequence[Measure | PathLike] | None = None,
    folds: int = USUAL_FOLDS,
    n_examples: int = 3,
    title: str = "Similarity measure",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> None:
    """Write a page that shows a measure, what it rests on, and how well it does.

    The page needs no other file and no network. It has a section for whatever is given.

    Parameters
    ----------
    measure : Measure, or a fitted MeasureLearner, CaseClassifier or CaseRegressor
        A learner brings its settings, knowledge and seeds, and a classifier or regressor its cases.
    path : path
        The HTML file to write.
    cases, feedback, queries : optional
        As they were given to `fit`. The measure is taken to have learned from this feedback, so
        held-back errors come from measures that are learned again without some of its queries.
    held_back : Feedback or DataFrame, optional
        Other feedback, on which the measure itself is judged instead. Queries that are also in
        `feedback` are left out. For a classifier or regressor, a table of solved cases; those
        that the model holds are left out.
    knowledge : Knowledge, dict or path, optional
        Its bounds are drawn, and the measure is checked against it. Without a seed, what it
        states is the baseline.
    seeds : Measure, path or a list of them, optional
        What the learning started from. The first is the baseline.
    folds : int
        Into how many parts the queries are divided; 0 learns nothing again.
    n_examples : int
        How many queries are shown with their best cases.
    title : str
        The page's heading.
    random_state, n_jobs, verbose
        For learning again, as for `MeasureLearner`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"price": [400, 600, 800], "drive": ["ROM", "RW", "RW"]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(Measure.default(cases), path := pathlib.Path(folder, "report.html"), cases)
    ...     "Before and after" in path.read_text(encoding="utf-8")
    True
    """
    if not isinstance(folds, Integral) or folds < 0 or folds == 1:
        raise ValueError(f"folds must be 0, or a whole number of at least 2, not {folds!r}")
    check_count("n_examples", n_examples, 0)
    predicts = hasattr(measure, "predictor_")
    if cases is None and not (feedback is None and (queries is None or predicts)):
        raise ValueError("feedback and queries need the cases that they are about")
    if held_back is not None and feedback is None and not predicts:
        raise ValueError(
            "give the feedback that the measure learned from too, so that the held-back queries "
            "can be checked against it"
        )
    if not isinstance(measure, Measure):
        if not hasattr(measure, "fit"):
            raise ValueError(
                f"expected a Measure or a fitted learner, not {type(measure).__name__}"
            )
        check_is_fitted(measure, "measure_")
        knowledge = measure.knowledge if knowledge is None else knowledge
        seeds = measure.seeds if seeds is None else seeds
    shown = measure if isinstance(measure, Measure) else measure.measure_
    relearning = Relearning(
        shown,
        original=measure if isinstance(measure, MeasureLearner) else None,
        knowledge=about_attributes(read_knowledge(knowledge), shown, getattr(cases, "columns", ())),
        seeds=seeds,
        folds=folds,
        rng=generator(random_state),
        n_jobs=n_jobs,
        verbose=verbose,
    )
    with replacing(path) as scratch:  # so that a wrong path is refused before any learning
        page = Contents(relearning)
        if predicts and feedback is None:
            page.add_model(measure, cases, queries, held_back)
        elif cases is not None:
            page.add_cases(cases, queries)
        if feedback is not None:
            page.add_feedback(feedback, held_back)
        if cases is not None or predicts:
            page.add_examples(n_examples)
        scratch.write_text(page.html(title), encoding="utf-8", errors="replace")
