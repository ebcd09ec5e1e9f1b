"""Retrieve and reuse: from the queries of one step to scored answers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from simlearn.graphs.cases import CaseBase
from simlearn.graphs.evidence import Evidence
from simlearn.graphs.finding import find_paths
from simlearn.graphs.graph import NOTHING, Graph, Queries
from simlearn.graphs.retrieval import Similarity, nearest_cases
from simlearn.graphs.scorer import Scorer
from simlearn.graphs.walking import PathTree, Reach

# The paper's method looks at this many answers of a case.
_ANSWERS_PER_CASE = 25
_PAIRS_AT_ONCE = 4_000_000


class Solution(NamedTuple):
    """One query's new answers, with scores in (0, 1], and what is needed to explain them."""

    answers: np.ndarray
    scores: np.ndarray
    paths: np.ndarray
    weights: np.ndarray  # of the paths; 0 for those that were not used
    reach: Reach
    row: int  # the query's row in `reach`
    solved_by: Callable[[int], np.ndarray]  # from a path to the cases that it comes from


class WeightedPaths:
    """Follows all the case base's paths, each weighted by how well it did for the cases."""

    def __init__(self, base: CaseBase, similarity: Similarity, n_cases: int) -> None:
        self.base, self.cases, self.similarity, self.n_cases = base, base.cases, similarity, n_cases

    def evidence(self, queries: Queries) -> Evidence:
        nearest = nearest_cases(self.similarity, self.cases, queries, self.n_cases)
        return Evidence(self.base, queries, nearest)

    def solve(self, queries: Queries, scorer: Scorer | None) -> Iterator[Solution]:
        for _, batch in queries.batches():
            evidence = self.evidence(batch)
            offsets, answers = evidence.candidates[:2]
            logits = evidence.strength.astype(float)
            if scorer:
                features = evidence.features(np.arange(len(answers)), offsets)
                logits += scorer.corrections(*features, offsets, batch.step)
            odds = np.exp(logits.clip(-60, 60))
            for row, precision in enumerate(evidence.precision):
                own = slice(offsets[row], offsets[row + 1])
                # The 1 stands for the chance that the answer is none of these.
                yield Solution(
                    answers[own], odds[own] / (1 + odds[own].sum()), self.base.tree.paths,
                    precision, evidence.reach, row, self.base.solved_by,
                )  # fmt: skip


class FrequentPaths:
    """The method of Das et al. (2020): follow the nearest cases' commonest paths, count walks."""

    def __init__(
        self,
        graph: Graph,
        cases: Queries,
        similarity: Similarity,
        n_cases: int,
        max_steps: int,
        max_rules: int,
    ) -> None:
        self.graph, self.cases, self.similarity = graph, cases, similarity
        self.n_cases, self.max_steps, self.max_rules = n_cases, max_steps, max_rules

    def solve(self, queries: Queries, scorer: Scorer | None = None) -> Iterator[Solution]:
        for _, batch in queries.batches(1 + _PAIRS_AT_ONCE // len(self.cases.entities)):
            nearest = nearest_cases(self.similarity, self.cases, batch, self.n_cases)
            for row, cases in enumerate(nearest):
                yield self._reuse(batch.take(slice(row, row + 1)), cases[cases != NOTHING])

    def _reuse(self, query: Queries, cases: np.ndarray) -> Solution:
        entities = self.cases.entities[cases]
        answers = [self.graph.answers(e, query.step)[:_ANSWERS_PER_CASE] for e in entities]
        owner = np.repeat(cases, [len(found) for found in answers])
        facts = Queries(
            query.step, self.cases.entities[owner], np.concatenate([entities[:0], *answers])
        )
        paths, fact, path = find_paths(self.graph, facts, self.max_steps, revisit=True)
        counts = np.bincount(path, minlength=len(paths))
        kept = np.lexsort(((paths != NOTHING).sum(axis=1), -counts))[: self.max_rules]
        reach = PathTree(paths[kept]).follow(self.graph, query, revisit=True)
        records = reach.records(0)[1]
        records = records[~reach.known[records] & (reach.entity[records] != query.entities)]
        reached, which = np.unique(reach.entity[records], return_inverse=True)
        walks = np.bincount(which, reach.walks[records])
        return Solution(
            reached, walks / max(walks.sum(), 1), paths[kept], counts[kept] / max(len(path), 1),
            reach, 0, partial(_cases_with_path, owner[fact], path, kept),
        )  # fmt: skip


def _cases_with_path(case: np.ndarray, path: np.ndarray, kept: np.ndarray, i: int) -> np.ndarray:
    return np.unique(case[path == kept[i]])
