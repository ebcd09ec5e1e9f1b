"""What follows a fit works where attributes are not just the cases' columns."""

import numpy as np
import pytest
import trips
from commands import printed, refusal, run

from simlearn import (
    Measure,
    MeasureLearner,
    read_knowledge,
    write_feedback,
    write_report,
    write_workbook,
)
from simlearn.feedback.splitting import Splitter
from simlearn.structure.structure import Group, Structure

DATA = ("trips.csv", "--feedback", "rankings.csv", "--queries", "guests.csv")
QUICK = ("--generations", 20, "--jobs", 1, "--quiet")


@pytest.fixture(params=[trips.judged, trips.choices])
def files(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases, feedback, queries = request.param()
    cases.to_csv("trips.csv")
    queries.to_csv("guests.csv")
    write_feedback(feedback, "rankings.csv")
    return cases, feedback, queries


def test_the_commands(files, tmp_path):
    assert "gain is more than chance" in run("learn", *DATA, "-o", "m.json", *QUICK).stdout
    measure = Measure.load("m.json")
    assert "purpose" in measure.schema.query_columns and "stars (merit)" in measure.schema.names

    (tmp_path / "k.toml").write_text(
        'attributes.purpose.kind = "symbol"\n'
        'structure.merits = [{ of = "stars", shape = "more_is_better" }]'
    )
    errors = printed("evaluate", "m.json", *DATA, "--knowledge", "k.toml").set_index("error")
    default, stated, learned = errors.loc["wrong_pairs"]
    assert default > stated > 3 * learned

    run("learn", *DATA, "-o", "again.json", "--seed", "m.json", "--hold-back", 0, *QUICK)
    assert set(Measure.load("again.json").schema.names) >= set(measure.schema.names)

    run("report", "m.json", *DATA, "--knowledge", "k.toml", "--folds", 0, "-o", "page.html")
    assert "Weights by purpose" in (tmp_path / "page.html").read_text("utf-8")
    assert 'structure="sum"' in refusal("export", "m.json", "trips.csv", "-o", "m.prj")


def test_a_plain_seed_is_judged_on_queries_with_columns_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases, feedback, queries = trips.judged(n_queries=30)
    cases.to_csv("trips.csv")
    queries.to_csv("guests.csv")
    write_feedback(feedback, "rankings.csv")
    Measure.default(cases).save("seed.json")
    result = run(
        "learn", *DATA, "-o", "m.json", "--seed", "seed.json", "--structure", "sum", *QUICK
    )
    assert "Against the seed" in result.stdout and Measure.load("m.json").is_plain_sum


def test_queries_that_share_nothing_are_told_apart_by_their_own_columns():
    cases, feedback, queries = trips.choices()
    assert Splitter(feedback, cases, queries).n_groups == len(queries)  # only 8 are distinct
    people = queries.assign(persons=1, purpose="leisure", income=np.arange(len(queries)) // 2 * 1.5)
    assert Splitter(feedback, cases, people).groups.tolist() == np.arange(40).repeat(2).tolist()


def test_suggestions_need_no_shared_column():
    cases, feedback, queries = trips.choices()
    learner = MeasureLearner(**trips.QUICK)
    for _ in range(2):
        lists = learner.suggest(queries, cases, 2, length=4)
        assert lists.groupby("query")["case"].nunique().tolist() == [4, 4]
        learner.fit(cases, feedback, queries)


@pytest.mark.parametrize(("within", "between"), [("best", "sum"), ("sum", "weakest")])
def test_a_workbook_states_its_groups_with_its_weights(tmp_path, within, between):
    cases, _ = trips.tables()
    plain = Measure.default(cases).with_weights({"price": 0.4})
    measure = Measure(plain.schema, plain.genes, Structure((Group((0, 2), within),), between))
    write_workbook(measure, tmp_path / "m.xlsx")
    stated = Measure.from_knowledge(read_knowledge(tmp_path / "m.xlsx", changed_only=False), cases)
    np.testing.assert_allclose(stated.similarity(cases, cases), measure.similarity(cases, cases))


def test_the_report_finds_the_plausible_ranges_of_a_structure_that_a_search_would_not(tmp_path):
    cases, feedback, queries = trips.judged(n_queries=8)
    structure = {
        "groups": [{"attributes": ["days", "beds"], "combine": "best"}],
        "merits": [{"of": "region"}],
    }
    measure = Measure.from_knowledge({"structure": structure}, cases, queries)
    by_hand = measure.with_factor("days", 2, when={"season": "winter"})
    for one, words in ((measure, "plausible range: 90%"), (by_hand, "no plausible ranges")):
        write_report(one, tmp_path / "page.html", cases, feedback, queries, folds=2, n_jobs=1)
        assert words in (tmp_path / "page.html").read_text("utf-8")
