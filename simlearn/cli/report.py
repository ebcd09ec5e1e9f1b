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

    from dataclasses import replace

    from simlearn.cli import inputs
    from simlearn.feedback.files import FeedbackFile
    from simlearn.measure.measure import Measure
    from simlearn.report.page import write_report
    from simlearn.studies.domain import load_domain

    measure = source = Measure.load(measure_path)
    kinds, model = measure.kinds, None if feedback else _model_in(measure_path)
    if model is not None:
        source, target = model, model.about_.target or "solution"
        kinds |= {target: "symbol" if hasattr(model, "classes_") else "number"}
    cases, lists, asking, held = None, None, None, None
    if domain:
        ready = load_domain(domain)
        cases, asking, knowledge = ready.cases, ready.queries, knowledge or ready.knowledge
        if ready.target is None:
            lists = ready.draw_feedback(rankings, random_state=options["random_state"])
        else:
            cases = cases.join(ready.target)
    elif cases_path and feedback:
        task = inputs.load_judged(cases_path, feedback, queries, reading, measure.kinds)
        cases, lists, asking = task
    elif cases_path:
        cases = inputs.load_cases(cases_path, reading, kinds)
        asking = inputs.load_queries(queries, reading, measure.kinds, cases) if queries else None
    if held_path and model is not None:
        held = inputs.load_cases(held_path, reading, kinds)
    elif held_path and lists is None:
        raise click.UsageError("--held-back is checked against --feedback, so give that too")
    elif held_path:
        form = feedback[1:] if feedback else ()
        file = FeedbackFile.read(held_path, replace(reading, header=None), *form)
        held = file.resolve(cases, asking)
    options |= {"title": title or f"Similarity measure: {measure_path.stem}", "verbose": not quiet}
    write_report(source, out, cases, lists, asking, held_back=held, knowledge=knowledge, **options)
    tell(f"Wrote the report to {out}")


def _model_in(path: Path) -> Any:
    """The classifier or regressor, if the measure's file holds one."""
    from simlearn.estimators import load_estimator
    from simlearn.measure.document import read_document

    if path.suffix.lower() == ".prj" or "predictor" not in read_document(path):
        return None
    return load_estimator(path)
