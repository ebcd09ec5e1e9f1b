"""The problem of predicting each case's solution by the vote of its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.base.threads import thread_count
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.schema import Encoded, Schema
from simlearn.evolution.checkpoint import digest
from simlearn.fitness.fitness import Likelihood
from simlearn.fitness.objectives import Objective
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.genome.material import Judged
from simlearn.genome.priors import Spreads
from simlearn.labels.cases import take
from simlearn.labels.finishing import finish
from simlearn.labels.forest import weight_series
from simlearn.labels.importance import ForestTable
from simlearn.labels.likelihood import VotingLikelihood
from simlearn.labels.ranking import lists_of
from simlearn.labels.relevance import binned, first_weights
from simlearn.labels.rows import Labelled
from simlearn.labels.voting import Voting, VotingSetup
from simlearn.learning.task import Task
from simlearn.structure.formula import Formula

_TYPICAL_WEIGHT = 9.0  # over the root of the number of attributes
_SPREADS: dict[str, float] = {  # labels say less than rankings do, so these are tighter
    "scale": 0.5,
    "weight": 0.35,
    "depth_mean": 1.5,
    "depth": 0.45,
    "step": 0.12,
    "shape_of_all": 0.25,
    "shape_of_attribute": 0.3,
    "shape_of_side": 0.17,
    "cell_mean": 0.3,
    "table": 0.12,
    "pair": 0.4,
    "cell": 0.4,
    "symbol": 0.35,
    "role": 0.12,
    "map": 0.0,
    "fallback": 0.7,
}
_WORTH_OF_A_VOTE, _WORTH_OF_A_LIST = 0.0006, 0.2  # in rankings of ten
_SEARCHED_NEIGHBOURS, _MOST_SEARCHED_PAIRS = 12, 7200
_FEWEST_TO_SEARCH, _CASES_FOR_A_COLUMN, _LEAST_LOSS = 60, 15, 10.0
_LEAST_GAIN = 0.03  # in nats for each query, from having neighbours
_TREES_FOR_A_FOLD = 25


@dataclass(frozen=True, eq=False)
class VotingProblem:
    """A `Retrieving` problem. The `task` has one row for each case.

    With an `objective`, neighbours do not vote, and are to be ordered by how well they fit.
    """

    task: Task
    rows: Labelled
    setup: VotingSetup
    objective: Objective | None
    voting: Voting | None = None  # once there is a measure
    by_fold: bool = False
    is_local: bool = True  # whether the pairs are neighbours
    _seeded: list[pd.Series] = field(default_factory=list)

    @property
    def likelihood(self) -> Likelihood:
        return RankingLikelihood(self.objective) if self.objective else VotingLikelihood()

    @property
    def judged(self) -> Judged:
        """Any case may yet meet any other."""
        cases = np.arange(len(self.task.cases))
        return Judged(cases, np.roll(cases, 1), np.zeros(len(cases)))

    @property
    def spreads(self) -> Spreads:
        typical = _TYPICAL_WEIGHT / np.sqrt(len(self.task.schema))
        return Spreads(scale_mean=float(np.log(typical)), **_SPREADS)

    @property
    def information(self) -> float:
        worth = _WORTH_OF_A_LIST if self.objective else _WORTH_OF_A_VOTE
        return worth * len(self.setup.queries.cases)

    @property
    def n_groups(self) -> int:
        return len(np.unique(self._groups))

    @property
    def _groups(self) -> np.ndarray:
        return self.setup.training.cases.groups

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        groups = pd.unique(self._groups[self.setup.queries.cases])
        count = min(int(np.ceil(fraction * len(groups))), len(groups) - 1)
        held = np.isin(self._groups, rng.permutation(groups)[:count])
        return self._without(held), self._without(~held)

    def without(self, folds: np.ndarray) -> Self:
        return self._without(np.isin(self.setup.training.fold, folds))

    def _without(self, held: np.ndarray) -> Self:
        training, queries = self.setup.training, self.setup.queries
        if held[queries.cases].all():
            return self
        queries = queries.only(~held[queries.cases])
        setup = replace(self.setup, training=training.without(held), queries=queries)
        return replace(self, setup=setup, voting=None, _seeded=[])

    def renewed(self, measures: Sequence[Formula]) -> Self:
        voting = (self.voting or self.setup).under(measures)
        return replace(self, voting=voting, by_fold=len(measures) > 1)

    def judging(self, held: Any) -> Self:
        voting = self._voting.asking(held.setup.queries)
        # Errors in one unit, whatever a fit takes the noise to be.
        reuse = voting.reuse._replace(adaptation=voting.reuse.adaptation._replace(noise=1.0))
        return replace(self, voting=replace(voting, reuse=reuse), by_fold=False)

    @property
    def _voting(self) -> Voting:
        assert self.voting is not None
        return self.voting

    def held_out_losses(self) -> np.ndarray:
        return self._voting.losses

    def held_out_error(self) -> float:
        return finish(self._voting, None).error or 0.0

    def is_worth_a_search(self) -> bool:
        """Where the adaptation predicts as well on its own, a better measure would not show."""
        task = self.task
        losses = self.held_out_losses()
        if len(losses) < _FEWEST_TO_SEARCH or losses.sum() < _LEAST_LOSS:
            return False
        if other_comparisons(task.schema, task.cases):
            return True
        if len(task.cases) < _CASES_FOR_A_COLUMN * len(task.schema):
            return False
        alone = self._voting.without_neighbours().losses
        return (alone - losses).sum() > max(_LEAST_LOSS, _LEAST_GAIN * len(losses))

    def for_subsets(self, rng: np.random.Generator) -> Self:
        voting = self._voting.among_arbitrary_cases(rng)
        return replace(self, voting=voting, objective=None, is_local=False)

    def relevance(self) -> pd.Series:
        schema = self._voting.training.schema
        return pd.Series(schema.by_column(self._voting.relevance()[None])[0], schema.columns)

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        n, k = self._voting.found.cases.shape
        if self.is_local:
            k = _SEARCHED_NEIGHBOURS
            most_pairs = min(most_pairs, _MOST_SEARCHED_PAIRS)
        rows = np.sort(rng.permutation(n)[: most_pairs // k])
        return replace(self, voting=self._voting.only(rows, k), by_fold=False)

    def shards(self, schema: Schema, asked: Encoded, offered: Encoded) -> Iterator[Any]:
        if self.objective:
            return lists_of(self._voting).shards(schema, asked, offered)
        return self._voting.shards(schema, asked, offered, by_fold=self.by_fold)

    def forest_weights(self, rng: np.random.Generator) -> pd.Series:
        return self._forest(self.setup.training.mass > 0, rng, trees=None)

    def fold_weights(self, rng: np.random.Generator) -> list[pd.Series]:
        """From a forest if the seeds name it, and from chi-square tests for a lone "auto"."""
        training, seeds = self.setup.training, self.task.seeds
        if seeds and not self._seeded:
            seen = (training.fold != np.arange(NARROW)[:, None]) & (training.mass > 0)
            seen[~seen.any(axis=1)] = True
            if "forest" in seeds.names:
                # Importances are shares of a variance, and a weight multiplies a difference.
                forests = [self._forest(own, rng, _TREES_FOR_A_FOLD) ** 0.5 for own in seen]
                self._seeded.extend(forests)
            elif "auto" in seeds.names and not (seeds.weights or seeds.measures):
                values = training.values(self.setup.scales[0])
                target = values.argmax(axis=0) if self.rows.has_classes else binned(values[0])
                schema, cases = self.task.schema, self.task.offered
                self._seeded.extend(first_weights(schema, cases, target, seen))
        return self._seeded

    def _forest(self, seen: np.ndarray, rng: np.random.Generator, trees: int | None) -> pd.Series:
        training = self.setup.training
        schema = self.task.schema
        place, rows = training.cases.rows_of(np.flatnonzero(seen))
        cases = take(self.task.offered, np.flatnonzero(seen)[place])
        y, weight = training.y[rows], self.rows.weight[rows]
        table = ForestTable.of(schema, cases, y, self.rows.has_classes, weight, rng)
        table = replace(table, threads=thread_count(training.n_jobs))
        return weight_series(schema, table.importances(np.arange(len(schema)), trees))

    def identity(self) -> dict[str, str]:
        rows, y = self.rows, self.setup.training.y
        labels = digest(y, rows.weight, rows.groups, not rows.has_classes)
        return {"labels, weights or groups": labels}
