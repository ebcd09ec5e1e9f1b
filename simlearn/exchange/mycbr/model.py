"""Reading a project's measure."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from pydantic import ValidationError

from simlearn.base.storage import PathLike
from simlearn.base.wording import faults, listing, near_names
from simlearn.cases.kinds import Attribute, Levels, Merit
from simlearn.cases.schema import Schema
from simlearn.exchange.mycbr import tables
from simlearn.exchange.mycbr.functions import DEFAULT, Texts, read_local
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Structure
from simlearn.tables.reading.mycbr import archive
from simlearn.tables.reading.mycbr.archive import OTHERS, UNDEFINED, UNKNOWN, Concept, flag, text
from simlearn.tables.reading.mycbr.instances import instance_texts

_MOST_REFUSALS_SHOWN = 10
_DELETED = f"myCBR deletes an amalgamation called {DEFAULT!r} if there is another"
_IDLE = (
    "EUCLIDEAN counts the weights of inactive attributes, so equal cases score below 1, as in "
    "myCBR; the option ignore leaves them out"
)

Instances = Callable[[], pd.DataFrame]
Notes = dict[str, list[str]]  # each with the attributes that it concerns


class _Part(NamedTuple):
    attribute: Attribute
    weight: float
    genes: np.ndarray


def read_measure(
    path: PathLike,
    *,
    concept: str | None = None,
    amalgamation: str | None = None,
    ignore: Collection[str] | str = (),
    squared: bool = False,
    as_loaded: bool = False,
) -> Formula:
    """The measure of a myCBR project. `Measure.from_mycbr` describes the options."""
    found = archive.read_concept(path, concept)
    instances = cache(lambda: instance_texts(path, found))
    ignore = [ignore] if isinstance(ignore, str) else ignore
    notes: Notes = defaultdict(list)
    try:
        function = _amalgamation(found, amalgamation, squared)
        if function.get("name") == DEFAULT and len(found.element.findall("amalgam")) > 1:
            if as_loaded:
                raise ValueError(f"{_DELETED}; the option amalgamation must name another")
            notes[f"{_DELETED}; here the file is followed"].append(DEFAULT)
        entries = _entries(found, function, ignore)
        parts = _parts(found, entries, instances, notes, 2 if squared else 1, as_loaded)
        euclidean = function.get("type") == "EUCLIDEAN" and not squared
        for merit, weight in _idle_weights(found, function, ignore).items() if euclidean else ():
            parts.append(_Part(merit, weight, 1.0 * (np.arange(merit.n_genes) == merit.equal)))
            notes[_IDLE].append(str(merit.column))
        attributes, weights, genes = zip(*parts, strict=True)
        structure = Structure(combine="euclidean" if euclidean else "sum")
        measure = Formula(Schema(attributes), np.concatenate([weights, *genes]), structure)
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
    if kind not in ("WEIGHTED_SUM", "EUCLIDEAN"):
        raise ValueError(f"the amalgamation {name!r} is {kind}, not a weighted sum or EUCLIDEAN")
    return every[name]


def _entries(concept: Concept, function: Element, ignore: Collection[str]) -> dict[str, Element]:
    """The active entries, in the order of the concept's attributes."""
    entries = {text(e, "name"): e for e in function.iterfind("entry") if flag(e, "active")}
    for name in [*entries, *ignore]:
        if name not in concept.attributes:
            hint = near_names(name, concept.attributes)
            raise ValueError(f"the concept {concept.name!r} has no attribute {name!r}{hint}")
    return {n: entries[n] for n in concept.attributes if n in entries and n not in ignore}


def _parts(
    concept: Concept,
    entries: dict[str, Element],
    instances: Instances,
    notes: Notes,
    power: int,
    as_loaded: bool,
) -> list[_Part]:
    """The attributes of the `entries`. What is to be said of them is added to `notes`."""
    special = concept.project.find("svs/fct")
    gaps = {} if special is None else tables.written_cells(special)
    parts = []
    refusals = []
    for name, entry in entries.items():
        weight = archive.number(entry, "weight")
        texts = partial(_column, instances, name)
        try:
            local = read_local(
                concept.attributes[name], text(entry, "fct"), texts, power, as_loaded
            )
            missing = _missing(gaps, texts) ** power
        except ValueError as error:
            if weight:  # without weight, leaving it out changes no score
                reason = faults(error) if isinstance(error, ValidationError) else error
                refusals.append(f"{name!r} ({reason})")
            continue
        genes = np.append(local.core, np.full(len(local.attribute.fallbacks), missing))
        parts.append(_Part(local.attribute, weight, genes))
        for note in local.notes:
            notes[note].append(name)
    if refusals:
        more = len(refusals) - _MOST_REFUSALS_SHOWN
        raise ValueError(
            f"simlearn cannot represent {', '.join(refusals[:_MOST_REFUSALS_SHOWN])}"
            + f" and {more:,} more" * (more > 0)
            + "; the option ignore leaves attributes out"
        )
    if not parts:
        raise ValueError("no attribute is active")
    return parts


def _column(instances: Instances, name: str) -> pd.Series:
    return instances()[name]


def _idle_weights(
    concept: Concept, function: Element, ignore: Collection[str]
) -> dict[Merit, float]:
    """EUCLIDEAN divides by the inactive weights too, as if those attributes always scored 0."""
    single = [name for name, element in concept.attributes.items() if not flag(element, "mult")]
    weights: dict[Merit, float] = defaultdict(float)
    for entry in function.iterfind("entry"):
        name = text(entry, "name")
        if not flag(entry, "active") and name not in ignore and archive.number(entry, "weight"):
            if not single:
                raise ValueError(f"the option ignore must leave out the inactive {name!r}")
            column = name if name in single else single[0]
            anything = Levels(column=column, scale="symbol", symbols=(OTHERS,))
            weights[Merit(name=f"{column} (inactive)", of=anything)] += archive.number(
                entry, "weight"
            )
    return weights


def _missing(gaps: tables.Cells, texts: Texts) -> float:
    """What a case without a value scores. myCBR has two ways to lack one, and simlearn one."""
    unknown, undefined = (gaps.get((OTHERS, gap), 0.0) for gap in (UNKNOWN, UNDEFINED))
    if unknown == undefined or not (texts() == UNDEFINED).any():
        return unknown
    if (texts() == UNKNOWN).any():
        raise ValueError(f"its cases have both {UNKNOWN} and {UNDEFINED}, which score differently")
    return undefined
