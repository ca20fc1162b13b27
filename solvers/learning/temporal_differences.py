"""The three loops of temporal-difference learning. A policy's values V(s) are a table with one action."""

from typing import Any

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.behaviour import choose, choose_ahead, chosen, state_value
from bellproof.solvers.learning.learner import Agent, Learner, Width, td_learn, unroll, visit
from bellproof.solvers.learning.traces import Traces, credit, mark, refresh
from bellproof.solvers.learning.updates import best_value, each_step, td_target
from bellproof.solvers.learning.world import World, act, running


class OneStep(Learner):
    """TD(0), Q-learning and expected SARSA: the target is payoff + discount (the value of s')."""

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, width: Width) -> None:
        q, visits, forgotten, behaviour, step, discount = agent
        unroll(agent, width)
        while running(world):
            s = world.clock.state
            a = choose(behaviour, world, s)
            reward, after, terminated, _ = act(world, a)
            next_value = state_value(behaviour, world, q, after)
            td_learn(q, visits, forgotten, step, discount, s, a, reward, next_value, terminated)


class Sarsa(Learner):
    """The target is payoff + discount Q(s', a'), for the next action taken."""

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent) -> None:
        q, visits, forgotten, behaviour, step, discount = agent
        while running(world):
            s, a = world.clock.state, chosen(behaviour, world)
            reward, after, terminated, _ = act(world, a)
            next_value = q[after, choose_ahead(behaviour, world, after)]
            td_learn(q, visits, forgotten, step, discount, s, a, reward, next_value, terminated)


# These take the traces as a plain tuple, which Python hands to compiled code much faster than a named one.
@each_step
def _refresh_state(parts: Any, q: Floats, state: int) -> None:
    refresh(Traces(*parts), q, state * q.shape[1], q.shape[1])


@each_step
def _trace_learn(
    parts: Any,
    learned: Any,
    s: int,
    a: int,
    reward: float,
    after: int,
    b: int,
    terminated: bool,
    truncated: bool,
) -> None:
    """Credit the TD error to every trace, and cut them if the next action b isn't greedy."""
    traces, (q, visits, forgotten, step, discount) = Traces(*parts), learned
    cell, best = s * q.shape[1] + a, best_value(q, after)
    mark(traces, q, cell, visit(visits, forgotten, step, cell))
    error = td_target(reward, best, terminated, discount) - q[s, a]
    credit(traces, q, error, terminated or truncated or q[after, b] < best)


class WithTraces(Learner):
    """TD(lambda) and Q(lambda): each TD error moves every entry that has a trace."""

    can_diverge = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, traces: Traces, width: Width) -> None:
        q, visits, forgotten, behaviour, step, discount = agent
        parts, learned = traces[:], (q, visits, forgotten, step, discount)
        unroll(agent, width)
        while running(world):
            s, a = world.clock.state, chosen(behaviour, world)
            reward, after, terminated, truncated = act(world, a)
            _refresh_state(parts, q, after)
            next_action = choose_ahead(behaviour, world, after)
            _trace_learn(parts, learned, s, a, reward, after, next_action, terminated, truncated)

    def estimates(self) -> Floats:
        """A copy of the table with every cell refreshed, so that looking doesn't change the run."""
        table, traces = self.agent.table.copy(), self.memory[0]
        refresh(traces._replace(collected=traces.collected.copy()), table, 0, table.size)
        return table
