"""What the report says about a classifier or a regressor."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from simlearn.base.wording import near_names
from simlearn.cases.frames import as_frame
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.feedback.splitting import equal_rows
from simlearn.learning.baseline import Baseline
from simlearn.learning.comparison import Quality, compare
from simlearn.learning.estimators import CaseClassifier, CaseRegressor
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula

Model = CaseClassifier | CaseRegressor
_BALANCED = "The same, with all classes counting alike"
_BEYOND_CHANCE = 3.0  # standard deviations


def solutions_of(model: Model) -> pd.Series:
    """The class or number of each of the model's own cases."""
    codes = model.predictor_.y
    values = model.coded_classes_[codes] if is_classifier(model) else codes
    return pd.Series(values, model.cases_.index, name=model.about_.target or "solution")


def on_unseen_cases(model: Model, baseline: Baseline, table: pd.DataFrame) -> Quality:
    """Judge the model on the solved cases of `table` that it does not hold itself."""
    table = as_frame(table, "held-back cases")
    known = solutions_of(model)
    if known.name not in table:
        hint = near_names(known.name, table.columns)
        raise ValueError(f"the held-back cases lack the column {known.name!r}{hint}")
    table = table[table[known.name].notna()]
    unseen = table[~_held_by(model, table)]
    if unseen.empty:
        raise ValueError("nothing is held back: the model holds every one of those solved cases")
    plain = type(model)(adapt=False, random_state=0, n_jobs=model.n_jobs)
    if isinstance(model, CaseRegressor):
        plain.set_params(loss=model.loss)
    stored = baseline.widened(model.cases_)
    plain.fit(stored, known, model.predictor_.weight, measure=baseline.measure)
    truth = unseen[known.name]
    classes = is_classifier(model)
    name = "Cases given the wrong class" if classes else f"Mean absolute error in {known.name}"
    groups = equal_rows(model.measure_.schema.encode_cases(unseen))

    def errors(one: Model) -> pd.DataFrame:
        predicted = one.predict(unseen.reindex(columns=one.about_.columns))
        found = _errors(predicted, truth, classes=classes)
        return pd.DataFrame({"group": groups, "weight": 1.0, name: found, _BALANCED: found})

    before = errors(plain)
    after = errors(model)
    comparisons = compare(before, after, [name])
    if classes:
        even = 1 / truth.groupby(truth).transform("size").to_numpy()
        comparisons += compare(before.assign(weight=even), after, [_BALANCED])
    return Quality(baseline, comparisons, len(unseen), n_left_out=len(table) - len(unseen))


def about(model: Model, found: Quality | None) -> list[str]:
    """How the figures came about, in paragraphs."""
    if found is None:
        paragraphs = ["No held-back cases came with this report, so there is no fair figure."]
    else:
        paragraphs = [
            "This very model predicted cases that it does not hold. It is compared with the plain "
            f"vote of the same stored cases under {found.baseline.title}. {found.n_left_out:,} "
            "were left out as copies of stored cases."
        ]
    if np.isfinite(error := model.validation_error_):
        figure = f"rate is {error:.1%}" if is_classifier(model) else f"is {error:.4g} on average"
        paragraphs.append(f"By cross-validation among the stored cases, the error {figure}.")
    return paragraphs


def _held_by(model: Model, table: pd.DataFrame) -> np.ndarray:
    """Which rows are the model's own cases over again, and not new rows that happen to equal one.

    New rows equal a stored one about as often as the stored ones equal each other (Good 1953).
    """
    predictor = model.predictor_
    schema = model.measure_.schema
    compared = [a for a, attribute in enumerate(schema.attributes) if attribute.form != "merit"]
    plain = schema.with_attributes([schema.attributes[a] for a in compared])
    cases = [predictor.cases.columns[a] for a in compared]
    # Under the default measure, only equal values score 1.
    search = Search(Formula(plain, plain.default_genes()), cases)
    nearest, scores = search.best(plain.encode_cases(table), 1)
    equal = scores[:, 0] > 1 - 1e-9
    counts = np.bincount(predictor.cases.of_row)
    repeated = counts[counts > np.gcd.reduce(counts)].sum() / counts.sum()
    deviation = np.sqrt(repeated * (1 - repeated) * (1 / len(table) + 2 / counts.sum()))
    if equal.mean() > repeated + _BEYOND_CHANCE * deviation:
        return equal
    # A few may still be copies, which shows if they also have the same labels.
    stored = pd.Series(predictor.cases.of_row, model.cases_.index)
    namesake = stored[~stored.index.duplicated()].reindex(table.index).to_numpy()
    same = equal & (namesake == nearest[:, 0])
    by_chance = ((counts / counts.sum()) ** 2).sum()
    return same & (same.sum() > (1 + by_chance) / 2 * np.isfinite(namesake).sum())


def _errors(predicted: np.ndarray, truth: pd.Series, *, classes: bool) -> np.ndarray:
    if classes:
        return np.not_equal(_folded(predicted), _folded(truth)).astype(float)
    return np.abs(predicted - truth.to_numpy(dtype=float))


def _folded(classes: np.ndarray | pd.Series) -> list[str]:
    return [symbol_text(value).strip().casefold() for value in classes]
