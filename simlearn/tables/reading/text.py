"""From a file's bytes to text, and from any cell's value to trimmed text."""

import bz2
import codecs
import datetime
import gzip
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simlearn.base.decoding import decode
from simlearn.tables.reading.cells import check_size, text_column

_PADDING = " \t\r\n\f\v\0"
_ODD_SPACES = str.maketrans("\xa0\u2007\u2009\u202f\u3000", " " * 5, "\u200b\ufeff")
_BLOCK = 1 << 24


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(files := [name for name in names if not name.endswith("/")]) != 1:
            raise ValueError(f"{path} holds {len(files)} files; unpack the one to be read")
        return archive.open(files[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked."""
    check_size(str(path), n_bytes=path.stat().st_size)
    if (unpack := UNPACKERS.get(path.suffix.lower())) is None:
        return path.read_bytes()
    try:
        with unpack(path) as stream:
            # Counting first keeps a small file with a huge content out of memory.
            size = 0
            while block := stream.read(_BLOCK):
                size += len(block)
                check_size(str(path), n_bytes=size)
            stream.seek(0)
            return stream.read()
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise ValueError(f"{path} cannot be unpacked: {e}") from e


def read_text(path: Path, encoding: str | None) -> str:
    """A file's content as text."""
    return _decoded(path, read_bytes(path), encoding)[0]


def read_text_and_utf8(path: Path, encoding: str | None) -> tuple[str, bytes]:
    """A file's content as text, and as the bytes that Arrow reads."""
    text, found = _decoded(path, data := read_bytes(path), encoding)
    return text, data.removeprefix(codecs.BOM_UTF8) if found == "utf_8" else text.encode()


def _decoded(path: Path, data: bytes, encoding: str | None) -> tuple[str, str]:
    decoded = decode(data, encoding and encoding.lower().removesuffix("-sig"))
    if decoded is None or "\0" in decoded[0][:2]:
        raise ValueError(
            f"{path} is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}; "
            "name its encoding with the option encoding"
        )
    return decoded


def tidy(text: str) -> str:
    """Text without padding, with plain spaces, and with each accent joined to its letter."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_ODD_SPACES))
    return text.strip(_PADDING)


def tidy_column(values: pa.Array | pa.ChunkedArray) -> pd.Series:
    """`tidy` for a whole column, in which empty cells become missing."""
    # One look at the raw bytes spares most columns a pass over their cells.
    chunks = getattr(values, "chunks", [values])
    raw = [np.frombuffer(data, np.uint8) for chunk in chunks if (data := chunk.buffers()[2])]
    if any(part.max() > 127 for part in raw):
        distinct = pc.unique(values)
        tidied = pa.array([text and tidy(text) for text in distinct.to_pylist()], values.type)
        if not tidied.equals(distinct):
            values = tidied.take(pc.index_in(values, distinct))
    elif any(part.min() <= ord(" ") for part in raw):
        values = pc.ascii_trim(values, _PADDING)
    empty = pc.equal(pc.binary_length(values), 0)
    return text_column(pc.if_else(empty, None, values) if pc.any(empty).as_py() else values)


def as_text(value: object, decimal: str | None = None) -> str | None:
    """A value as a person would type it."""
    if value is None or value is pd.NA or value != value:
        return None
    if isinstance(value, float):
        whole = value.is_integer() and abs(value) < 2**63
        return str(int(value)) if whole else str(value).replace(".", decimal or ".")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value) if value.tzinfo else str(value.date())
    return str(value)


def column_of(values: Sequence[object], decimal: str | None = None) -> pd.Series:
    """One column from the values of a format that types each cell on its own."""
    types = set(map(type, values)) - {type(None)}
    if list in types:
        return pd.Series(values, dtype=object)
    if float in types and types <= {int, float}:
        numbers = pd.Series(values, dtype=float)
        whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
        return numbers.astype("int64") if whole else numbers
    texts = values if types <= {str} else [as_text(value, decimal) for value in values]
    return tidy_column(pa.array(texts, pa.large_string()))
