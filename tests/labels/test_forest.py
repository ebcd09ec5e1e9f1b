import numpy as np
import pandas as pd
import pytest
from labelled_tables import every_kind, flats, price_bands
from scipy.stats import chi2_contingency, norm

from simlearn import Feedback, MeasureLearner, forest_measure, forest_weights
from simlearn.fitness.lists import Lists
from simlearn.labels import importance
from simlearn.labels.forest import feedback_forest_weights
from simlearn.labels.relevance import dependence
from simlearn.learning.task import Task


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(importance, "_TREES_IN_A_TRIAL", 8)
    monkeypatch.setattr(importance, "_TREES", 30)


@pytest.mark.parametrize(
    ("selection", "k"),
    [("chi2", 2), ("rfe", 2), ("importance", None), ("rfecv", None), ("two_stage", None)],
)
def test_selections_keep_what_matters(selection, k):
    X, _ = flats(240)
    y = (X["area"] > 70) & (X["district"] != "north")
    weights = forest_weights(X, y, selection, floor=0.1, k=k, random_state=0)
    assert weights.sum() == pytest.approx(1)
    assert (weights / weights.max()).tolist() == pytest.approx([1, 1, 0.1, 0.1, 0.1])


def test_zero_floor_and_distributed_weights():
    X, y = flats(200)
    assert forest_weights(X, y, "chi2", 0, k=2).tolist() == [0.5, 0.5, 0, 0, 0]
    distributed = forest_weights(X, y, "chi2", k=2, random_state=0)
    assert distributed["area"] > distributed["district"] > distributed["noise"] == 0
    floored = forest_weights(X, y, floor=0.1, random_state=0)
    assert floored["noise"] == pytest.approx(0.1 * floored["area"])
    assert forest_measure(X, y, "chi2", 0, k=2).weights.tolist() == [0.5, 0.5, 0, 0, 0]


def test_permutation_does_not_favour_many_values():
    X, y = price_bands(300)
    X = X.assign(postcode=np.random.default_rng(0).integers(40, size=300).astype(str), code=X.index)
    weights = forest_weights(X, y, importance="permutation", random_state=0)
    assert weights.index.tolist() == X.columns.tolist()
    assert weights[["postcode", "code", "noise"]].sum() < 0.03


def test_every_kind_has_one_weight():
    X, y, knowledge = every_kind()
    assert forest_weights(X, y, ["chi2", "importance"], knowledge=knowledge).idxmax() == "tags"


def test_chi_square_agrees_with_scipy():
    one, other = np.random.default_rng(0).integers(4, size=(2, 200))
    expected = chi2_contingency(pd.crosstab(one, other)).pvalue
    assert norm.sf(dependence(one, other)) == pytest.approx(expected, abs=0.005)


def test_the_forest_fits_a_teachers_order():
    cases = flats(60)[0]

    def teacher(query, cases):
        return -(cases["area"] - query["area"]).abs() - 20 * (cases["paint"] != query["paint"])

    feedback = Feedback.from_teacher(teacher, cases, cases, 10, random_state=0)
    task, rng = Task(cases, None, None, "auto"), np.random.default_rng(0)
    weights = feedback_forest_weights(
        task.schema, task.asked, task.offered, Lists(feedback, cases, cases), rng
    )
    assert weights.nlargest(2).index.tolist() == ["area", "paint"]
    learner = MeasureLearner(
        seeds=["forest"], refine=False, shrinkage=None, population=4, generations=1, random_state=0
    )
    assert learner.fit(cases, feedback).measure_.weights["area"] > 0.4


@pytest.mark.parametrize(
    "options", [{"selection": "best"}, {"floor": 2}, {"k": 0}, {"importance": "gain"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        forest_weights(*flats(20), **options)
