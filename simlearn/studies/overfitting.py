"""The overfitting study: what each kind of filter is worth, at each amount of training data."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import pandas as pd
from pandas.api.types import is_list_like
from tqdm.auto import tqdm

from simlearn.base.checks import check_count
from simlearn.base.storage import PathLike
from simlearn.measure.measure import Measure
from simlearn.studies.domain import Domain, load_domain
from simlearn.studies.runs import DEFAULT, Filters, Run, Trial, name_of, sampling_of
from simlearn.studies.splits import check_room, most_training
from simlearn.studies.summary import finished, summarise

FILTERS = (DEFAULT, "none", "m", "e", "me")
_USUAL_LISTS = (10, 30, 100)
_USUAL_ROWS = (25, 50, 100)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Finished runs, for the functions of `simlearn.studies.plots`.

    Parameters
    ----------
    runs : DataFrame
        One row for each run, as `run_once` gives it.
    measures, histories : dict
        Each run's measure and its generations, by the label of its row.
    """

    runs: pd.DataFrame
    measures: dict[Hashable, Measure]
    histories: dict[Hashable, pd.DataFrame]

    @classmethod
    def of(cls, runs: Iterable[Run]) -> Self:
        """From the results of `run_once`.

        Parameters
        ----------
        runs : list of Run
        """
        rows, measures, histories = zip(*runs, strict=True)
        return cls(pd.DataFrame(rows), dict(enumerate(measures)), dict(enumerate(histories)))

    @classmethod
    def from_batch(cls, folder: PathLike) -> Self:
        """From the runs that have finished in a folder of `run_batch`.

        Parameters
        ----------
        folder : path
        """
        from simlearn.studies.batch import read_batch, read_run

        rows = finished(read_batch(folder))
        stored = {label: read_run(folder, run) for label, run in rows["run"].items()}
        measures = {label: run.measure for label, run in stored.items()}
        return cls(rows, measures, {label: run.history for label, run in stored.items()})

    def summary(self, against: str = DEFAULT, confidence: float = 0.95) -> pd.DataFrame:
        """A row for each condition, with its mean errors, as from `compare_filters`.

        Parameters
        ----------
        against : str
            The filters or the structure that `ratio` compares with, repeat by repeat.
        confidence : float
            Of the intervals.
        """
        return summarise(self.runs, against=against, confidence=confidence)

    def where(self, **values: Any) -> Self:
        """The runs with these values.

        Parameters
        ----------
        **values
            By column, a value or a list of them, such as `size=10` or `filters=["none", "me"]`.
        """
        runs = self.runs
        for name, wanted in values.items():
            if name not in runs:
                raise ValueError(f"the runs have no column {name!r}")
            if (kept := runs[runs[name].isin(_listed(wanted))]).empty:
                present = ", ".join(map(str, runs[name].unique()))
                raise ValueError(f"no run has {name}={wanted!r}; they have {present}")
            runs = kept
        return type(self)(runs, self.measures, self.histories)

    def __repr__(self) -> str:
        return f"Study({len(self.runs):,} runs of {', '.join(self.runs['domain'].unique())})"


def compare_filters(
    domain: Domain | PathLike,
    sizes: Iterable[int] | int | None = None,
    filters: Sequence[Filters] | str | None = FILTERS,
    repeats: int = 5,
    **settings: Any,
) -> pd.DataFrame:
    """Compare the default measure with those learned under no filter, m-, e- and me-filters.

    Within a repeat, all filters learn from the same data, and all runs are tested on the same
    held-back queries or rows.

    Parameters
    ----------
    domain : Domain, name or folder
    sizes : list of int, optional
        How many lists, or for a target how many rows, to learn from. By default 10, 30 and 100
        lists or 25, 50 and 100 rows, as far as the domain has them.
    filters : list
        Of "default" and "knowledge", which learn nothing, and values for the learner's `filters`.
    repeats : int
        How many random splits.
    structure : "sum", "auto" or a list of both, optional
        One more axis: a weighted sum against a structure that evolves, on the same splits.
    pure_ga : bool, default True unless a structure is to evolve
        Learn with the paper's GA alone, so that nothing but the filters curbs overfitting. False
        learns as users do by default, with seeds, priors, refinement and the search for structure.
    test_size : float, default 0.3
        The share of the queries, rows or groups to hold back.
    list_length, noise, test_lists : default 10, 0 and 300
        For a teacher's rankings; see `Domain.draw_feedback`. Test lists have no noise.
    random_state : int, default 0
    verbose : int
        Show a progress bar.
    **settings
        Further parameters of the learner, such as `generations`.

    Returns
    -------
    DataFrame
        A row for each condition, with the mean `train_error` and `test_error`, the `ratio` of the
        test error to the default measure's, and their 95% intervals, `…_low` to `…_high`.

    Examples
    --------
    >>> table = compare_filters("pc", [10], ["default", "me"], repeats=2, generations=20)
    >>> table.assign(better=table["ratio"] < 1)[["filters", "size", "repeats", "better"]]
       filters  size  repeats  better
    0  default    10        2   False
    1       me    10        2    True
    """
    return study_filters(domain, sizes, filters, repeats, **settings).summary()


def study_filters(
    domain: Domain | PathLike,
    sizes: Iterable[int] | int | None = None,
    filters: Sequence[Filters] | str | None = FILTERS,
    repeats: int = 5,
    *,
    structure: Sequence[str] | str | None = None,
    pure_ga: bool | None = None,
    verbose: int = 0,
    **settings: Any,
) -> Study:
    """Run the study of `compare_filters`, and keep every run for plots and closer looks.

    Parameters
    ----------
    domain, sizes, filters, repeats, structure, pure_ga, verbose, **settings
        As for `compare_filters`.

    Examples
    --------
    >>> study_filters("pc", 10, ["none", "m"], repeats=1, generations=5)
    Study(2 runs of pc)
    """
    domain = load_domain(domain)
    structures = _listed(structure)
    if pure_ga and "auto" in structures:
        raise ValueError("the pure GA evolves no structure: leave out pure_ga, or structure='auto'")
    settings["pure_ga"] = "auto" not in structures if pure_ga is None else pure_ga
    variants = [settings if one is None else settings | {"structure": one} for one in structures]
    check_count("repeats", repeats)
    room = min(most_training(domain, repeat, sampling_of(settings)) for repeat in range(repeats))
    if sizes is None:
        usual = _USUAL_LISTS if domain.target is None else _USUAL_ROWS
        sizes = {int(min(size, room)) for size in usual}
    sizes = _listed(sizes)
    filters = _listed(filters)
    for size in sizes:
        check_count("a training size", size)
    axes = {"sizes": sizes, "filters": list(map(name_of, filters)), "structures": structures}
    for what, names in axes.items():
        if not names or len(set(names)) < len(names):
            raise ValueError(f"the {what} must be distinct, and at least one, not {names}")
    check_room(domain, max(sizes), room)
    for variant in variants:
        smallest = Trial(domain, min(sizes), variant, 0)
        for one in filters:
            smallest.check(one)
    runs = []
    total = len(sizes) * repeats * len(variants) * len(filters)
    with tqdm(total=total, desc=domain.name, unit="run", disable=not verbose) as bar:
        for size, repeat, variant in product(sorted(sizes), range(repeats), variants):
            trial = Trial(domain, size, variant, repeat)
            for one in filters:
                runs.append(trial.run(one))
                bar.update()
    return Study.of(runs)


def _listed(values: Any) -> list[Any]:
    return list(values) if is_list_like(values) else [values]
