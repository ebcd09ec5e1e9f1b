"""The measure that a knowledge file states, before any feedback."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from simlearn.cases.kinds import Attribute, Curve, Merit, Set, Symbol
from simlearn.cases.schema import Schema
from simlearn.genome.candidates import attributes_named, stated_context, stated_merit
from simlearn.genome.genome import Genome
from simlearn.genome.material import Material
from simlearn.genome.resolution import with_cells, with_points
from simlearn.genome.rules import Rules
from simlearn.genome.seeds import transferred
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Group, Structure, as_factors
from simlearn_filters import AttributeKnowledge, Chain, Constraints, Expert, Knowledge
from simlearn_filters.expert import naming
from simlearn_filters.knowledge import Weight

_ROUNDING = 1e-9


def stated_measure(
    knowledge: Knowledge, cases: pd.DataFrame, queries: pd.DataFrame | None = None
) -> Formula:
    """The default measure, changed only as far as the knowledge asks.

    Estimates are settled first, then hints, and then whatever a bound or a `closer` entry moves.
    Each is as near to what was said as those before it allow.
    """
    queries = None if queries is None else queries.reset_index(drop=True)
    material = Material(cases.reset_index(drop=True), queries, knowledge)
    knowledge = material.knowledge
    plain = _plain_schema(material)
    schema = plain.with_attributes(
        _with_stated_places(attribute, knowledge.attributes.get(str(attribute.name)))
        for attribute in plain.attributes
    )
    default = transferred(Formula(plain, plain.default_genes()), schema)
    genome = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)], default)
    chain = genome.chain
    estimates = _targets(Chain([Expert(_without_hints(knowledge))], genome.layout).constraints)
    hints = np.where(np.isnan(estimates), _targets(chain.constraints), np.nan)
    similarities = _Similarities(chain, plain, knowledge)
    for stated in (estimates, hints):
        similarities.ranges.settle(stated)
    similarities.obey_bounds()
    similarities.obey_closer()
    genes = similarities.values()
    n = len(schema)
    genes[:n] = _weights(chain, estimates[:n], hints[:n])
    return _structured(material, schema, genes)


def _plain_schema(material: Material) -> Schema:
    """The comparisons and the stated merits, before any point or cell is added."""
    stated = material.knowledge.structure
    merits = [
        stated_merit(material, merit, f"structure.merits[{number}]")
        for number, merit in enumerate(stated.merits)
    ]
    if not (material.shares_columns or merits):
        raise ValueError(
            "the queries share no column with the cases, so the knowledge must state merits"
        )
    comparisons = material.schema.attributes if material.shares_columns else ()
    schema = material.schema.with_attributes([*comparisons, *merits])
    return schema.knowing(context.column for context in stated.contexts)


def _structured(material: Material, schema: Schema, genes: np.ndarray) -> Formula:
    """With the stated groups and contexts. One whose factors are left open shifts nothing."""
    Rules(material, [Expert(material.knowledge)], searching=False)  # refuses contradictions
    stated = material.knowledge.structure
    contexts = [
        stated_context(material, context, schema, f"structure.contexts[{number}]")
        for number, context in enumerate(stated.contexts)
        if context.factors
    ]
    groups = []
    for number, group in enumerate(stated.groups):
        with naming(f"structure.groups[{number}]"):
            members = sorted(attributes_named(schema, name)[0] for name in group.attributes)
        groups.append(Group(tuple(members), group.combine))
    if not groups and stated.combine in ("weakest", "product"):
        groups = [Group((a,)) for a in range(len(schema))]
    factors = tuple(as_factors(context.centre) for context in contexts)
    schema = schema.with_attributes(schema.attributes, [context.levels for context in contexts])
    return Formula(schema, genes, Structure(tuple(groups), stated.combine or "sum", factors))


def _with_stated_places(attribute: Attribute, known: AttributeKnowledge | None) -> Attribute:
    """With a sampling point or a cell wherever the knowledge says something, and no others."""
    if known is None:
        return attribute
    if isinstance(attribute, Set) and known.shape == "symmetric" and not known.overlap:
        attribute = attribute.model_copy(update={"overlap": "jaccard"})
    with naming(f"attributes.{attribute.name}"):
        if isinstance(attribute, Curve):
            by_hand = known.model_copy(update={"fixed": True})
            return with_points(attribute, own=np.empty(0), known=[by_hand], inherited=[])
        if isinstance(attribute, Symbol):
            return with_cells(attribute, own=np.empty((0, 2), int), known=[known], inherited=[])
    return attribute


def _without_hints(knowledge: Knowledge) -> Knowledge:
    attributes = {}
    for name, known in knowledge.attributes.items():
        attributes[name] = known.model_copy(update={"hints": [], "weight": _unhinted(known.weight)})
    merits = [
        merit.model_copy(update={"weight": _unhinted(merit.weight)})
        for merit in knowledge.structure.merits
    ]
    structure = knowledge.structure.model_copy(update={"merits": merits})
    return knowledge.model_copy(update={"attributes": attributes, "structure": structure})


def _unhinted(weight: Weight | None) -> Weight | None:
    return weight and weight.model_copy(update={"hint": None})


def _targets(constraints: Constraints) -> np.ndarray:
    """The value that is stated for each gene, or NaN."""
    return np.where(np.isfinite(constraints.leeway), constraints.target, np.nan)


class _Ranges:
    """The values still open to each gene. Settling one narrows others, along the orders."""

    def __init__(self, chain: Chain) -> None:
        self._projection = chain.projection
        self.lower = chain.projection.lower
        self.upper = chain.projection.upper

    def settle(self, wanted: np.ndarray) -> None:
        """Fix the genes that are not NaN. Two that break an order meet halfway."""
        given = ~np.isnan(wanted)
        wanted = np.clip(wanted, self.lower, self.upper)
        floor = self._raised(np.where(given, wanted, 0))
        ceiling = self._lowered(np.where(given, wanted, 1))
        settled = (floor + ceiling) / 2
        self.lower = self._raised(np.where(given, settled, self.lower))
        self.upper = self._lowered(np.where(given, settled, self.upper))

    def settle_one(self, gene: int, value: float) -> None:
        self.settle(np.where(np.arange(len(self.lower)) == gene, value, np.nan))

    def _raised(self, genes: np.ndarray) -> np.ndarray:
        return self._projection.raised(genes[:, None])[:, 0]

    def _lowered(self, genes: np.ndarray) -> np.ndarray:
        return self._projection.lowered(genes[:, None])[:, 0]


class _Similarities:
    """The local measures while they are being settled."""

    def __init__(self, chain: Chain, plain: Schema, knowledge: Knowledge) -> None:
        self.ranges = _Ranges(chain)
        self._constraints = chain.constraints
        self._default = chain.layout.default
        self._curves = [
            (part.core, np.asarray(part.differences), attribute.span)
            for part, attribute in zip(chain.layout.parts, plain.attributes, strict=True)
            if isinstance(attribute, Curve)
        ]
        shapes = {merit.name: merit.shape for merit in knowledge.structure.merits}
        self._merits = [
            (attribute, part.core.start + attribute.grid, shapes[str(attribute.name)])
            for part, attribute in zip(chain.layout.parts, plain.attributes, strict=True)
            if isinstance(attribute, Merit)
        ]

    def obey_bounds(self) -> None:
        """Bend each curve to the bounds that it breaks, the worst first."""
        bounded = {bound.gene for bound in self._constraints.bounds}
        on_curves = [g for core, _, _ in self._curves for g in range(core.start, core.stop)]
        genes = np.array(sorted(bounded.intersection(on_curves)), dtype=int)
        for _ in genes:
            drawn = self._drawn()[genes]
            excess = np.abs(drawn - drawn.clip(self.ranges.lower[genes], self.ranges.upper[genes]))
            if not excess.any():
                return
            self.ranges.settle_one(genes[excess.argmax()], drawn[excess.argmax()])

    def obey_closer(self) -> None:
        """Make a closer value score more, in even steps: a tie would retrieve as if unsaid."""
        below: dict[int, list[int]] = defaultdict(list)
        above: dict[int, list[int]] = defaultdict(list)
        for order in self._constraints.orders:
            if order.strict:
                below[order.higher].append(order.lower)
                above[order.lower].append(order.higher)
        upwards = list(TopologicalSorter(below).static_order())
        steps_to_top: dict[int, int] = {}
        for gene in reversed(upwards):
            steps_to_top[gene] = 1 + max((steps_to_top[g] for g in above[gene]), default=0)
        for gene in upwards:
            lower = self.ranges.lower
            upper = self.ranges.upper
            value = np.clip(self._drawn()[gene], lower[gene], upper[gene])
            ties_below = value <= lower[below[gene]].max(initial=-1)
            ties_above = value >= upper[above[gene]].min(initial=2)
            if ties_below or ties_above:
                value = lower[gene] + (upper[gene] - lower[gene]) / (1 + steps_to_top[gene])
            self.ranges.settle_one(gene, value)

    def values(self) -> np.ndarray:
        self.ranges.settle(self._drawn())
        return self.ranges.lower.copy()

    def _drawn(self) -> np.ndarray:
        """The default, with curves as straight lines through the points that are settled.

        A side still falls to 0 at the range of the cases, unless it is settled that far out.
        """
        settled = self.ranges.lower >= self.ranges.upper
        genes = np.where(settled, self.ranges.lower, self._default)
        for core, points, span in self._curves:
            knots = settled[core].copy()
            for end in (-span, span):
                if not (points[knots] / end > 1 - _ROUNDING).any():
                    knots |= points == end
            genes[core] = np.interp(points, points[knots], genes[core][knots])
        for merit, grid, shape in self._merits:
            genes[grid] = _drawn_merit(merit, np.where(settled, genes, np.nan)[grid], shape)
        return genes


def _drawn_merit(merit: Merit, table: np.ndarray, shape: str | None) -> np.ndarray:
    """Fill the NaN of a merit's table with straight lines. A shape runs from 1 to 0."""
    if merit.by and merit.by.blends:
        for column in table[:-1].T:
            _join(merit.by.points, column)
    for row in table:
        if shape:
            ends = [1, 0] if shape == "less_is_better" else [0, 1]
            row[[0, -1]] = np.where(np.isnan(row[[0, -1]]), ends, row[[0, -1]])
        if merit.of.scale != "symbol":
            _join(merit.of.points or range(len(row)), row)
    return np.where(np.isnan(table), merit.default_core()[merit.grid], table)


def _join(points: Sequence[float], values: np.ndarray) -> None:
    known = ~np.isnan(values)
    if known.any():
        values[:] = np.interp(points, np.array(points)[known], values[known])


def _weights(chain: Chain, estimates: np.ndarray, hints: np.ndarray) -> np.ndarray:
    """Hand out a total of 1: to the estimates, then to the hints, then equally to the rest.

    What the rest cannot take goes to the hints and then to the estimates, in proportion.
    """
    n = len(estimates)
    estimated = ~np.isnan(estimates)
    hinted = ~np.isnan(hints)
    rest = ~(estimated | hinted)

    def allowed(wanted: np.ndarray) -> np.ndarray:
        ranges = _Ranges(chain)
        for these in (estimated, hinted, rest):
            genes = np.full(chain.layout.n_genes, np.nan)
            genes[:n][these] = wanted[these]
            ranges.settle(genes)
        return ranges.lower[:n]

    path = [np.zeros(n)]
    for these, values in ((estimated, estimates), (hinted, hints), (rest, np.ones(n))):
        path.append(np.where(these, values, path[-1]))
    for these in (hinted, estimated):
        last = path[-1]
        path.append(np.where(these, last / last[these & (last > 0)].min(initial=1), last))
    path.append(np.maximum(path[-1], 1))
    start, end = next(leg for leg in pairwise(path) if allowed(leg[1]).sum() > 1 - _ROUNDING)
    for reached in (allowed(start), allowed(end)):
        if abs(reached.sum() - 1) < _ROUNDING:
            return reached
    share = brentq(lambda s: allowed(start + s * (end - start)).sum() - 1, 0, 1, xtol=1e-16)
    return allowed(start + share * (end - start))
