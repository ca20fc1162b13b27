"""q(s, a) - v(s) without a discount, with an error that is small wherever v is nearly level.

An error in it is repeated at every step of a process that may last 1e12 steps. So values are kept in twice
the working precision, as the sum of the two rows of an array [2, s], and only their differences are used.
"""

import numpy as np

from bellproof.solvers.common.compiled import in_place, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.rows import Rows
from bellproof.solvers.mdp.sums import two_sum


@kernel
def advantages(
    rows: Rows, owners: Ints, rewards: Floats, values: Floats, rounding: float, floor: float
) -> tuple[Floats, Floats]:
    """reward + sum over s' of P(s' | row) (v(s') - v(owner)) for each row, and its noise.

    The noise is `floor` plus a bound on the error, for the exact distribution that the row stands for.
    """
    starts, ends, states, chances = rows
    gains, noise = np.empty(rewards.size, np.float64), np.empty(rewards.size, np.float64)
    for row in range(rewards.size):
        s, start, total, error, size = owners[row], np.int64(starts[row]), 0.0, 0.0, 0.0
        for k in range(start, np.int64(ends[row])):
            after = np.int64(states[k]) if states.size else k - start
            coarse, fine = values[0, after] - values[0, s], values[1, after] - values[1, s]
            total, lost = two_sum(total, chances[k] * (coarse + fine))
            error += lost
            size += chances[k] * (abs(coarse) + abs(fine))
        gains[row] = rewards[row] + (total + error)
        noise[row] = floor + rounding * (size + abs(rewards[row])) if rewards[row] > -np.inf else 0.0
    return gains, noise


@in_place
def add(values: Floats, step: Floats) -> None:
    """values += step. Afterwards values[0] is the nearest float to their total."""
    for s in range(step.size):
        total, lost = two_sum(values[0, s], step[s])
        values[0, s], values[1, s] = two_sum(total, values[1, s] + lost)
