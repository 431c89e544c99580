"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs.

    Each distinct set of argument types compiles again, which a new user waits for: pass one dtype and layout.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
