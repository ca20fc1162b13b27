"""Robust LQR as a semidefinite program: the definition that the Riccati route is held to.

With X = P^-1 and Z = K X, the certificate's inequality is a Schur complement of

    [ X - (a + b) I    A X - B Z    0           ]
    [ *                X            C'          ]  >= 0,
    [ 0                C            diag(d_i I) ]

whose rows (C_i, d_i) are (eps_a X, a), (eps_b Z, b), (Q^1/2 X, 1) and (R^1/2 Z, 1). The value form minimises
tr(W X^-1) over it. The covariance form has X - (1 + a + b) I in the corner and only the first two rows. The
two are feasible together, and the second is better conditioned, so it decides that and supplies the scale.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.game import with_room
from bellproof.solvers.lq.uncertain import Candidate, Scaled, Uncertain, weightless

MAX_STATES = 30
MAX_INPUTS = 30
"""An interior-point step takes time n^6 and memory n^4."""
TOLERANCES = {"tol_feas": 1e-9, "tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9}


def fits(problem: Uncertain) -> bool:
    """Whether the SDP is small enough to solve."""
    return len(problem.A) <= MAX_STATES and len(problem.R) <= MAX_INPUTS


class _Program:
    """The variables that both forms share, in units where those of `estimate` would be near 1."""

    def __init__(self, problem: Uncertain, estimate: Candidate) -> None:
        import cvxpy as cp

        T = _root(estimate.P, -0.5)
        n, m = problem.B.shape
        self.cp, self.inverse = cp, np.linalg.inv(T)
        self.X = cp.Variable((n, n), symmetric=True)
        self.Z = cp.Variable((m, n)) if problem.gain is None else problem.gain @ T @ self.X
        self.state = T @ self.X
        self.loop = self.inverse @ (problem.A @ self.state - problem.B @ self.Z)
        self.rows: list[tuple[Any, Any]] = []
        self.multipliers = []
        self.converged = False
        for eps, C, unit in ((problem.eps_a, self.state, estimate.a), (problem.eps_b, self.Z, estimate.b)):
            weight = cp.Variable(nonneg=True) if eps else cp.Constant(0.0)
            self.multipliers.append(unit * weight)
            if eps:
                self.rows.append((eps / math.sqrt(unit) * C, weight))

    def solve(
        self, cost: Any, epigraph: Any, noise: Floats, rows: list[tuple[Any, Any]], margin: float
    ) -> float:
        """Minimise `cost` under the LMI and `epigraph` >= 0. NaN if the solver finds no point."""
        cp, n = self.cp, len(self.inverse)
        rows, room = self.rows + rows, margin * np.eye(n)
        corner = self.X - sum(self.multipliers) * (self.inverse @ self.inverse.T) - noise - room
        sizes = [n, n, *(C.shape[0] for C, _ in rows)]
        grid: list[list[Any]] = [[np.zeros((i, j)) for j in sizes] for i in sizes]
        grid[0][0], grid[0][1], grid[1][0], grid[1][1] = corner, self.loop, self.loop.T, self.X - room
        for i, (C, weight) in enumerate(rows, 2):
            grid[i][1], grid[1][i], grid[i][i] = C, C.T, (weight - margin) * np.eye(sizes[i])
        program = cp.Problem(cp.Minimize(cost), [cp.bmat(grid) >> 0, cp.bmat(epigraph) >> 0])
        with warnings.catch_warnings(action="ignore"):  # of inaccuracy, which the rigorous check judges
            try:
                program.solve(solver=cp.CLARABEL, accept_unknown=True, **TOLERANCES)
            except cp.SolverError:
                return math.nan
        self.converged = program.status == cp.OPTIMAL
        return math.nan if self.X.value is None else float(program.value)


def _guess(problem: Uncertain, P: Floats, K: Floats) -> Candidate:
    """Multipliers of a likely size: below 1 / |P|, and in proportion to a small radius."""
    unit = 1 / float(np.linalg.norm(P, 2))
    return Candidate(K, P, unit * min(problem.eps_a, 1.0), unit * min(problem.eps_b, 1.0))


def _covariance_form(problem: Uncertain, shape: Floats) -> float:
    """The least tr(Q X) + tr(R Z X^-1 Z') per state, under noise shape^-1; NaN if that is infeasible."""
    n, m = problem.B.shape
    program = _Program(problem, _guess(problem, shape, np.zeros((m, n))))
    T = _root(shape, -0.5)
    Q = T @ problem.Q @ T
    cp, X, Z = program.cp, program.X, program.Z
    Y, unit = cp.Variable((m, m), symmetric=True), Q.trace() + problem.R.trace()
    cost = cp.trace(Q / unit @ X) + cp.trace(problem.R / unit @ Y)
    return program.solve(cost, [[Y, Z], [Z.T, X]], np.eye(n), [], 0.0) * unit / n


def _root(M: Floats, power: float) -> Floats:
    """M^power, with the eigenvalues of M kept positive."""
    values, vectors = np.linalg.eigh(M)
    return (vectors * np.maximum(values, 1e-14 * values[-1]) ** power) @ vectors.T


def _value_form(problem: Uncertain, estimate: Candidate, margin: float) -> tuple[Candidate | None, bool]:
    """The minimiser of tr(W P), if any, posed in the units of `estimate`; and whether it converged."""
    n = len(problem.A)
    program = _Program(problem, estimate)
    cp, X, Z, inverse = program.cp, program.X, program.Z, program.inverse
    Y, W = cp.Variable((n, n), symmetric=True), inverse @ problem.W @ inverse.T
    rows = [(_root(problem.Q, 0.5) @ program.state, 1.0), (_root(problem.R, 0.5) @ Z, 1.0)]
    epigraph = [[Y, np.eye(n)], [np.eye(n), X]]
    cost = program.solve(cp.trace(W / W.trace() @ Y), epigraph, np.zeros((n, n)), rows, margin)
    if math.isnan(cost) or not np.linalg.eigvalsh(X.value)[0] > 0:
        return None, False
    right = np.linalg.solve(X.value, inverse)
    P, K = inverse.T @ right, Z.value @ right if problem.gain is None else problem.gain
    a, b = (float(weight.value) for weight in program.multipliers)
    return Candidate(K, (P + P.T) / 2, a, b), program.converged


def _shapes(problem: Uncertain) -> Iterator[Floats]:
    """Guesses at P, up to a factor: I, and the shape near the largest radii if that is very different."""
    identity = np.eye(len(problem.A))
    yield identity
    nominal = weightless(problem)
    if nominal and np.linalg.cond(P := nominal.P + 1e-7 * identity) > 100:
        yield P


def _alike(found: Candidate, estimate: Candidate) -> bool:
    """Whether P and the multipliers are of the expected size, leaving out a multiplier that tends to zero."""
    ratios = [*np.linalg.eigvals(np.linalg.solve(estimate.P, found.P)).real]
    negligible = 1e-10 / np.abs(found.P).max()
    pairs = ((found.a, estimate.a), (found.b, estimate.b))
    ratios += [new / old for new, old in pairs if max(new, old) > negligible]
    return bool(1 / 20 < min(ratios) <= max(ratios) < 20)


def _evaluated(found: Candidate, scaled: Scaled) -> Iterator[Candidate]:
    """The least P for the solver's gain and multipliers, which may be good even where its own P isn't."""
    problem = replace(scaled.problem, gain=np.ascontiguousarray(found.gain))
    if (found.a > 0, found.b > 0) == (problem.eps_a > 0, problem.eps_b > 0):
        yield from islice(with_room(problem, found.a, found.b, found.P, scaled.P), 3)


def candidates(scaled: Scaled) -> Iterator[Candidate]:
    """The SDP's solution; nothing if it is infeasible.

    Each attempt is posed in the units of the one before, and leaves more room for the solver's errors.
    If none is both accurate and accepted by the caller, all of them follow, cheapest first.
    """
    problem = scaled.problem
    for shape in _shapes(problem):
        if math.isfinite(size := _covariance_form(problem, shape)):
            break
    else:
        return
    estimate = _guess(problem, scaled.P + max(size - 1, 1e-3) * shape, scaled.K)
    rough: list[Candidate] = []
    for margin in (1e-8, 1e-8, 1e-8, 1e-9, 1e-9, 1e-7, 1e-7, 1e-6, 1e-5):
        found, converged = _value_form(problem, estimate, margin)
        if found is None:
            estimate = _guess(problem, 10 * estimate.P, estimate.gain)
            continue
        if converged and margin <= 1e-8 and _alike(found, estimate):
            yield found
        rough += [found, *_evaluated(found, scaled)]
        estimate = found._replace(a=max(found.a, estimate.a / 1e3), b=max(found.b, estimate.b / 1e3))
    yield from sorted(rough, key=lambda each: np.vdot(each.P, problem.W))
