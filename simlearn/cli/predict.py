"""`simlearn predict`: a class or a number for each query, from a model's cases."""

from pathlib import Path
from typing import Any

import click

from simlearn.cli.options import (
    INPUT,
    jobs_option,
    reading_options,
    single_query_option,
    table_output_option,
)
from simlearn.cli.outputs import check_table_output, print_table


@click.command()
@click.argument("model_path", metavar="MODEL", type=INPUT)
@click.argument("queries_path", metavar="[QUERIES]", type=INPUT, required=False)
@click.option("--queries", type=INPUT, help="The same as QUERIES.")
@single_query_option
@click.option("--probabilities", is_flag=True, help="Add the probability of every class.")
@click.option("--explain", is_flag=True, help="List the cases behind each prediction instead.")
@table_output_option
@jobs_option
@reading_options
def predict(
    model_path: Path,
    queries_path: Path | None,
    queries: Path | None,
    values: dict[str, str],
    probabilities: bool,
    explain: bool,
    out: Path | None,
    n_jobs: int | None,
    reading: Any,
) -> None:
    """Predict with a model that `learn --target` saved.

    \b
    simlearn predict model.json new.csv --out predictions.csv
    simlearn predict model.json --query area=70 --query district=north --explain
    """
    import pandas as pd

    from simlearn.cli import inputs
    from simlearn.learning.estimators import load_estimator

    if sum(map(bool, (queries_path, queries, values))) != 1:
        raise click.UsageError("give either one file of queries or --query")
    check_table_output(out, model_path, queries_path, queries)
    model = load_estimator(model_path).set_params(n_jobs=n_jobs)
    if probabilities and (explain or not hasattr(model, "classes_")):
        raise click.UsageError("--probabilities needs a model of classes, and no --explain")
    if (path := queries_path or queries) is None:
        kinds = model.measure_.kinds
        asked = inputs.load_queries(values, reading, kinds, model.cases_).reindex(columns=[*kinds])
    else:
        asked = inputs.load_unsolved_cases(path, reading, model)
    if explain:
        return print_table(model.explain(asked), out)
    table = pd.DataFrame({"query": asked.index, "prediction": model.predict(asked)})
    if hasattr(model, "classes_"):
        chances = pd.DataFrame(model.predict_proba(asked), columns=model.classes_)
        table["probability"] = chances.max(axis="columns")
        table = table.join(chances.add_prefix("probability: ")) if probabilities else table
    return print_table(table, out)
