"""What the estimators say of themselves holds on new rows."""

import numpy as np
import pandas as pd
import pytest
from commands import printed, run
from scipy.special import softmax
from sklearn.metrics import log_loss

from simlearn import CaseClassifier, CaseRegressor, Measure, forest_measure


def noise(rng, rows, numbers, symbol_columns):
    symbols = pd.DataFrame(rng.integers(30, size=(rows, symbol_columns))).astype(str)
    return (
        pd.DataFrame(rng.normal(size=(rows, numbers))).join(symbols.add_prefix("s")).add_prefix("x")
    )


def cells(rng, rows):
    """So few combinations that nearly every new row equals an old one."""
    X = pd.DataFrame({name: rng.choice(list("abc"), rows, p=[0.7, 0.25, 0.05]) for name in "pqr"})
    chance = np.where((X.p == "a") == (X.q == "a"), 0.9, 0.3)
    return X, pd.Series(np.where(rng.random(rows) < chance, "yes", "no"), name="y")


@pytest.mark.parametrize(
    ("n", "numbers", "symbols", "settings"),
    [
        (200, 0, 8, {}),
        (80, 100, 0, {}),
        (80, 30, 0, {"seeds": ["forest"]}),
        (150, 0, 6, {"refine": False, "generations": 10, "shrinkage": None}),
    ],
)
def test_coin_flips_are_taken_for_what_they_are(n, numbers, symbols, settings):
    rng = np.random.default_rng(0)
    X, y = noise(rng, n + 500, numbers, symbols), rng.integers(2, size=n + 500)
    model = CaseClassifier(random_state=0, n_jobs=1, **settings).fit(X[:n], y[:n])
    constant = log_loss(y[n:], np.full(500, y[:n].mean()))
    assert log_loss(y[n:], model.predict_proba(X[n:])) < 1.03 * constant
    assert model.validation_error_ > 0.38
    assert model.validation_loss_ > 0.66


@pytest.mark.parametrize("use", ["seed", "measure", "selection"])
def test_what_has_learned_from_the_same_coin_flips_does_not_flatter(use):
    rng = np.random.default_rng(1)
    X, y = noise(rng, 620, 150 if use == "selection" else 40, 0), rng.integers(2, size=620)
    if use == "selection":
        measure = forest_measure(X[:120], y[:120], "chi2", k=8, floor=0)
    else:  # weights that fit every row's nearest other row
        gaps = np.abs(X[:120].to_numpy()[:, None] - X[:120].to_numpy())
        others, weights = ~np.eye(120, dtype=bool), np.ones(40)
        for _ in range(100):
            shares = softmax(np.where(others, -gaps @ weights, -np.inf), axis=1)
            agree = y[:120, None] == y[:120]
            lead = shares * (agree - (shares * agree).sum(axis=1, keepdims=True))
            weights = np.maximum(weights - 0.1 * np.einsum("qc,qca->a", lead, gaps), 0)
        default = Measure.default(X[:120])
        measure = Measure(default.schema, np.append(weights / weights.sum(), default.genes[40:]))
    model = CaseClassifier(seeds=[measure] if use == "seed" else "auto", random_state=0)
    model.fit(X[:120], y[:120], measure=None if use == "seed" else measure)
    assert model.validation_error_ > 0.4
    assert log_loss(y[120:], model.predict_proba(X[120:])) < 0.73


def test_a_seed_that_knows_more_than_it_could_have_memorised_is_believed():
    X = noise(np.random.default_rng(0), 900, 40, 0)
    y = np.sin(3 * X["x0"]) * X["x1"] > 0
    weights = pd.Series([1.0, 1.0] + [0.001] * 38, X.columns)
    model = CaseClassifier(seeds=[weights], random_state=0).fit(X[:400], y[:400])
    assert model.validation_error_ < 0.25
    assert model.validation_error_ == pytest.approx(1 - model.score(X[400:], y[400:]), abs=0.06)


def test_useless_symbols_leave_the_probabilities_sound():
    rng = np.random.default_rng(6)
    X = noise(rng, 2200, 2, 3)
    odds = X["x0"] + X["x1"]
    y = odds + rng.logistic(size=len(X)) > 0
    model = CaseClassifier(random_state=0).fit(X[:200], y[:200])
    best = log_loss(y[200:], 1 / (1 + np.exp(-odds[200:])))
    assert log_loss(y[200:], model.predict_proba(X[200:])) < 1.1 * best


@pytest.mark.parametrize("copied", [150, 60])
def test_copies_do_not_vouch_for_each_other(copied):
    rng, rows = np.random.default_rng(0), np.r_[:150, :copied]
    X, y = rng.normal(size=(150, 4)), rng.integers(2, size=150)
    assert CaseClassifier(random_state=0).fit(X[rows], y[rows]).validation_error_ > 0.38


def test_rows_that_are_equal_by_chance_do():
    rng = np.random.default_rng(0)
    model = CaseClassifier(random_state=0).fit(*cells(rng, 1500))
    assert model.validation_error_ == pytest.approx(1 - model.score(*cells(rng, 5000)), rel=0.15)


@pytest.mark.parametrize("target", ["mostly zero", "log-normal"])
def test_the_mean_is_predicted_unless_the_median_is_asked_for(target):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3600, 2))
    if target == "mostly zero":
        mean, median = np.exp(-1.6 + 0.4 * X[:, 0]), np.zeros(len(X))
        y = rng.poisson(mean)
    else:
        median = np.exp(X[:, 0])
        mean, y = median * np.exp(0.8**2 / 2), median * rng.lognormal(0, 0.8, len(X))
    for loss, expected in ("squared_error", mean), ("absolute_error", median):
        model = CaseRegressor(loss=loss, random_state=0).fit(X[:600], y[:600])
        predicted = model.predict(X[600:]).mean()
        assert predicted == pytest.approx(expected[600:].mean(), rel=0.15, abs=0.03)


def test_evaluate_keeps_new_rows_and_refuses_the_models_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    (X, y), (new, truth) = cells(rng, 400), cells(rng, 400)
    CaseClassifier(random_state=0).fit(X, y).save("model.json")
    new.assign(y=truth).to_csv("new.csv", index=False)
    error = 1 - CaseClassifier.load("model.json").score(new, truth)
    assert printed("evaluate", "model.json", "new.csv")["model"][0] == pytest.approx(error)
    pd.concat([X.assign(y=y), new.assign(y=truth)]).to_csv("both.csv", index=False)
    assert "model holds: 400" in run("evaluate", "model.json", "both.csv").stderr
