"""The report: one self-contained HTML file, written for a domain expert."""

from numbers import Integral
from typing import Any

import pandas as pd

from simlearn.base.checks import check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike, replacing
from simlearn.feedback.feedback import Feedback
from simlearn.report.contents import Contents


def write_report(
    measure: Any,
    path: PathLike,
    cases: pd.DataFrame | None = None,
    feedback: Feedback | None = None,
    queries: pd.DataFrame | None = None,
    *,
    held_back: Feedback | pd.DataFrame | None = None,
    knowledge: Any = None,
    folds: int = 5,
    n_examples: int = 3,
    title: str = "Similarity measure",
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> None:
    """Write a page that shows a measure, what it rests on, and how well it does.

    The page needs no other file and no network. It has a section for whatever is given.

    Parameters
    ----------
    measure : Measure, or a fitted MeasureLearner, CaseClassifier or CaseRegressor
        A learner brings its settings and knowledge, and a classifier or regressor its cases.
    cases, feedback, queries : optional
        As they were given to `fit`. The measure is taken to have learned from this feedback, so
        held-back errors come from measures that are learned again without some of its queries.
    held_back : Feedback or DataFrame, optional
        Other feedback, on which the measure itself is judged instead. Queries that are also in
        `feedback` are left out. For a classifier or regressor, a table of solved cases; those
        that the model holds are left out.
    knowledge : Knowledge, dict or path, optional
        Its bounds are drawn, and the measure is checked against it.
    folds : int
        Into how many parts the queries are divided; 0 learns nothing again.
    n_examples : int
        How many queries are shown with their best cases.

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
    with replacing(path) as scratch:
        columns, rng = getattr(cases, "columns", ()), generator(random_state)
        page = Contents(measure, knowledge, columns, folds, rng, n_jobs, verbose)
        if predicts and feedback is None:
            page.add_model(measure, cases, queries, held_back, n_examples)
        elif cases is not None:
            page.add_cases(cases, queries, n_examples)
        if feedback is not None:
            page.add_feedback(feedback, held_back)
        scratch.write_text(page.html(title), encoding="utf-8", errors="replace")
