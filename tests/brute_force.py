"""What every search is compared with, and queries that hold ranges and choices."""

import numpy as np
from hypothesis import strategies as st

from simlearn import AnyOf, Between

SEEDS = st.integers(0, 10_000)


def reference(measure, queries, cases):
    """By NumPy, pair by pair."""
    query, case = np.divmod(np.arange(len(queries) * len(cases)), len(cases))
    asked = [column[query] for column in measure.schema.encode_queries(queries, cases.columns)]
    offered = [column[case] for column in measure.schema.encode_cases(cases)]
    return measure.pair_similarities(asked, offered).reshape(len(queries), -1)


def with_options(queries, seed):
    rng = np.random.default_rng(seed)
    choices = {
        "price": [Between(300, 500), Between(None, 350), AnyOf(200, Between(600, None))],
        "days": [AnyOf(7, 14), Between(3.5, 9)],
        "region": [AnyOf("Crete", "Rhodes"), AnyOf("Alps", "Mars")],
        "purpose": [AnyOf("family", "sport")],
        "age": [Between(30, 60)],
    }
    queries = queries.astype(object)
    for name, values in choices.items():
        for row in np.flatnonzero(rng.random(len(queries)) < 0.4):
            queries.loc[row, name] = values[rng.integers(len(values))]
    return queries
