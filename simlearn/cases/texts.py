"""Telling names, titles and codes from categories, and from the identifiers of rows."""

import re
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.kinds.vocabulary import Vocabulary

_TELLING = 12  # distinct values; fewer say little
_MORE_THAN_A_TABLE = 32  # distinct values
_ALMOST_ALL = 0.8
_SHORTEST = 3  # letters
_LONGEST_NAME = 24
_CELLS_LOOKED_AT = 1000
_NAMED_AS_TEXT = re.compile(r"name|title|description|address|author|e?mail|comment|text", re.I)
_NAMED_AS_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|key|index|row)|.*[a-z]I[Dd]")
_DIGEST = r"(?i)\{?[0-9a-f]{8}(?:-?[0-9a-f]{4}){2,}\}?"
_NUMBERED = (r"^(?P<rest>.*?)(?P<number>\d+)$", r"^(?P<number>\d+)(?P<rest>.*)$")


def is_free_text(values: pd.Series, asked: pd.Series | None = None) -> bool:
    """Whether the values, or those `asked` for, repeat too seldom to be categories."""
    counts = _counts(values)
    if counts.empty:
        return False
    rows = counts.sum()
    named = bool(_NAMED_AS_TEXT.search(str(values.name)))
    distinct = len(counts) >= _ALMOST_ALL * rows and len(counts) >= (2 if named else _TELLING)
    many = len(counts) > _MORE_THAN_A_TABLE and (named or (counts == 1).sum() >= rows / 3)
    return bool(distinct or many or _often_unseen(values, asked)) and _can_be_spelled(counts)


def is_open_category(values: pd.Series, asked: pd.Series) -> bool:
    """Whether symbols are many and new ones keep turning up, as brands do."""
    counts = _counts(pd.concat([values, asked]) if len(asked) else values)
    # The share of values that stand once estimates the chance that the next one is new.
    growing = len(counts) > _MORE_THAN_A_TABLE and (counts == 1).sum() >= counts.sum() / 100
    return bool(growing) and _can_be_spelled(counts)


def default_comparison(values: pd.Series) -> dict[str, Any]:
    """The options of a `Text` that suit these values."""
    texts = sample_of(values)
    if not is_short(texts):
        return {"metric": "cosine", "tokens": "trigrams"}
    return {"metric": "edit" if texts.str.contains(r"\d").mean() > 0.5 else "jaro_winkler"}


def sample_of(values: pd.Series) -> pd.Series:
    """Texts from all along the column."""
    known = values.dropna()
    return known.iloc[:: 1 + len(known) // _CELLS_LOOKED_AT].map(str).astype(object)


def is_short(texts: pd.Series) -> bool:
    """Whether texts are as short as names, so that their spelling can be compared as a whole."""
    return bool(texts.str.len().mean() <= _LONGEST_NAME)


def _counts(values: pd.Series) -> pd.Series:
    """How often each text stands in a column; nothing for one that holds anything else."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values[:0]
    if pd.api.types.infer_dtype(values) not in ("string", "mixed-integer"):
        values = values[:0]
    counts = values.astype("str").value_counts().rename(values.name)
    return counts[counts.index.str.strip() != ""]


def _often_unseen(values: pd.Series, asked: pd.Series | None) -> bool:
    """Whether the queries spell things in many ways that no case does."""
    if asked is None or _counts(asked).empty:
        return False
    unseen = _counts(Vocabulary.of(values).unseen(asked))
    return bool((unseen == 1).sum() >= max(_TELLING, asked.count() / 5))


def _can_be_spelled(counts: pd.Series) -> bool:
    """Whether it can mean something that two of these values look alike."""
    texts = counts.index.to_series()
    if _NAMED_AS_IDENTIFIER.fullmatch(str(counts.name)) or texts.str.len().mean() < _SHORTEST:
        return False
    sample = sample_of(texts)
    if sample.str.fullmatch(_DIGEST).all():
        return False
    numbered = (pattern for pattern in _NUMBERED if sample.str.fullmatch(pattern).all())
    return not any(_are_serial(texts.str.extract(pattern).dropna()) for pattern in numbered)


def _are_serial(parts: pd.DataFrame) -> bool:
    """Whether a running number tells the values apart, as in `case 17` or `17_audi`."""
    numbers = pd.to_numeric(parts["number"].str[-15:], errors="coerce")
    density = len(parts) / (1 + np.ptp(numbers))
    if parts["rest"].nunique() <= max(1, min(3, len(parts) / _TELLING)):
        return bool(density >= 0.01)
    return bool(numbers.is_unique and density >= 0.5 and not parts["rest"].str.contains(" ").any())
