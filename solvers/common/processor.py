"""Two processor instructions that Numba has no name for."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def fused_multiply_add(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x y + z, rounded once."""
    real = numba.float64
    return real(real, real, real), lambda _, builder, __, arguments: builder.fma(*arguments)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array.flat[index] into the cache. It is only a hint, so any index is safe."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, to keep, as data
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit
