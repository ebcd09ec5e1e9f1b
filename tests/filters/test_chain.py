from itertools import pairwise

import numpy as np
import pytest
import shop
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import ImportanceGrid, Measure, Monotony, Symmetry

CASES = shop.cases(80, gaps=0.05)
GAPS = np.linspace(-900, 900, 181)
COLOURS = ["red", "green", "blue", "pink"]
SHARE = st.integers(0, 100).map(lambda n: n / 100)


def repaired(genome, seed, n=6):
    """Measures from random genes, after checking that a second repair changes nothing."""
    genes = genome.repair(np.random.default_rng(seed).normal(0.5, 0.5, (genome.schema.n_genes, n)))
    assert np.array_equal(genome.repair(genes), genes)
    return [Measure(genome.schema, column) for column in genes.T]


def is_peak(measure):
    curve = measure.local("price")(0, GAPS)
    return (np.diff(curve[:91]) >= -1e-12).all() and (np.diff(curve[90:]) <= 1e-12).all()


@st.composite
def sound_knowledge(draw):
    """Random entries that one hidden set of values satisfies, but not always a default shape."""
    gaps = draw(
        st.lists(st.floats(-1200, 1200).filter(lambda d: abs(d) > 1), max_size=4, unique=True)
    )
    pairs = draw(
        st.lists(st.permutations(COLOURS).map(lambda c: tuple(c[:2])), max_size=3, unique=True)
    )
    order = draw(st.permutations(list(CASES)))[: draw(st.integers(0, 4))]
    known = {
        "price": {
            "estimates": [
                {"difference": d, "similarity": draw(SHARE), "confidence": draw(SHARE)}
                for d in gaps
            ]
        },
        "colour": {
            "bounds": [
                {"query": q, "case": c, "min": (s := draw(SHARE)) / 2, "max": s} for q, c in pairs
            ]
        },
        "doors": {"shape": draw(st.sampled_from(["less_is_better", "symmetric", "free"]))},
        "grade": {"closer": [{"query": "mid", "case": "top", "than": "high"}]},
        "weights": {"order": [order]},
    }
    if order:
        known.setdefault(order[0], {})["weight"] = {
            "value": draw(st.floats(0.2, 0.9)),
            "confidence": draw(SHARE),
        }
    return known


def assert_obeys(measure, known):
    close = 1e-9
    for e in known["price"]["estimates"]:
        value = measure.local("price")(0, e["difference"])
        assert abs(value - e["similarity"]) <= 1 - e["confidence"] + close
    for e in known["colour"]["bounds"]:
        assert (
            e["min"] - close <= measure.local("colour")(e["query"], e["case"]) <= e["max"] + close
        )
    doors, grade, weights = measure.local("doors"), measure.local("grade"), measure.weights
    assert known["doors"]["shape"] != "less_is_better" or (doors(5, [2, 3, 4]) == 1).all()
    assert known["doors"]["shape"] != "symmetric" or doors(2, 4) == doors(4, 2)
    assert grade("mid", "top") >= grade("mid", "high") - close
    assert weights.sum() == pytest.approx(1)
    for heavier, lighter in pairwise(known["weights"]["order"][0]):
        assert weights[heavier] >= weights[lighter] - close
    for name in known["weights"]["order"][0][:1]:
        w = known[name]["weight"]
        assert abs(weights[name] - w["value"]) <= (1 - w["confidence"]) * w["value"] + close


@settings(max_examples=60)
@given(
    sound_knowledge(),
    st.lists(st.sampled_from([Monotony(), Symmetry(), ImportanceGrid()])),
    st.integers(0, 99),
)
def test_random_chains_hold_at_once(known, filters, seed):
    for measure in repaired(shop.genome(CASES, filters, **known), seed):
        assert_obeys(measure, known)
        food, hour = measure.local("food"), measure.local("hour")
        assert food("lemon", "lime") >= food("lemon", "apple") >= food("lemon", "grain")
        if Monotony() in filters:
            assert (np.diff(hour(0, np.arange(12))) <= 1e-12).all()
            assert known["price"]["estimates"] or is_peak(measure)
        if Symmetry() in filters:
            assert hour(3, 7) == pytest.approx(hour(7, 3))


@settings(max_examples=6)
@given(sound_knowledge(), st.booleans())
@pytest.mark.filterwarnings("ignore:the feedback pushes")
def test_the_learned_measure_obeys_even_against_the_feedback(known, refine):
    from simlearn import MeasureLearner

    cases = shop.cases(80)
    attributes = {k: shop.KINDS.get(k, {}) | known.get(k, {}) for k in cases}
    knowledge = {"attributes": attributes, "weights": known["weights"]}
    learner = MeasureLearner(knowledge, refine=refine, **shop.QUICK)
    assert_obeys(learner.fit(cases, shop.feedback(cases)).measure_, known)


def test_every_local_measure_reaches_zero_without_changing_the_order():
    cases = shop.cases(40)[shop.PLAIN]
    genome = shop.genome(cases, None)
    genes = np.random.default_rng(0).uniform(0.6, 1, genome.schema.n_genes)
    genes[[part.equal for part in genome.layout.parts]] = 1
    deep = Measure(genome.schema, genome.repair(genes[:, None])[:, 0])
    assert all(deep.genes[part.core].min() == 0 for part in genome.layout.parts)
    lost = [1 - m.similarity(cases, cases).ravel() for m in (Measure(genome.schema, genes), deep)]
    assert np.corrcoef(*lost)[0, 1] == pytest.approx(1)


def test_only_the_shape_that_the_expert_contradicts_gives_way():
    bump = [{"difference": 100, "similarity": 0.2}, {"difference": 300, "similarity": 0.9}]
    for measure in repaired(shop.genome(CASES, price={"estimates": bump}), 0):
        price = measure.local("price")
        assert price(0, [100, 300]).tolist() == [0.2, 0.9]
        assert (np.diff(price(0, GAPS[:91])) >= 0).all()
        assert (np.diff(price(0, GAPS[120:])) <= 0).all()


def cap_price_weight(genes, layout):
    row = layout["price"].weight
    genes[row] = np.maximum(genes[row], 0.9)
    return genes


class NeverBelow:
    def repair(self, genes, layout):
        rows = layout["price"].core
        genes[rows] = np.maximum(genes[rows], 0.333)
        return genes


def bump(genes, layout):
    genes[layout["price"].point(100)], genes[layout["price"].point(400)] = 0.1, 0.8
    return genes


def test_a_users_filters_hold_with_the_built_in_ones():
    for measure in repaired(shop.genome(CASES, ["m", cap_price_weight, NeverBelow()]), 0):
        assert measure.weights["price"] >= 0.9 - 1e-8
        assert measure.local("price")(0, GAPS).min() >= 0.333 - 1e-8
        assert is_peak(measure)


def test_a_users_filter_outranks_the_default_shape_but_not_the_expert():
    genome = shop.genome(CASES, ["m", bump])
    for measure in repaired(genome, 0):
        assert measure.genes[genome.layout["price"].point(400)] == pytest.approx(0.8)
    with pytest.raises(ValueError, match=r"bump.*never settle on \['price'\]"):
        shop.genome(CASES, [bump], price={"shape": "peak"})
    with pytest.raises(ValueError, match="must return finite genes"):
        shop.genome(CASES, [lambda genes, layout: genes * np.nan])


def test_a_capped_weight_passes_its_excess_to_weights_of_zero():
    def cap(genes, layout):
        genes[layout.weights] = genes[layout.weights].clip(max=0.4)
        return genes

    genome = shop.genome(CASES[shop.PLAIN], ["m", cap])
    genes = genome.layout.default.copy()
    genes[genome.layout.weights] = [1, 0, 0]
    np.testing.assert_allclose(genome.repair(genes[:, None])[:3, 0], [0.4, 0.3, 0.3])
