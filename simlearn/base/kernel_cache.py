"""Machine code on disk, used only while all that it was compiled from is unchanged.

numba's own cache watches a kernel's file alone, and so keeps the old code of helpers and constants
in other files. It also fails on a damaged file and on a full disk.
"""

import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from simlearn.base.storage import replacing

_DIGEST_BYTES = hashlib.sha256().digest_size
_NO_CACHE = OSError, RuntimeError  # numba raises the second when no folder is writable
_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}
_log = logging.getLogger("simlearn.compiling")
_sources: dict[str, str] = {}  # the digest of each module that defines a kernel or a subroutine


def note_source(function: Callable[..., Any]) -> None:
    """Read a module while it is imported, since an upgrade may replace it before a first call."""
    if function.__module__ not in _sources:
        with suppress(OSError):  # without a source file, nothing is cached
            source = Path(function.__code__.co_filename).read_bytes()
            _sources[function.__module__] = hashlib.sha256(source).hexdigest()


class KernelCache(NullCache):
    """One file for each signature of a kernel: a checksum, and the machine code.

    The checksum covers the kernel's dependencies too, so a stale file fails it as a damaged one
    does, and is replaced.
    """

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self._function = function
        self._options = options

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(*_NO_CACHE):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            code = stored[_DIGEST_BYTES:]
            if stored[:_DIGEST_BYTES] == self._checksum(code):
                return self._numba.rebuild(target_context, pickle.loads(code))
        _log.info("compiling %s", self._function.__qualname__)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(*_NO_CACHE):
            if self._numba.check_cachable(cres):
                code = dumps(self._numba.reduce(cres))
                with replacing(self._path(sig, cres.codegen)) as scratch:
                    scratch.write_bytes(self._checksum(code) + code)

    @cached_property
    def _numba(self) -> Any:
        """Serialises machine code, and finds a folder for it."""
        return CompileResultCacheImpl(self._function)

    @cached_property
    def _dependencies(self) -> bytes:
        versions = numba.__version__, np.__version__, _sources.get("simlearn.base.compiling")
        return _digest([*versions, *_described([self._options, self._function], set())])

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._dependencies + code).digest()

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        machine = sys.implementation.cache_tag, codegen.magic_tuple()
        variant = _digest(_described([function.__qualname__, signature, closure, machine], set()))
        module = function.__module__.rpartition(".")[2]
        self._numba.locator.ensure_cache_path()
        folder = self._numba.locator.get_cache_path()
        return Path(folder, f"{module}.{function.__name__}.{variant.hex()[:16]}.nbc")


def _digest(parts: Iterable[object]) -> bytes:
    return hashlib.sha256(repr(list(parts)).encode()).digest()


def _described(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """What a value contributes to machine code, in terms that are the same in any process."""
    parts: Iterable[Any] = ()
    if isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, numba.types.Type):
        yield str(value), getattr(value, "fields", None)
        parts = value.types if isinstance(value, numba.types.BaseTuple) else ()
    elif isinstance(value, CodeType):  # a module of intrinsics alone has no noted source
        yield value.co_code, value.co_names
        parts = value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", None)
        parts = value
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif callable(value):
        function = getattr(value, "__wrapped__", value)  # of a kernel or an intrinsic
        module = getattr(function, "__module__", None) or ""
        yield module, getattr(function, "__name__", None), _sources.get(module)
        if isinstance(function, type):
            parts = [getattr(function, "_fields", ()), getattr(function, "_field_defaults", {})]
            parts += getattr(function, "__members__", {}).values()
        elif isinstance(function, FunctionType) and _is_ours(module) and function not in seen:
            seen.add(function)
            parts = _read_by(function)
    else:
        yield repr(value)
    for part in parts:
        yield from _described(part, seen)


def _read_by(function: FunctionType) -> Iterator[Any]:
    """The functions and constants that a function names. numba freezes them into its code."""
    yield function.__code__
    yield function.__defaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    names = sorted(_names(function.__code__))
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            yield value
            is_scope = isinstance(value, ModuleType) and _is_ours(value.__name__)
            if is_scope and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))


def _is_ours(module: str) -> bool:
    """Whether it can change while the versions of Python, numba and numpy stay the same."""
    return module.partition(".")[0] not in _LIBRARIES


def _names(code: CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)
