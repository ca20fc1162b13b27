"""The Kalman filter and smoother for x' = A x + B u + w and y = C x + v, with w ~ N(0, W), v ~ N(0, V)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Bools, Floats
from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.kalman.both_forms import Passes
from bellproof.solvers.lq.kalman.covariance_form import UNDERFLOW
from bellproof.solvers.lq.kalman.mean_steps import Model
from bellproof.solvers.lq.kalman.products import exceeds, fused_entry

MAX_ENTRIES = 2**31
ROUNDING = 1e-12
"""A matrix this close to symmetric and semidefinite, relative to its diagonal, needs no closer look."""


@dataclass(frozen=True)
class Estimates:
    """x[t] is N(means[t], covariances[t]), of shapes (T, n) and (T, n, n).

    `log_likelihood` is the log density of all the readings that aren't missing; -inf if below -1e308.
    """

    means: Floats
    covariances: Floats
    log_likelihood: float


def _stack(name: str, value: object, rows: int | str, columns: int | str, lengths: tuple[int, ...]) -> Floats:
    """A constant matrix as a stack of one, or a time-varying one as it is."""
    array = value if value is None else validate.floats(name, value)
    if array is None or array.ndim < 3 or not lengths:
        return matrices.matrix(name, array, rows, columns)[None]
    if len(array) not in lengths:
        expected = " or ".join(map(str, lengths))
        raise ValueError(f"{name} holds {len(array)} matrices; expected {expected}, or one constant matrix.")
    validate.check_shape(name, array.shape, (len(array), rows, columns))
    return array if len(array) else np.zeros((1, *array.shape[1:]))


def sensors(C: Any, n: int, lengths: tuple[int, ...] = ()) -> Floats:
    """A stack of C, each (p, n). A flat list is one sensor's row, or for one state a column of sensors."""
    flat = n == 1 and C is not None and validate.floats("C", C).ndim == 1
    return _stack("C", np.reshape(C, (-1, 1)) if flat else C, "p", n, lengths)


@fused_entry
def _symmetrise(stack: Floats, out: Floats, plain: Bools, square: Floats, scratch: Floats) -> None:
    """Write (M + M') / 2 for each M, and whether M is plainly a covariance."""
    n, sizes, deviations = len(square), scratch[0], scratch[1]
    for t in range(len(stack)):
        M, symmetric = stack[t], True
        for i in range(n):
            sizes[i], deviations[i] = M[i, i] + UNDERFLOW, math.sqrt(abs(M[i, i]))
            for j in range(i + 1):
                gap = M[j, i] - M[i, j]
                symmetric &= abs(gap) <= ROUNDING * deviations[i] * deviations[j]
                out[t, i, j] = out[t, j, i] = M[i, j] + 0.5 * gap
        plain[t] = symmetric and exceeds(out[t], -ROUNDING, sizes, square, scratch[2])


def covariances(name: str, value: object, size: int | str, lengths: tuple[int, ...] = ()) -> Floats:
    """A new stack of symmetric semidefinite matrices: one, or as many as `lengths` allows."""
    stack = _stack(name, value, size, size, lengths)
    n, out, plain = stack.shape[1], np.empty(stack.shape), np.empty(len(stack), np.bool_)
    _symmetrise(stack, out, plain, np.empty((n, n)), np.empty((3, n)))
    if not plain.all():
        given = np.asarray(value)
        for t in np.flatnonzero(~plain):
            label, one = (f"{name}[{t}]", given[t]) if given.ndim == 3 else (name, given)
            matrices.semidefinite(label, one, n)
    return out


def readings(name: str, value: object) -> Floats:
    """Floats in which NaN, None or a masked entry means missing."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, validate.floats(name, value.data, finite=False))
    array = validate.floats(name, value, finite=False)
    validate.refuse_where(name, array, np.isinf(array), "a finite number, or NaN for a missing one")
    return array


def _drive(B: object, inputs: object, n: int, lengths: tuple[int, int]) -> Floats:
    """B[t] u[t] for each step, or one row of zeros."""
    if (B is None) != (inputs is None):
        raise ValueError("Give both B and inputs, or neither.")
    if B is None:
        return np.zeros((1, n))
    stack, u, steps = _stack("B", B, n, "m", lengths), validate.floats("inputs", inputs), lengths[0]
    m = stack.shape[2]
    if u.ndim == 1 and (m == 1 or not u.size):
        u = u.reshape(-1, m)
    validate.check_shape("inputs", u.shape, (steps + 1 if u.shape[:1] == (steps + 1,) else steps, m))
    return np.einsum("...ij,...j->...i", stack[:steps], u[:steps]) if steps else np.zeros((1, n))


def _estimate(smooth: bool, observations: object, *given: Any) -> Estimates:
    A, C, W, V, mean, cov, B, inputs = given
    y = readings("observations", observations)
    y = y[:, None] if y.ndim == 1 else y
    validate.check_shape("observations", y.shape, ("T", "p"))
    T = len(y)
    A = _stack("A", A, "n", "n", (T - 1, T))
    n = A.shape[1]
    C = sensors(C, n, (T,))
    p = C.shape[1]
    if y.shape[1] != p:
        raise ValueError(f"observations has shape {y.shape}, but C has {p} rows; expected (T, {p}).")
    if T * n * n > MAX_ENTRIES:
        raise ValueError(
            f"{T:,} covariances of {n} states need over {8 * MAX_ENTRIES >> 30} GiB. "
            "Use KalmanFilter, which keeps only the latest."
        )
    W, V = covariances("W", W, n, (T - 1, T)), covariances("V", V, p, (T,))
    model = Model(A, C, W, V, _drive(B, inputs, n, (T - 1, T)))
    run = Passes(model, y, matrices.vector("mean", mean, n), covariances("cov", cov, n)[0], smooth).estimate()
    return Estimates(run.means, run.covariances, float(run.log_densities.sum()))


def kalman_filter(
    observations: ArrayLike,
    *,
    A: ArrayLike,
    C: ArrayLike,
    W: ArrayLike,
    V: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    B: ArrayLike | None = None,
    inputs: ArrayLike | None = None,
) -> Estimates:
    """The distribution of each x[t] given y[0], ..., y[t], where x[0] ~ N(mean, cov) and

        x[t+1] = A[t] x[t] + B[t] inputs[t] + w[t],    y[t] = C[t] x[t] + v[t].

    `observations` is (T, p), or (T,) for one output; NaN marks a missing reading. A matrix is constant, or
    a stack with time first. C and V then hold T matrices; A, B, W and `inputs` hold T - 1, or T with the
    last unused. Any covariance may be singular.
    """
    return _estimate(False, observations, A, C, W, V, mean, cov, B, inputs)


def kalman_smoother(
    observations: ArrayLike,
    *,
    A: ArrayLike,
    C: ArrayLike,
    W: ArrayLike,
    V: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    B: ArrayLike | None = None,
    inputs: ArrayLike | None = None,
) -> Estimates:
    """The distribution of each x[t] given all of y[0], ..., y[T-1]. Arguments as for `kalman_filter`."""
    return _estimate(True, observations, A, C, W, V, mean, cov, B, inputs)
