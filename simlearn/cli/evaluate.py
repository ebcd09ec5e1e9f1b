"""`simlearn evaluate`: how well a saved measure agrees with feedback."""

from pathlib import Path
from typing import Any

import click

from simlearn.cli.options import (
    INPUT,
    feedback_options,
    queries_option,
    reading_options,
    table_output_option,
)
from simlearn.cli.outputs import check_table_output, print_table


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="CASES", type=INPUT)
@feedback_options
@queries_option
@click.option("--by-list", is_flag=True, help="Give each list's errors, the worst first.")
@table_output_option
@reading_options
def evaluate(
    measure_path: Path,
    cases_path: Path,
    feedback: Any,
    queries: Path | None,
    by_list: bool,
    out: Path | None,
    reading: Any,
) -> None:
    """Compare a measure and the default one with feedback.

    Every figure is an error, so 0 is best. Use feedback that the measure has not learned from.

    \b
    simlearn evaluate measure.json pcs.csv --feedback new.csv --queries customers.csv
    """
    import pandas as pd

    from simlearn.cli import inputs
    from simlearn.fitness.evaluation import list_errors
    from simlearn.measure.measure import Measure

    if feedback is None:
        raise click.UsageError("give the feedback to compare with: --feedback FILE")
    check_table_output(out, measure_path, cases_path, feedback.path, queries)
    measure = Measure.load(measure_path)
    task = inputs.load_judged(cases_path, feedback, queries, reading, measure.kinds)
    if by_list:
        errors = list_errors(measure.schema, measure.genes, *task)
        errors = errors.sort_values("index_error", ascending=False, kind="stable")
    else:
        default = Measure(measure.schema, measure.schema.default_genes())
        errors = pd.DataFrame(
            {"default": default.evaluate(*task), "measure": measure.evaluate(*task)}
        ).rename_axis("error")
    print_table(errors.round(6), out)
