"""From feedback and corrections to a measure that goes live or is exported."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from commands import printed, run
from report_examples import KNOWLEDGE, every_kind
from served_in_process import post, serve
from served_shop import as_json, rankings, shop, write_shop
from servers import wait_for

from simlearn import (
    Feedback,
    Measure,
    read_cases,
    write_table,
)
from simlearn.cases.kinds import Number
from simlearn.cases.schema import Schema
from simlearn.feedback.files import read_feedback, write_feedback
from simlearn.feedback.splitting import scorable
from simlearn.loading.tables import FeedbackSource
from simlearn.plots.annotations import Annotations
from simlearn.plots.cards import cards
from simlearn.service import answers, asking, bodies, corrections, review
from simlearn.service.evidence import Evidence
from simlearn.service.form import form
from simlearn.service.refusals import Conflict
from simlearn.service.service import Service

CASES = shop()


def learn(service, *, may_go_live=True):
    service.start_learning(may_go_live=may_go_live)
    wait_for(lambda: service.learning["state"] != "running")
    assert service.learning["state"] == "done", service.learning
    return service.learning


def version(service, number):
    with service.store.reading() as tables:
        return tables.version(number)


def correct(service, **body):
    correction = bodies.Correction(**body).model_dump(exclude_none=True)
    return corrections.correct(service.store, service.live.number, correction)


def test_every_form_outlives_its_cases_and_is_exported(service):
    query = {"query": {"price": {"between": [500, 600]}, "mass": 2}, "judge": "=Ada"}
    shown = [{"case": "001", "position": 2, "chosen": True}, {"case": "002", "position": 1}]
    receipts = post(
        service,
        query | {"ranking": ["001", ["002", "003"]]},
        query | {"utilities": {"001": 0.5, "004": 2}, "weight": 3},
        query | {"preference": {"better": "004", "worse": "005"}},
        query | {"choices": [*shown, {"case": "006", "available": False}]},
        query | {"none_fits": ["007"]},
        {"query_case": "008", "matches": {"009": True, "002": False}},
        query | {"ranking": ["010", "011"]},
    )
    with service.store.writing() as tables:
        tables.withdraw(receipts[-1])
    service.put_cases({"001": {"price": 1}})
    service.remove_case("002")
    post(service, query | {"ranking": ["002", "001"]})  # a sale is reported after the case has left

    run("serve", "--store", "shop.db", "--export", "out")
    cases = read_cases("out/cases-with-past.csv", index="article")
    rows = read_feedback("out/feedback.csv").to_frame()
    lists = [dict(zip(own["case"], own["utility"], strict=True)) for _, own in rows.groupby("list")]
    assert lists == [
        {"001@1": 0, "002@1": -1, "003": -1},
        {"004": 2, "001@1": 0.5},
        {"004": 1, "005": 0},
        {"001@1": 1, "002@1": 0},
        {"001@1": 1, "002@1": 1, "004": 1, "007": 0},
        {"009": 1, "002@1": 0},
        {"002@1": 0, "001": -1},
    ]
    assert rows["position"].dropna().tolist() == [2, 1] and rows["match"].count() == 2
    assert set(rows["judge"]) == {"=Ada", None} and rows["weight"].max() == 3
    assert cases.loc[["001", "001@1", "002@1"], "price"].tolist() == [1, *CASES["price"][1:3]]
    assert read_cases("out/cases.csv", index="article").index.equals(CASES.index.drop("002"))

    judged = [
        "out/cases-with-past.csv",
        "--feedback",
        "out/feedback.csv",
        "--queries",
        "out/queries.csv",
    ]
    run("evaluate", "out/measure.json", *judged)
    found = printed("retrieve", "out/measure.json", "out/cases.csv", "--query", "mass=1500 g")
    assert found["case"].tolist() == [case for case, _ in service.live.cases.nearest({"mass": 1.5})]


def test_a_measure_goes_live_only_if_it_is_better_on_what_neither_has_learned_from(service):
    post(service, *rankings(CASES, 6, seed=0))
    assert learn(service)["comparison"] is None and service.live.number == 1
    post(service, *rankings(CASES, 35, seed=1))
    outcome = learn(service)
    assert outcome["comparison"]["verdict"] == "better" and service.live.number == 3

    evidence = Evidence(service.store)
    live = version(service, 3)
    unseen = evidence.feedback.for_queries(set(evidence.feedback.queries) - live.seen)
    for name, measure in (("new", live.measure), ("live", version(service, 1).measure)):
        errors = measure.evaluate(evidence.cases, unseen, evidence.queries)
        assert outcome["comparison"][name] == pytest.approx(errors["wrong_pairs"])

    post(service, *rankings(CASES, 6, seed=2))
    evidence = Evidence(service.store)
    training, test = evidence.hold_back(live.seen)
    assert not set(test.queries) & (live.seen | set(training.queries))
    assert len(training) + len(test) == 47 and len(training) > len(live.seen)
    again = learn(service)
    assert again["comparison"]["verdict"] != "better" and service.live.number == 3
    service.go_live(again["measure"], replacing=3)
    with pytest.raises(Conflict, match="measure 4 has gone live"):
        service.go_live(1, replacing=3)
    service.go_live(1)
    restored = Service(service.store).live
    assert restored.number == 1 and restored.measure == Measure.load("measure.json")


def test_nothing_is_tested_that_the_first_measure_may_have_learned_from(tmp_path):
    write_shop(tmp_path)
    earlier = {query: ["050", "051", "052"] for query in CASES.index[:20]}
    write_feedback(Feedback.from_rankings(earlier), "feedback.csv")
    feedback = FeedbackSource(tmp_path / "feedback.csv")
    service = serve(cases="cases.csv", measure="measure.json", feedback=feedback)
    seen = version(service, 1).seen
    respelled = as_json(CASES[:1].to_dict("records")[0]) | {
        "note": "another",
        "price": float(CASES["price"]["000"]),
    }
    post(
        service,
        {"query": respelled, "ranking": ["040", "041"]},
        {"query_case": "050", "ranking": ["003", "041"]},  # the mirror of a pair that it has seen
    )
    assert Evidence(service.store).unseen(seen) is None
    with service.store.writing() as tables:
        for (receipt,) in tables._run("SELECT receipt FROM feedback WHERE id <= 20").fetchall():
            tables.withdraw(receipt)
    post(service, {"query_case": "030", "ranking": ["042", "043"]})
    rows = Evidence(service.store).unseen(seen).to_frame()
    assert rows["case"][scorable(rows)].tolist() == ["042", "043"]


def test_a_correction_holds_at_once_and_binds_later_learning(service):
    post(service, *rankings(CASES, 12, seed=0), {"query_case": "001", "matches": {"002": False}})
    for body in (
        {"attribute": "mass", "weight": 0.3},
        {"attribute": "price", "difference": 20, "similarity": 0.8},
        {"attribute": "price", "difference": 100, "similarity": 0.7},
        {"attribute": "price", "difference": 100, "similarity": 0.2},
        {"attribute": "colour", "query": "red", "case": "blue", "similarity": 0.7},
        {"attribute": "sold", "weight": 0.1},
    ):
        service.go_live(service.propose(correct(service, confidence=1, **body)))
    contrary = {"attribute": "colour", "weight": 0.8, "confidence": 1}
    with pytest.raises(Conflict, match="contradicts"):
        correct(service, **contrary)
    outcome = learn(service, may_go_live=False)
    assert "case − query" not in str(outcome["warnings"])
    learned = version(service, outcome["measure"]).measure
    for measure in (service.live.measure, learned):
        assert measure.weights[["mass", "sold"]].tolist() == pytest.approx([0.3, 0.1])
        assert measure.local("colour")("red", "blue") == pytest.approx(0.7)
        assert measure.local("price")(500, 520) == pytest.approx(0.8)
        curve = measure.local("price")(500, np.arange(600, 1500, 50))
        assert curve[0] == pytest.approx(0.2) and (np.diff(curve) < 1e-9).all()
    run("serve", "--store", "shop.db", "--export", "out")
    stated = Measure.from_knowledge("out/knowledge.toml", read_cases("out/cases.csv", "article"))
    assert stated.local("price")(500, 600) == pytest.approx(0.2)
    changes = review.changes(service.store, service.live.number, 1)
    assert changes["other_best"] > 0 and "&lt;b&gt;" not in changes["html"]
    assert {"attribute": "mass", "before": pytest.approx(0.3), "after": 0.2} in changes["weights"]


def test_every_kind_is_stored_as_it_scores_and_can_be_corrected_where_it_is_drawn():
    cases = every_kind(30)
    cases.loc[3, ["price", "sold", "colour"]] = None
    merits = [{"of": "price", "by": "purpose"}, {"of": "colour"}]
    knowledge = KNOWLEDGE | {"structure": {"merits": merits}}
    queries = cases[:6].assign(purpose=["work", "play"] * 3)
    write_table(cases, "cases.json")
    write_table(queries, "queries.json")
    Path("expert.toml").write_text(tomli_w.dumps(knowledge))
    service = serve(cases="cases.json", queries="queries.json", knowledge="expert.toml")
    measure = service.live.measure
    assert measure.similarity(queries, service.live.cases.cases) == pytest.approx(
        Measure.from_knowledge(knowledge, cases, queries).similarity(queries, cases), abs=1e-6
    )
    [question] = asking.suggest(service.store, None, 1, 4)
    assert len(question["cases"]) == 4 and question["query"]["purpose"] in ("work", "play")
    for card in cards(measure, Annotations(), 16):
        place = next(filter(None, review._places(card)[1:]))
        name = card.attribute.name
        changed = correct(service, attribute=name, similarity=0.375, **place["at"]).measure
        [after] = (c for c in cards(changed, Annotations(), 16) if c.attribute.name == name)
        assert place["value"] != 0.375 and place | {"value": 0.375} in review._places(after), name


def test_matches_are_learned_and_served():
    cases = shop()[["price", "mass"]]
    write_table(cases.rename_axis("id"), "cases.csv")
    service = serve(cases="cases.csv")
    rng = np.random.default_rng(0)
    for label, price in cases["price"][:48].items():
        query = {"price": price + 2, "mass": float(rng.uniform(1, 9))}
        other = str(rng.choice(cases.index[(cases["price"] - price).abs() > 40]))
        post(service, {"query": query, "matches": {label: True, other: False}})
    assert learn(service)["comparison"]["verdict"] == "better"
    query = {"price": int(cases["price"]["055"]), "mass": 5}
    found = answers.match(service, bodies.Matching(query=query, k=100))["results"]
    assert "055" in [one["case"] for one in found]
    assert found == service.live.measure.match(query, cases).drop(columns="query").to_dict(
        "records"
    )
    far = (cases["price"] - query["price"]).abs().idxmax()
    [judged] = answers.match(service, bodies.Matching(queries=[query], cases=[far, "055"]))[
        "results"
    ]
    assert [one["match"] for one in judged] == [False, True]
    assert service.live.register is service.live.register
    service.put_cases({far: query})
    service.remove_case("055")
    found = answers.match(service, bodies.Matching(query=query, k=100))["results"]
    assert {one["case"] for one in found} & {far, "055"} == {far}


def test_a_learned_ratio_that_is_corrected_still_takes_zero():
    cases = shop()[["price", "colour"]].rename_axis("id")
    write_table(cases, "cases.csv")
    ratio = Number(name="price", scale="log", linear_below=150, points=(-1, 0, 1))
    schema = Schema([ratio, Measure.default(cases).part("colour")[0]])
    Measure(schema, schema.default_genes()).save("measure.json")
    service = serve(cases="cases.csv", measure="measure.json")
    corrected = correct(service, attribute="price", ratio=2, similarity=0.1, confidence=1)
    service.go_live(service.propose(corrected))
    service.put_cases({"gift": {"price": 0}})
    post(service, {"query": {"price": 0}, "ranking": ["gift", "001"]})
    price = version(service, learn(service)["measure"]).measure.local("price")
    assert price(500, 1000) == pytest.approx(0.1) and price(0, 0) == 1


def test_a_study_sees_that_early_answers_help(service):
    assert asking.study(service.store, 1) == (None, None)
    post(service, *rankings(CASES, 15, seed=0))
    student, progress = asking.study(service.store, 1)
    assert progress["with_all"] < progress["with_half"] and progress["helps"] != "no"
    questions = asking.suggest(service.store, student, 8, 5)
    assert len({str(question["query"]) for question in questions}) == 8
    for question in questions:
        shown = [one["values"] for one in question["cases"]]
        assert len(shown) == 5 and question["query"] not in shown


def test_queries_need_share_no_column_with_the_cases():
    cases = shop()[["price"]].rename_axis("id")
    write_table(cases, "cases.csv")
    write_table(pd.DataFrame({"purpose": ["gift", "own use"], "age": [20, 70]}), "queries.csv")
    service = serve(cases="cases.csv", queries="queries.csv")
    assert len(asking.suggest(service.store, None, 2, 3)) == 2
    for age in range(20, 44):
        purpose = "gift" if age % 2 else "own use"
        ranking = cases.sample(6, random_state=age)["price"].sort_values(
            ascending=purpose != "gift"
        )
        post(
            service, {"query": {"purpose": purpose, "age": age}, "ranking": ranking.index.tolist()}
        )
    assert learn(service)["comparison"]["verdict"] == "better"
    body = bodies.Retrieval(queries=[{"purpose": "gift", "age": 3}, {"purpose": "own use"}], k=1)
    [dear], [cheap] = answers.retrieve(service, body.model_copy(update={"details": True}))[
        "results"
    ]
    assert dear["values"]["price"] > 1300 and cheap["values"]["price"] < 500
    [question] = asking.suggest(service.store, None, 1, 3)
    assert set(question["query"]) == {"purpose", "age"}
    assert "purpose" in [field["name"] for field in form(service)["fields"] if field["asked"]]
    assert review.changes(service.store, 2, 1)["queries"] == 26


def test_the_store_learns_and_exports_with_the_kinds_and_must_haves_of_its_measure():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(
        {
            "lat": rng.uniform(52.4, 52.6, 30),
            "lon": rng.uniform(13.2, 13.6, 30),
            "rent": rng.integers(400, 2000, 30),
            "street": ["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(30)],
            "floor": rng.choice(["low", "high"], 30),
        }
    ).rename_axis("id")
    kinds = {"rent": {"scale": "log"}, "street": {"metric": "edit"}}
    kinds["floor"] = {"tree": {"any": ["low", "high"]}}
    knowledge = {"must_have": ["rent <= query.budget"], "attributes": kinds}
    Measure.from_knowledge(knowledge, cases).save("measure.json")
    write_table(cases, "cases.csv")
    service = serve(cases="cases.csv", measure="measure.json")
    post(service, *({"query_case": n, "ranking": [n + 1, n + 2]} for n in range(9)))
    assert correct(service, attribute="floor", query="low", case="high", similarity=0.6)
    corrected = correct(service, attribute="lat", difference=5, similarity=0.5, confidence=1)
    service.go_live(service.propose(corrected))
    learned = version(service, learn(service, may_go_live=False)["measure"]).measure

    run("serve", "--store", "shop.db", "--export", "out")
    files = ["out/cases-with-past.csv", "--feedback", "out/feedback.csv"]
    files += ["--queries", "out/queries.csv", "--knowledge", "out/knowledge.toml"]
    run("learn", *files, "--generations", 2, "--hold-back", 0, "--out", "again.json")
    for measure in (learned, Measure.load("again.json")):
        assert measure.must_haves == ["rent <= query.budget"]
        assert measure.part("street")[0].metric == "edit"
        five_km_north = {"lat": 52.5 + 5 / 111.195, "lon": 13.4, "rent": 1}
        case = cases.iloc[0].to_dict() | five_km_north
        explained = measure.explain({"lat": 52.5, "lon": 13.4}, case)
        assert explained.loc["lat", "similarity"] == pytest.approx(0.5, abs=0.001)
