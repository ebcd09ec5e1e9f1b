"""What the report says about a classifier or a regressor."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from simlearn.base.wording import near_names
from simlearn.cases.frames import as_frame
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.report.quality import Quality, compare
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula


def solutions_of(model: Any) -> pd.Series:
    """The class or number of each of the model's own cases."""
    codes = model.predictor_.y
    values = model.coded_classes_[codes] if is_classifier(model) else codes
    return pd.Series(values, model.cases_.index, name=model.about_.target or "solution")


def on_unseen_cases(model: Any, table: Any) -> Quality:
    """Judge the model on the solved cases of `table` that it does not hold itself."""
    table, known = as_frame(table, "held-back cases"), solutions_of(model)
    if known.name not in table:
        hint = near_names(known.name, table.columns)
        raise ValueError(f"the held-back cases lack the column {known.name!r}{hint}")
    table = table[table[known.name].notna()]
    unseen = table[~_held_by(model, table)]
    if unseen.empty:
        raise ValueError("nothing is held back: the model holds every one of those solved cases")
    plain = type(model)(adapt=False, random_state=0, n_jobs=model.n_jobs)
    plain.fit(model.cases_, known, model.predictor_.weight, measure=model.measure_.untrained())
    truth, X = unseen[known.name], unseen.reindex(columns=model.about_.columns)
    before, after = (
        _errors(one.predict(X[one.about_.columns]), truth, is_classifier(model))
        for one in (plain, model)
    )
    if is_classifier(model):
        comparisons = compare(before, after, {"error": "Cases given the wrong class"})
        even = 1 / truth.groupby(truth).transform("size").to_numpy()
        before, after = before.assign(weight=even), after.assign(weight=even)
        comparisons += compare(
            before, after, {"error": "The same, with all classes counting alike"}
        )
    else:
        comparisons = compare(before, after, {"error": f"Mean absolute error in {known.name}"})
    return Quality("own", comparisons, len(unseen), len(table) - len(unseen), is_classifier(model))


def about(model: Any, found: Quality | None) -> list[str]:
    """How the figures came about, in paragraphs."""
    if found is None:
        paragraphs = ["No held-back cases came with this report, so there is no fair figure."]
    else:
        paragraphs = [
            "This very model predicted cases that it does not hold. The default is the plain vote "
            f"of the same stored cases under the default measure. {found.n_left_out:,} were left "
            "out for being equal to a stored case."
        ]
    if np.isfinite(error := model.validation_error_):
        figure = f"rate is {error:.1%}" if is_classifier(model) else f"is {error:.4g} on average"
        paragraphs.append(
            f"When each stored case is predicted from the others, the error {figure}. That is not "
            "held back, and flatters: the measure has learned from those cases."
        )
    return paragraphs


def _held_by(model: Any, table: pd.DataFrame) -> np.ndarray:
    """Which rows equal a stored case. Under the default measure, only equal values score 1."""
    schema = model.measure_.schema
    rows, stored = schema.encode_cases(table), model.predictor_.rows
    _, scores = Search(Formula(schema, schema.default_genes()), stored).best(rows, 1)
    return scores[:, 0] > 1 - 1e-9


def _errors(predicted: np.ndarray, truth: pd.Series, classes: bool) -> pd.DataFrame:
    if classes:
        one, other = (
            [symbol_text(v).strip().casefold() for v in side] for side in (predicted, truth)
        )
        errors = np.not_equal(one, other).astype(float)
    else:
        errors = np.abs(predicted - truth.to_numpy(dtype=float))
    return pd.DataFrame({"query": np.arange(len(truth)), "weight": 1.0, "error": errors})
