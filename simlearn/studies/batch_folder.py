"""The folder of a batch's results. A run's record is written last, so it marks a finished run."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.storage import PathLike
from simlearn.base.wording import faults
from simlearn.measure.measure import Measure
from simlearn.structure.document import read_document, write_document
from simlearn.studies.runs import Run
from simlearn.tables.writing import write_table

VERSION = 2  # the histories of version 1 have no stages
INDEX = "batch.json"
TABLE = "results.csv"
RUNS = "runs"
MEASURES = "measures"
_ALWAYS_THERE = ["run", "domain", "filters", "size", "repeat", "settings"]


class Damaged(ValueError):
    """A file of ours that running again can replace."""


class _Index(BaseModel):
    format: str = "simlearn batch"
    version: int = VERSION
    runs: list[str] = Field(strict=True)


class _Record(BaseModel):
    format: str = "simlearn run"
    version: int = VERSION
    row: dict[str, str | bool | int | float | None]
    failure: str | None
    measure_sha256: str | None
    history: dict[str, list[int | float | str | None]]


_File = TypeVar("_File", _Index, _Record)


class ResultsFolder:
    """Runs are filed by id. The index lists those of the latest study, and the others stay."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def check(self) -> None:
        """Refuse a folder in which something that is not ours would be overwritten."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, and the results need a folder")
        taken = [name for name in (TABLE, RUNS, MEASURES) if (self.path / name).exists()]
        if (self.path / INDEX).exists():
            self.ids()
        elif taken and not any(self.path.glob(f"{RUNS}/{'[0-9a-f]' * 16}.json")):
            raise ValueError(
                f"{self.path} has {taken[0]} but no {INDEX}, so it is not a batch's folder; "
                "name a new one"
            )

    def begin(self, ids: list[str]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_document(_Index(runs=ids).model_dump(), self.path / INDEX)
        (self.path / TABLE).unlink(missing_ok=True)  # a killed batch must leave no stale table
        for name in (RUNS, MEASURES):
            (self.path / name).mkdir(exist_ok=True)

    def ids(self) -> list[str]:
        if not (self.path / INDEX).exists():
            raise ValueError(f"{self.path} has no {INDEX}, so it is not a batch's folder")
        advice = "if it was a batch's, delete it and run the batch again"
        return _read(self.path / INDEX, _Index, advice).runs

    def store(self, id: str, labels: Mapping[str, Any], outcome: Run | str) -> None:
        """File a run's result, or the cause of its failure."""
        if isinstance(outcome, str):
            record = _Record(row=dict(labels), failure=outcome, measure_sha256=None, history={})
        else:
            outcome.measure.save(self._file(MEASURES, id))
            record = _Record(
                row={**labels, **outcome.row, **labels},  # the labels come first, and win
                failure=None,
                measure_sha256=self._measure_digest(id),
                history=outcome.history.to_dict("list"),
            )
        # Through pydantic's JSON, an error that is not a number becomes null.
        plain = _Record.model_validate_json(record.model_dump_json()).model_dump()
        write_document(plain, self._file(RUNS, id))

    def has_succeeded(self, id: str) -> bool:
        record = self._record(id)
        return record is not None and record.failure is None

    def run(self, id: str) -> Run:
        if (record := self._record(id) if id.isalnum() else None) is None:
            raise ValueError(f"{self.path} has no finished run {id!r}")
        if record.failure is not None:
            raise ValueError(f"the run {id} failed: {record.failure}")
        measure = Measure.load(self._file(MEASURES, id))
        return Run(record.row, measure, pd.DataFrame(record.history))

    def table(self, ids: Iterable[str]) -> pd.DataFrame:
        records = {id: record for id in ids if (record := self._record(id))}
        rows = pd.DataFrame([{"run": id, **record.row} for id, record in records.items()])
        rows = rows.reindex(columns=list(dict.fromkeys([*_ALWAYS_THERE, *rows, "test_error"])))
        return rows.assign(failure=pd.array([r.failure for r in records.values()], dtype="str"))

    def write_table(self, table: pd.DataFrame) -> None:
        write_table(table, self.path / TABLE)

    def forget(self, id: str) -> None:
        self._file(RUNS, id).unlink(missing_ok=True)

    def _record(self, id: str) -> _Record | None:
        if not (path := self._file(RUNS, id)).exists():
            return None
        advice = "running the batch again repairs it"
        record = _read(path, _Record, advice)
        if record.failure is None and record.measure_sha256 != self._measure_digest(id):
            raise Damaged(f"{self._file(MEASURES, id)} is missing or has changed; {advice}")
        return record

    def _measure_digest(self, id: str) -> str:
        path = self._file(MEASURES, id)
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""

    def _file(self, kind: str, id: str) -> Path:
        return self.path / kind / f"{id}.json"


def _read(path: Path, model: type[_File], advice: str) -> _File:
    name = model.model_fields["format"].default
    try:
        document = read_document(path)
    except ValueError as error:
        raise Damaged(f"{error}; {advice}") from None
    if not isinstance(document, dict) or document.get("format") != name:
        raise Damaged(f'{path} does not have "format": "{name}"; {advice}')
    with blaming(path):
        check_not_newer(document.get("version"), VERSION)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise Damaged(f"{path} is damaged: {faults(error)}; {advice}") from None
