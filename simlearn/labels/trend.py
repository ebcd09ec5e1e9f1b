"""The local trend: what the places of a query's neighbours, among each other, say of its number.

A vote cannot tell neighbours that surround the query from those that crowd on one side of it.
Kriging can. It interpolates the neighbours' adapted solutions, under a Matérn covariance, and the
prediction goes a part of the way there.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from simlearn.labels.basis import Basis
from simlearn.labels.parts import parts_of

NEIGHBOURS = 30
_CELLS_AT_ONCE = 2**20
_SAMPLE = 2000
_WEIGHTLESS = 1e-9


@dataclass(frozen=True)
class Covariance:
    """(1 + rate · d) exp(−rate · d) + 1 at a distance d. A case's own noise is nugget / mass."""

    rate: float
    nugget: float

    def at(self, distances: np.ndarray) -> np.ndarray:
        scaled = self.rate * distances
        return (1 + scaled) * np.exp(-scaled) + 1


@dataclass(frozen=True)
class Trend:
    scales: tuple[float, ...]  # from the basis's columns to coordinates
    covariance: Covariance
    adaptation: float  # how much of their corrections the solutions get
    share: float  # the part of the way

    def correction(self, scores: np.ndarray, kriged: np.ndarray, own: np.ndarray) -> np.ndarray:
        """To `scores`, from the `kriged` solutions and g(case), and from g(query)."""
        solutions, effects = kriged
        return self.share * (solutions + self.adaptation * (own - effects) - scores)


def scales_of(basis: Basis, matrix: np.ndarray, weights: np.ndarray) -> tuple[float, ...]:
    """Each attribute's coordinates spread as its weight, and all of them together by 1.

    A number has one: the mean of its standard score and that of its rank, which the ramps give.
    """
    forms = np.array(basis.forms[: len(basis.owner)])
    sample = matrix[:_SAMPLE]
    scales = np.zeros(len(forms))
    for a in np.unique(basis.owner):
        own = np.flatnonzero(basis.owner == a)
        if forms[own[0]] == "line":
            ramps = own[forms[own] == "ramps"]
            scales[own[0]] = 1
            scales[ramps] = 1 / (sample[:, ramps].sum(axis=1).std() or 1)
            variance = (sample[:, own] @ scales[own]).var()
        else:
            scales[own] = 1
            variance = sample[:, own].var(axis=0).sum()
        scales[own] *= weights[a] / np.sqrt(variance or 1)
    return tuple((scales / np.linalg.norm(weights[np.unique(basis.owner)])).tolist())


def coordinates(basis: Basis, scales: tuple[float, ...], matrix: np.ndarray) -> np.ndarray:
    """`(rows, axes)`, from the rows' columns of the basis. Ramps lie on the axis of their line."""
    used = np.flatnonzero(scales)
    is_first = np.diff(basis.owner[used], prepend=-1) != 0
    axes = np.cumsum(is_first | (np.array(basis.forms)[used] != "ramps")) - 1
    entries = np.array(scales, np.float32)[used], (axes, np.arange(len(used)))
    return np.ascontiguousarray((sparse.csr_array(entries) @ matrix[:, used].T).T)


def kriged(
    queries: np.ndarray,
    cases: np.ndarray,
    neighbours: np.ndarray,
    mass: np.ndarray,
    values: np.ndarray,
    covariances: list[Covariance],
) -> np.ndarray:
    """The cases' `values` `(cases, columns)` at the queries, as `(covariances, columns, queries)`.

    `queries` and `cases` are coordinates, and `neighbours` `(queries, k)` may be padded with −1.
    """
    neighbours = neighbours[:, :NEIGHBOURS]
    n, k = neighbours.shape
    diagonal = np.arange(k)
    found = np.empty((len(covariances), values.shape[1], n))
    for rows in parts_of(n, max(_CELLS_AT_ONCE / (k * max(k, cases.shape[1])), 1)):
        near = neighbours[rows]
        offsets = cases[near] - queries[rows, None]
        products = offsets @ offsets.transpose(0, 2, 1)
        squares = products[:, diagonal, diagonal]
        apart = np.sqrt(np.maximum(squares[:, :, None] + squares[:, None] - 2 * products, 0))
        noise = 1 / (mass[near] * (near >= 0) + _WEIGHTLESS)
        for number, covariance in enumerate(covariances):
            among = covariance.at(apart).astype(float)
            among[:, diagonal, diagonal] += covariance.nugget * noise
            weights = np.linalg.solve(among, covariance.at(np.sqrt(squares))[..., None])
            found[number, :, rows] = (weights * values[near]).sum(axis=1).T
    return found
