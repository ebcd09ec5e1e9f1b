"""Crossover and mutation of structures. Whatever part an offspring gets, it gets with its genes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import exp

import numpy as np

from simlearn.evolution.individual import Individual
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.latent import Prior
from simlearn.genome.space import MOST_CONTEXTS, Space
from simlearn.structure.structure import Group

Move = tuple[float, Callable[[], Individual]]  # its odds, and the offspring that it makes

_TAKES_A_PART, _KEEPS_A_PART = 0.7, 0.85  # chances, for one that only the father or mother has
_NEWCOMER = -0.7  # the latent of a new attribute's weight
_STAND_IN = 0.4  # added to that of each attribute in a new best-of, which takes less in all
_SURE = 6.0  # standard deviations past which more promise does not make a move likelier


def _odds(promise: float) -> float:
    return exp(0.9 * min(max(promise, -1), _SURE))


class Variation:
    """The operators for one space of blueprints.

    `interest` has the seeds' share of weight for each attribute's column, as a multiple of the
    mean. It steers which attributes are tried.
    """

    def __init__(
        self, space: Space, prior: Prior, interest: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.space, self.interest, self.rng = space, interest, rng
        self._weight = prior.weight_latents
        self._rows = [np.flatnonzero(prior.latent_owner == a) for a in range(prior.n_weights)]

    def cross(self, mother: Individual, father: Individual) -> Individual:
        """The mother, with some of the father's attributes, contexts and groups."""
        space, rng, child = self.space, self.rng, mother
        hers, his = set(mother.blueprint.attributes), set(father.blueprint.attributes)
        switching = []
        for a in sorted(his - hers):
            if space.twins.get(a) in hers:
                if rng.random() < (_TAKES_A_PART if space.is_ratio(a) else 1 - _KEEPS_A_PART):
                    switching.append(a)
            elif rng.random() < _TAKES_A_PART:
                child = self._inheriting(self.toggled(child, a), father, [a], weight_too=True)
        if switching:
            child = self.switched(child, *(space.twins[a] for a in switching))
            child = self._inheriting(child, father, switching)
        for a in sorted((hers - his) & space.optional.keys()):
            if rng.random() > _KEEPS_A_PART:
                child = self.toggled(child, a)
        for context in father.blueprint.contexts:
            if context not in child.blueprint.contexts and rng.random() < _TAKES_A_PART:
                child = self.shifted(child, context)
                child = replace(child, shifts=child.shifts | {context: father.shifts[context]})
        for group in father.blueprint.groups:
            if (
                group.combine == "best"
                and not space.is_stated(group)
                and rng.random() < _TAKES_A_PART
            ):
                child = self._with_group_of(child, father, group)
        if child.blueprint.combine == father.blueprint.combine != "sum":
            sums = [father.blueprint.groups[g] for g in self._open_sums(father.blueprint)]
            if new := [group for group in sums if group not in child.blueprint.groups]:
                child = self._with_rival_group(child, father, new[rng.integers(len(new))])
        return child

    def mutants(self, parent: Individual) -> Iterator[Individual]:
        """The offspring of single moves, in a random order that favours the promising ones."""
        moves = [*self._additions(parent), *self._regroupings(parent), *self._removals(parent)]
        yield from self._drawn(moves)

    def simplifications(self, parent: Individual) -> Iterator[Individual]:
        """Without each part in turn; the least used tend to come first."""
        return self._drawn([(odds**2, make) for odds, make in self._removals(parent)])

    def _drawn(self, moves: list[Move]) -> Iterator[Individual]:
        keys = self.rng.exponential(size=len(moves)) / [odds for odds, _ in moves]
        return (moves[move][1]() for move in np.argsort(keys))

    def toggled(self, one: Individual, a: int) -> Individual:
        """With an attribute switched off, or on."""
        blueprint = one.blueprint
        if blueprint.group_of(a) is not None:
            return self._as(one, blueprint.without([a])) if blueprint.attributes[1:] else one
        latents = one.latents.copy()
        latents[self._rows[a]] = 0
        latents[self._weight[a]] = _NEWCOMER + np.median(
            latents[self._weight[blueprint.attributes]]
        )
        sums = self._open_sums(blueprint)
        beside = [
            g
            for g in sums
            if self.space.column[a] in self.space.column[list(blueprint.groups[g].attributes)]
        ]
        if sums:
            blueprint = blueprint.joining(a, int(self.rng.choice(beside or sums)))
        else:
            blueprint = blueprint.with_group(Group((a,)))
        return self._as(replace(one, latents=latents), blueprint)

    def switched(self, one: Individual, *numbers: int) -> Individual:
        """With ratios in the place of differences, or the reverse. The curves keep their shapes."""
        twins = {a: self.space.twins[a] for a in numbers}
        latents, scales = one.latents.copy(), one.scales.copy()
        for a, twin in twins.items():
            old, new = self._rows[a], self._rows[twin]
            n = len(old) if len(old) == len(new) else 1
            latents[new] = 0
            latents[new[:n]] = latents[old[:n]]
            scales[new[:n]] = scales[old[:n]]
        shifts = {context: own.copy() for context, own in one.shifts.items()}
        for own in shifts.values():
            own[:, list(twins.values())] = own[:, list(twins)]
        changed = replace(one, latents=latents, scales=scales, shifts=shifts)
        return self._as(changed, one.blueprint.renumbered(twins))

    def shifted(self, one: Individual, context: int) -> Individual:
        """With a context switched off, or on."""
        contexts = set(one.blueprint.contexts) ^ {context}
        if len(contexts & set(self.space.contexts)) > MOST_CONTEXTS:
            return one
        shifts = {c: own for c, own in one.shifts.items() if c != context}
        return self._as(
            replace(one, shifts=shifts), one.blueprint._replace(contexts=tuple(contexts))
        )

    def _additions(self, one: Individual) -> Iterator[Move]:
        space, promise, on = self.space, one.promise, set(one.blueprint.attributes)
        assert promise is not None
        for a in space.optional.keys() - on:
            odds = 0.3 * _odds(promise.attributes[a]) * self.interest[a]
            yield odds, partial(self.toggled, one, a)
        differences = [a for a in sorted(on & space.twins.keys()) if not space.is_ratio(a)]
        for a in differences:
            odds = 3 * _odds(promise.attributes[space.twins[a]]) * (0.1 + promise.losses[a])
            yield odds, partial(self.switched, one, a)
        if len(differences) > 1:
            yield 2.0 * len(differences), partial(self.switched, one, *differences)
        for context in space.contexts:
            if context not in one.blueprint.contexts:
                odds = 0.5 * _odds(promise.contexts[context])
                yield odds, partial(self.shifted, one, context)
        for pair, score in zip(promise.pairs.tolist(), promise.of_pairs, strict=True):
            both = [a if a in on else space.twins.get(a, a) for a in pair]
            if space.may_take_best and on & space.groupable >= set(both):
                yield 0.3 * _odds(score - 1), partial(self._best_of, one, *both)

    def _regroupings(self, one: Individual) -> Iterator[Move]:
        space, blueprint, promise = self.space, one.blueprint, one.promise
        assert promise is not None
        movable = [a for a in blueprint.attributes if a in space.groupable]
        sums = self._open_sums(blueprint) if blueprint.combine != "sum" else []
        for a in movable if blueprint.combine != "sum" or "product" in space.combines else ():
            odds = (0.1 + promise.losses[a]) * 4 / len(movable)
            for group in (None, *sums):
                yield odds, partial(self._moved, one, a, group)
        for top in space.combines if len(blueprint.groups) > 1 else ():
            if top not in ("sum", blueprint.combine):
                yield 2.0, partial(self._as, one, blueprint._replace(combine=top))

    def _removals(self, one: Individual) -> Iterator[Move]:
        space, blueprint, promise = self.space, one.blueprint, one.promise
        assert promise is not None
        for a in blueprint.attributes:
            odds = 1.2 - promise.losses[a]
            if a in space.optional:
                yield odds, partial(self.toggled, one, a)
            if a in space.plainer and space.plainer[a] not in blueprint.attributes:
                yield 1.2, partial(self._made_plain, one, a)
            if space.is_ratio(a):
                yield odds, partial(self.switched, one, a)
        for context in set(blueprint.contexts) & set(space.contexts):
            yield 1.0, partial(self.shifted, one, context)
        changes = []
        if blueprint.combine != "sum" and "sum" in space.combines:
            changes.append(blueprint._replace(combine="sum"))
        sums = self._open_sums(blueprint)
        for g, group in enumerate(blueprint.groups):
            if group.combine == "best" and not space.is_stated(group):
                leaving = group.attributes if len(group.attributes) > 2 else group.attributes[:1]
                changes += [blueprint.with_group(Group((a,))) for a in leaving]
            elif g in sums[1:] and len(sums) > 2:
                other = sums[int(self.rng.integers(sums.index(g)))]
                merged = Group(group.attributes + blueprint.groups[other].attributes)
                changes.append(blueprint.with_group(merged))
        for changed in changes:
            yield 1.0, partial(self._as, one, changed)

    def _moved(self, one: Individual, a: int, group: int | None) -> Individual:
        """Into a group, or else on its own. Out of a plain sum, it becomes a factor."""
        if group is not None:
            return self._as(one, one.blueprint.joining(a, group))
        alone = one.blueprint.with_group(Group((a,)))
        return self._as(one, alone._replace(combine="product") if alone.combine == "sum" else alone)

    def _made_plain(self, one: Individual, selected: int) -> Individual:
        """With a merit that is the same for every query, in the place of a selected one."""
        plain = self.space.plainer[selected]
        latents = one.latents.copy()
        rows = self._rows[plain]
        latents[rows] = 0
        shared = min(len(rows), len(self._rows[selected]))  # the weight, and the common shape
        latents[rows[:shared]] = latents[self._rows[selected][:shared]]
        return self._as(replace(one, latents=latents), one.blueprint.renumbered({selected: plain}))

    def _best_of(self, one: Individual, *pair: int) -> Individual:
        """The two in one best-of, with any others that either shares one with."""
        groups = [
            g for g in one.blueprint.groups if g.combine == "best" and set(pair) & set(g.attributes)
        ]
        members = sorted({*pair, *(a for group in groups for a in group.attributes)})
        latents, weights = one.latents.copy(), self._weight[members]
        latents[weights] = latents[weights].max() + _STAND_IN * (not groups)
        changed = one.blueprint.with_group(Group(tuple(members), "best"))
        return self._as(replace(one, latents=latents), changed)

    def _with_group_of(self, child: Individual, father: Individual, group: Group) -> Individual:
        on = child.blueprint.attributes
        for a in group.attributes:
            if a not in on:
                twin = self.space.twins.get(a)
                child = self.toggled(child, a) if twin is None else self.switched(child, twin)
        child = self._inheriting(child, father, group.attributes, weight_too=True)
        return self._as(child, child.blueprint.with_group(group))

    def _with_rival_group(self, child: Individual, father: Individual, group: Group) -> Individual:
        """The father's group takes the place of the one most like it. Its others go elsewhere."""
        on, blueprint, twins = set(child.blueprint.attributes), child.blueprint, self.space.twins
        members = {a if a in on else twins.get(a, a) for a in group.attributes} & on
        members &= self.space.groupable
        sums = self._open_sums(blueprint)
        if not members or len(sums) < 2:
            return child
        rival = max(sums, key=lambda g: len(members & set(blueprint.groups[g].attributes)))
        others = [g for g in sums if g != rival]
        for a in sorted(set(blueprint.groups[rival].attributes) & self.space.groupable - members):
            blueprint = blueprint.joining(a, int(self.rng.choice(others)))
        for a in sorted(members):
            blueprint = blueprint.joining(a, rival)
        child = self._inheriting(child, father, members & set(group.attributes), weight_too=True)
        return self._as(child, blueprint)

    def _inheriting(
        self,
        child: Individual,
        father: Individual,
        attributes: Iterable[int],
        weight_too: bool = False,
    ) -> Individual:
        latents, scales = child.latents.copy(), child.scales.copy()
        for a in attributes:
            rows = self._rows[a][0 if weight_too else 1 :]
            latents[rows] = father.latents[rows]
            scales[rows] = father.scales[rows]
        return replace(child, latents=latents, scales=scales)

    def _open_sums(self, blueprint: Blueprint) -> list[int]:
        """The groups that an attribute may join."""
        return [
            g
            for g, group in enumerate(blueprint.groups)
            if group.combine == "sum" and not self.space.is_stated(group)
        ]

    def _as(self, one: Individual, blueprint: Blueprint) -> Individual:
        return replace(one, blueprint=self.space.tidy(blueprint))
