"""Learning from matches and from ratings on one scale."""

import numpy as np
import pandas as pd
import pytest
from records import catalogue, marked, retyped
from scipy.special import expit
from sklearn import metrics

from simlearn import Feedback, Measure, MeasureLearner
from simlearn.exchange.workbook import write_workbook
from simlearn.feedback.parts import parts_of
from simlearn.structure.calibration import Calibration

CASES = catalogue(120)
QUERIES = retyped(CASES)
PAIRS = marked(120)
POINTS = pd.DataFrame(np.random.default_rng(0).random((4000, 3)), columns=["a", "b", "noise"])
QUICK = {"generations": 9, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def measure():
    return MeasureLearner(**QUICK).fit(CASES, Feedback.from_matches(PAIRS), QUERIES).measure_


def lone_pairs(start, stop):
    """Pairs of `POINTS` that share no record, with the teacher's distance."""
    query = np.arange(start, stop)
    gaps = np.abs(POINTS.to_numpy()[query] - POINTS.to_numpy()[query + 2000])
    return pd.DataFrame({"query": query, "case": query + 2000, "distance": gaps @ [0.8, 0.2, 0]})


def noisy_marks(start, stop):
    pairs = lone_pairs(start, stop)
    chance = expit(4 - 20 * pairs["distance"])
    return pairs.assign(
        chance=chance, match=np.random.default_rng(start).random(len(pairs)) < chance
    )


def test_it_matches_the_records_of_new_tables(measure):
    cases = catalogue(200, seed=1)
    found = measure.match(retyped(cases, seed=1), cases)
    right = (found["query"].str[1:] == found["case"].str[1:]).sum()
    assert right > 0.9 * len(found) and right > 0.85 * 200
    assert measure.weights["colour"] < 0.1


def test_given_pairs_keep_their_order_and_their_similarity(measure):
    pairs = PAIRS.sample(80, replace=True, random_state=0)
    scored = measure.match(QUERIES, CASES, pairs)
    assert scored[["query", "case"]].values.tolist() == pairs[["query", "case"]].values.tolist()
    rows = QUERIES.index.get_indexer(pairs["query"]), CASES.index.get_indexer(pairs["case"])
    np.testing.assert_allclose(scored["similarity"], measure.similarity(QUERIES, CASES)[rows])


@pytest.mark.parametrize("given", [[], ["colour"], ["price"], ["price", "colour"]])
def test_a_record_that_gives_almost_nothing_matches_nothing(measure, given):
    sparse = CASES[given].reindex(columns=CASES.columns).astype(CASES.dtypes)
    assert measure.match(sparse, CASES).empty
    assert measure.match(CASES, sparse).empty
    assert measure.match(sparse).empty


def test_a_text_that_is_much_shorter_than_usual_is_no_certain_match():
    table = pd.DataFrame({"title": [*CASES["title"], "new"]})
    pairs = pd.DataFrame({"query": [*range(120)] * 2, "case": [*range(120), *range(1, 121)]})
    feedback = Feedback.from_matches(pairs.assign(match=pairs["query"] == pairs["case"]))
    measure = Measure.default(table).calibrated(table, feedback, table.copy())
    both = pd.DataFrame({"query": [0, 120], "case": [0, 120]})
    scored = measure.match(table, table, both)
    assert scored["similarity"].tolist() == [1, 1]
    assert scored["probability"][0] > 0.9 and scored["probability"][1] < 0.1


def test_a_phrase_that_many_new_records_share_is_no_sign_of_a_match():
    old = Measure.default(CASES[["title"]], {"attributes": {"title": {"metric": "rarest"}}})
    calibration = Calibration(intercept=-8, slope=10, threshold=0.5, enough=0.1)
    measure = Measure(old.schema, old.genes, calibration=calibration)
    new = pd.DataFrame({"title": [f"solar lamp {number}" for number in range(50)]})
    assert len(measure.match({"title": "solar lamp"}, new[:1])) == 1
    assert measure.match({"title": "solar lamp"}, new).empty
    assert measure.match({"title": "solar lamp no 7"}, new)["case"].tolist() == [7]


def test_the_calibration_is_saved_described_and_survives_editing(measure, tmp_path):
    edited = (
        measure.with_weights({"price": 0.2})
        .with_missing("price", 0.5)
        .with_factor("price", 2, when={"colour": "red"})
        .with_must_haves("price > 0")
    )
    assert edited.calibration == measure.calibration
    stricter = measure.with_threshold(0.9)
    assert stricter != measure and "probability of 90%" in stricter.describe()
    stricter.save(tmp_path / "m.json")
    write_workbook(stricter, tmp_path / "m.xlsx")
    assert Measure.load(tmp_path / "m.json") == stricter
    assert Measure.load(tmp_path / "m.xlsx").calibration == stricter.calibration
    damaged = stricter.to_dict()
    damaged["calibration"]["threshold"] = 7
    with pytest.raises(ValueError, match=r"calibration\.threshold"):
        Measure.from_dict(damaged)


def test_probabilities_approach_the_teachers_from_pairs_that_share_no_record():
    learner = MeasureLearner(**QUICK).fit(POINTS, Feedback.from_matches(noisy_marks(0, 800)))
    test = noisy_marks(800, 2000)
    scored = learner.measure_.match(POINTS, pairs=test)
    assert (scored["probability"] - test["chance"]).abs().mean() < 0.05
    feedback = Feedback.from_matches(test.assign(weight=1 + test["query"] % 3))
    found = learner.measure_.evaluate(POINTS, feedback)
    references = {
        "precision": (metrics.precision_score, "match"),
        "recall": (metrics.recall_score, "match"),
        "f1": (metrics.f1_score, "match"),
        "average_precision": (metrics.average_precision_score, "probability"),
        "brier_score": (metrics.brier_score_loss, "probability"),
    }
    for name, (score, column) in references.items():
        expected = score(test["match"], scored[column], sample_weight=1 + test["query"] % 3)
        assert found[name] == pytest.approx(expected)
    assert found["calibration_error"] < 0.05
    assert learner.score(POINTS, feedback) == found["f1"]


def test_what_is_memorised_gives_no_confidence():
    noise = pd.DataFrame(np.random.default_rng(1).random((4000, 30))).add_prefix("x")
    table, feedback = POINTS.join(noise), Feedback.from_matches(noisy_marks(0, 70))
    measure = MeasureLearner(structure="sum", **QUICK).fit(table, feedback).measure_
    flattered = measure.calibrated(table, feedback)
    assert 0 < measure.calibration.slope < 0.9 * flattered.calibration.slope
    assert measure.calibration.threshold < flattered.calibration.threshold


@pytest.mark.parametrize(
    "settings", [{"refine": False}, {"validation_fraction": 0.3, "front": True}]
)
def test_other_ways_to_fit_are_calibrated_too(settings):
    learner = MeasureLearner(**QUICK, **settings)
    learner.fit(POINTS, Feedback.from_matches(noisy_marks(0, 300)))
    assert learner.score(POINTS, Feedback.from_matches(noisy_marks(800, 1400))) > 0.7
    fronts = learner.front_["measure"] if learner.front else []
    assert all(one.calibration.slope > 0 for one in [learner.measure_, *fronts])


def test_ratings_that_share_no_query_count_on_their_common_scale():
    def ratings(start, stop):
        pairs = lone_pairs(start, stop)
        return Feedback.from_utilities(pairs.assign(utility=(-8 * pairs["distance"]).round()))

    learner = MeasureLearner(**QUICK).fit(POINTS, ratings(0, 200))
    assert learner.measure_.calibration is None
    test = ratings(1000, 1200)
    wrong = learner.measure_.evaluate(POINTS, test)["wrong_rated_pairs"]
    rows = test.to_frame()
    scores = learner.measure_.similarity(POINTS.loc[rows["query"]], POINTS.loc[rows["case"]])
    better = np.greater.outer(*[rows["utility"].to_numpy()] * 2)
    assert wrong == pytest.approx(np.less.outer(*[scores.diagonal()] * 2)[better].mean())
    assert wrong < 0.04


def test_lists_and_matches_are_learned_from_together():
    def by_b(query, shown):
        return -(shown["b"] - query["b"]).abs()

    lists = Feedback.from_teacher(by_b, POINTS[:15], POINTS[100:], 6, random_state=0)
    pairs = lone_pairs(100, 300)
    near = (POINTS["a"][pairs["query"]].values - POINTS["a"][pairs["case"]].values) ** 2 < 0.04
    marks = Feedback.from_matches(pairs.assign(match=near))
    feedback = marks + lists
    measure = MeasureLearner(structure="sum", **QUICK).fit(POINTS, feedback).measure_
    alone = MeasureLearner(structure="sum", **QUICK).fit(POINTS, marks).measure_
    assert measure.weights["a"] > measure.weights["b"] > 2 * alone.weights["b"]
    found = measure.evaluate(POINTS, feedback)
    assert found["wrong_pairs"] == pytest.approx(measure.evaluate(POINTS, lists)["wrong_pairs"])
    assert found["f1"] > 0.7


def test_a_stray_list_of_one_case_is_no_rating():
    rankings = Feedback.from_rankings({0: [1, 2], **{query: [9] for query in range(1, 8)}})
    assert not parts_of(rankings.to_frame()).has_pairs


def test_marks_that_cannot_teach_are_refused_or_doubted():
    pairs = lone_pairs(0, 150)
    learner = MeasureLearner(structure="sum", **QUICK)
    with pytest.raises(ValueError, match="every pair is marked as a match"):
        learner.fit(POINTS, Feedback.from_matches(pairs.assign(match=True)))
    with pytest.raises(ValueError, match="no pair is marked"):
        learner.fit(POINTS, Feedback.from_matches(pairs.assign(match=False)))
    with pytest.warns(UserWarning) as caught:
        learner.fit(POINTS, Feedback.from_matches(pairs.assign(match=pairs["distance"] > 0.3)))
    assert any("may be reversed" in str(warning.message) for warning in caught)
    assert learner.measure_.match(POINTS[:30]).empty


def test_a_few_marks_that_agree_with_the_seed_keep_its_matches(measure):
    few = Feedback.from_matches(PAIRS[PAIRS["query"].isin(["q0", "q9"])])
    queries = QUERIES.assign(shop="ours")  # a column that the seed does not know
    tuned = MeasureLearner(seeds=[measure], **QUICK).fit(CASES, few, queries).measure_
    before, after = (
        set(one.match(QUERIES, CASES)[["query", "case"]].itertuples(index=False))
        for one in (measure, tuned)
    )
    assert len(before ^ after) <= 0.05 * len(before)


def test_within_one_table_either_record_may_be_the_query_of_a_must_have(measure):
    twins = CASES.iloc[[0, 0, 40, 40]].set_axis(list("abcd"))
    twins["shop"] = ["north", None, "north", "south"]
    requiring = Measure.from_dict(measure.to_dict() | {"must_have": ["shop == query.shop"]})
    [found] = requiring.match(twins).to_dict("records")
    free = measure.match(twins).iloc[0].to_dict()
    assert found == free and (found["query"], found["case"]) == ("a", "b")


def test_marks_that_contradict_the_seed_overrule_its_calibration():
    def marks(start, stop, radius):
        pairs = lone_pairs(start, stop)
        return pairs[["query", "case"]].assign(match=pairs["distance"] < radius)

    def fitted(pairs, seeds):
        learner = MeasureLearner(seeds=seeds, **QUICK)
        return learner.fit(POINTS, Feedback.from_matches(pairs)).measure_

    strict = fitted(marks(0, 300, 0.12), "auto")
    lenient = fitted(marks(300, 600, 0.45), [strict])
    test = marks(600, 1600, 0.45)
    found = lenient.match(POINTS, POINTS, test[["query", "case"]])
    assert np.mean((found["probability"] - test["match"]) ** 2) < 0.03
