"""A node whose memory monitor kills every task, as it finds any use of memory too much."""

import time

import pytest
from ray_nodes import Nodes

from simlearn.cluster import ClusterError, connected, tasks
from simlearn.cluster.evaluators import open_evaluator
from simlearn.cluster.jobs import completed

pytestmark = pytest.mark.xdist_group("ray")


def test_a_task_that_is_killed_for_memory_ends_as_a_failure(monkeypatch):
    nodes = Nodes(RAY_memory_usage_threshold="0.001", RAY_memory_monitor_refresh_ms="100")
    try:
        nodes.add("head")
        for name, value in nodes.settings.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(tasks, "RETRIES", 1)
        with connected(nodes.address):
            ((_, failure),) = completed(time.sleep, [(600, [])], 1, nodes.address)
            assert "2 times: its node ran out of memory" in failure.cause
            refused = pytest.raises(ClusterError, match="out of memory")
            with open_evaluator([600], 1, nodes.address) as evaluator, refused:
                evaluator.map(time.sleep)
    finally:
        nodes.close()
