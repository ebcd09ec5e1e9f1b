"""The local trend, against scikit-learn's Gaussian process and on new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from simlearn import CaseRegressor
from simlearn.labels.trend import Covariance, kriged


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.01, 1.0]))
def test_kriging_is_the_mean_of_a_gaussian_process(seed, nugget):
    rng = np.random.default_rng(seed)
    cases, queries = rng.normal(size=(20, 3)), rng.normal(size=(4, 3))
    values, mass = rng.normal(size=(20, 2)), rng.uniform(0.5, 3, 20)
    neighbours = np.array([[*rng.permutation(20)[:9], -1] for _ in queries])
    [found] = kriged(queries, cases, neighbours, mass, values, [Covariance(3, nugget)])
    for query, near, ours in zip(queries, neighbours[:, :9], found.T, strict=True):
        kernel = Matern(np.sqrt(3) / 3, nu=1.5) + 1.0
        process = GaussianProcessRegressor(kernel, alpha=nugget / mass[near], optimizer=None)
        expected = process.fit(cases[near], values[near]).predict([query])[0]
        assert ours == pytest.approx(expected, abs=1e-5)


def test_it_helps_on_a_smooth_surface_and_is_explained_and_saved(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).uniform(-2, 2, (500, 3)), columns=list("abc"))
    y = np.sin(2 * X.a + X.b * X.c)
    model = CaseRegressor(structure="sum", random_state=0).fit(X[:300], y[:300])
    new = X[300:]
    predicted = model.predict(new)
    assert model.predict(new[7:8])[0] == predicted[7]
    lines = model.explain(new[:5])
    assert lines["correction: (local trend)"].all()
    voted = (lines["share"] * lines["adapted"]).groupby(lines["query"]).sum()
    assert voted.tolist() == pytest.approx(predicted[:5], abs=1e-5)
    assert not model.explain(new[:1].assign(a=np.nan))["correction: (local trend)"].any()
    model.save(tmp_path / "model.json")
    assert np.array_equal(CaseRegressor.load(tmp_path / "model.json").predict(new), predicted)
    rules = replace(model.predictor_.rules, trend=None)
    model.predictor_ = replace(model.predictor_, rules=rules)
    assert np.std(predicted - y[300:]) < 0.9 * np.std(model.predict(new) - y[300:])
