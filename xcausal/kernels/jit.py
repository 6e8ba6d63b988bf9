"""All numba policy."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Full fastmath would assume that there is no NaN, and NaN marks a gap. Threads come from the
# caller: numba's own can abort the process when Dask's threads enter them.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}
_INNER: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if anywhere is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a loop that only compiled code calls, and that allocates nothing.

    It needs no entry from Python and no reference counts, which cost more than a short loop does.
    """
    return cast(Function, numba.njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """An `inner` loop so short that a call would cost more than the loop."""
    return cast(Function, numba.njit(forceinline=True, **_INNER)(function))
