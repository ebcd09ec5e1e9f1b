"""Hands out questions to any number of teachers, and follows what their answers bring."""

import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from simlearn.service.store import Store
from simlearn.service.values import Label, Values
from simlearn.service.worker import Worker, WorkerFailure

_QUESTIONS_AT_ONCE = 5
_FEWEST_NEW_ANSWERS = 4
_GROWTH = 0.2  # of the answers, before they are studied again


class Coach:
    """Questions come from the `helper`, as a person waits; studies from the `learner`."""

    def __init__(self, store: Store, helper: Worker, learner: Worker, n_jobs: int | None) -> None:
        self._store = store
        self._helper = helper
        self._learner = learner
        self._n_jobs = n_jobs
        self._handing_out = threading.Lock()
        self._studying = threading.Lock()
        self._waiting: dict[int, list[dict[str, Any]]] = defaultdict(list)  # by their length
        self._student: bytes | None = None
        self._progress: dict[str, Any] | None = None
        self._n_studied = 0

    def question(
        self, length: int, query: Values | None, exclude: Sequence[Label]
    ) -> dict[str, Any]:
        """One that nobody else has been given."""
        if query is not None or exclude:
            return self._suggest(1, length, query, exclude)[0]
        with self._handing_out:
            waiting = self._waiting[length]
            if not waiting:
                waiting += self._suggest(_QUESTIONS_AT_ONCE, length)
            return waiting.pop(0)

    def progress(self, judge: str | None) -> dict[str, Any]:
        """What the last study found. Another begins if enough answers have come since."""
        with self._store.reading() as tables:
            n_answers = tables.count_feedback()
            own = None if judge is None else tables.count_feedback(judge)
        enough = max(_FEWEST_NEW_ANSWERS, _GROWTH * self._n_studied)
        if abs(n_answers - self._n_studied) >= enough and self._studying.acquire(blocking=False):
            threading.Thread(target=self._study, args=(n_answers,), daemon=True).start()
        studying = self._studying.locked()
        return {"answers": n_answers, "own": own, "studying": studying, "progress": self._progress}

    def _suggest(self, *arguments: Any) -> list[dict[str, Any]]:
        return self._helper.run("asking.suggest", self._store, self._student, *arguments)

    def _study(self, n_answers: int) -> None:
        try:
            self._student, progress = self._learner.run("asking.study", self._store, self._n_jobs)
            self._progress = progress and {"answers": n_answers, **progress}
            self._waiting = defaultdict(list)
        except (ValueError, OSError, WorkerFailure) as error:
            logging.getLogger(__name__).warning("The answers could not be studied: %s", error)
        finally:
            self._n_studied = n_answers
            self._studying.release()
