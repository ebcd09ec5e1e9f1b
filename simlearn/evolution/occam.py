"""What merits and contexts cost for their many genes: the Occam factor of Laplace's method.

Any free gene lowers the energy by fitting noise, and the more evidence there is, the more genes it
pins down. A part is worth keeping only if the evidence is likelier on average over its priors:

    −log evidence ≈ least energy + ½ log det(I + curvature of the loss by the part's latents)

Each part is taken on its own, as if it overlapped with no other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.kinds import Merit
from simlearn.cases.schema import Schema
from simlearn.evolution.litter import Habitat
from simlearn.evolution.posterior import Posterior
from simlearn.genome.blueprint import Blueprint

_TINY = 1e-12


class Occam(NamedTuple):
    """In nats, for each lane."""

    of_parts: np.ndarray  # merits and contexts
    of_comparisons: np.ndarray


def occam_costs(
    habitat: Habitat, posterior: Posterior, point: np.ndarray, blueprints: Sequence[Blueprint]
) -> Occam:
    """At a `point` near the least energy.

    Merits that are not optional cost nothing, or groups would pay for themselves by hiding them.
    """
    prior, schema, latents = posterior.prior, posterior.fitness.schema, posterior.parts(point)
    theta = prior.theta(latents.genes)
    curvature = posterior.fitness.curvature(theta, posterior.wiring(point), latents.likelihood)
    by_log_weight = _by_log_weight(schema, theta, curvature)
    costs = Occam(np.zeros(NARROW), np.zeros(NARROW))
    for lane, blueprint in enumerate(blueprints):
        compared = [a for a in blueprint.attributes if schema.attributes[a].form != "merit"]
        pinned = by_log_weight[compared, lane, None] * habitat.spectra[compared]
        costs.of_comparisons[lane] = 0.5 * np.log1p(pinned).sum()
        for a in blueprint.attributes:
            if a in habitat.space.optional and isinstance(merit := schema.attributes[a], Merit):
                genes = schema.starts[a] + merit.grid
                covariance = prior.covariance(genes.ravel(), theta[:, lane])
                costs.of_parts[lane] += _of_merit(curvature[genes, lane], covariance)
    if latents.shifts.size:
        costs.of_parts[:] += posterior.shifts.occam_costs(latents.shifts, by_log_weight)
    return costs


def loss_spreads(posterior: Posterior, point: np.ndarray) -> np.ndarray:
    """How much each attribute's loss varies among the pairs that are in doubt."""
    latents = posterior.parts(point)
    theta = posterior.prior.theta(latents.genes)
    curvature = posterior.fitness.curvature(theta, posterior.wiring(point), latents.likelihood)
    return np.sqrt(_by_log_weight(posterior.fitness.schema, theta, curvature)) + _TINY


def _by_log_weight(schema: Schema, theta: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The curvature by each attribute's log weight, from that by gene."""
    starts = schema.starts[:-1]
    mass, first, second = (np.add.reduceat(curvature * theta**p, starts) for p in range(3))
    return np.maximum(second - first**2 / (mass + _TINY), 0)


def _of_merit(curvature: np.ndarray, covariance: np.ndarray) -> float:
    """`curvature` is `(rows, levels)`. To add a constant to a row changes no order."""
    root = np.sqrt(curvature)
    rows, levels = root.shape
    unit = root / (np.linalg.norm(root, axis=1, keepdims=True) + _TINY)
    centring = (np.eye(levels) - unit[:, :, None] * unit[:, None, :]) * root[:, None, :]
    for _ in range(2):  # from the left, and then from the right
        covariance = (centring @ covariance.reshape(rows, levels, -1)).reshape(root.size, -1).T
    return 0.5 * np.linalg.slogdet(np.eye(root.size) + covariance)[1]
