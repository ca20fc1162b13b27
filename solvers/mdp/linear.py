"""Policy evaluation as a linear system: (I - discount P) x = b.

Nothing here has to be exact, because a backup certifies whatever comes out.
"""

from typing import Any

import numpy as np

from bellproof.solvers.common.compiled import in_place, inner
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.threads import split
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp import gauss_seidel, small
from bellproof.solvers.mdp.bellman import largest, policy_backup
from bellproof.solvers.mdp.rows import Index, Rows, as_matrix

PATIENCE = 300
"""Sweeps before a sparse factorisation is considered."""
SLICE = 50_000_000
"""Entries read between chances to see Ctrl-C."""


class Evaluator:
    """Solves for one policy after another on the same states.

    Small and dense chains are factorised. Sparse ones get BiCGSTAB, preconditioned by a Gauss-Seidel sweep
    along the flow, until that has cost what a sparse factorisation would; from then on they are factorised.
    """

    def __init__(self, discount: float, progress: Progress) -> None:
        self._discount, self._progress = discount, progress
        self._factorise = False
        self._space: tuple[Rows, Index, Floats] | None = None
        self._order: Index | None = None

    def refine(
        self, chain: Rows, rewards: Floats, values: Floats, residual: float, same_flow: bool = False
    ) -> None:
        """Move `values`, in place, until they miss v = rewards + discount P v by about `residual` at most.

        `same_flow` says that the chain is nearly the last one, so that its order of states still serves.
        """
        if not same_flow:
            self._order = None
        n, step = values.size, np.empty(values.size)
        split(policy_backup, n, 4 * n, chain, rewards, self._discount, values, step)
        step -= values
        size = largest(step)
        if not residual < size < np.inf:
            return
        step /= size
        if n <= small.MAX_STATES:
            small.eliminate(chain, np.arange(n), self._discount, np.empty((n, n)), step)
        elif not chain[2].size:
            matrix = chain[3].reshape(-1, n)[chain[0] // n]
            matrix *= -self._discount
            matrix.flat[:: n + 1] += 1
            step[:] = np.linalg.solve(matrix, step)
        elif self._factorise or not self._iterate(chain, step, max(residual / size, 1e-10)):
            self._factorise = True
            step[:] = _factorised(as_matrix(chain, n), self._discount, step)
        step *= size
        values += step

    def _iterate(self, chain: Rows, b: Floats, target: float) -> bool:
        """Overwrite b with the solution, unless a factorisation would be quicker."""
        n, entries = b.size, chain[3].size + 1
        if self._space is None or self._space[0][3].size < entries:
            starts, ends, rank = np.empty((3, n), np.uint32)
            self._space = (
                (starts, ends, np.empty(entries, np.uint32), np.empty(entries)),
                rank,
                np.empty((7, n)),
            )
        system, rank, work = self._space
        if self._order is None:
            self._order = gauss_seidel.flow_order(chain)
        gauss_seidel.as_system(chain, self._discount, self._order, rank, system, work[0])
        work[0] *= b.take(self._order)
        work[1] = 0
        scalars, sweeps, limit = np.zeros(4), 0, None
        while True:
            allowed = max(2, min(PATIENCE, SLICE // entries))
            done, used = _bicgstab(system, work, scalars, target, allowed)
            sweeps += used
            if done:
                work[1].take(rank, out=b, mode="clip")
                return True
            self._progress.advance(0)
            if sweeps >= PATIENCE:
                limit = limit or _sweeps_to_factorise(as_matrix(chain, n))
                if sweeps >= limit:
                    return False


def _sweeps_to_factorise(matrix: Any) -> float:
    """A guess, from the width of a breadth-first front: a front of w states fills a dense w x w block.

    Hubs, such as a state that every other can reset to, are left out: they are eliminated last at no cost.
    """
    from scipy.sparse import csgraph

    graph = matrix + matrix.T
    degrees = np.diff(graph.indptr)
    ordinary = np.flatnonzero(degrees <= 20 * degrees.mean())
    graph = graph[ordinary][:, ordinary]
    rank = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
    rows, columns = graph.nonzero()
    width = float(np.abs(rank[rows] - rank[columns]).max(initial=0))
    return PATIENCE + width**3 / (matrix.nnz + matrix.shape[0])


def _factorised(matrix: Any, discount: float, b: Floats) -> Floats:
    from scipy import sparse
    from scipy.sparse import linalg

    system = (sparse.eye_array(b.size, format="csr") - discount * matrix).T
    try:
        return linalg.splu(system).solve(b, "T")
    except RuntimeError:  # singular in floating point, which the caller reports
        return np.full(b.size, np.inf)


@inner(fastmath={"reassoc", "contract"})
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(x.size):
        total += x[i] * y[i]
    return total


@in_place
def _bicgstab(system: Rows, work: Floats, scalars: Floats, target: float, allowed: int) -> tuple[bool, int]:
    """Carry on towards the fixed point of a sweep, x = G x + c (van der Vorst, 1992).

    Returns whether a sweep now changes x by at most `target`, and the number of sweeps made. On a
    breakdown, it starts again from where it is; if it has diverged, from zero and with more plain sweeps.
    """
    b, x, r, shadow, p, v, t = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    rho, plain, used, n = scalars[0], scalars[1], 0, x.size
    while used < allowed:
        if not abs(rho) > 1e-200:
            for _ in range(1 + int(plain)):
                for i in range(n):
                    r[i] = x[i]
                used += 1
                if gauss_seidel.sweep(system, b, x) <= target:
                    return True, used
            for i in range(n):
                shadow[i] = p[i] = r[i] = x[i] - r[i]
                x[i] -= r[i]
            rho = _dot(r, r)
        gauss_seidel.apply(system, p, v)
        alpha = rho / _dot(shadow, v)
        for i in range(n):
            r[i] -= alpha * v[i]
        gauss_seidel.apply(system, r, t)
        square = _dot(t, t)
        omega = _dot(t, r) / square if square > 0 else 0.0
        above = 0
        for i in range(n):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
            above += abs(r[i]) > target
        used += 2
        previous, rho = rho, _dot(shadow, r)
        if not square < 1e24:
            for i in range(n):
                x[i] = 0.0
            rho, plain = 0.0, min(2 * plain + 8, allowed)
        elif not above:
            for i in range(n):
                x[i] += r[i]
            return True, used
        elif omega == 0:
            rho = 0.0
        else:
            beta = rho / previous * alpha / omega
            for i in range(n):
                p[i] = r[i] + beta * (p[i] - omega * v[i])
    scalars[0], scalars[1] = rho, plain
    return False, used
