"""Facts from a file or from Python, as a table of text with the columns head, relation, tail."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.tables.reading import Reading, read_cells
from simlearn.tables.reading.cells import fold
from simlearn.tables.reading.text import as_text, tidy

PARTS = ["head", "relation", "tail"]
_HEADINGS = [
    {"head", "subject", "source", "from"},
    {"relation", "predicate", "relationship", "property"},
    {"tail", "object", "target", "to"},
]
_ROWS_ABOVE_HEADER = 20


def read_triples(
    path: PathLike,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read facts, one a row, from any format that `read_cases` reads. Every name stays text.

    Without a header, a row is head, relation and tail. A header that has those names, or subject,
    predicate and object, may put them in any order and among other columns.

    Parameters
    ----------
    path : path
    separator, encoding, sheet : str, optional
        As for `read_cases`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "facts.tsv")
    ...     _ = path.write_text("00260881\\thypernym\\t00260622\\n")
    ...     read_triples(path).values.tolist()
    [['00260881', 'hypernym', '00260622']]
    """
    cells = read_cells(path, Reading(separator=separator, encoding=encoding, sheet=sheet, header=0))
    frame = cells.frame

    def place(row: Any) -> str:
        return f"{cells.source}, {cells.place(row)}"

    if frame.shape[1] == 1:
        frame = frame.iloc[:, 0].astype(str).str.split(expand=True)
    named = _named_columns(frame.columns)
    for position, row in enumerate(frame.head(_ROWS_ABOVE_HEADER).itertuples(index=False)):
        if not named and (named := _named_columns(row)):
            # Joined files repeat their header.
            frame = frame.iloc[position:]
            frame = frame[frame.iloc[:, named].ne(frame.iloc[0, named]).any(axis=1)]
    frame = frame.iloc[:, named] if named else frame
    # A line such as "# exported in May" is a comment, but "#rust, is_a, tag" is a fact.
    alone = frame.iloc[:, 1:].isna().all(axis=1)
    frame = frame[~(alone & frame.iloc[:, 0].astype(str).str.startswith("#"))]
    frame = frame.loc[:, frame.notna().any() | bool(named)]
    if frame.empty:
        raise ValueError(f"{cells.source} holds no facts")
    if not named and (wrong := (counts := frame.notna().sum(axis=1)) != 3).any():
        row = wrong.idxmax()
        raise ValueError(
            f"{place(row)}: a fact has a head, a relation and a tail, but this has {counts[row]} "
            f"value{'s' * int(counts[row] != 1)}: {listing(frame.loc[row].dropna())}"
        )
    if frame.shape[1] > 3:
        row = frame.iloc[:, 3:].notna().any(axis=1).idxmax()
        raise ValueError(f"{place(row)}: a fact has three columns, but this has an empty one more")
    return _as_names(frame, place)


def as_triples(triples: Any) -> pd.DataFrame:
    """Check a DataFrame, a sequence of (head, relation, tail) or a path, and make names text."""
    if isinstance(triples, str | os.PathLike):
        return read_triples(triples)
    if not isinstance(triples, pd.DataFrame):
        if not isinstance(triples, Iterable):
            raise ValueError(f"expected triples (head, relation, tail), not {triples!r:.60}")
        rows = list(triples)
        for number, row in enumerate(rows):
            if not isinstance(row, tuple | list | np.ndarray) or len(row) != 3:
                raise ValueError(f"row {number} is {row!r:.60}, not (head, relation, tail)")
        triples = pd.DataFrame(rows, columns=PARTS, dtype=object)
    if named := _named_columns(triples.columns):
        triples = triples.iloc[:, named]
    elif triples.shape[1] != 3 or any(
        fold(name) in headings and part != position
        for position, name in enumerate(triples.columns)
        for part, headings in enumerate(_HEADINGS)
    ):
        raise ValueError(
            f"triples need the columns head, relation and tail, not {listing(triples.columns)}"
        )
    return _as_names(triples, "row {!r}".format)


def name_of(value: object) -> str:
    """The text by which an entity or relation is known."""
    return tidy(as_text(value) or "")


def _named_columns(names: Iterable[object]) -> list[int]:
    folded = [fold(name) for name in names]
    found = []
    for part, headings in zip(PARTS, _HEADINGS, strict=True):
        matches = [i for i, name in enumerate(folded) if name in headings]
        found += [folded.index(part)] if part in folded else matches[:1] * (len(matches) == 1)
    return found if len(found) == 3 else []


def _as_names(frame: pd.DataFrame, place: Callable[[Any], str]) -> pd.DataFrame:
    columns = {}
    for position, part in enumerate(PARTS):
        codes, distinct = pd.factorize(frame.iloc[:, position])
        names = np.array([*map(name_of, distinct.tolist()), ""], object)[codes]
        if (missing := names == "").any():
            raise ValueError(f"{place(frame.index[missing].tolist()[0])}: the {part} is missing")
        columns[part] = names
    return pd.DataFrame(columns, dtype=str)
