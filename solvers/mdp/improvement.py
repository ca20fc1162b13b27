"""Policy improvement on a large model, reading as few rows as it can."""

import numpy as np

from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.bellman import Problem, action_value, certify, largest
from bellproof.solvers.mdp.rows import Index, Rows, loop
from bellproof.solvers.mdp.threads import split


class Improver:
    """A policy that improves, starting from the one that is greedy for zero values.

    `chain` holds the policy's rows side by side, so that evaluating it reads nothing else. An action is
    skipped while a ceiling on its q shows that it can't be best: since q was last computed, it has risen by
    at most discount * max(change in values). `_drift` sums those rises.
    """

    def __init__(self, problem: Problem) -> None:
        rows, rewards, _, _ = self._problem = problem
        n = len(rewards)
        self.policy, self.rewards = np.empty(n, np.int64), np.empty(n)
        starts, ends = np.empty(n, np.uint32), np.empty(n, np.uint32)
        self.entries = _lay_out(rows, rewards, self.policy, self.rewards, starts)
        space = (np.empty(self.entries, np.uint32), np.empty(self.entries)) if rows[2].size else rows[2:]
        self.chain: Rows = (starts, ends, *space)
        self._ceilings = np.empty(rewards.shape)
        split(_begin, n, self.entries, rows, rewards, self._ceilings, self.policy, self.chain)
        self._last_values, self._drift = np.zeros(n), 0.0

    def improve(self, values: Floats, out: Floats) -> tuple[float, float, float, float, int]:
        """Make the policy greedy for `values`, and write the certified backup to `out`.

        Returns its error bound, its largest size, the least and greatest of T v - v, and how many
        states changed their action.
        """
        rows, rewards, discount, rounding = self._problem
        rise, size = _follow(self._last_values, values)
        self._drift += discount * rise + 2 * rounding * (size + abs(self._drift))
        mine = self.policy, self.chain, self.rewards, self._ceilings, self._drift
        found = split(_improve, len(out), 2 * self.entries, rows, rewards, discount, values, out, *mine)
        lows, highs, changes = zip(*found, strict=True)
        low, high = min(lows), max(highs)
        if abs(self._drift) > 100 * size > 0:  # left by far larger values, it would blur the ceilings
            self._ceilings.fill(np.inf)
            self._drift = 0.0
        return *certify(values, out, low, high, discount, rounding), low, high, sum(changes)


@loop
def _lay_out(rows: Rows, rewards: Floats, policy: Ints, earned: Floats, starts: Index) -> int:
    """Choose each state's best reward, and leave room in the chain for its longest row."""
    n_actions, total = rewards.shape[1], 0
    for s in range(len(rewards)):
        best, choice, longest = -np.inf, 0, 0
        for a in range(n_actions):
            row = np.uint64(s * n_actions + a)
            choice = a if rewards[s, a] > best else choice
            best, longest = max(best, rewards[s, a]), max(longest, np.int64(rows[1][row] - rows[0][row]))
        policy[s], earned[s], starts[s] = choice, best, total
        total += longest
    return total


@loop
def _take(rows: Rows, row: int, chain: Rows, s: int) -> None:
    """Make `row` the chain's row for state s. Dense rows are pointed at, not copied."""
    start, end = np.uint64(rows[0][row]), np.uint64(rows[1][row])
    if rows[2].size:
        place = np.uint64(chain[0][s])
        for k in range(end - start):
            chain[2][place + k], chain[3][place + k] = rows[2][start + k], rows[3][start + k]
        chain[1][s] = place + (end - start)
    else:
        chain[0][s], chain[1][s] = start, end


@loop
def _begin(
    rows: Rows, rewards: Floats, ceilings: Floats, policy: Ints, chain: Rows, first: int, last: int
) -> None:
    for s in range(first, last):
        _take(rows, s * rewards.shape[1] + policy[s], chain, s)
        for a in range(rewards.shape[1]):
            ceilings[s, a] = rewards[s, a]


@loop
def _follow(last_values: Floats, values: Floats) -> tuple[float, float]:
    """Copy `values` to `last_values`. Returns the greatest rise, and the sum of their largest sizes."""
    rise, size = -np.inf, largest(last_values) + largest(values)
    for s in range(values.size):
        rise = max(rise, values[s] - last_values[s])
        last_values[s] = values[s]
    return rise, size


@loop
def _improve(
    rows: Rows,
    rewards: Floats,
    discount: float,
    values: Floats,
    out: Floats,
    policy: Ints,
    chain: Rows,
    earned: Floats,
    ceilings: Floats,
    drift: float,
    first: int,
    last: int,
) -> tuple[float, float, int]:
    n_actions, low, high, changes = rewards.shape[1], np.inf, -np.inf, 0
    for state in range(first, last):
        s = np.uint64(state)
        held = choice = np.uint64(policy[s])
        best = held_q = action_value(chain, state, earned[s], discount, values)
        ceilings[s, held] = -np.inf
        for a in range(np.uint64(n_actions)):
            if ceilings[s, a] + drift > best:
                q = action_value(rows, state * n_actions + np.int64(a), rewards[s, a], discount, values)
                ceilings[s, a] = q - drift
                choice = a if q > best else choice
                best = max(best, q)
        if choice != held:
            ceilings[s, held] = held_q - drift
            policy[s], earned[s] = choice, rewards[s, choice]
            _take(rows, state * n_actions + np.int64(choice), chain, state)
            changes += 1
        out[s] = best
        low, high = min(low, best - values[s]), max(high, best - values[s])
    return low, high, changes
