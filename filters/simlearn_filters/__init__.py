"""Knowledge filters: matrices of genes in, repaired matrices out."""

from simlearn_filters.chain import Chain, UserFilter
from simlearn_filters.constraints import Constraints, Filter
from simlearn_filters.expert import Expert
from simlearn_filters.knowledge import AttributeKnowledge, Knowledge
from simlearn_filters.layout import Layout, Part
from simlearn_filters.meta import ImportanceGrid, Monotony, Reflexivity, Symmetry

__all__ = [
    "AttributeKnowledge",
    "Chain",
    "Constraints",
    "Expert",
    "Filter",
    "ImportanceGrid",
    "Knowledge",
    "Layout",
    "Monotony",
    "Part",
    "Reflexivity",
    "Symmetry",
    "UserFilter",
]
