"""A small dense simplex method for the one linear program that pruning needs.

Is a vector w anywhere above the vectors u_k? With d_k = u_k - w,

    minimise delta   subject to   sum_k lambda_k d_k + delta - slack = 0,   sum_k lambda_k = 1,

over lambda >= 0 and slack >= 0. Any feasible lambda shows that w is at most delta above a mixture of the u_k.
The multipliers of the first n rows are a belief, at which w may be seen to win. The caller checks either
certificate from the vectors themselves, so no error made here can reach a result.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Floats, Ints

SLACK = -1
SMALLEST_PIVOT = 1e-12
INFEASIBILITY = 1e-15
MOST_NUMBERS = 2**24


class Basis(NamedTuple):
    """Position r holds lambda_k if `holds[r]` is k, and otherwise a slack or delta, which never leaves.

    Column s of the basis inverse is minus a unit vector until state s's slack first leaves. Only the other
    columns are stored: `inverse[0]` is the last one, which holds the basic variables, and `inverse[c]` is
    that of state `state_of[c]`. So a pivot's cost grows with the number of states, and not its square.
    """

    inverse: Floats
    state_of: Ints  # entry 0 counts the stored columns
    implicit: Floats  # 1 for a state whose column isn't stored, else 0
    holds: Ints
    column: Floats


@kernel
def new_basis(n: int) -> Basis:
    """Room for a program over n states."""
    most = min(n + 1, 1024, 2 + MOST_NUMBERS // n)
    inverse, holds = np.empty((most, n + 1)), np.empty(n + 1, np.int64)
    return Basis(inverse, np.empty(most, np.int64), np.empty(n), holds, np.empty(n + 1))


@inner(forceinline=True)
def begin(basis: Basis, vectors: Floats, k: int, w: Floats) -> int:
    """Start from lambda_k = 1, and return the position of delta."""
    inverse, state_of, implicit, holds, _ = basis
    n, top, delta = len(w), 0, -np.inf
    for s in range(n):
        if w[s] - vectors[k, s] > delta:
            top, delta = s, w[s] - vectors[k, s]
    for s in range(n):
        inverse[0, s], inverse[1, s] = vectors[k, s] - w[s] + delta, 1.0
        implicit[s], holds[s] = 1.0, SLACK
    inverse[0, top], inverse[0, n], inverse[1, n], holds[n] = delta, 1.0, 0.0, k
    state_of[0], state_of[1], implicit[top] = 2, top, 0.0
    return top


@inner(forceinline=True)
def enter_vector(basis: Basis, top: int, vectors: Floats, k: int, w: Floats) -> bool:
    """Bring lambda_k into the basis; False if no pivot is safe."""
    inverse, state_of, implicit, _, column = basis
    n = len(w)
    for r in range(n):
        column[r] = inverse[0, r] - implicit[r] * (vectors[k, r] - w[r])
    column[n] = inverse[0, n]
    for c in range(1, state_of[0]):
        d = vectors[k, state_of[c]] - w[state_of[c]]
        for r in range(n + 1):
            column[r] += d * inverse[c, r]
    return _pivot(basis, top, k)


@inner(forceinline=True)
def enter_slack(basis: Basis, top: int, c: int) -> bool:
    """Bring the slack of stored column c into the basis; False if no pivot is safe."""
    for r in range(len(basis.column)):
        basis.column[r] = -basis.inverse[c, r]
    return _pivot(basis, top, SLACK)


@inner
def _pivot(basis: Basis, top: int, entering: int) -> bool:
    """Harris's ratio test: of the rows that nearly tie, the one with the largest pivot leaves."""
    inverse, state_of, implicit, holds, column = basis
    n = len(implicit)
    step, leaving, pivot = np.inf, -1, SMALLEST_PIVOT
    for r in range(n + 1):
        if r != top and column[r] > SMALLEST_PIVOT:
            step = min(step, (max(inverse[0, r], 0.0) + INFEASIBILITY) / column[r])
    for r in range(n + 1):
        if r != top and column[r] > pivot and inverse[0, r] <= step * column[r]:
            leaving, pivot = r, column[r]
    if leaving < 0:
        return False
    if leaving < n and implicit[leaving]:
        c = state_of[0]
        if c == len(inverse):
            return False
        for r in range(n + 1):
            inverse[c, r] = 0.0
        inverse[c, leaving], state_of[c], state_of[0], implicit[leaving] = -1.0, leaving, c + 1, 0.0
    inverse[0, leaving] = max(inverse[0, leaving], 0.0)
    for c in range(state_of[0]):
        if inverse[c, leaving] != 0:
            factor = inverse[c, leaving] / pivot
            for r in range(n + 1):
                inverse[c, r] -= factor * column[r]
            inverse[c, leaving] = factor
    holds[leaving] = entering
    return True
