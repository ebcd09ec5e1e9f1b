"""Writing a measure and its cases as a project."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.sax.saxutils import quoteattr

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
    exact_text,
    table_function,
    writable,
)
from simlearn.exchange.mycbr.functions import DEFAULT
from simlearn.structure.formula import Formula
from simlearn.tables.reading.mycbr.archive import OTHERS, SPECIAL_VALUES, UNDEFINED, UNKNOWN

_CONCEPT = "Case"
_CASE_BASE = "cases"
_ENCODING = "ISO-8859-1"
_QUERY = "query"  # with a case of this label, myCBR loads none
_NOT_IN_A_NAME = re.compile("[#%?]")  # myCBR opens the archive's members as URLs
_AMALGAMATIONS = {"sum": "WEIGHTED_SUM", "euclidean": "EUCLIDEAN"}


def write_project(measure: Formula, path: PathLike, cases: pd.DataFrame) -> None:
    """Write a project whose concept has the measure's attributes, and then the other columns."""
    cases = as_frame(cases, "cases")
    if len(cases) == 0:
        raise ValueError("a myCBR project needs cases, from which its ranges are taken")
    check_limit("cases × attributes in a myCBR project", cases.size)
    _check_structure(measure)
    labels = _labels(cases.index)
    encoded = measure.schema.encode_cases(cases)
    used = _used(measure, cases, encoded)
    columns = {measure.schema.attributes[a].column: written for a, written in used.items()}
    described = list(columns.values())
    described += [
        describe_unused(str(n), values) for n, values in cases.items() if n not in columns
    ]
    names = pd.Index([writable(attribute.name) for attribute in described])
    if not names.is_unique:
        raise ValueError(f"two attributes would be called {listing(names[names.duplicated()])}")
    missing, gap_note = _missing(measure, used, encoded)
    name = _NOT_IN_A_NAME.sub("_", writable(Path(path).stem))
    amalgamation = _amalgamation(measure, used, described)
    model = _model(name, described, amalgamation, missing, len(cases))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for ending, lines in {"myCBR": [model], "myCB": _cases(name, labels, described)}.items():
            member = archive.open(f"{name}.{ending}", "w")
            with io.TextIOWrapper(member, _ENCODING, "xmlcharrefreplace", newline="\n") as stream:
                stream.write(f'<?xml version="1.0" encoding="{_ENCODING}"?>\n')
                stream.writelines(lines)
    for original, attribute in columns.items():
        if attribute.name != str(original):
            warnings.warn(
                f"myCBR gets {original!r} as {attribute.name!r}: give its queries in that form",
                stacklevel=3,
            )
    if _QUERY in cases.index:
        renamed = labels[cases.index.get_loc(_QUERY)]
        warnings.warn(f"myCBR keeps the label {_QUERY!r}: that case is {renamed!r}", stacklevel=3)
    if gap_note:
        warnings.warn(gap_note, stacklevel=3)


def _labels(index: pd.Index) -> pd.Index:
    labels = pd.Index([writable(str(label)) for label in index])
    check_labels(labels, "cases")
    other = f"{_QUERY}_"
    while other in labels:
        other += "_"
    return labels.where(labels != _QUERY, other)


def _is_inactive(measure: Formula, a: int) -> bool:
    """Whether an attribute only adds to the divisor, as inactive ones do under EUCLIDEAN."""
    attribute = measure.schema.attributes[a]
    scores = np.delete(measure.genes[measure.schema.rows(a)], attribute.equal)
    return (
        measure.structure.combine == "euclidean" and attribute.form == "merit" and not scores.any()
    )


def _check_structure(measure: Formula) -> None:
    if requirement := measure.schema.requirement:
        raise ValueError(
            f"myCBR cannot hold the must-have {requirement.text!r}; export the measure without "
            "it: measure.with_must_haves([])"
        )
    schema = measure.schema
    structure = measure.structure
    weighed = [
        a
        for a in np.flatnonzero(measure.genes[: len(schema)]).tolist()
        if not _is_inactive(measure, a)
    ]
    refused = []
    compared = set()
    for attribute in (schema.attributes[a] for a in weighed):
        if attribute.form == "merit":
            refused.append(f"the merit {attribute.name!r}")
        elif attribute.column in compared:
            refused.append(f"the further comparison {attribute.name!r}")
        else:
            compared.add(attribute.column)
    refused += [f"the context {context.column!r}" for context in schema.contexts]
    for group in structure.groups:
        if group.combine == "best":
            refused.append(f"the best of {listing(schema.names[a] for a in group.attributes)}")
    if structure.combine not in _AMALGAMATIONS:
        refused.append(f"groups that combine by {structure.combine!r}")
    if refused:
        raise ValueError(
            f"myCBR cannot hold {', '.join(refused)}; to export a measure, learn it with "
            'structure="sum"'
        )


def _used(measure: Formula, cases: pd.DataFrame, encoded: Encoded) -> dict[int, Described]:
    """By their positions in the schema, one attribute for each column that myCBR can compare."""
    schema = measure.schema
    used = {}
    refusals = []
    by_weight = np.argsort(measure.genes[: len(schema)], kind="stable").tolist()
    compared = [a for a in by_weight if schema.attributes[a].form != "merit"]
    heaviest = {schema.attributes[a].column: a for a in compared}
    for a in sorted(heaviest.values()):
        attribute = schema.attributes[a]
        column = attribute.column
        named = attribute.model_copy(update={"name": column, "reads": None})
        try:
            used[a] = describe(named, measure.genes[schema.rows(a)], cases[column], encoded[a])
        except ValueError as error:
            if measure.genes[a]:  # without weight, it is kept as a column that is not compared
                refusals.append(f"{attribute.name!r} ({error})")
    if refusals:
        raise ValueError(
            f"cannot export {', '.join(refusals)}; to do without, learn a measure that ignores "
            + ("them" if len(refusals) > 1 else "it")
        )
    return used


def _missing(
    measure: Formula, used: dict[int, Described], encoded: Encoded
) -> tuple[float, str | None]:
    """myCBR's one similarity for a gap in any attribute, and what that does to these cases."""
    positions = list(used)
    weights = measure.genes[positions]
    gaps = np.column_stack([pd.isna(attribute.texts) for attribute in used.values()])
    last = measure.schema.starts[1:][positions] - 1
    # An empty set has to be written as a gap. Here it scores the end of the curve.
    own = measure.genes[last - given([encoded[a] for a in positions])]
    gap_weights = weights * gaps
    if not gap_weights.any():
        return float(np.clip(np.average(measure.genes[last], weights=weights), 0, 1)), None
    shared = float(np.clip(np.average(own, weights=gap_weights), 0, 1))
    shifts = (gap_weights * np.abs(own - shared)).sum(axis=1)
    if shifts.max() < 1e-12:
        return shared, None
    names = [measure.schema.names[a] for a in np.compress(gap_weights.any(axis=0), positions)]
    largest = (
        np.sqrt(2 * shifts.max()) if measure.structure.combine == "euclidean" else shifts.max()
    )
    return shared, (
        f"myCBR has one similarity for all missing values, here {shared:.3g}, where the measure "
        f"has one for each of {listing(names)}: the scores of "
        f"{np.count_nonzero(shifts):,} cases with gaps differ, by at most {largest:.2g}"
    )


def _amalgamation(
    measure: Formula, used: dict[int, Described], described: list[Described]
) -> Element:
    active = {attribute.name: measure.genes[a] for a, attribute in used.items()}
    inactive = {
        str(attribute.column): measure.genes[a]
        for a, attribute in enumerate(measure.schema.attributes)
        if _is_inactive(measure, a)
    }
    if both := inactive.keys() & active.keys():
        raise ValueError(f"myCBR cannot have {listing(both)} both active and inactive")
    weights = active | inactive
    kind = _AMALGAMATIONS[measure.structure.combine]
    amalgamation = Element("amalgam", name=FUNCTION, type=kind, active="true")
    for attribute in described:
        weight = exact_text(weights.get(attribute.name, 0))
        flag = str(attribute.name in active).lower()
        SubElement(
            amalgamation, "entry", name=attribute.name, active=flag, fct=FUNCTION, weight=weight
        )
    return amalgamation


def _model(
    name: str, described: list[Described], amalgamation: Element, missing: float, n_cases: int
) -> str:
    project = Element("Project", name=name, author="")
    special = SubElement(project, "svs")
    special.extend(Element("sv", name=value) for value in SPECIAL_VALUES)
    # What a query leaves open scores 0 against every case, so that it changes no ranking.
    cells = {(gap, gap): 0.0 for gap in (UNKNOWN, UNDEFINED)}
    cells |= {(OTHERS, gap): missing for gap in (UNKNOWN, UNDEFINED)}
    special.append(table_function(DEFAULT, cells))
    concept = SubElement(SubElement(project, "model"), "concept", name=_CONCEPT)
    concept.extend(attribute.element for attribute in described)
    concept.append(amalgamation)
    SubElement(project, "cases", no=str(n_cases), cb=_CASE_BASE)
    ElementTree.indent(project)
    return ElementTree.tostring(project, "unicode") + "\n"


def _cases(name: str, labels: pd.Index, described: list[Described]) -> Iterator[str]:
    """The case base, a case at a time, since a tree of it would take gigabytes."""

    @cache
    def quoted(text: str | None) -> str:
        return quoteattr(UNKNOWN if text is None else writable(text))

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
