import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simlearn import AnyOf, Between, Measure
from simlearn.structure.structure import Group, Structure

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]


def ranked(measure, query, cases):
    """The order of the cases, on which a scan, a sweep and an index after adds agree."""
    order = measure.retrieve(query, cases, len(cases))["case"].tolist()
    swept = measure.retrieve(pd.DataFrame([query] * 16), cases, len(cases))
    assert swept["case"].tolist() == order * 16
    index = measure.index(cases[:-1]).add(cases[-1:])
    assert [case for case, _ in index.nearest(query, len(cases))] == order
    return order


def stated(cases, **attributes):
    return Measure.from_knowledge({"attributes": attributes}, cases)


@pytest.mark.parametrize(
    ("price", "order"),
    [
        (2000, [2, 4, 1, 0, 5, 3]),
        (-900, [0, 5, 1, 4, 2, 3]),
        (Between(5000, None), [2, 4, 1, 0, 5, 3]),
        (AnyOf(-2000, 3500), [2, 0, 5, 4, 1, 3]),
    ],
)
def test_a_far_query_gets_the_nearest_case_and_a_gap_last(price, order):
    cases = pd.DataFrame({"price": [450, 700, 1200, None, 900, 450]})
    assert ranked(Measure.default(cases), {"price": price}, cases) == order


@pytest.mark.parametrize(
    ("shape", "order"), [("less_is_better", [3, 1, 2, 0, 4]), ("more_is_better", [4, 0, 2, 1, 3])]
)
def test_the_better_case_comes_first_where_the_shape_says_which(shape, order):
    cases = pd.DataFrame({"price": [900, 500, 700, 300, 1000], "size": ["L", "S", "M", "XS", "XL"]})
    measure = stated(cases, price={"shape": shape}, size={"order": SIZES, "shape": shape})
    for query in ({"price": 900}, {"price": 400}, {"price": Between(400, 800)}, {"size": "M"}):
        assert ranked(measure, query, cases) == order


def test_an_ordinal_past_the_end_of_its_curve():
    cases = pd.DataFrame({"size": ["XS", "M", "S"]})
    schema = stated(cases, size={"order": SIZES}).schema
    short = type(schema)([schema.attributes[0].with_distances(np.array([2]))])
    assert ranked(Measure(short, short.default_genes()), {"size": "XXL"}, cases) == [1, 2, 0]


def test_what_a_best_of_ignores_still_breaks_ties():
    cases = pd.DataFrame({"region": ["Alps", "Crete", "Crete"], "days": [7, 14, 7]})
    default = Measure.default(cases)
    measure = Measure(default.schema, default.genes, Structure((Group((0, 1), "best"),)))
    assert ranked(measure, {"region": "Crete", "days": 7}, cases) == [2, 0, 1]


def test_equally_near_cases_keep_their_order_despite_rounding():
    cases = pd.DataFrame({"x": [0.1, 0.3, 0.1, 0.9]})
    assert ranked(Measure.default(cases), {"x": 0.2}, cases) == [0, 1, 2, 3]


@given(st.integers(0, 999), st.integers(-30, 40), st.integers(-30, 40))
def test_ties_are_ordered_by_the_weighted_distance(seed, x, y):
    cases = pd.DataFrame(np.random.default_rng(seed).integers(0, 9, (200, 2)), columns=["x", "y"])
    cases.iloc[:2] = [[0, 0], [8, 8]]
    measure = Measure.default(cases)
    query = {"x": x, "y": y}
    scores = measure.similarity(query, cases, weights={"y": 3})[0]
    distances = abs(cases["x"] - x) + 3 * abs(cases["y"] - y)
    found = measure.index(cases[:170]).add(cases[170:]).nearest(query, 25, weights={"y": 3})
    assert [case for case, _ in found] == np.lexsort((distances, -scores))[:25].tolist()
