"""Matching whole tables, whose look-alikes are not among the marked pairs."""

import numpy as np
import pandas as pd
import pytest

from simlearn import Feedback, Measure, MeasureLearner

QUICK = {"structure": "sum", "generations": 9, "n_jobs": 1, "random_state": 0}
HOUSEHOLD = 4


def people(n, rng):
    """Relatives differ only in name and year, and strangers often share both."""
    home = np.arange(n) // HOUSEHOLD
    place = {axis: rng.uniform(0, 100, n)[home] for axis in ("east", "north")}
    return pd.DataFrame(
        {"name": rng.integers(30, size=n), "born": rng.integers(30, size=n)} | place
    )


def recorded(table, rng):
    noise = rng.normal(0, [0.1, 0.1, 0.3, 0.3], table.shape)
    return (table + noise).reset_index(drop=True)


def among_relatives(queries):
    pairs = pd.DataFrame({"query": queries.repeat(HOUSEHOLD)})
    pairs["case"] = pairs["query"] // HOUSEHOLD * HOUSEHOLD + pairs.index % HOUSEHOLD
    return Feedback.from_matches(pairs.assign(match=pairs["query"] == pairs["case"]))


def two_tables(n_shared):
    """Only the first queries are among the cases."""
    rng = np.random.default_rng(0)
    cases = people(3000, rng)
    return cases, recorded(pd.concat([cases[:n_shared], people(3000 - n_shared, rng)]), rng)


def true_figures(measure, cases, queries, n_shared):
    found = measure.match(queries, cases, n_jobs=1)
    is_right = (found["query"] == found["case"]) & (found["query"] < n_shared)
    return is_right.mean(), is_right.sum() / n_shared, found["probability"].mean()


@pytest.mark.parametrize("n_shared", [3000, 300])
def test_a_fit_finds_the_look_alikes_that_nobody_marked(n_shared):
    cases, queries = two_tables(n_shared)
    learner = MeasureLearner(**QUICK).fit(cases, among_relatives(np.arange(200)), queries)
    precision, recall, probability = true_figures(learner.measure_, cases, queries, n_shared)
    assert precision > 0.85 and recall > 0.95
    assert probability == pytest.approx(precision, abs=0.1)


@pytest.mark.parametrize("n_shared", [3000, 600])
def test_figures_and_probabilities_are_those_of_the_whole_tables(n_shared):
    cases, queries = two_tables(n_shared)
    feedback = among_relatives(np.arange(400))
    blind = Measure.default(cases).with_weights({"east": 0, "north": 0})
    marked_only = blind.calibrated(cases[:400], feedback, queries[:400]).with_threshold(0.2)
    precision, _, _ = true_figures(marked_only, cases, queries, n_shared)
    figures = marked_only.evaluate(cases, feedback, queries)
    assert figures["precision"] > 0.9 and precision < 0.3
    assert figures["search_precision"] == pytest.approx(precision, rel=0.35)
    whole = blind.calibrated(cases, feedback, queries)
    precision, _, probability = true_figures(whole, cases, queries, n_shared)
    assert probability == pytest.approx(precision, rel=0.35)


def test_further_matches_that_nobody_marked_are_not_learned_as_non_matches():
    rng = np.random.default_rng(1)
    person = np.arange(400).repeat(6)
    table = recorded(people(400, rng).iloc[person], rng)
    first = rng.integers(len(table) - 12, size=600)
    pairs = pd.DataFrame({"query": first, "case": first + rng.integers(1, 12, 600)})
    pairs["match"] = person[pairs["query"]] == person[pairs["case"]]
    measure = MeasureLearner(**QUICK).fit(table, Feedback.from_matches(pairs)).measure_
    found = measure.match(table, n_jobs=1)
    is_right = person[found["query"]] == person[found["case"]]
    assert is_right.mean() > 0.9 and is_right.sum() > 0.97 * 400 * 15


def test_a_fit_that_learned_again_resumes_to_the_same_measure(tmp_path):
    cases, queries = two_tables(3000)
    learner = MeasureLearner(**QUICK, checkpoint=tmp_path / "fit", validation_fraction=0.3)
    data = cases, among_relatives(np.arange(200)), queries
    first = learner.fit(*data).measure_
    assert learner.fit(*data).measure_ == first
    assert true_figures(first, cases, queries, 3000)[0] > 0.85
