"""Queries are read as their cases were, by every command."""

import json
from pathlib import Path

import pandas as pd
import pytest
from commands import printed, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import CaseRegressor, Measure, read_cases
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import load_cases, load_queries
from simlearn.tables.reading import Reading
from simlearn.workflows.retrieval import retrieve

GERMAN = ["1.100,5", "5.250", "8.900"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_as(cells, source):
    """The column x of queries, beside cases that have these cells."""
    pd.DataFrame({"id": range(len(cells)), "x": cells}).to_csv("cases.csv", index=False)
    known = KnownColumns.of_measure(Measure.default(read_cases("cases.csv", "id")))
    cases = load_cases(Path("cases.csv"), Reading(), known, Notices())
    return load_queries(source, Reading(), known, cases, Notices())["x"].tolist()


def sources(text):
    pd.DataFrame({"x": [text]}).to_csv("queries.csv", index=False)
    return {"x": text}, Path("queries.csv")


@pytest.mark.parametrize(
    ("cells", "text", "value"),
    [
        (GERMAN, "5.250", 5250),
        (GERMAN, "5,250", 5.25),
        (GERMAN, "5.25", 5.25),
        (["1.5", "2"], "5,250", 5250),
        (["1.5", "2"], "5.250", 5.25),
        (["25/03/2024", "01/01/2024"], "03/04/2024", pd.Timestamp("2024-04-03")),
        (["03/25/2024", "01/01/2024"], "03/04/2024", pd.Timestamp("2024-03-04")),
        (["03.25.2024", "01.01.2024"], "03.04.2024", pd.Timestamp("2024-03-04")),
        (["03/25/2024", "01/01/2024"], "13/04/2024", pd.Timestamp("2024-04-13")),
        (["50 kg", "70 kg"], "60", 60),
        (["50 kg", "70 kg"], "1100 g", 1.1),
        (["50 kg", "70 kg"], "100 lbs", 45.359237),
        (["5 °C", "30 °C"], "68 °F", 20),
        (["€5", "€9"], "7 EUR", 7),
        (["20%", "95%"], "30", 0.3),
        (["20%", "95%"], "2", 0.02),
        (["20%", "95%"], "0.3", 0.3),
        (["0.1%", "5%"], "0.5", 0.005),
        (["20", "95"], "30%", 30),
        (["0.2", "0.95"], "30%", 0.3),
    ],
)
def test_a_query_is_read_as_its_cases_were(cells, text, value):
    for source in sources(text):
        assert read_as(cells, source) == [value]


@pytest.mark.parametrize(
    ("cells", "text", "message"),
    [
        (["€5", "€9"], "$7", r"in \$, which cannot be converted to €"),
        (["50 kg", "70 kg"], "5 km", "in km, which cannot be converted to kg"),
        (["0.2%", "95%"], "0.5", "may be 0.5% or 50%"),
        (["1", "2"], "5,250", "option decimal"),
        (["2024-01-05", "2024-03-01"], "03/04/2024", "option dayfirst"),
    ],
)
def test_what_the_cases_do_not_settle_is_refused(cells, text, message):
    for source in sources(text):
        with pytest.raises(ValueError, match=message):
            read_as(cells, source)


def test_a_stored_number_is_not_read_by_the_cases_notation():
    Path("queries.json").write_text('[{"x": 0.125}, {"x": 0.5}]')
    for cells in (GERMAN, ["0.2%", "95%"]):
        assert read_as(cells, Path("queries.json")) == [0.125, 0.5]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 10**7), st.sampled_from([0, 3]), st.booleans())
def test_any_number_in_the_cases_notation_is_read_back(whole, decimals, german):
    number = whole / 10**decimals
    marks = str.maketrans(",.", ".," if german else ",.")
    text = f"{number:,.{decimals}f}".translate(marks)
    assert read_as(["1,234.5".translate(marks), "7"], {"x": text}) == [number]


def test_a_model_remembers_how_its_cases_were_written():
    rows = [
        f"{20 + 7 * n % 70}%;{1 + n % 9}.{n % 4}50,5 kg;{13 + n % 9}/0{1 + n % 8}/2024;{n % 9} kg"
        for n in range(40)
    ]
    Path("cases.csv").write_text("\n".join(["damp;mass;day;y", *rows]))
    cases = read_cases("cases.csv")
    model = CaseRegressor(generations=2, random_state=0, n_jobs=1)
    model.fit(cases.drop(columns="y"), cases["y"]).save("model.json")
    meant = pd.DataFrame({"damp": [0.3], "mass": [5250], "day": [pd.Timestamp("2024-04-03")]})
    expected = pytest.approx(model.predict(meant)[0])
    Path("new.csv").write_text("damp,mass,day\n30,5.250,03/04/2024\n")
    typed = ["--query", "damp=30", "--query", "mass=5,25 t", "--query", "day=03/04/2024"]
    for source in (["new.csv"], typed):
        assert printed("predict", "model.json", *source)["prediction"][0] == expected
    assert "in km, which cannot" in refusal("predict", "model.json", "--query", "mass=5 km")

    Path("solved.csv").write_text("damp,mass,day,y\n30,5.250,03/04/2024,2000 g\n")
    error = printed("evaluate", "model.json", "solved.csv")["model"][0]
    assert error == pytest.approx(abs(model.predict(meant)[0] - 2), abs=1e-5)

    document = json.loads(Path("model.json").read_text())
    del document["predictor"]["about"]["notation"]
    document["predictor"]["version"] = 1
    Path("model.json").write_text(json.dumps(document))
    Path("new.csv").write_text("damp,mass,day\n30%,5250 kg,2024-04-03\n")
    assert printed("predict", "model.json", "new.csv")["prediction"][0] == expected


def test_a_declared_value_is_no_slip_and_a_workflow_prints_nothing(capsys):
    cases = pd.DataFrame({"cpu": ["Intel i5", "Intel i7", "Ryzen"], "size": ["S", "M", "M"]})
    cases.to_csv("cases.csv", index=False)
    tree = {"any": ["Intel", "Ryzen"], "Intel": ["Intel i5", "Intel i7"]}
    knowledge = {"attributes": {"cpu": {"tree": tree}, "size": {"order": ["S", "M", "L"]}}}
    Measure.default(cases, knowledge).save("measure.json")

    def slips(query):
        notices = Notices()
        retrieve(Path("measure.json"), Path("cases.csv"), query, Reading(), notices)
        return [notice.strip() for notice in notices if "no case has" in notice]

    assert slips({"cpu": "Intel", "size": "L"}) == []
    assert slips({"cpu": "Ryzn"}) == ["no case has the cpu 'Ryzn' (did you mean 'Ryzen'?)"]
    assert capsys.readouterr() == ("", "")


def test_while_learning_queries_may_have_columns_of_their_own():
    cases = pd.DataFrame({"colour": ["red", "blue"]})
    Path("queries.csv").write_text("id,color,income\na,red,1200\nb,blue,900\n")
    notices = Notices()
    queries = load_queries(Path("queries.csv"), Reading(), KnownColumns(), cases, notices)
    assert queries.to_dict("list") == {"color": ["red", "blue"], "income": [1200, 900]}
    (slip,) = (notice for notice in notices if "do not have" in notice)
    assert "'color'" in slip and "did you mean 'colour'" in slip
