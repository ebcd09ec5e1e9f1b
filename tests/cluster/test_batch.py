"""Batches without Ray: the grid, what is reused, failures, the folder and the command."""

import io
import json
import os
import shutil
import signal

import pandas as pd
import pytest
from commands import refusal, run, write_shop
from ray_nodes import best_case_missed

from simlearn import Measure, Symmetry, load_domain, run_batch
from simlearn.cluster.jobs import completed
from simlearn.studies import batch
from simlearn.studies.batch import read_batch, read_run
from simlearn.studies.batch_plan import plan
from simlearn.studies.domain import Domain
from simlearn.studies.runs import run_once

QUICK = {"generations": 2, "population": 8, "test_lists": 20}
STUDY = """
filters = ["default", "m"]
sizes = [3, 6]

[[files]]
cases = "cases.csv"
queries = "queries.csv"
feedback = "feedback.csv"

[settings]
generations = 2
population = 8
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_shop(folder)
    (folder / "study.toml").write_text(STUDY)
    run_batch(folder / "study.toml", folder / "out", n_jobs=1)
    return folder


@pytest.fixture
def shop(finished, tmp_path):
    """A finished batch, in a new place."""
    return shutil.copytree(finished, tmp_path / "shop")


@pytest.fixture
def started(monkeypatch):
    """The filters and size of each run that starts."""
    runs = []

    def recording(domain, filters, size, *others):
        runs.append((filters, size))
        return run_once(domain, filters, size, *others)

    monkeypatch.setattr(batch, "run_once", recording)
    return runs


def again(shop):
    return run_batch(shop / "study.toml", shop / "out", n_jobs=1)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def ids(**study):
    return {run.id for run in plan({"domains": load_domain("iris"), "sizes": 20} | study)}


def test_the_grid_is_the_product_of_its_axes():
    tables = [{"generations": [2, 3], "noise": [0, 0.5], "population": 8}, {"pure_ga": True}]
    study = {"filters": ["m", ["m", Symmetry()]], "sizes": range(5, 8), "settings": tables}
    runs = pd.DataFrame(r.labels for r in plan({"domains": ["pc", "iris"], "repeats": 2} | study))
    assert len(runs) == len(runs.drop_duplicates()) == 2 * 2 * 3 * 5 * 2
    assert set(runs["filters"]) == {"m", "m+Symmetry()"}
    assert "generations=3, noise=0.5, population=8" in set(runs["settings"])


def test_a_stored_run_is_the_run_on_its_own(tmp_path):
    rows = run_batch({"domains": "pc", "sizes": 5, "settings": QUICK}, tmp_path / "a" / "b")
    stored, alone = (
        read_run(tmp_path / "a/b", rows["run"][0]),
        run_once(load_domain("pc"), "me", 5, QUICK),
    )
    assert stored.measure == alone.measure
    assert rows["test_error"][0] == stored.row["test_error"] == alone.row["test_error"]
    pd.testing.assert_frame_equal(stored.history, alone.history, check_exact=True)
    pd.testing.assert_frame_equal(read_batch(tmp_path / "a/b"), rows)


def test_running_again_does_only_what_is_missing(shop, started):
    before = read_batch(shop / "out")
    pd.testing.assert_frame_equal(again(shop), before)
    assert not started
    edit(shop / "study.toml", "[3, 6]", "[6, 4]")
    assert list(again(shop)["size"]) == list(read_batch(shop / "out")["size"]) == [6, 4, 6, 4]
    assert started == [("m", 4), ("default", 4)]
    edit(shop / "study.toml", "[6, 4]", "[3, 6]")
    pd.testing.assert_frame_equal(again(shop), before)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("cases.csv", "red", "blue"),
        ("queries.csv", "blue", "red"),
        ("study.toml", "population = 8", "population = 9"),
        ("study.toml", "[settings]", 'attributes.price.shape = "symmetric"\n[settings]'),
    ],
)
def test_changed_data_or_settings_are_never_reused(shop, started, file, old, new):
    before = read_batch(shop / "out")
    edit(shop / file, old, new)
    assert set(again(shop)["run"]).isdisjoint(before["run"]) and len(started) == 4


def test_a_changed_function_teacher_or_seed_makes_other_runs(tmp_path, monkeypatch):
    def objective(power):
        return {"objective": lambda *inputs: best_case_missed(*inputs) ** power}

    assert ids(settings=objective(1)) == ids(settings=objective(1)) != ids(settings=objective(2))

    cases = pd.DataFrame({"x": range(5000)})

    def taught(odd_one):
        return Domain("d", cases, teacher=lambda query, some: some["x"] * (query["x"] != odd_one))

    assert ids(domains=taught(1)) == ids(domains=taught(1)) != ids(domains=taught(2))

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_filters.py").write_text("def repair(genes, layout): return genes")
    from own_filters import repair

    before = ids(filters=repair)
    edit(tmp_path / "own_filters.py", "return genes", "return genes / 2")
    assert ids(filters=repair) != before

    iris, seed = load_domain("iris").cases, {"seeds": str(tmp_path / "seed.json")}
    Measure.default(iris).save(seed["seeds"])
    before = ids(settings=seed)
    Measure.default(iris * 2).save(seed["seeds"])
    assert ids(settings=seed) != before


@pytest.mark.parametrize("kind", ["runs", "measures"])
def test_a_damaged_file_is_refused_by_the_reader_and_repaired_by_running(shop, started, kind):
    before = read_batch(shop / "out")
    damaged = shop / "out" / kind / f"{before['run'][2]}.json"
    damaged.write_text(damaged.read_text()[:100])
    with pytest.raises(ValueError, match=f"{damaged.name}.*running the batch again"):
        read_batch(shop / "out")
    with pytest.warns(UserWarning, match="damaged, so it runs again"):
        assert again(shop)["test_error"].equals(before["test_error"])
    assert started == [("m", 3)]


def test_newer_and_foreign_folders_are_refused_and_kept(shop):
    edit(shop / "out/batch.json", '"version": 2', '"version": 3')
    for action in (again, lambda shop: read_batch(shop / "out")):
        with pytest.raises(ValueError, match="newer than 2; upgrade simlearn"):
            action(shop)
    (shop / "results.csv").write_text("precious")
    assert "not a batch's folder" in refusal("batch", shop / "study.toml", "--out", shop)
    assert (shop / "results.csv").read_text() == "precious"


def test_ctrl_c_keeps_what_has_finished(shop, monkeypatch):
    runs = iter([run_once, lambda *_: signal.raise_signal(signal.SIGINT)])
    monkeypatch.setattr(batch, "run_once", lambda *arguments: next(runs)(*arguments))
    run("batch", shop / "study.toml", "--out", shop / "new", "-j1", status=130)
    assert len(read_batch(shop / "new")) == len(pd.read_csv(shop / "new/results.csv")) == 1


def test_the_command_prints_a_summary(shop):
    result = run("batch", shop / "study.toml", "--out", shop / "out")
    assert set(pd.read_csv(io.StringIO(result.stdout))["filters"]) == {"default", "m"}
    assert "4 of 4 runs succeeded" in result.stderr


def test_a_failed_run_is_recorded_stops_no_other_and_is_tried_again(shop, started):
    edit(shop / "study.toml", "[3, 6]", "[500, 4]")
    command = "batch", shop / "study.toml", "--out", shop / "out", "-j1"
    assert "2 failed, such as cases, filters default, size 500" in run(*command, status=1).stderr
    rows = read_batch(shop / "out")
    assert list(rows["failure"].str.contains("500")) == [True, False, True, False]
    assert list(rows["test_error"].isna()) == [True, False, True, False]
    with pytest.warns(UserWarning, match="2 of 4 runs failed"):
        again(shop)
    assert started[4:] == [("m", 500), ("default", 500)]
    with pytest.raises(ValueError, match=r"failed: .*500"):
        read_run(shop / "out", rows["run"][0])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("sizes", "size", "size: unknown key"),
        ("[3, 6]", "[3, 0]", "sizes[1]"),
        ("[3, 6]", "[]", "sizes"),
        ("[3, 6]", "[3]\nrepeats = 1000000000", "runs in a batch is past the limit"),
        ("[3, 6]", "[3]\nversion = 2", "newer"),
        ("[3, 6]", '[3]\ndomains = ["pcs"]', "did you mean 'pc'"),
        ('"m"', '"x"', "unknown filters 'x'"),
        ("cases.csv", "gone.csv", "gone.csv"),
        ("generations", "generation", "did you mean 'generations'"),
        ("population = 8", "population = [8, -1]", "population"),
        ("population = 8", 'cluster = "local"', "option of the whole batch"),
        ("[settings]", "[settings", "not valid TOML"),
    ],
)
def test_a_faulty_study_is_refused_before_the_folder_is_touched(shop, old, new, cause):
    edit(shop / "study.toml", old, new)
    assert cause in refusal("batch", shop / "study.toml", "--out", shop / "out")
    assert len(json.loads((shop / "out/batch.json").read_text())["runs"]) == 4
    assert (shop / "out/results.csv").exists()


def test_a_worker_process_that_dies_fails_only_its_own_job():
    def job(shared, number):
        return os._exit(1) if number == 1 else (shared * number, os.getpid())

    outcomes = dict(completed(job, [(10, [number]) for number in range(5)], 2, None))
    assert "process died" in outcomes.pop(1).cause
    assert {number: value for number, (value, _) in outcomes.items()} == {0: 0, 2: 20, 3: 30, 4: 40}
    assert os.getpid() not in {pid for _, pid in outcomes.values()}
