"""Finding a user's cluster, and checking that it answers before Ray waits minutes for it."""

import os
import re
import socket
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

SECONDS_TO_ANSWER = 10.0
# HTTP/2's opening words and an empty SETTINGS frame, which Ray's head answers with its own.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
_SETTINGS = 4


class ClusterError(ConnectionError, ValueError):
    """Ray could not be started or reached, or lost a task for good."""


def check_cluster(cluster: Any) -> None:
    """Refuse a value of `cluster` that can name no cluster, or that needs a Ray which is absent."""
    if cluster not in (None, "local", "auto"):
        host_and_port(cluster)
    if cluster is not None and not find_spec("ray"):
        raise ClusterError(
            f"cannot run on {cluster}: Ray is not installed. It comes with simlearn wherever it "
            "has wheels, which leaves out Intel Macs and Python 3.15 or later. Without a cluster, "
            "the work uses this machine's cores"
        )


def host_and_port(address: Any) -> tuple[str, int]:
    if isinstance(address, str) and "://" in address:
        raise ValueError(
            f"cannot run on {address}: give the head's own address, such as 10.0.0.1:6379, on one "
            "of the cluster's machines, or send the work there with `ray job submit`"
        )
    found = isinstance(address, str) and re.fullmatch(r"([\w.-]+|\[[\w:.]+\]):(\d+)", address)
    if not found or not 1024 <= int(found[2]) <= 65535:
        raise ValueError(
            f"cluster must be 'local', 'auto' or HOST:PORT with a port from 1024, not {address!r}"
        )
    return found[1].strip("[]"), int(found[2])


def running_address() -> str:
    """`RAY_ADDRESS`, or the address that `ray start` left here, or "auto" for Ray to search."""
    if (named := os.environ.get("RAY_ADDRESS") or "auto") != "auto":
        return named
    usual = "/tmp" if sys.platform == "darwin" else tempfile.gettempdir()
    note = Path(os.environ.get("RAY_TMPDIR", usual), "ray", "ray_current_cluster")
    try:
        return note.read_text().strip() or "auto"
    except OSError:
        return "auto"


def greet(address: str) -> str:
    """The IP address at which the head answered."""
    try:
        with socket.create_connection(host_and_port(address), SECONDS_TO_ANSWER) as head:
            if os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true"):
                head.sendall(_GREETING)
                with head.makefile("rb") as answer:
                    if answer.read(4)[3:] != bytes([_SETTINGS]):
                        raise OSError(
                            "something else listens there (the head's port is often 6379)"
                        )
            return head.getpeername()[0]
    except OSError as error:
        silent = isinstance(error, TimeoutError)
        why = f"silent for {SECONDS_TO_ANSWER:g} seconds" if silent else error.strerror or error
        raise ClusterError(f"no Ray cluster answers at {address}: {why}") from None
