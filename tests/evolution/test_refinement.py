"""The posterior against finite differences, descent against SciPy, and the walkers' samples."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import expit
from structured_measures import trips, wishes

from simlearn import Feedback
from simlearn.base.lanes import NARROW
from simlearn.cluster.evaluators import Serial
from simlearn.evolution.descent import descend
from simlearn.evolution.posterior import Posterior
from simlearn.evolution.walkers import Walkers
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.objectives import objective_of
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.latent import Prior
from simlearn.genome.pool import GenePool, Mining
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.task import Task
from simlearn.structure.structure import Group

seeds = st.integers(0, 10**6)


@cache
def pool_and_fitness():
    """With ratios, merits, and contexts that are symbols and numbers."""
    rng = np.random.default_rng(0)
    cases, queries = trips(60, rng), wishes(60, rng)
    feedback = Feedback.from_teacher(
        lambda _, offered: rng.random(len(offered)), queries, cases, 4, random_state=0
    )
    task = Task(cases, queries, None, None)
    problem = RankingProblem(task, feedback, objective_of("index_error"))
    pool = GenePool(task, "me", problem.judged, Mining(4), searching=True, inheriting=False)
    shards = list(problem.shards(pool.schema, pool.asked, pool.offered))
    return pool, Fitness(pool.schema, Serial(shards), problem.likelihood)


def random_blueprint(pool, combine, rng):
    attributes = rng.choice(len(pool.schema), 7, replace=False).tolist()
    groups = Group(tuple(attributes[:3])), Group(tuple(attributes[3:5]), "best")
    contexts = rng.choice(len(pool.contexts), rng.integers(1, 3), replace=False)
    return Blueprint((*groups, Group(tuple(attributes[5:]))), combine, tuple(sorted(contexts)))


@pytest.mark.parametrize("combine", ["sum", "weakest", "product"])
@pytest.mark.parametrize("part", ["genes", "shifts"])
@settings(max_examples=10)
@given(seed=seeds)
def test_the_posteriors_gradient_matches_finite_differences(combine, part, seed):
    rng, (pool, fitness) = np.random.default_rng(seed), pool_and_fitness()
    blueprints = [random_blueprint(pool, combine, rng) for _ in range(NARROW)]
    posterior = Posterior(Prior(pool.genome), fitness, blueprints, pool.contexts)
    point = 0.5 * rng.standard_normal(posterior.zeros().point().shape, np.float32)
    posterior.centre_shifts(point)
    along = posterior.zeros()
    getattr(along, part)[:] = rng.standard_normal(getattr(along, part).shape)
    along, step = along.point(), 2e-3

    # The priors' share is left out, or it would hide a fault in the smaller share of the data.
    def of_data(point):
        return posterior(point)[0] - 0.5 * (point.astype(float) ** 2).sum(axis=0)

    found = ((posterior(point)[1] - point) * along).sum(axis=0)
    expected = (of_data(point + step * along) - of_data(point - step * along)) / (2 * step)
    # A step that single precision resolves crosses a kink of some minimum, in some of the lanes.
    assert np.sort(np.abs(found - expected))[2] < 0.01 * np.abs(expected).mean()


@settings(max_examples=8)
@given(seed=seeds, n=st.integers(1, 30))
def test_descent_finds_each_lanes_minimum_as_scipy_does(seed, n):
    """Each lane is a logistic regression of its own, with badly scaled columns."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((NARROW, 80, n)) * rng.lognormal(0, 1, (NARROW, 1, n))

    def of_lane(point, lane):
        margins = rows[lane] @ point
        value = np.logaddexp(0, -margins).sum() + 0.5 * point @ point
        return value, point - expit(-margins) @ rows[lane]

    def energy(point):
        values, gradients = zip(*map(of_lane, point.T.astype(float), range(NARROW)), strict=True)
        return np.array(values), np.column_stack(gradients).astype(np.float32)

    start = rng.standard_normal((n, NARROW))
    descent = descend(energy, start, steps=100)
    np.testing.assert_array_equal(descent.energy, energy(descent.point)[0])
    for lane in range(NARROW):
        best = optimize.minimize(of_lane, start[:, lane], (lane,), "L-BFGS-B", jac=True, tol=1e-12)
        assert descent.energy[lane] == pytest.approx(best.fun, abs=1e-3)
        np.testing.assert_allclose(descent.point[:, lane], best.x, atol=0.02)


def test_descent_steps_back_from_where_the_energy_is_not_a_number():
    def energy(point):  # least at 0.1, and undefined below 0
        return (10 * point - np.log(point)).sum(axis=0, dtype=float), 10 - 1 / point

    start = np.linspace(0.01, 3, 2 * NARROW).reshape(2, NARROW)
    np.testing.assert_allclose(descend(energy, start, steps=60).point, 0.1, atol=1e-3)


def test_the_walkers_sample_a_known_distribution():
    """Two correlated normals of unlike spread, and the logarithm of a gamma, which is skewed."""
    covariance, shape = np.array([[1, 0.08], [0.08, 0.01]]), 3
    precision = np.linalg.inv(covariance)

    def energy(point):
        normal, skewed = point[:2], point[2]
        value = 0.5 * (normal * (precision @ normal)).sum(axis=0) + np.exp(skewed) - shape * skewed
        return value, np.vstack([precision @ normal, np.exp(skewed) - shape])

    rng, samples = np.random.default_rng(0), []
    walkers = Walkers.at(2 + rng.standard_normal((3, NARROW)), energy)
    for move in range(600):
        walkers = walkers.moved(energy, 15, rng, adapting=move < 100)
        samples.append(walkers.latents)
    samples = np.hstack(samples[100:])
    marginals = stats.norm(0, 1), stats.norm(0, 0.1), stats.loggamma(shape)
    for values, marginal in zip(samples, marginals, strict=True):
        assert stats.kstest(values, marginal.cdf).statistic < 0.04
        assert values.std() == pytest.approx(marginal.std(), rel=0.06)
    assert np.corrcoef(samples[:2])[0, 1] == pytest.approx(0.8, abs=0.03)
