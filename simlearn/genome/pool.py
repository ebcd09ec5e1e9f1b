"""The gene pool: every attribute and context that an individual may have, on one genome."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from simlearn.cases.alternatives import encode_context
from simlearn.cases.kinds import Attribute, Levels, Merit
from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import candidates
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context
from simlearn.genome.founding import Founding
from simlearn.genome.genome import Genes, Genome, Unstretched, Unweighted, filters_of
from simlearn.genome.inheritance import Inheritance
from simlearn.genome.material import Judged, Material
from simlearn.genome.partners import partners_to_try, with_learned_partners
from simlearn.genome.resolution import FEWEST_SEGMENTS
from simlearn.genome.rules import Rules
from simlearn.structure.structure import Structure, as_factors
from simlearn_filters import Expert, Filter, Knowledge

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
        seed = material.seed_formulas[0] if inheriting and material.seed_formulas else None
        self._inheritance = Inheritance(seed, Rules(material, self.filters, searching=True))
        self._stated_merits = [
            candidates.stated_merit(material, merit, f"structure.merits[{number}]")
            for number, merit in enumerate(self.rules.stated.merits)
        ]
        shifting = candidates.context_levels(material, self.rules, judged)
        further = self._further_attributes(shifting, judged)
        plain = with_learned_partners(material, judged, self.rules)
        unresolved = material.schema.with_attributes([*plain, *further])
        columns = [material.encoded(attribute) for attribute in further]
        self.asked = material.asked + [asked for asked, _ in columns]
        self.offered = material.offered + [offered for _, offered in columns]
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
        self.contexts, n_founding_contexts = self._contexts(unresolved, shifting, judged)
        levels = [context.levels for context in self.contexts]
        self.asked += [encode_context(context, material.queries) for context in levels]
        self.schema = material.schema.with_attributes(self.genes.schema.attributes, levels)
        asking = np.unique(judged.query_rows)
        given = self.schema.given([column[asking] for column in self.asked])
        self._asked_for = np.count_nonzero(given, axis=0) > 0
        self.space = Founding(
            material=material,
            schema=self.schema,
            rules=self.rules,
            inheritance=self._inheritance,
            useful=self._useful(),
            stated_merits={self.schema.position(merit.name) for merit in self._stated_merits},
            n_founding_contexts=n_founding_contexts,
        ).space()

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
        genes = self.genes._replace(schema=self.schema, idle=(), held=())
        return genes.genome([*filters, Unstretched()])

    def express(self, blueprint: Blueprint, whole: bool = True) -> Expression:
        """The genome that has just the blueprint's attributes, named as the user knows them.

        An attribute that is off stays if it may yet be asked for, or if a filter could name it. It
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
        stated = [self.schema.position(merit.name) for merit in self._stated_merits]
        staying += [a for a in stated if a not in on]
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
        further: list[Attribute | None] = [*self._stated_merits]
        further += self._inheritance.attributes(material.schema)
        for attribute in material.schema.attributes:
            if attribute.column in material.queries and rules.may_be_ratio(attribute.column):
                further.append(candidates.ratio_of(attribute, material))
        if rules.allows("comparisons") and material.shares_columns:
            others = material.other_comparisons()
            others += partners_to_try(material, judged)
            further += [other for other in others if self._may_compare_by(other, judged)]
        if not (material.shares_columns or self._stated_merits):
            # Nothing else can be learned, so each column has a merit even without a search.
            further += candidates.merits_to_try(material, self._inheritance.rules)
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

    def _founding_contexts(
        self, schema: Schema, shifted: np.ndarray, judged: Judged
    ) -> dict[str, Context]:
        """The stated ones, and then the first seed's."""
        found: dict[str, Context] = {}
        for number, known in enumerate(self.rules.stated.contexts):
            source = f"structure.contexts[{number}]"
            stated = candidates.stated_context(self.material, known, schema, source)
            free = stated.free if known.attributes else stated.free & shifted
            found[known.column] = stated._replace(free=free)
        for inherited in self._inheritance.contexts(schema, shifted):
            column = inherited.levels.column
            asked = self.material.queries.reindex(columns=[column])[column]
            # Without evidence, its factors would only wander within their priors.
            free = inherited.free & asked.notna().to_numpy()[judged.query_rows].any()
            found.setdefault(str(column), inherited._replace(free=free))
        return found

    def _contexts(
        self, schema: Schema, shifting: list[Levels], judged: Judged
    ) -> tuple[list[Context], int]:
        """The founder's and then those to try; and how many are the founder's."""
        shifted = np.array([self.rules.may_be_shifted(a.column) for a in schema.attributes])
        found = self._founding_contexts(schema, shifted, judged)
        n_founding = len(found)
        for levels in shifting if self.rules.allows("shifts") and shifted.any() else ():
            centre = np.ones((len(levels), len(schema)))
            found.setdefault(str(levels.column), Context(levels, centre, shifted))
        return list(found.values()), n_founding

    def _useful(self) -> list[int]:
        return [
            a
            for a, attribute in enumerate(self.schema.attributes)
            if self._asked_for[a] or self.rules.is_mentioned(attribute.name)
            if a not in self.genes.idle and not self.rules.has_no_weight(attribute.column)
        ]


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
