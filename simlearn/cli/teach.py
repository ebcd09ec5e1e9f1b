"""`simlearn teach`: rank a few cases at a time, while the measure learns."""

from pathlib import Path
from typing import Any

import click

from simlearn.cli.options import (
    INPUT,
    OUTPUT,
    domain_option,
    jobs_option,
    knowledge_option,
    queries_option,
    random_state_option,
    reading_options,
    seeds_option,
)
from simlearn.cli.outputs import check_measure_outputs, check_output, domain_files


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
@queries_option
@knowledge_option
@click.option("--earlier", type=INPUT, help="Other feedback to learn from too; it is only read.")
@seeds_option
@domain_option
@click.option(
    "--length",
    type=click.IntRange(2, 20),
    default=5,
    show_default=True,
    help="The cases in one question.",
)
@random_state_option
@jobs_option
@reading_options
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
    reading: Any,
    **settings: Any,
) -> None:
    """Teach a measure by ranking the cases that it is least sure of.

    Each answer is saved at once. Run the same command again to go on.

    \b
    simlearn teach pcs.csv --queries customers.csv --feedback answers.csv --out measure.json
    simlearn teach --domain pc --feedback answers.csv
    """
    from simlearn.cli import inputs
    from simlearn.cli.dialogue import converse
    from simlearn.cli.premises import Premises
    from simlearn.feedback.files import read_feedback
    from simlearn.learning.learner import MeasureLearner
    from simlearn.teaching.lesson import Teaching

    if (cases_path is None) == (domain is None) or (domain and queries):
        raise click.UsageError("give either CASES, with any --queries, or --domain")
    sources = [cases_path, queries, knowledge, earlier, *seeds, *domain_files(domain)]
    check_output(answers, *sources)
    if out is not None:
        check_measure_outputs(out, None, [answers, *sources])
    premises = Premises(knowledge, seeds, settings)
    known = answers if answers.exists() and answers.stat().st_size else earlier
    if cases_path is None:
        ready = premises.open_domain(str(domain))
        cases, asking = ready.cases, ready.queries
    elif known is not None:  # its labels tell which column holds them
        source = inputs.FeedbackSource(known)
        cases, _, asking = inputs.load_judged(
            cases_path, source, queries, reading, premises.kinds, learning=True
        )
    else:
        cases = inputs.load_cases(cases_path, reading, premises.kinds, learning=True)
        kinds = inputs.kinds_for_queries(cases, premises.kinds | dict(reading.kinds))
        asking = None if queries is None else inputs.load_queries(queries, reading, kinds, cases)
    premises.add_kinds(reading, cases)
    learner = MeasureLearner(**premises.parameters)
    feedback = None if earlier is None else read_feedback(earlier, cases, asking)
    converse(Teaching(learner, cases, asking, answers, length, feedback), answers, out)
