"""A store's classifier or regressor, which predicts from the cases that the store has now."""

import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.loading.notices import Notices
from simlearn.service.refusals import Conflict
from simlearn.tables.reading import Reading
from simlearn.tables.reading.notation import Notation
from simlearn.workflows.model_files import Model, load_model, load_solved_cases, target_of


def model_of(text: str) -> Model:
    """From the text of its file."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(text, encoding="utf-8")
        model = load_model(path)
    assert model is not None
    return model.set_params(n_jobs=1)


def first_cases(
    model: Model, path: Path | None, reading: Reading, notices: Notices
) -> pd.DataFrame:
    """With their solutions: those of the file if there is one, or else the model's own."""
    target = target_of(model)
    if path is None:
        codes = model.predictor_.y
        cases = model.cases_.copy()
        cases[target] = model.coded_classes_[codes] if hasattr(model, "classes_") else codes
        cases.attrs = dict((model.about_.notation or Notation()).attrs)
        return cases.set_axis(_own_labels(model))
    cases = load_solved_cases(path, reading, model, notices)
    if target not in cases:
        raise ValueError(
            f"{path} lacks the column {target!r}, from which the model predicts; without --cases, "
            "the store has the model's own cases"
        )
    classes = {symbol_text(one): one for one in getattr(model, "classes_", ())}
    cases[target] = cases[target].map(lambda text: classes.get(text, text))
    with_cases(model, cases)  # which refuses solutions that it cannot take
    return cases


def with_cases(model: Model, cases: pd.DataFrame) -> Model:
    """A copy that has just those of `cases` that are solved. Nothing is learned again."""
    target = target_of(model)
    solved = cases[cases[target].notna()]
    if solved.empty:
        raise Conflict(f"no case has a value of {target!r} to predict from")
    predictor = model.predictor_
    weights = pd.Series(predictor.weight, _own_labels(model))
    emptied = copy.copy(model)
    # Labels of no type, so that `add_cases` does not renumber the cases.
    emptied.cases_ = solved[predictor.X.columns].iloc[:0].set_axis(pd.Index([], dtype=object))
    emptied.predictor_ = replace(
        predictor, X=emptied.cases_, y=predictor.y[:0], weight=predictor.weight[:0]
    )
    solutions = solved[target].convert_dtypes().tolist()  # a class is 1, and not 1.0
    weights = weights.reindex(solved.index, fill_value=weights.median())
    return emptied.add_cases(solved[predictor.X.columns], solutions, weights.to_numpy())


def _own_labels(model: Model) -> pd.Index:
    labels = model.cases_.index
    return labels if labels.is_unique else pd.RangeIndex(len(labels))
