"""Matrices with rigorous bounds on their rounding errors, and a proof of positive definiteness.

Only this is assumed: IEEE double precision, and that a matrix product sums its k terms in some order, with
or without fused multiply-adds. Its error is then at most k u / (1 - k u) |X| |Y|, where u = EPS / 2.
An overflow ends as an infinite or NaN radius, which proves nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.dense import EPS, cholesky

TINY = 2.0**-500
"""Added to every radius. It covers underflow, also where the processor flushes subnormals to zero."""


def _up(x: Floats, roundings: int) -> Floats:
    """At least the exact value of a sum of non-negative products, each rounded at most `roundings` times."""
    return x * (1 + (roundings + 2) * EPS) + TINY


@dataclass(frozen=True)
class Ball:
    """All the matrices within `radius` of `mid`, entry by entry. Each operation encloses every result."""

    mid: Floats
    radius: Floats

    @classmethod
    def around(cls, x: Floats) -> Self:
        """Every matrix that rounds to x."""
        return cls(x, EPS * np.abs(x) + TINY)

    @property
    def T(self) -> "Ball":
        return Ball(self.mid.T, self.radius.T)

    def __neg__(self) -> "Ball":
        return Ball(-self.mid, self.radius)

    def __add__(self, other: "Ball") -> "Ball":
        mid = self.mid + other.mid
        return Ball(mid, _up(self.radius + other.radius + EPS * np.abs(mid), 3))

    def __sub__(self, other: "Ball") -> "Ball":
        return self + -other

    def __matmul__(self, other: "Ball") -> "Ball":
        terms, size = len(other.mid), np.abs(other.mid)
        spread = terms * EPS * size + other.radius
        radius = np.abs(self.mid) @ spread + self.radius @ (size + other.radius)
        return Ball(self.mid @ other.mid, _up(radius, terms + 4))

    def is_positive_definite(self) -> bool:
        """True only if every symmetric matrix M in the ball is positive definite.

        With D diagonal and any U, D M D = U'U + E; a diagonally dominant E settles it. U is a Cholesky
        factor of a matrix below D M D by the errors expected in E, and nothing rests on its accuracy.
        """
        n = len(self.mid)
        roots = np.sqrt(np.abs(self.mid.diagonal()))
        expected = self.radius + np.abs(self.mid - self.mid.T) + (2 * n + 8) * EPS * np.outer(roots, roots)
        halves = np.frexp(expected.diagonal())[1] // 2
        powers = -halves[:, None] - halves
        scaled = Ball(np.ldexp(self.mid, powers), _up(np.ldexp(self.radius, powers), 0))
        shift = 1.01 * np.ldexp(expected, powers).sum(axis=1)
        factor = np.ascontiguousarray(scaled.mid - np.diag(shift))
        if not cholesky(factor):
            return False
        U = Ball.around(np.triu(factor))
        E = scaled - U.T @ U
        diagonal = E.mid.diagonal()
        others = (np.abs(E.mid - np.diag(diagonal)) + E.radius).sum(axis=1)
        return bool((diagonal > _up(others, n + 1)).all())


def blocks(corner: Ball, below: Ball, last: Ball) -> Ball:
    """[[corner, below'], [below, last]]."""

    def join(first: Floats, side: Floats, second: Floats) -> Floats:
        return np.concatenate([np.concatenate([first, side.T], 1), np.concatenate([side, second], 1)])

    return Ball(join(corner.mid, below.mid, last.mid), join(corner.radius, below.radius, last.radius))
