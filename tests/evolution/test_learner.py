import numpy as np
import pandas as pd
import pytest
import shop

from simlearn import Feedback, Measure, MeasureLearner

EVERY_KIND = shop.cases()
CASES = EVERY_KIND[shop.PLAIN]
TRAIN, TEST = shop.feedback(CASES), shop.feedback(CASES, slice(60, None))
PURE = {"refine": False, "seeds": None, "shrinkage": None, "validation_fraction": 0}


def fit(feedback=TRAIN, cases=CASES, **settings):
    return MeasureLearner(**shop.QUICK | settings).fit(cases, feedback)


def wrong(measure, cases=CASES, test=TEST):
    return measure.evaluate(cases, test)["wrong_pairs"]


def test_the_teachers_measure_is_recovered_and_readable():
    learner = fit(generations="auto")
    measure, price = learner.measure_, learner.measure_.local("price")
    assert wrong(measure) < 0.03 < 0.25 < wrong(Measure.default(CASES))
    np.testing.assert_allclose(measure.weights, [0.7, 0, 0.3], atol=0.05)
    np.testing.assert_allclose(price(500, [200, 600, 800]), [0.92, 0.51, 0.14], atol=0.08)
    assert (
        measure.local("colour")("red", "pink") > 0.65 > 0.2 > measure.local("colour")("pink", "red")
    )
    assert learner.score(CASES, TEST) == 1 - measure.evaluate(CASES, TEST)["index_error"]


@pytest.mark.parametrize(
    ("name", "utility"),
    [
        ("size", lambda q, c: -abs(np.log(c / q)) * (3 if c > q else 1)),
        ("grade", lambda q, c: q == c),
        ("hour", lambda q, c: -min((c - q) % 24, 3 * ((q - c) % 24), 12)),
        ("made", lambda q, c: min((c - q).days, (q - c).days / 4)),
        ("food", lambda q, c: (q == c) + (q[0] == c[0]) + (q == c or "grain" not in (q, c))),
        ("tags", lambda q, c: len(q & c)),
        ("title", lambda q, c: (q == c) + (q[-2:] == c[-2:])),
        ("look", lambda q, c: q @ c / np.linalg.norm(c)),
    ],
)
def test_every_kind_is_learned(name, utility):
    def teacher(query, offered):
        return [utility(query[name], value) for value in offered[name]]

    train, test = (
        shop.feedback(EVERY_KIND, rows, teacher) for rows in (slice(40), slice(80, None))
    )
    measure = fit(train, EVERY_KIND, knowledge={"attributes": shop.KINDS}).measure_
    assert measure.weights.idxmax() == name
    assert wrong(measure, EVERY_KIND, test) < 0.1


@pytest.mark.parametrize("objective", ["index_error", "top_k", "ndcg"])
def test_the_pure_ga_learns_on_its_own(objective):
    learner = fit(**PURE, objective=objective, population=48, generations=100)
    assert wrong(learner.measure_) < 0.12
    assert len(learner.history_) == 100
    assert learner.n_evaluations_ == 48 * 101
    assert learner.history_["best_error"].is_monotonic_decreasing


def test_one_random_state_gives_one_result_on_any_threads():
    many = Feedback.from_teacher(shop.teacher, EVERY_KIND, EVERY_KIND, 120, random_state=0)
    one, two, other = (
        fit(many, EVERY_KIND, generations=3, n_jobs=n_jobs, random_state=seed).measure_
        for n_jobs, seed in ((1, 0), (3, 0), (1, 1))
    )
    assert one == two != other


def test_a_users_objective_overrules_refinement():
    def contrast(similarity, utility):  # unrelated to the teacher's order
        return -similarity.std(axis=0)

    learner = fit(objective=contrast, generations=30)
    assert not learner.refined_
    refined = fit().set_params(objective=contrast)
    assert learner.score(CASES, TEST) > refined.score(CASES, TEST)


def test_a_saved_measure_carries_on_with_little_new_feedback(tmp_path):
    fit(generations="auto").measure_.save(tmp_path / "m.json")
    little = shop.feedback(CASES, slice(2), seed=5)
    seeded, fresh = (fit(little, seeds=seeds).measure_ for seeds in ([tmp_path / "m.json"], "auto"))
    assert wrong(seeded) < 0.5 * wrong(fresh)


def test_uncertainty_falls_with_feedback():
    few, many = (fit(shop.feedback(CASES, slice(n))).uncertainty_ for n in (3, 100))
    spreads = [parts.query("attribute == 'price'")["spread"].mean() for parts in (few, many)]
    assert spreads[1] < 0.4 * spreads[0]


def test_patience_and_held_back_queries():
    history = fit(**PURE | {"validation_fraction": 0.3}, generations=500, patience=5).history_
    assert len(history) < 200
    assert history["validation_error"].idxmin() == len(history) - 6


def test_gaps_are_learned_and_columns_that_tell_nothing_get_no_weight():
    cases = CASES.assign(name=CASES.index, same=1, price=CASES["price"].mask(CASES["doors"] == 2))
    queries = CASES[:80].add_prefix("q", axis=0)

    def teacher(query, offered):
        return shop.teacher(query, offered.fillna({"price": query["price"]}))

    feedback = Feedback.from_teacher(teacher, queries, cases, random_state=0)
    measure = MeasureLearner(**shop.QUICK).fit(cases, feedback, queries).measure_
    assert measure.weights[["name", "same"]].tolist() == [0, 0]
    assert measure.local("price")(500, None) > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"filters": "x"}, "unknown filters 'x'"),
        ({"objective": "auc"}, "unknown objective 'auc'"),
        ({"objective": lambda s, u: s[0] * np.nan}, "finite errors"),
        ({"population": 1}, "population must be"),
        ({"population": 10**7}, "genes × population is past the limit"),
        ({"seeds": [pd.Series({"cost": 1.0})]}, "unknown attribute in a seed: 'cost'"),
        ({"validation_fraction": 1}, "validation_fraction must be"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(**settings)


def test_a_users_filter_may_weigh_a_constant_column():
    def at_least_a_tenth(genes, layout):
        genes[layout.weights] = genes[layout.weights].clip(min=0.1)
        return genes

    cases = pd.DataFrame({"x": np.arange(9.0), "same": 1.0})
    feedback = Feedback.from_rankings({0: [1, 4, 8], 8: [7, 3, 0]})
    learner = MeasureLearner(filters=["m", at_least_a_tenth], generations=5, random_state=0)
    assert learner.fit(cases, feedback).measure_.weights["same"] >= 0.1 - 1e-9


def test_a_fixed_estimate_past_the_range_leaves_the_other_side_as_the_default():
    cases = pd.DataFrame({"x": np.arange(11.0), "y": np.arange(11) % 3})
    known = {"x": {"fixed": True, "estimates": [{"difference": 40, "similarity": 0.2}]}}
    learner = MeasureLearner({"attributes": known}, generations=3, random_state=0)
    curve = learner.fit(cases, Feedback.from_rankings({0: [1, 4, 8]})).measure_.local("x")
    np.testing.assert_allclose(curve(0, [-10, -5, 20, 40]), [0, 0.5, 0.6, 0.2], atol=1e-9)


def held_out_error(outlier=0.0, **settings):
    """After ten rankings of ten. The `outlier` is in a case that no list holds."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"x": rng.normal(size=200), "y": rng.normal(size=200)})
    values, lists = cases.to_numpy().copy(), []
    for query in range(110):
        shown = rng.choice(199, 10, replace=False)
        distance = np.abs(values[shown] - values[query]) @ [1, 0.5]
        lists.append((query, shown[np.argsort(distance)].tolist()))
    cases.loc[199, "x"] = outlier
    learner = MeasureLearner(random_state=0, **settings)
    learner.fit(cases, Feedback.from_rankings(lists[:10]))
    return learner.measure_.evaluate(cases, Feedback.from_rankings(lists[10:]))["wrong_pairs"]


@pytest.mark.parametrize("trouble", [{"outlier": 999_999}, {"shrinkage": 0.001}])
def test_an_outlier_or_weak_priors_do_not_ruin_learning(trouble):
    assert held_out_error(**trouble) < held_out_error() + 0.035


def test_a_constant_vector_gets_no_weight():
    cases = pd.DataFrame({"x": np.arange(9.0), "v": [np.array([1.0, 2.0])] * 9})
    learner = MeasureLearner(generations=5, random_state=0)
    assert learner.fit(cases, Feedback.from_rankings({0: [1, 4, 8]})).measure_.weights["v"] == 0
