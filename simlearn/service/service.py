"""The live measure and the cases in memory, kept in step with the store."""

import copy
import logging
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simlearn.measure.measure import Measure
from simlearn.retrieval.index import CaseIndex
from simlearn.retrieval.linkage import Register
from simlearn.service.coach import Coach
from simlearn.service.models import model_of, with_cases
from simlearn.service.refusals import LONGEST_LABEL, Conflict, NotFound, Refusal
from simlearn.service.store import Store
from simlearn.service.tables import Version, case_table
from simlearn.service.values import Label, Values
from simlearn.service.worker import Worker, WorkerFailure
from simlearn.workflows.model_files import Model, target_of

_MANY_QUERIES = 16
_LONGEST_NUMBER = 18  # digits, which SQLite holds as an integer


@dataclass(frozen=True)
class Live:
    """What answers a request. It never changes: a write makes another."""

    number: int
    measure: Measure
    cases: CaseIndex
    given_model: "Model | None"

    @cached_property
    def register(self) -> Register:
        """The cases, ready for matching."""
        return Register(self.measure, self.cases.cases)

    @cached_property
    def model(self) -> Model:
        """The store's classifier or regressor, with these cases."""
        if self.given_model is None:
            raise Conflict("this store was not made from a classifier or a regressor")
        return with_cases(self.given_model, self.cases.cases)


class Service:
    """Readers take `live` once, and no lock.

    A write is prepared beside it, committed to the store, and only then published.
    """

    def __init__(self, store: Store, n_jobs: int | None = None) -> None:
        self.store = store
        with store.reading() as tables:
            self.fields = tables.fields()
            self._numbered = tables.setting("numbered")
            number = tables.live()
            measure = tables.version(number).measure
            texts = tables.case_texts()
            model = tables.setting("model")
        self.model = None if model is None else model_of(model)
        self.live = self._indexed(number, measure, case_table(self.fields, texts))
        self.learning: dict[str, Any] = {"state": "idle"}
        self.helper = Worker()
        self._learner = Worker()
        self.coach = Coach(store, self.helper, self._learner, n_jobs)
        self._n_jobs = n_jobs
        self._writing = threading.Lock()
        self._one_fit = threading.Lock()

    def close(self) -> None:
        self.helper.close()
        self._learner.close()

    def label(self, given: Label, field: str = "label") -> Label:
        """As the store has it. 7 and "7" are one label, and "007" is another."""
        text = str(given)
        digits = text.removeprefix("-")
        is_number = digits.isdecimal() and len(digits) <= _LONGEST_NUMBER and str(int(text)) == text
        label = int(text) if self._numbered and is_number else text
        is_sound = text.strip() and len(text) <= LONGEST_LABEL and text.isprintable()
        if not is_sound and label not in self.live.cases:  # a file may have brought any label
            raise Refusal(f"a label is 1 to {LONGEST_LABEL} printable characters", field)
        return label

    def put_cases(self, cases: Mapping[Label, Values]) -> int:
        """Add or replace cases, all or none. Returns how many were new."""
        if self.model is not None:
            self._check_solutions(self.model, cases)
        with self._writing:
            index = copy.copy(self.live.cases)
            is_new = np.array([label not in index for label in cases])
            if len(cases) == 1:
                [(label, values)] = cases.items()
                index.put(label, self.fields.by_column(values))
            else:
                table = self.fields.cases(cases, list(cases.values()))
                index.update(table[~is_new]).add(table[is_new])
            with self.store.writing() as tables:
                tables.put_cases(cases)
            self.live = replace(self.live, cases=index)
        return int(is_new.sum())

    def _check_solutions(self, model: Model, cases: Mapping[Label, Values]) -> None:
        """One that the model cannot take would stop every prediction."""
        table = self.fields.cases(cases, list(cases.values()))
        if table[target_of(model)].count():
            with_cases(model, table)

    def remove_case(self, label: Label) -> None:
        with self._writing:
            if label not in self.live.cases:
                raise NotFound(f"there is no case {label!r}", "label")
            index = copy.copy(self.live.cases).remove([label])
            with self.store.writing() as tables:
                tables.remove_case(label)
            self.live = replace(self.live, cases=index)

    def go_live(self, number: int, replacing: int | None = None) -> None:
        """With `replacing`, only if that measure is still the live one."""
        with self._writing:
            if replacing not in (None, self.live.number):
                raise Conflict(
                    f"measure {self.live.number} has gone live since measure {replacing}",
                    "replacing",
                )
            with self.store.reading() as tables:
                measure = tables.version(number).measure
            live = self._indexed(number, measure, self.live.cases.cases)
            with self.store.writing() as tables:
                tables.put_live(number)
            self.live = live

    def propose(self, version: Version) -> int:
        with self.store.writing() as tables:
            return tables.add_version(version)

    def start_learning(self, *, may_go_live: bool) -> None:
        if not self._one_fit.acquire(blocking=False):
            raise Conflict("a measure is being learned already")
        self.learning = {"state": "running"}
        threading.Thread(target=self._learn, args=(may_go_live,), daemon=True).start()

    def _learn(self, may_go_live: bool) -> None:
        outcome: dict[str, Any] = {"state": "failed", "error": "an internal error"}
        try:
            parent = self.live.number
            version = self._learner.run("learning.learn", self.store, parent, self._n_jobs)
            number = self.propose(version)
            is_better = (version.report["comparison"] or {}).get("verdict") == "better"
            if may_go_live and is_better:
                with suppress(Conflict):  # it was not compared with what is live now
                    self.go_live(number, replacing=parent)
            outcome = {"state": "done", "measure": number, "parent": parent, **version.report}
            outcome["live"] = self.live.number == number
        except (ValueError, OSError, WorkerFailure) as error:
            logging.getLogger(__name__).warning("Learning failed: %s", error)
            outcome["error"] = str(error)
        finally:
            self.learning = outcome
            self._one_fit.release()

    def _indexed(self, number: int, measure: Measure, cases: pd.DataFrame) -> Live:
        index = measure.index(cases)
        # So that no request waits while a search is built or compiled.
        query = dict.fromkeys(measure.schema.case_columns)
        for n_queries in (1, _MANY_QUERIES):
            index.nearest_each([query] * n_queries)
        return Live(number, measure, index, self.model)
