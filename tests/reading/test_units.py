"""In Python too, a number never counts in another unit than its file gave."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


GRAMS_IN = {"mg": 0.001, "g": 1, "kg": 1000, "lb": 453.59237}


@given(st.lists(st.tuples(st.integers(1, 999), st.sampled_from(list(GRAMS_IN))), min_size=1))
def test_a_column_in_several_units_takes_one_of_them(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "masses.csv"
    path.write_text("id,mass\n" + "".join(f"c,{n}.5 {unit}\n" for n, unit in cells))
    table = read_cases(path)
    in_grams = table["mass"] * GRAMS_IN[table.attrs["units"]["mass"]]
    assert in_grams.tolist() == pytest.approx([(n + 0.5) * GRAMS_IN[unit] for n, unit in cells])


def test_sizes_of_disks_convert_and_currencies_do_not(cases):
    disks = read("id;disk\na;512 GB\nb;1,5 TB\nc;256 GB\nd;\n")
    assert disks["disk"].dropna().tolist() == [512, 1500, 256]
    for odd in ("7 €", "7"):
        with pytest.raises(ValueError, match=f"line 4.*'{odd}' is not in .*a unit that converts"):
            read(f"id,price\na,$5\nb,$6\nc,{odd}\n")


@pytest.mark.parametrize(
    "where", ["weight <= query.most", "weight - 1 < query.most", "weight <= 1.1 * query.most"]
)
def test_a_condition_refuses_to_compare_two_units(cases, where):
    queries = read("id,price,most\nq,9 €,2500 g\n")
    with pytest.raises(ValueError, match=r"weight counts in kg and query\.most in g"):
        Measure.default(cases).retrieve(queries, cases, where=where)


def test_a_factor_on_a_budget_is_not_taken_for_a_rate_of_exchange(cases):
    def affordable(budget):
        queries = read(f"id,weight,budget\nq,1 kg,{budget}\n")
        found = Measure.default(cases).retrieve(queries, cases, where="price <= 1.1 * query.budget")
        return found["case"].tolist()

    assert affordable("2000 EUR") == ["c1", "c2"]
    with pytest.raises(ValueError, match=r"price counts in € and query\.budget in \$"):
        affordable("$2000")


def test_a_condition_may_convert_between_the_cases_own_columns(cases):
    shelves = read("id,width,depth\na,1 m,90 cm\nb,1 m,120 cm\n")
    found = Measure.default(shelves).retrieve({"width": 1}, shelves, where="100 * width > depth")
    assert found["case"].tolist() == ["a"]


def test_numbers_that_were_left_as_text_are_not_put_in_alphabetical_order(cases):
    texts = read("id,price,weight\na,1,9 kg\nb,2,12 kg\n", kinds={"weight": "ignore"})
    measure = Measure.default(texts[["price"]])
    with pytest.raises(ValueError, match="weight holds numbers as text"):
        measure.retrieve({"price": 1, "weight": "10 kg"}, texts, where="weight <= query.weight")


def test_knowledge_in_one_unit_refuses_cases_in_another(cases, grams):
    knowledge = {"attributes": {"weight": {"unit": "kg", "shape": "less_is_better"}}}
    assert Measure.from_knowledge(knowledge, cases).to_dict()["units"]["weight"] == "kg"
    with pytest.raises(ValueError, match=MISMATCH):
        Measure.from_knowledge(knowledge, grams)


def test_a_seed_passes_its_units_on_to_tables_that_name_none(cases):
    bare = read("id,weight,price\na,1,5\nb,2,6\nc,4,9\n")
    learner = MeasureLearner(seeds=[Measure.default(cases)], generations=2, random_state=0)
    measure = learner.fit(bare, Feedback.from_rankings({"a": ["b", "c"]})).measure_
    assert measure.to_dict()["units"] == {"weight": "kg", "price": "€"}


def test_solutions_and_records_for_cbrkit_in_other_units_are_refused(cases, grams):
    model = CaseRegressor(random_state=0, generations=2).fit(cases[["price"]], cases["weight"])
    with pytest.raises(ValueError, match=MISMATCH):
        model.add_cases(grams[["price"]], grams["weight"])
    with pytest.raises(ValueError, match=MISMATCH):
        Measure.default(cases).to_cbrkit()(cases.loc["c1"], grams.loc["q1"])


def test_thousands_between_commas_that_are_far_above_every_case_are_asked_about(cases):
    text = "id,weight\nq,1.250 kg\n"
    with pytest.raises(ValueError, match=r"line 2.*'1\.250 kg' is far above every case"):
        read(text, like=cases)
    assert read(text, like=cases, decimal=".")["weight"].item() == 1.25
    assert read(text, like=cases, decimal=",")["weight"].item() == 1250
    assert read("id,weight\nq,1.250 g\n", like=cases)["weight"].item() == 1.25
    assert read("id,weight\nq,950.125\nr,0.5\n", like=cases)["weight"].tolist() == [950.125, 0.5]


def test_numbers_with_units_that_are_not_all_known_are_not_put_in_alphabetical_order(cases):
    trips = pd.DataFrame({"price": [1, 2, 3], "wait": ["90min", "2h", "30min"]})
    with pytest.raises(ValueError, match="wait holds numbers as text"):
        Measure.default(trips).retrieve({"price": 1}, trips, where="wait <= '100min'")
