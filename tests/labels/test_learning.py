import numpy as np
import pandas as pd
import pytest
from labelled_tables import every_kind, flats, price_bands
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_absolute_error, recall_score

from simlearn import CaseClassifier, CaseRegressor, Measure
from simlearn.evolution.run import Run
from simlearn.fitness import placing
from simlearn.labels import adaptation, basis, finishing, posterior, training
from simlearn.learning import labelled


def error(model):
    X, y = flats(200, 1)
    return mean_absolute_error(y, model.predict(X))


@pytest.fixture(scope="module")
def unlearned():
    X, y = flats()
    return CaseRegressor(adapt=False).fit(X, y, measure=Measure.default(X))


def test_learning_helps_and_adaptation_beats_a_forest(unlearned):
    (X, y), (new, truth) = flats(), flats(200, 1)
    plain, adapted = (CaseRegressor(adapt=a, random_state=0).fit(X, y) for a in (False, True))
    forest = RandomForestRegressor(30, random_state=0).fit(pd.get_dummies(X), y)
    assert unlearned.measure_ == Measure.default(X)
    assert error(plain) < 0.5 * error(unlearned)
    assert error(adapted) < 0.6 * mean_absolute_error(truth, forest.predict(pd.get_dummies(new)))
    assert adapted.validation_error_ == pytest.approx(error(adapted), rel=0.3)
    assert plain.measure_.weights[["noise", "paint"]].sum() < 0.15


@pytest.mark.parametrize(
    "settings",
    [
        {"refine": False, "seeds": None, "shrinkage": None, "validation_fraction": 0},
        {"refine": False, "validation_fraction": 0.2, "patience": 10},
        {"refine": False, "objective": "ndcg"},
        {"objective": "index_error", "validation_fraction": 0.2},
        {"seeds": ["forest"], "filters": None},
    ],
)
def test_other_ways_to_learn(settings, unlearned):
    model = CaseRegressor(adapt=False, population=16, generations=25, random_state=0, **settings)
    assert error(model.fit(*flats())) < 0.8 * error(unlearned)
    assert ("validation_error" in model.history_) == bool(settings.get("validation_fraction"))


def test_knowledge_and_a_users_filter_hold():
    def light_area(genes, layout):
        genes[layout["area"].weight] = np.minimum(genes[layout["area"].weight], 0.2)
        return genes

    known = {
        "noise": {"weight": {"value": 0.3, "confidence": 1}},
        "floor": {"shape": "less_is_better"},
    }
    model = CaseRegressor(
        {"attributes": known}, filters=["m", light_area], population=8, generations=3
    )
    measure = model.set_params(random_state=0).fit(*flats(100)).measure_
    assert measure.weights["noise"] == pytest.approx(0.3)
    assert measure.weights["area"] <= 0.2 + 1e-9
    assert measure.local("floor")(4, 1) == 1


def test_every_kind_of_attribute_is_adapted_for():
    (X, y, knowledge), (new, truth, _) = every_kind(200), every_kind(100, 1)
    model = CaseRegressor(knowledge, random_state=0).fit(X, y)
    assert len(set(model.measure_.kinds.values())) == 9
    assert np.median(np.abs(model.predict(new) - truth)) < 0.1


def test_a_wide_table_is_as_good_as_a_linear_probe():
    X, y = make_classification(
        500, 80, n_informative=40, n_classes=6, n_clusters_per_class=1, class_sep=2, random_state=0
    )
    ours, probe = (
        m.fit(X[:200], y[:200])
        for m in (CaseClassifier(random_state=0), LogisticRegression(max_iter=999))
    )
    assert ours.score(X[200:], y[200:]) > probe.score(X[200:], y[200:]) - 0.03


@pytest.mark.parametrize("size", [4, 300])
def test_groups_keep_near_copies_from_predicting_each_other(size):
    rng, groups = np.random.default_rng(0), np.arange(1200 if size > 100 else 240) // size
    X = rng.normal(size=(groups.max() + 1, 3))[groups] + rng.normal(0, 0.01, (len(groups), 3))
    model = CaseClassifier(adapt=False, random_state=0)
    assert model.fit(X, groups).validation_error_ < 0.05
    assert model.fit(X, groups, groups=groups).validation_error_ == 1


def test_the_measure_learns_nothing_from_a_case_or_its_copies():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(150, 3)), (3, 1)), np.tile(rng.integers(2, size=150), 3)
    model = CaseClassifier(random_state=0).fit(X, y)
    single = CaseClassifier(random_state=0).fit(X[:150], y[:150])
    assert single.validation_error_ > 0.3
    assert model.measure_ == single.measure_
    assert model.score(X, y) == 1  # copies that always agree are trusted all the same


def test_order_of_rows_and_names_of_classes_change_nothing():
    X, y = price_bands(120)
    names = {"low": "z", "mid": "a", "high": "m"}
    order = np.argsort(y.to_numpy())
    one = CaseClassifier(random_state=0).fit(X, y)
    other = CaseClassifier(random_state=0).fit(X.iloc[order], y.iloc[order].map(names))
    assert one.measure_ == other.measure_
    assert [names[name] for name in one.predict(X)] == other.predict(X).tolist()


@pytest.mark.parametrize("adapt", [False, True])
def test_a_tie_does_not_depend_on_names(adapt):
    model = CaseClassifier(adapt=adapt, random_state=0)
    one, other = (
        model.fit([[0.0], [0.0]], y).predict([[0.0]])[0] for y in (["a", "b"], ["b", "a"])
    )
    assert (one, other) == ("a", "b")


def test_class_weights_and_sample_weights():
    X, y = make_classification(1200, 5, weights=[0.92], class_sep=0.6, random_state=0)
    plain, balanced = (
        recall_score(y[500:], CaseClassifier(class_weight=w).fit(X[:500], y[:500]).predict(X[500:]))
        for w in (None, "balanced")
    )
    assert balanced > plain + 0.15
    X, y = flats(200)
    spoiled = y.where(np.arange(200) % 2 == 0, y[::-1].to_numpy())
    weight = np.where(np.arange(200) % 2, 1e-3, 1.5)
    assert error(CaseRegressor(random_state=0).fit(X, spoiled, weight)) < 30


def test_a_rare_class_survives_the_sampling_of_queries(monkeypatch):
    monkeypatch.setattr(labelled, "_MOST_QUERIES", 300)
    monkeypatch.setattr(finishing, "_MOST_QUERIES", 400)
    X = np.random.default_rng(0).normal(size=(3000, 2))
    X[:6] += 6
    y = np.where(np.arange(3000) < 6, 2, X[:, 0] > 0)
    model = CaseClassifier(random_state=0).fit(X, y)
    assert model.predict([[6, 6], [1, 0], [-1, 0]]).tolist() == [2, 1, 0]


def test_separated_classes_need_no_generation():
    X = np.random.default_rng(0).normal(size=(1200, 3))
    y = X[:, 0] > 0
    apart = X + 4 * y[:, None]
    model = CaseClassifier(random_state=0).fit(apart[:1000], y[:1000])
    assert (len(model.history_), model.validation_error_, model.interrupted_) == (0, 0, False)
    assert model.score(apart[1000:], y[1000:]) == 1
    assert len(model.set_params(generations=2).fit(apart, y).history_) == 2
    assert len(CaseClassifier(random_state=0).fit(X[:600], y[:600]).history_) > 0


def test_grades_are_predicted_as_grades():
    X, rent = flats(400)
    grades = (rent // 300).to_numpy()
    assert set(CaseRegressor(loss="absolute_error").fit(X, grades).predict(flats(50, 1)[0])) <= set(
        grades
    )


def test_threads_give_the_identical_model(monkeypatch):
    monkeypatch.setattr(training, "_QUERIES_AT_ONCE", 10)
    monkeypatch.setattr(placing, "_PLACEMENTS_IN_A_SHARD", 1000)
    for module in adaptation, basis, posterior:
        monkeypatch.setattr(module, "_ROWS_AT_ONCE", 50)
    X, y = price_bands(200)
    one, other = (CaseClassifier(n_jobs=n, random_state=0).fit(X, y) for n in (1, 3))
    assert one.measure_ == other.measure_
    assert np.array_equal(one.predict_proba(X), other.predict_proba(X))


@pytest.mark.parametrize(
    ("settings", "stop"),
    [
        ({"generations": 3}, 2),
        ({"refine": False, "population": 8, "generations": 18}, 9),
    ],
)
def test_an_interrupted_fit_is_usable_and_resumes(settings, stop, tmp_path, monkeypatch):
    X, y = flats(120)
    whole = CaseRegressor(random_state=0, **settings).fit(X, y)
    model = CaseRegressor(random_state=0, checkpoint=tmp_path / "fit.npz", **settings)
    record = Run._record

    def interrupted(run, stage, figures):
        if run.generations + 1 == stop:
            raise KeyboardInterrupt
        record(run, stage, figures)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "_record", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    model.save(tmp_path / "so_far.json")
    so_far = CaseRegressor.load(tmp_path / "so_far.json")
    assert so_far.interrupted_
    assert error(so_far) < 60
    model.fit(X, y)
    assert not model.interrupted_
    assert model.measure_ == whole.measure_
    assert np.array_equal(model.predict(X), whole.predict(X))
    with pytest.raises(ValueError, match="other labels"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="other adapt"):
        model.set_params(adapt=False).fit(X, y)
