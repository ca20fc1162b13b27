"""The Bellman backup of alpha vectors. A vector lists, for each state, the value of following one plan."""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import inner, kernel
from bellproof.solvers.common.validate import Bools, Floats, Ints
from bellproof.solvers.pomdp.model import POMDP, Tables, index_of, unpaid_model

NOTHING = -1
"""In place of a successor: this observation contributes nothing."""


@inner
def backup(
    tables: Tables,
    action: int,
    vectors: Floats,
    successors: Ints,
    paid: bool,
    on_arrival: Floats,
    out: Floats,
) -> None:
    """Write the vector of taking `action`, and after z following `vectors[successors[z]]`.

    Unless `paid`, the action's own reward is left out. `on_arrival` is room for S numbers.
    """
    moves, signals = tables.moves, tables.signals
    S, A = tables.rewards.shape
    for arrival in range(S):
        row, total = action * S + arrival, 0.0
        for k in range(signals.first[row], signals.first[row + 1]):
            successor = successors[signals.column[k]]
            if successor != NOTHING:
                total += signals.value[k] * vectors[successor, arrival]
        on_arrival[arrival] = total
    for s in range(S):
        row, total = s * A + action, 0.0
        for k in range(moves.first[row], moves.first[row + 1]):
            total += moves.value[k] * on_arrival[moves.column[k]]
        out[s] = tables.discount * total + (tables.rewards[s, action] if paid else 0.0)


@kernel
def backed_up(tables: Tables, actions: Ints, vectors: Floats, successors: Ints, paid: bool) -> Floats:
    """One `backup` for each of `actions` and each row of `successors`."""
    out, room = np.empty((len(actions), vectors.shape[1])), np.empty(vectors.shape[1])
    for i in range(len(actions)):
        backup(tables, actions[i], vectors, successors[i], paid, room, out[i])
    return out


def possible_observations(model: POMDP) -> Bools:
    """Whether observation z can follow action a from some state, [a, z]."""
    S, A, Z = model.shape
    moves, signals = model.tables.moves, model.tables.signals
    reached, possible = np.zeros(A * S, bool), np.zeros((A, Z), bool)
    reached[moves.owners() % A * S + moves.column] = True
    rows = signals.owners()
    possible[rows[reached[rows]] // S, signals.column[reached[rows]]] = True
    return possible


def alpha_backup(
    action: int,
    next_vectors: ArrayLike,
    transitions: ArrayLike,
    emissions: ArrayLike,
    payoffs: ArrayLike,
    discount: float,
) -> Floats:
    """alpha[s] = payoffs[s, a] + discount sum over s', z of T[s, a, s'] O[a, s', z] next_vectors[z, s']."""
    model = unpaid_model(transitions, emissions, discount)
    S, A, Z = model.shape
    tables = model.tables._replace(rewards=validate.floats("payoffs", payoffs, (S, A)))
    vectors = validate.floats("next_vectors", next_vectors, (Z, S))
    actions = np.array([index_of("action", action, model.actions)])
    return validate.floats("alpha", backed_up(tables, actions, vectors, np.arange(Z)[None], True)[0])
