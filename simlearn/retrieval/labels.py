"""Labels of cases and queries, as the columns of a result."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simlearn.cases.frames import as_list

_WHOLE_NUMBERS = np.dtype(np.int64)
_TEXTS = pd.StringDtype("pyarrow", na_value=np.nan)


def flat_labels(index: pd.Index, rows: np.ndarray) -> Any:
    """A new array of these labels, as a DataFrame holds a column. Several levels make tuples."""
    if isinstance(index, pd.MultiIndex):
        return index.take(rows).to_numpy()
    is_plain = isinstance(index.dtype, np.dtype) and index.dtype.kind not in "mM"
    return (index.to_numpy() if is_plain else index.array).take(rows)


def is_usual(dtype: Any) -> bool:
    """Whether labels of this type suit `label_array`."""
    return dtype is _WHOLE_NUMBERS or _TEXTS == dtype  # noqa: SIM300 (NumPy's `==` is slow to fail)


def label_array(labels: list[Hashable], dtype: Any) -> Any:
    """For a few labels, pandas' own ways take longer than a search."""
    if dtype is _WHOLE_NUMBERS:
        return np.array(labels, dtype)
    texts = pa.array(labels, pa.large_string(), from_pandas=True)
    return pd.arrays.ArrowStringArray(pa.chunked_array([texts]), dtype=dtype)


def repeated_label(query: pd.DataFrame | pd.Series | Mapping[Any, object], count: int) -> Any:
    """That of a single query. One without a label is called 0."""
    if isinstance(query, pd.DataFrame):
        index = query.index
        if is_usual(index.dtype):
            return label_array(as_list(index) * count, index.dtype)
    else:
        label = query.name if isinstance(query, pd.Series) and query.name is not None else 0
        if type(label) is str and label.isprintable():
            return label_array([label] * count, _TEXTS)
        if type(label) is np.int64 or (type(label) is int and abs(label) < 2**63):
            return np.full(count, label)
        index = pd.Index([label])
    return flat_labels(index, np.zeros(count, int))
