import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_tables import flats, price_bands

from simlearn import CaseClassifier, CaseRegressor
from simlearn.learning.estimators import estimator_for

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

numbers = st.sampled_from([0.0, 1.0, -3.5, 1e-9, 1e12, np.nan])
rows = st.tuples(numbers, numbers, st.sampled_from(["a", "b", None]), st.integers(0, 2))


@settings(max_examples=20)
@given(st.lists(rows, min_size=1, max_size=12), st.booleans())
def test_any_small_table_gives_finite_predictions(table, adapt):
    X = pd.DataFrame(table, columns=["u", "v", "s", "y"])
    y = X.pop("y")
    chances = CaseClassifier(adapt=adapt, random_state=0).fit(X, y).predict_proba(X)
    assert chances.shape == (len(X), y.nunique())
    assert chances.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(CaseRegressor(adapt=adapt, random_state=0).fit(X, y).predict(X)).all()


def test_separated_classes_a_class_of_one_and_constant_columns():
    size = np.concatenate([np.linspace(0, 1, 30), np.linspace(10, 11, 30), [30]])
    X = pd.DataFrame({"size": size, "same": 1.0, "word": "x", "empty": np.nan})
    y = ["small"] * 30 + ["large"] * 30 + ["huge"]
    model = CaseClassifier(random_state=0).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.measure_.weights["size"] == 1


def test_a_constant_target():
    X = flats(40)[0]
    assert CaseRegressor().fit(X, np.full(40, 0.1)).predict(X) == pytest.approx(0.1)
    assert set(CaseClassifier().fit(X, ["only"] * 40).predict(X)) == {"only"}


@pytest.mark.parametrize("name", ["id", "serial"])
def test_identifiers_do_not_spoil_the_measure(name):
    (X, y), (new, truth) = price_bands(200), price_bands(100, 1)
    X, y = X.loc[y.sort_values().index], y.sort_values()
    X, new = (t.assign(code=t.index, **{name: np.arange(len(t))}) for t in (X, new))
    with pytest.warns(UserWarning, match=f"ignoring '{name}'"):
        model = CaseClassifier(random_state=0).fit(X, y)
    assert model.measure_.weights["code"] == 0
    assert model.score(new, truth) > 0.9
    stated = CaseClassifier({"attributes": {name: {"kind": "number"}}}).fit(X, y)
    assert name in stated.measure_.kinds


def test_wild_values_do_not_spoil_the_rest():
    (X, y), (new, truth) = flats(300), flats(100, 1)
    X.iloc[1::100, 0], y.iloc[::40] = 1e9, -1e6
    model = CaseRegressor(loss="absolute_error", random_state=0).fit(X, y)
    assert np.abs(model.predict(new) - truth).mean() < 40
    lines = model.explain(X[:1])
    assert lines["share"] @ lines["adapted"] == pytest.approx(lines["prediction"][0])


def test_unseen_symbols_gaps_and_far_values_in_queries():
    X, y = flats(150)
    model = CaseRegressor(random_state=0).fit(X, y)
    odd = X[:4].assign(district=["west", None, "north", None], area=[80, 80, 1e15, np.nan])
    odd.iloc[3] = None
    assert pd.Series(model.predict(odd)).between(y.min(), 1.5 * y.max()).all()
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (CaseRegressor(), [1, np.nan, 3, None], "missing .* rows 'q', 's'"),
        (CaseClassifier(), ["a", np.nan, "b", "a"], "missing .* row 'q'"),
        (CaseClassifier(), ["a", "b", " ", "a"], "missing .* row 'r'"),
        (CaseClassifier(), pd.array([1, 2, None, 1], "Int64"), "missing .* row 'r'"),
        (CaseRegressor(), ["1", "2", "n/a", "4"], "not a finite number in the row 'r'"),
        (CaseClassifier(), [0.5, 1.2, 3.1, 4.0], "continuous"),
        (CaseRegressor(), [1, 2, 3], "4 rows, and y has 3"),
        (CaseRegressor(), pd.Series([1, 2, 3, 4], list("srqp")), "another order"),
        (CaseClassifier(class_weight={"c": 2}), list("abab"), "class_weight names 'c'"),
        (CaseRegressor(loss="huber"), [1, 2, 3, 4], "loss"),
        (CaseRegressor(n_neighbors=0), [1, 2, 3, 4], "n_neighbors"),
        (CaseRegressor(objective="speed"), [1, 2, 3, 4], "unknown objective"),
    ],
)
def test_bad_input_is_named(model, target, message):
    with pytest.raises(ValueError, match=message):
        model.fit(pd.DataFrame({"size": [1.0, 2, 3, 5]}, index=list("pqrs")), target)


def test_bad_weights_and_groups_are_named():
    X, y = np.arange(4.0)[:, None], [1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"sample_weight is negative .* row 2"):
        CaseRegressor().fit(X, y, sample_weight=[1, 1, -1, 1])
    with pytest.raises(ValueError, match="groups is missing in the row 1"):
        CaseRegressor().fit(X, y, groups=["a", None, "b", "b"])
    with pytest.raises(ValueError, match="one group"):
        CaseRegressor().fit(X, y, groups=[7] * 4)


@pytest.mark.parametrize("kind", [CaseClassifier, CaseRegressor])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_target_of_dates_is_refused(kind, zone):
    with pytest.raises(ValueError, match="holds dates"):
        kind().fit(flats(8)[0], pd.Series(pd.date_range("2024", periods=8, tz=zone)))


def test_an_identifier_is_a_target_only_on_request():
    names = flats(30)[0].index.to_series()
    with pytest.raises(ValueError, match="differs in every row"):
        estimator_for(names)
    assert isinstance(estimator_for(names, "classification"), CaseClassifier)
