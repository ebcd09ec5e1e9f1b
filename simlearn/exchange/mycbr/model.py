"""Reading a project's measure."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, partial
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from simlearn.base.errors import blaming, reason
from simlearn.base.storage import PathLike
from simlearn.base.wording import in_words, listing, near_names
from simlearn.cases.kinds import Levels, Merit
from simlearn.cases.schema import Schema
from simlearn.exchange.mycbr import tables
from simlearn.exchange.mycbr.functions import DEFAULT, Texts, read_local
from simlearn.structure.formula import Formula, Weighted, genes_of
from simlearn.structure.structure import Structure
from simlearn.tables.reading.mycbr import archive
from simlearn.tables.reading.mycbr.archive import OTHERS, UNDEFINED, UNKNOWN, Concept, flag, text
from simlearn.tables.reading.mycbr.instances import instance_texts

_MOST_REFUSALS_SHOWN = 10
_DELETED = f"myCBR deletes an amalgamation called {DEFAULT!r} if there is another"
_INACTIVE = (
    "EUCLIDEAN counts the weights of inactive attributes, so equal cases score below 1, as in "
    "myCBR; the option ignore leaves them out"
)

Instances = Callable[[], pd.DataFrame]
Notes = dict[str, list[str]]  # each with the attributes that it concerns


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
    with blaming(f"cannot import {path}"):
        function = _amalgamation(found, amalgamation, squared)
        if function.get("name") == DEFAULT and len(found.element.findall("amalgam")) > 1:
            if as_loaded:
                raise ValueError(f"{_DELETED}; the option amalgamation must name another")
            notes[f"{_DELETED}; here the file is followed"].append(DEFAULT)
        entries = _entries(found, function, ignore)
        power = 2 if squared else 1
        weighted = _active(found, entries, instances, notes, power, as_loaded=as_loaded)
        euclidean = function.get("type") == "EUCLIDEAN" and not squared
        if euclidean and (inactive := _inactive(found, function, ignore)):
            weighted += inactive
            notes[_INACTIVE] += [str(one.attribute.column) for one in inactive]
        schema = Schema(one.attribute for one in weighted)
        structure = Structure(combine="euclidean" if euclidean else "sum")
        measure = Formula(schema, genes_of(weighted), structure)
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


def _active(
    concept: Concept,
    entries: dict[str, Element],
    instances: Instances,
    notes: Notes,
    power: int,
    *,
    as_loaded: bool,
) -> list[Weighted]:
    """The attributes of the `entries`. What is to be said of them is added to `notes`."""
    special = concept.project.find("svs/fct")
    gaps = {} if special is None else tables.written_cells(special)
    weighted = []
    refusals = []
    for name, entry in entries.items():
        weight = archive.number(entry, "weight")
        texts = partial(_column, instances, name)
        try:
            local = read_local(
                concept.attributes[name], text(entry, "fct"), texts, power, as_loaded=as_loaded
            )
            missing = _missing(gaps, texts) ** power
        except ValueError as error:
            if weight:  # without weight, leaving it out changes no score
                refusals.append(f"{name!r} ({reason(error)})")
            continue
        genes = np.append(local.core, np.full(len(local.attribute.fallbacks), missing))
        weighted.append(Weighted(local.attribute, weight, genes))
        for note in local.notes:
            notes[note].append(name)
    if refusals:
        raise ValueError(
            f"simlearn cannot represent {in_words(refusals, _MOST_REFUSALS_SHOWN)}; "
            "the option ignore leaves attributes out"
        )
    if not weighted:
        raise ValueError("no attribute is active")
    return weighted


def _column(instances: Instances, name: str) -> pd.Series:
    return instances()[name]


def _inactive(concept: Concept, function: Element, ignore: Collection[str]) -> list[Weighted]:
    """EUCLIDEAN divides by the inactive weights too, as if those attributes always scored 0."""
    single = [name for name, element in concept.attributes.items() if not flag(element, "mult")]
    weights: dict[str, float] = defaultdict(float)
    for entry in function.iterfind("entry"):
        name = text(entry, "name")
        if flag(entry, "active") or name in ignore:
            continue
        if weight := archive.number(entry, "weight"):
            if not single:
                raise ValueError(f"the option ignore must leave out the inactive {name!r}")
            weights[name if name in single else single[0]] += weight
    inactive = []
    for column, weight in weights.items():
        anything = Levels(column=column, scale="symbol", symbols=(OTHERS,))
        merit = Merit(name=f"{column} (inactive)", of=anything)
        genes = np.zeros(merit.n_genes)
        genes[merit.equal] = 1
        inactive.append(Weighted(merit, weight, genes))
    return inactive


def _missing(gaps: tables.Cells, texts: Texts) -> float:
    """What a case without a value scores. myCBR has two ways to lack one, and simlearn one."""
    unknown, undefined = (gaps.get((OTHERS, gap), 0.0) for gap in (UNKNOWN, UNDEFINED))
    if unknown == undefined or not (texts() == UNDEFINED).any():
        return unknown
    if (texts() == UNKNOWN).any():
        raise ValueError(f"its cases have both {UNKNOWN} and {UNDEFINED}, which score differently")
    return undefined
