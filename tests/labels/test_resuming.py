"""Fits to labels that are interrupted and resumed."""

import numpy as np
import pytest
from cut_fits import interrupted
from ray_nodes import flats

from simlearn import CaseClassifier, CaseRegressor


@pytest.mark.parametrize("estimator", [CaseClassifier, CaseRegressor])
@pytest.mark.parametrize("options", [{}, {"refine": False, "shrinkage": None, "population": 6}])
def test_a_fit_that_is_interrupted_again_and_again_ends_the_same(tmp_path, estimator, options):
    cases, options = flats(12)[0], {"generations": 4, "random_state": 0, "n_jobs": 1, **options}
    target = (3 * cases["x0"] + cases["x1"]).round()
    expected = estimator(**options).fit(cases, target)
    resumable = estimator(**options, checkpoint=tmp_path / "fit")
    for generations in (1, 2, 2):
        assert len(interrupted(resumable, (cases, target), generations).predict(cases[:3])) == 3
    assert resumable.fit(cases, target).measure_.to_dict() == expected.measure_.to_dict()
    np.testing.assert_array_equal(resumable.predict(cases / 2), expected.predict(cases / 2))
    with pytest.raises(ValueError, match="comes from a fit with other labels"):
        resumable.fit(cases, target[::-1].to_numpy())
