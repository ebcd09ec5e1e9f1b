"""The blueprints that evolution may try, and the price of each one's complexity."""

from dataclasses import dataclass
from math import comb, log

import numpy as np

from simlearn.genome.blueprint import Blueprint
from simlearn.structure.structure import Between, Group

# Prices are in nats: a part must make the evidence e^price times as likely. They are about what
# the best of many useless parts gains by chance, so that a plain teacher gets a plain measure.
PRICES = {"ratio": 0.25, "comparison": 4.0, "merit": 3.0, "selected merit": 4.0}
_FIRST_RATIO, _CONTEXT, _BEST, _GROUP = 1.0, 6.0, 5.0, 2.0
# A false weakest group does much harm on cases unlike those judged, and a false product little.
_TOPS = {"weakest": 8.0, "product": 3.0}
_PLACE_IN_A_GROUP = 0.5  # times the information in the choice of a group
INHERITED = -1.0  # for a part of the seed, which stays unless the evidence objects
MOST_CONTEXTS = 3


@dataclass(frozen=True)
class Space:
    """Attributes and contexts are positions in the gene pool."""

    founder: Blueprint  # what is stated, and the first seed's structure
    optional: dict[int, float]  # the attributes that may come and go, with their prices
    twins: dict[int, int]  # a number's difference and its ratio, each way round
    plainer: dict[int, int]  # for a merit that the query selects, the one that it does not
    contexts: tuple[int, ...]  # those that may come and go
    groupable: frozenset[int]
    stated_groups: tuple[Group, ...]  # with the twins of their attributes
    combines: tuple[Between, ...]
    may_take_best: bool
    column: np.ndarray  # (attributes,) a number for each one's column
    departure: float = 0.0  # the price of any change to the founder

    @property
    def is_open(self) -> bool:
        regroups = self.groupable and (self.may_take_best or self.combines != ("sum",))
        return bool(self.optional or self.twins or self.contexts or regroups or self.combines[1:])

    def is_stated(self, group: Group) -> bool:
        return any(group.attributes[0] in stated.attributes for stated in self.stated_groups)

    def is_ratio(self, attribute: int) -> bool:
        return self.twins.get(attribute, attribute) < attribute

    def plain_twin(self, attribute: int) -> int:
        """A ratio's difference, and any other attribute itself."""
        return min(attribute, self.twins.get(attribute, attribute))

    def tidy(self, blueprint: Blueprint) -> Blueprint:
        """The one way to write a blueprint, so that equal ones are seen to be."""
        stated: list[Group] = []
        best: list[Group] = []
        sums: list[Group] = []
        for attributes, within in blueprint.groups:
            group = Group(tuple(sorted(attributes)), within if len(attributes) > 1 else "sum")
            if attributes and self.is_stated(group):
                stated.append(group)
            elif attributes:
                (best if group.combine == "best" else sums).append(group)
        combine = blueprint.combine
        if len(stated + best + sums) == 1 and "sum" in self.combines:
            combine = "sum"
        if combine == "sum" and sums:
            sums = [Group(tuple(sorted(a for group in sums for a in group.attributes)))]
        groups = (*sorted(sums), *sorted(best), *sorted(stated))
        return Blueprint(groups, combine, tuple(sorted(set(blueprint.contexts))))

    def price(self, blueprint: Blueprint) -> float:
        attributes, founders = blueprint.attributes, set(self.founder.attributes)
        price = sum(self.optional.get(a, 0.0) for a in attributes)
        switched = sum(a in self.twins and a not in founders for a in attributes)
        if switched:  # a teacher who judges some numbers by ratio may well judge them all so
            choices = log(comb(len(self.twins) // 2, switched))
            price += _FIRST_RATIO + PRICES["ratio"] * switched + _PLACE_IN_A_GROUP * choices
        for context in blueprint.contexts:
            new = context not in self.founder.contexts
            price += _CONTEXT + log(len(self.contexts)) if new else INHERITED
        price += self.departure * (blueprint != self.founder)
        return price + self._price_of_groups(blueprint)

    def grouping(self, blueprint: Blueprint) -> tuple[Between, frozenset[Group]]:
        """How the blueprint groups its columns, whichever comparisons and merits they have."""
        groups = [
            Group(tuple(sorted(set(self.column[list(attributes)].tolist()))), within)
            for attributes, within in blueprint.groups
            if within == "best" or blueprint.combine != "sum"
        ]
        return blueprint.combine, frozenset(groups)

    def _price_of_groups(self, blueprint: Blueprint) -> float:
        if self.grouping(blueprint) == self.grouping(self.founder):
            return 0.0 if blueprint.is_linear else INHERITED
        own = [group for group in blueprint.groups if not self.is_stated(group)]
        n = len(blueprint.attributes)
        price = 0.0
        for attributes, within in own:
            if within == "best":
                price += _BEST + _PLACE_IN_A_GROUP * len(attributes) * log(n)
        if blueprint.combine != "sum":
            sizes = np.array([len(group.attributes) for group in own])
            information = float(-(sizes * np.log(sizes / sizes.sum())).sum())
            price += (
                _TOPS[blueprint.combine]
                + _GROUP * max(len(own) - 1, 0)
                + _PLACE_IN_A_GROUP * information
            )
        return price
