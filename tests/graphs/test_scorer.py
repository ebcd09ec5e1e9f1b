import numpy as np
import pytest

from simlearn.graphs.scorer import Examples, loss, shapes, train_scorer


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    offset = rng.normal(size=(6, 4))
    offset[0, 0] = offset[1, 2:] = -np.inf
    batch = Examples(rng.normal(size=(6, 4, 3)), rng.normal(size=(6, 2)), np.arange(6) % 2, offset)
    weights = {name: rng.normal(0, 0.3, shape) for name, shape in shapes(3, 2, 2).items()}
    for name, gradient in loss(weights, batch)[1].items():
        change = 1e-6 * rng.normal(size=gradient.shape)
        up, down = (loss(weights | {name: weights[name] + s * change}, batch)[0] for s in (1, -1))
        assert (up - down) / 2 == pytest.approx((gradient * change).sum(), rel=1e-4), name


def test_learns_a_different_preference_for_each_step():
    rng = np.random.default_rng(0)
    values = np.sort(rng.normal(20, 3, (2000, 4, 1)), axis=1).astype(np.float32)
    steps = np.arange(2000) % 2
    values[steps == 1] = values[steps == 1, ::-1]
    zeros = np.zeros((2000, 4), np.float32)
    scorer = train_scorer(Examples(values, zeros.copy(), steps, zeros), 2, rng)
    candidates, offsets = np.array([[16], [20], [24]], np.float32), np.array([0, 3])
    best = [scorer.corrections(candidates, zeros[:1], offsets, step).argmax() for step in (0, 1)]
    assert best == [0, 2]
