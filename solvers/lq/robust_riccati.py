"""Robust LQR by Riccati equations.

For each pair of multipliers (a, b), a game gives the least P. The bound tr(P W) is convex in (a, b), because
the SDP is, so cutting planes in two dimensions minimise it, and show how far from the minimum they stopped.
"""

import math
from collections.abc import Iterator

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import dense, riccati
from bellproof.solvers.lq.game import Game, play, split, with_room
from bellproof.solvers.lq.polygon import Point, Polygon
from bellproof.solvers.lq.radii import widest
from bellproof.solvers.lq.uncertain import Candidate, Scaled

MAX_GAMES = 400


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
        if game := play(problem, *split(problem, shrink * total, log_odds), P):
            return game
    factor, log_odds = widest(problem, tolerance, 1.0)
    for power in range(1, 40 if factor >= 1 else 0):
        if game := play(problem, *split(problem, total / 8**power, log_odds), P):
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
    yield from with_room(problem, a, b, P, scaled.P)
