"""Independent jobs: here, in worker processes or on Ray. One that fails stops no other."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from tqdm import tqdm

from simlearn.base.interrupts import plain_interrupts
from simlearn.base.threads import thread_count
from simlearn.cluster.connection import connected
from simlearn.cluster.tasks import (
    Task,
    as_finished,
    cpus_of_nodes,
    packed,
    remote,
    unpacked,
    with_one_blas_thread,
    worker_count,
)

Job = tuple[Any, Sequence[Any]]  # something large that many jobs share, and their own arguments
Outcomes = Generator[tuple[int, Any], None, None]


class Failure(NamedTuple):
    cause: str


def completed(
    function: Callable[..., Any], jobs: Sequence[Job], n_jobs: int | None, cluster: str | None
) -> Outcomes:
    """Each job's number with `function(shared, *arguments)` or a `Failure`, as the jobs finish.

    Jobs start in their order, and closing the generator starts no more. Without a cluster they run
    in processes, as much of a small fit holds Python's global lock.

    Examples
    --------
    >>> list(completed(divmod, [(7, [2]), (7, [0])], n_jobs=1, cluster=None))[0]
    (0, (3, 1))
    """
    workers = min(thread_count(n_jobs), len(jobs))
    if jobs and cluster is not None:
        with connected(cluster, workers):
            yield from _on_ray(function, jobs, n_jobs)
    elif workers > 1:
        yield from _in_processes(function, jobs, workers)
    else:
        for number, (shared, arguments) in enumerate(jobs):
            yield number, _attempt(partial(function, shared, *arguments))


def _attempt(work: Callable[[], Any]) -> Any:
    try:
        with plain_interrupts():
            return with_one_blas_thread(work)
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Failure:
    """A ValueError's message is written for users; any other needs its type to make sense."""
    message = " ".join(str(error).split())
    plain = message and isinstance(error, ValueError)
    return Failure(message if plain else f"{type(error).__name__}: {message}".removesuffix(": "))


def _work(shared: bytes, call: bytes) -> Any:
    function, arguments = unpacked(call)
    return _attempt(partial(function, unpacked(shared), *arguments))


def _prepared(
    function: Callable[..., Any], jobs: Sequence[Job], store: Callable[[bytes], Any]
) -> Iterator[tuple[int, tuple[Any, bytes]]]:
    """Each job's number and its arguments for `_work`. What jobs share is stored once."""
    stored = {}
    for number, (shared, arguments) in enumerate(jobs):
        if id(shared) not in stored:
            stored[id(shared)] = store(packed(shared))
        yield number, (stored[id(shared)], packed((function, arguments)))


def _on_ray(function: Callable[..., Any], jobs: Sequence[Job], n_jobs: int | None) -> Outcomes:
    import ray

    cpus_of_nodes(n_jobs)  # refuses a cluster that could never run anything
    work = remote(_work)
    starting = (Task(work, *inputs) for _, inputs in _prepared(function, jobs, ray.put))

    def at_once() -> int:
        # Few are queued, as none can be taken back: `ray.cancel` may crash the driver, when the
        # task ends at that moment. They are enough for a cluster that grows on demand to grow.
        cpus = int(ray.cluster_resources().get("CPU", 0))
        return worker_count(n_jobs, cpus) * (2 if n_jobs in (None, -1) else 1)

    for number, outcome in as_finished(starting, at_once):
        yield number, _failure(outcome) if isinstance(outcome, BaseException) else outcome


def _in_processes(function: Callable[..., Any], jobs: Sequence[Job], workers: int) -> Outcomes:
    """Each worker is a pool of its own, as a process that dies fails every job in its pool."""
    pools, waiting = [_pool() for _ in range(workers)], _prepared(function, jobs, bytes)
    running = {}

    def start_next(seat: int) -> None:
        for number, inputs in islice(waiting, 1):
            running[pools[seat].submit(_work, *inputs)] = number, seat

    try:
        for seat in range(workers):
            start_next(seat)
        while running:
            done = wait(running, return_when=FIRST_COMPLETED).done.pop()
            (number, seat), error = running.pop(done), done.exception()
            if isinstance(error, BrokenProcessPool):
                pools[seat], error = _pool(), ValueError("its process died, perhaps out of memory")
            start_next(seat)
            yield number, _failure(error) if error else done.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))


def _follow(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end when it does."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a stopped worker would leak
    threading.Thread(target=watch, daemon=True).start()
