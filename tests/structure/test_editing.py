import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_measures import mixed_cases, random_measure
from structured_measures import structured_measure

from simlearn import Measure

MIXED = random_measure(mixed_cases())
MEASURE, CASES, QUERIES = structured_measure(2)
shares = st.floats(0, 1)
quickly = settings(derandomize=True, deadline=None, max_examples=15)


@quickly
@given(st.sampled_from(MEASURE.schema.columns), shares)
def test_a_weight_holds_and_the_others_keep_their_proportions(column, share):
    weights = MEASURE.with_weights({column: share}).weights
    others = MEASURE.weights.drop(column)
    assert weights[column] == pytest.approx(share)
    np.testing.assert_allclose(weights.drop(column), others / others.sum() * (1 - share))


def test_a_merit_keeps_its_weight_within_its_column():
    changed = MEASURE.with_weights({"stars": 0.5, "stars (merit)": 0.1})
    weights = dict(zip(changed.schema.names, changed.genes, strict=False))
    assert [weights["stars"], weights["stars (merit)"]] == pytest.approx([0.4, 0.1])


@quickly
@given(st.floats(-20, 20).filter(lambda d: abs(d) > 0.01), shares)
def test_a_point_holds_and_the_other_points_stay(difference, similarity):
    local = MEASURE.with_point("days", similarity, difference=difference).local("days")
    others = [p for p in MEASURE.part("days")[0].points if abs(p - difference) > 1e-9]
    assert local(0, difference) == pytest.approx(similarity)
    np.testing.assert_allclose(local(0, others), MEASURE.local("days")(0, others))


@pytest.mark.parametrize("name", ["drive", "size", "season", "body"])
def test_a_cell_changes_one_pair(name):
    symbols = np.array([*MIXED.part(name)[0].vocabulary.symbols, "unseen", None])
    expected = MIXED.local(name)(symbols[:, None], symbols)
    expected[2, 0] = 0.123
    changed = MIXED.with_cell(name, symbols[2], symbols[0], 0.123)
    np.testing.assert_allclose(changed.local(name)(symbols[:, None], symbols), expected)
    assert Measure.from_dict(changed.to_dict()) == changed != MIXED


def test_a_ratio_a_node_and_a_gap():
    changed = MIXED.with_point("miles", 0.2, ratio=1.5).with_node("body", "open", 0.4)
    assert changed.local("miles")(99, 149) == pytest.approx(0.2)
    assert changed.local("body")("roadster", "cabrio") == 0.4
    assert changed.with_missing("price", 0.3).local("price")(5, None) == 0.3


def test_a_merit_changes_for_the_queries_named():
    name = "price (merit by purpose)"
    purposes = np.array(["family", "sport", "business", None])[:, None]
    prices = [*MEASURE.part(name)[0].of.points, 333]
    expected = MEASURE.local(name)(purposes, prices)
    expected[2, -1] = 0.05
    changed = MEASURE.with_merit("price", 333, 0.05, when="business")
    np.testing.assert_allclose(changed.local(name)(purposes, prices), expected)
    everyone = MEASURE.with_merit("travel", "car", 0.9).local("travel (merit by age)")
    np.testing.assert_allclose(everyone([20, 50, None], "car"), 0.9)


def test_a_factor_multiplies_a_weight_for_the_queries_named():
    plain = Measure.default(CASES[["price", "days"]])
    changed = plain.with_factor("days", 3, when={"purpose": "business"})
    case = {"price": 1, "days": 1}
    for purpose, share in [("business", 0.75), ("sport", 0.5)]:
        assert changed.explain(case | {"purpose": purpose}, case).at["days", "weight"] == share
    assert "business, days matters three times as much as otherwise" in changed.describe()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.with_weights({"prise": 0.1}), "did you mean 'price'"),
        (lambda m: m.with_weights({"price": 0.7, "days": 0.7}), r"off by \+0.4"),
        (lambda m: m.with_weights(pd.Series(0.1, m.weights.index)), "off by -0.5"),
        (lambda m: m.with_weights({"price": np.nan}), "from 0 to 1"),
        (lambda m: m.with_point("price", 0.5, difference=200), "judged by ratio"),
        (lambda m: m.with_point("price", 0.5, ratio=0), "above 0"),
        (lambda m: m.with_point("days", 0.5, difference=0), "always score 1"),
        (lambda m: m.with_point("region", 0.5, difference=1), "with_cell"),
        (lambda m: m.with_cell("days", 1, 2, 0.5), "with_point"),
        (lambda m: m.with_cell("region", "Alps", "Krete", 0.5), "did you mean 'Crete'"),
        (lambda m: m.with_cell("region", "Alps", "Crete", "high"), "from 0 to 1"),
        (lambda m: m.with_merit("days", 3, 0.5), "has no merit"),
        (lambda m: m.with_merit("stars", 3, 0.5, when="sport"), "same for every query"),
        (lambda m: m.with_factor("days", 2, when={"purpose": "sports"}), "did you mean 'sport'"),
        (lambda m: m.with_factor("days", 2, when={"income": 3}), "no context"),
    ],
)
def test_wrong_changes_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        change(MEASURE)
