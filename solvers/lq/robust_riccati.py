"""Robust LQR by Riccati equations.

For fixed multipliers (a, b), the smallest P that satisfies the certificate's inequality is the value of a
game: u costs x'Q~x + u'R~u, and an adversary adds w to the next state at the price |w|^2 / (a + b).
The bound tr(P W) is convex in (a, b), because the SDP is, so cutting planes in two dimensions minimise it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import dense, matrices, riccati
from bellproof.solvers.lq.polygon import Point, Polygon
from bellproof.solvers.lq.uncertain import Candidate, Scaled, Uncertain

MAX_GAMES = 400
UNBOUNDED = 1e12
"""Radii that can be this many times the size of B count as unlimited."""


class Game(NamedTuple):
    """The saddle point at (a, b): u = -K x and w = -sqrt(a + b) F x give x' = L x."""

    a: float
    b: float
    P: Floats
    K: Floats
    F: Floats
    L: Floats


def play(problem: Uncertain, a: float, b: float, below: Floats) -> Game | None:
    """Solve P = Q~ + A'P (I + G P)^-1 A, with G = B R~^-1 B' - (a + b) I; None unless 0 < (a + b) P < I.

    `below` is a matrix from which Riccati steps rise to P, such as the nominal cost matrix.
    """
    A, B, K = problem.A, problem.B, problem.gain
    n, m = B.shape
    Q = dense.add_identity(problem.Q, a and problem.eps_a / a * problem.eps_a)
    R = dense.add_identity(problem.R, b and problem.eps_b / b * problem.eps_b)
    if K is not None:
        A, Q, m = A - B @ K, riccati.stage_cost(K, Q, R, np.zeros(B.shape)), 0
    inputs, weights = math.sqrt(a + b) * np.eye(n, m + n, m), -np.eye(m + n)
    inputs[:, :m], weights[:m, :m] = B[:, :m], R[:m, :m]
    data = (A, inputs, Q, weights, np.zeros(inputs.shape))
    P = riccati.solve_from(below, *data, True)
    if not _within_limits(P, a + b):
        return None
    P, gains, L, _, residual = riccati.polish(P, *data)
    if residual < 1e-9 and _within_limits(P, a + b) and riccati.squarings(L) < riccati.DOUBLINGS:
        return Game(a, b, P, gains[:m] if K is None else K, gains[m:], L)
    return None


def _within_limits(P: Floats, total: float) -> bool:
    return matrices.is_positive(P, 1e-9) and matrices.is_positive(dense.add_identity(-total * P, 1.0), 0.0)


def _split(problem: Uncertain, total: float, log_odds: float) -> Point:
    """The multipliers with a + b = total and log(a / b) = log_odds. A zero radius gets none."""
    if problem.eps_a and problem.eps_b:
        return total / (1 + math.exp(-log_odds)), total / (1 + math.exp(log_odds))
    return (total, 0.0) if problem.eps_a else (0.0, total)


class _Reach:
    """A bracket on the factor by which the radii can grow, at one ratio a / b, whatever the cost."""

    def __init__(self, problem: Uncertain, log_odds: float) -> None:
        self.problem, self.log_odds = problem, log_odds
        self.low, self.high = 0.0, 1 / problem.eps_a if problem.eps_a else UNBOUNDED / problem.eps_b

    def test(self, factor: float) -> None:
        a, b = _split(self.problem, 1.0, self.log_odds)
        if play(self.problem.with_radii(factor), a, b, self.problem.Q) is None:
            self.high = factor
        else:
            self.low = factor

    def settled(self, tolerance: float) -> bool:
        return (
            self.high <= self.low * (1 + tolerance)
            or self.high * max(self.problem.eps_a, self.problem.eps_b) < 1e-12
        )

    def narrow(self, rival: float, enough: float) -> None:
        """Test the factor that is most likely to end a comparison with one that reaches `rival`."""
        if self.low == 0 and rival < self.high and rival > 0:
            self.test(rival)
        elif self.low < enough < self.high:
            self.test(enough)
        else:
            self.test(math.sqrt(self.low) * math.sqrt(self.high) if self.low else self.high / 4)


def widest(problem: Uncertain, enough: float, tolerance: float) -> tuple[float, float]:
    """The largest feasible factor on the radii, or the first that is `enough`; and its log(a / b).

    As a + b shrinks the weights stop mattering, so they are left out. The factor is unimodal in a / b: this
    is a golden-section search that bisects each factor only until it can be compared with its rival.
    """
    n, m = problem.B.shape
    free = replace(problem, Q=1e-11 * np.eye(n), R=1e-11 * np.eye(m))
    left, right = (-20.0, 20.0) if problem.eps_a and problem.eps_b else (0.0, 0.0)
    best = _Reach(free, 0.0)
    with Progress("Largest radii", None) as progress:
        while right - left > tolerance and best.low < enough:
            far = left if best.log_odds - left > right - best.log_odds else right
            rival = _Reach(free, best.log_odds + 0.382 * (far - best.log_odds))
            while max(best.low, rival.low) < min(enough, best.high, rival.high):
                unsettled = [each for each in (best, rival) if not each.settled(tolerance / 8)]
                if not unsettled:
                    break
                wider = min(unsettled, key=lambda each: each.low / each.high)
                wider.narrow(max(best.low, rival.low), enough)
                progress.advance()
            if rival.low >= min(enough, best.high):
                best, rival = rival, best
            left, right = (
                (rival.log_odds, right) if rival.log_odds < best.log_odds else (left, rival.log_odds)
            )
        while best.low < enough and not best.settled(tolerance):
            best.narrow(0.0, enough)
            progress.advance()
    return best.low, best.log_odds


def _first_game(scaled: Scaled, tolerance: float) -> Game | None:
    """Any feasible multipliers; to begin with, those that are best as the radii tend to zero."""
    problem, P, K = scaled.problem, scaled.P, scaled.K
    L = problem.A - problem.B @ K
    covariance = riccati.lyapunov(L.T.copy(), problem.W)
    push = math.sqrt(abs(dense.inner(P @ L @ covariance, P @ L))) + 1e-9
    state = problem.eps_a * math.sqrt(covariance.trace())
    inputs = problem.eps_b * math.sqrt(abs(dense.inner(K @ covariance, K)))
    log_odds = math.log(max(state, 1e-6 * inputs, 1e-99) / max(inputs, 1e-6 * state, 1e-99))
    total = min(max((state + inputs) / push, 1e-30), 0.5 / float(np.abs(P).sum(axis=1).max()))
    for shrink in (1.0, 0.25):
        if game := play(problem, *_split(problem, shrink * total, log_odds), P):
            return game
    factor, log_odds = widest(problem, 1.0, tolerance)
    for power in range(1, 40 if factor >= 1 else 0):
        if game := play(problem, *_split(problem, total / 8**power, log_odds), P):
            return game
    return None


class _Search:
    """A polygon that holds the best multipliers, and shrinks with each game.

    A multiplier whose radius is zero keeps its coordinate, on which nothing depends.
    """

    def __init__(self, scaled: Scaled, first: Game) -> None:
        self.problem, self.below = scaled.problem, scaled.P
        self.region = Polygon.square(1 / scaled.P.diagonal().max())
        self.best, self.bound, self.lower, self.games = first, math.inf, 0.0, 0
        self.guess: Point | None = None
        self.learn(first)

    def visit(self, point: Point) -> bool:
        """Play at `point`, and learn from it if it is feasible."""
        self.games += 1
        a, b = self.problem.eps_a and point[0], self.problem.eps_b and point[1]
        if game := play(self.problem, a, b, self.below):
            self.learn(game)
        return game is not None

    def learn(self, game: Game) -> None:
        """Cut by the tangents of the convex tr(P W) and of the concave 1 / |P| - (a + b)."""
        problem, (a, b, P, K, F, L) = self.problem, game
        push = riccati.lyapunov(L, F.T @ F / (a + b))
        pulls = [
            riccati.lyapunov(L, (eps / weight) ** 2 * M) if eps else push
            for eps, weight, M in ((problem.eps_a, a, np.eye(len(P))), (problem.eps_b, b, K.T @ K))
        ]
        self.slopes = [push - pull for pull in pulls]  # dP/da and dP/db
        bound, slope = dense.inner(P, problem.W), self.gradient(problem.W)
        if bound < self.bound:
            self.best, self.bound = game, bound
            # The multipliers at which push and pull would balance, if the saddle point stayed as it is.
            pushed = max(dense.inner(push, problem.W), 1e-300)
            ratios = [math.sqrt(min(max(dense.inner(pull, problem.W) / pushed, 1e-4), 1e4)) for pull in pulls]
            self.guess = (a * ratios[0], b * ratios[1])
        self.region.cut((a, b), slope, self.bound - bound)
        values, vectors = np.linalg.eigh(P)
        top = self.gradient(np.outer(vectors[:, -1], vectors[:, -1]) / values[-1] ** 2)
        normal = (top[0] + (a > 0), top[1] + (b > 0))
        self.region.cut((a, b), normal, 1 / float(values[-1]) - (a + b))
        self.lower = max(self.lower, bound + self.region.lowest((a, b), slope))

    def gradient(self, W: Floats) -> Point:
        """The gradient of tr(P W) at the latest feasible point."""
        return dense.inner(self.slopes[0], W), dense.inner(self.slopes[1], W)

    def exclude(self, outside: Point) -> None:
        """Bisect from the best point towards an infeasible one, until a tangent cuts that one off."""
        inside, beyond = (self.best.a or outside[0], self.best.b or outside[1]), outside
        start = inside
        for _ in range(80):
            middle = ((inside[0] + beyond[0]) / 2, (inside[1] + beyond[1]) / 2)
            inside, beyond = (middle, beyond) if self.visit(middle) else (inside, middle)
            if not self.region.holds(outside):
                return
            if math.dist(inside, beyond) < 1e-9 * math.hypot(*inside):
                break
        # W hides the mode that limits the game. At the edge, the gradient of tr(P) is normal to it.
        self.visit(inside)
        normal = self.gradient(np.eye(len(self.below)))
        self.region.cut(inside, normal, 0.0)
        if self.region.holds(outside):
            self.region.cut(outside, (outside[0] - start[0], outside[1] - start[1]), 0.0)

    def run(self, tolerance: float) -> Game:
        """Shrink the region until the best bound is within `tolerance` of the least possible."""
        with Progress("Robust LQR", None) as progress:
            while (gap := self.bound - self.lower) > tolerance * self.bound and self.games < MAX_GAMES:
                centre = self.region.centroid()
                if centre is None:
                    break
                guess, self.guess = self.guess, None
                if guess and self.region.holds(guess := (guess[0] or centre[0], guess[1] or centre[1])):
                    self.visit(guess)
                    if self.bound - self.lower > gap / 3:
                        self.guess = None
                elif not self.visit(centre):
                    self.exclude(centre)
                progress.advance()
        return self.best


def candidates(scaled: Scaled, tolerance: float) -> Iterator[Candidate]:
    """The best multipliers' solution, with ever more room for rounding. Nothing if the search fails."""
    problem = scaled.problem
    a, b, P = 0.0, 0.0, scaled.P
    if problem.eps_a or problem.eps_b:
        if (first := _first_game(scaled, tolerance)) is None:
            return
        a, b, P = _Search(scaled, first).run(tolerance)[:3]
    margin = 200 * len(P) ** 2 * dense.EPS
    while margin < 1e-2:
        strict = replace(problem, Q=problem.Q + margin * np.diag(P.diagonal()))
        for retreat in (1e-8, 1e-6, 1e-4, 1e-2, 0.5):
            if retreat > margin and (game := play(strict, a * (1 - retreat), b * (1 - retreat), scaled.P)):
                yield Candidate(game.K, game.P, game.a, game.b)
                break
        margin *= 8
