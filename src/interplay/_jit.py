"""The one way that kernels are compiled.

Numba's disk cache notices changes to a kernel's own file only, so a kernel calls no compiled function
from another file. Python joins the kernels together.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: bool) -> Any:
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)


def _cached(compiled: Any) -> Any:
    with suppress(RuntimeError):  # No folder is writable: compile again in each process.
        compiled.enable_caching()
    return compiled


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    return cast(Function, _cached(_compile(function, _nrt=True)))


def tight_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references, at an atomic operation a slice."""
    return cast(Function, _cached(_compile(function, _nrt=False)))


def subroutine(function: Function) -> Function:
    """A function that only kernels call, and that allocates nothing."""
    return cast(Function, _compile(function, _nrt=False, no_cpython_wrapper=True))


def inlined(function: Function) -> Function:
    """A subroutine of an inner loop."""
    return cast(Function, _compile(function, _nrt=False, no_cpython_wrapper=True, forceinline=True))
