"""A seed keeps what the new feedback says nothing about."""

import numpy as np
import pandas as pd
import pytest
from commands import run, write_shop

from simlearn import CaseRegressor, Feedback, Measure, MeasureLearner
from simlearn.genome.seeds import transferred

IGNORE = {"attributes": {"noise": {"kind": "ignore"}}}
QUICK = {"generations": 2, "random_state": 0, "n_jobs": 1}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_shop(tmp_path)


def test_the_command_goes_on_ignoring_until_it_is_told_otherwise(shop):
    def learn(out, *options):
        files = ["cases.csv", "--feedback", "feedback.csv", "--queries", "queries.csv"]
        run("learn", *files, "--generations", 2, "--hold-back", 0, "-j", 1, "-o", out, *options)
        return Measure.load(out).schema.columns

    assert learn("first.json", "--kind", "noise=ignore") == ["price", "colour"]
    assert learn("second.json", "--seed", "first.json") == ["price", "colour"]
    assert learn("third.json", "--seed", "second.json") == ["price", "colour"]
    assert "noise" in learn("again.json", "--seed", "third.json", "--kind", "noise=number")


@pytest.mark.parametrize("make", [Measure.default, lambda c, k: Measure.from_knowledge(k, c)])
def test_a_seed_in_python_ignores_its_columns_and_takes_new_ones(shop, make):
    cases, feedback, queries = shop
    seed = make(cases, IGNORE)
    wider = cases.assign(size=range(0, 80, 2))
    learned = MeasureLearner(seeds=[seed], **QUICK).fit(wider, feedback, queries).measure_
    assert set(learned.weights.index) == {"price", "colour", "size"}
    model = CaseRegressor(seeds=[seed], **QUICK).fit(cases, cases["price"] + cases["noise"])
    assert set(model.measure_.weights.index) == {"price", "colour"}


def test_a_euclidean_seed_starts_a_sum_that_ranks_as_it_does():
    cases = pd.DataFrame({"drive": ["ROM", "RW", "DVD"], "colour": ["red", "blue", "red"]})
    estimates = [{"query": "ROM", "case": "RW", "similarity": 0.5}]
    knowledge = {"attributes": {"drive": {"estimates": estimates}}}
    seed = Measure.from_knowledge(knowledge | {"structure": {"combine": "euclidean"}}, cases)
    start = Measure(seed.schema, transferred(seed, seed.schema))
    assert start.similarity(cases, cases) == pytest.approx(seed.similarity(cases, cases) ** 2)


FLATS = pd.DataFrame({"rent": 400 + 37 * np.arange(40), "rooms": 1 + np.arange(40) * 7 % 5})


def tuned(seed, cases):
    """With two lists that the seed itself has ranked."""
    feedback = Feedback.from_teacher(
        lambda query, shown: seed.similarity(query, shown)[0], FLATS[:2], cases, random_state=0
    )
    return MeasureLearner(seeds=[seed], random_state=0).fit(cases, feedback, FLATS[:2]).measure_


@pytest.mark.parametrize("rooms", [2, np.nan])
def test_an_attribute_keeps_its_weight_where_the_new_cases_are_all_alike(rooms):
    measure = tuned(Measure.default(FLATS), FLATS.assign(rooms=rooms))
    assert measure.weights["rooms"] == pytest.approx(0.5, abs=0.001)


def test_a_context_keeps_its_factors_where_no_new_query_gives_its_column():
    seed = Measure.default(FLATS).with_factor("rooms", 4, when={"household": "family"})
    measure = tuned(seed, FLATS)

    def odds(**context):
        weights = measure.explain({"rent": 500, "rooms": 2, **context}, FLATS.iloc[0])["weight"]
        return weights["rooms"] / weights["rent"]

    assert odds(household="family") / odds() == pytest.approx(4, rel=0.01)


def test_a_held_weight_leaves_room_for_the_rest():
    alike = FLATS.assign(rooms=2, area=np.arange(40) * 11 % 17)
    feedback = Feedback.from_teacher(
        lambda query, shown: -abs(shown["rent"] - query["rent"]), alike[:9], alike, random_state=0
    )

    def weights(seed, knowledge=None):
        learner = MeasureLearner(knowledge, seeds=[seed], **QUICK)
        return learner.fit(alike, feedback).measure_.weights

    even = Measure.default(FLATS.assign(area=alike["area"]))
    stated = weights(even, {"attributes": {"rent": {"weight": 0.1}}})
    assert stated["rooms"] == pytest.approx(1 / 3, abs=0.001)
    assert weights(even.with_weights({"rent": 0, "area": 0}))["rent"] > 0.1
