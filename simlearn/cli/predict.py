"""`simlearn predict`: a class or a number for each query, from a model's cases."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT
from simlearn.cli.outputs import check_table_output, print_table, printed_notices

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("queries_path", metavar="[QUERIES]", type=INPUT, required=False)
@click.option("--queries", type=INPUT, help="The same as QUERIES.")
@options.single_query
@click.option("--probabilities", is_flag=True, help="Add the probability of every class.")
@click.option("--explain", is_flag=True, help="List the cases behind each prediction instead.")
@options.table_output
@options.jobs
@options.reading
def predict(
    model_path: Path,
    queries_path: Path | None,
    queries: Path | None,
    values: dict[str, str],
    out: Path | None,
    reading: "Reading",
    **others: Any,
) -> None:
    """Predict with a model that `learn --target` saved.

    \b
    simlearn predict model.json new.csv --out predictions.csv
    simlearn predict model.json --query area=70 --query district=north --explain
    """
    if sum(map(bool, (queries_path, queries, values))) != 1:
        raise click.UsageError("give either one file of queries or --query")
    check_table_output(out, model_path, queries_path, queries)

    from simlearn.workflows import prediction

    source = queries_path or queries or values
    print_table(prediction.predict(model_path, source, reading, printed_notices(), **others), out)
