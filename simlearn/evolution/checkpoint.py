"""Checkpoints: the state between two generations, as arrays in an `.npz` file."""

import hashlib
import json
import os
from collections.abc import Mapping
from copy import deepcopy
from numbers import Real
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike, replacing
from simlearn_filters import Filter

FORMAT, VERSION = "simlearn checkpoint", 2
_LEAST_SECONDS_APART = 0.5
_SHARE_OF_TIME = 0.03
_IN_THE_TASK = {"knowledge", "seeds"}
_WITHOUT_EFFECT = {"front", "n_jobs", "cluster", "checkpoint", "verbose"}

# For these, `migration.py` checks that the stored individuals still score as they did.
_FINGERPRINTED_OTHERWISE_IN_1 = {"simlearn version", "cases", "queries", "knowledge", "seeds"}

State = dict[str, Any]  # arrays, and values that JSON can hold


def digest(*parts: Any) -> str:
    """A fingerprint of arrays, of values with a stable `repr`, and of sequences of them."""
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, list | tuple):
            found.update(digest(*part).encode())
        elif isinstance(part, np.ndarray):
            # The bytes of an array of objects are addresses.
            cells = digest(*part.flat).encode() if part.dtype == object else part.tobytes()
            found.update(repr(part.shape).encode() + cells)
        else:
            found.update(repr(part).encode() + b"\0")
    return found.hexdigest()


def settings_of(estimator: Any) -> dict[str, str]:
    """The parameters that change an estimator's result, as text that is the same in any process."""
    left_out = _IN_THE_TASK | _WITHOUT_EFFECT
    return {k: _stable(v) for k, v in estimator.get_params(deep=False).items() if k not in left_out}


def _stable(setting: Any) -> str:
    if isinstance(setting, Mapping):
        return _stable(sorted(map(_stable, setting.items())))
    if isinstance(setting, list | tuple):
        return repr([_stable(one) for one in setting])
    if isinstance(setting, np.random.Generator | np.random.RandomState):
        return str(generator(deepcopy(setting)).integers(2**63))
    if setting is None or isinstance(setting, str | Real | np.generic):
        return str(setting)
    if isinstance(setting, Filter) and type(setting).__repr__ is not object.__repr__:
        return repr(setting)
    return getattr(setting, "__qualname__", type(setting).__qualname__)


class Checkpoint:
    """A file to resume from and save to. `identity` names what must be the same to resume."""

    def __init__(self, path: PathLike, identity: Mapping[str, Any], seed: int) -> None:
        if not isinstance(path, str | os.PathLike) or os.path.isdir(path) or not str(path):
            raise ValueError(f"checkpoint must be the path of a file, not {path!r}")
        self.path = Path(path).expanduser()
        self.seed = seed
        self.identity = json.loads(json.dumps(identity))
        self.version = VERSION  # of the file as it was found
        self.saved: State = self._read() if self.path.exists() else {}
        self._due = 0.0
        self._changed = False

    def part(self, name: str) -> State:
        """What was last stored under this name."""
        found = (key for key in self.saved if key.startswith(f"{name}/"))
        return {key.removeprefix(f"{name}/"): self.saved[key] for key in found}

    def update(self, name: str, state: State) -> None:
        """Store a state under this name, and write the file if that is due."""
        others = {key: value for key, value in self.saved.items() if not key.startswith(f"{name}/")}
        self.saved = others | {f"{name}/{key}": value for key, value in state.items()}
        self._changed = True
        if self.is_due():
            self.flush()

    def flush(self) -> None:
        if self._changed:
            self.save(self.saved)
            self._changed = False

    def expect(self, name: str, errors: np.ndarray) -> None:
        """Functions have no fingerprint, but a change shows in the first individuals' errors."""
        stored = self.saved.setdefault(f"{name}.first_errors", errors)
        if stored.shape != errors.shape or not np.allclose(stored, errors, 1e-4):
            raise self.refuse("objective, filters or seeds")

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
            "arrays": list(arrays),
            "values": {key: value for key, value in state.items() if key not in arrays},
        }
        arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            try:
                np.savez(file, **arrays)
            except ValueError as error:  # after Ctrl-C, zipfile objects to the unfinished member
                if isinstance(error.__context__, KeyboardInterrupt):
                    raise error.__context__ from None
                raise
        self._due = monotonic() + max(_LEAST_SECONDS_APART, (monotonic() - began) / _SHARE_OF_TIME)

    def refuse(self, differing: str) -> ValueError:
        return ValueError(
            f"the checkpoint {self.path} comes from a fit with other {differing}; "
            "delete it, or name another file"
        )

    def _read(self) -> State:
        with self.path.open("rb") as file:
            try:
                with np.load(file, allow_pickle=False) as archive:
                    # numpy stops reading at an array's stated end, short of the checksum.
                    intact = archive.zip.testzip() is None
                    header = json.loads(archive["header"].tobytes())
                    if not intact or header["format"] != FORMAT:
                        raise ValueError
                    if not (newer := header["version"] > VERSION):
                        stored, seed = dict(header["identity"]), header["seed"]
                        state = {name: archive[name] for name in header["arrays"]}
                        state |= header["values"]
            except Exception as error:  # zipfile and numpy have a dozen ways to fail on bad bytes
                raise ValueError(
                    f"{self.path} is damaged, or is not a checkpoint; delete it to start afresh, "
                    "or name another file"
                ) from error
        if newer:
            raise ValueError(f"the checkpoint {self.path} has a newer format; upgrade simlearn")
        names, self.version = list(stored | self.identity), header["version"]
        if self.version == 1:
            shared = stored.keys() & self.identity.keys() - _FINGERPRINTED_OTHERWISE_IN_1
            names = [name for name in stored if name in shared]
        if differing := [name for name in names if stored.get(name) != self.identity.get(name)]:
            raise self.refuse(", ".join(differing))
        self.seed = seed
        return state
