"""The measure that a user would have without feedback, which a learned one has to beat."""

from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

import pandas as pd

from simlearn.exchange.knowledge import read_knowledge
from simlearn.genome.seeds import Seeds, with_seed_kinds
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula
from simlearn_filters import AttributeKnowledge, Knowledge

_IGNORED = AttributeKnowledge(kind="ignore")
_TITLES = {
    "default": "the default measure",
    "knowledge": "the knowledge alone",
    "seed": "the seed",
}


class Baseline(NamedTuple):
    """A measure that has not learned from the feedback, and where it comes from."""

    name: Literal["default", "knowledge", "seed"]
    measure: Measure

    @property
    def title(self) -> str:
        return _TITLES[self.name]

    @property
    def is_indifferent(self) -> bool:
        """Whether it is the default of a measure that compares nothing, and so prefers no case."""
        attributes = self.measure.schema.attributes
        return self.name == "default" and all(a.form == "merit" for a in attributes)

    def widened(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The cases with a gap for each attribute that only a seed has. No query asks for it."""
        absent = [name for name in self.measure.kinds if name not in cases]
        return cases.reindex(columns=[*cases.columns, *absent]) if absent else cases


def baselines(
    learned: Measure,
    cases: pd.DataFrame,
    queries: pd.DataFrame | None = None,
    knowledge: Knowledge | None = None,
    seeds: Seeds | None = None,
) -> list[Baseline]:
    """The default measure, then the knowledge's and the first seed where there are such.

    The last is the one to beat. `learned` only says which attributes there are, and their kinds.
    """
    knowledge = about_attributes(read_knowledge(knowledge), learned, cases.columns)
    found = [Baseline("default", learned.untrained())]
    if _makes_claims(knowledge):
        knowledge = with_seed_kinds(knowledge, [learned], cases.columns)
        unused = {str(name): _IGNORED for name in cases.columns if name not in learned.kinds}
        knowledge = knowledge.model_copy(update={"attributes": knowledge.attributes | unused})
        stated = Measure.from_knowledge(knowledge, cases, queries)
        found.append(Baseline("knowledge", _for_queries_of(learned, stated)))
    if seeds and seeds.measures:
        found.append(Baseline("seed", _for_queries_of(learned, seeds.measures[0])))
    elif seeds and seeds.weights:
        stated = found[-1].measure
        weights = seeds.weights[0].reindex(stated.weights.index).fillna(seeds.weights[0].mean())
        found.append(Baseline("seed", stated.with_weights((weights / weights.sum()).to_dict())))
    return found


def _makes_claims(knowledge: Knowledge) -> bool:
    """Whether its measure can differ from the default one."""
    structure = knowledge.structure
    contexts = [context for context in structure.contexts if context.factors]
    return bool(
        knowledge.weights.order
        or any(known.has_claims for known in knowledge.attributes.values())
        or not structure.model_copy(update={"contexts": contexts}).is_plain
    )


def _for_queries_of(learned: Measure, other: Formula) -> Measure:
    """It takes every query that the learned measure takes."""
    schema = learned.schema
    known = [*schema.query_columns, *schema.unused, *schema.tested_query_columns]
    return Measure(other.schema.knowing(known), other.genes, other.structure, other.calibration)


def about_attributes(
    knowledge: Knowledge, measure: Measure, columns: Iterable[Hashable]
) -> Knowledge:
    """Without what it says of columns that the measure leaves out, as those of a front do."""
    unused = set(map(str, columns)) - set(map(str, measure.kinds))
    attributes = {name: a for name, a in knowledge.attributes.items() if name not in unused}
    order = [[name for name in names if name not in unused] for names in knowledge.weights.order]
    weights = knowledge.weights.model_copy(update={"order": order})
    structure = knowledge.structure.without_columns(unused)
    return knowledge.model_copy(
        update={"attributes": attributes, "weights": weights, "structure": structure}
    )
