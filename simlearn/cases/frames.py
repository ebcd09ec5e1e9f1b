"""Checking a user's tables, and finding rows by their labels."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.base.wording import listing, near_names


def as_frame(table: Any, what: str) -> pd.DataFrame:
    """A DataFrame with distinct column names. A Series or a dict is one row."""
    if isinstance(table, pd.Series):
        label = 0 if table.name is None else table.name
        row = pd.DataFrame([table.tolist()], index=[label], columns=table.index)
        row.attrs = table.attrs
        table = row
    elif isinstance(table, Mapping):
        table = pd.DataFrame([table])
    elif not isinstance(table, pd.DataFrame):
        raise ValueError(f"{what} must be a pandas DataFrame, not {type(table).__name__}")
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise ValueError(f"the {what} have more than one column called {listing(repeated)}")
    return table


def as_mapping(row: Mapping[Any, Any] | pd.Series | pd.DataFrame) -> Mapping[Any, Any]:
    """The values of a Series, or of a table's only row, sooner than pandas' `to_dict`."""
    if isinstance(row, pd.DataFrame):
        # Every public way to a row takes longer than a search, or changes the values' types.
        cells = [_first(column) for column in row._iter_column_arrays()]
        names = row.columns
    elif isinstance(row, pd.Series):
        cells = row.tolist()
        names = row.index
    else:
        return row
    values = dict(zip(as_list(names), cells, strict=True))
    if len(values) < len(cells):
        as_frame(row, "queries")  # which names the repeated column
    return values


def _first(column: Any) -> Any:
    return column.item(0) if type(column) is np.ndarray else as_list(column)[0]


def as_list(values: Any) -> list[Any]:
    """Of an array or an index. For a few texts, Arrow takes a fifth of pandas' time."""
    if isinstance(values, pd.Index) and isinstance(values.dtype, pd.StringDtype):
        values = values.array
    if isinstance(values, pd.arrays.ArrowStringArray):
        return values.__arrow_array__().to_pylist()
    return values.tolist()


def check_labels(labels: pd.Index, what: str) -> None:
    if not labels.is_unique:
        repeated = labels[labels.duplicated()].unique()
        raise ValueError(f"the {what} have duplicate labels: {listing(repeated)}")


def as_labels(labels: Any, index: pd.Index) -> list[Any]:
    """One label of `index` or several, as a list."""
    one_tuple = isinstance(labels, tuple) and len(labels) == index.nlevels > 1
    one_tuple = one_tuple and not isinstance(labels[0], tuple)
    return list(labels) if is_list_like(labels) and not one_tuple else [labels]


def find_rows(labels: Iterable[Any], index: pd.Index) -> np.ndarray:
    """The position of each label in `index`, or −1."""
    wanted = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    rows = index.get_indexer(wanted)
    alike = wanted.inferred_type == index.inferred_type in ("integer", "string")
    if (rows < 0).any() and not alike and (texts := index.map(str)).is_unique:
        # Labels such as 7 are numbers in a file that has no others, and text beside 007.
        rows = np.where(rows < 0, texts.get_indexer(wanted.map(str)), rows)
    return rows


def rows_of(labels: Iterable[Any], index: pd.Index, what: str, advice: str = "") -> np.ndarray:
    """The position of each label in `index`. The error for an unknown one calls it `what`."""
    wanted = labels if isinstance(labels, pd.Index) else pd.Index(labels)
    if ((rows := find_rows(wanted, index)) < 0).any():
        unknown = wanted[rows < 0].unique()
        raise ValueError(
            f"unknown {what} {listing(unknown)}{near_names(unknown[0], index)}{advice}"
        )
    return rows


def typed_like(cases: pd.DataFrame, held: pd.DataFrame) -> pd.DataFrame:
    """So that one new case does not take a column's categories, its type or the labels' name."""
    cases = cases.copy(deep=False)
    types = dict(zip(cases.columns.tolist(), cases.dtypes.tolist(), strict=True))
    for name, dtype in zip(held.columns.tolist(), held.dtypes.tolist(), strict=True):
        if name not in types or types[name] == dtype:
            continue
        given = cases[name].dropna()
        if given.empty and dtype.kind not in "iub":
            cases[name] = pd.Series(index=cases.index, dtype=dtype)
        elif isinstance(dtype, pd.CategoricalDtype) and given.isin(dtype.categories).all():
            cases[name] = cases[name].astype(dtype)
    alike = cases.index.nlevels == held.index.nlevels
    return cases.rename_axis(held.index.names) if alike else cases
