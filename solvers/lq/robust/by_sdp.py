"""Robust LQR as a semidefinite program: the definition that the Riccati route is held to.

With X = P^-1 and Z = K X, the certificate's inequality is a Schur complement of

    [ X - (a + b) I    A X - B Z    0           ]
    [ *                X            C'          ]  >= 0,
    [ 0                C            diag(d_i I) ]

whose rows (C_i, d_i) are (eps_a X, a), (eps_b Z, b), (Q^1/2 X, 1) and (R^1/2 Z, 1). The value form minimises
tr(W X^-1) over it. The covariance form has X - (1 + a + b) I in the corner and only the first two rows. The
two are feasible together, and the second is better conditioned. The value form must be posed in units that
suit its solution; where no certificate is at hand to suggest them, the covariance form does.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import units
from bellproof.solvers.lq.robust.certificate import Certificate, Uncertain
from bellproof.solvers.lq.robust.game import cheapest, prove_near
from bellproof.solvers.lq.robust.scaling import Candidate, Scaled, weightless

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

        n, m = problem.B.shape
        self.cp, (self.inverse, T) = cp, _root(estimate.P)
        self.X = cp.Variable((n, n), symmetric=True)
        self.state, K = T @ self.X, estimate.gain if problem.gain is None else problem.gain
        self.Z = K @ T @ self.X
        self.loop = self.inverse @ (problem.A - problem.B @ K) @ T @ self.X
        if problem.gain is None:
            R = problem.R + (estimate.b and problem.eps_b**2 / estimate.b) * np.eye(m)
            unit, change = _root(R + problem.B.T @ estimate.P @ problem.B)[1], cp.Variable((m, n))
            self.Z, self.loop = self.Z + unit @ change, self.loop - self.inverse @ problem.B @ unit @ change
        self.rows: list[tuple[Any, Any]] = []
        self.multipliers = []
        self.converged = False
        for eps, C, size in ((problem.eps_a, self.state, estimate.a), (problem.eps_b, self.Z, estimate.b)):
            weight = cp.Variable(nonneg=True) if eps else cp.Constant(0.0)
            self.multipliers.append(size * weight)
            if eps:
                self.rows.append((eps / math.sqrt(size) * C, weight))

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
    T = _root(shape)[1]
    Q = T.T @ problem.Q @ T
    cp, X, Z = program.cp, program.X, program.Z
    Y, unit = cp.Variable((m, m), symmetric=True), Q.trace() + problem.R.trace()
    cost = cp.trace(Q / unit @ X) + cp.trace(problem.R / unit @ Y)
    return program.solve(cost, [[Y, Z], [Z.T, X]], np.eye(n), [], 0.0) * unit / n


def _root(M: Floats) -> tuple[Floats, Floats]:
    """F and its inverse, where F'F = M, or a definite matrix that is within rounding of M."""
    F = units.square_root(M, 1e-15)
    return F, np.linalg.inv(F).astype(float)


def _value_form(problem: Uncertain, estimate: Candidate, margin: float) -> tuple[Candidate | None, bool]:
    """The minimiser of tr(W P), if any, posed in the units of `estimate`; and whether it converged."""
    n = len(problem.A)
    program = _Program(problem, estimate)
    cp, X, Z, inverse = program.cp, program.X, program.Z, program.inverse
    Y, W = cp.Variable((n, n), symmetric=True), inverse @ problem.W @ inverse.T
    rows = [(_root(problem.Q)[0] @ program.state, 1.0), (_root(problem.R)[0] @ Z, 1.0)]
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
    limit = weightless(problem)
    if limit and np.linalg.cond(P := limit.nominal.P + 1e-7 * identity) > 100:
        yield P


def _alike(found: Candidate, estimate: Candidate) -> bool:
    """Whether P and the multipliers are of the expected size, leaving out a multiplier that tends to zero."""
    ratios = [*np.linalg.eigvals(np.linalg.solve(estimate.P, found.P)).real]
    negligible = 1e-10 / np.abs(found.P).max()
    pairs = ((found.a, estimate.a), (found.b, estimate.b))
    ratios += [new / old for new, old in pairs if max(new, old) > negligible]
    return bool(1 / 20 < min(ratios) <= max(ratios) < 20)


def _proved(problem: Scaled, found: Candidate) -> list[Certificate | None]:
    """The solver's point; and the least P for its gain and multipliers, which is often more accurate."""
    if (found.a > 0, found.b > 0) != (problem.eps_a > 0, problem.eps_b > 0):
        return []
    fixed = replace(problem, gain=np.ascontiguousarray(found.gain))
    return [problem.prove(found), prove_near(fixed, found, 1e-5, lambda *_: None)]


def _first_estimate(problem: Scaled) -> Candidate | None:
    """From the covariance form; None if that is infeasible."""
    for shape in _shapes(problem):
        if math.isfinite(size := _covariance_form(problem, shape)):
            return _guess(problem, problem.nominal.P + max(size - 1, 1e-3) * shape, problem.nominal.gain)
    return None


def solve(problem: Scaled, known: Certificate | None) -> Certificate | None:
    """The SDP's solution, or None. A `known` certificate sets the units, and what counts as accurate.

    Each further attempt is posed in the units of the one before, with another margin for the solver's errors.
    """
    if (estimate := problem.candidate(known) if known else _first_estimate(problem)) is None:
        return None
    best = None
    for margin in (1e-8, 1e-9, 1e-10) if known else (1e-8, 1e-8, 1e-8, 1e-9, 1e-9, 1e-7, 1e-7, 1e-6, 1e-5):
        found, converged = _value_form(problem, estimate, margin)
        if found is None:
            estimate = _guess(problem, 10 * estimate.P, estimate.gain)
            continue
        best = cheapest([best, *_proved(problem, found)])
        settled = converged and margin <= 1e-8 and _alike(found, estimate)
        if best and (best.cost_bound <= known.cost_bound * (1 + 1e-4) if known else settled):
            break
        estimate = found._replace(a=max(found.a, estimate.a / 1e3), b=max(found.b, estimate.b / 1e3))
    return best
