"""From a user's limits on a retrieval to its table of results."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_list_like

from simlearn.base.checks import check_count
from simlearn.cases.frames import as_frame, as_labels, check_labels, find_rows, rows_of
from simlearn.retrieval.search import Search

_EXPRESSIONS = "write it like: colour == 'red' and `frame size` >= 54"


class Shelf(NamedTuple):
    """Cases that are searched together, and which of them have not been removed."""

    cases: pd.DataFrame
    search: Search
    present: np.ndarray


def present_cases(shelves: Sequence[Shelf]) -> pd.DataFrame:
    """The cases that have not been removed, as one table."""
    tables = [cases if present.all() else cases[present] for cases, _, present in shelves]
    return pd.concat(tables) if len(tables) > 1 else tables[0].copy(deep=False)


def retrieve(
    shelves: Sequence[Shelf],
    queries: Any,
    k: int,
    where: Any,
    exclude: Any,
    min_similarity: float | None,
    n_jobs: int | None,
) -> pd.DataFrame:
    """The best `k` cases of all the shelves for each query. An earlier shelf wins ties."""
    check_count("k", k)
    least = 0.0 if min_similarity is None else min_similarity
    if not isinstance(least, Real) or not 0 <= float(least) <= 1:
        raise ValueError(f"min_similarity must be between 0 and 1, not {min_similarity!r}")
    queries = as_frame(queries, "queries")
    check_labels(queries.index, "queries")
    encoded = shelves[0].search.schema.encode_queries(queries, shelves[0].cases.columns)
    unbarred, excluded = zip(*(_exclusions(s, queries, exclude) for s in shelves), strict=True)
    runs = []
    for rows, masks in _qualifying(shelves, queries, where):
        asked = [column[rows] for column in encoded]
        runs.append(
            [
                shelf.search.best(asked, k, mask & free, barred[rows], float(least), n_jobs)
                for shelf, mask, free, barred in zip(
                    shelves, masks, unbarred, excluded, strict=True
                )
            ]
        )
    found, scores = (np.block([[part[i] for part in run] for run in runs]) for i in (0, 1))
    shelf_of = np.repeat(np.arange(len(shelves)), [part[0].shape[1] for part in runs[0]])
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    query, rank = np.nonzero(np.take_along_axis(found, best, axis=1) >= 0)
    column = best[query, rank]
    picked = [np.flatnonzero(shelf_of[column] == number) for number in range(len(shelves))]
    first, *more = (
        shelf.cases.index[found[query[rows], column[rows]]].to_flat_index()
        for shelf, rows in zip(shelves, picked, strict=True)
    )
    labels = first.append(more)[np.argsort(np.concatenate(picked))] if more else first
    return pd.DataFrame(
        {
            "query": queries.index[query].to_flat_index(),
            "rank": rank + 1,
            "case": labels,
            "similarity": scores[query, column],
        }
    )


def _exclusions(
    shelf: Shelf, queries: pd.DataFrame, exclude: Any
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The cases open to every query, and the positions that each query must not get."""
    index, allowed = shelf.cases.index, shelf.present.copy()
    if exclude is True or (isinstance(exclude, str) and exclude == "self"):
        return allowed, list(find_rows(queries.index, index)[:, None])
    if isinstance(exclude, Mapping):
        labels: list[list[Any]] = [[] for _ in range(len(queries))]
        asking = rows_of(list(exclude), queries.index, "query in exclude:")
        for query, barred in zip(asking, exclude.values(), strict=True):
            labels[query] += as_labels(barred, index)
        rows = find_rows(list(chain.from_iterable(labels)), index)
        return allowed, np.split(rows, np.cumsum([len(some) for some in labels], dtype=int))[:-1]
    if exclude is not None and exclude is not False:
        barred = pd.Index(as_labels(exclude, index))
        if is_bool_dtype(barred) and not is_bool_dtype(index):
            raise ValueError("exclude takes labels of cases; give a mask as `where`")
        rows = find_rows(barred, index)
        allowed[rows[rows >= 0]] = False
    return allowed, []


def _qualifying(
    shelves: Sequence[Shelf], queries: pd.DataFrame, where: Any
) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """Runs of queries, each with the cases on every shelf that `where` lets them have."""
    if where is None or not len(queries):
        yield slice(None), [shelf.present for shelf in shelves]
        return
    cases = present_cases(shelves)  # all at once, as `where` may compare them with each other
    present = np.concatenate([shelf.present for shelf in shelves])
    ends = np.cumsum([len(shelf.present) for shelf in shelves])[:-1]

    def by_shelf(condition: Any) -> list[np.ndarray]:
        mask = present.copy()
        mask[present] = _mask(condition, cases)
        return np.split(mask, ends)

    if _takes_query(where):
        for row, (_, query) in enumerate(queries.iterrows()):
            yield slice(row, row + 1), by_shelf(where(query, cases))
    else:
        yield slice(None), by_shelf(where)


def _takes_query(where: Callable[..., Any] | Any) -> bool:
    if not callable(where):
        return False
    parameters = inspect.signature(where).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters) == 2


def _mask(where: Any, cases: pd.DataFrame) -> np.ndarray:
    if isinstance(where, Mapping):
        rows_of(list(where), cases.columns, "column in where:")
        tests = [cases[name].isin(v if is_list_like(v) else [v]) for name, v in where.items()]
        return np.all([np.ones(len(cases), bool), *tests], axis=0)
    if isinstance(where, str):
        try:
            where = cases.eval(where, local_dict={}, global_dict={})
        except (AttributeError, NameError, NotImplementedError, SyntaxError, TypeError) as error:
            raise ValueError(f"where={where!r}: {error}; {_EXPRESSIONS}") from None
    elif callable(where):
        where = where(cases)
    if isinstance(where, pd.Series) and not where.index.equals(cases.index):
        where = where.iloc[rows_of(cases.index, where.index, "to `where`: the case")]
    mask = pd.array(where) if is_list_like(where) and np.ndim(where) == 1 else None
    if mask is None or len(mask) != len(cases) or (len(mask) and not is_bool_dtype(mask)):
        raise ValueError(f"where must give True or False for each of the {len(cases):,} cases")
    return mask.to_numpy(dtype=bool, na_value=False)
