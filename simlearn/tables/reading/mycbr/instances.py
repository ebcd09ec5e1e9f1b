"""Reading a project's cases."""

import warnings
from xml.etree.ElementTree import Element

import pandas as pd
from defusedxml import ElementTree

from simlearn.base.errors import blaming
from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.tables.reading.cells import Cells, Reading
from simlearn.tables.reading.mycbr import archive
from simlearn.tables.reading.mycbr.archive import Concept, flag, text


def read_project(path: PathLike, reading: Reading) -> Cells:
    """A concept's cases, typed as its model declares. The first column holds their labels."""
    found = archive.read_concept(path, reading.sheet, option="sheet")
    texts = instance_texts(path, found)
    texts = texts.mask(texts.isin(archive.SPECIAL_VALUES))
    with blaming(f"cannot read {path}"):
        columns = {name: _typed(texts[name], desc) for name, desc in found.attributes.items()}
    label = "case"
    while label in columns:
        label += " id"
    frame = pd.DataFrame(columns).rename_axis(label).reset_index()
    return Cells(str(path), frame, labelled_by=label, declared_text=frozenset(frame))


def instance_texts(path: PathLike, concept: Concept) -> pd.DataFrame:
    """The values as they are written, for the concept's instances that are in a case base."""
    rows: dict[str, dict[str | None, str | None]] = {}
    pending: list[tuple[str, dict[str | None, str | None]]] = []
    listed = set()
    with archive.opened(path, "case base") as stream:
        for _, element in ElementTree.iterparse(stream, forbid_dtd=True):
            if element.tag == "instance":
                values = {att.get("name"): att.get("value") for att in element}
                pending.append((text(element, "id"), values))
            elif element.tag == "instances":
                of_concept = pending if element.get("name") == concept.name else []
                for label, values in of_concept:
                    if rows.setdefault(label, values) is not values:
                        raise ValueError(f"two cases have the label {label!r}")
                pending = []
            elif element.tag == "case":
                listed.add(text(element, "name"))
            if element.tag != "att":
                element.clear()
        check_limit("cases × attributes in a myCBR project", len(rows) * len(concept.attributes))
    if listed and (loose := [label for label in rows if label not in listed]):
        warnings.warn(
            f"{path}: instances that are in no case base are left out: {listing(loose)}",
            stacklevel=2,
        )
        rows = {label: values for label, values in rows.items() if label in listed}
    table = pd.DataFrame(list(rows.values()), list(rows), list(concept.attributes), dtype="str")
    return table.fillna(archive.UNDEFINED)


def _typed(texts: pd.Series, attribute: Element) -> pd.Series:
    if flag(attribute, "mult"):
        return texts.astype(object).map(lambda cell: cell.split(";"), na_action="ignore")
    if attribute.get("type") in archive.NUMERIC_TYPES:
        least = archive.number(attribute, "min")
        most = archive.number(attribute, "max")
        numbers = pd.to_numeric(texts, errors="coerce")
        if (wrong := texts[numbers.isna()].dropna()).size:
            raise ValueError(f"{_first(wrong)} is not a number")
        if numbers.dtype.kind == "f":
            numbers = texts.astype(float)  # to_numeric may be off in the last digit
        valid = numbers.between(least, most)
        _warn_of_gaps(texts[~valid], f"is outside the declared range, {least:g} to {most:g}")
        return numbers.where(valid)
    if attribute.get("type") in ("Symbol", "Boolean"):
        symbols = archive.declared_symbols(attribute)
        valid = texts.isin(symbols)
        _warn_of_gaps(texts[~valid], "is not a declared symbol")
        return texts.where(valid).astype(pd.CategoricalDtype(symbols))
    return texts


def _first(texts: pd.Series) -> str:
    return f"case {texts.index[0]!r}, attribute {texts.name!r}: {texts.iloc[0]!r}"


def _warn_of_gaps(texts: pd.Series, reason: str) -> None:
    if (lost := texts.dropna()).size:
        more = f"; so do {lost.size - 1:,} more" if lost.size > 1 else ""
        warnings.warn(
            f"{_first(lost)} {reason}, so it counts as missing, as in myCBR{more}", stacklevel=2
        )
