"""Learn from judges of whom a third rank at random, and from the careful ones alone.

Each figure is the share of wrongly ordered pairs, in percent, on noiseless rankings for unseen
queries. "Unnamed" learns without the `judge` column. "Found" is the share of the judges that
`judges_` puts on the right side of one half.
"""

import argparse

import numpy as np
import pandas as pd
from teachers import synthetic

from simlearn import Feedback, MeasureLearner

# Judges, lists in all, cases in a list, and the careful judges' noise.
PANELS = [(6, 150, 10, 0.0), (6, 150, 10, 0.3), (30, 300, 5, 0.3), (600, 1800, 3, 0.3)]


def panel(problem, n_judges, n_lists, length, noise, rng):
    """The rows of the feedback, in which every third judge is careless."""
    rows = problem.training(n_lists, rng, length, noise).to_frame()
    rows["judge"] = rows["list"] % n_judges
    return rows.assign(utility=rows["utility"].where(rows["judge"] % 3 > 0, rng.random(len(rows))))


def fitted(problem, rows):
    learner = MeasureLearner(n_jobs=1, random_state=0)
    learner.fit(problem.cases, Feedback.from_utilities(rows), problem.queries)
    errors = learner.measure_.evaluate(problem.cases, problem.test(), problem.queries)
    return learner, 100 * errors["wrong_pairs"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, default=4)
    results = []
    for seed in range(parser.parse_args().teachers):
        problem, rng = synthetic(seed), np.random.default_rng(seed)
        for sizes in PANELS:
            rows = panel(problem, *sizes, rng)
            careful = rows[rows["judge"] % 3 > 0]
            learner, error = fitted(problem, rows)
            judges = learner.judges_
            results.append(
                dict(zip(("judges", "lists", "length", "noise"), sizes, strict=True))
                | {
                    "careful only": fitted(problem, careful)[1],
                    "careful, unnamed": fitted(problem, careful.drop(columns="judge"))[1],
                    "all": error,
                    "all, unnamed": fitted(problem, rows.drop(columns="judge"))[1],
                    "found": np.mean((judges["careless"] > 0.5) == (judges.index % 3 == 0)),
                }
            )
    table = pd.DataFrame(results)
    print(table.groupby(list(table)[:4]).mean().round(2).to_string())


if __name__ == "__main__":
    main()
