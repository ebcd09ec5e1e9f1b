"""Writing a measure and its cases as a project."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike, replacing
from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.schema import Encoded, given
from simlearn.exchange.mycbr.describing import (
    FUNCTION,
    Described,
    describe,
    describe_unused,
    number_text,
    table_function,
    writable,
)
from simlearn.structure.formula import Formula
from simlearn.tables.reading.mycbr.archive import OTHERS, SPECIAL_VALUES, UNDEFINED, UNKNOWN

_CONCEPT, _CASE_BASE, _ENCODING = "Case", "cases", "ISO-8859-1"
_ESCAPES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def write_project(measure: Formula, path: PathLike, cases: pd.DataFrame) -> None:
    """Write a project whose concept has the measure's attributes, and then the other columns."""
    cases = as_frame(cases, "cases")
    if len(cases) == 0:
        raise ValueError("a myCBR project needs cases, from which its ranges are taken")
    check_limit("cases × attributes in a myCBR project", cases.size)
    labels = pd.Index([writable(str(label)) for label in cases.index])
    check_labels(labels, "cases")
    encoded = measure.schema.encode_cases(cases)
    used = _used(measure, cases, encoded)
    described = list(used.values())
    described += [describe_unused(str(n), values) for n, values in cases.items() if n not in used]
    names = pd.Index([writable(attribute.name) for attribute in described])
    if not names.is_unique:
        raise ValueError(f"two attributes would be called {listing(names[names.duplicated()])}")
    missing, gap_note = _missing(measure, encoded)
    name = writable(Path(path).stem)
    weights = {attribute.name: measure.weights.loc[n] for n, attribute in used.items()}
    model = _model(name, described, weights, missing, len(cases))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for ending, lines in {"myCBR": [model], "myCB": _cases(name, labels, described)}.items():
            member = archive.open(f"{name}.{ending}", "w")
            with io.TextIOWrapper(member, _ENCODING, "xmlcharrefreplace", newline="\n") as stream:
                stream.write(f'<?xml version="1.0" encoding="{_ENCODING}"?>\n')
                stream.writelines(lines)
    for original, attribute in used.items():
        if attribute.name != str(original):
            warnings.warn(
                f"myCBR gets {original!r} as {attribute.name!r}: give its queries in that form",
                stacklevel=3,
            )
    if gap_note:
        warnings.warn(gap_note, stacklevel=3)


def _used(measure: Formula, cases: pd.DataFrame, encoded: Encoded) -> dict[str | int, Described]:
    used, refusals = {}, []
    for (name, weight), column in zip(measure.weights.items(), encoded, strict=True):
        try:
            used[name] = describe(*measure.part(name), cases[name], column)
        except ValueError as error:
            if weight:  # without weight, it is kept as a column that is not compared
                refusals.append(f"{name!r} ({error})")
    if refusals:
        raise ValueError(
            f"cannot export {', '.join(refusals)}; to do without, learn a measure that ignores "
            + ("them" if len(refusals) > 1 else "it")
        )
    return used


def _missing(measure: Formula, encoded: Encoded) -> tuple[float, str | None]:
    """myCBR's one similarity for a gap in any attribute, and what that does to these cases."""
    weights, own = measure.weights.to_numpy(), measure.genes[measure.schema.starts[1:] - 1]
    gaps = ~given(encoded)
    stakes = weights * gaps.sum(axis=0)
    shared = float(np.clip(np.average(own, weights=stakes if stakes.any() else weights), 0, 1))
    shifts = np.abs(gaps @ (weights * np.abs(own - shared)))
    if shifts.max() < 1e-12:
        return shared, None
    return shared, (
        f"myCBR has one similarity for all missing values, here {shared:.3g}, where the measure "
        f"has one for each of {listing(measure.weights.index[stakes > 0])}: the scores of "
        f"{np.count_nonzero(shifts):,} cases with gaps differ, by at most {shifts.max():.2g}"
    )


def _model(
    name: str, described: list[Described], weights: dict[str, float], missing: float, n_cases: int
) -> str:
    project = Element("Project", name=name, author="")
    special = SubElement(project, "svs")
    special.extend(Element("sv", name=value) for value in SPECIAL_VALUES)
    # What a query leaves open scores 0 against every case, so that it changes no ranking.
    cells = {(gap, gap): 0.0 for gap in (UNKNOWN, UNDEFINED)}
    cells |= {(OTHERS, gap): missing for gap in (UNKNOWN, UNDEFINED)}
    special.append(table_function("default function", cells))
    concept = SubElement(SubElement(project, "model"), "concept", name=_CONCEPT)
    concept.extend(attribute.element for attribute in described)
    total = SubElement(concept, "amalgam", name=FUNCTION, type="WEIGHTED_SUM", active="true")
    for attribute in described:
        active = str(attribute.name in weights).lower()
        weight = number_text(weights.get(attribute.name, 0))
        SubElement(total, "entry", name=attribute.name, active=active, fct=FUNCTION, weight=weight)
    SubElement(project, "cases", no=str(n_cases), cb=_CASE_BASE)
    ElementTree.indent(project)
    return ElementTree.tostring(project, "unicode") + "\n"


def _cases(name: str, labels: pd.Index, described: list[Described]) -> Iterator[str]:
    """The case base, a case at a time, since a tree of it would take gigabytes."""

    @cache
    def quoted(text: str | None) -> str:
        return f'"{escape(UNKNOWN if text is None else writable(text), _ESCAPES)}"'

    yield f'<Project name={quoted(name)} author="">\n<instances name="{_CONCEPT}">\n'
    starts = [f"    <att name={quoted(attribute.name)} value=" for attribute in described]
    for label, *values in zip(labels, *(a.texts for a in described), strict=True):
        try:
            lines = [f"{s}{quoted(value)} />\n" for s, value in zip(starts, values, strict=True)]
        except ValueError as error:
            raise ValueError(f"case {label!r}: {error}") from None
        yield f"  <instance id={quoted(label)}>\n{''.join(lines)}  </instance>\n"
    yield f'</instances>\n<cb name="{_CASE_BASE}">\n'
    yield from (f"  <case name={quoted(label)} />\n" for label in labels)
    yield "</cb>\n</Project>\n"
