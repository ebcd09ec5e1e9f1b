"""What the probability of a match rests on: how far two records agree, and how much they give.

A similarity leaves out what the query does not give, so an empty query is like every case. The
*agreement* is the similarity in which a value that either record lacks scores as missing. The two
are equal for a query that gives everything.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Attribute, Column, Text
from simlearn.cases.schema import Encoded
from simlearn.structure.editing import with_locals
from simlearn.structure.formula import DIGITS, Formula


def among(formula: Formula, cases: pd.DataFrame, *, with_query: bool) -> Formula:
    """For matching with these cases, in which a phrase may be more common than was counted."""
    recounted = {
        text.name: (text.among(cases, with_query=with_query), formula.part(text.name)[1])
        for text in formula.schema.attributes
        if isinstance(text, Text)
    }
    return with_locals(formula, recounted)


def shifted_weights(formula: Formula, queries: Encoded) -> np.ndarray:
    """The weights `(queries, attributes)`, whether or not a query gives the attribute."""
    n = len(formula.schema)
    weights = formula.genes[:n] * formula.structure.shifts(queries[n:])
    return np.broadcast_to(weights, (len(queries[0]), n))


def agreements(formula: Formula, queries: Encoded, cases: Encoded) -> np.ndarray:
    """For each query and the case beside it."""
    schema = formula.schema
    of_gaps = formula.genes[schema.starts[1:] - 1]
    local = np.where(schema.given(queries), formula.local_similarities(queries, cases), of_gaps)
    return formula.structure.similarity(local, shifted_weights(formula, queries)).round(DIGITS)


def given_shares(formula: Formula, usual_sizes: Mapping[str, float], *sides: Encoded) -> np.ndarray:
    """For each row, the share of the comparisons' weight that it gives on all these `sides`."""
    given = np.zeros(len(sides[0][0]))
    total = 0.0
    for a, attribute in enumerate(formula.schema.attributes):
        if attribute.form != "merit":
            size = np.min([sizes_of(attribute, side[a]) for side in sides], axis=0)
            usual = usual_sizes.get(str(attribute.name), 1)
            given += formula.genes[a] * np.minimum(size / usual, 1)
            total += formula.genes[a]
    return given / total if total else given + 1


def sizes_of(attribute: Attribute, values: Column) -> np.ndarray:
    """The letters or tokens of each text, 1 for any other value, and 0 for a gap."""
    return attribute.sizes(values) if isinstance(attribute, Text) else 1.0 - values.missing
