import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st

from simlearn import Measure

CASES = shop.cases(40, gaps=0.1)
MEASURE = shop.random_measure(CASES)


def test_a_saved_or_pickled_measure_scores_the_same(tmp_path):
    MEASURE.save(tmp_path / "m.json")
    for copy in (Measure.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(MEASURE))):
        assert copy == MEASURE
        assert np.array_equal(copy.similarity(CASES, CASES), MEASURE.similarity(CASES, CASES))


def test_a_version_1_file_opens_whole():
    path = Path(__file__).with_name("version_1.json")
    measure = Measure.load(path)
    stored = json.loads(path.read_text(encoding="utf-8"))
    added = {"text": {"metric": "dice"}, "vector": {"distance": "cosine"}}
    for attribute in stored["attributes"]:
        attribute.update(added.get(attribute["kind"], {}))
    assert measure.to_dict() == stored | {"version": 2, "combine": "sum"}
    assert len(set(measure.kinds.values())) == 9


@given(
    st.text(min_size=1), st.lists(st.text().filter(str.strip), min_size=2, max_size=5, unique=True)
)
def test_any_text_survives_the_file(tmp_path, name, symbols):
    cases = pd.DataFrame({name: symbols})
    measure = shop.random_measure(cases)
    measure.save(tmp_path / "m.json")
    assert Measure.load(tmp_path / "m.json") == measure


@given(st.data())
def test_damage_is_refused_or_leaves_a_valid_measure(data):
    for _ in range(12):
        document = MEASURE.to_dict()
        record = data.draw(st.sampled_from(document["attributes"]))
        key = data.draw(st.sampled_from(sorted(set(record) - {"name", "size"})))
        record[key] = data.draw(
            st.sampled_from([None, -1, 7, "x", [], [0.5], {}, {"a": 1}, np.nan])
        )
        try:
            scores = Measure.from_dict(document).similarity(CASES[:3], CASES)
        except ValueError:
            continue
        assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(MEASURE.to_dict())[:200], "damaged, or is not JSON"),
        (json.dumps(MEASURE.to_dict() | {"version": 3}), "newer than 2; upgrade"),
        ("[]", "not a measure file"),
        (
            json.dumps(MEASURE.to_dict()).replace('"points"', '"dots"'),
            "attribute 'price' is damaged",
        ),
    ],
    ids=["cut off", "newer", "foreign", "key"],
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Measure.load(tmp_path / "m.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError("no space left")

    (tmp_path / "m.json").write_text("old")
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        MEASURE.save(tmp_path / "m.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_measure_cannot_be_changed():
    weights = MEASURE.weights
    weights[:] = 0
    assert MEASURE.weights.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="read-only"):
        MEASURE.genes[0] = 1
