"""Matches from files, through the commands."""

import html

import pandas as pd
import pytest
from commands import printed, refusal, run
from records import catalogue, marked, retyped

from simlearn import Feedback, Measure, read_feedback, write_report
from simlearn.feedback.files import write_feedback

QUICK = ["--generations", 6, "--jobs", 1, "--quiet"]
CASES = catalogue(80)
QUERIES = retyped(CASES)
PAIRS = marked(80)


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """A folder with the files and the measure, and what learning it printed."""
    folder = tmp_path_factory.mktemp("shops")
    CASES.rename_axis("id").to_csv(folder / "theirs.csv")
    QUERIES.rename_axis("id").to_csv(folder / "ours.csv")
    PAIRS[:300].to_csv(folder / "marked.csv", index=False)
    PAIRS[300:].to_csv(folder / "new.csv", index=False)
    files = "--feedback", folder / "marked.csv", "--out", folder / "m.json"
    return folder, run("learn", *tables(folder), *files, *QUICK)


def tables(folder):
    return folder / "theirs.csv", "--queries", folder / "ours.csv"


def test_learning_and_evaluating_show_precision_recall_and_calibration(shops):
    folder, learning = shops
    assert "300 pairs for 60 queries, 60 matching" in learning.stderr
    for said in ("60 held-back pairs", "precision", "recall", "calibration_error", "probability"):
        assert said in learning.stdout
    arguments = "evaluate", folder / "m.json", *tables(folder), "--feedback", folder / "new.csv"
    figures = printed(*arguments).set_index("figure")
    measure = Measure.load(folder / "m.json")
    expected = measure.evaluate(CASES, Feedback.from_matches(PAIRS[300:]), QUERIES)
    assert figures["measure"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-6)
    assert figures["default"].notna().all()
    by_pair = printed(*arguments, "--by-list")
    assert len(by_pair) == 100 and by_pair["error"].is_monotonic_decreasing


def test_match_prints_what_the_measure_finds(shops):
    folder, _ = shops
    measure = Measure.load(folder / "m.json")
    found = printed("match", folder / "m.json", *tables(folder), "--details")
    expected = measure.match(QUERIES, CASES)
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False)
    assert found["title (case)"].tolist() == CASES["title"][found["case"]].tolist()
    within = printed("match", folder / "m.json", folder / "theirs.csv", "--threshold", 0.001)
    assert within["case"].tolist() == measure.match(CASES, threshold=0.001)["case"].tolist() != []


def test_what_match_writes_is_feedback_once_it_is_corrected(shops, recwarn):
    folder, _ = shops
    run("match", folder / "m.json", *tables(folder), "--threshold", 0.01, "-o", folder / "f.csv")
    found = pd.read_csv(folder / "f.csv")
    found["match"] = found["query"].str[1:] == found["case"].str[1:]
    found.to_csv(folder / "f.csv", index=False)
    rows = read_feedback(folder / "f.csv", CASES, QUERIES).to_frame()
    assert (len(rows), rows["match"].sum()) == (len(found), found["match"].sum())
    assert not recwarn


def test_match_scores_a_file_of_pairs_in_its_order(shops):
    folder, _ = shops
    (folder / "ask.csv").write_text("left,right,note\nq7,c7,x\nq1,c30,y\nq7,c7,z\n")
    arguments = "match", folder / "m.json", *tables(folder), "--pairs", folder / "ask.csv"
    scored = printed(*arguments, "--column", "query=left", "--column", "case=right")
    assert scored["match"].tolist() == [True, False, True]
    assert "no column for the query" in refusal(*arguments)
    (folder / "ask.csv").write_text("query,case\nq7,c7\nq1,c300\n")
    assert "line 3" in refusal(*arguments)
    Measure.default(CASES).save(folder / "plain.json")
    assert "no probability" in refusal("match", folder / "plain.json", *tables(folder))


def test_the_report_shows_held_back_figures_and_a_wrong_mark(shops):
    folder, _ = shops
    slipped = PAIRS[300:].assign(match=PAIRS["match"] & (PAIRS["query"] != "q70"))
    slipped.to_csv(folder / "slipped.csv", index=False)
    files = "--feedback", folder / "marked.csv", "--held-back", folder / "slipped.csv"
    run("report", folder / "m.json", *tables(folder), *files, "--folds", 0, "-o", folder / "r.html")
    page = html.unescape((folder / "r.html").read_text(encoding="utf-8"))
    section = page.split('<section id="matches">')[1].split("</section>")[0]
    for said in (
        "100 held-back pairs",
        "Precision",
        "Recall",
        "Calibration",
        CASES["title"]["c70"],
    ):
        assert said in section


def test_the_report_judges_ratings_and_a_measure_without_a_probability(tmp_path):
    lone = PAIRS.groupby("query").sample(1, random_state=0)
    ratings = Feedback.from_utilities(lone.assign(utility=5.0 * lone["match"]))
    for feedback, said in ((ratings, "Two rated pairs"), (Feedback.from_matches(PAIRS), "Recall")):
        training, test = feedback.split(0.5, random_state=0)
        page = tmp_path / "r.html"
        write_report(
            Measure.default(CASES), page, CASES, training, QUERIES, held_back=test, folds=0
        )
        assert said in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("case1,case2,similarity\na,b,1\nc,d,0\na,b,1\n", [True, False, True]),
        ("case1,case2,distance\na,b,0\nc,d,1\n", [True, False]),
        ("query,case,score\na,b,1\nc,d,0\ne,f,0\n", [True, False, False]),
        ("query,case,score\na,b,1\na,d,0\n", None),
        ("case1,case2,similarity\na,b,1\nc,d,0\ne,f,0.5\n", None),
    ],
)
def test_pairs_with_only_zeros_and_ones_are_matches(tmp_path, text, marks):
    (tmp_path / "pairs.csv").write_text(text)
    feedback = read_feedback(tmp_path / "pairs.csv")
    rows = feedback.to_frame()
    assert (sorted(rows["match"]) if "match" in rows else None) == (marks and sorted(marks))
    assert rows["utility"][0] == rows["utility"].max()
    write_feedback(feedback, tmp_path / "again.csv")
    assert list(read_feedback(tmp_path / "again.csv").to_frame()) == list(rows)
