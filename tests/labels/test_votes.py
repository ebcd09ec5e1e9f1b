"""The compiled loss and the searches, against slow references."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_tables import flats

from simlearn import Measure
from simlearn.labels import loss
from simlearn.labels.solutions import Classes, Numbers
from simlearn.labels.vote import Vote


@pytest.mark.parametrize("solutions", [Numbers(), Classes((0.5, 0.3, 0.2))])
@pytest.mark.parametrize("usual_pull", [None, -1.0])
def test_loss_and_gradient(solutions, usual_pull):
    rng, outputs, n, k = np.random.default_rng(0), len(solutions.baseline), 20, 6
    truth = solutions.encode(rng.integers(3, size=n))
    effects, mass = rng.normal(size=(outputs, n)), rng.uniform(0.5, 2, (n, k))
    gene, fraction = rng.integers(7, size=(n * k, 3), dtype=np.int32), rng.random((n * k, 3))
    cases, weight = rng.integers(n, size=(n, k)), rng.random(n)
    values = np.vstack([truth, effects, np.ones(n)]).T.astype(np.float32, order="C")
    compiled = gene, fraction.astype(np.float32), cases, mass.astype(np.float32), values
    for array in compiled:
        array.flags.writeable = False
    shard = loss.Shard(*compiled, effects, truth, weight)
    vote = Vote(1.0, (0.2, -0.1, 0.3 * (outputs > 1), 0.4), usual_pull)

    def reference(point):
        trial, theta = replace(vote, dials=tuple(point[:4])), point[4:]
        distance = np.interp(gene + fraction, np.arange(8), theta).sum(axis=1).reshape(n, k)
        shares = trial.shares(mass * (1 + distance / 12) ** -12)
        votes, theirs = ((table[:, cases] * shares).sum(axis=2) for table in (truth, effects))
        return (
            solutions.loss(trial.scores(solutions, votes, effects - theirs), truth, 0.7)[0] @ weight
        )

    point = np.append(vote.dials, rng.random(8))
    slopes = np.array(
        [(reference(point + h) - reference(point - h)) / 2e-6 for h in 1e-6 * np.eye(12)]
    )
    slopes[2] *= solutions.weighs_the_vote
    found = loss.loss_and_gradient(shard, point[4:, None], vote, solutions, 0.7)
    assert found == pytest.approx([reference(point), *slopes], rel=1e-4, abs=1e-4)
    population = rng.random((8, 11))
    expected = [reference(np.append(vote.dials, theta)) for theta in population.T]
    assert loss.losses(shard, population, vote, solutions, 0.7) == pytest.approx(expected, 1e-5)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([1, 40, 4500]), st.sampled_from([1, 7, 60]))
def test_the_sweep_retrieves_exactly(seed, n, k):
    rng, (cases, _), (queries, _) = np.random.default_rng(seed), flats(n, seed), flats(40, seed + 1)
    cases = cases.assign(area=cases["area"].round(-1), empty=np.nan)
    default = Measure.default(cases)
    genes = rng.integers(1, 5, len(default.genes)) / 4  # ties, and curves that are not monotone
    measure = Measure(default.schema, np.where(default.genes == 1, 1, genes))
    allowed = rng.random(n) < 0.8
    found = measure.retrieve(queries, cases, k, where=allowed)
    scores = pd.DataFrame(measure.similarity(queries, cases), columns=cases.index).loc[:, allowed]
    assert found["similarity"].tolist() == (-np.sort(-scores.to_numpy())[:, :k]).ravel().tolist()
    scanned = measure.retrieve(queries[:15], cases, k, where=allowed)
    assert found["case"][: len(scanned)].tolist() == scanned["case"].tolist()
