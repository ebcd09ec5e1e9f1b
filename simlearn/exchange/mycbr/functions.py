"""myCBR's local functions as attributes, and where myCBR itself departs from a project's file."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Attribute, Partners, Symbol, Taxonomy, Text
from simlearn.exchange.mycbr import tables
from simlearn.exchange.mycbr.curves import falling_line, read_curve
from simlearn.tables.reading.mycbr import archive
from simlearn.tables.reading.mycbr.archive import flag, text

DEFAULT = "default function"
SIDES = {"PARTNER_QUERY": "query", "PARTNER_CASE": "case", "PARTNER_MAX": "larger"}
JOINS = {"AVG": "mean", "MAX": "max", "MIN": "min"}
MATCHES = {"BEST_MATCH": ("query", "max"), "WORST_MATCH": ("all", "min")}

Texts = Callable[[], pd.Series]  # the cases' values, read only if the model leaves something open


class Local(NamedTuple):
    attribute: Attribute
    core: np.ndarray
    notes: list[str]


def read_local(
    description: Element, called: str, texts: Texts, power: int, *, as_loaded: bool
) -> Local:
    """The function `called`, with its similarities to the `power`."""
    functions = {text(f, "name"): f for f in description.iterfind("fct")}
    if (written := functions.get(called)) is None:
        raise ValueError(f"its function {called!r} is not in the model")
    loaded, note = _loaded(description, written)
    local = _read(description, loaded if as_loaded else written, texts, power)
    if note and not as_loaded and not _is_alike(local, description, loaded, texts, power):
        local.notes.append(f"{note}; here the file is followed, unless as_loaded is set")
    return local


def _loaded(description: Element, function: Element) -> tuple[Element, str | None]:
    """The function that myCBR has once it has loaded this one, and how that came about."""
    kind = text(description, "type")
    if function.get("name") == DEFAULT:
        settings = {"type": "Symbol", "config": "EQUALITY", "mt": "BEST_MATCH"}
        if kind in archive.NUMERIC_TYPES:
            settings = {"type": kind, "ltype": "CONSTANT", "rtype": "CONSTANT"}
            settings |= {"lparam": "1", "rparam": "1"}
        return Element("fct", settings), f"myCBR discards its function, as it is called {DEFAULT!r}"
    drawn = function.get("type") in ("AdvancedFloat", "AdvancedDouble")
    if drawn and function.get("mode") == "QUOTIENT":
        function = deepcopy(function)
        function.set("mode", "DIFFERENCE")
        return function, "myCBR reads its QUOTIENT curve as one over differences"
    return function, None


def _is_alike(local: Local, description: Element, other: Element, texts: Texts, power: int) -> bool:
    try:
        attribute, core, _ = _read(description, other, texts, power)
    except ValueError:
        return False
    return attribute.to_record(core) == local.attribute.to_record(local.core)


def _read(description: Element, function: Element, texts: Texts, power: int) -> Local:
    name = text(description, "name")
    kind = text(description, "type")
    several = flag(description, "mult")
    if kind in ("Symbol", "Boolean"):
        symbolic, core = tables.read_symbolic(description, function)
    elif kind == "String" and function.get("config") == "EQUALITY":
        # Listing the texts keeps apart those that differ only in letter case.
        symbolic, core = tables.table(name, sorted(_values(texts, several)), {})
    elif several:
        raise ValueError(f"it holds multiple values of the type {kind}")
    elif kind in archive.NUMERIC_TYPES:
        return Local(*read_curve(description, function, power))
    elif kind == "String" and (options := _string_options(function)):
        points, core, notes = falling_line(power)
        return Local(Text(name=name, points=points, verbatim=True, **options), core, notes)
    else:
        raise ValueError(
            f"it is a {kind}, compared by {function.get('config', function.get('name'))}"
        )
    notes = []
    if (
        isinstance(symbolic, Taxonomy)
        and not symbolic.ancestors_match
        and _values(texts, several) & symbolic.tree.keys()
    ):
        notes.append(
            "cases hold inner nodes of a NO_INNERNODES taxonomy, which myCBR scores by chance; "
            "here the lowest common ancestor counts"
        )
    if several:
        return _by_partners(symbolic, core, function, power, notes)
    return Local(symbolic, core**power, notes)


def _values(texts: Texts, several: bool) -> set[str]:
    values = texts().str.split(";").explode() if several else texts()
    return set(values) - set(archive.SPECIAL_VALUES)


def _string_options(function: Element) -> dict[str, Any] | None:
    if function.get("config") == "NGRAM":
        return {"metric": "jaccard", "ngram": archive.number(function, "n")}
    return {"metric": "edit"} if function.get("config") == "LEVENSHTEIN" else None


def _by_partners(
    items: Symbol | Taxonomy, scores: np.ndarray, function: Element, power: int, notes: list[str]
) -> Local:
    matching = function.get("mt", "PARTNER_QUERY")
    reuse = function.get("r", "REUSE")
    join = function.get("t", "MAX")
    if matching in MATCHES:
        side, join = MATCHES[matching]
    elif matching in SIDES and reuse == "REUSE" and join in JOINS:
        side = SIDES[matching]
        join = JOINS[join]
    else:
        raise ValueError(f"its multiple values are matched by {matching}, {reuse} and {join}")
    points, core, sampling = falling_line(power)
    settings = {"partners": side, "join": join, "items": items, "scores": (*scores, 0.0, 0.0)}
    partners = Partners.model_validate({"name": items.name, "points": points, **settings})
    return Local(partners, core, notes + sampling)
