"""Shards in Ray's object store, scored by stateless tasks."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from inspect import signature
from itertools import chain, islice, zip_longest
from typing import Any

import cloudpickle
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from simlearn.cluster import connected
from simlearn.cluster.tasks import (
    Task,
    cpus_of_nodes,
    packed,
    remote,
    unpacked,
    with_one_blas_thread,
    worker_count,
)

_SHARDS_AT_ONCE = 128  # the driver holds no more, so all of them need not fit in its memory
_LARGEST_INLINE_CALL = 100 * 1024  # Ray would store a larger argument once for each task


class RayShards:
    """Each worker has a share of the shards, and a `map` is one task for each share.

    The shards are dealt out like cards, and stored in a few *parcels* a share, because Ray's cost
    is per object and per task. The driver owns the parcels, so they outlive any other node.
    """

    def __init__(self, shards: Iterable[Any], n_jobs: int | None) -> None:
        cpus = cpus_of_nodes(n_jobs)
        workers = worker_count(n_jobs, sum(cpus.values()))
        shares: list[list[ray.ObjectRef]] = [[] for _ in range(workers)]
        remaining, at_once = iter(shards), workers * max(1, _SHARDS_AT_ONCE // workers)
        while dealt := list(islice(remaining, at_once)):
            for number, share in enumerate(shares[: len(dealt)]):
                share.append(ray.put(dealt[number::workers]))
        self.shares = [share for share in shares if share]
        self._tasks = [_task_on(node) for node in _seats(cpus, len(self.shares))]

    def map(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        call: Any = packed((task, arguments))
        if len(call) > _LARGEST_INLINE_CALL:
            call = ray.put(call)
        seated = zip(self._tasks, self.shares, strict=True)
        running = [Task(function, call, *parcels) for function, parcels in seated]
        shares = [pickle.loads(share.result()) for share in running]
        return list(islice(chain.from_iterable(zip_longest(*shares)), sum(map(len, shares))))


def _seats(cpus: dict[str, int], count: int) -> list[str | None]:
    """A node for each share, spread in proportion to the nodes' CPUs."""
    seats = sorted((seat / total, node) for node, total in cpus.items() for seat in range(total))
    return [seats[number][1] if number < len(seats) else None for number in range(count)]


def _task_on(node: str | None) -> Any:
    """A share keeps to one node, so that it is copied once, unless that node is dead or full."""
    known = signature(NodeAffinitySchedulingStrategy).parameters
    # Without this unofficial option, a share waits for its full node.
    spilling = {name: True for name in ["_spill_on_unavailable"] if name in known}
    near = node and NodeAffinitySchedulingStrategy(node, soft=True, **spilling)
    return _SCORE_SHARE.options(scheduling_strategy=near, enable_task_events=False)


def _score_share(call: bytes, *parcels: list[Any]) -> bytes:
    task, arguments = unpacked(call)
    results = with_one_blas_thread(lambda: [task(shard, *arguments) for shard in chain(*parcels)])
    # As bytes, they arrive writable like those of threads, and hold no place in the object store.
    return cloudpickle.dumps(results)


_SCORE_SHARE: Any = remote(_score_share)


@contextmanager
def open_ray_evaluator(
    shards: Iterable[Any], n_jobs: int | None, cluster: str
) -> Iterator[RayShards]:
    """Hold `shards` on the cluster, for `n_jobs` workers or else for all of its CPUs."""
    with connected(cluster, n_jobs):
        evaluator = RayShards(shards, n_jobs)
        try:
            yield evaluator
        finally:
            evaluator.shares.clear()  # frees the object store, even if the evaluator is kept
