"""An expert's edits of a workbook, as knowledge."""

from typing import Any

import numpy as np

from simlearn.base.storage import PathLike
from simlearn.cases.kinds import Attribute, Merit, Partners, Taxonomy
from simlearn.cases.statements import stated_kind
from simlearn.exchange.workbook.edits import Entry
from simlearn.exchange.workbook.reading import read_edited
from simlearn.structure.editing import checked
from simlearn.structure.formula import Formula
from simlearn_filters.knowledge import Knowledge


def workbook_knowledge(source: PathLike, confidence: float, *, changed_only: bool) -> Knowledge:
    """`read_knowledge` describes the parameters."""
    checked(confidence, "a confidence")
    edited, edits = read_edited(source)
    entries = [entry for entry in edits.entries if entry.changed or not changed_only]
    if not entries:
        raise ValueError(
            f"no number in {source} was changed, so it states nothing; to start from its measure, "
            "give it as a seed"
        )
    statements = _Statements(edits.written, edited)
    for entry in entries:
        is_stated = statements.add(entry, edits.confidences.get(entry.attribute, confidence))
        if entry.changed and not is_stated:
            raise entry.cell.fault(
                "knowledge cannot state this number; read the workbook as a measure or a seed"
            )
    if any(entry.role == "weight" for entry in entries):
        statements.add_groups()
    return Knowledge.of(statements.content, str(source))


class _Statements:
    """The content of a knowledge file, which starts with the kinds."""

    def __init__(self, written: Formula, edited: Formula) -> None:
        self._written = written
        self._edited = edited
        self._attributes: dict[str, Any] = {c: {"kind": "ignore"} for c in written.schema.ignored}
        self._merits: dict[Any, Any] = {}
        self._contexts: dict[Any, Any] = {}
        self._grouping: dict[str, Any] = {}
        for attribute in written.schema.attributes:
            if attribute.name == attribute.column:
                self._attributes[str(attribute.name)] = stated_kind(attribute)
        for name, unit in written.schema.units.items():
            if name in self._attributes and unit != "%":
                self._attributes[name]["unit"] = unit

    @property
    def content(self) -> dict[str, Any]:
        structure = {"merits": [*self._merits.values()], "contexts": [*self._contexts.values()]}
        must_haves = [condition.text for condition in self._written.schema.must_haves]
        return {
            "must_have": must_haves,
            "attributes": self._attributes,
            "structure": structure | self._grouping,
        }

    def add_groups(self) -> None:
        """A weight means something else in other groups, so they are stated with it."""
        schema = self._written.schema
        structure = self._written.structure
        if structure.is_linear:
            return
        groups = []
        for members, combine in structure.groups:
            attributes = [schema.attributes[a] for a in members]
            for merit in (a for a in attributes if isinstance(a, Merit)):
                self._merit(merit)
            stated = {*self._attributes, *self._merits}
            if names := [str(a.name) for a in attributes if str(a.name) in stated]:
                groups.append({"attributes": names, "combine": combine})
        self._grouping = {"combine": structure.combine, "groups": groups}

    def add(self, entry: Entry, confidence: float) -> bool:
        """Whether knowledge has a way to say it."""
        a = self._written.schema.position(entry.attribute)
        attribute = self._written.schema.attributes[a]
        if entry.role == "factor":
            self._add_context(entry.place["context"])
            return self._has_a_name(attribute)
        if isinstance(attribute, Partners) and "node" in entry.place:
            entry = entry._replace(place=_pair_under(attribute.items, entry.place["node"]))
            if not entry.place:
                return False
        if isinstance(attribute, Merit):
            is_last_row = attribute.by and entry.role == "merit" and entry.place["query"] is None
            if entry.role not in ("weight", "merit") or is_last_row:
                return False
            known = self._merit(attribute)
        elif str(attribute.name) in self._attributes:
            known = self._attributes[str(attribute.name)]
        else:
            return False
        if entry.role == "weight":
            known["weight"] = {"value": float(self._edited.genes[a]), "confidence": confidence}
        elif entry.role == "missing" and (entry.changed or confidence == 1):
            known["missing"] = entry.value
        elif entry.role in ("comparison", "merit"):
            estimate = {**entry.place, "similarity": entry.value, "confidence": confidence}
            known.setdefault("estimates", []).append(estimate)
            if "ratio" in entry.place:
                known["scale"] = "log"
        else:
            return False
        return True

    def _has_a_name(self, attribute: Attribute) -> bool:
        """In knowledge, a column's further comparisons have none."""
        return isinstance(attribute, Merit) or str(attribute.name) in self._attributes

    def _merit(self, merit: Merit) -> dict[str, Any]:
        by = merit.by and str(merit.by.column)
        return self._merits.setdefault(merit.name, {"of": str(merit.column), "by": by})

    def _add_context(self, column: Any) -> None:
        """Knowledge states all of a context's factors, or none."""
        schema = self._edited.schema
        c = [levels.column for levels in schema.contexts].index(column)
        levels = schema.contexts[c]
        keys = levels.points if levels.scale == "number" else levels.labels
        if column not in self._contexts:
            by_attribute = np.transpose(self._edited.structure.factors[c]).tolist()
            factors = {}
            for attribute, own in zip(schema.attributes, by_attribute, strict=True):
                if set(own) != {1} and self._has_a_name(attribute):
                    factors[str(attribute.name)] = dict(zip(keys, own, strict=True))
                    if isinstance(attribute, Merit):
                        self._merit(attribute)
            self._contexts[column] = {"column": str(column), "factors": factors}


def _pair_under(items: Attribute, node: str) -> dict[str, str]:
    """Two items that meet at this node, if it has them. Knowledge names no node of a set."""
    assert isinstance(items, Taxonomy)
    children = items.tree[node]
    return {"query": children[0], "case": children[1]} if len(children) > 1 else {}
