"""From a formula and its encoded cases and queries to the records that the kernels read."""

from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import (
    Attribute,
    Column,
    Curve,
    Difference,
    Merit,
    Ordinal,
    Placement,
    Vector,
)
from simlearn.cases.schema import Encoded
from simlearn.retrieval.aggregation import COMBINATIONS, weigh
from simlearn.retrieval.records import (
    ANGLE,
    DIFFERENCE,
    GROUP,
    LOOKED_UP,
    MERIT,
    SLOT,
    TERM,
    UNKNOWN_GAP,
    Asked,
    Scoring,
)
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Group

_PLACED_AT_ONCE = 2**15  # so that the arrays in between stay in cache
_QUICKER_SORTED_THAN_HASHED = 512
_REMEMBERED_VALUES = 2**16
_NO_VECTORS = np.zeros((0, 1), np.float32)
_NO_ROWS = np.zeros((0, 2))


class Slots:
    """The attributes that have weight, with the cases' values of them.

    The kernels read curves over differences, over a case's own number and over one angle. Every
    other attribute is placed once for each distinct pair of values, and then looked up.
    """

    def __init__(self, formula: Formula, cases: Encoded) -> None:
        schema = formula.schema
        weights = formula.genes[: len(schema)]
        forms = _forms(schema.attributes, weights)
        groups = _in_scoring_order(formula.structure.all_groups(len(schema)), weights, forms)
        self._structure = formula.structure
        self._n_attributes = len(schema)
        self._used = [a for group in groups for a in group.attributes]
        self._weights = weights[self._used]
        self._lookups: dict[int, _Lookup] = {}
        self._angle = next((a for a in self._used if forms[a] == ANGLE), None)
        self.values = np.empty((len(cases[0]), len(self._used)))
        slots = np.zeros(len(self._used), SLOT)
        points: list[float] = []
        curves: list[np.ndarray] = []
        for slot, a in enumerate(self._used):
            attribute = schema.attributes[a]
            genes = formula.genes[schema.rows(a)]
            if forms[a] == LOOKED_UP:
                self.values[:, slot], distinct = _factorised(cases[a])
                self._lookups[slot] = _Lookup(attribute, genes, distinct)
                slots["distinct"][slot] = len(distinct)
            else:
                self.values[:, slot] = cases[a].values
            own_points, own_curves = _curves(attribute, genes, forms[a])
            _describe(slots[slot], attribute, genes, weights[a])
            slots["start"][slot] = len(points)
            points += own_points
            slots["stop"][slot] = len(points)
            curves.append(own_curves)
        slots["form"] = forms[self._used]
        self._is_number = slots["form"] == DIFFERENCE
        self._first_row = np.cumsum([0, *(c.size for c in curves)])[:-1] - slots["start"]
        self._first_row[slots["form"] == LOOKED_UP] = 0
        sizes = slots["stop"] - slots["start"]
        self._row_step = np.select([slots["form"] == MERIT, slots["form"] == LOOKED_UP], [sizes, 1])
        self.scoring = Scoring(
            slots=slots,
            groups=_as_records(groups),
            combine=COMBINATIONS.index(formula.structure.combine),
            points=np.array(points, dtype=float),
            drops=np.concatenate([*(c.ravel() for c in curves), [0.0]]),
            vectors=_NO_VECTORS if self._angle is None else cases[self._angle].store,
        )

    def asked(self, queries: Encoded, factors: np.ndarray | None) -> Asked:
        """`factors` multiply the attributes' weights."""
        columns = [queries[a] for a in self._used]
        values = np.array([column.values for column in columns]).T
        weights = np.multiply(values == values, self._weights, order="C")
        if factors is not None:
            weights *= factors[self._used]
        if contexts := queries[self._n_attributes :]:
            weights *= np.take(self._structure.shifts(contexts), self._used, axis=1)
        tables = [_NO_ROWS]
        offset = 0
        for slot, lookup in self._lookups.items():
            starts, table = lookup.rows(columns[slot])
            values[:, slot] = offset + starts
            offset += len(table)
            tables.append(table)
        terms = self._terms(slice(None), values, values).ravel()
        weigh(self.scoring.groups, self.scoring.combine, weights, terms)
        for slot, column in enumerate(columns):
            if isinstance(column, Alternatives) and slot not in self._lookups:
                terms = self._with_options(terms, slot, column)
        vectors = _NO_VECTORS if self._angle is None else queries[self._angle].store
        return Asked(len(values), terms, np.concatenate(tables), vectors)

    def _terms(self, slots: int | slice, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """A query's value is a number, or else it selects a curve, a row or a vector."""
        is_number = self._is_number[slots]
        selected = np.where(is_number, 0, np.fmax(low, 0))
        terms = np.zeros(low.shape, TERM)
        np.copyto(terms["low"], low, where=is_number)
        np.copyto(terms["high"], high, where=is_number)
        terms["row"] = self._first_row[slots] + self._row_step[slots] * selected
        terms["vector"] = selected
        return terms

    def _with_options(self, terms: np.ndarray, slot: int, column: Alternatives) -> np.ndarray:
        """Put each query's first option in its term, and chain the others to it."""
        options = column.options()
        own = self._terms(slot, options.low, options.high)
        continues = np.flatnonzero(options.owner[1:] == options.owner[:-1])
        own["other"][continues] = len(terms) + continues + 1
        fields = ["low", "high", "row", "vector", "other"]
        firsts = terms[slot : len(column) * len(self._used) : len(self._used)]
        firsts[fields] = own[options.starts()][fields]
        return np.concatenate([terms, own])


def _forms(attributes: tuple[Attribute, ...], weights: np.ndarray) -> np.ndarray:
    forms = np.full(len(attributes), LOOKED_UP)
    angles = []
    for a, attribute in enumerate(attributes):
        if isinstance(attribute, Difference):
            forms[a] = DIFFERENCE
        elif isinstance(attribute, Merit) and attribute.of.blends:
            forms[a] = MERIT
        elif isinstance(attribute, Vector) and attribute.bounded and attribute.size:
            angles.append(a)
    if angles:
        forms[max(angles, key=weights.__getitem__)] = ANGLE
    return forms


def _in_scoring_order(groups: list[Group], weights: np.ndarray, forms: np.ndarray) -> list[Group]:
    """Heavy attributes come first and a costly angle last, to give a poor case up early."""
    priority = np.where(forms == ANGLE, 0, -weights)
    kept = [
        Group(tuple(sorted(members, key=priority.__getitem__)), group.combine)
        for group in groups
        if (members := [a for a in group.attributes if weights[a]])
    ]
    return sorted(kept, key=lambda group: priority[list(group.attributes)].sum())


def _as_records(groups: list[Group]) -> np.ndarray:
    records = np.zeros(len(groups), GROUP)
    records["stop"] = np.cumsum([len(group.attributes) for group in groups])
    records["start"][1:] = records["stop"][:-1]
    records["takes_best"] = [group.combine == "best" for group in groups]
    return records


def _curves(attribute: Any, genes: np.ndarray, form: int) -> tuple[list[float], np.ndarray]:
    """The points that a kernel reads, and the drops at them in each curve."""
    if form == LOOKED_UP:
        return [], np.empty(0)
    if form == MERIT:
        return list(range(len(attribute.of))), 1 - genes[attribute.grid]
    return list(attribute.points), 1 - genes[: attribute.n_core]


def _describe(slot: Any, attribute: Attribute, genes: np.ndarray, weight: float) -> None:
    drops = 1 - genes[: attribute.n_core]
    slot["missing"] = 1 - genes[-1]
    slot["weight"] = weight
    slot["typical"] = weight * drops.sum() / max(len(drops) - 1, 1)
    if isinstance(attribute, Curve):
        slot["span"] = attribute.span
        slot["better"] = _better(attribute, genes)


def _better(curve: Curve, genes: np.ndarray) -> int:
    """1 if every greater value is perfect, −1 if every smaller one is; 0 for both or neither."""
    if not isinstance(curve, Difference | Ordinal) or not 0 < curve.equal < curve.n_core - 1:
        return 0
    perfect = genes[: curve.n_core] == 1
    return int(perfect[curve.equal :].all()) - int(perfect[: curve.equal].all())


class _Lookup:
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
            better = _better(attribute, genes)
            unknown = np.full(len(attribute.fallbacks), UNKNOWN_GAP)
            self._gaps = np.append(-better * spans if better else np.abs(spans), unknown)

    def rows(self, queries: Column) -> tuple[np.ndarray | int, np.ndarray]:
        """Where each query's row starts, and all rows in turn as `(values, 2)`."""
        if isinstance(queries, Alternatives):
            return np.arange(len(queries)) * len(self._cases), self._table(queries)
        if len(queries) > 1 or queries.store is not None:
            codes, distinct = _factorised(queries)
            return codes * len(self._cases), self._table(distinct)
        value = queries.values.item()
        value = value if value == value else np.inf
        if (row := self._remembered.get(value)) is None:
            if len(self._remembered) * len(self._cases) > _REMEMBERED_VALUES:
                self._remembered.clear()
            row = self._remembered[value] = self._table(queries)
        return 0, row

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


def _factorised(column: Column) -> tuple[np.ndarray, Column]:
    """Each row's index among the distinct values, which are sorted and may include a gap."""
    if len(column) == 1:
        return np.zeros(1, dtype=int), column
    if len(column) <= _QUICKER_SORTED_THAN_HASHED:
        distinct, codes = np.unique(column.values, return_inverse=True)
    else:
        codes, distinct = pd.factorize(column.values, sort=True, use_na_sentinel=False)
    return codes, Column(distinct, column.store)
