"""Filtered ranks of held-out facts, and the usual figures over them."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from simlearn.base.checks import check_choice
from simlearn.graphs.graph import NOTHING, Graph

DIRECTIONS = {"both": (False, True), "tails": (False,), "heads": (True,)}

# Asks (entities, steps, hidden), and hands each query's row, answers and scores to a function.
Visit = Callable[[int, np.ndarray, np.ndarray], None]
Ask = Callable[[np.ndarray, np.ndarray, np.ndarray, Visit], None]


def filtered_ranks(
    graph: Graph, ask: Ask, test: pd.DataFrame, known: pd.DataFrame, direction: str
) -> pd.DataFrame:
    """The distinct test facts, once for each direction, with the columns `inverse` and `rank`."""
    check_choice("direction", direction, DIRECTIONS)
    if test.empty:
        raise ValueError("there are no facts to test")
    test = test.drop_duplicates()
    facts = graph.encode(test)
    asked = np.concatenate([_as_edges(facts, inverse) for inverse in DIRECTIONS[direction]])
    seen = np.flatnonzero((asked >= 0).all(axis=1))
    entities, steps, truths = asked[seen].T
    also_true = defaultdict(list)
    others = np.concatenate([facts, graph.encode(known)])
    for inverse in DIRECTIONS[direction]:
        for entity, step, answer in _as_edges(others[(others >= 0).all(axis=1)], inverse).tolist():
            also_true[entity, step].append(answer)
    for entity, relation, _ in graph.facts[graph.facts[:, 0] == graph.facts[:, 2]].tolist():
        for step in (2 * relation, 2 * relation + 1):
            also_true[entity, step].append(entity)

    ranks = np.full(len(asked), np.inf)

    def rank(row: int, answers: np.ndarray, scores: np.ndarray) -> None:
        entity, step = entities[row], steps[row]
        true = np.union1d(graph.answers(entity, step), also_true[entity, step])
        score = scores[answers == truths[row]].sum()
        rivals = scores[~np.isin(answers, true)]
        unreached = len(graph.entities) - len(true) - len(rivals)
        ties = np.count_nonzero(rivals == score) if score else unreached
        ranks[seen[row]] = 1 + np.count_nonzero(rivals > score) + ties / 2

    # A test fact that is also in the graph is hidden, or it would answer itself.
    present = [t in graph.answers(e, s) for e, s, t in zip(entities, steps, truths, strict=True)]
    ask(entities, steps, np.where(present, truths, NOTHING), rank)
    table = pd.concat([test.assign(inverse=inverse) for inverse in DIRECTIONS[direction]])
    return table.assign(rank=ranks).reset_index(drop=True)


def summary(ranks: pd.Series) -> pd.Series:
    hits = {f"hits@{k}": (ranks <= k).mean() for k in (1, 3, 10)}
    counts = {"queries": len(ranks), "unseen": np.isinf(ranks).sum()}
    return pd.Series({"mrr": (1 / ranks).mean(), **hits, **counts}, dtype=float)


def _as_edges(facts: np.ndarray, inverse: bool) -> np.ndarray:
    head, relation, tail = facts.T
    source, target = (tail, head) if inverse else (head, tail)
    return np.column_stack([source, 2 * relation + inverse, target])
