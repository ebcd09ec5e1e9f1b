"""Running a task on every shard, on threads or on Ray, with one result either way."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from simlearn.base.threads import thread_count
from simlearn.cluster.addresses import check_cluster

ShardTask = Callable[..., Any]


class Evaluator(Protocol):
    def map(self, task: ShardTask, *arguments: Any) -> list[Any]:
        """`task(shard, *arguments)` for each shard, in the order of the shards.

        A task may run twice or in another process, so it changes neither shard nor arguments.
        """


class Serial(NamedTuple):
    """Shards for one thread, which can be sent along with a task."""

    shards: list[Any]

    def map(self, task: ShardTask, *arguments: Any) -> list[Any]:
        return [task(shard, *arguments) for shard in self.shards]


class Threads:
    """Shards in this process. Each thread, the caller's too, takes the next when it is free."""

    def __init__(self, shards: Iterable[Any], n_jobs: int | None) -> None:
        self.shards = list(shards)
        self._helpers = min(thread_count(n_jobs), len(self.shards)) - 1
        self._pool = ThreadPoolExecutor(max(self._helpers, 1))

    def map(self, task: ShardTask, *arguments: Any) -> list[Any]:
        if self._helpers < 1:
            return [task(shard, *arguments) for shard in self.shards]
        results: list[Any] = [None] * len(self.shards)
        waiting = deque(enumerate(self.shards))

        def work() -> None:
            try:
                for number, shard in _taken(waiting):
                    results[number] = task(shard, *arguments)
            finally:
                waiting.clear()  # after an error or Ctrl-C, the others stop too

        helpers = [self._pool.submit(work) for _ in range(self._helpers)]
        work()
        for helper in helpers:
            if not helper.cancel():  # one that has not woken yet is not waited for
                helper.result()
        return results

    def close(self) -> None:
        self._pool.shutdown()


def _taken(waiting: deque[Any]) -> Iterator[Any]:
    while True:
        try:
            yield waiting.popleft()
        except IndexError:
            return


@contextmanager
def open_evaluator(
    shards: Iterable[Any], n_jobs: int | None = None, cluster: str | None = None
) -> Iterator[Evaluator]:
    """Hold `shards` on threads or, with `cluster`, in Ray's object store."""
    check_cluster(cluster)
    if cluster is not None:
        from simlearn.cluster.ray_evaluator import open_ray_evaluator

        with open_ray_evaluator(shards, n_jobs, cluster) as evaluator:
            yield evaluator
        return
    threads = Threads(shards, n_jobs)
    try:
        yield threads
    finally:
        threads.close()
