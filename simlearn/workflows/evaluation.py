"""How well a saved measure agrees with feedback, or a saved model with solved cases."""

from pathlib import Path

import pandas as pd

from simlearn.fitness.evaluation import errors_by_list
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.workflows.known_columns import KnownColumns
from simlearn.workflows.loading import FeedbackSource, load_judged, load_model, load_solved_cases
from simlearn.workflows.notices import Notices


def evaluate_on_feedback(
    measure_path: Path,
    cases_path: Path,
    feedback: FeedbackSource,
    queries_path: Path | None,
    reading: Reading,
    notices: Notices,
    *,
    by_list: bool = False,
) -> pd.DataFrame:
    """The errors of the measure and of the default one, or else each list's, the worst first."""
    measure = Measure.load(measure_path)
    known = KnownColumns.of_measure(measure)
    judged = load_judged(cases_path, feedback, queries_path, reading, known, notices)
    if by_list:
        errors = errors_by_list(measure, *judged)
        return errors.sort_values("index_error", ascending=False, kind="stable")
    both = {"default": measure.untrained(), "measure": measure}
    errors = pd.DataFrame({name: one.evaluate(*judged) for name, one in both.items()})
    return errors.rename_axis("error")


def evaluate_on_solved_cases(
    model_path: Path, cases_path: Path, reading: Reading, notices: Notices
) -> pd.DataFrame:
    """The errors of the model and of the default measure's vote, on cases that it does not hold."""
    from simlearn.report.predictions import on_unseen_cases  # scikit-learn is slow to import

    if (model := load_model(model_path)) is None:
        Measure.load(model_path)  # a damaged file is the first thing to hear of
        raise ValueError("give the feedback to compare with: --feedback FILE")
    quality = on_unseen_cases(model, load_solved_cases(cases_path, reading, model, notices))
    if quality.n_left_out:
        notices.add(f"Left out, as the model holds an equal case: {quality.n_left_out:,}")
    rows = [(one.name, one.default.mean, one.learned.mean) for one in quality.comparisons]
    return pd.DataFrame(rows, columns=["error", "default", "model"])
