"""The one way in which the project compiles a kernel."""

from collections.abc import Callable
from typing import Any

import numba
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
    return dispatcher


def subroutine(function: Callable[..., Any]) -> Any:
    """A part of kernels that allocates nothing. It compiles sooner, as Python cannot call it."""
    note_source(function)
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)


note_source(kernel)
