"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from simlearn.tables.reading.cells import Cells, Reading, check_size, fold
from simlearn.tables.reading.layout import LABEL_COLUMN, cell_texts, distinct_names
from simlearn.tables.reading.text import column_of, read_text, tidy

Record = dict[str, Any]
_NOT_SPACE = re.compile(r"\S")


def load_json(path: Path, encoding: str | None) -> Any:
    """The file's document; several documents, as in JSON Lines, make a list."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> Record:
        if len(record := dict(pairs)) < len(pairs):
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"{path} has the key {repeated!r} twice in one object")
        return record

    text = read_text(path, encoding)
    decoder = json.JSONDecoder(object_pairs_hook=without_repeats)
    documents = []
    end = 0
    try:
        while start := _NOT_SPACE.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise ValueError(f"{path} is nested too deeply to be a table") from error
    if not documents:
        raise ValueError(f"{path} is empty")
    return documents[0] if len(documents) == 1 else documents


def read_json(path: Path, reading: Reading) -> Cells:
    """The cells of a JSON file."""
    return json_cells(str(path), load_json(path, reading.encoding), reading)


def json_cells(source: str, document: Any, reading: Reading) -> Cells:
    """The cells of a JSON document that lays out a table in any of the usual ways."""
    if _has_schema(document):
        return _cells_with_schema(source, document, reading)
    if isinstance(document, list) and document and all(isinstance(row, list) for row in document):
        return _cells_of_rows(source, document, reading)
    records, labels = _records(source, document, reading)
    if not isinstance(records, list):
        raise ValueError(f"{source} holds no table: expected a list of objects")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(f"{source}, record {number}: expected an object, not {record!r:.40}")
    if not _are_flat(records):
        records = [dict(_flatten(record)) for record in records]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_size(source, len(records), len(keys))
    columns = [column_of([r.get(key) for r in records], reading.decimal) for key in keys]
    if labels is not None:
        keys = [reading.index or LABEL_COLUMN, *keys]
        columns = [column_of(labels), *columns]
        if fold(keys[0]) in map(fold, keys[1:]):
            keys[0] = LABEL_COLUMN
    names = distinct_names(keys)
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return Cells(
        source, frame, "record {}".format, labelled_by=None if labels is None else names[0]
    )


def _cells_of_rows(source: str, rows: list[list[Any]], reading: Reading) -> Cells:
    """A list of lists, as in pandas' `values` layout. Only a first row can name the columns."""
    start = int(_starts_with_names(rows, reading)) if reading.header is None else reading.header
    if not 0 < start <= len(rows):
        names = [f"column {number}" for number in range(1, len(rows[0]) + 1)]
    else:
        names = distinct_names(cell_texts(rows[start - 1]))
    cells = json_cells(source, _rows(source, names, rows[start:]), reading)
    return replace(cells, frame=cells.frame.set_axis(cells.frame.index + start))


def _starts_with_names(rows: list[list[Any]], reading: Reading) -> bool:
    """Whether the first row is text, and names a known column or stands above one of numbers."""
    if not all(isinstance(cell, str) for cell in rows[0]):
        return False
    below = ({type(cell) for cell in column} - {type(None)} for column in zip_longest(*rows[1:]))
    known = reading.expected_names.intersection(map(fold, rows[0]))
    return bool(known) or any(types and str not in types for types in below)


def _has_schema(document: Any) -> bool:
    schema = document.get("schema") if isinstance(document, dict) else None
    fields = schema.get("fields") if isinstance(schema, dict) else None
    named = isinstance(fields, list) and all(isinstance(f, dict) and "name" in f for f in fields)
    return named and isinstance(document.get("data"), list)


def _cells_with_schema(source: str, document: Record, reading: Reading) -> Cells:
    """Pandas' `table` layout, which declares each column's type and the labels."""
    cells = json_cells(source, document["data"], reading)
    frame = cells.frame
    fields = {tidy(str(field["name"])): field for field in document["schema"]["fields"]}
    texts = set()
    for name in frame.columns.intersection(list(fields)):
        field = fields[name]
        try:
            if field.get("type") == "duration":
                frame[name] = pd.to_timedelta(frame[name]).dt.as_unit("us")
            elif field.get("type") == "any" and "enum" in field.get("constraints", {}):
                levels = pd.CategoricalDtype(
                    field["constraints"]["enum"], bool(field.get("ordered"))
                )
                values = [record.get(str(field["name"])) for record in document["data"]]
                frame[name] = pd.Series(values, frame.index, dtype=object).astype(levels)
            elif field.get("type") == "string":
                texts.add(name)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{source}, column {name!r} is not as declared: {error}") from error
    key = document["schema"].get("primaryKey")
    key = key[0] if isinstance(key, list) and len(key) == 1 else key
    labels = cells.find(key) if isinstance(key, str) else None
    # Pandas also writes an index that only counts the rows.
    counts_rows = labels == "index" and frame[labels].tolist() == [*map(str, range(len(frame)))]
    if counts_rows and reading.index is None:
        frame = frame.drop(columns=labels)
        labels = None
    return replace(cells, frame=frame, labelled_by=labels, declared_text=frozenset(texts))


def _are_flat(records: list[Record]) -> bool:
    """Whether `_flatten` would change nothing, which is far quicker to see than to do."""
    keys = set().union(*records)
    values = chain.from_iterable(map(dict.values, records))
    return all(key == tidy(str(key)) for key in keys) and dict not in set(map(type, values))


def _flatten(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{tidy(key)}.")
        else:
            yield prefix + tidy(str(key)), value


def _records(source: str, document: Any, reading: Reading) -> tuple[Any, list[Any] | None]:
    """The document's records, and their labels if it keeps those apart."""
    if not isinstance(document, dict) or not document:
        return document, None
    values = list(document.values())
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:  # such as {"cases": [...]}
        return tables[0], None
    if tables:
        return document.get(reading.role), None
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        rows = _rows(source, document["columns"], document["data"])
        labels = document.get("index")
        return rows, labels if isinstance(labels, list) and len(labels) == len(rows) else None
    if all(isinstance(value, list) for value in values):
        if len({len(value) for value in values}) > 1:
            raise ValueError(f"{source} has a list for each column, but their lengths differ")
        return _rows(source, list(document), list(zip(*values, strict=True))), None
    if not all(isinstance(value, dict) for value in values):
        return [document], None  # a single case or query
    inner = list(dict.fromkeys(key for value in values for key in value))
    check_size(source, max(len(inner), len(values)), min(len(inner), len(values)))
    transposed = {key: {name: document[name].get(key) for name in document} for key in inner}
    table = max(document, transposed, key=lambda table: _as_rows_by_label(table, reading))
    return list(table.values()), list(table)


def _rows(source: str, names: Any, rows: Any) -> list[Record]:
    try:
        return [dict(zip(names, row, strict=True)) for row in rows]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source}: each row needs one value for each column") from error


def _as_rows_by_label(table: dict[str, Record], reading: Reading) -> tuple[int, ...]:
    """How well an object of objects reads as label → record, against column → label → value."""
    types: dict[str, set[bool]] = {}
    for record in table.values():
        for name, value in record.items():
            types.setdefault(name, set()).update([] if value is None else [isinstance(value, str)])
    return (
        len({fold(name) for name in types} & reading.expected_names),
        not all(name.isdigit() for name in types),
        all(len(found) < 2 for found in types.values()),
        not all(any(map(str.isdigit, name)) for name in types),
    )
