"""The Bellman backup of alpha vectors. A vector lists, for each state, the value of following one plan."""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.model import EPS, POMDP, Tables, index_of

NOTHING = -1
"""In place of a successor: this observation contributes nothing."""


@kernel
def backup(tables: Tables, action: int, vectors: Floats, successors: Ints, paid: bool, out: Floats) -> None:
    """out[i] is the value of taking `action`, and after z following `vectors[successors[i, z]]`.

    Unless `paid`, the action's own reward is left out.
    """
    moves, signals = tables.moves, tables.signals
    S, A = tables.rewards.shape
    on_arrival = np.empty(S)
    for i in range(len(successors)):
        for arrival in range(S):
            row, total = action * S + arrival, 0.0
            for k in range(signals.first[row], signals.first[row + 1]):
                successor = successors[i, signals.column[k]]
                if successor != NOTHING:
                    total += signals.value[k] * vectors[successor, arrival]
            on_arrival[arrival] = total
        for s in range(S):
            row, total = s * A + action, 0.0
            for k in range(moves.first[row], moves.first[row + 1]):
                total += moves.value[k] * on_arrival[moves.column[k]]
            out[i, s] = tables.discount * total + (tables.rewards[s, action] if paid else 0.0)


def backed_up(tables: Tables, action: int, vectors: Floats, successors: Ints, paid: bool = True) -> Floats:
    """`backup` into a new array."""
    out = np.empty((len(successors), vectors.shape[1]))
    backup(tables, action, vectors, successors, paid, out)
    return out


def relative_rounding(model: POMDP) -> float:
    """A bound on the rounding error of one backup and one dot product, relative to the largest number in them.

    No sum there is longer than S or Z, and a sum of n terms is off by at most n EPS / 2 of their sizes.
    """
    S, _, Z = model.shape
    return 4 * (S + Z + 4) * EPS


def alpha_backup(
    action: int,
    next_vectors: ArrayLike,
    transitions: ArrayLike,
    emissions: ArrayLike,
    payoffs: ArrayLike,
    discount: float,
) -> Floats:
    """alpha[s] = payoffs[s, a] + discount sum over s', z of T[s, a, s'] O[a, s', z] next_vectors[z, s']."""
    model = POMDP(transitions, emissions, rewards=validate.floats("payoffs", payoffs), discount=discount)
    S, _, Z = model.shape
    vectors = validate.floats("next_vectors", next_vectors, (Z, S))
    return backed_up(model.tables, index_of("action", action, model.actions), vectors, np.arange(Z)[None])[0]
