"""The mutations, compiled: each changes a gene or a few, in individuals drawn at random."""

from typing import NamedTuple

import numpy as np

from simlearn_filters.compiling import kernel

# How many of each an offspring takes, in a genome of the usual size.
_REDRAWS, _STEPS, _NEIGHBOURHOODS, _WEIGHTS = 0.7, 4.0, 2.5, 2.0
_USUAL_GENES = 300
_REACH = 3  # sampling points on either side of a neighbourhood's centre


class Sites(NamedTuple):
    """Where mutation goes. The odds are running sums, and the rest has an entry for each gene."""

    weight_odds: np.ndarray
    local_odds: np.ndarray
    row: np.ndarray  # shared along one side of a curve, or one row of a table
    lower: np.ndarray
    upper: np.ndarray
    hint: np.ndarray
    leeway: np.ndarray  # infinite without a hint


@kernel
def mutate(genes: np.ndarray, sites: Sites, size: float, rng: np.random.Generator) -> None:
    """`size` is the usual length of a step, which shrinks with time."""
    n, n_weights = genes.shape[1], len(sites.weight_odds)
    chances = n * np.sqrt(len(genes) / _USUAL_GENES)
    # Redraw a gene: near its hint where it has one, and otherwise anywhere allowed.
    for _ in range(1 + int(_REDRAWS * chances)):
        g, i = n_weights + _pick(sites.local_odds, rng.random()), int(n * rng.random())
        if np.isfinite(sites.leeway[g]):
            genes[g, i] = sites.hint[g] + 0.5 * sites.leeway[g] * rng.standard_normal()
        else:
            genes[g, i] = sites.lower[g] + (sites.upper[g] - sites.lower[g]) * rng.random()
    # Take a non-uniform step.
    for _ in range(1 + int(_STEPS * chances)):
        g, i = n_weights + _pick(sites.local_odds, rng.random()), int(n * rng.random())
        genes[g, i] += size * rng.standard_normal()
    # Raise or lower neighbouring sampling points, or cells of one row, together.
    for _ in range(1 + int(_NEIGHBOURHOODS * chances)):
        centre, i = n_weights + _pick(sites.local_odds, rng.random()), int(n * rng.random())
        height = size * rng.standard_normal()
        for g in range(max(centre - _REACH, 0), min(centre + _REACH + 1, len(genes))):
            if sites.row[g] == sites.row[centre]:
                genes[g, i] += height * (1 - abs(g - centre) / (_REACH + 1))
    # Scale a weight. The small constant lets one come back from 0.
    small = 0.1 / n_weights
    for _ in range(1 + int(_WEIGHTS * chances)):
        g, i = _pick(sites.weight_odds, rng.random()), int(n * rng.random())
        genes[g, i] = (genes[g, i] + small) * np.exp(2 * size * rng.standard_normal()) - small


@kernel
def _pick(odds: np.ndarray, draw: float) -> int:
    return int(np.searchsorted(odds[:-1], draw * odds[-1]))
