"""Where certificates end: the largest radii that have one, and what a failure to find one means."""

import decimal
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellproof.solvers.lq import matrices
from bellproof.solvers.lq.robust import by_riccati
from bellproof.solvers.lq.robust.certificate import Uncertain
from bellproof.solvers.lq.robust.radii import widest
from bellproof.solvers.lq.robust.scaling import scale

Radii = tuple[float, float]


class Infeasible(ValueError):
    """No certificate was found at these radii. A robust gain may exist all the same.

    `cause` is "radii" if they are too large for any certificate, "unstable" if the nominal system isn't or
    can't be stabilised, and "precision" if the search gave up, which decides nothing. `largest_radii` is the
    largest (eps_a, eps_b) in the same proportion at which a certificate was found, or None.
    """

    def __init__(self, message: str, cause: str = "precision", largest_radii: Radii | None = None) -> None:
        super().__init__(message)
        self.cause, self.largest_radii = cause, largest_radii


class Edge(NamedTuple):
    """The largest radii with a checked certificate, and the larger radius at which the inequality ends."""

    certified: Radii | None
    limit: float


def is_hopeless(problem: Uncertain) -> bool:
    """Whether a cheap necessary condition fails.

    One of L + eps_a I and L - eps_a I has spectral radius at least eps_a. And let v A = z v with |v| = 1 and
    |z| + eps_a >= 1: if |v B| <= eps_b, that mode is unstable and out of reach in some system of the set.
    """
    if not (problem.eps_a < 1 and problem.eps_b < math.inf):
        return True
    values, left = np.linalg.eig(problem.A.T)
    reach = np.hypot.reduce(np.abs(problem.B.T @ left), axis=0)
    return bool(((np.abs(values) + problem.eps_a > 1 + 1e-9) & (reach < problem.eps_b * (1 - 1e-9))).any())


def _round_down(x: float) -> float:
    """x to five digits, so that a radius which is typed as printed can be certified."""
    return float(decimal.Context(5, decimal.ROUND_DOWN).create_decimal(x))


def find_edge(problem: Uncertain) -> Edge:
    """Search along the problem's own proportion of radii; along equal radii, if both are zero."""
    size = max(problem.eps_a, problem.eps_b)
    eps_a, eps_b = (problem.eps_a / size, problem.eps_b / size) if size else (1.0, 1.0)
    idle = matrices.spectral_radius(problem.A) < 1 - 1e-12 if problem.gain is None else not problem.gain.any()
    if idle and not eps_a:
        return Edge((0.0, math.inf), math.inf)  # with no input, B doesn't matter
    limit, _ = widest(scale(replace(problem, eps_a=eps_a, eps_b=eps_b)), 1e-5)

    def certified(share: float) -> Radii | None:
        radii = _round_down(share * limit * eps_a), _round_down(share * limit * eps_b)
        return radii if by_riccati.solve(scale(replace(problem, eps_a=radii[0], eps_b=radii[1]))) else None

    high = 1.0
    for low in (0.9999, 0.999, 0.99, 0.9, 0.5, 0.1, 1e-2, 1e-4, 0.0):
        if best := certified(low):
            break
        high = low
    while high > 1.002 * low > 0:  # rounding keeps certificates away from the limit
        middle = math.sqrt(low * high)
        found = certified(middle)
        best, low, high = (found, middle, high) if found else (best, low, middle)
    return Edge(best, limit)


def explain(problem: Uncertain) -> Infeasible:
    """The error for radii at which no certificate was found.

    They are called too large only if they are further beyond the limit than checked certificates fall short
    of it, since that shortfall measures the rounding errors in the search.
    """
    (radii, limit), size = find_edge(problem), max(problem.eps_a, problem.eps_b)
    reached = max(radii or (0.0,))
    subject = "No gain could" if problem.gain is None else "This gain couldn't"
    message = f"{subject} be certified for eps_a = {problem.eps_a:g} and eps_b = {problem.eps_b:g}."
    if is_hopeless(problem) or (0 < limit / 2 < reached and size / limit > limit / reached):
        cause, found = "radii", "can be certified"
    else:
        cause, found = "precision", "passed the check"
        message += (
            " The search reached the limits of floating point, so a certificate may exist all the same."
        )
    if radii:
        message += f" The largest radii in that proportion that {found} are "
        message += "eps_a = {:g} and eps_b = {:g}.".format(*radii)
    return Infeasible(message, cause, radii)
