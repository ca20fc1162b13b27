"""Temporal-difference control: SARSA, expected SARSA, Q-learning and Q(lambda)."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.learning.behaviour import choose, epsilon_greedy, expected_value, following
from bellproof.solvers.learning.learner import Agent, Learner, Width, train, unroll, visit, width_of
from bellproof.solvers.learning.results import Control
from bellproof.solvers.learning.task import Options, Task
from bellproof.solvers.learning.traces import TraceLearner, Traces, credit, mark, new_traces, refresh
from bellproof.solvers.learning.tuning import Rate
from bellproof.solvers.learning.updates import best_value, td_step, td_target
from bellproof.solvers.learning.world import NO_ACTION, World, act, running


class _Sarsa(Learner):
    forgets = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent) -> None:
        q, behaviour, discount = agent.table, agent.behaviour, agent.discount
        while running(world):
            s, a = world.clock.state, world.clock.action
            if a == NO_ACTION:
                a = choose(world, behaviour, s)
            reward, after, terminated, truncated = act(world, a)
            next_action = 0 if terminated else choose(world, behaviour, after)
            world.clock.action = NO_ACTION if terminated or truncated else next_action
            step = visit(agent, s * q.shape[1] + a)
            q[s, a] = td_step(q[s, a], reward, q[after, next_action], terminated, step, discount)


def sarsa(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """SARSA: Q(s, a) += step (payoff + discount Q(s', a') - Q(s, a)), where a' is the next action taken.

    It learns the value of its own epsilon-greedy policy, which tends to the optimum as epsilon tends to 0.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    return train(task, _Sarsa(task, q, epsilon_greedy(task, q, epsilon, on_policy=True), step), Control)


class _ExpectedSarsa(Learner):
    forgets = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent) -> None:
        q, behaviour, discount = agent.table, agent.behaviour, agent.discount
        while running(world):
            s = world.clock.state
            a = choose(world, behaviour, s)
            reward, after, terminated, _ = act(world, a)
            step = visit(agent, s * q.shape[1] + a)
            q[s, a] = td_step(
                q[s, a], reward, expected_value(world, behaviour, q, after), terminated, step, discount
            )


def expected_sarsa(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """Expected SARSA: as `sarsa`, with Q(s', a') replaced by its mean under the epsilon-greedy policy."""
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=True)
    return train(task, _ExpectedSarsa(task, q, behaviour, step), Control)


class _QLearning(Learner):
    drains = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent) -> None:
        q, behaviour, discount = agent.table, agent.behaviour, agent.discount
        while running(world):
            s = world.clock.state
            a = choose(world, behaviour, s)
            reward, after, terminated, _ = act(world, a)
            step = visit(agent, s * q.shape[1] + a)
            q[s, a] = td_step(q[s, a], reward, best_value(q, after), terminated, step, discount)


def q_learning(
    model: Any,
    *,
    step: Rate = None,
    epsilon: Rate = None,
    behaviour: ArrayLike | None = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """Q-learning: Q(s, a) += step (payoff + discount best_a' Q(s', a') - Q(s, a)).

    Actions are epsilon-greedy in Q, or drawn from behaviour[s] or behaviour[s, a]. One that the behaviour
    never takes can't be learned, so it is treated as unavailable, and reported as unvisited.
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    acting: Any
    if behaviour is None:
        acting = epsilon_greedy(task, q, epsilon, on_policy=False)
    elif epsilon is None:
        acting = following(task, "behaviour", behaviour)
        q[(acting.table == 0) & ~task.terminal[:, None]] = -np.inf
    else:
        raise ValueError("Give at most one of epsilon= and behaviour=.")
    return train(task, _QLearning(task, q, acting, step), Control)


class _QLambda(TraceLearner):
    drains = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, traces: Traces, width: Width) -> None:
        q, behaviour, discount = agent.table, agent.behaviour, agent.discount
        unroll(q, width)
        unroll(behaviour.table, width)
        while running(world):
            s, a = world.clock.state, world.clock.action
            if a == NO_ACTION:
                a = choose(world, behaviour, s)
            reward, after, terminated, truncated = act(world, a)
            refresh(traces, q, after * q.shape[1], q.shape[1])
            next_action, best = choose(world, behaviour, after), best_value(q, after)
            world.clock.action = NO_ACTION if terminated or truncated else next_action
            mark(traces, q, s * q.shape[1] + a, visit(agent, s * q.shape[1] + a))
            error = td_target(reward, best, terminated, discount) - q[s, a]
            credit(traces, q, error, terminated or truncated or q[after, next_action] < best)


def q_lambda(
    model: Any,
    *,
    lam: float = 0.8,
    trace: str = "replacing",
    step: Rate = None,
    epsilon: Rate = None,
    initial: ArrayLike = 0.0,
    **options: Unpack[Options],
) -> Control:
    """Watkins's Q(lambda): Q += step delta e, where delta is Q-learning's TD error.

    The traces e fade by discount * lam each step, and are cut by an action that isn't greedy. A visit sets
    the pair's trace to 1 if `trace` is "replacing", and adds 1 if it is "accumulating".
    """
    task = Task(model, options)
    q = task.table(initial, by_action=True)
    traces = new_traces(q.size, task.discount, lam, trace, capped=step is None)
    behaviour = epsilon_greedy(task, q, epsilon, on_policy=False)
    return train(task, _QLambda(task, q, behaviour, step, traces, width_of(task)), Control)
