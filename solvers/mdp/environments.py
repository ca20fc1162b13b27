"""Models of Gymnasium's toy-text environments."""

from typing import Any

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.mdp.model import MDP


def from_gymnasium(env: Any, discount: float) -> MDP:
    """The model in `env.unwrapped.P`, where P[s][a] lists (probability, next state, reward, terminated).

    States keep their numbers. If a step can terminate in a state that isn't absorbing and free, one such
    state is added, last, and that step leads to it. Wrappers, time limits among them, aren't modelled.
    """
    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise ValueError(
            f"env is a {type(inner).__name__}, which has no table P of transitions; expected a toy-text "
            "environment such as gymnasium.make('FrozenLake-v1')."
        )
    if getattr(inner, "fickle_passenger", False):
        raise ValueError("env has a fickle passenger, whose changes of mind its table P leaves out.")
    try:
        n_states = len(inner.P)
        listed = [
            (s, a, chance, after, reward, terminated)
            for s in range(n_states)
            for a, outcomes in (inner.P[s].items() if hasattr(inner.P[s], "items") else enumerate(inner.P[s]))
            for chance, after, reward, terminated in outcomes
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"env.P[s][a] must list (probability, next state, reward, terminated) ({error!r})."
        ) from None
    table = validate.floats("env.P", listed, ("outcomes", 6))
    states, _, _, after, rewards, terminated = table.T
    next_states = validate.indices("The next state of outcome", after, n_states)
    goes_on = np.bincount(states.astype(np.int64), (after != states) | (rewards != 0), n_states) > 0
    start = getattr(inner, "initial_state_distrib", np.full(n_states, 1 / n_states))
    if (redirected := (terminated != 0) & goes_on[next_states]).any():
        after[redirected] = n_states
        table = np.vstack([table, *[(n_states, a, 1, n_states, 0, 1) for a in np.unique(table[:, 1])]])
        start = np.append(start, 0)
    states, actions, chances, after, rewards, _ = table.T
    return MDP.from_outcomes(states, actions, after, chances, rewards=rewards, discount=discount, start=start)
