"""`simlearn evaluate`: how well a saved measure agrees with feedback."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT
from simlearn.cli.outputs import check_table_output, print_table, printed_notices

if TYPE_CHECKING:
    from simlearn.loading.tables import FeedbackSource
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="CASES", type=INPUT)
@options.feedback
@options.queries
@options.knowledge
@options.seeds
@click.option("--by-list", is_flag=True, help="Give each list's errors, the worst first.")
@click.option("--by-judge", is_flag=True, help="Say how far each judge agrees, the least first.")
@options.table_output
@options.reading
def evaluate(
    measure_path: Path,
    cases_path: Path,
    feedback: "FeedbackSource | None",
    queries: Path | None,
    knowledge: Path | None,
    seeds: tuple[Path, ...],
    by_list: bool,
    by_judge: bool,
    out: Path | None,
    reading: "Reading",
) -> None:
    """Compare a measure and the default one with feedback, or a model with solved cases.

    Errors are best at 0; for matches, precision, recall and F1 are best at 1. Use data that the
    measure has not learned from. Give the knowledge or the seed that it was learned with, to see
    what learning added to them.

    \b
    simlearn evaluate measure.json pcs.csv --feedback new.csv --queries customers.csv
    simlearn evaluate model.json new_patients.csv
    """
    if feedback is None and (queries or by_list or by_judge):
        raise click.UsageError("give the feedback to compare with: --feedback FILE")
    if by_list and by_judge:
        raise click.UsageError("give --by-list or --by-judge, not both")
    feedback_path = feedback.path if feedback else None
    check_table_output(out, measure_path, cases_path, feedback_path, queries, knowledge, *seeds)

    from simlearn.workflows.evaluation import evaluate_on_feedback, evaluate_on_solved_cases

    notices = printed_notices()
    if feedback is None:
        errors = evaluate_on_solved_cases(
            measure_path, cases_path, reading, notices, knowledge=knowledge, seeds=seeds
        )
    else:
        errors = evaluate_on_feedback(
            measure_path,
            cases_path,
            feedback,
            queries,
            reading,
            notices,
            by_list=by_list,
            by_judge=by_judge,
            knowledge=knowledge,
            seeds=seeds,
        )
    print_table(errors.round(6), out)
