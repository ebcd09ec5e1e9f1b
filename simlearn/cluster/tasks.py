"""What every Ray task of ours has in common."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from simlearn.base.release import release
from simlearn.cluster.addresses import ClusterError
from simlearn.cluster.private import USERS_HOME

RETRIES = 3  # after its worker or node has died; a task that raises is not tried again


def cpus_of_nodes(n_jobs: int | None) -> dict[str, int]:
    """The CPUs of each living node. Without any, only a stated `n_jobs` waits for some."""
    import ray

    cpus = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["Alive"]}
    if not any(cpus.values()) and (n_jobs or -1) < 0:
        raise ClusterError(
            "the Ray cluster has no CPUs; start a worker node or, if the cluster grows on demand, "
            "ask for a number of workers with n_jobs"
        )
    return cpus


def worker_count(n_jobs: int | None, cpus: int) -> int:
    """`n_jobs` as for threads, with the cluster's CPUs in the place of this machine's cores."""
    return n_jobs if n_jobs and n_jobs > 0 else max(1, cpus + 1 + (n_jobs or -1))


def packed(work: Any) -> bytes:
    """For a worker. Functions that a script or a notebook defines travel whole."""
    return release().encode() + b"\n" + cloudpickle.dumps(work)


def unpacked(work: bytes) -> Any:
    """In a worker, this is where numba and the user's modules are first imported."""
    drivers, _, pickled = work.partition(b"\n")
    if drivers.decode() != release():
        raise ClusterError(
            f"a worker has simlearn {release()} and the driver {drivers.decode()}; "
            "install the same on every node"
        )
    if home := os.environ.pop(USERS_HOME, None):
        os.environ["HOME"] = os.environ["USERPROFILE"] = home
    try:
        return pickle.loads(pickled)
    except ImportError as error:
        raise ClusterError(
            f"a worker cannot import {error.name or error}: install it on every node, or send your "
            "own modules along with `ray job submit --working-dir`"
        ) from None


def with_one_blas_thread(work: Callable[[], Any]) -> Any:
    """So that sums do not depend on the worker's cores or environment."""
    with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
        return work()


@lru_cache(maxsize=1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def remote(function: Callable[..., Any]) -> Any:
    """`function` for a `Task`. Ray's own retries are off, as they never end for lack of memory."""
    import ray

    return ray.remote(max_retries=0)(function)


class Task:
    """One call of a `remote` function, which starts at once and again if Ray loses it."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._start = partial(function.remote, *arguments)
        self._retries_left = RETRIES
        self.reference = self._start()

    def retry(self, error: Exception) -> bool:
        """After this error from `ray.get`: start again if that may help, and say whether."""
        from ray.exceptions import RayTaskError

        if isinstance(error, RayTaskError) or not self._retries_left:
            return False
        self._retries_left -= 1
        self.reference = self._start()
        return True

    def result(self) -> Any:
        """Wait for what the function returns, or raise its `own_error`."""
        import ray

        while True:
            try:
                return ray.get(self.reference)
            except ray.exceptions.RayError as error:
                if not self.retry(error):
                    raise own_error(error) from error


def as_finished(starting: Iterable[Task], at_once: Callable[[], int]) -> Iterator[tuple[int, Any]]:
    """Each task's number, with what it returns or its `own_error`, as the tasks finish.

    The next is taken from `starting` whenever fewer than `at_once()` are running.
    """
    import ray

    waiting = enumerate(starting)
    running: dict[ray.ObjectRef, tuple[int, Task]] = {}

    def top_up() -> None:
        for number, task in islice(waiting, max(at_once() - len(running), 0)):
            running[task.reference] = number, task

    top_up()
    while running:
        (done,), _ = ray.wait(list(running))
        number, task = running.pop(done)
        try:
            outcome = ray.get(done)
        except ray.exceptions.RayError as error:
            if task.retry(error):
                running[task.reference] = number, task
                continue
            outcome = own_error(error)
        top_up()  # the next task starts before the caller turns to this one
        yield number, outcome


def own_error(error: Exception) -> BaseException:
    """What a task raised, as if it had run here, or else why Ray lost the task."""
    from ray.exceptions import OutOfMemoryError, RayTaskError

    if isinstance(error, RayTaskError):
        return error.cause
    cause = " ".join(str(error).split()).partition(". ")[0]
    if isinstance(error, OutOfMemoryError):
        cause = "its node ran out of memory; use fewer workers (n_jobs), or larger nodes"
    return ClusterError(f"Ray lost the task {1 + RETRIES} times: {cause}")
