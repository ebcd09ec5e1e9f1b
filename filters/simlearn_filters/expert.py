"""The e-filter: an expert's knowledge, as constraints on the genes."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from simlearn.base.errors import blaming
from simlearn_filters.constraints import Constraints, Filter
from simlearn_filters.knowledge import (
    AttributeKnowledge,
    Estimate,
    Knowledge,
    MeritKnowledge,
    MeritValue,
    Weight,
)
from simlearn_filters.layout import Layout, Part

# How far from a hint the search expects the truth.
_HINT_LEEWAY = 0.15  # in similarity
_WEIGHT_HINT_LEEWAY = 0.4  # as a share of the weight


@dataclass(frozen=True)
class Expert(Filter):
    """Hold the genes to the estimates, bounds, orders and shapes of a `Knowledge`.

    Parameters
    ----------
    knowledge : Knowledge
    """

    knowledge: Knowledge
    precedence = 1

    def constrain(self, layout: Layout, constraints: Constraints) -> None:
        for name, known in self.knowledge.attributes.items():
            if known.kind != "ignore":
                _constrain_attribute(layout[name], known, constraints, f"attributes.{name}")
                for part in layout.comparisons(name)[1:]:
                    _constrain_shape(part, known, constraints, f"attributes.{name}.shape")
        for number, merit in enumerate(self.knowledge.structure.merits):
            _constrain_merit(layout[merit.name], merit, constraints, f"structure.merits[{number}]")
        for number, names in enumerate(self.knowledge.weights.order):
            source = f"weights.order[{number}]"
            with naming(source):
                rows = [layout[name].weight for name in names]
            for heavier, lighter in pairwise(rows):
                constraints.require_order(heavier, lighter, source)


def naming(source: str) -> AbstractContextManager[None]:
    """Say which entry of the knowledge an error comes from."""
    return blaming(f"knowledge, {source}")


def _constrain_attribute(
    part: Part, known: AttributeKnowledge, constraints: Constraints, where: str
) -> None:
    _constrain_shape(part, known, constraints, f"{where}.shape")
    stated = {}
    for key in ("estimates", "bounds"):
        for number, entry in enumerate(getattr(known, key)):
            source = f"{where}.{key}[{number}]"
            for gene in _genes_of(part, entry, source):
                _constrain_value(gene, entry, entry.similarity, 1.0, constraints, source)
                if entry.similarity is not None:
                    stated[gene] = entry.similarity
    for number, hint in enumerate(known.hints):
        hinted = _genes_of(part, hint, f"{where}.hints[{number}]")
        constraints.target[hinted] = hint.similarity
        constraints.leeway[hinted] = _HINT_LEEWAY
    for number, closer in enumerate(known.closer):
        source = f"{where}.closer[{number}]"
        with naming(source):
            genes = part.gene(closer.query, closer.case), part.gene(closer.query, closer.than)
        constraints.require_order(*genes, source, strict=True)
    if known.missing is not None:
        constraints.require_bound(part.missing, known.missing, known.missing, f"{where}.missing")
    if known.fixed:
        values = _fixed_genes(part, known, stated, constraints.layout.default)
        for gene, value in enumerate(values.tolist(), part.core.start):
            constraints.require_bound(gene, value, value, f"{where}.fixed")
    _constrain_weight(part, known.weight, constraints, f"{where}.weight")
    constraints.effort[part.genes] *= known.effort
    constraints.effort[part.weight] *= known.effort


def _constrain_merit(
    part: Part, known: MeritKnowledge, constraints: Constraints, where: str
) -> None:
    assert part.grid is not None
    _constrain_weight(part, known.weight, constraints, f"{where}.weight")
    if known.shape:
        best_first = part.grid if known.shape == "less_is_better" else part.grid[:, ::-1]
        for row in best_first.tolist():
            for better, worse in pairwise(row):
                constraints.require_order(better, worse, f"{where}.shape")
    for number, entry in enumerate(known.estimates):
        source = f"{where}.estimates[{number}]"
        with naming(source):
            gene = part.gene(entry.query, entry.case)
        in_every_row = part.grid[:, (part.grid == gene).any(axis=0)].ravel().tolist()
        for row in in_every_row if entry.query is None else [gene]:
            _constrain_value(row, entry, entry.similarity, 1.0, constraints, source)


def _constrain_weight(
    part: Part, weight: Weight | None, constraints: Constraints, source: str
) -> None:
    if weight is None:
        return
    _constrain_value(part.weight, weight, weight.value, weight.value or 0, constraints, source)
    if weight.hint is not None:
        constraints.target[part.weight] = weight.hint
        constraints.leeway[part.weight] = _WEIGHT_HINT_LEEWAY * weight.hint + 0.01


def _constrain_value(
    gene: int,
    entry: Estimate | MeritValue | Weight,
    estimate: float | None,
    unit: float,
    constraints: Constraints,
    source: str,
) -> None:
    """With no confidence at all, the gene may lie as far as `unit` from the `estimate`."""
    if entry.min > 0 or entry.max < 1:
        constraints.require_bound(gene, entry.min, entry.max, source)
    if estimate is not None:
        slack = (1 - entry.confidence) * unit
        constraints.require_bound(gene, estimate - slack, estimate + slack, source)
        constraints.target[gene] = estimate
        constraints.leeway[gene] = slack + 0.05 * unit + 0.01


def _genes_of(part: Part, entry: Estimate, source: str) -> list[int]:
    with naming(source):
        gene = _gene_of(part, entry)
    # Pairs on the far side of a circle are scored by the first gene.
    is_opposite = part.closed and gene == part.core.stop - 1
    return [gene, part.core.start] if is_opposite else [gene]


def _gene_of(part: Part, entry: Estimate) -> int:
    if entry.position is not None:
        gene = part.point(entry.position)
        assert part.differences is not None
        if not np.isclose(part.differences[gene - part.core.start], entry.position, atol=0):
            raise ValueError(f"a {part.kind} never differs by {entry.position:g}")
        return gene
    if entry.node is not None:
        if part.kind != "taxonomy":
            raise ValueError(f"{part.name!r} is a {part.kind}, which has no nodes")
        return part.gene(entry.node, None)
    return part.gene(entry.query, entry.case)


def _constrain_shape(
    part: Part, known: AttributeKnowledge, constraints: Constraints, source: str
) -> None:
    if known.shape is None:
        return
    constraints.shaped.add(part.weight)
    if known.shape != "free":
        for nearer, farther in part.slopes.tolist():
            constraints.require_order(nearer, farther, source)
    if known.shape == "symmetric":
        for one, other in part.mirrors.tolist():
            constraints.require_order(one, other, source)
            constraints.require_order(other, one, source)
    if known.shape in ("less_is_better", "more_is_better"):
        if part.differences is None or part.differences[0] >= 0:
            raise ValueError(f"knowledge, {source}: a {part.kind} has no less and more")
        better = part.differences < 0 if known.shape == "less_is_better" else part.differences > 0
        for gene in part.core.start + np.flatnonzero(better):
            constraints.require_bound(int(gene), 1, 1, source)


def _fixed_genes(
    part: Part, known: AttributeKnowledge, stated: dict[int, float], default: np.ndarray
) -> np.ndarray:
    """The core genes of a fixed attribute: the estimates, and the default where they are silent."""
    values = default[: part.core.stop].copy()
    stated = {**stated, part.equal: 1.0}
    if known.shape == "symmetric":
        for one, other in [*part.mirrors.tolist(), *part.mirrors[:, ::-1].tolist()]:
            if one in stated:
                stated.setdefault(other, stated[one])
    rows = np.array(sorted(stated))
    values[rows] = [stated[row] for row in rows]
    if part.differences is None:
        for deeper, shallower in part.slopes[::-1].tolist():
            if deeper not in stated:
                values[deeper] = max(values[deeper], values[shallower])
        return values[part.core]
    curve = values[part.core]
    points = part.differences
    given = points[rows - part.core.start]
    line = np.interp(points, given, values[rows])
    for sign, flat_shape in ((-1, "less_is_better"), (1, "more_is_better")):
        if (sign * given > 0).any() or known.shape == flat_shape:
            curve = np.where(sign * points > 0, line, curve)
    return curve
