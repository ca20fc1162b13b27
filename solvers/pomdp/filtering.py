"""The belief after each step of a history: the forward algorithm.

Over a long history a state can become less likely than any float, and still be the likeliest in the end.
So each state's chance is kept as a pair (x, level), which stands for x / 2^(BITS level).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.belief import as_belief, no_next_belief
from bellproof.solvers.pomdp.model import MOST_CELLS, POMDP, Tables, index_of

BITS = 300
LEAST = 2.0**100
"""No x is smaller, unless it is zero, so its product with any probability keeps every digit."""
ZERO = 0.0, 2**50


def filter_history(
    model: POMDP,
    actions: Sequence[int | str],
    observations: Sequence[int | str],
    belief: ArrayLike | None = None,
) -> Floats:
    """The beliefs [t, s] for t = 0..n, where `observations[t]` followed `actions[t]`.

    Row 0 is `belief`, by default the start, and b[t + 1, s'] is proportional to
    emissions[a_t, s', z_t] sum_s b[t, s] transitions[s, a_t, s'].
    """
    first = as_belief(model, belief)
    lists = all(np.iterable(each) and hasattr(each, "__len__") for each in (actions, observations))
    if not lists or len(actions) != len(observations):
        raise ValueError("actions and observations must be lists of the same length.")
    if len(actions) * len(first) > MOST_CELLS:
        raise ValueError(
            f"{len(actions):,} beliefs over {len(first):,} states are more than the {MOST_CELLS:,} numbers "
            "that can be kept. Filter the history in parts."
        )
    a, z = (
        _numbers("actions", actions, model.actions),
        _numbers("observations", observations, model.observations),
    )
    beliefs = np.vstack([first, np.zeros((len(a), len(first)))])
    if (t := _forward(model.tables, a, z, beliefs)) < len(a):
        raise ValueError(f"At step {t}: {no_next_belief(model, a[t], z[t], 0.0)}")
    return beliefs


def _numbers(kind: str, given: Any, names: tuple[str, ...]) -> Ints:
    if not (isinstance(given, np.ndarray) and given.dtype.kind in "iuf"):
        given = [index_of(f"{kind}[{t}]", each, names) for t, each in enumerate(given)]
    return validate.indices(kind, given, len(names), (len(given),))


@kernel
def _forward(tables: Tables, actions: Ints, observations: Ints, beliefs: Floats) -> int:
    """Fill `beliefs[1:]`, and return how many steps came before the first impossible one."""
    moves, signals = tables.moves, tables.signals
    S, A = tables.rewards.shape
    x, level = np.empty(S), np.empty(S, np.int64)  # the chance of the history so far, and of s
    y, depth = np.empty(S), np.empty(S, np.int64)  # the same after the next move
    for s in range(S):
        x[s], level[s] = _times(LEAST, 0, beliefs[0, s])
    for t in range(len(actions)):
        for s in range(S):
            y[s], depth[s] = ZERO
        for s in range(S):
            row = s * A + actions[t]
            for k in range(moves.first[row], moves.first[row + 1]):
                to, term = moves.column[k], _times(x[s], level[s], moves.value[k])
                y[to], depth[to] = _plus(y[to], depth[to], *term)
        total, top = ZERO
        for s in range(S):
            x[s], level[s] = ZERO
            row = actions[t] * S + s
            for k in range(signals.first[row], signals.first[row + 1]):
                if signals.column[k] == observations[t]:
                    x[s], level[s] = _times(y[s], depth[s], signals.value[k])
            total, top = _plus(total, top, x[s], level[s])
        if total == 0:
            return t
        for s in range(S):
            beliefs[t + 1, s] = _lowered(x[s] / total, level[s] - top)
    return len(actions)


@inner(forceinline=True)
def _times(x: float, level: int, chance: float) -> tuple[float, int]:
    x *= chance
    while x < LEAST:
        if x == 0:
            return ZERO
        x, level = x * 2.0**BITS, level + 1
    return x, level


@inner(forceinline=True)
def _plus(x: float, level: int, y: float, depth: int) -> tuple[float, int]:
    top = min(level, depth)
    return _lowered(x, level - top) + _lowered(y, depth - top), top


@inner(forceinline=True)
def _lowered(x: float, levels: int) -> float:
    return math.ldexp(x, int(-BITS * min(levels, 8))) if levels and x else x
