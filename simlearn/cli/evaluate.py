"""`simlearn evaluate`: how well a saved measure agrees with feedback."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli.options import (
    INPUT,
    feedback_options,
    queries_option,
    reading_options,
    table_output_option,
)
from simlearn.cli.outputs import check_table_output, print_table, tell

if TYPE_CHECKING:
    import pandas as pd

    from simlearn.cli.inputs import Judged
    from simlearn.measure.measure import Measure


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
    """Compare a measure and the default one with feedback, or a model with solved cases.

    Every figure is an error, so 0 is best. Use data that the measure has not learned from.

    \b
    simlearn evaluate measure.json pcs.csv --feedback new.csv --queries customers.csv
    simlearn evaluate model.json new_patients.csv
    """
    from simlearn.cli import inputs
    from simlearn.measure.measure import Measure

    check_table_output(out, measure_path, cases_path, feedback and feedback.path, queries)
    measure = Measure.load(measure_path)
    if feedback is not None:
        judged = inputs.load_judged(cases_path, feedback, queries, reading, measure.kinds)
        errors = (_by_list if by_list else _on_feedback)(measure, judged)
    elif queries or by_list or (model := inputs.load_model(measure_path)) is None:
        raise click.UsageError("give the feedback to compare with: --feedback FILE")
    else:
        errors = _on_solved_cases(model, inputs.load_solved_cases(cases_path, reading, model))
    print_table(errors.round(6), out)


def _on_feedback(measure: "Measure", judged: "Judged") -> "pd.DataFrame":
    import pandas as pd

    both = {"default": measure.untrained(), "measure": measure}
    errors = {name: one.evaluate(*judged) for name, one in both.items()}
    return pd.DataFrame(errors).rename_axis("error")


def _by_list(measure: "Measure", judged: "Judged") -> "pd.DataFrame":
    from simlearn.fitness.evaluation import errors_by_list

    errors = errors_by_list(measure.schema, measure.genes, *judged)
    return errors.sort_values("index_error", ascending=False, kind="stable")


def _on_solved_cases(model: Any, cases: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    from simlearn.report.predictions import on_unseen_cases

    quality = on_unseen_cases(model, cases)
    if quality.n_left_out:
        tell(f"Left out, as the model holds an equal case: {quality.n_left_out:,}")
    rows = [(one.name, one.default.mean, one.learned.mean) for one in quality.comparisons]
    return pd.DataFrame(rows, columns=["error", "default", "model"])
