"""The mutations, compiled: each changes a gene or a few, in individuals drawn at random."""

from typing import NamedTuple

import numpy as np

from simlearn.base.compiling import kernel

_REDRAW, _STEP, _NEIGHBOURHOOD, _WEIGHT = range(4)
_RATES = np.array([0.7, 4.0, 2.5, 2.0])  # of each, for one offspring in a genome of the usual size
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


def mutate(genes: np.ndarray, sites: Sites, size: float, rng: np.random.Generator) -> None:
    """`size` is the usual length of a step, which shrinks with time."""
    chances = genes.shape[1] * np.sqrt(len(genes) / _USUAL_GENES)
    ends = np.cumsum(1 + (_RATES * chances).astype(int))
    where, who, uniform = rng.random((3, ends[-1]))
    local, weight = np.split(where, [ends[_NEIGHBOURHOOD]])
    local = len(sites.weight_odds) + _pick(sites.local_odds, local)
    rows = np.append(local, _pick(sites.weight_odds, weight))
    columns = (genes.shape[1] * who).astype(int)
    _apply(genes, sites, size, ends, rows, columns, uniform, rng.standard_normal(ends[-1]))


def _pick(odds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return np.searchsorted(odds[:-1], draws * odds[-1])


@kernel(_nrt=False)
def _apply(
    genes: np.ndarray,
    sites: Sites,
    size: float,
    ends: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    uniform: np.ndarray,
    normal: np.ndarray,
) -> None:
    for m in range(len(rows)):
        g, i = rows[m], columns[m]
        if m < ends[_REDRAW]:  # near the gene's hint if it has one, or else anywhere allowed
            if np.isfinite(sites.leeway[g]):
                genes[g, i] = sites.hint[g] + 0.5 * sites.leeway[g] * normal[m]
            else:
                genes[g, i] = sites.lower[g] + (sites.upper[g] - sites.lower[g]) * uniform[m]
        elif m < ends[_STEP]:
            genes[g, i] += size * normal[m]
        elif m < ends[_NEIGHBOURHOOD]:  # sampling points, or cells of one row, move together
            for near in range(max(g - _REACH, 0), min(g + _REACH + 1, len(genes))):
                if sites.row[near] == sites.row[g]:
                    genes[near, i] += size * normal[m] * (1 - abs(near - g) / (_REACH + 1))
        else:  # the small constant lets a weight come back from 0
            small = 0.1 / len(sites.weight_odds)
            genes[g, i] = (genes[g, i] + small) * np.exp(2 * size * normal[m]) - small
