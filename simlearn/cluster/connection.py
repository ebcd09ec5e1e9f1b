"""This process's connection to Ray, shared by all the fits and batches that need it."""

import builtins
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from ipaddress import ip_address

from simlearn.base.threads import thread_count
from simlearn.cluster import internals
from simlearn.cluster.addresses import (
    ClusterError,
    check_cluster,
    greet,
    host_and_port,
    running_address,
)
from simlearn.cluster.private import private_head

_lock = threading.Lock()
_opened = ExitStack()  # undoes what we started, and stays empty on the user's own connection
_users = 0


@contextmanager
def connected(cluster: str | None, n_jobs: int | None = None) -> Iterator[None]:
    """Stay connected to Ray for a block, so that the fits and batches in it share one start-up.

    If this process is already connected to that cluster, the connection is used and left open.

    Parameters
    ----------
    cluster : "local", "auto", "HOST:PORT" or None
        A private Ray that stops after the block; the cluster that this machine is part of; the one
        with this head; or no Ray at all.
    n_jobs : int, optional
        The workers of a private Ray: one for each core by default.

    Examples
    --------
    >>> from simlearn import MeasureLearner
    >>> cluster = None  # or "local"
    >>> with connected(cluster):
    ...     learners = [MeasureLearner(filters=f, cluster=cluster) for f in ("m", "me")]
    """
    global _users
    check_cluster(cluster)
    if cluster is None:
        yield
        return
    with _lock:
        _connect(cluster, thread_count(n_jobs))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _opened.close()


def _connect(cluster: str, workers: int) -> None:
    import ray

    if ray.is_initialized():
        return _check_same(cluster)
    address = running_address() if cluster == "auto" else cluster
    with ExitStack() as stack:
        if address == "local":
            head = stack.enter_context(private_head(workers))
            stack.enter_context(_joined(head.address, loopback=True, settings=head.settings))
        else:
            loopback = address != "auto" and ip_address(greet(address)).is_loopback
            stack.enter_context(_joined(address, loopback=loopback))
        _opened.push(stack.pop_all())


def _check_same(cluster: str) -> None:
    """A process has one connection, so data must not go to a cluster that was not asked for."""
    import ray

    if cluster == "auto":
        return
    current = ray.get_runtime_context().gcs_address
    if cluster == "local":
        same = all(node["NodeManagerHostname"] == socket.gethostname() for node in ray.nodes())
    elif not (same := cluster == current):
        (host, port), asked = host_and_port(current), greet(cluster)
        here = any(
            node["NodeManagerAddress"] == host
            and node["NodeManagerHostname"] == socket.gethostname()
            for node in ray.nodes()
        )
        same = port == host_and_port(cluster)[1] and (
            asked == greet(current) or (here and ip_address(asked).is_loopback)
        )
    if not same:
        raise ValueError(
            f"cannot run on {cluster}: this process is already connected to the Ray cluster at "
            f"{current}; give 'auto' to use that one, or call ray.shutdown() first"
        )


@contextmanager
def _joined(
    address: str, *, loopback: bool, settings: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Be a driver of the cluster. Any `settings` stand in for the user's `RAY_` variables."""
    import ray

    with ExitStack() as stack:
        joining: AbstractContextManager[None] = nullcontext()
        if not internals.why_unfamiliar():  # a user's cluster can do without these comforts
            joining = internals.while_joining(loopback=loopback, private=bool(settings))
            stack.callback(internals.read_credentials)
        stack.enter_context(internals.notices_on_stderr())
        # Ray's first notice would replace `print` for good.
        stack.enter_context(internals.replaced(builtins, print=print))
        stack.callback(ray.shutdown)
        with _process_kept(settings), joining:
            try:
                ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ray.exceptions.RayError) as error:
                raise ClusterError(_why_not(address, error)) from error
            except RuntimeError as error:  # such as another version of Ray or Python
                raise ClusterError(f"cannot join the Ray cluster at {address}: {error}") from error
        yield


def _why_not(address: str, error: Exception) -> str:
    if address == "auto":
        return (
            "no Ray cluster is running on this machine, and RAY_ADDRESS names none; "
            "give an address, or 'local' for a private Ray"
        )
    cause = str(error.__cause__ or error).strip().splitlines()[0]
    return (
        f"cannot join the Ray cluster at {address}: {cause} (this must run on one of the cluster's "
        "machines, with the cluster's token if it has one)"
    )


@contextmanager
def _process_kept(settings: Mapping[str, str] | None) -> Iterator[None]:
    """Undo what `ray.init` does to the environment and to SIGTERM."""
    before, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
    if settings:
        _set_environment(
            {k: v for k, v in before.items() if not k.startswith("RAY_")} | {**settings}
        )
    try:
        yield
    finally:
        _set_environment(before)
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _set_environment(variables: Mapping[str, str]) -> None:
    """Only what differs is touched, as other threads may be reading the rest."""
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
