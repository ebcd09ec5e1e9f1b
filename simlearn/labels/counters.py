"""Columns that only number the rows."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.exchange.knowledge import read_knowledge
from simlearn.tables.reading.labels import is_identifier_name
from simlearn_filters import Knowledge

_ROWS_TO_TELL_A_COUNTER, _ROWS_TO_TELL_A_NAME = 100, 8
_TIMES = re.compile(r"(?i)year|month|week|day|date|time|hour|minute|second|step|epoch|^[tx]$")


def without_counters(knowledge: Any, X: pd.DataFrame) -> Knowledge:
    """Knowledge that ignores the columns which number the rows.

    In a table that is sorted by its target such a column predicts perfectly, and on new rows it
    misleads. Symbols that identify rows need no such care: they never match, so they get no weight.
    """
    knowledge = read_knowledge(knowledge)
    free = (name for name in X.columns if str(name) not in knowledge.attributes)
    counters = [name for name in free if _numbers_the_rows(name, X[name])]
    ignored = sum(knowledge.kinds.get(str(name)) == "ignore" for name in X.columns)
    if not counters or len(counters) + ignored == X.shape[1]:
        return knowledge
    warnings.warn(
        f"ignoring {listing(counters)}, which only numbers the rows; if it describes them, state "
        'kind = "number" for it in the knowledge',
        stacklevel=3,
    )
    stated = {n: known.model_dump(exclude_unset=True) for n, known in knowledge.attributes.items()}
    stated |= {str(name): {"kind": "ignore"} for name in counters}
    return Knowledge.of(
        {"attributes": stated, "weights": knowledge.weights, "structure": knowledge.structure}
    )


def _numbers_the_rows(name: Any, column: pd.Series) -> bool:
    if len(column) < _ROWS_TO_TELL_A_NAME or column.dtype.kind not in "iuf" or column.hasnans:
        return False
    values = column.to_numpy(dtype=float)
    if not np.isfinite(values).all() or (values % 1).any() or not column.is_unique:
        return False
    dense = np.ptp(values) < 3 * len(values) and len(values) >= _ROWS_TO_TELL_A_COUNTER
    return is_identifier_name(name) or (dense and not _TIMES.search(str(name)))
