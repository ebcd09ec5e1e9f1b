"""Reading the TOML files that describe knowledge, domains and batches."""

import tomllib
from typing import Any

from simlearn.base.decoding import decode
from simlearn.base.storage import PathLike

_MOST_BYTES = 16 * 2**20


def read_toml(path: PathLike) -> dict[str, Any]:
    """The tables of a TOML file, as an editor on any system may have saved it."""
    with open(path, "rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise ValueError(f"{path}: a TOML file holds at most {_MOST_BYTES >> 20} MiB")
    if (decoded := decode(data)) is None:
        raise ValueError(f"{path} is not a text file")
    try:
        return tomllib.loads(decoded[0])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
