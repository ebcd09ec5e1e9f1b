from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st
from plain_likelihood import plain_loss
from sklearn.metrics import ndcg_score

from simlearn import Feedback, Measure
from simlearn.base.lanes import NARROW
from simlearn.cluster.evaluators import Serial
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.learning.task import Task
from simlearn.structure.structure import Group
from simlearn.structure.wiring import wire

CASES = shop.cases(60, gaps=0.1)
TASK = Task(CASES, None, {"attributes": shop.KINDS}, None)
GENOME = TASK.genome(None)
# A plain sum has kernels of its own, beside those that any structure takes.
WIRINGS = {"summed": None, "wired": wire([([Group(tuple(range(len(GENOME.schema))))], "sum")])}
either_kernel = pytest.mark.parametrize("wiring", WIRINGS.values(), ids=WIRINGS)


def lists_of(feedback):
    return Lists(feedback, TASK.cases, TASK.queries)


def fitness_of(feedback, objective):
    shards = lists_of(feedback).shards(GENOME.schema, TASK.asked, TASK.offered)
    return Fitness(GENOME.schema, Serial(list(shards)), RankingLikelihood(objective_of(objective)))


def errors_of(genes, wiring, feedback, objective):
    fitness = fitness_of(feedback, objective)
    return fitness.errors(GENOME.schema.drops(genes), wiring, fitness.usual_latents())


def pair_error(similarity, utility, weighted):
    error = total = 0
    for i, j in permutations(range(len(utility)), 2):
        if utility[i] > utility[j]:
            rank = 1 + np.sum(utility > utility[i])
            weight = (utility[i] - utility[j]) / np.log2(1 + rank) if weighted else 1
            error += weight * (1 + np.sign(similarity[j] - similarity[i])) / 2
            total += weight
    return error / total


def top_missed(similarity, utility, k=3):
    k = min(k, len(utility) // 2)
    wanted = [np.sum(utility > u) < k and u > utility.min() for u in utility]
    chance = [
        np.clip((k - np.sum(similarity > s)) / np.sum(similarity == s), 0, 1) for s in similarity
    ]
    return 1 - np.dot(wanted, chance) / min(k, sum(wanted))


REFERENCES = {
    "index_error": lambda s, u: pair_error(s, u, True),
    "wrong_pairs": lambda s, u: pair_error(s, u, False),
    "top_k": top_missed,
    "top_1": lambda s, u: top_missed(s, u, 1),
    "ndcg": lambda s, u: 1 - ndcg_score([u - u.min()], [s]),
    "ndcg@2": lambda s, u: 1 - ndcg_score([u - u.min()], [s], k=2),
}


def random_lists(rng, n=5):
    """Uneven lengths, ties and weights."""
    frames = []
    for query in CASES.index[:n]:
        size = rng.integers(2, 14)
        utility = np.append([0, 7], rng.integers(0, 8, size - 2)) ** 1.5
        shown = rng.choice(CASES.index, size, replace=False)
        rows = {"query": query, "case": shown, "utility": utility, "weight": rng.uniform(0.5, 2)}
        frames.append(pd.DataFrame(rows))
    return Feedback.from_utilities(pd.concat(frames))


def mean_by_list(feedback, genes, judge):
    similarity = Measure(GENOME.schema, genes).similarity(CASES[:5], CASES)
    errors, weights = [], []
    for q, (_, rows) in enumerate(feedback.to_frame().groupby("list")):
        errors.append(
            judge(similarity[q, CASES.index.get_indexer(rows["case"])], rows["utility"].to_numpy())
        )
        weights.append(rows["weight"].iloc[0])
    return np.average(errors, weights=weights)


@pytest.mark.parametrize("objective", REFERENCES)
@pytest.mark.parametrize("seed", range(3))
@either_kernel
def test_objectives_match_plain_references(objective, seed, wiring):
    rng = np.random.default_rng(seed)
    feedback, genes = random_lists(rng), rng.random((GENOME.schema.n_genes, 37))
    genes[: len(GENOME.schema), 35] = np.array(GENOME.schema.names) == "colour"  # many ties
    genes = GENOME.repair(genes)
    errors = errors_of(genes, wiring, feedback, objective)
    for column in (0, 31, 35, 36):
        expected = mean_by_list(feedback, genes[:, column], REFERENCES[objective])
        assert errors[column] == pytest.approx(expected, abs=1e-5)


@either_kernel
def test_a_users_objective_gets_true_similarities(wiring):
    def squared(similarity, utility):
        return ((similarity - utility[:, None] / 20) ** 2).mean(axis=0)

    rng = np.random.default_rng(0)
    feedback, genes = random_lists(rng), GENOME.repair(rng.random((GENOME.schema.n_genes, 3)))
    errors = errors_of(genes, wiring, feedback, squared)
    expected = [mean_by_list(feedback, g, lambda s, u: squared(s[:, None], u)[0]) for g in genes.T]
    np.testing.assert_allclose(errors, expected, atol=1e-5)


def test_a_constant_measure_is_half_wrong():
    same = pd.DataFrame({"x": [1, 1, 1]})
    errors = Measure.default(same).evaluate(same, Feedback.from_rankings({0: [2, 1, 0]}))
    assert errors["index_error"] == errors["wrong_pairs"] == 0.5


@either_kernel
@given(seed=st.integers(0, 999), scale=st.sampled_from([0.1, 3, 300]))
def test_the_likelihood_and_its_gradient_match_a_plain_reference(wiring, seed, scale):
    rng = np.random.default_rng(seed)
    lists = lists_of(feedback := random_lists(rng))
    gene, fraction = GENOME.schema.place(TASK.asked, TASK.offered, *lists.pairs)

    def reference(theta):
        padded = np.append(theta, 0)
        distance = (padded[gene] * (1 - fraction) + padded[gene + 1] * fraction).sum(axis=1)
        return plain_loss(lists, distance, np.zeros(1))

    theta = scale * rng.random((GENOME.schema.n_genes, NARROW))
    fitness = fitness_of(feedback, "index_error")
    loss = fitness.loss(theta, wiring, fitness.usual_latents())
    along = 1e-5 * rng.normal(size=len(theta))
    slope = (reference(theta[:, -1] + along) - reference(theta[:, -1] - along)) / 2
    assert loss.value[-1] == pytest.approx(reference(theta[:, -1]), rel=1e-4)
    assert loss.by_theta[:, -1] @ along == pytest.approx(slope, rel=1e-2, abs=1e-7)


def test_repeated_lists_count_once_unless_they_disagree():
    ranking, other = ("c0", ["c1", "c2", "c3", "c4"]), ("c9", ["c1", "c2"])
    pairs = [("c0", pair) for pair in combinations(ranking[1], 2)]

    def novelty(*rankings):
        return lists_of(Feedback.from_rankings(rankings)).novelty()

    np.testing.assert_allclose(novelty(ranking, ranking, other), [0.6, 0.6, 1], atol=0.05)
    assert 3 <= novelty(*pairs).sum() <= 4  # about the three gaps of the ranking
    assert novelty(ranking, ("c0", ["c4", "c1"])).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("values", "ranking", "wrong"),
    [
        ([3, 2, 4, 0, 7], [1, 2], 0.5),
        ([3, 2, 4, 0, 7], [2, 1], 0.5),
        ([50, 49, 45, 1e10], [1, 2], 0),
    ],
)
def test_evaluation_ties_exactly_where_retrieval_does(values, ranking, wrong):
    cases = pd.DataFrame({"x": values})
    errors = Measure.default(cases).evaluate(cases, Feedback.from_rankings({0: ranking}))
    assert errors["wrong_pairs"] == wrong


def test_evaluation_matches_the_references_on_every_kind():
    rng = np.random.default_rng(0)
    feedback, genes = random_lists(rng), GENOME.repair(rng.random((GENOME.schema.n_genes, 1)))[:, 0]
    errors = Measure(GENOME.schema, genes).evaluate(CASES, feedback)
    for name, error in errors.items():
        assert error == pytest.approx(mean_by_list(feedback, genes, REFERENCES[name]), abs=1e-6)
