"""Tables 2 and 3 of Sekar & Wang, on the imbalanced bank_marketing table, split 70 to 30.

The first scores a random forest on each selection of attributes. The second retrieves three cases
for one query under each weighting. As one query shows little, the third scores the vote of five
retrieved cases over all the test rows, beside CaseClassifier.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from label_peers import load_table, random_forest
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

from simlearn import CaseClassifier, Measure, forest_weights

SELECTIONS = {
    "chi-square, k = 7": {"selection": "chi2", "k": 7},
    "RFE, k = 7": {"selection": "rfe", "k": 7},
    "RFE-CV": {"selection": "rfecv"},
    "importance": {"selection": "importance"},
    "two-stage": {"selection": "two_stage"},
}


def rates(truth, predicted) -> dict[str, float]:
    (_, false_positive), (false_negative, _) = confusion_matrix(truth, predicted, normalize="true")
    return {
        "accuracy": np.mean(truth == predicted),
        "sensitivity": 1 - false_negative,
        "specificity": 1 - false_positive,
        "balanced": 1 - (false_positive + false_negative) / 2,
        "false positive rate": false_positive,
        "false negative rate": false_negative,
    }


def show(title: str, rows: dict) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(title, table.to_string(float_format="{:.3f}".format), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, help="a sample of the table")
    options = parser.parse_args()
    frame, y, _ = load_table(options.data, "bank_marketing")
    rows = np.random.default_rng(0).permutation(len(y))[: options.rows]
    split = {"test_size": 0.3, "stratify": y[rows], "random_state": 0}
    train, test, known, truth = train_test_split(frame.iloc[rows], y[rows], **split)

    def weights(**choices) -> pd.Series:
        return forest_weights(train, known, n_jobs=1, random_state=0, **choices)

    selected = {"none": pd.Series(True, frame.columns)}
    selected |= {name: weights(floor=0, **choices) > 0 for name, choices in SELECTIONS.items()}
    forests = {
        name: {"attributes": kept.sum()}
        | rates(truth, random_forest(train.loc[:, kept], known, test.loc[:, kept], True))
        for name, kept in selected.items()
    }
    show("A random forest on the selected attributes", forests)

    weightings = {"equal": selected.pop("none") * 1.0}
    for name, kept in selected.items():
        weightings |= {f"{name}, others {floor}": np.maximum(kept, floor) for floor in (0, 0.1)}
    weightings["distributed"] = weights()
    weightings["distributed, by permutation"] = weights(importance="permutation")
    default, examples, votes = Measure.default(train), {}, {}
    local = default.genes[len(default.schema) :]
    for name, weighting in weightings.items():
        found = Measure(default.schema, np.append(weighting, local)).retrieve(
            test, train, k=5, n_jobs=1
        )
        for hit in found.head(3).itertuples():
            differing = train.columns[train.loc[hit.case] != test.iloc[0]]
            examples[name, hit.rank] = {"case": hit.case, "similarity": hit.similarity}
            examples[name, hit.rank]["differs in"] = ", ".join(differing)
        votes[name] = rates(truth, y[found["case"]].reshape(-1, 5).mean(axis=1) > 0.5)
    for name, balance in {"CaseClassifier": None, "CaseClassifier, balanced": "balanced"}.items():
        model = CaseClassifier(class_weight=balance, n_jobs=1, random_state=0).fit(train, known)
        votes[name] = rates(truth, model.predict(test))
    show(f"The three cases retrieved for row {test.index[0]}", examples)
    show("The vote of the retrieved cases", votes)


if __name__ == "__main__":
    main()
