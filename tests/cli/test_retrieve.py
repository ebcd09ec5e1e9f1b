from pathlib import Path

import pandas as pd
import pytest
from commands import printed, refusal, run, write_shop

from simlearn import CaseRegressor, Measure, read_cases

RETRIEVE = ("retrieve", "measure.json", "cases.csv")
EVALUATE = ("evaluate", "measure.json", "cases.csv", "--feedback", "feedback.csv")


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases, feedback, queries = write_shop(tmp_path)
    default = Measure.default(cases)
    measure = Measure(default.schema, [5, 2, 1, *default.genes[3:]])
    measure.save("measure.json")
    return measure, cases, feedback, queries


def test_retrieve_prints_what_the_library_finds(shop):
    measure, cases, _, queries = shop
    found = printed(*RETRIEVE, "--queries", "queries.csv", "-k", 3)
    pd.testing.assert_frame_equal(found, measure.retrieve(queries, cases, 3))


def test_queries_are_read_as_the_measure_types_them():
    Path("clean.csv").write_text("id,price,colour\nme,1250.5,red\n")
    Path("saved.csv").write_text("Wishes\n\nCOLOUR ;Price;ID;\nRed;1.250,5;me;\n", "utf-16")
    clean, saved = (
        run(*RETRIEVE, "--queries", f"{name}.csv").stdout for name in ("clean", "saved")
    )
    assert clean == saved and "\nme,1," in clean


def test_one_query_with_limits_details_and_explanation(shop):
    measure, cases, *_ = shop
    allowed = cases[cases["price"] < 900]
    first, *expected = measure.retrieve({"price": 950, "colour": "red"}, allowed, 4)["case"]
    query = ("--query", "Price=950", "--query", "colour=red", "-k", 3)
    limits = ("--where", "price < 900", "--exclude", first)
    found = printed(*RETRIEVE, *query, *limits, "--details", "--explain")
    assert found["case"].tolist() == expected
    assert found["price"].tolist() == cases.loc[expected, "price"].tolist()
    parts = measure.explain({"price": 950, "colour": "red"}, cases.loc[expected[0]])["contribution"]
    assert found.loc[0, ["from price", "from colour"]].tolist() == pytest.approx(parts[:2].tolist())


def test_without_queries_each_case_finds_the_others():
    found = printed(*RETRIEVE, "-k", 1)
    assert len(found) == 40 and (found["query"] != found["case"]).all()


def test_results_go_to_a_workbook():
    assert not run(*RETRIEVE, "--query", "price=500", "--out", "found.xlsx").stdout
    expected = printed(*RETRIEVE, "--query", "price=500")["case"]
    assert read_cases("found.xlsx")["case"].tolist() == expected.tolist()


def test_a_column_that_the_measure_does_not_use_may_be_untidy(shop):
    shop[1].assign(stock=["soon", *range(38), 1]).to_csv("cases.csv")
    assert "not used: stock" in run(*RETRIEVE).stderr


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ("color,price\nred,5\n", "column 'color', which the cases do not have (did you mean"),
        ("brand,price\nacme,5\n", "column 'brand', which the cases do not have"),
        ("id,price\na,cheap\n", "line 2, column 'price': 'cheap' is not a number"),
    ],
)
def test_bad_queries(queries, message):
    Path("queries.csv").write_text(queries)
    assert message in refusal(*RETRIEVE, "--queries", "queries.csv")


def test_bad_options():
    assert "would overwrite cases.csv" in refusal(*RETRIEVE, "--out", "./cases.csv")
    assert "must end in" in refusal(*RETRIEVE, "--out", "found.doc")
    assert "no case has the label '7'" in refusal(*RETRIEVE, "--exclude", "7")
    assert "ATTRIBUTE=VALUE" in refusal(*RETRIEVE, "--query", "price")
    assert "not JSON" in refusal("retrieve", "cases.csv", "cases.csv")


def test_evaluate_prints_the_errors_of_both_measures(shop):
    measure, *task = shop
    errors = printed(*EVALUATE, "--queries", "queries.csv").set_index("error")
    for name, expected in {"measure": measure, "default": Measure.default(task[0])}.items():
        assert errors[name].to_dict() == pytest.approx(expected.evaluate(*task).to_dict(), abs=1e-6)
    by_list = printed(*EVALUATE, "--queries", "queries.csv", "--by-list")["index_error"]
    assert by_list.is_monotonic_decreasing
    assert by_list.mean() == pytest.approx(errors.at["index_error", "measure"], abs=1e-5)


def test_evaluate_says_when_the_queries_are_wanting():
    assert "'q0' is not among the cases, which serve as the queries" in refusal(*EVALUATE)


def test_an_attribute_given_twice_is_refused():
    twice = ("--query", "price=900", "--query", "price=100")
    assert "gives 'price' twice" in refusal("retrieve", "measure.json", "cases.csv", *twice)


def test_a_level_that_no_case_has_is_pointed_out():
    cases = pd.DataFrame({"size": ["S", "M", "L"]})
    cases.to_csv("sizes.csv", index=False)
    Measure.default(cases, {"attributes": {"size": {"order": ["S", "M", "L"]}}}).save("sizes.json")
    said = run("retrieve", "sizes.json", "sizes.csv", "--query", "size=XXL").stderr
    assert "no case has the size 'XXL'" in said


def test_evaluate_judges_a_model_on_the_solved_cases_that_it_does_not_hold():
    cases = pd.read_csv("cases.csv", index_col="article").rename_axis("id")
    cases = cases.assign(noise=range(len(cases)))  # so that no two cases are equal
    cases.to_csv("solved.csv")
    X, y = cases.drop(columns="price"), cases["price"]
    model = CaseRegressor(random_state=0).fit(X[:30], y[:30])
    model.save("model.json")
    errors = printed("evaluate", "model.json", "solved.csv")
    expected = (model.predict(X[30:]) - y[30:]).abs().mean()
    assert errors["model"].tolist() == pytest.approx([expected])
    assert "--feedback" in refusal("evaluate", "measure.json", "solved.csv")


def test_a_condition_reads_columns_that_only_the_queries_have():
    Path("trips.csv").write_text(
        "id;price;beds;start\na;1,5;1;30.01.2024\nb;2,5;4;03.02.2024\nc;3;3;15.03.2024\n"
    )
    Path("wishes.csv").write_text("id;price;persons;from\nq;1,5;3;22.02.2024\nr;1;3,5;\n")
    Measure.default(read_cases("trips.csv", index="id")[["price"]]).save("trips.json")
    command = ("retrieve", "trips.json", "trips.csv", "--where")
    condition = "beds >= query.persons and start >= query.from"
    found = printed(*command, condition, "--queries", "wishes.csv", "--explain")
    assert found[["query", "case"]].to_numpy().tolist() == [["q", "c"], ["r", "b"]]
    found = printed(*command, "beds >= query.beds", "--query", "price=1", "--query", "beds=3")
    assert found["case"].tolist() == ["b", "c"]
