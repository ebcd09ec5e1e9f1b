"""Fits that are killed, interrupted and resumed."""

import json
import signal
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from commands import refusal, run, write_shop
from cut_fits import assert_identical, interrupted
from hypothesis import given, settings
from hypothesis import strategies as st
from ray_nodes import best_case_missed, flats, wait_until

from simlearn import Between, Feedback, Measure, MeasureLearner
from simlearn.evolution.averaging import Averaging
from simlearn.evolution.checkpoint import VERSION, Checkpoint, digest
from simlearn.evolution.loop import Evolution
from simlearn.fitness import ranking
from simlearn.learning.attempt import Attempt

SHORT = {"generations": 6, "population": 8, "random_state": 0, "n_jobs": 1}
SETTINGS = {
    "refined": {},
    "pure": {"refine": False, "seeds": None, "shrinkage": None},
    "averaged, with patience": {"refine": False, "validation_fraction": 0.3, "patience": 5},
    "trial first": {"objective": best_case_missed},
}
TASK = flats(12)


def learner(**options):
    return MeasureLearner(**SHORT | options)


@cache
def unbroken(name):
    return learner(**SETTINGS[name]).fit(*TASK)


@pytest.mark.parametrize(
    ("name", "stops"),
    [*((name, [1, 2, 3]) for name in SETTINGS), ("trial first", [6, 8, 4])],
)
def test_a_fit_that_is_interrupted_again_and_again_ends_the_same(tmp_path, name, stops):
    options = {**SETTINGS[name], "checkpoint": tmp_path / "fit"}
    for generations in stops:
        cut_short = interrupted(learner(**options), TASK, generations)
        assert cut_short.interrupted_ and cut_short.measure_.weights.sum() == pytest.approx(1)
    assert_identical(learner(**options | {"n_jobs": 2}).fit(*TASK), unbroken(name))


@pytest.mark.parametrize("random_state", [0, None])
def test_a_finished_checkpoint_gives_its_measure_without_learning(tmp_path, random_state):
    options = {"checkpoint": tmp_path / "fit", "random_state": random_state}
    first = learner(**options).fit(*TASK)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Evolution, "advance")
        patch.delattr(Averaging, "advance")
        assert learner(**options).fit(*TASK).measure_ == first.measure_


def test_ctrl_c_between_the_trial_and_the_fit_leaves_the_fit_unfinished(monkeypatch):
    attempts = iter([Attempt.learn, Attempt.learn, lambda _: signal.raise_signal(signal.SIGINT)])
    monkeypatch.setattr(Attempt, "learn", lambda attempt: next(attempts)(attempt))
    model = learner(objective=best_case_missed)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*TASK)
    assert model.interrupted_


@pytest.mark.parametrize("structure", ["auto", "sum"])
def test_ctrl_c_inside_a_kernel_is_an_interruption_and_keeps_the_measure(monkeypatch, structure):
    def interrupted_loss(*arguments):
        monkeypatch.undo()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        while True:
            loss(*arguments)  # nearly all of the time goes by in the kernel

    loss, model = ranking.add_rankings, learner(structure=structure)
    unbroken("refined")  # compiles
    monkeypatch.setattr(ranking, "add_rankings", interrupted_loss)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*flats(30, length=200))
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert model.interrupted_ and len(model.measure_.weights) == 4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "fit"
    learner(checkpoint=path).fit(*TASK)
    return path


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"random_state": 1}, "random_state"),
        ({"generations": 7}, "generations"),
        ({"filters": "m"}, "filters"),
        ({"shrinkage": 2.0}, "shrinkage"),
        ({"seeds": [pd.Series({"x0": 1.0})]}, "seeds"),
        ({"knowledge": {"attributes": {"x0": {"shape": "symmetric"}}}}, "knowledge"),
        ({"cases": TASK[0].replace(TASK[0].iloc[5, 1], 0.5)}, "cases"),
        ({"feedback": flats(13)[1]}, "feedback"),
    ],
)
def test_a_checkpoint_from_another_fit_is_refused_and_kept(saved, change, named):
    before, change = saved.read_bytes(), dict(change)
    data = change.pop("cases", TASK[0]), change.pop("feedback", TASK[1])
    with pytest.raises(ValueError, match=f"comes from a fit with other.* {named}"):
        learner(checkpoint=saved, **change).fit(*data)
    assert saved.read_bytes() == before


def test_queries_with_other_ranges_are_refused(tmp_path):
    fit = learner(checkpoint=tmp_path / "fit").fit
    fit(*TASK, TASK[0].assign(x3=Between(0.25, 0.75)))
    with pytest.raises(ValueError, match="other queries"):
        fit(*TASK, TASK[0].assign(x3=Between(0, 1)))


def test_another_function_or_generator_is_refused(tmp_path):
    def fit(power, seed):
        options = {"validation_fraction": 0, "checkpoint": tmp_path / "fit", "refine": False}
        options["objective"] = lambda *inputs: best_case_missed(*inputs) ** power
        return learner(**options, random_state=np.random.default_rng(seed)).fit(*TASK).measure_

    assert fit(1, seed=0) == fit(1, seed=0)
    with pytest.raises(ValueError, match="other objective"):
        fit(2, seed=0)
    with pytest.raises(ValueError, match="other random_state"):
        fit(1, seed=1)


@settings(max_examples=150)
@given(place=st.integers(0, 10**6), flipped=st.integers(0, 255))
def test_a_damaged_checkpoint_is_refused_or_reads_the_same(saved, place, flipped):
    path, state = saved.with_name("small"), {"a": np.arange(9.0), "b": np.ones((2, 2)), "n": 3}
    if not path.exists():
        Checkpoint(path, {}, 7).save(state)
    data = bytearray(path.read_bytes())
    place %= len(data)
    data[place] ^= flipped
    (damaged := saved.with_name("damaged")).write_bytes(data if flipped else data[:place])
    try:
        checkpoint = Checkpoint(damaged, {}, 0)
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        np.testing.assert_equal((checkpoint.saved, checkpoint.seed), (state, 7))


def test_other_files_are_refused_and_kept(tmp_path):
    (tmp_path / "notes").write_text("precious")
    header = json.dumps({"format": "simlearn checkpoint", "version": VERSION + 1}).encode()
    np.savez(tmp_path / "newer.npz", header=np.frombuffer(header, np.uint8))
    reasons = {"notes": "not a checkpoint", "newer.npz": "newer format", "": "path of a file"}
    for name, reason in (reasons | {"no/fit": "does not exist"}).items():
        with pytest.raises(ValueError, match=reason):
            learner(checkpoint=tmp_path / name).fit(*TASK)
    assert (tmp_path / "notes").read_text() == "precious"


def test_digests_tell_apart_what_differs_and_nothing_else():
    assert digest(1, 23) != digest(12, 3)
    one, other = (np.array([f"{n}" * 9, None], object) for n in (1, 1))
    assert digest(one) == digest(other) != digest(one[::-1])


def test_a_saved_measure_goes_on_learning_from_new_feedback(tmp_path):
    cases, feedback = flats(100)
    rows = feedback.to_frame()
    old, new, unseen = (
        Feedback(rows[rows["list"].between(*ends)]) for ends in [(0, 48), (49, 49), (50, 99)]
    )
    learner().fit(cases, old).measure_.save(tmp_path / "old.json")
    continued = learner(seeds=[tmp_path / "old.json"]).fit(cases, new)
    assert continued.measure_ != Measure.load(tmp_path / "old.json")
    errors = [1 - model.score(cases, unseen) for model in (continued, learner().fit(cases, new))]
    assert errors[0] < 0.7 * errors[1]


# The command, with generations slow enough for a signal to land among them on any machine.
SLOW_COMMAND = """
import signal, time
from simlearn.cli import main
from simlearn.evolution.run import Run
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
record = Run._record
Run._record = lambda run, *row: (record(run, *row), time.sleep(600 * (run.generations == {})))
main()
"""


def test_the_command_survives_sigkill_and_then_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path)
    learn = "learn cases.csv --feedback feedback.csv --queries queries.csv --generations 12"
    learn = [*learn.split(), "--hold-back", "0", "--quiet"]
    resumable = [*learn, "--checkpoint", "fit", "--out", "measure.json"]
    run(*learn, "--out", "expected.json")

    def stopped(by, in_generation):
        before = saved_generation()
        command = [sys.executable, "-c", SLOW_COMMAND.format(in_generation), *resumable]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                wait_until(lambda: saved_generation() > before or process.poll() is not None)
                process.send_signal(by)
                return process.communicate(timeout=300)[1], process.returncode
            finally:
                process.kill()

    def saved_generation():
        if not (tmp_path / "fit").exists():
            return 0
        with np.load("fit") as archive:
            values = json.loads(archive["header"].tobytes())["values"]
        return sum(value for name, value in values.items() if name.endswith("/generation"))

    assert stopped(signal.SIGKILL, 5)[1] == -signal.SIGKILL
    assert not (tmp_path / "measure.json").exists()
    said, status = stopped(signal.SIGINT, 10)
    assert status == 130 and "unfinished" in said and "Traceback" not in said, said
    assert Measure.load("measure.json") != Measure.load("expected.json")
    assert "other random_state" in refusal(*resumable, "--random-state", "1")
    run(*resumable)
    assert (tmp_path / "measure.json").read_text() == (tmp_path / "expected.json").read_text()
    run(*learn, "--seed", "measure.json", "--out", "continued.json")
    assert Measure.load("continued.json").weights.idxmax() == "price"
