"""Policy improvement on a large model, reading as few rows as it can."""

import numpy as np

from bellproof.solvers.common.compiled import in_place, inlined
from bellproof.solvers.common.threads import split
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp.bellman import Problem, action_value, certify, extremes, higher, largest, lower
from bellproof.solvers.mdp.rows import AHEAD, Index, Rows, fetch, unsigned

FEW_ENTRIES = 32
"""With no more than this for each state, reading all its rows is quicker than choosing among them."""
BATCH = 256
"""How many states' challengers are listed before any is read, so that their rows can be fetched early."""


class Improver:
    """A policy that improves, starting from the one that is greedy for zero values.

    `chain` holds the policy's rows side by side, so that evaluating it reads nothing else. Two ceilings on q
    spare most other rows. No q(s, a) exceeds reward(s, a) + discount * max(values). And from one backup to
    the next, none rises by more than discount * max(change in values): `_drift` sums those rises, so
    `_rivals[s] + _drift` stays above the q of every action but the policy's.
    """

    def __init__(self, problem: Problem) -> None:
        rows, rewards, _, _ = self._problem = problem
        n = len(rewards)
        self.policy, self.rewards, self._rivals = np.empty(n, np.int64), np.empty(n), np.empty(n)
        starts, ends = np.empty(n, np.uint32), np.empty(n, np.uint32)
        split(_begin, n, rewards.size, rows, rewards, self.policy, self.rewards, self._rivals, ends)
        self.entries = _lay_out(ends, starts)
        self.chain: Rows = starts, ends, rows[2], rows[3]
        if rows[2].size:
            self.chain = starts, ends, np.empty(self.entries, np.uint32), np.empty(self.entries)
        split(_take_all, n, self.entries, rows, self.policy, self.chain)
        self._last_values, self._drift = np.zeros(n), 0.0

    def improve(self, values: Floats, out: Floats) -> tuple[float, float, float, float, int]:
        """Make the policy greedy for `values`, and write the certified backup to `out`.

        Returns its error bound, its largest size, the least and greatest of T v - v, and how many
        times an action was replaced.
        """
        rows, rewards, discount, rounding = self._problem
        rise, top, size = _follow(self._last_values, values)
        margin = 2 * rounding * (size + abs(self._drift))
        self._drift += discount * rise + margin
        ceilings = self._rivals, self._drift, discount * top + margin, rows[3].size <= FEW_ENTRIES * len(out)
        mine = self.policy, self.chain, self.rewards

        def work(first: int, last: int) -> int:
            listed = np.empty((2, min(BATCH, len(out)) * rewards.shape[1]), np.uint32)
            return _improve(rows, rewards, discount, values, out, *mine, *ceilings, listed, first, last)

        changes = sum(split(work, len(out), 2 * self.entries))
        if abs(self._drift) > 100 * size > 0:  # left by far larger values, it would blur the ceilings
            self._rivals.fill(np.inf)
            self._drift = 0.0
        low, high = extremes(out, values)
        bound, size = certify(values, out, low, high, discount, rounding)
        return bound, size, low, high, changes


@in_place
def _begin(
    rows: Rows,
    rewards: Floats,
    policy: Ints,
    earned: Floats,
    rivals: Floats,
    room: Index,
    first: int,
    last: int,
) -> None:
    """Each state's best reward and its action, the second best, and the length of its longest row."""
    n_actions = unsigned(rewards.shape[1])
    for s in range(unsigned(first), unsigned(last)):
        best, second, choice, longest = -np.inf, -np.inf, unsigned(0), unsigned(0)
        for a in range(n_actions):
            reward, row = rewards[s, a], s * n_actions + a
            second = higher(second, lower(reward, best))
            choice = a if reward > best else choice
            best, longest = higher(best, reward), max(longest, unsigned(rows[1][row] - rows[0][row]))
        policy[s], earned[s], rivals[s], room[s] = choice, best, second, longest


@in_place
def _lay_out(room: Index, starts: Index) -> int:
    total = 0
    for s in range(room.size):
        starts[s] = total
        total += room[s]
    return total


@inlined
def _take(rows: Rows, row: int, chain: Rows, s: int) -> None:
    """Make `row` the chain's row for state s. Dense rows are pointed at, not copied."""
    k, end = unsigned(rows[0][row]), unsigned(rows[1][row])
    if rows[2].size:
        place = unsigned(chain[0][s])
        while k < end:
            chain[2][place], chain[3][place] = rows[2][k], rows[3][k]
            place, k = place + unsigned(1), k + unsigned(1)
        chain[1][s] = place
    else:
        chain[0][s], chain[1][s] = k, end


@in_place
def _take_all(rows: Rows, policy: Ints, chain: Rows, first: int, last: int) -> None:
    n_actions = rows[0].size // policy.size
    for s in range(first, last):
        if s + AHEAD < last:
            soon = (s + AHEAD) * n_actions + policy[s + AHEAD]
            fetch(rows, soon, soon)
        _take(rows, s * n_actions + policy[s], chain, s)


@in_place
def _follow(last_values: Floats, values: Floats) -> tuple[float, float, float]:
    """Copy `values` to `last_values`. Returns the greatest rise, the greatest value, and both sizes added."""
    rise, top, size = extremes(values, last_values)[1], -np.inf, largest(last_values) + largest(values)
    for s in range(values.size):
        top, last_values[s] = higher(top, values[s]), values[s]
    return rise, top, size


@in_place
def _improve(
    rows: Rows,
    rewards: Floats,
    discount: float,
    values: Floats,
    out: Floats,
    policy: Ints,
    chain: Rows,
    earned: Floats,
    rivals: Floats,
    drift: float,
    top: float,
    read_all: bool,
    listed: Index,
    first: int,
    last: int,
) -> int:
    n_actions, changes = unsigned(rewards.shape[1]), 0
    for batch in range(first, last, BATCH):
        begin, end, count = unsigned(batch), unsigned(min(batch + BATCH, last)), unsigned(0)
        for s in range(begin, end):
            out[s] = action_value(chain, s, earned[s], discount, values)
        for s in range(begin, end):
            if rivals[s] + drift <= out[s]:
                continue
            rival, held, best = -np.inf, unsigned(policy[s]), out[s]
            if read_all:
                choice = held
                for a in range(n_actions):
                    q = action_value(rows, s * n_actions + a, rewards[s, a], discount, values)
                    q = -np.inf if a == held else q
                    rival, choice = higher(rival, lower(q, best)), a if q > best else choice
                    best = higher(best, q)
                if choice != held:
                    out[s], policy[s], earned[s] = best, choice, rewards[s, choice]
                    _take(rows, np.int64(s * n_actions + choice), chain, np.int64(s))
                    changes += 1
            else:
                for a in range(n_actions):
                    ceiling = rewards[s, a] + top if a != held else -np.inf
                    listed[0, count], listed[1, count] = s, s * n_actions + a
                    count += unsigned(ceiling > best)
                    rival = higher(rival, -np.inf if ceiling > best else ceiling)
            rivals[s] = rival - drift
        for i in range(np.int64(count)):
            if i + AHEAD < np.int64(count):
                fetch(rows, listed[1, i + AHEAD], listed[1, i + AHEAD])
            s, row = unsigned(listed[0, i]), unsigned(listed[1, i])
            a = row - s * n_actions
            loser = q = action_value(rows, row, rewards[s, a], discount, values)
            if q > out[s]:
                loser, out[s], policy[s], earned[s] = out[s], q, a, rewards[s, a]
                _take(rows, np.int64(row), chain, np.int64(s))
                changes += 1
            rivals[s] = higher(loser - drift, rivals[s])  # in this order, a NaN row hides no rival
    return changes
