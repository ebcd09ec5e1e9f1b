import numpy as np
import pandas as pd
import pytest
import shop
from scipy.special import expit, softmax

from simlearn import Measure, Symmetry
from simlearn.evolution.operators import Operators
from simlearn.genome.latent import Prior
from simlearn.genome.penalties import KnowledgeCost
from simlearn.genome.priors import Spreads
from simlearn.genome.seeds import transferred

CASES = shop.cases(100, gaps=0.05)


def test_mined_importance_is_what_counting_every_pair_gives():
    cases = shop.cases(400)[shop.PLAIN]
    genome = shop.genome(cases)
    colours = cases["colour"].value_counts(normalize=True)
    share = genome.layout.importance[genome.layout["colour"].gene("red", "blue")]
    assert share == pytest.approx(colours["red"] * colours["blue"])
    part, prices = genome.layout["price"], cases["price"].to_numpy()
    gaps = (prices - prices[:, None]).ravel()
    counted = [
        np.interp(gaps, part.differences, one).mean() for one in np.eye(len(part.differences))
    ]
    np.testing.assert_allclose(genome.layout.importance[part.core], counted, atol=0.004)
    assert np.diff(part.differences)[-1] > 4 * np.diff(part.differences).min()


def test_the_grid_and_mutation_follow_importance_and_effort():
    cases = pd.DataFrame({"s": ["a"] * 500 + ["b"] * 500 + ["y", "z"], "t": ["p", "q"] * 501})
    genome, rng = shop.genome(cases, t={"effort": 30.0}), np.random.default_rng(0)
    busy, rare = genome.layout["s"].gene("a", "b"), genome.layout["s"].gene("y", "z")
    genes = genome.repair(rng.random((genome.schema.n_genes, 3000)))
    assert len(set(genes[rare])) <= 6 < 100 < len(set(genes[busy]))
    changed = (Operators(genome, rng).mutate(genes.copy(), 0.5) != genes).mean(axis=1)
    assert changed[genome.layout["t"].gene("p", "q")] > 3 * changed[busy] > 15 * changed[rare]


def test_crossovers_exchange_whole_rows_and_attributes():
    genome = shop.genome(CASES)
    operators, colour = Operators(genome, np.random.default_rng(0)), genome.layout["colour"]
    rows, attributes = operators.rows(50), operators.attributes(50)
    assert (rows[colour.gene("red", "blue")] == rows[colour.gene("red", "pink")]).all()
    assert (rows[colour.gene("red", "blue")] != rows[colour.gene("pink", "blue")]).any()
    assert (attributes[colour.genes] == attributes[colour.weight]).all()
    assert (np.abs(np.diff(operators.one_point(50).astype(int), axis=0)).sum(axis=0) == 1).all()


def plain_theta(prior, latents, centred):
    mixture, n, spreads = prior.mixture, prior.n_weights, Spreads()
    trust = np.exp(-0.7 + 0.5 * latents[1]) if centred else 1
    z = mixture.matrix @ latents * trust + mixture.mean[:, None]
    sizes = [n, len(mixture.runs), mixture.runs.size, len(mixture.cells)]
    weights, depths, steps, cells, offsets = np.split(z, np.cumsum(sizes))
    drops = np.repeat(mixture.constant[:, None], z.shape[1], axis=1)
    steps = steps.reshape(*mixture.runs.shape, z.shape[1])
    for run, depth, step in zip(mixture.runs, depths, steps, strict=True):
        drops[run[run >= 0]] = expit(depth) * softmax(step[run >= 0], axis=0).cumsum(axis=0)
    apart = offsets[::2] ** 2 + offsets[1::2] ** 2
    cells[: mixture.n_mapped] += spreads.map * np.log((apart + 0.1) / 3)
    drops[mixture.cells], drops[:n] = expit(cells), 1
    weights = np.exp(weights + spreads.scale_mean + spreads.scale * latents[0])
    return drops * weights[prior.genome.schema.owner]


@pytest.mark.parametrize("filters", ["me", "e", ["m", Symmetry()]])
@pytest.mark.parametrize("centred", [False, True])
def test_the_priors_gradient_matches_finite_differences(filters, centred):
    known = {
        "price": {"estimates": [{"difference": 90, "similarity": 0.1, "confidence": 0.9}]},
        "doors": {"shape": "less_is_better", "weight": 0.4},
        "weights": {"order": [["colour", "size", "hour"]]},
    }
    genome, rng = shop.genome(CASES, filters, **known), np.random.default_rng(0)
    centre = genome.repair(rng.random((genome.schema.n_genes, 1)))[:, 0] if centred else None
    prior, pull = Prior(genome, centre=centre), rng.normal(size=(genome.schema.n_genes, 1))
    pull = pull.astype(np.float32).repeat(8, axis=1)
    latents, along = rng.normal(size=(2, prior.n_latents, 8))
    theta = plain_theta(prior, latents, centred)
    np.testing.assert_allclose(prior.theta(latents), theta, rtol=1e-4, atol=1e-9)

    def plain_energy(latents):
        theta = plain_theta(prior, latents, centred)
        drops = theta / theta[genome.schema.owner]
        drops[: prior.n_weights] = theta[: prior.n_weights]
        walls = KnowledgeCost(prior)(prior._readable(drops)[0])[0]
        return (latents**2).sum(axis=0) / 2 + (pull * theta).sum(axis=0) + walls

    value, gradient = prior.energy(
        latents, lambda theta: ((pull * theta).sum(axis=0), pull), KnowledgeCost(prior)
    )
    slope = (plain_energy(latents + 1e-6 * along) - plain_energy(latents - 1e-6 * along)) / 2e-6
    np.testing.assert_allclose(value, plain_energy(latents), rtol=1e-4)
    np.testing.assert_allclose((gradient * along).sum(axis=0), slope, rtol=1e-3)


def test_the_mean_individual_scores_the_mean():
    cases = shop.cases(20)
    genome = shop.genome(cases, None)
    genes = genome.repair(np.random.default_rng(0).random((genome.schema.n_genes, 4)))
    each = [Measure(genome.schema, one).similarity(cases, cases) for one in genes.T]
    mean = Measure(genome.schema, genome.mean(genes)).similarity(cases, cases)
    np.testing.assert_allclose(mean, np.mean(each, axis=0), atol=1e-12)


def test_a_seed_keeps_its_scores_on_finer_genes():
    default = Measure.default(CASES, {"attributes": shop.KINDS})
    schema = shop.genome(CASES, None).schema
    moved = Measure(schema, transferred(default, schema))
    np.testing.assert_allclose(
        moved.similarity(CASES, CASES), default.similarity(CASES, CASES), atol=1e-9
    )
