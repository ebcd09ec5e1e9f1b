"""Attributes that the kernels look up: a row of drops from a query to each distinct value."""

from collections.abc import Hashable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import Attribute, Column, Curve, Difference, Ordinal, Placement
from simlearn.retrieval.records import UNKNOWN_GAP

_PLACED_AT_ONCE = 2**15  # so that the arrays in between stay in cache
_QUICKER_SORTED_THAN_HASHED = 512
_REMEMBERED_VALUES = 2**18
_FEW_QUERIES = 32
_SMALL_CODES = 2**12


class Lookup:
    """The drops and the gaps from queries to the distinct values that the cases have."""

    def __init__(self, attribute: Attribute, genes: np.ndarray, cases: Column) -> None:
        self._hold(cases)
        self._attribute = attribute
        self._genes = genes
        self._gaps = None  # where there is no curve, the drop stands in
        if isinstance(attribute, Curve):
            self._attribute, self._genes = _extended(attribute, genes)
            spans = np.array(self._attribute.points) / attribute.span
            better = better_side(attribute, genes)
            unknown = np.full(len(attribute.fallbacks), UNKNOWN_GAP)
            self._gaps = np.append(-better * spans if better else np.abs(spans), unknown)

    def _hold(self, cases: Column) -> None:
        self._cases = cases
        self._remembered: dict[float, np.ndarray] = {}
        # Equal for those lookups of one attribute that give the same rows.
        self.key: Hashable = cases.values.tobytes() if cases.store is None else object()

    def __len__(self) -> int:
        return len(self._cases)

    def row(self, code: float) -> np.ndarray:
        """For one query. A server is asked for the same few symbols again and again."""
        row = self._remembered.get(code)
        return self._remembering([code])[0] if row is None else row

    def rows(self, queries: Column) -> tuple[np.ndarray, np.ndarray]:
        """Where each query's row starts, and all rows in turn as `(values, 2)`."""
        if isinstance(queries, Alternatives):
            return np.arange(len(queries)) * len(self), self._table_of_options(queries)
        numbers, distinct = factorised(queries)
        if len(distinct) > _FEW_QUERIES or distinct.store is not None:
            return numbers * len(self), self._table(distinct)
        rows = self._remembering(distinct.values.tolist())
        return numbers * len(self), np.concatenate(rows)

    def including(self, code: float) -> tuple[Self, int]:
        """This lookup, or else a copy that has this value too; and the value's index in it."""
        if (index := self._indices.get(_key(code))) is not None:
            return self, index
        return self.of_values(np.append(self._cases.values, code)), len(self)

    def of_values(self, codes: np.ndarray) -> Self:
        """The same for cases that have other distinct values."""
        other = copy(self)
        other._hold(Column(codes))
        vars(other).pop("_indices", None)
        return other

    @cached_property
    def _indices(self) -> dict[float, int]:
        return {_key(code): index for index, code in enumerate(self._cases.values.tolist())}

    def _remembering(self, codes: list[float]) -> list[np.ndarray]:
        rows = [self._remembered.get(_key(code)) for code in codes]
        if new := [code for code, row in zip(codes, rows, strict=True) if row is None]:
            table = self._table(Column(np.array(new, float))).reshape(len(new), len(self), 2)
            if len(self._remembered) * len(self) > _REMEMBERED_VALUES:
                self._remembered.clear()
            if (len(new) - 1) * len(self) <= _REMEMBERED_VALUES:
                self._remembered.update(zip(map(_key, new), table, strict=True))
            fresh = iter(table)
        return [next(fresh) if row is None else row for row in rows]

    def _table_of_options(self, queries: Alternatives) -> np.ndarray:
        options = queries.options()
        if (options.low < options.high).any() or len(options.low) * len(self) > _REMEMBERED_VALUES:
            return self._table(queries)
        starts, table = self.rows(Column(options.low, queries.store))
        of_options = table[starts[:, None] + np.arange(len(self))]
        return np.minimum.reduceat(of_options, options.starts()).reshape(-1, 2)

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


def _key(code: float) -> float:
    """NaN is not equal to itself, and no code is infinite."""
    return code if code == code else np.inf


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
        codes, distinct = _by_counting(column.values) or pd.factorize(
            column.values, sort=True, use_na_sentinel=False
        )
    return codes, Column(distinct, column.store)


def _by_counting(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Quicker than hashing, if all are small whole numbers, as the codes of symbols are."""
    if not 0 <= np.fmin.reduce(values) <= (greatest := np.fmax.reduce(values)) < _SMALL_CODES:
        return None
    filled = np.fmin(values, greatest + 1)  # gaps come last
    whole = filled.astype(np.intp)
    if (whole != filled).any():
        return None
    is_present = np.bincount(whole) > 0
    distinct = np.flatnonzero(is_present)
    indices = whole if is_present.all() else (np.cumsum(is_present) - 1)[whole]
    return indices, np.where(distinct > greatest, np.nan, distinct)


def better_side(curve: Curve, genes: np.ndarray) -> int:
    """1 if every greater value is perfect, −1 if every smaller one is; 0 for both or neither."""
    if not isinstance(curve, Difference | Ordinal) or not 0 < curve.equal < curve.n_core - 1:
        return 0
    perfect = genes[: curve.n_core] == 1
    return int(perfect[curve.equal :].all()) - int(perfect[: curve.equal].all())
