"""How retrieved cases share a prediction.

A case at distance D pulls with mass · (1 + D / 12)⁻¹². The *average case* takes a share too, which
is large where neighbours are far or tell little; it is how a prediction shrinks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from simlearn.labels.neighbours import Neighbours
from simlearn.labels.solutions import Solutions

TAIL = 12
NOTHING = 1e-300  # added to a total pull, which is 0 for a query without neighbours
_FLOOR, _SPREAD = 0.02, 0.3
N_DIALS = 4


def to_tail(closeness: Any) -> Any:
    """`closeness ** TAIL`, several times as fast. The kernels compile it too."""
    cubed = closeness * closeness * closeness
    return (cubed * cubed) * (cubed * cubed)


def by_case(amounts: np.ndarray, cases: np.ndarray, n_cases: int) -> sparse.csr_array:
    """Pulls or shares `(queries, k)` as a matrix `(queries, cases)`."""
    starts = np.arange(len(amounts) + 1) * amounts.shape[1]
    entries = amounts.ravel(), np.maximum(cases, 0).ravel(), starts
    return sparse.csr_array(entries, shape=(len(amounts), n_cases))


@dataclass(frozen=True)
class Vote:
    """`dials` have standard normal priors, and set the four properties below.

    Without `usual_pull`, the log of a typical query's total, the vote is plain: there is no
    average case, and it is taken as it is.
    """

    scale: float  # from drops to distances
    dials: tuple[float, float, float, float]
    usual_pull: float | None

    @property
    def reliance(self) -> float:
        """How fast the average case's share falls as the neighbours come nearer."""
        return _SPREAD * (1 + self.dials[1])

    @property
    def trust(self) -> float:
        return 1.0 if self.usual_pull is None else float(np.exp(_SPREAD * self.dials[2]))

    @property
    def floor(self) -> float:
        """The vote, relative to its prior, of a class that no neighbour has."""
        return _FLOOR * float(np.exp(self.dials[3]))

    def pulls(self, neighbours: Neighbours, mass: np.ndarray) -> np.ndarray:
        closeness = 1 / (1 + neighbours.drops * (self.scale / TAIL))
        return np.where(neighbours.cases >= 0, mass[neighbours.cases] * to_tail(closeness), 0)

    def retrieved_share(self, total: np.ndarray) -> np.ndarray:
        """The share of all the retrieved cases, given their total pull."""
        if self.usual_pull is None:
            return (total > NOTHING).astype(float)
        logit = self.reliance * (np.log(total) - self.usual_pull) - self.dials[0]
        return expit(logit) * (total > NOTHING)

    def shares(self, pulls: np.ndarray) -> np.ndarray:
        total = pulls.sum(axis=1, keepdims=True) + NOTHING
        return pulls * (self.retrieved_share(total) / total)

    def scores(
        self,
        solutions: Solutions,
        votes: np.ndarray,
        corrections: np.ndarray,
        completeness: Any = 1,
    ) -> np.ndarray:
        """From Σ share × solution, and g(query) − Σ share × g(case).

        A trust above 1 sharpens the vote. That fades with a query's `completeness`.
        """
        trust = self.trust - max(self.trust - 1, 0) * (1 - completeness)
        return solutions.baseline + trust * solutions.support(votes, self.floor) + corrections

    def pooled_scores(self, solutions: Solutions, sums: np.ndarray, own: np.ndarray) -> np.ndarray:
        """From Σ pull × (solutions, g(case), 1), stacked along the outputs, and g(query)."""
        total, outputs = sums[..., -1:, :] + NOTHING, len(own)
        means = sums[..., :-1, :] * (self.retrieved_share(total) / total)
        return self.scores(solutions, means[..., :outputs, :], own - means[..., outputs:, :])

    @property
    def trust_slope(self) -> float:
        return _SPREAD * self.trust


def properties_of(dials: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Reliance, bias, trust and floor in lanes; and from slopes by those to slopes by the dials."""
    trust, floor = np.exp(_SPREAD * dials[2]), _FLOOR * np.exp(dials[3])

    def by_dials(by: np.ndarray) -> np.ndarray:
        return np.array([by[1], _SPREAD * by[0], _SPREAD * trust * by[2], floor * by[3]])

    return np.array([_SPREAD * (1 + dials[1]), dials[0], trust, floor], np.float32), by_dials


@dataclass(frozen=True)
class Sureness:
    """What rows that were held out say of the scores."""

    boost: float = 1.0  # how much harder a case pulls that equals the query in every attribute
    confidence: float = 1.0  # multiplies how far scores are from the baseline
    offset: float = 0.0  # makes a number's predictions right on average

    def factors(self, equal: np.ndarray, completeness: Any = 1) -> np.ndarray:
        """Each query's confidence, given the part of its pull that comes from `equal` cases.

        Where nothing else predicts, equal cases that have earned a boost still do.
        """
        if self.confidence > 1:
            return 1 + (self.confidence - 1) * completeness * np.ones(len(equal))
        return self.confidence + (1 - self.confidence) * (1 - 1 / self.boost) * equal

    def applied(
        self, solutions: Solutions, scores: np.ndarray, equal: np.ndarray, completeness: Any = 1
    ) -> np.ndarray:
        more = self.factors(equal, completeness) - 1
        return scores + more * (scores - solutions.baseline) + self.offset
