"""What an adaptive controller acts on: a simulated linear system, or a user's step function.

`play(x, K, exploration, rng)` applies u = -K x + exploration[t] and returns the rows (x, u, x'). It stops
short, without that row, at the first state beyond the limit.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq import matrices, regulator, riccati, units

LARGEST_STATE = 1e60
DIVERGENCE = 1e6
"""By default a run has diverged at this many times the state's usual size under the first gain."""


def first_state(start: ArrayLike | None, n: int) -> Floats:
    """The checked start, zero by default."""
    x = np.zeros(n) if start is None else matrices.vector("start", start, n).copy()
    validate.refuse_where("start", x, abs(x) > LARGEST_STATE, f"at most {LARGEST_STATE:g} in size")
    return x


def far_out(A: Floats, B: Floats, K: Floats, W: Floats, start: Floats, exploration: float) -> float:
    """The default limit: DIVERGENCE times a bound on the state's root mean square under the gain K."""
    moments = riccati.lyapunov((A - B @ K).T.copy(), W + exploration * B @ B.T + np.outer(start, start))
    if not (limit := DIVERGENCE * math.sqrt(np.trace(moments))) <= LARGEST_STATE:
        raise ValueError("Under the first gain the state is too large for floating point; rescale W and B.")
    return limit


@kernel(forceinline=True)
def _act(row: Floats, x: Floats, K: Floats, exploration: Floats) -> None:
    """Begin the row with x and u = -K x + exploration."""
    m, n = K.shape
    for j in range(n):
        row[j] = x[j]
    for i in range(m):
        u = exploration[i]
        for j in range(n):
            u -= K[i, j] * x[j]
        row[n + i] = u


@kernel
def _simulate(AB: Floats, x: Floats, K: Floats, exploration: Floats, noise: Floats, limit: float) -> Floats:
    n, d = AB.shape
    rows = np.empty((len(noise), d + n))
    for t in range(len(rows)):
        _act(rows[t], rows[t - 1, d:] if t else x, K, exploration[t])
        for i in range(n):
            total = noise[t, i]
            for j in range(d):
                total += AB[i, j] * rows[t, j]
            if not abs(total) <= limit:
                return rows[:t]
            rows[t, d + i] = total
    return rows


class Simulated:
    """x' = A x + B u + N(0, W), with the optimal controller that the learner is measured against."""

    def __init__(
        self, A: Floats, B: Floats, Q: Floats, R: Floats, W: Floats, start: Floats, limit: float
    ) -> None:
        best = regulator.stationary(A, B, Q, R, np.zeros(B.shape))
        self.start, self.optimal_cost = start, float(np.sum(best.cost_matrix * W))
        self._A, self._B, self._AB, self._limit = A, B, np.hstack([A, B]), limit
        self._W_root = units.square_root(W)
        self.optimal_gain, self.curvature = best.gain, R + B.T @ best.cost_matrix @ B

    def play(self, x: Floats, K: Floats, exploration: Floats, rng: np.random.Generator) -> Floats:
        """Simulate."""
        noise = rng.standard_normal((len(exploration), len(x))) @ self._W_root
        return _simulate(self._AB, x, K, exploration, noise, self._limit)

    def is_stable(self, K: Floats) -> bool:
        """Whether K stabilises the system."""
        return matrices.spectral_radius(self._A - self._B @ K) < 1


class Stepped:
    """x' = step(x, u). With no limit given, the state's usual size is taken from its first steps."""

    optimal_cost = None
    optimal_gain = curvature = np.zeros((0, 0))

    def __init__(self, step: Callable[[Floats, Floats], Any], start: Floats, limit: float | None) -> None:
        self.start, self._step, self._limit = start, step, limit or LARGEST_STATE
        self._usual, self._to_watch = float(abs(start).max()), 0 if limit else len(start) + 10

    def play(self, x: Floats, K: Floats, exploration: Floats, rng: np.random.Generator) -> Floats:
        """Call the function once a step, on copies of x and u."""
        m, n = K.shape
        rows = np.empty((len(exploration), 2 * n + m))
        for t, row in enumerate(rows):
            _act(row, x, K, exploration[t])
            after = self._step(row[:n].copy(), row[n : n + m].copy())
            if after is None:
                raise ValueError("step(x, u) returned None; expected the next state.")
            x = validate.floats("step(x, u)", after, finite=False)
            if x.size != n:
                validate.check_shape("step(x, u)", x.shape, (n,))
            row[n + m :] = x = x.reshape(n)
            if not (size := abs(x).max()) <= self._limit:
                return rows[:t]
            if self._to_watch and size:
                self._usual, self._to_watch = max(self._usual, size), self._to_watch - 1
                if not self._to_watch:
                    self._limit = min(self._limit, DIVERGENCE * self._usual)
        return rows

    def is_stable(self, K: Floats) -> None:
        """Unknown."""


Plant = Simulated | Stepped
