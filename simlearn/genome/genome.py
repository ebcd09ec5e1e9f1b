"""The genome: a schema with genes where they are needed, and the filters that repair them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simlearn.cases.kinds import Attribute, Column, Curve, Cyclic, Merit, Set, Symbol
from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import mining
from simlearn.genome.resolution import FEWEST_SEGMENTS, with_cells, with_points
from simlearn.genome.seeds import counterpart, transferred
from simlearn.structure.formula import Formula
from simlearn_filters import (
    AttributeKnowledge,
    Chain,
    Constraints,
    Expert,
    Filter,
    ImportanceGrid,
    Knowledge,
    Layout,
    Monotony,
    Part,
    Symmetry,
)
from simlearn_filters.expert import naming

_MOST_HELD = 0.75  # of the weight, so that the attributes that vary can still order the cases


class Genome:
    """What the rows of a population mean, and how a population is repaired and averaged."""

    def __init__(
        self,
        schema: Schema,
        importance: np.ndarray,
        filters: Sequence[Any],
        default: np.ndarray | None = None,
        seeded: Iterable[Any] = (),
    ) -> None:
        self.schema, self.filters = schema, list(filters)
        self._seeded = set(seeded)
        parts = tuple(_part(schema, a) for a in range(len(schema)))
        default = schema.default_genes() if default is None else default
        self.layout = Layout(parts, default, importance)
        self.chain = Chain(self.filters, self.layout)

    def repair(self, genes: np.ndarray) -> np.ndarray:
        return self.chain.repair(genes)

    def mean(self, genes: np.ndarray) -> np.ndarray:
        """The individual whose scores are the mean of these individuals' scores."""
        return self.from_drops(self.schema.drops(genes).mean(axis=1))

    def from_drops(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `Schema.drops`. An attribute without weight gets its default."""
        weight = theta[self.schema.owner]
        genes = np.where(
            weight > 0, 1 - theta / np.where(weight > 0, weight, 1), self.layout.default
        )
        genes[self.layout.weights] = theta[self.layout.weights]
        return genes

    def finish(self, genes: np.ndarray, evidence: np.ndarray | None = None) -> np.ndarray:
        """One individual's genes, repaired for its measure.

        A fallback without `evidence` keeps the seed's value. Without a seed it gets the attribute's
        usual similarity, so that a gap or a new symbol neither helps a case nor hurts it.
        """
        genes = self.repair(genes[:, None])[:, 0]
        evidence = self.layout.importance if evidence is None else evidence
        for part in self.layout.parts:
            for row in range(part.core.stop, part.genes.stop):
                share = self.layout.importance[part.core].copy()
                share[part.equal - part.core.start] *= row == part.missing
                if evidence[row] == 0:
                    usual = np.average(genes[part.core], weights=share) if share.any() else 0.0
                    seeded = part.name in self._seeded
                    genes[row] = self.layout.default[row] if seeded else round(usual, 2)
        return self.repair(genes[:, None])[:, 0]


class Genes(NamedTuple):
    """Attributes with their sampling points and table cells, before any filter is applied."""

    schema: Schema
    importance: np.ndarray
    default: np.ndarray
    idle: tuple[int, ...]  # attributes that tell no two cases apart: any weight would be arbitrary
    seeded: tuple[int, ...]
    held: tuple[int, ...]  # those that would be idle, and keep the first seed's weight

    @classmethod
    def mine(
        cls,
        schema: Schema,
        cases: Encoded,
        queries: Encoded,
        knowledge: Knowledge,
        filters: Sequence[Any],
        *,
        judged: tuple[np.ndarray, np.ndarray] | None = None,
        seeds: Sequence[Formula] = (),
        segments: int = FEWEST_SEGMENTS,
        sparing: bool = False,
        decisive: tuple[np.ndarray, ...] | None = None,
    ) -> "Genes":
        """Give a default `schema` its sampling points and table cells. Its encoding stays valid.

        `judged` holds the query's and the case's row of each pair in the feedback. Each side of a
        curve gets `segments`, and a point for each estimate of the knowledge or of a seed.
        When `sparing`, table cells that the feedback seldom consults share one gene. Evidence on
        one scale has `decisive` pairs, which alone place the sampling points, and in which a value
        that the query lacks consults the gene for a missing one.
        """
        mined = any(isinstance(f, ImportanceGrid) for f in filters)
        n_judged = len(judged[0]) if mined and sparing and judged is not None else None
        experts = [f.knowledge for f in filters if isinstance(f, Expert)]
        attributes, shares, seeded = [], [np.ones(len(schema))], []
        idle: list[int] = []
        held: list[int] = []
        for a, attribute in enumerate(schema.attributes):
            name = str(attribute.name)
            known = [e.attributes[name] for e in experts if name in e.attributes]
            if isinstance(attribute, Set) and _swaps_places(name, knowledge, known, filters):
                attribute = attribute.model_copy(update={"overlap": "jaccard"})
            consulted = mining.consulted_pairs(attribute, queries[a], cases[a], judged)
            found = [(seed, counterpart(seed, attribute)) for seed in seeds]
            inherited = [seed.schema.attributes[old] for seed, old in found if old is not None]
            has_weight = False
            if found and (old := found[0][1]) is not None:
                seeded.append(a)
                has_weight = seeds[0].genes[old] > 0
            with naming(f"attributes.{name}"):
                if isinstance(attribute, Curve):
                    spaced = attribute.span * np.arange(1, segments + 1) / segments
                    busy = (
                        [mining.judged_pairs(queries[a], cases[a], decisive)]
                        if decisive
                        else consulted
                    )
                    own = mining.busy_distances(attribute, busy, segments) if mined else spaced
                    attribute = with_points(attribute, own, known, inherited)
                elif isinstance(attribute, Symbol):
                    cells = mining.busy_cells(attribute, consulted, cases[a])
                    if n_judged:
                        cells = mining.settled_cells(attribute, cells, consulted[-1], n_judged)
                    attribute = with_cells(attribute, cells, known, inherited)
            attributes.append(attribute)
            shares.append(mining.importance(attribute, consulted))
            if decisive:
                shares[-1][-1] += queries[a].missing[decisive[0]].mean()
                shares[-1] /= shares[-1].sum() or 1
            if not known and _tells_nothing(attribute, queries[a], cases[a], judged):
                (held if has_weight else idle).append(a)
        fine = schema.with_attributes(attributes)
        # What the data never consult stays as the seed has it.
        default = transferred(seeds[0], fine) if seeds else _default_genes(schema, fine)
        return cls(fine, np.concatenate(shares), default, tuple(idle), tuple(seeded), tuple(held))

    def only(self, attributes: list[int], schema: Schema) -> "Genes":
        """Those of some `attributes`, which make this `schema`."""
        rows = self.schema.rows_of(attributes)
        default = self.default[rows]
        weights = default[: len(schema)]
        if abs(weights.sum() - 1) > 1e-9:
            weights[:] = weights / weights.sum() if weights.any() else 1 / len(schema)
        idle, seeded, held = (
            tuple(np.flatnonzero(np.isin(attributes, marked)).tolist())
            for marked in (self.idle, self.seeded, self.held)
        )
        return Genes(schema, self.importance[rows], default, idle, seeded, held)

    def genome(self, filters: Sequence[Any]) -> Genome:
        if 0 < len(self.idle) < len(self.schema):
            filters = [*filters, Unweighted(self.idle)]
        if 0 < len(self.held) < len(self.schema):
            filters = [*filters, Held(self.held)]
        seeded = [self.schema.names[a] for a in self.seeded]
        return Genome(self.schema, self.importance, filters, self.default, seeded)


def _default_genes(plain: Schema, fine: Schema) -> np.ndarray:
    """A sampling point past the range of the cases does not stretch the default curve."""
    genes = fine.default_genes()
    for a, (old, new) in enumerate(zip(plain.attributes, fine.attributes, strict=True)):
        if isinstance(old, Curve) and isinstance(new, Curve) and new.span > old.span:
            genes[fine.rows(a)][: new.n_core] = np.maximum(1 - np.abs(new.points) / old.span, 0)
    return genes


def filters_of(filters: Any, knowledge: Knowledge) -> list[Any]:
    """Filter objects for a learner's `filters`. With a list, the knowledge always applies."""
    named: dict[str, list[Filter]] = {"m": [Monotony(), ImportanceGrid()], "e": [Expert(knowledge)]}
    named |= {"me": named["m"] + named["e"], "none": []}
    if filters is None or isinstance(filters, str):
        filters = [filters or "none"]
    else:
        filters = list(filters) if isinstance(filters, list | tuple) else [filters]
        filters += [] if "e" in filters or "me" in filters else ["e"]
    if unknown := [f for f in filters if isinstance(f, str) and f not in named]:
        raise ValueError(f"unknown filters {unknown[0]!r}: give 'm', 'e', 'me', None or a list")
    return [one for f in filters for one in (named[f] if isinstance(f, str) else [f])]


@dataclass(frozen=True)
class Unweighted(Filter):
    """No weight for these attributes. Like a default shape, this gives way to a user's filter."""

    attributes: tuple[int, ...]
    precedence = 5

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        free = set(self.attributes) - constraints.overruled
        orders = [set(order[:2]) for order in constraints.orders]
        while tied := [pair for pair in orders if len(pair & free) == 1]:
            free = free.difference(*tied)  # an order with one that keeps its weight
        for a in free:
            if constraints.upper[layout.weights].sum() - constraints.upper[a] >= 1:
                constraints.upper[a] = 0.0


@dataclass(frozen=True)
class Held(Filter):
    """These attributes keep their first weights, or get less where others need the room."""

    attributes: tuple[int, ...]
    precedence = 6

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        lower, upper = constraints.lower[layout.weights], constraints.upper[layout.weights]
        ordered = {a for order in constraints.orders for a in order[:2]}
        held = sorted(set(self.attributes) - constraints.overruled - ordered)
        first = np.minimum(layout.default[held], upper[held])
        first *= _MOST_HELD / max(first.sum(), _MOST_HELD)
        if np.delete(upper, held).sum() + first.sum() >= 1:
            if lower.sum() + first.sum() <= 1 and not constraints.overruled:
                constraints.lower[held] = first
            constraints.upper[held] = first


@dataclass(frozen=True)
class Unstretched(Filter):
    """Local measures need not reach 0. In a product, stretching one would change the order."""

    precedence = 5

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        constraints.reaches_zero[:] = False


def _tells_nothing(attribute: Attribute, queries: Column, cases: Column, judged: Any) -> bool:
    if mining.is_identifier(attribute, cases):
        if judged is None:
            return True
        query_rows, case_rows = judged
        # A case that is its own query matches itself, which no new query will.
        others = query_rows != case_rows if queries is cases else True
        return not (others & (queries.values[query_rows] == cases.values[case_rows])).any()
    if cases.missing.any():
        return bool(cases.missing.all())
    values = cases.store[cases.values.astype(int)] if attribute.kind == "vector" else cases.values
    return bool((values == values[0]).all())


def _swaps_places(
    name: str, knowledge: Knowledge, known: list[AttributeKnowledge], filters: Sequence[Any]
) -> bool:
    """Whether a set is to be symmetric, and may take the one overlap that is."""
    if name in knowledge.attributes and knowledge.attributes[name].overlap:
        return False
    if shapes := [k.shape for k in known if k.shape]:
        return "symmetric" in shapes
    return any(isinstance(f, Symmetry) and name in map(str, f.names([name])) for f in filters)


@dataclass(frozen=True)
class _GeneFinder:
    attribute: Attribute
    start: int

    def __call__(self, query: Any, case: Any) -> int:
        return self.start + self.attribute.gene(query, case)


def _part(schema: Schema, a: int) -> Part:
    attribute, rows = schema.attributes[a], schema.rows(a)
    return Part(
        name=attribute.name,
        kind=attribute.kind,
        weight=a,
        genes=rows,
        core=slice(rows.start, rows.start + attribute.n_core),
        equal=rows.start + attribute.equal,
        slopes=rows.start + attribute.slopes(),
        mirrors=rows.start + attribute.mirrors(),
        differences=np.array(attribute.points) if isinstance(attribute, Curve) else None,
        gene=_GeneFinder(attribute, rows.start),
        closed=isinstance(attribute, Cyclic) and attribute.span == attribute.period / 2,
        column=None if attribute.column == attribute.name else attribute.column,
        grid=rows.start + attribute.grid if isinstance(attribute, Merit) else None,
    )
