"""LQR and robust LQR.

A is Gaussian with spectral radius 1.1, B is Gaussian, and Q and R are identities. Each time is the best of
repeated public calls, validation included. For `lqr` the peers are SciPy, python-control with Slycot and
QuantEcon; each must agree with our cost matrix to 1e-8.

For `robust_lqr` the time includes the rigorous check. The peer is the SDP of Dean, Mania, Matni, Recht and Tu
with alpha = 1/2, compiled once by CVXPY and solved by Clarabel at each of 10 steps of a golden-section search
over gamma. It is timed once, and its bound must not be below ours.
"""

import math
import time
import warnings
from collections.abc import Iterator
from functools import partial

import control
import cvxpy as cp
import numpy as np
import quantecon
from scipy import linalg

from bellproof.solvers import lq
from bellproof.solvers.common.validate import Floats
from benchmarks.timing import Row, against_fastest, race


def system(n: int, m: int) -> tuple[Floats, Floats, Floats, Floats]:
    rng = np.random.default_rng(n)
    A = rng.standard_normal((n, n))
    return 1.1 * A / np.abs(np.linalg.eigvals(A)).max(), rng.standard_normal((n, m)), np.eye(n), np.eye(m)


def dean_bound(A: Floats, B: Floats, Q: Floats, R: Floats, eps: float) -> float:
    """The least (tr Q X + tr R Y) / (1 - gamma)^2 found."""
    n, m = B.shape
    X, Y, Z = cp.Variable((n, n), symmetric=True), cp.Variable((m, m), symmetric=True), cp.Variable((m, n))
    square = cp.Parameter(nonneg=True)
    loop, C, zero = A @ X - B @ Z, eps * cp.vstack([X, Z]), np.zeros((n, n + m))
    lmi = cp.bmat([[X - np.eye(n), loop, zero], [loop.T, X, C.T], [zero.T, C, square / 2 * np.eye(n + m)]])
    cost = cp.trace(Q @ X) + cp.trace(R @ Y)
    program = cp.Problem(cp.Minimize(cost), [lmi >> 0, cp.bmat([[Y, Z], [Z.T, X]]) >> 0])

    def bound(gamma: float) -> float:
        square.value = gamma**2
        try:
            with warnings.catch_warnings(action="ignore"):
                return program.solve(solver=cp.CLARABEL) / (1 - gamma) ** 2
        except cp.SolverError:
            return math.inf

    low, high, gamma = 0.0, 1.0, 0.618
    best = bound(gamma)
    for _ in range(9):
        other = gamma + 0.382 * ((low if gamma - low > high - gamma else high) - gamma)
        if (value := bound(other)) < best:
            best, gamma, other = value, other, gamma
        low, high = (other, high) if other < gamma else (low, other)
    return best


def lqr_row(n: int, m: int, target: str) -> Row:
    data = system(n, m)
    calls = {
        "bellproof": lambda: lq.lqr(*data).cost_matrix,
        "SciPy": partial(linalg.solve_discrete_are, *data),
        "python-control": lambda: control.dare(*data, method="slycot")[0],
        "QuantEcon": partial(quantecon.solve_discrete_riccati, *data),
    }
    ours, *theirs = (call() for call in calls.values())
    assert all(np.abs(P - ours).max() < 1e-8 * ours.max() for P in theirs)
    note = f"residual {lq.lqr(*data).residual:.0e}"
    return against_fastest(f"`lqr`, {n} states, {m} inputs", race(calls, 0.3 + n / 300), target, note)


def robust_row(n: int, m: int, eps: float, target: str, *, peer: bool) -> Row:
    data = system(n, m)
    call = partial(lq.robust_lqr, *data, eps_a=eps, eps_b=eps)
    result = call()
    seconds = race({"bellproof": call}, 0.3)["bellproof"]
    workload = f"`robust_lqr`, {n} states, {m} inputs, radii {eps:.3g}"
    if not peer:
        note = f"bound {result.cost_bound:.5g}; worst system found {result.bad_system.cost:.5g}"
        return Row(workload, seconds, target=target, note=note)
    began = time.perf_counter()
    theirs = dean_bound(*data, eps)
    spent = time.perf_counter() - began
    assert result.cost_bound <= theirs < math.inf
    note = f"bound {result.cost_bound:.5g}; theirs {theirs:.5g}"
    return Row(workload, seconds, "Dean et al.", spent, target, note)


def rows() -> Iterator[Row]:
    yield lqr_row(4, 2, "2x")
    yield lqr_row(50, 12, "3x")
    yield lqr_row(200, 50, "3x")
    yield lqr_row(200, 10, "3x")
    yield robust_row(3, 3, 0.05, "", peer=True)
    yield robust_row(20, 10, 0.05, "100x", peer=True)
    yield robust_row(100, 50, 0.05, "under 5 s", peer=False)
    edge = lq.robust_lqr(*system(100, 50), eps_a=0.05, eps_b=0.05).largest_radii[0]
    yield robust_row(100, 50, 0.99 * edge, "under 5 s, at 99% of the largest radii", peer=False)
