"""An edited workbook, as the measure that was written with each changed cell applied."""

import base64
import json
from collections.abc import Hashable

import numpy as np

from simlearn.base.storage import PathLike
from simlearn.cases.kinds import Curve
from simlearn.exchange.workbook import writing
from simlearn.exchange.workbook.edits import Edits
from simlearn.exchange.workbook.levels import read_merits, with_edited_factors
from simlearn.exchange.workbook.sheets import Book, Record
from simlearn.exchange.workbook.tables import read_tables
from simlearn.structure import editing
from simlearn.structure.document import from_document
from simlearn.structure.formula import Formula


def read_measure(path: PathLike) -> Formula:
    """The measure that a workbook now shows."""
    return read_edited(path)[0]


def read_edited(path: PathLike) -> tuple[Formula, Edits]:
    """The measure that a workbook now shows, and the edits that led to it."""
    book = Book(path)
    edits = Edits(book, _as_written(book))
    weights = _read_weights(edits)
    for name, rows in edits.rows_of("curves", "curve", ["position", "similarity"]).items():
        _read_curve(edits, name, rows)
    read_tables(edits)
    read_merits(edits)
    edited = editing.with_locals(edits.written, edits.local_measures)
    genes = np.append(weights, edited.genes[len(weights) :])
    edited = Formula(edited.schema, genes, edited.structure, edited.calibration)
    return with_edited_factors(edited, edits), edits


def _as_written(book: Book) -> Formula:
    if writing.AS_WRITTEN not in book:
        raise ValueError(
            f"{book.path} has no sheet {writing.AS_WRITTEN!r}, so it is no workbook of a "
            "measure; `simlearn export MEASURE --out NAME.xlsx` writes one"
        )
    sheet = book[writing.AS_WRITTEN]
    try:
        pieces = (row[writing.HANDS_OFF].text for row in sheet.records([writing.HANDS_OFF]))
        return Formula(*from_document(json.loads(base64.b64decode("".join(pieces)))))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{sheet.name} is damaged; it must not be edited ({error})") from None


def _read_weights(edits: Edits) -> list[float]:
    """The weights, in the schema's order. Their sheet also has fallbacks and confidences."""
    sheet = edits.book["weights"]
    written = writing.summary(edits.written).set_index("attribute")
    optional = ["missing", "unseen", "confidence", *writing.FIXED_COLUMNS]
    rows = sheet.records(["attribute", "weight"], optional)
    named = [(edits.name_in(row["attribute"]), row) for row in rows]
    weights = []
    for name, row in sheet.each_once(named, edits.local_measures):
        old = written.loc[name]
        for column in writing.FIXED_COLUMNS:
            if column in row and column in old:
                row[column].check_unchanged(old[column], column)
        weights.append(edits.enter(row["weight"], name, "weight", old["weight"]).value)
        for fallback in ("missing", "unseen"):
            local = edits.local_measures[name]
            if fallback in row and fallback in local[0].fallbacks:
                value = edits.enter(row[fallback], name, fallback, old[fallback]).value
                edits.local_measures[name] = editing.with_fallback(local, fallback, value)
            elif fallback in row:
                row[fallback].check_unchanged(None, "similarity for unseen values")
        if "confidence" in row and not row["confidence"].is_blank:
            confidence = row["confidence"].number()
            with row["confidence"].blamed():
                edits.confidences[name] = editing.checked(confidence, "a confidence")
    if not any(weights):
        raise ValueError(f"{sheet.name}: at least one weight must be above 0")
    return weights


def _read_curve(edits: Edits, name: Hashable, rows: list[Record]) -> None:
    curve, genes = edits.local_measures[name]
    assert isinstance(curve, Curve)
    old = dict(zip(curve.points, genes.tolist(), strict=False))
    key = "ratio" if curve.ruler.scale == "ratio" else "difference"
    points = {0.0: 1.0}
    for row in rows:
        shown = row["position"].number()
        with row["position"].blamed():
            position = editing.position_on(curve, shown)
        if position == 0:
            row["similarity"].check_is_one()
            continue
        if position in points:
            raise row["position"].fault(f"{name!r} has this position twice")
        place = {key: shown}
        entry = edits.enter(row["similarity"], name, "comparison", old.get(position), **place)
        points[position] = entry.value
    if len(points) < 2:
        raise ValueError(f"{edits.book['curves'].name}: {name!r} has no points left")
    edits.local_measures[name] = editing.with_curve((curve, genes), points)
