import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_measures import mixed_cases, random_measure
from structured_measures import slow_similarity, structured_measure

from simlearn import Measure
from simlearn.cases.kinds import Levels, Merit, Number
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors

SHOP = pd.DataFrame({"price": [400, 800], "days": [2, 10], "drive": ["ROM", "RW"]})
PLAIN = Measure.default(SHOP)
quickly = settings(derandomize=True, deadline=None, max_examples=12)


def grouped(combine, within="sum"):
    return Measure(PLAIN.schema, PLAIN.genes, Structure((Group((0, 1), within),), combine))


def test_a_ratio_a_table_and_a_merit_in_words():
    price = Number(name="price", scale="log", points=(-1, 0, np.log(1.2), 1))
    stars = Merit.over(Levels(column="stars", scale="number", points=(1, 5)))
    genes = [0.5, 0.3, 0.2, *[1, 1, 0.5, 0, 0], *[1, 0, 0, 0], *[1, 0.1, 0.9, 0]]
    measure = Measure(Schema([price, PLAIN.part("drive")[0], stars]), genes)
    assert measure.with_cell("drive", "ROM", "RW", 0.8).describe().splitlines() == [
        "What matters most is price (50%), then drive (30%) and stars (20%).",
        "Each attribute scores from 0 to 1, and a case's score is their weighted average.",
        "price is judged by ratio: less is fine, and 20% more scores 0.5.",
        "drive is judged by a table: RW can stand in for ROM (0.8); other pairs score 0.",
        "stars counts in itself, whatever is asked: higher is better.",
    ]


@pytest.mark.parametrize(
    ("measure", "words"),
    [
        (grouped("weakest"), "the weakest of 2 groups: (1) price and days; (2) drive."),
        (grouped("product"), "2 groups multiply"),
        (grouped("sum", "best"), "Only the better of price and days counts"),
        (grouped("euclidean"), "root mean square"),
        (PLAIN.with_weights({"days": 0}), "days does not count."),
        (PLAIN.with_factor("days", 0, when={"trip": "day"}), "trip is day, days does not count."),
    ],
)
def test_each_structure_is_said(measure, words):
    assert words in measure.describe()


def test_a_factor_that_every_weight_has_is_no_shift():
    purpose = Levels(column="purpose", scale="symbol", symbols=("business", "family"))
    structure = Structure(factors=(as_factors(np.array([[2, 6, 2], [5, 5, 5]])),))
    lines = Measure(Schema(PLAIN.schema.attributes, [purpose]), PLAIN.genes, structure).describe()
    assert re.findall("When.*", lines) == [
        "When the query's purpose is business, days matters three times as much as when it is "
        "family."
    ]


def test_seventy_attributes_take_few_lines():
    rng = np.random.default_rng(0)
    merits = [Merit.over(Levels(column=f"x{n}", scale="number", points=(0, 1))) for n in range(9)]
    numbers = [Number(name=f"x{n}", scale="log", points=(-1, 0, 1)) for n in range(70)]
    schema = Schema(numbers + merits, [Levels(column="age", scale="number", points=(20, 40, 60))])
    groups = tuple(Group(tuple(range(n, 79, 9)), "best") for n in range(8))
    factors = (as_factors(rng.lognormal(size=(3, 79))),)
    genes = np.append(rng.random(79), schema.default_genes()[79:])
    text = Measure(schema, genes, Structure(groups, "weakest", factors)).describe()
    assert len(text.splitlines()) <= 20 and len(text) < 2000
    assert "smaller shifts" in text and "Also judged by ratio" in text


def test_every_kind_is_described_and_names_cannot_steer_a_terminal():
    cases = mixed_cases().rename(columns={"price": "a\x1b[2J\nb"})
    for name in cases:
        lines = random_measure(cases[[name]]).describe().splitlines()
        assert len(lines) == 3 and all(line.isprintable() for line in lines)


@quickly
@given(st.integers(0, 10_000))
def test_every_explanation_sums_to_the_similarity(seed):
    measure, cases, queries = structured_measure(seed, n_cases=2, n_queries=2)
    query, case = queries.iloc[0], cases.iloc[0]
    expected = slow_similarity(measure.to_dict(), query, case)
    for by in ("column", "attribute", "group"):
        table = measure.explain(query, case, by)
        assert table["contribution"].sum() == pytest.approx(expected)
        assert table["weight"].sum() == pytest.approx(1)
    combine = {"weakest": np.nanmin, "product": np.nanprod}.get(measure.structure.combine)
    assert combine is None or combine(table["similarity"]) == pytest.approx(expected)
    assert measure.describe().endswith(".")


def test_an_explanation_names_the_groups_only_if_there_are_any():
    query, case = SHOP.iloc[0], {"price": 500, "days": 10, "drive": "ROM"}
    assert "group" not in PLAIN.explain(query, case)
    measure = grouped("weakest")
    assert measure.explain(query, case)["group"].tolist() == ["price and days"] * 2 + ["drive"]
    groups = measure.explain(query, case, by="group")
    assert groups["similarity"].to_dict() == {"price and days": 0.375, "drive": 1}
    with pytest.raises(ValueError, match="by must be one of"):
        measure.explain(query, case, by="row")
