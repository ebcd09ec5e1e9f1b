import numpy as np
import pytest
from scipy import stats

from simlearn.learning.comparison import estimate


def test_the_interval_ends_where_the_sign_flip_test_starts_to_reject():
    values = np.random.default_rng(0).normal(1, 1, 9)
    found = estimate(values.repeat(3), np.ones(27), np.arange(9).repeat(3))

    def p(centre):
        return stats.permutation_test([values - centre], np.mean, permutation_type="samples").pvalue

    assert found.mean == pytest.approx(values.mean())
    assert p(found.low - 1e-6) <= 0.05 < p(found.low + 1e-6)
    assert p(found.high + 1e-6) <= 0.05 < p(found.high - 1e-6)


@pytest.mark.parametrize("n", [3, 6, 10, 30])
def test_chance_is_seldom_taken_for_a_gain_with_coarse_errors_and_uneven_weights(n):
    rng = np.random.default_rng(n)
    claims = [
        estimate(rng.choice([-1.0, 1.0], n), rng.lognormal(size=n), np.arange(n)).low > 0
        for _ in range(400)
    ]
    assert np.mean(claims) <= 0.04


def test_with_many_queries_the_interval_is_students():
    values = np.random.default_rng(0).random(5000)
    found = estimate(values, np.ones(5000), np.arange(5000))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert found[1:] == pytest.approx(expected, abs=1e-3)
