"""Exact search over encoded cases."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from typing import Any, Self

import numpy as np

from simlearn.base.lanes import WIDE
from simlearn.base.threads import thread_count
from simlearn.cases.one_row import Codes, RowEncoder
from simlearn.cases.schema import Encoded
from simlearn.retrieval import blocks, scan, sweep
from simlearn.retrieval.heap import Wanted, empty_heaps
from simlearn.retrieval.records import ANGLE, LOOKED_UP, Asked
from simlearn.retrieval.scoring import score_all
from simlearn.retrieval.slots import Slots
from simlearn.structure.formula import Formula

_LOOKED_UP_AT_ONCE = 2**20
_QUERIES_AT_ONCE = 512
_QUERIES_THAT_PAY_FOR_BUILDING = 16
_QUERIES_THAT_PAY_FOR_A_TILE = 12
_CASES_THAT_PAY_FOR_A_TREE = 3000  # with one number
_FOR_A_FURTHER_NUMBER = 3.3  # times as many; a symbol counts as half a number
_NONE_BARRED = np.empty(0, dtype=int)
_NO_STARTS = np.zeros(2, dtype=int)


# The same queries and factors, in each form that a search has needed. Searches of one formula share
# it, as making a form takes longer than searching a few cases.
Forms = dict[Hashable, Asked]


class Search:
    """Scores queries against fixed cases under one formula. Threads may share it."""

    def __init__(self, formula: Formula, cases: Encoded) -> None:
        self.formula = formula
        self.schema = formula.schema
        self.encoder = RowEncoder(self.schema)
        self._hold(Slots(formula, cases))

    def _hold(self, slots: Slots) -> None:
        self._slots = slots
        self._scoring = slots.scoring
        self.n_cases = len(slots.values)
        self._tree: blocks.Tree | None = None
        self._swept: sweep.Swept | None = None
        self._rows: scan.Rows | None = None

    def with_case(self, codes: Codes, kept: np.ndarray | None, row: int) -> Self:
        """A search of a few cases: those `kept` of this one's, and a new one at `row` among them.

        It takes microseconds to make, and needs no other kernel than this one.
        """
        other = copy(self)
        other._hold(self._slots.with_case(codes, kept, row))
        if self._tree:
            other._tree = blocks.one_block(other._slots)
        else:
            other._rows = scan.unbinned(other._slots)
        return other

    def scores(
        self, queries: Encoded, n_jobs: int | None = None, factors: np.ndarray | None = None
    ) -> np.ndarray:
        """The similarity of every case to every query. `factors` multiply the weights."""
        out = np.empty((len(queries[0]), self.n_cases))

        def fill(rows: slice, asked: Asked) -> None:
            score_all(self._scoring, asked, self._slots.values, out[rows])

        self._in_batches(queries, factors, fill, n_jobs)
        return out

    def best(
        self,
        queries: Encoded,
        k: int,
        allowed: np.ndarray | None = None,
        excluded: Sequence[np.ndarray] | None = None,
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The positions and the similarities of `hits`."""
        hits = self.hits(queries, k, allowed=allowed, excluded=excluded, n_jobs=n_jobs)
        return hits["case"].copy(), hits["score"].copy()

    def hits(
        self,
        queries: Encoded,
        k: int,
        *,
        allowed: np.ndarray | None = None,
        excluded: Sequence[np.ndarray] | None = None,
        least_score: float | np.ndarray = 0.0,
        factors: np.ndarray | None = None,
        n_jobs: int | None = None,
        forms: Forms | None = None,
    ) -> np.ndarray:
        """Records `heap.HIT` `(queries, k)`, best first; −1 where too few cases qualify.

        `allowed` marks the cases open to all queries; `excluded` lists positions for each query.
        `least_score` is for all queries, or for each.
        """
        n = len(queries[0])
        hits = empty_heaps(n, min(k, self.n_cases))
        if not hits.size:
            return hits
        search, layout = self._method(queries)
        everything = np.ones(self.n_cases, dtype=bool)
        open_to_all = everything if allowed is None else np.require(allowed, bool, ["C", "W"])
        starts = np.zeros(n + 1, dtype=int)
        barred = _NONE_BARRED
        least_scores = np.full(n, least_score, float)
        if excluded:
            starts[1:] = np.cumsum([len(rows) for rows in excluded])
            barred = np.concatenate([np.sort(rows) for rows in excluded]).astype(int)

        def fill(rows: slice, asked: Asked) -> None:
            wanted = Wanted(open_to_all, starts[rows.start :], barred, least_scores[rows])
            search(self._scoring, asked, layout, wanted, hits[rows])

        self._in_batches(queries, factors, fill, n_jobs, forms)
        return hits

    def hits_for_one(
        self,
        codes: Codes,
        k: int,
        allowed: np.ndarray,
        least_score: float,
        factors: np.ndarray | None,
        forms: Forms,
    ) -> np.ndarray:
        """As `hits`, for one query of plain values."""
        hits = empty_heaps(1, min(k, self.n_cases))
        if hits.size:
            search, layout = self._method_for_few()
            if (asked := forms.get(self._slots.key)) is None:
                asked = forms[self._slots.key] = self._slots.asked_by_one(codes, factors)
            least_scores = np.array([least_score])
            wanted = Wanted(np.ascontiguousarray(allowed), _NO_STARTS, _NONE_BARRED, least_scores)
            search(self._scoring, asked, layout, wanted, hits)
        return hits

    def prepare_for_single_queries(self, n_in_all: int = 0) -> None:
        """Build what pays off over many searches for a few queries each.

        The parts of an index choose by the cases `n_in_all`, so a new part needs no other kernel.
        """
        if self._tree or self._rows or not self._slots.values.size:
            return
        if self._suits_a_tree(max(self.n_cases, n_in_all)):
            self._tree = blocks.tree_of(self._slots)
        else:
            self._rows = scan.rows_of(self._slots)

    def _suits_a_tree(self, n_cases: int) -> bool:
        """With more attributes, or fewer cases, its blocks are too wide to be ruled out."""
        slots = self._scoring.slots
        numbers = len(slots) - np.count_nonzero(slots["form"] == LOOKED_UP) / 2
        enough = _CASES_THAT_PAY_FOR_A_TREE * _FOR_A_FURTHER_NUMBER ** min(numbers - 1, 40)
        return n_cases >= enough and ANGLE not in slots["form"]

    def _method(self, queries: Encoded) -> tuple[Callable[..., None], Any]:
        """The quickest search for these queries, and its form of the cases."""
        n = len(queries[0])
        if n >= (_QUERIES_THAT_PAY_FOR_A_TILE if self._swept else _QUERIES_THAT_PAY_FOR_BUILDING):
            n_given = np.count_nonzero(self.schema.given(queries)[:, self._slots.used]) / n
            by_tree = self._tree or self._suits_a_tree(self.n_cases)
            if by_tree or scan.outruns_the_sweep(self._scoring, n_given):
                self.prepare_for_single_queries()
            else:
                self._swept = self._swept or sweep.swept_of(self._slots)
                return sweep.search, self._swept
        return self._method_for_few()

    def _method_for_few(self) -> tuple[Callable[..., None], Any]:
        if self._rows:
            return scan.search, self._rows
        return blocks.search, self._tree or blocks.one_block(self._slots)

    def _batch_size(self) -> int:
        fitting = _LOOKED_UP_AT_ONCE // max(int(self._scoring.slots["distinct"].sum()), 1)
        # The sweep takes as long for one query as for a whole tile, which is worth more memory.
        size = fitting // WIDE * WIDE if fitting >= WIDE else min(1 + 4 * fitting, WIDE)
        return min(size, _QUERIES_AT_ONCE)

    def _in_batches(
        self,
        queries: Encoded,
        factors: np.ndarray | None,
        fill: Callable[[slice, Asked], None],
        n_jobs: int | None,
        forms: Forms | None = None,
    ) -> None:
        size = self._batch_size()
        starts = range(0, len(queries[0]), size)
        threads = min(thread_count(n_jobs), len(starts))
        if len(starts) == 1:
            forms = {} if forms is None else forms
            if self._slots.key not in forms:
                forms[self._slots.key] = self._slots.asked(queries, factors)
            fill(slice(0, None), forms[self._slots.key])
            return

        def run(start: int) -> None:
            rows = slice(start, start + size)
            fill(rows, self._slots.asked([column[rows] for column in queries], factors))

        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run, starts))
        else:
            list(map(run, starts))
