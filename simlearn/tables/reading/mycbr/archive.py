"""Opening a project's archive, and finding the concept in its model."""

import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.base.wording import listing

UNKNOWN = "_unknown_"
UNDEFINED = "_undefined_"
OTHERS = "_others_"
SPECIAL_VALUES = (UNKNOWN, UNDEFINED, OTHERS)
NUMERIC_TYPES = ("Integer", "Float", "Double")

_ENDINGS = {"model": ".myCBR", "case base": ".myCB"}
_MOST_COMPRESSION = 500  # real projects shrink some 20 times
_SMALL = 2**22  # bytes, up to which any compression passes
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)


class Concept(NamedTuple):
    """A kind of case: its element, its own and inherited attributes, and the model's root."""

    name: str
    element: Element
    attributes: dict[str, Element]
    project: Element


@contextmanager
def opened(path: PathLike, part: str) -> Iterator[IO[bytes]]:
    """The project's "model" or "case base". Damage found while it is parsed names the file."""
    ending = _ENDINGS[part]
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                found = [
                    member
                    for member in archive.infolist()
                    if member.filename.lower().endswith(ending.lower())
                    and not member.filename.startswith("__MACOSX")
                ]
                if len(found) != 1:
                    raise ValueError(f"it holds {len(found)} {ending} files, and a project has one")
                # zipfile never yields more than the size that a member declares.
                size = found[0].file_size
                check_limit(f"bytes in a myCBR {part}", size)
                if size > max(_SMALL, _MOST_COMPRESSION * found[0].compress_size):
                    raise ValueError(
                        f"its {part} unpacks to {size:,} bytes, past the limit of "
                        f"{_MOST_COMPRESSION} times its packed size"
                    )
                with archive.open(found[0]) as stream:
                    yield stream
        except DefusedXmlException:
            raise ValueError(
                f"cannot read {path}: its {part} declares a DTD or XML entities, which are refused"
            ) from None
        except (ParseError, LookupError) as error:  # the second is an unknown encoding
            raise ValueError(f"cannot read {path}: its {part} is damaged XML: {error}") from None
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a myCBR project: {error}") from None
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}") from None


def read_concept(path: PathLike, name: str | None, option: str = "concept") -> Concept:
    """The concept called `name`, or else the only one that has attributes."""
    with opened(path, "model") as stream:
        project = ElementTree.parse(stream, forbid_dtd=True).getroot()
        concepts: dict[str, Concept] = {}
        waiting: list[tuple[Element, dict[str, Element]]] = [
            (element, {}) for element in project.iterfind("model/concept")
        ]
        for element, inherited in waiting:
            attributes = inherited | {text(d, "name"): d for d in element.iterfind("desc")}
            check_limit("attributes", len(attributes))
            waiting += [(child, attributes) for child in element.iterfind("concept")]
            if attributes:
                called = text(element, "name")
                concepts[called] = Concept(called, element, attributes, project)
        if not concepts:
            raise ValueError("its model has no concept with attributes")
        if name is None and len(concepts) == 1:
            return concepts.popitem()[1]
        if name not in concepts:
            raise ValueError(f"the option {option} must name one of {listing(concepts, 20)}")
        return concepts[name]


def text(element: Element, key: str) -> str:
    if (value := element.get(key)) is None:
        raise ValueError(f"a <{element.tag}> has no {key}")
    return value


def flag(element: Element, key: str) -> bool:
    return element.get(key, "").lower() == "true"


def number(element: Element, key: str) -> float:
    value = text(element, key)
    try:
        if math.isfinite(found := float(value)):
            return found
    except ValueError:
        pass
    raise ValueError(f"{key}={value!r} in a <{element.tag}> is not a finite number")


def similarity(element: Element, key: str) -> float:
    if not 0 <= (value := number(element, key)) <= 1:
        raise ValueError(f"the similarity {value:g} is outside [0, 1]")
    return value


def declared_symbols(attribute: Element) -> list[str]:
    symbols = [text(symbol, "value") for symbol in attribute.iterfind("symbol")]
    if attribute.get("type") == "Boolean":
        symbols += ["false", "true"]
    return list(dict.fromkeys(symbols))
