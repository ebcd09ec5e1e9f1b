"""Labelled tables whose rules are known."""

import numpy as np
import pandas as pd


def flats(n=300, seed=0):
    """A mixed table with gaps, and a rent that depends on all but `noise` and `paint`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.uniform(30, 130, n),
            "district": rng.choice(["north", "south", "centre"], n),
            "floor": rng.integers(0, 6, n).astype(float),
            "noise": rng.normal(size=n),
            "paint": rng.choice(["red", "green", "blue", "white"], n),
        },
        index=[f"flat{seed}-{row}" for row in range(n)],
    )
    rate = X["district"].map({"north": 8, "south": 9, "centre": 13})
    rent = X["area"] * rate + 15 * X["floor"] + rng.normal(0, 10, n)
    X.loc[rng.random(n) < 0.05, "floor"] = np.nan
    X.loc[rng.random(n) < 0.05, "paint"] = None
    return X, rent.rename("rent")


def price_bands(n=300, seed=0):
    X, rent = flats(n, seed)
    return X, pd.cut(rent, [0, 650, 950, np.inf], labels=["low", "mid", "high"]).astype(str)


def every_kind(n=120, seed=0):
    """A column of each kind, the knowledge that names them, and a target that needs several."""
    rng = np.random.default_rng(seed)
    tags = [set(rng.choice(list("abcd"), 2).tolist()) for _ in range(n)]
    vectors, days = rng.normal(size=(n, 4)), rng.integers(0, 400, n)
    X = pd.DataFrame(
        {
            "when": pd.Timestamp("2024-01-01", tz="Europe/Oslo") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(rng.integers(0, 99, n), "min"),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L"], ordered=True),
            "hour": rng.integers(0, 24, n),
            "pet": rng.choice(["cat", "dog", "carp"], n),
            "tags": tags,
            "note": rng.choice(["late delivery", "on time", "=cheap", "None"], n),
            "embedding": list(vectors),
            "new": rng.random(n) < 0.5,
            "count": pd.array(rng.integers(0, 9, n), "Int64"),
        }
    )
    y = 3.0 * np.array(["a" in t for t in tags]) + vectors[:, 0] / 2
    X = X.mask(rng.random(X.shape) < 0.02)
    tree = {"animal": ["mammal", "carp"], "mammal": ["cat", "dog"]}
    kinds = {"hour": {"kind": "cyclic", "period": 24}, "pet": {"kind": "taxonomy", "tree": tree}}
    kinds |= {"note": {"kind": "text"}, "new": {"kind": "symbol"}}
    return X, y + days / 200, {"attributes": kinds}
