"""Recommending PCs, the running example of Gabel and Stahl (2004).

The table for `drive` and its weight are the paper's. The catalogue, the customers and the rest of
the teacher are generated or model-written.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Local = Callable[[Any, np.ndarray], np.ndarray]  # (the query's value, the cases' values)

# What a shop stocks for each attribute, from the cheapest up, and what each adds to the price.
_PARTS: dict[str, dict[Any, int]] = {
    "cpu": {"Duron": 0, "Celeron": 20, "Athlon XP": 60, "Pentium 4": 130, "Athlon 64": 220},
    "clock": {mhz: round((mhz - 1200) ** 2 / 16_000) for mhz in range(1200, 3500, 100)},
    "memory": {128: 0, 256: 30, 512: 80, 768: 130, 1024: 180, 1536: 280, 2048: 390},
    "disk": {20: 0, 40: 15, 60: 30, 80: 45, 120: 75, 160: 105, 200: 140, 250: 190},
    "graphics": {"onboard": 0, "office": 40, "gaming": 190, "workstation": 330},
    "drive": {"ROM": 0, "DVD": 25, "RW": 45},
    "screen": {15: 110, 17: 170, 19: 280, 21: 450},
    "casing": {"desktop": 0, "midi tower": 10, "big tower": 50, "mini": 70},
    "system": {"none": 0, "Linux": 20, "XP Home": 90, "XP Pro": 140},
    "warranty": {1: 0, 2: 40, 3: 90, 4: 150},
}
_MATTERS_OF_TASTE = ("casing", "system", "warranty")  # unrelated to how ambitious a PC is
_BARE_PRICE = 220
_PARTIAL_QUERIES = 0.4  # the share of queries with gaps
_LEFT_OPEN = 0.35  # the share of such a query's values


def _curve(differences: list[float], similarities: list[float]) -> Local:
    return lambda query, cases: np.interp(cases.astype(float) - query, differences, similarities)


def _table(rows: dict[str, list[float]]) -> Local:
    """Each row is a query's value. The columns are the cases' values, in the same order."""
    cells = {query: dict(zip(rows, row, strict=True)) for query, row in rows.items()}
    return lambda query, cases: np.array([cells[query].get(case, 0.0) for case in cases])


WEIGHTS = {
    "price": 0.24, "cpu": 0.06, "clock": 0.12, "memory": 0.14, "disk": 0.07, "graphics": 0.11,
    "drive": 0.10, "screen": 0.06, "casing": 0.02, "system": 0.06, "warranty": 0.02,
}  # fmt: skip

# Curves are over case − query. Each local measure reaches 0, so the weights can be compared with
# learned ones.
PREFERENCES: dict[str, Local] = {
    "price": _curve([0, 100, 250, 500, 800], [1, 0.85, 0.5, 0.15, 0]),
    "cpu": _table(
        {
            "Duron": [1, 0.8, 1, 0.8, 0.9],
            "Celeron": [0.7, 1, 0.8, 1, 0.8],
            "Athlon XP": [0.3, 0.2, 1, 0.7, 1],
            "Pentium 4": [0, 0.3, 0.6, 1, 0.8],
            "Athlon 64": [0, 0, 0.5, 0.6, 1],
        }
    ),
    "clock": _curve([-1200, -600, -200, 0], [0, 0.3, 0.85, 1]),
    "memory": _curve([-768, -256, -128, 0], [0, 0.35, 0.6, 1]),
    "disk": _curve([-120, -40, 0], [0, 0.6, 1]),
    "graphics": _table(
        {
            "onboard": [1, 1, 0.8, 0.7],
            "office": [0.6, 1, 0.9, 0.9],
            "gaming": [0, 0.2, 1, 0.6],
            "workstation": [0, 0.1, 0.5, 1],
        }
    ),
    "drive": _table({"ROM": [1, 1, 0.9], "RW": [0, 1, 0.3], "DVD": [0, 0.3, 1]}),
    # A screen that is too large takes up the desk, but one that is too small is worse.
    "screen": _curve([-4, -2, 0, 2, 6], [0, 0.4, 1, 0.9, 0.5]),
    "casing": _table(
        {
            "desktop": [1, 0.6, 0.2, 0.8],
            "midi tower": [0.5, 1, 0.7, 0.4],
            "big tower": [0.1, 0.7, 1, 0],
            "mini": [0.5, 0.2, 0, 1],
        }
    ),
    "system": _table(
        {
            "none": [1, 0.9, 0.7, 0.7],
            "Linux": [0.7, 1, 0.3, 0.3],
            "XP Home": [0.1, 0, 1, 1],
            "XP Pro": [0.1, 0, 0.5, 1],
        }
    ),
    "warranty": _curve([-3, -1, 0], [0, 0.55, 1]),
}


def teacher(query: pd.Series, cases: pd.DataFrame) -> np.ndarray:
    """How useful each PC is, from 0 to 1, by the wishes that the customer has stated.

    Examples
    --------
    >>> teacher(pd.Series({"price": 800}), pd.DataFrame({"price": [600, 1050]})).tolist()
    [1.0, 0.5]
    """
    wishes = {name: wish for name, wish in query.items() if name in WEIGHTS and pd.notna(wish)}
    total = sum(WEIGHTS[name] for name in wishes)
    shortfall = np.zeros(len(cases))
    for name, wish in wishes.items():
        shortfall += WEIGHTS[name] / total * (1 - PREFERENCES[name](wish, cases[name].to_numpy()))
    # Rounding keeps PCs that are equally useful tied, whatever the order of the sum.
    return np.round(1 - shortfall, 12)


def catalogue(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """PCs whose parts tend to be of one class, and whose prices follow their parts."""
    ambition = rng.beta(1.6, 2, n)
    columns = {}
    price = np.full(n, float(_BARE_PRICE))
    for name, stock in _PARTS.items():
        grade = rng.random(n) if name in _MATTERS_OF_TASTE else rng.normal(ambition, 0.25)
        chosen = np.clip(grade * len(stock), 0, len(stock) - 1).astype(int)
        columns[name] = np.array(list(stock))[chosen]
        price += np.array(list(stock.values()))[chosen]
    price = np.round(price * rng.lognormal(0, 0.12, n), -1).astype(int) - 1
    return pd.DataFrame({"price": price, **columns}, _labels("pc", n, "id"))


def customers(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Wishes for a PC, on a budget that is a little too small. Some leave attributes open."""
    wishes = catalogue(n, rng).set_axis(_labels("q", n, "query"))
    wishes["price"] = (wishes["price"] * rng.uniform(0.75, 1.05, n) / 50).round() * 50
    wishes["clock"] = wishes["clock"] // 200 * 200
    left_open = (rng.random(wishes.shape) < _LEFT_OPEN) & (rng.random((n, 1)) < _PARTIAL_QUERIES)
    left_open[np.arange(n), rng.integers(wishes.shape[1], size=n)] = False
    return wishes.mask(left_open)


def _labels(prefix: str, n: int, name: str) -> pd.Index:
    return pd.Index([f"{prefix}{number}" for number in range(1, n + 1)], name=name)


def pc(n_cases: int = 500, n_queries: int = 1000, seed: int = 2004) -> dict[str, Any]:
    """The catalogue, the customers' queries and the teacher."""
    for_cases, for_queries = np.random.default_rng(seed).spawn(2)
    return {
        "description": "Recommend PCs to customers, whose preferences are asymmetric",
        "cases": catalogue(n_cases, for_cases),
        "queries": customers(n_queries, for_queries),
        "teacher": teacher,
    }
