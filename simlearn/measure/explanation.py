"""What each attribute adds to a similarity."""

import numpy as np

from simlearn.cases.schema import Encoded, Schema, given


def similarities_and_shares(
    schema: Schema, genes: np.ndarray, queries: Encoded, cases: Encoded
) -> tuple[np.ndarray, np.ndarray]:
    """For each query and the case beside it: local similarities, and shares of the weight.

    Both are `(pairs, attributes)`, and a row of their product sums to the pair's similarity.
    """
    local = [
        attribute.place(queries[a], cases[a]).read(genes[schema.rows(a)])
        for a, attribute in enumerate(schema.attributes)
    ]
    weights = given(queries) * genes[: len(schema)]
    # Where nothing that matters was asked for, every case scores 1.
    weights[~weights.any(axis=1)] = genes[: len(schema)]
    return np.column_stack(local), weights / weights.sum(axis=1, keepdims=True)
