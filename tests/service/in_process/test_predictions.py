"""A served classifier or regressor predicts from the store's cases."""

import numpy as np
import pandas as pd
import pytest
from commands import run
from served_in_process import serve
from served_shop import shop

from simlearn import CaseClassifier, CaseRegressor, write_table
from simlearn.service import answers, bodies
from simlearn.service.refusals import Conflict
from simlearn.service.service import Service


def predictions(service, *queries, **options):
    return answers.predict(service, bodies.Prediction(queries=list(queries), **options))["results"]


@pytest.mark.parametrize("classes", [("cheap", "dear", "free"), (0, 1, 7)])
def test_a_classifier_predicts_from_the_cases_that_the_store_has_now(classes):
    cheap, dear, new = classes
    cases = shop()[["price", "colour"]].reset_index(drop=True)
    model = CaseClassifier(generations=2, n_jobs=1, random_state=0)
    model.fit(cases, np.where(cases["price"] > 900, dear, cheap), 1 + cases.index % 3)
    model.save("model.json")
    service = serve(measure="model.json")
    queries = [{"price": 1400}, {"price": 400, "colour": "red"}]

    def check_against(reference):
        found = [one["probabilities"] for one in predictions(service, *queries)]
        chances = reference.predict_proba(pd.DataFrame(queries))
        for own, expected in zip(found, chances, strict=True):
            assert list(own) == list(map(str, reference.classes_))
            assert list(own.values()) == pytest.approx(expected)

    check_against(model)
    retained = {"price": 400, "colour": "red"}
    service.put_cases({60: retained | {"solution": new}, "unsolved": retained})
    check_against(model.add_cases(pd.DataFrame([retained]), [new], [2]))
    service.remove_case(60)
    [found] = predictions(service, retained, explain=True)
    assert found["prediction"] == cheap
    assert {row["case"] for row in found["explanation"]} <= {*cases.index, "(average case)"}
    for label in cases.index[cases["price"] <= 900]:
        service.remove_case(label)
    service = Service(service.store)
    assert predictions(service, retained)[0]["prediction"] == dear
    run("serve", "--store", "shop.db", "--export", "out")
    check_against(CaseClassifier.load("out/model.json"))


def test_a_regressor_takes_its_cases_from_a_file_that_has_their_solutions():
    cases = shop()[["price", "mass"]]
    model = CaseRegressor(generations=2, adapt=False, n_neighbors=1, n_jobs=1, random_state=0)
    model.fit(cases[["price"]], cases["mass"]).save("model.json")
    write_table(cases[["price"]], "cases.csv")
    with pytest.raises(ValueError, match="lacks the column 'mass'"):
        serve(measure="model.json", cases="cases.csv")
    write_table(cases[:1], "cases.csv")
    service = serve(measure="model.json", cases="cases.csv")
    [found] = predictions(service, {"price": 1}, explain=True)
    assert found["explanation"][0]["case"] == "000"
    service.put_cases({"000": {"price": 1}})
    with pytest.raises(Conflict, match="no case has a value of 'mass'"):
        predictions(service, {"price": 1})
