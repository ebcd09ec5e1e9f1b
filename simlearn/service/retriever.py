"""Searches once for all the plain queries that have arrived together."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from starlette.concurrency import run_in_threadpool

from simlearn.service import answers, bodies
from simlearn.service.answers import Answer, Query
from simlearn.service.service import Service

_LONGEST_ON_THE_LOOP = 0.005  # CPU seconds a query; slower searches would hold up the other routes
_QUIET_TURNS = 3  # of the loop, a few microseconds each; a request takes two to come in
_MOST_TOGETHER = 32
_SMOOTHING = 0.1

_Waiting = list[tuple[Query, "asyncio.Future[Answer | None]"]]


class Retriever:
    """For the event loop's thread. A quick search runs there, as a change of threads costs more."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[int, _Waiting] = defaultdict(list)  # by k
        self._usual_seconds = 0.0

    async def answer(self, body: bytes) -> Answer | None:
        """None if the request is not plain, or is at fault. The full route then takes it."""
        try:
            asked = bodies.read_plain_retrieval(body)
            query = self._service.fields.read_plain_query(asked["query"])
        except (KeyError, ValueError):
            return None
        k = asked.get("k", bodies.USUAL_K)
        if self._usual_seconds > _LONGEST_ON_THE_LOOP:
            [answer] = await run_in_threadpool(self._search, [query], k)
            return answer
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._gather, 0, _QUIET_TURNS)
        future = loop.create_future()
        self._waiting[k].append((query, future))
        return await future

    def _gather(self, n_before: int, turns_left: int) -> None:
        """Let the loop take in the requests that have reached the machine already."""
        n_waiting = sum(map(len, self._waiting.values()))
        turns_left = _QUIET_TURNS if n_waiting > n_before else turns_left - 1
        if turns_left and n_waiting < _MOST_TOGETHER:
            asyncio.get_running_loop().call_soon(self._gather, n_waiting, turns_left)
        else:
            self._search_for_those_waiting()

    def _search_for_those_waiting(self) -> None:
        groups = self._waiting
        self._waiting = defaultdict(list)
        for k, group in groups.items():
            found = self._search([query for query, _ in group], k)
            for (_, future), answer in zip(group, found, strict=True):
                if not future.cancelled():
                    future.set_result(answer)

    def _search(self, queries: list[Query], k: int) -> Sequence[Answer | None]:
        began = time.thread_time()
        try:
            found = answers.retrieve_together(self._service, queries, k)
        except Exception:  # each then asks alone, so that the failure reaches only its sender
            return [None] * len(queries)
        seconds = (time.thread_time() - began) / len(queries)
        self._usual_seconds += _SMOOTHING * (seconds - self._usual_seconds)
        return found
