"""Whether an attribute on its own is related to the target, by a chi-square test."""

import numpy as np
import pandas as pd
from scipy.special import expit

from simlearn.cases.kinds import Curve
from simlearn.cases.schema import Encoded, Schema

_BINS = 6
_UNRELATED, _DOUBTFUL_SCORE = 0.25, 1.5


def first_weights(schema: Schema, columns: Encoded, target: np.ndarray) -> pd.Series:
    """Weights for the priors' centre: 1, or less for an attribute that shows no sign of mattering.

    One that matters only together with others shows none, so it is held back and not dropped.
    """
    scores = np.full(len(schema), np.inf)
    for a, (attribute, column) in enumerate(zip(schema.attributes, columns, strict=True)):
        if column.store is None:
            values = binned(column.values) if isinstance(attribute, Curve) else column.values
            scores[a] = dependence(values, target)
    related = expit(2 * (scores - _DOUBTFUL_SCORE))
    return pd.Series(_UNRELATED + (1 - _UNRELATED) * related, schema.names)


def binned(values: np.ndarray) -> np.ndarray:
    """Quantile bins. Gaps have their own, and so does a value that fills a bin."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.arange(1, _BINS) * len(known) // _BINS] if len(known) else known
    bins = np.searchsorted(edges, values, "right")
    bins += np.searchsorted(edges[1:][np.diff(edges) == 0], values) * _BINS
    return np.where(np.isnan(values), -1, bins)


def dependence(values: np.ndarray, target: np.ndarray) -> float:
    """The chi-square statistic as a normal score (Wilson and Hilferty), where p would underflow."""
    one, other = (pd.factorize(codes, use_na_sentinel=False)[0] for codes in (values, target))
    rows, columns = np.bincount(one), np.bincount(other)
    if not (freedom := (len(rows) - 1) * (len(columns) - 1)):
        return -np.inf
    cells, counts = np.unique(one * len(columns) + other, return_counts=True)
    expected = rows[cells // len(columns)] * columns[cells % len(columns)] / len(one)
    statistic, variance = (counts**2 / expected).sum() - len(one), 2 / (9 * freedom)
    return float((np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance))
