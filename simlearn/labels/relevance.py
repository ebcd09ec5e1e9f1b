"""Whether an attribute on its own is related to the target, by a chi-square test."""

import numpy as np
import pandas as pd
from scipy.special import expit

from simlearn.cases.kinds import Curve
from simlearn.cases.schema import Encoded, Schema

_BINS = 6
_UNRELATED, _DOUBTFUL_SCORE = 0.25, 1.5


def first_weights(
    schema: Schema, columns: Encoded, target: np.ndarray, seen: np.ndarray
) -> list[pd.Series]:
    """Weights for the priors' centre: 1, or less for an attribute that shows no sign of mattering.

    One that matters only together with others shows none, so it is held back and not dropped.
    There is a Series for each row of `seen`, which marks the cases to go by.
    """
    scores = np.full((len(seen), len(schema)), np.inf)
    for a, (attribute, column) in enumerate(zip(schema.attributes, columns, strict=True)):
        if column.store is None:
            values = binned(column.values) if isinstance(attribute, Curve) else column.values
            scores[:, a] = dependences(values, target, seen)
    related = expit(2 * (scores - _DOUBTFUL_SCORE))
    return [pd.Series(_UNRELATED + (1 - _UNRELATED) * row, schema.names) for row in related]


def binned(values: np.ndarray) -> np.ndarray:
    """Quantile bins. Gaps have their own, and so does a value that fills a bin."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.arange(1, _BINS) * len(known) // _BINS] if len(known) else known
    bins = np.searchsorted(edges, values, "right")
    bins += np.searchsorted(edges[1:][np.diff(edges) == 0], values) * _BINS
    return np.where(np.isnan(values), -1, bins)


def dependence(values: np.ndarray, target: np.ndarray) -> float:
    """The chi-square statistic as a normal score (Wilson and Hilferty), where p would underflow."""
    return float(dependences(values, target, np.ones((1, len(values)), bool))[0])


def dependences(values: np.ndarray, target: np.ndarray, subsets: np.ndarray) -> np.ndarray:
    """The same within each of the `subsets`, which are rows of marks."""

    def counted(codes: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(codes, subset) for subset in subsets])

    row, _ = pd.factorize(values, use_na_sentinel=False)
    column, _ = pd.factorize(target, use_na_sentinel=False)
    width = column.max() + 1
    cell, cells = pd.factorize(row * width + column)  # only those that occur
    rows, columns, counts = counted(row), counted(column), counted(cell)
    n = subsets.sum(axis=1)
    margins = np.maximum(rows[:, cells // width] * columns[:, cells % width], 1)
    statistic = n * ((counts**2 / margins).sum(axis=1) - 1)
    freedom = (np.count_nonzero(rows, axis=1) - 1) * (np.count_nonzero(columns, axis=1) - 1)
    variance = 2 / (9 * np.maximum(freedom, 1))
    score = (np.cbrt(statistic / np.maximum(freedom, 1)) - 1 + variance) / np.sqrt(variance)
    return np.where(freedom > 0, score, -np.inf)
