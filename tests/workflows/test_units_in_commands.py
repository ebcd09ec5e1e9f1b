"""The commands and the service convert every table to the units of the measure."""

from pathlib import Path

import openpyxl
import pytest
from commands import printed, refusal, run
from servers import Server

from simlearn import Measure

KILOGRAMS = ["9 kg", "12 kg", "2 kg"]
GRAMS = ["9000 g", "12000 g", "2000 g"]
BARE = ["9", "12", "2"]
ONLY_TESTED = 'must_have = ["weight <= query.{}"]\n[attributes.weight]\nkind = "ignore"\n'
JUDGED = ["--queries", "queries.csv", "--feedback", "rankings.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("queries.csv").write_text("id,price,weight\nq,500,10000 g\nr,650,10 kg\n")
    Path("rankings.csv").write_text("query,ranking\nq,a > c\nr,c > a\n")
    return tmp_path


def cases(weights):
    rows = map("{};{};{}\n".format, "abc", (500, 600, 700), weights)
    Path("cases.csv").write_text("id;price;weight\n" + "".join(rows))
    return "cases.csv"


def stated(knowledge=""):
    Path("knowledge.toml").write_text(knowledge)
    run("learn", cases(KILOGRAMS), "--knowledge", "knowledge.toml", "--out", "measure.json")
    return "measure.json"


def found(*arguments):
    return printed("retrieve", *arguments)["case"].tolist()


@pytest.mark.parametrize("weights", [KILOGRAMS, GRAMS, BARE, ["9 kg", "12000 g", "2,0 kg"]])
def test_cases_and_queries_take_the_units_of_the_measure(weights):
    measure = stated()
    table = printed("retrieve", measure, cases(weights), "--query", "weight=11000 g")
    assert table["case"].tolist() == ["b", "a", "c"]
    assert table["similarity"].tolist() == pytest.approx([0.9, 0.8, 0.1])


def test_cases_in_a_unit_that_does_not_convert_are_refused():
    measure = stated()
    metres = cases(["9 m", "12 m", "2 m"])
    assert "cannot be converted to kg" in refusal("retrieve", measure, metres, "--query", "price=1")


@pytest.mark.parametrize("weights", [KILOGRAMS, GRAMS, BARE])
@pytest.mark.parametrize("limit", ["weight", "most"])
def test_a_must_have_compares_in_one_unit(weights, limit):
    measure = stated(ONLY_TESTED.format(limit))
    query = ["--query", "price=600", "--query", f"{limit}=9500 g"]
    assert sorted(found(measure, cases(weights), *query)) == ["a", "c"]


def test_where_compares_in_one_unit():
    options = ["--query", "price=600", "--query", "most=2500 g", "--where", "weight < query.most"]
    assert found(stated(), "cases.csv", *options) == ["c"]


@pytest.mark.parametrize("weights", [KILOGRAMS, ["9,5", "12,5", "2,5"]])
def test_a_column_that_is_only_tested_is_a_number_in_learning(weights):
    Path("queries.csv").write_text("id,price,weight\nq,500,10\nr,650,10\n")
    Path("knowledge.toml").write_text(ONLY_TESTED.format("weight"))
    run("learn", cases(weights), *JUDGED, "--knowledge", "knowledge.toml", "--out", "measure.json")
    assert found("measure.json", "cases.csv", "--queries", "queries.csv") == ["a", "c", "c", "a"]


def test_a_column_that_only_the_queries_have_keeps_its_unit():
    Path("modes.csv").write_text("id,mode\nbike,bike\ntrain,train\n")
    distances = [1 + 7 * n % 39 for n in range(80)]
    rows = [f"q{n},{distance} km\n" for n, distance in enumerate(distances)]
    Path("queries.csv").write_text("id,distance\n" + "".join(rows))
    orders = ["bike > train" if distance < 15 else "train > bike" for distance in distances]
    rows = [f"q{n},{order}\n" for n, order in enumerate(orders)]
    Path("rankings.csv").write_text("query,ranking\n" + "".join(rows))
    run("learn", "modes.csv", *JUDGED, "--hold-back", 0, "--out", "measure.json")
    for distance, best in (("2000 m", "bike"), ("2", "bike"), ("20 mi", "train")):
        assert found("measure.json", "modes.csv", "--query", f"distance={distance}")[0] == best


def test_the_edits_of_a_workbook_keep_their_unit():
    run("export", stated(), "--out", "measure.xlsx")
    book = openpyxl.load_workbook("measure.xlsx")
    point = [row for row in book["curves"].iter_rows() if row[0].value == "weight"][-1]
    point[3].value = 0.25
    book.save("edited.xlsx")
    run("learn", cases(GRAMS), "--knowledge", "edited.xlsx", "--out", "edited.json")
    measure = Measure.load("edited.json")
    assert measure.to_dict()["units"] == {"weight": "kg"}
    assert measure.local("weight")(2, 2 + point[2].value) == pytest.approx(0.25)


def test_the_service_takes_the_units_of_its_measure_and_passes_them_on(folder):
    measure = stated('must_have = ["weight <= query.most"]')
    sources = ["--measure", measure, "--cases", cases(BARE), *JUDGED]
    with Server("--store", "shop.db", *sources, folder=folder) as server:
        assert server.ask("PUT /cases/d", {"price": 1, "weight": "1700 g"})["weight"] == 1.7
        answer = server.ask("POST /retrieve", {"query": {"weight": "2100 g", "most": "9500 g"}})
        assert [result["case"] for result in answer["results"]] == ["c", "d", "a"]
        learned = server.learn()["measure"]
        assert server.ask(f"GET /measures/{learned}")["file"]["units"]["weight"] == "kg"
