"""A small dense simplex method for the one linear program that pruning needs.

Is a vector w anywhere above the vectors u_k? With d_k = u_k - w,

    minimise delta   subject to   sum_k lambda_k d_k + delta - slack = 0,   sum_k lambda_k = 1,

over lambda >= 0 and slack >= 0. Any feasible lambda shows that w is at most delta above a mixture of the u_k.
The multipliers of the first n rows are a belief, at which w may be seen to win. The caller checks either
certificate from the vectors themselves, so no error made here can reach a result.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.inner import inner

SLACK = -1
SMALLEST_PIVOT = 1e-12
INFEASIBILITY = 1e-15


class Basis(NamedTuple):
    """`inverse[c, r]` is entry (r, c) of the basis inverse, so `inverse[n]` holds the basic variables.

    Position r holds lambda_k if `holds[r]` is k, and otherwise a slack or delta, which never leaves its place.
    """

    inverse: Floats
    holds: Ints
    column: Floats


@kernel
def new_basis(n: int) -> Basis:
    """Room for a program over n states."""
    return Basis(np.empty((n + 1, n + 1)), np.empty(n + 1, np.int64), np.empty(n + 1))


@inner(forceinline=True)
def begin(basis: Basis, vectors: Floats, k: int, w: Floats) -> int:
    """Start from lambda_k = 1, and return the position of delta."""
    inverse, holds, _ = basis
    n, top = len(w), 0
    for s in range(n):
        if w[s] - vectors[k, s] > w[top] - vectors[k, top]:
            top = s
    delta = w[top] - vectors[k, top]
    for c in range(n):
        for r in range(n + 1):
            inverse[c, r] = 0.0
    for s in range(n):
        inverse[s, s] = -1.0
        inverse[top, s] = 1.0
        inverse[n, s] = vectors[k, s] - w[s] + delta
        holds[s] = SLACK
    inverse[top, top], inverse[n, top], inverse[n, n], holds[n] = 1.0, delta, 1.0, k
    return top


@inner(forceinline=True)
def enter_vector(basis: Basis, top: int, vectors: Floats, k: int, w: Floats) -> bool:
    """Bring lambda_k into the basis; False if no pivot is safe."""
    inverse, _, column = basis
    n = len(w)
    for r in range(n + 1):
        column[r] = inverse[n, r]
    for s in range(n):
        d = vectors[k, s] - w[s]
        for r in range(n + 1):
            column[r] += d * inverse[s, r]
    return _pivot(basis, top, k)


@inner(forceinline=True)
def enter_slack(basis: Basis, top: int, s: int) -> bool:
    """Bring state s's slack into the basis; False if no pivot is safe."""
    inverse, _, column = basis
    for r in range(len(column)):
        column[r] = -inverse[s, r]
    return _pivot(basis, top, SLACK)


@inner
def _pivot(basis: Basis, top: int, entering: int) -> bool:
    """Harris's ratio test: of the rows that nearly tie, the one with the largest pivot leaves."""
    inverse, holds, column = basis
    n = len(column) - 1
    step, leaving, pivot = np.inf, -1, SMALLEST_PIVOT
    for r in range(n + 1):
        if r != top and column[r] > SMALLEST_PIVOT:
            step = min(step, (max(inverse[n, r], 0.0) + INFEASIBILITY) / column[r])
    for r in range(n + 1):
        if r != top and column[r] > pivot and inverse[n, r] <= step * column[r]:
            leaving, pivot = r, column[r]
    if leaving < 0:
        return False
    inverse[n, leaving] = max(inverse[n, leaving], 0.0)
    for c in range(n + 1):
        if inverse[c, leaving] != 0:
            factor = inverse[c, leaving] / pivot
            for r in range(n + 1):
                inverse[c, r] -= factor * column[r]
            inverse[c, leaving] = factor
    holds[leaving] = entering
    return True
