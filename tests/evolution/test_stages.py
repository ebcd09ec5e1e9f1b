"""A default fit that finds structure: its history, its front, and cuts in each of its stages."""

import signal
from functools import cache

import numpy as np
import pytest
from cut_fits import assert_identical, hotels, interrupted

from simlearn import MeasureLearner
from simlearn.evolution.averaging import Averaging
from simlearn.evolution.nursery import StructureNursery
from simlearn.learning.last_stage import LastStage

HOTELS = hotels()


def learner(**options):
    return MeasureLearner(**{"random_state": 0, "n_jobs": 1} | options)


@cache
def unbroken(**options):
    return learner(**options).fit(*HOTELS)


def error_of(measure):
    return measure.evaluate(*HOTELS)["index_error"]


def test_the_teachers_merit_and_context_are_found():
    schema = unbroken().measure_.schema
    assert "stars" in [a.column for a in schema.attributes if a.form == "merit"]
    assert [context.column for context in schema.contexts] == ["purpose"]
    assert error_of(unbroken().measure_) < 0.3 * error_of(unbroken(structure="sum").measure_)


def test_the_result_is_identical_on_several_threads():
    assert_identical(unbroken(n_jobs=3, front=True), unbroken(front=True))


@pytest.mark.parametrize(
    ("options", "stages"),
    [
        ({}, ["structure", "averaging"]),
        ({"generations": 9}, ["structure", "averaging"]),
        ({"structure": "sum"}, ["averaging"]),
        ({"refine": False, "generations": 9}, ["selection"]),
    ],
)
def test_the_history_tells_what_produced_the_result(options, stages):
    fitted = unbroken(**options)
    history = fitted.history_
    assert history["stage"][history["stage"] != history["stage"].shift()].tolist() == stages
    assert history["generation"].tolist() == list(range(1, len(history) + 1))
    assert len(history) == options.get("generations", len(history))
    assert (history["evaluations"].diff().dropna() > 0).all()
    assert history["evaluations"].iloc[-1] == fitted.n_evaluations_
    assert history.query("stage != 'averaging'")["cost"].is_monotonic_decreasing
    if fitted.refined_:
        assert history["best_error"].iloc[-1] == pytest.approx(error_of(fitted.measure_), abs=1e-4)


@pytest.mark.parametrize("structure", ["auto", "sum"])
def test_the_front_trades_columns_against_the_error(structure):
    options = {"structure": "sum"} if structure == "sum" else {}
    fitted = unbroken(**options, front=True)
    front = fitted.front_
    assert fitted.measure_ == unbroken(**options).measure_
    assert front.index.tolist() == front["n_attributes"].tolist() == sorted(set(front.index))
    assert front.index[0] == 1 and len(front) >= 3
    assert (np.diff(front["error"]) < 0).all()
    assert front["error"].iloc[-1] <= error_of(fitted.measure_) + 1e-4
    for row in front.itertuples():
        assert row.attributes == tuple(row.measure.weights.index)
        assert len(row.attributes) == row.n_attributes
        assert row.error == pytest.approx(error_of(row.measure), abs=1e-4)
    assert set(front.loc[3, "attributes"]) == {"price", "distance", "stars"}
    assert bool(front.loc[3, "measure"].schema.contexts) == (structure == "auto")


def test_a_fit_that_is_cut_in_each_stage_keeps_a_measure_and_ends_the_same(tmp_path):
    options = {"front": True, "checkpoint": tmp_path / "fit"}
    untrained = error_of(unbroken().measure_.untrained())
    cuts = [("structure", 1), ("structure", 2), ("averaging", 1), ("averaging", 15), ("front", 2)]
    for stage, generations in [*cuts, ("averaging", 5)]:  # the last is one of the front's measures
        cut = interrupted(learner(**options), HOTELS, generations, stage)
        assert cut.interrupted_ and not hasattr(cut, "front_")
        assert error_of(cut.measure_) < 0.6 * untrained
    assert cut.measure_ == unbroken().measure_
    assert_identical(learner(**options, n_jobs=2).fit(*HOTELS), unbroken(front=True))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("broods", [0, 1, 12])
def test_ctrl_c_in_the_middle_of_a_generation_keeps_a_measure(broods, n_jobs, tmp_path):
    develop, left = StructureNursery.develop, iter(range(broods, -1, -1))

    def develop_or_interrupt(nursery, brood):
        if next(left, None) == 0:
            signal.raise_signal(signal.SIGINT)
        return develop(nursery, brood)

    cut = learner(n_jobs=n_jobs, checkpoint=tmp_path / "fit")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StructureNursery, "develop", develop_or_interrupt)
        cut.fit(*HOTELS)
    assert cut.interrupted_ and cut.measure_.weights.sum() == pytest.approx(1)
    assert set(cut.history_["stage"]) <= {"structure"}
    if broods == 12:
        assert_identical(cut.fit(*HOTELS), unbroken())


@pytest.mark.parametrize("step", ["__init__", "result"])
def test_ctrl_c_before_and_after_the_last_stage_keeps_the_structure(monkeypatch, step):
    def interrupt(*_):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)

    expected, cut = unbroken(generations=9).measure_, learner(generations=9)
    monkeypatch.setattr(LastStage, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        cut.fit(*HOTELS)
    assert cut.interrupted_ and cut.measure_.schema.names == expected.schema.names
    assert (cut.measure_ == expected) == (step == "result")


def test_a_mean_that_errs_more_than_the_walkers_gives_way_to_one_of_them(monkeypatch):
    whole_mean = Averaging._mean

    def astray(averaging, samples):
        genes, n = whole_mean(averaging, samples), len(averaging.genome.schema)
        if len(set(samples % 8)) > 1:
            genes[:n] = np.roll(genes[:n], 1)
        return genes

    usual = error_of(unbroken().measure_)
    monkeypatch.setattr(Averaging, "_mean", astray)
    assert error_of(learner().fit(*HOTELS).measure_) < usual + 0.01
