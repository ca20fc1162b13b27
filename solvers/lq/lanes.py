"""Blocks of WIDTH consecutive floats, held in vector registers inside compiled loops.

Numba vectorises a loop by itself, but on rows of ten or twenty entries the set-up of each loop costs more
than its arithmetic. Here a matrix is padded with zeros to whole blocks, and the loops step through those.
LLVM maps a block onto whatever registers the processor has. Nothing checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bellproof.solvers.common.validate import Floats

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_ZEROS = _VECTOR([0.0] * WIDTH)


class _Block(types.Type):
    """Numba's name for a block."""


_BLOCK = _Block("Block")
register_model(_Block)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def padded(rows: int, *groups: int) -> Floats:
    """Zeros with room in each row for these groups of columns, each rounded up to whole blocks."""
    columns = 0
    for group in groups:
        columns += group + -group % WIDTH
    if rows * columns < 128:
        return np.zeros((rows, columns))
    memory = np.zeros(rows * columns + 8)
    start = -memory.ctypes.data % 64 // 8  # no block straddles two cache lines
    return memory[start : start + rows * columns].reshape(rows, columns)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    entry = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(entry, _VECTOR.as_pointer())


def _call(builder: Any, name: str, *blocks: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(blocks))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), blocks
    )


def _repeat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_ZEROS, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, _ZEROS, ir.VectorType(ir.IntType(32), WIDTH)([0] * WIDTH))


@intrinsic
def zeros(_: Any) -> Any:
    """A block of zeros."""
    return _BLOCK(), lambda *_: _ZEROS


@intrinsic
def load(_: Any, M: Any, i: Any, j: Any) -> Any:
    """M[i, j : j + WIDTH], for a matrix whose rows are contiguous."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _BLOCK(M, types.intp, types.intp), build


@intrinsic
def store(_: Any, M: Any, i: Any, j: Any, x: Any) -> Any:
    """M[i, j : j + WIDTH] = x."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(M, types.intp, types.intp, _BLOCK), build


@intrinsic
def add(_: Any, x: Any, y: Any, times: Any) -> Any:
    """x + times y."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, times = arguments
        return _call(builder, "fmuladd", _repeat(builder, times), y, x)

    return _BLOCK(_BLOCK, _BLOCK, types.float64), build


@intrinsic
def add_size(_: Any, x: Any, y: Any, times: Any) -> Any:
    """x + |times y|."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, times = arguments
        return _call(
            builder, "fmuladd", _call(builder, "fabs", _repeat(builder, times)), _call(builder, "fabs", y), x
        )

    return _BLOCK(_BLOCK, _BLOCK, types.float64), build


@intrinsic
def clean(_: Any, x: Any, size: Any, noise: Any) -> Any:
    """x, with zeros where |x| < noise |size|."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, size, noise = arguments
        floor = builder.fmul(_repeat(builder, noise), _call(builder, "fabs", size))
        return builder.select(builder.fcmp_ordered("<", _call(builder, "fabs", x), floor), _ZEROS, x)

    return _BLOCK(_BLOCK, _BLOCK, types.float64), build
