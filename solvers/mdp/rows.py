"""Rows of transition probabilities as the kernels read them, and how much reading them can round."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bellproof.solvers.common.compiled import inlined, inner
from bellproof.solvers.common.processor import prefetch
from bellproof.solvers.common.validate import Floats

Index = NDArray[np.uint32]
Rows = tuple[Index, Index, Index, Floats]
"""(starts, ends, states, chances): row i is chances[starts[i]:ends[i]], on the same slice of `states`.

A state may be listed twice. Dense rows list no states: each holds one chance for every state, in order.
"""

DENSE = np.empty(0, np.uint32)
MAX_ENTRIES = 2**31 - 1
UNIT = 2.0**-53
"""The largest relative error of one floating-point operation."""
BLOCK = 128
"""Long sums are taken in blocks, so that their rounding error grows far more slowly than their length."""

AHEAD = 12
"""How many states ahead a loop that jumps about in memory asks for what it will need."""

unsigned: Any = np.uint64
"""Numba tests each signed index for being negative, which an inner loop can't afford."""


def depth(length: int) -> int:
    """The most roundings that a term meets in `expectation` over a row of this length."""
    return length if length <= BLOCK else BLOCK + length // BLOCK + 1


@inlined(fastmath={"reassoc", "contract"})
def _dense_block(chances: Floats, start: int, first: int, last: int, values: Floats) -> float:
    total = 0.0
    for s in range(unsigned(first), unsigned(last)):
        total += chances[unsigned(start) + s] * values[s]
    return total


@inlined(fastmath={"contract"})
def sparse_block(states: Index, chances: Floats, start: int, end: int, values: Floats) -> float:
    """The sum of chances[k] values[states[k]] over start <= k < end."""
    total = 0.0
    k = unsigned(start)
    while k + unsigned(1) < unsigned(end):
        j = k + unsigned(1)
        total += chances[k] * values[states[k]] + chances[j] * values[states[j]]
        k += unsigned(2)
    if k < unsigned(end):
        total += chances[k] * values[states[k]]
    return total


@inner
def _in_blocks(states: Index, chances: Floats, start: int, end: int, values: Floats) -> float:
    total, k = 0.0, start
    while k < end:
        stop = min(k + BLOCK, end)
        if states.size:
            total += sparse_block(states, chances, k, stop, values)
        else:
            total += _dense_block(chances, start, k - start, stop - start, values)
        k = stop
    return total


@inlined
def expectation(rows: Rows, row: int, values: Floats) -> float:
    """The sum over s' of P(s' | row) values[s']."""
    starts, ends, states, chances = rows
    start, end = np.int64(starts[unsigned(row)]), np.int64(ends[unsigned(row)])
    if states.size and end - start <= BLOCK:
        return sparse_block(states, chances, start, end, values)
    return _in_blocks(states, chances, start, end, values)


@inlined
def fetch(rows: Rows, first: int, last: int) -> None:
    """Start loading the sparse rows from `first` to `last` inclusive, or as much as is worth it."""
    start = np.int64(rows[0][unsigned(first)])
    end = min(np.int64(rows[1][unsigned(last)]), start + 64)
    for k in range(start, end, 16):
        prefetch(rows[2], k)
        prefetch(rows[3], k)
        prefetch(rows[3], min(k + 8, end - 1))
    prefetch(rows[2], end - 1)
    prefetch(rows[3], end - 1)


def from_pointers(pointers: NDArray[Any], states: NDArray[Any], chances: Floats) -> Rows:
    """The rows of a compressed sparse row matrix."""
    pointers = pointers.astype(np.uint32, copy=False)
    return pointers[:-1], pointers[1:], states.astype(np.uint32, copy=False), chances


def dense_rows(chances: Floats) -> Rows:
    """The rows along the last axis of a C-ordered array."""
    pointers = np.arange(0, chances.size + 1, chances.shape[-1], dtype=np.uint32)
    return from_pointers(pointers, DENSE, chances.reshape(-1))


def positions(rows: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pointers for the rows laid end to end, and where each of their entries is stored."""
    lengths = (rows[1] - rows[0]).astype(np.int64)
    pointers = np.concatenate(([0], np.cumsum(lengths)))
    return pointers, np.repeat(rows[0].astype(np.int64) - pointers[:-1], lengths) + np.arange(pointers[-1])


def as_matrix(rows: Rows, n_states: int) -> Any:
    """A new SciPy CSR array of the rows, with no stored zero. Repeats aren't added up, which would round."""
    from scipy import sparse

    starts, ends, states, chances = rows
    if states.size and starts[0] == 0 and np.array_equal(starts[1:], ends[:-1]):
        pointers: Any = np.append(starts, ends[-1:])
        where: Any = slice(ends[-1])
    else:
        pointers, where = positions(rows)
    listed = states[where] if states.size else where % n_states
    parts = chances[where].copy(), listed.astype(np.int32), pointers.astype(np.int32)
    matrix = sparse.csr_array(parts, shape=(starts.size, n_states))
    matrix.eliminate_zeros()
    return matrix
