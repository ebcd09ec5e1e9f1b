"""What seeds add to learning from labels: the loss on new rows, as a multiple of that without.

The tables are a public one, and generated ones in which a few of many columns matter. `importances`
stands for a seed from outside, as `DeepFeatures` gives one: a linear probe's mean coefficients.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from label_peers import cases, load_table
from labels import scores
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

ROWS, NEW = 400, 1500


def clusters(seed):
    X, y = make_classification(ROWS + NEW, 60, n_informative=5, n_redundant=0, random_state=seed)
    return pd.DataFrame(X).add_prefix("x"), y, True


def friedman(seed):
    X, y = make_friedman1(ROWS + NEW, 60, noise=1, random_state=seed)
    return pd.DataFrame(X).add_prefix("x"), y, False


def exclusive_or(seed):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(ROWS + NEW, 30))).add_prefix("x")
    return X, (X["x0"] * X["x1"] > 0).to_numpy(int), True


def public(table, seed):
    frame, y, classes = table
    rows = np.random.default_rng(seed).permutation(len(y))[: ROWS + NEW]
    return frame.iloc[rows], y[rows], classes


def importances(frame, y, classes):
    columns = pd.get_dummies(frame, prefix_sep="=")
    probe = RidgeCV(np.logspace(-1, 4, 6)).fit(scale(columns), pd.get_dummies(y) if classes else y)
    sizes = pd.Series(np.abs(np.atleast_2d(probe.coef_)).mean(axis=0), columns.columns)
    return sizes.groupby(lambda name: name.split("=")[0]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--repeats", type=int, default=3)
    options, ratios = parser.parse_args(), {}
    tables = {
        "clusters in 5 of 60": clusters,
        "Friedman, 5 of 60": friedman,
        "exclusive or, 2 of 30": exclusive_or,
        "splice, 60 symbols": partial(public, load_table(options.data, "splice")),
    }
    for name, make in tables.items():
        runs = []
        for repeat in range(options.repeats):
            frame, y, classes = make(repeat)
            train, new = (frame[:ROWS], y[:ROWS]), (frame[ROWS:], y[ROWS:])
            seeds = {"none": "default", "auto": "auto", "forest": ["forest"]}
            seeds["importances"] = [importances(*train, classes)]
            models = {label: cases(frame, classes, seeds=seed) for label, seed in seeds.items()}
            runs.append(
                {k: scores(m.fit(*train), *new, classes)["loss"] for k, m in models.items()}
            )
        losses = pd.DataFrame(runs).mean() ** (1 if classes else 0.5)
        ratios[name] = {"loss without": losses["none"], **losses[1:] / losses["none"]}
    print(pd.DataFrame(ratios).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
