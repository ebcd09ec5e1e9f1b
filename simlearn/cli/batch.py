"""`simlearn batch`: every run of a study, on this machine's cores or on a cluster."""

import sys
import warnings
from pathlib import Path

import click

from simlearn.cli import options
from simlearn.cli.options import INPUT
from simlearn.cli.outputs import print_table, tell

SOME_RUNS_FAILED = 1
_MOST_CAUSES_SHOWN = 5


@click.command()
@click.argument("study", type=INPUT)
@click.option(
    "--out",
    "-o",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Where each result and measure is stored as it finishes.",
)
@options.cluster
@click.option(
    "--jobs", "-j", "n_jobs", type=int, metavar="N", help="Runs at once.  [default: every core]"
)
@options.quiet
def batch(study: Path, out: Path, cluster: str | None, n_jobs: int | None, quiet: bool) -> None:
    """Run a grid of learning runs, and summarise them.

    Running again does only what is missing or has changed. The exit status is 1 if a run failed.

    \b
    A STUDY is a TOML file such as:
        domains = ["pc"]
        filters = ["none", "m", "me"]
        sizes = [10, 50]
        repeats = 5
    """
    from simlearn.studies.batch import run_batch
    from simlearn.studies.batch_folder import TABLE
    from simlearn.studies.summary import summarise

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* runs failed")  # they are listed below
        rows = run_batch(study, out, cluster, n_jobs=n_jobs, verbose=int(not quiet))
    failed = rows[rows["failure"].notna()]
    if len(failed) < len(rows):
        print_table(summarise(rows))
    tell(f"{len(rows) - len(failed):,} of {len(rows):,} runs succeeded; see {out / TABLE}")
    for cause, runs in list(failed.groupby("failure", sort=False))[:_MOST_CAUSES_SHOWN]:
        first = "{domain}, filters {filters}, size {size}".format(**runs.iloc[0])
        tell(f"{len(runs):,} failed, such as {first}: {cause}")
    if len(failed):
        sys.exit(SOME_RUNS_FAILED)
