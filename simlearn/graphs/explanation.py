"""Answers and rules in the user's names."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.graphs.cases import CaseBase
from simlearn.graphs.graph import NOTHING, Graph, Queries
from simlearn.graphs.solving import Solution

_CASES_SHOWN = 5


@dataclass(frozen=True)
class Walk:
    """An actual path through the graph. Iterating gives its facts as (head, relation, tail).

    Parameters
    ----------
    entities : tuple of str
        From the start to the end; one more than the steps.
    relations : tuple of str
        Each step's relation.
    inverse : tuple of bool
        Whether each step goes from a fact's tail to its head.

    Examples
    --------
    >>> walk = Walk(("raj", "india", "nepal"), ("citizen_of", "borders"), (False, True))
    >>> walk
    raj -citizen_of-> india <-borders- nepal
    >>> list(walk)
    [('raj', 'citizen_of', 'india'), ('nepal', 'borders', 'india')]
    """

    entities: tuple[str, ...]
    relations: tuple[str, ...]
    inverse: tuple[bool, ...]

    def __iter__(self) -> Iterator[tuple[str, str, str]]:
        for i, (relation, inverse) in enumerate(zip(self.relations, self.inverse, strict=True)):
            yield self.entities[i + inverse], relation, self.entities[i + 1 - inverse]

    def __repr__(self) -> str:
        steps = zip(self.relations, self.inverse, self.entities[1:], strict=True)
        return self.entities[0] + "".join(
            f" <-{relation}- {entity}" if inverse else f" -{relation}-> {entity}"
            for relation, inverse, entity in steps
        )


class Support(NamedTuple):
    rule: str
    weight: float
    path: Walk
    cases: list[str]


class Explanation:
    """One query's solution, with each case's similarity to it: NaN for the entity's own cases."""

    def __init__(
        self, graph: Graph, solution: Solution, cases: Queries, closeness: np.ndarray
    ) -> None:
        self.graph, self.solution, self.cases, self.closeness = graph, solution, cases, closeness
        self._paths, self._records = solution.reach.records(solution.row)

    def supports(self, answer: int) -> Iterator[Support]:
        """The paths that reach an answer, weightiest first."""
        graph, reach = self.graph, self.solution.reach
        weights = self.solution.weights[self._paths]
        arrivals = np.flatnonzero((reach.entity[self._records] == answer) & (weights > 0))
        for i in arrivals[np.argsort(-weights[arrivals], kind="stable")]:
            steps = self.solution.paths[self._paths[i]]
            walk = _walk(graph, graph.entities[reach.walk(self._records[i])].tolist(), steps)
            yield Support(_rule(graph, steps), float(weights[i]), walk, self._cases(self._paths[i]))

    def _cases(self, path: int) -> list[str]:
        solved = self.solution.solved_by(path)
        solved = solved[~np.isnan(self.closeness[solved])]
        nearest = self.cases.entities[solved[np.argsort(-self.closeness[solved], kind="stable")]]
        return self.graph.entities[pd.unique(nearest)[:_CASES_SHOWN]].tolist()


def rule_table(base: CaseBase) -> pd.DataFrame:
    record = base.record
    table = pd.DataFrame(
        {
            "rule": pd.Series([_rule(base.graph, steps) for steps in base.tree.paths], dtype=str),
            "steps": base.tree.lengths,
            "precision": record.precision.astype(float),
            "solved": record.hits.astype(int),
            "applied": record.applied.astype(int),
        }
    )
    table = table[table["solved"] > 0]
    return table.sort_values("precision", ascending=False, kind="stable", ignore_index=True)


def _rule(graph: Graph, steps: np.ndarray) -> str:
    between = [chr(ord("a") + i) for i in range(np.count_nonzero(steps != NOTHING) - 1)]
    return repr(_walk(graph, ["X", *between, "Y"], steps))


def _walk(graph: Graph, entities: list[str], steps: np.ndarray) -> Walk:
    taken = steps[steps != NOTHING].tolist()
    relations = tuple(graph.relations[step // 2] for step in taken)
    return Walk(tuple(entities), relations, tuple(step % 2 == 1 for step in taken))
