"""`simlearn report`: a measure as one HTML page for a domain expert."""

from pathlib import Path
from typing import Any

import click

from simlearn.cli.options import (
    INPUT,
    OUTPUT,
    domain_option,
    feedback_options,
    jobs_option,
    knowledge_option,
    queries_option,
    quiet_option,
    random_state_option,
    rankings_option,
    reading_options,
)
from simlearn.cli.outputs import check_output, tell


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option("--out", "-o", type=OUTPUT, required=True, help="The HTML file to write.")
@feedback_options
@queries_option
@click.option(
    "--held-back",
    "held_path",
    type=INPUT,
    help="Feedback, or solved cases for a model, that it has not learned from, to judge it on.",
)
@knowledge_option
@domain_option
@rankings_option
@click.option(
    "--folds",
    type=click.IntRange(0),
    default=5,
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
@random_state_option
@jobs_option
@quiet_option
@reading_options
def report(
    measure_path: Path,
    cases_path: Path | None,
    out: Path,
    feedback: Any,
    queries: Path | None,
    held_path: Path | None,
    knowledge: Any,
    domain: str | None,
    rankings: int | None,
    title: str | None,
    quiet: bool,
    reading: Any,
    **options: Any,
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
    sources = [measure_path, cases_path, feedback and feedback.path, queries, held_path, knowledge]
    check_output(out, *sources)
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report is a web page; name it {out.with_suffix('.html')}, not {out}")

    from simlearn.cli import inputs
    from simlearn.measure.measure import Measure
    from simlearn.report.page import write_report

    measure = Measure.load(measure_path)
    model = None if feedback else inputs.load_model(measure_path)
    cases, lists, asking, held = None, None, None, None
    if domain:
        cases, lists, asking, known = _from_domain(domain, rankings, options["random_state"])
        knowledge = knowledge or known
    elif cases_path and feedback:
        judged = inputs.load_judged(cases_path, feedback, queries, reading, measure.kinds)
        cases, lists, asking = judged
    elif cases_path:
        if model is None:
            cases = inputs.load_cases(cases_path, reading, measure.kinds)
        else:
            cases = inputs.load_solved_cases(cases_path, reading, model)
        asking = inputs.load_queries(queries, reading, measure.kinds, cases) if queries else None
    if held_path and model is not None:
        held = inputs.load_solved_cases(held_path, reading, model)
    elif held_path and lists is None:
        raise click.UsageError("--held-back is checked against --feedback, so give that too")
    elif held_path:
        source = (feedback or inputs.FeedbackSource(held_path))._replace(path=held_path)
        held = source.read(reading).resolve(cases, asking)
    options |= {"held_back": held, "knowledge": knowledge, "verbose": not quiet}
    title = title or f"Similarity measure: {measure_path.stem}"
    write_report(model or measure, out, cases, lists, asking, title=title, **options)
    tell(f"Wrote the report to {out}")


def _from_domain(name: str, rankings: int | None, random_state: int) -> tuple[Any, Any, Any, Any]:
    """The cases, feedback, queries and knowledge, as `simlearn learn --domain` has them."""
    from simlearn.studies.domain import load_domain

    domain = load_domain(name)
    if domain.target is not None:
        return domain.cases.join(domain.target), None, None, domain.knowledge
    feedback = domain.draw_feedback(rankings, random_state=random_state)
    return domain.cases, feedback, domain.queries, domain.knowledge
