"""The certificate of a robust cost bound, and its rigorous check. No solver is trusted here."""

import itertools
import math
import sys
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.robust.rounding import Ball, blocks

LIFTS = tuple(itertools.product((0.0, 1e-8), (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-5)))
"""(floor, share): W gains that share of each diagonal entry, and of `floor` times the largest."""


@dataclass(frozen=True, eq=False)
class Uncertain:
    """A regulator problem with A and B known to within two radii. `gain` is None if it is to be chosen."""

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    W: Floats
    eps_a: float
    eps_b: float
    gain: Floats | None


@dataclass(frozen=True, eq=False)
class Certificate(Uncertain):
    """Numbers that prove a cost bound for u = -K x on all systems within eps_a of A and eps_b of B.

    With K = gain, L = A - B K, Q~ = Q + eps_a^2 I / a and R~ = R + eps_b^2 I / b, the proof is P > 0 and

        [ P - Q~ - K' R~ K - L' P L    -L' P           ]
        [ -P L                         I / (a + b) - P ]  > 0.

    Every such system is then stable, and costs at most tr(P W) <= cost_bound a step. A multiplier may be
    zero if its radius is: its term is dropped, and with both gone only the top left block remains.
    A, Q, W and P are (n, n), B is (n, m), R is (m, m) and gain is (m, n).
    """

    gain: Floats
    P: Floats
    a: float
    b: float
    cost_bound: float

    def check(self) -> bool:
        """Whether these numbers prove the bound, with every rounding error accounted for.

        False means "not proved". Fields of the wrong shape, or not finite, raise ValueError.
        """
        return _holds(_validated(self))

    def matrix(self) -> Floats:
        """The block matrix above, in floating point: (2n, 2n), or (n, n) if a + b = 0."""
        own = _validated(self)
        if not _has_multipliers(own):
            raise ValueError(
                f"a is {own.a} and b is {own.b}; each must be positive, or zero with its radius."
            )
        with np.errstate(all="ignore"):
            M = _inequalities(own, 0)[0].mid
        validate.refuse_where("The matrix", M, ~np.isfinite(M), "no overflow")
        return M


def issue(problem: Uncertain, gain: Floats, P: Floats, a: float, b: float) -> Certificate | None:
    """The certificate that these numbers amount to, with read-only copies of them, if it passes the check."""
    A, B, Q, R, W, K, P = (x.copy() for x in (problem.A, problem.B, problem.Q, problem.R, problem.W, gain, P))
    for array in (A, B, Q, R, W, K, P):
        array.flags.writeable = False
    eps_a, eps_b, bound = problem.eps_a, problem.eps_b, _trace_bound(P, W)
    certificate = Certificate(A, B, Q, R, W, eps_a, eps_b, K, P, float(a), float(b), bound)
    return certificate if _holds(certificate) else None


def _validated(c: Certificate) -> Certificate:
    A, B = matrices.dynamics(c.A, c.B)
    n, m = B.shape
    shapes = {"Q": (n, n), "R": (m, m), "W": (n, n), "gain": (m, n), "P": (n, n)}
    fields: dict = {name: matrices.matrix(name, getattr(c, name), *shape) for name, shape in shapes.items()}
    for name in ("eps_a", "eps_b", "a", "b", "cost_bound"):
        fields[name] = validate.number(name, getattr(c, name))
    return replace(c, A=A, B=B, **fields)


def _exponent(M: Floats) -> int:
    """The e for which M / 2^e has its largest entry just under 1."""
    return math.frexp(np.abs(M).max())[1]


def _covering(W: Floats) -> Floats | None:
    """W, with its diagonal raised just enough to prove it semidefinite; None if it is far from that."""
    diagonal, noisy = np.abs(W.diagonal()), W.any(axis=0)
    if (np.diag(diagonal) == W).all():
        return W
    for floor, share in LIFTS:
        raised = W + np.diag(noisy * share * (diagonal + floor * diagonal.max()))
        if Ball.around(np.ldexp(raised[noisy][:, noisy], -_exponent(W))).is_positive_definite():
            return raised
    return None


@np.errstate(all="ignore")
def _trace_bound(P: Floats, noise: Floats) -> float:
    """A float that is at least tr(P W), for a W >= `noise` that is semidefinite despite rounding."""
    if (W := _covering(noise)) is None:
        return math.inf
    if not W.any():
        return 0.0
    p, w = _exponent(P), _exponent(W)
    total = Ball.around(np.ldexp(P, -p).reshape(1, -1)) @ Ball.around(np.ldexp(W, -w).reshape(-1, 1))
    upper = np.nextafter(total.mid + total.radius, math.inf)
    return float(np.nextafter(np.ldexp(upper, p + w), math.inf).item())


def _has_multipliers(c: Certificate) -> bool:
    pairs = ((c.eps_a, c.a), (c.eps_b, c.b))
    return all((eps >= 0 and 0 < weight < math.inf) or eps == weight == 0 for eps, weight in pairs)


def _inequalities(c: Certificate, exponent: int) -> tuple[Ball, Ball]:
    """The block matrix over 2^exponent, and the same without the stage cost Q + K'RK."""
    n, m = c.B.shape
    A, B, K = (Ball.around(x) for x in (c.A, c.B, c.gain))
    P, Q, R = (Ball.around(np.ldexp(x, -exponent)) for x in (c.P, c.Q, c.R))
    a, b = Fraction(c.a), Fraction(c.b)

    def identity_times(numerator: Fraction, denominator: Fraction, size: int) -> Ball:
        exact = numerator and numerator / denominator / Fraction(2) ** exponent
        return Ball.around(np.eye(size) * (float(exact) if exact <= sys.float_info.max else math.inf))

    L = A - B @ K
    PL = P @ L
    state = identity_times(Fraction(c.eps_a) ** 2, a, n)
    inputs = identity_times(Fraction(c.eps_b) ** 2, b, m)
    decrease = P - state - K.T @ inputs @ K - L.T @ PL
    surplus = decrease - Q - K.T @ R @ K
    if a + b == 0:
        return surplus, decrease
    last = identity_times(Fraction(1), a + b, n) - P
    return blocks(surplus, -PL, last), blocks(decrease, -PL, last)


def _holds(c: Certificate) -> bool:
    """The check itself.

    Without the stage cost, the inequality says that x'Px decreases. That follows from the one with it if Q
    and R are semidefinite, but as floats they may be so only up to rounding; so both are proved.
    """
    if not (_has_multipliers(c) and all((M == M.T).all() for M in (c.P, c.Q, c.R, c.W))):
        return False
    if not _trace_bound(c.P, c.W) <= c.cost_bound < math.inf:
        return False
    exponent = _exponent(c.P)
    with np.errstate(all="ignore"):
        claims = (*_inequalities(c, exponent), Ball.around(np.ldexp(c.P, -exponent)))
        return all(claim.is_positive_definite() for claim in claims)
