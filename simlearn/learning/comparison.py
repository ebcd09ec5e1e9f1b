"""Whether a learned measure beats its baseline by more than chance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.learning.baseline import Baseline

_TAIL = 0.025
_FEWEST_FOR_AN_INTERVAL = 6  # five all favour one side by chance in one trial of 16
_MOST_SUBSETS = 4095
_MOST_BLOCKS = 256


class Estimate(NamedTuple):
    """A mean, with its 95% confidence interval; the ends are NaN with too few queries."""

    mean: float
    low: float
    high: float


class Comparison(NamedTuple):
    """One kind of error under both measures, and the baseline's minus the learned one's."""

    error: str
    baseline: Estimate
    learned: Estimate
    gain: Estimate


class MatchQuality(NamedTuple):
    """Each measure's `match_figures`, and the pairs as the learned one has `scored` them."""

    baseline: dict[str, Estimate]
    learned: dict[str, Estimate]
    scored: pd.DataFrame


class Quality(NamedTuple):
    """Errors on `n_queries` that were held back. The first comparison decides the verdict."""

    baseline: Baseline
    comparisons: list[Comparison]
    n_queries: int
    n_left_out: int = 0
    matches: MatchQuality | None = None

    @property
    def verdict(self) -> str:
        """One sentence, which claims only what the interval of the gain supports."""
        gain = self.comparisons[0].gain
        if np.isnan(gain.low):
            return (
                f"It takes {_FEWEST_FOR_AN_INTERVAL} distinct held-back queries to tell a "
                "difference from chance."
            )
        if gain.low > 0:
            return "The gain is more than chance."
        if gain.high < 0:
            return f"{self.baseline.title.capitalize()} is better."
        return "The difference could be chance."


def estimate(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> Estimate:
    """A weighted mean. The rows of one group are not independent, so groups are the sample.

    The interval inverts the sign-flip test, by Hartigan's (1969) means of subsets. For a paired
    difference that is symmetric it is exact at any size, where Student's needs a normal one.
    """
    mean = float(np.average(values, weights=weights))
    blocks = pd.factorize(groups)[0] % _MOST_BLOCKS  # pooled groups are as independent as before
    n_blocks = blocks.max() + 1
    if n_blocks < _FEWEST_FOR_AN_INTERVAL:
        return Estimate(mean, np.nan, np.nan)
    subsets = _subsets(int(n_blocks))
    totals = subsets @ np.bincount(blocks, weights * values)
    means = np.sort(totals / (subsets @ np.bincount(blocks, weights))).round(12)
    outside = int(_TAIL * (len(means) + 1))
    return Estimate(mean, float(means[outside - 1]), float(means[-outside]))


def _subsets(n: int) -> np.ndarray:
    """Rows of 0 and 1: every subset that is not empty or, of too many, a fixed sample."""
    if 2**n - 1 <= _MOST_SUBSETS:
        return np.arange(1, 2**n)[:, None] >> np.arange(n) & 1
    subsets = np.random.default_rng(0).integers(2, size=(_MOST_SUBSETS, n))
    return subsets[subsets.any(axis=1)]


def compare(
    baseline: pd.DataFrame, learned: pd.DataFrame, errors: Iterable[str]
) -> list[Comparison]:
    """From two tables with the same rows, and the columns `group`, `weight` and `errors`."""
    weights = baseline["weight"].to_numpy()
    groups = baseline["group"].to_numpy()
    found = []
    for error in errors:
        before = baseline[error].to_numpy()
        after = learned[error].to_numpy()
        found.append(
            Comparison(
                error,
                baseline=estimate(before, weights, groups),
                learned=estimate(after, weights, groups),
                gain=estimate(before - after, weights, groups),
            )
        )
    return found
