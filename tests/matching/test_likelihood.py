"""The likelihood of pairs on one scale, against a slow reference."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit
from sklearn.metrics import average_precision_score

from simlearn import Measure
from simlearn.fitness.common_scale import CommonScaleLikelihood
from simlearn.fitness.pairs import Pairs
from simlearn.structure import kernels
from simlearn.structure.agreement import agreements
from simlearn.structure.kernels import Scores

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"size": RNG.random(200), "colour": RNG.choice(list("rgb"), 200)})
TABLE = TABLE.mask(RNG.random(TABLE.shape) < 0.2)
MEASURE = Measure.default(TABLE).with_missing("size", 0.3)
ENCODED = MEASURE.schema.encode_cases(TABLE)
NO_LATENTS = np.zeros((0, 8), np.float32)


def shard_of(utility, weight=1.0):
    """Its pairs are shuffled."""
    n = len(utility)
    rows = {"query": np.arange(n), "case": 199 - np.arange(n), "utility": utility, "weight": weight}
    pairs = Pairs.of(pd.DataFrame(rows), TABLE, TABLE.copy())
    (shard,) = pairs.shards(MEASURE.schema, ENCODED, ENCODED)
    return pairs, shard


def reference(level, weight, distance):
    loss, slopes = 0, np.zeros(len(level))
    for step in range(level.max()):
        sign, counts = np.where(level > step, 1, -1), weight * (level >= step)
        best = minimize_scalar(lambda t, s=sign, w=counts: -w @ log_expit(s * (t - distance)))
        loss += best.fun
        slopes += counts * sign * expit(sign * (distance - best.x))
    return loss, slopes


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from([0.1, 2, 15]), st.booleans())
def test_loss_and_slopes_are_those_at_the_best_thresholds(seed, n_levels, spread, folded):
    rng = np.random.default_rng(seed)
    _, shard = shard_of(np.arange(150) % n_levels, rng.uniform(0.2, 2, 150))
    noise = rng.standard_normal((150, 8))
    distances = (40 + spread * (noise - shard.level[:, None] * rng.normal(size=8))).astype("f4")
    loss, slopes, _ = CommonScaleLikelihood(folded=folded).loss(shard, distances, NO_LATENTS)
    for lane in range(8):
        weight = shard.pair_weight * ~(folded & (shard.fold == lane))
        expected = reference(shard.level, weight, distances[:, lane].astype(float))
        assert loss[lane] == pytest.approx(expected[0], rel=1e-4, abs=1e-3)
        np.testing.assert_allclose(slopes[:, lane], expected[1], atol=2e-3)


def test_the_error_is_one_minus_the_average_precision():
    _, shard = shard_of(np.arange(90) % 4 == 0, RNG.uniform(0.2, 2, 90))
    distances = RNG.integers(9, size=(90, 8)).astype("f4")
    errors = CommonScaleLikelihood().errors(shard, Scores(distances, distances, None), NO_LATENTS)
    expected = [
        1 - average_precision_score(shard.level, -lane, sample_weight=shard.pair_weight)
        for lane in distances.T
    ]
    np.testing.assert_allclose(errors.mean(axis=0), expected, rtol=1e-5)


def test_learning_scores_gaps_as_matching_does():
    pairs, shard = shard_of(np.arange(200) % 2)
    theta = np.append(MEASURE.schema.drops(MEASURE.genes), 0).astype("f4")
    distances = kernels.scores_of(shard.placed, None, theta[:, None].repeat(8, axis=1)).distances
    expected = 1 - agreements(MEASURE, *pairs.encoded(MEASURE.schema, TABLE, TABLE))
    np.testing.assert_allclose(np.sort(distances[:, 0]), np.sort(expected), atol=1e-6)


def test_a_sample_keeps_the_rare_matches_and_folds_share_them_out():
    pairs, _ = shard_of(np.arange(200) < 16)
    assert pairs.sample(50, np.random.default_rng(0)).utility.sum() == 16
    assert np.bincount(pairs.fold[:16]).tolist() == [2] * 8
