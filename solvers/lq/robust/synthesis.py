"""Robust LQR: a gain, and a cost bound that is proved for every system within two radii of (A, B)."""

import contextlib
import functools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.modes import NoStabilisingSolution
from bellproof.solvers.lq.robust import bad_system, by_riccati, by_sdp
from bellproof.solvers.lq.robust.bad_system import BadSystem
from bellproof.solvers.lq.robust.certificate import Certificate, Uncertain, issue
from bellproof.solvers.lq.robust.game import cheapest
from bellproof.solvers.lq.robust.infeasible import Infeasible, explain, find_edge, is_hopeless
from bellproof.solvers.lq.robust.scaling import scale

METHODS = ("auto", "sdp", "riccati")


@dataclass(frozen=True, eq=False)
class RobustRegulator:
    """Under u = -gain @ x, every system in the set is stable and costs at most `cost_bound` a step.

    `gain` is (m, n). `certificate` has passed the rigorous check; `method` is the route that found it.
    """

    gain: Floats
    cost_bound: float
    method: str
    certificate: Certificate = field(repr=False)
    _problem: Uncertain = field(repr=False)

    @functools.cached_property
    def largest_radii(self) -> tuple[float, float]:
        """The largest (eps_a, eps_b) in the same proportion that can be certified; equal, if both are 0.

        After `robust_lqr` they need another gain. After `certify` they are for the same one.
        """
        return max(
            find_edge(self._problem).certified or (0.0, 0.0), (self._problem.eps_a, self._problem.eps_b)
        )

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
    `method` is "sdp", "riccati", or "auto" for the Riccati route with the SDP to decide if that gives up.
    Where the SDP's solver fails, or ends 0.1% above the Riccati route's bound, that one is returned instead.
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
        raise Infeasible(str(error), "unstable") from None
    return _solve(replace(problem, gain=K.copy()), method)


def try_robust_lqr(
    A: Floats, B: Floats, Q: Floats, R: Floats, W: Floats, eps_a: float, eps_b: float
) -> Certificate | None:
    """A checked certificate within 0.1% of the best, or None: quickly, by the Riccati route alone.

    For loops that synthesise often. The matrices are validated already; the radii may be infinite.
    """
    problem = Uncertain(A, B, Q, R, W, float(eps_a), float(eps_b), None)
    try:
        return None if is_hopeless(problem) else by_riccati.solve(scale(problem), by_riccati.COARSE)
    except NoStabilisingSolution:
        return None


def _problem(A: Any, B: Any, Q: Any, R: Any, W: Any, eps_a: float, eps_b: float) -> Uncertain:
    A, B, Q, R = matrices.problem(A, B, Q, R)
    W = np.eye(len(A)) if W is None else matrices.semidefinite("W", W, len(A))
    eps_a, eps_b = validate.number("eps_a", eps_a, 0), validate.number("eps_b", eps_b, 0)
    return Uncertain(A.copy(), B.copy(), Q, R, W, eps_a, eps_b, None)


def _solve(problem: Uncertain, method: str) -> RobustRegulator:
    if validate.choice("method", method, METHODS) == "sdp" and not by_sdp.fits(problem):
        raise ValueError(
            f"B has shape {problem.B.shape}; method='sdp' takes at most {by_sdp.MAX_STATES} states and "
            f"{by_sdp.MAX_INPUTS} inputs. Use method='auto'."
        )
    try:
        proof, route = _search(problem, method)
    except NoStabilisingSolution as error:
        raise Infeasible(str(error), "unstable" if error.cause == "unreachable" else "precision") from None
    return RobustRegulator(proof.gain.copy(), proof.cost_bound, route, proof, problem)


def _borrowed(problem: Uncertain) -> Certificate | None:
    """The best gain's proof, if it holds for the given gain: near the edge, there may be hardly any other."""
    if problem.gain is None or is_hopeless(problem):
        return None
    with contextlib.suppress(NoStabilisingSolution):
        if best := by_riccati.solve(scale(replace(problem, gain=None))):
            return issue(problem, problem.gain, best.P, best.a, best.b)
    return None


def _search(problem: Uncertain, method: str) -> tuple[Certificate, str]:
    """A certificate, and the route that found it."""
    scaled, uncertain = scale(problem), problem.eps_a or problem.eps_b
    proof = by_riccati.solve(scaled) if problem.eps_a < 1 else None
    if not proof or np.vdot(scaled.candidate(proof).P - 3 * scaled.nominal.P, scaled.W) > 0:  # near the edge
        proof = cheapest([proof, _borrowed(problem)])
    if method == "sdp" and uncertain and not is_hopeless(problem):
        own = by_sdp.solve(scaled, proof)
        if own and not (proof and own.cost_bound > 1.001 * proof.cost_bound):
            return own, "sdp"
    if proof:
        return proof, "riccati"
    error = explain(problem)
    undecided = method == "auto" and uncertain and error.cause == "precision" and by_sdp.fits(problem)
    if undecided and (proof := by_sdp.solve(scaled, None)):
        return proof, "sdp"
    raise error
