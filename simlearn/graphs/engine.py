"""The reasoner's work in numbers: one solver for each step, made when it is first needed."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, PositiveInt
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from simlearn.base.threads import thread_count
from simlearn.graphs import retrieval, training
from simlearn.graphs.cases import CaseBase, usable_facts
from simlearn.graphs.evaluation import Visit
from simlearn.graphs.explanation import Explanation
from simlearn.graphs.graph import Graph, Queries
from simlearn.graphs.scorer import Examples, Scorer, train_scorer
from simlearn.graphs.solving import FrequentPaths, WeightedPaths
from simlearn.measure.measure import Measure

_SOLVERS_KEPT = 64
_STEPS_TRAINED = 512

Solver = WeightedPaths | FrequentPaths


class Settings(BaseModel, frozen=True, extra="forbid"):
    """The checked parameters of `PathReasoner`."""

    scoring: Literal["learned", "precision", "frequency"]
    similarity: Literal["learned", "cosine", "random"]
    n_cases: PositiveInt
    max_steps: int = Field(ge=1, le=8)
    max_rules: int = Field(ge=1, le=20_000)
    max_cases: PositiveInt | None
    n_queries: PositiveInt
    n_jobs: int | None
    verbose: bool


@dataclass
class Engine:
    """Solvers hold nothing learned: they follow from the graph, and are dropped when it grows."""

    settings: Settings
    seed: int
    graph: Graph
    measure: Measure | None = None
    scorer: Scorer | None = None
    _solvers: dict[int, Solver | None] = field(default_factory=dict, init=False, repr=False)

    def on(self, graph: Graph) -> Self:
        return replace(self, graph=graph)

    def train(self) -> None:
        settings = self.settings
        if settings.similarity == "learned":
            self.measure = training.learn_similarity(
                self.graph, self.seed, settings.max_steps, settings.max_rules, settings.n_jobs
            )
        if settings.scoring == "learned":
            shares = training.share_out(self.graph, settings.n_queries, _STEPS_TRAINED)
            by_step = self._map(lambda step: self._examples(step, shares[step]), shares, "Training")
            if parts := [part for parts in by_step for part in parts if len(part.step)]:
                examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
                del by_step, parts
                with threadpool_limits(1):
                    rng = np.random.default_rng(self.seed)
                    self.scorer = train_scorer(examples, self.graph.n_steps, rng)

    def ask(
        self, entities: np.ndarray, steps: np.ndarray, hidden: np.ndarray, visit: Visit
    ) -> None:
        """Hand each query's row, new answers and scores to `visit`, in any order and thread."""

        def answer(step: int) -> None:
            rows = np.flatnonzero(steps == step)
            if (solver := self.solver(step)) is None:
                for row in rows.tolist():
                    visit(row, np.empty(0, int), np.empty(0))
                return
            queries = Queries(step, entities[rows].astype(np.int32), hidden[rows].astype(np.int32))
            for row, solution in zip(
                rows.tolist(), solver.solve(queries, self.scorer), strict=True
            ):
                visit(row, solution.answers, solution.scores)

        self._map(answer, np.unique(steps).tolist(), "Answering")

    def explain(self, query: Queries) -> Explanation | None:
        if (solver := self.solver(query.step)) is None:
            return None
        own = solver.cases.entities == query.entities[0]
        closeness = np.where(own, np.nan, solver.similarity(query)[0])
        solution = next(solver.solve(query, self.scorer))
        return Explanation(self.graph, solution, solver.cases, closeness)

    def solver(self, step: int) -> Solver | None:
        """None if the step has no cases."""
        try:
            return self._solvers[step]
        except KeyError:
            solver = self._new_solver(step)
        for oldest in list(self._solvers)[: -_SOLVERS_KEPT + 1]:
            self._solvers.pop(oldest, None)
        self._solvers[step] = solver
        return solver

    def case_base(self, step: int) -> CaseBase:
        if isinstance(solver := self._solvers.get(step), WeightedPaths):
            return solver.base
        cases = usable_facts(self.graph, step, self.seed).take(slice(self.settings.max_cases))
        return CaseBase(self.graph, cases, self.settings.max_steps, self.settings.max_rules)

    def _new_solver(self, step: int) -> Solver | None:
        settings = self.settings
        if settings.scoring != "frequency":
            base = self.case_base(step)
            if not len(base.tree.paths):
                return None
            return WeightedPaths(base, self._similarity(base.cases), settings.n_cases)
        # Here a case is an entity with all its answers, so one of its facts stands for it.
        edges = self.graph.shuffled_edges(step, self.seed)
        first = np.sort(np.unique(edges.entities, return_index=True)[1])
        cases = edges.take(first[: settings.max_cases])
        if not len(first):
            return None
        limits = settings.n_cases, settings.max_steps, settings.max_rules
        return FrequentPaths(self.graph, cases, self._similarity(cases), *limits)

    def _similarity(self, cases: Queries) -> retrieval.Similarity:
        if self.measure:
            return retrieval.learned_similarity(self.graph, cases, self.measure)
        if self.settings.similarity == "random":
            return retrieval.random_similarity(cases, self.seed)
        return retrieval.cosine_similarity(self.graph, cases)

    def _examples(self, step: int, n_queries: int) -> list[Examples]:
        if not isinstance(solver := self.solver(step), WeightedPaths):
            return []
        # Cases come from the front of this order, so where there are enough facts they differ.
        queries = usable_facts(self.graph, step, self.seed).take(slice(-n_queries, None))
        rng = np.random.default_rng([self.seed, step])
        return list(training.scorer_examples(solver, queries, rng))

    def _map(self, work: Callable[[int], Any], steps: Iterable[int], doing: str) -> list[Any]:
        steps = list(steps)
        if len(steps) < 2:
            return list(map(work, steps))
        with threadpool_limits(1), ThreadPoolExecutor(thread_count(self.settings.n_jobs)) as pool:
            quiet = not self.settings.verbose
            return list(tqdm(pool.map(work, steps), doing, len(steps), leave=False, disable=quiet))
