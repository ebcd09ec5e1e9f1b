"""`simlearn retrieve`: the most similar cases for each query."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli.options import (
    INPUT,
    jobs_option,
    reading_options,
    single_query_option,
    table_output_option,
)
from simlearn.cli.outputs import check_table_output, print_table

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="CASES", type=INPUT)
@click.option("--queries", type=INPUT, help="A table of queries. They may lack attributes.")
@single_query_option
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Cases a query.")
@click.option("--where", metavar="CONDITION", help="A hard limit on cases, like 'price < 900'.")
@click.option("--exclude", metavar="LABEL", multiple=True, help="A case to leave out.")
@click.option("--exclude-self", is_flag=True, help="Leave out the case with the query's label.")
@click.option("--min-similarity", type=click.FloatRange(0, 1), help="Leave out what scores less.")
@click.option("--details", is_flag=True, help="Add each case's own columns.")
@click.option("--explain", is_flag=True, help="Add what each attribute gives to the similarity.")
@table_output_option
@jobs_option
@reading_options
def retrieve(
    measure_path: Path,
    cases_path: Path,
    queries: Path | None,
    values: dict[str, str],
    exclude: tuple[str, ...],
    exclude_self: bool,
    details: bool,
    explain: bool,
    out: Path | None,
    reading: Any,
    **search: Any,
) -> None:
    """Find the most similar cases for each query.

    Without --queries or --query, each case is a query for the others.

    \b
    simlearn retrieve measure.json pcs.csv --queries customers.csv -k 5
    simlearn retrieve measure.json pcs.csv --query price=900 --query drive=RW --details
    """
    from simlearn.cli import inputs
    from simlearn.measure.measure import Measure

    if queries and values:
        raise click.UsageError("give either --queries or --query")
    check_table_output(out, measure_path, cases_path, queries)
    measure = Measure.load(measure_path)
    cases = asked = inputs.load_cases(cases_path, reading, measure.kinds)
    if source := queries or values:
        asked = inputs.load_queries(source, reading, measure.kinds, cases)
    excluded = _excluded(cases, exclude, asked if exclude_self or not source else None)
    found = measure.retrieve(asked, cases, exclude=excluded, **search)
    if explain:
        parts = measure.contributions(asked.loc[found["query"]], cases.loc[found["case"]])
        shown = [name for name in parts if name in asked or parts[name].any()]
        found = found.join(parts[shown].add_prefix("from "))
    if details:
        found = found.join(cases.loc[found["case"]].set_axis(found.index), rsuffix=" (case)")
    print_table(found, out)


def _excluded(cases: "pd.DataFrame", labels: tuple[str, ...], asked: "pd.DataFrame | None") -> Any:
    """The cases to leave out: for all queries, or by query when each leaves out itself."""
    import pandas as pd

    from simlearn.tables.reading.labels import label_positions, label_texts

    known = cases.index.to_series()
    rows = label_positions(pd.Series(labels, dtype="str"), known)
    if (rows < 0).any():
        raise ValueError(f"--exclude: no case has the label {labels[rows.argmin()]!r}")
    always = list(cases.index[rows])
    if asked is None:
        return always
    own = label_positions(label_texts(asked.index.to_series()), known)
    return {
        query: [*always, cases.index[row]] if row >= 0 else always
        for query, row in zip(asked.index, own, strict=True)
    }
