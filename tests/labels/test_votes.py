"""The compiled loss and the searches, against slow references."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled_tables import flats

from simlearn import Measure
from simlearn.fitness.placing import freeze
from simlearn.labels.kernels import Neighbourhoods
from simlearn.labels.likelihood import Shard, VotingLikelihood
from simlearn.labels.neighbours import find
from simlearn.labels.solutions import Classes, Numbers
from simlearn.labels.vote import Vote
from simlearn.retrieval.search import Search


@pytest.mark.parametrize("solutions", [Numbers(), Numbers(squared=True), Classes((0.5, 0.3, 0.2))])
@pytest.mark.parametrize("usual_pull", [None, -1.0])
def test_loss_and_gradient(solutions, usual_pull):
    rng, outputs, n, k = np.random.default_rng(0), len(solutions.baseline), 20, 6
    truth, effects = solutions.encode(rng.integers(3, size=n)), rng.normal(size=(outputs, n))
    cases, mass = rng.integers(n, size=(n, k)), rng.uniform(0.5, 2, (n * k, 8))
    counts, classes = rng.random((n, 8)), isinstance(solutions, Classes)
    reals = [mass, np.vstack([truth, effects]).T, (solutions.baseline + effects).T, truth.T, counts]
    reals += [solutions.prior, ()] if classes else [(), (0.7, *solutions.shape)]
    arrays = [cases, *(np.array(real, np.float32, order="C") for real in reals)]
    freeze(*arrays)
    batch = Neighbourhoods(*arrays, usual_pull or np.nan)
    latents, distances = rng.normal(0, 0.3, (4, 8)), rng.uniform(0, 4, (n * k, 8))

    def reference(point, lane):
        vote = Vote(1.0, (*point[:2], point[2] * classes, point[3]), usual_pull)
        shares = vote.shares((mass[:, lane] * (1 + point[4:] / 12) ** -12).reshape(n, k))
        means = (np.vstack([truth, effects])[:, cases] * shares).sum(axis=2)
        scores = vote.scores(solutions, means, effects)
        return solutions.loss(scores, truth, 0.7)[0] @ counts[:, lane]

    shard = Shard(None, None, batch, np.zeros((4, 1)), 1.0)
    value, slopes, by_latents = VotingLikelihood().loss(
        shard, distances.astype(np.float32), latents
    )
    for lane in 0, 5:
        point = np.append(latents[:, lane], distances[:, lane])
        steps = 1e-6 * np.eye(len(point))
        expected = [(reference(point + h, lane) - reference(point - h, lane)) / 2e-6 for h in steps]
        assert value[lane] == pytest.approx(reference(point, lane), rel=1e-4)
        found = np.append(by_latents[:, lane], slopes[:, lane])
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-4)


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


@pytest.mark.parametrize("group", [None, np.arange(30) % 5, (np.arange(30) < 4).astype(int)])
def test_neighbours_are_the_nearest_outside_the_own_group(group):
    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    measure, rows = Measure.default(cases), np.arange(30)
    columns = measure.schema.encode_cases(cases)
    found = find(Search(measure, columns), columns, rows, group, 6).cases
    groups = rows if group is None else group
    for row, similarities in enumerate(np.asarray(measure.similarity(cases, cases))):
        others = [case for case in np.argsort(-similarities) if groups[case] != groups[row]]
        assert found[row].tolist() == (others + [-1] * 6)[:6]
