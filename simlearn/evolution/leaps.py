"""Leaps: mutations that change many choices at once, led by the gradient.

One attribute moved out of a sum is seldom a gain, and one ratio among many is hard to see, so
single moves stall. A leap makes all the choices gradual: each attribute belongs a little to every
group, or each number is compared both ways. A descent sorts out the shares, and the largest win.
"""

from dataclasses import replace

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.descent import descend
from simlearn.evolution.individual import Individual
from simlearn.evolution.litter import Habitat, Litter
from simlearn.evolution.occam import loss_spreads
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.space import Space
from simlearn.structure.structure import Between, Group
from simlearn.structure.wiring import wire

_STEPS, _MOST_SCALE = 40, 0.0
_LEAST_SHARES = (0, 0.3, 0.38, 0.44, 0.5, 0.56, 0.63, 0.72)
_FRESH_COUNTS = {"weakest": (2, 3, 3, 4, 3), "product": (2, 3, 2)}
_MOST_GROUPS, _MOST_ATTRIBUTES = 6, 60
_STRAY, _SCATTER, _SPREAD = -2.0, 0.7, 2.0  # of log shares: outside one's group; at first; a priori


def regrouped(parent: Individual, habitat: Habitat, seed: int) -> list[Individual]:
    """Up to eight offspring, each from another start."""
    blueprint, space, weights = parent.blueprint, habitat.space, habitat.prior.weight_latents
    free = [a for g in blueprint.groups if g.combine == "sum" for a in g.attributes]
    free = sorted(set(free) & space.groupable, key=lambda a: -parent.latents[weights[a]])
    free = sorted(free[:_MOST_ATTRIBUTES])
    if len(free) < 2:
        return []
    fixed = tuple(group for group in blueprint.without(free).groups if group.attributes)
    starts = _starts(blueprint, free, space, np.random.default_rng(seed))
    slots = max(len(shares) for _, shares in starts)
    wiring = wire([((*[Group(tuple(free))] * slots, *fixed), top) for top, _ in starts])
    log_shares = np.zeros((slots, len(free), NARROW), np.float32)
    linked = np.zeros_like(log_shares)
    for lane, (_, own) in enumerate(starts):
        log_shares[: len(own), :, lane] = own
        linked[: len(own), :, lane] = 1
    # The wiring's first links are those of each group in turn, to every attribute that is free.
    n_links = slots * len(free)
    shares = wiring.shares[:n_links].reshape(linked.shape)
    by_shares = np.empty_like(wiring.shares)
    unsure = parent.latents.copy()
    unsure[SCALE] = min(unsure[SCALE], _MOST_SCALE)
    litter = Litter(habitat, [replace(parent, latents=unsure)] * NARROW)
    posterior = litter.posterior.rewired(wiring)

    def share_out(point: np.ndarray) -> np.ndarray:
        shares[:] = linked * np.exp(_SPREAD * point[:n_links].reshape(linked.shape))
        return wiring.shares[:n_links]

    def energy(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, links = point[:n_links], share_out(point)
        value, by_latents = posterior(point[n_links:], by_shares)
        by_own = _SPREAD * links * by_shares[:n_links] + own
        return value + 0.5 * (own**2).sum(axis=0), np.vstack([by_own, by_latents])

    start = np.vstack([log_shares.reshape(n_links, NARROW) / _SPREAD, litter.point])
    pace = 1 / (1 + np.abs(energy(start)[1][:n_links]))
    descent = descend(energy, start, _STEPS, np.vstack([pace, litter.scales]))
    share_out(descent.point)
    offspring: dict[Blueprint, Individual] = {}
    moved = litter.after(
        descent._replace(point=descent.point[n_links:], scales=descent.scales[n_links:])
    )
    for lane, ((combine, _), one) in enumerate(zip(starts, moved, strict=True)):
        chosen = shares[:, :, lane].argmax(axis=0)
        groups = [Group(tuple(np.array(free)[chosen == g].tolist())) for g in range(slots)]
        child = space.tidy(Blueprint((*groups, *fixed), combine, blueprint.contexts))
        one.latents[weights[free]] += np.log(shares[:, :, lane].max(axis=0)).clip(-1, 1)
        offspring.setdefault(child, replace(one, blueprint=child))
    return list(offspring.values())


def recompared(parent: Individual, habitat: Habitat) -> list[Individual]:
    """Offspring with ever more ratios, taken in the order of their shares."""
    space, weights = habitat.space, habitat.prior.weight_latents
    blueprint, latents = parent.blueprint, parent.latents.copy()
    summed = [a for g in blueprint.groups if g.combine == "sum" for a in g.attributes]
    numbers = sorted(set(summed) & space.twins.keys(), key=lambda a: -latents[weights[a]])
    numbers = numbers[:_MOST_ATTRIBUTES]
    if len(numbers) < 2:
        return []
    shifts = {context: own.copy() for context, own in parent.shifts.items()}
    for a in numbers:
        twin = space.twins[a]
        blueprint = blueprint.joining(twin, blueprint.group_of(a) or 0)
        latents[np.isin(habitat.owner, [a, twin])] = 0
        latents[weights[[a, twin]]] = parent.latents[weights[a]] - np.log(2)
        for own in shifts.values():
            own[:, twin] = own[:, a]
    litter = Litter(habitat, [replace(parent, blueprint=blueprint, latents=latents, shifts=shifts)])
    descent = descend(litter.posterior, litter.point, _STEPS, litter.scales)
    (both,) = litter.after(descent)
    differences, ratios = np.sort([[a, space.twins[a]] for a in numbers]).T
    spreads = loss_spreads(litter.posterior, descent.point)[:, 0]
    share = spreads[ratios] / (spreads[ratios] + spreads[differences])
    offspring: dict[Blueprint, Individual] = {}
    for least in _LEAST_SHARES:
        kept = np.where(share > least, ratios, differences)
        dropped = np.asarray(np.where(share > least, differences, ratios))
        child = space.tidy(blueprint.without(dropped.tolist()))
        latents = both.latents.copy()
        latents[weights[kept]] -= np.log(np.where(share > least, share, 1 - share)).clip(-1.5)
        offspring.setdefault(child, replace(both, blueprint=child, latents=latents))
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
