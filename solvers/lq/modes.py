"""Why a Riccati equation has no stabilising solution: the mode that is to blame."""

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, units

NEGLIGIBLE = 1e-13


class NoStabilisingSolution(ValueError):
    """No gain is both optimal and stabilising.

    `cause` is "unreachable", "unobserved", "singular" or "precision"; the first two name an `eigenvalue`.
    """

    def __init__(self, message: str, cause: str = "precision", eigenvalue: complex | None = None) -> None:
        super().__init__(message)
        self.cause, self.eigenvalue = cause, eigenvalue


def _plain(eigenvalue: complex) -> complex:
    return complex(eigenvalue) if abs(eigenvalue.imag) > 1e-7 * abs(eigenvalue) else float(eigenvalue.real)


def _unit_columns(B: Floats) -> Floats:
    sizes = np.abs(B).max(axis=0)
    return B[:, sizes > 0] / sizes[sizes > 0]


def _beyond_reach(A: Floats, B: Floats) -> Floats:
    """A restricted to the states that B, A B, A^2 B, ... never reach, by the orthogonal staircase."""
    B, size = _unit_columns(B), np.abs(A).max() or 1.0
    while B.size:
        U, values, _ = np.linalg.svd(B)
        rank = int((values > NEGLIGIBLE).sum())
        A = U.T @ A @ U
        A, B = A[rank:, rank:], A[rank:, :rank] / size
    return A


def _on_circle(A: Floats) -> complex | None:
    """A point of the unit circle that is an eigenvalue up to rounding, which scatters a repeated one."""
    values = np.linalg.eigvals(A)
    for value in sorted(values[np.abs(np.abs(values) - 1) < 1e-2], key=lambda z: abs(abs(z) - 1))[:8]:
        point = _plain(value / abs(value))
        if np.linalg.svd(A - point * np.eye(len(A)), compute_uv=False)[-1] < 10 * NEGLIGIBLE:
            return point
    return None


def refuse_unreachable(A: Floats, B: Floats, discount: float, *, suspect: bool) -> None:
    """Raise if B can't reach a mode that isn't stable; if `suspect`, also where it barely does."""
    B = _unit_columns(B)
    r = units.by_reach(A, B)
    A, B = units.times(A, -r, r), np.ldexp(B, -r[:, None])
    hidden = _beyond_reach(A, B)
    values = np.linalg.eigvals(hidden)
    blamed = [z for z in values if abs(z) >= 1] or [_on_circle(hidden)]
    if blamed[0] is None and suspect:
        values, left = np.linalg.eig(A.T)
        reach = np.abs(_unit_columns(B).T @ left).max(axis=0, initial=0)
        blamed = list(values[(np.abs(values) > 1 - 1e-9) & (reach < 1e-10)]) or blamed
    if blamed[0] is not None:
        eigenvalue = _plain(max(blamed, key=abs) / discount**0.5)
        raise NoStabilisingSolution(
            f"A has the eigenvalue {eigenvalue:.6g}, and B can't reach its mode: no gain stabilises it.",
            "unreachable",
            eigenvalue,
        )


def refuse_unobserved(A: Floats, B: Floats, Q: Floats, R: Floats, N: Floats, discount: float) -> None:
    """Raise if a mode on the unit circle costs nothing, so that ever weaker gains are ever cheaper."""
    sizes = np.sqrt(np.where(Q.diagonal() > 0, Q.diagonal(), 1.0))
    if N.any():
        if not matrices.is_positive(R, -NEGLIGIBLE):
            return
        free = np.linalg.solve(R, N.T)
        A, Q = A - B @ free, Q - N @ free
    weights, directions = np.linalg.eigh(Q / sizes / sizes[:, None])
    charged = sizes[:, None] * directions[:, weights > NEGLIGIBLE / 10]
    if (point := _on_circle(_beyond_reach(A.T, charged))) is not None:
        eigenvalue = point / discount**0.5
        raise NoStabilisingSolution(
            f"{'A - B inv(R) N^T' if N.any() else 'A'} has the eigenvalue {eigenvalue:.6g}, on the edge of "
            "stability, and Q doesn't charge its mode: no stabilising gain is optimal. Add to Q.",
            "unobserved",
            eigenvalue,
        )
