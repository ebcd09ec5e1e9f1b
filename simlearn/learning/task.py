"""A learning task: the user's tables, knowledge and seeds, as the estimators are given them."""

import os
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import Alternatives
from simlearn.evolution.checkpoint import digest
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import Splitter
from simlearn.genome.genome import Genes, Genome, filters_of
from simlearn.genome.material import Material
from simlearn.genome.resolution import FEWEST_SEGMENTS
from simlearn.genome.seeds import Seeds
from simlearn.measure.measure import Measure
from simlearn.structure.document import to_document
from simlearn_filters import Knowledge


class Task(Material):
    """Takes the knowledge and the seeds in any form that a user may give."""

    def __init__(self, cases: Any, queries: Any, knowledge: Any, seeds: Any) -> None:
        super().__init__(cases, queries, read_knowledge(knowledge), seeds_of(seeds))

    def forbid(self, part: str) -> None:
        """Keep evolution from adding a part, as `structure.forbid` in the knowledge does."""
        stated = self.knowledge.structure
        structure = stated.model_copy(update={"forbid": [*stated.forbid, part]})
        self.knowledge = self.knowledge.model_copy(update={"structure": structure})

    def only(self, rows: np.ndarray) -> Self:
        """With these rows of the cases, which must be the queries too."""
        part = copy(self)
        part.cases = part.queries = self.cases.iloc[rows]
        part.offered = part.asked = [column[rows] for column in self.offered]
        part.forget_texts()
        return part

    def genome(self, filters: Any, segments: int = FEWEST_SEGMENTS) -> Genome:
        """That of a plain sum, before any evidence."""
        knowledge = self.knowledge.model_copy(update={"structure": Knowledge().structure})
        filters = filters_of(filters, knowledge)
        genes = Genes.mine(
            self.schema,
            self.offered,
            self.asked,
            knowledge,
            filters,
            seeds=self.seed_formulas,
            segments=segments,
        )
        return genes.genome(filters)

    def splitter(self, feedback: Feedback) -> Splitter[Feedback]:
        queries = None if self.queries is self.cases else self.queries
        return Splitter(feedback, self.cases, queries, self.schema)

    def identity(self) -> dict[str, str]:
        """Fingerprints of what a checkpoint depends on, other than the evidence and settings."""
        attributes = [a.model_dump_json(exclude_defaults=True) for a in self.schema.attributes]
        own_columns = self.queries[self.schema.unused].astype(str).to_numpy()
        options = [column.options() for column in self.asked if isinstance(column, Alternatives)]
        knowledge = [self.knowledge, *(known for _, known in sorted(self.query_knowledge.items()))]
        seeds = self.seeds and [
            [to_document(formula) for formula in self.seeds.measures],
            [weights.to_dict() for weights in self.seeds.weights],
            self.seeds.names,
        ]
        return {
            "cases": digest(attributes, [(c.values, c.store) for c in self.offered]),
            "queries": digest([(c.values, c.store) for c in self.asked], own_columns, *options),
            "knowledge": digest([one.model_dump_json(exclude_defaults=True) for one in knowledge]),
            "seeds": digest(seeds),
        }


def seeds_of(seeds: Any) -> Seeds | None:
    """Sort a learner's `seeds`: measures or their files, weight Series or dicts, and names."""
    if seeds is None:
        return None
    found = Seeds([], [], [])
    for seed in seeds if isinstance(seeds, list | tuple) else [seeds]:
        if isinstance(seed, Measure):
            found.measures.append(seed)
        elif isinstance(seed, pd.Series | Mapping):
            found.weights.append(pd.Series(seed, dtype=float))
        elif isinstance(seed, str) and seed in ("auto", "default", "forest"):
            found.names.append(seed)
        elif isinstance(seed, str | os.PathLike) and os.path.exists(seed):
            found.measures.append(Measure.load(seed))
        else:
            raise ValueError(
                f"unknown seed {seed!r:.60}: give a Measure or its file, a Series of weights, "
                "'auto', 'default' or 'forest'"
            )
    return found
