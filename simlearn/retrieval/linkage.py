"""The probability that pairs of records match, and the exact search for all that do."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from math import nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.threads import thread_count
from simlearn.base.wording import listing
from simlearn.cases.alternatives import encode_attribute
from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.must_haves import pairs_that_meet
from simlearn.cases.schema import Encoded
from simlearn.retrieval.sieve import Sieve
from simlearn.structure.agreement import agreements, among, given_shares
from simlearn.structure.formula import Formula

_PLACEMENTS_AT_ONCE = 2**19
_BATCHES_IN_A_TASK = 32


class Rows(NamedTuple):
    """Pairs, by the positions of their records."""

    queries: np.ndarray
    cases: np.ndarray

    def where(self, kept: np.ndarray | slice) -> "Rows":
        return Rows(self.queries[kept], self.cases[kept])

    def reversed(self) -> "Rows":
        return Rows(self.cases, self.queries)

    @classmethod
    def joined(cls, parts: "list[Rows]") -> "Rows":
        none = np.empty(0, int)
        return cls(*map(np.concatenate, zip((none, none), *parts, strict=True)))


class Register:
    """Cases that are encoded for matching, once for any number of queries. Threads may share it.

    `with_query` says that the queries are not the cases themselves.
    """

    def __init__(self, formula: Formula, cases: pd.DataFrame, *, with_query: bool = True) -> None:
        check_labels(cases.index, "cases")
        for axis in (cases.index, cases.columns):
            axis.get_indexer(axis[:1])  # pandas fills its hash tables on first use, and not safely
        self.cases = cases
        self.as_saved = formula.schema.encode_cases(cases)
        self.formula = among(formula, cases, with_query=with_query)
        parts = zip(self.formula.schema.attributes, formula.schema.attributes, strict=True)
        self.recounted = {a: new for a, (new, old) in enumerate(parts) if new is not old}
        self.offered = list(self.as_saved)
        for a, attribute in self.recounted.items():
            self.offered[a] = attribute.encode_cases(cases)


class Linkage:
    """Two tables under one calibrated formula. Without `cases`, the records of one table.

    Within one table a pair has no direction, so its probability is the mean of both ways.
    `cases` may be a `Register` of this formula.
    """

    def __init__(self, formula: Formula, queries: Any, cases: Any | None) -> None:
        if formula.calibration is None:
            raise ValueError(
                "this measure has no probability of a match, as it has not learned from any: fit "
                "it to Feedback.from_matches, or add one with measure.calibrated(cases, matches)"
            )
        self.calibration = formula.calibration
        self._one_table = cases is None
        queries = as_frame(queries, "queries")
        register = cases
        if not isinstance(register, Register):
            cases = queries if cases is None else as_frame(cases, "cases")
            register = Register(formula, cases, with_query=queries is not cases)
        cases = register.cases
        check_labels(queries.index, "queries")
        self._tables = queries, cases
        self._query_labels, self._case_labels = queries.index, cases.index
        self._offered = register.offered
        self._asked = formula.schema.encode_queries(queries, cases.columns)
        self._as_saved = formula, list(self._asked), register.as_saved
        self.formula = register.formula
        for a, attribute in register.recounted.items():
            self._asked[a] = encode_attribute(attribute, queries)

    def rows_of(self, pairs: Any) -> Rows:
        """From a table of labels."""
        pairs = as_frame(pairs, "pairs")
        if absent := [name for name in ("query", "case") if name not in pairs.columns]:
            raise ValueError(
                f"the pairs lack the column {listing(absent)}; they have {listing(pairs.columns)}"
            )
        return Rows(
            rows_of(pairs["query"], self._query_labels, "query in the pairs:"),
            rows_of(pairs["case"], self._case_labels, "case in the pairs:"),
        )

    def probabilities(self, rows: Rows) -> np.ndarray:
        """A pair that fails a must-have has 0."""
        probabilities = self._directed_probabilities(rows)
        if self._one_table:
            probabilities = (probabilities + self._directed_probabilities(rows.reversed())) / 2
        return probabilities * self._meet(rows)

    def table(self, rows: Rows, threshold: float) -> pd.DataFrame:
        """What `Measure.match` returns, for these pairs."""
        saved, *tables = self._as_saved
        similarities = [saved.pair_similarities(*sides) for sides in _in_parts(rows, *tables)]
        probability = self.probabilities(rows)
        return pd.DataFrame(
            {
                "query": self._query_labels[rows.queries].to_flat_index(),
                "case": self._case_labels[rows.cases].to_flat_index(),
                "similarity": np.concatenate([np.empty(0), *similarities]) * self._meet(rows),
                "probability": probability,
                "match": probability >= threshold,
            }
        )

    def all_matches(self, threshold: float, n_jobs: int | None) -> pd.DataFrame:
        """By query, the likeliest first. Within one table, the earlier record is the query."""
        rows = self._search(threshold, n_jobs)
        if self._one_table:
            n = len(self._case_labels)
            earlier, later = np.sort(rows.where(rows.queries != rows.cases), axis=0)
            rows = Rows(*np.divmod(np.unique(earlier * n + later), max(n, 1)))
        table = self.table(rows, threshold)
        table = table.iloc[np.lexsort((rows.cases, -table["probability"], rows.queries))]
        return table[table["match"]].reset_index(drop=True)

    def first_matches(self, threshold: float, enough: int) -> tuple[int, Rows]:
        """Query after query until `enough` pairs are found: how many queries, and their pairs."""
        search, batches = self._plan(threshold, batches_in_a_task=1)
        found: list[Rows] = []
        n_found = 0
        while batches:
            size = min(len(found) + 1, _BATCHES_IN_A_TASK)  # each pair may match, so begin small
            queries = np.concatenate(batches[:size])
            batches = batches[size:]
            found.append(search(queries))
            n_found += len(found[-1].queries)
            if n_found >= enough:
                return queries[-1] + 1, Rows.joined(found)
        return len(self._query_labels), Rows.joined(found)

    def default_similarities(self, rows: Rows) -> np.ndarray:
        """The local ones `(pairs, attributes)`, before learning; NaN where a record has a gap."""
        schema = self.formula.schema.with_attributes(self.formula.schema.attributes)  # no contexts
        plain = Formula(schema, schema.default_genes())
        parts = [
            np.where(schema.given(one) & schema.given(two), plain.local_similarities(one, two), nan)
            for one, two in _in_parts(rows, self._asked, self._offered)
        ]
        return np.vstack([np.empty((0, len(schema))), *parts])

    def _search(self, threshold: float, n_jobs: int | None) -> Rows:
        pool = ThreadPoolExecutor(thread_count(n_jobs))
        found, n_found = [], 0
        try:
            for rows in pool.map(*self._plan(threshold, _BATCHES_IN_A_TASK)):
                found.append(rows)
                n_found += len(rows.queries)
                check_limit("matching pairs", n_found, "raise the threshold, or split the queries")
        finally:
            pool.shutdown(cancel_futures=True)
        return Rows.joined(found)

    def _plan(
        self, threshold: float, batches_in_a_task: int
    ) -> tuple[Callable[[np.ndarray], Rows], list[np.ndarray]]:
        """A search for the pairs that reach the threshold in their own direction, and its tasks."""
        given = given_shares(self.formula, self.calibration.usual_sizes, self._asked)
        least = self.calibration.least_agreement(threshold, given * (1 + 1e-9))
        hopeful = np.flatnonzero(least <= 1 + 1e-9)

        def search(queries: np.ndarray) -> Rows:
            batches = np.array_split(queries, -(-len(queries) // sieve.batch_size))
            rows = Rows.joined([Rows(*sieve.candidates(some, least[some])) for some in batches])
            rows = rows.where(self._directed_probabilities(rows) >= threshold)
            return rows.where(self._meet(rows))

        if not (len(hopeful) and len(self._case_labels)):
            return search, []
        sieve = Sieve(self.formula, self._asked, self._offered)
        size = sieve.batch_size * batches_in_a_task
        return search, np.split(hopeful, range(size, len(hopeful), size))

    def _meet(self, rows: Rows) -> np.ndarray:
        """Within one table, either record may be the query."""
        ways = [rows, rows.reversed()] if self._one_table else [rows]
        met = [pairs_that_meet(self.formula.schema, *self._tables, *way) for way in ways]
        return np.logical_or.reduce(met)

    def _directed_probabilities(self, rows: Rows) -> np.ndarray:
        formula, calibration = self.formula, self.calibration
        parts = [
            calibration.probabilities(
                agreements(formula, *sides), given_shares(formula, calibration.usual_sizes, *sides)
            )
            for sides in _in_parts(rows, self._asked, self._offered)
        ]
        return np.concatenate([np.empty(0), *parts])


def _in_parts(rows: Rows, asked: Encoded, offered: Encoded) -> Iterator[tuple[Encoded, Encoded]]:
    size = max(_PLACEMENTS_AT_ONCE // len(offered), 1)
    for start in range(0, len(rows.queries), size):
        queries, cases = rows.where(slice(start, start + size))
        yield [column[queries] for column in asked], [column[cases] for column in offered]
