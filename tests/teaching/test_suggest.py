from copy import copy

import numpy as np
import pandas as pd
import pytest
from report_examples import KNOWLEDGE, every_kind, shop, shop_feedback, shopper

from simlearn import Feedback, MeasureLearner


@pytest.fixture(scope="module")
def learner():
    return MeasureLearner(random_state=0, n_jobs=1).fit(shop(), shop_feedback(shop()))


def test_lists_are_distinct_cases_for_distinct_queries(learner):
    lists = learner.suggest(None, shop(), 6, length=4)
    assert lists.groupby("list")["case"].nunique().tolist() == [4] * 6
    assert lists["query"].nunique() == 6
    assert (lists["query"] != lists["case"]).all()
    assert len(Feedback.from_utilities(lists.assign(utility=range(24)))) == 6


def test_one_random_state_gives_one_result(learner):
    first, again, other = (learner.suggest(None, shop(), random_state=s) for s in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


def test_suggested_pairs_are_closer_than_random_ones_for_the_teacher(learner):
    cases, rng = shop(), np.random.default_rng(0)

    def gap(query, shown):
        return np.ptp(shopper(cases.loc[query], cases.loc[shown]))

    lists = learner.suggest(None, cases, 10, length=2).groupby("query")["case"]
    drawn = (rng.choice(cases.index, 3, replace=False) for _ in range(100))
    random = np.median([gap(query, shown) for query, *shown in drawn])
    assert np.median([gap(*one) for one in lists]) < 0.5 * random


def test_it_asks_about_the_one_cell_on_which_plausible_measures_disagree(learner):
    cases, unsure, schema = shop(), copy(learner), learner.measure_.schema
    unsure.samples_ = np.tile(learner.measure_.genes[:, None], 20)
    cell = schema.rows(1).start + schema.attributes[1].gene("red", "blue")
    unsure.samples_[cell] = np.linspace(0, 0.5, 20)
    lists = unsure.suggest(None, cases, 3, length=4)
    assert set(cases.loc[lists["query"], "colour"]) == {"red"}
    blue = (cases.loc[lists["case"], "colour"] == "blue").to_numpy().reshape(3, 4)
    assert blue.any(axis=1).all() and not blue.all(axis=1).any()


def test_it_works_before_any_fit_on_every_kind_and_leaves_the_learner_unfitted():
    cases, learner = every_kind(30), MeasureLearner(KNOWLEDGE, seeds=["forest"], random_state=0)
    queries = cases[["price", "food"]][:2].set_axis(["a", "b"])
    lists = learner.suggest(queries, cases, 3, length=5)
    assert sorted(lists["query"].value_counts()) == [5, 10]
    assert not hasattr(learner, "measure_")


def test_avoided_queries_come_last_and_cases_as_queries_skip_themselves(learner):
    cases = shop()[:4]
    lists = learner.suggest(cases[:3], cases, 1, avoid=["c0", "c2"])
    assert set(lists["query"]) == {"c1"} and set(lists["case"]) == {"c0", "c2", "c3"}


def test_identical_cases_are_not_set_against_each_other_while_there_are_others():
    cases = pd.DataFrame({"size": np.arange(60) % 6})
    lists = MeasureLearner(random_state=0).suggest(None, cases, 2, length=5)
    assert (lists["case"] % 6).groupby(lists["list"]).nunique().tolist() == [5, 5]
    alike = MeasureLearner(random_state=0).suggest(None, cases * 0, length=3)
    assert alike["case"].nunique() == 3


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (9, {"n": 0}, "n must be"),
        (9, {"n": 10**9}, "past the limit"),
        (9, {"length": 1}, "length must be"),
        (9, {"avoid": ["nobody"]}, "'nobody'"),
        (2, {}, "two other cases"),
    ],
)
def test_bad_requests_are_refused(learner, rows, options, message):
    with pytest.raises(ValueError, match=message):
        learner.suggest(None, shop()[:rows], **options)
