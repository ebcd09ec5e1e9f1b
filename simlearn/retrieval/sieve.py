"""The pairs whose agreement may reach a limit, found without scoring the others.

A few queries at a time meet all the cases. Screens bound the attributes' losses one after another,
the most telling first, until so few pairs are left that scoring them exactly is quicker.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from simlearn.cases.schema import Encoded
from simlearn.retrieval.screens import Screen, Shared, screen_of
from simlearn.structure.agreement import shifted_weights
from simlearn.structure.formula import Formula

_PAIRS_AT_ONCE = 2**17  # so that their losses stay in the processor's cache
_COST_OF_SCORING = 250  # of one attribute of a pair, in looks at a table
_SAMPLED_PAIRS = 2_000
_ROUNDING = 1e-4  # more than single precision loses in the sum of the losses


class _Stage(NamedTuple):
    """One attribute of a sum, or all those of a best-of, whose least loss counts."""

    group: int
    screens: dict[int, Screen]
    cost: float


class Sieve:
    """For fixed queries and cases. Threads may share it."""

    def __init__(self, formula: Formula, queries: Encoded, cases: Encoded) -> None:
        self._formula, self._queries, self._n_cases = formula, queries, len(cases[0])
        self._combine = formula.structure.combine
        self._adds_up = self._combine in ("sum", "euclidean")
        self._weights = self._scaled_weights().astype(np.float32)
        self._given = formula.schema.given(queries)
        self._drop_of_gaps = 1 - formula.genes[formula.schema.starts[1:] - 1]
        self._stages = self._most_telling_first(self._stages_for(cases), cases)
        self.batch_size = max(_PAIRS_AT_ONCE // self._n_cases, 1)

    def candidates(self, rows: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The queries and cases of the pairs that may agree by `least`, for these queries."""
        least = least.clip(0, 1)[:, None]
        kept = least**2 if self._combine == "euclidean" else least
        farthest = (1 - kept + _ROUNDING).astype(np.float32)
        is_open = np.ones((len(rows), self._n_cases), bool)
        losses: dict[int, np.ndarray] = {}
        shared: Shared = {}
        n_open = is_open.size
        for stage in self._stages:
            if stage.cost * is_open.size > n_open * _COST_OF_SCORING * self._weights.shape[1]:
                continue
            loss = reduce(np.minimum, (self._loss(a, stage, rows, shared) for a in stage.screens))
            if stage.group in losses:
                losses[stage.group] += loss
            else:
                losses[stage.group] = loss
            np.less_equal(reduce(self._joined, losses.values()), farthest, out=is_open)
            n_open = int(np.count_nonzero(is_open))
        queries, cases = np.divmod(np.flatnonzero(is_open), self._n_cases)
        return rows[queries], cases

    def _loss(self, a: int, stage: _Stage, rows: np.ndarray, shared: Shared) -> np.ndarray:
        given = self._given[rows, a]
        if given.any():
            drops = stage.screens[a].drops(rows, shared)
        else:
            drops = np.empty((len(rows), self._n_cases), np.float32)
        drops[~given] = self._drop_of_gaps[a]
        if self._combine == "euclidean":
            drops *= 2 - drops
        drops *= self._weights[rows, a, None]
        return drops

    def _joined(self, loss: np.ndarray, other: np.ndarray) -> np.ndarray:
        if self._combine == "weakest":
            return np.maximum(loss, other)
        return 1 - np.maximum(1 - loss, 0) * np.maximum(1 - other, 0)

    def _scaled_weights(self) -> np.ndarray:
        """Such that the losses combine to 1 − agreement."""
        weights = shifted_weights(self._formula, self._queries)
        of_groups = self._formula.structure.group_weights(weights)
        whole = of_groups.sum(axis=1) if self._adds_up else of_groups.max(axis=1)
        return weights / np.where(whole > 0, whole, 1)[:, None]

    def _stages_for(self, cases: Encoded) -> list[_Stage]:
        formula, schema = self._formula, self._formula.schema
        indexes: dict[Any, Any] = {}
        screens = {
            a: screen_of(*formula.part(name), self._queries[a], cases[a], indexes)
            for a, name in enumerate(schema.names)
            if formula.genes[a] > 0
        }
        stages = []
        for number, (members, within) in enumerate(formula.structure.all_groups(len(schema))):
            weighed = [a for a in members if a in screens]
            for together in [weighed] if within == "best" else [[a] for a in weighed]:
                own = {a: screen for a in together if (screen := screens[a])}
                if own and len(own) == len(together):
                    cost = sum(screen.cost for screen in own.values())
                    stages.append(_Stage(0 if self._adds_up else number, own, cost))
        return stages

    def _most_telling_first(self, stages: list[_Stage], cases: Encoded) -> list[_Stage]:
        """By the loss of a random pair, for the cost. The order only decides the speed."""
        rng = np.random.default_rng(0)
        query_rows = rng.integers(len(self._weights), size=_SAMPLED_PAIRS)
        case_rows = rng.integers(self._n_cases, size=_SAMPLED_PAIRS)
        local = self._formula.local_similarities(
            [column[query_rows] for column in self._queries],
            [column[case_rows] for column in cases],
        )
        drops = np.where(self._given[query_rows], 1 - local, self._drop_of_gaps)
        losses = self._weights[query_rows] * drops

        def worth(stage: _Stage) -> float:
            return losses[:, list(stage.screens)].min(axis=1).mean() / stage.cost

        return sorted(stages, key=worth, reverse=True)
