"""No Ray at all, and a Ray whose internals differ. None is started here."""

import subprocess
import sys

import pytest

from simlearn.cluster import ClusterError, addresses, connected

WITHOUT_RAY = """
import sys
sys.modules["ray"] = None
from ray_nodes import flats
from simlearn import MeasureLearner, run_batch
study = {"domains": "pc", "filters": "default", "sizes": 2, "settings": {"test_lists": 5}}
assert len(MeasureLearner(generations=1).fit(*flats(3)).measure_.weights) == 4
assert len(run_batch(study, sys.argv[1], n_jobs=1)) == 1
MeasureLearner(cluster="local").fit(*flats(3))
"""


def test_without_ray_only_a_cluster_is_refused(tmp_path, request):
    command = [sys.executable, "-c", WITHOUT_RAY, tmp_path]
    ran = subprocess.run(command, cwd=request.path.parents[1], capture_output=True, text=True)
    assert "ClusterError: cannot run on local: Ray is not installed" in ran.stderr


@pytest.mark.parametrize("version", ["2.40.0", "2.999.0", "3.0.0.dev0"])
def test_a_private_ray_of_an_untraced_release_is_refused(version, monkeypatch):
    monkeypatch.setattr("ray.__version__", version)
    with pytest.raises(ClusterError, match=f"Ray {version} is not known"), connected("local"):
        pass


def test_a_private_ray_that_lacks_an_internal_is_refused(monkeypatch):
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    with pytest.raises(ClusterError, match=r"lacks .*ENABLE_RAY_CLUSTER"), connected("local"):
        pass


def test_a_private_ray_that_ignores_its_settings_is_refused(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import ray.util\n"
        "from ray._common.usage import usage_lib\n"
        "usage_lib.usage_stats_enabled = lambda: True\n"
        "del ray.util.get_node_ip_address\n"
        "ray.init = None\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    refused = pytest.raises(ClusterError, match=r"stay on loopback, or to keep its usage")
    with refused, connected("local"):
        pass


def test_auto_takes_the_variable_and_then_the_note_of_ray_start(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    assert addresses.running_address() == "auto"
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray" / "ray_current_cluster").write_text("127.0.0.1:7001\n")
    assert addresses.running_address() == "127.0.0.1:7001"
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:7002")
    assert addresses.running_address() == "127.0.0.1:7002"
