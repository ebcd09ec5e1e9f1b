"""Working out what each column holds."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.tables.reading.cells import SAMPLE, Cells, Reading, is_text
from simlearn.tables.reading.dates import DateReader, is_clock, is_date, is_duration
from simlearn.tables.reading.labels import label_texts, read_index
from simlearn.tables.reading.lists import are_vectors, parse_list, read_sets, read_vectors
from simlearn.tables.reading.notation import CLOCK, Notation
from simlearn.tables.reading.numbers import (
    MISSING_MARKERS,
    NumberReader,
    head_has,
    is_marker,
    is_number,
    with_leading_zero,
)
from simlearn.tables.reading.text import as_text, tidy

_AS_TYPED = ("symbol", "taxonomy", "text", "label", "ignore")
KINDS = ("number", "ordinal", "cyclic", "date", "set", "vector", "place", *_AS_TYPED)
_FEW_LEVELS = 12
_SPREADSHEET_ERROR = r"#[A-Z/0]+[!?]"


def type_columns(
    cells: Cells, reading: Reading, lenient: Collection[str] = (), usual: Notation | None = None
) -> pd.DataFrame:
    """The table with its labels as the index and each other column in its own type.

    The `lenient` columns stay text where they cannot be typed. The `usual` notation settles a
    decimal mark or an order of dates that the file leaves open.
    """
    for name, kind in reading.kinds.items():
        if kind not in (None, *KINDS):
            raise ValueError(
                f"the kind of {name!r} must be one of {listing(KINDS, len(KINDS))}, not {kind!r}"
            )
    if cells.frame.empty:
        raise ValueError(f"{cells.source} has no rows")
    cells = cells.spelled_as([*reading.kinds, *filter(None, [reading.index])])
    labels = cells.labelled_by if reading.index is None else cells.require(reading.index)
    index = pd.RangeIndex(len(cells.frame)) if labels is None else read_index(cells, labels)
    reader = ColumnReader(cells, reading, usual)
    columns = {}
    for name in cells.frame.columns:
        if name == labels or (name == cells.labelled_by and name not in reading.kinds):
            continue
        kind = reading.kinds.get(name)
        columns[name] = reader.try_read(name) if name in lenient else reader.read(name, kind)
    table = pd.DataFrame(columns, index=cells.frame.index, copy=False).set_axis(index)
    table.attrs = reader.notation.attrs
    return table


class ColumnReader:
    """Types the columns of one file, each as its stated kind or as what it mostly holds."""

    def __init__(self, cells: Cells, reading: Reading, usual: Notation | None = None) -> None:
        usual = usual or Notation()
        self.cells = cells
        self.decimal = reading.decimal
        self.numbers = NumberReader(cells, reading.decimal, usual.decimal)
        self.dates = DateReader(cells, reading.dayfirst, usual.dayfirst)
        self.missing = pd.Series([tidy(as_text(v) or "") for v in reading.missing], dtype="str")

    @property
    def notation(self) -> Notation:
        """Of the columns that have been read."""
        orders = self.dates.orders
        dayfirst = next(iter(orders)) if len(orders) == 1 else None
        return Notation(self.numbers.units, "".join(sorted(self.numbers.marks)), dayfirst)

    def read(self, name: str, kind: str | None = None) -> pd.Series:
        """One typed column."""
        column = self.cells.frame[name]
        if len(self.missing) and column.dtype != object:
            column = column.mask(label_texts(column).isin(self.missing))
        if kind in _AS_TYPED:
            return label_texts(column) if kind == "label" else column
        # A place is a pair, as a list or as text, or one of two columns of numbers.
        column = self._typed(column, None if kind == "place" else kind)
        if column.dtype.kind not in "iuf":
            return column
        if len(self.missing):  # -200 also stands for -200,0
            codes = pd.to_numeric(self.missing.str.replace(",", "."), errors="coerce")
            column = column.mask(column.isin(codes.dropna()))
        if column.dtype.kind == "f" and (infinite := np.isinf(column).fillna(False)).any():
            raise self.cells.error(infinite.idxmax(), name, "the number is infinite")
        return column

    def try_read(self, name: str) -> pd.Series:
        """One column, typed if that raises no question."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.read(name)
        except ValueError:
            return self.cells.frame[name]

    def _typed(self, column: pd.Series, kind: str | None) -> pd.Series:
        if kind is None and (column.dtype == object or is_text(column)):
            kind = self._list_kind(column)
        if kind == "vector":
            return read_vectors(self.cells, column, self.decimal)
        if kind == "set":
            return read_sets(self.cells, column)
        if kind == "date":
            return column if column.dtype.kind == "M" else self.dates.read(label_texts(column))
        if kind == "number" and column.dtype.kind not in "iufbmM":
            texts = label_texts(column)
            sample = _value_counts(texts)
            if _mostly(is_duration, sample):
                return self.dates.read_durations(texts)
            return self._hours(texts) if _mostly(is_clock, sample) else self.numbers.read(texts)
        if not is_text(column):
            return column
        if kind is None:
            return self._infer(column)
        # Ordinal and cyclic values may be numbers, or names that the knowledge puts in order.
        if kind == "ordinal":
            plain = self.numbers.read_plain(column)
            return column if plain is None or len(with_leading_zero(column)) else plain
        sample = _value_counts(column)
        numeric = _mostly(is_number, sample) or _mostly(is_clock, sample)
        return self._typed(column, "number") if numeric else column

    def _list_kind(self, column: pd.Series) -> str | None:
        if is_text(column) and head_has(column, r"^[^\[]"):
            return None
        if (sample := _sample(column)).empty:
            return None
        lists = [items for cell in sample if (items := parse_list(cell)) is not None]
        if is_text(column) and len(lists) < len(sample):
            return None
        return "vector" if are_vectors(lists) else "set"

    def _hours(self, texts: pd.Series) -> pd.Series:
        self.numbers.units[str(texts.name)] = CLOCK
        return self.dates.read_hours(texts)

    def _infer(self, texts: pd.Series) -> pd.Series:
        if texts.head(1).hasnans and not texts.count():
            return texts.astype(float)
        declared = texts.name in self.cells.declared_text
        if not declared and (plain := self.numbers.read_plain(texts)) is not None:
            return self._numbers_or_labels(texts, plain)
        sample = _value_counts(texts)
        if not re.search("[0-9]", "".join(sample)):
            return texts if declared else _truths(texts)
        if not declared and _mostly(is_number, sample):
            return self._numbers_or_labels(texts, None)
        if _mostly(is_date, sample):
            return self.dates.read(texts)
        if _mostly(is_duration, sample):
            return self.dates.read_durations(texts)
        # Where only some cells are times of day, they are scores or ratios.
        if _mostly(is_clock, sample) and all(map(is_clock, _values(texts).unique())):
            return self._hours(texts)
        return texts

    def _numbers_or_labels(self, texts: pd.Series, plain: pd.Series | None) -> pd.Series:
        """Numbers, unless they are codes such as 007, or a few levels such as 2, 4 and `more`."""
        zeros = texts[:0] if head_has(texts, r"\d[.,]\d") else with_leading_zero(texts)
        if len(zeros) and len(padded := zeros[zeros.str.fullmatch(r"\d+")]):
            if len(padded) < texts.count() / 10 and texts.str.len().nunique() > 1:
                self._warn_of_symbols(padded, "has a leading zero")
            return texts
        if plain is not None:
            too_long = plain.dtype.kind == "f" and head_has(texts, r"^\d{19,}$")
            return texts if too_long and texts.dropna().str.isdigit().all() else plain
        if texts.head(SAMPLE).nunique() <= _FEW_LEVELS and texts.nunique() <= _FEW_LEVELS:
            counts = texts.value_counts()
            levels = counts.index.to_series()
            words = levels[~levels.map(is_number) & ~is_marker(levels)]
            recurring = counts[words].min() >= max(3, texts.count() / 20)
            if recurring and not words.str.fullmatch(_SPREADSHEET_ERROR).any():
                self._warn_of_symbols(texts[texts.isin(words)], "is not a number")
                return texts
        return self.numbers.read(texts)

    def _warn_of_symbols(self, causes: pd.Series, reason: str) -> None:
        problem = (
            f"{causes.iloc[0]!r} {reason}, so the column is read as symbols; "
            "set its kind to confirm or change that"
        )
        warnings.warn(str(self.cells.error(causes.index[0], causes.name, problem)), stacklevel=2)


def _sample(column: pd.Series) -> pd.Series:
    """Filled cells from all along the column."""
    cells = column.dropna() if column.hasnans else column
    if len(cells) <= SAMPLE:
        return cells
    return cells.iloc[np.sort(np.random.default_rng(0).choice(len(cells), SAMPLE, replace=False))]


def _values(texts: pd.Series) -> pd.Series:
    """The filled cells, other than those that say `missing`."""
    return texts[~is_marker(texts)].dropna()


def _value_counts(texts: pd.Series) -> Counter[str]:
    """How often each text stands in a sample of the cells that hold a value."""
    sample = Counter(_sample(texts).tolist())
    values = Counter({t: n for t, n in sample.items() if t.lower() not in MISSING_MARKERS})
    if values.total() < sample.total() / 10:
        return Counter(_sample(_values(texts)).tolist())
    return values


def _mostly(test: Callable[[str], bool], sample: Counter[str]) -> bool:
    return sum(count for text, count in sample.items() if test(text)) > sample.total() / 2


def _truths(texts: pd.Series) -> pd.Series:
    """Booleans if every cell is true or false, else the text."""
    if texts[texts.first_valid_index()].lower() not in ("true", "false"):
        return texts
    spellings = texts.dropna().unique()
    if any(spelling.lower() not in ("true", "false") for spelling in spellings):
        return texts
    truths = texts.isin([spelling for spelling in spellings if spelling.lower() == "true"])
    return truths.astype("boolean").mask(texts.isna()) if texts.hasnans else truths
