"""From a formula and its encoded cases and queries to the records that the kernels read."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from simlearn.base.compiling import kernel, of_one_signature
from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import Attribute, Curve, Difference, Merit, Vector
from simlearn.cases.one_row import Codes
from simlearn.cases.schema import Encoded
from simlearn.retrieval.aggregation import COMBINATIONS, normalise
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
from simlearn.structure.structure import Factors, Group

_NO_VECTORS = np.zeros((0, 1), np.float32)
_NO_ROWS = np.zeros((0, 2))
_ROWS_AT_ONCE = 2048
_INHERITED_VALUES = 256  # a lookup with more would slow every query for the sake of a few cases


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
        self.used = [a for group in groups for a in group.attributes]
        self._unchanged = np.ones(len(schema))
        self._shifts = _shifts(formula.structure.factors, self.used)
        self._lookups: dict[int, Lookup] = {}
        self._angle = next((a for a in self.used if forms[a] == ANGLE), None)
        self.columns = [cases[a].values for a in self.used]
        slots = np.zeros(len(self.used), SLOT)
        points: list[float] = []
        curves: list[np.ndarray] = []
        for slot, a in enumerate(self.used):
            attribute = schema.attributes[a]
            genes = formula.genes[schema.rows(a)]
            if forms[a] == LOOKED_UP:
                self.columns[slot], distinct = factorised(cases[a])
                self._lookups[slot] = Lookup(attribute, genes, distinct)
                slots["distinct"][slot] = len(distinct)
            own_points, own_curves = _curves(attribute, genes, forms[a])
            _describe(slots[slot], attribute, genes, weights[a])
            slots["start"][slot] = len(points)
            points += own_points
            slots["stop"][slot] = len(points)
            curves.append(own_curves)
        self.values = _side_by_side(self.columns, len(cases[0]))
        self.key = self._key()
        slots["attribute"] = self.used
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
            vectors=self._vectors(cases),
        )

    def _key(self) -> Hashable:
        """Equal for those slots of one formula that take queries in the same form."""
        return tuple(lookup.key for lookup in self._lookups.values())

    def with_case(self, codes: Codes, kept: np.ndarray | None, row: int) -> Self:
        """With the cases `kept`, if any, and a new one at `row` among them."""
        values = [codes[a] for a in self.used]
        other = copy(self)
        other._lookups = {}
        for slot, lookup in self._lookups.items():
            if kept is None and len(lookup) > _INHERITED_VALUES:
                lookup = lookup.of_values(np.empty(0))
            other._lookups[slot], values[slot] = lookup.including(values[slot])
        if other._lookups != self._lookups:
            slots = self.scoring.slots.copy()
            slots["distinct"][list(other._lookups)] = list(map(len, other._lookups.values()))
            other.scoring = self.scoring._replace(slots=slots)
            other.key = other._key()
        others = self.values[:0] if kept is None else self.values[kept]
        other.values = np.concatenate([others[:row], [values], others[row:]])
        other.columns = list(other.values.T)
        return other

    def asked(self, queries: Encoded, factors: np.ndarray | None) -> Asked:
        """`factors` multiply the attributes' weights."""
        codes = _side_by_side([column.values for column in queries], len(queries[0]))
        tables = [_NO_ROWS]
        offset = 0
        for slot, lookup in self._lookups.items():
            column = queries[self.used[slot]]
            starts, table = lookup.rows(column)
            codes[:, self.used[slot]] = np.where(column.missing, np.nan, offset + starts)
            offset += len(table)
            tables.append(table)
        terms = self._terms(codes, factors)
        for slot in self._on_curves:
            if isinstance(column := queries[self.used[slot]], Alternatives):
                terms = self._with_options(terms, slot, column)
        return Asked(len(codes), terms, np.concatenate(tables), self._vectors(queries))

    def asked_by_one(self, codes: Codes, factors: np.ndarray | None) -> Asked:
        """The same for a single query, in a tenth of the time."""
        codes = codes.copy()
        tables = [_NO_ROWS]
        offset = 0
        for slot, lookup in self._lookups.items():
            a = self.used[slot]
            if codes[a] == codes[a]:
                tables.append(lookup.row(codes[a]))
                codes[a] = offset
                offset += len(tables[-1])
        terms = self._terms(np.array([codes], float), factors)
        return Asked(1, terms, np.concatenate(tables), _NO_VECTORS)

    def _vectors(self, encoded: Encoded) -> np.ndarray:
        if self._angle is None:
            return _NO_VECTORS
        return np.ascontiguousarray(encoded[self._angle].store, np.float32)

    def _terms(self, codes: np.ndarray, factors: np.ndarray | None) -> np.ndarray:
        terms = np.zeros(len(codes) * len(self.used), TERM)
        factors = self._unchanged if factors is None else np.ascontiguousarray(factors, float)
        _fill_terms(self.scoring, self._shifts, factors, codes, terms)
        return terms

    def _with_options(self, terms: np.ndarray, slot: int, column: Alternatives) -> np.ndarray:
        """Put each query's first option in its term, and chain the others to it."""
        options = column.options()
        record = self.scoring.slots[slot]
        own = np.zeros(len(options.low), TERM)
        if record["form"] == DIFFERENCE:
            own["low"] = options.low
            own["high"] = options.high
        else:
            own["vector"] = np.fmax(options.low, 0)
        own["row"] = record["first_row"] + record["row_step"] * own["vector"]
        continues = np.flatnonzero(options.owner[1:] == options.owner[:-1])
        own["other"][continues] = len(terms) + continues + 1
        fields = ["low", "high", "row", "vector", "other"]
        firsts = terms[slot : len(column) * len(self.used) : len(self.used)]
        firsts[fields] = own[options.starts()][fields]
        return np.concatenate([terms, own])


@of_one_signature
@kernel(_nrt=False, nogil=False)  # too brief to be worth waiting for the GIL afterwards
def _fill_terms(
    scoring: Scoring, shifts: np.ndarray, factors: np.ndarray, codes: np.ndarray, terms: np.ndarray
) -> None:
    """From `codes` (queries, attributes and contexts): numbers, or what selects a row or vector."""
    slots = scoring.slots
    for q in range(len(codes)):
        own = terms[q * len(slots) : (q + 1) * len(slots)]
        for a in range(len(slots)):
            slot = slots[a]
            term = own[a]
            code = codes[q, slot.attribute]
            selected = 0
            if slot.form == DIFFERENCE:
                term.low = term.high = code
            elif code > 0:
                selected = int(code)
            term.row = slot.first_row + slot.row_step * selected
            term.vector = selected
            term.weight = 0.0 if np.isnan(code) else slot.weight * factors[slot.attribute]
            for context in range(len(shifts)):  # whose factors blend between two levels
                place = codes[q, len(factors) + context]
                level = int(place)
                step = shifts[context, level + 1, a] - shifts[context, level, a]
                term.weight *= shifts[context, level, a] + (place - level) * step
        normalise(scoring.groups, scoring.combine, own)


def _shifts(factors: Sequence[Factors], used: list[int]) -> np.ndarray:
    """`(contexts, levels, slots)`. A query that gives no known level shifts nothing."""
    shifts = np.ones((len(factors), max(map(len, factors), default=0) + 2, len(used)))
    for padded, table in zip(shifts, factors, strict=True):
        padded[: len(table)] = np.take(table, used, axis=1)
    return shifts


def _side_by_side(columns: list[np.ndarray], n_rows: int) -> np.ndarray:
    """As `np.column_stack`, a few rows at a time, so that they stay in the cache."""
    matrix = np.empty((n_rows, len(columns)))
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        for place, column in enumerate(columns):
            matrix[rows, place] = column[rows]
    return matrix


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
