from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_likelihood import chance_of_clicks, plain_loss
from scipy.special import log_softmax

from simlearn import Feedback
from simlearn.base.lanes import NARROW
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.learning.task import Task

CASES = pd.DataFrame({"x": np.arange(40.0)})
TASK = Task(CASES, None, None, None)
SCHEMA = TASK.genome(None).schema


def lists_of(rows):
    return Lists(Feedback.from_utilities(rows), CASES, CASES)


def tally_of(lists, distances, latents):
    likelihood = RankingLikelihood.of(lists, objective_of("index_error"))
    (shard,) = lists.shards(SCHEMA, TASK.asked, TASK.offered)
    lanes = (np.float32(column)[:, None].repeat(NARROW, axis=1) for column in (distances, latents))
    return likelihood.tally(shard, *lanes)


def mixed_rows(rng):
    """Rankings with ties, choices and clicks, by three judges and by nobody."""
    parts = []
    for query in range(24):
        n, form = rng.integers(2, 9), query % 3
        utility = rng.integers(2 if form else 6, size=n)
        position = rng.permutation(np.append(np.arange(1.0, n), [30, np.nan][query % 2]))
        parts.append(
            pd.DataFrame(
                {
                    "query": query,
                    "case": rng.choice(len(CASES), n, replace=False),
                    "utility": utility,
                    "position": position if form == 2 else np.nan,
                    "judge": ["ann", "bo", "cy", None][query % 4],
                    "weight": rng.uniform(0.5, 2),
                }
            )
        )
    return pd.concat(parts)


@given(seed=st.integers(0, 999), scale=st.sampled_from([0.1, 2, 8]))
def test_the_loss_and_its_slopes_match_a_plain_reference(seed, scale):
    rng = np.random.default_rng(seed)
    lists = lists_of(mixed_rows(rng))
    n_latents = RankingLikelihood.of(lists, None).n_latents
    distances, latents = scale * rng.random(lists.starts[-1]), rng.normal(size=n_latents)
    tally = tally_of(lists, distances, latents)
    assert tally.loss[-1] == pytest.approx(plain_loss(lists, distances, latents), rel=1e-4)
    for moved in np.eye(2):
        by_distance = 1e-5 * moved[0] * rng.normal(size=len(distances))
        by_latent = 1e-5 * moved[1] * rng.normal(size=n_latents)
        above = plain_loss(lists, distances + by_distance, latents + by_latent)
        below = plain_loss(lists, distances - by_distance, latents - by_latent)
        slope = tally.slopes[:, -1] @ by_distance + tally.by_latents[:, -1] @ by_latent
        assert slope == pytest.approx((above - below) / 2, rel=1e-2, abs=1e-8)


def test_the_reference_user_clicks_in_one_way_or_another():
    patterns = product([False, True], repeat=4)
    total = sum(chance_of_clicks(clicked, [0.7, 0.2, 0.5, 0.1], 0.4) for clicked in patterns)
    assert total == pytest.approx(1)


def test_a_single_choice_is_a_conditional_logit():
    lists = lists_of(pd.DataFrame({"query": 0, "case": range(5), "utility": [1, 0, 0, 0, 0]}))
    distances = np.array([1.0, 0.5, 2, 3, 1.5])
    loss = tally_of(lists, distances, [-20]).loss[0]
    assert loss == pytest.approx(-log_softmax(-distances)[0], rel=1e-4)


def test_a_long_list_that_looks_careless_still_has_a_slope():
    lists = lists_of(pd.DataFrame({"query": 0, "case": range(40), "utility": range(40)}))
    tally = tally_of(lists, -100 * np.arange(40.0), [0])
    assert tally.careless[0, 0] > 0.999
    assert tally.slopes[0, 0] > 1e-4 > -1e-4 > tally.slopes[-1, 0]


@pytest.mark.parametrize("size", [1e-3, 1e4])
def test_nothing_overflows_far_from_the_priors(size):
    rng = np.random.default_rng(0)
    lists = lists_of(mixed_rows(rng))
    latents = 8 * rng.normal(size=RankingLikelihood.of(lists, None).n_latents)
    tally = tally_of(lists, size * rng.random(lists.starts[-1]), latents)
    assert all(np.isfinite(part).all() for part in tally)


@given(seed=st.integers(0, 999))
def test_a_sample_keeps_judges_and_positions_with_their_lists(seed):
    rng = np.random.default_rng(seed)
    rows = mixed_rows(rng)
    whole = lists_of(rows)
    sample = whole.sample(40, rng)
    stated = rows.set_index(["query", "case"]).loc[list(zip(*sample.pairs, strict=True))]
    judges = np.append(sample.judges, "nobody")[sample.judge.repeat(sample.sizes)]
    assert judges.tolist() == stated["judge"].fillna("nobody").tolist()
    np.testing.assert_array_equal(sample.position, stated["position"])
    shown = sample.place >= 0
    np.testing.assert_array_equal(whole.places[sample.place[shown]], sample.position[shown])
    np.testing.assert_array_equal(sample.seated, whole.seated)
