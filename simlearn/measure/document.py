"""The measure file: readable JSON with a format version."""

import json
import os
import re
from typing import Any

import numpy as np
from pydantic import ValidationError

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike, replacing
from simlearn.base.wording import faults
from simlearn.cases.kinds import KINDS
from simlearn.cases.schema import Schema

FORMAT, VERSION = "simlearn measure", 1
_LIST_OF_NUMBERS = re.compile(r"\[\n[-+.\deE,\s]+\]")


def to_document(schema: Schema, genes: np.ndarray) -> dict[str, Any]:
    records = []
    for a, attribute in enumerate(schema.attributes):
        core, fallbacks = np.split(genes[schema.rows(a)], [attribute.n_core])
        records.append(
            {"name": attribute.name, "kind": attribute.kind, "weight": float(genes[a])}
            | attribute.to_record(core)
            | dict(zip(attribute.fallbacks, fallbacks.tolist(), strict=True))
        )
    return {"format": FORMAT, "version": VERSION, "attributes": records}


def from_document(document: Any) -> tuple[Schema, np.ndarray]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it is not a measure file, which has "format": "{FORMAT}"')
    version, records = document.get("version"), document.get("attributes")
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version {version!r} is damaged")
    if version > VERSION:
        raise ValueError(f"its format version {version} is newer than {VERSION}; upgrade simlearn")
    if not isinstance(records, list):
        raise ValueError('it has no list of "attributes"')
    attributes, weights = [], []
    local: list[float] = []
    for number, record in enumerate(records, 1):
        name = record.get("name", number) if isinstance(record, dict) else number
        try:
            record = dict(record)
            if (kind := record.pop("kind")) not in KINDS:
                raise ValueError(f"unknown kind {kind!r}")
            weights.append(_number(record.pop("weight")))
            fallbacks = {key: record.pop(key) for key in ("unseen", "missing") if key in record}
            attribute, core = KINDS[kind].from_record(record)
            if len(core) != attribute.n_core:
                raise ValueError(f"{len(core)} similarities for {attribute.n_core} points")
            local += map(_number, [*core, *(fallbacks[key] for key in attribute.fallbacks)])
        except ValidationError as error:
            raise ValueError(f"attribute {name!r} is damaged: {faults(error)}") from None
        except KeyError as error:
            raise ValueError(f"attribute {name!r} lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"attribute {name!r} is damaged: {error}") from None
        attributes.append(attribute)
    return Schema(attributes), np.array(weights + local)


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
