"""The labels that name cases and queries, and matching them between files."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simlearn.tables.reading.cells import Cells, by_distinct, cast_or_fail_early, is_text
from simlearn.tables.reading.text import as_text

_IDENTIFIER = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|sku|code)|key|label|index|case|item|query|row|no\.?|nr\.?|#)|.*[a-z]I[Dd]"
)


def is_identifier_name(name: object) -> bool:
    """Whether a column is called what identifiers are called."""
    return bool(_IDENTIFIER.fullmatch(str(name)))


def label_texts(column: pd.Series) -> pd.Series:
    """Labels as text, however the file typed them."""
    if is_text(column):
        return column
    if column.dtype.kind in "iu" or column.dtype == object:
        return column.astype("str")
    return by_distinct(column, lambda labels: labels.astype(object).map(as_text).astype("str"))


def required_labels(cells: Cells, name: str) -> pd.Series:
    """A column's labels as text, none of which may be empty."""
    texts = label_texts(cells.frame[name])
    if texts.hasnans:
        raise cells.error(texts.isna().idxmax(), name, "the label is empty")
    return texts


def typed_labels(texts: pd.Series) -> pd.Series:
    """Integers if every label is one as it stands, so that 7 is a number and 007 stays text."""
    try:
        numbers = cast_or_fail_early(pa.array(texts), pa.int64())
    except pa.ArrowInvalid:
        return texts
    as_typed = pc.all(pc.equal(pc.cast(numbers, pa.large_string()), pa.array(texts))).as_py()
    return pd.Series(np.array(numbers), texts.index, name=texts.name) if as_typed else texts


def _counts_up(texts: pd.Series) -> bool:
    """Whether labels rise as pc8, pc9, pc10 do, which shows them distinct without hashing."""
    labels = pa.array(texts)
    longer = np.diff(pc.binary_length(labels))
    return (longer >= 0).all() and (np.array(pc.less(labels[:-1], labels[1:])) | (longer > 0)).all()


def read_index(cells: Cells, name: str) -> pd.Index:
    """A column as the labels of the rows."""
    texts = required_labels(cells, name)
    labels = pd.Index(typed_labels(texts), name=name)
    if not _counts_up(texts) and len(labels.unique()) < len(labels):
        row = texts.duplicated().idxmax()
        first = cells.place((texts == texts[row]).idxmax())
        raise cells.error(row, name, f"the label {texts[row]!r} is already in {first}")
    return labels


def label_positions(texts: pd.Series, known: pd.Series) -> np.ndarray:
    """Where each label stands among the known ones, or -1. The labels 7, "7" and 7.0 are one."""

    def find(wanted: pd.Series, among: pd.Series) -> np.ndarray:
        first = np.flatnonzero(~among.duplicated())
        return np.append(first, -1)[pd.Index(among.iloc[first]).get_indexer(wanted)]

    def whole(labels: pd.Series) -> pd.Series:
        return labels.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)

    codes, distinct = pd.factorize(texts)
    wanted = pd.Series(distinct)
    known = label_texts(known)
    positions = find(wanted, known)
    if (positions < 0).any():
        positions = np.where(positions < 0, find(whole(wanted), whole(known)), positions)
    return np.append(positions, -1)[codes]
