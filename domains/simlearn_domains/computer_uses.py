"""The PCs of `computers.py`, for customers whose judgement is no weighted sum. Model-written."""

from typing import Any

import numpy as np
import pandas as pd

from simlearn_domains.computers import PREFERENCES, catalogue, customers

# Before the use shifts them. `memory` and `disk` share one weight, as either will do.
WEIGHTS = {
    "price": 0.22, "cpu": 0.05, "clock": 0.09, "graphics": 0.09, "drive": 0.08, "screen": 0.07,
    "casing": 0.02, "system": 0.05,
}  # fmt: skip
EITHER = ("memory", "disk")
EITHER_WEIGHT = 0.22
WARRANTY = {1: 0.0, 2: 0.55, 3: 0.85, 4: 1.0}
WARRANTY_WEIGHT = 0.11
FACTORS: dict[str, dict[str, float]] = {
    "home": {},
    "games": {"graphics": 3, "clock": 2},
    "office": {"screen": 3, "graphics": 0.25},
}
_TIMES_THE_BUDGET = [1, 1.1, 1.25, 1.5, 2]
_AFFORDABLE = [1, 0.8, 0.45, 0.15, 0]


def teacher(query: pd.Series, cases: pd.DataFrame) -> np.ndarray:
    """How useful each PC is, from 0 to 1.

    The price is judged by its ratio to the budget, the `use` shifts the weights, everyone likes a
    long warranty, and it is enough for the memory or the disk to be as large as was asked.

    Examples
    --------
    >>> offers = pd.DataFrame({"price": [800, 1200], "warranty": [1, 4]})
    >>> teacher(pd.Series({"price": 800}), offers).round(2).tolist()
    [0.67, 0.43]
    """
    wishes = query.dropna()
    factors = FACTORS.get(query.get("use"), {})
    parts = [(WARRANTY_WEIGHT, cases["warranty"].map(WARRANTY).to_numpy(float))]
    for name, weight in WEIGHTS.items():
        if name in wishes:
            parts.append((weight * factors.get(name, 1), _local(name, wishes[name], cases)))
    if either := [_local(name, wishes[name], cases) for name in EITHER if name in wishes]:
        parts.append((EITHER_WEIGHT, np.max(either, axis=0)))
    weights, similarities = zip(*parts, strict=True)
    # Rounding keeps PCs that are equally useful tied, whatever the order of the sum.
    return np.average(similarities, axis=0, weights=weights).round(12)


def _local(name: str, wish: Any, cases: pd.DataFrame) -> np.ndarray:
    if name == "price":
        return np.interp(cases["price"] / wish, _TIMES_THE_BUDGET, _AFFORDABLE)
    return PREFERENCES[name](wish, cases[name].to_numpy())


def pc_uses(n_cases: int = 500, n_queries: int = 1000, seed: int = 2004) -> dict[str, Any]:
    """The catalogue and the customers of `pc`, who now name a use and no warranty."""
    for_cases, for_queries, for_uses = np.random.default_rng(seed).spawn(3)
    wishes = customers(n_queries, for_queries).drop(columns="warranty")
    return {
        "description": "Recommend PCs to customers, whose preferences depend on the PC's use",
        "cases": catalogue(n_cases, for_cases),
        "queries": wishes.assign(use=for_uses.choice(list(FACTORS), n_queries)),
        "teacher": teacher,
    }
