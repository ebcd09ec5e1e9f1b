"""Independent tasks that share one large input, on threads or on Ray, with the same result."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from simlearn.base.threads import thread_count

Map = Callable[[Iterable[Any]], list[Any]]


@contextmanager
def workers_for(
    task: Callable[[Any], Any], n_jobs: int | None, cluster: str | None
) -> Iterator[Map]:
    """Yield a function that gives `task(item)` for each of some items, in their order.

    The task, with all that it holds, is sent to a cluster once. It may run twice for an item, so it
    changes nothing.
    """
    if cluster is not None:
        from simlearn.cluster.ray_workers import ray_workers_for

        with ray_workers_for(task, n_jobs, cluster) as mapping:
            yield mapping
    elif thread_count(n_jobs) == 1:
        yield lambda items: list(map(task, items))
    else:
        pool = ThreadPoolExecutor(thread_count(n_jobs))
        try:
            yield lambda items: list(pool.map(task, items))
        finally:
            pool.shutdown(cancel_futures=True)
