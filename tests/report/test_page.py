import html
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from commands import refusal, run, write_shop
from report_examples import KNOWLEDGE, every_kind, shop, shop_feedback, shopper

from simlearn import CaseClassifier, CaseRegressor, Feedback, Measure, MeasureLearner, write_report
from simlearn.feedback.files import write_feedback
from simlearn.fitness.lists import Lists
from simlearn.learning.baseline import baselines
from simlearn.learning.validation import Validation
from simlearn.report import examples, statements
from simlearn.report.contradictions import contradictions
from simlearn.report.evidence import judged_evidence
from simlearn_filters import Knowledge

QUICK = {"generations": 12, "random_state": 0, "n_jobs": 1}


@pytest.fixture(scope="module")
def learner():
    return MeasureLearner(**QUICK).fit(shop(), shop_feedback(shop()))


@pytest.fixture
def words(tmp_path):
    """Write a report, and give its text."""

    def write(measure, *data, **options):
        write_report(measure, tmp_path / "report.html", *data, **options)
        return text_of(tmp_path / "report.html")

    return write


def text_of(path):
    page = re.sub(r"<style>.*?</style>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture
def fits(monkeypatch):
    """The learner and the feedback of each fit."""
    seen, fit = [], MeasureLearner.fit

    def watched(self, cases, feedback, queries=None):
        seen.append((self, feedback.to_frame()))
        return fit(self, cases, feedback, queries)

    monkeypatch.setattr(MeasureLearner, "fit", watched)
    return seen


def test_held_back_errors_come_from_fits_that_saw_neither_the_query_nor_its_pairs(learner, fits):
    cases = shop()[:12]  # so few that many pairs are judged both ways
    feedback = shop_feedback(cases)
    validation = Validation(learner.measure_, baselines(learner.measure_, cases)[-1], cases, None)
    splitter = validation.splitter(feedback)
    found = validation.by_relearning(learner, splitter, splitter.folds(3, 0))
    held_queries, errors = [], []
    for fitted, rows in fits:
        held = feedback.for_queries(feedback.queries.difference(rows["query"]))
        pairs = set(held.to_frame()[["case", "query"]].itertuples(index=False, name=None))
        assert not pairs & set(zip(rows["query"], rows["case"], strict=True))
        held_queries += list(held.queries)
        errors.append(fitted.measure_.evaluate(cases, held)["wrong_pairs"])
    assert sorted(held_queries) == sorted(feedback.queries) and found.n_queries == 12
    assert found.comparisons[0].learned.mean == pytest.approx(np.mean(errors))


def test_the_seed_is_the_baseline_and_no_checkpoint_is_touched(learner, words, fits, tmp_path):
    task, checkpoint = (shop(), shop_feedback(shop())), tmp_path / "checkpoint"
    seeded = MeasureLearner(seeds=[learner.measure_], checkpoint=checkpoint, **QUICK).fit(*task)
    saved = checkpoint.read_bytes()
    error = learner.measure_.evaluate(*task)["wrong_pairs"]
    assert f"{error:.1%} with the seed" in words(seeded, *task, folds=2)
    assert [one.seeds for one, _ in fits[1:]] == [[learner.measure_]] * 2
    assert checkpoint.read_bytes() == saved


def test_the_measure_itself_is_judged_only_on_queries_that_are_not_in_its_feedback(learner, words):
    cases = shop()
    new = Feedback.from_teacher(shopper, cases[20:30], cases[40:], 6, random_state=0)
    own = shop_feedback(cases)
    rows = new.to_frame()
    judged = set(zip(own.to_frame()["case"], own.to_frame()["query"], strict=True))
    assert not judged & set(zip(rows["query"], rows["case"], strict=True))
    text = words(learner, cases, own, held_back=new + own.for_queries(["c0", "c1"]))
    error = learner.measure_.evaluate(cases, new)["wrong_pairs"]
    assert "on 10 held-back queries" in text and f"{error:.1%} with this one" in text
    assert "in both: 2" in text
    with pytest.raises(ValueError, match="nothing is held back"):
        words(learner, cases, own, held_back=own)
    with pytest.raises(ValueError, match="learned from too"):
        words(learner, cases, held_back=new)


def test_a_measure_that_did_not_learn_the_feedback_takes_no_credit(words):
    text = words(Measure.default(shop()), shop(), shop_feedback(shop()), folds=2)
    assert "their figures do not describe it" in text


def test_without_enough_feedback_nothing_is_called_held_back(learner, words):
    assert "not judged" in words(Measure.default(every_kind(), KNOWLEDGE), every_kind())
    assert "Before and after" not in words(learner.measure_)
    few = words(learner, shop(), shop_feedback(shop(), 3))
    assert "no fair figure" in few and "held-back quer" not in few


def test_every_kind_and_columns_without_values_are_reported(words):
    cases = every_kind(30).assign(empty=None, same=1)
    feedback = Feedback.from_rankings({query: [10, 11, 12] for query in range(3)})
    text = words(MeasureLearner(KNOWLEDGE, **QUICK).fit(cases, feedback), cases, feedback)
    assert all(f" {name} " in text for name in cases) and " nan" not in text


def test_an_expert_who_is_right_leaves_no_gain_to_claim(words):
    cases = shop()
    knowledge = {"attributes": {"price": {"weight": {"hint": 0.9}, "shape": "less_is_better"}}}
    expert = Measure.from_knowledge(knowledge, cases)
    feedback = Feedback.from_teacher(
        lambda query, shown: expert.similarity(query, shown)[0], cases[:16], cases, random_state=0
    )
    text = words(MeasureLearner(knowledge, **QUICK).fit(cases, feedback), cases, feedback, folds=2)
    assert "0.0% with the knowledge alone" in text and "more than chance" not in text


def test_a_seed_may_have_other_attributes_than_the_measure(learner, words):
    seed = Measure.default(shop()[["price"]].assign(born=pd.Timestamp("2020"), town="Oslo"))
    own = shop_feedback(shop())
    new = Feedback.from_teacher(shopper, shop()[20:30], shop()[40:], 6, random_state=0)
    error = Measure.default(shop()[["price"]]).evaluate(shop(), new)["wrong_pairs"]
    text = words(learner, shop(), own, held_back=new, seeds=seed)
    assert f"{error:.1%} with the seed" in text and " nan" not in text


def test_the_conflicts_are_the_learners_whatever_the_reports_random_state(words):
    task = shop(), shop_feedback(shop())
    far = {"difference": 500, "similarity": 1}
    knowledge = {"attributes": {"noise": {"weight": 0.9}, "price": {"estimates": [far]}}}
    with pytest.warns(UserWarning, match="pushes against"):
        fitted = MeasureLearner(knowledge, **QUICK).fit(*task)
    expected = [
        (one.entry, f"{one.feedback_prefers:.2f}") for one in fitted.conflicts_.itertuples()
    ]
    said = r"by (\S+) , while the feedback prefers about (\d\.\d\d)"
    for seed in (1, 2):
        text = words(fitted.measure_, *task, knowledge=knowledge, folds=0, random_state=seed)
        assert re.findall(said, text) == expected


def test_bounds_are_drawn_at_their_own_place_and_broken_ones_are_named(words):
    measure = Measure.default(shop())
    price = {"estimates": [{"difference": 123, "similarity": 0.2, "confidence": 0.9}]}
    colour = {"bounds": [{"query": "red", "case": "blue", "max": 0.4}]}
    knowledge = Knowledge(attributes={"price": price, "colour": colour})
    drawn = statements.with_stated_places(measure, knowledge)
    np.testing.assert_allclose(drawn.similarity(shop(), shop()), measure.similarity(shop(), shop()))
    text = words(measure, knowledge=knowledge)
    assert "breaks 1 entry" in text and "123 more: 0.10 to 0.30 (broken)" in text
    assert "query red, case blue: 0.00 to 0.40 All" in text


def test_evidence_counts_the_judged_cases(learner):
    cases, feedback, schema = shop(), shop_feedback(shop()), learner.measure_.schema
    encoded = schema.encode_cases(cases)
    evidence = judged_evidence(schema, encoded, encoded, Lists(feedback, cases, cases).pairs)
    rows = feedback.to_frame()
    query, case = (cases.loc[rows[side], "colour"].to_numpy() for side in ("query", "case"))
    cell = schema.attributes[1].gene("red", "blue")
    assert evidence[schema.rows(1)][cell] == pytest.approx(
        np.sum((query == "red") & (case == "blue"))
    )
    assert evidence[1] == np.sum(query != case)


def test_contradictions_are_each_lists_worst_pair():
    cases = shop()
    measure, rows = Measure.default(cases), shop_feedback(cases).to_frame()
    feedback = Feedback(rows.assign(utility=rows["utility"].round(1)))  # with ties
    scores = pd.DataFrame(measure.similarity(cases, cases), cases.index, cases.index)
    expected = [
        max(
            (scores.at[a.query, b.case] - scores.at[a.query, a.case], a.query, a.case, b.case)
            for a, b in combinations(one.itertuples(), 2)
            if a.utility > b.utility
        )
        for _, one in feedback.to_frame().groupby("list")
    ]
    encoded, lists = measure.schema.encode_cases(cases), Lists(feedback, cases, cases)
    found = contradictions(measure, lists, cases, cases, encoded, encoded)
    assert [one[:3] for one in found.worst] == [e[1:] for e in sorted(expected)[::-1] if e[0] > 0]


def test_an_examples_contributions_add_up_for_a_partial_query(learner):
    query = pd.DataFrame({"price": [700], "colour": [None], "noise": [0.1]})
    found = examples.example(
        learner.measure_, baselines(learner.measure_, shop())[-1], query, shop(), is_a_case=False
    )
    assert found.attributes == ["price", "noise"]
    assert [one.label for one in found.after] == list(
        learner.measure_.retrieve(query, shop(), 3)["case"]
    )
    for one in found.before + found.after:
        assert one.contributions.sum() == pytest.approx(one.similarity)


def test_a_model_is_judged_only_on_cases_that_it_does_not_hold(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = shop().assign(dear=lambda table: table["price"] + 300 * table["noise"] > 900)
    X, y = cases.drop(columns="dear"), cases["dear"]
    model = CaseClassifier(random_state=0, n_jobs=1).fit(X[:100], y[:100])
    model.save("model.json")
    cases[90:].to_csv("solved.csv")
    run("report", "model.json", "--held-back", "solved.csv", "-o", "page.html")
    text, error = text_of(tmp_path / "page.html"), 1 - model.score(X[100:], y[100:])
    assert "on 50 held-back" in text and f"{error:.1%} with this model" in text
    regressor = CaseRegressor(random_state=0, n_jobs=1).fit(X[["colour", "noise"]], X["price"])
    assert "no fair figure" in words(regressor)
    with pytest.raises(ValueError, match="nothing is held back"):
        words(regressor, held_back=X)


def test_the_command_reports_on_files_and_overwrites_none_of_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases, feedback, queries = write_shop(tmp_path)
    training, held = feedback.split(0.25, 0)
    write_feedback(training, "feedback.csv")
    write_feedback(held, "held.csv")
    MeasureLearner(**QUICK).fit(cases, training, queries).measure_.save("measure.json")
    files = "report", "measure.json", "cases.csv", "--queries", "queries.csv"
    run(*files, "--feedback", "feedback.csv", "--held-back", "held.csv", "-o", "page.html")
    assert "on 5 held-back queries" in text_of(tmp_path / "page.html")
    assert "overwrite" in refusal(*files, "-o", "measure.json")
    assert "held.html" in refusal(*files, "-o", "held.csv")
    assert "--feedback" in refusal(*files, "--held-back", "held.csv", "-o", "page.html")
    assert "folds" in refusal(*files, "--folds", "1", "-o", "page.html")


def test_knowledge_of_a_column_that_the_measure_leaves_out_is_passed_over(words):
    cases = pd.DataFrame({"price": [4, 6, 8], "size": [1, 2, 3], "age": [3, 1, 2]})
    measure = Measure.default(cases[["price", "size"]])
    order = {"order": [["price", "age", "size"]]}
    knowledge = {"attributes": {"age": {"shape": "less_is_better"}}, "weights": order}
    assert "Weighs at least as much as size" in words(measure, cases, knowledge=knowledge)
    with pytest.raises(ValueError, match="'aeg'"):
        words(measure, cases, knowledge={"attributes": {"aeg": {"shape": "peak"}}})
