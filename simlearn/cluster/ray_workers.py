"""Whole offspring as Ray tasks. What they share is stored once, and unpacked once in a worker."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
import ray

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

_held: dict[Any, Callable[[Any], Any]] = {}  # in a worker: the last task that it has unpacked


def _work(shared: list[Any], item: bytes) -> bytes:
    """The reference comes in a list, so that Ray does not fetch what the worker already holds."""
    (reference,) = shared
    if (key := reference.hex()) not in _held:
        _held.clear()
        _held[key] = unpacked(ray.get(reference))
    task = _held[key]
    return cloudpickle.dumps(with_one_blas_thread(lambda: task(unpacked(item))))


_WORK: Any = remote(_work)


@contextmanager
def ray_workers_for(
    task: Callable[[Any], Any], n_jobs: int | None, cluster: str
) -> Iterator[Callable[[Iterable[Any]], list[Any]]]:
    with connected(cluster, n_jobs):
        workers = worker_count(n_jobs, sum(cpus_of_nodes(n_jobs).values()))
        shared = [ray.put(packed(task))]

        def mapping(items: Iterable[Any]) -> list[Any]:
            starting = (Task(_WORK, shared, packed(item)) for item in items)
            results = {}
            for number, outcome in as_finished(starting, lambda: workers):
                if isinstance(outcome, BaseException):
                    raise outcome
                results[number] = pickle.loads(outcome)
            return [results[number] for number in range(len(results))]

        yield mapping
