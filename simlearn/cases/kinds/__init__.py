"""The kinds of attribute. Each one encodes a column, and places pairs of values on its genes."""

from collections.abc import Collection

from simlearn.cases.kinds.attribute import Attribute, Column, Placement
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.levels import Levels
from simlearn.cases.kinds.merit import Merit
from simlearn.cases.kinds.partners import Partners
from simlearn.cases.kinds.place import Place
from simlearn.cases.kinds.scales import Cyclic, Date, Difference, Number, Ordinal
from simlearn.cases.kinds.sets import Set
from simlearn.cases.kinds.symbol import Symbol
from simlearn.cases.kinds.taxonomy import Taxonomy
from simlearn.cases.kinds.text import Text
from simlearn.cases.kinds.vectors import Spatial, Vector

KINDS: dict[str, type[Attribute]] = {
    kind.kind: kind
    for kind in (Number, Symbol, Ordinal, Cyclic, Date, Taxonomy, Set, Text, Vector, Place, Merit)
}


def class_of(kind: str, settings: Collection[str]) -> type[Attribute]:
    """The class for a kind with the options, or the record, that has these keys."""
    by_partners = kind == "set" and {"partners", "join", "tree"} & set(settings)
    return Partners if by_partners else KINDS[kind]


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
    "Partners",
    "Place",
    "Placement",
    "Set",
    "Spatial",
    "Symbol",
    "Taxonomy",
    "Text",
    "Vector",
    "class_of",
]
