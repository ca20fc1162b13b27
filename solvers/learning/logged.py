"""Off-policy Q-learning from logged transitions."""

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common import streams, validate
from bellproof.solvers.learning.control import q_learning
from bellproof.solvers.learning.results import Control
from bellproof.solvers.learning.task import MAX_ENTRIES, check_entries
from bellproof.solvers.learning.tuning import Rate
from bellproof.solvers.mdp.model import MDP


def q_learning_from_log(
    states: ArrayLike,
    actions: ArrayLike,
    next_states: ArrayLike,
    terminated: ArrayLike,
    *,
    costs: ArrayLike | None = None,
    rewards: ArrayLike | None = None,
    discount: float,
    shape: tuple[int, int] | None = None,
    steps: int | None = None,
    step: Rate = None,
    rng: streams.Rng = None,
) -> Control:
    """Q-learning that replays a log: each update draws a logged pair, and then one of its transitions.

    The arrays have one entry a transition, in any order; a truncated one is simply not `terminated`.
    `shape` is (S, A), by default just large enough. `visits` counts the log's transitions. An action that
    was never logged is treated as unavailable, and a state with none logged is worth 0; both are `unvisited`.
    """
    name, payoffs, _ = validate.payoffs_and_sense(costs, rewards)
    sizes = (MAX_ENTRIES,) * 2 if shape is None else validate.floats("shape", shape, (2,)).tolist()
    S, A = (validate.count("shape", size) for size in sizes)
    s = validate.indices("states", states, S, ("N",))
    a, after = (
        validate.indices("actions", actions, A, s.shape),
        validate.indices("next_states", next_states, S, s.shape),
    )
    ended, payoffs = (
        validate.flags("terminated", terminated, s.shape),
        validate.floats(name, payoffs, s.shape),
    )
    if shape is None:
        S, A = int(max(s.max(), after.max())) + 1, int(a.max()) + 1
    check_entries("A table of the log's states and actions", S * A)

    # The log as a model. State S is the end, and it and the states with nothing logged are absorbing.
    counts = np.bincount(s * A + a, minlength=(S + 1) * A).reshape(S + 1, A)
    idle, any_action = np.nonzero(np.broadcast_to(counts.sum(axis=1, keepdims=True) == 0, counts.shape))
    model = MDP.from_outcomes(
        np.append(s, idle),
        np.append(a, any_action),
        np.append(np.where(ended, S, after), idle),
        np.append(1 / counts[s, a], np.ones(idle.size)),
        discount=discount,
        start=np.count_nonzero(counts, axis=1) / np.count_nonzero(counts),
        **{name: np.append(payoffs, np.zeros(idle.size))},
    )
    if steps is None:
        horizon = min(1 / (1 - model.discount), 1e4) if model.discount < 1 else 100
        steps = max(10**6, round(200 * horizon) * int(np.count_nonzero(counts)))
    learned = q_learning(model, step=step, epsilon=1.0, steps=steps, episode_length=1, rng=rng)
    unvisited = (counts == 0) | ((learned.visits == 0) & ~model.terminal[:, None])
    unvisited[np.setdiff1d(after[ended], np.append(s, after[~ended]))] = False
    return Control(
        learned.q[:S], learned.values[:S], learned.policy[:S], counts[:S], np.argwhere(unvisited[:S]), None
    )
