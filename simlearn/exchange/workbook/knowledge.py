"""An expert's edits of a workbook, as knowledge."""

from typing import Any

import numpy as np

from simlearn.base.storage import PathLike
from simlearn.cases.kinds import Attribute, Merit
from simlearn.exchange.workbook.reading import EditedWorkbook, Entry
from simlearn.structure.editing import checked
from simlearn.structure.formula import Formula
from simlearn_filters.knowledge import KIND_OPTIONS, Knowledge


def workbook_knowledge(source: PathLike, confidence: float, *, changed_only: bool) -> Knowledge:
    """`read_knowledge` describes the parameters."""
    checked(confidence, "a confidence")
    book = EditedWorkbook(source)
    entries = [entry for entry in book.entries if entry.changed or not changed_only]
    if not entries:
        raise ValueError(
            f"no number in {source} was changed, so it states nothing; to start from its measure, "
            "give it as a seed"
        )
    statements = _Statements(book.written, book.formula)
    for entry in entries:
        is_stated = statements.add(entry, book.confidences.get(entry.attribute, confidence))
        if entry.changed and not is_stated:
            raise entry.cell.fault(
                "knowledge cannot state this number; read the workbook as a measure or a seed"
            )
    return Knowledge.of(statements.content, str(source))


class _Statements:
    """The content of a knowledge file, which starts with the kinds."""

    def __init__(self, written: Formula, edited: Formula) -> None:
        self._written = written
        self._edited = edited
        self._attributes: dict[str, Any] = {c: {"kind": "ignore"} for c in written.schema.ignored}
        self._merits: dict[Any, Any] = {}
        self._contexts: dict[Any, Any] = {}
        for attribute in written.schema.attributes:
            if attribute.name == attribute.column:
                self._attributes[str(attribute.name)] = _kind(attribute)

    @property
    def content(self) -> dict[str, Any]:
        structure = {"merits": [*self._merits.values()], "contexts": [*self._contexts.values()]}
        stated = {"structure": structure} if self._merits or self._contexts else {}
        must_haves = [condition.text for condition in self._written.schema.must_haves]
        return {"must_have": must_haves, "attributes": self._attributes, **stated}

    def add(self, entry: Entry, confidence: float) -> bool:
        """Whether knowledge has a way to say it."""
        a = self._written.schema.position(entry.attribute)
        attribute = self._written.schema.attributes[a]
        if entry.part == "factor":
            self._add_context(entry.place["context"])
            return True
        if isinstance(attribute, Merit):
            by = attribute.by and str(attribute.by.column)
            is_last_row = by and entry.part == "merit" and entry.place["query"] is None
            if entry.part not in ("weight", "merit") or is_last_row:
                return False
            known = self._merits.setdefault(attribute.name, {"of": str(attribute.column), "by": by})
        elif (known := self._attributes.get(str(attribute.name))) is None:
            return False
        if entry.part == "weight":
            known["weight"] = {"value": float(self._edited.genes[a]), "confidence": confidence}
        elif entry.part == "missing" and entry.changed:
            known["missing"] = entry.value
        elif entry.part in ("comparison", "merit"):
            estimate = {**entry.place, "similarity": entry.value, "confidence": confidence}
            known.setdefault("estimates", []).append(estimate)
            if "ratio" in entry.place:
                known["scale"] = "log"
        else:
            return False
        return True

    def _add_context(self, column: Any) -> None:
        """Knowledge states all of a context's factors, or none."""
        schema = self._edited.schema
        c = [levels.column for levels in schema.contexts].index(column)
        levels = schema.contexts[c]
        keys = levels.points if levels.scale == "number" else levels.labels
        if column not in self._contexts:
            by_attribute = np.transpose(self._edited.structure.factors[c]).tolist()
            factors = {
                str(name): dict(zip(keys, own, strict=True))
                for name, own in zip(schema.names, by_attribute, strict=True)
                if set(own) != {1}
            }
            self._contexts[column] = {"column": str(column), "factors": factors}


def _kind(attribute: Attribute) -> dict[str, Any]:
    options = attribute.model_dump(mode="json", include=set(KIND_OPTIONS), exclude_defaults=True)
    if getattr(attribute, "linear_below", None):  # a ratio that was learned is not the expert's
        del options["scale"]
    return {"kind": attribute.kind, **options}
