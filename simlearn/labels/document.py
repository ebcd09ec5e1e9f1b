"""The model file: a measure file with one more entry, which holds the cases and the rules."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from simlearn.base.errors import check_not_newer
from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.base.wording import faults
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.labels.predictor import Predictor, Rules
from simlearn.labels.solutions import Classes
from simlearn.measure.measure import Measure
from simlearn.structure.document import read_document, write_document
from simlearn.tables.reading.notation import Notation

FORMAT = "simlearn predictor"
VERSION = 3
_SIZE = "bytes in a measure file"
_ROWS_SAMPLED = 500
_BYTES_OF_LAYOUT = 6  # around each value in the written file


@dataclass(frozen=True)
class About:
    """What an estimator knows beside its predictor."""

    parameters: dict[str, Any]
    columns: list[str | int]  # all that it was fitted on, used or not
    named: bool  # whether they came with names
    target: str | None
    validation_error: float | None
    interrupted: bool
    classes: list[bool | int | float | str] | None = None  # in the order of their codes
    class_weights: list[float] | None = None
    notation: Notation | None = None  # of the cases' file; version 1 does not know it
    validation_loss: float | None = None  # since version 3


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class _Record:
    about: About
    rules: Rules
    labels: list[Any]
    solutions: list[float]
    weights: list[float]
    cases: dict[str, list[Any]]


_RECORD = TypeAdapter(_Record)


def write_model(predictor: Predictor, about: About, path: PathLike) -> None:
    X = predictor.X
    cases = {str(name): _cells(X[name], kind) for name, kind in predictor.measure.kinds.items()}
    labels = [_plain(label) for label in X.index.tolist()]
    solutions = predictor.y.astype(float).tolist()
    content = _Record(about, predictor.rules, labels, solutions, predictor.weight.tolist(), cases)
    record = _RECORD.dump_python(content, mode="json", by_alias=True)
    size = len(json.dumps(record, ensure_ascii=False).encode()) + _BYTES_OF_LAYOUT * X.size
    check_limit(_SIZE, size, "fit on fewer cases, or save only `measure_`")
    entry = {"format": FORMAT, "version": VERSION, **record}
    write_document(predictor.measure.to_dict() | {"predictor": entry}, path)


def check_model_size(cases: pd.DataFrame) -> None:
    """Refuse, before the fit and by a sample of their rows, cases that a model file cannot hold."""
    sample = cases.sample(min(len(cases), _ROWS_SAMPLED), random_state=0)
    cells = json.dumps(_plain(sample.to_numpy(object).ravel()), ensure_ascii=False)
    size = len(cells.encode()) * len(cases) // len(sample) + _BYTES_OF_LAYOUT * cases.size
    check_limit(_SIZE, size, "a model keeps its cases, so learn from fewer rows or columns")


def read_model(path: PathLike) -> tuple[Predictor, About]:
    document = read_document(path)
    try:
        return _model_of(Measure.from_dict(document), document.get("predictor"))
    except ValidationError as error:
        raise ValueError(f"cannot load {path}: it is damaged: {faults(error)}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"cannot load {path}: its parts do not fit together ({error})") from None
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _model_of(measure: Measure, entry: Any) -> tuple[Predictor, About]:
    if not isinstance(entry, dict) or entry.pop("format", None) != FORMAT:
        raise ValueError("it holds a measure without cases; learn one from a target to predict")
    if type(version := entry.pop("version", None)) is not int or version < 1:
        raise ValueError(f"its format version {version!r} is damaged")
    check_not_newer(version, VERSION)
    record = _RECORD.validate_python(entry)
    about, rules = record.about, record.rules
    labels = pd.Index([tuple(v) if isinstance(v, list) else v for v in record.labels])
    columns = {name: pd.Series(record.cases[str(name)], labels, object) for name in measure.kinds}
    y, weight = np.array(record.solutions), np.array(record.weights)
    if isinstance(rules.solutions, Classes):
        y = y.astype(int)
        count = len(rules.solutions.prior)
        sizes = {len(about.classes or ()), len(about.class_weights or ())}
        if sizes != {count} or y.max() >= count:
            raise ValueError("its classes and its solutions do not fit together")
    least = min(weight.min(), rules.k, rules.k_with_gaps, rules.unit_weight)
    if not len(labels) == len(y) == len(weight) or least <= 0:
        raise ValueError("it needs a solution and a positive weight for each case, and k above 0")
    X = pd.DataFrame({name: _narrowed(column) for name, column in columns.items()})
    predictor = Predictor(measure, rules, X, y, weight)
    # The rules must fit the measure and each other, which one prediction shows.
    query = measure.schema.encode_queries(X[:1])
    with np.errstate(all="ignore"):
        if not np.isfinite(predictor.scores(query, predictor.retrieve(query, 1))).all():
            raise ValueError("its rules are damaged")
    return predictor, about


def _narrowed(column: pd.Series) -> pd.Series:
    """Whole numbers beside gaps stay as they are, since floats may not hold them."""
    if types.infer_dtype(column) == "integer" and column.hasnans:
        return column
    return column.infer_objects()


def _cells(column: pd.Series, kind: str) -> list[Any]:
    """Values that JSON can hold, and that encode as the column does."""
    if isinstance(column.dtype, pd.PeriodDtype) and kind == "date":
        column = column.dt.to_timestamp()
    if kind == "number" and column.dtype.kind == "m":
        column = column.dt.total_seconds()
    plain = symbol_text if kind in ("symbol", "ordinal", "taxonomy", "text") else _plain
    gaps = column.isna().tolist()
    return [None if gap else plain(v) for v, gap in zip(column.tolist(), gaps, strict=True)]


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool | int | float | str) and value == value else str(value)
