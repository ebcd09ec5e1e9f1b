import pickle

import numpy as np
import pytest
from labelled_tables import flats, price_bands
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from simlearn import CaseClassifier, CaseRegressor, MeasureLearner


@parametrize_with_checks([CaseClassifier(), CaseRegressor()])
def test_conventions(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_of_a_mixed_table():
    steps = make_pipeline(FunctionTransformer(), CaseRegressor(random_state=0))
    search = GridSearchCV(steps, {"caseregressor__adapt": [False, True]}, cv=2).fit(*flats(160))
    assert search.best_params_ == {"caseregressor__adapt": True}
    X = flats(20, 1)[0]
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("kind", [CaseClassifier, CaseRegressor])
def test_takes_the_learners_parameters(kind):
    assert MeasureLearner().get_params().keys() <= kind().get_params().keys()


def test_columns_are_matched_by_name():
    X, y = price_bands(100)
    model = CaseClassifier(random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    assert np.array_equal(model.predict_proba(X.iloc[:, ::-1].assign(band=y)), expected)
    assert np.array_equal(model.predict_proba(X.to_numpy()), expected)
    with pytest.raises(ValueError, match=r"lacks the column 'area' \(did you mean 'Area'"):
        model.predict(X.rename(columns={"area": "Area"}))
