"""Matrix products and Cholesky's method for loops that allocate nothing: each writes into its arguments.

Every product has the form X Y', so both factors are read along their rows. All arrays are C-ordered.
"""

import math
from typing import Any

import numpy as np

from bellproof.solvers.common.compiled import in_place, inner
from bellproof.solvers.common.validate import Floats

SMALL = 200
"""Up to this many multiplications, a call to BLAS costs more than it saves."""
BAND = 36
"""A symmetric product is computed this many rows at a time, as far as the diagonal."""

fused = inner(fastmath={"contract"})
"""Compiles a function that only kernels call, in which x y + z may be rounded once."""
fused_inline = inner(fastmath={"contract"}, forceinline=True)
pasted = inner(fastmath={"contract"}, inline="always")
"""The same, pasted into its callers as text, so that the kernels that it calls aren't optimised once more."""
fused_entry = in_place(fastmath={"contract"})
"""The same, for a function that Python calls."""
summing = inner(fastmath={"contract", "reassoc"}, forceinline=True)
"""The same, for a sum that may be taken in any order."""


@fused_inline
def span(start: int, stop: int) -> Any:
    """range(start, stop), unsigned. Numba vectorises no loop whose index might be negative."""
    return range(np.uintp(start), np.uintp(stop))


@fused_inline
def fill(x: Floats, value: float) -> None:
    """Set every entry of a vector or matrix."""
    for i in range(x.size):
        x.flat[i] = value


@fused_inline
def copy(source: Floats, target: Floats) -> None:
    """Fill `target` from an array of the same shape."""
    for i in range(target.size):
        target.flat[i] = source.flat[i]


@fused
def place(U: Floats, M: Floats, row: int, column: int) -> None:
    """Write all of U into M, at the given corner."""
    for i in range(len(U)):
        for j in span(0, U.shape[1]):
            M[np.uintp(row + i), np.uintp(column) + j] = U[i, j]


@fused
def take(M: Floats, row: int, column: int, U: Floats) -> None:
    """Fill U from M, from the given corner."""
    for i in range(len(U)):
        for j in span(0, U.shape[1]):
            U[i, j] = M[np.uintp(row + i), np.uintp(column) + j]


@fused
def take_transposed(M: Floats, row: int, column: int, U: Floats) -> None:
    """Fill U' from M, from the given corner."""
    for i in range(len(U)):
        for j in range(U.shape[1]):
            U[i, j] = M[np.uintp(row + j), np.uintp(column + i)]


@summing
def dot(x: Floats, y: Floats) -> float:
    """x'y, over the length of x."""
    total = 0.0
    for k in range(len(x)):
        total += x[k] * y[k]
    return total


@fused_inline
def term(x: Floats, k: int, row: int) -> tuple[float, Any]:
    """x[k] and the index row + k; past the end of x, zero and an index that is in range."""
    return (x[k], np.uintp(row + k)) if k < len(x) else (0.0, np.uintp(row))


@fused_inline
def accumulate(x: Floats, M: Floats, row: int, column: int, out: Floats) -> None:
    """out += x' M[row:, column:], over the lengths of x and of `out`. Four rows share each pass."""
    for k in range(0, len(x), 4):
        (a, i), (b, l) = term(x, k, row), term(x, k + 1, row)
        (c, m), (d, n) = term(x, k + 2, row), term(x, k + 3, row)
        for j in span(0, len(out)):
            at = np.uintp(column) + j
            out[j] = out[j] + a * M[i, at] + b * M[l, at] + c * M[m, at] + d * M[n, at]


@inner(_nrt=True)  # np.dot compiles only where references are counted
def _call_blas(X: Floats, Y: Floats, out: Floats) -> None:
    np.dot(X, Y.T, out)


@fused
def product(X: Floats, Y: Floats, out: Floats) -> None:
    """out = X Y'."""
    if X.size * len(Y) > SMALL:
        _call_blas(X, Y, out)
        return
    for i in range(len(X)):
        for j in range(len(Y)):
            out[i, j] = dot(X[i], Y[j])


@fused
def add_symmetric(base: Floats, sign: float, X: Floats, Y: Floats, out: Floats, scratch: Floats) -> None:
    """out = base + sign X Y', from their lower triangles, so exactly symmetric.

    `out` may be `base`. `scratch` is a vector with room for BAND rows of `out`.
    """
    for start in range(0, len(X), BAND):
        stop = min(start + BAND, len(X))
        band = scratch[: (stop - start) * stop].reshape(stop - start, stop)
        product(X[start:stop], Y[:stop], band)
        for i in span(start, stop):
            for j in span(0, i + np.uintp(1)):
                out[i, j] = out[j, i] = base[i, j] + sign * band[i - np.uintp(start), j]


@fused
def cholesky(M: Floats, scratch: Floats) -> bool:
    """Overwrite [S X] with [E, E'^-1 X], where E'E = S. False if S isn't positive definite and finite.

    Only the upper triangle of S is read or written.
    """
    for i in range(len(M)):
        row = M[i, i:]
        for k in range(i):
            scratch[k] = -M[k, i]
        accumulate(scratch[:i], M, 0, i, row)
        if not 0 < row[0] < math.inf:
            return False
        inverse = 1 / math.sqrt(row[0])
        for j in range(len(row)):
            row[j] *= inverse
    return True


@fused_entry
def exceeds(M: Floats, share: float, sizes: Floats, square: Floats, scratch: Floats) -> bool:
    """Whether M - share diag(sizes) is positive definite. `square` is scratch of M's shape."""
    copy(M, square)
    for i in range(len(M)):
        square[i, i] -= share * sizes[i]
    return cholesky(square, scratch)
