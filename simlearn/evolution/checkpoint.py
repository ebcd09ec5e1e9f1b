"""Checkpoints: the state between two generations, as arrays in an `.npz` file."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from simlearn.storage import PathLike, replacing
from simlearn_filters import Filter

FORMAT, VERSION = "simlearn checkpoint", 1
_LEAST_SECONDS_APART = 0.5
_SHARE_OF_TIME = 0.03

State = dict[str, Any]  # arrays, and values that JSON can hold


def digest(*parts: Any) -> str:
    """A fingerprint of arrays, of values with a stable `repr`, and of sequences of them."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, list | tuple):
            found.update(digest(*part).encode())
        elif isinstance(part, np.ndarray):
            found.update(repr(part.shape).encode() + np.ascontiguousarray(part).tobytes())
        else:
            found.update(repr(part).encode())
    return found.hexdigest()


def settings_of(estimator: Any) -> dict[str, str]:
    """The settings that change an estimator's measure, and that have no fingerprint elsewhere."""
    elsewhere = {"knowledge", "seeds", "n_jobs", "cluster", "checkpoint", "verbose"}
    settings = estimator.get_params(deep=False)
    return {name: _stable(value) for name, value in settings.items() if name not in elsewhere}


def _stable(setting: Any) -> str:
    """A setting as text that is the same in every process."""
    if isinstance(setting, list | tuple):
        return repr([_stable(one) for one in setting])
    if setting is None or isinstance(setting, str | Integral | Real | Filter):
        return repr(setting) if isinstance(setting, Filter) else str(setting)
    return getattr(setting, "__qualname__", type(setting).__qualname__)


class Checkpoint:
    """A file to resume from and save to. `identity` names what must be the same to resume."""

    def __init__(self, path: PathLike, identity: Mapping[str, Any], seed: int) -> None:
        self.path, self.identity, self.seed = Path(path), json.loads(json.dumps(identity)), seed
        self.saved: State | None = self._read() if self.path.exists() else None
        self._due = 0.0

    def is_due(self) -> bool:
        return monotonic() >= self._due

    def save(self, state: State) -> None:
        began = monotonic()
        arrays: dict[str, Any] = {k: v for k, v in state.items() if isinstance(v, np.ndarray)}
        header = {
            "format": FORMAT,
            "version": VERSION,
            "identity": self.identity,
            "seed": self.seed,
        }
        header["values"] = {key: value for key, value in state.items() if key not in arrays}
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        self._due = monotonic() + max(_LEAST_SECONDS_APART, (monotonic() - began) / _SHARE_OF_TIME)

    def refuse(self, differing: str) -> ValueError:
        return ValueError(
            f"the checkpoint {self.path} comes from a fit with other {differing}; "
            "delete it, or name another file"
        )

    def _read(self) -> State:
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] != FORMAT:
                raise KeyError("format")
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"{self.path} is damaged, or is not a checkpoint") from None
        if header["version"] > VERSION:
            raise ValueError(f"the checkpoint {self.path} has a newer format; upgrade simlearn")
        stored = header["identity"]
        if differing := [
            k for k in stored | self.identity if stored.get(k) != self.identity.get(k)
        ]:
            raise self.refuse(", ".join(differing))
        self.seed = header["seed"]
        return arrays | header["values"]
