"""From a user's limits on a retrieval to its table of results."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_list_like

from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.schema import Encoded
from simlearn.measure.search import Search


class Shelf(NamedTuple):
    """Cases that are searched together, and which of them have not been removed."""

    cases: pd.DataFrame
    search: Search
    present: np.ndarray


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
    if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    least = 0.0 if min_similarity is None else min_similarity
    if not isinstance(least, Real) or not 0 <= float(least) <= 1:
        raise ValueError(f"min_similarity must be between 0 and 1, not {min_similarity!r}")
    queries = as_frame(queries, "queries")
    check_labels(queries.index, "queries")
    encoded = shelves[0].search.schema.encode_queries(queries, shelves[0].cases.columns)
    results = [
        _search(shelf, queries, encoded, k, where, exclude, float(least), n_jobs)
        for shelf in shelves
    ]
    found, scores = (np.hstack(parts) for parts in zip(*results, strict=True))
    shelf_of = np.repeat(np.arange(len(shelves)), [result[0].shape[1] for result in results])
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


def _search(
    shelf: Shelf,
    queries: pd.DataFrame,
    encoded: Encoded,
    k: int,
    where: Any,
    exclude: Any,
    least: float,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    cases, search, allowed = shelf
    excluded: list[np.ndarray] = []
    if isinstance(exclude, Mapping):
        rows_of(list(exclude), queries.index, "query in exclude:")
        excluded = [_positions(exclude.get(label, []), cases) for label in queries.index]
    elif exclude is True or (isinstance(exclude, str) and exclude == "self"):
        excluded = list(cases.index.get_indexer(queries.index)[:, None])
    elif exclude is not None and exclude is not False:
        allowed = allowed.copy()
        allowed[_positions(exclude, cases)] = False
    if not (_takes_query(where) and len(queries)):
        if where is not None and len(queries):
            allowed = allowed & _mask(where, cases)
        return search.best(encoded, k, allowed, excluded, least, n_jobs)
    results = [
        search.best(
            [column[row : row + 1] for column in encoded],
            k,
            allowed & _mask(where(query, cases), cases),
            excluded[row : row + 1],
            least,
        )
        for row, (_, query) in enumerate(queries.iterrows())
    ]
    found, scores = zip(*results, strict=True)
    return np.vstack(found), np.vstack(scores)


def _positions(labels: Any, cases: pd.DataFrame) -> np.ndarray:
    rows = cases.index.get_indexer(list(labels) if is_list_like(labels) else [labels])
    return rows[rows >= 0]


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
        except (NameError, SyntaxError, TypeError) as error:
            raise ValueError(f"where={where!r}: {error}") from None
    elif callable(where):
        where = where(cases)
    if isinstance(where, pd.Series) and not where.index.equals(cases.index):
        where = where.iloc[rows_of(cases.index, where.index, "to `where`: the case")]
    mask = pd.array(where) if is_list_like(where) else None
    if mask is None or len(mask) != len(cases) or (len(mask) and not is_bool_dtype(mask)):
        raise ValueError(f"where must give True or False for each of the {len(cases):,} cases")
    return mask.to_numpy(dtype=bool, na_value=False)
