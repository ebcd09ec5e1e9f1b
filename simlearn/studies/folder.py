"""A user's own domain: a folder of data, and one TOML file that says what is what."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, model_validator

from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.toml_files import read_toml
from simlearn.base.wording import listing
from simlearn.feedback.forms import Grid
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, load_queries, load_tables
from simlearn.tables.reading import Reading, read_cells, type_columns
from simlearn.tables.reading.labelling import column_beside
from simlearn_filters import Knowledge

FORMAT_VERSION = 1
_USUAL_NAME = "domain.toml"
_KNOWLEDGE_KEYS = {"must_have", "attributes", "weights", "structure"}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _ReadingOptions(_Table):
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: list[str | int | float] = []
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    quotes: bool | None = None


class _DomainFile(_Table):
    version: int = FORMAT_VERSION
    name: str | None = None
    description: str = ""
    cases: str
    index: str | None = None
    queries: str | None = None
    query_index: str | None = None
    feedback: str | None = None
    columns: dict[str, str | list[str]] = {}
    favourite_as_query: bool = False
    grid: Grid | None = None
    first_rank: int | None = None
    skip_unknown_cases: bool = False
    target: str | None = None
    task: Literal["ranking", "classification", "regression"] | None = None
    groups: str | None = None
    reading: _ReadingOptions = _ReadingOptions()
    knowledge: str | None = None
    must_have: str | list[str] = []
    attributes: dict[str, Any] = {}
    weights: dict[str, Any] = {}
    structure: dict[str, Any] = {}

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        if (self.feedback is None) == (self.target is None):
            raise ValueError("give either `feedback`, a file, or `target`, a column")
        if self.knowledge is not None and any(getattr(self, key) for key in _KNOWLEDGE_KEYS):
            raise ValueError("give the knowledge either here or as the file `knowledge`, not both")
        return self


def read_folder(path: Path) -> dict[str, Any]:
    """The arguments of a `Domain`, from a folder or from its TOML file."""
    source = _toml_in(path) if path.is_dir() else path
    return read_described(read_toml(source), source.parent, str(source))


def read_described(content: dict[str, Any], folder: Path, source: str) -> dict[str, Any]:
    """The arguments of a `Domain`, from the keys of such a file. Errors name it as `source`."""
    with blaming(source):
        check_not_newer(content.get("version"), FORMAT_VERSION)
        file = _DomainFile.model_validate(content)

    def beside(name: str) -> Path:
        if not (found := folder / name).is_file():
            raise ValueError(f"{source} names {name!r}, and {folder} has no such file")
        return found

    inline = file.model_dump(include=_KNOWLEDGE_KEYS)
    knowledge = Knowledge.of(beside(file.knowledge) if file.knowledge else inline, source)
    reading = Reading(file.index, **file.reading.model_dump())
    others = replace(reading, index=None, header=None, sheet=None)  # those describe the cases' file
    known = KnownColumns.for_learning(knowledge, seeds=[])
    if file.groups:
        known = replace(known, kinds={**known.kinds, file.groups: "label"})
    notices = Notices()
    feedback = queries = None
    if file.feedback is None:
        cases = _labelled_cases(beside(file.cases), reading, known, file)
    else:
        options = file.model_dump(include=set(FeedbackSource._fields))
        feedback = FeedbackSource(beside(file.feedback), **options).read(others)
        cases, _ = load_tables(beside(file.cases), None, reading, known, notices, feedback)
    if file.queries is not None:
        path = beside(file.queries)
        queries = load_queries(path, others, known, cases, notices, feedback, file.query_index)
    return {
        "name": file.name or folder.resolve().name,
        "cases": cases,
        "queries": queries,
        "knowledge": knowledge,
        "feedback": feedback and feedback.resolve(cases, queries),
        **file.model_dump(include={"description", "target", "task", "groups"}),
    }


def _toml_in(folder: Path) -> Path:
    found = sorted(path.name for path in folder.glob("[!.]*.toml"))
    if _USUAL_NAME not in found and len(found) != 1:
        there = f"has {listing(found)}" if found else "has no TOML file"
        raise ValueError(f"the folder {folder} {there}; a domain is described by {_USUAL_NAME}")
    return folder / (_USUAL_NAME if _USUAL_NAME in found else found[0])


def _labelled_cases(
    path: Path, reading: Reading, known: KnownColumns, file: _DomainFile
) -> pd.DataFrame:
    """A table with a target. Unless `index` names a column, only one like `id` labels its rows."""
    kinds = {**known.kinds, file.target: known.kinds.get(file.target)}
    if file.task == "classification":
        kinds[file.target] = "label"
    reading = replace(reading, kinds=kinds)
    cells = read_cells(path, reading).spelled_as(kinds)
    if reading.index is None and not cells.frame.empty:
        reading = replace(reading, index=column_beside(cells, kinds, by_name_only=True))
    return type_columns(cells, reading)
