"""A real Ray cluster on loopback, with nodes that a test can kill. Workers import this too."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from simlearn.cluster.private import private_environment, private_folder, private_settings

# A dead node refuses the check at once, while a slow one has a minute to answer.
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 100,
    "health_check_timeout_ms": 60_000,
    "health_check_failure_threshold": 3,
}


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def family(pid):
    """A process that the test started, and all that descend from it."""
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class Nodes:
    """A head and more nodes, of one CPU each, held by a process with a private Ray's settings."""

    def __init__(self, **variables):
        self.folder, self.settings, self.raylets = private_folder(), private_settings(), {}
        self.worker = None  # the name of the living node beside the head
        environment = private_environment(self.folder, self.settings)
        self.holder = subprocess.Popen(
            [sys.executable, "-c", "import ray_nodes; ray_nodes.hold()"],
            env=environment | {"RAY_TMPDIR": str(self.folder), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def add(self, name):
        print(name, file=self.holder.stdin, flush=True)
        self.address, pid = self.holder.stdout.readline().split()
        self.raylets[name] = int(pid)

    def ensure_worker(self):
        if self.worker is None:
            self.worker = f"worker{len(self.raylets)}"
            self.add(self.worker)

    def set_trap(self):
        (self.folder / f"trap-{self.worker}").touch()

    def kill_trapped_worker(self, ready=lambda: True):
        """Wait for the worker node to be in the middle of a task and for `ready`, and kill it."""
        wait_until((self.folder / f"sprung-{self.worker}").exists)
        wait_until(ready)
        kill(family(self.raylets[self.worker]))
        self.worker = None

    def close(self):
        kill(family(self.holder.pid))
        self.holder.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


def hold():
    """Start a node for each name on standard input. The first is the head."""
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    head = {"include_dashboard": False, "no_monitor": True, "_system_config": QUICK_TO_NOTICE}
    for name in sys.stdin:
        os.environ["SIMLEARN_TEST_NODE"] = name.strip()
        node = cluster.add_node(num_cpus=1, num_gpus=0, resources={"TPU": 0}, **head)
        print(cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
        head = {}


def best_case_missed(similarity, utility):
    """An objective. On a node for which a trap is set, it springs it and never returns.

    Other nodes wait for that, or they could finish all the work before a slow one has begun.
    """
    if node := os.environ.get("SIMLEARN_TEST_NODE"):
        folder = Path(os.environ["RAY_TMPDIR"])
        if (trap := folder / f"trap-{node}").exists():
            trap.rename(folder / f"sprung-{node}")
            time.sleep(600)
        wait_until(lambda: not any(folder.glob("trap-*")))
    return (similarity >= similarity[utility.argmax()]).mean(axis=0)


def flats(n_lists, n_attributes=4, length=10):
    """Cases, and feedback from a teacher that minds the earlier attributes more."""
    import numpy as np
    import pandas as pd

    from simlearn import Feedback

    rng = np.random.default_rng(0)
    cases = pd.DataFrame(rng.random((200, n_attributes))).add_prefix("x")
    query = rng.integers(200, size=n_lists).repeat(length)
    case = np.concatenate([rng.permutation(200)[:length] for _ in range(n_lists)])
    apart = np.abs(cases.to_numpy()[query] - cases.to_numpy()[case])
    utility = -apart @ 0.5 ** np.arange(n_attributes)
    lists = np.arange(n_lists).repeat(length)
    rows = pd.DataFrame({"query": query, "list": lists, "case": case, "utility": utility})
    return cases, Feedback.from_utilities(rows)
