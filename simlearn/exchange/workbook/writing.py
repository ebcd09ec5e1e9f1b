"""A measure as a workbook: its weights, its curves, and a sheet for each table."""

import base64
import json
import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.cases.kinds import Attribute, Curve, Merit, Symbol, Taxonomy
from simlearn.structure.description import deciding_groups, describe, group_name
from simlearn.structure.document import to_document
from simlearn.structure.editing import symbols_of, table_in, table_of
from simlearn.structure.formula import Formula
from simlearn.tables.writing import write_sheets

AS_WRITTEN = "as written"
HANDS_OFF = "The measure as it was written, by which your changes are found. Do not edit it."
CORNER = "query ↓, case →"
EQUAL_PAIRS = "(any)", "(the same)"
OTHER_PAIRS = "(any)", "(any other)"
OTHERWISE = "(any other)"
FIXED_COLUMNS = ("kind", "settings", "group")

_ABOUT = "in words"
_HOW_TO_EDIT = (
    "",
    "You may change any weight, similarity or factor. These sentences do not follow your changes.",
    "Similarities run from 0 (useless) to 1 (as asked). Weights are divided by their sum.",
    "On the sheet 'curves' you may also move, add and delete points.",
    "On the sheet 'weights', 'confidence' says how sure you are of your changes, from 0 to 1.",
)
_MOST_SYMBOLS_IN_A_MATRIX = 200
_LONGEST_TITLE = 31
_LETTERS_IN_A_CELL = 32_000
_NOT_IN_A_TITLE = re.compile(r"[][:*?/\\'\0-\x1f]")
# Excel keeps "history" for itself.
_TAKEN_TITLES = ("weights", "curves", "merits", "contexts", _ABOUT, AS_WRITTEN, "history")
_SHARED_SHEETS = {"curve": "curves", "merit": "merits"}


def write_workbook(measure: Formula, path: PathLike) -> None:
    """Write every number of a measure to an xlsx file, in the user's own units and labels.

    `Measure.load` and `read_knowledge` read it back, with whatever was changed in it.

    Parameters
    ----------
    measure : Measure
    path : str or Path

    Examples
    --------
    >>> import tempfile
    >>> from simlearn import Measure
    >>> measure = Measure.default(pd.DataFrame({"price": [4, 8], "drive": ["ROM", "RW"]}))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_workbook(measure, f"{folder}/measure.xlsx")
    ...     list(pd.read_excel(f"{folder}/measure.xlsx", sheet_name=None))
    ['weights', 'curves', 'drive', 'in words', 'as written']
    """
    every = [measure.part(name) for name in measure.schema.names]
    shared = {
        "curves": [_curve(curve, genes) for curve, genes in every if isinstance(curve, Curve)],
        "merits": [_merit(merit, genes) for merit, genes in every if isinstance(merit, Merit)],
        "contexts": [_context(measure, c) for c in range(len(measure.schema.contexts))],
    }
    sheets = {"weights": summary(measure)}
    sheets |= {title: pd.concat(rows, ignore_index=True) for title, rows in shared.items() if rows}
    for name, title in table_titles(measure).items():
        sheets[title] = _table(*table_in(measure.part(name)))
    lines = [*str(describe(measure)).splitlines(), *_HOW_TO_EDIT]
    sheets[_ABOUT] = pd.DataFrame({"The measure in words": lines})
    # In base 64, it has nothing that a spreadsheet would trim, escape or compute.
    code = base64.b64encode(json.dumps(to_document(measure)).encode()).decode()
    pieces = [code[at : at + _LETTERS_IN_A_CELL] for at in range(0, len(code), _LETTERS_IN_A_CELL)]
    sheets[AS_WRITTEN] = pd.DataFrame({HANDS_OFF: pieces})
    write_sheets(sheets, path)


def summary(measure: Formula) -> pd.DataFrame:
    """The sheet `weights`."""
    titles = table_titles(measure)
    groups: dict[int, str] = {}
    for group in deciding_groups(measure):
        groups |= dict.fromkeys(group.attributes, group_name(measure, group))
    rows = []
    for a, attribute in enumerate(measure.schema.attributes):
        genes = measure.genes[measure.schema.rows(a)]
        fallbacks = dict(zip(attribute.fallbacks, genes[attribute.n_core :], strict=True))
        row = {
            "attribute": attribute.name,
            "kind": attribute.kind,
            "weight": measure.genes[a],
            "missing": fallbacks["missing"],
            "unseen": fallbacks.get("unseen"),
            "settings": _settings(attribute),
            "sheet": titles.get(attribute.name) or _SHARED_SHEETS[attribute.form],
        }
        rows.append(row | ({"group": groups.get(a)} if groups else {}))
    return pd.DataFrame(rows).assign(confidence=None)


def table_titles(measure: Formula) -> dict[Hashable, str]:
    """The title of the sheet of each attribute that has one of its own."""
    titles: dict[Hashable, str] = {}
    for name in measure.schema.names:
        attribute, _ = table_in(measure.part(name))
        if attribute.form in ("table", "tree") or has_matrix(attribute):
            titles[name] = _title(str(name), [*_TAKEN_TITLES, *titles.values()])
    return titles


def has_matrix(attribute: Attribute) -> bool:
    return attribute.form != "tree" and 0 < len(symbols_of(attribute)) <= _MOST_SYMBOLS_IN_A_MATRIX


def nodes(tree: Taxonomy, genes: np.ndarray) -> pd.DataFrame:
    parents = [tree.nodes[parent] if parent >= 0 else None for parent in tree.parents]
    under = pd.Series(genes[1 : tree.n_core])
    return pd.DataFrame({"node": tree.nodes, "parent": parents}).assign(similarity=under)


def _settings(attribute: Attribute) -> str | None:
    wanted = {"scale", "shift", "period", "separator", "overlap", "ancestors_match"}
    settings = attribute.model_dump(include=wanted, exclude_defaults=True)
    return ", ".join(f"{key} = {value}" for key, value in settings.items()) or None


def _curve(curve: Curve, genes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "attribute": curve.name,
            "axis": curve.axis,
            "position": curve.shown(curve.points),
            "similarity": genes[: curve.n_core],
            "meaning": list(map(curve.ruler.words, curve.points)),
        }
    )


def _merit(merit: Merit, genes: np.ndarray) -> pd.DataFrame:
    selectors = [*merit.by.values, OTHERWISE] if merit.by else [None]
    rows = [
        (merit.name, when, value, genes[gene])
        for when, row in zip(selectors, merit.grid, strict=True)
        for value, gene in zip(merit.of.values, row, strict=True)
    ]
    return pd.DataFrame(rows, columns=["attribute", "when", "value", "similarity"], dtype=object)


def _context(measure: Formula, context: int) -> pd.DataFrame:
    levels = measure.schema.contexts[context]
    rows = [
        (levels.column, value, name, factor)
        for value, factors in zip(levels.values, measure.structure.factors[context], strict=True)
        for name, factor in zip(measure.schema.names, factors, strict=True)
    ]
    return pd.DataFrame(rows, columns=["context", "value", "attribute", "factor"], dtype=object)


def _table(attribute: Attribute, genes: np.ndarray) -> pd.DataFrame:
    """A tree's nodes, a matrix with a row for each query, or a large table's own cells."""
    if isinstance(attribute, Taxonomy):
        return nodes(attribute, genes)
    if has_matrix(attribute):
        symbols, matrix = table_of((attribute, genes))
        return pd.DataFrame(matrix, pd.Index(symbols, name=CORNER), list(symbols))
    assert isinstance(attribute, Symbol)
    symbols = attribute.symbols
    pairs = [EQUAL_PAIRS, *((symbols[query], symbols[case]) for query, case in attribute.cells)]
    if attribute.has_other_pairs:
        pairs.append(OTHER_PAIRS)
    return pd.DataFrame(pairs, columns=["query", "case"]).assign(similarity=genes[: len(pairs)])


def _title(name: str, taken: Collection[str]) -> str:
    """A sheet's title that spreadsheets accept, and that no other has in any letter case."""
    name = _NOT_IN_A_TITLE.sub("_", name).strip() or "table"
    used = {other.casefold() for other in taken}
    title = name[:_LONGEST_TITLE]
    copy = 1
    while title.casefold() in used:
        copy += 1
        title = f"{name[: _LONGEST_TITLE - len(str(copy)) - 1]} {copy}"
    return title
