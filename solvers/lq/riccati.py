"""The discrete Riccati and Lyapunov equations, compiled. Arguments are validated by the callers."""

import math

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.dense import EPS, add, add_identity, add_symmetric, inner, inverse, solve

DOUBLINGS = 48
"""A loop that hasn't decayed after 2^48 steps can't be told from one with a pole on the unit circle."""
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
        if not abs(H[i, i]) < math.inf or (rising and increment[i, i] < -1e-6 * (abs(H[i, i]) + 1e-6)):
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
    A: Floats, G: Floats, H: Floats, W: Floats, rounds: int, rising: bool
) -> tuple[Floats, Floats, Floats, Floats, bool]:
    """Rounds of the structure-preserving doubling algorithm, and whether they are over. W = (I + G H)^-1.

    After k rounds, H is the 2^k-th iterate of P <- H + A'P (I + G P)^-1 A from P = 0.
    """
    for _ in range(rounds):
        closed = W @ A
        increment = A.T @ (H @ closed)
        H = add_symmetric(H, increment)
        growth = _growth(H, increment, rising)
        if growth == math.inf:
            return A, G, add(H, H, np.nan), W, True
        doubled = A @ closed
        coming = _next_growth(doubled, H)
        if growth <= EPS or coming <= EPS:
            return A, G, H, W, True
        if coming > 1e-8 or coming * growth > 16 * EPS:  # otherwise the old W serves for the last round
            G = add_symmetric(G, A @ (W @ G) @ A.T)
            W = inverse(add_identity(G @ H, 1.0))
        A = doubled
    return A, G, H, W, False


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
    """S + L'SL + L'L'SLL + ..., by repeated squaring until |L^k|^2 < tolerance; NaN if it never is."""
    for _ in range(DOUBLINGS + 6):
        S = add_symmetric(S, L.T @ (S @ L))
        L = L @ L
        size = inner(L, L)
        if size < tolerance:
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
    """The A, G, H and W of the Riccati equation that the solution's difference from P obeys."""
    earlier, _, L = step(P, A, B, Q, R, N)
    G, H = B @ inverse(curvature(P, B, R)) @ B.T, add(earlier, P, -1.0)
    return L, G, H, inverse(add_identity(G @ H, 1.0))


def solve_from(
    P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, *, rising: bool = False
) -> Floats:
    """The limit of Riccati steps from P, by doubling. The caller judges the result, which may be NaN.

    `rising` says that the steps, of order 1 or more, must increase: give up as soon as they don't.
    """
    state = _difference(P, A, B, Q, R, N)
    if len(P) <= QUICK:
        return add(P, _double(*state, DOUBLINGS, rising)[2], 1.0)
    with Progress("Riccati equation", None) as progress:
        for _ in range(DOUBLINGS):
            *state, over = _double(*state, 1, rising)
            if over:
                break
            progress.advance()
    return add(P, state[2], 1.0)


@kernel
def polish(
    P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats
) -> tuple[Floats, Floats, Floats, float, float]:
    """Newton steps on P = step(P) while they help. Returns P, K, L, and residuals: entrywise, overall."""
    earlier, K, L = step(P, A, B, Q, R, N)
    residual = relative_residual(P, earlier, EPS)
    for _ in range(8):
        if not 1e-14 * (len(P) + 4) < residual < math.inf:
            break
        trial = add(P, _series(L, add(earlier, P, -1.0), 1e-6), 1.0)
        stepped, gain, loop = step(trial, A, B, Q, R, N)
        smaller = relative_residual(trial, stepped, EPS)
        if not smaller < residual:
            break
        P, earlier, K, L, residual = trial, stepped, gain, loop, smaller
    return P, K, L, residual, relative_residual(P, earlier, 1.0)
