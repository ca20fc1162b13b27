"""Validation of the matrices of a linear system: shapes, symmetry and definiteness."""

import math
from typing import Any

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.dense import EPS, add_symmetric, cholesky

MAX_SIZE = 5000
ROUNDING = 1e-10
"""Asymmetry, or a negative eigenvalue, of this size relative to the diagonal is taken for rounding."""


class Unstable(ValueError):
    """A gain that had to stabilise the system doesn't."""


def matrix(name: str, value: object, rows: int | str, columns: int | str) -> Floats:
    """A finite float matrix; a string names a free length.

    A scalar is 1 x 1. A flat list is a column if that fits `rows`, and otherwise a row.
    """
    if value is None:
        raise ValueError(f"{name} is missing; expected a matrix.")
    if isinstance(value, np.ndarray) and max(value.shape, default=0) > MAX_SIZE:
        raise ValueError(
            f"{name} has shape {value.shape}; at most {MAX_SIZE} rows and columns are supported."
        )
    array = validate.floats(name, value)
    if array.ndim < 2 and array.size:
        array = array.reshape((-1, 1) if array.size == rows else (1, -1))
    if array.shape != (rows, columns):
        validate.check_shape(name, array.shape, (rows, columns))
    return array


def vector(name: str, value: object, size: int) -> Floats:
    """A finite float vector, from a flat list, a column, a row or (for size 1) a scalar."""
    array = validate.floats(name, value)
    if array.shape not in ((size, 1), (1, size)) and (array.ndim or size != 1):
        validate.check_shape(name, array.shape, (size,))
    return array.reshape(size)


@kernel
def _asymmetric_entry(M: Floats, rounding: float) -> int:
    """The flat index of the first entry that differs from its mirror image by more than rounding, or -1."""
    n, largest = len(M), 0.0
    for i in range(n):
        largest = max(largest, abs(M[i, i]))
    for i in range(n):
        for j in range(i + 1, n):
            if M[i, j] != M[j, i]:
                scale = max(math.sqrt(abs(M[i, i])) * math.sqrt(abs(M[j, j])), abs(M[i, j]))
                if abs(M[i, j] - M[j, i]) > rounding * scale + n * EPS * largest:
                    return i * n + j
    return -1


@kernel
def is_positive(M: Floats, rounding: float) -> bool:
    """Whether M + rounding diag(M) is positive definite; for rounding > 0, semidefinite up to noise."""
    n, largest = len(M), 1e-290
    for i in range(n):
        largest = max(largest, M[i, i])
    U = M.copy()
    for i in range(n):
        U[i, i] += rounding * M[i, i] + (n * EPS * largest if rounding > 0 else 0.0)
    return cholesky(U)


def _rounding(value: object) -> float:
    return 1e-6 if getattr(value, "dtype", None) == np.float32 else ROUNDING


def symmetric(name: str, value: object, size: int | str) -> Floats:
    """A new, exactly symmetric matrix. Asymmetry beyond rounding is refused."""
    M = matrix(name, value, size, size)
    if (index := _asymmetric_entry(M, _rounding(value))) >= 0:
        i, j = divmod(index, len(M))
        raise ValueError(
            f"{name} is not symmetric: {name}[{i}, {j}] is {M[i, j]} but {name}[{j}, {i}] is {M[j, i]}."
        )
    return add_symmetric(np.zeros(M.shape), M)


def semidefinite(name: str, value: object, size: int | str) -> Floats:
    """A new symmetric matrix with no eigenvalue below zero, beyond rounding."""
    M = symmetric(name, value, size)
    if not is_positive(M, _rounding(value)):
        lowest = np.linalg.eigvalsh(M)[0]
        raise ValueError(f"{name} has the eigenvalue {lowest:.6g}; expected a positive semidefinite matrix.")
    return M


def definite(name: str, value: object, size: int | str) -> Floats:
    """A new symmetric matrix whose eigenvalues are all positive, beyond rounding."""
    M = symmetric(name, value, size)
    if not is_positive(M, -len(M) * EPS):
        lowest = np.linalg.eigvalsh(M)[0]
        raise ValueError(f"{name} has the eigenvalue {lowest:.6g}; expected a positive definite matrix.")
    return M


def dynamics(A: object, B: object) -> tuple[Floats, Floats]:
    """A (n, n) and B (n, m)."""
    checked = matrix("A", A, "n", "n")
    return checked, matrix("B", B, len(checked), "m")


def unpack(A: Any, B: Any, *rest: Any) -> tuple[Any, ...]:
    """(A, B, *rest), also where a discrete-time state-space object stands for A and B together.

    The arguments that follow such an object have landed one place early, unless they were named.
    """
    if not hasattr(A, "dt"):
        return A, B, *rest
    if not (hasattr(A, "A") and hasattr(A, "B")):
        raise ValueError(f"A is a {type(A).__name__}; expected a matrix or a state-space system.")
    if not A.dt:
        raise ValueError(f"A is a system with dt={A.dt}; expected a discrete-time one. Discretise it first.")
    given = [each for each in (B, *rest) if each is not None]
    if len(given) != len(rest):
        raise ValueError(f"A state-space system stands for A and B; expected {len(rest)} more matrices.")
    return A.A, A.B, *given


def problem(A: object, B: object, Q: object, R: object) -> tuple[Floats, Floats, Floats, Floats]:
    """The dynamics and the semidefinite weights Q (n, n) and R (m, m) of a regulator problem."""
    A, B, Q, R = unpack(A, B, Q, R)
    A, B = dynamics(A, B)
    return A, B, semidefinite("Q", Q, len(A)), semidefinite("R", R, B.shape[1])


def spectral_radius(M: Floats) -> float:
    """The largest modulus of an eigenvalue."""
    return float(np.abs(np.linalg.eigvals(M)).max()) if np.isfinite(M).all() else math.inf


@np.errstate(over="ignore", invalid="ignore")
def stabilising(name: str, value: object, A: Floats, B: Floats) -> Floats:
    """A gain K (m, n) for which A - B K is stable."""
    K = matrix(name, value, B.shape[1], len(A))
    if not (radius := spectral_radius(A - B @ K)) < 1:
        hint = " Its negative does: the convention is u = -K x." if spectral_radius(A + B @ K) < 1 else ""
        raise Unstable(
            f"{name} doesn't stabilise the system: A - B K has spectral radius {radius:.6g}.{hint}"
        )
    return K
