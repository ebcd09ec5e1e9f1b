"""A mutation that finds whole groupings at once.

One attribute moved out of a sum is seldom a gain, so single moves do not lead to groups. Here each
attribute belongs a little to every group, a gradient sorts out the shares, and each then joins the
group in which its share is largest.
"""

from dataclasses import replace

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import descend
from simlearn.evolution.individual import Individual
from simlearn.evolution.posterior import Posterior
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.latent import Prior
from simlearn.genome.space import Space
from simlearn.structure.kernels import Wiring
from simlearn.structure.structure import Between, Group
from simlearn.structure.wiring import wire

_STEPS = 25
_FRESH_COUNTS = {"weakest": (2, 3, 3, 4, 3), "product": (2, 3, 2)}
_MOST_GROUPS, _MOST_ATTRIBUTES = 6, 60
_STRAY, _SCATTER, _SPREAD = -2.0, 0.7, 2.0  # of log shares: outside one's group; at first; a priori


def regrouped(
    parent: Individual,
    posterior: Posterior,
    point: np.ndarray,
    prior: Prior,
    space: Space,
    rng: np.random.Generator,
) -> list[Individual]:
    """Up to eight offspring. The `posterior` and `point` have the parent in every lane."""
    blueprint, latents = parent.blueprint, posterior.parts(point)
    theta = posterior.prior.theta(latents.genes)
    free = [a for g in blueprint.groups if g.combine == "sum" for a in g.attributes]
    free = sorted((a for a in free if a in space.groupable), key=lambda a: -theta[a, 0])
    free = sorted(free[:_MOST_ATTRIBUTES])
    if len(free) < 2:
        return []
    fixed = tuple(group for group in blueprint.without(free).groups if group.attributes)
    starts = _starts(blueprint, free, space, rng)
    wiring = _soft_wiring(starts, free, fixed, posterior, point)
    slots = max(len(shares) for _, shares in starts)
    n_links = slots * len(free)
    linked = wiring.shares[:n_links].copy()
    start = np.zeros((slots, len(free), NARROW), np.float32)
    for lane, (_, log_shares) in enumerate(starts):
        start[: len(log_shares), :, lane] = log_shares / _SPREAD

    def energy(soft: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = wiring.shares[:n_links]
        shares[:] = linked * np.exp(_SPREAD * soft)
        loss = posterior.fitness.loss(theta, wiring, latents.likelihood, by_shares=True)
        gradient = _SPREAD * shares * loss.by_shares[:n_links] + soft
        return loss.value + 0.5 * (soft**2).sum(axis=0), gradient

    soft = descend(energy, start.reshape(n_links, NARROW), _STEPS).point
    shares = (linked * np.exp(_SPREAD * soft)).reshape(start.shape)
    offspring: dict[Blueprint, Individual] = {}
    for lane, (combine, _) in enumerate(starts):
        chosen = shares[:, :, lane].argmax(axis=0)
        groups = [Group(tuple(np.array(free)[chosen == g].tolist())) for g in range(slots)]
        child = space.tidy(Blueprint((*groups, *fixed), combine, blueprint.contexts))
        own = parent.latents.copy()
        own[prior.weight_latents[free]] += np.log(shares[:, :, lane].max(axis=0)).clip(-1, 1)
        offspring.setdefault(child, replace(parent, blueprint=child, latents=own))
    return list(offspring.values())


def _starts(
    blueprint: Blueprint, free: list[int], space: Space, rng: np.random.Generator
) -> list[tuple[Between, np.ndarray]]:
    """For each lane, how its groups combine, and log shares `(groups, attributes)`."""
    tops = [top for top in space.combines if top != "sum"]
    starts: list[tuple[Between, np.ndarray]] = []
    places = np.unique([blueprint.group_of(a) or 0 for a in free], return_inverse=True)[1]
    if blueprint.combine != "sum" and places.max() + 1 < _MOST_GROUPS:
        own = np.where(np.arange(places.max() + 1)[:, None] == places, 0, _STRAY)
        starts += [(top, own + rng.normal(0, 0.2, own.shape)) for top in tops]
        for split in rng.permutation(len(own))[:3]:
            halves = np.vstack([own, own[split]])
            halves[[split, -1]] += rng.normal(-0.3, _SCATTER, (2, len(free)))
            starts.append((blueprint.combine, halves))
    fresh = [(top, count) for top in tops for count in _FRESH_COUNTS[top]]
    for choice in np.resize(rng.permutation(len(fresh)), NARROW - len(starts)):
        top, count = fresh[choice]
        level = -0.3 if top == "weakest" else -np.log(count)
        starts.append((top, rng.normal(level, _SCATTER, (count, len(free)))))
    return starts


def _soft_wiring(
    starts: list[tuple[Between, np.ndarray]],
    free: list[int],
    fixed: tuple[Group, ...],
    posterior: Posterior,
    point: np.ndarray,
) -> Wiring:
    """Its first links are those of each group in turn, to every attribute that is free."""
    slots = max(len(shares) for _, shares in starts)
    lanes = [((*[Group(tuple(free))] * slots, *fixed), top) for top, _ in starts]
    wiring, parents = wire(lanes), posterior.wiring(point)
    assert parents is not None
    shares = wiring.shares[: slots * len(free)].reshape(slots, len(free), NARROW)
    for lane, (_, log_shares) in enumerate(starts):
        shares[len(log_shares) :, :, lane] = 0
    return wiring._replace(contexts=parents.contexts, factors=parents.factors)
