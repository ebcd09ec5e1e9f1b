import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structured_measures import COMBINATIONS, slow_similarity, structured_measure

from simlearn import Measure


@settings(max_examples=24)
@given(st.integers(0, 9999), st.sampled_from(COMBINATIONS))
def test_contributions_sum_to_the_similarity_that_the_file_states(seed, combine):
    measure, cases, queries = structured_measure(seed, combine, n_cases=30, n_queries=30)
    document = measure.to_dict()
    pairs = zip(queries.to_dict("records"), cases.to_dict("records"), strict=True)
    expected = [slow_similarity(document, query, case) for query, case in pairs]
    contributions = measure.contributions(queries, cases)
    assert contributions.sum(axis=1).tolist() == pytest.approx(expected, abs=1e-7)
    assert (contributions >= 0).all().all()
    explained = measure.explain(queries.iloc[0], cases.iloc[0])
    assert explained["contribution"].sum() == pytest.approx(expected[0], abs=1e-7)
    assert explained["weight"].sum() == pytest.approx(1)
    assert list(measure.weights.index) == list(explained.index) == list(cases.columns)
    assert measure.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_a_structured_measure_survives_its_file(seed, tmp_path):
    measure, cases, queries = structured_measure(seed, n_cases=20)
    measure.save(tmp_path / "measure.json")
    loaded = Measure.load(tmp_path / "measure.json")
    assert loaded == measure
    assert loaded.contributions(queries, cases).equals(measure.contributions(queries, cases))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda document: document.update(aggregation="min"),
        lambda document: document["attributes"][0].update(unseen=0.5),
        lambda document: document["attributes"][3].update(tabel={}),
        lambda document: document["attributes"][5]["of"].update(knots=[1]),
        lambda document: document["groups"][0].update(weight=2),
    ],
)
def test_an_unknown_key_is_refused_at_any_depth(spoil):
    document = json.loads(json.dumps(structured_measure(1)[0].to_dict()))
    spoil(document)
    with pytest.raises(ValueError, match="unknown key"):
        Measure.from_dict(document)


def test_a_learned_ratio_takes_numbers_that_have_no_logarithm():
    price = structured_measure(0)[0].local("price")
    assert price(400, 800) == pytest.approx(price(1000, 2000))
    assert np.isfinite(price(0, [-5, 0, 5])).all()
    assert price(0, 0) == 1


def test_a_merit_reads_as_a_function_of_the_case():
    measure = structured_measure(0)[0]
    record = measure.to_dict()["attributes"][5]
    stars = pd.Series([1.0, 2.0, 3.0, 4.0, 5.0])
    assert measure.local("stars (merit)")(None, stars).tolist() == record["similarities"][0]
