"""Attributes that the kernels look up: a row of drops from a query to each distinct value."""

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import Attribute, Column, Curve, Difference, Ordinal, Placement
from simlearn.retrieval.records import UNKNOWN_GAP

_PLACED_AT_ONCE = 2**15  # so that the arrays in between stay in cache
_QUICKER_SORTED_THAN_HASHED = 512
_REMEMBERED_VALUES = 2**16
_FEW_QUERIES = 32


class Lookup:
    """The drops and the gaps from queries to the distinct values that the cases have."""

    def __init__(self, attribute: Attribute, genes: np.ndarray, cases: Column) -> None:
        self._cases = cases
        self._remembered: dict[float, np.ndarray] = {}
        self._attribute = attribute
        self._genes = genes
        self._gaps = None  # where there is no curve, the drop stands in
        if isinstance(attribute, Curve):
            self._attribute, self._genes = _extended(attribute, genes)
            spans = np.array(self._attribute.points) / attribute.span
            better = better_side(attribute, genes)
            unknown = np.full(len(attribute.fallbacks), UNKNOWN_GAP)
            self._gaps = np.append(-better * spans if better else np.abs(spans), unknown)

    def rows(self, queries: Column) -> tuple[np.ndarray | int, np.ndarray]:
        """Where each query's row starts, and all rows in turn as `(values, 2)`."""
        if isinstance(queries, Alternatives):
            return np.arange(len(queries)) * len(self._cases), self._table(queries)
        if queries.values.size > _FEW_QUERIES or queries.store is not None:
            codes, distinct = factorised(queries)
            return codes * len(self._cases), self._table(distinct)
        keys = [value if value == value else np.inf for value in queries.values.tolist()]
        if len(keys) == 1 and (row := self._remembered.get(keys[0])) is not None:
            return 0, row
        rows = self._remembered_rows(queries, keys)
        starts = {key: number * len(self._cases) for number, key in enumerate(rows)}
        return np.array([starts[key] for key in keys]), np.concatenate(list(rows.values()))

    def _remembered_rows(self, queries: Column, keys: list[float]) -> dict[float, np.ndarray]:
        """A server is asked for the same few symbols again and again."""
        known = {key: self._remembered.get(key) for key in keys}
        rows = {key: row for key, row in known.items() if row is not None}
        if new := [key for key in known if key not in rows]:
            table = self._table(queries[np.array([keys.index(key) for key in new])])
            rows.update(zip(new, table.reshape(len(new), len(self._cases), 2), strict=True))
            if len(self._remembered) * len(self._cases) > _REMEMBERED_VALUES:
                self._remembered.clear()
            if (len(new) - 1) * len(self._cases) <= _REMEMBERED_VALUES:
                self._remembered.update(rows)
        return rows

    def _table(self, queries: Column) -> np.ndarray:
        table = np.empty((len(queries), len(self._cases), 2))
        options = queries.count.sum() if isinstance(queries, Alternatives) else len(queries)
        step = 1 + _PLACED_AT_ONCE // options
        for start in range(0, len(self._cases), step):
            placement = self._place(queries, self._cases[start : start + step])
            part = table[:, start : start + step]
            part[..., 0] = 1 - placement.read(self._genes).reshape(len(queries), -1)
            if self._gaps is None:
                part[..., 1] = part[..., 0]
            else:  # of several options, a placement reads the greatest
                part[..., 1] = -placement.read(-self._gaps).reshape(len(queries), -1)
        return table.reshape(-1, 2)

    def _place(self, queries: Column, cases: Column) -> Placement:
        if not isinstance(queries, Alternatives):
            return self._attribute.place_all(queries, cases)
        query, case = np.divmod(np.arange(len(queries) * len(cases)), len(cases))
        return self._attribute.place(queries[query], cases[case])


def _extended(curve: Curve, genes: np.ndarray) -> tuple[Curve, np.ndarray]:
    """The same measure with a far point on each side, so that positions past its ends differ."""
    if isinstance(curve, Ordinal):
        far = curve.span + len(curve.order)
    elif curve.bounded:
        return curve, genes
    else:
        far = curve.span * UNKNOWN_GAP
    left = [-far] if curve.points[0] < 0 else []
    longer = type(curve)(**{**curve.model_dump(), "points": (*left, *curve.points, far)})
    core = np.pad(genes[: curve.n_core], (len(left), 1), mode="edge")
    return longer, np.append(core, genes[curve.n_core :])


def factorised(column: Column) -> tuple[np.ndarray, Column]:
    """Each row's index among the distinct values, which are sorted and may include a gap."""
    if len(column) == 1:
        return np.zeros(1, dtype=int), column
    if len(column) <= _QUICKER_SORTED_THAN_HASHED:
        distinct, codes = np.unique(column.values, return_inverse=True)
    else:
        codes, distinct = pd.factorize(column.values, sort=True, use_na_sentinel=False)
    return codes, Column(distinct, column.store)


def better_side(curve: Curve, genes: np.ndarray) -> int:
    """1 if every greater value is perfect, −1 if every smaller one is; 0 for both or neither."""
    if not isinstance(curve, Difference | Ordinal) or not 0 < curve.equal < curve.n_core - 1:
        return 0
    perfect = genes[: curve.n_core] == 1
    return int(perfect[curve.equal :].all()) - int(perfect[: curve.equal].all())
