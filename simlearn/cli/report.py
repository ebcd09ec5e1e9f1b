"""`simlearn report`: a measure as one HTML page for a domain expert."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT
from simlearn.cli.outputs import printed_notices

if TYPE_CHECKING:
    from simlearn.loading.tables import FeedbackSource
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option("--out", "-o", type=OUTPUT, required=True, help="The HTML file to write.")
@options.feedback
@options.queries
@click.option(
    "--held-back",
    "held_path",
    type=INPUT,
    help="Feedback, or solved cases for a model, that it has not learned from, to judge it on.",
)
@options.knowledge
@options.seeds
@options.domain
@options.rankings
@click.option(
    "--folds",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="Parts of the queries to hold back in turn; 0 learns nothing again.",
)
@click.option(
    "--examples",
    "n_examples",
    type=click.IntRange(0, 100),
    default=3,
    show_default=True,
    help="Queries to show with their best cases.",
)
@click.option("--title", help="The page's heading.")
@options.random_state
@options.jobs
@options.quiet
@options.reading
def report(
    measure_path: Path,
    cases_path: Path | None,
    out: Path,
    feedback: "FeedbackSource | None",
    queries: Path | None,
    held_path: Path | None,
    knowledge: Path | None,
    seeds: tuple[Path, ...],
    domain: str | None,
    rankings: int | None,
    quiet: bool,
    reading: "Reading",
    **others: Any,
) -> None:
    """Write a page that shows a measure, what it rests on, and how well it does.

    Give the files that it was learned from. Since it has seen all that feedback, the held-back
    errors come from measures that are learned again without some of the queries.

    \b
    simlearn report measure.json pcs.csv --feedback rankings.csv --queries wishes.csv -o page.html
    simlearn report measure.json --domain pc -o page.html
    simlearn report model.json -o page.html
    """
    if domain and (cases_path or feedback or queries):
        raise click.UsageError("a domain brings its own cases, queries and feedback")
    if rankings and not domain:
        raise click.UsageError("--rankings has no effect without --domain")
    if (feedback or queries) and not cases_path:
        raise click.UsageError("give the file of CASES that the feedback and queries are about")

    from simlearn.workflows import reporting

    sources = reporting.ReportSources(
        cases_path, feedback, queries, held_path, knowledge, domain, rankings, seeds
    )
    notices = printed_notices()
    reporting.report(measure_path, out, sources, reading, notices, verbose=not quiet, **others)
