import io
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from click.testing import CliRunner
from commands import refusal, run, write_shop
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from simlearn import Measure, read_feedback
from simlearn.cli import main
from simlearn.cli.question import question_layout
from simlearn.teaching.answers import UNFIT, Answer, AnswerFile, parse_order

TEACH = "teach", "cases.csv", "--feedback", "answers.csv", "--length", "3", "-j", "1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path)
    return tmp_path


def teach(lines, *options):
    """What was shown, and each question's labels: the query's, and then the cases'."""
    typed = "".join(f"{line}\n" for line in lines)
    result = CliRunner().invoke(main, [*TEACH, *options], typed, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    labels = re.findall(r"Query +1 +2 +3 *\n(.*)\n", result.stdout)
    return result.stdout, [line.split() for line in labels]


def saved():
    return pd.read_csv("answers.csv", dtype=str).to_numpy().tolist()


def test_an_answer_is_saved_and_a_later_sitting_goes_on_and_can_undo_it(folder):
    options = "--queries", "queries.csv", "--out", "measure.json"
    _, (first, second) = teach(["3 1=2"], *options, "--index", "article")  # the input just ends
    query, one, two, three = first
    assert saved() == [[query, "1", three, "1"], [query, "1", one, "2"], [query, "1", two, "2"]]
    assert Measure.load("measure.json").weights.index.tolist() == ["price", "colour", "noise"]

    shown, (resumed, undone) = teach(["u", "q"], *options)
    assert "Going on from 1" in shown and resumed == second
    assert undone[0] == query and sorted(undone) == sorted(first)
    assert not (folder / "answers.csv").exists() and not (folder / "measure.json").exists()


def test_slips_and_skips_save_nothing(folder):
    shown, (first, second, again) = teach(["u", "7", "1 1", "best", "", "s", "u", "q"])
    for message in ("nothing to undo", "no case 7", "named twice", "type the numbers"):
        assert message in shown
    assert second[0] != first[0] and again == first
    assert not (folder / "answers.csv").exists()


def test_learn_reads_the_answers_about_an_unlabelled_table(folder):
    # The first column could pass for the labels that the answers use.
    pd.DataFrame({"size": range(30, 0, -1), "colour": list("rgb") * 10}).to_csv(
        "cases.csv", index=False
    )
    teach(["1=2=3", "2 3 1", "q"], "--out", "taught.json")
    run("learn", "cases.csv", "--feedback", "answers.csv", "--out", "learned.json", "-j", "1")
    assert Measure.load("learned.json") == Measure.load("taught.json")


def test_earlier_feedback_is_used_and_never_written(folder):
    before = (folder / "feedback.csv").read_bytes()
    shown, _ = teach(["q"], "--queries", "queries.csv", "--earlier", "feedback.csv")
    assert "What matters most so far: price" in shown
    other = "teach", "cases.csv", "--queries", "queries.csv", "--feedback"
    assert "earlier feedback" in refusal(*other, "feedback.csv")
    assert "overwrite" in refusal(*other, "cases.csv")
    assert ".csv or .tsv" in refusal(*other, "answers.xlsx")
    assert (folder / "feedback.csv").read_bytes() == before


def test_two_sittings_on_one_file_lose_nothing_and_odd_labels_survive():
    cases = pd.DataFrame({"x": range(4)}, ["007", "=A1", "NA", "a,b"])
    mine, theirs = Answer("007", {"=A1": 1, "NA": 2}), Answer("NA", {"a,b": 1, "007": 2})
    one, other = (AnswerFile("answers.csv", cases, None) for _ in range(2))
    one.add(mine)
    other.add(theirs)
    assert one.read() == [mine, theirs] and len(read_feedback("answers.csv", cases)) == 2
    assert one.remove(mine) == other.read() == [theirs]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(2, 20).flatmap(lambda n: st.permutations(range(1, n + 1))), st.data())
def test_any_typed_order_is_read_back(order, data):
    text = data.draw(st.sampled_from([" ", ",", ", ", " > ", "\t"])).join(map(str, order))
    ranks = parse_order(f" {text} ", len(order))
    assert [ranks[number - 1] for number in order] == list(range(1, len(order) + 1))


@pytest.mark.parametrize("text", ["", "1 <2", "0 1", "=1", "1 2 2", "²", "9" * 5000])
def test_other_text_is_no_order(text):
    with pytest.raises(ValueError, match=r"type the|no case|twice"):
        parse_order(text, 12)


def test_sittings_that_answer_at_the_same_moment_lose_nothing():
    cases = pd.DataFrame({"x": range(30)}).rename(index="c{}".format)
    answers = [Answer(f"c{n}", {"c0": 1, "c1": 2}) for n in range(2, 18)]
    with ThreadPoolExecutor(4) as sittings:
        list(sittings.map(lambda one: AnswerFile("answers.csv", cases, None).add(one), answers))
    assert sorted(AnswerFile("answers.csv", cases, None).read()) == sorted(answers)


@pytest.mark.parametrize("options", [(), ("--queries", "queries.csv")])
def test_cases_that_do_not_fit_come_after_the_best_of_a_second_try(options):
    options = (*options, "--index", "article")
    shown, (first, second) = teach(["n"], *options)
    assert "none of these fits" in shown
    assert second[0] == first[0] and not set(second[1:]) & set(first)
    rejected = [[first[0], "1", case, "-99"] for case in first[1:]]
    assert saved() == rejected

    _, (resumed, third) = teach(["2 1 3"], *options, "--out", "taught.json")
    assert resumed == second and third[0] != first[0]
    assert saved()[:4] == [[first[0], "1", second[2], "1"], *rejected]
    run("learn", "cases.csv", "--feedback", "answers.csv", *options, "-o", "learned.json", "-j", 1)
    assert Measure.load("learned.json") == Measure.load("taught.json")

    teach(["u"], *options)
    assert saved() == rejected


def test_a_second_rejection_moves_on_to_another_query():
    _, (first, second, third) = teach(["none", "0"])
    assert first[0] == second[0] != third[0]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.permutations("cdef"), st.booleans()), max_size=4)
)
def test_any_answers_are_read_back(tmp_path_factory, given):
    cases = pd.DataFrame({"x": range(6)}, list("abcdef"))
    file = AnswerFile(tmp_path_factory.mktemp("answers") / "answers.csv", cases, None)
    answers = [
        Answer(query, {case: UNFIT if unfit else n for n, case in enumerate(order[:3], 1)})
        for query, order, unfit in given
    ]
    for answer in answers:
        file.add(answer)
    assert file.read() == answers


def laid_out(query, cases):
    console = Console(file=io.StringIO(), width=80)
    for part in question_layout(query, cases, 80):
        console.print(part, crop=False)
    shown = console.file.getvalue()
    assert max(map(len, shown.splitlines())) <= 80
    return shown


@pytest.mark.parametrize("n_attributes", [5, 70])
def test_a_question_is_one_table_of_80_columns(n_attributes):
    values = {
        f"an attribute {a}": [f"{a:02}-{n}-value seen" for n in range(6)]
        for a in range(n_attributes)
    }
    table = pd.DataFrame(values).assign(brand="acme")
    shown = laid_out(table[:1].assign(income=1234), table[1:])
    assert all(shown.count(column[n][:10]) == 1 for column in values.values() for n in range(6))
    assert "1234" in shown
    assert ("The same in every case: brand acme" in shown) == (n_attributes == 70)


def test_text_stays_text_and_a_long_one_gets_whole_lines():
    notes = [f"[red]\x1b[2J and then a good many more words, {n}" for n in range(20)]
    cases = pd.DataFrame({"[bold]note": notes, "day": pd.date_range("2024-01-01", periods=20)})
    shown = laid_out(cases[:1], cases)
    assert "\x1b" not in shown and "[bold]note" in shown
    assert all(note.replace("\x1b", " ") in shown for note in notes)
    assert all(f"2024-01-{day:02}" in shown for day in range(1, 21))
