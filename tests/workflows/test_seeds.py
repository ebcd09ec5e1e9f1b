"""A seed remembers which columns were ignored."""

import pandas as pd
import pytest
from commands import run, write_shop

from simlearn import CaseRegressor, Measure, MeasureLearner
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
