import zipfile

import mycbr_projects as build
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mycbr_projects import PlainMyCBR, drawn, project, simple, string, table, taxonomy

from simlearn import Feedback, Measure, MeasureLearner, read_cases
from simlearn.base.limits import LIMITS

LINE = ("POLYNOMIAL_WITH", 1)
COLOURS = ("dark red", 1, "red"), ("red", 0.6, "colour"), ("pink", 1, "red"), ("grün", 1, "colour")
MODEL = {
    "price": drawn({-99.99999: 0.6, 5: 0.5, 0: 1, 20: 0.1, 99.99999: 0}),
    "doors": drawn({-2: 0.3, 5: 0.9}, 2, 7, "Integer"),
    "age": simple(("CONSTANT", 0.8), ("STEP_AT", 2), 0, 9, "Integer"),
    "litres": simple(("STEP_AT", -1.5), LINE, 0, 4),
    "drive": table("abc", ("a", "b", 0.9), ("c", "a", 0.2), ("c", "c", 0.7)),
    "fuel": table("xyz", ("x", "y", 0.9), ("y", "x", 0.4), ("z", "x", 0.1), symm="true"),
    "size": table("SML", ("S", "M", 0.5), ("M", "L", 0.5), ("L", "M", 0.2), kind="OrderedSymbol"),
    "colour": taxonomy("colour", *COLOURS),
    "town": string("EQUALITY"),
}


def cars(n=16):
    rng = np.random.default_rng(0)
    columns = {
        "price": rng.uniform(0, 100, n),
        "doors": rng.integers(2, 8, n),
        "age": rng.integers(0, 10, n),
        "litres": rng.integers(0, 9, n) / 2,
        "drive": rng.choice(list("abc"), n),
        "fuel": rng.choice(list("xyz"), n),
        "size": rng.choice(list("SML"), n),
        "colour": rng.choice([node[0] for node in COLOURS], n),
        "town": rng.choice(["Ulm", "ULM", "Bonn"], n),
    }
    return pd.DataFrame(columns).to_dict("records")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cars.prj"


def scores(path, **options):
    cases = read_cases(path)
    return Measure.from_mycbr(path, **options).similarity(cases, cases)


@pytest.mark.filterwarnings("error")
def test_every_exact_function_scores_as_in_mycbr(path):
    project(path, MODEL | {"code": string("NGRAM")}, cars(), {"code": None})
    np.testing.assert_allclose(scores(path), PlainMyCBR(path).scores(), atol=1e-12)
    assert list(Measure.load(path).kinds) == list(MODEL)
    assert Measure.load(path).kinds["colour"] == "taxonomy"


SIDES = st.one_of(
    st.tuples(st.just("CONSTANT"), st.floats(0, 1)),
    st.tuples(st.just("POLYNOMIAL_WITH"), st.floats(0, 30)),
    st.tuples(st.sampled_from(["STEP_AT", "SMOOTH_STEP_AT"]), st.floats(-1200, 1200)),
)


@pytest.mark.filterwarnings("ignore:.*bent curve")
@settings(derandomize=True, deadline=None, max_examples=30)
@given(SIDES, SIDES, st.sampled_from(["Integer", "Float", "Double"]))
def test_simple_shapes_are_within_the_tolerance(tmp_path_factory, left, right, kind):
    values = np.random.default_rng(0).uniform(0, 1000, 12).round(0 if kind == "Integer" else 3)
    cases = [{"x": value} for value in [0, 1, 1000, *values]]
    path = tmp_path_factory.mktemp("shape") / "p.prj"
    project(path, {"x": simple(left, right, 0, 1000, kind)}, cases)
    np.testing.assert_allclose(scores(path), PlainMyCBR(path).scores(), rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_sampling_is_announced_unless_it_is_exact(path):
    square = ("POLYNOMIAL_WITH", 2)
    Measure.from_mycbr(project(path, {"x": simple(square, square, kind="Integer")}))
    with pytest.warns(UserWarning, match="'x': its bent curve is followed to within 1e-06"):
        Measure.from_mycbr(project(path, {"x": simple(square, square)}))


def test_quotients_become_a_log_scale(path):
    curve = drawn({0: 0, 1: 1, 2: 0.3, 20: 0.1}, 5, 100, mode="QUOTIENT")
    project(path, {"x": curve}, [{"x": x} for x in (5, 7.5, 11, 40, 100)])
    with pytest.warns(UserWarning, match="bent curve|QUOTIENT curve as one over") as caught:
        np.testing.assert_allclose(scores(path), PlainMyCBR(path).scores(), rtol=0, atol=1e-6)
    assert len(caught) == 2


def test_the_minus_one_past_the_last_point_is_not_reproduced(path):
    project(path, {"x": drawn({0: 1, 20: 0.8})}, [{"x": 0}, {"x": 60}])
    assert PlainMyCBR(path).scores().tolist() == [[1, -1], [-1, 1]]
    with pytest.warns(UserWarning, match="'x': myCBR scores −1 .* to 0 at ±100"):
        np.testing.assert_allclose(scores(path), [[1, 0.4], [0.4, 1]])


def test_points_that_mycbr_drops_are_kept(path):
    project(path, {"x": drawn({-100: 0.8, 0: 1, 100: 0.2})}, [{"x": 0}, {"x": 50}])
    with pytest.warns(UserWarning, match="myCBR drops its points at ±100"):
        np.testing.assert_allclose(scores(path), [[1, 0.6], [0.9, 1]])


def test_gaps_in_cases_score_as_the_special_values_say(path):
    full, cases = cars(6), cars(6)
    del cases[0]["price"], cases[1]["drive"]
    cases[2]["doors"] = "_unknown_"
    special = build.cells(("_undefined_", "_others_", 0.3), ("_others_", "_unknown_", 0.6))
    project(path, MODEL, cases, special=special)
    ours = Measure.from_mycbr(path).similarity(pd.DataFrame(full), read_cases(path))
    np.testing.assert_allclose(ours, PlainMyCBR(path).scores(full))
    cases[3]["price"] = "_unknown_"
    with pytest.raises(ValueError, match=r"'price' .*both _unknown_ and _undefined_"):
        Measure.from_mycbr(project(path, MODEL, cases, special=special))


def there_and_back(path):
    """The scores here, and in myCBR after an export, are those of the project."""
    expected = PlainMyCBR(path).scores()
    np.testing.assert_allclose(scores(path), expected, atol=1e-12)
    Measure.from_mycbr(path).save(path.with_suffix(".json"))
    Measure.load(path.with_suffix(".json")).to_mycbr(path, read_cases(path))
    np.testing.assert_allclose(PlainMyCBR(path).scores(), expected, atol=1e-9)


@pytest.mark.parametrize(
    "matching",
    [
        "BEST_MATCH NONE NONE",
        "WORST_MATCH NONE NONE",
        *(f"PARTNER_{side} REUSE AVG" for side in ("QUERY", "CASE", "MAX")),
        *(f"PARTNER_QUERY REUSE {join}" for join in ("MIN", "MAX")),
    ],
)
def test_multiple_values_go_there_and_back(path, matching):
    entries = ("a", "b", 0.9), ("c", "a", 0.2), ("c", "c", 0.7), ("d", "b", 0.4)
    cases = [{"extras": cell} for cell in ("a", "b;c", "c;a;d", "d", "a;b")]
    there_and_back(project(path, {"extras": table("abcd", *entries, matching=matching)}, cases))


@pytest.mark.parametrize("config", ["NGRAM", "LEVENSHTEIN"])
def test_strings_go_there_and_back(path, config):
    cases = [{"name": name} for name in ("Golf GTI", "golf", "Wolf, G.", "aaaa", "Polo")]
    there_and_back(project(path, {"name": string(config)}, cases))


def test_a_euclidean_function_counts_inactive_weights_unless_they_are_ignored(path):
    model = {name: MODEL[name] for name in ("price", "drive", "colour", "doors")}
    project(path, model, cars(), {"doors": None}, total="EUCLIDEAN")
    assert scores(path, ignore="doors").max() == 1
    with pytest.warns(UserWarning, match="'doors': EUCLIDEAN counts the weights of inactive"):
        there_and_back(path)


def test_the_file_is_followed_where_mycbr_discards_it(path):
    project(path, {"drive": MODEL["drive"], "age": MODEL["age"]}, cars())
    expected = PlainMyCBR(path).scores()
    with zipfile.ZipFile(path) as archive:
        members = {name[2:]: archive.read(name).decode("latin-1") for name in archive.namelist()}
    build.pack(path, **{k: v.replace('"f"', '"default function"') for k, v in members.items()})
    with pytest.warns(UserWarning, match="'drive', 'age': myCBR discards its function"):
        np.testing.assert_allclose(scores(path), expected)
    drive = read_cases(path)["drive"].to_numpy()
    np.testing.assert_allclose(scores(path, as_loaded=True), ((drive == drive[:, None]) + 2) / 3)


def test_a_euclidean_function_can_be_read_as_its_square(path):
    project(path, MODEL, cars(), total="EUCLIDEAN")
    with pytest.warns(UserWarning, match="bent curve"):
        ours = scores(path, squared=True)
    np.testing.assert_allclose(ours, PlainMyCBR(path).scores() ** 2, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("description", "reason"),
    [
        (string("SOUNDEX"), "SOUNDEX"),
        (table("ab", matching="PARTNER_QUERY ZERO_SIM AVG"), "multiple values"),
        (table("ab", kind="OrderedSymbol"), "expanded table"),
        (table("ab", ("a", "b", 1.5)), "outside"),
        (taxonomy("odd", ("a", 1, "odd"), inner="INNER_NODES_AVERAGE"), "INNER_NODES_AVERAGE"),
        (taxonomy("odd", ("a", 1, "b"), ("b", 1, "a")), "circle"),
        (taxonomy("odd", ("a", 1, "b")), "parent 'b'"),
        (simple(LINE, LINE, mode="QUOTIENT"), "QUOTIENT"),
        (drawn({1: 1, 2: 0.5}, 1, 9, mode="QUOTIENT"), "ratios outside"),
        (simple(LINE, ("WAVE", 1)), "WAVE"),
        (simple(LINE, LINE, "NaN"), "not a finite number"),
        (drawn({0: 0.9}), "equal values"),
        ('type="Date" mult="false"><fct name="f" type="Date"/>', "Date"),
        ('type="Symbol" mult="false">', "function 'f' is not in the model"),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(path, description, reason):
    attributes = {"drive": MODEL["drive"], "odd": description}
    with pytest.raises(ValueError, match=rf"'odd' \(.*{reason}"):
        Measure.from_mycbr(project(path, attributes))
    assert list(Measure.from_mycbr(path, ignore="odd").kinds) == ["drive"]
    assert list(Measure.from_mycbr(project(path, attributes, (), {"odd": 0})).kinds) == ["drive"]


def test_concepts_and_amalgamations_are_chosen_by_name(path):
    van = f"""<concept name="Van"><desc name="load" {simple(LINE, LINE)}</desc>
        <amalgam name="least" type="MINIMUM" active="true"/>
        <amalgam name="both" type="WEIGHTED_SUM" active="false">
        <entry name="drive" active="true" fct="f" weight="3"/>
        <entry name="load" active="true" fct="f" weight="1"/></amalgam></concept>"""
    project(path, {"drive": MODEL["drive"]}, [{"drive": "a"}], more=van)
    for options, message in [
        ({}, "option concept must name one of 'Car', 'Van'"),
        ({"concept": "Van"}, "'least' is MINIMUM"),
        ({"concept": "Car", "ignore": ["drve"]}, "did you mean 'drive'"),
    ]:
        with pytest.raises(ValueError, match=message):
            Measure.from_mycbr(path, **options)
    measure = Measure.from_mycbr(path, concept="Van", amalgamation="both")
    assert measure.weights.to_dict() == {"drive": 0.75, "load": 0.25}
    assert read_cases(path, sheet="Car")["drive"].tolist() == ["a"]


def test_cases_are_typed_as_declared(path):
    attributes = {
        "case": table(["007", "10:30"]),
        "doors": MODEL["doors"],
        "price": MODEL["price"],
        "extras": table("ab", matching="BEST_MATCH NONE NONE"),
    }
    rows = [("007", 2, 0.1 + 0.2, "a;b"), ("10:30", 7, 101, "_unknown_"), ("8", 3, 5, "a")]
    project(path, attributes, [dict(zip(attributes, row, strict=True)) for row in rows])
    with pytest.warns(UserWarning) as caught:
        cases = read_cases(path)
    assert [str(warning.message).partition(", so")[0] for warning in caught] == [
        "case 'c2', attribute 'case': '8' is not a declared symbol",
        "case 'c1', attribute 'price': '101' is outside the declared range, 0 to 100",
    ]
    assert cases.index.tolist() == ["c0", "c1", "c2"] and cases["doors"].dtype == int
    assert cases.loc["c0"].tolist() == ["007", 2, 0.1 + 0.2, ["a", "b"]]
    assert cases.isna().sum().tolist() == [1, 0, 1, 1]
    with pytest.raises(ValueError, match="case 'c0', attribute 'doors': 'two' is not a number"):
        read_cases(project(path, attributes, [{"doors": "two"}]))


ENTITIES = '<!DOCTYPE p [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><Project name="&b;"/>'


@pytest.mark.parametrize("read", [Measure.from_mycbr, read_cases])
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"myCB": "<Project/>"}, r"holds 0 \.myCBR files"),
        ({"myCBR": "<Project><model>"}, "model is damaged XML"),
        ({"myCBR": '<?xml version="1.0" encoding="none"?><Project/>'}, "damaged XML"),
        ({"myCBR": "<Project/>"}, "no concept"),
        ({"myCBR": ENTITIES}, "declares a DTD or XML entities"),
        ({"myCBR": " " * 5_000_000}, "500 times its packed size"),
    ],
)
def test_a_bad_model_is_refused(path, read, members, message):
    with pytest.raises(ValueError, match=rf"cars\.prj.*{message}"):
        read(build.pack(path, **members))


def test_a_bad_case_base_is_refused(path, monkeypatch):
    with zipfile.ZipFile(project(path, MODEL, cars())) as archive:
        model = archive.read("p.myCBR").decode("latin-1")
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="past the limit of 100"):
        patch.setitem(LIMITS, "bytes in a myCBR case base", 100)
        read_cases(path)
    with pytest.raises(ValueError, match="case base declares a DTD or XML entities"):
        read_cases(build.pack(path, myCBR=model, myCB=ENTITIES))


def test_a_cut_or_altered_archive_is_refused_or_unharmed(path):
    whole = project(path, MODEL, cars(3)).read_bytes()
    expected = Measure.from_mycbr(path)
    for position in range(0, len(whole), 13):
        path.write_bytes(whole[:position])
        with pytest.raises(ValueError, match="is damaged, or is not a myCBR project"):
            Measure.from_mycbr(path)
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 255]) + whole[position + 1 :])
        try:
            assert Measure.from_mycbr(path) == expected
        except ValueError as error:
            assert "cars.prj" in str(error)


def test_an_imported_model_is_a_better_start_than_nothing(path):
    attributes = MODEL | {
        "fuel": table("wxyz", ("w", "x", 0.9), ("x", "y", 0.5)),
        "code": MODEL["doors"],
    }
    rows = [car | {"code": 2 + row % 5} for row, car in enumerate(cars(60))]
    project(path, attributes, rows, {"code": None, "price": 6})
    cases, imported = read_cases(path), Measure.from_mycbr(path)
    genes = imported.genes.copy()
    genes[:2] *= 2
    utility = pd.DataFrame(Measure(imported.schema, genes).similarity(cases, cases), cases.index)
    orders = {query: cases.index[np.argsort(-row)[1::6]] for query, row in utility.iterrows()}
    few = Feedback.from_rankings(list(orders.items())[:3])
    seeded, fresh = (
        MeasureLearner(seeds=seeds, generations=20, random_state=0).fit(cases, few).measure_
        for seeds in ([path], "auto")
    )
    wrong = [
        m.evaluate(cases, Feedback.from_rankings(orders))["wrong_pairs"] for m in (seeded, fresh)
    ]
    assert wrong[0] < 0.6 * wrong[1]
    assert seeded.weights.idxmin() in ("code", "age")
    assert seeded.local("colour")("red", "pink") == 1
    assert seeded.local("fuel")("w", "x") == 0.9  # no case has this symbol
