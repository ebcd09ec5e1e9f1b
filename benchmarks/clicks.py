"""Learn from clicks on an old engine's order, and from as many clicks on random orders.

Each figure is the share of wrongly ordered pairs, in percent, on noiseless rankings for unseen
queries. "No positions" learns from the biased log without its `position` column.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from teachers import synthetic

from simlearn import Feedback, MeasureLearner

SHOWN = 10
POSITIONS = np.arange(1, SHOWN + 1)


def position_based(quality, rng):
    """Looks at a place with the chance 1 / position, and clicks on whatever attracts."""
    return rng.random(quality.shape) < expit(2 * quality - 1) / POSITIONS


def cascade(quality, rng):
    """Goes down the list, and stops at the first click."""
    attracted = rng.random(quality.shape) < expit(2 * quality - 1.5)
    return attracted & (attracted.cumsum(axis=1) == 1)


def impatient(quality, rng):
    """May give up at any place, and stops after half of the clicks."""
    attracted = rng.random(quality.shape) < expit(2 * quality - 1)
    leaves = rng.random(quality.shape) < np.where(attracted, 0.5, 0.15)
    return attracted & (leaves.cumsum(axis=1) - leaves == 0)


def trusting(quality, rng):
    """Picks one case, and takes a high place for a sign of quality."""
    liking = 2 * quality - 0.4 * POSITIONS + rng.normal(0, 1.3, quality.shape)
    return liking == liking.max(axis=1, keepdims=True)


USERS = {user.__name__: user for user in (position_based, cascade, impatient, trusting)}


def engines(problem, seed):
    """Scores `(queries, cases)` to sort by: of one column, and of another teacher in part."""
    apart = problem.cases["x0"].to_numpy() - problem.queries[["x0"]].to_numpy()
    other = synthetic(seed + 1000, n_numbers=6).utility
    liked = problem.cases["x1"].to_numpy() / problem.cases["x1"].std()
    half_right = problem.utility / problem.utility.std() + other / other.std() + liked
    return {"one column": -np.abs(apart), "half right": half_right}


def click_log(problem, engine, user, n_clicks, rng):
    """Sessions until there are so many clicks. Without an engine, the order is random."""
    n_sessions = 5 * n_clicks
    rows = rng.integers(len(problem.queries) - problem.n_test, size=n_sessions)
    shown = np.array([rng.choice(len(problem.cases), SHOWN, replace=False) for _ in rows])
    if engine is not None:
        shown = np.take_along_axis(shown, np.argsort(-engine[rows[:, None], shown]), axis=1)
    quality = (problem.utility - problem.utility.mean()) / problem.utility.std()
    clicked = user(quality[rows[:, None], shown], rng)
    log = pd.DataFrame(
        {
            "query": problem.queries.index[rows].repeat(SHOWN),
            "list": np.arange(n_sessions).repeat(SHOWN),
            "case": problem.cases.index[shown.ravel()],
            "position": np.tile(POSITIONS, n_sessions),
            "chosen": clicked.ravel(),
        }
    )
    return log[log["list"] <= np.searchsorted(clicked.sum(axis=1).cumsum(), n_clicks)]


def wrong_pairs(problem, log):
    """With whether the fit said that it cannot tell position from quality."""
    learner = MeasureLearner(n_jobs=1, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as said:
        learner.fit(problem.cases, Feedback.from_choices(log), problem.queries)
    errors = learner.measure_.evaluate(problem.cases, problem.test(), problem.queries)
    return 100 * errors["wrong_pairs"], any("position" in str(one.message) for one in said)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, default=3)
    parser.add_argument("--clicks", type=int, default=800)
    arguments = parser.parse_args()
    rows = []
    for seed in range(arguments.teachers):
        problem, rng = synthetic(seed), np.random.default_rng(seed)
        for name, user in USERS.items():
            fair, _ = wrong_pairs(problem, click_log(problem, None, user, arguments.clicks, rng))
            for sorting, engine in engines(problem, seed).items():
                log = click_log(problem, engine, user, arguments.clicks, rng)
                biased, warned = wrong_pairs(problem, log)
                blind, _ = wrong_pairs(problem, log.drop(columns="position"))
                rows.append((name, sorting, fair, biased, biased - fair, blind, warned))
    names = ["random order", "biased", "gap", "no positions", "warned"]
    table = pd.DataFrame(rows, columns=["user", "engine", *names])
    print(table.groupby(["user", "engine"], sort=False).mean().round(1).to_string())
    print(f"The widest gap of a single log is {table['gap'].max():.1f}")


if __name__ == "__main__":
    main()
