"""Digests of all that decides a run's result, so that a stored one is reused only if it holds."""

import hashlib
import io
import sys
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
import pandas as pd

from simlearn.evolution.checkpoint import digest
from simlearn.measure.measure import Measure
from simlearn.studies.domain import Domain


def digest_of(value: object) -> str:
    """A digest of contents. It may differ for values that act alike, but never the reverse."""
    if isinstance(value, Domain):
        return digest(value.fingerprint(), digest_of(value.teacher))
    if isinstance(value, Measure | pd.Series):
        return digest(value.to_dict())
    if isinstance(value, Mapping):
        return digest_of(list(value.items()))
    if isinstance(value, list | tuple):
        return digest(*map(digest_of, value))
    if value is None or isinstance(value, str | int | float):
        return digest(value)
    pickled = io.BytesIO()
    _CodePickler(pickled).dump(value)
    return hashlib.sha256(pickled.getvalue()).hexdigest()


class _CodePickler(cloudpickle.Pickler):
    """Writes what a function does and what it uses, never to be read back."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.file = file

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, CodeType):  # without its place, which moves with any edit above it
            return tuple, ((part.co_code, part.co_consts, part.co_names),)
        module = sys.modules.get(part.__module__) if isinstance(part, FunctionType | type) else None
        source = getattr(module, "__file__", None)
        if module and module.__name__ != "__main__" and source and source.endswith(".py"):
            self.file.write(Path(source).read_bytes())  # a pickle holds only an imported name
        return super().reducer_override(part)
