"""Kernels whose sums may be reordered, which lets the compiler use vector instructions for them."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from clickrank.kernels import Function

_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def vector_kernel(function: Function) -> Function:
    """As `kernel`, for code that meets no NaN or infinity. Its last digits may differ between processors."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))


@_intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """In a kernel: start to bring this entry's cache line in, for writing. It changes no result."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, word = context.make_array(matrix)(context, builder, arguments[0]), ir.IntType(32)
        address = cgutils.get_item_pointer(context, builder, matrix, array, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), word(1), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(matrix, types.intp, types.intp), emit
