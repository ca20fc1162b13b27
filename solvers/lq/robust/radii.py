"""The largest radii for which a certificate exists."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.lq import riccati
from bellproof.solvers.lq.robust.game import play, split
from bellproof.solvers.lq.robust.scaling import SMALLEST_RADIUS, Scaled, weightless

UNBOUNDED = 1e12
"""Radii that can be this many times the size of B count as unlimited."""
FAINTER = (1e-24, 1e-32, 1e-48, 1e-64)


def _stretch(log_odds: float, other: float) -> float:
    """The most by which the feasible radii can grow when log(a / b) moves from `log_odds` to `other`.

    With a + b fixed, the game depends only on eps_a^2 / a and eps_b^2 / b, and is easier if both are smaller.
    """
    sign = -1 if other > log_odds else 1
    return math.sqrt((1 + math.exp(sign * log_odds)) / (1 + math.exp(sign * other)))


@dataclass
class _Reach:
    """A bracket on the factor by which the radii can grow, at one ratio a / b."""

    problem: Scaled
    log_odds: float
    low: float
    high: float

    def at(self, log_odds: float) -> "_Reach":
        """What this bracket implies for another ratio."""
        low, high = (
            self.low / _stretch(log_odds, self.log_odds),
            self.high * _stretch(self.log_odds, log_odds),
        )
        return _Reach(self.problem, log_odds, low, high)

    def is_open(self, tolerance: float) -> bool:
        vanishing = self.high * max(self.problem.eps_a, self.problem.eps_b) < SMALLEST_RADIUS
        return self.high > self.low * (1 + tolerance) and not vanishing

    def narrow(self, *decisive: float) -> None:
        """Test the first of the `decisive` factors that lies in the bracket, or else its middle."""
        middle = math.sqrt(self.low) * math.sqrt(self.high) if self.low else self.high / 4
        factor = next((each for each in decisive if self.low < each < self.high), middle)
        p, square = self.problem, factor * factor
        below = p.nominal._replace(P=square * p.nominal.P)
        p = replace(
            p, Q=square * p.Q, R=square * p.R, eps_a=factor * p.eps_a, eps_b=factor * p.eps_b, nominal=below
        )
        if play(p, *split(p, 1.0, self.log_odds)):
            self.low = factor
        else:
            self.high = factor


def widest(problem: Scaled, tolerance: float, enough: float = math.inf) -> tuple[float, float]:
    """The largest factor on the radii that leaves the game feasible, and the log(a / b) that attains it.

    Given `enough`, the search ends as soon as that factor is reached or known to be out of reach.
    As a + b shrinks the weights stop mattering, so they are left out. Where a radius is zero a faint one
    remains, and is lowered while that helps.
    """
    best = _widest(problem, weightless(problem), tolerance, enough)
    for faint in () if problem.eps_a and problem.eps_b else FAINTER:
        if best[0] >= enough:
            break
        best, previous = max(best, _widest(problem, weightless(problem, faint), tolerance, enough)), best
        if best[0] <= previous[0] * (1 + 1e-4):
            break
    return best


def _widest(problem: Scaled, limit: Scaled | None, tolerance: float, enough: float) -> tuple[float, float]:
    """A golden-section search in a / b. Each factor is bisected only until it beats or loses to its rival."""
    n, m = problem.B.shape
    if limit is None:
        return 0.0, 0.0
    Q = np.zeros((n, n)) if problem.eps_a else limit.cost_unit * limit.Q
    back = np.linalg.inv(limit.inputs).copy()
    R = np.zeros((m, m)) if problem.eps_b else riccati.curvature(limit.cost_unit * limit.R, back, 0 * back)
    below = limit.nominal._replace(P=(1 - 1e-5) * limit.cost_unit * limit.nominal.P)
    free = replace(problem, Q=Q, R=R, nominal=below)
    left, right = (-20.0, 20.0) if problem.eps_a and problem.eps_b else (0.0, 0.0)
    best = _Reach(free, 0.0, 0.0, 1 / problem.eps_a if problem.eps_a else UNBOUNDED / problem.eps_b)
    with Progress("Largest radii", None) as progress:
        while best.low < enough:
            far = left if best.log_odds - left > right - best.log_odds else right
            stretch = max(_stretch(best.log_odds, left), _stretch(best.log_odds, right))
            needed = enough / stretch if enough < math.inf else 0.0
            if best.high <= needed or (stretch < 1 + tolerance and not best.is_open(tolerance)):
                break
            if stretch < 1 + tolerance or best.low < needed:
                best.narrow(enough, needed)
            else:
                best, loser = _contest(
                    best, best.at(best.log_odds + 0.382 * (far - best.log_odds)), tolerance, enough
                )
                left, right = (loser, right) if loser < best.log_odds else (left, loser)
            progress.advance()
    return best.low, best.log_odds


def _contest(holder: _Reach, rival: _Reach, tolerance: float, enough: float) -> tuple[_Reach, float]:
    """The one that reaches further, and the other's log(a / b). The holder wins a tie."""
    while max(holder.low, rival.low) < min(enough, holder.high, rival.high):
        undecided = [each for each in (holder, rival) if each.is_open(tolerance / 8)]
        if not undecided:
            break
        wider = min(undecided, key=lambda each: each.low / each.high)
        wider.narrow(enough, holder.low)
    return (rival, holder.log_odds) if rival.low >= min(enough, holder.high) else (holder, rival.log_odds)
