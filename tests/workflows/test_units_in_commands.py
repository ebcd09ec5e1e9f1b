"""The commands and the service convert every table to the units of the measure."""

from pathlib import Path

import openpyxl
import pytest
from commands import printed, refusal, run
from servers import Server

from simlearn import Measure, read_cases
from simlearn.service.fields import Fields, fields_of, notation_of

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


DAYS = ["01/03/2024", "02/03/2024", "25/03/2024"]
# The cases' cells, a must-have, what the query gives for `own`, and the cases that meet it.
PARTNERS = [
    (["10%", "30%", "50%"], "weight >= query.own", "30%", "bc"),
    (["10%", "30%", "50%"], "weight >= query.own", "30", "bc"),
    (["10", "30", "50"], "weight >= query.own", "30%", "bc"),
    (["08:00", "09:30", "11:00"], "weight <= query.own", "10:00", "ab"),
    (DAYS, "weight <= query.own", "03/03/2024", "ab"),
    (["0 days 01:00:00", "0 days 02:00:00", "1 days 00:00:00"], "weight <= query.own", "2 h", "ab"),
    (["007", "7", "012"], "weight == query.own", "007", "a"),
    (BARE, "weight == query.own", "8..10", "a"),
]


def requiring(cells, must_have):
    Path("knowledge.toml").write_text(f'must_have = ["{must_have}"]')
    sources = [cases(cells), "--index", "id", "--knowledge", "knowledge.toml"]
    run("learn", *sources, "--kind", "weight=ignore", "--out", "measure.json")
    return "measure.json"


@pytest.mark.parametrize(("cells", "must_have", "text", "meeting"), PARTNERS)
def test_a_query_s_own_column_is_read_like_its_partner(cells, must_have, text, meeting):
    measure = requiring(cells, must_have)
    query = ["--query", "price=500", "--query", f"own={text}"]
    assert found(measure, "cases.csv", *query) == list(meeting)
    columns = read_cases("cases.csv", "id")
    loaded = Measure.load(measure)
    described = fields_of(loaded, columns, None), notation_of(loaded, columns, None)
    fields = Fields(*described, Fields(*described).rows(columns))
    asked = fields.read_query({"price": 500, "own": text}, "query")
    held = fields.cases(columns.index, fields.rows(columns))
    assert loaded.retrieve(asked, held)["case"].tolist() == list(meeting)


def test_hours_that_are_added_to_a_date_are_no_days():
    measure = requiring(DAYS, "weight <= query.weight + query.slack")
    query = ["--query", "price=500", "--query", "weight=01/03/2024", "--query", "slack=24 h"]
    assert found(measure, "cases.csv", *query) == ["a", "b"]


def test_durations_take_the_unit_that_the_knowledge_states():
    Path("knowledge.toml").write_text('[attributes.weight]\nunit = "hours"')
    durations = cases(["0 days 01:00:00", "0 days 02:00:00", "1 days 00:00:00"])
    run("learn", durations, "--knowledge", "knowledge.toml", "--out", "measure.json")
    for text in ("2", "120 min", "0 days 02:00:00"):
        assert found("measure.json", durations, "--query", f"weight={text}")[0] == "b"


def test_a_seed_and_knowledge_in_two_units_are_refused():
    seed = stated()
    Path("knowledge.toml").write_text('[attributes.weight]\nunit = "g"')
    options = ["--knowledge", "knowledge.toml", "--seed", seed, "--out", "learned.json"]
    assert "a seed takes 'weight' in kg" in refusal("learn", "cases.csv", *JUDGED, *options)


def test_classes_with_a_unit_are_evaluated_as_they_were_learned():
    def labelled(name, sizes):
        disks = ["256 GB", "512 GB", "1 TB"]
        rows = [f"{size},{disks[int(size) // 10]}\n" for size in sizes]
        Path(name).write_text("size,disk\n" + "".join(rows))
        return name

    options = ["--target", "disk", "--task", "classification", "--generations", 2]
    run("learn", labelled("old.csv", range(30)), *options, "--out", "model.json")
    errors = printed("evaluate", "model.json", labelled("new.csv", [4.5, 14.5, 24.5]))
    assert errors["model"].tolist() == [0, 0]


def test_a_store_takes_no_feedback_that_a_must_have_cannot_read_and_exports_its_units(folder):
    rows = [
        "a,500,110%,0 days 01:00:00",
        "b,600,130%,0 days 02:00:00",
        "c,700,150%,1 days 00:00:00",
    ]
    Path("cases.csv").write_text("\n".join(["id,price,load,wait", *rows]))
    Path("knowledge.toml").write_text('must_have = ["price <= 2 * query.budget"]')
    sources = ["--cases", "cases.csv", "--knowledge", "knowledge.toml"]
    with Server("--store", "shop.db", *sources, folder=folder) as server:
        for budget, status in (("cheap", 422), (400, 200)):
            judged = {"query": {"price": 500, "budget": budget}, "ranking": ["a", "b"]}
            server.ask("POST /feedback", judged, status)
        assert server.learn()["state"] == "done"
    run("serve", "--store", "shop.db", "--export", "backup")
    for value in ("load=130%", "wait=2 h"):
        assert found("backup/measure.json", "backup/cases.csv", "--query", value)[0] == "b"
