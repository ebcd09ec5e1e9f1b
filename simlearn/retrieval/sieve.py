"""The pairs whose agreement may reach a limit, found without scoring the others.

A few queries at a time meet all the cases. Screens bound the attributes' losses one after another,
the most telling first, until so few pairs are left that scoring them exactly is quicker.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from simlearn.cases.schema import Encoded
from simlearn.retrieval.aggregation import COMBINATIONS, between, farthest, lesser, loss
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
        self._formula = formula
        self._queries = queries
        self._n_cases = len(cases[0])
        self._combine = COMBINATIONS.index(formula.structure.combine)
        self._weights = self._scaled_weights().astype(np.float32)
        self._given = formula.schema.given(queries)
        self._drop_of_gaps = 1 - formula.genes[formula.schema.starts[1:] - 1]
        self._stages = self._most_telling_first(self._stages_for(cases), cases)
        self.batch_size = max(_PAIRS_AT_ONCE // self._n_cases, 1)

    def candidates(self, rows: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The queries and cases of the pairs that may agree by `least`, for these queries."""
        limit = (farthest(self._combine, least.clip(0, 1)[:, None]) + _ROUNDING).astype(np.float32)
        is_open = np.ones((len(rows), self._n_cases), bool)
        losses: dict[int, np.ndarray] = {}
        shared: Shared = {}
        n_open = is_open.size
        for stage in self._stages:
            if stage.cost * is_open.size > n_open * _COST_OF_SCORING * self._weights.shape[1]:
                continue
            lost = reduce(lesser, (self._loss(a, stage, rows, shared) for a in stage.screens))
            if stage.group in losses:
                losses[stage.group] += lost
            else:
                losses[stage.group] = lost
            distances = reduce(partial(between, self._combine), losses.values())
            np.less_equal(distances, limit, out=is_open)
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
        return loss(self._combine, self._weights[rows, a, None], drops)

    def _scaled_weights(self) -> np.ndarray:
        """Such that the losses combine to 1 − agreement."""
        weights = shifted_weights(self._formula, self._queries)
        whole = self._formula.structure.totals(weights)
        return weights / np.where(whole > 0, whole, 1)[:, None]

    def _stages_for(self, cases: Encoded) -> list[_Stage]:
        formula = self._formula
        schema = self._formula.schema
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
                    stages.append(_Stage(0 if formula.structure.adds_up else number, own, cost))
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
