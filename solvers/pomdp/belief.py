"""The belief, and how an action and an observation change it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import validate
from bellproof.solvers.common.compiled import in_place, inner
from bellproof.solvers.common.validate import Floats, Ints
from bellproof.solvers.pomdp.model import POMDP, Tables, index_of, require_model, unpaid_model

EVERY = -1
"""In place of an observation: all of them."""
RAREST = 1e-290
"""The terms of a smaller chance may have underflowed."""


class Branches(NamedTuple):
    """After an action, z has `chance[z]` and leaves `mass[z, i]` on `states[z, i]`, i < size[z]."""

    chance: Floats
    size: Ints
    states: Ints
    mass: Floats
    predicted: Floats  # the distribution of s' before z is seen

    @classmethod
    def empty(cls, model: POMDP) -> "Branches":
        """Room for `branch` to write in."""
        S, _, Z = model.shape
        return cls(
            np.zeros(Z), np.zeros(Z, np.int64), np.zeros((Z, S), np.int64), np.zeros((Z, S)), np.zeros(S)
        )


@inner
def branch(tables: Tables, states: Ints, mass: Floats, action: int, only: int, out: Branches) -> None:
    """Bayes' rule from the belief with `mass[i]` on `states[i]`, for one observation or for EVERY one.

    `states` and `mass` may be rows of `out`.
    """
    moves, signals = tables.moves, tables.signals
    chance, size, next_states, next_mass, predicted = out
    S, A = tables.rewards.shape
    for arrival in range(S):
        predicted[arrival] = 0.0
    for i in range(len(states)):
        row = states[i] * A + action
        for k in range(moves.first[row], moves.first[row + 1]):
            predicted[moves.column[k]] += mass[i] * moves.value[k]
    for z in range(len(chance)):
        chance[z], size[z] = 0.0, 0
    for arrival in range(S):
        if predicted[arrival] > 0:
            row = action * S + arrival
            for k in range(signals.first[row], signals.first[row + 1]):
                z, joint = signals.column[k], predicted[arrival] * signals.value[k]
                if joint > 0 and (only == EVERY or only == z):  # noqa: SIM109
                    next_states[z, size[z]], next_mass[z, size[z]] = arrival, joint
                    size[z] += 1
                    chance[z] += joint
    for z in range(len(chance)):
        for i in range(size[z]):
            next_mass[z, i] /= chance[z]


@in_place
def branch_from(tables: Tables, belief: Floats, action: int, only: int, out: Branches) -> None:
    """`branch`, from a belief over all states."""
    states, mass, size = out.states[0], out.mass[0], 0
    for s in range(len(belief)):
        if belief[s] > 0:
            states[size], mass[size], size = s, belief[s], size + 1
    branch(tables, states[:size], mass[:size], action, only, out)


@in_place
def scatter(branches: Branches, z: int, belief: Floats) -> None:
    """Write the belief after z, over all states."""
    for s in range(len(belief)):
        belief[s] = 0.0
    for i in range(branches.size[z]):
        belief[branches.states[z, i]] = branches.mass[z, i]


def as_belief(model: POMDP, belief: ArrayLike | None) -> Floats:
    """A checked belief; None stands for the model's start."""
    require_model(model)
    if belief is None:
        return model.start.copy()
    return validate.distributions("belief", belief, (len(model.states),))


def observation_probabilities(model: POMDP, belief: ArrayLike, action: int | str) -> Floats:
    """P(z | b, a) = sum over s, s' of b[s] T[s, a, s'] O[a, s', z], for each z."""
    b = as_belief(model, belief)
    room = Branches.empty(model)
    branch_from(model.tables, b, index_of("action", action, model.actions), EVERY, room)
    return room.chance


def update(model: POMDP, belief: ArrayLike, action: int | str, observation: int | str) -> Floats:
    """The next belief, b'[s'] = O[a, s', z] sum_s b[s] T[s, a, s'] / P(z | b, a)."""
    b, room = as_belief(model, belief), Branches.empty(model)
    a, z = index_of("action", action, model.actions), index_of("observation", observation, model.observations)
    branch_from(model.tables, b, a, z, room)
    if room.chance[z] < RAREST:
        raise ValueError(no_next_belief(model, a, z, room.chance[z]))
    scatter(room, z, b)
    return b


def belief_update(
    belief: ArrayLike, action: int, observation: int, transitions: ArrayLike, emissions: ArrayLike
) -> Floats:
    """`update` from arrays: proportional to emissions[a, s', z] sum_s belief[s] transitions[s, a, s']."""
    return update(unpaid_model(transitions, emissions, 1), belief, action, observation)


def no_next_belief(model: POMDP, action: int, observation: int, chance: float) -> str:
    """The refusal of an observation that is impossible, or too nearly so for floats."""
    return (
        f"Observation {model.observations[observation]} has probability {chance or 'zero'} after action "
        f"{model.actions[action]} from this belief, so there is no next belief."
    )
