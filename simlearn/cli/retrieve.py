"""`simlearn retrieve`: the most similar cases for each query."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, Assignment
from simlearn.cli.outputs import check_table_output, print_table, printed_notices

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


def _factors(_: object, __: object, given: tuple[tuple[str, str], ...]) -> dict[str, float]:
    factors: dict[str, float] = {}
    for name, text in given:
        if name in factors:
            raise click.BadParameter(f"{name!r} is given twice")
        factors[name] = click.FLOAT(text)
    return factors


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="CASES", type=INPUT)
@click.option("--queries", type=INPUT, help="A table of queries. They may lack attributes.")
@options.single_query
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Cases a query.")
@click.option("--where", metavar="CONDITION", help="A hard limit on cases, like 'price < 900'.")
@click.option("--exclude", metavar="LABEL", multiple=True, help="A case to leave out.")
@click.option("--exclude-self", is_flag=True, help="Leave out the case with the query's label.")
@click.option("--min-similarity", type=click.FloatRange(0, 1), help="Leave out what scores less.")
@click.option(
    "--weight",
    "weights",
    type=Assignment("ATTRIBUTE=FACTOR"),
    multiple=True,
    callback=_factors,
    help="Multiply an attribute's weight; 0 leaves it out.",
)
@click.option("--details", is_flag=True, help="Add each case's own columns.")
@click.option("--explain", is_flag=True, help="Add what each attribute gives to the similarity.")
@options.table_output
@options.jobs
@options.reading
def retrieve(
    measure_path: Path,
    cases_path: Path,
    queries: Path | None,
    values: dict[str, str],
    out: Path | None,
    reading: "Reading",
    **others: Any,
) -> None:
    """Find the most similar cases for each query.

    Without --queries or --query, each case is a query for the others. A query's value can be a
    choice, like 'Crete|Rhodes', or a range, like 7..10 or ..900.

    \b
    simlearn retrieve measure.json pcs.csv --queries customers.csv -k 5
    simlearn retrieve measure.json pcs.csv --query price=900 --query drive=RW --details
    """
    if queries and values:
        raise click.UsageError("give either --queries or --query")
    check_table_output(out, measure_path, cases_path, queries)

    from simlearn.workflows import retrieval

    source = queries or values
    notices = printed_notices()
    found = retrieval.retrieve(measure_path, cases_path, source, reading, notices, **others)
    print_table(found, out)
