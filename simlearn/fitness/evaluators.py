"""Running a task on every shard, on threads or on Ray, with one result either way."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from simlearn.threads import thread_count

Task = Callable[..., Any]


class Evaluator(Protocol):
    def map(self, task: Task, *arguments: Any) -> list[Any]:
        """`task(shard, *arguments)` for each shard, in the order of the shards."""


class Threads:
    """Shards in this process. The caller's thread takes a share of them too."""

    def __init__(self, shards: Iterable[Any], n_jobs: int | None) -> None:
        self.shards = list(shards)
        threads = min(thread_count(n_jobs), len(self.shards))
        self._shares = np.array_split(np.arange(len(self.shards)), threads)
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))

    def map(self, task: Task, *arguments: Any) -> list[Any]:
        def run(share: np.ndarray) -> list[Any]:
            return [task(self.shards[number], *arguments) for number in share]

        others = [self._pool.submit(run, share) for share in self._shares[1:]]
        return run(self._shares[0]) + [result for other in others for result in other.result()]

    def close(self) -> None:
        self._pool.shutdown()


@contextmanager
def open_evaluator(
    shards: Iterable[Any], n_jobs: int | None = None, cluster: str | None = None
) -> Iterator[Evaluator]:
    """Hold `shards` on threads or, with `cluster`, in Ray's object store."""
    if cluster is not None:
        from simlearn.fitness.ray_evaluator import open_ray_evaluator

        with open_ray_evaluator(shards, n_jobs, cluster) as evaluator:
            yield evaluator
        return
    threads = Threads(shards, n_jobs)
    try:
        yield threads
    finally:
        threads.close()
