"""The likelihood of the queries' solutions, given the distances to their neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import descend
from simlearn.labels.kernels import Poll, hold
from simlearn.labels.vote import N_DIALS, Vote, properties_of
from simlearn.structure.kernels import Placed, Scores

_CALIBRATING_STEPS = 10
_STRETCH = 0.7  # the prior's spread of the logarithm of a vote's scale


class Shard(NamedTuple):
    """A poll, with its pairs placed on a genome."""

    placed: Placed
    weight: np.ndarray  # (queries,)
    poll: Poll
    dials: np.ndarray  # (dials, 1), to which the latents are added
    mean_distance: float  # under the measure that found the neighbours


class VotingLikelihood:
    """Its latents turn the vote's dials. A query's error is its loss."""

    n_latents = N_DIALS

    def loss(
        self, shard: Shard, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _loss(shard.poll, distances, shard.dials + latents)

    def errors(self, shard: Shard, scores: Scores, latents: np.ndarray) -> np.ndarray:
        """Weights that sum to 1 have lost their scale, so distances get the usual one."""
        stretch = shard.mean_distance / (scores.distances.mean(axis=0, dtype=float) + 1e-12)
        distances = scores.distances * stretch.astype(np.float32)
        return hold(shard.poll, distances, properties_of(shard.dials + latents)[0]).losses

    def summed_errors(self, shard: Shard, theta: np.ndarray, latents: np.ndarray) -> None:
        return None


def _loss(
    poll: Poll, distances: np.ndarray, dials: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    properties, by_dials = properties_of(dials)
    losses, slopes, by_properties = hold(poll, distances, properties)
    total = np.einsum("ql,ql->l", losses, poll.counts, dtype=float)
    return total, slopes, by_dials(by_properties)


def calibrated(vote: Vote, poll: Poll, drops: np.ndarray, usual_scale: float) -> Vote:
    """The likeliest scale and dials at these `drops`. The lanes start from eight scales."""
    usual = (usual_scale * drops.ravel()).astype(np.float32)

    def energy(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch = np.exp(_STRETCH * point[0])
        loss, slopes, by_dials = _loss(poll, usual[:, None] * stretch, point[1:])
        by_stretch = _STRETCH * stretch * (usual @ slopes)
        return loss + 0.5 * (point**2).sum(axis=0), np.vstack([by_stretch, by_dials]) + point

    start = np.c_[[np.log(vote.scale / usual_scale) / _STRETCH, *vote.dials]].repeat(NARROW, axis=1)
    start[0] += np.linspace(-1.5, 2, NARROW)
    scales = np.full(start.shape, 1 / (1 + 0.02 * len(poll.cases)))
    found = descend(energy, start, _CALIBRATING_STEPS, scales)
    stretch, *dials = found.point[:, found.energy.argmin()].tolist()
    return replace(vote, scale=float(usual_scale * np.exp(_STRETCH * stretch)), dials=tuple(dials))
