"""How much evidence stands behind each gene of a measure."""

import numpy as np

from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import mining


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
