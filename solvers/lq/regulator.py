"""The linear-quadratic regulator: x' = A x + B u, stage cost x'Qx + u'Ru + 2 x'Nu, and u = -K x."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, riccati


@dataclass(frozen=True)
class Regulator:
    """The optimal input is -gain @ x, and the cost from x is x' cost_matrix x."""

    gain: Floats
    cost_matrix: Floats
    residual: float


def lqr(A: Any, B: Any = None, Q: Any = None, R: Any = None) -> Regulator:
    """The stabilising solution of P = Q + A'PA - A'PB (R + B'PB)^-1 B'PA, and its gain."""
    A, B, Q, R = matrices.problem(A, B, Q, R)
    return stationary(A, B, Q, R, np.zeros(B.shape))


def stationary(A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats) -> Regulator:
    """`lqr` for validated matrices."""
    for start in (0.0, 1.0):
        P = riccati.solve_from(start * np.eye(len(A)), A, B, Q, R, N)
        P, K, L, residual = riccati.polish(P, A, B, Q, R, N)
        if residual < 1e-9 and riccati.is_stable(L):
            return Regulator(K, P, residual)
    raise ValueError("The Riccati equation has no stabilising solution.")


def lqr_gain(A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike) -> Floats:
    """K = (R + B'PB)^-1 B'PA, of shape (m, n), for the stabilising solution P of the Riccati equation."""
    return lqr(A, B, Q, R).gain


def riccati_step(P: ArrayLike, A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike) -> Floats:
    """The cost matrix one step earlier: Q + A'PA - A'PB (R + B'PB)^-1 B'PA, of shape (n, n)."""
    A, B, Q, R = matrices.problem(A, B, Q, R)
    return riccati.step(matrices.semidefinite("P", P, len(A)), A, B, Q, R, np.zeros(B.shape))[0]
