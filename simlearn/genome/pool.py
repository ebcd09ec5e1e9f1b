"""The gene pool: every attribute and context that an individual may have, on one genome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Any, NamedTuple, Self

import numpy as np

from simlearn.cases.alternatives import encode_attribute, encode_context
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.kinds import Attribute, Levels, Merit
from simlearn.cases.schema import Encoded, Schema, encode_each
from simlearn.genome import candidates
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context
from simlearn.genome.genome import Genes, Genome, Unstretched, Unweighted, filters_of
from simlearn.genome.material import Judged, Material
from simlearn.genome.resolution import FEWEST_SEGMENTS
from simlearn.genome.rules import Rules
from simlearn.genome.seeds import counterpart, is_learned_ratio
from simlearn.genome.space import PRICES, Space
from simlearn.structure.structure import Between, Group, Structure, as_factors
from simlearn_filters import Expert, Filter, Knowledge
from simlearn_filters.expert import naming

_USUAL_CHOICE = 8  # among so many candidates, a part has its plain price
_MOST_SYMMETRY_CHECKS = 200


class Expression(NamedTuple):
    """One blueprint, on a genome of its own."""

    genome: Genome
    blueprint: Blueprint  # renumbered for that genome
    structure: Structure  # with the contexts' expected factors
    contexts: list[Context]
    asked: Encoded
    offered: Encoded
    attributes: list[int]  # their positions in the pool


@dataclass(frozen=True)
class Mining:
    """How finely curves and tables are resolved; see `Genes.mine`."""

    segments: int
    sparing: bool = False
    follows_evidence: bool = True


class GenePool:
    """The cases' own comparisons come first, and then ratios, other comparisons and merits.

    Parameters
    ----------
    searching : bool
        Whether to offer more than the knowledge states.
    inheriting : bool
        Whether the first seed brings its structure along.
    """

    def __init__(
        self,
        material: Material,
        filters: Any,
        judged: Judged,
        mining: Mining,
        *,
        searching: bool,
        inheriting: bool,
    ) -> None:
        self.material = material
        self.filters = filters_of(filters, material.knowledge)
        self.rules = Rules(material, self.filters, searching)
        self.n_plain = len(material.schema)
        self._seed = material.seed_formulas[0] if inheriting and material.seed_formulas else None
        self._stated_merits = [
            candidates.stated_merit(material, merit, f"structure.merits[{number}]")
            for number, merit in enumerate(self.rules.stated.merits)
        ]
        shifting = candidates.context_levels(material, self.rules, judged)
        further = self._further_attributes(shifting, judged)
        unresolved = material.schema.with_attributes([*material.schema.attributes, *further])
        offered = encode_each(further, lambda one: one.encode_cases(material.cases))
        as_cases = {one.name: column for one, column in zip(further, offered, strict=True)}
        self.offered = material.offered + offered
        self.asked = material.asked + encode_each(
            further,
            lambda one: (
                as_cases[one.name]
                if material.queries is material.cases and one.form != "merit"
                else encode_attribute(one, material.queries)
            ),
        )
        self.genes = Genes.mine(
            unresolved,
            self.offered,
            self.asked,
            material.knowledge,
            self.filters,
            judged=judged[:2] if mining.follows_evidence else None,
            seeds=material.seed_formulas,
            segments=mining.segments,
            # On one scale, a cell that a single pair consults could explain that pair away.
            sparing=mining.sparing or judged.one_scale,
            decisive=judged.decisive() if judged.one_scale else None,
        )
        self.contexts = self._contexts(unresolved, shifting)
        levels = [context.levels for context in self.contexts]
        self.asked += [encode_context(context, material.queries) for context in levels]
        self.schema = material.schema.with_attributes(self.genes.schema.attributes, levels)
        asking = np.unique(judged.query_rows)
        given = self.schema.given([column[asking] for column in self.asked])
        self._asked_for = np.count_nonzero(given, axis=0) > 0
        self.space = self._space()

    @classmethod
    def before_evidence(cls, material: Material, filters: Any) -> Self:
        """What the knowledge and the first seed state, as if each query had met some case."""
        rows = np.arange(len(material.queries))
        judged = Judged(rows, rows % len(material.cases), np.zeros(len(rows)))
        mining = Mining(FEWEST_SEGMENTS, follows_evidence=False)
        return cls(material, filters, judged, mining, searching=False, inheriting=True)

    @cached_property
    def genome(self) -> Genome:
        """For the search. A weight's share means nothing before the attributes are chosen."""
        filters = [
            Expert(_without_weights(one.knowledge)) if isinstance(one, Expert) else one
            for one in self.filters
        ]
        genes = self.genes._replace(schema=self.schema, idle=())
        return genes.genome([*filters, Unstretched()])

    def express(self, blueprint: Blueprint, whole: bool = True) -> Expression:
        """The genome that has just the blueprint's attributes, named as the user knows them.

        A comparison that is off stays if it may yet be asked for, or if a filter could name it. It
        has no weight if the blueprint is not `whole`, and so has dropped columns on purpose.
        """
        on, attributes = blueprint.attributes, self.schema.attributes
        ratios = {self.space.twins[a]: a for a in on if self.space.is_ratio(a)}
        columns_on = {attributes[a].column for a in on}
        staying = [
            a
            for a in range(self.n_plain)
            if a not in on and a not in ratios and self._stays(a, columns_on)
        ]
        kept = sorted([*on, *staying], key=self.space.plain_twin)
        contexts = [self.contexts[c].only(kept) for c in blueprint.contexts]
        schema = self.material.schema.with_attributes(
            attributes=[
                _as_column(attributes[a]) if a in ratios.values() else attributes[a] for a in kept
            ],
            contexts=[context.levels for context in contexts],
        )
        position = {a: number for number, a in enumerate(kept)}
        off = tuple(position[a] for a in staying if not whole or self._asked_for[a])
        genes = self.genes.only(kept, schema)
        filters = [*self.filters, *[Unstretched()] * (blueprint.combine == "product")]
        off = tuple(a for a in off if not (whole and a in genes.idle))
        own = blueprint.renumbered(position)._replace(contexts=tuple(range(len(contexts))))
        groups = tuple(
            group
            for group, in_pool in zip(own.groups, blueprint.groups, strict=True)
            if own.combine != "sum" or group.combine == "best" or self.space.is_stated(in_pool)
        )
        places = [self.asked[len(self.schema) + c] for c in blueprint.contexts]
        return Expression(
            genome=genes.genome([*filters, *[Unweighted(off)] * bool(off)]),
            blueprint=own,
            structure=Structure(groups, own.combine, tuple(as_factors(c.centre) for c in contexts)),
            contexts=contexts,
            asked=[self.asked[a] for a in kept] + places,
            offered=[self.offered[a] for a in kept],
            attributes=kept,
        )

    def _stays(self, comparison: int, columns_on: set[str | int]) -> bool:
        column = self.schema.attributes[comparison].column
        named = self.rules.is_mentioned(column) or any(
            not isinstance(one, Filter) or str(column) in str(getattr(one, "attributes", ""))
            for one in self.filters
        )
        return named or (self.material.shares_columns and column not in columns_on)

    def _further_attributes(self, shifting: list[Levels], judged: Judged) -> list[Attribute]:
        material, rules = self.material, self.rules
        further: list[Attribute | None] = [*self._stated_merits, *self._inherited_attributes()]
        for attribute in material.schema.attributes:
            if attribute.column in material.queries and rules.may_be_ratio(attribute.column):
                further.append(candidates.ratio_of(attribute, material))
        if rules.allows("comparisons") and material.shares_columns:
            others = other_comparisons(material.schema, material.cases, material.queries)
            further += [other for other in others if self._may_compare_by(other, judged)]
        if not (material.shares_columns or self._stated_merits):
            # Nothing else can be learned, so each column has a merit even without a search.
            further += candidates.merits_to_try(material, Rules(material, self.filters, True))
        elif rules.allows("merits"):
            further += candidates.merits_to_try(material, rules)
        if rules.allows("merits") and rules.allows("contexts"):
            merits = [a for a in further if isinstance(a, Merit) and a.by is None]
            merits = [merit for merit in merits if rules.may_have_merit(merit.column)]
            further += candidates.selected_merits_to_try(material, merits, shifting, judged)
        by_name: dict[Any, Attribute] = {}
        for found in filter(None, further):
            if found.name not in material.schema.names:
                by_name.setdefault(found.name, found)
        return list(by_name.values())

    def _may_compare_by(self, other: Attribute, judged: Judged) -> bool:
        rules, cases = self.rules, self.material.cases
        if not all(map(rules.may_be_compared_otherwise, other.case_columns)):
            return False
        if not any(map(rules.is_symmetric, other.case_columns)):
            return True
        some = other.encode_cases(cases.iloc[judged.case_rows[:_MOST_SYMMETRY_CHECKS]])
        similarity = other.place_all(some, some).read(other.default_genes())
        both = np.ix_(~some.missing, ~some.missing)
        return bool(np.allclose(similarity[both], similarity[both].T))

    def _inherited_attributes(self) -> list[Attribute]:
        """The first seed's ratios, merits and other comparisons that the rules allow."""
        rules = Rules(self.material, self.filters, searching=True)
        inherited: list[Attribute] = []
        for old in self._seed.schema.attributes if self._seed else ():
            if not all(column in self.material.schema.case_columns for column in old.case_columns):
                continue
            if isinstance(old, Merit):
                selectable = old.by is None or rules.may_be_context(old.by.column)
                inherited += [old] * (rules.may_have_merit(old.column) and selectable)
            elif is_learned_ratio(old) and rules.may_be_ratio(old.column):
                update = {"name": f"{old.column} (ratio)", "reads": old.column}
                inherited.append(old.model_copy(update=update))
            elif old.name not in self.material.schema.names and not is_learned_ratio(old):
                inherited += [old] * rules.may_be_compared_otherwise(old.column)
        return inherited

    def _contexts(self, schema: Schema, shifting: list[Levels]) -> list[Context]:
        """The stated ones, then the first seed's, and then those to try."""
        shifted = np.array([self.rules.may_be_shifted(a.column) for a in schema.attributes])
        found: dict[str, Context] = {}
        for number, known in enumerate(self.rules.stated.contexts):
            source = f"structure.contexts[{number}]"
            stated = candidates.stated_context(self.material, known, schema, source)
            free = stated.free if known.attributes else stated.free & shifted
            found[known.column] = stated._replace(free=free)
        rules = Rules(self.material, self.filters, searching=True)
        if self._seed and rules.allows("shifts"):
            heirs = self._heirs(schema)
            seed = self._seed
            for levels, factors in zip(seed.schema.contexts, seed.structure.factors, strict=True):
                centre = np.ones((len(levels), len(schema)))
                centre[:, list(heirs.values())] = np.array(factors)[:, list(heirs)]
                centre[:, ~shifted] = 1
                if rules.may_be_context(levels.column):
                    found.setdefault(str(levels.column), Context(levels, centre, shifted))
        self._founding_contexts = len(found)
        for levels in shifting if self.rules.allows("shifts") and shifted.any() else ():
            centre = np.ones((len(levels), len(schema)))
            found.setdefault(str(levels.column), Context(levels, centre, shifted))
        return list(found.values())

    def _heirs(self, schema: Schema) -> dict[int, int]:
        """For each attribute of the first seed that the pool has, its position there."""
        heirs = {}
        for a, attribute in enumerate(schema.attributes):
            if self._seed and (old := counterpart(self._seed, attribute)) is not None:
                heirs[old] = a
        return heirs

    def _space(self) -> Space:
        rules, schema, attributes = self.rules, self.schema, self.schema.attributes
        twins: dict[int, int] = {}
        for a, attribute in enumerate(attributes):
            if a >= self.n_plain and is_learned_ratio(attribute):
                difference = schema.position(attribute.column)
                twins |= {a: difference, difference: a}
        useful = [
            a
            for a, attribute in enumerate(attributes)
            if self._asked_for[a] or self.rules.is_mentioned(attribute.name)
            if a not in self.genes.idle and not rules.has_no_weight(attribute.column)
        ]
        stated_groups = self._stated_groups(twins)
        in_stated = {a for group in stated_groups for a in group.attributes}
        stated = {schema.position(merit.name) for merit in self._stated_merits}
        further = [a for a in useful if a >= self.n_plain and a not in twins and a not in stated]
        needed = []
        if not (self.material.shares_columns or stated):
            needed = [a for a in further if not attributes[a].query_columns]
        inherited = set(self._heirs(schema).values())
        founders = [a for a in useful if a < self.n_plain or a in stated] + needed
        founders = [twins[a] if twins.get(a) in inherited else a for a in founders]
        founders += [a for a in further if a in inherited and a not in needed]
        if not founders and not self.material.shares_columns:
            raise ValueError(
                "the queries share no column with the cases, and no column can have a merit"
            )
        founders = founders or list(range(self.n_plain))
        # Like a column's comparison, a merit that is all that the column has is there to stay.
        further = [a for a in further if a not in needed]
        optional = self._prices(further, inherited) if rules.searching else {}
        merits = [a for a in optional if attributes[a].form == "merit" and a not in in_stated]
        selected = [a for a in merits if attributes[a].query_columns]
        plain = {attributes[a].column: a for a in merits if a not in selected}
        combines = self._combines()
        space = Space(
            founder=self._founder(founders, stated_groups, combines),
            optional={a: price for a, price in optional.items() if a not in in_stated},
            twins=twins,
            plainer={
                a: plain[attributes[a].column] for a in selected if attributes[a].column in plain
            },
            contexts=tuple(range(len(rules.stated.contexts), len(self.contexts))),
            groupable=frozenset(
                a
                for a in useful
                if rules.may_be_grouped(attributes[a].column) and a not in in_stated
            ),
            stated_groups=stated_groups,
            combines=combines,
            may_take_best=rules.allows("best"),
            column=np.array([schema.columns.index(attribute.column) for attribute in attributes]),
        )
        return replace(space, founder=space.tidy(space.founder))

    def _prices(self, further: list[int], inherited: set[int]) -> dict[int, float]:
        attributes = self.schema.attributes
        sorts = {a: _sort_of(attributes[a]) for a in further}
        rivals = {sort: list(sorts.values()).count(sort) for sort in set(sorts.values())}
        prices = {
            a: -1.0 if a in inherited else PRICES[sort] + log(max(rivals[sort] / _USUAL_CHOICE, 1))
            for a, sort in sorts.items()
        }
        # A column's first comparison may give way to its others.
        rivalled = {attributes[a].column for a in further if sorts[a] == "comparison"}
        return prices | {a: 0.0 for a in range(self.n_plain) if attributes[a].column in rivalled}

    def _stated_groups(self, twins: dict[int, int]) -> tuple[Group, ...]:
        stated = {merit.name for merit in self._stated_merits}
        groups = []
        for number, group in enumerate(self.rules.stated.groups):
            with naming(f"structure.groups[{number}]"):
                named = [candidates.attributes_named(self.schema, n)[0] for n in group.attributes]
                for a in named:
                    if a >= self.n_plain and self.schema.names[a] not in stated:
                        raise ValueError(f"state {self.schema.names[a]!r} among the merits too")
            both = [*named, *(twins[a] for a in named if a in twins)]
            groups.append(Group(tuple(both), group.combine))
        return tuple(groups)

    def _combines(self) -> tuple[Between, ...]:
        if stated := self.rules.stated.combine:
            return (stated,)
        others: tuple[Between, ...] = ("weakest", "product")
        return ("sum", *filter(self.rules.allows, others))

    def _founder(
        self, founders: list[int], stated_groups: Sequence[Group], combines: Sequence[Between]
    ) -> Blueprint:
        combine = combines[0]
        blueprint = Blueprint(
            (Group(tuple(founders)),), combine, tuple(range(self._founding_contexts))
        )
        if combine != "sum" and not stated_groups:  # the weakest attribute, or their product
            blueprint = blueprint._replace(groups=tuple(Group((a,)) for a in founders))
        rules = Rules(self.material, self.filters, searching=True)
        if self._seed and not self._seed.structure.is_linear and rules.allows("groups"):
            heirs, old = self._heirs(self.schema), self._seed.structure
            if not self.rules.stated.combine and old.combine in ("weakest", "product"):
                combine = old.combine if rules.allows(old.combine) else combine
            for members, within in old.groups:
                own = [heirs[a] for a in members if heirs.get(a) in founders]
                own = [a for a in own if rules.may_be_grouped(self.schema.attributes[a].column)]
                if within == "sum" or rules.allows("best"):
                    blueprint = blueprint.with_group(Group(tuple(own), within))
        for members, within in stated_groups:
            blueprint = blueprint.with_group(Group(tuple(set(members) & set(founders)), within))
        return blueprint._replace(combine=combine)


def _sort_of(attribute: Attribute) -> str:
    if isinstance(attribute, Merit):
        return "selected merit" if attribute.by else "merit"
    return "comparison"


def _as_column(ratio: Attribute) -> Attribute:
    return ratio.model_copy(update={"name": ratio.column, "reads": None})


def _without_weights(knowledge: Knowledge) -> Knowledge:
    def unweighted(entry: Any) -> Any:
        return entry.model_copy(update={"weight": None})

    merits = list(map(unweighted, knowledge.structure.merits))
    return Knowledge.model_construct(
        attributes={name: unweighted(known) for name, known in knowledge.attributes.items()},
        structure=knowledge.structure.model_copy(update={"merits": merits}),
    )
