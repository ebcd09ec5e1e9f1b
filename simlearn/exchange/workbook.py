"""A measure as a workbook: its weights, its curves, and a sheet for each table."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.cases.kinds import Attribute, Column, Curve, Symbol, Taxonomy
from simlearn.structure.formula import Formula
from simlearn.tables.writing import write_sheets

_MOST_SYMBOLS_IN_A_MATRIX = 200
_LONGEST_TITLE = 31
_NOT_IN_A_TITLE = re.compile(r"[][:*?/\\'\0-\x1f]")
_TAKEN_TITLES = ("weights", "curves", "history")  # Excel keeps the last for itself


def write_workbook(measure: Formula, path: PathLike) -> None:
    """Write every number of a measure to an xlsx file, in the user's own units and labels.

    Examples
    --------
    >>> import tempfile
    >>> from simlearn import Measure
    >>> measure = Measure.default(pd.DataFrame({"price": [4, 8], "drive": ["ROM", "RW"]}))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_workbook(measure, f"{folder}/measure.xlsx")
    ...     list(pd.read_excel(f"{folder}/measure.xlsx", sheet_name=None))
    ['weights', 'curves', 'drive']
    """
    summary, curves = [], []
    tables: dict[str, pd.DataFrame] = {}
    for name, weight in measure.weights.items():
        attribute, genes = measure.part(name)
        title = "curves"
        if isinstance(attribute, Curve):
            curves.append(_curve(attribute, genes))
        if (table := _table(attribute, genes)) is not None:
            title = _title(str(name), [*_TAKEN_TITLES, *tables])
            tables[title] = table
        fallbacks = dict(zip(attribute.fallbacks, genes[attribute.n_core :], strict=True))
        summary.append(
            {
                "attribute": name,
                "kind": attribute.kind,
                "weight": weight,
                "missing": fallbacks["missing"],
                "unseen": fallbacks.get("unseen"),
                "settings": _settings(attribute),
                "sheet": title,
            }
        )
    sheets = {"weights": pd.DataFrame(summary)}
    if curves:
        sheets["curves"] = pd.concat(curves, ignore_index=True)
    write_sheets(sheets | tables, path)


def _settings(attribute: Attribute) -> str | None:
    wanted = {"scale", "shift", "period", "separator", "overlap", "ancestors_match"}
    settings = attribute.model_dump(include=wanted, exclude_defaults=True)
    return ", ".join(f"{key} = {value}" for key, value in settings.items()) or None


def _curve(curve: Curve, genes: np.ndarray) -> pd.DataFrame:
    columns = {"position": curve.shown(curve.points), "similarity": genes[: curve.n_core]}
    return pd.DataFrame({"attribute": curve.name, "axis": curve.axis, **columns})


def _table(attribute: Attribute, genes: np.ndarray) -> pd.DataFrame | None:
    """A taxonomy's nodes, a matrix with a row for each query, or a large table's own cells."""
    if isinstance(attribute, Taxonomy):
        nodes = attribute.nodes
        parents = [nodes[parent] if parent >= 0 else None for parent in attribute.parents]
        under = pd.Series(genes[1 : attribute.n_core])
        return pd.DataFrame({"node": nodes, "parent": parents}).assign(similarity=under)
    symbols = list(attribute.vocabulary.symbols) if hasattr(attribute, "vocabulary") else []
    if 0 < len(symbols) <= _MOST_SYMBOLS_IN_A_MATRIX:
        codes = Column(np.arange(len(symbols), dtype=float))
        matrix = attribute.place_all(codes, codes).read(genes)
        return pd.DataFrame(matrix, pd.Index(symbols, name="query ↓, case →"), symbols)
    if not isinstance(attribute, Symbol):
        return None
    pairs = [("(any)", "(the same)"), *((symbols[q], symbols[c]) for q, c in attribute.cells)]
    pairs += [("(any)", "(any other)")] * attribute.has_other_pairs
    return pd.DataFrame(pairs, columns=["query", "case"]).assign(similarity=genes[: len(pairs)])


def _title(name: str, taken: Collection[str]) -> str:
    """A sheet's title that spreadsheets accept, and that no other has in any letter case."""
    name = _NOT_IN_A_TITLE.sub("_", name).strip() or "table"
    used, title, copy = {other.casefold() for other in taken}, name[:_LONGEST_TITLE], 1
    while title.casefold() in used:
        copy += 1
        title = f"{name[: _LONGEST_TITLE - len(str(copy)) - 1]} {copy}"
    return title
