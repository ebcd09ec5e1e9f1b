"""`AnyOf` and `Between` against the best of the plain queries that they stand for."""

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st
from structured_measures import structured_measure

from simlearn import AnyOf, Between, Feedback, MeasureLearner
from simlearn.cases.query_values import parse
from simlearn.feedback.splitting import equal_rows

CASES = shop.cases(40, gaps=0.1)
OTHERS = shop.cases(3, seed=1)
MEASURE = shop.random_measure(CASES)  # its curves rise and fall at random


def best_of(measure, name, values, cases=CASES, **rest):
    queries = pd.DataFrame({name: pd.Series(list(values))}).assign(**rest)
    return measure.similarity(queries, cases).max(axis=0)


def scores(measure, query, cases=CASES):
    """Which the kernels and the explanation must agree on."""
    found = measure.similarity(query, cases)[0]
    parts = measure.contributions(pd.DataFrame([query] * len(cases)), cases)
    np.testing.assert_allclose(parts.sum(axis=1), found, atol=1e-12)
    return found


@pytest.mark.parametrize("name", CASES.columns)
def test_a_choice_scores_as_its_best_value(name):
    found = scores(MEASURE, {name: AnyOf(*OTHERS[name]), "doors": AnyOf(*OTHERS["doors"])})
    queries = (
        OTHERS[[name]].merge(OTHERS[["doors"]], how="cross") if name != "doors" else OTHERS[[name]]
    )
    np.testing.assert_allclose(found, MEASURE.similarity(queries, CASES).max(axis=0), atol=1e-12)


@given(st.sampled_from(["price", "hour"]), st.floats(0, 1), st.floats(0, 1))
def test_a_range_of_numbers_scores_as_its_best_value(name, start, length):
    size = {"price": 1000, "hour": 24}[name]
    low = start * size
    high = low + length * size
    # The best value is an end, or lies a sampling point away from the case.
    knots = CASES[name].dropna().to_numpy()[:, None] - np.array(MEASURE.part(name)[0].points)
    if name == "hour":
        knots = np.concatenate(
            [knots + 24 * turns + side for turns in (0, 1, 2) for side in (-1e-9, 1e-9)]
        )
    values = [low, high, *knots[(knots >= low) & (knots <= high)]]
    found = scores(MEASURE, {name: Between(low, high)})
    np.testing.assert_allclose(found, best_of(MEASURE, name, values), atol=1e-7)


@pytest.mark.parametrize(
    ("name", "between", "values"),
    [
        ("grade", Between("mid", "top"), ["mid", "high", "top"]),
        ("grade", Between(high="mid"), ["low", "mid"]),
        ("hour", Between(22, 2), [22, 23, 0, 1, 2]),
        ("doors", Between(4, np.inf), range(4, 20)),
        ("made", Between("2020-05-01", "2020-06-01"), pd.date_range("2020-05-01", "2020-06-01")),
        ("size", AnyOf(Between(None, 5), 80), [*CASES["size"][CASES["size"] < 5], 5, 80]),
    ],
)
def test_ranges_of_other_kinds(name, between, values):
    measure = shop.random_measure(CASES, filters="m")
    found = scores(measure, {name: between})
    np.testing.assert_allclose(found, best_of(measure, name, values), atol=1e-12)


def test_a_merit_takes_the_best_level_and_a_context_the_middle():
    measure, cases, _ = structured_measure(0)
    only = {name: 0 for name in measure.schema.names if "by age" not in name and " " in name}
    only |= dict.fromkeys(["price", "days", "stars", "region"], 0)
    ages = [
        30,
        60,
        *(age for age in measure.part("travel (merit by age)")[0].by.points if 30 < age < 60),
    ]
    found = measure.similarity({"age": Between(30, 60)}, cases, weights=only)[0]
    each = measure.similarity(pd.DataFrame({"age": ages}), cases, weights=only)
    np.testing.assert_allclose(found, each.max(axis=0), atol=1e-12)

    queries = pd.DataFrame({"purpose": [AnyOf("business"), AnyOf("business", "family"), None]})
    purpose, age = measure.schema.encode_queries(queries.assign(age=Between(None, 200)))[-2:]
    assert purpose.values[1] == purpose.values[2] == 2
    assert age.values.tolist() == [1.5] * 3


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            {"price": Between(900, 500)},
            r"queries, column 'price', row 0: Between\(900, 500\) runs down",
        ),
        ({"colour": Between("blue", "red")}, "have an order"),
        ({"grade": Between("low", "best")}, "not in the attribute's `order`"),
        ({"hour": Between(3, None)}, "needs both ends"),
        ({"price": AnyOf(3, "cheap")}, "row 0: 'cheap' is not a number"),
        ({"colour": AnyOf(["red", "blue"])}, r"AnyOf\(\*items\)"),
    ],
)
def test_bad_values_are_refused(query, message):
    for call in (MEASURE.index(CASES).nearest, lambda query: MEASURE.similarity(query, CASES)):
        with pytest.raises(ValueError, match=message):
            call(query)


def test_empty_values_and_vague_cases_are_refused():
    for make in (AnyOf, Between, lambda: AnyOf("a", None), lambda: AnyOf(*range(1001))):
        with pytest.raises(ValueError, match=r"at least one|limit"):
            make()
    with pytest.raises(ValueError, match="only a query"):
        MEASURE.similarity({"price": 3}, CASES.assign(colour=AnyOf("red", "blue")))


VALUES = st.integers() | st.text(min_size=1).filter(str.strip)


@given(st.lists(VALUES | st.builds(Between, VALUES, st.none() | VALUES), min_size=1))
def test_what_python_prints_reads_back(options):
    assert parse(str(AnyOf(*options))) == AnyOf(*options)


def test_the_short_forms():
    assert parse("Crete | Rhodes") == AnyOf("Rhodes", "Crete")
    assert parse("-1.5..2|7..") == AnyOf(Between("-1.5", "2"), Between("7"))
    assert parse("wait...") is parse("..") is parse("1..2", ranges=False) is None
    with pytest.raises(ValueError, match="cannot be read"):
        parse("AnyOf(len('a'))")


@pytest.mark.parametrize(
    ("where", "query", "expected"),
    [
        ("colour == query.colour", {"colour": AnyOf("red", "Pink")}, "colour in ['red', 'pink']"),
        (
            "colour != query.colour",
            {"colour": AnyOf("red", "pink")},
            "colour not in ['red', 'pink']",
        ),
        (
            "price == query.price",
            {"price": AnyOf(Between(200, 400), Between(800))},
            "200 <= price <= 400 or price >= 800",
        ),
        ("price <= query.price * 1.1", {"price": Between(300, 500)}, "price <= 550"),
        ("price >= query.price", {"price": Between(300)}, "price >= 300"),
        ("price <= query.price", {"price": Between(300)}, "price > 0"),
        ("grade >= query.grade", {"grade": Between("high")}, "grade in ['high', 'top']"),
        ("made <= query.made", {"made": Between(None, "2021-01-01")}, "made <= '2021-01-01'"),
    ],
)
def test_a_comparison_holds_if_it_does_for_one_value(where, query, expected):
    blank = dict.fromkeys(query)
    found = MEASURE.retrieve(pd.DataFrame([query, blank]), CASES, 99, where=where)
    assert set(found["case"][found["query"] == 0]) == set(CASES.query(expected).index)
    assert (found["query"] == 1).sum() == len(CASES)


def test_queries_are_equal_only_with_equal_options():
    colours = [
        AnyOf("red", "pink"),
        AnyOf("pink", "red"),
        AnyOf("pink", "red", "blue"),
        AnyOf("red"),
        "red",
    ]
    groups = equal_rows(MEASURE.schema.encode_queries(pd.DataFrame({"colour": colours})))
    assert pd.factorize(groups)[0].tolist() == [0, 0, 1, 2, 2]


def test_learning_from_queries_with_options():
    cases = shop.cases(150)[["price", "colour"]]
    rng = np.random.default_rng(0)
    prices = [Between(low, low + 150) for low in rng.integers(100, 700, 120)]
    colours = [AnyOf(*rng.choice(["red", "green", "blue", "teal"], 2)) for _ in prices]
    queries = pd.DataFrame({"price": prices, "colour": colours})

    def teacher(query, offered):
        price = offered["price"].clip(query["price"].low, query["price"].high)
        each = [
            shop.teacher({"price": price, "colour": c}, offered) for c in query["colour"].options
        ]
        return np.max(each, axis=0)

    training = Feedback.from_teacher(teacher, queries[:60], cases, random_state=0)
    test = Feedback.from_teacher(teacher, queries[60:], cases, random_state=1)
    measure = MeasureLearner(**shop.QUICK).fit(cases, training, queries).measure_
    errors = [
        m.evaluate(cases, test, queries)["wrong_pairs"] for m in (measure, measure.untrained())
    ]
    assert errors[0] < errors[1] / 3
    assert "teal" in measure.part("colour")[0].symbols
