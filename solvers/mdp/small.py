"""Policy iteration in one compiled call, for models so small that more calls would outlast the work."""

import numpy as np

from bellproof.solvers.common.compiled import in_place, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.bellman import certify, extremes, greedy_backup
from bellproof.solvers.mdp.rows import Rows, unsigned

MAX_STATES = 64
MAX_ROUNDS = 100


@in_place
def eliminate(rows: Rows, chosen: Ints, discount: float, matrix: Floats, x: Floats) -> None:
    """Overwrite x with (I - discount P)^-1 x, where P[s] is row chosen[s], using `matrix` as work space.

    The matrix is diagonally dominant, so Gaussian elimination is stable without pivoting.
    """
    starts, ends, states, chances = rows
    n = x.size
    for s in range(n):
        for j in range(n):
            matrix[s, j] = 1.0 if j == s else 0.0
        start = np.int64(starts[chosen[s]])
        for k in range(start, np.int64(ends[chosen[s]])):
            matrix[s, np.int64(states[k]) if states.size else k - start] -= discount * chances[k]
    for s in range(n):
        for i in range(s + 1, n):
            if matrix[i, s] != 0:
                factor = matrix[i, s] / matrix[s, s]
                x[i] -= factor * x[s]
                for column in range(unsigned(s + 1), unsigned(n)):
                    matrix[i, column] -= factor * matrix[s, column]
    for s in range(n - 1, -1, -1):
        for j in range(s + 1, n):
            x[s] -= matrix[s, j] * x[j]
        x[s] /= matrix[s, s]


@kernel
def policy_iteration(
    rows: Rows, rewards: Floats, discount: float, rounding: float, out: Floats, policy: Ints
) -> tuple[float, float]:
    """Write values and a policy. Returns their error bound and the largest value.

    It stops when no action gains more than rounding could explain, so tied policies can't make it cycle.
    """
    n, n_actions = rewards.shape
    work, chosen = np.empty((n + 1, n), np.float64), np.empty(n, np.int64)
    values, bound, size = work[n], np.inf, np.inf
    for s in range(n):
        values[s] = 0.0
    for _ in range(MAX_ROUNDS):
        greedy_backup(rows, rewards, discount, values, out, policy, 0, n)
        low, high = extremes(out, values)
        bound, size = certify(values, out, low, high, discount, rounding)
        if not bound * (1 - discount) > 2 * rounding * size:
            break
        for s in range(n):
            chosen[s], values[s] = s * n_actions + policy[s], rewards[s, policy[s]]
        eliminate(rows, chosen, discount, work, values)
    return bound, size
