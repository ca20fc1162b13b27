"""A regulator problem whose A and B are known only to within two radii, as the robust solvers see it."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, regulator, riccati
from bellproof.solvers.lq.modes import NoStabilisingSolution

FLOORS = (1e-12, 1e-9, 1e-6)
"""What is added to the weights, relative to their diagonals: the least that leaves them solvable."""


class Candidate(NamedTuple):
    """What a solver proposes. It is a certificate only once it has passed the check."""

    gain: Floats
    P: Floats
    a: float
    b: float


@dataclass(frozen=True, eq=False)
class Uncertain:
    """Validated data. `gain` is the user's, or None if it is to be chosen."""

    A: Floats
    B: Floats
    Q: Floats
    R: Floats
    W: Floats
    eps_a: float
    eps_b: float
    gain: Floats | None = None

    def with_radii(self, factor: float) -> Self:
        """The same problem with both radii multiplied by `factor`."""
        return replace(self, eps_a=factor * self.eps_a, eps_b=factor * self.eps_b)


@dataclass(frozen=True, eq=False)
class Scaled:
    """The problem, very slightly changed, in units where B, W and the nominal cost matrix `P` are near 1.

    Its weights are definite and its radii zero or not too small to square, so every solver starts from
    the same well-posed data, whatever the user's units. `K` is the nominal gain.
    """

    problem: Uncertain
    P: Floats
    K: Floats
    cost_unit: float
    input_unit: float

    def restore(self, found: Candidate) -> Candidate:
        """A candidate in the user's units."""
        unit = self.cost_unit
        with np.errstate(over="ignore"):
            return Candidate(found.gain / self.input_unit, found.P * unit, found.a / unit, found.b / unit)


def _lifted(M: Floats, share: float) -> Floats:
    """M with `share` of its diagonal added, or more if it takes more to be definite."""
    diagonal = M.diagonal()
    lift = np.diag(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
    while not matrices.is_positive(M + share / 2 * lift, 0.0) and share < 1e30:
        share *= 10
    return M + share * lift


def scale(given: Uncertain) -> Scaled:
    """Change units, and solve the nominal problem. Raises NoStabilisingSolution if that has none."""
    for floor in FLOORS[:-1]:
        with contextlib.suppress(NoStabilisingSolution):
            return _scale(given, floor)
    return _scale(given, FLOORS[-1])


def weightless(problem: Uncertain) -> Scaled | None:
    """The nominal problem, if solvable, with the weights that rule as a + b -> 0: eps_a^2 I and eps_b^2 I."""
    n, m = problem.B.shape
    state, inputs = problem.eps_a**2 or 1e-16 * problem.eps_b**2, problem.eps_b**2
    with contextlib.suppress(NoStabilisingSolution):
        return scale(replace(problem, Q=state * np.eye(n), R=inputs * np.eye(m)))
    return None


def _scale(given: Uncertain, floor: float) -> Scaled:
    input_unit = math.ldexp(0.5, math.frexp(np.abs(given.B).max() or 1.0)[1])  # a power of two: exact
    A, B = given.A, given.B / input_unit
    with np.errstate(over="ignore"):
        R = given.R / input_unit / input_unit
    unit = float(max(given.Q.max(), R.max())) or 1.0
    if not 1e-280 < unit < 1e280:
        raise ValueError("Q, or R / B^2, lies beyond 1e-280 to 1e280. Change the units.")
    Q, R, N = _lifted(given.Q / unit, floor), _lifted(R / unit, floor), np.zeros(B.shape)
    if given.gain is None:
        gain, nominal = None, regulator.stationary(A, B, Q, R, N)
        P, K = nominal.cost_matrix, nominal.gain
    else:
        gain = K = given.gain * input_unit
        P = regulator.cost_of(A - B @ K, riccati.stage_cost(K, Q, R, N))
    size = max(float(P.trace()) / len(P), 1e-280)
    W = given.W / given.W.max() if given.W.max() > 0 else np.eye(len(A))
    eps_a = given.eps_a and max(given.eps_a, 1e-30)
    eps_b = given.eps_b and min(max(given.eps_b / input_unit, 1e-30), 1e100)
    problem = Uncertain(A, B, Q / size, R / size, W, eps_a, eps_b, gain)
    return Scaled(problem, P / size, K, unit * size, input_unit)
