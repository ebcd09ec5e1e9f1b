"""Pairs that are judged on one scale for all queries, placed on a genome and cut into shards."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.base.limits import check_limit
from simlearn.cases.must_haves import pairs_that_meet
from simlearn.cases.schema import Encoded, Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.feedback.splitting import judged_pairs
from simlearn.fitness.placing import freeze, place, shard_count
from simlearn.structure.kernels import Placed

_MOST_LEVELS = 16
_PAIRS_FOR_A_LEVEL = 8
_RAREST_IN_A_SHARD = 200  # pairs of the rarest level, as each shard finds its own thresholds


class PairShard(NamedTuple):
    """The pairs of some queries. A value that the query lacks is placed as missing."""

    placed: Placed
    level: np.ndarray  # (pairs,) int32
    pair_weight: np.ndarray  # (pairs,) float32
    fold: np.ndarray  # (pairs,) int32: the lane that may hold the pair back
    weight: np.ndarray  # (lists,)
    n_levels: int


@dataclass(frozen=True)
class Pairs:
    """Matches or ratings, with their labels resolved to rows. Each array has an entry a pair."""

    query_rows: np.ndarray
    case_rows: np.ndarray
    utility: np.ndarray  # 1 or 0 for matches
    weight: np.ndarray
    fold: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, cases: pd.DataFrame, queries: pd.DataFrame) -> Self:
        """From rows of a `Feedback`. Repeats of a pair, either way round, share a fold."""
        query_rows, case_rows = judged_pairs(rows, cases, queries)
        ends = np.array([query_rows, case_rows])
        one, other = np.sort(ends, axis=0) if queries is cases else ends
        _, first, pair = np.unique(_keys(one, other), return_index=True, return_inverse=True)
        utility = rows["utility"].to_numpy()
        # Dealt out in order of utility, so that each fold has its share of the matches.
        order = np.lexsort((shuffled(len(first)), utility[first]))
        weight = rows["weight"].to_numpy() / rows["weight"].max()
        fold = (np.argsort(order) % NARROW)[pair]
        return cls(query_rows, case_rows, utility, weight / weight.mean(), fold)

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.append(getattr(self, n), getattr(other, n)) for n in names))

    @property
    def keys(self) -> np.ndarray:
        """A number for each pair, which its repeats share."""
        return _keys(self.query_rows, self.case_rows)

    def holds(self, query_rows: np.ndarray, case_rows: np.ndarray) -> np.ndarray:
        """Whether each of those pairs is among these."""
        return np.isin(_keys(query_rows, case_rows), self.keys)

    def both_ways(self) -> Self:
        """Each pair of one table also the other way round, and each way at half the weight."""
        forth = replace(self, weight=self.weight / 2)
        return forth + replace(forth, query_rows=self.case_rows, case_rows=self.query_rows)

    def meeting(self, schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame) -> Self:
        """Those that meet the must-haves. The measure has no say in the others."""
        met = pairs_that_meet(schema, queries, cases, self.query_rows, self.case_rows)
        if not met.any():
            raise ValueError("no pair of the feedback meets the must-haves")
        return self[met]

    def levels(self) -> np.ndarray:
        """The utilities as steps from 0. Of very many, neighbours share a step."""
        values, level = np.unique(self.utility, return_inverse=True)
        most = int(np.clip(len(self) // _PAIRS_FOR_A_LEVEL, 5, _MOST_LEVELS))
        if len(values) > most:
            counts = np.bincount(level)
            middles = (np.cumsum(counts) - counts / 2) / len(self)
            level = np.unique((most * middles).astype(int), return_inverse=True)[1][level]
        return level

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        """So many at most, from the rare levels first. That moves only the thresholds."""
        order = rng.permutation(len(self))
        level = pd.Series(self.levels()[order])
        turn = level.groupby(level).cumcount().to_numpy()
        return self[np.sort(order[np.argsort(turn, kind="stable")[:most_pairs]])]

    def encoded(
        self, schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame
    ) -> tuple[Encoded, Encoded]:
        """Each pair's query, and its case. The tables' other records are not read."""
        asking, query = np.unique(self.query_rows, return_inverse=True)
        offering, case = np.unique(self.case_rows, return_inverse=True)
        asked = schema.encode_queries(queries.iloc[asking], cases.columns)
        offered = schema.encode_cases(cases.iloc[offering])
        return [column[query] for column in asked], [column[case] for column in offered]

    def shards(self, schema: Schema, queries: Encoded, cases: Encoded) -> Iterator[PairShard]:
        """Place the pairs, one shard of random queries at a time."""
        check_limit("judged cases × attributes", size := len(self) * len(schema))
        query = shuffled(self.query_rows.max() + 1)[self.query_rows]
        order = np.argsort(query, kind="stable")
        pairs = self[order]
        level = self.levels()[order]
        starts = np.append(np.flatnonzero(np.diff(query[order], prepend=-1)), len(self))
        most = max(np.bincount(level).min() // _RAREST_IN_A_SHARD, 1)
        even = np.linspace(0, len(self), min(shard_count(size, schema.n_genes), most) + 1)
        for first, last in pairwise(np.unique(np.searchsorted(starts, even))):
            edges = starts[first : last + 1]
            own = slice(edges[0], edges[-1])
            rows = pairs.query_rows[edges[:-1]], pairs.case_rows[own]
            shard = PairShard(
                _with_gaps(place(schema, queries, cases, *rows, edges - edges[0]), schema),
                level=level[own].astype(np.int32),
                pair_weight=pairs.weight[own].astype(np.float32),
                fold=pairs.fold[own].astype(np.int32),
                weight=np.ones(last - first),
                n_levels=int(level.max()) + 1,
            )
            freeze(*shard.placed, *shard[1:-1])
            yield shard


def matches_of(
    feedback: Feedback, schema: Schema, cases: pd.DataFrame, queries: pd.DataFrame
) -> Pairs | None:
    """The marked pairs that meet the must-haves; within one table, both ways round."""
    rows = feedback.to_frame()
    if not (marked := parts_of(rows).matches).any():
        return None
    matches = Pairs.of(rows[marked], cases, queries)
    return (matches.both_ways() if queries is cases else matches).meeting(schema, cases, queries)


def _keys(query_rows: np.ndarray, case_rows: np.ndarray) -> np.ndarray:
    return query_rows.astype(np.int64) << 32 | case_rows


def shuffled(n: int) -> np.ndarray:
    """The same in every fit, so that shards and folds depend on the data alone."""
    return np.random.default_rng(0).permutation(n)


def _with_gaps(placed: Placed, schema: Schema) -> Placed:
    pairs, attributes = np.nonzero(~placed.given.repeat(np.diff(placed.starts), axis=0))
    gene = placed.gene.copy()
    gene[pairs, placed.column[attributes]] = schema.starts[attributes + 1] - 1
    return placed._replace(gene=gene, given=np.ones_like(placed.given))
