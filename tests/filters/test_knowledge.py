import json

import numpy as np
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st

from simlearn import Knowledge, MeasureLearner

CASES = shop.cases(80)
FEEDBACK = shop.feedback(CASES)


def learn(order=(), cases=CASES[shop.PLAIN], feedback=FEEDBACK, **attributes):
    knowledge = {"attributes": attributes, "weights": {"order": order}}
    return MeasureLearner(knowledge, **shop.QUICK).fit(cases, feedback)


def at(difference, similarity, **more):
    return {"difference": difference, "similarity": similarity, **more}


def closer(case, than):
    return {"query": "red", "case": case, "than": than}


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"prise": {}}, "unknown attribute 'prise' .*did you mean 'price'"),
        ({"price": {"shap": "peak"}}, "attributes.price.shap: unknown key"),
        ({"price": {"estimates": [at(5, 1.2)]}}, r"estimates\[0\].similarity"),
        (
            {"price": {"estimates": [at(5, 0.2), at(5, 0.9)]}},
            r"estimates\[1\].*estimates\[0\]|estimates\[0\].*estimates\[1\]",
        ),
        ({"price": {"estimates": [at(0, 0.5)]}}, "equal values of 'price' score 1"),
        (
            {"price": {"shape": "peak", "estimates": [at(5, 0.2), at(50, 0.9)]}},
            r"\[0\].*\[1\].*shape",
        ),
        ({"price": {"shape": "less_is_better", "estimates": [at(-5, 0.2)]}}, "contradicts.*shape"),
        (
            {"price": {"weight": 0.7}, "doors": {"weight": 0.5}},
            "price.weight.*doors.weight.*at least 1.2",
        ),
        (
            {"price": {"weight": 0.1}, "doors": {"weight": 0.5}, "order": [["price", "doors"]]},
            r"weights.order\[0\]",
        ),
        ({"order": [["price", "dors"]]}, r"weights.order\[0\]: unknown attribute 'dors'"),
        (
            {"colour": {"closer": [closer("blue", "pink"), closer("pink", "blue")]}},
            r"closer\[0\].*closer\[1\]",
        ),
        (
            {"colour": {"closer": [closer("blue", "pinc")]}},
            "'pinc' is not a value of 'colour'.*'pink'",
        ),
        ({"colour": {"shape": "less_is_better"}}, "a symbol has no less and more"),
        ({"colour": {"estimates": [at(5, 0.2)]}}, "has no differences"),
        ({"colour": {"kind": "ordinal"}}, "needs an `order`"),
        ({"colour": {"order": ["red", "blue"]}}, "is not in the attribute's `order`"),
        ({"colour": {"tree": {"a": ["b"], "b": ["a"]}}}, "has a circle"),
        ({"doors": {"kind": "cyclic"}}, "needs a `period`"),
        ({"doors": {"kind": "text", "period": 3}}, "period is not an option"),
    ],
)
def test_bad_knowledge_is_refused_with_its_entries(knowledge, message):
    with pytest.raises(ValueError, match=message):
        learn(**knowledge)


@pytest.mark.filterwarnings("ignore:the feedback pushes")
def test_a_fixed_attribute_is_exactly_as_drawn_while_the_rest_is_learned():
    price = {"fixed": True, "shape": "less_is_better", "estimates": [at(100, 0.5), at(300, 0.1)]}
    measure = learn(price=price).measure_
    np.testing.assert_allclose(measure.local("price")(0, [-500, 50, 200, 700]), [1, 0.75, 0.3, 0.1])
    assert measure.local("colour")("red", "pink") > 0.5 > measure.local("colour")("pink", "red")


def test_the_user_is_told_where_the_feedback_disputes_a_bound():
    wrong = {"estimates": [{"query": "red", "case": "pink", "similarity": 0.1, "confidence": 0.9}]}
    sound = {"estimates": [at(150, 0.37, confidence=0.9)]}
    with pytest.warns(UserWarning, match=r"pushes against attributes.colour.estimates\[0\]"):
        conflicts = learn(colour=wrong, price=sound).conflicts_
    assert conflicts["attribute"].tolist() == ["colour"]
    assert conflicts["feedback_prefers"].item() > 0.4
    assert learn(price=sound).conflicts_.empty


def test_hints_steer_the_search_without_binding_it():
    hinted = {"hints": [{"query": "red", "case": "pink", "similarity": 0.05}]}
    silent = shop.feedback(CASES, np.flatnonzero(CASES["colour"] != "red"))
    assert learn(colour=hinted, feedback=silent).measure_.local("colour")("red", "pink") < 0.15
    assert learn(colour=hinted).measure_.local("colour")("red", "pink") > 0.6


@given(
    st.text(st.characters(codec="utf-8", exclude_categories=["C"]), min_size=1),
    st.floats(-1e9, 1e9),
    st.floats(0, 1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_file_reads_as_its_content(tmp_path, name, difference, similarity, encoding, newline):
    lines = [
        f"[attributes.{json.dumps(name, ensure_ascii=False)}]",
        f"estimates = [{{ difference = {difference!r}, similarity = {similarity!r} }}]",
    ]
    (tmp_path / "k.toml").write_bytes(newline.join(lines).encode(encoding))
    expected = Knowledge(attributes={name: {"estimates": [at(difference, similarity)]}})
    assert Knowledge.load(tmp_path / "k.toml") == expected


@pytest.mark.parametrize(
    ("text", "message"), [("[attributes", "not valid TOML"), ("version = 3", "newer")]
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "k.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        Knowledge.load(tmp_path / "k.toml")


@pytest.mark.filterwarnings("ignore:the feedback pushes")
def test_a_conflict_is_still_found_once_a_worse_one_is_overruled():
    small = {"estimates": [{"query": "red", "case": "pink", "similarity": 0.1, "confidence": 0.9}]}
    large = {"estimates": [at(300, 0.95, confidence=0.95)]}
    conflicts = learn(colour=small, price=large).conflicts_
    assert conflicts["attribute"].tolist() == ["price", "colour"]
