"""An invented catalogue, the same products as another shop lists them, and marked pairs."""

import numpy as np
import pandas as pd

FAMILY = 4


def catalogue(n, seed=0):
    """Families of products that share most of their title."""
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abcdeiklmnorstu"), 5)) for _ in range(n)]
    series = [" ".join(rng.choice(words, 4)) for _ in range(n)]
    return pd.DataFrame(
        {
            "title": [f"{series[row // FAMILY]} {rng.choice(words)}" for row in range(n)],
            "model": [f"{rng.choice(words)[:2]}-{rng.integers(1000, 9999)}" for _ in range(n)],
            "price": rng.uniform(10, 500, n).round(),
            "colour": rng.choice(["red", "green", "blue"], n),
        },
        [f"c{row}" for row in range(n)],
    )


def retyped(cases, seed=0):
    """Query `q7` is the case `c7`, with slips and gaps, and with a colour that says nothing."""
    rng = np.random.default_rng([seed, 1])

    def with_slip(text):
        at = rng.integers(len(text))
        return text[:at] + text[at + 1 :] if rng.random() < 0.5 else text

    queries = cases.assign(
        title=cases["title"].map(with_slip),
        model=cases["model"].map(with_slip).mask(rng.random(len(cases)) < 0.4),
        price=(cases["price"] * rng.lognormal(0, 0.3, len(cases))).round(),
        colour=rng.choice(["red", "green", "blue"], len(cases)),
    )
    return queries.rename(index=lambda label: f"q{label[1:]}")


def marked(n):
    """Each query with every case of its family, and with one stranger."""
    pairs = [
        (f"q{query}", f"c{case}", query == case)
        for query in range(n)
        for case in [*(query // FAMILY * FAMILY + np.arange(FAMILY)), (query + 9) % n]
    ]
    return pd.DataFrame(pairs, columns=["query", "case", "match"])
