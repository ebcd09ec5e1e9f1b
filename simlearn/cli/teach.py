"""`simlearn teach`: rank a few cases at a time, while the measure learns."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT
from simlearn.cli.outputs import printed_notices

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option(
    "--feedback",
    "answers",
    type=OUTPUT,
    required=True,
    help="The CSV file that keeps your answers. If it exists, teaching goes on from it.",
)
@click.option("--out", "-o", type=OUTPUT, help="Where to save the measure after each answer.")
@options.queries
@options.knowledge
@click.option("--earlier", type=INPUT, help="Other feedback to learn from too; it is only read.")
@options.seeds
@options.domain
@click.option(
    "--length",
    type=click.IntRange(2, 20),
    default=5,
    show_default=True,
    help="The cases in one question.",
)
@options.structure
@options.random_state
@options.jobs
@options.reading
def teach(
    cases_path: Path | None,
    answers: Path,
    out: Path | None,
    queries: Path | None,
    knowledge: Path | None,
    earlier: Path | None,
    seeds: tuple[Path, ...],
    domain: str | None,
    length: int,
    reading: "Reading",
    **settings: Any,
) -> None:
    """Teach a measure by ranking the cases that it is least sure of.

    Each answer is saved at once. Run the same command again to go on.

    \b
    simlearn teach pcs.csv --queries customers.csv --feedback answers.csv --out measure.json
    simlearn teach --domain pc --feedback answers.csv
    """
    if (cases_path is None) == (domain is None) or (domain and queries):
        raise click.UsageError("give either CASES, with any --queries, or --domain")

    from simlearn.cli.dialogue import converse
    from simlearn.workflows.learner_setup import LearnerSetup
    from simlearn.workflows.teaching import start_teaching

    teaching = start_teaching(
        cases_path or str(domain),
        answers,
        LearnerSetup(knowledge, seeds, settings),
        reading,
        printed_notices(),
        queries_path=queries,
        earlier=earlier,
        out=out,
        length=length,
    )
    converse(teaching)
