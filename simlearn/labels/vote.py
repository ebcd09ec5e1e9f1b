"""How retrieved cases share a prediction.

A case at distance D pulls with mass · (1 + D / 12)⁻¹². The *average case* takes a share too, which
is large where neighbours are far or tell little; it is how a prediction shrinks.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import expit

from simlearn.labels.neighbours import Neighbours
from simlearn.labels.solutions import Solutions

TAIL = 12
NOTHING = 1e-300  # added to a total pull, which is 0 for a query without neighbours
N_LATENTS = 4
_USUAL_FLOOR = 0.02
_SPREAD = 0.3  # of the priors of the reliance, and of the trust's logarithm


def to_tail(closeness: Any) -> Any:
    """`closeness ** TAIL`, several times as fast. The kernels compile it too."""
    cubed = closeness * closeness * closeness
    return (cubed * cubed) * (cubed * cubed)


def by_case(amounts: np.ndarray, cases: np.ndarray, n_cases: int) -> sparse.csr_array:
    """Pulls or shares `(queries, k)` as a matrix `(queries, cases)`."""
    starts = np.arange(len(amounts) + 1) * amounts.shape[1]
    entries = amounts.ravel(), np.maximum(cases, 0).ravel(), starts
    return sparse.csr_array(entries, shape=(len(amounts), n_cases))


def properties_of(latents: Any) -> np.ndarray:
    """From standard normal latents, of one vote or of one in each lane, to four properties.

    The *reliance* is how fast the average case's share falls as the neighbours come nearer, and the
    *bias* is its usual log odds. The *trust* multiplies what the vote adds to the scores. The
    *floor* is the vote, relative to its prior, of a class that no neighbour has.
    """
    bias, reliance, trust, floor = latents
    return np.array(
        [_SPREAD * (1 + reliance), bias, np.exp(_SPREAD * trust), _USUAL_FLOOR * np.exp(floor)]
    )


def slopes_by_latents(properties: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """From the `slopes` by the properties: the chain rule through `properties_of`."""
    *_, trust, floor = properties
    by_reliance, by_bias, by_trust, by_floor = slopes
    return np.array([by_bias, _SPREAD * by_reliance, _SPREAD * trust * by_trust, floor * by_floor])


@dataclass(frozen=True)
class Vote:
    """`usual_pull` is the logarithm of a typical query's total pull.

    Without it the vote is plain: there is no average case, and nothing is adapted.
    """

    scale: float  # from drops to distances
    latents: Annotated[tuple[float, ...], Field(alias="dials", min_length=4, max_length=4)]
    usual_pull: float | None

    @classmethod
    def first(cls, scale: float, neighbours: Neighbours, mass: np.ndarray, *, adapt: bool) -> Self:
        """At the centre of the priors."""
        vote = cls(scale, (0.0,) * N_LATENTS, None)
        if not adapt:
            return vote
        totals = vote.pulls(neighbours, mass).sum(axis=1)
        totals = totals[totals > NOTHING]
        return replace(vote, usual_pull=float(np.log(totals).mean()) if len(totals) else 0.0)

    @property
    def adapts(self) -> bool:
        return self.usual_pull is not None

    @property
    def trust(self) -> float:
        return float(properties_of(self.latents)[2]) if self.adapts else 1.0

    @property
    def trust_slope(self) -> float:
        """By its latent."""
        return _SPREAD * self.trust

    @property
    def trust_latent(self) -> float:
        return self.latents[2]

    def with_trust_latent(self, value: float) -> Self:
        bias, reliance, _, floor = self.latents
        return replace(self, latents=(bias, reliance, value, floor))

    @property
    def floor(self) -> float:
        return float(properties_of(self.latents)[3])

    def pulls(self, neighbours: Neighbours, mass: np.ndarray) -> np.ndarray:
        closeness = 1 / (1 + neighbours.drops * (self.scale / TAIL))
        return np.where(neighbours.cases >= 0, mass[neighbours.cases] * to_tail(closeness), 0)

    def share_of_a_pull(self, total: np.ndarray) -> np.ndarray:
        """What multiplies a query's pulls, given their total, to make them its cases' shares."""
        retrieved = (total > 0).astype(float)
        if self.usual_pull is not None:
            reliance, bias, *_ = properties_of(self.latents)
            retrieved *= expit(reliance * (np.log(total + NOTHING) - self.usual_pull) - bias)
        return retrieved / (total + NOTHING)

    def shares(self, pulls: np.ndarray) -> np.ndarray:
        return pulls * self.share_of_a_pull(pulls.sum(axis=1, keepdims=True))

    def scores(
        self, solutions: Solutions, means: np.ndarray, own: np.ndarray, completeness: Any = 1
    ) -> np.ndarray:
        """From Σ share × (solution, g(case)), stacked along the outputs, and g(query).

        The corrections fade with a query's `completeness`, and so does a trust above 1.
        """
        votes, effects = np.vsplit(means, 2)
        trust = self.trust - max(self.trust - 1, 0) * (1 - completeness)
        support = solutions.support(votes, self.floor)
        return solutions.baseline + trust * support + (own - effects) * completeness


@dataclass(frozen=True)
class Calibration:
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
