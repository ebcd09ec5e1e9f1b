"""`simlearn export`: a measure in the form that another system reads."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT, OUTPUT
from simlearn.cli.outputs import printed_notices

if TYPE_CHECKING:
    from simlearn.tables.reading import Reading


@click.command()
@click.argument("measure_path", metavar="MEASURE", type=INPUT)
@click.argument("cases_path", metavar="[CASES]", type=INPUT, required=False)
@click.option("--out", "-o", type=OUTPUT, required=True, help="A .sql, .prj, .py, .xlsx or .json.")
@click.option("--dialect", metavar="NAME", help="For SQL: duckdb (default), postgresql or sqlite.")
@click.option("--concept", metavar="NAME", help="From myCBR: the concept, if there are several.")
@click.option("--amalgamation", metavar="NAME", help="From myCBR: a function, if not the active.")
@click.option("--ignore", metavar="ATTRIBUTE", multiple=True, help="From myCBR: leave this out.")
@click.option("--squared", is_flag=True, help="From myCBR: the square of a EUCLIDEAN function.")
@click.option("--as-loaded", is_flag=True, help="From myCBR: discard the functions that it does.")
@options.reading
def export(
    measure_path: Path,
    cases_path: Path | None,
    out: Path,
    dialect: str | None,
    reading: "Reading",
    **importing: Any,
) -> None:
    """Write a measure for a database, myCBR, cbrkit or a spreadsheet.

    The ending of --out gives the form. MEASURE is a measure file or a myCBR project. Only a myCBR
    project needs CASES.

    \b
    simlearn export measure.json --out measure.sql        an expression in the rows q and c
    simlearn export measure.json pcs.csv --out pcs.prj    a myCBR project
    simlearn export measure.json --out pc_measure.py      a module for cbrkit
    simlearn export measure.json --out measure.xlsx       weights, curves and tables
    simlearn export theirs.prj --out measure.json         from myCBR
    """
    from simlearn.workflows import exporting

    exporting.export(
        measure_path, cases_path, out, reading, printed_notices(), dialect, **importing
    )
