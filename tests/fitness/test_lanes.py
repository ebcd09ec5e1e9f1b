import numpy as np
from numba import njit

from simlearn.base.lanes import NARROW, exp, load, log, store


@njit
def both(values, powers, logarithms):
    for row in range(len(values)):
        store(powers, row, exp(load(values, row, NARROW)))
        store(logarithms, row, log(load(powers, row, NARROW)))


def test_exp_and_log_match_numpy():
    values = np.random.default_rng(0).uniform(-70, 70, (2000, NARROW)).astype(np.float32)
    values[0, :3] = 0, np.inf, -np.inf
    powers, logarithms = np.empty((2, *values.shape), np.float32)
    both(values, powers, logarithms)
    np.testing.assert_allclose(powers, np.exp(values.clip(-60, 60).astype(float)), rtol=1e-6)
    np.testing.assert_allclose(logarithms, np.log(powers.astype(float)), rtol=3e-7, atol=3e-7)
    assert (powers[0, 0], logarithms[0, 0]) == (1, 0)
