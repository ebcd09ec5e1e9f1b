"""Where a command's results and messages go. Nothing heavy is imported before it is needed."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simlearn.workflows.destinations import check_output

if TYPE_CHECKING:
    import pandas as pd

    from simlearn.loading.notices import Notices

# A terminal obeys control characters, and those that change the direction of writing.
_OBEYED = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def tell(message: str) -> None:
    """Say something that is not a result."""
    click.echo(message, err=True)


def printed_notices() -> "Notices":
    """Notices that are told as they arise."""
    from simlearn.loading.notices import Notices

    return Notices(tell)


def check_table_output(out: Path | None, *inputs: Path | None) -> None:
    """`check_output`, for a file that `print_table` will write."""
    from simlearn.tables.writing import writer_for

    check_output(out, *inputs)
    if out is not None:
        writer_for(out)


def print_table(table: "pd.DataFrame", out: Path | None = None) -> None:
    """Write a result to `out`, or else print it: aligned on a terminal, as CSV into a pipe."""
    from simlearn.cases.showing import counted
    from simlearn.tables.writing import write_table

    if out is not None:
        write_table(table, out)
        tell(f"Wrote {counted(len(table), 'row')} to {out}")
    elif sys.stdout.isatty():
        text = ",".join(map(str, table.columns))
        if len(table):
            named = any(table.index.names)
            text = table.to_string(index=named, float_format="{:.4f}".format, na_rep="")
        click.echo(_OBEYED.sub("?", text))
    else:
        write_table(table, sys.stdout)
