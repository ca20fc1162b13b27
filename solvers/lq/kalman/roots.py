"""Covariances held as square roots, P = U'U, and the compiled operations on them.

A row of U is an independent source of uncertainty. Rows may differ in size by any factor, so every
operation keeps each row accurate relative to itself. A sum below `noise` times its terms is set to zero:
left in place, the rounding of a huge row would pass for a real one.
"""

import math

import numpy as np

from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq.dense import EPS
from bellproof.solvers.lq.kalman.products import (
    accumulate,
    add_symmetric,
    fill,
    fused,
    fused_entry,
    pasted,
    product,
    span,
    summing,
    take_transposed,
    term,
)

NOISE = 2.0**-46
TINY = 1e-162
"""The square of anything smaller is zero."""


@summing
def _size(x: Floats, y: Floats) -> float:
    """|x|'|y|."""
    total = 0.0
    for k in range(len(x)):
        total += abs(x[k] * y[k])
    return total


@fused
def multiply(U: Floats, X: Floats, out: Floats, noise: float, scratch: Floats) -> None:
    """out = U X'. The terms of an entry are added up only where a bound on them leaves it in doubt."""
    product(U, X, out)
    largest = scratch[: X.shape[1]]
    fill(largest, 0.0)
    for j in range(len(X)):
        for k in range(len(largest)):
            largest[k] = max(largest[k], abs(X[j, k]))
    for i in range(len(U)):
        bound = noise * _size(U[i], largest)
        for j in range(len(X)):
            if 0 < abs(out[i, j]) < bound and abs(out[i, j]) < noise * _size(U[i], X[j]):
                out[i, j] = 0.0


@fused_entry
def square(U: Floats, P: Floats, transposed: Floats, scratch: Floats) -> None:
    """P = U'U, exactly symmetric."""
    take_transposed(U, 0, 0, transposed)
    fill(P, 0.0)
    add_symmetric(P, 1.0, transposed, transposed, P, scratch)


@pasted
def _reflect(
    rows: Floats, c: int, x: Floats, best: int, length: float, noise: float, scratch: Floats
) -> None:
    """Right of column c, apply the reflection that takes x to its entry `best`; then move that row first."""
    along, step, columns = scratch[1], scratch[2], span(c + 1, rows.shape[1])
    size = step
    for j in columns:
        along[j] = size[j] = 0.0
    for k in range(0, len(x), 2):
        (a, i), (b, l) = term(x, k, 0), term(x, k + 1, 0)
        for j in columns:
            first, second = a * rows[i, j], b * rows[l, j]
            along[j] += first + second
            size[j] += abs(first) + abs(second)
    inverse, sign, weight = 1 / length, math.copysign(1.0, x[best]), -1 / (length + abs(x[best]))
    for j in columns:
        along[j] = 0.0 if abs(along[j]) < noise * size[j] else along[j] * inverse
        step[j] = (along[j] + sign * rows[best, j]) * weight
    for k in range(len(x)):
        factor = x[k]
        if factor != 0:
            for j in columns:
                new = rows[k, j] + factor * step[j]
                rows[k, j] = 0.0 if abs(new) < noise * abs(rows[k, j]) else new
    for j in columns:
        rows[best, j], rows[0, j] = rows[0, j], along[j]


@fused
def triangularise(M: Floats, dense: int, pivots: Bools, noise: float, scratch: Floats) -> None:
    """Make the first len(pivots) columns of M upper triangular, keeping M'M. `scratch` has three long rows.

    Below its first `dense` rows, M must be upper triangular already. Each Householder reflection pivots on
    its column's largest entry. A column that depends on earlier ones takes no row, and is False in `pivots`.
    """
    rank = 0
    for c in range(len(pivots)):
        rows = M[rank : dense + c + 1]
        x, best, largest, total = scratch[0, : len(rows)], 0, 0.0, 0.0
        for k in range(len(rows)):
            x[k], rows[k, c] = rows[k, c], 0.0
            total += x[k] * x[k]
            best = k if abs(x[k]) > largest else best
            largest = max(largest, abs(x[k]))
        pivots[c] = largest >= TINY or math.isnan(total)
        if not pivots[c]:
            continue
        scale = 1.0
        if not 1e-100 < largest < 1e100:
            scale, total = largest, 0.0
            for k in range(len(x)):
                x[k] /= scale
                total += x[k] * x[k]
        _reflect(rows, c, x, best, math.sqrt(total), noise, scratch)
        rows[0, c] = math.sqrt(total) * scale
        rank += 1


@pasted
def _pivoted_cholesky(P: Floats, U: Floats, left: Floats, column: Floats) -> None:
    """U'U = P, taking the largest remaining variance first. U starts as zeros; the rest is scratch."""
    n = len(P)
    rounding = 4 * n * EPS
    for i in range(n):
        left[i] = P[i, i]
    for k in range(n):
        best = -1
        for i in range(n):
            if left[i] > max(rounding * P[i, i], 0.0) and (best < 0 or left[i] > left[best]):
                best = i
        if best < 0:
            return
        for i in range(k):
            column[i] = U[i, best]
        accumulate(column[:k], U, 0, 0, U[k])
        pivot, left[best] = math.sqrt(left[best]), -math.inf
        for i in range(n):
            rest, U[k, i] = P[best, i] - U[k, i], 0.0
            if abs(rest) > rounding * abs(P[best, i]):
                limit = math.sqrt(max(left[i] + rounding * P[i, i], 0.0))
                U[k, i] = min(max(rest / pivot, -limit), limit)
                left[i] -= U[k, i] * U[k, i]
        U[k, best] = pivot


@fused_entry
def _factor(stack: Floats, roots: Floats, pivots: Bools, scratch: Floats) -> None:
    for t in range(len(stack)):
        _pivoted_cholesky(stack[t], roots[t], scratch[0], scratch[1])
        triangularise(roots[t], len(pivots), pivots, NOISE, scratch)


def root(P: Floats) -> Floats:
    """An upper-triangular U with U'U = P, for a symmetric semidefinite matrix or for each of a stack."""
    n, U = P.shape[-1], np.zeros(P.shape)
    _factor(P.reshape(-1, n, n), U.reshape(-1, n, n), np.empty(n, np.bool_), np.empty((3, n)))
    return U


@fused
def is_close(U: Floats, anchor: Floats, tolerance: float, scratch: Floats) -> bool:
    """Whether each row of U is within `tolerance` of the anchor's, relative to itself, in any units."""
    for j in range(len(U)):
        size = 0.0
        for i in range(len(U)):
            size = max(size, abs(U[i, j]))
        scratch[j] = 1 / max(size, TINY)
    for i in range(len(U)):
        size = change = 0.0
        for j in range(len(U)):
            size = max(size, abs(U[i, j]) * scratch[j])
            change = max(change, abs(U[i, j] - anchor[i, j]) * scratch[j])
        if not change <= tolerance * size:
            return False
    return True
