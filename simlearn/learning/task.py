"""A learning task: the user's tables, knowledge and seeds, checked and encoded once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from simlearn.cases.schema import Schema
from simlearn.cluster.evaluators import open_evaluator
from simlearn.evolution.checkpoint import digest
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.objectives import Objective
from simlearn.fitness.ranking import RankingProblem
from simlearn.genome.genome import Genome
from simlearn.genome.resolution import segments_for
from simlearn.genome.seeds import seeds_of, with_seed_kinds, with_seed_symbols
from simlearn_filters import Knowledge


class Task:
    """Cases and queries, ready for any feedback about them."""

    def __init__(self, cases: Any, queries: Any, knowledge: Any, seeds: Any) -> None:
        self.cases, self.queries = tables(cases, queries)
        self.seeds, self.knowledge = seeds_of(seeds), Knowledge.of(knowledge)
        self._seed_measures = self.seeds.measures if self.seeds else []
        kinds = with_seed_kinds(self.knowledge, self._seed_measures, self.cases.columns)
        schema = Schema.infer(self.cases, kinds, None if queries is None else self.queries)
        self.schema = with_seed_symbols(schema, self._seed_measures)
        self.asked = self.offered = self.schema.encode_cases(self.cases)
        if queries is not None:
            self.asked = self.schema.encode_queries(self.queries, self.cases.columns)

    def lists(self, feedback: Feedback) -> Lists:
        return Lists(feedback, self.cases, self.queries)

    def genome(self, filters: Any, lists: Lists | None = None, refining: bool = True) -> Genome:
        """Refinement's priors tie rarely judged genes together. Selection needs fewer of them."""
        judged = None if lists is None else lists.pairs
        each = len(lists.case_rows) / len(self.schema) if lists and refining else 0
        return Genome.build(
            *(self.schema, self.offered, self.asked, self.knowledge, filters),
            judged=judged,
            seeds=self._seed_measures,
            segments=segments_for(each),
            sparing=not refining,
        )

    @contextmanager
    def problem(
        self, genome: Genome, lists: Lists, objective: Objective, *evaluation: Any
    ) -> Iterator[RankingProblem]:
        """The lists, placed and held by an evaluator for `(n_jobs, cluster)`."""
        shards = lists.shards(genome.schema, self.asked, self.offered)
        with open_evaluator(shards, *evaluation) as evaluator:
            yield RankingProblem(genome.schema, evaluator, objective)

    def identity(self, lists: Lists | None = None) -> dict[str, str]:
        """Fingerprints of all that a checkpoint depends on, other than settings."""
        attributes = [attribute.model_dump_json() for attribute in self.schema.attributes]
        seeds = self.seeds and [[m.to_dict() for m in self.seeds.measures], self.seeds.names]
        return {
            "cases": digest(attributes, [(c.values, c.store) for c in self.offered]),
            "queries": digest([(c.values, c.store) for c in self.asked]),
            "feedback": digest(lists and (lists.pairs, lists.starts, lists.utility, lists.weight)),
            "knowledge": digest(self.knowledge.model_dump_json()),
            "seeds": digest(seeds, self.seeds and [w.to_dict() for w in self.seeds.weights]),
        }
