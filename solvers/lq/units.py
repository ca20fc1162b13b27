"""Units in which a problem's entries are near 1, whatever units its states and inputs were given in.

A unit is a power of two, so changing to it rounds nothing. Each follows from the largest product of entries
along a path of the system's graph, which a tiny entry can't disturb.
"""

import math

import numpy as np

from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.lq import matrices


def _logarithm(M: Floats) -> Floats:
    return np.log2(M, out=np.full(M.shape, -math.inf), where=M > 0)


def _links(A: Floats) -> Floats:
    """log2 |A| off the diagonal, lowered until no cycle has a positive sum."""
    couplings = np.abs(A - np.diag(A.diagonal()))
    return _logarithm(couplings) - math.log2(max(matrices.spectral_radius(couplings), 1.0))


def _raised(levels: Floats, links: Floats) -> Floats:
    """The levels, raised until each levels[j] is at least levels[i] + links[i, j], to within a half."""
    changed = levels > -math.inf
    for _ in range(len(levels)):
        if not changed.any():
            break
        offered = (levels[changed, None] + links[changed]).max(axis=0)
        changed = offered > levels + 0.5
        levels = np.where(changed, offered, levels)
    return levels


def _completed(levels: Floats, links: Floats) -> Ints:
    """A level for every node: from those that it acts on, or else from those that act on it, or else zero."""
    while True:
        levels = _raised(levels, links)
        if (known := levels > -math.inf).all():
            return levels.round().astype(np.int64)
        sizes = _raised(np.where(known, -levels, -math.inf), links.T)
        if not (found := ~known & (sizes > -math.inf)).any():
            levels[np.argmin(known)] = 0.0
        levels[found] = -sizes[found]


def by_cost(A: Floats, B: Floats, Q: Floats, R: Floats) -> tuple[Ints, Ints]:
    """Exponents c (n,) and g (m,) such that x_i = 2^-c_i, or u_j = 2^-g_j, costs about 1, now or later."""
    n, m = B.shape
    links = np.vstack([np.hstack([_links(A), _logarithm(np.abs(B))]), np.full((m, n + m), -math.inf)])
    levels = _completed(_logarithm(np.append(Q.diagonal(), R.diagonal())) / 2, links)
    return levels[:n], levels[n:]


def by_reach(A: Floats, B: Floats) -> Ints:
    """Exponents r (n,) such that inputs of size 1 move x_i by about 2^r_i."""
    return _completed(_logarithm(np.abs(B).max(axis=1, initial=0)), _links(A).T)


@np.errstate(over="ignore")
def times(M: Floats, rows: Ints, columns: Ints) -> Floats:
    """M_ij 2^(rows_i + columns_j)."""
    return np.ldexp(M, rows[:, None] + columns)


def square_root(M: Floats, floor: float = 0.0) -> Floats:
    """F with F'F = M, in any units. Eigenvalues of M scaled to a unit diagonal are raised to `floor`."""
    sizes = np.sqrt(np.where(M.diagonal() > 0, M.diagonal(), 0.0))[:, None]
    safe = np.where(sizes > 0, sizes, math.inf)
    values, vectors = np.linalg.eigh(M / safe / safe.T)
    return (sizes * vectors * np.sqrt(np.maximum(values, floor))).T
