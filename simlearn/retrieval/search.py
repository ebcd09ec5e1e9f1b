"""Exact search over encoded cases."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.lanes import WIDE
from simlearn.base.threads import thread_count
from simlearn.cases.kinds import Column, Difference
from simlearn.cases.schema import Encoded, given
from simlearn.retrieval import blocks, heap, sweep
from simlearn.retrieval.scoring import Asked, Scoring, score_all
from simlearn.structure.formula import Formula

_BLOCK = 24
_LOOKED_UP_AT_ONCE = 2**20
_PLACED_AT_ONCE = 2**15  # so that the arrays in between stay in cache
_QUERIES_AT_ONCE = 512
_QUICKER_SORTED_THAN_HASHED = 512
_QUERIES_THAT_PAY_FOR_BUILDING = 16
_CASES_THAT_PAY_FOR_A_TREE = 1000  # with one attribute; each further one about doubles it


class Search:
    """Scores queries against fixed cases under one formula.

    Curves over differences are read in the kernel. Every other attribute is placed once for each
    distinct pair of values, and then looked up.
    """

    def __init__(self, formula: Formula, cases: Encoded) -> None:
        schema, genes = formula.schema, formula.genes
        self.schema, self.n_cases = schema, len(cases[0])
        self._formula = formula
        self._cases = cases
        self._is_compiled = formula.structure.is_linear and not schema.contexts
        weights, theta = genes[: len(schema)], schema.drops(genes)
        # Heavy attributes come first, so that a poor case is given up early.
        self._used = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
        self._weights = weights[self._used]  # they sum to 1
        self._cases_for_a_tree = _CASES_THAT_PAY_FOR_A_TREE * 2.3 ** min(len(self._used) - 1, 40)
        self._drops = [theta[schema.rows(a)] for a in self._used]
        self._distinct: dict[int, Column] = {}
        self._values = np.empty((self.n_cases, len(self._used)))
        for slot, a in enumerate(self._used):
            if isinstance(schema.attributes[a], Difference):
                self._values[:, slot] = cases[a].values
            else:
                self._values[:, slot], self._distinct[slot] = _factorised(cases[a])
        self._scoring = self._compile()
        self._tree: blocks.Tree | None = None
        self._bins: sweep.Bins | None = None

    def scores(self, queries: Encoded, n_jobs: int | None = None) -> np.ndarray:
        """The similarity of every case to every query."""
        out = np.empty((len(queries[0]), self.n_cases))
        if not self._is_compiled:
            for q in range(len(out)):
                asked = [column[np.full(self.n_cases, q)] for column in queries]
                out[q] = self._formula.pair_similarities(asked, self._cases)
            return out

        def fill(rows: slice, asked: Asked) -> None:
            score_all(self._scoring, asked, self._values, out[rows])

        self._in_batches(queries, fill, n_jobs)
        return out

    def best(
        self,
        queries: Encoded,
        k: int,
        allowed: np.ndarray | None = None,
        excluded: Sequence[np.ndarray] | None = None,
        least_score: float = 0.0,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and similarities `(queries, k)`, best first; −1 where too few cases qualify.

        `allowed` marks the cases open to all queries; `excluded` lists positions for each query.
        """
        n = len(queries[0])
        found = np.full((n, min(k, self.n_cases)), -1)
        scores = np.full(found.shape, -1.0)
        if not found.size:
            return found, scores
        if not self._is_compiled:
            for q in range(n):
                row = self.scores([column[q : q + 1] for column in queries])[0]
                usable = (row >= least_score) & (True if allowed is None else allowed)
                if excluded:
                    usable[excluded[q][excluded[q] >= 0]] = False
                order = np.argsort(-row, kind="stable")
                order = order[usable[order]][:k]
                found[q, : len(order)] = order
                scores[q, : len(order)] = row[order]
            return found, scores
        if n >= _QUERIES_THAT_PAY_FOR_BUILDING:
            self.prepare()
        search, layout = self._method(n)
        least = float(least_score)
        open_to_all = np.ones(self.n_cases, bool) if allowed is None else np.array(allowed, bool)
        starts = np.cumsum([0, *map(len, excluded)]) if excluded else np.zeros(n + 1, dtype=int)
        barred = np.concatenate([np.empty(0), *map(np.sort, excluded or ())]).astype(int)

        def fill(rows: slice, asked: Asked) -> None:
            own = starts[rows.start : rows.stop + 1]
            best = heap.Best(found[rows], scores[rows])
            search(self._scoring, asked, layout, heap.Wanted(open_to_all, own, barred, least), best)
            heap.sort(best)

        self._in_batches(queries, fill, n_jobs)
        return found, scores

    def prepare(self) -> None:
        """Build what a search for many queries needs, before threads or workers share it."""
        if self.n_cases >= self._cases_for_a_tree:
            self.build_tree()
        elif self._bins is None:
            self._bins = sweep.bins_of(self._scoring, self._values, self._weights)

    def build_tree(self) -> None:
        """A tree also serves single queries."""
        if self._tree is None:
            order, nodes = blocks.split(self._scoring, self._values, _BLOCK)
            values = self._values.take(order, axis=0)
            summary = blocks.summarise(self._scoring, values, nodes)
            self._tree = blocks.Tree(order, values, nodes, *summary)

    def _method(self, n_queries: int) -> tuple[Callable[..., None], Any]:
        """The quickest search among those that are built, and its form of the cases."""
        if self._bins and n_queries >= _QUERIES_THAT_PAY_FOR_BUILDING:
            return sweep.search, self._bins
        return (blocks.search, self._tree) if self._tree else (blocks.scan, self._values)

    def _compile(self) -> Scoring:
        points, drops, least_beyond, typical = [], [], [], []
        for a, drop in zip(self._used, self._drops, strict=True):
            attribute = self.schema.attributes[a]
            core = drop[: attribute.n_core]
            typical.append(core.sum() / max(len(core) - 1, 1))
            points.append(np.empty(0))
            if isinstance(attribute, Difference):
                points[-1] = np.array(attribute.points)
                left = np.minimum.accumulate(core[: attribute.equal])
                right = np.minimum.accumulate(core[: attribute.equal : -1])[::-1]
                drops.append(core)
                least_beyond += [left, np.zeros(1), right]
        return Scoring(
            starts=np.cumsum([0, *map(len, points)]),
            points=np.concatenate(points),
            drops=np.concatenate([*drops, [0.0]]),
            least_beyond=np.concatenate([*least_beyond, [0.0]]),
            missing=np.array([drop[-1] for drop in self._drops]),
            distinct=np.array([len(self._distinct.get(s, ())) for s in range(len(self._used))]),
            typical=np.array(typical),
        )

    def _in_batches(
        self, queries: Encoded, fill: Callable[[slice, Asked], None], n_jobs: int | None
    ) -> None:
        n, looked_up = len(queries[0]), int(self._scoring.distinct.sum())
        fitting = _LOOKED_UP_AT_ONCE // max(looked_up, 1)
        # The sweep takes as long for one query as for a whole tile, which is worth more memory.
        size = fitting // WIDE * WIDE if fitting >= WIDE else min(1 + 4 * fitting, WIDE)
        size = min(size, _QUERIES_AT_ONCE)
        batches = [slice(start, min(start + size, n)) for start in range(0, n, size)]

        def run(rows: slice) -> None:
            fill(rows, self._asked([queries[a][rows] for a in self._used]))

        if (threads := min(thread_count(n_jobs), len(batches))) > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run, batches))
        else:
            list(map(run, batches))

    def _asked(self, queries: Encoded) -> Asked:
        values = np.column_stack([column.values for column in queries])
        asking = {slot: _factorised(queries[slot]) for slot in self._distinct}
        rows = np.empty(sum(len(asking[s][1]) * len(cases) for s, cases in self._distinct.items()))
        offset = 0
        for slot, (codes, distinct) in asking.items():
            n_values = len(self._distinct[slot])
            table = rows[offset : offset + len(distinct) * n_values].reshape(
                len(distinct), n_values
            )
            self._look_up(slot, distinct, table)
            values[:, slot] = np.where(queries[slot].missing, np.nan, offset + codes * n_values)
            offset += table.size
        # A running sum adds in one order, whatever the size of the batch.
        weight = np.cumsum(given(queries) * self._weights, axis=1)[:, -1].copy()
        return Asked(values, rows, weight)

    def _look_up(self, slot: int, queries: Column, table: np.ndarray) -> None:
        """Fill `table` with the drop from each query to each distinct value of the cases."""
        attribute, cases = self.schema.attributes[self._used[slot]], self._distinct[slot]
        step = 1 + _PLACED_AT_ONCE // len(queries)
        for start in range(0, len(cases), step):
            placement = attribute.place_all(queries, cases[start : start + step])
            table[:, start : start + step] = placement.read(self._drops[slot])


def _factorised(column: Column) -> tuple[np.ndarray, Column]:
    """Each row's index among the distinct values, which are sorted and may include a gap."""
    if len(column) == 1:
        return np.zeros(1, dtype=int), column
    if len(column) <= _QUICKER_SORTED_THAN_HASHED:
        distinct, codes = np.unique(column.values, return_inverse=True)
    else:
        codes, distinct = pd.factorize(column.values, sort=True, use_na_sentinel=False)
    return codes, Column(distinct, column.store)
