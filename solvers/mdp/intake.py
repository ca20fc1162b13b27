"""Checking a user's transitions and payoffs, and storing them as rows.

The kernels here read each number once and only say whether something is amiss. NumPy then finds what.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place, inner, kernel
from bellproof.solvers.common.threads import split
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.mdp.rows import BLOCK, MAX_ENTRIES, UNIT, Index, Rows, depth, from_pointers, unsigned

MAX_PAIRS = 200_000_000
TINY_MODEL = 1024
AS_TYPED = 16 * UNIT
"""A row whose sum is this close to 1 is left as it is: dividing would only round it again."""
ADVICE = "If the rest is the chance of stopping, send it to an absorbing state."
Compressed = tuple[NDArray[Any], NDArray[Any], Floats]
"""(pointers, states, chances), as in a compressed sparse row matrix."""


@inner
def payoffs_are_sound(payoffs: Floats, sign: float, s: int) -> bool:
    """Whether state s has an available action, and no payoff that is NaN or infinitely good."""
    sound, available = True, False
    for a in range(payoffs.shape[1]):
        sound &= sign * payoffs[s, a] < np.inf
        available |= sign * payoffs[s, a] > -np.inf
    return sound and available


@in_place
def _adopt(
    source: Compressed, states: Index, chances: Floats, payoffs: Floats, sign: float, first: int, last: int
) -> tuple[float, float, int]:
    """Copy and rescale the rows of some states.

    Returns the furthest that a sum was from 1 (infinity for any other fault), the same among rows left as
    typed, and the greatest length.
    """
    pointers, listed, given = source
    n_states, n_actions = payoffs.shape
    worst, slack, longest, sound = 0.0, 0.0, 0, True
    low, high = np.int64(pointers[first * n_actions]), np.int64(pointers[last * n_actions])
    if not 0 <= low <= high <= given.size:
        return np.inf, slack, longest
    for k in range(unsigned(low), unsigned(high)):
        sound &= (unsigned(listed[k]) < unsigned(n_states)) & (given[k] >= 0) & (given[k] < np.inf)
        states[k], chances[k] = listed[k], given[k]
    for s in range(first, last):
        sound &= payoffs_are_sound(payoffs, sign, s)
        for a in range(n_actions):
            row = unsigned(s * n_actions + a)
            start, end = np.int64(pointers[row]), np.int64(pointers[row + unsigned(1)])
            if not low <= start <= end <= high:
                return np.inf, slack, longest
            total, k = 0.0, unsigned(start)
            while k < unsigned(end):
                part, stop = 0.0, min(k + unsigned(BLOCK), unsigned(end))
                while k < stop:
                    part += chances[k]
                    k += unsigned(1)
                total += part
            off, available = abs(total - 1), abs(payoffs[s, a]) < np.inf
            longest = max(longest, int(end - start))
            if available and off <= AS_TYPED:
                slack = max(slack, off)
                continue
            worst = max(worst, off if available else 0.0)
            for j in range(start, end):
                chances[j] = chances[j] / total if available else 0.0
    return worst if sound else np.inf, slack, longest


@kernel
def compress(dense: Floats) -> Compressed:
    """The entries of transitions[s, a, s'] that aren't zero."""
    n_states, flat = dense.shape[2], dense.reshape(dense.size)
    count = 0
    for k in range(flat.size):
        count += flat[k] != 0
    pointers = np.empty(flat.size // n_states + 1, np.int32)
    states, chances = np.empty(count, np.int32), np.empty(count, np.float64)
    pointers[0] = count = 0
    for row in range(pointers.size - 1):
        for s in range(n_states):
            chance = flat[unsigned(row * n_states + s)]
            if chance != 0:
                states[count], chances[count] = s, chance
                count += 1
        pointers[row + 1] = count
    return pointers, states, chances


def check_payoffs(name: str, payoffs: Floats, sign: float) -> None:
    """Refuse NaN, and an infinity of the wrong sign."""
    expected = f"a finite number, or {-sign * math.inf:+} for an unavailable action"
    validate.refuse_where(name, payoffs, ~(sign * payoffs < np.inf), expected)


def check_actions(name: str, payoffs: Floats, sign: float, sums: Floats) -> None:
    """Refuse bad payoffs, a state with no action, and an available action whose row has the wrong sum."""
    check_payoffs(name, payoffs, sign)
    available = np.isfinite(payoffs)
    if not (has_action := available.any(axis=1)).all():
        state = np.argmin(has_action)
        raise ValueError(
            f"State {state} has no available action: all of {name}[{state}] is infinite. "
            "To end there, give it an action that stays, with payoff 0."
        )
    validate.check_row_sums("transitions", np.where(available, sums, 1.0), ADVICE)


def check_entries(source: Compressed, n_states: int, n_actions: int) -> NDArray[np.int64]:
    """Refuse a malformed matrix or an entry that is no probability. Returns the row of each entry."""
    pointers, states, chances = source
    lengths = np.diff(pointers)
    if pointers[0] != 0 or pointers[-1] != chances.size or (lengths < 0).any():
        raise ValueError("transitions is a malformed sparse matrix: its indptr doesn't rise from 0 to nnz.")
    row = np.repeat(np.arange(lengths.size), lengths)
    outside = (states < 0) | (states >= n_states)
    if (bad := outside | ~np.isfinite(chances) | (chances < 0)).any():
        k = np.argmax(bad)
        where = validate.entry("transitions", (*divmod(row[k], n_actions), states[k]))
        if outside[k]:
            raise ValueError(f"{where} names a state that doesn't exist; expected 0 to {n_states - 1}.")
        raise ValueError(f"{where} is {chances[k]}; expected a probability.")
    return row


def backup_error(longest: int, slack: float) -> float:
    """A bound, relative to the largest value, on the error of one backup.

    A row's sum is within slack + (depth + 1) UNIT of 1. That counts twice, so that a bound holds both for
    the stored numbers and for the exact distributions that they stand for. The expectation rounds `depth`
    times, and the rest covers the payoff, the discount, the residual and the final shift.
    """
    return (3 * depth(longest) + 12) * UNIT + 2 * slack


@functools.lru_cache(maxsize=64)
def _every_entry(n_states: int, n_actions: int) -> tuple[NDArray[np.int32], NDArray[np.int32], Rows]:
    """Pointers and states that list every entry of a dense array, and rows on them that have no chances."""
    pointers = np.arange(n_states * n_actions + 1, dtype=np.int32) * n_states
    states = np.arange(pointers[-1], dtype=np.int32) % n_states
    return pointers, states, from_pointers(pointers, states, np.empty(0))


def compressed_model(dense: Floats, name: str, payoffs: Floats, sign: float) -> tuple[Rows, float]:
    """`sparse_model` of a dense array. A tiny one keeps its zeros, which cost less to read than to drop."""
    if dense.size <= TINY_MODEL:
        pointers, listed, (starts, ends, states, _) = _every_entry(*payoffs.shape)
        source, chances = (pointers, listed, dense.ravel()), np.empty(dense.size)
        worst, slack, longest = _adopt(source, states, chances, payoffs, sign, 0, len(payoffs))
        if worst <= validate.ROW_SUM_WARNING:
            return (starts, ends, states, chances), backup_error(longest, slack)
    return sparse_model(compress(dense), name, payoffs, sign)


def sparse_model(source: Compressed, name: str, payoffs: Floats, sign: float) -> tuple[Rows, float]:
    """A checked and rescaled copy of the rows, and the relative error of a backup over them."""
    size = source[2].size
    states, chances = np.empty(size, np.uint32), np.empty(size)
    found = split(_adopt, len(payoffs), size, source, states, chances, payoffs, sign)
    worst, slack, longest = found[0] if len(found) == 1 else map(max, zip(*found, strict=True))
    if worst > validate.ROW_SUM_WARNING:
        sums = np.bincount(check_entries(source, *payoffs.shape), source[2], payoffs.size)
        check_actions(name, payoffs, sign, sums.reshape(payoffs.shape).astype(np.float64))
    return from_pointers(source[0].astype(np.uint32), states, chances), backup_error(longest, slack)


def compressed(name: str, matrix: Any) -> Compressed:
    """The parts of any SciPy sparse matrix, which may still hold indices that are out of range."""
    check_size(name, matrix.nnz)
    check_size(f"The table of states and actions in {name}", max(matrix.shape), MAX_PAIRS)
    if matrix.format in ("csc", "bsr"):  # SciPy converts these without looking at their indices
        matrix = matrix.copy()
        matrix.check_format()
    matrix = matrix.tocsr()
    pointers, states = (
        np.require(matrix.indptr, None, ["C", "W"]),
        np.require(matrix.indices, None, ["C", "W"]),
    )
    ends = (pointers[0], pointers[-1]) if pointers.shape == (matrix.shape[0] + 1,) else None
    if ends != (0, states.size) or states.shape != matrix.data.shape:
        raise ValueError(f"{name} is a malformed sparse matrix: its indptr, indices and data don't agree.")
    return pointers, states, validate.floats(name, matrix.data, finite=False)


def check_size(name: str, entries: int, limit: int = MAX_ENTRIES) -> None:
    """Refuse too many entries: by default, more than 32-bit indices can address."""
    if entries > limit:
        raise ValueError(f"{name} needs {entries:,} entries; the limit is {limit:,}.")
