"""What the estimators make of pure noise, and of small samples of real tables.

For each shape: the loss on up to 2,000 new rows, as a multiple of the constant guess's, at worst
and on average over the seeds; and the mean `validation_error_`, as a multiple of the mean error.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from label_peers import cases, load_table
from labels import scores
from sklearn.dummy import DummyClassifier, DummyRegressor

NEW = 2000
SHAPES = {  # rows, numbers, symbol columns, symbols in each, classes
    "300 × 10 symbols of 30": (300, 0, 10, 30, 2),
    "100 × 200 numbers": (100, 200, 0, 0, 2),
    "40 × 5 numbers": (40, 5, 0, 0, 2),
    "200 × mixed, 5 classes": (200, 5, 5, 8, 5),
    "400 × 4 symbols of 3": (400, 0, 4, 3, 2),
    "100 × mixed, a number": (100, 20, 5, 20, 0),
}
SMALL = {"abalone": 100, "adult": 200, "airfoil": 100, "car": 200, "credit_g": 100, "splice": 150}
RARELY_WRONG = {"balance_scale": 400, "car": 1000, "nursery": 1000, "segment": 700, "splice": 1500}


def noise(shape, rng):
    rows, numbers, columns, symbols, classes = shape
    size = rows + NEW
    frame = pd.DataFrame(rng.normal(size=(size, numbers))).add_prefix("x")
    for column in range(columns):
        frame[f"s{column}"] = pd.Categorical(rng.integers(symbols, size=size))
    return frame, rng.integers(classes, size=size) if classes else rng.normal(size=size)


def shuffled(table, rng):
    frame, y, _ = table
    rows = rng.permutation(len(y))
    return frame.iloc[rows], y[rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--real", action="store_true", help="sample real tables instead")
    parser.add_argument("--rare", action="store_true", help="or those on which mistakes are rare")
    options, results = parser.parse_args(), {}
    trials = {name: (s[0], bool(s[-1]), partial(noise, s)) for name, s in SHAPES.items()}
    if options.real or options.rare:
        sizes = SMALL if options.real else RARELY_WRONG
        tables = {name: load_table(options.data, name) for name in sizes}
        trials = {
            f"{sizes[name]} of {name}": (sizes[name], table[2], partial(shuffled, table))
            for name, table in tables.items()
        }
    for name, (n, classes, draw) in trials.items():
        runs, new = [], slice(n, n + NEW)
        for seed in options.first_seed + np.arange(options.seeds):
            frame, y = draw(np.random.default_rng(seed))
            models = cases(frame, classes), DummyClassifier() if classes else DummyRegressor()
            ours, constant = (
                scores(model.fit(frame[:n], y[:n]), frame[new], y[new], classes) for model in models
            )
            loss = (ours["loss"] / constant["loss"]) ** (1 if classes else 0.5)
            runs.append((loss, models[0].validation_error_, ours["error"]))
        loss, estimate, error = np.transpose(runs)
        results[name] = {"worst loss": loss.max(), "mean loss": loss.mean()}
        results[name]["estimate"] = estimate.mean() / error.mean()
    print(pd.DataFrame(results).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
