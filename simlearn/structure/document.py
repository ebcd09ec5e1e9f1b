"""The measure file: readable JSON with a format version."""

import json
import os
import re
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from simlearn.base.errors import blaming, check_not_newer
from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike, replacing
from simlearn.base.wording import faults
from simlearn.cases.conditions import Condition
from simlearn.cases.kinds import KINDS, Levels, class_of
from simlearn.cases.schema import Schema
from simlearn.structure.calibration import Calibration
from simlearn.structure.formula import Formula, Weighted, genes_of
from simlearn.structure.structure import Between, Factors, Group, Structure, Within, as_factors

FORMAT = "simlearn measure"
VERSION = 2
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.\deE,\s]+\]")
Name = str | int


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Group(_Entry):
    attributes: list[Name]
    combine: Within = "sum"


class _Context(_Entry):
    levels: Levels
    # Pairs, as the keys of a JSON object cannot be numbers. An attribute left out is not shifted.
    factors: list[tuple[Name, list[float]]]


class _Document(_Entry):
    """Version 1 has no keys past `attributes`, and is a weighted sum."""

    format: str
    version: int
    attributes: list[Any]
    combine: Between = "sum"
    groups: list[_Group] = []
    contexts: list[_Context] = []
    must_have: list[str] = []
    unused_query_columns: list[Name] = []
    ignored_columns: list[str] = []
    units: dict[str, str] = {}
    calibration: Calibration | None = None
    predictor: Any = None  # the rest of a classifier or a regressor


def to_document(formula: Formula) -> dict[str, Any]:
    schema = formula.schema
    structure = formula.structure
    groups = [
        {"attributes": [schema.names[a] for a in group.attributes], "combine": group.combine}
        for group in structure.groups
    ]
    contexts = [
        {
            "levels": levels.model_dump(mode="json", exclude_defaults=True),
            "factors": [
                [name, column.tolist()]
                for name, column in zip(schema.names, np.transpose(factors), strict=True)
                if (column != 1).any()
            ],
        }
        for levels, factors in zip(schema.contexts, structure.factors, strict=True)
    ]
    optional: dict[str, Any] = {
        "groups": groups,
        "contexts": contexts,
        "must_have": [condition.text for condition in schema.must_haves],
        "unused_query_columns": schema.unused,
        "ignored_columns": schema.ignored,
        "units": schema.units,
    }
    calibration = {"calibration": formula.calibration.model_dump()} if formula.calibration else {}
    return {
        "format": FORMAT,
        "version": VERSION,
        "combine": structure.combine,
        **{key: entries for key, entries in optional.items() if entries},
        **calibration,
        "attributes": [_record(formula, a) for a in range(len(schema))],
    }


def _record(formula: Formula, a: int) -> dict[str, Any]:
    attribute = formula.schema.attributes[a]
    core, fallbacks = np.split(formula.genes[formula.schema.rows(a)], [attribute.n_core])
    return (
        {"name": attribute.name, "kind": attribute.kind, "weight": float(formula.genes[a])}
        | attribute.to_record(core)
        | dict(zip(attribute.fallbacks, fallbacks.tolist(), strict=True))
    )


def from_document(content: Any) -> tuple[Schema, np.ndarray, Structure, Calibration | None]:
    """The arguments of a `Formula`, from any version of the file."""
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f'it is not a measure file, which has "format": "{FORMAT}"')
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version {version!r} is damaged")
    check_not_newer(version, VERSION)
    if not isinstance(content.get("attributes"), list):
        raise ValueError('it has no list of "attributes"')
    try:
        document = _Document.model_validate(content)
    except ValidationError as error:
        raise ValueError(faults(error)) from None
    records = [_attribute(record, number) for number, record in enumerate(document.attributes, 1)]
    schema = Schema(
        attributes=[record.attribute for record in records],
        contexts=[context.levels for context in document.contexts],
        unused=document.unused_query_columns,
        ignored=document.ignored_columns,
        must_haves=map(Condition.parse, document.must_have),
        units=document.units,
    )
    groups = tuple(
        Group(tuple(map(schema.position, group.attributes)), group.combine)
        for group in document.groups
    )
    factors = tuple(_factors(context, schema) for context in document.contexts)
    structure = Structure(groups, document.combine, factors)
    return schema, genes_of(records), structure, document.calibration


def _attribute(record: Any, number: int) -> Weighted:
    name = record.get("name", number) if isinstance(record, dict) else number
    damaged = f"attribute {name!r} is damaged"
    try:
        with blaming(damaged):
            return _from_record(dict(record))
    except KeyError as error:
        raise ValueError(f"attribute {name!r} lacks {error}") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{damaged}: {error}") from None


def _from_record(record: dict[str, Any]) -> Weighted:
    if (kind := record.pop("kind")) not in KINDS:
        raise ValueError(f"unknown kind {kind!r}")
    weight = _number(record.pop("weight"))
    fallbacks: dict[str, Any]
    fallbacks = {key: record.pop(key) for key in ("unseen", "missing") if key in record}
    attribute, core = class_of(kind, record).from_record(record)
    if len(core) != attribute.n_core:
        raise ValueError(f"{len(core)} similarities for {attribute.n_core} points")
    genes = [*core, *(fallbacks.pop(key) for key in attribute.fallbacks)]
    if fallbacks:
        raise ValueError(f"{next(iter(fallbacks))}: unknown key")
    return Weighted(attribute, weight, np.array(list(map(_number, genes))))


def _factors(context: _Context, schema: Schema) -> Factors:
    table = np.ones((len(context.levels), len(schema)))
    for name, factors in context.factors:
        if len(factors) != len(table):
            raise ValueError(f"the context {context.levels.column!r} needs a factor for each level")
        table[:, schema.position(name)] = factors
    return as_factors(table)


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise ValueError(f"{value!r} is not a number")
    return float(value)


def write_document(document: dict[str, Any], path: PathLike) -> None:
    text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
    text = _LIST_OF_NUMBERS.sub(lambda found: json.dumps(json.loads(found[0])), text)
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def read_document(path: PathLike) -> Any:
    check_limit("bytes in a measure file", os.path.getsize(path))
    with open(path, "rb") as file:
        try:
            return json.load(file)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged, or is not JSON: {error}") from None
