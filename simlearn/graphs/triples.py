"""Facts from a file or from Python, as a table of text with the columns head, relation, tail."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.tables.reading import Reading, read_cells
from simlearn.tables.reading.cells import fold
from simlearn.tables.reading.text import as_text, tidy

PARTS = ["head", "relation", "tail"]
# For each part, the names of its column: the likelier ones first.
_HEADINGS = [
    (
        {"head"},
        {"subject", "source", "from"},
        {"src", "start", "subj", "node1", "entity1", "h", "s"},
    ),
    (
        {"relation"},
        {"predicate", "relationship", "property"},
        {"rel", "pred", "type", "label", "edge", "link", "kind", "interaction", "r", "p"},
    ),
    (
        {"tail"},
        {"object", "target", "to"},
        {"dst", "dest", "end", "obj", "node2", "entity2", "t", "o"},
    ),
]
_SUFFIX = re.compile(r"(?<=.)[ _-](id|name|node|entity|type)$")
_ROWS_ABOVE_HEADER = 20
_USES_OF_A_RELATION = 3  # on average, for a column to look like one of relations


def read_triples(
    path: PathLike,
    *,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    quotes: bool | None = None,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Read facts, one a row, from any format that `read_cases` reads. Every name stays text.

    Without a header, a row is head, relation and tail. A header with those names, or others such
    as subject, predicate and object, may put them in any order and among other columns.

    Parameters
    ----------
    path : path
    separator, encoding, sheet : str, optional
        As for `read_cases`.
    quotes : bool, optional
        Likewise.
    columns : three names, optional
        What the header calls the head, the relation and the tail.
    header : bool, optional
        Whether the first row holds names, where it could also be a fact.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "facts.tsv")
    ...     _ = path.write_text("00260881\\thypernym\\t00260622\\n")
    ...     read_triples(path).values.tolist()
    [['00260881', 'hypernym', '00260622']]
    """
    if columns is not None and (isinstance(columns, str) or len(set(columns)) != 3):
        raise ValueError(f"columns must name the head, the relation and the tail, not {columns!r}")
    reading = Reading(separator=separator, encoding=encoding, sheet=sheet, header=0, quotes=quotes)
    cells = read_cells(path, reading)
    frame = cells.frame

    def place(row: Any) -> str:
        return f"{cells.source}, {cells.place(row)}"

    if frame.shape[1] == 1:
        frame = frame.iloc[:, 0].astype(str).str.split(expand=True)
    if all(re.fullmatch(r"(column )?\d+", str(name)) for name in frame):
        frame = frame if header == 0 else _below_header(frame, columns, header, place)
    else:
        positions = _positions(cells.source, frame.columns, columns)
        frame = frame.iloc[:, positions].set_axis(PARTS, axis=1)
    named = list(frame.columns) == PARTS
    # A line such as "# exported in May" is a comment, but "#rust, is_a, tag" is a fact.
    alone = frame.iloc[:, 1:].isna().all(axis=1)
    frame = frame[~(alone & frame.iloc[:, 0].astype(str).str.startswith("#"))]
    frame = frame.loc[:, frame.notna().any() | named]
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
    triples = triples.iloc[:, _positions("the triples", triples.columns)]
    return _as_names(triples, "row {!r}".format)


def name_of(value: object) -> str:
    """The text by which an entity or relation is known."""
    return tidy(as_text(value) or "")


def _named_columns(names: Iterable[object], columns: Sequence[str] | None) -> list[int | None]:
    """For each part, the position of the one column that is named for it."""
    folded = [fold(name) for name in names]
    if columns is not None:
        return [folded.index(fold(name)) if fold(name) in folded else None for name in columns]
    stems = [_SUFFIX.sub("", name) for name in folded]
    found = []
    for headings in _HEADINGS:
        candidates = (
            [position for position, name in enumerate(spellings) if name in heading]
            for heading in headings
            for spellings in (folded, stems)
        )
        likeliest = next(filter(None, candidates), [])
        found.append(likeliest[0] if len(likeliest) == 1 else None)
    return found


def _positions(
    where: str, names: Iterable[object], columns: Sequence[str] | None = None
) -> list[int]:
    """Of head, relation and tail. Three names that say nothing else stand in that order."""
    names = list(names)
    found = _named_columns(names, columns)
    if None not in found:
        return [position for position in found if position is not None]
    if columns is None and len(names) == 3 and all(found[i] in (i, None) for i in range(3)):
        return [0, 1, 2]
    raise ValueError(
        f"{where}: facts need the columns {listing(columns or PARTS)}, not {listing(names, 20)}; "
        "for a file, name them with the option columns"
    )


def _below_header(
    frame: pd.DataFrame,
    columns: Sequence[str] | None,
    header: bool | None,
    place: Callable[[Any], str],
) -> pd.DataFrame:
    """The columns head, relation and tail below a header, or all of a table that has none."""
    top = frame.head(_ROWS_ABOVE_HEADER)
    top = top[top.notna().sum(axis=1) >= 3]
    if top.empty:
        return frame
    first = top.index[0]
    start = None
    for row, names in top.iterrows():
        if None not in (found := _named_columns(names, columns)):
            # `start, label, end` is a fact if it stands among others with that relation.
            relations = _without(frame, names).iloc[:, found[1]]
            if row == first or not (relations == names.iloc[found[1]]).any():
                start = row
                break
    if start is None and (header or columns):
        start = first
    if start is None:
        if _may_be_header(frame.loc[first:].dropna(axis=1, how="all")):
            raise ValueError(
                f"{place(first)}: {listing(top.iloc[0].dropna())} may be column names or a fact; "
                "name the head, relation and tail with the option columns, or else set "
                "header=False (--no-header)"
            )
        return frame
    names = frame.loc[start].dropna()
    positions = _positions(place(start), names, columns)
    body = _without(frame.loc[start:], frame.loc[start])  # joined files repeat their header
    return body[names.index[positions]].set_axis(PARTS, axis=1)


def _without(frame: pd.DataFrame, row: pd.Series) -> pd.DataFrame:
    filled = row.dropna()
    return frame[frame[filled.index].ne(filled).any(axis=1)]


def _may_be_header(frame: pd.DataFrame) -> bool:
    """Whether the first row, which lacks some of the known names, is unlike the facts below it."""
    names = frame.iloc[0]
    body = _without(frame, names)
    if body.empty:
        return False
    relations = body[body.nunique().idxmin()]
    if sum(position is not None for position in _named_columns(names, None)) > 1:
        return not (relations == names[relations.name]).any()
    repeats = 0 < relations.nunique() <= len(body) / _USES_OF_A_RELATION
    return repeats and not body.isin(names.dropna().tolist()).any(axis=None)


def _as_names(frame: pd.DataFrame, place: Callable[[Any], str]) -> pd.DataFrame:
    columns = {}
    for position, part in enumerate(PARTS):
        codes, distinct = pd.factorize(frame.iloc[:, position])
        names = np.array([*map(name_of, distinct.tolist()), ""], object)[codes]
        if (missing := names == "").any():
            raise ValueError(f"{place(frame.index[missing].tolist()[0])}: the {part} is missing")
        columns[part] = names
    return pd.DataFrame(columns, dtype=str)
