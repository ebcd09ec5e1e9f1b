"""Weka's ARFF files. SciPy's reader refuses strings, sparse rows and stray tabs."""

import re
import warnings
from dataclasses import dataclass, replace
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
# Weka ends a value at any comma or space, and a line at a % sign. The sign in `50%,` is kept.
_TOKEN = re.compile(rf"{_QUOTED}|[^,\s]+")
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(?<=[^\s,])%(?=[,\t}}]|$)|(%.*)")
_WEIGHT = re.compile(r"(?<=[\s,}])\{\s*(\d*\.?\d+(?:[eE][+-]?\d+)?|\d+\.)\s*\}$")
# The fields of Java's date formats, longest first.
_DATE_FIELDS = {
    "yyy+|y(?!y)": "%Y", "yy": "%y", "MMMM+": "%B", "MMM": "%b", "MM?": "%m", "d+": "%d",
    "D+": "%j", "EEEE+": "%A", "E+": "%a", "H+": "%H", "h+": "%I", "m+": "%M", "s+": "%S",
    "S+": "%f", "a+": "%p", "[ZX]+": "%z", "z+": "%Z",
}  # fmt: skip
_DATE_PART = re.compile(r"'[^']*'|([a-zA-Z])\1*|.")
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
    lines = map(_without_comment, re.split(r"\r\n?|\n", read_text(path, reading.encoding)))
    content = ((number, line) for number, line in enumerate(lines, 1) if line)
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
    weights = {}
    for number, line in data.items():
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            weights[number] = float(weight[1])
            data[number] = line[: weight.start()].rstrip().removesuffix(",")
    rows = [_row(f"{source}, line {number}", line, attributes) for number, line in data.items()]

    names = distinct_names(attribute.name for attribute in attributes)
    frame = pd.DataFrame({name: column_of([r[i] for r in rows]) for i, name in enumerate(names)})
    frame.index = pd.Index(list(data))
    declared = dict(zip(names, attributes, strict=True))
    formats = [attribute.date_format for attribute in attributes]
    orders = {format_[0] == "d" for format_ in formats if format_[:1] in ("d", "M")}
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
        elif re.search("[yMd]", attribute.date_format):  # and not only a time of day
            frame[name] = _dates(cells, frame[name], attribute.date_format)
    return _weighted(cells, weights, reading)


def _weighted(cells: Cells, weights: dict[int, float], reading: Reading) -> Cells:
    """An instance's weight is no attribute. Only feedback has a use for it."""
    if set(weights.values()) <= {1}:
        return cells
    if reading.role == "feedback" and cells.find("weight") is None:
        column = pd.Series(weights).reindex(cells.frame.index, fill_value=1.0)
        return replace(cells, frame=cells.frame.assign(weight=column))
    warnings.warn(f"{cells.source}: its instance weights are not used", stacklevel=2)
    return cells


def _dates(cells: Cells, texts: pd.Series, java_format: str) -> pd.Series:
    """Dates in their declared format, in UTC if that names a zone."""
    where = f"{cells.source}, attribute {texts.name!r}"
    format_ = "".join(_date_part(where, part[0]) for part in _DATE_PART.finditer(java_format))
    zoned = "%z" in format_.lower()
    # Java also takes a whole year for `yy`. Nor is there any doubt about an ISO date.
    others = ["ISO8601"] if format_.startswith("%Y-%m-%d") else [format_.replace("%y", "%Y")]
    dates = pd.Series(pd.NaT, texts.index, dtype="datetime64[us, UTC]")
    for attempt in (format_, *others):
        unread = texts[dates.isna()].dropna()
        read = pd.to_datetime(unread, format=attempt, errors="coerce", utc=True)
        dates[unread.index] = read.dt.as_unit("us")
    if (wrong := dates.isna() & texts.notna()).any():
        problem = f"{texts[wrong].iloc[0]!r} is not a date in the declared format {java_format!r}"
        raise cells.error(wrong.idxmax(), texts.name, problem)
    return dates if zoned else dates.dt.tz_localize(None)


def _date_part(where: str, part: str) -> str:
    """One field or literal of a Java date format, as `strptime` spells it."""
    if not (part.isascii() and part.isalpha()):
        return (part.strip("'") or "'").replace("%", "%%")
    for pattern, directive in _DATE_FIELDS.items():
        if re.fullmatch(pattern, part):
            return directive
    raise ValueError(f"{where}: dates with {part!r} in their format cannot be read")


def _without_comment(line: str) -> str:
    if "%" in line:
        line = _QUOTED_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], line)
    return line.strip()


def _unquoted(token: str) -> str | None:
    token = token.strip()
    if re.fullmatch(_QUOTED, token):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return None if token == "?" else token


def _tokens(text: str) -> list[str | None]:
    """The values as Weka cuts them."""
    if "'" in text or '"' in text:
        return [_unquoted(token) for token in _TOKEN.findall(text)]
    return [None if token == "?" else token for token in text.replace(",", " ").split()]


def _values(text: str) -> list[str | None]:
    """The values between commas, as other programs write them: with spaces, or empty."""
    if "'" in text or '"' in text:
        return [_unquoted(token) for token in _VALUE.findall(" " + text)]
    return [None if token.strip() == "?" else token for token in text.split(",")]


def _attribute(where: str, line: str) -> _Attribute:
    if not (found := _ATTRIBUTE.match(line)):
        raise ValueError(f"{where}: expected '@attribute NAME TYPE' or '@data', not {line[:40]!r}")
    name = tidy(_unquoted(found[1]) or "?")
    type_ = found[2]
    if type_.startswith("{"):
        cut = _values if "," in re.sub(_QUOTED, "", type_) else _tokens
        symbols = dict.fromkeys(tidy(value) for value in cut(type_[1:-1]) if value)
        return _Attribute(name, "nominal", list(symbols), "")
    if (type_ := type_.lower()) not in (*_NUMERIC, "string", "date"):
        raise ValueError(f"{where}: attributes of type {type_!r} cannot be read")
    return _Attribute(name, type_, [], (_unquoted(found[3]) or "") if type_ == "date" else "")


def _row(where: str, line: str, attributes: list[_Attribute]) -> list[str | None]:
    if line.startswith("{"):
        # A sparse row leaves out zeros, and a nominal attribute's first symbol.
        given = {int(position): _unquoted(v) for position, v in _SPARSE_VALUE.findall(line)}
        if max(given, default=0) >= len(attributes):
            raise ValueError(f"{where}: there is no attribute number {max(given)}")
        return [given.get(i, [*a.symbols, "0"][0]) for i, a in enumerate(attributes)]
    if len(values := _tokens(line)) == len(attributes):
        return values
    values = _values(line)
    while len(values) > len(attributes) and values[-1] == "":
        values.pop()
    if len(values) != len(attributes):
        raise ValueError(f"{where}: {len(values)} values for {len(attributes)} attributes")
    return values
