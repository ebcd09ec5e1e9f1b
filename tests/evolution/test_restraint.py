"""What the evidence does not ask for stays as the default has it."""

import numpy as np
import pandas as pd
import pytest

from simlearn import Feedback, MeasureLearner


@pytest.mark.parametrize(("seed", "n_cities", "n_cases"), [(1, 30, 30), (4, 60, 120)])
def test_a_match_that_has_always_won_comes_first(seed, n_cities, n_cases):
    rng = np.random.default_rng(seed)
    cities = [f"city{i % n_cities}" for i in range(n_cases)]
    cases = pd.DataFrame({"city": cities, "price": rng.uniform(300, 900, n_cases)})
    queries = pd.DataFrame({"city": rng.choice(cities, 240), "price": rng.uniform(300, 900, 240)})

    def teacher(query, shown):
        return 0.7 * (shown["city"] == query["city"]) - abs(shown["price"] - query["price"]) / 2000

    feedback = Feedback.from_teacher(teacher, queries[:40], cases, random_state=0)
    measure = MeasureLearner(random_state=0, n_jobs=1).fit(cases, feedback, queries).measure_
    first = measure.retrieve(queries[40:], cases, k=1)["case"]
    assert (cases["city"][first].to_numpy() == queries["city"][40:].to_numpy()).mean() > 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_lists", [10, 25, 50])
def test_random_rankings_get_no_structure(n_lists):
    rng = np.random.default_rng(n_lists)
    cases = pd.DataFrame(rng.lognormal(size=(200, 10))).add_prefix("x")
    for column in "abcde":
        cases[column] = rng.choice(list("pqrst"), len(cases))
    lists = {q: (100 + rng.choice(100, 10, replace=False)).tolist() for q in range(n_lists)}
    learner = MeasureLearner(random_state=0, n_jobs=1)
    measure = learner.fit(cases, Feedback.from_rankings(lists)).measure_
    assert measure.structure.is_linear and not measure.schema.contexts
    assert list(measure.schema.names) == list(cases.columns)
