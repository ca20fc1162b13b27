"""The certificate's inequality at fixed multipliers (a, b), as a Riccati equation.

The smallest P that satisfies it is the value of a game: the controller pays x'Q~x + u'R~u, and an adversary
adds w to the next state at the price |w|^2 / (a + b).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import dense, matrices, riccati
from bellproof.solvers.lq.robust.certificate import Certificate, Uncertain
from bellproof.solvers.lq.robust.polygon import Point
from bellproof.solvers.lq.robust.scaling import Candidate, Scaled

USUAL_ROOM = 100 * dense.EPS
"""Times n^2, a share of diag(P) by which the inequality nearly always holds enough to pass the check."""


class Game(NamedTuple):
    """The saddle point at (a, b): u = -K x and w = -sqrt(a + b) F x give x' = L x."""

    K: Floats
    P: Floats
    a: float
    b: float
    F: Floats
    L: Floats

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.K, self.P, self.a, self.b)


def play(problem: Scaled, a: float, b: float) -> Game | None:
    """Solve P = Q~ + A'P (I + G P)^-1 A, with G = B R~^-1 B' - (a + b) I; None unless 0 < (a + b) P < I.

    Riccati steps rise to P from the nominal cost matrix.
    """
    A, B, K = problem.A, problem.B, problem.gain
    n, m = B.shape
    Q = problem.Q + np.diag((a and problem.eps_a / a * problem.eps_a) + problem.room / (a + b or 1.0))
    R = dense.add_identity(problem.R, b and problem.eps_b / b * problem.eps_b)
    if K is not None:
        A, Q, m = A - B @ K, riccati.stage_cost(K, Q, R, np.zeros(B.shape)), 0
    inputs, weights = math.sqrt(a + b) * np.eye(n, m + n, m), -np.eye(m + n)
    inputs[:, :m], weights[:m, :m] = B[:, :m], R[:m, :m]
    data = (A, inputs, Q, weights, np.zeros(inputs.shape))
    P = riccati.solve_from(problem.nominal.P, *data, rising=True)
    if not _within_limits(P, a + b):
        return None
    P, gains, L, _, residual = riccati.polish(
        P, *data, 0.0, n * (2 * dense.EPS if problem.room.any() else 2e-14)
    )
    if residual < 1e-9 and _within_limits(P, a + b) and riccati.squarings(L) < riccati.DOUBLINGS:
        return Game(gains[:m] if K is None else K, P, a, b, gains[m:], L)
    return None


def _within_limits(P: Floats, total: float) -> bool:
    return matrices.is_positive(P, 1e-9) and matrices.is_positive(dense.add_identity(-total * P, 1.0), 0.0)


def _with_room(problem: Scaled, near: Candidate, share: float) -> Scaled:
    return replace(problem, room=share * (near.a + near.b or 1.0) * near.P.diagonal())


def _retreats(problem: Scaled, near: Candidate) -> Iterator[Game]:
    """The feasible games a little below these multipliers; or else the first that is further below.

    Smaller multipliers keep a game feasible, and move it away from an edge at which it is ill-conditioned.
    """
    found = False
    for retreat in (1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.5) if near.a + near.b else (0.0,):
        if found and retreat > 1e-3:
            return
        if game := play(problem, (1 - retreat) * near.a, (1 - retreat) * near.b):
            found = True
            yield game


def _first_proved(problem: Scaled, near: Candidate) -> tuple[Game | None, Certificate | None]:
    """The last of the retreats that was tried, and its certificate if it passed."""
    game = None
    for game in _retreats(problem, near):
        if proof := problem.prove(game.candidate):
            return game, proof
    return game, None


def prove_near(
    problem: Scaled, near: Candidate, tolerance: float, search: Callable[[Scaled, Game | None], Game | None]
) -> Certificate | None:
    """A certificate from multipliers whose solution holds only with equality, by adding room for rounding.

    If the usual room raises the bound by more than `tolerance`, the least that passes the check is used, and
    `search` looks for the multipliers that are best with that room, from a feasible game if there is one.
    """
    enough, usual = dense.inner(near.P, problem.W) * (1 + tolerance), USUAL_ROOM * len(near.P) ** 2
    game = next(_retreats(_with_room(problem, near, usual), near), None)
    if game and dense.inner(game.P, problem.W) <= enough and (proof := problem.prove(game.candidate)):
        return proof
    proofs: list[Certificate | None] = []
    share = usual / 200
    while (share := 2 * share) < 1e-2:
        strict = _with_room(problem, near, share)
        game, proof = _first_proved(strict, near)
        if game and not proof:
            continue
        proofs.append(proof)
        if (game and dense.inner(game.P, problem.W) <= enough) or not (game := search(strict, game)):
            break
        near = game.candidate
        proofs.append(_first_proved(strict, near)[1])
        if proofs[-1]:
            break
    return cheapest(proofs)


def cheapest(proofs: list[Certificate | None]) -> Certificate | None:
    """The one with the least bound."""
    return min(filter(None, proofs), key=lambda each: each.cost_bound, default=None)


def split(problem: Uncertain, total: float, log_odds: float) -> Point:
    """The multipliers with a + b = total and log(a / b) = log_odds. A zero radius gets none."""
    if problem.eps_a and problem.eps_b:
        return total / (1 + math.exp(-log_odds)), total / (1 + math.exp(log_odds))
    return (total, 0.0) if problem.eps_a else (0.0, total)
