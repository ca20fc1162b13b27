"""The linear-quadratic regulator: x' = A x + B u, stage cost x'Qx + u'Ru + 2 x'Nu, and u = -K x."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, modes, riccati, units
from bellproof.solvers.lq.dense import EPS
from bellproof.solvers.lq.modes import NoStabilisingSolution

TIGHT, LOOSE = 1e-11, 1e-8
"""A residual under TIGHT ends the search for a solution; none over LOOSE is returned."""
BRISK = 16
"""A loop that decays within 2^BRISK steps is too far from the unit circle to be stable by rounding alone."""
SINGULAR = 1e-14
MAX_ENTRIES = 2**28
_BEYOND_REACH = (
    "No stabilising solution is within reach of floating point: B barely reaches or Q barely charges a mode "
    "of A that isn't stable, or the cost matrix overflows."
)


@dataclass(frozen=True, eq=False)
class Regulator:
    """The optimal input is -gain @ x, and the cost from x is x' cost_matrix x.

    `gain` is (m, n) and `cost_matrix` (n, n). With a horizon H they are (H, m, n) and (H + 1, n, n), forward
    in time. `residual` is the largest entry of step(P) - P over the largest of P; 0 with a horizon.
    """

    gain: Floats
    cost_matrix: Floats
    residual: float


class _Verdict(NamedTuple):
    """An accepted solution; whether its every entry is accurate; and whether its loop decays briskly."""

    solution: Regulator
    tight: bool
    brisk: bool


def lqr(
    A: Any,
    B: Any = None,
    Q: Any = None,
    R: Any = None,
    *,
    N: ArrayLike | None = None,
    discount: float = 1.0,
    horizon: int | None = None,
    terminal: ArrayLike | None = None,
) -> Regulator:
    """Minimise the sum of discount^t (x'Qx + u'Ru + 2 x'Nu), for A (n, n), B (n, m) and N (n, m).

    With d the discount, P = Q + d A'PA - (d A'PB + N) K and K = (R + d B'PB)^-1 (d B'PA + N').
    Without a horizon the result is the solution for which sqrt(d) (A - B K) is stable, or
    NoStabilisingSolution is raised. With one, the last state costs x' terminal x, by default nothing.
    `lqr(system, Q, R)` takes a discrete-time state-space object of python-control or SciPy.
    """
    A, B, Q, R = matrices.problem(A, B, Q, R)
    cross = _cross_term(N, Q, R)
    discount = validate.number("discount", discount, 0, 1)
    if discount != 1:
        A, B = math.sqrt(discount) * A, math.sqrt(discount) * B
    if horizon is not None:
        P = np.zeros(A.shape) if terminal is None else matrices.semidefinite("terminal", terminal, len(A))
        longest = MAX_ENTRIES // (A.size + B.size)
        return _backwards(validate.count("horizon", horizon, 0, longest), P, A, B, Q, R, cross)
    if terminal is not None:
        raise ValueError("terminal is given without a horizon; expected horizon= too.")
    return stationary(A, B, Q, R, cross, discount)


def lqr_gain(A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike) -> Floats:
    """K = (R + B'PB)^-1 B'PA, of shape (m, n), for the stabilising solution P of the Riccati equation."""
    return lqr(A, B, Q, R).gain


def riccati_step(P: ArrayLike, A: ArrayLike, B: ArrayLike, Q: ArrayLike, R: ArrayLike) -> Floats:
    """The cost matrix one step earlier: Q + A'PA - A'PB (R + B'PB)^-1 B'PA, of shape (n, n)."""
    A, B, Q, R = matrices.problem(A, B, Q, R)
    return _step(matrices.semidefinite("P", P, len(A)), A, B, Q, R, np.zeros(B.shape))[0]


def gain_cost(
    A: Any,
    B: Any = None,
    Q: Any = None,
    R: Any = None,
    gain: Any = None,
    *,
    N: ArrayLike | None = None,
    discount: float = 1.0,
) -> Floats:
    """The cost matrix (n, n) of u = -K x: P = Q + K'RK - NK - K'N' + discount L'PL, with L = A - B K.

    The cost from x is x'Px. Undiscounted, the average cost per step under noise covariance W is tr(P W).
    """
    A, B, Q, R, gain = matrices.unpack(A, B, Q, R, gain)
    A, B, Q, R = matrices.problem(A, B, Q, R)
    root = math.sqrt(validate.number("discount", discount, 0, 1))
    K = matrices.stabilising("gain", gain, root * A, root * B)
    return cost_of(root * (A - B @ K), riccati.stage_cost(K, Q, R, _cross_term(N, Q, R)))


def cost_of(L: Floats, S: Floats) -> Floats:
    """The solution of P = S + L'PL for a stable L, refined until its residual is small."""
    P = np.zeros(S.shape)
    defect = S
    with np.errstate(all="ignore"):
        for _ in range(4):
            P = P + riccati.lyapunov(L, defect)
            earlier = S + L.T @ P @ L
            defect = (earlier + earlier.T) / 2 - P
            if riccati.relative_residual(P, P + defect, 0.0) < 1e-14:
                break
        residual = riccati.relative_residual(P, P + defect, 1.0)
    if not residual <= LOOSE:
        raise NoStabilisingSolution(
            "The cost of gain is beyond floating point: the loop is barely stable, or too large."
        )
    return P


def _cross_term(N: ArrayLike | None, Q: Floats, R: Floats) -> Floats:
    if N is None:
        return np.zeros((len(Q), len(R)))
    N = matrices.matrix("N", N, len(Q), len(R))
    matrices.semidefinite("The stage cost [[Q, N], [N', R]]", np.block([[Q, N], [N.T, R]]), "k")
    return N


def _step(P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats) -> tuple[Floats, Floats]:
    """One Riccati step. Where R + B'PB is singular many gains are optimal; inputs that do nothing stay 0."""
    H = riccati.curvature(P, B, R)
    if matrices.is_positive(H, -SINGULAR) or not np.isfinite(H).all():
        earlier, K, _ = riccati.step(P, A, B, Q, R, N)
    else:
        sizes = np.sqrt(np.where(H.diagonal() > 0, H.diagonal(), np.inf))[:, None]
        values, vectors = np.linalg.eigh(H / sizes / sizes.T)
        kept = values > SINGULAR
        V = np.where(kept, vectors / sizes, 0.0)
        earlier, K, _ = riccati.step(P, A, B @ V, Q, V.T @ R @ V + np.diag(1.0 - kept), N @ V)
        K = V @ K
    if not np.isfinite(earlier).all():
        raise ValueError("The cost matrix overflows. Scale Q and R down, or shorten the horizon.")
    if not matrices.is_positive(earlier, 0.0):
        earlier = _clipped(earlier, np.abs(np.vstack([np.eye(len(A)), K, A - B @ K])).T, (Q, R, P))
    return earlier, K


@np.errstate(all="ignore")
def _clipped(P: Floats, factors: Floats, weights: tuple[Floats, ...]) -> Floats:
    """P without the negative part that rounding gave it, which an unstable loop would blow up.

    Each state is measured by the size that its terms had before they cancelled.
    """
    sizes = (factors @ np.sqrt(np.abs(np.concatenate([M.diagonal() for M in weights]))))[:, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(P / sizes / sizes.T))
    negative = values < -len(P) * EPS
    part = sizes * vectors[:, negative] * np.sqrt(-values[negative])
    return P + part @ part.T


def _backwards(horizon: int, P: Floats, A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats) -> Regulator:
    gains, costs = np.empty((horizon, *B.T.shape)), np.empty((horizon + 1, *A.shape))
    costs[horizon] = P
    with Progress("Riccati steps", horizon) as progress:
        for t in reversed(range(horizon)):
            costs[t], gains[t] = _step(costs[t + 1], A, B, Q, R, N)
            if t % 16 == 0:
                progress.advance(16)
                if riccati.relative_residual(costs[t + 1], costs[t], 0.0) * t < 1e-14:
                    costs[:t], gains[:t] = costs[t], gains[t]
                    break
    return Regulator(gains, costs, 0.0)


def _attempts(A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats) -> Iterator[Floats]:
    """Approximate solutions, cheapest first."""
    yield riccati.solve_from(np.zeros(A.shape), A, B, Q, R, N)
    # From a positive start R may be singular, and an unstable mode that Q ignores is still stabilised.
    yield riccati.solve_from(riccati.solve_from(np.eye(len(A)), A, B, Q, R, N), A, B, Q, R, N)
    from scipy.linalg import solve_discrete_are

    for balanced in (True, False):
        P = np.full(A.shape, np.nan)
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            P = np.ascontiguousarray(solve_discrete_are(A, B, Q, R, s=N, balanced=balanced))
        yield P


def _judge(start: Floats, data: tuple[Floats, ...], floor: float) -> _Verdict | None:
    """The acceptance test: `start`, refined, if it then solves the equation and its loop is stable."""
    P, K, L, entrywise, residual = riccati.polish(start, *data, floor, 1e-14 * (len(start) + 4))
    if residual <= LOOSE and (squarings := riccati.squarings(L)) < riccati.DOUBLINGS:
        return _Verdict(Regulator(K, P, residual), entrywise <= TIGHT, squarings <= BRISK)
    return None


def _solve_balanced(A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, discount: float) -> Regulator:
    """The best of the attempts. Unless it is plainly stabilising, a mode that forbids one is looked for."""
    best, plain = None, False
    for attempt, start in enumerate(_attempts(A, B, Q, R, N)):
        found = _judge(start, (A, B, Q, R, N), EPS)
        if found and (best is None or found.solution.residual < best.residual):
            best, plain = found.solution, attempt == 0 and found.brisk
            if found.tight:
                break
    if not plain:
        modes.refuse_unreachable(A, B, discount, suspect=best is None)
        modes.refuse_unobserved(A, B, Q, R, N, discount)
    if best is None and not matrices.is_positive(riccati.curvature(Q, B, R), -SINGULAR):
        raise NoStabilisingSolution(
            "R + B'PB is singular to working precision, so no single gain is optimal and stabilising: some "
            "input changes no cost. Make R positive definite, and not negligible beside B'QB.",
            "singular",
        )
    if best is None:
        raise NoStabilisingSolution(_BEYOND_REACH)
    return best


def stationary(A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, discount: float = 1.0) -> Regulator:
    """The stabilising solution for validated matrices. A and B include sqrt(discount) already.

    The first test is the same in any units. Whatever compares one state with another waits for natural ones.
    """
    data = (A, B, Q, R, N)
    if (found := _judge(next(_attempts(*data)), data, 0.0)) and found.tight and found.brisk:
        return found.solution
    c, g = units.by_cost(A, B, Q, R)
    A, B, Q, R, N = map(units.times, data, (c, c, -c, -g, -c), (-c, -g, -c, -g, -g))
    best = _solve_balanced(A, B, Q, R, N, discount)
    P, K = units.times(best.cost_matrix, c, c), units.times(best.gain, -g, c)
    earlier = units.times(riccati.step(best.cost_matrix, A, B, Q, R, N)[0], c, c)
    if not (np.isfinite(P).all() and np.isfinite(K).all()):
        raise NoStabilisingSolution(_BEYOND_REACH)
    return Regulator(K, P, riccati.relative_residual(P, earlier, 1.0))
