"""A shop for the service's tests. Its customers mind a higher price, and what they are shown."""

import numpy as np
import pandas as pd

from simlearn import Measure

HOSTILE = '"><img src=x onerror="window.hacked=1">'
COLOURS = ["red", "blue", HOSTILE]


def shop(n=60, seed=0):
    rng = np.random.default_rng(seed)
    values = {
        "price": rng.integers(300, 1500, n),
        "colour": rng.choice(COLOURS, n),
        "mass": rng.integers(10, 99, n) / 10,
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
        "<b>size</b>": rng.integers(1, 9, n),
    }
    return pd.DataFrame(values, pd.Index([f"{number:03}" for number in range(n)], name="article"))


def write_shop(folder):
    """Returns the cases, the measure and the options for a new store. A column is not compared."""
    cases = shop()
    measure = Measure.default(cases)
    measure.save(folder / "measure.json")
    written = cases.assign(mass=cases["mass"].astype(str) + " kg", note="=1+1")
    written.to_csv(folder / "cases.csv")
    return (
        cases,
        measure,
        ["--store", "shop.db", "--measure", "measure.json", "--cases", "cases.csv"],
    )


def as_json(row):
    return {name: str(value)[:10] if name == "sold" else value for name, value in row.items()}


def rankings(cases, n, seed):
    """Bodies for POST /feedback."""
    rng = np.random.default_rng(seed)
    bodies = []
    for query in shop(n, 100 + seed).to_dict("records"):
        shown = cases.sample(6, random_state=rng)
        loss = (shown["price"] - query["price"]).abs() / 300 + (shown["colour"] != query["colour"])
        bodies.append({"query": as_json(query), "ranking": loss.sort_values().index.tolist()})
    return bodies
