"""`simlearn match`: which records are the same thing."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, Assignment
from simlearn.cli.outputs import check_table_output, print_table, printed_notices

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="CASES", type=INPUT)
@click.option("--queries", type=INPUT, help="The other table. Without it, CASES meet each other.")
@click.option("--pairs", type=INPUT, help="Score just these pairs: the columns query and case.")
@click.option(
    "--column",
    "columns",
    type=Assignment("ROLE=NAME"),
    multiple=True,
    help="The pairs' name for a column, like query=left_id.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="PROBABILITY",
    help="The least for a match, in place of the measure's own.",
)
@click.option("--details", is_flag=True, help="Add both records' own columns.")
@options.table_output
@options.jobs
@options.reading
def match(
    measure_path: Path,
    cases_path: Path,
    queries: Path | None,
    pairs: Path | None,
    columns: tuple[tuple[str, str], ...],
    out: Path | None,
    reading: "Reading",
    **others: Any,
) -> None:
    """Find all the matches between two tables or within one, or score given pairs.

    The measure must have learned from pairs that are marked as matches or not.

    \b
    simlearn match measure.json theirs.csv --queries ours.csv --out matches.csv
    simlearn match measure.json customers.csv --details
    simlearn match measure.json theirs.csv --queries ours.csv --pairs candidates.csv
    """
    if columns and not pairs:
        raise click.UsageError("--column names a column of the --pairs, so give those too")
    check_table_output(out, measure_path, cases_path, queries, pairs)

    from simlearn.workflows import matching

    source = matching.PairSource(pairs, {r.lower(): name for r, name in columns}) if pairs else None
    notices = printed_notices()
    found = matching.match(measure_path, cases_path, queries, source, reading, notices, **others)
    print_table(found, out)
