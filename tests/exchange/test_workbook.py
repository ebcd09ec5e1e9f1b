import numpy as np
import openpyxl
import pandas as pd
import pytest
from commands import printed, refusal, run
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_measures import mixed_cases, random_measure
from structured_measures import structured_measure

from simlearn import Measure, read_knowledge, write_workbook

CASES = mixed_cases()
MIXED = random_measure(CASES)
SHOP = pd.DataFrame({"price": [400, 600, 800, 500], "drive": ["ROM", "RW", "DVD", "RW"]})
PLAIN = Measure.default(SHOP)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edited(measure, *edits):
    """Each edit is (sheet, cell, value), (sheet, a new row), or (sheet, a row to delete)."""
    write_workbook(measure, "m.xlsx")
    book = openpyxl.load_workbook("m.xlsx")
    for sheet, what, *value in edits:
        if value:
            book[sheet][what] = value[0]
        elif isinstance(what, int):
            book[sheet].delete_rows(what)
        else:
            book[sheet].append(what)
    book.save("m.xlsx")
    return "m.xlsx"


@settings(derandomize=True, deadline=None, max_examples=5)
@given(st.integers(0, 1000))
def test_an_unedited_workbook_is_the_same_measure(tmp_path_factory, seed):
    path = tmp_path_factory.mktemp("books") / "m.XLSX"
    for measure in (structured_measure(seed)[0], random_measure(CASES, seed)):
        write_workbook(measure, path)
        assert Measure.load(path) == measure


def test_a_workbook_that_was_sorted_and_saved_with_fewer_digits_states_nothing():
    write_workbook(MIXED, "m.xlsx")
    sheets = pd.read_excel("m.xlsx", None)
    with pd.ExcelWriter("m.xlsx") as writer:
        for title, table in sheets.items():
            table = table if title == "as written" else table.iloc[::-1].assign(mine="a note")
            table = table.drop(columns="mine") if "query ↓, case →" in table else table
            table.to_excel(writer, sheet_name=title, index=False, startrow=2, float_format="%.15g")
    assert Measure.load("m.xlsx") == MIXED
    with pytest.raises(ValueError, match=r"no number in m\.xlsx was changed"):
        read_knowledge("m.xlsx")


def test_edits_of_weights_points_and_cells():
    measure = Measure.load(
        edited(
            PLAIN,
            ("weights", "C2", 1.5),
            ("weights", "D3", "25 %"),
            ("curves", ["price", None, 100, "0,2"]),
            ("curves", 2),
            ("drive", "C2", 0.7),
        )
    )
    assert measure.weights.tolist() == [0.75, 0.25]
    np.testing.assert_allclose(measure.local("price")(0, [-400, 50, 100, 250]), [1, 0.6, 0.2, 0.1])
    assert measure.local("drive")(["DVD", "ROM", "RW"], ["ROM", "DVD", None]).tolist() == [
        0.7,
        0,
        0.25,
    ]


def test_edits_of_an_order_a_tree_and_a_ratio_equal_the_methods():
    edits = ("size", "C2", 0.1), ("body", "C3", 0.9), ("curves", ["miles", None, 1.25, 0.3])
    expected = MIXED.with_cell("size", "S", "M", 0.1).with_node("body", "open", 0.9)
    assert Measure.load(edited(MIXED, *edits)) == expected.with_point("miles", 0.3, ratio=1.25)


def test_edits_of_a_large_table():
    towns = Measure.default(pd.DataFrame({"town": [f"t{n}" for n in range(220)]}))
    towns = towns.with_cell("town", "t1", "t2", 0.8)
    edits = ("town", 3), ("town", "C3", 0.1), ("town", ["t5", "T7", 0.6])
    local = Measure.load(edited(towns, *edits)).local("town")
    assert local(["t1", "t5", "t7"], ["t2", "t7", "t5"]).tolist() == [0.1, 0.6, 0.1]


def test_edits_of_merits_and_factors_equal_the_methods():
    measure = structured_measure(2)[0]
    edits = [
        ("merits", "D2", 0.99),
        ("merits", ["price (merit by purpose)", "sport", 333, 0.5]),
        ("contexts", "D2", 7),
        ("contexts", ["purpose", "business", "days", 0]),
    ]
    expected = measure.with_merit("stars", 1, 0.99).with_merit("price", 333, 0.5, when="sport")
    expected = expected.with_factor("days", 0, when={"purpose": "business"})
    document = expected.to_dict()
    dict(map(tuple, document["contexts"][0]["factors"]))["price"][0] = 7
    assert Measure.load(edited(measure, *edits)) == Measure.from_dict(document)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("weights", "C2", -1), "'weights', cell C2: a weight must be"),
        (("weights", "C3", "much"), "cell C3: 'much' is not a number"),
        (("weights", "C3", "1,500"), "cell C3: '1,500' is not a number"),
        (("weights", "C3", "=C2*2"), "cell C3: the formula's result was never saved"),
        (("weights", "B2", "date"), "cell B2: the kind cannot be changed"),
        (("weights", "A2", "prise"), "cell A2: unknown attribute 'prise' .did you mean 'price'"),
        (("weights", "H2", 80), "cell H2: a confidence must be"),
        (("weights", 3), "'weights' has lost 'drive'"),
        (("curves", "D2", 1.2), "'curves', cell D2: a similarity must be a number from 0 to 1"),
        (("curves", "D3", 0.9), "cell D3: equal values always score 1"),
        (("curves", ["price", None, 400, 0.5]), "cell C5: 'price' has this position twice"),
        (("curves", [None, None, 40, 0.5]), "cell A5: it needs the attribute's name"),
        (("curves", ["drive", None, 40, 0.5]), "cell A5: 'drive' does not belong"),
        (("drive", "C2", None), "'drive', cell C2: it needs a number"),
        (("drive", "C2", True), "'drive', cell C2: 'True' is not a number"),
        (("drive", "B2", 0.5), "cell B2: equal values always score 1"),
        (("drive", "A3", "RAM"), "cell A3: 'RAM' is not a value of 'drive'"),
        (("drive", "A3", "DVD"), "cell A3: this stands twice"),
        (("as written", "A2", "x"), "'as written' is damaged"),
    ],
)
def test_a_wrong_cell_is_named(edit, message):
    with pytest.raises(ValueError, match=message):
        Measure.load(edited(PLAIN, edit))


def test_other_workbooks_are_refused():
    SHOP.to_excel("cases.xlsx")
    with pytest.raises(ValueError, match="no workbook of a measure"):
        Measure.load("cases.xlsx")


def test_the_changed_cells_are_knowledge_with_a_confidence():
    edits = ("weights", "C2", 1.5), ("weights", "H2", 0.9), ("drive", "C2", 0.7)
    knowledge = read_knowledge(edited(PLAIN, *edits), confidence=0.6)
    price, drive = knowledge.attributes.values()
    assert (price.weight.value, price.weight.confidence, price.estimates) == (0.75, 0.9, [])
    assert drive.weight is None
    assert [e.model_dump(exclude_defaults=True) for e in drive.estimates] == [
        {"query": "DVD", "case": "ROM", "similarity": 0.7, "confidence": 0.6}
    ]
    stated = Measure.from_knowledge(read_knowledge("m.xlsx", changed_only=False), SHOP)
    expected = Measure.load("m.xlsx").similarity(SHOP, SHOP)
    np.testing.assert_allclose(stated.similarity(SHOP, SHOP), expected)


def test_knowledge_keeps_every_kind_and_refuses_what_it_cannot_state():
    edits = ("size", "C2", 0.1), ("body", "C3", 0.9), ("curves", ["miles", None, 1.25, 0.3])
    stated = Measure.from_knowledge(read_knowledge(edited(MIXED, *edits)), CASES)
    assert stated.kinds == MIXED.kinds
    assert stated.local("size")("S", "M") == pytest.approx(0.1)
    assert stated.local("body")("roadster", "cabrio") == pytest.approx(0.9)
    assert stated.local("miles")(99, 124) == pytest.approx(0.3)
    with pytest.raises(ValueError, match="cell E3: knowledge cannot state"):
        read_knowledge(edited(PLAIN, ("weights", "E3", 0.5)))


@pytest.mark.parametrize(
    ("known", "edit", "change"),
    [
        ({"partners": "query"}, "C4", ("with_cell", "pool", "lake")),
        ({"tree": {"water": ["pool", "lake"], "in": ["bar"]}}, "C3", ("with_node", "water")),
    ],
)
def test_the_items_of_a_set_by_best_partner_are_edited(known, edit, change):
    hotels = pd.DataFrame({"extras": [["pool", "bar"], ["lake"], ["bar"]]})
    measure = Measure.default(hotels, {"attributes": {"extras": known}})
    path = edited(measure, ("extras", edit, 0.8))
    method, *place = change
    assert Measure.load(path) == getattr(measure, method)("extras", *place, 0.8)
    for found in Measure.load(path), Measure.from_knowledge(read_knowledge(path), hotels):
        assert found.local("extras")(["pool", "bar"], ["lake", "bar"]) == pytest.approx(0.9)


def test_the_commands_take_a_workbook():
    SHOP.to_csv("shop.csv", index_label="id")
    edited(PLAIN, ("drive", "C2", 0.7))
    run("export", "m.xlsx", "-o", "edited.json")
    assert Measure.load("edited.json") == PLAIN.with_cell("drive", "DVD", "ROM", 0.7)
    pd.testing.assert_frame_equal(
        printed("retrieve", "m.xlsx", "shop.csv"), printed("retrieve", "edited.json", "shop.csv")
    )
    pd.DataFrame({"query": 2, "case": [1, 3, 0], "rank": [1, 2, 3]}).to_csv("f.csv", index=False)
    arguments = ["learn", "shop.csv", "--feedback", "f.csv", "--knowledge", "m.xlsx"]
    run(*arguments, "--generations", "3", "-o", "learned.json")
    assert Measure.load("learned.json").local("drive")("DVD", "ROM") == pytest.approx(0.7)
    edited(PLAIN, ("drive", "C2", 7))
    assert "sheet 'drive', cell C2" in refusal(*arguments, "-o", "learned.json")


def test_a_factor_is_stated_with_the_merits_of_its_context():
    cases = pd.DataFrame({"price": [50, 90, 200, 300], "kind": ["inn", "hotel"] * 2})
    queries = cases.assign(purpose=["work", "work", "fun", "fun"])
    factors = {"price": {"work": 3}, "kind (merit)": {"fun": 2}}
    structure = {
        "merits": [{"of": "kind"}],
        "contexts": [{"column": "purpose", "factors": factors}],
    }
    measure = Measure.from_knowledge({"structure": structure}, cases, queries)
    write_workbook(measure.with_missing("price", 0.4), "merits.xlsx")
    book = openpyxl.load_workbook("merits.xlsx")
    next(row for row in book["contexts"].iter_rows() if row[3].value == 3)[3].value = 6
    book.save("merits.xlsx")
    stated = Measure.from_knowledge("merits.xlsx", cases, queries)
    assert dict(stated.to_dict()["contexts"][0]["factors"]) == {
        "price": [1, 6],
        "kind (merit)": [2, 1],
    }
    whole = read_knowledge("merits.xlsx", changed_only=False)
    assert Measure.from_knowledge(whole, cases, queries).local("price")(90, None) == 0.4
