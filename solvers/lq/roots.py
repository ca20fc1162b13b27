"""Covariances held as square roots, P = S S', and the compiled operations on them.

A column of S is an independent source of uncertainty. Columns may differ in size by any factor, so every
operation keeps each column accurate relative to itself. A sum that cancels to rounding level is set to
zero: left in place, the rounding of a huge column would pass for a real one.
"""

import math

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq.dense import EPS

TINY = 1e-162
"""The square of anything smaller is zero."""

in_place = kernel(_nrt=False, fastmath={"contract"})
"""Compiles a function that allocates nothing, so that its array views cost no reference counting."""


@kernel(_nrt=False, forceinline=True)
def copy(source: Floats, target: Floats) -> None:
    """Overwrite one matrix with another."""
    for i in range(target.shape[0]):
        for j in range(target.shape[1]):
            target[i, j] = source[i, j]


@kernel(_nrt=False, forceinline=True, fastmath={"reassoc", "contract"})
def dot(x: Floats, y: Floats) -> float:
    """x'y, over the length of x."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@kernel(_nrt=False, forceinline=True, fastmath={"reassoc", "contract"})
def _clean_dot(x: Floats, y: Floats, noise: float) -> float:
    """x'y, or zero if that is below `noise` times |x|'|y|."""
    total = size = 0.0
    for i in range(len(x)):
        term = x[i] * y[i]
        total += term
        size += abs(term)
    return 0.0 if abs(total) < noise * size else total


@in_place
def multiply(A: Floats, S: Floats, out: Floats, first: int, column: Floats, noise: float) -> None:
    """Write A S into `out`, from its row `first` on. `column` is scratch, at least as long as S."""
    for j in range(S.shape[1]):
        for k in range(len(S)):
            column[k] = S[k, j]
        for i in range(len(A)):
            out[first + i, j] = _clean_dot(A[i], column, noise)


@in_place
def square(S: Floats, P: Floats) -> None:
    """P = S S', exactly symmetric."""
    for i in range(len(S)):
        for j in range(i + 1):
            P[i, j] = P[j, i] = dot(S[i], S[j])


@in_place
def triangularise(M: Floats, rows: int, pivots: Bools, scratch: Floats, noise: float) -> int:
    """Make the first `rows` rows of M lower triangular, keeping M M'. Returns their rank.

    Householder reflections act on the columns, each pivoting on its row's largest entry. A row that
    depends on earlier ones takes no new column, and is marked False in `pivots`.
    """
    rank = 0
    for r in range(rows):
        best, largest, end = rank, 0.0, rank
        for j in range(rank, M.shape[1]):
            if M[r, j] != 0:
                end = j + 1
                if not abs(M[r, j]) <= largest:
                    best, largest = j, abs(M[r, j])
        row = M[r, rank:end]
        pivots[r] = not largest < TINY
        if not pivots[r]:
            for j in range(len(row)):
                row[j] = 0.0
            continue
        sign = math.copysign(1.0, M[r, best])
        for i in range(r, len(M)):
            M[i, best], M[i, rank] = M[i, rank], M[i, best]
            M[i, rank] *= sign
        unit, inverse = scratch[: len(row)], 1 / largest
        for j in range(len(row)):
            unit[j], row[j] = row[j] * inverse, 0.0
        length = math.sqrt(dot(unit, unit))
        row[0], inverse, weight = largest * length, 1 / length, length / (length + 1)
        for j in range(len(unit)):
            unit[j] *= inverse
        for i in range(r + 1, len(M)):
            other = M[i, rank:end]
            along = _clean_dot(unit, other, noise)
            step = (other[0] + along) * weight
            for j in range(len(unit)):
                new = other[j] - step * unit[j]
                other[j] = 0.0 if abs(new) < noise * abs(other[j]) else new
            other[0] = along
        rank += 1
    return rank


@in_place
def _cholesky(P: Floats, S: Floats, left: Floats) -> None:
    """S S' = P, taking the largest remaining variance first. `left` is scratch for those variances."""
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
        S[best, k] = math.sqrt(left[best])
        left[best] = -math.inf
        for i in range(n):
            if left[i] > -math.inf:
                entry = 0.5 * P[i, best] + 0.5 * P[best, i]
                rest = entry - dot(S[i, :k], S[best])
                if abs(rest) > rounding * abs(entry):
                    limit = math.sqrt(max(left[i] + rounding * P[i, i], 0.0))
                    S[i, k] = min(max(rest / S[best, k], -limit), limit)
                    left[i] -= S[i, k] ** 2


@kernel
def factor(stack: Floats, noise: float) -> tuple[Floats, Bools]:
    """Lower-triangular roots of a stack of covariances, and whether each squares back to its matrix."""
    count, n, _ = stack.shape
    roots, faithful = np.zeros(stack.shape), np.empty(count, np.bool_)
    scratch, pivots = np.empty(n), np.empty(n, np.bool_)
    for t in range(count):
        P, S = stack[t], roots[t]
        _cholesky(P, S, scratch)
        triangularise(S, n, pivots, scratch, noise)
        faithful[t] = True
        for i in range(n):
            scratch[i] = math.sqrt(P[i, i])
        for i in range(n):
            for j in range(n):
                if not abs(dot(S[i], S[j]) - P[i, j]) <= 1e-12 * scratch[i] * scratch[j]:
                    faithful[t] = False
    return roots, faithful


@in_place
def is_close(S: Floats, anchor: Floats, scratch: Floats, tolerance: float) -> bool:
    """Whether each column of S is within `tolerance` of the anchor's, relative to itself, in any units."""
    for i in range(len(S)):
        size = 0.0
        for j in range(len(S)):
            size = max(size, abs(S[i, j]))
        if abs(S[i, i] - anchor[i, i]) > tolerance * size:
            return False
        scratch[i] = 1 / max(size, TINY)
    for j in range(len(S)):
        size = change = 0.0
        for i in range(len(S)):
            size = max(size, abs(S[i, j]) * scratch[i])
            change = max(change, abs(S[i, j] - anchor[i, j]) * scratch[i])
        if not change <= tolerance * size:
            return False
    return True
