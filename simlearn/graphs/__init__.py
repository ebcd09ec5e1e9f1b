"""Case-based completion of knowledge bases."""

from simlearn.graphs.explanation import Walk
from simlearn.graphs.reasoner import PathReasoner
from simlearn.graphs.triples import read_triples

__all__ = ["PathReasoner", "Walk", "read_triples"]
