"""Dividing feedback into training and test lists, so that the one gives none of the other away."""

from collections.abc import Sequence
from numbers import Real
from typing import Generic, Protocol, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from simlearn.base.randomness import generator
from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.kinds import Column
from simlearn.cases.schema import Schema
from simlearn.feedback.parts import parts_of
from simlearn_filters import Knowledge

Seed = int | np.random.Generator | np.random.RandomState | None

FEWEST_GROUPS = 4  # with fewer, an error on held-back queries says next to nothing
_VARIED = 20  # with fewer distinct queries than this, their own columns tell them apart too
_LARGEST_GROUP = 0.2  # the share of the queries that mirrored pairs may bind into one group


class _Feedback(Protocol):
    """What is needed of `Feedback`, whose own `split` is built on this module."""

    def __init__(self, rows: pd.DataFrame) -> None: ...

    def to_frame(self) -> pd.DataFrame: ...


F = TypeVar("F", bound=_Feedback)


def scorable(rows: pd.DataFrame) -> np.ndarray:
    """Which of these rows of a `Feedback` a measure can get right or wrong."""
    return np.logical_or.reduce(parts_of(rows))


class Splitter(Generic[F]):
    """Holds feedback back by groups of queries.

    Queries that are equal in every attribute are one group, whatever their labels. So are queries
    that judge each other, as (a, b) gives (b, a) away. Where that would bind too many together,
    the mirror of each test pair is left out of the training lists instead. Where the attributes
    tell few queries apart, as when none is shared with the cases, the queries' own columns do.

    Parameters
    ----------
    feedback : Feedback
    cases, queries : DataFrame, optional
        As for `fit`. Without them, only labels tell queries apart.
    schema : Schema, optional
        The attributes that count; by default, every column of the cases.

    Attributes
    ----------
    groups : array (lists,)
        Each list's group, from 0. It is −1 if nothing in the group can be scored.
    n_groups : int
    """

    def __init__(
        self,
        feedback: F,
        cases: pd.DataFrame | None = None,
        queries: pd.DataFrame | None = None,
        schema: Schema | None = None,
    ) -> None:
        self._type = type(feedback)
        self._rows = rows = feedback.to_frame()
        self._list = rows["list"].to_numpy()
        parts = parts_of(rows)
        self._stands_alone = parts.matches | parts.ratings
        self._scorable = parts.lists | self._stands_alone
        if cases is not None:
            self._query, case = _records_by_value(rows, cases, queries, schema)
        elif queries is not None:
            raise ValueError("give the cases as well as the queries")
        else:
            self._query, case = _records_by_label(rows)
        n_records = max(self._query.max(), case.max()) + 1
        self._pair = self._query * n_records + case
        self._mirror = case * n_records + self._query
        # Numbers alone may count the rows of two tables, so no row is dropped on their word.
        self._drops_mirrors = cases is not None or not is_numeric_dtype(rows["query"])
        group = self._bound_by_mirrors(case, n_records)
        scored = pd.Index(pd.unique(group[self._scorable]))
        self._group = scored.get_indexer(pd.Index(group))
        self.groups = self._group[np.unique(self._list, return_index=True)[1]]
        self.n_groups = len(scored)

    def split(self, test_fraction: float, random_state: Seed = None) -> tuple[F, F]:
        """(training, test), with about this share of the queries in the test."""
        if not (isinstance(test_fraction, Real) and 0 < float(test_fraction) < 1):
            raise ValueError(f"the fraction to hold back must be in (0, 1), not {test_fraction}")
        order = self._shuffled_groups(random_state)
        one_row_each = np.unique(self._query, return_index=True)[1]
        queries_in = np.bincount(self._group[one_row_each] + 1)[1:]
        room = round(test_fraction * queries_in.sum())
        held: list[int] = []
        for group in order[:-1]:
            if queries_in[group] <= room:
                held.append(group)
                room -= queries_in[group]
        training, test = self._divide(np.array(held or order[:1]))
        if training is None:
            raise ValueError("the other queries' feedback only mirrors what is held back")
        return training, test

    def folds(self, n_folds: int, random_state: Seed = None) -> list[tuple[F, F]]:
        """(training, test) for each fold, with each group in one test.

        A fold that leaves nothing to learn from is passed over.
        """
        order = self._shuffled_groups(random_state)
        folds = map(self._divide, np.array_split(order, min(n_folds, len(order))))
        return [(training, test) for training, test in folds if training is not None]

    def groups_of(self, part: F) -> np.ndarray:
        """The group of each list in a part of the feedback."""
        group_of_query = dict(zip(self._rows["query"], self._group, strict=True))
        queries = part.to_frame().drop_duplicates("list")["query"]
        return np.array([group_of_query[query] for query in queries])

    def apart_from(self, lists: np.ndarray) -> F | None:
        """The feedback that has no query or pair of these lists; None if none can be scored."""
        taken = np.isin(self._list, lists)
        shared = np.isin(self._query, self._query[taken])
        if self._drops_mirrors:
            shared |= np.isin(self._pair, self._mirror[taken])
        rest = self._rows[~shared]
        # What is left of an ordered list may order nothing, and would then be taken for ratings.
        trimmed = np.isin(self._list, self._list[shared]) & ~self._stands_alone
        rest = rest[~trimmed[~shared] | parts_of(rest).lists]
        return self._type(rest) if scorable(rest).any() else None

    def _divide(self, held: np.ndarray) -> tuple[F | None, F]:
        test = np.isin(self._group, held)
        return self.apart_from(self._list[test]), self._type(self._rows[test])

    def _shuffled_groups(self, random_state: Seed) -> np.ndarray:
        if self.n_groups < 2:
            raise ValueError(
                "feedback about one query cannot be split; equal queries count as one, and "
                "lists that prefer no case to another do not count"
            )
        return generator(random_state).permutation(self.n_groups)

    def _bound_by_mirrors(self, case: np.ndarray, n_records: int) -> np.ndarray:
        """Each row's query, or its component in the graph of mirrored pairs if all are small."""
        mirrored = np.isin(self._mirror, self._pair)
        edges = self._query[mirrored], case[mirrored]
        graph = coo_array((np.ones(mirrored.sum()), edges), shape=(n_records, n_records))
        component = connected_components(graph, directed=False)[1]
        asked = np.unique(self._query[self._scorable])
        largest = np.bincount(component[asked]).max(initial=0)
        small = largest < len(asked) and largest <= max(2, _LARGEST_GROUP * len(asked))
        return component[self._query] if small else self._query


def _records_by_label(rows: pd.DataFrame) -> list[np.ndarray]:
    """A number for each row's query, and one for its case."""
    labels = np.concatenate([rows["query"].to_numpy(object), rows["case"].to_numpy(object)])
    return np.split(pd.factorize(labels)[0], 2)


def rows_of_judged(labels: pd.Series, cases: pd.DataFrame) -> np.ndarray:
    """The row of each case that feedback names."""
    advice = "; feedback.for_cases(cases) skips the rows about cases that have left"
    return rows_of(labels, cases.index, "case in the feedback:", advice)


def judged_pairs(
    rows: pd.DataFrame, cases: pd.DataFrame, queries: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """For rows of a `Feedback`, where each one's query and case lie in their tables."""
    query_rows = rows_of(rows["query"], queries.index, "query in the feedback:")
    return query_rows, rows_of_judged(rows["case"], cases)


def _records_by_value(
    rows: pd.DataFrame, cases: pd.DataFrame, queries: pd.DataFrame | None, schema: Schema | None
) -> list[np.ndarray]:
    """Like `_records_by_label`, with one number for all the queries and cases that are equal."""
    cases = as_frame(cases, "cases")
    queries = cases if queries is None else as_frame(queries, "queries")
    check_labels(cases.index, "cases")
    check_labels(queries.index, "queries")
    query_rows, case_rows = judged_pairs(rows, cases, queries)
    if schema is None:
        schema = Schema.infer(cases, Knowledge(), queries)
    asked, query_of = np.unique(query_rows, return_inverse=True)
    offered, case_of = np.unique(case_rows, return_inverse=True)
    record = records(schema, queries.iloc[asked], cases.iloc[offered])
    return [record[query_of], record[len(asked) + case_of]]


def records(schema: Schema, queries: pd.DataFrame, cases: pd.DataFrame) -> np.ndarray:
    """A number for each query and then each case, by the compared attributes if those suffice."""
    n = len(queries)
    compared = [attribute for attribute in schema.attributes if attribute.form != "merit"]
    is_shared = any(name in queries for attribute in compared for name in attribute.query_columns)
    record = np.append(np.zeros(n, dtype=int), np.arange(1, len(cases) + 1))
    if is_shared:
        plain = Schema(compared)
        record = equal_rows(
            plain.encode_queries(queries, queries.columns), plain.encode_cases(cases)
        )
    own = [name for name in queries if name not in cases and not _names_rows(queries[name])]
    if own and len(np.unique(record[:n])) < _VARIED:
        keys = [record[:n], *(pd.factorize(queries[name].map(repr))[0] for name in own)]
        record[:n] = record.max() + 1 + equal_rows([Column(key) for key in keys])
    if not is_shared and len(np.unique(record[:n])) < _VARIED:
        # New queries will equal known ones too. What is new is the cases that they choose among.
        record[:n] = record.max() + 1 + np.arange(n)
    return record


def _names_rows(values: pd.Series) -> bool:
    return values.dtype.kind != "f" and values.map(repr).is_unique


def equal_rows(*tables: Sequence[Column]) -> np.ndarray:
    """A number for each row of these encoded tables in turn, which equal rows share."""
    codes = [
        pd.factorize(np.concatenate([column.keys() for column in columns]))[0]
        for columns in zip(*tables, strict=True)
    ]
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
