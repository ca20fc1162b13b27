"""The Bellman operator (T v)(s) = max_a q(s, a), and what one application of it proves.

Everything here maximises rewards; costs are negated on the way in.
"""

from typing import NamedTuple

import numpy as np

from bellproof.solvers.common.compiled import in_place, inlined, inner
from bellproof.solvers.common.threads import split
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.rows import Rows, expectation, unsigned

TINY = 1e-290
"""Values smaller than this, but not zero, count as this large, which covers any underflow."""
HUGE = 1e300
Answer = tuple[Floats, Ints, float]
"""Values, a policy and an error bound."""


class Problem(NamedTuple):
    """A model as the algorithms see it. One backup errs by at most `rounding` times the largest value."""

    rows: Rows
    rewards: Floats
    discount: float
    rounding: float

    @property
    def entries(self) -> int:
        """How many probabilities one backup reads."""
        starts, ends, _, chances = self.rows
        return chances.size if self.rewards.shape[1] > 1 else int(np.sum(ends - starts))


@inlined
def action_value(rows: Rows, row: int, payoff: float, discount: float, values: Floats) -> float:
    """q(s, a) = payoff(s, a) + discount * sum over s' of P(s' | s, a) values[s'], where row = s*A + a."""
    return payoff + discount * expectation(rows, row, values)


@in_place
def fill_q(
    rows: Rows, payoffs: Floats, discount: float, values: Floats, q: Floats, first: int, last: int
) -> None:
    """Write q[s, a] for first <= s < last."""
    n_actions = payoffs.shape[1]
    for s in range(first, last):
        for a in range(n_actions):
            q[s, a] = action_value(rows, s * n_actions + a, payoffs[s, a], discount, values)


def q_table(rows: Rows, payoffs: Floats, discount: float, values: Floats) -> Floats:
    """q[s, a] for every pair."""
    q = np.empty(payoffs.shape)
    split(fill_q, len(q), rows[3].size, rows, payoffs, discount, values, q)
    return q


@inlined
def higher(x: float, y: float) -> float:
    """max(x, y) in one instruction, for numbers that aren't NaN."""
    return x if x > y else y


@inlined
def lower(x: float, y: float) -> float:
    """min(x, y), likewise."""
    return x if x < y else y


@inner
def greedy_backup(
    rows: Rows,
    rewards: Floats,
    discount: float,
    values: Floats,
    out: Floats,
    policy: Ints,
    first: int,
    last: int,
) -> None:
    """Write T v, and the first action that attains it."""
    n_actions = unsigned(rewards.shape[1])
    for s in range(unsigned(first), unsigned(last)):
        best, choice = -np.inf, unsigned(0)
        for a in range(n_actions):
            q = action_value(rows, s * n_actions + a, rewards[s, a], discount, values)
            choice = a if q > best else choice
            best = higher(best, q)
        out[s], policy[s] = best, choice


@in_place
def policy_backup(
    chain: Rows, rewards: Floats, discount: float, values: Floats, out: Floats, first: int, last: int
) -> None:
    """The same with one row, and one reward, for each state."""
    for s in range(unsigned(first), unsigned(last)):
        out[s] = action_value(chain, s, rewards[s], discount, values)


@in_place
def extremes(x: Floats, y: Floats) -> tuple[float, float]:
    """The least and the greatest of x - y."""
    fall = rise = -np.inf
    for s in range(x.size):
        fall, rise = higher(fall, y[s] - x[s]), higher(rise, x[s] - y[s])
    return -fall, rise


@in_place
def largest(values: Floats) -> float:
    """max |values|, or infinity if any is NaN."""
    size, sound = 0.0, True
    for s in range(values.size):
        size = higher(size, abs(values[s]))
        sound &= values[s] == values[s]
    return size if sound else np.inf


@in_place
def certify(
    values: Floats, backed_up: Floats, low: float, high: float, discount: float, rounding: float
) -> tuple[float, float]:
    """Shift T v towards the true values, in place. Returns a bound on its error, and its largest size.

    With low <= T v - v <= high, the optimal values and those of a greedy policy both lie between
    T v + c low and T v + c high, where c = discount / (1 - discount) (MacQueen, 1966). An error e in the
    backup widens that by e / (1 - discount). The shift is the smallest that enters the interval, so the
    value of a terminal state stays exactly 0.
    """
    certain = min(max(0.0, low), high)
    if certain != 0:
        shift = certain * discount / (1 - discount)
        for s in range(values.size):
            backed_up[s] += shift
    size = largest(backed_up)
    scale = max(size, largest(values))
    error = rounding * max(scale, TINY) if scale > 0 else 0.0
    spread = discount * max(high - certain, certain - low)
    return (spread * (1 + 2 * rounding) + error) / (1 - discount - rounding), size
