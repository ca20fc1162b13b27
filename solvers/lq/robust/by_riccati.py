"""Robust LQR by Riccati equations.

For each pair of multipliers (a, b), a game gives the least P. The bound tr(P W) is convex in (a, b), because
the SDP is, so cutting planes in two dimensions minimise it, and show how far from the minimum they stopped.
"""

import math
from functools import partial

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import dense, riccati
from bellproof.solvers.lq.robust.certificate import Certificate
from bellproof.solvers.lq.robust.game import Game, play, prove_near, split
from bellproof.solvers.lq.robust.polygon import Point, Polygon
from bellproof.solvers.lq.robust.radii import widest
from bellproof.solvers.lq.robust.scaling import Scaled

MAX_GAMES = 3000
FINE, COARSE = 1e-7, 1e-3
"""How close to the least bound the search goes: for a user, and where only speed matters."""


def _first_game(problem: Scaled, tolerance: float) -> Game | None:
    """Any feasible multipliers; to begin with, those that are best as the radii tend to zero."""
    P, K = problem.nominal.P, problem.nominal.gain
    L = problem.A - problem.B @ K
    covariance = riccati.lyapunov(L.T.copy(), problem.W)
    push = math.sqrt(abs(dense.inner(P @ L @ covariance, P @ L))) + 1e-9
    state = problem.eps_a * math.sqrt(covariance.trace())
    inputs = problem.eps_b * math.sqrt(abs(dense.inner(K @ covariance, K)))
    log_odds = math.log(max(state, 1e-6 * inputs, 1e-99) / max(inputs, 1e-6 * state, 1e-99))
    total = min(max((state + inputs) / push, 1e-30), 0.5 / float(np.abs(P).sum(axis=1).max()))
    for shrink in (1.0, 0.25):
        if game := play(problem, *split(problem, shrink * total, log_odds)):
            return game
    factor, log_odds = widest(problem, tolerance, 1.0)
    for power in range(1, 90 if factor >= 1 else 0):
        if game := play(problem, *split(problem, total / 8**power, log_odds)):
            return game
    return None


def _edge_normal(problem: Scaled, game: Game) -> Point:
    """The outward normal where a pole of L reaches the unit circle; zero where (a + b) P reaches I instead.

    Along that mode the payoff c + alpha / a + beta / b - |w|^2 / (a + b) is zero. Eliminating w keeps the
    normal accurate where the feasible multipliers form a sliver, and c is tiny beside the other terms.
    """
    K, P, a, b, _, L = game
    if np.linalg.eigvalsh(P)[-1] * (a + b) > 1 - 1e-6:
        return 0.0, 0.0
    poles, modes = np.linalg.eig(L)
    x = modes[:, np.abs(poles).argmax()]
    u = K @ x
    c = (np.vdot(x, problem.Q @ x) + np.vdot(u, problem.R @ u)).real
    state, inputs = a and problem.eps_a**2 / a, b and problem.eps_b**2 / b * np.vdot(u, u).real
    price = (c + state + inputs) / (a + b)
    return a and price - state / a, b and price - inputs / b


class _Search:
    """A polygon that holds the best multipliers, and shrinks with each game.

    A multiplier whose radius is zero keeps its coordinate, on which nothing depends.
    """

    def __init__(self, problem: Scaled, first: Game) -> None:
        self.problem, self.region = problem, Polygon.square(1 / problem.nominal.P.diagonal().max())
        self.best, self.bound, self.lower, self.games = first, math.inf, 0.0, 0
        self.guess: Point | None = None
        self.learn(first)

    def visit(self, point: Point) -> bool:
        """Play at `point`, and learn from it if it is feasible."""
        self.games += 1
        a, b = self.problem.eps_a and point[0], self.problem.eps_b and point[1]
        if game := play(self.problem, a, b):
            self.learn(game)
        return game is not None

    def learn(self, game: Game) -> None:
        """Cut by the tangents of the convex tr(P W) and of the concave 1 / |P| - (a + b)."""
        problem, (K, P, a, b, F, L) = self.problem, game
        push = riccati.lyapunov(L, F.T @ F / (a + b))
        pulls = [
            riccati.lyapunov(L, (eps / weight) ** 2 * M) if eps else push
            for eps, weight, M in ((problem.eps_a, a, np.eye(len(P))), (problem.eps_b, b, K.T @ K))
        ]
        eased = riccati.lyapunov(L, np.diag(problem.room) / (a + b) ** 2) if problem.room.any() else 0.0
        pulls = [pull + eased if weight else pull for pull, weight in zip(pulls, (a, b), strict=True)]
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
        start = (self.best.a or outside[0], self.best.b or outside[1])
        way = (outside[0] - start[0], outside[1] - start[1])
        inside, low, high, lone = start, 0.0, 1.0, not (self.best.a and self.best.b)
        while (high - low * (1 + 1e-9)) * math.hypot(*way) > 1e-9 * (self.best.a + self.best.b):
            share = math.sqrt(low * high) or high * high / 2  # the edge may be nearer by any factor
            middle = (start[0] + share * way[0], start[1] + share * way[1])
            if self.visit(middle):
                inside, low = middle, share
            else:
                high = share
            if lone and low:  # with one multiplier, all beyond an infeasible point is infeasible
                self.region.cut((start[0] + high * way[0], start[1] + high * way[1]), way, 0.0)
            if not self.region.holds(outside):
                return
        if game := play(self.problem, self.problem.eps_a and inside[0], self.problem.eps_b and inside[1]):
            self.region.cut(inside, _edge_normal(self.problem, game), 0.0)
        if self.region.holds(outside):
            self.region.cut(outside, way, 0.0)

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


def _best_game(problem: Scaled, first: Game | None, tolerance: float) -> Game | None:
    if not (problem.eps_a or problem.eps_b):
        return None
    first = first or _first_game(problem, tolerance)
    return first and _Search(problem, first).run(tolerance)


def solve(problem: Scaled, tolerance: float = FINE) -> Certificate | None:
    """The certificate at the best multipliers, or None if the search finds none."""
    near = problem.nominal
    if problem.eps_a or problem.eps_b:
        if (best := _best_game(problem, None, tolerance)) is None:
            return None
        near = best.candidate
    return prove_near(problem, near, max(tolerance, 1e-5), partial(_best_game, tolerance=tolerance))
