import numpy as np
import pytest
from commands import printed, refusal, run
from labelled_tables import flats, price_bands

from simlearn import CaseClassifier, CaseRegressor, Measure


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = flats(8, 1)
    X.assign(rent=y).rename_axis("id").to_csv("new.csv")
    return tmp_path


def test_learn_then_predict_classes(folder):
    X, y = price_bands(100)
    X.assign(band=y).rename_axis("id").to_csv("flats.csv")
    run("learn", "flats.csv", "--target", "band", "--out", "model.json")
    table = printed("predict", "model.json", "new.csv", "--probabilities")
    model, new = CaseClassifier.load("model.json"), flats(8, 1)[0]
    assert table["query"].tolist() == new.index.tolist()
    assert table["prediction"].tolist() == model.predict(new).tolist()
    assert table.filter(like="probability: ").to_numpy() == pytest.approx(model.predict_proba(new))


def test_numbers_one_query_and_refusals(folder):
    X, y = flats(100)
    model = CaseRegressor(random_state=0).fit(X, y)
    model.save("model.json")
    table = printed("predict", "model.json", "--queries", "new.csv")
    assert table["prediction"].to_numpy() == pytest.approx(model.predict(flats(8, 1)[0]))
    lines = printed("predict", "model.json", "--query", "area=70", "--explain")
    assert np.allclose(lines["prediction"], model.predict(X[:1].mask(X.notna()).assign(area=70)))
    assert "did you mean 'area'" in refusal("predict", "model.json", "--query", "aera=70")
    assert "overwrite" in refusal("predict", "model.json", "new.csv", "--out", "new.csv")
    X.drop(columns="area").to_csv("short.csv")
    assert "'area'" in refusal("predict", "model.json", "short.csv")
    Measure.default(X).save("measure.json")
    assert "without cases" in refusal("predict", "measure.json", "new.csv")
