"""Trips and travellers, for tests of knowledge, must-haves and structure."""

import numpy as np
import pandas as pd

from simlearn import Feedback

QUICK = {"generations": 30, "random_state": 0, "n_jobs": 1}


def tables(seed=0, n_cases=120, n_queries=80):
    """The queries have `persons` and `purpose` of their own, and no `beds` or `stars`."""
    rng = np.random.default_rng(seed)

    def wishes(n, prefix):
        values = {
            "price": rng.lognormal(6.5, 0.8, n).round(),
            "days": rng.integers(3, 22, n),
            "region": rng.choice(["Alps", "Crete", "Rhodes"], n),
        }
        return pd.DataFrame(values, pd.Index([f"{prefix}{row}" for row in range(n)], name="id"))

    cases = wishes(n_cases, "trip")
    cases["beds"] = rng.integers(1, 7, n_cases)
    cases["stars"] = rng.integers(1, 6, n_cases)
    queries = wishes(n_queries, "guest")
    queries["persons"] = rng.integers(1, 5, n_queries)
    queries["purpose"] = rng.choice(["business", "leisure"], n_queries)
    return cases, queries


def teacher(query, cases):
    """Price by ratio, stars in themselves, and the region mostly on business."""
    price = np.abs(np.log(cases["price"] / query["price"]))
    days = np.abs(cases["days"] - query["days"]) / 15
    elsewhere = cases["region"] != query["region"]
    region = elsewhere * (2 if query["purpose"] == "business" else 0.1)
    return 0.25 * cases["stars"] - price - days - region


def judged(judge=teacher, **sizes):
    """The arguments of `fit`."""
    cases, queries = tables(**sizes)
    return cases, Feedback.from_teacher(judge, queries, cases, 10, random_state=0), queries


def choices():
    """The same for travellers who say nothing that a trip has."""

    def judge(query, cases):
        thrift = 0.2 if query["purpose"] == "business" else 1.5
        return 0.3 * cases["stars"] - thrift * np.log(cases["price"])

    cases, feedback, queries = judged(judge)
    return cases, feedback, queries[["persons", "purpose"]]
