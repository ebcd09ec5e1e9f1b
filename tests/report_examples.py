"""Tables and measures for the tests of plots and pages."""

import numpy as np
import pandas as pd

from simlearn import Feedback, Measure

HOSTILE = [
    "<script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    r"$\frac{a$ & $5_^",
    "{{ 7 * 7 }}</style></svg>",
]
KNOWLEDGE = {
    "attributes": {
        "income": {"scale": "log"},
        "size": {"order": ["XS", "S", "M", "L", "XL"]},
        "hour": {"period": 24},
        "food": {
            "tree": {
                "food": ["fruit", "vegetable"],
                "fruit": ["citrus", "apple"],
                "citrus": ["lemon", "lime"],
                "vegetable": ["leek", "kale"],
            }
        },
        "tags": {"kind": "set"},
        "title": {"kind": "text"},
    }
}


def every_kind(n=120):
    rng = np.random.default_rng(0)
    words = ["red", "fast", "quiet", "small", "used"]
    return pd.DataFrame(
        {
            "price": rng.uniform(100, 2000, n).round(),
            "income": rng.lognormal(10, 1, n),
            "colour": rng.choice(["red", "orange", "blue", "navy"], n),
            "size": rng.choice(["XS", "S", "M", "L", "XL"], n),
            "hour": rng.integers(0, 24, n),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D"),
            "food": rng.choice(["lemon", "lime", "apple", "leek", "kale"], n),
            "tags": [";".join(rng.choice(words, 2)) for _ in range(n)],
            "title": [" ".join(rng.choice(words, 3)) for _ in range(n)],
            "embedding": list(rng.normal(size=(n, 4))),
        }
    )


def hostile_table(n=40):
    """Markup and mathematics in column names, values and labels."""
    rng = np.random.default_rng(0)
    columns = {HOSTILE[0]: rng.choice(HOSTILE, n), HOSTILE[2]: rng.uniform(0, 9, n)}
    return pd.DataFrame(columns, [f"{HOSTILE[i % 4]}{i}" for i in range(n)])


def shop(n=150):
    rng = np.random.default_rng(1)
    columns = {
        "price": rng.uniform(100, 2000, n).round(),
        "colour": rng.choice(["red", "orange", "blue"], n),
        "noise": rng.normal(size=n).round(2),
    }
    return pd.DataFrame(columns, pd.Index([f"c{i}" for i in range(n)], name="id"))


def shopper(query, cases):
    """Dearer is much worse than cheaper, and the colour counts a little."""
    gap = (cases["price"] - query["price"]) / 1000
    return -np.where(gap > 0, gap, -0.2 * gap) + 0.15 * (cases["colour"] == query["colour"])


def shop_feedback(cases, n=12):
    return Feedback.from_teacher(shopper, cases[:n], cases, 6, random_state=0)


def with_weights(cases, weights):
    default = Measure.default(cases)
    return Measure(default.schema, np.append(weights, default.genes[len(weights) :]))
