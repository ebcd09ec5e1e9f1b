"""Knowledge at places that need care: the far side of a circle, rounded differences, sets."""

import numpy as np
import pandas as pd
import pytest

from simlearn import Feedback, Measure, MeasureLearner
from simlearn_filters import Symmetry

RNG = np.random.default_rng(0)
CASES = pd.DataFrame(
    {
        "hour": RNG.integers(24, size=30),
        "tags": [set(RNG.choice(list("abcdef"), 3)) for _ in range(30)],
        "vector": list(RNG.normal(size=(30, 2))),
    }
)
FEEDBACK = Feedback.from_teacher(lambda q, c: RNG.random(len(c)), CASES[:5], CASES, random_state=0)


def learn(name, filters="me", **known):
    knowledge = {"attributes": {name: known}}
    learner = MeasureLearner(knowledge, filters=filters, generations=2, random_state=0)
    return learner.fit(CASES[[name]], FEEDBACK).measure_


@pytest.mark.parametrize("fixed", [False, True])
def test_an_estimate_holds_on_the_far_side_of_a_circle(fixed):
    estimates = [{"difference": 12, "similarity": 0.37}]
    local = learn("hour", period=24, estimates=estimates, fixed=fixed).local("hour")
    assert local([0, 13], [12, 1]) == pytest.approx(0.37)


def test_an_estimate_holds_for_opposite_vectors():
    estimates = [{"query": [2.0, 3.0], "case": [-2.0, -3.0], "similarity": 0.2}]
    local = learn("vector", estimates=estimates).local("vector")
    assert local([2.0, 3.0], [-2.0, -3.0]) == pytest.approx(0.2)


@pytest.mark.parametrize(
    "how", [{"shape": "symmetric"}, {"filters": [Symmetry()]}, {"filters": [Symmetry("tags")]}]
)
def test_symmetric_sets_can_swap_places(how):
    scores = learn("tags", **how).similarity(CASES, CASES)
    assert scores == pytest.approx(scores.T)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (
            {
                "estimates": [
                    {"difference": 0.2, "similarity": 0.2},
                    {"query": 0.1, "case": 0.3, "similarity": 0.9},
                ]
            },
            "contradicts itself",
        ),
        ({"weight": {"confidence": 0.5}}, "confidence needs a value"),
        ({"bounds": [{"difference": 1, "max": 0.5, "confidence": 0.5}]}, "needs a similarity"),
        ({"hints": [{"difference": 1, "similarity": 0.5, "max": 0.6}]}, "belong in bounds"),
        ({"period": 2, "order": [0, 1, 2]}, "longer than its `period`"),
    ],
)
def test_knowledge_that_could_not_be_obeyed_is_refused(known, message):
    with pytest.raises(ValueError, match=message):
        learn("hour", **known)


def test_an_identifier_gains_no_weight_from_a_case_that_is_its_own_query():
    cases = CASES[["hour"]].assign(name=[f"case {row}" for row in CASES.index])
    feedback = Feedback.from_rankings({0: [0, 1, 2], 3: [3, 5, 4]})
    learner = MeasureLearner(generations=2, random_state=0).fit(cases, feedback)
    assert learner.measure_.weights["name"] == 0


def test_a_mistyped_ignore_does_not_leave_the_column_in():
    assert len(Measure.default(CASES, {"attributes": {"gone": {"kind": "ignore"}}}).kinds) == 3
    with pytest.raises(ValueError, match="did you mean 'vector'"):
        Measure.default(CASES, {"attributes": {"vectr": {"kind": "ignore"}}})
