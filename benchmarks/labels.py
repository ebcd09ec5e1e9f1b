"""Error of CaseClassifier and CaseRegressor, with default settings, beside five peers.

Each table is shuffled into five folds. Folds are tested until `--rows` rows have been, and each
method trains on at most `--rows` rows of the other folds. Error is the error rate or the mean
absolute error. Half a mistake is added to each count of mistakes, so that a ratio exists where a
method makes none.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from label_peers import PEERS, error, load_table, table_names

# The library's settings were chosen on the other tables; these were only ever reported.
UNTOUCHED = [
    "auto_mpg", "bank_marketing", "bike_sharing", "credit_approval", "heart_cleveland",
    "ionosphere", "nursery", "segment", "servo", "wine_quality",
]  # fmt: skip


def splits(count: int, rows: int):
    order = np.random.default_rng(0).permutation(count)
    folds, tested = np.array_split(order, 5), 0
    for position, fold in enumerate(folds):
        if tested < rows:
            yield np.concatenate(folds[:position] + folds[position + 1 :])[:rows], fold[: 2 * rows]
            tested += len(fold)


def cases(train, y, test, classes, **settings):
    from simlearn import CaseClassifier, CaseRegressor

    kind = CaseClassifier if classes else CaseRegressor
    return kind(random_state=0, **settings).fit(train, y).predict(test)


def measure(method, table, rows: int) -> float:
    frame, y, classes = table
    truth, predicted = [], []
    for train, test in splits(len(y), rows):
        truth.extend(y[test])
        predicted.extend(method(frame.iloc[train], y[train], frame.iloc[test], classes))
    return error(np.array(truth), np.array(predicted), classes) + classes * 0.5 / len(truth)


def summary(errors: pd.DataFrame) -> pd.Series:
    """Geometric means of error, relative to the peer whose geometric mean is the lowest."""
    errors = errors.assign(**{"best peer of each table": errors[list(PEERS)].min(axis=1)})
    means = np.exp(np.log(errors).mean())
    return means / means[list(PEERS)].min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' errors")
    options = parser.parse_args()
    kept = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    ours = {"plain vote": partial(cases, adapt=False), "simlearn": cases}
    results = {}
    for name in options.tables or table_names(options.data):
        table, key = load_table(options.data, name), f"{name} {options.rows}"
        if key not in kept:
            kept[key] = {peer: measure(run, table, options.rows) for peer, run in PEERS.items()}
            if options.cache:
                options.cache.write_text(json.dumps(kept))
        results[name] = kept[key] | {
            label: measure(run, table, options.rows) for label, run in ours.items()
        }
    errors = pd.DataFrame(results).T
    print(errors.to_string(float_format="{:.4g}".format), end="\n\n")
    untouched = errors.index.isin(UNTOUCHED)
    parts = {"all": errors, "development": errors[~untouched], "untouched": errors[untouched]}
    ratios = {f"{name} ({len(part)})": summary(part) for name, part in parts.items() if len(part)}
    print(pd.DataFrame(ratios).T.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
