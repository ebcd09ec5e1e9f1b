"""The hard limits of a retrieval, `where` and `exclude`, as masks and rows of cases."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_list_like

from simlearn.base.wording import listing, near_names
from simlearn.cases.condition_tree import Constant, Field, Operation
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import as_frame, as_labels, find_rows, rows_of
from simlearn.cases.matching import Matcher
from simlearn.retrieval.segments import Segment, Snapshot

Mask: TypeAlias = pd.Series | np.ndarray | Sequence[bool]
Where: TypeAlias = (
    str
    | Condition
    | Mask
    | Mapping[Any, object]
    | Callable[[pd.DataFrame], Mask]
    | Callable[[pd.Series, pd.DataFrame], Mask]
)
Exclude = Hashable | Iterable[Hashable] | Mapping[Any, Hashable | Iterable[Hashable]]
# From positions of queries to groups of them, each with a mask of cases.
Groups = Callable[[np.ndarray], Iterable[tuple[np.ndarray, np.ndarray]]]

_MOST_MASKS = 1024
_BYTES_OF_MASKS = 2**25


def depends_on_query(exclude: object) -> bool:
    """Whether `exclude` is "self", or labels by query."""
    if exclude is None or isinstance(exclude, str):
        return exclude == "self"
    return exclude is True or isinstance(exclude, Mapping)


def open_to_all(segment: Segment, exclude: Exclude | None) -> np.ndarray:
    """The cases that are present, without those that are excluded for every query."""
    if exclude is None or exclude is False or depends_on_query(exclude):
        return segment.present
    index = segment.cases.index
    barred = pd.Index(as_labels(exclude, index))
    if is_bool_dtype(barred) and not is_bool_dtype(index):
        raise ValueError("exclude takes labels of cases; give a mask as `where`")
    rows = find_rows(barred, index)
    allowed = segment.present.copy()
    allowed[rows[rows >= 0]] = False
    return allowed


def barred_rows(segment: Segment, queries: pd.DataFrame, exclude: Any) -> list[np.ndarray]:
    """The rows that each query must not get, if they depend on the query."""
    index = segment.cases.index
    if not depends_on_query(exclude):
        return []
    if not isinstance(exclude, Mapping):
        return list(find_rows(queries.index, index)[:, None])
    labels: list[list[Hashable]] = [[] for _ in range(len(queries))]
    asking = rows_of(list(exclude), queries.index, "query in exclude:")
    for query, barred in zip(asking, exclude.values(), strict=True):
        labels[query] += as_labels(barred, index)
    rows = find_rows(list(chain.from_iterable(labels)), index)
    return np.split(rows, np.cumsum([len(some) for some in labels], dtype=int))[:-1]


def qualifying(snapshot: Snapshot, queries: pd.DataFrame, where: Where | None) -> Groups:
    """Groups queries by the cases that the must-haves and `where` leave, masked by position."""
    n_rows = snapshot.starts[-1]
    requirement = snapshot.segments[0].search.schema.requirement
    limits = [limit for limit in (requirement, where) if limit is not None]
    if not limits or not len(queries):
        return lambda rows: [(rows, np.ones(n_rows, dtype=bool))]
    positions = snapshot.positions()
    groups = reduce(_both, [_groups(snapshot, queries, limit) for limit in limits])

    def over_positions(rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for members, mask in groups(rows):
            spread = np.zeros(n_rows, dtype=bool)
            spread[positions] = mask
            yield members, spread

    unchanged = len(snapshot.segments) == 1 and len(positions) == n_rows
    return groups if unchanged else over_positions


def open_to_one(
    snapshot: Snapshot, query: Mapping[Any, object], exclude: Exclude | None
) -> list[np.ndarray]:
    """For each segment, the cases that are open to all and meet the must-haves for this query."""
    allowed = [open_to_all(segment, exclude) for segment in snapshot.segments]
    schema = snapshot.segments[0].search.schema
    if not schema.must_haves:
        return allowed
    tested = schema.tested_query_columns
    values = {name: value for name, value in query.items() if str(name) in tested}
    return list(map(np.logical_and, allowed, _meeting(snapshot, values)))


def _meeting(snapshot: Snapshot, values: dict[Any, object]) -> list[np.ndarray]:
    """Queries repeat the few values that must-haves read, so the masks are remembered."""
    key = None
    if all(isinstance(value, Hashable) and not is_list_like(value) for value in values.values()):
        key = tuple((name, type(value), value) for name, value in values.items())
    if (masks := snapshot.masks.get(key)) is not None:
        return masks
    query = as_frame(values, "queries") if values else pd.DataFrame(index=[0])
    [(_, mask)] = qualifying(snapshot, query, None)(np.zeros(1, dtype=int))
    masks = np.split(mask, snapshot.starts[1:-1])
    if key is not None:
        if len(snapshot.masks) >= min(_MOST_MASKS, _BYTES_OF_MASKS // (len(mask) + 1)):
            snapshot.masks.clear()
        snapshot.masks[key] = masks
    return masks


def _both(first: Groups, second: Groups) -> Groups:
    return lambda rows: (
        (members, one & other) for some, one in first(rows) for members, other in second(some)
    )


def _groups(snapshot: Snapshot, queries: pd.DataFrame, where: Any) -> Groups:
    """With masks over `snapshot.table()`."""
    if isinstance(where, Mapping):
        rows_of(list(where), pd.Index(snapshot.columns), "column in where:")
        where = _allowing(where)
    if isinstance(where, Condition):
        return _matcher(snapshot, queries, where).groups
    cases = snapshot.table()  # all at once, as a function may compare them with each other
    if not _takes_query(where):
        mask = _mask(where(cases) if callable(where) else where, cases)
        return lambda rows: [(rows, mask)]
    return lambda rows: (
        (rows[n : n + 1], _mask(where(query, cases), cases))
        for n, (_, query) in enumerate(queries.iloc[rows].iterrows())
    )


def _matcher(snapshot: Snapshot, queries: pd.DataFrame, condition: Condition) -> Matcher:
    names = {str(name): name for name in snapshot.columns}
    schema = snapshot.segments[0].search.schema
    # A slip in a name would lift the limit without a word.
    known = {*names, *queries.index.names, "index"}
    known.update(map(str, [*queries.columns, *schema.query_columns, *schema.unused]))
    known.update(schema.tested_query_columns)
    if unknown := [name for name in condition.query_columns if name not in known]:
        hint = near_names(unknown[0], queries.columns) or "; give it as None to set no limit"
        raise ValueError(f"where: the queries have no column {listing(unknown)}{hint}")
    needed = condition.case_columns
    only = {names[name] for name in needed} if names.keys() >= set(needed) else None
    return Matcher(condition, schema, snapshot.table(only), queries)


def _allowing(allowed: Mapping[Any, Any]) -> Condition:
    """The condition that each column has one of its allowed values."""
    tests = [Operation("true", (Constant(value=True),))]
    for name, given in allowed.items():
        field = Field(str(name))
        values = list(given) if is_list_like(given) else [given]
        known = [Constant(value) for value in values if pd.isna(value) is not True and value != ""]
        options = [Operation("in", (field, *known))] if known or not values else []
        options += [Operation("missing", (field,))] if len(known) < len(values) else []
        tests.append(Operation("or", tuple(options)))
    return Condition(str(allowed), Operation("and", tuple(tests)))


def _takes_query(where: object) -> bool:
    if not callable(where):
        return False
    parameters = inspect.signature(where).parameters.values()
    return sum(parameter.default is parameter.empty for parameter in parameters) == 2


def _mask(given: Any, cases: pd.DataFrame) -> np.ndarray:
    if isinstance(given, pd.Series) and not given.index.equals(cases.index):
        given = given.iloc[rows_of(cases.index, given.index, "to `where`: the case")]
    mask = pd.array(given) if is_list_like(given) and np.ndim(given) == 1 else None
    if mask is None or len(mask) != len(cases) or (len(mask) and not is_bool_dtype(mask)):
        raise ValueError(f"where must give True or False for each of the {len(cases):,} cases")
    return mask.to_numpy(dtype=bool, na_value=False)
