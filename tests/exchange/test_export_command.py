import ast

import mycbr_projects as build
import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import printed, refusal, run
from mixed_measures import mixed_cases, random_measure

from simlearn import Measure

CASES = mixed_cases()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CASES[["price", "drive", "size"]].to_csv("cars.csv")
    random_measure(CASES[["price", "drive", "size"]]).save("small.json")
    random_measure(CASES).save("all.json")


def test_to_mycbr_and_back():
    assert "Wrote a myCBR project" in run("export", "small.json", "cars.csv", "-o", "c.prj").stderr
    expected = Measure.load("small.json").similarity(CASES, CASES)
    np.testing.assert_allclose(build.PlainMyCBR("c.prj").scores(), expected)
    run("export", "c.prj", "-o", "back.json")
    np.testing.assert_allclose(Measure.load("back.json").similarity(CASES, CASES), expected)
    pd.testing.assert_frame_equal(
        printed("retrieve", "c.prj", "c.prj"), printed("retrieve", "small.json", "cars.csv")
    )


def test_import_options_and_warnings():
    build.project("p.prj", {"price": build.drawn({0: 1}), "title": build.string("OTHER")})
    assert "'title' (it is a String, compared by OTHER)" in refusal(
        "export", "p.prj", "-o", "m.json"
    )
    assert "myCBR scores −1" in run("export", "p.prj", "-o", "m.json", "--ignore", "title").stderr
    assert list(Measure.load("m.json").kinds) == ["price"]


def test_the_module_for_cbrkit_holds_the_measure(tmp_path):
    run("export", "all.json", "-o", "cars.py")
    statements = ast.parse((tmp_path / "cars.py").read_text(encoding="utf-8")).body
    call = next(statement.value for statement in statements if isinstance(statement, ast.Assign))
    assert Measure.from_dict(ast.literal_eval(call.args[0])) == Measure.load("all.json")


def test_the_workbook_holds_weights_curves_and_tables():
    run("export", "all.json", "-o", "m.xlsx")
    measure, sheets = Measure.load("all.json"), pd.read_excel("m.xlsx", None, index_col=0)
    assert list(sheets)[:-2] == ["weights", "curves", "drive", "used", "size", "season", "body"]
    pd.testing.assert_series_equal(sheets["weights"]["weight"], measure.weights)
    price, miles = (sheets["curves"].loc[name] for name in ("price", "miles"))
    np.testing.assert_allclose(measure.local("price")(0, price["position"]), price["similarity"])
    assert set(miles["axis"]) == {"case / query"}
    np.testing.assert_allclose(
        measure.local("miles")(0, miles["position"] - 1), miles["similarity"]
    )
    for name in ("drive", "size"):
        for (query, case), value in sheets[name].stack().items():
            assert value == pytest.approx(measure.local(name)(query, case))
    under_open = measure.local("body")("roadster", "cabrio")
    assert sheets["body"].loc["open"].tolist() == ["car", pytest.approx(under_open)]


def test_text_in_the_workbook_stays_text():
    names = ["=A1", "a/b", "A?B", "Weights", "x" * 40, "x" * 41]
    cases = pd.DataFrame({name: ["=1+1", "@x"] * 110 for name in names})
    random_measure(cases.assign(town=[f"={n}" for n in range(220)])).save("odd.json")
    run("export", "odd.json", "-o", "m.xlsx")
    book = openpyxl.load_workbook("m.xlsx")
    assert book.sheetnames[1:-2] == [
        "=A1",
        "a_b",
        "A_B 2",
        "Weights 2",
        "x" * 31,
        "x" * 29 + " 2",
        "town",
    ]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert "=1+1" in [cell.value for cell in cells]
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert book["town"].max_row == 6  # the header, equal symbols, three cells and the rest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("small.json -o m.txt", "must end in one of .prj"),
        ("small.json -o m.prj", "needs CASES"),
        ("small.json cars.csv -o m.xlsx", "holds no CASES"),
        ("small.json -o small.json", "would overwrite"),
        ("small.json -o cbrkit.py", "would hide the package"),
        ("small.json -o m.json --squared", "--squared is for reading a myCBR project"),
        ("all.json cars.csv -o m.prj", "cases lack the column 'doors'"),
    ],
)
def test_refusals(arguments, message):
    assert message in refusal("export", *arguments.split())


def test_sql_for_each_engine(engine, tmp_path):
    run("export", "small.json", "-o", "m.sql", "--dialect", engine.dialect)
    cases = CASES[["price", "drive", "size"]]
    found = engine.matrix((tmp_path / "m.sql").read_text(encoding="utf-8"), cases, cases)
    expected = Measure.load("small.json").similarity(cases, cases)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_sql_refusals_write_nothing(tmp_path):
    assert "the text 'title'" in refusal("export", "all.json", "-o", "m.sql")
    assert "'mysql'" in refusal("export", "small.json", "-o", "m.sql", "--dialect", "mysql")
    assert ".sql file" in refusal("export", "small.json", "-o", "m.xlsx", "--dialect", "sqlite")
    assert not list(tmp_path.glob("m.*"))
