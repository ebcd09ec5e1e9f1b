"""The one way in which the project compiles a kernel."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from simlearn.base.kernel_cache import KernelCache, note_source


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, without the GIL, and cache the machine code on disk.

    Kernels are serial: callers spread them over a thread pool, which survives `fork` and gives
    sums that do not depend on the number of threads. Give `_nrt=False` to a kernel that allocates
    nothing, as counting references to arrays can take most of its time.
    """
    if function is None:
        return lambda decorated: kernel(decorated, **options)
    note_source(function)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    dispatcher.compile = _without_collecting()(dispatcher.compile)
    return dispatcher


def of_one_signature(dispatcher: Any) -> Callable[..., Any]:
    """Call a kernel without numba's look at the arguments, which takes microseconds for tuples.

    Nothing is checked, so every call must give the same types, with contiguous arrays.
    """
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return call


def subroutine(function: Callable[..., Any]) -> Any:
    """A part of kernels that allocates nothing. It compiles sooner, as Python cannot call it."""
    note_source(function)
    return register_jitable(**SUBROUTINE_OPTIONS)(function)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Looking for garbage among the compiler's many objects would take a tenth of its time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


class _InlinedOnly(JITCodeLibrary):
    """Code that runs only inside its callers, so it is optimised and assembled only there."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)  # it has no address

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _SubroutineCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _InlinedOnly(self.state.targetctx.codegen(), "subroutine")
        return super().define_pipelines()


SUBROUTINE_OPTIONS = {
    "error_model": "numpy",
    "forceinline": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": _SubroutineCompiler,
}


note_source(kernel)
