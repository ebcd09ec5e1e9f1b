"""A Ray of our own, which talks to nothing outside this machine.

With its defaults, Ray listens on every interface without a password, asks cloud metadata addresses
where it runs, and reports to its makers. The settings that stop this are read at import, so the
head runs in a process of its own. That also leaves the user's process as it was, and lets the head
clear up after a driver that is killed.
"""

import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from simlearn.cluster.addresses import ClusterError
from simlearn.cluster.internals import BOOTSTRAP_FILE, NEWEST_TRACED, OLDEST_TRACED, why_unfamiliar

USERS_HOME = "SIMLEARN_USERS_HOME"  # the variable from which tasks take back the real home
_LONGEST_TEMPORARY_FOLDER = 22  # Ray's socket paths, far below it, must fit in 107 bytes
_SECONDS_TO_STOP = 60


class Head(NamedTuple):
    address: str
    settings: dict[str, str]  # the `RAY_` variables that a driver needs too


def private_folder() -> Path:
    """A new folder that only this user can enter, for Ray's sockets, logs and spilled objects."""
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER or os.name == "nt"
    folder = Path(tempfile.mkdtemp(prefix="simlearn-", dir=None if fits else "/tmp"))
    (folder / BOOTSTRAP_FILE).write_text("{}")
    return folder


def private_settings() -> dict[str, str]:
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this binds to loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # or else Ray reports that reporting is off
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",  # other users of this machine can reach loopback
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def private_environment(folder: Path, settings: dict[str, str]) -> dict[str, str]:
    """For Ray's processes. The user's `RAY_` variables describe other clusters, and stay out."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
        **settings,
        "HOME": str(folder),
        "USERPROFILE": str(folder),
        USERS_HOME: os.path.expanduser("~"),
        # Workers import what this process can.
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUSERBASE": site.getuserbase(),
    }


@contextmanager
def private_head(workers: int) -> Iterator[Head]:
    """Start a head with `workers` CPUs, and stop it afterwards."""
    if reason := why_unfamiliar():
        raise ClusterError(
            f"a private Ray could not start: {reason}; install Ray {OLDEST_TRACED} to "
            f"{NEWEST_TRACED}, or start a cluster yourself and give its address"
        )
    folder = private_folder()
    settings = private_settings()
    command = [sys.executable, "-P", "-m", "simlearn.cluster.head", str(folder), str(workers)]
    with tempfile.TemporaryFile("w+") as log:
        head = subprocess.Popen(
            command,
            env=private_environment(folder, settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # so that Ctrl-C reaches only the driver
        )
        assert head.stdout
        try:
            if not (address := head.stdout.readline().strip()):
                log.seek(0)
                last_words = "".join(log.read().strip().splitlines()[-1:])
                raise ClusterError(f"a private Ray could not start: {last_words}")
            yield Head(address, settings)
        finally:
            _stop(head)
            shutil.rmtree(folder, ignore_errors=True)


def _stop(head: "subprocess.Popen[str]") -> None:
    try:
        # A line and not just the pipe's end, which a forked child of the driver would hold open.
        head.communicate("stop\n", _SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        head.kill()  # Ray's own processes end with it
        head.wait()
