"""Robust LQR: a gain, and a cost bound that is proved for every system within two radii of (A, B)."""

import decimal
import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import bad_system, matrices, robust_riccati, robust_sdp
from bellproof.solvers.lq.bad_system import BadSystem
from bellproof.solvers.lq.certificate import Certificate, issue
from bellproof.solvers.lq.modes import NoStabilisingSolution
from bellproof.solvers.lq.radii import widest
from bellproof.solvers.lq.uncertain import Candidate, Scaled, Uncertain, scale

METHODS = ("auto", "sdp", "riccati")
FINE, COARSE = 1e-7, 1e-3
"""How close to the least bound the Riccati route goes: for a user, and where only speed matters."""


class Infeasible(ValueError):
    """No certificate was found at these radii. A robust gain may exist all the same.

    `largest_radii` is the largest (eps_a, eps_b) in the same proportion that can be certified, or None if
    not even the nominal system can.
    """

    def __init__(self, message: str, largest_radii: tuple[float, float] | None = None) -> None:
        super().__init__(message)
        self.largest_radii = largest_radii


@dataclass(frozen=True, eq=False)
class RobustRegulator:
    """Under u = -gain @ x, every system in the set is stable and costs at most `cost_bound` a step.

    `gain` is (m, n). `certificate` has passed the rigorous check; `method` is the route that found it.
    """

    gain: Floats
    cost_bound: float
    method: str
    certificate: Certificate = field(repr=False)
    _gain_was_given: bool = field(repr=False)

    @functools.cached_property
    def largest_radii(self) -> tuple[float, float]:
        """The largest (eps_a, eps_b) in the same proportion that can be certified; equal, if both are 0.

        After `robust_lqr` they need another gain. After `certify` they are for the same one.
        """
        c = self.certificate
        gain = c.gain.copy() if self._gain_was_given else None
        A, B, Q, R, W = (M.copy() for M in (c.A, c.B, c.Q, c.R, c.W))
        problem = Uncertain(A, B, Q, R, W, c.eps_a, c.eps_b, gain)
        return max(_largest_radii(problem) or (0.0, 0.0), (c.eps_a, c.eps_b))

    @functools.cached_property
    def bad_system(self) -> BadSystem:
        """The costliest system that a local search finds in the set."""
        return bad_system.find(self.certificate)


def robust_lqr(
    A: Any,
    B: Any = None,
    Q: Any = None,
    R: Any = None,
    *,
    eps_a: float,
    eps_b: float,
    W: ArrayLike | None = None,
    method: str = "auto",
) -> RobustRegulator:
    """The gain with the least certified bound on the average of x'Qx + u'Ru, where x' = A'x + B'u + w.

    The bound holds whenever |A' - A| <= eps_a and |B' - B| <= eps_b in the spectral norm, and w has
    covariance W, by default I. A is (n, n) and B is (n, m). `Certificate` states the proof.
    `method` is "sdp", "riccati", or "auto" for the Riccati route with the SDP to decide if that fails.
    Raises Infeasible unless a certificate passes the rigorous check.
    """
    return _solve(_problem(A, B, Q, R, W, eps_a, eps_b), method)


def certify(
    A: Any,
    B: Any = None,
    Q: Any = None,
    R: Any = None,
    gain: Any = None,
    *,
    eps_a: float,
    eps_b: float,
    W: ArrayLike | None = None,
    method: str = "auto",
) -> RobustRegulator:
    """As `robust_lqr`, for a given gain (m, n) with u = -gain @ x: the least bound that can be certified."""
    A, B, Q, R, gain = matrices.unpack(A, B, Q, R, gain)
    problem = _problem(A, B, Q, R, W, eps_a, eps_b)
    try:
        K = matrices.stabilising("gain", gain, problem.A, problem.B)
    except matrices.Unstable as error:
        raise Infeasible(str(error)) from None
    return _solve(replace(problem, gain=K), method)


def try_robust_lqr(
    A: Floats, B: Floats, Q: Floats, R: Floats, W: Floats, eps_a: float, eps_b: float
) -> Certificate | None:
    """A checked certificate within 0.1% of the best, or None: quickly, by the Riccati route alone.

    For loops that synthesise often. The matrices are validated already; the radii may be infinite.
    """
    problem = Uncertain(A, B, Q, R, W, float(eps_a), float(eps_b))
    if _hopeless(problem):
        return None
    try:
        scaled = scale(problem)
    except NoStabilisingSolution:
        return None
    return _first_proved(problem, scaled, robust_riccati.candidates(scaled, COARSE))


def _problem(A: Any, B: Any, Q: Any, R: Any, W: Any, eps_a: float, eps_b: float) -> Uncertain:
    A, B, Q, R = matrices.problem(A, B, Q, R)
    W = np.eye(len(A)) if W is None else matrices.semidefinite("W", W, len(A))
    return Uncertain(A, B, Q, R, W, validate.number("eps_a", eps_a, 0), validate.number("eps_b", eps_b, 0))


def _hopeless(problem: Uncertain) -> bool:
    """Whether a cheap necessary condition fails.

    One of L + eps_a I and L - eps_a I has spectral radius at least eps_a. And let v A = z v with |v| = 1 and
    |z| + eps_a >= 1: if |v B| <= eps_b, that mode is unstable and out of reach in some system of the set.
    """
    if not (problem.eps_a < 1 and problem.eps_b < math.inf):
        return True
    values, left = np.linalg.eig(problem.A.T)
    reach = np.hypot.reduce(np.abs(problem.B.T @ left), axis=0)
    return bool(((np.abs(values) + problem.eps_a > 1 + 1e-9) & (reach < problem.eps_b * (1 - 1e-9))).any())


def _first_proved(problem: Uncertain, scaled: Scaled, candidates: Iterable[Candidate]) -> Certificate | None:
    return next(filter(None, (issue(problem, scaled.restore(each)) for each in candidates)), None)


def _solve(problem: Uncertain, method: str) -> RobustRegulator:
    if validate.choice("method", method, METHODS) == "sdp" and not robust_sdp.fits(problem):
        raise ValueError(
            f"B has shape {problem.B.shape}; method='sdp' takes at most {robust_sdp.MAX_STATES} states and "
            f"{robust_sdp.MAX_INPUTS} inputs. Use method='auto'."
        )
    try:
        scaled = scale(problem)
    except NoStabilisingSolution as error:
        raise Infeasible(str(error)) from None
    exact = problem.eps_a == problem.eps_b == 0  # plain LQR: there is nothing to search for
    routes = {}
    if method != "sdp" or exact:
        routes["riccati"] = robust_riccati.candidates(scaled, FINE)
    if method != "riccati" and robust_sdp.fits(problem):
        routes["sdp"] = robust_sdp.candidates(scaled)
    for route, candidates in routes.items():
        if (problem.eps_a >= 1 or route == "sdp") and _hopeless(problem):
            break
        if certificate := _first_proved(problem, scaled, candidates):
            given = problem.gain is not None
            return RobustRegulator(certificate.gain.copy(), certificate.cost_bound, route, certificate, given)
    raise _infeasible(problem)


def _round_down(x: float) -> float:
    """x to five digits, so that a radius which is typed as printed can be certified."""
    return float(decimal.Context(5, decimal.ROUND_DOWN).create_decimal(x))


def _largest_radii(problem: Uncertain) -> tuple[float, float] | None:
    """Radii just inside the edge that the search finds, at which a certificate has passed the check."""
    size = max(problem.eps_a, problem.eps_b)
    eps_a, eps_b = (problem.eps_a / size, problem.eps_b / size) if size else (1.0, 1.0)
    problem = replace(problem, eps_a=eps_a, eps_b=eps_b)
    idle = matrices.spectral_radius(problem.A) < 1 - 1e-12 if problem.gain is None else not problem.gain.any()
    if idle and not eps_a:
        return 0.0, math.inf  # with no input, B doesn't matter
    factor, _ = widest(scale(problem).problem, 1e-5)
    for share in (0.9999, 0.999, 0.997, 0.99, 0.97, 0.9, 0.5, 0.1, 0.0):
        radii = _round_down(share * factor * eps_a), _round_down(share * factor * eps_b)
        smaller = replace(problem, eps_a=radii[0], eps_b=radii[1])
        scaled = scale(smaller)
        if _first_proved(smaller, scaled, robust_riccati.candidates(scaled, FINE)):
            return radii
    return None


def _infeasible(problem: Uncertain) -> Infeasible:
    radii = _largest_radii(problem)
    subject = "No gain could" if problem.gain is None else "This gain couldn't"
    opening = f"{subject} be certified for eps_a = {problem.eps_a:g} and eps_b = {problem.eps_b:g}."
    if radii is None:
        return Infeasible(f"{opening} Even at radius zero the cost is beyond floating point.")
    if radii >= (problem.eps_a, problem.eps_b):
        opening += " The solver failed, which need not mean that there is no certificate."
    advice = "The largest radii in that proportion that can be certified are eps_a = {:g} and eps_b = {:g}."
    return Infeasible(f"{opening} {advice.format(*radii)}", radii)
