"""The contract of every evaluator, and faults. The tests on Ray share one real cluster."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from cut_fits import assert_identical, hotels
from hypothesis import given, settings
from hypothesis import strategies as st
from ray_nodes import Nodes, best_case_missed, flats, wait_until
from threadpoolctl import threadpool_info

from simlearn import CaseClassifier, CaseRegressor, MeasureLearner, load_domain, run_batch
from simlearn.cluster import ClusterError, connected, tasks
from simlearn.cluster.evaluators import open_evaluator
from simlearn.cluster.jobs import completed
from simlearn.cluster.workers import workers_for
from simlearn.fitness import placing
from simlearn.labels import training
from simlearn.learning import attempt
from simlearn.studies.batch import read_run

pytestmark = pytest.mark.xdist_group("ray")

WAYS = {
    "serial": (1, False),
    "2 threads": (2, False),
    "5 threads": (5, False),
    "1 worker": (1, True),
    "every worker": (None, True),
    "more workers than CPUs": (3, True),
}
SHORT = {"generations": 3, "population": 8, "random_state": 0}
OWN_OBJECTIVE = {"objective": best_case_missed, "validation_fraction": 0, "refine": False}


@pytest.fixture(scope="module")
def cluster():
    cluster = Nodes()
    try:
        cluster.add("head")
        with pytest.MonkeyPatch.context() as patch:
            for name, value in cluster.settings.items():
                patch.setenv(name, value)
            patch.setenv("RAY_ADDRESS", cluster.address)
            with connected("auto"):
                yield cluster
    finally:
        cluster.close()


@pytest.fixture
def nodes(cluster):
    """A head and one worker node, whatever an earlier test has killed."""
    cluster.ensure_worker()
    wait_until(lambda: len(tasks.cpus_of_nodes(None)) == 2)
    return cluster


@pytest.fixture(params=WAYS)
def way(request):
    n_jobs, on_ray = WAYS[request.param]
    address = request.getfixturevalue("nodes").address if on_ray else None
    return {"n_jobs": n_jobs, "cluster": address}


@pytest.fixture
def several_shards(monkeypatch):
    monkeypatch.setattr(placing, "_PLACEMENTS_IN_A_SHARD", 128)
    monkeypatch.setattr(placing, "_PLACEMENTS_FOR_A_GENE", 0)
    monkeypatch.setattr(training, "_QUERIES_AT_ONCE", 16)


@settings(max_examples=8)
@given(count=st.integers(0, 9) | st.just(300), factor=st.integers())
def test_results_come_in_the_order_of_the_shards(way, count, factor):
    with open_evaluator(iter(range(count)), **way) as evaluator:
        found = evaluator.map(lambda shard, times: shard * times or None, factor)
    assert found == [shard * factor or None for shard in range(count)]


def test_large_arguments_and_results_arrive_whole_and_writable(way):
    large = np.random.default_rng(0).random(100_000)
    with open_evaluator([np.float64(2), np.float64(3)], **way) as evaluator:
        doubled, tripled = evaluator.map(np.multiply, large)
    doubled += tripled
    np.testing.assert_array_equal(doubled, 2 * large + 3 * large)


def test_an_error_in_a_task_arrives_as_it_was_raised_and_spoils_nothing(way):
    def picky(shard, refused):
        if shard == refused:
            raise ValueError(f"shard {shard} is refused")
        return shard

    with open_evaluator(range(6), **way) as evaluator:
        for refused in (0, 5):
            with pytest.raises(ValueError, match=f"^shard {refused} is refused$"):
                evaluator.map(picky, refused)
        assert evaluator.map(picky, None) == list(range(6))


def test_evaluators_nest(way):
    with open_evaluator("ab", **way) as outer:
        with open_evaluator("cde", **way) as inner:
            assert inner.map(str.upper) == list("CDE")
        assert outer.map(str.upper) == list("AB")


def test_workers_give_results_in_the_order_of_the_items(way):
    shared = np.arange(100_000)
    with workers_for(lambda item: shared[item] * 2, **way) as mapping:
        for items in ([], [7], list(range(40, 0, -3))):
            assert mapping(items) == [2 * item for item in items]
        with pytest.raises(IndexError):
            mapping([0, len(shared)])
    with workers_for(str, **way) as mapping:  # the first task is still unpacked in the workers
        assert mapping([1, 2, 3]) == ["1", "2", "3"]


def no_third_weight(genes, layout):
    genes = genes.copy()
    genes[2] = 0
    return genes


FITS = {
    "refined": {},
    "pure": {"refine": False, "seeds": None, "shrinkage": None, "objective": "ndcg"},
    "own objective and filter": {**OWN_OBJECTIVE, "filters": ["m", no_third_weight]},
}


@cache
def feedback_fit(name, **way):
    return MeasureLearner(**SHORT, **FITS[name], **way).fit(*flats(30))


@pytest.mark.parametrize("name", FITS)
def test_a_fit_to_feedback_is_identical(way, several_shards, name):
    found, expected = feedback_fit(name, **way), feedback_fit(name, n_jobs=1)
    assert_identical(found, expected)


def test_a_default_fit_finds_the_same_structure_on_ray_in_few_round_trips(nodes, monkeypatch):
    trips = Mock(wraps=tasks.as_finished)
    monkeypatch.setattr("simlearn.cluster.ray_workers.as_finished", trips)
    monkeypatch.delattr("simlearn.cluster.ray_evaluator.RayShards.map")  # a trip for each step
    found = MeasureLearner(cluster=nodes.address, random_state=0).fit(*hotels())
    assert found.measure_.schema.contexts
    assert_identical(found, MeasureLearner(n_jobs=1, random_state=0).fit(*hotels()))
    searched = (found.history_["stage"] == "structure").sum()
    assert searched <= trips.call_count <= 100


def test_feedback_too_large_for_one_machine_is_averaged_on_ray(nodes, several_shards, monkeypatch):
    monkeypatch.setattr(attempt, "_PLACEMENTS_FOR_ONE_MACHINE", 0)
    options = {"generations": 1, "random_state": 0}
    found = MeasureLearner(**options, cluster=nodes.address).fit(*flats(30))
    assert_identical(found, MeasureLearner(**options, n_jobs=1).fit(*flats(30)))


@cache
def label_fit(estimator, **way):
    cases = flats(1)[0]
    target = cases["x0"] + cases["x1"] ** 2
    target = target > 0.8 if estimator is CaseClassifier else target
    return estimator(random_state=0, **way).fit(cases, target)


@pytest.mark.parametrize("estimator", [CaseClassifier, CaseRegressor])
def test_a_fit_to_labels_is_identical(way, several_shards, estimator):
    found, expected = label_fit(estimator, **way), label_fit(estimator, n_jobs=1)
    assert found.measure_.to_dict() == expected.measure_.to_dict()
    assert found.validation_error_ == expected.validation_error_


def test_shares_keep_to_their_own_nodes_and_use_one_blas_thread(nodes):
    def surroundings(_):
        blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
        return os.environ["SIMLEARN_TEST_NODE"], *blas

    def settled():  # a share spills over while its node is busy, as when a worker starts
        first, *later = (evaluator.map(surroundings) for _ in range(4))
        return later == [first] * 3 and set(first) == {("head", 1), (nodes.worker, 1)}

    with open_evaluator(range(4), None, "auto") as evaluator:
        wait_until(settled, seconds=120)


def test_a_ray_that_is_running_is_used_and_left_running(nodes):
    import ray

    environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
    for cluster in ("local", "auto", nodes.address.replace("127.0.0.1", "localhost")):
        with open_evaluator([0], 1, cluster) as evaluator:
            assert evaluator.map(lambda _: os.environ["SIMLEARN_TEST_NODE"])[0] in (
                "head",
                nodes.worker,
            )
    assert ray.get_runtime_context().gcs_address == nodes.address
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM)) == (environment, handler)


def test_a_module_that_workers_lack_is_named(nodes, tmp_path, monkeypatch):
    (tmp_path / "only_on_the_driver.py").write_text("def task(shard): return shard")
    monkeypatch.syspath_prepend(tmp_path)
    from only_on_the_driver import task

    refused = pytest.raises(ClusterError, match="a worker cannot import only_on_the_driver")
    with open_evaluator([0], 1, "auto") as evaluator, refused:
        evaluator.map(task)


def test_a_worker_with_another_release_is_refused(nodes, monkeypatch):
    monkeypatch.setattr(tasks, "release", lambda: "0.0")
    with open_evaluator([0], 1, "auto") as evaluator, pytest.raises(ClusterError, match="driver 0"):
        evaluator.map(str)


def test_a_job_that_fails_on_ray_stops_no_other(nodes):
    outcomes = dict(completed(divmod, [(7, [2]), (7, [0]), (9, [2])], 1, "auto"))
    assert outcomes.pop(1).cause.startswith("ZeroDivisionError")
    assert outcomes == {0: (3, 1), 2: (4, 1)}


def test_a_node_killed_in_the_middle_of_a_fit_changes_nothing(nodes, several_shards, tmp_path):
    checkpoint, armed = tmp_path / "fit", []

    def trapping(genes, layout):
        if checkpoint.exists() and not armed:  # some generations are over
            nodes.set_trap()
            armed.append(True)
        return genes

    options = {**SHORT, **OWN_OBJECTIVE, "generations": 8, "filters": ["m", trapping]}
    expected = MeasureLearner(**options, n_jobs=1).fit(*flats(30))
    with ThreadPoolExecutor() as pool:
        killer = pool.submit(nodes.kill_trapped_worker)
        found = MeasureLearner(**options, cluster="auto", checkpoint=checkpoint).fit(*flats(30))
        killer.result()
    assert found.measure_.to_dict() == expected.measure_.to_dict()


def test_a_node_killed_while_it_has_a_share_of_the_items_changes_nothing(nodes):
    def task(item):
        return item + best_case_missed(np.eye(2)[:, :1], np.array([1, 0])).item()

    nodes.set_trap()
    with ThreadPoolExecutor() as pool, workers_for(task, None, "auto") as mapping:
        killer = pool.submit(nodes.kill_trapped_worker)
        assert mapping(range(4)) == [0.5, 1.5, 2.5, 3.5]
        killer.result()


def test_a_node_killed_in_the_middle_of_a_batch_changes_nothing(nodes, tmp_path, capsys):
    tuning = {"generations": 3, "population": 8, "test_lists": 20, **OWN_OBJECTIVE}
    study = {"domains": load_domain("pc"), "sizes": 4, "repeats": 4, "settings": tuning}
    expected = run_batch(study, tmp_path / "here", n_jobs=1)
    nodes.set_trap()

    def some_have_finished():
        return len(list(tmp_path.glob("ray/runs/[!.]*"))) >= 2

    with ThreadPoolExecutor() as pool:
        killer = pool.submit(nodes.kill_trapped_worker, some_have_finished)
        found = run_batch(study, tmp_path / "ray", nodes.address)
        killer.result()
    assert found["failure"].isna().all() and not capsys.readouterr().out
    pd.testing.assert_frame_equal(
        found.drop(columns="seconds"), expected.drop(columns="seconds"), check_exact=True
    )
    for run in found["run"]:
        assert read_run(tmp_path / "ray", run).measure == read_run(tmp_path / "here", run).measure
