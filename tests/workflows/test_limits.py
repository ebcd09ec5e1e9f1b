"""Input past a limit is refused before the work, which here would fail in another way."""

import numpy as np
import pandas as pd
import pytest
from commands import refusal

from simlearn import CaseRegressor, Feedback, MeasureLearner
from simlearn.base.limits import LIMITS
from simlearn.labels.predictor import Predictor

CASES = pd.DataFrame({"a": np.arange(12) ** 2, "b": [*range(11), "stray word"], "c": 1.5})
FEEDBACK = Feedback.from_rankings({0: [1, 2, 3], 5: [4, 7]})


def test_judged_cases_are_counted_with_the_attributes_that_are_not_ignored(monkeypatch):
    monkeypatch.setitem(LIMITS, "judged cases × attributes", 10)
    with pytest.raises(ValueError, match="15 judged cases × attributes"):
        MeasureLearner().fit(CASES, FEEDBACK)
    with pytest.raises(ValueError, match="stray word"):
        MeasureLearner({"attributes": {"c": {"kind": "ignore"}}}).fit(CASES, FEEDBACK)


def test_a_population_that_cannot_fit_is_refused_by_both_learners():
    with pytest.raises(ValueError, match="genes × population"):
        MeasureLearner(population=10**7).fit(CASES, FEEDBACK)
    with pytest.raises(ValueError, match="genes × population"):
        CaseRegressor(population=10**7).fit(CASES, CASES["a"])


def test_a_model_that_could_not_be_saved_is_not_learned(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes in a measure file", 100)
    monkeypatch.delattr(Predictor, "retrieve")
    CASES.drop(columns="b").assign(y=CASES["a"]).to_csv(tmp_path / "cases.csv", index=False)
    said = refusal("learn", tmp_path / "cases.csv", "--target", "y", "-o", tmp_path / "model.json")
    assert "learn from fewer rows or columns" in said


def test_too_long_an_explanation_is_refused_before_retrieval(monkeypatch):
    model = CaseRegressor(generations=1, n_jobs=1, random_state=0).fit(CASES[["a"]], CASES["a"])
    monkeypatch.setitem(LIMITS, "cited cases × attributes", 11)
    monkeypatch.delattr(Predictor, "retrieve")
    with pytest.raises(ValueError, match="explain fewer queries"):
        model.explain(CASES[["a"]])
