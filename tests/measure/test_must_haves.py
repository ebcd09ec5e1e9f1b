"""A must-have holds wherever the measure goes."""

import numpy as np
import pandas as pd
import pytest
import trips
from commands import printed, refusal, run
from servers import Server

from simlearn import (
    AnyOf,
    Between,
    CaseRegressor,
    Feedback,
    Measure,
    MeasureLearner,
    read_knowledge,
    write_workbook,
)

BEDS = "beds >= query.persons"
KNOWLEDGE = {"must_have": [BEDS, "stars > 1"], "attributes": {"beds": {"kind": "ignore"}}}
CASES, QUERIES = trips.tables()
MEETS = (CASES["beds"].to_numpy() >= QUERIES[["persons"]].to_numpy()) & (
    CASES["stars"].to_numpy() > 1
)


@pytest.fixture(scope="module")
def measure():
    return Measure.from_knowledge(KNOWLEDGE, CASES)


def test_a_case_that_fails_scores_nothing(measure):
    free = measure.with_must_haves([]).similarity(QUERIES.drop(columns="purpose"), CASES)
    queries = QUERIES.drop(columns="purpose")
    assert (measure.similarity(queries, CASES) == free * MEETS).all()
    rows = np.arange(len(QUERIES))
    expected = (free * MEETS)[rows, rows]
    assert measure.contributions(queries, CASES[:80]).sum(axis=1).tolist() == pytest.approx(
        expected
    )
    pairs = list(zip(CASES.to_dict("records"), queries.to_dict("records"), strict=False))
    assert measure.to_cbrkit()(pairs) == pytest.approx(expected)
    assert [measure.to_cbrkit()(*pair) for pair in pairs[:9]] == pytest.approx(expected[:9])


def test_explain_names_what_fails(measure):
    case = {**CASES.iloc[0], "beds": 1, "stars": 3}
    parts = measure.explain({"price": 500, "persons": 2}, case)
    assert parts.index[-1] == f"must have {BEDS}" and parts["contribution"].sum() == 0
    assert measure.explain({"price": 500, "persons": 1}, case)["contribution"].sum() > 0
    assert f"only offered if {BEDS}." in measure.describe()


@pytest.mark.parametrize("where", [None, "days < query.days", lambda query, c: c.days < query.days])
def test_retrieval_offers_just_the_cases_that_qualify(measure, where):
    queries = QUERIES.drop(columns="purpose")
    allowed = MEETS & (where is None or CASES["days"].to_numpy() < queries[["days"]].to_numpy())
    index = measure.index(CASES[:50]).add(CASES[50:])
    for found in (
        measure.retrieve(queries, CASES, 500, where=where),
        index.retrieve(queries, 500, where=where),
    ):
        offered = pd.crosstab(found["query"], found["case"])
        offered = offered.reindex(index=queries.index, columns=CASES.index, fill_value=0)
        assert (offered.to_numpy() == allowed).all()
    nearest = index.nearest(queries.iloc[0].to_dict(), 500, where=where)
    assert {label for label, _ in nearest} == set(CASES.index[allowed[0]])


def test_an_index_follows_its_changes_from_query_to_query(measure):
    index = measure.index(CASES)
    for step, (label, query) in enumerate(QUERIES[:30].drop(columns="purpose").iterrows()):
        found = index.nearest(query.to_dict(), 5)
        assert found == index.nearest(query, 5), label  # a Series is read as a table
        if step % 3 == 0:
            index.update(pd.Series({"beds": 0}, name=found[0][0]))


def test_a_query_may_leave_it_open_or_give_a_range(measure):
    def least_beds(**query):
        return CASES["beds"][measure.retrieve({"days": 7, **query}, CASES, 500)["case"]].min()

    assert [least_beds(), least_beds(persons=None), least_beds(persons=Between(3, 5))] == [1, 1, 3]
    assert least_beds(persons=AnyOf(4, 6)) == 4


def test_it_survives_files_and_changes(measure, tmp_path):
    changed = measure.with_weights({"price": 0.5}).with_point("days", 0.1, difference=3)
    changed = changed.with_factor("price", 2, when={"purpose": "business"})
    changed.save(tmp_path / "m.json")
    write_workbook(changed, tmp_path / "m.xlsx")
    copies = [Measure.load(tmp_path / name) for name in ("m.json", "m.xlsx")]
    assert [m.must_haves for m in (*copies, changed.untrained())] == [KNOWLEDGE["must_have"]] * 3
    assert read_knowledge(tmp_path / "m.xlsx", changed_only=False).must_have == measure.must_haves
    with pytest.raises(ValueError, match="myCBR cannot hold the must-have"):
        measure.to_mycbr(tmp_path / "m.prj", CASES)


def test_learning_sees_only_the_cases_that_qualify():
    def strict(query, cases):
        fails = (cases["beds"] < query["persons"]) | (cases["stars"] == 1)
        return trips.teacher(query, cases) - 100 * fails

    cases, feedback, queries = trips.judged(strict)
    learner = MeasureLearner(KNOWLEDGE, **trips.QUICK).fit(cases, feedback, queries)
    rows = feedback.to_frame()
    met = MEETS[queries.index.get_indexer(rows["query"]), cases.index.get_indexer(rows["case"])]
    without = MeasureLearner(KNOWLEDGE | {"must_have": []}, **trips.QUICK)
    without.fit(cases, Feedback(rows[met]), queries)
    assert learner.measure_ == without.measure_.with_must_haves(KNOWLEDGE["must_have"])
    errors = [one.measure_.evaluate(cases, feedback, queries) for one in (learner, without)]
    assert errors[0]["top_k"] < errors[1]["top_k"] / 2
    for asking in (learner, MeasureLearner(KNOWLEDGE, random_state=0)):
        lists = asking.suggest(queries, cases, 3)
        pairs = queries.index.get_indexer(lists["query"]), cases.index.get_indexer(lists["case"])
        assert len(lists) == 30 and MEETS[pairs].all()
    seeded = MeasureLearner(seeds=[learner.measure_], **trips.QUICK).fit(cases, feedback, queries)
    assert seeded.measure_.must_haves == KNOWLEDGE["must_have"]


def test_feedback_against_it_is_pointed_out():
    with pytest.warns(UserWarning, match="the best case fails a must-have"):
        MeasureLearner(KNOWLEDGE, structure="sum", **trips.QUICK).fit(*trips.judged(n_queries=12))


def test_suggestions_pass_over_queries_without_a_choice():
    cases = CASES[:8].assign(beds=[1, 1, 1, 1, 2, 2, 2, 3])
    queries = QUERIES[:3].assign(persons=[3, 2, 9])
    learner = MeasureLearner({"must_have": BEDS}, random_state=0)
    lists = learner.suggest(queries, cases, 2, length=6)
    assert set(lists["query"]) == {"guest1"} and len(lists) == 8
    with pytest.raises(ValueError, match="no query has two cases"):
        learner.suggest(queries[2:], cases)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("bed >= query.persons", r"must_have\[0\].*no column 'bed'.*beds"),
        ("beds >= query.person", r"must_have\[0\].*no column 'person'.*persons"),
        ("beds = 2", r"must_have\[0\].*'=='"),
    ],
)
def test_a_slip_is_refused(condition, message):
    with pytest.raises(ValueError, match=message):
        Measure.from_knowledge({"must_have": [condition]}, CASES, QUERIES)


def test_a_model_refuses_what_it_cannot_keep(measure):
    with pytest.raises(ValueError, match="cannot keep the must-have"):
        CaseRegressor(KNOWLEDGE).fit(CASES, CASES["price"])
    with pytest.raises(ValueError, match="cannot keep the must-have"):
        CaseRegressor().fit(CASES, CASES["price"], measure=measure)


def test_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CASES.to_csv("trips.csv")
    QUERIES.drop(columns="purpose").to_csv("guests.csv")
    (tmp_path / "k.toml").write_text(f'must_have = ["{BEDS}"]\n[attributes.beds]\nkind = "ignore"')
    assert BEDS in run("learn", "trips.csv", "--knowledge", "k.toml", "-o", "m.json").stdout
    retrieve = ("retrieve", "m.json", "trips.csv", "--details", "--explain")
    found = printed(*retrieve, "--query", "days=7", "--query", "persons=5")
    assert len(found) == 10 and found["beds"].min() >= 5
    found = printed(*retrieve, "--queries", "guests.csv")
    assert (found["beds"].to_numpy() >= QUERIES["persons"][found["query"]].to_numpy()).all()
    learn = ("learn", "trips.csv", "--knowledge", "k.toml", "-o", "n.json")
    assert "--generations has no effect" in refusal(*learn, "--generations", 5)


def test_over_http(measure, tmp_path):
    measure.save(tmp_path / "m.json")
    CASES.to_csv(tmp_path / "trips.csv")
    files = ("--store", "shop.db", "--measure", "m.json", "--cases", "trips.csv")
    with Server(*files, folder=tmp_path) as server:
        for persons in (5, {"between": [5, 6]}):
            answer = server.ask("POST /retrieve", {"query": {"days": 7, "persons": persons}})
            assert CASES["beds"][[found["case"] for found in answer["results"]]].min() == 5
