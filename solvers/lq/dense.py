"""Dense linear algebra for compiled loops. Failure is a NaN or a False, never an exception."""

import math

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats

EPS = 2.0**-52


@kernel
def add(X: Floats, Y: Floats, times: float) -> Floats:
    """X + times Y."""
    Z = np.empty(X.shape)
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            Z[i, j] = X[i, j] + times * Y[i, j]
    return Z


@kernel
def add_symmetric(X: Floats, Y: Floats) -> Floats:
    """X + (Y + Y') / 2, which is exactly symmetric if X is."""
    Z = np.empty(X.shape)
    for i in range(len(X)):
        for j in range(len(X)):
            Z[i, j] = X[i, j] + (0.5 * Y[i, j] + 0.5 * Y[j, i])
    return Z


@kernel
def add_identity(X: Floats, times: float) -> Floats:
    """X + times I."""
    Z = X.copy()
    for i in range(len(X)):
        Z[i, i] += times
    return Z


@kernel(fastmath={"reassoc"})
def inner(X: Floats, Y: Floats) -> float:
    """tr(X'Y)."""
    total = 0.0
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            total += X[i, j] * Y[i, j]
    return total


@kernel
def cholesky(U: Floats) -> bool:
    """Overwrite the upper triangle of M with U, where U'U = M. False if a pivot isn't positive and finite."""
    for k in range(len(U)):
        if not 0 < U[k, k] < math.inf:
            return False
        U[k, k] = root = math.sqrt(U[k, k])
        row = U[k, k + 1 :]
        for j in range(len(row)):
            row[j] /= root
        for i in range(len(row)):
            target, source, factor = U[k + 1 + i, k + 1 + i :], row[i:], row[i]
            for j in range(len(target)):
                target[j] -= factor * source[j]
    return True


@kernel
def inverse(M: Floats) -> Floats:
    """M^-1, or NaN if M is singular."""
    try:
        return np.ascontiguousarray(np.linalg.inv(M.T).T)  # LAPACK works by columns
    except Exception:
        return add(M, M, np.nan)


@kernel
def solve(M: Floats, Y: Floats) -> Floats:
    """M^-1 Y, refined once, or NaN if M is singular. Numba's own solver is slow to compile."""
    W = inverse(M)
    X = W @ Y
    return add(X, W @ add(Y, M @ X, -1.0), 1.0)
