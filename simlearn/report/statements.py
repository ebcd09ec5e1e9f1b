"""What is shown beside each gene of a measure: evidence, a plausible range, and knowledge."""

from collections import defaultdict

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Curve, Merit, Number
from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import mining
from simlearn.genome.genome import Genome
from simlearn.genome.seeds import transferred
from simlearn.measure.measure import Measure
from simlearn.plots.annotations import Annotations, Statement
from simlearn.structure import editing
from simlearn.structure.description import deciding_groups
from simlearn.structure.phrases import gene_texts
from simlearn_filters import AttributeKnowledge, Expert, Knowledge
from simlearn_filters.expert import naming
from simlearn_filters.knowledge import (
    ContextKnowledge,
    GroupKnowledge,
    MeritKnowledge,
    StructureKnowledge,
)

_ROUNDING = 1e-6
_STATED = ("attributes", "weights", "structure")
_SHAPES = {
    "peak": "Similarity falls with distance",
    "symmetric": "Query and case can swap",
    "less_is_better": "Less is better",
    "more_is_better": "More is better",
    "free": "Any shape is allowed",
}


def judged_evidence(
    schema: Schema, asked: Encoded, offered: Encoded, pairs: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """How many judged cases consult each gene. A weight's are those unlike the query."""
    query_rows, case_rows = pairs
    evidence = np.zeros(schema.n_genes)
    for a, attribute in enumerate(schema.attributes):
        given = ~asked[a].missing[query_rows]
        query = asked[a][query_rows[given]]
        case = offered[a][case_rows[given]]
        shares = mining.importance(attribute, [mining.Pairs(query, case, np.ones(len(query)))])
        evidence[schema.rows(a)] = shares * len(query)
        gene, fraction = attribute.place(query, case)
        evidence[a] = np.count_nonzero((gene != attribute.equal) | (fraction > 0))
    return evidence


def mined_evidence(schema: Schema, asked: Encoded, offered: Encoded) -> np.ndarray:
    """Each gene's share of its attribute's comparisons in the case base."""
    shares = [
        mining.importance(attribute, mining.consulted_pairs(attribute, asked[a], offered[a], None))
        for a, attribute in enumerate(schema.attributes)
    ]
    return np.concatenate([np.ones(len(schema)), *shares])


def plausible_range(
    drawn: Measure, learned: Measure, uncertainty: pd.DataFrame
) -> np.ndarray | None:
    """A learner's `uncertainty_`, at the sampling points and cells of the measure that is drawn.

    It says nothing about a measure of another structure.
    """
    if _outline(drawn) != _outline(learned):
        return None
    schema = drawn.schema
    n = len(learned.schema)
    rows = [learned.schema.position(name) for name in schema.names]
    ends = []
    for end in uncertainty[["low", "high"]].to_numpy()[: learned.schema.n_genes].T:
        genes = np.append(learned.genes[:n], end[n:].clip(0, 1))
        ends.append(transferred(Measure(learned.schema, genes, learned.structure), schema))
        ends[-1][: len(schema)] = end[rows]
    return np.column_stack(ends)


def holding_structure(knowledge: Knowledge, measure: Measure) -> Knowledge:
    """Knowledge under which a fit has this measure's structure, and so can tell its uncertainty.

    Only ratios and further comparisons cannot be stated, so the fit has to find those again.
    """
    schema = measure.schema
    stated = knowledge.structure
    merits = {
        a.name: MeritKnowledge(of=str(a.column), by=str(a.by.column) if a.by else None)
        for a in schema.attributes
        if isinstance(a, Merit)
    }
    merits |= {merit.name: merit for merit in stated.merits}
    contexts = {str(c.column): ContextKnowledge(column=str(c.column)) for c in schema.contexts}
    contexts |= {context.column: context for context in stated.contexts}
    nameable = [a.name in merits or a.name == a.column for a in schema.attributes]
    groups = [
        GroupKnowledge(attributes=names, combine=within)
        for members, within in measure.structure.groups
        if (names := [str(schema.names[a]) for a in members if nameable[a]])
    ]
    combine = measure.structure.combine
    structure = StructureKnowledge(
        combine="sum" if combine == "euclidean" else combine,
        groups=groups,
        merits=list(merits.values()),
        contexts=list(contexts.values()),
        forbid=["merits", "contexts", "groups"],
    )
    attributes = dict(knowledge.attributes)
    for attribute in schema.attributes:
        if isinstance(attribute, Number) and attribute.scale == "linear":
            known = attributes.get(str(attribute.name), AttributeKnowledge())
            attributes[str(attribute.name)] = known.model_copy(update={"scale": "linear"})
    return knowledge.model_copy(update={"attributes": attributes, "structure": structure})


def _outline(measure: Measure) -> tuple[object, ...]:
    """A measure without its numbers, and without the order of its parts."""
    schema = measure.schema
    groups = {
        (frozenset(schema.names[a] for a in group.attributes), group.combine)
        for group in deciding_groups(measure)
    }
    axes = {attribute.name: getattr(attribute, "axis", "") for attribute in schema.attributes}
    contexts = {levels.column for levels in schema.contexts}
    return axes, groups, measure.structure.combine, contexts


def with_stated_places(measure: Measure, knowledge: Knowledge) -> Measure:
    """The same function, with a gene wherever the knowledge states something."""
    changed = {}
    for name in measure.schema.names:
        if known := knowledge.attributes.get(str(name)):
            with naming(f"attributes.{name}"):
                changed[name] = _with_places(measure.part(name), known)
    placed = editing.with_locals(measure, changed)
    return Measure(placed.schema, placed.genes, placed.structure)


def _with_places(local: editing.Local, known: AttributeKnowledge) -> editing.Local:
    attribute, genes = local
    entries = known.estimates + known.bounds + known.hints
    pairs = [(entry.query, entry.case) for entry in entries if entry.query is not None]
    pairs += [(one.query, value) for one in known.closer for value in (one.case, one.than)]
    if attribute.form == "table":
        return editing.with_cells(local, {pair: genes[attribute.gene(*pair)] for pair in pairs})
    if not isinstance(attribute, Curve):
        return local
    places = [entry.position for entry in entries if entry.position is not None]
    places += [attribute.positions(*map(attribute.encode_known, pair))[0] for pair in pairs]
    new = [place for place in places if not np.isclose(attribute.points, place, atol=0).any()]
    points = [*attribute.points, *new]
    similarities = np.interp(points, attribute.points, genes[: attribute.n_core])
    return editing.with_curve(local, dict(zip(points, similarities, strict=True)))


def add_knowledge(annotations: Annotations, measure: Measure, knowledge: Knowledge) -> set[str]:
    """Note the expert's bounds, say each entry in words, and return those that are broken."""
    schema = measure.schema
    genes = measure.genes
    constraints = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)]).chain.constraints
    labels = ["Weight"] * len(schema)
    labels += [label for attribute in schema.attributes for label in gene_texts(attribute)]
    broken = set()
    obeyed: dict[int, dict[str, bool]] = defaultdict(dict)

    def note(gene: int, source: str, text: str, holds: bool) -> None:
        a = int(schema.owner[gene])
        if source.startswith("structure") and source.endswith(".shape"):
            text = "It rises or falls as the expert says"
        elif source.endswith(".shape"):
            text = _SHAPES[str(knowledge.attributes[str(schema.attributes[a].column)].shape)]
        elif source.endswith(".fixed"):
            text = "Fixed by hand"
        obeyed[a][text] = obeyed[a].get(text, True) and bool(holds)
        if not holds:
            broken.add(source)

    for gene, lower, upper, source in constraints.bounds:
        if not source.startswith(_STATED):  # that equal values score 1 is not the expert's
            continue
        holds = lower - _ROUNDING <= genes[gene] <= upper + _ROUNDING
        span = f"{lower:.2f}" if lower == upper else f"{lower:.2f} to {upper:.2f}"
        note(gene, source, f"{labels[gene]}: {span}", holds)
        if not source.endswith(".shape"):
            least, most = annotations.bounds.get(gene, (0.0, 1.0))
            annotations.bounds[gene] = max(least, lower), min(most, upper)
    for higher, lesser, source, _ in constraints.orders:
        if source.startswith("weights"):
            text = f"Weighs at least as much as {schema.names[lesser]}"
        else:
            text = f"“{labels[higher]}” scores at least as much as “{labels[lesser]}”"
        if source.startswith(_STATED):
            note(higher, source, text, genes[higher] >= genes[lesser] - _ROUNDING)
    annotations.statements = {
        a: [*map(Statement._make, said.items())] for a, said in obeyed.items()
    }
    return broken
