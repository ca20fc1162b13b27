"""Covariances held as square roots, P = U'U, and the compiled operations on them.

A row of U is an independent source of uncertainty. Rows may differ in size by any factor, so every
operation keeps each row accurate relative to itself. A sum below `noise` times its terms is set to zero:
left in place, the rounding of a huge row would pass for a real one. Working arrays come from `lanes.padded`.
"""

import math
from typing import Any

import numpy as np

from bellproof.solvers.common.compiled import in_place, inlined
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq.dense import EPS
from bellproof.solvers.lq.lanes import WIDTH, add, add_size, clean, load, store, zeros

TINY = 1e-162
"""The square of anything smaller is zero."""

fused = in_place(fastmath={"contract"})
"""Compiles a function in which x y + z may be rounded once."""
fused_inline = inlined(fastmath={"contract"}, no_cpython_wrapper=True)
"""The same, for a helper that only compiled code may call."""


@fused_inline
def copy(source: Floats, target: Floats) -> None:
    """Fill `target` from the top left corner of `source`."""
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            target[i, j] = source[i, j]


@fused_inline
def transpose(source: Floats, target: Floats) -> None:
    """Write source' into the top left corner of `target`."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[j, i] = source[i, j]


@fused_inline
def place(U: Floats, M: Floats, row: int, column: int) -> None:
    """Write all of U into M, at the given corner."""
    for j in range(0, U.shape[1], WIDTH):
        for i in range(len(U)):
            store(M, row + i, column + j, load(U, i, j))


@fused_inline
def take(M: Floats, row: int, column: int, U: Floats) -> None:
    """Fill U from M, from the given corner."""
    for j in range(0, U.shape[1], WIDTH):
        for i in range(len(U)):
            store(U, i, j, load(M, row + i, column + j))


@fused_inline
def size_of(x: Floats, X: Floats, j: int) -> Any:
    """The block at column j of |x|'|X|."""
    size = zeros()
    for k in range(np.uintp(len(X))):
        size = add_size(size, load(X, k, j), x[k])
    return size


@fused_inline
def _combine(x: Floats, first: int, X: Floats, j: int, noise: float) -> Any:
    """The block at column j of x'X, for x zero before `first`. Two running sums overlap their latencies."""
    even = odd = zeros()
    k, one, end = np.uintp(first), np.uintp(1), np.uintp(len(X))
    while k + one < end:
        even, odd = add(even, load(X, k, j), x[k]), add(odd, load(X, k + one, j), x[k + one])
        k += one + one
    if k < end:
        even = add(even, load(X, k, j), x[k])
    total = add(even, odd, 1.0)
    return clean(total, size_of(x, X, j), noise) if noise else total


@fused
def multiply(U: Floats, X: Floats, out: Floats, noise: float) -> None:
    """Write U X into the top left corner of `out`."""
    for i in range(len(U)):
        first = 0
        while first < len(X) and U[i, first] == 0:
            first += 1
        for j in range(0, X.shape[1], WIDTH):
            store(out, i, j, _combine(U[i], first, X, j, noise))


@fused
def square(U: Floats, P: Floats, scratch: Floats) -> None:
    """P = U'U, exactly symmetric."""
    for i in range(len(P)):
        for j in range(0, i + 1, WIDTH):
            total = zeros()
            for k in range(len(U)):
                total = add(total, load(U, k, j), U[k, i])
            store(scratch, i, j, total)
    for i in range(len(P)):
        for j in range(i + 1):
            P[i, j] = P[j, i] = scratch[i, j]


@fused_inline
def _rescale(x: Floats, factor: float) -> float:
    """Multiply x by the factor. Returns x'x."""
    total = 0.0
    for k in range(len(x)):
        x[k] *= factor
        total += x[k] * x[k]
    return total


@fused
def triangularise(M: Floats, columns: int, dense: int, pivots: Bools, scratch: Floats, noise: float) -> None:
    """Make the first `columns` columns of M upper triangular, keeping M'M.

    Below its first `dense` rows, M must be upper triangular already. Each Householder reflection pivots on
    its column's largest entry. A column that depends on earlier ones takes no row, and is False in `pivots`.
    """
    rank = 0
    for c in range(columns):
        rows, column = M[rank : dense + c + 1], np.uintp(c)
        x, best, largest, total, scale = scratch[: len(rows)], np.uintp(0), 0.0, 0.0, 1.0
        for k in range(np.uintp(len(rows))):
            entry = rows[k, column]
            x[k], rows[k, column] = entry, 0.0
            total += entry * entry
            best = np.uintp(k) if abs(entry) > largest else best
            largest = max(largest, abs(entry))
        pivots[c] = not (largest < TINY and total < 1)
        if not pivots[c]:
            continue
        if not 1e-100 < largest < 1e100:
            scale = largest
            total = _rescale(x, 1 / scale)
        length, sign = math.sqrt(total), math.copysign(1.0, x[best])
        inverse, weight = 1 / length, -1 / (length + abs(x[best]))
        for j in range((c + 1) // WIDTH * WIDTH, M.shape[1], WIDTH):
            along = add(zeros(), _combine(x, np.intp(0), rows, j, noise), inverse)
            step = add(zeros(), add(along, load(rows, best, j), sign), weight)
            for k in range(np.uintp(len(rows))):
                block = load(rows, k, j)
                new = add(block, step, x[k])
                store(rows, k, j, clean(new, block, noise) if noise else new)
            store(rows, best, j, load(rows, 0, j))
            store(rows, 0, j, along)
        rows[0, column] = length * scale
        rank += 1


@fused_inline
def _cholesky(P: Floats, U: Floats, left: Floats, column: Floats) -> None:
    """U'U = P, taking the largest remaining variance first. `left` and `column` are scratch."""
    n = len(P)
    rounding = 4 * n * EPS
    for i in range(n):
        left[i] = P[i, i]
        for j in range(n):
            U[i, j] = 0.0
    for k in range(n):
        best = -1
        for i in range(n):
            if left[i] > max(rounding * P[i, i], 0.0) and (best < 0 or left[i] > left[best]):
                best = i
        if best < 0:
            return
        for i in range(k):
            column[i] = U[i, best]
        for j in range(0, n, WIDTH):
            store(U, k, j, _combine(column, np.intp(0), U[:k], j, 0.0))
        pivot, left[best] = math.sqrt(left[best]), -math.inf
        for i in range(n):
            entry = 0.5 * P[i, best] + 0.5 * P[best, i]
            rest, U[k, i] = entry - U[k, i], 0.0
            if left[i] > -math.inf and abs(rest) > rounding * abs(entry):
                limit = math.sqrt(max(left[i] + rounding * P[i, i], 0.0))
                U[k, i] = min(max(rest / pivot, -limit), limit)
                left[i] -= U[k, i] * U[k, i]
        U[k, best] = pivot


@fused
def factor(stack: Floats, roots: Floats, faithful: Bools, room: Floats, pivots: Bools, noise: float) -> None:
    """Upper-triangular roots of a stack of covariances, and whether each squares back to its matrix.

    `room` is padded scratch of 2n + 2 rows.
    """
    n = len(pivots)
    U, squared, scratch = room[:n], room[n : 2 * n], room[2 * n]
    for t in range(len(stack)):
        P = stack[t]
        _cholesky(P, U, scratch, room[2 * n + 1])
        triangularise(U, n, n, pivots, scratch, noise)
        square(U, roots[t], squared)
        faithful[t] = True
        for i in range(n):
            scratch[i] = math.sqrt(P[i, i])
        for i in range(n):
            for j in range(n):
                faithful[t] &= abs(roots[t, i, j] - P[i, j]) <= 1e-12 * scratch[i] * scratch[j]
        copy(U, roots[t])


@fused_inline
def is_close(U: Floats, anchor: Floats, scratch: Floats, tolerance: float) -> bool:
    """Whether each row of U is within `tolerance` of the anchor's, relative to itself, in any units."""
    for j in range(len(U)):
        size = 0.0
        for i in range(len(U)):
            size = max(size, abs(U[i, j]))
        if abs(U[j, j] - anchor[j, j]) > tolerance * size:
            return False
        scratch[j] = 1 / max(size, TINY)
    for i in range(len(U)):
        size = change = 0.0
        for j in range(len(U)):
            size = max(size, abs(U[i, j]) * scratch[j])
            change = max(change, abs(U[i, j] - anchor[i, j]) * scratch[j])
        if not change <= tolerance * size:
            return False
    return True
