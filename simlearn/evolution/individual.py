"""An individual of the search for structure."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simlearn.genome.blueprint import Blueprint

_STILL_TO_COME = 3.0
# A share of the rival's cost. Laplace's method overcharges a fit that leaves no error.
_MOST_HANDICAP = 0.4


class Promise(NamedTuple):
    """By how many standard deviations an individual's errors call for each change."""

    attributes: np.ndarray  # for switching each one on
    contexts: np.ndarray
    pairs: np.ndarray  # (n, 2) attributes of which the better one seems to count
    of_pairs: np.ndarray
    losses: np.ndarray  # how much each attribute's loss varies, as a share of the most


@dataclass(frozen=True, eq=False)
class Individual:
    """A structure with its genes, which are held as latents of the gene pool's priors."""

    blueprint: Blueprint
    latents: np.ndarray  # the priors', and then the likelihood's; 0 for attributes that are off
    scales: np.ndarray  # one over each latent's curvature, so that descent starts at the right pace
    promise: Promise | None = None  # its own, or its mother's
    shifts: dict[int, np.ndarray] = field(default_factory=dict)  # (levels + 1, attributes) latents
    # Once it has been raised:
    energy: float = np.inf
    decline: float = 0.0  # of the energy, in the last steps of its refinement
    genes: np.ndarray | None = None
    error: float = np.nan
    cost: float = np.inf  # the energy plus the price of the structure
    occam: float = 0.0  # the Occam factor of its comparisons, which the cost leaves out

    @property
    def hope(self) -> float:
        """The cost that further refinement may bring it down to."""
        return self.cost - _STILL_TO_COME * self.decline

    def handicap(self, rival: "Individual") -> float:
        """What is added to its cost when the two are compared.

        Most structures pin down about as many genes as each other. The weakest of several groups
        can pin down far more, and so fit even random rankings, so it pays for the difference.
        """
        is_weakest = self.blueprint.combine == "weakest"
        if is_weakest == (rival.blueprint.combine == "weakest"):
            return 0.0
        if not is_weakest:
            return -rival.handicap(self)
        return max(min(self.occam - rival.occam, _MOST_HANDICAP * rival.cost), 0.0)
