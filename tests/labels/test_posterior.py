import numpy as np
import pytest

from simlearn.labels.posterior import ByColumns, ByQueries, posterior_of


@pytest.mark.parametrize(
    ("shape", "kind"), [((2500, 150), ByColumns), ((5, 9), ByColumns), ((60, 200), ByQueries)]
)
def test_it_agrees_with_the_inverse_of_the_precision(shape, kind):
    rng = np.random.default_rng(0)
    design = rng.normal(size=shape).astype(np.float32)
    curvature, variances = rng.lognormal(-3, 2, shape[0]), rng.lognormal(-4, 2, shape[1])
    covariance = np.linalg.inv(np.diag(1 / variances) + design.T * curvature @ design)
    posterior = posterior_of(design, curvature, variances, 2)
    assert isinstance(posterior, kind)
    assert posterior.score_variance == pytest.approx(
        (design @ covariance * design).sum(axis=1), rel=1e-3
    )
    assert posterior.determined == pytest.approx(1 - covariance.diagonal() / variances, abs=1e-4)
    root = posterior.root_times(np.eye(shape[1]))
    assert root @ root.T == pytest.approx(covariance, abs=1e-4 * covariance.max())
    gradient = rng.normal(size=(shape[1], 2))
    assert posterior.root_transposed_times(gradient) == pytest.approx(root.T @ gradient, abs=1e-5)


@pytest.mark.parametrize("shape", [(300, 150), (150, 300)])
@pytest.mark.parametrize("curvature", [1e-300, 1e7])
def test_copied_rows_and_columns_are_no_trouble(shape, curvature):
    block = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
    design = np.tile(block, np.array(shape) // 3)
    posterior = posterior_of(design, np.full(shape[0], curvature), np.full(shape[1], 1e3), 1)
    assert np.isfinite(posterior.root_times(np.ones((shape[1], 1)))).all()
    assert ((posterior.score_variance >= 0) & np.isfinite(posterior.score_variance)).all()
    assert ((posterior.determined >= 0) & (posterior.determined <= 1)).all()
