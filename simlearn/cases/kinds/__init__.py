"""The kinds of attribute. Each one encodes a column, and places pairs of values on its genes."""

from simlearn.cases.kinds.attribute import Attribute, Column, Placement
from simlearn.cases.kinds.composite import Set, Text, Vector
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.levels import Levels
from simlearn.cases.kinds.merit import Merit
from simlearn.cases.kinds.scales import Cyclic, Date, Difference, Number, Ordinal
from simlearn.cases.kinds.symbol import Symbol
from simlearn.cases.kinds.taxonomy import Taxonomy

KINDS: dict[str, type[Attribute]] = {
    kind.kind: kind
    for kind in (Number, Symbol, Ordinal, Cyclic, Date, Taxonomy, Set, Text, Vector, Merit)
}

__all__ = [
    "KINDS",
    "Attribute",
    "Column",
    "Curve",
    "Cyclic",
    "Date",
    "Difference",
    "Levels",
    "Merit",
    "Number",
    "Ordinal",
    "Placement",
    "Set",
    "Symbol",
    "Taxonomy",
    "Text",
    "Vector",
]
