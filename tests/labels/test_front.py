"""The front of error against the number of attributes."""

import numpy as np
import pandas as pd
import pytest
from labelled_tables import flats

from simlearn import CaseClassifier, CaseRegressor, Feedback, MeasureLearner


def numbers(n, columns):
    return pd.DataFrame(np.random.default_rng(0).random((n, len(columns))), columns=list(columns))


@pytest.fixture(scope="module")
def rents():
    return CaseRegressor(front=True, random_state=0).fit(*flats(200))


def test_attributes_join_in_the_order_of_their_effect(rents):
    front = rents.front_
    planted = [("area",), ("area", "district"), ("area", "district", "floor")]
    assert front["attributes"].tolist()[:3] == planted
    assert front["n_attributes"].tolist() == [len(names) for names in front["attributes"]]
    assert (np.diff(front["error"]) < 0).all()


def test_a_row_makes_a_model_that_needs_no_other_column(rents):
    (X, y), row = flats(200), rents.front_.loc[2]
    needed = list(row["attributes"])
    small = CaseRegressor().fit(X[needed], y, measure=row["measure"])
    assert small.validation_error_ == pytest.approx(row["error"], rel=0.1)
    new, truth = flats(200, seed=1)
    assert np.abs(small.predict(new[needed]) - truth).mean() == pytest.approx(row["error"], rel=0.3)


def test_the_front_is_repeatable_and_leaves_the_model_alone():
    X = numbers(40, "ab")
    one, again, plain = (
        CaseRegressor(front=front, random_state=0, n_jobs=jobs).fit(X, X.a + X.b)
        for front, jobs in [(True, 1), (True, 2), (False, 1)]
    )
    assert one.front_.to_dict() == again.front_.to_dict()
    assert one.measure_ == plain.measure_


def test_attributes_that_matter_only_together_are_found():
    X = numbers(250, "abcde")
    front = CaseClassifier(front=True, random_state=0).fit(X, (X.b > 0.5) ^ (X.e > 0.5)).front_
    assert front.loc[2, "attributes"] == ("b", "e")
    assert front.loc[2, "error"] < 0.1 < 0.3 < front.loc[1, "error"]


def test_knowledge_holds_in_every_row():
    knowledge = {
        "attributes": {"noise": {"weight": {"min": 0.1}}, "area": {"weight": {"max": 0.3}}},
        "weights": {"order": [["paint", "district"]]},
    }
    front = CaseRegressor(knowledge, front=True, random_state=0).fit(*flats(150)).front_
    assert front.loc[2, "attributes"] == ("area", "noise")
    assert "district" in front["attributes"].iloc[-1]
    for measure in front["measure"]:
        weights = measure.weights
        assert weights["noise"] >= 0.1 - 1e-9
        assert weights.get("area", 0) <= 0.3 + 1e-9
        assert weights.get("paint", 0) >= weights.get("district", 0) - 1e-9


def test_feedback_gives_the_teachers_attributes():
    def teacher(query, offered):
        return -(offered - query).abs()[["c", "a", "f"]] @ [3, 2, 1]

    cases = numbers(60, "abcdefgh")
    feedback = Feedback.from_teacher(teacher, cases, cases, random_state=0)
    front = MeasureLearner(front=True, generations=10, random_state=0).fit(cases, feedback).front_
    assert front["attributes"].tolist()[:3] == [("c",), ("a", "c"), ("a", "c", "f")]
    errors = front.loc[2, "measure"].evaluate(cases[["a", "c"]], feedback)
    assert errors["index_error"] == pytest.approx(front.loc[2, "error"], abs=1e-6)


def test_one_useful_attribute_gives_one_row():
    X = pd.DataFrame({"colour": list("rg") * 10, "same": 1})
    front = CaseClassifier(front=True, random_state=0).fit(X, X.colour == "r").front_
    assert front[["attributes", "error"]].to_numpy().tolist() == [[("colour",), 0]]


def test_the_error_is_right_where_few_attributes_leave_few_distinct_cases():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"base": rng.choice(list("acgt"), 2000)})
    y = rng.random(2000) < np.where(X.base == "g", 0.8, 0.1)
    front = CaseClassifier(front=True, random_state=0).fit(X, y).front_
    assert front.loc[1, "error"] == pytest.approx((y != (X.base == "g")).mean())


def test_front_must_be_true_or_false():
    with pytest.raises(ValueError, match="front must be True or False"):
        CaseRegressor(front=3).fit(*flats(20))
