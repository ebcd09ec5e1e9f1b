import zipfile

import mycbr_projects as build
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_measures import NOT_IN_MYCBR, mixed_cases, random_measure, with_gaps
from mycbr_projects import PlainMyCBR

from simlearn import Measure, read_cases
from simlearn.base.limits import LIMITS
from simlearn.cases.kinds import Levels, Merit, Number
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure

pytestmark = pytest.mark.filterwarnings("error", "ignore:myCBR gets")
CASES = mixed_cases().drop(columns=NOT_IN_MYCBR)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cars.prj"


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.integers(0, 1000))
def test_mycbr_scores_as_we_do_and_so_does_the_import(tmp_path_factory, seed):
    path = tmp_path_factory.mktemp("export") / "cars.prj"
    cases = mixed_cases(seed).drop(columns=NOT_IN_MYCBR)
    measure = random_measure(cases[:8], seed)  # the other cases lie past the curves' ends
    cases.iloc[-3:, cases.columns.get_loc("drive")] = ["new", "NEW", "other"]
    cases.iloc[-2:, cases.columns.get_loc("size")] = ["XXL", "xl"]
    measure.to_mycbr(path, cases)
    expected, back = measure.similarity(cases, cases), read_cases(path)
    np.testing.assert_allclose(PlainMyCBR(path).scores(), expected, atol=1e-9)
    np.testing.assert_allclose(Measure.from_mycbr(path).similarity(back, back), expected, atol=1e-9)
    assert back.index.equals(cases.index)
    pd.testing.assert_frame_equal(back[["price", "doors"]], cases[["price", "doors"]], rtol=0)


@pytest.mark.parametrize("values", [[0, 100], [5, 5], [-1e-9, 3e-9], [1e15, 1e15 + 8]])
def test_no_query_in_the_range_falls_into_the_trap(path, values):
    cases = pd.DataFrame({"x": values})
    measure = random_measure(cases)
    measure.to_mycbr(path, cases)
    theirs = PlainMyCBR(path)
    least, most = (float(theirs.attributes["x"].get(end)) for end in ("min", "max"))
    queries = pd.DataFrame({"x": [*np.linspace(least, most, 9), *values]})
    assert least <= values[0] - np.ptp(values) and most >= values[1] + np.ptp(values)
    expected = measure.similarity(queries, cases)
    np.testing.assert_allclose(theirs.scores(queries.to_dict("records")), expected)


def test_other_scales_are_named_for_what_they_hold(path):
    cases = pd.DataFrame(
        {
            "miles": [0, 99],
            "sold": pd.to_datetime(["1970-01-03", "1971-01-01"]),
            "serial": [2**60, 2**60 + 3],
        }
    )
    with pytest.warns(UserWarning, match="myCBR gets .* give its queries in that form") as caught:
        random_measure(cases).to_mycbr(path, cases)
    assert len(caught) == 3
    assert read_cases(path).loc[1].to_dict() == pytest.approx(
        {"ln(miles + 1)": np.log(100), "sold (days since 1970)": 365, f"serial - {2**60}": 3}
    )


def test_a_partial_query_keeps_its_ranking(path):
    cases = CASES.assign(price=CASES["price"].mask(CASES["doors"] == 3))
    measure, query = random_measure(cases), {"doors": 4, "drive": "fwd"}
    measure.to_mycbr(path, cases)
    share = measure.weights[list(query)].sum()
    np.testing.assert_allclose(
        PlainMyCBR(path).scores([query]), share * measure.similarity(query, cases)
    )


def test_gaps_are_exact_in_one_attribute_and_bounded_in_several(path):
    full = CASES[["price", "doors", "drive"]]
    measure, queries = random_measure(full), full.to_dict("records")

    def difference(cases):
        measure.to_mycbr(path, cases)
        return np.abs(PlainMyCBR(path).scores(queries) - measure.similarity(full, cases)).max()

    assert difference(full.assign(drive=with_gaps(full)["drive"])) < 1e-12
    with pytest.warns(UserWarning, match="one similarity for all missing values") as caught:
        largest = difference(with_gaps(full))
    assert str(caught[0].message).endswith(f"by at most {largest:.2g}")


def test_other_columns_travel_with_the_cases(path):
    cases = CASES[["price"]].assign(advice='say "yes"\n\t& go', profit=2.5, code=2**62 + 1)
    Measure.default(cases[["price"]]).to_mycbr(path, cases)
    assert read_cases(path).iloc[0].tolist()[1:] == ['say "yes"\n\t& go', 2.5, str(2**62 + 1)]
    assert list(Measure.from_mycbr(path).kinds) == ["price"]


def test_an_imported_taxonomy_goes_back_as_a_taxonomy(path):
    nodes = ("pink", 1, "red"), ("red", 0.6, "colour"), ("rust", 1, "red"), ("blue", 1, "colour")
    cases = [{"colour": node[0]} for node in nodes]
    build.project(path, {"colour": build.taxonomy("colour", *nodes)}, cases)
    before = PlainMyCBR(path).scores()
    Measure.from_mycbr(path).to_mycbr(path, read_cases(path))
    after = PlainMyCBR(path)
    assert after.attributes["colour"].find("fct").get("type") == "Taxonomy"
    np.testing.assert_array_equal(after.scores(), before)


def test_sets_texts_and_vectors_are_refused_by_name_unless_they_have_no_weight(path):
    cases = mixed_cases()
    measure = random_measure(cases)
    with pytest.raises(ValueError, match=r"'extras' .* set .*'title' .* text .*'photo' .* vector"):
        measure.to_mycbr(path, cases)
    genes = measure.genes.copy()
    genes[[measure.schema.position(name) for name in NOT_IN_MYCBR]] = 0
    measure = Measure(measure.schema, genes)
    measure.to_mycbr(path, cases)
    np.testing.assert_allclose(PlainMyCBR(path).scores(), measure.similarity(cases, cases))


def test_what_would_break_in_mycbr_is_written_otherwise(tmp_path):
    path = tmp_path / "50% #1?.prj"
    cases = pd.DataFrame({"used": [True, False], "sold": [False, True]}, ["query", "query_"])
    with pytest.warns(UserWarning, match="that case is 'query__'"):
        Measure.default(cases[["used"]]).to_mycbr(path, cases)
    assert PlainMyCBR(path).cases["query__"] == {"used": "true", "sold": "false"}
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["50_ _1_.myCBR", "50_ _1_.myCB"]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(1, 13), st.integers(14, 90))
def test_no_interpolation_rounds_above_one(tmp_path_factory, flat, end):
    path = tmp_path_factory.mktemp("export") / "cars.prj"
    cases = pd.DataFrame({"x": np.arange(20) / 10})
    measure = Measure(
        Schema([Number(name="x", points=(-1, 0, flat / 10, end / 10))]), [1, 0, 1, 1, 0, 0]
    )
    measure.to_mycbr(path, cases)
    np.testing.assert_allclose(
        PlainMyCBR(path).scores(), measure.similarity(cases, cases), atol=1e-9
    )


def test_a_structure_is_refused_by_its_parts(path):
    own = Measure.default(CASES[["price", "doors"]]).schema.attributes
    drive = Levels.of(CASES["drive"], "symbol", 3)
    again = own[0].model_copy(update={"name": "price again", "reads": "price"})
    schema = Schema([*own, again, Merit.over(drive)], [drive])
    structure = Structure((Group((0, 1), "best"),), "weakest", (((1.0,) * 4,) * 3,))
    parts = r"'price again'.*'drive \(merit\)'.*context 'drive'.*best of 'price', 'doors'.*weakest"
    with pytest.raises(ValueError, match=parts + '.*structure="sum"'):
        Measure(schema, schema.default_genes(), structure).to_mycbr(path, CASES)


def test_only_a_table_without_zeros_can_be_too_large(path, monkeypatch):
    monkeypatch.setitem(LIMITS, "cells in a myCBR table", 100)
    cases = pd.DataFrame({"town": list("abcdefghijk")})
    Measure.default(cases).to_mycbr(path, cases)
    np.testing.assert_array_equal(PlainMyCBR(path).scores(), np.eye(11))
    with pytest.raises(ValueError, match=r"'town' \(121 cells"):
        random_measure(cases).to_mycbr(path, cases)


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (pd.DataFrame({"drive": ["_unknown_"]}), "keeps the symbol '_unknown_'"),
        (pd.DataFrame({"drive": ["a\x07"]}), "'drive' .*control character"),
        (pd.DataFrame({"drive": ["a"], "note": ["\x07"]}), "case '0': .*control character"),
        (pd.DataFrame({"drive": ["a", "b"]}, [7, "7"]), "duplicate labels: '7'"),
        (pd.DataFrame({"drive": ["a"], 1: [2], "1": [2]}), "two attributes would be called '1'"),
        (pd.DataFrame({"driv": ["a"]}), "lack the column 'drive'"),
        (pd.DataFrame({"drive": []}), "needs cases"),
    ],
)
def test_a_refusal_leaves_the_old_file(path, cases, message):
    path.write_text("old")
    with pytest.raises(ValueError, match=message):
        Measure.default(pd.DataFrame({"drive": ["a", "b"]})).to_mycbr(path, cases)
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]
