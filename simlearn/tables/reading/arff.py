"""Weka's ARFF files. SciPy's reader refuses strings, sparse rows and stray tabs."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from simlearn.base.wording import listing
from simlearn.tables.reading.cells import Cells, Reading, check_size
from simlearn.tables.reading.layout import distinct_names
from simlearn.tables.reading.numbers import NumberReader
from simlearn.tables.reading.text import column_of, read_text, tidy

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_SPARSE_VALUE = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str
    symbols: list[str]
    date_format: str


def read_arff(path: Path, reading: Reading) -> Cells:
    """The cells of an ARFF file, with its numeric and nominal attributes typed as declared."""
    source = str(path)
    lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", read_text(path, reading.encoding))), 1)
    content = ((number, line) for number, line in lines if line and not line.startswith("%"))
    attributes = []
    for number, line in content:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@relation"):
            attributes.append(_attribute(f"{source}, line {number}", line))
    else:
        raise ValueError(f"{source} is not an ARFF file: it has no @data line")
    data = dict(content)
    check_size(source, len(data), len(attributes))
    rows = [_row(f"{source}, line {number}", line, attributes) for number, line in data.items()]

    names = distinct_names(attribute.name for attribute in attributes)
    frame = pd.DataFrame({name: column_of([r[i] for r in rows]) for i, name in enumerate(names)})
    frame.index = pd.Index(list(data))
    declared = dict(zip(names, attributes, strict=True))
    orders = {a.date_format.startswith("d") for a in attributes if a.date_format[:1] in ("d", "M")}
    cells = Cells(
        source,
        frame,
        "line {}".format,
        declared_text=frozenset(names),
        dayfirst=orders.pop() if len(orders) == 1 else None,
    )
    numbers = NumberReader(cells, ".")
    for name, attribute in declared.items():
        if attribute.type in _NUMERIC:
            frame[name] = numbers.read(frame[name])
        elif attribute.type == "nominal":
            if len(unknown := frame[name].dropna().loc[lambda v, a=attribute: ~v.isin(a.symbols)]):
                problem = f"{unknown.iloc[0]!r} is not one of {listing(attribute.symbols)}"
                raise cells.error(unknown.index[0], name, problem)
            frame[name] = frame[name].astype(pd.CategoricalDtype(attribute.symbols))
    return cells


def _unquoted(token: str) -> str | None:
    token = token.strip()
    if re.fullmatch(_QUOTED, token):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return None if token == "?" else token


def _values(text: str) -> list[str | None]:
    if "'" in text or '"' in text:
        return [_unquoted(token) for token in _VALUE.findall(" " + text)]
    return [None if token.strip() == "?" else token for token in text.split(",")]


def _attribute(where: str, line: str) -> _Attribute:
    if not (found := _ATTRIBUTE.match(line)):
        raise ValueError(f"{where}: expected '@attribute NAME TYPE' or '@data', not {line[:40]!r}")
    name, type_ = tidy(_unquoted(found[1]) or "?"), found[2]
    if type_.startswith("{"):
        symbols = dict.fromkeys(tidy(value) for value in _values(type_[1:-1]) if value)
        return _Attribute(name, "nominal", list(symbols), "")
    if (type_ := type_.lower()) not in (*_NUMERIC, "string", "date"):
        raise ValueError(f"{where}: attributes of type {type_!r} cannot be read")
    return _Attribute(name, type_, [], found[3].strip(" \t'\"") if type_ == "date" else "")


def _row(where: str, line: str, attributes: list[_Attribute]) -> list[str | None]:
    if line.startswith("{"):
        # A sparse row leaves out zeros, and a nominal attribute's first symbol.
        given = {int(position): _unquoted(v) for position, v in _SPARSE_VALUE.findall(line)}
        if max(given, default=0) >= len(attributes):
            raise ValueError(f"{where}: there is no attribute number {max(given)}")
        return [given.get(i, [*a.symbols, "0"][0]) for i, a in enumerate(attributes)]
    values = _values(line)
    while len(values) > len(attributes) and values[-1] == "":
        values.pop()
    if len(values) != len(attributes):
        raise ValueError(f"{where}: {len(values)} values for {len(attributes)} attributes")
    return values
