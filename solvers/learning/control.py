"""Temporal-difference control: SARSA, expected SARSA, Q-learning and Q(lambda)."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.learning.behaviour import Behaviour, Following, epsilon_greedy
from bellproof.solvers.learning.learner import width_of
from bellproof.solvers.learning.results import Control
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.temporal_differences import OneStep, Sarsa, WithTraces
from bellproof.solvers.learning.traces import new_traces
from bellproof.solvers.learning.training import train
from bellproof.solvers.learning.tuning import Rate


def sarsa(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """SARSA: Q(s, a) += step (payoff + discount Q(s', a') - Q(s, a)), where a' is the next action taken.

    It learns the value of its own epsilon-greedy policy, which tends to the optimum as epsilon tends to 0.
    """
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
    return train(task, Sarsa(task, q, epsilon_greedy(task, q, epsilon, on_policy=True), step), Control)


def expected_sarsa(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """Expected SARSA: as `sarsa`, with Q(s', a') replaced by its mean under the epsilon-greedy policy."""
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=True)
    return train(task, OneStep(task, q, behaviour, step, ()), Control)


def q_learning(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    behaviour: ArrayLike | None = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """Q-learning: Q(s, a) += step (payoff + discount best_a' Q(s', a') - Q(s, a)).

    Actions are epsilon-greedy in Q, or drawn from behaviour[s] or behaviour[s, a]. One that the behaviour
    never takes can't be learned, so it is treated as unavailable, and reported as unvisited.
    """
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
    acting: Behaviour
    if behaviour is None:
        acting = epsilon_greedy(task, q, epsilon, on_policy=False)
    elif epsilon is None:
        acting = Following(task.probabilities("behaviour", behaviour))
        q[(acting.table == 0) & ~task.terminal[:, None]] = -np.inf
    else:
        raise ValueError("Give at most one of epsilon= and behaviour=.")
    return train(task, OneStep(task, q, acting, step, ()), Control)


def q_lambda(
    model: Any,
    *,
    lam: float = 0.8,
    trace: str = "replacing",
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Control:
    """Watkins's Q(lambda): Q += step delta e, where delta is Q-learning's TD error.

    The traces e fade by discount * lam each step, and are cut by an action that isn't greedy. A visit sets
    the pair's trace to 1 if `trace` is "replacing", and adds 1 if it is "accumulating".
    """
    task = Task(model, options)
    q = task.table(initial, step, by_action=True)
    traces = new_traces(q.size, task.discount, lam, trace, capped=step is None)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=False)
    return train(task, WithTraces(task, q, behaviour, step, traces, width_of(q)), Control)
