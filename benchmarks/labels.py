"""CaseClassifier and CaseRegressor beside CatBoost and the explainable boosting machine.

All have their defaults, and one thread. Each table is shuffled into five folds. Folds are tested
until 500 rows have been, and a method trains on at most 2,000 rows of the other folds. The loss is
the log loss or the root mean squared error, and the error is the error rate or the mean absolute
error, for which the regressor gets `loss="absolute_error"`. Half a mistake, and half a nat, are
added to each sum, so that a ratio exists where a method makes none. Figures are geometric means of
the ratios to CatBoost's, on the same folds.
"""

import argparse
import json
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from label_peers import PEERS, cases, load_table, symbols_as_text, table_names
from threadpoolctl import threadpool_limits

# The library's settings were chosen on the other tables; these were only reported.
UNTOUCHED = [
    "auto_mpg", "bank_marketing", "bike_sharing", "cmc", "credit_approval", "heart_cleveland",
    "ionosphere", "mushroom", "nursery", "segment", "servo", "vehicle", "wine_quality",
]  # fmt: skip
TRAINED, TESTED = 2000, 500
OURS = {
    "simlearn": cases,
    "simlearn, sum": lambda *table: cases(*table, structure="sum"),
    "simlearn, absolute": lambda *table: cases(*table, loss="absolute_error"),
}


def splits(count: int):
    folds, tested = np.array_split(np.random.default_rng(0).permutation(count), 5), 0
    for position, fold in enumerate(folds):
        if tested < TESTED:
            others = np.concatenate(folds[:position] + folds[position + 1 :])
            yield others[:TRAINED], fold[: 2 * TRAINED]
            tested += len(fold)


def scores(model, frame, y, classes: bool) -> dict[str, float]:
    if not classes:
        misses = model.predict(frame) - y
        return {"loss": np.mean(misses**2), "error": np.abs(misses).mean()}
    chances = model.predict_proba(frame)
    of_truth = (chances * (y[:, None] == model.classes_)).sum(axis=1)
    wrong = model.classes_[chances.argmax(axis=1)] != y
    return {"loss": -np.log(of_truth.clip(1e-6)).mean(), "error": wrong.mean()}


def folds_of(method: str, table, most: int) -> list[dict[str, float]]:
    frame, y, classes = table
    frame, folds = symbols_as_text(frame) if method == "CatBoost" else frame, []
    for train, test in list(splits(len(y)))[:most]:
        model, began = (PEERS | OURS)[method](frame, classes), process_time()
        model.fit(frame.iloc[train], y[train])
        fold = {"n": len(test), "seconds": process_time() - began}
        fold["estimate"] = getattr(model, "validation_error_", np.nan)
        folds.append(fold | scores(model, frame.iloc[test], y[test], classes))
    return folds


def pooled(folds: list[dict[str, float]], classes: bool) -> pd.Series:
    table = pd.DataFrame(folds)
    rows = table.pop("n")
    means = table.mul(rows, axis=0).sum(skipna=False) / rows.sum()
    if classes:
        means[["loss", "error", "estimate"]] += 0.5 / rows.sum()
    else:
        means["loss"] **= 0.5
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--methods", nargs="+", default=["EBM", *OURS])
    parser.add_argument("--ebm-folds", type=int, default=1, help="it is by far the slowest")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps all results")
    options = parser.parse_args()
    kept = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    threadpool_limits(1)
    for name in ("car", "cpu"):  # loads or compiles the kernels
        folds_of("simlearn", load_table(options.data, name), 1)
    ratios = {}
    for name in options.tables or table_names(options.data):
        *_, classes = table = load_table(options.data, name)
        found = kept.setdefault(name, {})
        for method in ["CatBoost", *options.methods]:
            if classes and method == "simlearn, absolute":
                continue
            if method not in found:
                found[method] = folds_of(method, table, options.ebm_folds if method == "EBM" else 5)
                if options.cache:
                    options.cache.write_text(json.dumps(kept))
            own = pooled(found[method], classes)
            ratio = own / pooled(found["CatBoost"][: len(found[method])], classes)
            ratio["estimate"] = own["estimate"] / own["error"]
            half = "untouched" if name in UNTOUCHED else "tuning"
            ratios["classes" if classes else "numbers", half, method, name] = ratio
    table = pd.DataFrame(ratios).T.drop(index="CatBoost", level=2).sort_index()
    table = table.rename(columns={"estimate": "validation_error_ / error"})
    for levels in ([0, 1, 2, 3], [0, 1, 2], [0, 2]):
        means = np.exp(np.log(table).groupby(level=levels).mean())
        print(means.to_string(float_format="{:.3f}".format), end="\n\n")


if __name__ == "__main__":
    main()
