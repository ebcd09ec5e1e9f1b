"""Places by great-circle distance, and short vectors by distance."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics.pairwise import euclidean_distances, haversine_distances

from simlearn import CaseRegressor, Measure, read_cases
from simlearn.cases.comparisons import other_comparisons

TOWNS = np.array([[13.1, 52.4], [6.7, 26.25], [2.35, 48.85], [-0.13, 51.5]])  # longitude first
PLACES = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def distances(measure, cases):
    return (1 - measure.similarity(cases, cases)) * measure.schema.attributes[0].span


def kilometres(latitudes_first):
    return 6371.0088 * haversine_distances(np.radians(latitudes_first))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(PLACES, min_size=1, max_size=6))
def test_two_columns_are_compared_along_great_circles(places):
    cases = pd.DataFrame(places, columns=["pickupLat", "pickupLng"])
    found = distances(Measure.default(cases), cases)
    np.testing.assert_allclose(found, kilometres(places), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("coordinates", TOWNS.tolist()),
        ("lat_lon", list(map(tuple, TOWNS[:, ::-1]))),
        ("Location", [f"{east}, {north}" for east, north in TOWNS]),
        ("gps", [f"{east}; {north}".replace(".", ",") for east, north in TOWNS]),
        ("geometry", [f"POINT ({east} {north})" for east, north in TOWNS]),
    ],
)
def test_a_pair_in_one_cell_is_a_place(name, cells, tmp_path):
    cases = pd.DataFrame({name: cells})
    Measure.default(cases).save(tmp_path / "m.json")
    measure = Measure.load(tmp_path / "m.json")
    np.testing.assert_allclose(distances(measure, cases), kilometres(TOWNS[:, ::-1]), atol=1e-6)
    (tmp_path / "cases.json").write_text(json.dumps([{name: cell} for cell in cells]))
    assert Measure.default(read_cases(tmp_path / "cases.json")) == measure
    assert Measure.default(read_cases(tmp_path / "cases.json", kinds=measure.kinds)) == measure


def test_values_can_say_that_the_latitude_is_first():
    cases = pd.DataFrame({"location": [[35.7, 139.7], [52.5, 13.4]]})
    measure = Measure.default(cases)
    assert distances(measure, cases)[0, 1] == pytest.approx(8915, abs=10)
    with pytest.raises(ValueError, match="no possible latitude; the latitude comes first"):
        measure.retrieve({"location": [139.7, 35.7]}, cases)


def test_knowledge_joins_columns_or_keeps_them_apart():
    cases = pd.DataFrame(TOWNS, columns=["x", "y"])
    measure = Measure.default(cases, {"attributes": {"y": {"longitude": "x"}}})
    assert measure.kinds == {"y": "place", "x": "place"}
    assert measure.local("y")([52.4, 13.1], [52.4, 13.1]) == 1
    assert (measure.similarity({"y": 52.0}, cases) == 1).all()  # half a place asks for nothing
    named = cases.set_axis(["lon", "lat"], axis=1)
    apart = Measure.default(named, {"attributes": {"lat": {"kind": "number"}}})
    assert apart.kinds == {"lon": "number", "lat": "number"}
    with pytest.raises(ValueError, match="must be another column"):
        Measure.default(cases, {"attributes": {"y": {"longitude": "z"}}})


def test_a_model_of_places_predicts_and_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lat": rng.uniform(40, 50, 150), "lon": rng.uniform(0, 10, 150)})
    y = np.hypot(X["lat"] - 45, X["lon"] - 5)
    model = CaseRegressor(generations=3, n_jobs=1, random_state=0).fit(X[:120], y[:120])
    model.save(tmp_path / "model.json")
    assert CaseRegressor.load(tmp_path / "model.json").score(X[120:], y[120:]) > 0.8


def test_a_front_names_both_columns_of_a_place():
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (40, 3)), columns=["lat", "lon", "z"])
    y = np.hypot(X["lat"] - 5, X["lon"] - 5)
    front = CaseRegressor(generations=3, front=True, n_jobs=1, random_state=0).fit(X, y).front_
    assert set(front.loc[2, "attributes"]) == {"lat", "lon"}


def test_short_vectors_go_by_distance_and_may_go_by_angle():
    colours = np.array([[0.0, 0, 0], [0.1, 0.1, 0.1], [0.9, 0.9, 0.9], [1, 0, 0]])
    cases = pd.DataFrame({"rgb": list(colours)})
    measure = Measure.default(cases)
    np.testing.assert_allclose(distances(measure, cases), euclidean_distances(colours), atol=1e-7)
    assert [a.name for a in other_comparisons(measure.schema, cases)] == ["rgb (angle)"]
    embeddings = pd.DataFrame({"v": list(np.random.default_rng(0).normal(size=(4, 32)))})
    assert Measure.default(embeddings).schema.attributes[0].axis == "1 − cosine"
