"""An uncertain problem in the units, and with the definite weights, that the robust solvers work with."""

import contextlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, regulator, riccati, units
from bellproof.solvers.lq.dense import EPS
from bellproof.solvers.lq.modes import NoStabilisingSolution
from bellproof.solvers.lq.robust.certificate import Certificate, Uncertain, issue

FLOORS = (1e-14, 1e-12, 1e-9, 1e-6)
"""What is added to the weights, relative to their diagonals: the least that leaves them solvable."""
SMALLEST_RADIUS = 1e-30


class Candidate(NamedTuple):
    """What a solver proposes. It is a certificate only once it has passed the check."""

    gain: Floats
    P: Floats
    a: float
    b: float


@dataclass(frozen=True, eq=False)
class Scaled(Uncertain):
    """The problem `given`, very slightly changed, in units where B, W and the nominal cost are near 1.

    Its weights are definite and its radii zero or not too small to square, so every solver starts from
    the same well-posed data. `nominal` is the solution at radius zero. diag(`room`) / (a + b) is added to Q,
    so that the inequality holds by more than the check's rounding errors.
    """

    nominal: Candidate
    room: Floats
    given: Uncertain
    cost_unit: float
    inputs: Floats
    """The given input is this matrix, a multiple of an orthogonal one, times the scaled input."""

    @np.errstate(all="ignore")
    def prove(self, found: Candidate) -> Certificate | None:
        """The certificate of the given problem that `found` amounts to, if it passes the check."""
        unit = self.cost_unit
        return issue(self.given, self.inputs @ found.gain, found.P * unit, found.a / unit, found.b / unit)

    def candidate(self, c: Certificate) -> Candidate:
        """A certificate of the given problem, in these units."""
        unit = self.cost_unit
        return Candidate(
            np.linalg.solve(self.inputs, c.gain).astype(float), c.P / unit, c.a * unit, c.b * unit
        )


def scale(given: Uncertain) -> Scaled:
    """Change units, and solve the nominal problem. Raises NoStabilisingSolution if that has none."""
    for floor in FLOORS[:-1]:
        with contextlib.suppress(NoStabilisingSolution):
            return _scale(given, floor)
    return _scale(given, FLOORS[-1])


def weightless(p: Uncertain, faint: float = 1e-16) -> Scaled | None:
    """The nominal problem, if solvable, with the weights that rule as a + b -> 0: eps_a^2 I and eps_b^2 I.

    Where a radius is zero a weight is needed all the same: `faint` times the other.
    """
    state, inputs = p.eps_a**2 or faint * p.eps_b**2, p.eps_b**2 or faint * p.eps_a**2
    Q, R = state * np.eye(len(p.Q)), inputs * np.eye(len(p.R))
    with contextlib.suppress(NoStabilisingSolution):
        return scale(Uncertain(p.A, p.B, Q, R, p.W, p.eps_a, p.eps_b, p.gain))
    return None


def _lifted(M: Floats, lift: Floats, share: float) -> Floats:
    """M + share diag(lift), or more if it takes more to be definite."""
    while not matrices.is_positive(M + np.diag(share / 2 * lift), 0.0) and share < 1e30:
        share *= 10
    return M + np.diag(share * lift)


def _lifts(given: Uncertain, B: Floats, Q: Floats, R: Floats, W: Floats) -> tuple[Floats, Floats]:
    """The diagonals of Q and R, with a weight that is natural, and adds little cost, in place of a zero."""
    q, r, w = Q.diagonal(), R.diagonal(), W.diagonal()
    if min(q.min(), r.min()) > 0:
        return q, r
    state, inputs = (4.0 ** np.clip(each, -200, 200) for each in units.by_cost(given.A, B, Q, R))
    state = np.fmin(state, (abs(q @ w) or (state * w)[w > 0].min()) / np.abs(w))
    if given.eps_a or given.eps_b:  # the errors push every state alike, whatever W does
        state = np.minimum(state, q.max() or 1.0)
    return np.where(q > 0, q, state), np.where(r > 0, r, inputs)


def _separated(B: Floats) -> tuple[Floats, Floats]:
    """B V and an orthogonal V that parts nearly parallel inputs, and turns redundant ones into zero columns.

    Left as they are, they make R + B'PB singular once R is negligible, as it is near the edge.
    """
    sizes = np.abs(B).max(axis=0)
    even = B[:, sizes > 0] / sizes[sizes > 0]
    if matrices.is_positive(even.T @ even, -1e-6):
        return B, np.eye(len(sizes))
    from scipy.linalg import qr

    order = np.argsort(-sizes)  # largest first, which keeps the small columns accurate
    V, triangle, rows = qr(B[:, order].T, pivoting=True)
    V, parted = V[np.argsort(order)], triangle.T[np.argsort(rows)]
    parted[np.abs(parted) <= 4 * len(V) * EPS * np.abs(B) @ np.abs(V)] = 0.0
    return np.ascontiguousarray(parted), np.ascontiguousarray(V)


@np.errstate(all="ignore")
def _scale(given: Uncertain, floor: float) -> Scaled:
    B, V = _separated(given.B) if given.gain is None else (given.B, np.eye(len(given.R)))
    input_unit = math.ldexp(0.5, math.frexp(np.abs(B).max() or 1.0)[1])  # a power of two: exact
    A, B, R = given.A, B / input_unit, riccati.curvature(given.R, V, 0 * V) / input_unit / input_unit
    unit = float(max(given.Q.max(), R.max())) or 1.0
    if not (1e-280 < unit < 1e280 and input_unit < 1e130):
        raise ValueError("B exceeds 1e130, or Q or R / B^2 lies beyond 1e-280 to 1e280. Change the units.")
    Q, R, N = given.Q / unit, R / unit, np.zeros(B.shape)
    W = given.W / given.W.max() if given.W.max() > 0 else np.eye(len(A))
    Q, R = (_lifted(M, lift, floor) for M, lift in zip((Q, R), _lifts(given, B, Q, R, W), strict=True))
    if given.gain is None:
        gain, best = None, regulator.stationary(A, B, Q, R, N)
        P, K = best.cost_matrix, best.gain
    else:
        gain = K = given.gain * input_unit
        P = regulator.cost_of(A - B @ K, riccati.stage_cost(K, Q, R, N))
    size = max(float(P.trace()) / len(P), 1e-280)
    eps_a = given.eps_a and max(given.eps_a, SMALLEST_RADIUS)
    eps_b = given.eps_b and min(max(given.eps_b / input_unit, SMALLEST_RADIUS), 1e100)
    nominal, room = Candidate(K, P / size, 0.0, 0.0), np.zeros(len(A))
    return Scaled(
        A, B, Q / size, R / size, W, eps_a, eps_b, gain, nominal, room, given, unit * size, V / input_unit
    )
