"""From files or a domain to a sitting of a teacher."""

from pathlib import Path

from simlearn.learning.learner import MeasureLearner
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, load_judged, load_tables
from simlearn.tables.reading import Reading
from simlearn.teaching.lesson import Teaching
from simlearn.workflows.destinations import check_measure_outputs, check_output
from simlearn.workflows.learner_setup import LearnerSetup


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
    if domain is not None:
        cases = domain.cases
        queries = domain.queries
    elif judged is not None:  # its labels tell which column holds them
        cases, _, queries = load_judged(
            Path(source), FeedbackSource(judged), queries_path, reading, setup.known, notices
        )
    else:
        cases, queries = load_tables(Path(source), queries_path, reading, setup.known, notices)
    setup.add_kinds(reading, cases)
    learner = MeasureLearner(**setup.parameters)
    given = None
    if earlier is not None:
        given = FeedbackSource(earlier).read(reading).resolve(cases, queries)
    return Teaching(learner, cases, queries, answers, length, earlier=given, out=out)
