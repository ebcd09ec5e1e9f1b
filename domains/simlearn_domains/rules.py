"""Labelled tables that a rule defines, so that what matters in them is known exactly."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

_ROWS = 1000
_DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_MINUTES_A_KM = {"bicycle": 4.0, "cargo bike": 4.5, "scooter": 2.4, "van": 2.0}
_HELD_UP_BY_TRAFFIC = {"bicycle": 0.1, "cargo bike": 0.2, "scooter": 0.5, "van": 1.2}
_SLOWED_BY_WEATHER = {"dry": 1.0, "rain": 1.15, "snow": 1.5}


def balance() -> dict[str, Any]:
    """Siegler's balance scale: it tips to the side where weight × distance is larger."""
    names = ["left_weight", "left_distance", "right_weight", "right_distance"]
    cases = _every_combination(dict.fromkeys(names, range(1, 6)))
    torque = cases.eval("left_weight * left_distance - right_weight * right_distance")
    return {
        "description": "Which way a balance scale tips (R. S. Siegler's task)",
        "cases": cases,
        "target": np.sign(torque).map({1: "left", 0: "level", -1: "right"}).rename("tips"),
        "task": "classification",
    }


def monks() -> dict[str, Any]:
    """The third MONK's problem of Thrun et al., without noise. Three attributes are irrelevant."""
    shapes = ["round", "square", "octagon"]
    answers = ["yes", "no"]
    cases = _every_combination(
        {
            "head": shapes,
            "body": shapes,
            "smiling": answers,
            "holding": ["sword", "balloon", "flag"],
            "jacket": ["red", "yellow", "green", "blue"],
            "tie": answers,
        }
    )
    member = cases.eval(
        "(jacket == 'green' and holding == 'sword') or (jacket != 'blue' and body != 'octagon')"
    )
    return {
        "description": "Whether a robot belongs to a class (the third MONK's problem)",
        "cases": cases,
        "target": member.map({True: "member", False: "other"}).rename("robot"),
        "task": "classification",
    }


def friedman() -> dict[str, Any]:
    """10 sin(π x1 x2) + 20 (x3 − ½)² + 10 x4 + 5 x5 + noise. x6 to x10 are irrelevant."""
    values, target = make_friedman1(_ROWS, noise=1.0, random_state=1991)
    return {
        "description": "J. H. Friedman's first regression problem, with five irrelevant attributes",
        "cases": pd.DataFrame(values, columns=[f"x{number}" for number in range(1, 11)]),
        "target": pd.Series(target, name="y"),
        "task": "regression",
    }


def delivery() -> dict[str, Any]:
    """A model-written rule on mixed attributes with gaps. `payment` and `value` are irrelevant."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(
        {
            "distance": (0.3 + rng.lognormal(1.1, 0.6, _ROWS)).round(1),
            "vehicle": rng.choice(list(_MINUTES_A_KM), _ROWS),
            "hour": rng.integers(24, size=_ROWS),
            "day": rng.choice(_DAYS, _ROWS),
            "weather": rng.choice(list(_SLOWED_BY_WEATHER), _ROWS, p=[0.6, 0.3, 0.1]),
            "floor": rng.poisson(2.5, _ROWS),
            "payment": rng.choice(["card", "cash", "invoice"], _ROWS),
            "value": rng.lognormal(3.5, 0.7, _ROWS).round(2),
        }
    )
    rush = sum(np.exp(-(((cases["hour"] - peak) / 2.5) ** 2)) for peak in (8, 17))
    traffic = rush * np.where(cases["day"].isin(_DAYS[5:]), 0.2, 1)
    pace = cases["vehicle"].map(_MINUTES_A_KM) * cases["weather"].map(_SLOWED_BY_WEATHER)
    riding = cases["distance"] * pace * (1 + traffic * cases["vehicle"].map(_HELD_UP_BY_TRAFFIC))
    minutes = (4 + riding + 0.8 * cases["floor"]) * rng.lognormal(0, 0.06, _ROWS)
    cases["floor"] = cases["floor"].mask(rng.random(_ROWS) < 0.1)
    return {
        "description": "How many minutes a delivery takes, from mixed attributes with gaps",
        "cases": cases,
        "target": minutes.round(1).rename("minutes"),
        "task": "regression",
    }


def _every_combination(values: dict[str, Sequence[Any]]) -> pd.DataFrame:
    return pd.DataFrame(product(*values.values()), columns=list(values))
