"""Kernels whose sums may be reordered, which lets the compiler use vector instructions for them."""

from typing import cast

import numba

from clickrank.kernels import Function


def vector_kernel(function: Function) -> Function:
    """As `kernel`, for code that meets no NaN or infinity. Its last digits may differ between processors."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))
