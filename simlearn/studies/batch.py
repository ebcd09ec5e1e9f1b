"""Batches: every run of a study, side by side, each stored as it finishes."""

import warnings
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from simlearn.base.storage import PathLike
from simlearn.base.threads import thread_count
from simlearn.cluster.addresses import check_cluster
from simlearn.cluster.jobs import Failure, completed
from simlearn.studies.batch_folder import Damaged, ResultsFolder
from simlearn.studies.batch_plan import PlannedRun, check_plan, plan
from simlearn.studies.runs import BASELINES, Run, run_once


def run_batch(
    study: PathLike | Mapping[str, Any],
    out: PathLike,
    cluster: str | None = None,
    *,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """Run a grid of domains × filters × sizes × settings × repeats, or what is missing of it.

    A run that fails is recorded with its cause, stops no other, and is tried again next time.

    Parameters
    ----------
    study : path of a TOML file, or dict
        With `domains` or `files`, and `sizes`; and optionally `filters`, `repeats` and `settings`,
        in which each list is one more axis of the grid.
    out : path
        The folder of results. Only this process writes to it.
    cluster : "local", "auto" or an address, optional
        Run on Ray, one task a run.
    n_jobs : int, optional
        How many runs at once: one for each core, or each of the cluster's CPUs, by default.
    verbose : int
        Show progress.

    Returns
    -------
    DataFrame
        As from `read_batch`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> study = {"domains": ["pc"], "sizes": [5, 10], "settings": {"generations": 5}}
    >>> with TemporaryDirectory() as out:
    ...     run_batch(study, out, n_jobs=1)[["domain", "filters", "size", "settings"]]
      domain filters  size       settings
    0     pc      me     5  generations=5
    1     pc      me    10  generations=5
    """
    check_cluster(cluster)
    thread_count(n_jobs)
    folder = ResultsFolder(out)
    folder.check()
    runs = plan(study)
    done = {run.id for run in runs if _is_done(folder, run)}
    accepted = {run.labels["settings"] for run in runs if run.id in done}
    check_plan([run for run in runs if run.labels["settings"] not in accepted])
    # The longest start first, so that no worker is left with one of them at the end.
    missing = [run for run in runs if run.id not in done]
    missing.sort(key=lambda run: (run.filters in BASELINES, -run.size))
    jobs = [(run.domain, (run.filters, run.size, run.settings, run.repeat)) for run in missing]
    folder.begin([run.id for run in runs])
    bar = tqdm(total=len(runs), initial=len(done), desc="Runs", unit="run", disable=not verbose)
    try:
        with bar, closing(completed(run_once, jobs, n_jobs, cluster)) as outcomes:
            for number, outcome in outcomes:
                run = missing[number]
                failed = isinstance(outcome, Failure)
                folder.store(run.id, run.labels, outcome.cause if failed else outcome)
                bar.update()
    finally:
        table = folder.table(run.id for run in runs)
        folder.write_table(table)
    if len(failures := table["failure"].dropna()):
        message = f"{len(failures):,} of {len(runs):,} runs failed, such as: {failures.iloc[0]}"
        warnings.warn(message, stacklevel=2)
    return table


def read_batch(folder: PathLike) -> pd.DataFrame:
    """The finished runs of the study that was last run into `folder`, even while it is running.

    Parameters
    ----------
    folder : path
        The `out` of `run_batch`.

    Returns
    -------
    DataFrame
        One row a run: its id `run`; `domain`, `filters`, `size`, `repeat`, `settings` as text and a
        column for each; the errors of the learned and the default measure; and `failure`, which is
        missing unless the run failed.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as out:
    ...     _ = run_batch({"domains": "pc", "filters": "default", "sizes": 5}, out)
    ...     len(read_batch(out))
    1
    """
    results = ResultsFolder(folder)
    return results.table(results.ids())


def read_run(folder: PathLike, run: str) -> Run:
    """The row, measure and history of the run with this id.

    Parameters
    ----------
    folder : path
        The `out` of `run_batch`.
    run : str
        An id from the column `run` of `read_batch`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as out:
    ...     rows = run_batch({"domains": "pc", "filters": "default", "sizes": 5}, out)
    ...     len(read_run(out, rows["run"][0]).measure.weights)
    11
    """
    return ResultsFolder(folder).run(run)


def _is_done(folder: ResultsFolder, run: PlannedRun) -> bool:
    try:
        return folder.has_succeeded(run.id)
    except Damaged:
        warnings.warn(f"the files of the run {run.id} are damaged, so it runs again", stacklevel=2)
        folder.forget(run.id)
        return False
