"""Large dense transitions, which stay in the user's array because copying takes longer than solving.

Each row has a checksum instead, so that a later edit to that array can't go unnoticed into a result.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place, inlined, kernel
from bellproof.solvers.common.threads import split
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.mdp import intake
from bellproof.solvers.mdp.bellman import largest
from bellproof.solvers.mdp.rows import BLOCK, Rows, dense_rows, unsigned

Words = NDArray[np.uint64]


class Checksums(NamedTuple):
    """A hash of the bits in each row of `chances`. Any edit, however small, changes it but for 1 in 2^32."""

    chances: Floats
    expected: Words

    def verify(self, rows: Ints | None = None) -> None:
        """Refuse if any of these rows, or of all, has changed."""
        rows = np.arange(self.expected.size) if rows is None else rows
        found = _sums(self.chances, self.chances.size // self.expected.size, rows)[1]
        if found.tobytes() != self.expected[rows].tobytes():
            raise ValueError(
                "transitions was changed after the MDP was made, and an array this large isn't copied. "
                "Make the MDP again, or give it transitions.copy()."
            )


@in_place
def is_mostly_zero(dense: Floats) -> bool:
    """Judged from 64 rows, spread evenly."""
    n_states, n_actions, _ = dense.shape
    seen = positive = 0
    for row in range(0, n_states * n_actions, n_states * n_actions // 64 + 1):
        seen += n_states
        for s in range(n_states):
            positive += dense[row // n_actions, row % n_actions, s] != 0
    return 5 * positive < seen


@kernel
def contenders(
    rewards: Floats, discount: float, rounding: float, values: Floats, policy: Ints, bound: float
) -> Ints:
    """The rows that an answer rests on. No other would be best even if it led straight to the best state."""
    n_states, n_actions = rewards.shape
    rows, count, top = np.empty(rewards.size, np.int64), 0, -np.inf
    for s in range(n_states):
        top = max(top, values[s])
    reach = discount * top + 2 * bound + rounding * largest(values)
    for s in range(n_states):
        for a in range(n_actions):
            rows[count] = s * n_actions + a
            count += (a == policy[s]) | (rewards[s, a] + reach >= values[s])
    return rows[:count]


def dense_model(
    dense: Floats, name: str, payoffs: Floats, sign: float
) -> tuple[Rows, float, Checksums | None]:
    """Checked rows, the relative error of a backup, and checksums unless rescaling made a copy anyway."""
    n, rows = len(dense), dense_rows(dense)
    sums, checksums = _sums(rows[3], n, np.arange(payoffs.size))
    if (slack := _slack(sums, payoffs, sign)) <= intake.AS_TYPED:
        return rows, intake.backup_error(n, slack), Checksums(rows[3], checksums)
    if not np.isfinite(sums).all():
        validate.refuse_where("transitions", dense, ~np.isfinite(dense) | (dense < 0), "a probability")
    intake.check_actions(name, payoffs, sign, sums.reshape(payoffs.shape))
    rescaled = dense.reshape(-1, n) / np.where(np.isfinite(payoffs).ravel(), sums, np.inf)[:, None]
    return dense_rows(rescaled), intake.backup_error(n, 0), None


@in_place
def _slack(sums: Floats, payoffs: Floats, sign: float) -> float:
    """How far a sum is above 1, or below it for an available action; infinity for any other fault."""
    slack, sound, n_actions = 0.0, True, payoffs.shape[1]
    for s in range(len(payoffs)):
        sound &= intake.payoffs_are_sound(payoffs, sign, s)
        for a in range(n_actions):
            excess = sums[s * n_actions + a] - 1
            sound &= excess < np.inf
            slack = max(slack, abs(excess) if abs(payoffs[s, a]) < np.inf else excess)
    return slack if sound else np.inf


@functools.lru_cache(maxsize=8)
def _keys(n: int) -> Words:
    return np.random.PCG64(0).random_raw(n)


def _sums(chances: Floats, n_states: int, rows: Ints) -> tuple[Floats, Words]:
    """Each row's sum, NaN if it has a negative entry, and its checksum."""
    found = np.empty(rows.size), np.empty(rows.size, np.uint64)
    split(_fill_sums, rows.size, rows.size * n_states // 4, chances, rows, _keys(n_states), *found)
    return found


@in_place
def _fill_sums(
    chances: Floats, rows: Ints, keys: Words, sums: Floats, checksums: Words, first: int, last: int
) -> None:
    for i in range(first, last):
        total, checksum, k = 0.0, unsigned(0), 0
        while k < keys.size:
            part, hashed = _block_sums(chances, rows[i] * keys.size, k, min(k + BLOCK, keys.size), keys)
            total, checksum, k = total + part, checksum + hashed, k + BLOCK
        sums[i], checksums[i] = total, checksum


@inlined(fastmath={"reassoc"})
def _block_sums(chances: Floats, start: int, first: int, last: int, keys: Words) -> tuple[float, int]:
    """The hash is NH (Black and others, 1999): add a key to each entry, and multiply its two halves."""
    total, hashed = 0.0, unsigned(0)
    for s in range(unsigned(first), unsigned(last)):
        chance = chances[unsigned(start) + s]
        total += np.nan if chance < 0 else chance
        word = np.float64(chance).view(np.uint64) + keys[s]
        hashed += (word & unsigned(0xFFFFFFFF)) * (word >> unsigned(32))
    return total, hashed
