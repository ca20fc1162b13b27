"""The certificate's inequality at fixed multipliers (a, b), as a Riccati equation.

The smallest P that satisfies it is the value of a game: the controller pays x'Q~x + u'R~u, and an adversary
adds w to the next state at the price |w|^2 / (a + b).
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import dense, matrices, riccati
from bellproof.solvers.lq.polygon import Point
from bellproof.solvers.lq.uncertain import Candidate, Uncertain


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
    P = riccati.solve_from(below, *data, rising=True)
    if not _within_limits(P, a + b):
        return None
    P, gains, L, _, residual = riccati.polish(P, *data)
    if residual < 1e-9 and _within_limits(P, a + b) and riccati.squarings(L) < riccati.DOUBLINGS:
        return Game(a, b, P, gains[:m] if K is None else K, gains[m:], L)
    return None


def _within_limits(P: Floats, total: float) -> bool:
    return matrices.is_positive(P, 1e-9) and matrices.is_positive(dense.add_identity(-total * P, 1.0), 0.0)


def with_room(problem: Uncertain, a: float, b: float, P: Floats, below: Floats) -> Iterator[Candidate]:
    """Solutions near (P, a, b) that satisfy the inequality strictly, with ever more room for rounding.

    Room is a share of diag(P) added to Q. If that makes the game infeasible, smaller multipliers restore it.
    """
    room, retreat = 200 * len(P) ** 2 * dense.EPS, 1e-8
    while room < 1e-2 and retreat < 1:
        strict = replace(problem, Q=problem.Q + room * np.diag(P.diagonal()))
        if retreat > room and (game := play(strict, a * (1 - retreat), b * (1 - retreat), below)):
            yield Candidate(game.K, game.P, game.a, game.b)
            room *= 4
        else:
            retreat *= 4


def split(problem: Uncertain, total: float, log_odds: float) -> Point:
    """The multipliers with a + b = total and log(a / b) = log_odds. A zero radius gets none."""
    if problem.eps_a and problem.eps_b:
        return total / (1 + math.exp(-log_odds)), total / (1 + math.exp(log_odds))
    return (total, 0.0) if problem.eps_a else (0.0, total)
