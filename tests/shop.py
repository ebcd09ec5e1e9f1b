"""A small case base with every kind of attribute, and a teacher written without simlearn."""

import numpy as np
import pandas as pd

from simlearn import Feedback, Knowledge, Measure
from simlearn.learning.task import Task

TREE = {"all": ["fruit", "grain"], "fruit": ["apple", "citrus"], "citrus": ["lemon", "lime"]}
KINDS = {
    "size": {"scale": "log"},
    "hour": {"kind": "cyclic", "period": 24},
    "food": {"tree": TREE},
    "title": {"kind": "text"},
    "look": {"kind": "vector"},
}
PLAIN = ["price", "doors", "colour"]
QUICK = {"generations": 20, "random_state": 0, "n_jobs": 1}


def cases(n=120, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    words = ["red wine", "red vine", "white wine", "black tea", "green tea", "tea"]
    grades = ["low", "mid", "high", "top"]
    table = pd.DataFrame(
        {
            "price": rng.uniform(100, 900, n).round(),
            "doors": rng.integers(2, 6, n),
            "colour": rng.choice(["red", "green", "blue", "pink"], n),
            "size": rng.lognormal(3, 1, n),
            "grade": pd.Categorical(rng.choice(grades, n), grades, ordered=True),
            "hour": rng.integers(0, 24, n),
            "made": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "food": rng.choice(["apple", "lemon", "lime", "grain"], n),
            "tags": [set(rng.choice(list("abcde"), rng.integers(1, 4)).tolist()) for _ in range(n)],
            "title": rng.choice(words, n),
            "look": list(rng.normal(size=(n, 3))),
        },
        index=[f"c{i}" for i in range(n)],
    )
    return table.mask(rng.random(table.shape) < gaps) if gaps else table


def teacher(query, offered):
    """Dearer hurts and cheaper hardly does; pink will do for red, and not the other way round."""
    gap = offered["price"] - query["price"]
    price = np.where(gap > 0, np.exp(-gap / 150), 1 + gap / 4000)
    stand_in = (query["colour"] == "red") & (offered["colour"] == "pink")
    return 0.7 * price + 0.3 * np.where(offered["colour"] == query["colour"], 1, 0.8 * stand_in)


def feedback(table, rows=slice(60), judge=teacher, seed=0):
    return Feedback.from_teacher(judge, table.iloc[rows], table, ranks_only=True, random_state=seed)


def genome(table, filters="me", **known):
    attributes = {k: KINDS.get(k, {}) | known.get(k, {}) for k in table if k in KINDS | known}
    knowledge = Knowledge.of({"attributes": attributes, "weights": known.get("weights", {})})
    return Task(table, None, knowledge, None).genome(filters)


def random_measure(table, seed=0, filters=None):
    """Without filters its curves rise and fall at random, which is the hard case for bounds."""
    made = genome(table, filters)
    genes = np.random.default_rng(seed).random((made.schema.n_genes, 1))
    return Measure(made.schema, made.repair(genes)[:, 0])
