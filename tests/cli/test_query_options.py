"""Choices, ranges and weights in `simlearn retrieve`."""

from pathlib import Path

import pandas as pd
import pytest
from commands import printed, refusal, run

from simlearn import AnyOf, Between, Measure

RETRIEVE = ("retrieve", "measure.json", "trips.csv")
TRIPS = pd.DataFrame(
    {
        "price": [1250.5, 400.0, 900.0, 650.0],
        "region": ["Crete", "Rhodes", "Alps", "Sun|Sea"],
        "start": pd.to_datetime(["2024-07-01", "2024-08-15", "2024-12-20", "2024-03-02"]),
    },
    index=pd.Index(list("abcd"), name="id"),
)
MEASURE = Measure.default(TRIPS)
QUERIES = pd.DataFrame(
    {
        "price": [Between(500, 1000.5), 800, AnyOf(400, Between(1200))],
        "region": [AnyOf("Crete", "Rhodes"), "Sun|Sea", None],
        "start": [None, Between(None, pd.Timestamp("2024-07-25")), "2024-12-24"],
    },
    index=list("012"),
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIPS.to_csv("trips.csv")
    MEASURE.save("measure.json")


def test_a_file_of_queries_in_either_form():
    QUERIES.to_csv("written.csv", index=False)
    Path("typed.csv").write_text(
        "price;region;start\n500..1.000,5;Crete | Rhodes;\n800;Sun|Sea;..25.07.2024\n"
        "400|1200..;;24.12.2024\n"
    )
    for name in ("written.csv", "typed.csv"):
        found = printed(*RETRIEVE, "--queries", name)
        pd.testing.assert_frame_equal(found, MEASURE.retrieve(QUERIES, TRIPS), atol=1e-4)


def test_one_query_with_weights_and_an_explanation():
    typed = ("--query", "price=500..1000.5", "--query", "region=Crete|Rhodes")
    found = printed(*RETRIEVE, *typed, "--weight", "price=3", "--explain")
    expected = MEASURE.retrieve(QUERIES[:1], TRIPS, weights={"price": 3})
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-4)
    parts = found["from price"] + found["from region"]
    assert parts.tolist() == pytest.approx(found["similarity"].tolist(), abs=1e-3)


def test_a_slip_in_a_choice_is_pointed_out():
    assert "'Rhodos'" in run(*RETRIEVE, "--query", "region=Crete|Rhodos").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--query", "price=500..cheap"), "'cheap'"),
        (("--query", "price=900..500"), "runs downwards"),
        (("--query", "region=Crete|"), "none of them may be missing"),
        (("--weight", "prize=2"), "'price'"),
        (("--weight", "price=-1"), "0 or more"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    assert message in refusal(*RETRIEVE, *arguments)
