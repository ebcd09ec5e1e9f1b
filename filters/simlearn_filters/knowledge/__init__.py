"""The knowledge file: what an expert knows about a measure before it is learned."""

from simlearn_filters.knowledge.attributes import (
    KIND_OPTIONS,
    AttributeKnowledge,
    Estimate,
    TextMetric,
)
from simlearn_filters.knowledge.document import Knowledge
from simlearn_filters.knowledge.entries import Weight
from simlearn_filters.knowledge.structure import (
    ContextKnowledge,
    GroupKnowledge,
    MeritKnowledge,
    MeritValue,
    StructureKnowledge,
    merit_name,
)

__all__ = [
    "KIND_OPTIONS",
    "AttributeKnowledge",
    "ContextKnowledge",
    "Estimate",
    "GroupKnowledge",
    "Knowledge",
    "MeritKnowledge",
    "MeritValue",
    "StructureKnowledge",
    "TextMetric",
    "Weight",
    "merit_name",
]
