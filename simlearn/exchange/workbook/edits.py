"""The numbers of a workbook, each noted with whether the expert has changed it."""

import math
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

from simlearn.base.wording import near_names
from simlearn.exchange.workbook.sheets import Book, Cell, Record
from simlearn.structure import editing
from simlearn.structure.formula import Formula
from simlearn.structure.structure import LARGEST_FACTOR

Role = Literal["weight", "missing", "unseen", "other pairs", "comparison", "merit", "factor"]
_LARGEST = {"weight": 10**15, "factor": LARGEST_FACTOR}  # all other numbers are similarities


class Entry(NamedTuple):
    """One number of the workbook. `place` has the keys that a knowledge file would give it."""

    cell: Cell
    attribute: Hashable
    role: Role
    place: dict[str, Any]
    value: float
    changed: bool


class Edits:
    """What the sheets that have been read so far say.

    Attributes
    ----------
    written : Formula
        The measure before the edits.
    local_measures : dict
        By attribute, with the edits.
    entries : list of Entry
    confidences : dict
        By attribute, where the workbook gives one.
    """

    def __init__(self, book: Book, written: Formula) -> None:
        self.book = book
        self.written = written
        self.local_measures: dict[Hashable, editing.Local] = {
            name: written.part(name) for name in written.schema.names
        }
        self.entries: list[Entry] = []
        self.confidences: dict[Hashable, float] = {}
        self._names = {str(name): name for name in written.schema.names}

    def enter(
        self, cell: Cell, name: Hashable, role: Role, old: float | None, **place: Any
    ) -> Entry:
        """Note a cell's number. One that only lost its last digits keeps the old value."""
        value = cell.number()
        what = f"a {role}" if role in _LARGEST else "a similarity"
        with cell.blamed():
            editing.checked(value, what, _LARGEST.get(role, 1))
        if old is not None and math.isclose(value, old, rel_tol=1e-13, abs_tol=1e-15):
            entry = Entry(cell, name, role, place, float(old), changed=False)
        else:
            entry = Entry(cell, name, role, place, value, changed=True)
        self.entries.append(entry)
        return entry

    def name_in(self, cell: Cell) -> Hashable:
        """The attribute that a cell names."""
        name = self._names.get(cell.text, self._names.get(cell.text.strip()))
        if name is None and cell.is_blank:
            raise cell.fault("it needs the attribute's name")
        if name is None:
            raise cell.fault(f"unknown attribute {cell.text!r}{near_names(cell.text, self._names)}")
        return name

    def rows_of(self, title: str, form: str, columns: list[str]) -> dict[Hashable, list[Record]]:
        """By attribute, the rows of a sheet that all those of one form share."""
        rows: dict[Hashable, list[Record]] = {
            one.name: [] for one in self.written.schema.attributes if one.form == form
        }
        if not rows:  # then the sheet was never written
            return rows
        for row in self.book[title].records(["attribute", *columns]):
            if (name := self.name_in(row["attribute"])) not in rows:
                raise row["attribute"].fault(f"{name!r} does not belong on this sheet")
            rows[name].append(row)
        return rows
