"""Reading a project's measure."""

import warnings
from collections.abc import Callable, Collection
from functools import cache
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from pydantic import ValidationError

from simlearn.base.storage import PathLike
from simlearn.base.wording import faults, listing, near_names
from simlearn.cases.kinds import Attribute
from simlearn.cases.schema import Schema
from simlearn.exchange.mycbr import tables
from simlearn.exchange.mycbr.curves import read_curve
from simlearn.structure.formula import Formula
from simlearn.tables.reading.mycbr import archive
from simlearn.tables.reading.mycbr.archive import OTHERS, UNDEFINED, UNKNOWN, Concept, flag, text
from simlearn.tables.reading.mycbr.instances import instance_texts

_MOST_REFUSALS_SHOWN = 10
Instances = Callable[[], pd.DataFrame]  # read only if the model leaves something open


def read_measure(
    path: PathLike,
    *,
    concept: str | None = None,
    amalgamation: str | None = None,
    ignore: Collection[str] | str = (),
    squared: bool = False,
) -> Formula:
    """The measure of a myCBR project. `Measure.from_mycbr` describes the options."""
    found = archive.read_concept(path, concept)
    instances = cache(lambda: instance_texts(path, found))
    try:
        function = _amalgamation(found, amalgamation, squared)
        entries = _entries(found, function, [ignore] if isinstance(ignore, str) else ignore)
        measure, notes = _measure(found, entries, instances, 2 if squared else 1)
    except ValueError as error:
        raise ValueError(f"cannot import {path}: {error}") from None
    for note, names in notes.items():
        warnings.warn(f"{path}, {listing(names)}: {note}", stacklevel=3)
    return measure


def _amalgamation(concept: Concept, name: str | None, squared: bool) -> Element:
    every = {text(f, "name"): f for f in concept.element.iterfind("amalgam")}
    if not every:
        raise ValueError(f"the concept {concept.name!r} has no amalgamation function")
    if name is None and len(active := [n for n, f in every.items() if flag(f, "active")]) == 1:
        name = active[0]
    if name not in every:
        raise ValueError(f"the option amalgamation must name one of {listing(every, 20)}")
    kind = text(every[name], "type")
    if squared and kind != "EUCLIDEAN":
        raise ValueError(f"the option squared is for EUCLIDEAN functions, and {name!r} is {kind}")
    if not squared and kind != "WEIGHTED_SUM":
        hint = "; the option squared gives one with the same rankings" * (kind == "EUCLIDEAN")
        raise ValueError(f"the amalgamation {name!r} is {kind}, not a weighted sum{hint}")
    return every[name]


def _entries(concept: Concept, function: Element, ignore: Collection[str]) -> dict[str, Element]:
    """The active entries, in the order of the concept's attributes."""
    entries = {text(e, "name"): e for e in function.iterfind("entry") if flag(e, "active")}
    for name in [*entries, *ignore]:
        if name not in concept.attributes:
            hint = near_names(name, concept.attributes)
            raise ValueError(f"the concept {concept.name!r} has no attribute {name!r}{hint}")
    return {n: entries[n] for n in concept.attributes if n in entries and n not in ignore}


def _measure(
    concept: Concept, entries: dict[str, Element], instances: Instances, power: int
) -> tuple[Formula, dict[str, list[str]]]:
    """The measure, and each remark on it with the attributes that it concerns."""
    special = concept.project.find("svs/fct")
    gaps = {} if special is None else tables.written_cells(special)
    attributes, weights, genes, refusals = [], [], [], []
    notes: dict[str, list[str]] = {}
    for name, entry in entries.items():
        weight = archive.number(entry, "weight")
        try:
            attribute, core, remarks = _local(concept.attributes[name], entry, instances, power)
            missing = _missing(name, gaps, instances) ** power
        except ValueError as error:
            if weight:  # without weight, leaving it out changes no score
                reason = faults(error) if isinstance(error, ValidationError) else error
                refusals.append(f"{name!r} ({reason})")
            continue
        attributes.append(attribute)
        weights.append(weight)
        genes += [core, np.full(len(attribute.fallbacks), missing)]
        for remark in remarks:
            notes.setdefault(remark, []).append(name)
    if refusals:
        more = len(refusals) - _MOST_REFUSALS_SHOWN
        raise ValueError(
            f"simlearn cannot represent {', '.join(refusals[:_MOST_REFUSALS_SHOWN])}"
            + f" and {more:,} more" * (more > 0)
            + "; the option ignore leaves attributes out"
        )
    if not attributes:
        raise ValueError("no attribute is active")
    return Formula(Schema(attributes), np.concatenate([weights, *genes])), notes


def _local(
    attribute: Element, entry: Element, instances: Instances, power: int
) -> tuple[Attribute, np.ndarray, list[str]]:
    name, kind, called = text(attribute, "name"), text(attribute, "type"), text(entry, "fct")
    functions = {text(f, "name"): f for f in attribute.iterfind("fct")}
    if (function := functions.get(called)) is None:
        raise ValueError(f"its function {called!r} is not in the model")
    if flag(attribute, "mult"):
        raise ValueError(f"it holds multiple values, matched by {function.get('mt', 'partner')}")
    if kind in archive.NUMERIC_TYPES:
        return read_curve(attribute, function, power)
    if kind in ("Symbol", "Boolean"):
        symbolic, core = tables.read_symbolic(attribute, function)
        return symbolic, core**power, []
    if kind == "String" and function.get("config") == "EQUALITY":
        # Listing the texts keeps apart those that differ only in letter case.
        texts = sorted(set(instances()[name]) - set(archive.SPECIAL_VALUES))
        return *tables.table(name, texts, {}), []
    raise ValueError(f"it is a {kind}, compared by {function.get('config', called)}")


def _missing(name: str, gaps: tables.Cells, instances: Instances) -> float:
    """What a case without a value scores. myCBR has two ways to lack one, and simlearn one."""
    unknown, undefined = (gaps.get((OTHERS, gap), 0.0) for gap in (UNKNOWN, UNDEFINED))
    if unknown == undefined or not (instances()[name] == UNDEFINED).any():
        return unknown
    if (instances()[name] == UNKNOWN).any():
        raise ValueError(f"its cases have both {UNKNOWN} and {UNDEFINED}, which score differently")
    return undefined
