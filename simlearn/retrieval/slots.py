"""From a formula and its encoded cases and queries to the records that the kernels read."""

from typing import Any

import numpy as np

from simlearn.base.compiling import kernel
from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import (
    Attribute,
    Curve,
    Difference,
    Merit,
    Vector,
)
from simlearn.cases.schema import Encoded
from simlearn.retrieval.aggregation import COMBINATIONS, weigh
from simlearn.retrieval.lookups import Lookup, better_side, factorised
from simlearn.retrieval.records import (
    ANGLE,
    DIFFERENCE,
    GROUP,
    LOOKED_UP,
    MERIT,
    SLOT,
    TERM,
    Asked,
    Scoring,
)
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Group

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
        self._n_attributes = len(schema)
        self.used = [a for group in groups for a in group.attributes]
        self._weights = weights[self.used]
        self._shifts = [  # a query that gives no known level shifts nothing
            np.pad(np.take(factors, self.used, axis=1), ((0, 2), (0, 0)), constant_values=1.0)
            for factors in formula.structure.factors
        ]
        self._lookups: dict[int, Lookup] = {}
        self._angle = next((a for a in self.used if forms[a] == ANGLE), None)
        self.values = np.empty((len(cases[0]), len(self.used)))
        slots = np.zeros(len(self.used), SLOT)
        points: list[float] = []
        curves: list[np.ndarray] = []
        for slot, a in enumerate(self.used):
            attribute = schema.attributes[a]
            genes = formula.genes[schema.rows(a)]
            if forms[a] == LOOKED_UP:
                self.values[:, slot], distinct = factorised(cases[a])
                self._lookups[slot] = Lookup(attribute, genes, distinct)
                slots["distinct"][slot] = len(distinct)
            else:
                self.values[:, slot] = cases[a].values
            own_points, own_curves = _curves(attribute, genes, forms[a])
            _describe(slots[slot], attribute, genes, weights[a])
            slots["start"][slot] = len(points)
            points += own_points
            slots["stop"][slot] = len(points)
            curves.append(own_curves)
        slots["form"] = forms[self.used]
        self._on_curves = np.flatnonzero(slots["form"] != LOOKED_UP).tolist()
        firsts = np.cumsum([0, *(c.size for c in curves)])[:-1] - slots["start"]
        slots["first_row"] = np.where(slots["form"] == LOOKED_UP, 0, firsts)
        sizes = slots["stop"] - slots["start"]
        slots["row_step"] = np.where(slots["form"] == MERIT, sizes, slots["form"] == LOOKED_UP)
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
        columns = [queries[a] for a in self.used]
        values = np.array([column.values for column in columns], order="F").T
        weights = (values == values) * self._weights
        if factors is not None:
            weights *= factors[self.used]
        for table, places in zip(self._shifts, queries[self._n_attributes :], strict=True):
            _shift(weights, table, np.array(places.values, float))
        tables = [_NO_ROWS]
        offset = 0
        for slot, lookup in self._lookups.items():
            starts, table = lookup.rows(columns[slot])
            values[:, slot] = offset + starts
            offset += len(table)
            tables.append(table)
        scoring = self.scoring
        terms = np.zeros(values.size, TERM)
        _fill_terms(scoring.slots, scoring.groups, scoring.combine, values, values, weights, terms)
        for slot in self._on_curves:
            if isinstance(column := columns[slot], Alternatives):
                terms = self._with_options(terms, slot, column)
        vectors = _NO_VECTORS if self._angle is None else queries[self._angle].store
        return Asked(len(values), terms, np.concatenate(tables), vectors)

    def _with_options(self, terms: np.ndarray, slot: int, column: Alternatives) -> np.ndarray:
        """Put each query's first option in its term, and chain the others to it."""
        options = column.options()
        own = np.zeros(len(options.low), TERM)
        low, high = (np.array(end, float)[:, None] for end in (options.low, options.high))
        slots = self.scoring.slots[slot : slot + 1]
        _fill_terms(slots, self.scoring.groups[:0], 0, low, high, np.zeros_like(low), own)
        continues = np.flatnonzero(options.owner[1:] == options.owner[:-1])
        own["other"][continues] = len(terms) + continues + 1
        fields = ["low", "high", "row", "vector", "other"]
        firsts = terms[slot : len(column) * len(self.used) : len(self.used)]
        firsts[fields] = own[options.starts()][fields]
        return np.concatenate([terms, own])


@kernel(_nrt=False)
def _shift(weights: np.ndarray, table: np.ndarray, places: np.ndarray) -> None:
    """Multiply each query's weights by a context's factors, which blend between two levels."""
    for q in range(len(places)):
        level = int(places[q])
        for a in range(weights.shape[1]):
            step = table[level + 1, a] - table[level, a]
            weights[q, a] *= table[level, a] + (places[q] - level) * step


@kernel(_nrt=False)
def _fill_terms(
    slots: np.ndarray,
    groups: np.ndarray,
    combine: int,
    low: np.ndarray,
    high: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
) -> None:
    """From matrices `(queries, slots)`. A value is a number, or selects a curve, row or vector."""
    for q in range(len(low)):
        for a in range(len(slots)):
            term = terms[q * len(slots) + a]
            selected = 0
            if slots[a].form == DIFFERENCE:
                term.low = low[q, a]
                term.high = high[q, a]
            elif low[q, a] > 0:
                selected = int(low[q, a])
            term.row = slots[a].first_row + slots[a].row_step * selected
            term.vector = selected
    weigh(groups, combine, weights, terms)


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
        slot["better"] = better_side(attribute, genes)
