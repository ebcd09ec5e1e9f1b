import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from simlearn import Measure

CASES = pd.DataFrame(
    {
        "price": [0.0, 300, 600, 1000],
        "drive": ["ROM", "RW", "DVD", "BD"],
        "hour": [0, 6, 12, 18],
        "pet": ["cat", "dog", "carp", "cat"],
    }
)
DIFFERENCES = np.array([-2000, -1000, -500, -250, 0, 250, 500, 750, 1000, 2000])
DEFAULT_LEFT = [0, 0, 0.5, 0.75, 1]


def stated(order=(), **attributes):
    return Measure.from_knowledge({"attributes": attributes, "weights": {"order": order}}, CASES)


def at(difference, similarity=None, **others):
    return {"difference": difference, "similarity": similarity, **others}


def test_no_knowledge_gives_the_default():
    assert Measure.from_knowledge(None, CASES) == Measure.default(CASES)


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ({"estimates": [at(500, 0.2)]}, [*DEFAULT_LEFT, 0.6, 0.2, 0.1, 0, 0]),
        ({"hints": [at(500, 0.2)]}, [*DEFAULT_LEFT, 0.6, 0.2, 0.1, 0, 0]),
        (
            {"estimates": [at(500, 0.2, confidence=0.3)], "hints": [at(500, 0.8)]},
            [*DEFAULT_LEFT, 0.6, 0.2, 0.1, 0, 0],
        ),
        ({"estimates": [at(500, 0.2)], "fixed": True}, [*DEFAULT_LEFT, 0.6, 0.2, 0.2, 0.2, 0.2]),
        ({"estimates": [at(2000, 0.2)]}, [*DEFAULT_LEFT, 0.9, 0.8, 0.7, 0.6, 0.2]),
        ({"estimates": [at(1000, 0.6)]}, [*DEFAULT_LEFT, 0.9, 0.8, 0.7, 0.6, 0.6]),
        ({"bounds": [at(500, min=0.8)]}, [*DEFAULT_LEFT, 0.9, 0.8, 0.4, 0, 0]),
        ({"bounds": [at(990, max=0.9)]}, [*DEFAULT_LEFT, 0.75, 0.5, 0.25, 0, 0]),
        ({"shape": "less_is_better"}, [1, 1, 1, 1, 1, 0.75, 0.5, 0.25, 0, 0]),
        (
            {"shape": "symmetric", "estimates": [at(500, 0.2, confidence=0.5)]},
            [0, 0, 0.2, 0.6, 1, 0.6, 0.2, 0.1, 0, 0],
        ),
        (
            {"estimates": [at(250, 0.1, confidence=0.2), at(500, 0.8, confidence=0.2)]},
            [*DEFAULT_LEFT, 0.1, 0.8, 0.4, 0, 0],
        ),
    ],
)
def test_a_curve_runs_straight_through_what_is_stated(known, expected):
    assert stated(price=known).local("price")(0, DIFFERENCES) == pytest.approx(expected)


def test_tables_trees_circles_and_gaps():
    tree = {"animal": ["mammal", "carp"], "mammal": ["cat", "dog"]}
    measure = stated(
        drive={"estimates": [{"query": "RW", "case": "DVD", "similarity": 0.737}], "missing": 0.3},
        hour={"period": 24, "estimates": [at(12, 0.4)]},
        pet={"tree": tree, "estimates": [{"node": "animal", "similarity": 0.6}]},
    )
    assert measure.local("drive")("RW", ["DVD", "ROM", None]).tolist() == [0.737, 0, 0.3]
    assert measure.local("drive")("DVD", "RW") == 0
    assert measure.local("hour")(0, [6, 12, 18]) == pytest.approx([0.7, 0.4, 0.7])
    assert measure.local("pet")("cat", ["carp", "dog"]).tolist() == [0.6, 0.6]
    assert Measure.from_dict(measure.to_dict()) == measure


def test_a_closer_value_is_retrieved_first():
    chain = [("RW", "ROM"), ("BD", "RW")]
    measure = stated(
        drive={"closer": [{"query": "DVD", "case": a, "than": b} for a, b in chain]},
        price={"closer": [{"query": 500, "case": 300, "than": 600}]},
    )
    assert measure.local("drive")("DVD", ["ROM", "RW", "BD"]) == pytest.approx([0, 1 / 3, 2 / 3])
    assert measure.local("price")(500, [300, 400, 600]) == pytest.approx([0.95, 0.975, 0.9])


@pytest.mark.parametrize(
    ("weights", "order", "expected"),
    [
        ([0.4], [], [0.4, 0.2, 0.2, 0.2]),
        ([{"value": 0.4, "confidence": 0.2}, {"hint": 0.1}], [], [0.4, 0.1, 0.25, 0.25]),
        ([{"min": 0.7}, {"max": 0.04}], [], [0.7, 0.04, 0.13, 0.13]),
        ([{"min": 0.1}, 0], [], [1 / 3, 0, 1 / 3, 1 / 3]),
        ([{"value": 0.1, "confidence": 0.1}], [["price", "drive"]], [0.1, 0.1, 0.4, 0.4]),
        ([0.4], [["drive", "price"]], [0.4, 0.4, 0.1, 0.1]),
        ([{"hint": share} for share in (0.2, 0.1, 0.1, 0.1)], [], [0.4, 0.2, 0.2, 0.2]),
        ([{"hint": share} for share in (0.8, 0.4, 0.4, 0.4)], [], [0.4, 0.2, 0.2, 0.2]),
        ([0.1, 0.2, 0.3, 0.4], [], [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_the_rest_shares_the_remaining_weight(weights, order, expected):
    known = {name: {"weight": weight} for name, weight in zip(CASES, weights, strict=False)}
    assert stated(order, **known).weights.tolist() == pytest.approx(expected, abs=1e-12)


SHARES = st.integers(0, 10).map(lambda tenths: tenths / 10)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(SHARES, SHARES, st.none() | SHARES), min_size=4, max_size=4))
def test_weights_obey_whenever_a_linear_program_can(entries):
    bounds = [(low * high / 2, high) for low, high, _ in entries]
    assume(linprog([0] * 4, [[-1, 1, 0, 0]], [0], [[1] * 4], [1], bounds).success)
    known = {
        name: {"weight": {"min": low, "max": high, "hint": entry[2]}}
        for name, (low, high), entry in zip(CASES, bounds, entries, strict=True)
    }
    weights = stated([["price", "drive"]], **known).weights.to_numpy()
    assert weights == pytest.approx(weights.clip(*np.transpose(bounds)))
    assert weights.sum() == pytest.approx(1) and weights[0] >= weights[1] - 1e-12


def test_wrong_knowledge_is_refused_with_its_entry():
    with pytest.raises(ValueError, match=r"contradicts itself.*price\.weight"):
        stated(price={"weight": 0.7}, drive={"weight": 0.7})
    with pytest.raises(ValueError, match="'CD' is not a value of 'drive'"):
        stated(drive={"estimates": [{"query": "CD", "case": "RW", "similarity": 0.5}]})
