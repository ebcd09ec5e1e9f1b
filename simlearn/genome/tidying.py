"""Among measures that order cases alike, choosing the one that reads best."""

from dataclasses import replace

import numpy as np

from simlearn.genome.pool import Expression
from simlearn.structure.structure import LARGEST_FACTOR, Structure, as_factors

_UNNOTICED = 0.2  # a log factor that changes no reader's mind, and hardly any order
_DOUBTFUL = 1.5  # standard deviations among the walkers


def raise_merits(expression: Expression, genes: np.ndarray) -> np.ndarray:
    """Let the best value of each merit score 1, where that only adds a constant to a sum."""
    genome, blueprint = expression.genome, expression.blueprint
    summed = {a for group in blueprint.groups if group.combine == "sum" for a in group.attributes}
    genes, projection = genes.copy(), genome.chain.projection
    for part in genome.layout.parts:
        if part.grid is None or blueprint.combine != "sum" or part.weight not in summed:
            continue
        rows = np.append(part.grid, [part.weight, part.missing])
        if (projection.lower[rows] == 0).all() and (projection.upper[rows] == 1).all():
            lift = 1 - genes[part.grid].max(axis=1, keepdims=True)
            genes[part.grid] += lift
            fallbacks = slice(part.core.stop, part.genes.stop)
            genes[fallbacks] = np.minimum(genes[fallbacks] + lift.mean(axis=0), 1)
    return genes


def readable_factors(
    expression: Expression, logs: np.ndarray, attributes: np.ndarray, weights: np.ndarray
) -> Structure:
    """The mean factors, from the walkers' log shifts `(contexts, levels, attributes, walkers)`.

    Each walker's factor counts by its weight, in `(attributes, walkers)`, as the scores do.
    Only their ratios matter, so each level leaves the middle of its weights unshifted. An attribute
    whose shifts are all slight and doubtful gets none.
    """
    tables, votes = [], weights[attributes] + 1e-12
    for context, samples in zip(expression.contexts, logs, strict=True):
        samples, free = samples[: len(context.levels)], context.free[attributes]
        mean = np.log(np.average(np.exp(samples), 2, np.broadcast_to(votes, samples.shape)))
        spread = samples.std(axis=2)
        if free.all():
            mean -= _middle(mean, votes.mean(axis=1))[:, None]
        noticed = (np.abs(mean) > np.minimum(_UNNOTICED, _DOUBTFUL * spread)).any(axis=0)
        table = context.centre.copy()
        shifted = attributes[noticed & free]
        factors = table[:, shifted] * np.exp(mean[:, noticed & free])
        table[:, shifted] = np.vectorize(_rounded, otypes=[float])(factors.clip(max=LARGEST_FACTOR))
        tables.append(as_factors(table))
    return replace(expression.structure, factors=tuple(tables))


def _middle(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The median of each row. Heavier attributes count more, but one alone never decides."""
    votes = np.sqrt(weights)
    return np.array([np.quantile(row, 0.5, weights=votes, method="inverted_cdf") for row in values])


def _rounded(factor: float) -> float:
    return float(f"{factor:.3g}")
