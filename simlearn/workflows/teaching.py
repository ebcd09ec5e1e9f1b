"""From files or a domain to a sitting of a teacher."""

from pathlib import Path

from simlearn.feedback.files import read_feedback
from simlearn.learning.learner import MeasureLearner
from simlearn.tables.reading import Reading
from simlearn.teaching.lesson import Teaching
from simlearn.workflows import loading
from simlearn.workflows.destinations import check_measure_outputs, check_output
from simlearn.workflows.learner_setup import LearnerSetup
from simlearn.workflows.notices import Notices


def start_teaching(
    source: Path | str,
    answers: Path,
    setup: LearnerSetup,
    reading: Reading,
    notices: Notices,
    *,
    queries_path: Path | None = None,
    earlier: Path | None = None,
    out: Path | None = None,
    length: int = 5,
) -> Teaching:
    """A sitting that goes on from `answers`. `source` is the file of cases, or a domain's name.

    `earlier` is other feedback to learn from, and `out` is where the measure is kept.
    """
    domain = None if isinstance(source, Path) else setup.open_domain(source, notices)
    inputs = [source if isinstance(source, Path) else None, queries_path, earlier, *setup.files]
    check_output(answers, *inputs)
    if out is not None:
        check_measure_outputs(out, None, [answers, *inputs])
    judged = answers if answers.exists() and answers.stat().st_size else earlier
    queries = None
    if domain is not None:
        cases = domain.cases
        queries = domain.queries
    elif judged is not None:  # its labels tell which column holds them
        feedback = loading.FeedbackSource(judged)
        cases, _, queries = loading.load_judged(
            Path(source), feedback, queries_path, reading, setup.known, notices
        )
    else:
        cases = loading.load_cases(Path(source), reading, setup.known, notices)
        if queries_path is not None:
            queries = loading.load_queries(queries_path, reading, setup.known, cases, notices)
    setup.add_kinds(reading, cases)
    learner = MeasureLearner(**setup.parameters)
    given = None if earlier is None else read_feedback(earlier, cases, queries)
    return Teaching(learner, cases, queries, answers, length, earlier=given, out=out)
