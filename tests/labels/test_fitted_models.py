import json

import numpy as np
import pandas as pd
import pytest
from labelled_tables import every_kind, flats, price_bands

from simlearn import CaseClassifier, CaseRegressor, Measure

NEW = flats(20, 1)[0]


@pytest.fixture(scope="module")
def classifier():
    return CaseClassifier(random_state=0).fit(*price_bands(150))


def test_kneighbors_are_the_measures_nearest_cases(classifier):
    similarity = classifier.measure_.similarity(NEW, flats(150)[0])
    distances, rows = classifier.kneighbors(NEW, 4)
    assert np.array_equal(rows, np.argsort(-similarity, axis=1, kind="stable")[:, :4])
    assert distances == pytest.approx(1 - np.take_along_axis(similarity, rows, axis=1))
    assert (classifier.kneighbors(return_distance=False) != np.arange(150)[:, None]).all()


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("form", [lambda y: y - 2000, lambda y: np.exp(y / 300)])
def test_a_number_is_the_mean_of_the_adapted_solutions(adapt, form):
    X, y = (pd.concat([part, part[:30]]) for part in flats(150))
    model = CaseRegressor(adapt=adapt, random_state=0).fit(X, form(y))
    lines = model.explain(NEW)
    logged = adapt and form(y).min() > 0
    parts = lines["share"] * (np.log(lines["adapted"]) if logged else lines["adapted"])
    mean = parts.groupby(lines["query"], sort=False).sum().to_numpy()
    assert (np.exp(mean) if logged else mean) == pytest.approx(model.predict(NEW))
    assert lines.groupby("query")["share"].sum().to_numpy() == pytest.approx(1)
    corrections = lines.filter(like="correction: ").sum(axis=1).to_numpy()
    assert corrections == pytest.approx((lines["adapted"] - lines["solution"]).to_numpy())
    assert corrections.any() == adapt


@pytest.mark.parametrize("queries", [NEW, NEW.assign(area=np.nan)])
def test_a_class_is_explained_by_its_cases(classifier, queries):
    (X, y), query = price_bands(150), queries.iloc[0]
    lines = classifier.explain(query)
    cited = lines[:-1]
    assert lines["case"].iloc[-1] == "(average case)"
    assert cited["solution"].tolist() == y[cited["case"]].tolist()
    expected = classifier.measure_.explain(query, X.loc[cited["case"][0]])["contribution"]
    assert cited.filter(like="similarity: ").iloc[0].tolist() == pytest.approx(list(expected))
    # The log odds follow from the lines alone.
    chances = dict(zip(classifier.classes_, classifier.predict_proba(queries[:1])[0], strict=True))
    vote, odds = classifier.predictor_.rules.vote, lines["share"] @ lines["correction"]
    calibration = classifier.predictor_.completeness(
        classifier.measure_.schema.encode_queries(queries)
    )[0]
    assert (calibration == 1) == query.notna().all()
    trust = min(vote.trust, 1 + (vote.trust - 1) * calibration)
    trust *= classifier.predictor_.rules.calibration.factors(np.zeros(1), calibration)[0]
    for sign, name in (1, lines["prediction"][0]), (-1, lines["runner_up"][0]):
        prior, votes = (y == name).mean(), cited["share"][cited["solution"] == name].sum()
        odds += sign * (np.log(prior / chances[name]) + trust * np.log(votes / prior + vote.floor))
    assert odds == pytest.approx(0, abs=1e-5)


def test_new_cases_and_a_new_class_need_no_learning():
    model = CaseClassifier(random_state=0).fit(*price_bands(150))
    measure, lofts = model.measure_, flats(12, 2)[0].assign(district="docks", area=90.0)
    model.add_cases(lofts[:10], ["loft"] * 10)
    assert model.measure_ is measure
    assert model.classes_.tolist() == ["high", "loft", "low", "mid"]
    assert model.predict(lofts[10:]).tolist() == ["loft"] * 2
    assert model.explain(lofts[:1])["case"][0] == "flat2-0"
    with pytest.raises(ValueError, match="row 'flat2-0': 'big' is not a number"):
        model.add_cases(lofts.assign(area="big"), ["loft"] * 12)
    assert len(model.cases_) == 160


def test_added_cases_move_a_regressor():
    X, y = flats(150)
    model = CaseRegressor(adapt=False, random_state=0).fit(X, y)
    before = model.predict(NEW)
    assert (model.add_cases(NEW, before + 100).predict(NEW) > before + 10).all()


@pytest.mark.parametrize("labels", [None, [False, True], [10, 2], ["007", "None"]])
def test_saved_models_predict_the_same(labels, tmp_path):
    (X, y, knowledge), new = every_kind(60), every_kind(20, 1)[0]
    model = (
        CaseRegressor(knowledge)
        if labels is None
        else CaseClassifier(knowledge, class_weight="balanced")
    )
    model.set_params(random_state=0).fit(X, y if labels is None else np.array(labels)[(y > 2) * 1])
    model.save(tmp_path / "model.json")
    loaded = type(model).load(tmp_path / "model.json")
    assert loaded.predict(new).tolist() == model.predict(new).tolist()
    assert loaded.predict(new).dtype == model.predict(new).dtype
    pd.testing.assert_frame_equal(loaded.explain(new), model.explain(new))
    assert Measure.load(tmp_path / "model.json") == model.measure_


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda p: p.update(version=99), "newer"),
        (lambda p: p.clear(), "measure without cases"),
        (lambda p: p["solutions"].pop(), "for each case"),
        (lambda p: p["cases"].pop("area"), "do not fit together"),
        (lambda p: p["rules"].update(k="many"), "damaged: rules.k"),
        (lambda p: p["rules"]["coefficients"].pop(), "cannot load"),
        (lambda p: p["about"]["classes"].pop(), "do not fit together"),
    ],
)
def test_damaged_files_are_refused(classifier, damage, message, tmp_path):
    classifier.save(path := tmp_path / "model.json")
    with pytest.raises(ValueError, match="holds a CaseClassifier"):
        CaseRegressor.load(path)
    damage((content := json.loads(path.read_text()))["predictor"])
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        CaseClassifier.load(path)


def test_a_query_that_says_nothing_gets_about_the_classes_shares():
    X, rent = flats(200)
    model = CaseClassifier(random_state=0).fit(X, rent > rent.quantile(0.6))
    nothing = X[:1].assign(area=np.nan, floor=np.nan, noise=np.nan, paint=None, district=None)
    assert model.predict_proba(nothing)[0] == pytest.approx([0.6, 0.4], abs=0.1)
    assert model.explain(nothing)["share"].iloc[-1] == 1


def test_a_query_with_gaps_cites_more_cases_and_is_less_sure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"price": rng.random(300), "road": rng.random(300) < 0.5})
    y = np.where(X["road"], "road", np.where(X["price"] < 0.5, "cheap", "dear"))
    model = CaseClassifier(random_state=0).fit(X, y)
    queries = pd.concat([X[:50], X[50:100].assign(road=None)])
    chances, cited = model.predict_proba(queries), model.explain(queries).groupby("query").size()
    assert model.n_neighbors_ < 30
    assert cited.tolist() == [model.n_neighbors_ + 1] * 50 + [31] * 50
    assert np.array_equal(chances[:50], model.predict_proba(X[:50]))
    assert chances[50:].max(axis=1).mean() < 0.75 < 0.95 < chances[:50].max(axis=1).mean()


def test_what_a_query_lacks_is_taken_from_its_neighbours():
    rng = np.random.default_rng(0)
    area = rng.uniform(30, 130, 400)
    X = pd.DataFrame({"area": area, "rooms": (area + rng.normal(0, 5, 400)) // 20})
    model = CaseRegressor(random_state=0).fit(X[:300], 10 * area[:300] + rng.normal(0, 5, 300))
    queries = X[300:].assign(area=np.nan)
    misses = np.abs(model.predict(queries) - 10 * area[300:])
    assert misses.mean() < 0.4 * np.abs(10 * (area - area.mean())).mean()
    assert model.predict(queries[7:8]) == model.predict(queries)[7]


def test_cases_that_are_added_with_a_new_symbol_decide_its_predictions():
    rng = np.random.default_rng(0)

    def flats(n, districts):
        X = pd.DataFrame({"area": rng.integers(30, 130, n), "district": rng.choice(districts, n)})
        price = X["district"].map({"north": 9, "centre": 13, "lake": 25})
        return X, X["area"] * price + rng.normal(0, 20, n)

    model = CaseRegressor(random_state=0).fit(*flats(150, ["north", "centre"]))
    model.add_cases(*flats(250, ["lake"]))
    X, rent = flats(100, ["lake"])
    assert np.abs(model.predict(X) - rent).mean() < 40
