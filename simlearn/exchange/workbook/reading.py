"""An edited workbook, as the measure that was written with each changed cell applied."""

import base64
import json
import math
from collections.abc import Hashable, Iterable
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from simlearn.base.storage import PathLike
from simlearn.base.wording import near_names
from simlearn.cases.kinds import Curve, Levels, Merit
from simlearn.exchange.workbook import writing
from simlearn.exchange.workbook.sheets import Book, Cell, Sheet
from simlearn.structure import editing
from simlearn.structure.document import from_document
from simlearn.structure.formula import Formula
from simlearn.structure.structure import LARGEST_FACTOR

Record = dict[str, Cell]
Part = Literal["weight", "missing", "unseen", "other pairs", "comparison", "merit", "factor"]


class Entry(NamedTuple):
    """One number of the workbook. `place` has the keys that a knowledge file would give it."""

    cell: Cell
    attribute: Hashable
    part: Part
    place: dict[str, Any]
    value: float
    changed: bool


def read_measure(path: PathLike) -> Formula:
    """The measure that a workbook now shows."""
    return EditedWorkbook(path).formula


class EditedWorkbook:
    """What a workbook says now.

    Attributes
    ----------
    written, formula : Formula
        The measure before the edits, and after them.
    entries : list of Entry
    confidences : dict
        By attribute, where the workbook gives one.
    """

    def __init__(self, path: PathLike) -> None:
        self._book = Book(path)
        self.written = self._as_written()
        self.entries: list[Entry] = []
        self.confidences: dict[Hashable, float] = {}
        schema = self.written.schema
        self._names = {str(name): name for name in schema.names}
        self._locals: dict[Hashable, editing.Local] = {
            name: self.written.part(name) for name in schema.names
        }
        weights = self._read_weights()
        self._read_curves()
        for name, title in writing.table_titles(self.written).items():
            self._read_table(name, self._book[title])
        self._read_merits()
        formula = editing.with_locals(self.written, self._locals)
        genes = np.append(weights, formula.genes[len(schema) :])
        self.formula = Formula(formula.schema, genes, formula.structure, formula.calibration)
        self._read_contexts()

    def _as_written(self) -> Formula:
        if writing.AS_WRITTEN not in self._book:
            raise ValueError(
                f"{self._book.path} has no sheet {writing.AS_WRITTEN!r}, so it is no workbook of a "
                "measure; `simlearn export MEASURE --out NAME.xlsx` writes one"
            )
        sheet = self._book[writing.AS_WRITTEN]
        try:
            pieces = (row[writing.HANDS_OFF].text for row in sheet.records([writing.HANDS_OFF]))
            return Formula(*from_document(json.loads(base64.b64decode("".join(pieces)))))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{sheet.name} is damaged; it must not be edited ({error})") from None

    def _name(self, cell: Cell, among: Iterable[Hashable] | None = None) -> Hashable:
        name = self._names.get(cell.text, self._names.get(cell.text.strip()))
        if name is None:
            why = f"unknown attribute {cell.text!r}{near_names(cell.text, self._names)}"
            raise cell.fault("it needs the attribute's name" if cell.is_blank else why)
        if among is not None and name not in among:
            raise cell.fault(f"{name!r} does not belong on this sheet")
        return name

    def _enter(
        self, cell: Cell, name: Hashable, part: Part, old: float | None, **place: Any
    ) -> Entry:
        """Note a cell's number. One that only lost its last digits keeps the old value."""
        value = cell.number()
        changed = old is None or not math.isclose(value, old, rel_tol=1e-13, abs_tol=1e-15)
        most = {"weight": 10**15, "factor": LARGEST_FACTOR}.get(part)
        with cell.blamed():
            editing.checked(value, f"a {part}" if most else "a similarity", most or 1)
        value = value if changed or old is None else float(old)
        self.entries.append(Entry(cell, name, part, place, value, changed))
        return self.entries[-1]

    def _read_weights(self) -> np.ndarray:
        sheet = self._book["weights"]
        written = writing.summary(self.written).set_index("attribute")
        rows = sheet.records(
            ["attribute", "weight"], ["missing", "unseen", "confidence", *writing.FIXED_COLUMNS]
        )
        weights = {}
        for name, row in _once(
            sheet, [(self._name(r["attribute"]), r) for r in rows], self._locals
        ):
            old = written.loc[name]
            for column in row.keys() & set(old.index) & set(writing.FIXED_COLUMNS):
                _check_unchanged(row[column], old[column], column)
            weights[name] = self._enter(row["weight"], name, "weight", old["weight"]).value
            for part in ("missing", "unseen"):
                if part in row and part in self._locals[name][0].fallbacks:
                    value = self._enter(row[part], name, part, old[part]).value
                    self._locals[name] = editing.with_fallback(self._locals[name], part, value)
                elif part in row:
                    _check_unchanged(row[part], None, "similarity for unseen values")
            if "confidence" in row and not (cell := row["confidence"]).is_blank:
                confidence = cell.number()
                with cell.blamed():
                    self.confidences[name] = editing.checked(confidence, "a confidence")
        if not any(weights.values()):
            raise ValueError(f"{sheet.name}: at least one weight must be above 0")
        return np.array([weights[name] for name in self._locals])

    def _rows_of(self, title: str, form: str, columns: list[str]) -> dict[Any, list[Record]]:
        """The rows of a sheet that all attributes of one form share."""
        rows: dict[Any, list[Record]] = {
            name: [] for name, (attribute, _) in self._locals.items() if attribute.form == form
        }
        for row in self._book[title].records(["attribute", *columns]) if rows else ():
            rows[self._name(row["attribute"], rows)].append(row)
        return rows

    def _read_curves(self) -> None:
        for name, rows in self._rows_of("curves", "curve", ["position", "similarity"]).items():
            curve, genes = self._locals[name]
            assert isinstance(curve, Curve)
            old = dict(zip(curve.points, genes.tolist(), strict=False))
            key = "ratio" if curve.ruler.scale == "ratio" else "difference"
            points = {}
            for row in rows:
                shown = row["position"].number()
                with row["position"].blamed():
                    position = editing.position_on(curve, shown)
                    if position in points:
                        raise ValueError(f"{name!r} has this position twice")
                cell = row["similarity"]
                if position == 0:
                    _check_one(cell)
                    continue
                entry = self._enter(cell, name, "comparison", old.get(position), **{key: shown})
                points[position] = entry.value
            points[0.0] = 1.0
            if len(points) < 2:
                raise ValueError(f"{self._book['curves'].name}: {name!r} has no points left")
            self._locals[name] = editing.with_curve(self._locals[name], points)

    def _read_table(self, name: Hashable, sheet: Sheet) -> None:
        attribute = self._locals[name][0]
        if attribute.form == "tree":
            self._read_tree(name, sheet)
            return
        read = self._read_matrix if writing.has_matrix(attribute) else self._read_pairs
        if changed := read(name, sheet):
            self._locals[name] = editing.with_cells(self._locals[name], changed)

    def _read_matrix(self, name: Hashable, sheet: Sheet) -> dict[tuple[str, str], float]:
        attribute: Any = self._locals[name][0]
        symbols, old = editing.table_of(self.written.part(name))
        own_cells = set(getattr(attribute, "cells", ()))
        down, across = (
            _once(sheet, [(_symbol(attribute, cell), {"": cell}) for cell in labels], symbols)
            for labels in sheet.matrix(writing.CORNER)
        )
        codes = attribute.vocabulary.codes
        changed = {}
        for query, row in down:
            for case, column in across:
                cell = sheet.cell(row[""].row, column[""].column)
                pair = codes[query], codes[case]
                if query == case and pair not in own_cells:
                    _check_one(cell)
                    continue
                entry = self._enter(cell, name, "comparison", old[pair], query=query, case=case)
                if entry.changed:
                    changed[query, case] = entry.value
                elif attribute.form == "curve":
                    self.entries.pop()  # its point says the same
        return changed

    def _read_pairs(self, name: Hashable, sheet: Sheet) -> dict[tuple[str, str], float]:
        """A large table. A pair whose row is gone scores as any other pair does."""
        table: Any = self._locals[name][0]
        genes = self._locals[name][1].copy()
        pairs = ((table.symbols[query], table.symbols[case]) for query, case in table.cells)
        old = dict(zip(pairs, genes[1:].tolist(), strict=False))
        others = table.n_core - 1
        found = {}
        for row in sheet.records(["query", "case", "similarity"]):
            cell = row["similarity"]
            pair = row["query"].text, row["case"].text
            if pair == writing.OTHER_PAIRS and table.has_other_pairs:
                genes[others] = self._enter(cell, name, "other pairs", genes[others]).value
                continue
            if pair != writing.EQUAL_PAIRS:
                pair = _symbol(table, row["query"]), _symbol(table, row["case"])
            if pair in found:
                raise row["query"].fault("this pair stands twice")
            if pair == writing.EQUAL_PAIRS or (pair[0] == pair[1] and pair not in old):
                _check_one(cell)
                continue
            place = {"query": pair[0], "case": pair[1]}
            found[pair] = self._enter(cell, name, "comparison", old.get(pair), **place).value
        self._locals[name] = table, genes
        rest = genes[others] if table.has_other_pairs else 0.0
        found = {pair: 1.0 if pair[0] == pair[1] else rest for pair in old} | found
        return {pair: value for pair, value in found.items() if value != old.get(pair)}

    def _read_tree(self, name: Hashable, sheet: Sheet) -> None:
        tree: Any = self._locals[name][0]
        written = writing.nodes(*self._locals[name]).set_index("node")
        rows = sheet.records(["node", "parent", "similarity"])
        for node, row in _once(sheet, [(_symbol(tree, r["node"]), r) for r in rows], tree.nodes):
            _check_unchanged(row["parent"], written.at[node, "parent"], "parent")
            cell = row["similarity"]
            if node in tree.tree:
                entry = self._enter(
                    cell, name, "comparison", written.at[node, "similarity"], node=node
                )
                self._locals[name] = editing.with_node(self._locals[name], node, entry.value)
            elif not cell.is_blank:
                raise cell.fault(f"{node!r} is a leaf, and only branches have a similarity")

    def _read_merits(self) -> None:
        for name, rows in self._rows_of("merits", "merit", ["when", "value", "similarity"]).items():
            merit, genes = self._locals[name]
            assert isinstance(merit, Merit)
            old = dict(np.ndenumerate(genes[merit.grid]))
            of = _Places(merit.of)
            by = _Places(merit.by) if merit.by else None
            keyed = []
            for row in rows:
                if by is None:
                    _check_unchanged(row["when"], None, "condition")
                is_last = by is None or row["when"].text == writing.OTHERWISE
                down = len(merit.grid) - 1 if by is None or is_last else by(row["when"])
                keyed.append(((down, of(row["value"])), row))
            labels = merit.core_labels()
            wanted = {key: f"{name}: {labels[merit.grid[key]]}" for key in old}
            # New levels come last, so that they start from the edited ones.
            for key, row in _once(self._book["merits"], keyed, old, wanted):
                is_last = by is None or key[0] == len(merit.grid) - 1
                place = {
                    "query": None if is_last else row["when"].value,
                    "case": row["value"].value,
                }
                entry = self._enter(row["similarity"], name, "merit", old.get(key), **place)
                if entry.changed:
                    when = editing.OTHERWISE if is_last else place["query"]
                    with row["value"].blamed():
                        self._locals[name] = editing.with_merit(
                            self._locals[name], place["case"], entry.value, when
                        )

    def _read_contexts(self) -> None:
        schema = self.written.schema
        if not schema.contexts:
            return
        contexts = {str(levels.column): c for c, levels in enumerate(schema.contexts)}
        places = [_Places(levels) for levels in schema.contexts]
        old = {
            (c, level, schema.names[a]): factor
            for c, table in enumerate(self.written.structure.factors)
            for (level, a), factor in np.ndenumerate(table)
        }
        sheet = self._book["contexts"]
        keyed = []
        for row in sheet.records(["context", "value", "attribute", "factor"]):
            if (c := contexts.get(text := row["context"].text)) is None:
                raise row["context"].fault(f"{text!r} is no context{near_names(text, contexts)}")
            keyed.append(((c, places[c](row["value"]), self._name(row["attribute"])), row))
        wanted = {key: f"{key[2]}, {schema.contexts[key[0]].labels[key[1]]}" for key in old}
        for key, row in _once(sheet, keyed, old, wanted):
            column = schema.contexts[key[0]].column
            level = row["value"].value
            entry = self._enter(row["factor"], key[2], "factor", old.get(key), context=column)
            if entry.changed:
                with row["value"].blamed():
                    self.formula = editing.with_factor(
                        self.formula, [schema.position(key[2])], column, level, entry.value
                    )


class _Places:
    """The number of the level that a cell names, or else its text."""

    def __init__(self, levels: Levels) -> None:
        self._level = cache(lambda value: editing.level_of(levels, value))

    def __call__(self, cell: Cell) -> int | str:
        with cell.blamed():
            level = self._level(cell.value)
        return cell.text if level is None else level


def _symbol(attribute: Any, cell: Cell) -> str:
    with cell.blamed():
        return attribute.vocabulary.symbols[attribute.vocabulary.known(cell.text)]


def _once(
    sheet: Sheet,
    rows: list[tuple[Any, Record]],
    needed: Iterable[Any],
    labels: dict[Any, str] | None = None,
) -> list[tuple[Any, Record]]:
    """Rows by their keys: one for each that is `needed`, and then any others."""
    found: dict[Any, Record] = {}
    for key, row in rows:
        if key in found:
            raise next(iter(row.values())).fault("this stands twice on the sheet")
        found[key] = row
    ordered = []
    for key in needed:
        if key not in found:
            raise ValueError(f"{sheet.name} has lost {(labels or {}).get(key, key)!r}")
        ordered.append((key, found.pop(key)))
    return [*ordered, *found.items()]


def _check_one(cell: Cell) -> None:
    if cell.number() != 1:
        raise cell.fault("equal values always score 1")


def _check_unchanged(cell: Cell, old: Any, what: str) -> None:
    if cell.text.strip() != (old.strip() if isinstance(old, str) else ""):
        raise cell.fault(f"the {what} cannot be changed in a workbook")
