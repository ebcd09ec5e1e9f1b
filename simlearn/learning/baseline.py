"""The measure that a user would have without feedback, which a learned one has to beat."""

from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple, cast

import pandas as pd

from simlearn.exchange.knowledge import read_knowledge
from simlearn.genome.seeds import Seeds, with_seed_kinds
from simlearn.measure.measure import Measure
from simlearn_filters import Knowledge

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
    if knowledge.weights.order or knowledge.attributes != knowledge.kinds_only().attributes:
        cases = cases[list(learned.kinds)]
        knowledge = with_seed_kinds(knowledge, [learned], cases.columns)
        found.append(Baseline("knowledge", Measure.from_knowledge(knowledge, cases, queries)))
    if seeds and seeds.measures:
        found.append(Baseline("seed", cast(Measure, seeds.measures[0])))
    elif seeds and seeds.weights:
        stated = found[-1].measure
        weights = seeds.weights[0]
        genes = stated.genes.copy()
        genes[: len(stated.weights)] = weights.reindex(stated.weights.index).fillna(weights.mean())
        found.append(Baseline("seed", Measure(stated.schema, genes)))
    return found


def about_attributes(
    knowledge: Knowledge, measure: Measure, columns: Iterable[Hashable]
) -> Knowledge:
    """Without what it says of columns that the measure leaves out, as those of a front do."""
    unused = set(map(str, columns)) - set(map(str, measure.kinds))
    attributes = {name: a for name, a in knowledge.attributes.items() if name not in unused}
    order = [[name for name in names if name not in unused] for names in knowledge.weights.order]
    weights = knowledge.weights.model_copy(update={"order": order})
    return knowledge.model_copy(update={"attributes": attributes, "weights": weights})
