"""A costly system in the uncertainty set, which shows how tight a certified bound is."""

import math
from dataclasses import dataclass

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import regulator, riccati
from bellproof.solvers.lq.robust.certificate import Certificate


@dataclass(frozen=True, eq=False)
class BadSystem:
    """A (n, n) and B (n, m) within the radii, and the gain's average cost per step on them.

    The true worst cost lies between `cost` and the certified bound.
    """

    A: Floats
    B: Floats
    cost: float


def _furthest(centre: Floats, direction: Floats, radius: float) -> Floats:
    """The matrix within `radius` of `centre` that goes furthest along `direction`, less room for rounding."""
    U, _, V = np.linalg.svd(direction, full_matrices=False)
    inside = radius * (1 - 1e-12) - 1e-15 * math.sqrt(centre.size) * np.abs(centre).max()
    return centre + max(inside, 0.0) * (U @ V)


def find(c: Certificate) -> BadSystem:
    """Climb tr(P W), whose gradient in L = A - B K is 2 P L Sigma, from one extreme point to the next."""
    K, W, n = c.gain.copy(), c.W.copy(), len(c.A)
    stage = riccati.stage_cost(K, c.Q.copy(), c.R.copy(), np.zeros(c.B.shape))
    nominal = c.A - c.B @ K
    starts = [nominal, -nominal, *np.random.default_rng(0).standard_normal((4 if n <= 20 else 0, n, n))]
    worst = BadSystem(c.A.copy(), c.B.copy(), float(np.vdot(regulator.cost_of(nominal, stage), W)))
    for direction in starts:
        reached = 0.0
        for _ in range(60):
            A, B = _furthest(c.A, direction, c.eps_a), _furthest(c.B, -direction @ K.T, c.eps_b)
            L = A - B @ K
            P = regulator.cost_of(L, stage)
            cost = float(np.vdot(P, W))
            if cost > worst.cost:
                worst = BadSystem(A, B, cost)
            if cost <= reached * (1 + 1e-7):
                break
            reached, direction = cost, P / P.max() @ L @ riccati.lyapunov(L.T.copy(), W / W.max())
    return worst
