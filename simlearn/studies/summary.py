"""From the rows of many runs to means with confidence intervals."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from simlearn.base.wording import listing

CONDITIONS = ["domain", "metric", "settings", "structure", "filters", "size"]
_MEASURED = ["train_error", "test_error", "default_train_error", "default_test_error"]


def finished(runs: pd.DataFrame | Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows of the runs that gave a result, from a `Study`, a DataFrame or dicts."""
    rows = pd.DataFrame(getattr(runs, "runs", runs))
    if absent := [name for name in ("filters", "size", "repeat", *_MEASURED) if name not in rows]:
        raise ValueError(f"expected a row for each run, and these lack {listing(absent)}")
    if not rows["test_error"].notna().any():
        raise ValueError("no run has finished")
    rows = rows if rows.index.is_unique else rows.reset_index(drop=True)
    if "structure" in rows and "settings" in rows:  # it is a condition of its own, like the filters
        others = rows["settings"].str.replace(r"(^|, )structure=\w+", "", regex=True)
        rows = rows.assign(settings=others.str.removeprefix(", "))
    return rows[rows["test_error"].notna()]


def summarise(
    runs: pd.DataFrame | Iterable[Mapping[str, Any]],
    by: Sequence[str] | None = None,
    *,
    against: str = "default",
    confidence: float = 0.95,
) -> pd.DataFrame:
    """One row for each condition: its mean errors over the repeats, with Student's t intervals.

    Parameters
    ----------
    runs : DataFrame or dicts
        The rows of `run_once`. Those without a test error are left out.
    by : list of columns, optional
        What tells conditions apart; by default domain, metric, settings, structure, filters, size.
    against : str
        The filters or the structure to compare with, repeat by repeat.

    Returns
    -------
    DataFrame
        `by`, `repeats`, and three figures, each with a `…_low` and a `…_high`: `train_error`,
        `test_error`, and `ratio`, the mean test error over that of `against` on the same splits.
        One repeat gives no interval. Where runs name a `structure`, `parts` is the mean number of
        ratios, merits, contexts and groups in their measures.

    Examples
    --------
    >>> runs = pd.DataFrame({"repeat": [0, 1, 2], "test_error": [0.10, 0.12, 0.11]})
    >>> runs = runs.assign(filters="m", size=10, train_error=0.02)
    >>> runs = runs.assign(default_train_error=0.2, default_test_error=0.2)
    >>> summarise(runs)[["filters", "test_error", "ratio", "ratio_low", "ratio_high"]].round(2)
      filters  test_error  ratio  ratio_low  ratio_high
    0       m        0.11   0.55       0.43        0.67
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, not {confidence!r}")
    rows = finished(runs)
    by = [name for name in CONDITIONS if name in rows] if by is None else list(by)
    if absent := [name for name in by if name not in rows]:
        raise ValueError(f"the runs have no column {listing(absent)}")
    if rows.duplicated([*by, "repeat"]).any():
        raise ValueError(f"some runs have the same {', '.join(by)} and repeat; give more in `by`")
    rows = rows.assign(baseline=_baseline(rows, by, against))
    summary = []
    for condition, group in rows.groupby(by, sort=False, dropna=False):
        row = {**dict(zip(by, condition, strict=True)), "repeats": len(group)}
        for name in ("train_error", "test_error"):
            row |= _interval(name, group[name].mean(), group[name], confidence)
        paired = group.dropna(subset="baseline")
        scale = paired["baseline"].mean() or np.nan
        ratio = paired["test_error"].mean() / scale
        # The delta method: to first order, a ratio of means varies as the mean of these residuals.
        residuals = (paired["test_error"] - ratio * paired["baseline"]) / scale
        row |= _interval("ratio", ratio, residuals, confidence)
        summary.append(row | ({"parts": group["parts"].mean()} if "parts" in group else {}))
    return pd.DataFrame(summary)


def _baseline(rows: pd.DataFrame, by: list[str], against: str) -> np.ndarray:
    if against == "default":
        return rows["default_test_error"].to_numpy()
    axis = "structure" if against in set(rows.get("structure", ())) else "filters"
    if against not in (present := list(rows[axis].unique())):
        raise ValueError(f"no run has the filters {against!r}; they have {listing(present)}")
    keys = [*(name for name in by if name != axis), "repeat"]
    partners = rows.loc[rows[axis] == against, [*keys, "test_error"]]
    return rows[keys].merge(partners, how="left", on=keys)["test_error"].to_numpy()


def _interval(name: str, mean: float, values: pd.Series, confidence: float) -> dict[str, float]:
    margin = stats.t.ppf((1 + confidence) / 2, len(values) - 1) * values.sem()
    return {name: mean, f"{name}_low": np.maximum(mean - margin, 0), f"{name}_high": mean + margin}
