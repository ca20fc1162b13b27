"""The discrete Riccati and Lyapunov equations, compiled. Arguments are validated by the callers."""

import math

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.dense import EPS, add, add_identity, add_symmetric, inner, inverse, solve

DOUBLINGS = 48
"""A loop that hasn't decayed after 2^48 steps can't be told from one with a pole on the unit circle."""
THIN = 64
"""From this many states, it pays to exploit having few inputs."""
QUICK = 256
"""With more states than this, doubling returns to Python each round, to show progress and see Ctrl-C."""


@kernel
def stage_cost(K: Floats, Q: Floats, R: Floats, N: Floats) -> Floats:
    """Q + K'RK - NK - K'N': the matrix of x'Qx + u'Ru + 2 x'Nu under u = -K x."""
    return add_symmetric(Q, add(K.T @ R, N, -2.0) @ K)


@kernel
def curvature(P: Floats, B: Floats, R: Floats) -> Floats:
    """R + B'PB: half the second derivative in u of the cost to go."""
    return add_symmetric(R, B.T @ (P @ B))


@kernel
def step(P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats) -> tuple[Floats, Floats, Floats]:
    """The cost matrix one step earlier, the gain K = (R + B'PB)^-1 (B'PA + N'), and L = A - B K.

    The cost is summed as stage_cost(K) + L'PL: nothing cancels, and an error in K enters only squared.
    """
    K = solve(curvature(P, B, R), add(B.T @ P @ A, N.T.copy(), 1.0))
    L = add(A, B @ K, -1.0)
    return add_symmetric(stage_cost(K, Q, R, N), L.T @ (P @ L)), K, L


@kernel
def _growth(H: Floats, increment: Floats, rising: bool) -> float:
    """The largest relative change on the diagonal. Infinite for a NaN, or for a fall if `rising`."""
    largest = 0.0
    for i in range(len(H)):
        if not abs(H[i, i]) < math.inf or (rising and increment[i, i] < -1e-3 * (abs(H[i, i]) + 1e-5)):
            return math.inf
        if increment[i, i] != 0:
            largest = max(largest, abs(increment[i, i] / H[i, i]))
    return largest


@kernel
def _next_growth(A: Floats, H: Floats) -> float:
    """An estimate of the largest relative change that adding A'HA would make to the diagonal of H."""
    totals = np.zeros(len(H))
    for k in range(len(H)):
        for i in range(len(H)):
            totals[i] += A[k, i] * A[k, i] * abs(H[k, k])
    largest = 0.0
    for i in range(len(H)):
        if totals[i] != 0:
            largest = max(largest, totals[i] / abs(H[i, i]))
    return largest


@kernel
def _double(
    A: Floats, G: Floats, H: Floats, rounds: int, rising: bool
) -> tuple[Floats, Floats, Floats, bool]:
    """Rounds of the structure-preserving doubling algorithm, and whether they are over.

    After k rounds, H is the 2^k-th iterate of P <- H + A'P (I + G P)^-1 A from P = 0.
    """
    W, last = G, False
    for _ in range(rounds):
        if not last:  # the last round adds so little that the previous W serves
            W = inverse(add_identity(G @ H, 1.0))
        closed = W @ A
        increment = A.T @ (H @ closed)
        H = add_symmetric(H, increment)
        growth = _growth(H, increment, rising)
        if growth == math.inf:
            return A, G, add(H, H, np.nan), True
        doubled = A @ closed
        coming = _next_growth(doubled, H)
        if growth <= EPS or coming <= EPS:
            return A, G, H, True
        last = coming <= 1e-8 and coming * growth <= 16 * EPS
        if not last:
            G = add_symmetric(G, A @ (W @ G) @ A.T)
        A = doubled
    return A, G, H, False


@kernel
def _double_thin(A: Floats, U: Floats, S: Floats, H: Floats) -> tuple[Floats, Floats, Floats]:
    """The first rounds, at a third of the price while G = U S U' has low rank. Each doubles that rank."""
    n = len(A)
    while 2 * len(S) <= n:
        rank, HU = len(S), H @ U
        C = inverse(add_identity(S @ (U.T @ HU), 1.0)) @ S  # (I + G H)^-1 G = U C U'
        closed = add(A, U @ (C @ (HU.T @ A)), -1.0)
        H = add_symmetric(H, A.T @ (H @ closed))
        U, A, wider = np.hstack((U, A @ U)), A @ closed, np.zeros((2 * rank, 2 * rank))
        for i in range(rank):
            for j in range(rank):
                wider[i, j], wider[rank + i, rank + j] = S[i, j], C[i, j]
        S = wider
    return A, U @ S @ U.T, H


@kernel
def squarings(L: Floats) -> int:
    """The first k at which L^(2^k) has a norm under 1/2. DOUBLINGS if there is none: L isn't stable."""
    for k in range(DOUBLINGS):
        size = inner(L, L)
        if size < 0.25:
            return k
        if not size < math.inf:
            break
        L = L @ L
    return DOUBLINGS


@kernel
def _series(L: Floats, S: Floats, tolerance: float) -> Floats:
    """S + L'SL + L'L'SLL + ..., by repeated squaring until the rest is below `tolerance`, or else NaN."""
    for _ in range(DOUBLINGS + 6):
        S = add_symmetric(S, L.T @ (S @ L))
        L = L @ L
        size = inner(L, L)
        if size < tolerance and _next_growth(L, S) < tolerance:
            return S
        if not size < math.inf:
            break
    return add(S, S, np.nan)


@kernel
def lyapunov(L: Floats, S: Floats) -> Floats:
    """The solution of P = S + L'PL; NaN unless L is stable."""
    return _series(L, S, EPS * EPS)


@kernel
def relative_residual(P: Floats, earlier: Floats, floor: float) -> float:
    """max |earlier - P|_ij / sqrt(d_i d_j), with d = max(diag(P), floor max(P)). NaN counts as infinite."""
    n, top, largest = len(P), 0.0, 0.0
    for i in range(n):
        top = max(top, abs(P[i, i]))
    root = np.empty(n)
    for i in range(n):
        root[i] = math.sqrt(max(abs(P[i, i]), floor * top))
    for i in range(n):
        for j in range(i + 1):
            if earlier[i, j] != P[i, j]:
                ratio = abs(earlier[i, j] - P[i, j]) / root[i] / root[j]
                if not ratio < math.inf:
                    return math.inf
                largest = max(largest, ratio)
    return largest


@kernel
def _difference(
    P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The A, G = B S B' and H of the Riccati equation that the solution's difference from P obeys, and S."""
    earlier, _, L = step(P, A, B, Q, R, N)
    S = inverse(curvature(P, B, R))
    return L, B @ S @ B.T, add(earlier, P, -1.0), S


def solve_from(
    P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, *, rising: bool = False
) -> Floats:
    """The limit of Riccati steps from P, by doubling. The caller judges the result, which may be NaN.

    `rising` says that the steps, of order 1 or more, must increase: give up as soon as they don't.
    """
    A, G, H, S = _difference(P, A, B, Q, R, N)
    if max(THIN, 2 * len(S)) <= len(A):
        A, G, H = _double_thin(A, B, S, H)
    if len(A) <= QUICK:
        return add(P, _double(A, G, H, DOUBLINGS, rising)[2], 1.0)
    with Progress("Riccati equation", None) as progress:
        for _ in range(DOUBLINGS):
            A, G, H, over = _double(A, G, H, 1, rising)
            if over:
                break
            progress.advance()
    return add(P, H, 1.0)


@kernel
def polish(
    P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, floor: float, enough: float
) -> tuple[Floats, Floats, Floats, float, float]:
    """Newton steps on P = step(P), while they lower a `relative_residual` that is above `enough`.

    Returns P, K, L, that residual, and the one relative to the largest entry.
    """
    earlier, K, L = step(P, A, B, Q, R, N)
    residual = relative_residual(P, earlier, floor)
    for _ in range(8):
        if not enough < residual < math.inf:
            break
        trial = add(P, _series(L, add(earlier, P, -1.0), 1e-6), 1.0)
        stepped, gain, loop = step(trial, A, B, Q, R, N)
        smaller = relative_residual(trial, stepped, floor)
        if not smaller < residual:
            break
        P, earlier, K, L, residual = trial, stepped, gain, loop, smaller
    return P, K, L, residual, relative_residual(P, earlier, 1.0)
