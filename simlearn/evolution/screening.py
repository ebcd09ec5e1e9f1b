"""Which changes to a structure look promising, by score tests on what it still gets wrong.

A change adds some function of the pairs to their distances. Its gain, to first order, is how far
that function goes along with the slopes of the loss, against how far chance would take it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.kinds import Attribute, Merit
from simlearn.evolution.individual import Promise
from simlearn.evolution.posterior import Posterior
from simlearn.fitness.fitness import Likelihood
from simlearn.fitness.objectives import tiled
from simlearn.fitness.placing import attribute_losses, consulted
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context, contrasts, excess
from simlearn.structure import kernels
from simlearn.structure.kernels import Wiring

_MOST_ATTRIBUTES, _MOST_PAIRS = 40, 24
_TINY = 1e-12
_CUT_BY_CHANCE = 1.5  # the score of the best cut through a useless curve


def promise_of(
    blueprint: Blueprint,
    posterior: Posterior,
    point: np.ndarray,
    lane: int,
    contexts: Sequence[Context],
) -> Promise:
    """For the individual in one `lane` of a point."""
    fitness, latents = posterior.fitness, posterior.parts(point)
    schema, theta = fitness.schema, posterior.prior.theta(latents.genes)
    on = np.array(blueprint.attributes)
    heaviest = on[np.argsort(-theta[on, lane], kind="stable")[:_MOST_ATTRIBUTES]]
    arguments = theta, posterior.wiring(point), latents.likelihood, lane, heaviest
    parts = fitness.evaluator.map(_slopes, fitness.likelihood, *arguments)
    by_gene, chance = np.sum([part[0] for part in parts], axis=0)
    slopes, losses, by_list, places = (
        np.concatenate(p) for p in list(zip(*parts, strict=True))[1:]
    )
    attributes = [
        _excess_of(attribute, by_gene[schema.rows(a)], chance[schema.rows(a)])
        for a, attribute in enumerate(schema.attributes)
    ]
    shifting = []
    for context, own_places in zip(contexts, places.T, strict=True):
        asking = contrasts(context.levels, own_places)
        shifting.append(excess((asking.T @ by_list) ** 2 / ((asking**2).T @ by_list**2 + _TINY)))
    # If the better of two counts, it is only together that their losses hurt.
    centred = losses - losses.mean(axis=0)
    pulled = slopes[:, None] * centred
    together = -(pulled.T @ centred) / np.sqrt((pulled**2).T @ centred**2 + _TINY)
    pairs = np.column_stack(np.triu_indices(len(heaviest), 1))
    pairs = pairs[np.argsort(-together[tuple(pairs.T)], kind="stable")[:_MOST_PAIRS]]
    spreads = np.zeros(len(schema))
    spreads[heaviest] = losses.std(axis=0) / (losses.std(axis=0).max() + _TINY)
    return Promise(
        attributes=np.array(attributes),
        contexts=np.array(shifting),
        pairs=heaviest[pairs],
        of_pairs=together[tuple(pairs.T)],
        losses=spreads,
    )


def _slopes(
    shard: Any,
    likelihood: Likelihood,
    theta: np.ndarray,
    wiring: Wiring | None,
    latents: np.ndarray,
    lane: int,
    attributes: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Sums of slopes and their squares by gene; slopes; losses; their sums by list; contexts."""
    placed = shard.placed
    distances = kernels.scores_of(placed, wiring, tiled(theta, NARROW)[0]).distances
    slopes = likelihood.loss(shard, distances, latents)[1][:, lane].astype(float)
    by_gene = np.array([consulted(placed, len(theta), weights) for weights in (slopes, slopes**2)])
    losses = attribute_losses(placed, theta[:, lane], attributes)
    by_list = np.add.reduceat(slopes[:, None] * losses, placed.starts[:-1])
    return by_gene, slopes, losses, by_list, placed.contexts


def _excess_of(attribute: Attribute, by_gene: np.ndarray, chance: np.ndarray) -> float:
    """Genes are tested one by one and, along a curve, as the two sides of any cut."""
    used = chance > _TINY
    if not used.any():
        return 0.0
    # A gene that few pairs consult would show a score of 1 whatever they say.
    score = excess(by_gene[used] ** 2 / (chance[used] + 0.1 * chance[used].mean()))
    if isinstance(attribute, Merit):
        by_gene, chance = by_gene[attribute.grid], chance[attribute.grid]
        if attribute.by and attribute.by.blends:
            by_gene, chance = by_gene.T, chance.T
        elif attribute.of.scale == "symbol":
            return score
    below = np.cumsum(chance, axis=-1)
    share = below / (below[..., -1:] + _TINY)
    steps = np.cumsum(by_gene, axis=-1) - share * by_gene.sum(axis=-1, keepdims=True)
    squares = steps**2 / (below * (1 - share) + 0.02 * below[..., -1:] + _TINY)
    return max(score, float(np.sqrt(squares.max())) - _CUT_BY_CHANCE)
