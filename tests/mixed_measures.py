"""Random asymmetric measures over every kind of attribute."""

import numpy as np
import pandas as pd

from simlearn import Measure
from simlearn.cases.kinds import Curve, Symbol
from simlearn.cases.schema import Schema

KNOWLEDGE = {
    "miles": {"scale": "log", "shift": 1},
    "size": {"order": ["S", "M", "L", "XL"]},
    "hour": {"period": 24},
    "season": {"kind": "cyclic", "order": ["spring", "summer", "autumn", "winter"]},
    "body": {"tree": {"car": ["open", "van"], "open": ["roadster", "cabrio"]}},
    "extras": {"kind": "set"},
    "title": {"kind": "text"},
    "photo": {"kind": "vector"},
}
NOT_IN_MYCBR = ["extras", "title", "photo"]


def mixed_cases(seed=0, n=14):
    rng = np.random.default_rng(seed)
    columns = {
        "price": rng.normal(0, 500, n),
        "doors": rng.integers(2, 6, n),
        "miles": rng.integers(0, 90_000, n),
        "sold": pd.Timestamp("2020-03-01") + pd.to_timedelta(rng.integers(0, 9000, n), "h"),
        "drive": rng.choice(["fwd", "4wd", '<r&d> "é" 后'], n),
        "used": rng.random(n) < 0.5,
        "size": rng.choice(["S", "M", "L", "XL"], n),
        "hour": rng.integers(0, 8, n) * 3.0,
        "season": rng.choice(["spring", "summer", "autumn", "winter"], n),
        "body": rng.choice(["van", "open", "roadster", "cabrio"], n),
        "extras": rng.choice(["roof", "roof;tow", "tow;radio"], n),
        "title": rng.choice(["red coupe", "red van", "old van"], n),
        "photo": list(rng.normal(size=(n, 3))),
    }
    return pd.DataFrame(columns, pd.Index([f"car {row}" for row in range(n)], name="case"))


def random_measure(cases, seed=0):
    """Random weights, curves, cells and fallbacks, with no symmetry or monotony."""
    rng = np.random.default_rng(seed)
    known = {name: entry for name, entry in KNOWLEDGE.items() if name in cases}
    attributes = []
    for attribute in Measure.default(cases, {"attributes": known}).schema.attributes:
        if isinstance(attribute, Curve):
            attribute = attribute.with_distances(attribute.span * np.array([0.1, 0.4, 1]))
        elif isinstance(attribute, Symbol):
            attribute = attribute.with_cells(rng.integers(len(attribute.symbols), size=(3, 2)))
        attributes.append(attribute)
    schema = Schema(attributes)
    genes = rng.random(schema.n_genes)
    genes[schema.starts[:-1] + [attribute.equal for attribute in attributes]] = 1
    return Measure(schema, genes)


def with_gaps(cases, seed=0):
    return cases.mask(np.random.default_rng(seed).random(cases.shape) < 0.2)
