"""The range of values that the feedback leaves plausible for each gene of a measure."""

import numpy as np

from simlearn.cases.kinds import Merit, Number
from simlearn.genome.seeds import transferred
from simlearn.learning.learner import MeasureLearner
from simlearn.measure.measure import Measure
from simlearn.structure.description import deciding_groups
from simlearn_filters import AttributeKnowledge, Knowledge
from simlearn_filters.knowledge import (
    ContextKnowledge,
    GroupKnowledge,
    MeritKnowledge,
    StructureKnowledge,
)


def plausible_range(drawn: Measure, learner: MeasureLearner) -> np.ndarray | None:
    """A learner's `uncertainty_`, at the sampling points and cells of the measure that is drawn.

    It says nothing about a measure of another structure. Nor is a population under selection
    alone a sample of what is plausible.
    """
    learned = learner.measure_
    if not learner.refined_ or _outline(drawn) != _outline(learned):
        return None
    schema = drawn.schema
    n = len(learned.schema)
    rows = [learned.schema.position(name) for name in schema.names]
    ends = []
    for end in learner.uncertainty_[["low", "high"]].to_numpy()[: learned.schema.n_genes].T:
        genes = np.append(learned.genes[:n], end[n:].clip(0, 1))
        ends.append(transferred(Measure(learned.schema, genes, learned.structure), schema))
        ends[-1][: len(schema)] = end[rows]
    return np.column_stack(ends)


def with_structure_of(knowledge: Knowledge, measure: Measure) -> Knowledge:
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
