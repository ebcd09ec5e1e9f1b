"""Matches, where the queries have columns of their own."""

import pytest
import trips

from simlearn import Feedback, MeasureLearner

BUSINESS = {"column": "purpose", "factors": {"region": {"business": 3}}}


@pytest.mark.parametrize(
    ("data", "structure"),
    [(trips.judged(), {"contexts": [BUSINESS]}), (trips.choices(), {})],
    ids=["a stated context", "no shared column"],
)
def test_matches_are_learned_and_found(data, structure):
    cases, feedback, queries = data
    rows = feedback.to_frame()
    usual = rows.groupby("list")["utility"].transform("median")
    marks = rows[["query", "case"]].assign(match=rows["utility"] > usual)
    matches = Feedback.from_matches(marks)
    learner = MeasureLearner({"structure": structure}, **trips.QUICK | {"generations": 3})
    measure = learner.fit(cases, matches, queries).measure_
    assert measure.evaluate(cases, matches, queries)["average_precision"] > 0.65
    assert len(measure.match(queries, cases))
