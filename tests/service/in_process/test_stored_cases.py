"""The store keeps its cases' labels and values as cases come and go."""

from pathlib import Path

import pandas as pd
import pytest
from served_in_process import post, serve
from served_shop import as_json, shop

from simlearn import Measure, write_table
from simlearn.service import answers, bodies
from simlearn.service.service import Service


def test_true_and_false_stay_booleans_when_a_measure_reads_them():
    Path("cases.csv").write_text("id,price,stock\na,1,TRUE\nb,2,FALSE\nc,3,\n")
    Measure.default(pd.DataFrame({"price": [1, 2], "stock": [True, False]})).save("measure.json")
    service = serve(cases="cases.csv", measure="measure.json")
    asked = bodies.Retrieval(query={"stock": False}, k=1, details=True)
    [found] = answers.retrieve(service, asked)["results"]
    assert found == {"case": "b", "similarity": 1, "values": {"price": 2, "stock": False}}


def test_any_label_that_the_file_brought_can_be_judged():
    Path("cases.csv").write_text("id,price\nMk\tII,1\nb,2\n")
    service = serve(cases="cases.csv")
    assert post(service, {"query": {"price": 1}, "ranking": ["Mk\tII", "b"]})
    with pytest.raises(ValueError, match="printable"):
        service.label("Mk\tIII")


def test_cases_put_one_by_one_are_found_as_after_a_restart(service):
    for label, case in shop(8, seed=1).iterrows():
        values = list(as_json(case).items())[int(label) % 3 :]
        service.put_cases({label if int(label) % 2 else f"new{label}": dict(values)})
    query = {"price": 700, "sold": "2024-03-01"}
    asked = bodies.Retrieval(query=query, k=99, where="sold >= query.sold", details=True)
    found = answers.retrieve(service, asked)
    assert found == answers.retrieve(Service(service.store), asked)
    assert any(one["case"].startswith("new") for one in found["results"])


def test_numbered_cases_take_other_labels_too():
    write_table(shop()[["price"]].reset_index(drop=True), "cases.csv")
    service = serve(cases="cases.csv")
    assert [service.label(text) for text in ("7", "007", "x")] == [7, "007", "x"]
    service.put_cases({"x": {"price": 1}, 7: {"price": 2}})
    assert [case for case, _ in service.live.cases.nearest({"price": 1}, 2)] == ["x", 7]


def test_a_store_whose_cases_have_all_left_opens_and_fills_again():
    write_table(shop(2).rename_axis("id"), "cases.csv")
    service = serve(cases="cases.csv")
    for label in ("000", "001"):
        service.remove_case(label)
    service = Service(service.store)
    body = bodies.Retrieval(query={"price": 5})
    assert answers.retrieve_together(service, [body.query] * 2, 3)[1]["results"] == []
    service.put_cases({"new": {"price": 5, "colour": "red", "sold": "2024-01-01"}})
    assert answers.retrieve(service, body)["results"] == [{"case": "new", "similarity": 1}]
