"""The likelihood of the queries' solutions, given the distances to their neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import descend
from simlearn.labels.kernels import Neighbourhoods, vote_in_lanes
from simlearn.labels.vote import N_LATENTS, Vote, properties_of, slopes_by_latents
from simlearn.structure.kernels import Placed, Scores

_CALIBRATING_STEPS = 10
_STRETCH = 0.7  # the prior's spread of the logarithm of a vote's scale


class Shard(NamedTuple):
    """Some queries' neighbours, placed on a genome."""

    placed: Placed
    weight: np.ndarray  # (queries,)
    batch: Neighbourhoods
    latents: np.ndarray  # (latents, 1), the vote's
    mean_distance: float  # under the measure that found the neighbours


class VotingLikelihood:
    """Its latents are added to the vote's. A query's error is its loss."""

    n_latents = N_LATENTS

    def loss(
        self, shard: Shard, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _loss(shard.batch, distances, shard.latents + latents)

    def errors(self, shard: Shard, scores: Scores, latents: np.ndarray) -> np.ndarray:
        """Weights that sum to 1 have lost their scale, so distances get the usual one."""
        stretch = shard.mean_distance / (scores.distances.mean(axis=0, dtype=float) + 1e-12)
        distances = scores.distances * stretch.astype(np.float32)
        properties = properties_of(shard.latents + latents).astype(np.float32)
        return vote_in_lanes(shard.batch, distances, properties).losses

    def summed_errors(self, shard: Shard, theta: np.ndarray, latents: np.ndarray) -> None:
        return None


def _loss(
    batch: Neighbourhoods, distances: np.ndarray, latents: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    properties = properties_of(latents).astype(np.float32)
    losses, slopes, by_properties = vote_in_lanes(batch, distances, properties)
    total = np.einsum("ql,ql->l", losses, batch.counts, dtype=float)
    return total, slopes, slopes_by_latents(properties, by_properties)


def calibrated(vote: Vote, batch: Neighbourhoods, drops: np.ndarray, usual_scale: float) -> Vote:
    """The likeliest scale and latents at these `drops`. The lanes start from eight scales."""
    usual = (usual_scale * drops.ravel()).astype(np.float32)

    def energy(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stretch = np.exp(_STRETCH * point[0])
        loss, slopes, by_latents = _loss(batch, usual[:, None] * stretch, point[1:])
        by_stretch = _STRETCH * stretch * (usual @ slopes)
        return loss + 0.5 * (point**2).sum(axis=0), np.vstack([by_stretch, by_latents]) + point

    current = np.append(np.log(vote.scale / usual_scale) / _STRETCH, vote.latents)
    start = np.tile(current[:, None], NARROW)
    start[0] += np.linspace(-1.5, 2, NARROW)
    scales = np.full(start.shape, 1 / (1 + 0.02 * len(batch.cases)))
    found = descend(energy, start, _CALIBRATING_STEPS, scales)
    stretch, *latents = found.point[:, found.energy.argmin()].tolist()
    scale = float(usual_scale * np.exp(_STRETCH * stretch))
    return replace(vote, scale=scale, latents=tuple(latents))
