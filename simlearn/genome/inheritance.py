"""What the first seed's structure brings to a gene pool, as far as the rules allow."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simlearn.cases.kinds import Attribute, Merit
from simlearn.cases.schema import Schema
from simlearn.cases.statements import is_learned_ratio
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context
from simlearn.genome.rules import Rules
from simlearn.genome.seeds import counterpart
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Group


class Inheritance(NamedTuple):
    """`rules` are those of a search, as a seed keeps its parts even where there is none."""

    seed: Formula | None
    rules: Rules

    def attributes(self, plain: Schema) -> Iterator[Attribute]:
        """Its ratios, merits and other comparisons, beyond the cases' `plain` schema."""
        rules = self.rules
        for old in self.seed.schema.attributes if self.seed else ():
            if not set(old.case_columns) <= set(plain.case_columns):
                continue
            if isinstance(old, Merit):
                selectable = old.by is None or rules.may_be_context(old.by.column)
                if selectable and rules.may_have_merit(old.column):
                    yield old
            elif is_learned_ratio(old):
                renamed = {"name": f"{old.column} (ratio)", "reads": old.column}
                if rules.may_be_ratio(old.column):
                    yield old.model_copy(update=renamed)
            elif old.name not in plain.names and rules.may_be_compared_otherwise(old.column):
                yield old

    def heirs(self, schema: Schema) -> dict[int, int]:
        """For each of its attributes that the pool's `schema` has, the position there."""
        if self.seed is None:
            return {}
        olds = (counterpart(self.seed, attribute) for attribute in schema.attributes)
        return {old: new for new, old in enumerate(olds) if old is not None}

    def contexts(self, schema: Schema, shifted: np.ndarray) -> Iterator[Context]:
        """Its contexts, with their factors on the attributes that may be `shifted`."""
        if self.seed is None or not self.rules.allows("shifts"):
            return
        heirs, seed = self.heirs(schema), self.seed
        for levels, factors in zip(seed.schema.contexts, seed.structure.factors, strict=True):
            centre = np.ones((len(levels), len(schema)))
            centre[:, list(heirs.values())] = np.array(factors)[:, list(heirs)]
            centre[:, ~shifted] = 1
            if self.rules.may_be_context(levels.column):
                yield Context(levels, centre, shifted)

    def grouped(self, blueprint: Blueprint, schema: Schema, founders: Sequence[int]) -> Blueprint:
        """A `blueprint` of the `founders`, with the seed's groups and its way to combine them."""
        rules = self.rules
        if self.seed is None or self.seed.structure.is_linear or not rules.allows("groups"):
            return blueprint
        heirs, old = self.heirs(schema), self.seed.structure
        is_searched_for = old.combine in ("weakest", "product")
        if is_searched_for and rules.allows(old.combine) and not rules.stated.combine:
            blueprint = blueprint._replace(combine=old.combine)
        for members, within in old.groups:
            own = [heirs[a] for a in members if heirs.get(a) in founders]
            own = [a for a in own if rules.may_be_grouped(schema.attributes[a].column)]
            if within == "sum" or rules.allows("best"):
                blueprint = blueprint.with_group(Group(tuple(own), within))
        return blueprint
