import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import Feedback, read_feedback, write_feedback

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, *tables, **options):
        (path := tmp_path / "feedback.csv").write_text(text.replace(" / ", "\n"))
        return read_feedback(path, *tables, **options)

    return read


def orders(feedback):
    """Each list, as in `a > b = c`."""
    return [
        " > ".join(
            " = ".join(sorted(map(str, tied["case"]))) for _, tied in rows.groupby(-rows["utility"])
        )
        for _, rows in feedback.to_frame().groupby("list")
    ]


@pytest.mark.parametrize("place", ["position", "rank", "Place"])
@pytest.mark.parametrize("top", [0, 1])
def test_clicks_count_and_their_places_are_kept(read, place, top):
    feedback = read(f"qid,item_id,{place},click / q,a,{top},0 / q,b,{top + 1},1")
    assert feedback.to_frame()[["case", "position"]].values.tolist() == [["b", 2], ["a", 1]]
    roles = {"qid": "query", "item_id": "case", place: "position", "click": "chosen"}
    assert feedback.column_roles == roles


@pytest.mark.parametrize(
    ("shown", "values", "role"),
    [
        ("position", ("0", "1"), "chosen"),
        ("position", ("", "x"), "chosen"),
        ("position", ("0.5", "31.5"), "utility"),
        ("rank", ("no", "yes"), "chosen"),
        ("score", ("0", "1"), "chosen"),
    ],
)
def test_a_column_that_may_be_the_outcome_has_to_be_settled(read, shown, values, role):
    text = f"query,case,{shown},bought / q,a,1,{values[0]} / q,b,2,{values[1]}"
    with pytest.raises(ValueError, match=f"may be the outcome.*{role}=bought.*ignore=bought"):
        read(text)
    assert orders(read(text, columns={role: "bought", "ignore": shown})) == ["b > a"]
    assert read(text, columns={"ignore": "bought"}).column_roles["bought"] == "ignored"


def test_a_column_that_may_tell_lists_apart_has_to_be_settled(read):
    text = "query,visit,case,chosen / q,mon,a,1 / q,mon,b,0 / q,tue,c,0 / q,tue,d,1"
    with pytest.raises(ValueError, match="list=visit or judge=visit"):
        read(text)
    assert orders(read(text, columns={"list": "visit"})) == ["a > b", "d > c"]


@pytest.mark.parametrize(
    "text",
    [
        "query,better,worse,who / q,a,b,ann / q,a,c,bob",
        "query,ranking,who / q,a > b,ann / r,b > a,bob",
        "query,case,chosen,who / q,a,1,1 / q,b,0,0",
        "query,case,utility,who / q,a,1,3.5 / q,b,5,2",
    ],
)
def test_any_other_column_that_may_matter_is_named(read, text):
    with pytest.warns(UserWarning, match="no use is made of the column 'who'"):
        assert read(text).column_roles["who"] == "unused"


def test_columns_that_cannot_matter_pass(read):
    lines = ["row,query,case,position,price,batch,time,note"]
    for row in range(30):
        note = "a close call" * (row == 3)
        lines.append(f"{row},q{row // 3},c{row % 3},{row % 3 + 1},{row % 3}9,A,9:{row:02},{note}")
    assert orders(read(" / ".join(lines))) == ["c0 > c1 > c2"] * 10


def test_unavailable_cases_are_left_out(read):
    text = "query,case,chosen,Avail / ann,car,0,no / ann,bus,1,yes / ann,bike,0,yes"
    assert orders(read(text)) == ["bus > bike"]
    with pytest.raises(ValueError, match=r"line 2.*chosen but not available"):
        read(text.replace("car,0", "car,1"))


@pytest.mark.parametrize(
    ("ranks", "options", "order"),
    [
        ((0, 1, 0, 2), {}, "b > d > a = c"),
        ((-99, 1, -99, 2), {}, "b > d > a = c"),
        ((-1, 1, 3, 2), {}, "b > d > c > a"),
        ((0, 1, 2, 3), {}, "a > b > c > d"),
        ((0, -1, 1, 2), {}, "a > c > d > b"),
        ((2, 0, 1, 3), {"first_rank": 0}, "b > c > a > d"),
        ((2, 0, 1, 3), {"first_rank": 1}, "c > a > d > b"),
    ],
)
def test_unranked_cases_come_last(read, ranks, options, order):
    text = "query,case,rank / q,a,{} / q,b,{} / q,c,{} / q,d,{}".format(*ranks)
    assert orders(read(text, **options)) == [order]


@pytest.mark.parametrize("ranks", [(2, 0, 1), (-1, -2, -3)])
def test_ranks_that_fit_two_readings_are_refused(read, ranks):
    with pytest.raises(ValueError, match="first_rank"):
        read("query,case,rank / q,a,{} / q,b,{} / q,c,{}".format(*ranks))


def test_grades_beside_an_engines_score_may_be_the_outcome(read):
    text = "query,case,score,label / q,a,0.9,0 / q,b,0.5,3 / q,c,0.1,2"
    with pytest.raises(ValueError, match="utility=label"):
        read(text)
    assert orders(read(text, columns={"utility": "label", "ignore": "score"})) == ["b > c > a"]


@pytest.mark.parametrize(("name", "yes", "no"), [("in_stock", 1, 0), ("sold_out", 0, 1)])
def test_a_flag_that_every_chosen_case_shares_may_be_its_availability(read, name, yes, no):
    lists = [f"{q},a,1,{yes} / {q},b,0,{no} / {q},c,0,{(yes, no)[q % 2]}" for q in range(12)]
    text = " / ".join([f"query,case,chosen,{name}", *lists])
    with pytest.raises(ValueError, match=f"available={name}"):
        read(text)
    assert len(read(text, columns={"ignore": name})) == 12


def test_a_grid_is_read_either_way_once_that_is_said(read):
    text = "query,Item 1,Item 2,Item 3,Item 4 / a,2,3,4,1"
    with pytest.raises(ValueError, match="option grid"):
        read(text)
    assert orders(read(text, grid="ranks")) == ["4 > 1 > 2 > 3"]
    assert orders(read(text, grid="cases")) == ["2 > 3 > 4 > 1"]
    assert orders(read(text, grid="utilities")) == ["3 > 2 > 1 > 4"]
    cases = pd.DataFrame(index=["a", "Item 1", "Item 2", "Item 3", "Item 4"])
    assert orders(read(text, cases, grid="ranks")) == ["Item 4 > Item 1 > Item 2 > Item 3"]
    with pytest.raises(ValueError, match="option grid"):
        read(text.replace("Item ", ""))
    assert orders(read("query,1,2,3 / a,3,2,1")) == ["3 > 2 > 1"]
    assert orders(read("query,Item 1,Item 2 / a,17,2")) == ["17 > 2"]


def test_gaps_in_a_grid_are_unranked_or_unrated(read):
    text = "query,user,tea,milk,beer / a,ann,2,,1"
    assert orders(read(text, grid="ranks")) == ["beer > tea > milk"]
    assert orders(read(text, grid="utilities")) == ["tea > beer"]


@pytest.mark.parametrize("header", ["query,case,match", "case1,case2,is_duplicate"])
def test_every_pair_of_a_file_of_matches_is_kept(read, header):
    frame = read(f"{header} / a,x,yes / a,x,no / b,y,TRUE / c,z,0").to_frame()
    pairs = [["a", "x", True], ["a", "x", False], ["b", "y", True], ["c", "z", False]]
    assert frame[["query", "case", "match"]].values.tolist() == pairs


def test_judges_are_kept_in_every_form(read):
    for text in (
        "query,case,rating,annotator / q,a,2,ann / q,b,1,ann / q,a,1,bob / q,b,2,bob",
        "query,better,worse,Judge / q,a,b,ann / q,b,a,bob",
        "query,ranking,user_id / q,a > b,ann / q,b > a,bob",
    ):
        assert read(text).to_frame()["judge"].tolist() == ["ann", "ann", "bob", "bob"]


def test_a_gap_among_the_judges_splits_no_list(read):
    with pytest.raises(ValueError, match="line 3, column 'judge': the judge is missing"):
        read("query,case,rank,judge / q,a,1,ann / q,b,2, / q,c,3,")


def test_cases_that_have_left_can_be_skipped(read):
    cases = pd.DataFrame(index=list("abc"))
    text = "query,ranking / a,b > gone > c / lost,a > b"
    with pytest.raises(ValueError, match="skip_unknown_cases"):
        read(text, cases)
    with pytest.warns(UserWarning, match="skipped 3 of 5 judged cases.*'gone', 'lost'"):
        assert orders(read(text, cases, skip_unknown_cases=True)) == ["b > c"]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "parquet"])
@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    forms=st.sets(st.sampled_from(range(3)), min_size=1),
    judge=st.sampled_from([None, 7, "007"]),
    marks=st.lists(st.booleans(), min_size=3, max_size=3),
)
def test_judges_positions_and_matches_are_written_and_read_back(ending, forms, judge, marks):
    rows = pd.DataFrame({"query": "q", "case": list("abc"), "judge": judge})
    parts = [
        Feedback.from_choices(rows.assign(chosen=marks, position=[2, 3, 7])),
        Feedback.from_matches(rows.assign(match=marks, case=list("aab"))),
        Feedback.from_rankings({"q": ["a", "b", "c"]}),
    ]
    feedback = sum(parts[form] for form in forms)
    with tempfile.TemporaryDirectory() as folder:
        write_feedback(feedback, path := Path(folder, f"feedback.{ending}"))
        pd.testing.assert_frame_equal(read_feedback(path).to_frame(), feedback.to_frame())
