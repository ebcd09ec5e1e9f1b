"""A private Ray, from a user's script and from the command."""

import json
import re
import shutil
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import pandas as pd
import pytest
from ray_nodes import family, is_gone, kill, wait_until

from simlearn import run_batch
from simlearn.studies.batch import read_batch

pytestmark = pytest.mark.xdist_group("ray")

SCRIPT = """
import json, os, signal
import pandas as pd, psutil
import ray  # too early for any setting of ours
from simlearn import Feedback, MeasureLearner
from simlearn.cluster import connected
from simlearn.cluster.evaluators import open_evaluator
from beside import POWER

def objective(similarity, utility):
    return (similarity >= similarity[utility.argmax()]).mean(axis=0) ** POWER

def last_gene_fixed(genes, layout):
    genes[-1] = 0.25
    return genes

def fit(cluster):
    cases = pd.DataFrame({"price": [4, 5, 6, 7, 8], "colour": list("rbrbr")})
    feedback = Feedback.from_rankings({0: [1, 2, 3, 4], 4: [3, 2, 1, 0]})
    options = dict(objective=objective, filters=[last_gene_fixed], generations=3, random_state=0)
    return MeasureLearner(**options, cluster=cluster).fit(cases, feedback).measure_.to_dict()

def surroundings():
    constants = ray._private.ray_constants
    return dict(os.environ), signal.getsignal(signal.SIGTERM), os.getpgrp(), vars(constants).copy()

expected, before = fit(None), surroundings()
with connected("local", 1):
    found = fit("local")
    with open_evaluator([0], 1, "local") as evaluator:
        (home,) = evaluator.map(lambda _: os.path.expanduser("~"))
    processes = psutil.Process().children(recursive=True)
    sockets = [c for p in [psutil.Process(), *processes] for c in p.net_connections()]
    folder = ray._private.worker.global_worker.node.get_temp_dir_path()
print(json.dumps({
    "same measure": found == expected,
    "same surroundings": surroundings() == before,
    "same home": home == os.path.expanduser("~"),
    "stopped": not ray.is_initialized() and not psutil.Process().children(),
    "cleared up": not os.path.exists(folder),
    "addresses": [end.ip for c in sockets for end in (c.laddr, c.raddr) if end],
}))
"""


def works(*command):
    found = shutil.which(command[0])
    return found and not subprocess.run(command, capture_output=True).returncode


def is_loopback(text):
    return ip_address(text.removeprefix("::ffff:")).is_loopback


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """What the script reports, and its calls to the network if strace can trace them."""
    folder = tmp_path_factory.mktemp("script")
    (folder / "script.py").write_text(SCRIPT)
    (folder / "beside.py").write_text("POWER = 2")
    command, trace = [sys.executable, str(folder / "script.py")], folder / "trace"
    tracing = ["strace", "-fqq", "--seccomp-bpf", "-e", "trace=bind,connect,sendto", "-o"]
    if works(*tracing, folder / "probe", "true"):
        command = [*tracing, trace, *command]
    # Where it can be had, a network of its own keeps a failure of this test on this machine.
    apart = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if works(*apart, "true"):
        command = [*apart, *command]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout), trace.read_text(errors="replace") if trace.exists() else None


@pytest.mark.parametrize(
    "claim", ["same measure", "same surroundings", "same home", "stopped", "cleared up"]
)
def test_a_script_with_its_own_objective_and_filter(script, claim):
    assert script[0][claim]


def test_its_open_sockets_are_all_on_loopback(script):
    found = script[0]["addresses"]
    assert len(found) > 10 and all(map(is_loopback, found))


def test_it_never_even_tries_another_address(script):
    if script[1] is None:
        pytest.skip("needs strace")
    tried = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', script[1])
    assert len(tried) > 10 and {address for address in tried if not is_loopback(address)} == set()


def test_a_driver_killed_in_the_middle_of_a_batch_loses_nothing_and_leaves_nothing(tmp_path):
    settings = {"generations": 3, "population": 8, "test_lists": 20}
    study = {"domains": "pc", "sizes": 4, "settings": settings}
    (tmp_path / "study.toml").write_text(
        'domains = "pc"\nsizes = 4\nrepeats = 1000\n[settings]\n'
        + "".join(f"{name} = {value}\n" for name, value in settings.items())
    )
    command = [sys.executable, "-m", "simlearn", "batch", "study.toml", "--out", "out", "-qj1"]
    with subprocess.Popen([*command, "--cluster", "local"], cwd=tmp_path) as driver:
        try:
            wait_until(lambda: len(list(tmp_path.glob("out/runs/[!.]*"))) >= 2 or driver.poll())
            processes = family(driver.pid)
            private = Path(processes[0].children()[0].cmdline()[-2])
            assert private.is_dir()
        finally:
            driver.kill()
    try:
        wait_until(lambda: all(map(is_gone, processes)) and not private.exists())
    finally:
        kill(processes)

    kept = read_batch(tmp_path / "out")
    study["repeats"] = int(kept["repeat"].max()) + 2
    resumed = run_batch(study, tmp_path / "out", n_jobs=1)
    unbroken = run_batch(study, tmp_path / "unbroken", n_jobs=1)
    assert len(kept) >= 2 and set(kept["seconds"]) < set(resumed["seconds"])  # not run again
    pd.testing.assert_frame_equal(
        resumed.drop(columns="seconds"), unbroken.drop(columns="seconds"), check_exact=True
    )
