"""Searches once for all the plain queries that have arrived together."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence

from starlette.concurrency import run_in_threadpool

from simlearn.service import answers, bodies
from simlearn.service.service import Service

_PLAIN = frozenset({"query", "k"})
_LONGEST_ON_THE_LOOP = 0.005  # CPU seconds a query; slower searches would hold up the other routes
_QUIET_TURNS = 3  # of the loop, a few microseconds each; a request takes two to come in
_MOST_TOGETHER = 32
_SMOOTHING = 0.1

_Waiting = list[tuple[bodies.Retrieval, "asyncio.Future[answers.Answer | None]"]]


class Retriever:
    """For the event loop's thread. A quick search runs there, as a change of threads costs more."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[int, _Waiting] = defaultdict(list)  # by k
        self._usual_seconds = 0.0

    async def answer(self, body: bodies.Retrieval) -> answers.Answer:
        is_plain = body.model_fields_set <= _PLAIN
        if not (is_plain and body.query and self._service.fields.is_quick(body.query)):
            return await run_in_threadpool(answers.retrieve, self._service, body)
        if self._usual_seconds > _LONGEST_ON_THE_LOOP:
            [answer] = await run_in_threadpool(self._search, [body])
        else:
            loop = asyncio.get_running_loop()
            if not self._waiting:
                loop.call_soon(self._gather, 0, _QUIET_TURNS)
            self._waiting[body.k].append((body, future := loop.create_future()))
            answer = await future
        return answer or answers.retrieve(self._service, body)

    def _gather(self, n_before: int, turns_left: int) -> None:
        """Let the loop take in the requests that have reached the machine already."""
        n_waiting = sum(map(len, self._waiting.values()))
        turns_left = _QUIET_TURNS if n_waiting > n_before else turns_left - 1
        if turns_left and n_waiting < _MOST_TOGETHER:
            asyncio.get_running_loop().call_soon(self._gather, n_waiting, turns_left)
        else:
            self._search_for_those_waiting()

    def _search_for_those_waiting(self) -> None:
        groups = self._waiting.values()
        self._waiting = defaultdict(list)
        for group in groups:
            found = self._search([body for body, _ in group])
            for (_, future), answer in zip(group, found, strict=True):
                if not future.cancelled():
                    future.set_result(answer)
        self._service.precedence.end_round(sum(map(len, groups)))

    def _search(self, asked: list[bodies.Retrieval]) -> Sequence[answers.Answer | None]:
        began = time.thread_time()
        try:
            found = answers.retrieve_together(self._service, asked)
        except Exception:  # each then asks alone, so that the failure reaches only its sender
            return [None] * len(asked)
        seconds = (time.thread_time() - began) / len(asked)
        self._usual_seconds += _SMOOTHING * (seconds - self._usual_seconds)
        return found
