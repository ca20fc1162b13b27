"""The three loops of temporal-difference learning. A policy's values V(s) are a table with one action."""

from bellproof.solvers.common.compiled import in_place
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.learning.behaviour import choose, choose_ahead, chosen, state_value
from bellproof.solvers.learning.learner import Agent, Learner, Width, td_learn, unroll, visit
from bellproof.solvers.learning.traces import Traces, credit, mark, refresh
from bellproof.solvers.learning.updates import best_value, td_target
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


class WithTraces(Learner):
    """TD(lambda) and Q(lambda): each TD error moves every entry that has a trace."""

    can_diverge = True

    @staticmethod
    @in_place
    def loop(world: World, agent: Agent, traces: Traces, width: Width) -> None:
        q, visits, forgotten, behaviour, step, discount = agent
        unroll(agent, width)
        while running(world):
            s, a = world.clock.state, chosen(behaviour, world)
            reward, after, terminated, truncated = act(world, a)
            refresh(traces, q, after * q.shape[1], q.shape[1])
            next_action, best = choose_ahead(behaviour, world, after), best_value(q, after)
            cell = s * q.shape[1] + a
            mark(traces, q, cell, visit(visits, forgotten, step, cell))
            error = td_target(reward, best, terminated, discount) - q[s, a]
            credit(traces, q, error, terminated or truncated or q[after, next_action] < best)

    def estimates(self) -> Floats:
        """A copy of the table with every cell refreshed, so that looking doesn't change the run."""
        table, traces = self.agent.table.copy(), self.memory[0]
        refresh(traces._replace(collected=traces.collected.copy()), table, 0, table.size)
        return table
