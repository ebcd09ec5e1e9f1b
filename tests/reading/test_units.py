"""In Python too, a number never counts in another unit than its file gave."""

from pathlib import Path

import pytest

from simlearn import CaseRegressor, Feedback, Measure, MeasureLearner, read_cases

MISMATCH = "give 'weight' in g, but the measure takes it in kg"


def read(text, **options):
    Path("table.csv").write_text(text)
    return read_cases("table.csv", index="id", **options)


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"c{n};{n} kg;{n}.100,50 €\n" for n in range(1, 9)]
    return read("id;weight;price\n" + "".join(rows))


@pytest.fixture
def grams(cases):
    return read("id,weight,price\nq1,2000 g,9 €\nq2,7000 g,9 €\n")


def test_like_gives_a_table_the_units_and_the_notation_of_the_cases(cases):
    queries = read("id,Weight,price\nq1,2000 g,2.100\n", like=cases)
    assert queries.loc["q1"].to_dict() == {"weight": 2, "price": 2100}
    assert Measure.default(cases).retrieve(queries, cases, k=1)["case"].item() == "c2"


def test_a_saved_measure_refuses_queries_and_cases_in_other_units(cases, grams):
    Measure.default(cases).with_weights({"weight": 0.8}).save("measure.json")
    measure = Measure.load("measure.json")
    index = measure.index(cases)
    for call in (
        lambda: measure.retrieve(grams, cases),
        lambda: measure.retrieve({"weight": 2}, grams),
        lambda: measure.explain(grams.loc["q1"], cases.loc["c2"]),
        lambda: index.retrieve(grams[:1]),
        lambda: index.nearest(grams.loc["q1"]),
        lambda: index.add(grams),
        lambda: index.add(grams[:1]),
        lambda: index.update(grams.loc["q1", ["weight"]].rename("c1")),
    ):
        with pytest.raises(ValueError, match=MISMATCH):
            call()
    assert len(index) == len(cases)


def test_fits_refuse_queries_and_seeds_in_other_units(cases, grams):
    feedback = Feedback.from_rankings({"q1": ["c2", "c7"], "q2": ["c7", "c2"]})
    with pytest.raises(ValueError, match=MISMATCH):
        MeasureLearner().fit(cases, feedback, grams)
    seeded = MeasureLearner(seeds=[Measure.default(cases)])
    with pytest.raises(ValueError, match=MISMATCH):
        seeded.fit(grams, Feedback.from_rankings({"c1": ["q1", "q2"]}), cases)
    model = CaseRegressor(random_state=0, generations=2).fit(cases, range(len(cases)))
    with pytest.raises(ValueError, match=MISMATCH):
        model.predict(grams)


def test_another_spelling_of_a_unit_and_a_bare_number_are_taken(cases):
    queries = read("id,weight,price\nq1,7,7100 EUR\n")
    assert Measure.default(cases).retrieve(queries, cases, k=1)["case"].item() == "c7"
