"""The space of a search: its first structure, and which parts may come and go at what price."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np

from simlearn.cases.kinds import Attribute, Merit
from simlearn.cases.schema import Schema
from simlearn.cases.statements import is_learned_ratio
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import attributes_named
from simlearn.genome.inheritance import Inheritance
from simlearn.genome.material import Material
from simlearn.genome.rules import Rules
from simlearn.genome.space import INHERITED, PRICES, Space
from simlearn.structure.structure import Between, Group
from simlearn_filters.expert import naming

_USUAL_CHOICE = 8  # among so many candidates, a part has its plain price


@dataclass(frozen=True)
class Founding:
    """Attributes are positions in the gene pool's `schema`, which begins with the `material`'s."""

    material: Material
    schema: Schema
    rules: Rules
    inheritance: Inheritance
    useful: list[int]  # the attributes that may have weight
    stated_merits: set[int]
    n_founding_contexts: int  # the first ones, which are stated or inherited

    def space(self) -> Space:
        rules, schema, attributes = self.rules, self.schema, self.schema.attributes
        in_stated = {a for group in self._stated_groups for a in group.attributes}
        prices = self._prices() if rules.searching else {}
        optional = {a: price for a, price in prices.items() if a not in in_stated}
        groupable = {a for a in self.useful if rules.may_be_grouped(attributes[a].column)}
        columns = schema.columns
        space = Space(
            founder=self._founder(),
            optional=optional,
            twins=self._twins,
            plainer=_plainer_merits(attributes, list(optional)),
            contexts=tuple(range(len(rules.stated.contexts), len(schema.contexts))),
            groupable=frozenset(groupable - in_stated),
            stated_groups=self._stated_groups,
            combines=self._combines,
            may_take_best=rules.allows("best"),
            column=np.array([columns.index(attribute.column) for attribute in attributes]),
        )
        return replace(space, founder=space.tidy(space.founder))

    def _is_plain(self, a: int) -> bool:
        return a < len(self.material.schema)

    @cached_property
    def _twins(self) -> dict[int, int]:
        twins: dict[int, int] = {}
        for a, attribute in enumerate(self.schema.attributes):
            if not self._is_plain(a) and is_learned_ratio(attribute):
                difference = self.schema.position(attribute.column)
                twins |= {a: difference, difference: a}
        return twins

    @cached_property
    def _inherited(self) -> set[int]:
        return set(self.inheritance.heirs(self.schema).values())

    @cached_property
    def _further(self) -> tuple[list[int], list[int]]:
        """The merits that must stay, as they are all that their columns have; and the optional."""
        settled = self._twins.keys() | self.stated_merits
        further = [a for a in self.useful if not self._is_plain(a) and a not in settled]
        if self.material.shares_columns or self.stated_merits:
            return [], further
        selected = [a for a in further if self.schema.attributes[a].query_columns]
        return [a for a in further if a not in selected], selected

    def _founders(self) -> list[int]:
        needed, optional = self._further
        founders = [a for a in self.useful if self._is_plain(a) or a in self.stated_merits] + needed
        switched = {a: twin for a, twin in self._twins.items() if twin in self._inherited}
        founders = [switched.get(a, a) for a in founders]
        founders += [a for a in optional if a in self._inherited]
        if not founders and not self.material.shares_columns:
            raise ValueError(
                "the queries share no column with the cases, and no column can have a merit"
            )
        return founders or list(range(len(self.material.schema)))

    def _founder(self) -> Blueprint:
        founders, combine = self._founders(), self._combines[0]
        groups: tuple[Group, ...] = (Group(tuple(founders)),)
        if combine != "sum" and not self._stated_groups:  # the weakest attribute, or their product
            groups = tuple(Group((a,)) for a in founders)
        blueprint = Blueprint(groups, combine, tuple(range(self.n_founding_contexts)))
        blueprint = self.inheritance.grouped(blueprint, self.schema, founders)
        for members, within in self._stated_groups:
            blueprint = blueprint.with_group(Group(tuple(set(members) & set(founders)), within))
        return blueprint

    def _prices(self) -> dict[int, float]:
        attributes, (_, optional) = self.schema.attributes, self._further
        sorts = {a: _sort_of(attributes[a]) for a in optional}
        rivals = Counter(sorts.values())
        prices = {a: PRICES[s] + log(max(rivals[s] / _USUAL_CHOICE, 1)) for a, s in sorts.items()}
        prices |= {a: INHERITED for a in optional if a in self._inherited}
        # A column's first comparison may give way to its others.
        rivalled = {attributes[a].column for a in optional if sorts[a] == "comparison"}
        plain = range(len(self.material.schema))
        return prices | {a: 0.0 for a in plain if attributes[a].column in rivalled}

    @cached_property
    def _stated_groups(self) -> tuple[Group, ...]:
        groups = []
        for number, group in enumerate(self.rules.stated.groups):
            with naming(f"structure.groups[{number}]"):
                named = [attributes_named(self.schema, name)[0] for name in group.attributes]
                for a in named:
                    if not self._is_plain(a) and a not in self.stated_merits:
                        raise ValueError(f"state {self.schema.names[a]!r} among the merits too")
            twins = [self._twins[a] for a in named if a in self._twins]
            groups.append(Group((*named, *twins), group.combine))
        return tuple(groups)

    @cached_property
    def _combines(self) -> tuple[Between, ...]:
        if stated := self.rules.stated.combine:
            return (stated,)
        others: tuple[Between, ...] = ("weakest", "product")
        return ("sum", *filter(self.rules.allows, others))


def _plainer_merits(attributes: Sequence[Attribute], optional: list[int]) -> dict[int, int]:
    """For each optional merit that the query selects, the one that it does not."""
    merits = {a: attributes[a] for a in optional if attributes[a].form == "merit"}
    plain = {merit.column: a for a, merit in merits.items() if not merit.query_columns}
    return {
        a: plain[merit.column]
        for a, merit in merits.items()
        if merit.query_columns and merit.column in plain
    }


def _sort_of(attribute: Attribute) -> str:
    if isinstance(attribute, Merit):
        return "selected merit" if attribute.by else "merit"
    return "comparison"
