"""The one way in which the project compiles a kernel."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, without the GIL, and cache the machine code on disk.

    Kernels are serial: callers spread them over a thread pool, which survives `fork` and gives
    sums that do not depend on the number of threads. numba notices changes only in a kernel's own
    file: after editing one that other files call, run `make clean`. Give `_nrt=False` to a
    kernel that allocates nothing, as counting references to arrays can take most of its time.
    """
    if function is None:
        return lambda decorated: kernel(decorated, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**options)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """A part of kernels that allocates nothing. It compiles sooner, as Python cannot call it."""
    return register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
